"""The document for `check`."""

from fuzzydsl.analysis.checking.checker import CheckResult
from fuzzydsl.reporting.blocks import DiagnosticsBlock, DocumentSection, TextBlock
from fuzzydsl.reporting.document import Document


def describe_check(result: CheckResult, name: str | None = None, text_limit: int | None = None) -> Document:
    """Describe `result` for the file `name`. Text output has at most `text_limit` diagnostics per code."""
    ranges = [
        TextBlock(str(output_range), is_continuation=index > 0)
        for index, output_range in enumerate(result.output_ranges)
    ]
    summary = TextBlock(
        f"{name or 'The rules'}: {result.summary}", is_lead=True, is_continuation=bool(ranges)
    )
    return Document(
        f"Check of {name or 'the rules'}",
        [
            DocumentSection(
                "Findings", [DiagnosticsBlock(result.diagnostics, text_limit)] if result.diagnostics else []
            ),
            DocumentSection("Output ranges", [*ranges, summary]),
        ],
    )
