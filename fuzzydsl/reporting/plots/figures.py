"""Create and save figures without a display and without pyplot's global state."""

import io
import math
import os
import threading
import warnings
from collections import defaultdict
from pathlib import Path
from typing import Any, Literal

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from fuzzydsl.arrays import Array
from fuzzydsl.diagnostics import FuzzyDSLWarning, make_error
from fuzzydsl.files import StrPath, write_atomically

#: The width and height in inches.
DEFAULT_PANEL_SIZE = (6.4, 3.9)
#: The part of a panel's height, in inches, that ticks and axis labels occupy.
AXIS_LABEL_HEIGHT = 0.8
DOTS_PER_INCH = 150
#: The metadata to omit in each format, so that the output is reproducible byte for byte.
METADATA_BY_FORMAT: dict[str, dict[str, None]] = {
    "png": {"Software": None},
    "svg": {"Date": None, "Creator": None, "Format": None, "Type": None},
    "pdf": {"CreationDate": None},
}
#: These can be set only through `rcParams`. Text is kept as text, so a browser can render any script.
SVG_SETTINGS: dict[Any, Any] = {"svg.fonttype": "none", "svg.hashsalt": "fuzzydsl"}
MISSING_GLYPH_PATTERN = r"Glyph \d+ .* missing from|Matplotlib currently does not support"

_render_lock = threading.Lock()


class PlotFigure(Figure):
    """A Matplotlib figure with atomic saving and notebook display."""

    panel_height: float
    #: The grid row and the height in inches of each `increase_panel_height` request.
    extra_heights: dict[tuple[Axes, str], tuple[int, float]]

    def save(self, path: StrPath) -> None:
        """Write the figure to `path` atomically, as PNG, SVG or PDF according to the suffix."""
        format = get_image_format(path)
        content = self.render(format)
        with write_atomically(path) as temporary_path:
            temporary_path.write_bytes(content)

    def render(self, format: str, dpi: float = DOTS_PER_INCH) -> bytes:
        """Return the figure encoded in `format`, at the resolution `dpi`."""
        content = io.BytesIO()
        with (
            _render_lock,
            matplotlib.rc_context(SVG_SETTINGS),
            warnings.catch_warnings(record=True) as caught_warnings,
        ):
            warnings.filterwarnings("always", MISSING_GLYPH_PATTERN)
            self.savefig(
                content, format=format, dpi=dpi, metadata=METADATA_BY_FORMAT[format], facecolor="white"
            )
        if format != "svg" and any("Glyph" in str(warning.message) for warning in caught_warnings):
            message = "the font lacks glyphs for some names; save the figure as SVG to see them"
            warnings.warn(message, FuzzyDSLWarning, stacklevel=3)
        return content.getvalue()

    def _repr_png_(self) -> bytes:
        return self.render("png", dpi=100)


def get_image_format(path: StrPath) -> str:
    """Return the image format for the suffix of `path`, or raise an `unknown-format` error."""
    format = Path(path).suffix.lower().removeprefix(".")
    if format not in METADATA_BY_FORMAT:
        help_text = "end the name with .png, .svg or .pdf"
        raise make_error(
            "unknown-format",
            "the file suffix is not a supported image format",
            help=help_text,
            location=os.fspath(path),
        )
    return format


def create_panels(
    count: int, size: tuple[float, float] = DEFAULT_PANEL_SIZE, projection: str | None = None
) -> list[Axes]:
    """Return `count` axes with `projection` in a grid on a new figure, each of `size` inches."""
    column_count = 1 if count <= 3 else 2 if count <= 12 else 3
    row_count = math.ceil(count / column_count)
    figure = PlotFigure(figsize=(size[0] * column_count, size[1] * row_count))
    figure.set_layout_engine(ConstrainedLayoutEngine(w_pad=0.1, h_pad=0.1))
    figure.panel_height, figure.extra_heights, grid = (
        size[1],
        {},
        figure.add_gridspec(row_count, column_count),
    )
    return [figure.add_subplot(grid[index], projection=projection) for index in range(count)]


def increase_panel_height(ax: Axes, component: Literal["plot", "names", "legend"], inches: float) -> None:
    """Add `inches` to the height of the `component` of `ax`, unless the figure is the caller's."""
    figure, subplot_spec = ax.figure, ax.get_subplotspec()
    if not isinstance(figure, PlotFigure) or subplot_spec is None:
        return
    figure.extra_heights[ax, component] = subplot_spec.rowspan.start, inches
    grid = subplot_spec.get_gridspec()
    extra_heights = defaultdict[str, Array](lambda: np.zeros(grid.nrows))
    for (_, key), (row, height) in figure.extra_heights.items():
        extra_heights[key][row] = max(extra_heights[key][row], height)
    grid.set_height_ratios(figure.panel_height - AXIS_LABEL_HEIGHT + extra_heights["plot"])
    figure.set_figheight(float(np.sum(figure.panel_height + sum(extra_heights.values()))))


def get_plot_figure(ax: Axes) -> PlotFigure:
    """Return the figure of `ax`, which must come from `create_panels`."""
    assert isinstance(ax.figure, PlotFigure)
    return ax.figure
