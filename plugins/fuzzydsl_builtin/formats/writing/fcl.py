"""Write the Fuzzy Control Language, in one of two incompatible dialects: fuzzylite's or the standard's."""

from collections.abc import Iterable, Iterator
from typing import Protocol

from fuzzydsl.plugin_api import FormatReport, ResolvedRuleBase, Term, Variable
from fuzzydsl_builtin.formats.naming import NameAllocator
from fuzzydsl_builtin.formats.writing.context import ExportContext
from fuzzydsl_builtin.formats.writing.fcl_dialects import FuzzyliteDialect, StandardDialect
from fuzzydsl_builtin.formats.writing.names import ExportedNames, make_identifier


class FclDialect(Protocol):
    """The parts of an FCL file that differ between the dialects."""

    names: ExportedNames
    heading: str

    def format_declaration(self, variable: Variable) -> str:
        """Return the text after the name of `variable` in its `VAR` section."""

    def format_term_definition(self, owner: Variable, term: Term) -> str:
        """Return the text after `TERM name :=` for `term` of `owner`."""

    def format_settings(self, variable: Variable) -> Iterable[str]:
        """Yield the lines that follow the terms of `variable`."""

    def format_rule_blocks(self) -> Iterable[tuple[str | None, dict[str, str], list[str]]]:
        """Yield the name, operators and rule texts of each block."""


def write_fcl(structure: ResolvedRuleBase, report: FormatReport, *, is_standard: bool) -> str:
    """Return `structure` as FCL, with diagnostics in `report`.

    `is_standard` selects IEC 61131-7 rather than fuzzylite's dialect.
    """
    export = ExportContext(structure, report, "standard FCL" if is_standard else "fuzzylite's FCL")
    dialect: FclDialect = StandardDialect(export) if is_standard else FuzzyliteDialect(export)
    header = structure.base.header
    opening = f"{dialect.heading}\nFUNCTION_BLOCK {make_identifier(header.name if header else '') or 'rules'}"
    return "\n\n".join([opening, *_format_sections(export, dialect), "END_FUNCTION_BLOCK\n"])


def _format_sections(export: ExportContext, dialect: FclDialect) -> Iterator[str]:
    names = dialect.names.variables
    for opening, variables in [("VAR_INPUT", export.inputs), ("VAR_OUTPUT", export.outputs)]:
        yield _format_section(
            opening, [f"{names[v.name]} : {dialect.format_declaration(v)}" for v in variables], "END_VAR"
        )
    for variable in [*(v for v in export.inputs if export.terms[v.name]), *export.outputs]:
        keyword, lines = "DEFUZZIFY" if variable.is_concluded else "FUZZIFY", []
        for term in export.terms[variable.name]:
            with export.report.collect_errors():
                name = dialect.names.terms[variable.name][term.name]
                lines.append(f"TERM {name} := {dialect.format_term_definition(variable, term)};")
        yield _format_section(
            f"{keyword} {names[variable.name]}",
            [*lines, *dialect.format_settings(variable)],
            f"END_{keyword}",
        )
    allocator = NameAllocator()
    for block, operators, rules in dialect.format_rule_blocks():
        lines = [f"{key} : {operator_name};" for key, operator_name in operators.items()]
        lines += [f"RULE {number} : {rule};" for number, rule in enumerate(rules, 1)]
        yield _format_section(
            f"RULEBLOCK {allocator.allocate(make_identifier(block or '') or 'rules')}", lines, "END_RULEBLOCK"
        )


def _format_section(opening: str, lines: list[str], closing: str) -> str:
    return "\n".join([opening, *(f"  {line}" for line in lines), closing])
