"""Forecasting a column of a time-ordered table, with rules that `fit` learns from lagged values."""
