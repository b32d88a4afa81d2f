"""Plot imputed values beside observed ones."""

import numpy as np
from matplotlib.axes import Axes

from fuzzydsl.arrays import Array
from fuzzydsl.learning.impute.method import ColumnDomain
from fuzzydsl.reporting.plots import heatmaps, style

MAX_BIN_COUNT, MAX_LABEL_COUNT = 24, 12


def plot_imputed_distribution(
    ax: Axes, domain: ColumnDomain, observed_values: Array, imputed_values: Array
) -> Axes:
    """Draw histograms of `observed_values` and `imputed_values` of the column `domain` on `ax`.

    Each is normalised separately, so that a few imputed values remain visible.
    """
    series = [
        (observed_values, "#b8c2cc", f"{len(observed_values):,} known"),
        (imputed_values, style.ORANGE, f"{len(imputed_values):,} filled"),
    ]
    entries: heatmaps.LegendEntries = []
    if domain.labels:
        counts = np.bincount(
            np.concatenate([observed_values, imputed_values]).astype(int), minlength=len(domain.labels)
        )
        label_indices = np.sort(np.argsort(-counts, kind="stable")[:MAX_LABEL_COUNT])
        for offset, (values, colour, name) in zip((-0.2, 0.2), series, strict=True):
            percentages = [100 * np.mean(values == label) for label in label_indices]
            entries.append(
                (ax.bar(np.arange(len(label_indices)) + offset, percentages, 0.4, color=colour)[0], name)
            )
        style.set_category_ticks(ax, "x", [domain.labels[label] for label in label_indices])
    else:
        bin_edges = _compute_bin_edges(domain, len(observed_values))
        for offset, (values, colour, name) in zip((0.05, 0.5), series, strict=True):
            percentages, widths = 100 * np.histogram(values, bin_edges)[0] / len(values), np.diff(bin_edges)
            bars = ax.bar(
                bin_edges[:-1] + offset * widths, percentages, 0.45 * widths, align="edge", color=colour
            )
            entries.append((bars[0], name))
    style.decorate_axes(ax, domain.name, "share of cells (%)")
    style.add_legend(ax, entries)
    return ax


def _compute_bin_edges(domain: ColumnDomain, value_count: int) -> Array:
    """Return bin edges such that each bin spans equally many of the values that `domain` can take."""
    bin_count, width = min(MAX_BIN_COUNT, 4 + int(value_count**0.5)), domain.high - domain.low
    if domain.decimals is None:
        return np.histogram_bin_edges([domain.low, domain.high], bin_count)
    resolution = 10.0**-domain.decimals
    step = resolution * np.ceil((width / resolution + 1) / bin_count)
    bin_edges: Array = (
        domain.low - resolution / 2 + step * np.arange(np.ceil((width + resolution) / step - 1e-9) + 1)
    )
    return bin_edges
