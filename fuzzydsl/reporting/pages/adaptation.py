"""The document for `adapt`."""

from collections.abc import Iterator

from fuzzydsl.learning.adapt.adapt import AdaptResult
from fuzzydsl.names import format_count
from fuzzydsl.reporting.blocks import (
    ChangeListBlock,
    DeferredSections,
    DocumentSection,
    TableBlock,
    TextBlock,
    make_lead,
)
from fuzzydsl.reporting.document import Document
from fuzzydsl.reporting.pages import common
from fuzzydsl.reporting.text import format_number
from fuzzydsl.system import System


def describe_adaptation(
    result: AdaptResult, before: System | None = None, name: str | None = None
) -> Document:
    """Describe `result` for the model `name`. The report overlays the terms of the system `before`."""
    structure = result.system.structure
    errors = [
        (output, common.get_error_name(structure, output, result.criterion), *values)
        for output, values in result.errors.items()
    ]
    changes = [
        (f"range of {change.what}" if change.kind == "range" else change.what, change.before, change.after)
        for change in result.changes
    ]
    shift_description = "show a shift beyond their noise" if result.shifted else "show no clear shift"

    def compute_details() -> Iterator[DocumentSection]:
        yield common.describe_diagnostics(result.notices)
        yield common.describe_terms(structure, before.structure if before else None)
        yield common.describe_rules(result.system)

    return Document(
        f"{name or result.system.name or 'The rules'}, adapted",
        [
            DocumentSection(
                "Accuracy", [TableBlock(["output", "error", "before", "after", "expected"], errors, "llr")]
            ),
            make_lead(
                f"The data ({format_count(result.rows, 'new row')}) {shift_description}, "
                f"and the old model counted as {format_number(result.memory, 3)} rows."
            ),
            DocumentSection(
                "Changes", [ChangeListBlock(changes) if changes else TextBlock("Nothing changed.")]
            ),
            DeferredSections(compute_details),
        ],
    )
