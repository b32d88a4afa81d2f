"""Plot the variants of a study for comparison."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from fuzzydsl.reporting.plots import heatmaps, style


def plot_variants(
    ax: Axes, runs: Sequence[tuple[str, Sequence[float], float]], measure: str, statistic_name: str
) -> Axes:
    """Draw one row on `ax` for each (variant name, values of `measure`, statistic) in `runs`.

    `statistic_name` labels the statistic in the legend.
    """
    rows = np.arange(len(runs))
    x, y = np.transpose([(value, row) for row, (_, values, _) in enumerate(runs) for value in values])
    entries: heatmaps.LegendEntries = []
    if len(x) > len(runs):
        entries.append((ax.scatter(x, y, 26, style.BLUE, alpha=0.45, linewidths=0), "one run"))
    (markers,) = ax.plot(
        [statistic for *_, statistic in runs], rows, "D", color=style.ORANGE, markeredgecolor="white"
    )
    ax.set_ylim(len(runs) - 0.5, -0.5)
    style.set_category_ticks(
        ax,
        "y",
        [name for name, *_ in runs],
        width_fraction=0.7 if style.estimate_capacity(ax, "x") > 60 else 0.5,
    )
    style.decorate_axes(ax, measure)
    style.add_legend(ax, entries and [*entries, (markers, statistic_name)])
    return ax
