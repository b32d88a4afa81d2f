"""Shared plot styling: colours, ticks, legends, and the wrapping and escaping of users' names."""

import math
import re
import textwrap
import unicodedata
from collections.abc import Sequence, Sized
from typing import Any, Literal

import matplotlib
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.cm import ScalarMappable
from matplotlib.colors import to_rgb
from matplotlib.lines import Line2D
from matplotlib.ticker import AutoLocator, MaxNLocator, ScalarFormatter

from fuzzydsl.model.variables import Variable
from fuzzydsl.reporting.plots.figures import increase_panel_height
from fuzzydsl.reporting.stateless import is_relative

TEXT_COLOUR, MUTED_COLOUR, LIGHT_COLOUR, GRID_COLOUR = "#1f2933", "#52606d", "#9aa5b1", "#e4e7eb"
BLUE, ORANGE, RED = "#0072b2", "#d55e00", "#b3261e"
#: After Okabe and Ito, whose colours stay distinct under colour blindness, without their pale yellow.
PALETTE = (BLUE, ORANGE, "#009e73", "#b8569a", "#c98a00", "#3fa0d8", "#5b4b8a", "#6b6b6b")
#: Font sizes, in points.
SMALL_FONT, NORMAL_FONT = 9, 10
#: The width of a character as a fraction of the font size, with a margin for Cyrillic, which is wider.
CHARACTER_WIDTH_RATIO = 0.62
MAX_LEGEND_ENTRIES, MAX_MARKER_COUNT = 12, 50

AxisName = Literal["x", "y"]


def get_colour(index: int) -> str:
    """Return the palette colour for the series `index`, cyclically."""
    return PALETTE[index % len(PALETTE)]


def darken_colour(colour: str) -> tuple[float, float, float]:
    """Return `colour` darkened for text, which needs more contrast than a line."""
    red, green, blue = to_rgb(colour)
    return 0.75 * red, 0.75 * green, 0.75 * blue


def fit_text(text: str, max_width: float, line_count: int = 1) -> str:
    """Return `text` shortened to `line_count` lines of `max_width` characters, with mathtext escaped."""
    return shorten_text(text, max_width, line_count).replace("$", r"\$")


def shorten_text(text: str, max_width: float, line_count: int = 1) -> str:
    """Wrap `text` to `line_count` lines of `max_width` characters, eliding its middle if necessary.

    The end is kept, because units and numeric suffixes distinguish names.
    """
    text = "".join(character if character.isprintable() else " " for character in text)
    width = max(4, int(max_width * len(text) / max(1, measure_text_width(text))))
    ellipsis = "…" if line_count == 1 else "… "
    kept_length, wrapped = (
        width * line_count,
        textwrap.wrap(text, width) if len(text) <= width * line_count else None,
    )
    while wrapped is None or len(wrapped) > line_count:
        kept_length -= 1
        wrapped = textwrap.wrap(
            text[: kept_length - kept_length // 2] + ellipsis + text[len(text) - kept_length // 2 :], width
        )
    return "\n".join(wrapped)


def measure_text_width(text: str) -> int:
    """Return the width of `text` in characters. A wide East Asian character counts as two."""
    return sum(1 + (unicodedata.east_asian_width(character) in "WF") for character in text)


def estimate_capacity(ax: Axes, axis_name: AxisName, font_size: float = NORMAL_FONT) -> float:
    """Estimate how many characters of `font_size` fit along `axis_name` of `ax`."""
    points = (ax.bbox.width if axis_name == "x" else ax.bbox.height) * 72 / ax.figure.dpi
    if axis_name == "x" and not isinstance(ax.yaxis.get_major_formatter(), ScalarFormatter):
        # The layout engine has not yet reserved space for long tick labels on the left.
        lines = (line for text in ax.get_yticklabels() for line in text.get_text().splitlines())
        points -= (
            max(0, max(map(measure_text_width, lines), default=0) - 10) * SMALL_FONT * CHARACTER_WIDTH_RATIO
        )
    return max(8, points / (font_size * CHARACTER_WIDTH_RATIO))


def format_axis_label(variable: Variable, *, transformed: bool = False) -> str:
    """Return the name and unit of `variable`, on the scale of its `AS` transform if `transformed`."""
    label = f"{variable.name} ({variable.unit})" if variable.unit else variable.name
    if not (transformed and variable.transform):
        return label
    return f"{variable.transform} of {variable.name if variable.transform == 'growth' else label}"


def format_output_label(output: Variable) -> str:
    """Return the axis label for the values that a stateless rule base computes for `output`."""
    return format_axis_label(output, transformed=is_relative(output))


def decorate_axes(ax: Axes, x: str = "", y: str = "", title: str = "", grid: AxisName | None = "y") -> None:
    """Style `ax` with the axis labels `x` and `y`, a caption `title`, and grid lines on the axis `grid`."""
    ax.set_xlabel(fit_text(x, estimate_capacity(ax, "x"), 2), fontsize=NORMAL_FONT, color=TEXT_COLOUR)
    ax.set_ylabel(fit_text(y, estimate_capacity(ax, "y"), 3), fontsize=NORMAL_FONT, color=TEXT_COLOUR)
    if title:
        ax.set_title(
            fit_text(title, estimate_capacity(ax, "x", SMALL_FONT), 3),
            loc="left",
            fontsize=SMALL_FONT,
            color=MUTED_COLOUR,
        )
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(LIGHT_COLOUR)
    ax.tick_params(labelsize=SMALL_FONT, color=LIGHT_COLOUR, labelcolor=MUTED_COLOUR)
    ax.set_axisbelow(True)
    if grid:
        ax.grid(axis=grid, color=GRID_COLOUR, linewidth=0.8)
    for axis in (ax.xaxis, ax.yaxis):
        use_plain_ticks(axis)
    if isinstance(locator := ax.xaxis.get_major_locator(), AutoLocator):
        max_tick_width = max(
            map(len, ax.xaxis.get_major_formatter().format_ticks(list(locator()))), default=1
        )
        ax.locator_params(
            "x", nbins=max(2, min(8, int(estimate_capacity(ax, "x", SMALL_FONT) / (max_tick_width + 4))))
        )


class _PlainNumberFormatter(ScalarFormatter):
    def format_ticks(self, values: list[float]) -> list[str]:
        texts = super().format_ticks(values)
        if not any(re.match(r"\D?\d{6}", text) for text in texts):
            return texts
        return [re.sub(r"\d+", lambda match: f"{int(match[0]):,}", text, count=1) for text in texts]


def use_plain_ticks(axis: Axis) -> None:
    """Format the ticks of `axis` as 2010 and 2,000,000, not as 10 + 2e3 and 2 × 1e6."""
    if type(axis.get_major_formatter()) is ScalarFormatter:
        axis.set_major_formatter(formatter := _PlainNumberFormatter(useOffset=False))
        formatter.set_powerlimits((-5, 9))


def use_integer_ticks(axis: Axis) -> None:
    """Restrict the ticks of `axis` to integers."""
    axis.set_major_locator(MaxNLocator(nbins=6, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))


def set_category_ticks(
    ax: Axes, axis_name: AxisName, names: Sequence[str], width_fraction: float = 0.4
) -> None:
    """Label the ticks 0, 1, 2, ... on `axis_name` of `ax` with `names`, skipping some if they are many.

    Labels on the y axis take at most `width_fraction` of the width.
    """
    max_tick_count = max(2, int(estimate_capacity(ax, axis_name, SMALL_FONT) / 1.9))
    tick_indices = range(0, len(names), -(-len(names) // max_tick_count))
    label_width = estimate_capacity(ax, axis_name, SMALL_FONT) / len(tick_indices) - 1
    if axis_name == "y":
        max_width, line_count = (
            estimate_capacity(ax, "x", SMALL_FONT) * width_fraction,
            2 if label_width > 3 else 1,
        )
        ax.set_yticks(tick_indices, [fit_text(names[index], max_width, line_count) for index in tick_indices])
    elif label_width >= min(12, max(map(measure_text_width, names))):
        ax.set_xticks(tick_indices, [fit_text(names[index], label_width, 3) for index in tick_indices])
    else:
        ax.set_xticks(
            tick_indices,
            [fit_text(names[index], 18, 2 if label_width > 4 else 1) for index in tick_indices],
            rotation=90,
        )
        increase_panel_height(ax, "names", _measure_bottom_margin(ax) / 72 - 0.3)


def add_legend(ax: Axes, entries: Sequence[tuple[Artist, str]], title: str | None = None) -> None:
    """Add a legend of `entries` with `title` below `ax`, in as many columns as fit."""
    if not entries:
        return
    if len(entries) > MAX_LEGEND_ENTRIES:
        overflow_entry = (Line2D([], [], linestyle=""), f"and {len(entries) - MAX_LEGEND_ENTRIES + 1} more")
        entries = [*entries[: MAX_LEGEND_ENTRIES - 1], overflow_entry]
    max_width = estimate_capacity(ax, "x", SMALL_FONT)
    widths = [measure_text_width(text) + 6 for _, text in entries]
    column_count = (
        len(entries) if sum(widths) <= max_width else max(1, int(max_width / min(max(widths), max_width / 2)))
    )
    row_count = math.ceil(len(entries) / column_count)
    column_count = math.ceil(len(entries) / row_count)
    legend = ax.legend(
        [handle for handle, _ in entries],
        ["name"] * len(entries),  # Matplotlib would drop a name that starts with an underscore.
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        borderaxespad=_measure_bottom_margin(ax) / SMALL_FONT,
        ncols=column_count,
        frameon=False,
        fontsize=SMALL_FONT,
        labelcolor=TEXT_COLOUR,
        columnspacing=1.4,
        handlelength=1.6,
        markerscale=1.2,
        title=title and fit_text(title, max_width),
        title_fontsize=SMALL_FONT,
    )
    label_width = max(widths) if sum(widths) <= max_width else max_width / column_count - 5
    for label, (_, text) in zip(legend.get_texts(), entries, strict=True):
        label.set_text(fit_text(text, label_width, 2))
    line_count = (
        row_count
        + bool(title)
        + min(row_count, sum("\n" in label.get_text() for label in legend.get_texts()))
    )
    increase_panel_height(ax, "legend", line_count * 1.5 * SMALL_FONT / 72)


def add_colour_bar(ax: Axes, mappable: ScalarMappable, label: str) -> None:
    """Add a colour bar with `label` for `mappable`.

    It is an inset of `ax`, so clearing `ax` removes it and the caller's layout is unchanged.
    """
    bar = ax.figure.colorbar(mappable, cax=ax.inset_axes((1.03, 0, 0.035, 1)))
    bar.set_label(fit_text(label, estimate_capacity(ax, "y"), 3), fontsize=NORMAL_FONT, color=TEXT_COLOUR)
    bar.ax.tick_params(labelsize=SMALL_FONT, color=LIGHT_COLOUR, labelcolor=MUTED_COLOUR)
    bar.ax.spines[:].set_visible(False)
    use_plain_ticks(bar.ax.yaxis)


def get_label_colours(count: int) -> list[Any]:
    """Return `count` distinct colours."""
    if count <= len(PALETTE):
        return list(PALETTE[:count])
    return [matplotlib.colormaps["turbo"](0.05 + 0.9 * index / (count - 1)) for index in range(count)]


def select_marker(points: Sized) -> str:
    """Return the line marker for `points`, which is empty if there are too many to distinguish."""
    return "o" if len(points) <= MAX_MARKER_COUNT else ""


def compute_dodge_offset(index: int, count: int) -> float:
    """Return the x offset of series `index` of `count`, so that equal points do not overlap."""
    return (index - (count - 1) / 2) * min(0.12, 0.7 / count)


def _measure_bottom_margin(ax: Axes) -> float:
    """Return the height, in points, of the tick labels and the axis label below `ax`."""
    rotated_labels = [text for text in ax.get_xticklabels() if text.get_rotation()]
    if rotated_labels:
        tick_height = (
            max(measure_text_width(line) for text in rotated_labels for line in text.get_text().split("\n"))
            * SMALL_FONT
            * CHARACTER_WIDTH_RATIO
        )
    else:
        line_count = max((text.get_text().count("\n") for text in ax.get_xticklabels()), default=0) + 1
        tick_height = line_count * SMALL_FONT * 1.2
    return 12 + tick_height + len(ax.get_xlabel().splitlines()) * NORMAL_FONT * 1.25
