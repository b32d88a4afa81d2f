"""Explain the inference for one row. The entry point is `System.explain`."""
