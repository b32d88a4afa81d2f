"""Export a resolved rule base in a file format."""

from fuzzydsl.diagnostics import Diagnostic, make_error
from fuzzydsl.formats import create_foreign_format, is_binary_format
from fuzzydsl.formats.report import FormatReport
from fuzzydsl.language.printer import print_rule_base
from fuzzydsl.model.structure import ResolvedRuleBase


def export_rule_base(structure: ResolvedRuleBase, format: str | None) -> tuple[bytes, list[Diagnostic]]:
    """Return the file content of `structure` in `format`, and the diagnostics.

    Text is encoded as UTF-8. A `FuzzyDSLError` names everything that the format cannot express.
    """
    foreign, report = create_foreign_format(format, structure.registry, "write"), FormatReport()
    with report.collect_errors():
        content = foreign.write(structure, report) if foreign else print_rule_base(structure.base)
    report.raise_errors()
    expected_type = bytes if is_binary_format(format, structure.registry) else str
    if not isinstance(content, expected_type):
        message = f"`write` of the format `{format}` returned {type(content).__name__}"
        help_text = "return str, or return bytes and set `binary = True` on the class"
        raise make_error("broken-plugin", message, help=help_text)
    return content.encode() if isinstance(content, str) else content, report.diagnostics
