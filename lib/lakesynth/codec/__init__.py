"""How values become tokens and tokens become values. Imports neither Spark nor torch."""
