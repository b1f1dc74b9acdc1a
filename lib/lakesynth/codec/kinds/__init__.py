"""One module for each way to treat a column."""
