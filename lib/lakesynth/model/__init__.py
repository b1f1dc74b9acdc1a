"""The network, its training and its decoder. Imports torch and never Spark."""
