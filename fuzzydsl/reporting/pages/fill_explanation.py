"""The document that explains one imputed value."""

from fuzzydsl.analysis.linguistic_approximation import format_value
from fuzzydsl.learning.impute.attribution import FillExplanation
from fuzzydsl.names import format_count
from fuzzydsl.reporting.blocks import DocumentBlock, DocumentSection, TableBlock, TextBlock
from fuzzydsl.reporting.document import Document

#: The table's rows, which keep the text within 15 lines.
MAX_LISTED_CELLS = 9


def describe_fill(explanation: FillExplanation) -> Document:
    """Describe which known cells moved the fill in `explanation`, and by how much."""
    rows = [(cell.column, format_value(cell.value), cell.contribution) for cell in explanation.contributions]
    if len(rows) > MAX_LISTED_CELLS:
        others = rows[MAX_LISTED_CELLS - 1 :]
        rows[MAX_LISTED_CELLS - 1 :] = [
            (format_count(len(others), "other"), "", sum(row[2] for row in others))
        ]
    is_label, title = (
        isinstance(explanation.fill, str),
        f"`{explanation.column}` in row {explanation.row_number}",
    )
    baseline_text = (
        f"Without its own cells, it would be that in {explanation.baseline:.0%} of cases."
        if is_label
        else f"With no known cell it would be {format_value(explanation.baseline)}."
    )
    blocks: list[DocumentBlock] = [TextBlock(f"{title} is {format_value(explanation.fill)}. {baseline_text}")]
    if rows:
        cells = [
            (name, value, f"{amount:+.0%}" if is_label else "+" * (amount > 0) + format_value(amount, 3))
            for name, value, amount in rows
        ]
        header = ("known cell", "value", "moved it by")
        blocks.append(TableBlock(header, cells))
    return Document(title, [DocumentSection("", blocks)])
