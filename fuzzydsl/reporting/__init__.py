"""Plots and reports. Importing a plotting module loads Matplotlib, so callers import it lazily."""
