"""The sections that several documents share: variables, terms, rules, findings, factors and hints."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

lazy from matplotlib.axes import Axes

from fuzzydsl.diagnostics import Diagnostic
from fuzzydsl.language.printer import print_formula, print_rule
from fuzzydsl.model.rules import Rule
from fuzzydsl.model.structure import ResolvedRuleBase
from fuzzydsl.model.variables import Variable
from fuzzydsl.names import format_count
from fuzzydsl.reporting.blocks import (
    MAX_REPORT_ROWS,
    DiagnosticsBlock,
    DocumentBlock,
    DocumentSection,
    ListingBlock,
    TableBlock,
    TableCell,
    TextBlock,
    make_gallery,
    make_truncation_note,
    render_image,
)
from fuzzydsl.system import System
lazy from fuzzydsl.analysis.linguistic_approximation import format_value
lazy from fuzzydsl.learning.fit.results import HintResult
lazy from fuzzydsl.reporting.pages.matrix import tabulate_rule_matrices
lazy from fuzzydsl.reporting.plots.terms import plot_terms
lazy from fuzzydsl.reporting.ranges import get_term_shapes

MAX_PLOT_COUNT, MAX_LISTED_TERMS = 24, 15
FULL_LISTING_NOTE = "The rule file below has them all."
TRANSFORM_NAMES = {"log": "logarithm", "change": "change", "growth": "growth"}
VERDICT_CSS_CLASSES = {"supported": "good", "contradicted": "bad"}


def format_system_size(system: System) -> str:
    """Return the numbers of inputs, outputs and rules of `system` as a phrase."""
    inputs, outputs = format_count(len(system.inputs), "input"), format_count(len(system.outputs), "output")
    return f"{inputs}, {outputs} and {format_count(len(system.rules), 'rule')}"


def describe_variables(structure: ResolvedRuleBase, max_count: int = MAX_REPORT_ROWS) -> DocumentSection:
    """Tabulate the first `max_count` variables of `structure`, omitting empty columns."""
    ordered_variables = [
        *structure.inputs,
        *(variable for variable in structure.variables.values() if variable.role == "let"),
        *structure.outputs,
    ]
    rows = list(map(_make_variable_row, ordered_variables[:max_count]))
    header = [name for name in rows[0] if any(row[name] for row in rows)]
    grid = TableBlock(header, [[row[name] for name in header] for row in rows], "l")
    return DocumentSection(
        "Variables", [grid, *make_truncation_note(len(ordered_variables), max_count, "variables")]
    )


def describe_terms(
    structure: ResolvedRuleBase, before: ResolvedRuleBase | None = None, max_count: int = MAX_PLOT_COUNT
) -> DocumentSection:
    """Plot the terms of up to `max_count` variables of `structure`, over those of `before` that differ."""

    def draw(name: str, ax: Axes) -> None:
        has_changed = before and before.variables[name].terms != structure.variables[name].terms
        plot_terms(structure, name, before=before if has_changed else None, ax=ax)

    names = [name for name in structure.variables if get_term_shapes(structure, name)]
    images = [render_image(f"The terms of {name}", partial(draw, name), 2.3) for name in names[:max_count]]
    return DocumentSection(
        "Terms", [*make_gallery(images), *make_truncation_note(len(names), max_count, "variables with terms")]
    )


def describe_rules(
    system: System,
    *,
    show_line_numbers: bool = False,
    max_count: int = MAX_REPORT_ROWS,
    include_source: bool = True,
) -> DocumentSection:
    """Tabulate the first `max_count` rules of `system`.

    `show_line_numbers` numbers them by source line, and `include_source` appends the whole rule file.
    """
    displayed_rules = list(zip(system.rules[:max_count], system.base.rule_blocks, strict=False))
    show_line_numbers = show_line_numbers and all(rule.span for rule, _ in displayed_rules)
    columns: dict[str, list[Any]] = {
        "line" if show_line_numbers else "no.": [
            rule.span.line if show_line_numbers else rule_number
            for rule_number, (rule, _) in enumerate(displayed_rules, 1)
        ],
        "block": [block or "" for _, block in displayed_rules]
        if len(set(system.base.rule_blocks)) > 1
        else [],
        "label": [rule.label or "" for rule, _ in displayed_rules],
        "rule": [TableCell(print_rule(rule), "rule", _join_comments(rule)) for rule, _ in displayed_rules],
    }
    columns = {name: cells for name, cells in columns.items() if any(cells)}
    grid = TableBlock(list(columns), list(zip(*columns.values(), strict=True)), "rl")
    blocks: list[DocumentBlock] = [
        *tabulate_rule_matrices(system.structure),
        grid if displayed_rules else TextBlock("There are no rules."),
    ]
    blocks += make_truncation_note(
        len(system.rules), max_count, "rules", FULL_LISTING_NOTE if include_source else ""
    )
    return DocumentSection(
        "Rules", [*blocks, ListingBlock("The whole rule file", str(system))] if include_source else blocks
    )


def list_diagnostics(diagnostics: Sequence[Diagnostic]) -> list[DocumentBlock]:
    """Return a block that lists `diagnostics`, or no block if there are none."""
    return [DiagnosticsBlock(diagnostics)] if diagnostics else []


def describe_diagnostics(diagnostics: Sequence[Diagnostic]) -> DocumentSection:
    """Return the "Notices" section, which lists `diagnostics`."""
    return DocumentSection("Notices", list_diagnostics(diagnostics))


def get_error_name(structure: ResolvedRuleBase, name: str, criterion: str) -> str:
    """Return the name of the error that the output `name` of `structure` has under `criterion`."""
    if structure.uses_points(name):
        return "log loss"
    return "share wrong" if structure.variables[name].labels else criterion


def describe_interval_level(level: float) -> TextBlock:
    """Return a paragraph that states `level`, the nominal coverage of a forecast's intervals."""
    return TextBlock(f"The intervals should hold {level * 100:g}% of outcomes.")


def tabulate_factors(
    importances: Mapping[str, float], text_row_limit: int, selection_counts: Mapping[str, str] | None = None
) -> list[DocumentBlock]:
    """Return a table of `importances`, of which text output shows `text_row_limit` rows.

    `selection_counts` states how often validation selected each factor.
    """
    rows = [
        [
            name,
            TableCell(f"{importance:.0%}", bar_fraction=importance),
            *([selection_counts[name]] if selection_counts else []),
        ]
        for name, importance in importances.items()
    ]
    header = ["factor", "importance", *(["chosen in"] if selection_counts else [])]
    grid = TableBlock(
        header, rows, "lmr", text_row_limit=text_row_limit, html_row_limit=MAX_REPORT_ROWS, row_noun="factors"
    )
    return [grid] if rows else []


def tabulate_hints(judgements: Sequence[HintResult]) -> list[DocumentBlock]:
    """Return a table of the hints in `judgements` with their verdicts, or no block if there are none."""
    rows = [
        (
            TableCell(verdict.outcome, VERDICT_CSS_CLASSES.get(verdict.outcome, "")),
            TableCell(print_rule(rule), "rule"),
            TableCell(verdict.reason, "prose"),
        )
        for rule, verdict in judgements
    ]
    return [TableBlock(["verdict", "hint", "why"], rows, "l")] if rows else []


def _make_variable_row(variable: Variable) -> dict[str, Any]:
    term_names = list(variable.labels or [term.name for term in variable.terms])
    if len(term_names) > MAX_LISTED_TERMS:
        term_names[MAX_LISTED_TERMS - 1 :] = [f"and {len(term_names) - MAX_LISTED_TERMS + 1:,} more"]
    limits = " to ".join(format_value(limit, 6) for limit in variable.range or ())
    default = "" if variable.default is None else format_value(variable.default, 6)
    return {
        "name": TableCell(variable.name, annotation=_describe_definition(variable)),
        "role": "private" if variable.role == "let" else variable.role,
        "range": limits and TableCell(limits, "tight", annotation="clipped" * variable.is_clipped),
        "unit": variable.unit or "",
        "default": "the previous value" if variable.holds_previous else default,
        "terms or labels": ", ".join(term_names),
    }


def _describe_definition(variable: Variable) -> str:
    if variable.transform:
        return f"its range, terms and rules refer to its {TRANSFORM_NAMES[variable.transform]}"
    return f"= {print_formula(variable.formula)}" if variable.formula else ""


def _join_comments(rule: Rule) -> str:
    return "\n".join(filter(None, [*rule.comments, rule.inline_comment]))


def tabulate_records(records: Sequence[Mapping[str, Any]], caption: str) -> TableBlock:
    """Return a table with `caption`, a row for each of `records`, and a column for each of their keys."""
    keys = list(dict.fromkeys(key for record in records for key in record))
    rows = [tuple(record.get(key) for key in keys) for record in records]
    align = "".join("m" if isinstance(records[0].get(key), str | list | tuple) else "r" for key in keys)
    # A key with spaces is already a heading, and may contain a variable's name.
    header = [key if " " in key else key.replace("_", " ") for key in keys]
    return TableBlock(header, rows, align, caption=caption, html_row_limit=MAX_REPORT_ROWS)
