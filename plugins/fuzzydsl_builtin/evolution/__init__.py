"""Optimisers, and the selections, crossovers and mutations of the evolution strategy."""
