"""Checks on a table: uncovered rows, invalid values, and rules that fire on no row."""

from collections.abc import Iterator, Set
from dataclasses import replace

import numpy as np

from fuzzydsl.analysis.checking.messages import UNDEFINED_HELP, get_rule_location
from fuzzydsl.diagnostics import Diagnostic
from fuzzydsl.engine import ExecutionMode, RuleStrength, compile_queries
from fuzzydsl.evaluation import DataEvaluator, find_time_order
from fuzzydsl.model.structure import ResolvedRuleBase
from fuzzydsl.names import format_count
lazy from fuzzydsl.tables import Table

#: The maximum number of rule strengths in memory at once.
MAX_BATCH_CELLS = 8_000_000
#: A table with a larger `Evaluator.estimate_work` runs compiled. Timing must not affect the findings.
MAX_INTERPRETED_TABLE_WORK = 300_000

_HELP_BY_CODE = {
    "missing": "impute the missing values, or give the input a `DEFAULT`",
    "unknown": "correct the cells, or add the label to `ONE OF`",
    "outside": "correct the cells, or widen the range",
    "early": "add earlier rows, if these rows need output values",
    "undefined": UNDEFINED_HELP,
    "tied": "add a condition or a weight that decides between the rules",
    "unfired": "add a rule for such rows; `explain` with `--row` shows one",
}


def check_table_rows(
    structure: ResolvedRuleBase, table: Table, dead_rule_indices: Set[int]
) -> Iterator[Diagnostic]:
    """Yield the diagnostics from evaluating `structure` on `table`.

    The rules in `dead_rule_indices` are already reported as `never-fires`, and are skipped.
    """
    evaluator = compile_queries(structure, [*map(RuleStrength, range(len(structure.rules)))] or None)
    is_large = evaluator.estimate_work(len(table)) > MAX_INTERPRETED_TABLE_WORK
    run = DataEvaluator(evaluator, mode=ExecutionMode.COMPILED if is_large else ExecutionMode.INTERPRETED)
    if evaluator.is_stateful:
        table = find_time_order(structure, table).apply(table)
    idle_indices, batch_size = (
        set(range(len(structure.rules))) - dead_rule_indices,
        max(1, MAX_BATCH_CELLS // (len(structure.rules) + 1)),
    )
    for start in range(0, max(len(table), 1), batch_size):
        strengths = run.evaluate_table(table.take(slice(start, start + batch_size)))
        idle_indices = {rule_index for rule_index in idle_indices if not np.any(strengths[rule_index] > 0)}
    yield from (
        _convert_row_diagnostic(structure, table, diagnostic)
        for diagnostic in run.collector.make_diagnostics()
    )
    for rule_index in sorted(idle_indices):
        rule = structure.rules[rule_index]
        message = f"this rule fires on none of the table's {format_count(len(table), 'row')}"
        help_text = "check its conditions, unless it is for cases that the table lacks"
        yield Diagnostic(
            "idle-rule",
            message,
            rule.span,
            help_text,
            get_rule_location(rule, rule_index),
            "warning",
            {"rule": rule_index},
        )


def _convert_row_diagnostic(structure: ResolvedRuleBase, table: Table, diagnostic: Diagnostic) -> Diagnostic:
    variable = structure.variables[diagnostic.details["variable"]]
    details = diagnostic.details | {"rows": list(map(int, diagnostic.details["rows"])), "table": table.name}
    diagnostic = replace(
        diagnostic,
        span=variable.find_token_span(variable.name),
        help=_HELP_BY_CODE[diagnostic.code],
        details=details,
    )
    if diagnostic.code != "unfired":
        return replace(
            diagnostic,
            code=f"{diagnostic.code}-values",
            severity="warning" if diagnostic.code in ("unknown", "undefined", "tied") else "note",
        )
    has_fallback = variable.holds_previous or variable.default is not None
    return replace(diagnostic, code="uncovered-rows", severity="note" if has_fallback else "error")
