"""The HTML renderer, for reports, notebooks and the workbench."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from fuzzydsl.analysis.linguistic_approximation import format_value
from fuzzydsl.diagnostics import Diagnostic
from fuzzydsl.language.lexical import HIGHLIGHTED_KEYWORDS, STRING_PATTERN
from fuzzydsl.reporting.blocks import (
    MAX_REPORT_ROWS,
    ChangeListBlock,
    DiagnosticsBlock,
    DocumentBlock,
    DocumentSection,
    TableBlock,
    TableCell,
    TextBlock,
    make_truncation_note,
)

TOKEN_PATTERN = re.compile(rf"({STRING_PATTERN}|[\w.]+)")
#: The number of diagnostics per code and severity that are visible without expanding the list.
MAX_VISIBLE_DIAGNOSTICS = 3


class DiagnosticGroup(NamedTuple):
    """Diagnostics that are collapsed under `title`, or visible if it is empty."""

    diagnostics: Sequence[Diagnostic]
    title: str = ""


def render_page(template: str, title: str, lead: str, sections: Sequence[DocumentSection]) -> str:
    """Return `title`, `lead` and `sections` in `template`, which is `page.html` or `card.html`."""
    return get_template_environment().get_template(template).render(title=title, lead=lead, sections=sections)


def render_section(section: DocumentSection) -> str:
    """Return `section` as a fragment, which needs `render_style` and a parent of class `fuzzydsl`."""
    return get_template_environment().get_template("section.html").render(section=section)


def render_style() -> str:
    """Return the style sheet of reports."""
    return get_template_environment().get_template("style.css").render()


@cache
def get_template_environment() -> Environment:
    """Return the Jinja environment, which escapes every value."""
    loader = PackageLoader("fuzzydsl.reporting")
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {
        "type_name": lambda block: type(block).__name__,
        "as_cell": lambda value: value if isinstance(value, TableCell) else TableCell(value),
        "lay_out": _lay_out_blocks,
        "format_value": _format_cell_value,
        "prose": _render_inline_code,
        "rule": _highlight_keywords,
    }
    return environment


def _lay_out_blocks(blocks: Iterable[DocumentBlock]) -> Iterator[DocumentBlock | DiagnosticGroup]:
    """Reduce `blocks` to those that the template knows, with their HTML limits and row order applied."""
    for block in blocks:
        match block:
            case TableBlock():
                yield from _lay_out_grid(block)
            case ChangeListBlock():
                rows = [[TableCell(text, "code") for text in row] for row in block.rows]
                header = ["what", "before", "after"]
                yield from _lay_out_grid(
                    TableBlock(header, rows, "l", html_row_limit=MAX_REPORT_ROWS, row_noun="changes")
                )
            case DiagnosticsBlock():
                yield from _group_diagnostics(block.diagnostics)
            case _:
                yield block


def _lay_out_grid(grid: TableBlock) -> Iterator[DocumentBlock]:
    if grid.caption:
        yield TextBlock(grid.caption)
    rows = grid.rows if grid.html_row_order is None else [grid.rows[index] for index in grid.html_row_order]
    if rows := rows[: grid.html_row_limit]:
        yield TableBlock(grid.header, rows, grid.align.replace("m", "l"))
    yield from make_truncation_note(len(grid.rows), len(rows), grid.row_noun)


def _group_diagnostics(diagnostics: Iterable[Diagnostic]) -> Iterator[DocumentBlock | DiagnosticGroup]:
    counts, visible, collapsed = Counter[tuple[str, str]](), list[Diagnostic](), list[Diagnostic]()
    for diagnostic in diagnostics:
        key = diagnostic.code, diagnostic.severity
        counts[key] += 1
        (visible if counts[key] <= MAX_VISIBLE_DIAGNOSTICS else collapsed).append(diagnostic)
    yield DiagnosticGroup(visible)
    if collapsed:
        yield DiagnosticGroup(collapsed[:MAX_REPORT_ROWS], f"{len(collapsed):,} more of the same kinds")
    if len(collapsed) > MAX_REPORT_ROWS:
        yield TextBlock(
            f"The page lists {MAX_REPORT_ROWS} of those. `fuzzydsl check --all` lists all.", is_muted=True
        )


def _format_cell_value(value: Any) -> str:
    if value is None or value != value:
        return "–"
    if isinstance(value, list | tuple):
        return ", ".join(map(_format_cell_value, value))
    if type(value) is int or (isinstance(value, float) and 1e4 <= abs(value) < 1e15):
        return f"{value:,.0f}"
    return format_value(value) if isinstance(value, float) else str(value)


def _render_inline_code(text: str) -> Markup:
    fragments = re.split(r"`([^`]+)`", text)
    return Markup().join(
        Markup("<code>%s</code>") % fragment if index % 2 else fragment
        for index, fragment in enumerate(fragments)
    )


def _highlight_keywords(text: str) -> Markup:
    return Markup().join(
        Markup("<b>%s</b>") % token if token in HIGHLIGHTED_KEYWORDS else escape(token)
        for token in TOKEN_PATTERN.split(text)
    )
