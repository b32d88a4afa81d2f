"""Plots of learning results: convergence, predictions, residuals and partial dependence."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, NullFormatter, PercentFormatter

from fuzzydsl.analysis.linguistic_approximation import format_value
from fuzzydsl.arrays import Array
from fuzzydsl.learning.fit.classification import compute_confusion_matrix
from fuzzydsl.model.variables import Variable
from fuzzydsl.reporting.partial_dependence import PartialDependence
from fuzzydsl.reporting.plots import heatmaps, style
from fuzzydsl.reporting.plots.coverage import SEQUENTIAL_COLOUR_MAP

#: An error that falls by more than this factor is drawn on a logarithmic scale.
LOG_SCALE_RATIO = 100
#: Above this number of points, a regular subsample is drawn to limit the file size.
MAX_SCATTER_POINTS = 2000
MAX_ANNOTATED_LABELS = 12


def plot_convergence(
    ax: Axes,
    steps: Sequence[float],
    errors: Mapping[str, Array],
    x: str,
    y: str,
    selected_step: float | None = None,
) -> Axes:
    """Draw each series in `errors` against `steps` on `ax`, and mark `selected_step`.

    `x` and `y` are the axis labels.
    """
    entries: heatmaps.LegendEntries = []
    for index, (name, values) in enumerate(errors.items()):
        (line,) = ax.plot(
            steps, values, linewidth=2, marker=style.select_marker(steps), color=style.get_colour(index)
        )
        if len(errors) > 1:
            entries.append((line, name))
    finite_values = np.concatenate([values[np.isfinite(values)] for values in errors.values()])
    if len(finite_values) and 0 < finite_values.min() * LOG_SCALE_RATIO < finite_values.max():
        ax.set_yscale("log")
        ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: format_value(value)))
        ax.yaxis.set_minor_formatter(NullFormatter())
    if selected_step is not None:
        entries.append(
            (
                ax.axvline(selected_step, color=style.MUTED_COLOUR, linewidth=1, dashes=(3, 2)),
                f"kept: {x} {selected_step:,}",
            )
        )
    style.use_integer_ticks(ax.xaxis)
    style.decorate_axes(ax, x, y)
    style.add_legend(ax, entries)
    return ax


def plot_predictions(
    ax: Axes, output: Variable, actual: Array, predicted: Array, before: Array | None = None
) -> Axes:
    """Draw `predicted` against `actual` values of `output` on `ax`, with the predictions `before` tuning.

    Labels are given as indices, and are drawn as a confusion matrix.
    """
    if output.labels:
        return _draw_confusion_matrix(ax, output, actual, predicted)
    entries: heatmaps.LegendEntries = (
        [] if before is None else [(_draw_scatter(ax, actual, before, style.LIGHT_COLOUR), "before")]
    )
    points = _draw_scatter(ax, actual, predicted, style.BLUE)
    if before is not None:
        entries.append((points, "after"))
    axis_limits = [*ax.get_xlim(), *ax.get_ylim()]
    limits = min(axis_limits), max(axis_limits)
    entries.append(
        (ax.plot(limits, limits, color=style.TEXT_COLOUR, linewidth=0.9)[0], "a perfect prediction")
    )
    ax.set(xlim=limits, ylim=limits)
    style.decorate_axes(
        ax, f"actual {style.format_axis_label(output)}", f"predicted {style.format_axis_label(output)}"
    )
    style.add_legend(ax, entries)
    return ax


def plot_residuals(ax: Axes, output: Variable, actual: Array, predicted: Array) -> Axes:
    """Draw `actual - predicted` against `predicted` for `output` on `ax`.

    Curvature and heteroscedasticity are easier to see here than along a diagonal.
    """
    _draw_scatter(ax, predicted, actual - predicted, style.BLUE)
    ax.axhline(0, color=style.TEXT_COLOUR, linewidth=0.9)
    unit = f" ({output.unit})" if output.unit else ""
    style.decorate_axes(ax, f"predicted {style.format_axis_label(output)}", f"actual minus predicted{unit}")
    return ax


def plot_partial_dependence(
    ax: Axes, dependence: PartialDependence, limits: tuple[float, float] | None = None
) -> Axes:
    """Draw `dependence` on `ax`. Equal y-axis `limits` make several such plots comparable."""
    factor, output = dependence.factor, dependence.output
    line_style: dict[str, Any] = (
        {"linestyle": "", "marker": "o", "markersize": 7} if factor.labels else {"linewidth": 2}
    )
    series_count = len(dependence.means)
    lines = [
        ax.plot(
            dependence.x + (style.compute_dodge_offset(index, series_count) if factor.labels else 0),
            dependence.means[index],
            color=colour,
            **line_style,
        )[0]
        for index, colour in enumerate(style.get_label_colours(series_count))
    ]
    if not factor.labels:
        ticks = np.unique(dependence.observed_values)
        ax.plot(
            ticks,
            np.full(len(ticks), 0.015),
            "|",
            color=style.MUTED_COLOUR,
            transform=ax.get_xaxis_transform(),
        )
    if limits and limits[0] < limits[1]:
        margin = 0.08 * (limits[1] - limits[0])
        ax.set_ylim(limits[0] - margin, limits[1] + margin)
    heatmaps.configure_axis(ax, "x", factor, dependence.x)
    if output.labels:
        ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    style.decorate_axes(
        ax,
        style.format_axis_label(factor),
        "share of rows" if output.labels else style.format_output_label(output),
    )
    style.add_legend(ax, list(zip(lines, output.labels, strict=False)))
    return ax


def _draw_scatter(ax: Axes, x: Array, y: Array, colour: str) -> Artist:
    subsample = slice(None, None, 1 + len(x) // MAX_SCATTER_POINTS)
    size, alpha = (22, 0.75) if len(x) < 300 else (12, 0.55)
    return ax.scatter(x[subsample], y[subsample], size, colour, alpha=alpha, linewidths=0)


def _draw_confusion_matrix(ax: Axes, output: Variable, actual: Array, predicted: Array) -> Axes:
    label_count = len(output.labels)
    counts = compute_confusion_matrix(actual, predicted, label_count).T
    cell_edges = np.arange(label_count + 1) - 0.5
    mesh = ax.pcolormesh(
        cell_edges,
        cell_edges,
        counts,
        cmap=SEQUENTIAL_COLOUR_MAP,
        vmin=0,
        rasterized=label_count > MAX_ANNOTATED_LABELS,
    )
    if label_count > MAX_ANNOTATED_LABELS:
        style.add_colour_bar(ax, mesh, "rows")
    else:
        for row, column in np.argwhere(counts).tolist():
            colour = "white" if counts[row, column] > 0.65 * counts.max() else style.TEXT_COLOUR
            text = f"{counts[row, column]:,}"
            ax.text(column, row, text, ha="center", va="center", color=colour, fontsize=style.SMALL_FONT)
    ax.invert_yaxis()
    style.set_category_ticks(ax, "y", output.labels)
    style.set_category_ticks(ax, "x", output.labels)
    style.decorate_axes(ax, f"actual {output.name}", f"predicted {output.name}", grid=None)
    return ax
