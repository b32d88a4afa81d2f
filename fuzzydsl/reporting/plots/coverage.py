"""Plot the maximum firing strength and the uncovered regions."""

from collections.abc import Mapping
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap

from fuzzydsl.model.structure import ResolvedRuleBase
from fuzzydsl.reporting.cross_sections import CrossSection
from fuzzydsl.reporting.plots import heatmaps, style
from fuzzydsl.reporting.plots.figures import create_panels

STRENGTH_LABEL = "strongest rule"
SEQUENTIAL_COLOUR_MAP = ListedColormap(matplotlib.colormaps["Blues"](np.linspace(0.04, 0.8, 128)))


def plot_coverage(
    structure: ResolvedRuleBase, *names: str, at: Mapping[str, Any] | None = None, ax: Axes | None = None
) -> Axes:
    """Plot the maximum rule strength for an output of `structure` on `ax`, hatching uncovered regions.

    `names` and `at` are as for `CrossSection`.
    """
    section = CrossSection(structure, names, at)
    grid, ax = section.evaluate_grid(include_strengths=True), ax or create_panels(1)[0]
    assert grid.max_strengths is not None
    label, point = f"{STRENGTH_LABEL} for {section.output.name}", section.point
    if len(section.inputs) == 2:
        style.add_colour_bar(
            ax,
            heatmaps.draw_heatmap(
                ax, section, grid, grid.max_strengths, cmap=SEQUENTIAL_COLOUR_MAP, vmin=0, vmax=1
            ),
            label,
        )
        entries = heatmaps.hatch_uncovered_cells(ax, section, grid)
    else:
        (x_variable,), (x,) = section.inputs, grid.coordinates
        if x_variable.labels:
            ax.bar(x, grid.max_strengths, 0.6, color=style.BLUE)
        else:
            ax.plot(x, grid.max_strengths, color=style.BLUE, linewidth=2)
            ax.fill_between(x, grid.max_strengths, color=style.BLUE, alpha=0.12, linewidth=0)
        ax.set_ylim(0, 1.06)
        heatmaps.configure_axis(ax, "x", x_variable, x)
        style.decorate_axes(ax, style.format_axis_label(x_variable), label, section.caption)
        entries = heatmaps.hatch_uncovered_intervals(ax, section, x, grid.uncovered_mask)
        point = point and [point[0], float(np.interp(point[0], x, grid.max_strengths))]
    if not entries:
        finding = "the sum is defined" if structure.is_additive(section.output.name) else "a rule fires"
        entries = [(ax.plot([], [], linestyle="")[0], f"{finding} at every point shown")]
    style.add_legend(ax, entries + (heatmaps.mark_point(ax, section, *point) if point else []))
    return ax
