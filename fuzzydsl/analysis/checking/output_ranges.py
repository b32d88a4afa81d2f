"""Estimate the reachable range of each output by evaluating sampled inputs."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fuzzydsl.analysis.checking.input_search import InputSampler
from fuzzydsl.analysis.checking.messages import UNDEFINED_HELP, format_assignments, format_limits
from fuzzydsl.analysis.checking.space import ConditionSpace
from fuzzydsl.analysis.checking.strength_expressions import collect_leaves
from fuzzydsl.analysis.linguistic_approximation import (
    DecodedValue,
    decode_value,
    find_peak_position,
    format_value,
)
from fuzzydsl.analysis.operators import is_learned
from fuzzydsl.arrays import Array
from fuzzydsl.diagnostics import Diagnostic
from fuzzydsl.engine import ExecutionMode, Query, RowFlag, VariablePosition, VariableValue, compile_queries
from fuzzydsl.model.formulas import NumberLiteral
from fuzzydsl.model.rules import Clause, is_subtraction
from fuzzydsl.model.structure import ConsequentRef
from fuzzydsl.model.variables import Variable

#: An output that reaches less than this fraction of its declared range gets a note.
NARROW_RANGE_FRACTION = 0.3
#: The rounding error by which a sum may leave its range, as a fraction of the range.
RANGE_TOLERANCE = 1e-9
EXTREME_RULE_COUNT, LOCAL_SAMPLE_COUNT = 8, 24
#: The number of random rows in each iteration. None samples around the current extremes instead.
SAMPLING_SCHEDULE = (48, None, 192, None, None, None, None)
#: No iteration after the first starts if it would take the total `Evaluator.estimate_work` above this.
WORK_BUDGET = 250_000
#: The factor on the integration tolerance of curved sets, relative to normal evaluation.
TOLERANCE_FACTOR = 100


class OutputRange(NamedTuple):
    """The minimum and maximum outputs found, on the scale of the declared range, and their inputs."""

    variable: Variable
    low: float
    high: float
    low_inputs: dict[str, DecodedValue]
    high_inputs: dict[str, DecodedValue]

    @property
    def range_fraction(self) -> float | None:
        """The fraction of the declared range between `low` and `high`, or None if there is no range."""
        if self.variable.range is None:
            return None
        first, last = self.variable.range
        return max(0.0, min(self.high, last) - max(self.low, first)) / (last - first)

    @property
    def is_narrow(self) -> bool:
        """Whether `range_fraction` is below `NARROW_RANGE_FRACTION`."""
        return self.range_fraction is not None and self.range_fraction < NARROW_RANGE_FRACTION

    def __str__(self) -> str:
        variable = self.variable
        subject = f"the {variable.transform} of " * bool(variable.transform) + f"`{variable.name}`"
        suffix = (
            f", {self.range_fraction:.0%} of its range {format_limits(variable.range)}"
            if variable.range
            else ""
        )
        return f"{subject} reaches from about {format_value(self.low)} to {format_value(self.high)}{suffix}"


class OutputRangeSearch:
    """A search of `space` for output extremes: at extreme rules' peaks, at random, and locally."""

    def __init__(self, space: ConditionSpace) -> None:
        self._space, structure = space, space.structure
        self._outputs = [v for v in structure.outputs if not v.labels and structure.consequents[v.name]]
        self._sampler = InputSampler(space, [variable.name for variable in structure.inputs])
        #: The variables whose value can be undefined.
        self._computed_names = [
            name
            for name in structure.evaluation_order
            if (v := structure.variables[name]).is_concluded or v.formula
        ]
        queries: list[Query] = [
            VariablePosition(v.name) if v.transform else VariableValue(v.name) for v in self._outputs
        ]
        queries += [RowFlag(name, "undefined") for name in self._computed_names]
        self._evaluator = compile_queries(
            structure,
            queries,
            ExecutionMode.INTERPRETED,
            row_flags=False,
            tolerance_factor=TOLERANCE_FACTOR,
            rule_grids=False,
        )
        self._rows = np.empty((0, len(self._sampler.names)))
        self._results = np.empty((len(queries), 0))
        # An input with neither a range nor terms has no sampling interval.
        is_bounded = all(
            v.range or v.labels or v.terms for v in structure.inputs if v.name in structure.referenced_names
        )
        self._is_search_sufficient = is_bounded and bool(queries) and self._run_search()

    def iter_output_ranges(self) -> Iterator[OutputRange]:
        """Yield the range of each numeric output for which the search is conclusive."""
        for variable, results in zip(self._outputs, self._results, strict=False):
            if (extreme_indices := _find_extreme_indices(results)) and not np.isinf(results).any():
                low, high = results[extreme_indices].tolist()
                output_range = OutputRange(
                    variable, low, high, *map(self._decode_inputs, self._rows[extreme_indices])
                )
                # A truncated search may underestimate the range, so a narrow result is inconclusive.
                if self._is_search_sufficient or (low < high and not output_range.is_narrow):
                    yield output_range

    def iter_diagnostics(self) -> Iterator[Diagnostic]:
        """Yield the `narrow-reach`, `range-exceeded` and `undefined` diagnostics."""
        for output_range in self.iter_output_ranges() if not is_learned(self._space.structure) else ():
            if output_range.is_narrow:
                span, help_text = (
                    output_range.variable.find_token_span(output_range.variable.name),
                    "check its terms and rules, or correct the range",
                )
                details = {"low": output_range.low, "high": output_range.high}
                yield Diagnostic(
                    "narrow-reach", str(output_range), span, help_text, severity="note", details=details
                )
            yield from self._check_range_exceeded(output_range)
        for name, undefined_flags in zip(
            self._computed_names, self._results[len(self._outputs) :], strict=True
        ):
            variable = self._space.structure.variables[name]
            if undefined_flags.any() and variable.default is None and not self._evaluator.is_stateful:
                example = self._decode_inputs(self._rows[undefined_flags.argmax()])
                message = f"`{name}` is undefined or infinite for some inputs within their ranges"
                help_text = f"try {format_assignments(example)}; {UNDEFINED_HELP}"
                yield Diagnostic(
                    "undefined",
                    message,
                    variable.find_token_span(name),
                    help_text,
                    None,
                    "warning",
                    {"example": example},
                )

    def _check_range_exceeded(self, output_range: OutputRange) -> Iterator[Diagnostic]:
        variable, low, high, low_inputs, high_inputs = output_range
        if (
            variable.range is None
            or variable.is_clipped
            or not self._space.structure.is_additive(variable.name)
        ):
            return
        first, last = variable.range
        if max(first - low, high - last) > RANGE_TOLERANCE * (last - first):
            value, example = (low, low_inputs) if first - low > high - last else (high, high_inputs)
            yield Diagnostic(
                "range-exceeded",
                f"the sum for `{variable.name}` reaches {format_value(value)}, "
                f"outside its range {format_limits(variable.range)}",
                variable.find_token_span(variable.name),
                f"try {format_assignments(example)}; " * bool(example) + "add `CLIPPED`, or widen the range",
                severity="note",
                details={"low": low, "high": high, "example": example},
            )

    def _run_search(self) -> bool:
        """Return whether the work budget allowed an iteration after the one on the extreme rules."""
        initial_rows = [
            self._find_peak_inputs(consequent)
            for variable in self._outputs
            for consequent in self._select_extreme_rules(variable)
        ]
        rows = np.vstack([self._sampler.make_central_row(), *initial_rows])
        work = self._evaluator.estimate_work(len(rows))
        for iteration, sample_count in enumerate(SAMPLING_SCHEDULE):
            self._evaluate_rows(rows)
            rows = self._sampler.sample_rows(sample_count) if sample_count else self._sample_near_extremes()
            work += self._evaluator.estimate_work(len(rows))
            if work > WORK_BUDGET:
                return iteration > 0
        self._evaluate_rows(rows)
        return True

    def _sample_near_extremes(self) -> Array:
        extreme_rows = [
            row
            for results in self._results[: len(self._outputs)]
            for row in self._rows[_find_extreme_indices(results)]
        ]
        return np.vstack(
            [
                self._rows[:1],
                *(self._sampler.sample_neighbours(row, LOCAL_SAMPLE_COUNT, 0.01) for row in extreme_rows),
            ]
        )

    def _evaluate_rows(self, rows: Array) -> None:
        columns = dict(zip(self._sampler.names, rows.T, strict=True))
        results = np.array([*self._evaluator.evaluate_columns(columns, len(rows)).values()])
        self._rows, self._results = np.vstack([self._rows, rows]), np.hstack([self._results, results])

    def _select_extreme_rules(self, variable: Variable) -> list[ConsequentRef]:
        structure, name = self._space.structure, variable.name
        peaks = {
            term.name: find_peak_position(structure.get_shape(name, term.name), variable.range)
            for term in variable.terms
            if term.shape
        }

        def get_consequent_value(consequent: ConsequentRef) -> float:
            if isinstance(formula := structure.get_conclusion_formula(consequent.conclusion), NumberLiteral):
                return -formula.value if is_subtraction(consequent.conclusion) else formula.value
            return (
                peaks.get(consequent.conclusion.term, 0.0)
                if isinstance(consequent.conclusion, Clause)
                else 0.0
            )

        sorted_consequents = sorted(structure.consequents[name], key=get_consequent_value)
        return (
            sorted_consequents[:EXTREME_RULE_COUNT]
            + sorted_consequents[EXTREME_RULE_COUNT:][-EXTREME_RULE_COUNT:]
        )

    def _find_peak_inputs(self, consequent: ConsequentRef) -> Array:
        row, axes = self._sampler.make_central_row()[0], self._space.axes
        for leaf in collect_leaves(self._space.expression_builder.build_condition(consequent)):
            if leaf.variable in self._sampler.names:
                row[self._sampler.names.index(leaf.variable)] = axes[leaf.variable].find_maximum(leaf)[0]
        return row

    def _decode_inputs(self, row: Array) -> dict[str, DecodedValue]:
        variables = self._space.structure.variables
        return {
            name: decode_value(variables[name], x)
            for name, x in zip(self._sampler.names, row.tolist(), strict=True)
        }


def _find_extreme_indices(results: Array) -> list[int]:
    finite_indices = np.flatnonzero(np.isfinite(results))
    return (
        [
            int(finite_indices[results[finite_indices].argmin()]),
            int(finite_indices[results[finite_indices].argmax()]),
        ]
        if len(finite_indices)
        else []
    )
