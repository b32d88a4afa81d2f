"""Bayesian updating of a model's parameters from new rows, with the existing model as the prior."""
