"""Evaluate the `EXPECT` lines of a rule file."""

import math
import operator
from collections.abc import Iterator, Sequence

import numpy as np

from fuzzydsl.analysis.checking.messages import format_assignments
from fuzzydsl.analysis.linguistic_approximation import (
    DecodedValue,
    LinguisticApproximator,
    TermMatch,
    decode_value,
    format_value,
)
from fuzzydsl.arrays import Array
from fuzzydsl.diagnostics import Diagnostic
from fuzzydsl.engine import (
    ExecutionMode,
    Query,
    VariablePosition,
    VariableValue,
    compile_queries,
    encode_scalar,
)
from fuzzydsl.language.printer import print_assertion
from fuzzydsl.model.statements import ExpectStatement, OutputAssertion
from fuzzydsl.model.structure import ResolvedRuleBase
from fuzzydsl.names import format_name_list

#: The tolerance of `y = 15`, as a fraction of the range. It equals the engine's accuracy for curved sets.
DEFAULT_RELATIVE_TOLERANCE = 1e-6
ROUNDING_TOLERANCE = 1e-12

_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def check_expectations(structure: ResolvedRuleBase) -> Iterator[Diagnostic]:
    """Yield a `failed-expectation` error for each `EXPECT` check of `structure` that fails.

    Each line is evaluated as one row with no history. An input that it omits is a missing value.
    """
    expectations = structure.base.expectations
    if expectations:
        runner = _ExpectationRunner(
            structure, {check.variable for entry in expectations for check in entry.assertions}
        )
        for expectation, (values, row_flags) in zip(
            expectations, runner.evaluate_expectations(expectations), strict=True
        ):
            yield from runner.find_failures(expectation, values, row_flags)


class _ExpectationRunner:
    def __init__(self, structure: ResolvedRuleBase, names: set[str]) -> None:
        self._structure, self._variables = structure, structure.variables
        self._approximators = {name: LinguisticApproximator(structure, name) for name in names}
        queries, self._slices = list[Query](), {}
        for name, approximator in self._approximators.items():
            start = len(queries)
            queries += [VariableValue(name), VariablePosition(name), *approximator.formula_queries.values()]
            self._slices[name] = slice(start, len(queries))
        self._evaluator = compile_queries(structure, queries, ExecutionMode.INTERPRETED)

    def evaluate_expectations(
        self, expectations: tuple[ExpectStatement, ...]
    ) -> Iterator[tuple[Array, list[tuple[str, str]]]]:
        """Yield the values of the queries and the row flags for each of `expectations`."""
        input_rows = [
            {
                entry.name: encode_scalar(self._variables[entry.name], entry.value)
                for entry in expectation.inputs
            }
            for expectation in expectations
        ]
        for batch in [[row] for row in input_rows] if self._evaluator.is_stateful else [input_rows]:
            columns = [np.array([row.get(name, np.nan) for row in batch]) for name in self._evaluator.sources]
            values, flag_records = self._evaluator(columns, len(batch))
            flags: list[list[tuple[str, str]]] = [[] for _ in batch]
            for record in flag_records:
                for row_index in record.row_indices:
                    flags[row_index].append((record.variable.name, record.case))
            yield from zip(np.array([*values.values()]).reshape(-1, len(batch)).T, flags, strict=True)

    def find_failures(
        self, expectation: ExpectStatement, values: Array, row_flags: Sequence[tuple[str, str]]
    ) -> Iterator[Diagnostic]:
        inputs, structure = {entry.name: entry.value for entry in expectation.inputs}, self._structure
        rejected_names = [
            name
            for name, case in row_flags
            if case == "outside" and structure.get_keyword_setting("outside", name) == "error"
        ]
        for check in expectation.assertions:
            encoded_value, position, *formula_values = values[self._slices[check.variable]].tolist()
            value = decode_value(self._variables[check.variable], encoded_value)
            term_match = self._approximators[check.variable].match_terms(position, formula_values)
            if rejected_names or value is None or not self._is_satisfied(check, value, term_match):
                actual_text = (
                    f"{format_name_list(rejected_names)} is refused as out of range"
                    if rejected_names
                    else self._describe_actual_value(check, value, term_match, row_flags)
                )
                message = f"expected `{print_assertion(check)}`, but {actual_text}"
                help_text = (
                    "correct the rules or the expectation; "
                    f"`explain` with {format_assignments(inputs)} shows why"
                )
                yield Diagnostic(
                    "failed-expectation",
                    message,
                    check.span,
                    help_text,
                    details={"inputs": inputs, "actual": value},
                )

    def _is_satisfied(self, check: OutputAssertion, value: float | str, term_match: TermMatch) -> bool:
        if isinstance(value, str):
            return value == check.value
        if isinstance(check.value, str):
            return check.value in term_match.best_terms
        variable = self._variables[check.variable]
        width = variable.range[1] - variable.range[0] if variable.range and not variable.transform else 0
        scale = width or abs(check.value) or 1
        if check.comparison == "=":
            tolerance = DEFAULT_RELATIVE_TOLERANCE * scale if check.tolerance is None else check.tolerance
            return abs(value - check.value) <= tolerance + ROUNDING_TOLERANCE * scale
        is_equal = math.isclose(
            value, check.value, rel_tol=ROUNDING_TOLERANCE, abs_tol=ROUNDING_TOLERANCE * scale
        )
        return bool(_COMPARISONS[check.comparison](check.value if is_equal else value, check.value))

    def _describe_actual_value(
        self,
        check: OutputAssertion,
        value: DecodedValue,
        term_match: TermMatch,
        row_flags: Sequence[tuple[str, str]],
    ) -> str:
        name = check.variable
        if isinstance(value, str):
            return f"it is `{value}`"
        if value is not None:
            suffix = (
                f", which fits {format_name_list(term_match.best_terms)} better"
                if check.comparison == "IS" and term_match.best_terms
                else ""
            )
            return f"it is {format_value(value, 7)}{suffix}"
        unhandled_flags = [
            (flagged_name, case)
            for flagged_name, case in row_flags
            if self._variables[flagged_name].default is None
        ]
        if missing_names := [flagged_name for flagged_name, case in unhandled_flags if case == "missing"]:
            return f"`{name}` has no value without {format_name_list(missing_names)}"
        uncovered_names = [flagged_name for flagged_name, case in unhandled_flags if case == "unfired"]
        return (
            f"no rule fires for {format_name_list(uncovered_names)}"
            if uncovered_names
            else f"`{name}` has no value"
        )
