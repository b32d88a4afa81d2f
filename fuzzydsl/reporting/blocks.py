"""The format-neutral elements of a `Document`. They hold plain text, which the HTML renderer escapes."""

import base64
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from fuzzydsl.diagnostics import Diagnostic
lazy from fuzzydsl.reporting.plots.figures import create_panels, get_plot_figure

#: Figure widths in inches, at which two figures or one fill the page without scaling their text.
HALF_PAGE_WIDTH, FULL_PAGE_WIDTH = 5.4, 11.0
#: The number of rows after which a report truncates a long list.
MAX_REPORT_ROWS = 200


class TextBlock(NamedTuple):
    """A paragraph. Names are in backticks, as in diagnostics."""

    text: str
    is_muted: bool = False
    #: Whether HTML shows it under the document's title, and not in its section.
    is_lead: bool = False
    #: Whether text output omits the blank line before it.
    is_continuation: bool = False


class TableCell(NamedTuple):
    """A table cell with HTML styling. Text output shows only `value`."""

    value: Any
    #: A class in the style sheet: `filled`, `good`, `bad`, `head`, `tight`, `code`, `rule` or `prose`.
    css_class: str = ""
    #: A line of small text, which precedes a rule and follows any other value.
    annotation: str = ""
    #: From 0 to 1, drawn as a bar.
    bar_fraction: float | None = None


class TableBlock(NamedTuple):
    """A table, whose cells are `TableCell` objects or plain values."""

    header: Sequence[str]
    rows: Sequence[Sequence[Any]]
    #: One letter per column, and the last repeats: `l` is left, `r` is right, and `m` is right in text but
    #: left in HTML, for cells that wrap or have a bar there.
    align: str = "lr"
    caption: str = ""
    #: The maximum number of rows in each format, and the plural noun for the rows in a truncation note.
    text_row_limit: int | None = None
    html_row_limit: int | None = None
    row_noun: str = "rows"
    #: The number of trailing columns that only HTML shows.
    detail_column_count: int = 0
    #: The row indices in the order for HTML, if it differs from that of `rows`.
    html_row_order: Sequence[int] | None = None


class ChangeListBlock(NamedTuple):
    """Changed values as (subject, before, after), the largest change first."""

    rows: Sequence[tuple[str, str, str]]


class DiffBlock(NamedTuple):
    """The lines of a unified diff."""

    lines: Sequence[str]


class DiagnosticsBlock(NamedTuple):
    """A list of diagnostics."""

    diagnostics: Sequence[Diagnostic]
    #: The maximum number of diagnostics per code in text output.
    text_limit: int | None = None


class ListingBlock(NamedTuple):
    """Verbatim text, which HTML collapses under `title`."""

    title: str
    text: str


class EmbeddedImage(NamedTuple):
    """A figure that is rendered into a data URL, with `description` as its alternative text."""

    data_url: str
    description: str
    is_wide: bool


class GalleryBlock(NamedTuple):
    """Figures. Text output omits them, so they belong in a `DeferredSections` entry."""

    images: Sequence[EmbeddedImage]
    #: Whether descriptions are shown as captions as well as being alternative text.
    has_captions: bool


type DocumentBlock = (
    TextBlock | TableBlock | ChangeListBlock | DiffBlock | DiagnosticsBlock | ListingBlock | GalleryBlock
)


class DocumentSection(NamedTuple):
    """Blocks under a title. HTML merges sections with equal titles, and omits empty ones."""

    title: str
    blocks: Sequence[DocumentBlock]


class DeferredSections(NamedTuple):
    """Sections that only the full report has. Text output never calls `compute_sections`."""

    compute_sections: Callable[[], Iterable[DocumentSection]]


def make_lead(text: str) -> DocumentSection:
    """Return a section whose only content is the lead paragraph `text`."""
    return DocumentSection("", [TextBlock(text, is_lead=True)])


def render_image(
    description: str, draw: Callable[..., object], height: float = 3.6, *, is_wide: bool = False
) -> EmbeddedImage:
    """Call `draw(ax=...)` on a new figure, and return it as an image with `description`.

    The figure is `height` inches tall, and full-width if `is_wide`. Embedded as an image, an SVG can neither
    run scripts nor conflict with the element ids of another.
    """
    [ax] = create_panels(1, (FULL_PAGE_WIDTH if is_wide else HALF_PAGE_WIDTH, height))
    draw(ax=ax)
    content = base64.b64encode(get_plot_figure(ax).render("svg")).decode()
    return EmbeddedImage(f"data:image/svg+xml;base64,{content}", description, is_wide)


def make_gallery(images: Sequence[EmbeddedImage], *, has_captions: bool = False) -> list[DocumentBlock]:
    """Return a `GalleryBlock` of `images`, captioned if `has_captions`, or no block if there are none."""
    return [GalleryBlock(images, has_captions)] if images else []


def make_truncation_note(
    total_count: int, shown_count: int, noun: str, suffix: str = ""
) -> list[DocumentBlock]:
    """Return a note that only `shown_count` of `total_count` items are listed, or no block if all are.

    `noun` is the plural name of the items, and `suffix` follows the note.
    """
    text = f"These are the first {shown_count:,} of {total_count:,} {noun}. {suffix}"
    return [TextBlock(text.strip(), is_muted=True)] if total_count > shown_count else []
