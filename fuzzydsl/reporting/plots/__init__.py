"""Plot functions. Each draws on the caller's axes, or else on a new `PlotFigure`, and returns the axes."""
