"""The parameter vector of a rule base: its scaling, its constraints, and the repair of candidates."""

import math
from collections.abc import Callable, Mapping

import numpy as np

from fuzzydsl.arrays import Array, Indices
from fuzzydsl.learning.optimisation.constraints import (
    OrderConstraint,
    ParameterInterval,
    TermLayout,
    compute_end_bounds,
    make_order_constraints,
)
from fuzzydsl.learning.optimisation.repair import CoverageConstraint, enforce_constraints, propagate_order
from fuzzydsl.model.formulas import (
    ArithmeticExpression,
    Formula,
    FunctionCall,
    NumberLiteral,
    VariableReference,
    get_operands,
)
from fuzzydsl.model.parameters import ParameterAddress, TunableParameter, replace_parameters
from fuzzydsl.model.rulebase import RuleBase
from fuzzydsl.model.structure import ResolvedRuleBase
lazy from fuzzydsl.engine import compile_kernel

#: A rule of weight 0 could leave rows uncovered.
MIN_RULE_WEIGHT = 0.01
#: The maximum displacement of a constant, in natural intervals.
MAX_CONSTANT_SHIFT = 10
#: The natural interval of `POINTS`. In log odds, it spans the probabilities from 5% to 95%.
POINTS_SCALE = 6.0

Extent = tuple[float, float]


class ParameterSpace:
    """The `parameters` of `structure` as a vector. A point is scaled so that natural intervals are 0 to 1.

    `extents` has the observed minimum and maximum of variables that declare no range. With `leave_range`,
    term positions may lie outside their variable's range.
    """

    def __init__(
        self,
        structure: ResolvedRuleBase,
        parameters: list[TunableParameter],
        extents: Mapping[str, Extent],
        leave_range: bool,
    ) -> None:
        self.structure, self._extents = structure, extents
        intervals = {p.address: self._compute_interval(p) for p in parameters if p.kind != "terms"}
        variables = dict.fromkeys(str(p.address[1]) for p in parameters if p.kind == "terms")
        terms = {name: self._make_term_layouts(name) for name in variables}
        values = {
            term_address: value
            for layouts in terms.values()
            for layout in layouts
            for term_address, value in zip(layout.addresses, layout.shape.parameters, strict=False)
        }
        values |= {parameter.address: parameter.value for parameter in parameters}
        for layouts in terms.values():
            intervals |= _compute_term_intervals(layouts, leave_range)
        free_parameters = [
            p
            for p in parameters
            if intervals[p.address].lower < intervals[p.address].upper
            or intervals[p.address].lower != p.value
        ]
        self.addresses = [parameter.address for parameter in free_parameters]
        self.is_constant = np.array(
            [parameter.kind == "constants" for parameter in free_parameters], dtype=bool
        )
        self.initial = np.array([parameter.value for parameter in free_parameters], dtype=float)
        interval_matrix = np.array([intervals[address] for address in self.addresses], dtype=float).reshape(
            -1, 4
        )
        self.origin, self.scale, self._lower, self._upper = map(np.ascontiguousarray, interval_matrix.T)
        index = {address: parameter_index for parameter_index, address in enumerate(self.addresses)}
        self._pairs, self._min_distances = self._bind_order_constraints(
            [constraint for layouts in terms.values() for constraint in make_order_constraints(layouts)],
            index,
            values,
        )
        self._coverage_constraints = [
            CoverageConstraint.from_terms(layouts, index)
            for layouts in terms.values()
            if any(set(layout.roles) != {"position"} for layout in layouts)
        ]
        self.lower, self.upper = self.scale_values(self._lower), self.scale_values(self._upper)

    def scale_values(self, values: Array) -> Array:
        """Convert `values` from the rule base's units to scaled units."""
        return (values - self.origin) / self.scale

    def repair(self, points: Array) -> tuple[Array, Array]:
        """Return the nearest feasible candidates to `points`, in scaled units and in the rule base's units.

        All three arrays are (candidate_count, parameter_count).
        """
        points, values = np.array(points, dtype=float, order="C"), np.empty(points.shape)
        compile_kernel(enforce_constraints)(
            points,
            values,
            self.origin,
            self.scale,
            self._lower,
            self._upper,
            self._pairs,
            self._min_distances,
        )
        for constraint in self._coverage_constraints:
            constraint.restore_coverage(values, np.clip(self.initial, self._lower, self._upper))
        return self.scale_values(values) if self._coverage_constraints else points, values

    def make_start_values(self) -> Array:
        """Return the feasible parameter values nearest to those of the rule base."""
        start_values: Array = self.repair(self.scale_values(self.initial)[None])[1][0]
        return start_values

    def make_rule_base(self, values: Array) -> RuleBase:
        """Return the rule base with `values` for its free parameters."""
        return replace_parameters(
            self.structure.base, dict(zip(self.addresses, values.tolist(), strict=True))
        )

    def compute_central_differences(
        self,
        function: Callable[[Array], Array],
        point: Array,
        step: float,
        indices: range | None = None,
        axis: int = 0,
    ) -> tuple[Array, Array]:
        """Return the displacements and the differences of `function` between `point` ± `step`.

        `point` and `step` are in scaled units. Each parameter in `indices` (default: all) is perturbed in
        turn. Repair may shorten a step or move other parameters, so the actual displacements are returned,
        shaped (len(indices), parameter_count). `function` maps a population of unscaled values to an array
        with the candidates along `axis`. A difference with a non-finite operand is 0.
        """
        indices = indices or range(len(point))
        offsets = step * np.eye(len(indices), len(point), indices.start)
        points, values = self.repair(point + np.vstack([offsets, -offsets]))
        above, below = np.split(function(values), 2, axis=axis)
        is_finite = np.isfinite(above) & np.isfinite(below)
        differences = np.subtract(above, below, where=is_finite, out=np.zeros(above.shape))
        return np.subtract(*np.split(points, 2)), differences

    def find_violated_constraints(self, point: Array) -> Indices:
        """Return the indices of the constraints that `point` violates: lower bounds, upper bounds, orders."""
        values = self.origin + self.scale * point
        order_slack = values[self._pairs[:, 1]] - values[self._pairs[:, 0]] - self._min_distances
        slack = [point - self.lower, self.upper - point, order_slack / self.scale[self._pairs[:, 0]]]
        return np.flatnonzero(np.concatenate(slack) < -1e-9)

    def get_linear_constraints(self, indices: Indices) -> tuple[Array, Array]:
        """Return the constraints with the given `indices` in the form `normals @ point <= bounds`."""
        normals, bounds = np.zeros((len(indices), len(self.addresses))), np.empty(len(indices))
        for row, index in enumerate(indices):
            group, parameter_index = divmod(index, len(self.addresses))
            if group < 2:
                normals[row, parameter_index], bounds[row] = (
                    (1, self.upper[parameter_index]) if group else (-1, -self.lower[parameter_index])
                )
            else:
                first, second = self._pairs[pair_index := index - 2 * len(self.addresses)]
                normals[row, [first, second]] = 1, -self.scale[second] / self.scale[first]
                bounds[row] = (
                    self.origin[second] - self.origin[first] - self._min_distances[pair_index]
                ) / self.scale[first]
        return normals, bounds

    def round_values(self, values: Array, digits: int) -> Array | None:
        """Round `values` to `digits` digits of each natural interval; return None if that is infeasible."""
        decimal_counts = digits - np.ceil(np.log10(self.scale)).astype(int)
        rounded_values = np.array(
            [
                round(value, decimal_count) + 0.0
                for value, decimal_count in zip(values.tolist(), decimal_counts.tolist(), strict=True)
            ]
        )
        rounded_values = np.where(
            np.abs(values - self.initial) < 0.5 * 10.0**-decimal_counts, self.initial, rounded_values
        )
        rounded_values = np.clip(rounded_values, self._lower, self._upper)
        distances = rounded_values[self._pairs[:, 1]] - rounded_values[self._pairs[:, 0]]
        return (
            rounded_values
            if (distances >= np.minimum(self._min_distances, self._min_distances / 2)).all()
            else None
        )

    def _get_extent(self, name: str) -> Extent:
        """Return the range of variable `name`, or else its observed extent. The width is positive."""
        low, high = self.structure.variables[name].range or self._extents.get(name, (0.0, 1.0))
        return (low, high) if high > low else (low, low + max(abs(low), 1.0))

    def _make_term_layouts(self, name: str) -> list[TermLayout]:
        term_sizes = [
            (term.name, len(term.shape.parameters))
            for term in self.structure.variables[name].terms
            if term.shape
        ]
        return [
            TermLayout(name, term, self.structure.get_shape(name, term), size, *self._get_extent(name))
            for term, size in term_sizes
        ]

    def _compute_interval(self, parameter: TunableParameter) -> ParameterInterval:
        if parameter.kind != "constants":
            return ParameterInterval(
                0, 1, min(MIN_RULE_WEIGHT, parameter.value) if parameter.kind == "weights" else 0, 1
            )
        if parameter.address[0] == "score":
            return _make_centred_interval(parameter.value, POINTS_SCALE)
        name, formula, path = self._locate_formula(parameter.address)
        (low, high), value = self._get_extent(name), parameter.value
        scale = (high - low) / self._estimate_sensitivity(formula, path) or abs(value) or 1.0
        compute_moments = self.structure.get_operator("defuzzifier", name).operator.facts.moments
        if (
            not path
            and self.structure.variables[name].range
            and (compute_moments is None or compute_moments(2.0, 2.0) == compute_moments(1.0, 1.0))
        ):
            return ParameterInterval(
                low, scale, min(low, value), max(high, value)
            )  # A weighted average of such constants stays within the range.
        return _make_centred_interval(value, scale)

    def _locate_formula(self, address: ParameterAddress) -> tuple[str, Formula | None, tuple[int, ...]]:
        kind, owner, part, *path = address
        if kind == "assignment":
            conclusion = self.structure.rules[int(owner)].conclusions[int(part)]
            return (
                conclusion.variable,
                self.structure.get_conclusion_formula(conclusion),
                tuple(map(int, path)),
            )
        formula = self.structure.terms[str(owner), str(part)].formula
        return str(owner), formula, tuple(map(int, path)) if formula else ()

    def _estimate_sensitivity(self, formula: Formula | None, path: tuple[int, ...]) -> float:
        """Return the largest derivative of `formula` by the number at `path`, or infinity if unknown."""
        if formula is None or isinstance(formula, NumberLiteral):
            return 1.0
        if isinstance(formula, FunctionCall) and formula.is_curve and path[0]:
            return 1.0
        if not isinstance(formula, ArithmeticExpression) or not set(formula.operators) <= {"+", "-", "*"}:
            return math.inf
        operands = get_operands(formula)
        cofactors = [
            operand for i, operand in enumerate(operands) if i != path[0] and formula.operators[0] == "*"
        ]
        magnitudes = [
            max(map(abs, self._get_extent(cofactor.name)))
            if isinstance(cofactor, VariableReference)
            else math.inf
            for cofactor in cofactors
        ]
        return math.prod(magnitudes) * self._estimate_sensitivity(operands[path[0]], path[1:])

    def _bind_order_constraints(
        self,
        constraints: list[OrderConstraint],
        index: Mapping[ParameterAddress, int],
        values: Mapping[ParameterAddress, float],
    ) -> tuple[Indices, Array]:
        """Return the index pairs and minimum distances of the `constraints` between free parameters.

        A constraint that involves a fixed parameter becomes a bound on the other.
        """
        pairs, min_distances = [], []
        start = np.clip(self.initial, self._lower, self._upper)
        start_values = {**values, **dict(zip(self.addresses, start, strict=True))}
        for first, second, min_distance in constraints:
            min_distance = min(
                min_distance, start_values[second] - start_values[first]
            )  # Clipping may have merged two positions.
            if first in index and second in index:
                pairs.append((index[first], index[second]))
                min_distances.append(min_distance)
            elif first in index:
                self._upper[index[first]] = min(
                    self._upper[index[first]], start_values[second] - min_distance
                )
            elif second in index:
                self._lower[index[second]] = max(
                    self._lower[index[second]], start_values[first] + min_distance
                )
        order_arrays = np.array(pairs, dtype=np.intp).reshape(-1, 2), np.array(min_distances, dtype=float)
        propagate_order(self._lower, *order_arrays, 0)
        propagate_order(self._upper, *order_arrays, 1)
        # The start is feasible, so only rounding error can have moved a bound past it.
        self._lower, self._upper = np.minimum(self._lower, start), np.maximum(self._upper, start)
        return order_arrays


def _make_centred_interval(value: float, scale: float) -> ParameterInterval:
    max_shift = MAX_CONSTANT_SHIFT * scale
    return ParameterInterval(value - scale / 2, scale, value - max_shift, value + max_shift)


def _compute_term_intervals(
    terms: list[TermLayout], leave_range: bool
) -> dict[ParameterAddress, ParameterInterval]:
    intervals = {
        address: interval for term in terms for address, interval in term.compute_intervals(leave_range)
    }
    for address, lower, upper in compute_end_bounds(terms):
        current = intervals[address]
        lower, upper = (
            min(max(current.lower, lower), current.upper),
            max(min(current.upper, upper), current.lower),
        )
        intervals[address] = current._replace(lower=lower, upper=upper)
        if lower == upper:  # Only a vertical edge covers the end of the range from there.
            term = next(term for term in terms if address in term.addresses)
            peak = term.peak[0] if address == term.positions[0].address else term.peak[-1]
            if not term.low < peak.value < term.high:
                intervals[peak.address] = intervals[address]
    return intervals
