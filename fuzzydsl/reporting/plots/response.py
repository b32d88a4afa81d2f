"""Plot an output as a function of one or two inputs."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch

from fuzzydsl.arrays import Array
from fuzzydsl.diagnostics import make_error
from fuzzydsl.model.structure import ResolvedRuleBase
from fuzzydsl.reporting.cross_sections import CrossSection, ResponseGrid
from fuzzydsl.reporting.plots import heatmaps, style
from fuzzydsl.reporting.plots.figures import create_panels

SURFACE_PANEL_SIZE = (6.4, 5.2)
#: Values whose relative range is below this are treated as constant.
CONSTANT_TOLERANCE = 1e-9


def plot_response(
    structure: ResolvedRuleBase, *names: str, at: Mapping[str, Any] | None = None, ax: Axes | None = None
) -> Axes:
    """Plot an output of `structure` on `ax`, as a curve over one input or a heatmap over two.

    `names` and `at` are as for `CrossSection`.
    """
    section = CrossSection(structure, names, at)
    section.inputs.sort(key=lambda variable: bool(variable.labels))
    grid, ax = section.evaluate_grid(), ax or create_panels(1)[0]
    if len(section.inputs) == 1 or _can_draw_curves(section, grid):
        style.add_legend(
            ax, _draw_curves(ax, section, grid), next((v.name for v in section.inputs[1:]), None)
        )
        return ax
    entries = (_draw_label_heatmap if section.output.labels else _draw_numeric_heatmap)(ax, section, grid)
    entries += heatmaps.hatch_uncovered_cells(ax, section, grid)
    entries += heatmaps.mark_point(ax, section, *section.point) if section.point else []
    style.add_legend(ax, entries, section.output.name if section.output.labels else None)
    return ax


def plot_surface(
    structure: ResolvedRuleBase, *names: str, at: Mapping[str, Any] | None = None, ax: Any = None
) -> Axes:
    """Plot an output of `structure` as a surface over two numeric inputs. `ax` must be 3D.

    `names` and `at` are as for `CrossSection`.
    """
    section = CrossSection(structure, names, at)
    variables = [*section.inputs, section.output]
    if len(variables) < 3 or any(variable.labels for variable in variables):
        message = "a surface needs two inputs and an output that are all numbers"
        raise make_error("nothing-to-plot", message, help="plot the `response` instead")
    ax = ax or create_panels(1, SURFACE_PANEL_SIZE, projection="3d")[0]
    if ax.name != "3d":
        raise make_error("wrong-axes", "a surface needs 3D axes", help='make them with `projection="3d"`')
    grid = section.evaluate_grid()
    x, y = np.meshgrid(*grid.coordinates, indexing="ij")
    ax.plot_surface(x, y, _get_inferred_values(grid), cmap="viridis", rcount=60, ccount=60, rasterized=True)
    texts = [*map(style.format_axis_label, section.inputs), style.format_output_label(section.output)]
    for axis, text in zip((ax.xaxis, ax.yaxis, ax.zaxis), texts, strict=True):
        axis.set_label_text(style.fit_text(text, 30, 2), fontsize=style.NORMAL_FONT, color=style.TEXT_COLOUR)
        axis.get_major_locator().set_params(nbins=5, steps=[1, 2, 5, 10])
        style.use_plain_ticks(axis)
        tick_width = max(map(len, axis.get_major_formatter().format_ticks(axis.get_ticklocs())))
        axis.set_tick_params(pad=tick_width)
        axis.labelpad = 2.6 * tick_width + 6 * axis.get_label_text().count("\n")
    ax.zaxis.set_rotate_label(False)
    ax.zaxis.label.set_rotation(90)
    ax.tick_params(labelsize=style.SMALL_FONT, labelcolor=style.MUTED_COLOUR)
    ax.view_init(elev=26, azim=-125)
    ax.set_box_aspect(None, zoom=0.85)
    uncovered_note = "No rule fires where the surface is missing." if grid.uncovered_mask.any() else ""
    caption = style.fit_text(
        f"{uncovered_note} {section.caption}".strip(), style.estimate_capacity(ax, "x", style.SMALL_FONT), 3
    )
    ax.set_title(caption, loc="left", fontsize=style.SMALL_FONT, color=style.MUTED_COLOUR)
    return ax


def _can_draw_curves(section: CrossSection, grid: ResponseGrid) -> bool:
    """Return whether the second input has few labels, whose curves have equal uncovered regions."""
    first, second = section.inputs
    has_few_labels = 0 < len(second.labels) <= len(style.PALETTE) and not (
        first.labels or section.output.labels
    )
    return has_few_labels and bool((grid.uncovered_mask == grid.uncovered_mask[:, :1]).all())


def _draw_curves(ax: Axes, section: CrossSection, grid: ResponseGrid) -> heatmaps.LegendEntries:
    """Draw one curve, or one for each label of the second input."""
    x_variable, x, output = section.inputs[0], grid.coordinates[0], section.output
    lines = _get_inferred_values(grid).reshape(len(x), -1).T
    names: Sequence[str] = section.inputs[1].labels if len(section.inputs) == 2 else ()
    line_style: dict[str, Any] = {"linestyle": "", "marker": "o"} if x_variable.labels else {"linewidth": 2}
    line_style["drawstyle"] = "steps-mid" if output.labels and not x_variable.labels else "default"
    artists = [
        ax.plot(x, line, color=style.get_colour(index), **line_style)[0] for index, line in enumerate(lines)
    ]
    heatmaps.configure_axis(ax, "x", x_variable, x)
    if output.labels:
        heatmaps.configure_axis(ax, "y", output, np.arange(len(output.labels), dtype=float))
    style.decorate_axes(
        ax, style.format_axis_label(x_variable), style.format_output_label(section.output), section.caption
    )
    entries: heatmaps.LegendEntries = list(zip(artists, names, strict=False))
    entries += heatmaps.hatch_uncovered_intervals(
        ax, section, x, grid.uncovered_mask.reshape(len(x), -1)[:, 0]
    )
    if point := section.point:
        line = lines[int(point[1]) if names else 0]
        entries += heatmaps.mark_point(ax, section, point[0], float(np.interp(point[0], x, line)))
    return entries


def _draw_numeric_heatmap(ax: Axes, section: CrossSection, grid: ResponseGrid) -> heatmaps.LegendEntries:
    values = _get_inferred_values(grid)
    mesh = heatmaps.draw_heatmap(ax, section, grid, values, cmap="viridis")
    finite_values = values[np.isfinite(values)]
    if len(finite_values):
        style.add_colour_bar(ax, mesh, style.format_output_label(section.output))
    if (
        len(finite_values)
        and np.ptp(finite_values)
        and not any(variable.labels for variable in section.inputs)
    ):
        # Round contour levels would coincide with plateaus and trace their rounding errors.
        levels = finite_values.min() + np.ptp(finite_values) * np.linspace(0.0513, 0.9531, 10)
        ax.contour(
            *grid.coordinates, values.T, levels, colors="white", linewidths=0.5, alpha=0.45, linestyles="-"
        )
    return []


def _draw_label_heatmap(ax: Axes, section: CrossSection, grid: ResponseGrid) -> heatmaps.LegendEntries:
    labels = section.output.labels
    colours, values = style.get_label_colours(len(labels)), _get_inferred_values(grid)
    heatmaps.draw_heatmap(
        ax, section, grid, values, cmap=ListedColormap(colours), vmin=-0.5, vmax=len(labels) - 0.5
    )
    return [
        (Patch(color=colours[index]), label) for index, label in enumerate(labels) if (values == index).any()
    ]


def _get_inferred_values(grid: ResponseGrid) -> Array:
    """Return the values of `grid` without defaults.

    Nearly constant values are made exactly constant, because autoscaling would magnify their rounding errors.
    """
    values = np.where(grid.uncovered_mask, np.nan, grid.values)
    finite_values = values[np.isfinite(values)]
    is_constant = (
        len(finite_values) and np.ptp(finite_values) <= CONSTANT_TOLERANCE * np.abs(finite_values).max()
    )
    return np.where(np.isfinite(values), finite_values[0], np.nan) if is_constant else values
