"""Comparison of algorithm variants that differ only in their configuration."""
