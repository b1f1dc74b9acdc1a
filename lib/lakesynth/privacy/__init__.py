"""Differential privacy outside training: the budget, the ledger and the noisy profile. Imports no Spark."""
