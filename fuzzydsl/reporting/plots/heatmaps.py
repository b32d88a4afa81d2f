"""Draw on a cross-section: its axes, its heatmap, its uncovered regions and the specified input point."""

from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, QuadMesh
from matplotlib.patches import Patch, PathPatch
from matplotlib.path import Path

from fuzzydsl.analysis.linguistic_approximation import decode_value, format_value, format_with_unit
from fuzzydsl.arrays import Array, Mask
from fuzzydsl.model.variables import Variable
from fuzzydsl.reporting.cross_sections import CrossSection, ResponseGrid
from fuzzydsl.reporting.plots import style

#: Hatching distinguishes an uncovered region from the colour map, also in print and under colour blindness.
UNCOVERED_STYLE: dict[str, Any] = {
    "facecolor": "#fdecea",
    "edgecolor": style.RED,
    "hatch": "///",
    "linewidth": 1.2,
}

LegendEntries = list[tuple[Artist, str]]


def compute_cell_edges(variable: Variable, x: Array) -> Array:
    """Return the edges of the cells around the sample points `x` of `variable`."""
    if variable.labels:
        return np.linspace(-0.5, len(x) - 0.5, len(x) + 1)
    return np.concatenate([x[:1], (x[1:] + x[:-1]) / 2, x[-1:]])


def configure_axis(ax: Axes, axis_name: style.AxisName, variable: Variable, x: Array) -> None:
    """Set the limits of `axis_name` on `ax` to the points `x`, and show any labels of `variable` as ticks."""
    (ax.set_xlim if axis_name == "x" else ax.set_ylim)(*compute_cell_edges(variable, x)[[0, -1]])
    if variable.labels:
        style.set_category_ticks(ax, axis_name, variable.labels)


def draw_heatmap(
    ax: Axes, section: CrossSection, grid: ResponseGrid, values: Array, **mesh_options: Any
) -> QuadMesh:
    """Draw `values` on the `grid` of a two-input `section`, and label `ax`.

    `mesh_options` are passed to `pcolormesh`.
    """
    (x_variable, y_variable), (x, y) = section.inputs, grid.coordinates
    mesh = ax.pcolormesh(
        compute_cell_edges(x_variable, x),
        compute_cell_edges(y_variable, y),
        values.T,
        rasterized=True,
        **mesh_options,
    )
    configure_axis(ax, "x", x_variable, x)
    configure_axis(ax, "y", y_variable, y)
    style.decorate_axes(
        ax,
        style.format_axis_label(x_variable),
        style.format_axis_label(y_variable),
        section.caption,
        grid=None,
    )
    return mesh


def hatch_uncovered_cells(ax: Axes, section: CrossSection, grid: ResponseGrid) -> LegendEntries:
    """Hatch the uncovered cells in the `grid` of a two-input `section` on `ax`, and return legend entries.

    The outline keeps a region visible even if it is narrower than a pixel.
    """
    if not grid.uncovered_mask.any():
        return []
    x, y = map(compute_cell_edges, section.inputs, grid.coordinates, strict=False)
    rectangles = [
        [(x[i], y[j]), (x[i + 1], y[j]), (x[i + 1], y[k]), (x[i], y[k])]
        for i, column in enumerate(grid.uncovered_mask)
        for j, k in _find_true_runs(column)
    ]
    area = PathPatch(Path.make_compound_path_from_polys(np.array(rectangles)), zorder=2.2, **UNCOVERED_STYLE)
    area.set_linewidth(0)
    ax.add_artist(area)
    padded = np.pad(grid.uncovered_mask, 1)
    vertical_edges, horizontal_edges = np.diff(padded, axis=0)[:, 1:-1], np.diff(padded, axis=1)[1:-1].T
    segments = [
        [(x[i], y[j]), (x[i], y[k])]
        for i, line in enumerate(vertical_edges)
        for j, k in _find_true_runs(line)
    ]
    segments += [
        [(x[j], y[i]), (x[k], y[i])]
        for i, line in enumerate(horizontal_edges)
        for j, k in _find_true_runs(line)
    ]
    outline = LineCollection(segments, colors=style.RED, linewidths=1.2, zorder=2.6, clip_on=False)
    outline.set_capstyle("projecting")
    outline.set_in_layout(False)
    ax.add_collection(outline, autolim=False)
    return [_make_uncovered_legend_entry(section)]


def hatch_uncovered_intervals(
    ax: Axes, section: CrossSection, x: Array, uncovered_mask: Mask
) -> LegendEntries:
    """Hatch `uncovered_mask` over the first input `x` of `section` on `ax`, and return legend entries."""
    cell_edges = compute_cell_edges(section.inputs[0], x)
    for start, stop in _find_true_runs(uncovered_mask):
        ax.axvspan(cell_edges[start], cell_edges[stop], **UNCOVERED_STYLE, zorder=1, clip_on=False)
    return [_make_uncovered_legend_entry(section)] if uncovered_mask.any() else []


def mark_point(ax: Axes, section: CrossSection, x: float, y: float) -> LegendEntries:
    """Mark the specified inputs of `section` at (`x`, `y`) if that is within `ax`; return legend entries."""
    (left, right), (bottom, top) = ax.get_xlim(), sorted(ax.get_ylim())
    if not (left <= x <= right and bottom <= y <= top):
        return []
    (marker,) = ax.plot(
        x, y, "o", color="white", markeredgecolor=style.TEXT_COLOUR, markeredgewidth=1.8, markersize=8
    )
    marker.set(zorder=5, clip_on=False)
    values = (
        format_with_unit(variable, decode_value(variable, section.fixed_values[variable.name]))
        for variable in section.inputs
    )
    return [(marker, f"at {' and '.join(values)}")]


def _make_uncovered_legend_entry(section: CrossSection) -> tuple[Artist, str]:
    output, suffix = section.output, ""
    if output.holds_previous:
        suffix = ": the last value is held"
    elif output.default is not None:
        default = (
            format_value(output.default) if output.transform else format_with_unit(output, output.default)
        )
        suffix = f": the default is {default}"
    return Patch(**UNCOVERED_STYLE), f"no rule fires{suffix}"


def _find_true_runs(mask: Mask) -> list[list[int]]:
    """Return the start and stop index of each run of true values in `mask`."""
    return np.flatnonzero(np.diff(np.pad(mask, 1))).reshape(-1, 2).tolist()
