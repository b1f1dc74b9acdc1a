"""Quality and privacy measures, the gate and the report."""
