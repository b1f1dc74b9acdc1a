"""Turn a sensitive data-lake table into a synthetic one."""
