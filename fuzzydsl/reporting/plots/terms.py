"""Plot the membership functions of a variable."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from fuzzydsl.analysis.linguistic_approximation import find_peak_position, format_value
from fuzzydsl.arrays import Array
from fuzzydsl.diagnostics import make_error
from fuzzydsl.model.shapes import TermShape
from fuzzydsl.model.structure import ResolvedRuleBase
from fuzzydsl.reporting.plots import style
from fuzzydsl.reporting.plots.figures import create_panels, increase_panel_height
from fuzzydsl.reporting.plots.heatmaps import LegendEntries
from fuzzydsl.reporting.ranges import (
    compute_plot_range,
    get_term_shapes,
    look_up_variable,
    make_sample_points,
)

TERMS_PANEL_SIZE = (6.4, 2.5)
SAMPLE_COUNT = 400
#: The height in inches of a lane, which is the horizontal strip of one term.
LANE_HEIGHT, MAX_LABELLED_LANES = 0.2, 50
PREVIOUS_LINE_STYLE: dict[str, Any] = {"linewidth": 1, "dashes": (3, 2), "alpha": 0.8}


class TermCurve(NamedTuple):
    """The sampled membership function of one term, and the position of its peak."""

    name: str
    x: Array
    degree: Array
    peak: float


def plot_terms(
    structure: ResolvedRuleBase,
    name: str,
    *,
    at: float | None = None,
    before: ResolvedRuleBase | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot the terms of the variable `name` of `structure` on `ax`.

    Their degrees at the position `at` are marked, and the terms of the rule base `before` are dashed.
    """
    variable = look_up_variable(structure, name)
    if not get_term_shapes(structure, variable.name):
        message = f"`{variable.name}` has no terms with a shape"
        raise make_error(
            "nothing-to-plot", message, variable.find_token_span(variable.name), "choose another variable"
        )
    ax = ax or create_panels(1, TERMS_PANEL_SIZE)[0]
    low, high = compute_plot_range(structure, variable.name) or (0, 1)
    curves = sample_term_curves(structure, variable.name, low, high)
    configure_degree_axes(ax, low, high)
    is_annotated = annotate_peaks(ax, curves)
    has_lanes = len(curves) > len(style.PALETTE) and not is_annotated
    if has_lanes:
        _configure_lanes(ax, curves)
    style.decorate_axes(
        ax,
        style.format_axis_label(variable, transformed=True),
        "" if has_lanes else "degree",
        grid="x" if has_lanes else "y",
    )
    renderer = TermRenderer(ax, has_lanes)
    lines = [(renderer.draw_term(index, curve), curve.name) for index, curve in enumerate(curves)]
    entries: LegendEntries = [] if is_annotated or has_lanes else list(lines)
    if before is not None:
        entries.append(renderer.draw_previous_terms(sample_term_curves(before, variable.name, low, high)))
    if at is not None:
        entries.append(renderer.mark_position(curves, at))
    style.add_legend(ax, entries)
    return ax


class TermRenderer(NamedTuple):
    """A renderer of terms on `ax`: overlaid, or each in its own horizontal strip if `has_lanes`."""

    ax: Axes
    has_lanes: bool

    def draw_term(self, index: int, curve: TermCurve) -> Artist:
        """Draw `curve` as the term `index`, and return its line."""
        colour, y = self._get_colour(index), self._compute_y(index, curve.degree)
        self.ax.fill_between(
            curve.x,
            self._compute_y(index, 0),
            y,
            color=colour,
            alpha=0.25 if self.has_lanes else 0.08,
            linewidth=0,
        )
        marker_style: dict[str, Any] = (
            {"marker": "o", "markevery": [1], "markersize": 4} if len(curve.x) == 2 else {}
        )
        return self.ax.plot(
            curve.x, y, color=colour, linewidth=1.2 if self.has_lanes else 1.8, **marker_style
        )[0]

    def draw_previous_terms(self, curves: Sequence[TermCurve]) -> tuple[Artist, str]:
        """Draw `curves` dashed, and return their legend entry."""
        for index, curve in enumerate(curves):
            self.ax.plot(
                curve.x,
                self._compute_y(index, curve.degree),
                color=self._get_colour(index),
                **PREVIOUS_LINE_STYLE,
            )
        return self.ax.plot([], [], color=style.MUTED_COLOUR, **PREVIOUS_LINE_STYLE)[0], "before"

    def mark_position(self, curves: Sequence[TermCurve], position: float) -> tuple[Artist, str]:
        """Mark the degrees of `curves` at `position`, and return the legend entry."""
        degrees = {}
        for index, curve in enumerate(curves):
            degree = float(np.interp(position, curve.x, np.nan_to_num(curve.degree), left=0, right=0))
            if degree >= 0.005:
                y, degrees[curve.name] = self._compute_y(index, degree), degree
                self.ax.plot(
                    position, y, "o", color=self._get_colour(index), markeredgecolor="white", zorder=4
                )
        top_terms = sorted(degrees, key=lambda name: -degrees[name])[:3]
        degree_list = ", ".join(f"{style.shorten_text(name, 14)} {degrees[name]:.2f}" for name in top_terms)
        line = self.ax.axvline(position, color=style.TEXT_COLOUR, linewidth=1.2)
        return line, f"at {format_value(position)}: {degree_list or 'no term'}"

    def _get_colour(self, index: int) -> str:
        return style.BLUE if self.has_lanes else style.get_colour(index)

    def _compute_y(self, index: int, degree: Any) -> Any:
        return index + 0.42 - 0.84 * degree if self.has_lanes else degree


def sample_term_curves(structure: ResolvedRuleBase, name: str, low: float, high: float) -> list[TermCurve]:
    """Sample each term of the variable `name` of `structure` on [`low`, `high`]."""
    x = make_sample_points(structure, name, low, high, SAMPLE_COUNT)
    return [_sample_term_curve(term, shape, x) for term, shape in get_term_shapes(structure, name).items()]


def configure_degree_axes(ax: Axes, low: float, high: float) -> None:
    """Set `ax` to show degrees on [`low`, `high`], with a margin so that vertical edges stay visible."""
    margin = (high - low) * 0.015
    ax.set_xlim(low - margin, high + margin)
    ax.set_ylim(0, 1.06)
    ax.set_yticks([0, 0.5, 1], ["0", "0.5", "1"])


def annotate_peaks(ax: Axes, curves: Sequence[TermCurve], colour: str | None = None) -> bool:
    """Label the peaks of `curves` on `ax` in `colour`: on one line, on two, or rotated.

    Return False, and draw nothing, if the labels would overlap.
    """
    (low, high), capacity = ax.get_xlim(), style.estimate_capacity(ax, "x", style.SMALL_FONT)
    order = np.argsort([curve.peak for curve in curves], kind="stable")
    peaks = (np.array([curves[index].peak for index in order]) - low) / (high - low) * capacity
    half_widths = np.array([style.measure_text_width(curves[index].name) / 2 + 0.5 for index in order])
    centres = np.clip(peaks, half_widths - 1.5, capacity - half_widths + 1.5)
    line_count = next(
        (n for n in (1, 2) if all(centres[n:] - centres[:-n] >= half_widths[n:] + half_widths[:-n])), 0
    )
    is_horizontal = line_count and half_widths.max() < capacity / 5
    if (
        not (is_horizontal or half_widths.max() <= 4)
        or any(np.diff(peaks) < 1.8)
        or peaks[0] < 0
        or peaks[-1] > capacity
    ):
        return False
    for rank, (index, centre) in enumerate(
        zip(order.tolist(), centres if is_horizontal else peaks, strict=True)
    ):
        ax.annotate(
            style.fit_text(curves[index].name, capacity),
            (centre / capacity, 1),
            (0, 1 + (1.25 * style.SMALL_FONT * (rank % line_count) if is_horizontal else 0)),
            xycoords="axes fraction",
            textcoords="offset points",
            ha="center",
            va="bottom",
            rotation=0 if is_horizontal else 90,
            fontsize=style.SMALL_FONT,
            color=colour or style.darken_colour(style.get_colour(index)),
        )
    return True


def _configure_lanes(ax: Axes, curves: Sequence[TermCurve]) -> None:
    increase_panel_height(ax, "plot", max(0, LANE_HEIGHT * min(len(curves), MAX_LABELLED_LANES) - 1.2))
    ax.set_ylim(len(curves) - 0.5, -0.5)
    style.set_category_ticks(ax, "y", [curve.name for curve in curves], width_fraction=0.5)


def _sample_term_curve(name: str, shape: TermShape, x: Array) -> TermCurve:
    if shape.operator.facts.constant:
        return TermCurve(
            name, np.full(2, find_peak_position(shape)), np.array([0.0, 1.0]), find_peak_position(shape)
        )
    degree = shape(x)
    # Zeros far from the support would be drawn over the adjacent terms.
    is_near_support = np.convolve(degree > 1e-4, np.ones(3), "same") > 0
    return TermCurve(
        name, x, np.where(is_near_support, degree, np.nan), find_peak_position(shape, (x[0], x[-1]))
    )
