"""The plain-text renderer, for the command line."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator

from fuzzydsl.names import format_count
from fuzzydsl.reporting.blocks import (
    ChangeListBlock,
    DiagnosticsBlock,
    DiffBlock,
    DocumentBlock,
    ListingBlock,
    TableBlock,
    TableCell,
    TextBlock,
)

MAX_CHANGE_COUNT = 12
MAX_LINE_WIDTH = 110


def render_blocks(blocks: Iterable[DocumentBlock]) -> str:
    """Return `blocks` as text, separated by blank lines and with no final newline."""
    lines: list[str] = []
    for block in blocks:
        block_lines = list(_render_block(block))
        if lines and block_lines and not (isinstance(block, TextBlock) and block.is_continuation):
            lines.append("")
        lines += block_lines
    return "\n".join(lines)


def format_number(value: float | None, digits: int = 4) -> str:
    """Return `value` with `digits` significant digits or all its integer digits, or `-` if it is missing."""
    if value is None or math.isnan(value):
        return "-"
    return f"{value:,.0f}" if 10**digits <= abs(value) < 1e12 else f"{value:.{digits}g}"


def _render_block(block: DocumentBlock) -> Iterator[str]:
    match block:
        case TextBlock():
            yield block.text
        case TableBlock():
            yield from _render_grid(block)
        case ChangeListBlock():
            yield from _render_changes(block)
        case DiffBlock():
            yield from block.lines
        case DiagnosticsBlock() if block.diagnostics:
            yield "\n\n".join(_render_findings(block))
        case ListingBlock():
            yield block.text.removesuffix("\n")


def _render_grid(grid: TableBlock) -> Iterator[str]:
    if grid.caption:
        yield grid.caption
    if not grid.header:
        return
    column_count, rows = len(grid.header) - grid.detail_column_count, grid.rows[: grid.text_row_limit]
    lines = [[_format_cell(cell) for cell in row[:column_count]] for row in [grid.header, *rows]]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    alignments = grid.align.ljust(column_count, grid.align[-1])
    for line in lines:
        cells = (
            cell.ljust(width) if alignment == "l" else cell.rjust(width)
            for cell, width, alignment in zip(line, widths, alignments, strict=False)
        )
        yield "  ".join(cells).rstrip()
    if omitted_count := len(grid.rows) - len(rows):
        yield f"... and {omitted_count:,} more"


def _format_cell(cell: object) -> str:
    value = cell.value if isinstance(cell, TableCell) else cell
    if isinstance(value, list | tuple):
        return ", ".join(map(str, value))
    return format_number(value) if isinstance(value, float | None) else str(value)


def _render_changes(changes: ChangeListBlock) -> Iterator[str]:
    for subject, before, after in changes.rows[:MAX_CHANGE_COUNT]:
        line = f"{subject}: {before} -> {after}"
        yield line if len(line) <= MAX_LINE_WIDTH else f"{subject}:\n     {before}\n  -> {after}"
    if len(changes.rows) > MAX_CHANGE_COUNT:
        yield f"... and {format_count(len(changes.rows) - MAX_CHANGE_COUNT, 'smaller change')}"


def _render_findings(findings: DiagnosticsBlock) -> Iterator[str]:
    counts, limit = Counter[str](), findings.text_limit or len(findings.diagnostics)
    for diagnostic in findings.diagnostics:
        counts[diagnostic.code] += 1
        if counts[diagnostic.code] <= limit:
            yield str(diagnostic)
    for code, count in counts.items():
        if count > limit:
            yield f"... and {count - limit:,} more of `{code}`, which `--all` shows"
