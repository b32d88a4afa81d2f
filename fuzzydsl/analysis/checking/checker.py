"""Run every check on a rule base."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from fuzzydsl.analysis.checking.coverage import check_coverage
from fuzzydsl.analysis.checking.dead_rules import find_dead_rules
from fuzzydsl.analysis.checking.expectations import check_expectations
from fuzzydsl.analysis.checking.label_ties import find_label_ties
from fuzzydsl.analysis.checking.output_ranges import OutputRange, OutputRangeSearch
from fuzzydsl.analysis.checking.rule_conflicts import find_rule_conflicts
from fuzzydsl.analysis.checking.space import ConditionSpace
from fuzzydsl.analysis.checking.table_checks import check_table_rows
from fuzzydsl.analysis.checking.terms import check_term_layout
from fuzzydsl.analysis.checking.usage import find_unused_names
from fuzzydsl.diagnostics import Diagnostic, FuzzyDSLError, make_error
from fuzzydsl.garbage_collection import pause_gc
from fuzzydsl.model.structure import ResolvedRuleBase
from fuzzydsl.names import format_count
lazy from fuzzydsl.tables import as_table

SEVERITIES = ("error", "warning", "note")


@dataclass(frozen=True)
class CheckResult:
    """The diagnostics and output ranges from `check_rule_base`."""

    #: Sorted by severity, errors first, and then by source position.
    diagnostics: list[Diagnostic]
    #: One for each numeric output that has a value for some inputs.
    output_ranges: list[OutputRange]

    @property
    def has_passed(self) -> bool:
        """Whether no diagnostic is an error."""
        return all(diagnostic.severity != "error" for diagnostic in self.diagnostics)

    @property
    def summary(self) -> str:
        """The diagnostic counts by severity, as in "1 error, 2 warnings"."""
        counts = Counter(diagnostic.severity for diagnostic in self.diagnostics)
        return (
            ", ".join(format_count(count, severity) for severity, count in counts.items())
            or "no problems found"
        )

    def as_json(self) -> list[dict[str, Any]]:
        """Return the strict JSON array that `--json` prints, with one object per finding."""
        return [diagnostic.as_json() for diagnostic in self.diagnostics]


def check_rule_base(structure: ResolvedRuleBase, table: Any = None) -> CheckResult:
    """Return the diagnostics and output ranges of `structure`, also checked on `table` if it is given."""
    try:
        with pause_gc():
            space = ConditionSpace(structure)
            range_search, diagnostics = OutputRangeSearch(space), _run_static_checks(space)
    except RecursionError:
        message = "the rules are chained by activation through too many stages to check"
        raise make_error(
            "too-deep", message, help="use fewer than 100 stages, or chain some by value"
        ) from None
    diagnostics += range_search.iter_diagnostics()
    if table is not None:
        diagnostics += _run_table_checks(
            structure, table, [diagnostic for diagnostic in diagnostics if diagnostic.code == "never-fires"]
        )
    diagnostics.sort(
        key=lambda diagnostic: (
            SEVERITIES.index(diagnostic.severity),
            diagnostic.span.start if diagnostic.span else 0,
        )
    )
    return CheckResult(diagnostics, list(range_search.iter_output_ranges()))


def _run_static_checks(space: ConditionSpace) -> list[Diagnostic]:
    structure, coverage_diagnostics = space.structure, list(check_coverage(space))
    uncovered_names = {
        name for diagnostic in coverage_diagnostics for name in diagnostic.details.get("region") or ()
    }
    return [
        *coverage_diagnostics,
        *check_expectations(structure),
        *find_label_ties(space),
        *find_rule_conflicts(structure),
        *find_dead_rules(space),
        *find_unused_names(structure, space.tested_terms),
        *check_term_layout(space, uncovered_names),
    ]


def _run_table_checks(
    structure: ResolvedRuleBase, table: Any, dead_rule_diagnostics: list[Diagnostic]
) -> Iterator[Diagnostic]:
    """Yield an invalid `table` as a diagnostic too, so that it does not suppress the others."""

    try:
        yield from check_table_rows(
            structure, as_table(table), {diagnostic.details["rule"] for diagnostic in dead_rule_diagnostics}
        )
    except FuzzyDSLError as error:
        yield from error.diagnostics
