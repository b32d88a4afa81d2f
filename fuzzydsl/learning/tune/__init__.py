"""Optimisation of the numeric parameters of a rule base on a table."""
