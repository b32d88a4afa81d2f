"""Imputation of missing values with rule bases that are learned from the same table."""
