"""Bound the values of variables by interval arithmetic."""

import math
from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any

import numpy as np

from fuzzydsl.analysis.operators import has_crisp_consequents, is_additive
from fuzzydsl.arrays import Array
from fuzzydsl.engine import ARITHMETIC_OPERATORS, LAG_COMPARISONS
from fuzzydsl.model.formulas import (
    HISTORY_FUNCTIONS,
    ArithmeticExpression,
    Formula,
    NumberLiteral,
    UnaryMinus,
    VariableReference,
    iter_references,
)
from fuzzydsl.model.rules import Clause
from fuzzydsl.model.structure import ResolvedRuleBase
from fuzzydsl.model.variables import Variable

ValueInterval = tuple[float, float]

UNBOUNDED: ValueInterval = (-math.inf, math.inf)
#: Replaces infinity when a function is sampled. Its reciprocal represents a number adjacent to 0.
MAX_SAMPLE_MAGNITUDE = 1e150
#: The minimum distance of a centroid from the ends of its sets' support, as a fraction of that support.
CENTROID_MARGIN = 1e-9


class IntervalAnalysis:
    """Value intervals of the inputs of `structure`, of `tested_names` and of their dependencies.

    Inputs are unbounded unless `in_range` restricts them to their declared ranges.
    """

    def __init__(self, structure: ResolvedRuleBase, tested_names: Iterable[str], *, in_range: bool) -> None:
        self._structure, self._in_range = structure, in_range
        self._intervals: dict[str, ValueInterval] = {}
        required_names = {*tested_names, *(variable.name for variable in structure.inputs)}
        for name in reversed(structure.evaluation_order):
            required_names.update(
                structure.dependencies[name] + structure.lagged_dependencies[name]
                if name in required_names
                else ()
            )
        for name in filter(required_names.__contains__, structure.evaluation_order):
            self._intervals[name] = self._bound_variable(structure.variables[name])

    def get_position_interval(self, name: str) -> ValueInterval:
        """Return the interval of the positions at which the terms of `name` can be evaluated."""
        variable, (low, high) = self._structure.variables[name], self._intervals.get(name, UNBOUNDED)
        if variable.range is None or self._structure.get_keyword_setting("outside", name) == "extend":
            return low, high
        return _clip_interval((low, high), variable.range)

    def _bound_variable(self, variable: Variable) -> ValueInterval:
        if variable.labels:
            return 0, len(variable.labels) - 1
        if variable.role == "input":
            return variable.range if variable.range and self._in_range else UNBOUNDED
        interval = (
            self._bound_formula(variable.formula) if variable.formula else self._bound_conclusions(variable)
        )
        if variable.is_clipped and variable.range:
            interval = _clip_interval(interval, variable.range)
        return (
            _compute_hull([interval, (variable.default,) * 2])
            if isinstance(variable.default, float)
            else interval
        )

    def _bound_conclusions(self, variable: Variable) -> ValueInterval:
        structure, name = self._structure, variable.name
        conclusions = [consequent.conclusion for consequent in structure.consequents[name]]
        term_keys = {(c.term, c.modifiers) for c in conclusions if isinstance(c, Clause)}
        if not has_crisp_consequents(structure, name):
            return self._bound_defuzzified_value(
                variable, [structure.get_shape(name, *term_key).get_support() for term_key in term_keys]
            )
        if is_additive(structure, name) or structure.get_consequent_kind(name) == "sets" or not conclusions:
            return UNBOUNDED
        shapes = [structure.terms[name, term].shape for term, _ in term_keys]
        constants = [(shape.parameters[0],) * 2 for shape in shapes if shape]
        return _compute_hull([*constants, *map(self._bound_formula, structure.iter_formulas(name))])

    def _bound_defuzzified_value(self, variable: Variable, supports: list[ValueInterval]) -> ValueInterval:
        assert variable.range
        low, high = _clip_interval(_compute_hull(supports), variable.range)
        is_moment_based = (
            self._structure.get_operator("defuzzifier", variable.name).operator.facts.moments is not None
        )
        margin = CENTROID_MARGIN * (high - low) * is_moment_based
        return low + margin, high - margin

    def _bound_formula(self, formula: Formula) -> ValueInterval:
        if isinstance(formula, NumberLiteral):
            return formula.value, formula.value
        if isinstance(formula, VariableReference):
            return self._bound_reference(self._structure.variables[formula.name])
        if isinstance(formula, UnaryMinus):
            low, high = self._bound_formula(formula.operand)
            return -high, -low
        intervals = list(map(self._bound_formula, formula.operands))
        if isinstance(formula, ArithmeticExpression):
            interval = intervals[0]
            for symbol, other in zip(formula.operators, intervals[1:], strict=True):
                interval = (_bound_by_endpoints if symbol in "+-*" else _bound_by_sampling)(
                    ARITHMETIC_OPERATORS[symbol], interval, other
                )
            return interval
        if formula.is_curve:
            return _compute_hull(intervals[2::2])
        if formula.function in HISTORY_FUNCTIONS:
            # Lagged values of a concluded variable may come from the table, so the rules do not bound them.
            if any(
                reference.name in self._structure.downstream_names
                for reference, _ in iter_references(formula)
            ):
                return UNBOUNDED
            compare = LAG_COMPARISONS.get(formula.function)
            return _bound_by_sampling(compare, intervals[0], intervals[0]) if compare else intervals[0]
        function = self._structure.registry["function"][formula.function].function
        if len(intervals) > 2:
            return reduce(lambda a, b: _bound_by_sampling(function, a, b), intervals)
        return _bound_by_sampling(function, *intervals)

    def _bound_reference(self, variable: Variable) -> ValueInterval:
        interval = self._intervals.get(variable.name, UNBOUNDED)
        if variable.transform:
            return _bound_by_sampling(np.exp, interval) if variable.transform == "log" else UNBOUNDED
        return interval


def _bound_by_endpoints(
    function: Callable[..., Any], first: ValueInterval, second: ValueInterval
) -> ValueInterval:
    results = [function(a, b) for a in first for b in second]
    return (
        _bound_by_sampling(function, first, second)
        if any(map(math.isnan, results))
        else (min(results), max(results))
    )


def _bound_by_sampling(function: Callable[..., Any], *intervals: ValueInterval) -> ValueInterval:
    """Bound `function` on `intervals` by its values at the endpoints and near 0.

    Return `UNBOUNDED` if a denser sample exceeds those values.
    """
    with np.errstate(all="ignore"):
        endpoint_values, dense_values = (
            np.asarray(
                function(*np.meshgrid(*(_sample_interval(interval, count) for interval in intervals))),
                dtype=float,
            )
            for count in (2, 33)
        )
    defined_values = endpoint_values[~np.isnan(endpoint_values)]
    if (
        not defined_values.size
        or (dense_values < defined_values.min()).any()
        or (dense_values > defined_values.max()).any()
    ):
        return UNBOUNDED
    low, high = float(defined_values.min()), float(defined_values.max())
    return -math.inf if low < -(
        MAX_SAMPLE_MAGNITUDE**0.4
    ) else low, math.inf if high > MAX_SAMPLE_MAGNITUDE**0.4 else high


def _sample_interval(interval: ValueInterval, count: int) -> Array:
    low, high = (min(max(endpoint, -MAX_SAMPLE_MAGNITUDE), MAX_SAMPLE_MAGNITUDE) for endpoint in interval)
    near_zero = np.clip([-1 / MAX_SAMPLE_MAGNITUDE, 0, 1 / MAX_SAMPLE_MAGNITUDE], low, high)
    return np.concatenate([np.linspace(low, high, count), near_zero])


def _clip_interval(interval: ValueInterval, limits: ValueInterval) -> ValueInterval:
    (low, high), (first, last) = interval, limits
    return min(max(low, first), last), min(max(high, first), last)


def _compute_hull(intervals: Iterable[tuple[float, ...]]) -> ValueInterval:
    lows, highs = zip(*intervals, strict=True)
    return min(lows), max(highs)
