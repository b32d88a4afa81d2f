"""Level sets, maxima and interval bounds of the membership functions of one variable."""

import math
from collections.abc import Callable
from functools import cached_property, partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fuzzydsl.analysis.checking.interval_analysis import ValueInterval
from fuzzydsl.analysis.checking.regions import (
    Region,
    find_region,
    intersect_regions,
    iter_intervals,
    make_closed_region,
)
from fuzzydsl.analysis.checking.strength_expressions import DegreeBounds, MembershipLeaf
from fuzzydsl.arrays import Array
from fuzzydsl.model.structure import ResolvedRuleBase

#: The smallest degree that counts as positive: multiplying it by an area or a weight does not underflow.
MIN_POSITIVE_DEGREE = 1e-300


class SampledMembership(NamedTuple):
    """A membership function and its `degrees` at the points `x`, between which it is monotone."""

    function: Callable[[Array], Array]
    x: Array
    degrees: Array


class VariableAxis:
    """The positions of the variable `name`, which lie in `interval`.

    The label with index `i` occupies the positions [i, i + 1).
    """

    def __init__(self, structure: ResolvedRuleBase, name: str, interval: ValueInterval) -> None:
        self._structure, self.variable = structure, structure.variables[name]
        self.interval = interval
        self._term_names = self.variable.labels or [term.name for term in self.variable.terms if term.shape]
        self._memberships: dict[MembershipLeaf, SampledMembership] = {}
        self._heights: dict[MembershipLeaf, float] = {}
        self._level_sets: dict[tuple[MembershipLeaf, float, bool], Region] = {}

    @property
    def domain(self) -> Region:
        """A superset of the positions that are reachable from inputs within their ranges."""
        return (
            (0.0, float(len(self.variable.labels)))
            if self.variable.labels
            else make_closed_region(*self.interval)
        )

    @cached_property
    def finite_range(self) -> ValueInterval:
        """A finite interval outside which every membership function is assumed to be constant."""
        variable = self.variable
        if variable.labels:
            return 0.0, math.nextafter(len(variable.labels), 0)
        if variable.range and self._structure.get_keyword_setting("outside", variable.name) != "extend":
            return variable.range
        key_points = [*(variable.range or ()), *self.interval, *self.breakpoints.tolist()]
        finite_points = list(filter(math.isfinite, key_points))
        margin = max(finite_points) - min(finite_points) or max(abs(finite_points[0]), 1.0)
        return min(finite_points) - margin, max(finite_points) + margin

    @cached_property
    def breakpoints(self) -> Array:
        """The sorted positions at which a term may have a peak, a kink or a discontinuity."""
        if self.variable.labels:
            return np.arange(len(self.variable.labels), dtype=float)
        shapes = (self._structure.get_shape(self.variable.name, term) for term in self._term_names)
        return np.array(sorted({x for shape in shapes for x in shape.get_corners()}) or [0.0])

    def make_finite(self, low: float, high: float) -> ValueInterval:
        """Return (`low`, `high`), with each infinite endpoint replaced by that of `finite_range`."""
        return (low if low > -math.inf else min(self.finite_range[0], high)), (
            high if high < math.inf else max(self.finite_range[1], low)
        )

    def compute_degrees(self, leaf: MembershipLeaf, x: Array) -> Array:
        """Return the degree of `leaf` at each position in `x`."""
        return self._get_membership(leaf).function(x)

    def find_level_set(
        self, leaf: MembershipLeaf, level: float = MIN_POSITIVE_DEGREE, is_above: bool = True
    ) -> Region:
        """Return the region where the degree of `leaf` is >= `level`, or <= `level` unless `is_above`."""
        key = (leaf, level, is_above)
        if key not in self._level_sets:
            function, x, degrees = self._get_membership(leaf)
            compare = np.greater_equal if is_above else np.less_equal
            self._level_sets[key] = find_region(
                lambda x: compare(function(x), level), x, compare(degrees, level)
            )
        return self._level_sets[key]

    def compute_bounds(self, leaf: MembershipLeaf, low: Array, high: Array) -> DegreeBounds:
        """Return the minimum and maximum degree of `leaf` on each interval [`low[i]`, `high[i]`]."""
        function, x, degrees = self._get_membership(leaf)
        if low is high:
            point_degrees = function(low)
            return point_degrees, point_degrees
        turning_points = x[1:-1][np.diff(np.sign(np.diff(degrees))) != 0]
        candidate_degrees = function(
            np.column_stack([low, high, np.clip(turning_points, low[:, None], high[:, None])])
        )
        return candidate_degrees.min(axis=1), candidate_degrees.max(axis=1)

    def find_maximum(self, leaf: MembershipLeaf, limits: ValueInterval | None = None) -> tuple[float, float]:
        """Return the position and degree of the maximum of `leaf` within `limits`, by default `interval`."""
        (_, x, degrees), (low, high) = self._get_membership(leaf), limits or self.make_finite(*self.interval)
        best_index = np.where((x >= low) & (x <= high) & (degrees > 0), degrees, 0).argmax()
        return (
            (float(x[best_index]), float(degrees[best_index])) if low <= x[best_index] <= high else (low, 0.0)
        )

    def compute_height(self, leaf: MembershipLeaf) -> float:
        """Return the maximum degree of `leaf` within the range, or 0 if its support has measure zero."""
        if leaf not in self._heights:
            limits = self.variable.range or self.finite_range
            region = intersect_regions(self.find_level_set(leaf), make_closed_region(*limits))
            has_area = any(first < last for first, last in iter_intervals(region))
            self._heights[leaf] = self.find_maximum(leaf, limits)[1] if has_area else 0.0
        return self._heights[leaf]

    def find_best_term(self, position: float) -> str | None:
        """Return the term with the highest degree at `position`, or None if every degree is 0."""
        positions = np.array([position])
        degrees = {
            term: self.compute_degrees(MembershipLeaf(self.variable.name, term), positions)[0]
            for term in self._term_names
        }
        return max((term for term in degrees if degrees[term] > 0), key=degrees.__getitem__, default=None)

    def apply_modifiers(self, leaf: MembershipLeaf, degrees: Array) -> Array:
        """Return the `degrees` of the term of `leaf` after its hedges and negations."""
        for hedge in self._structure.get_hedges(leaf.modifiers):
            degrees = hedge.apply(degrees)
        return degrees

    def _get_membership(self, leaf: MembershipLeaf) -> SampledMembership:
        if leaf not in self._memberships:
            function: Callable[[Array], Array]
            if self._structure.is_missing_test(leaf.variable, leaf.term):
                # An axis holds only known values, at which the test is false.
                degree = self.apply_modifiers(leaf, np.zeros(1))[0]
                function, x = partial(np.full_like, fill_value=degree, dtype=float), self._grid
            elif self.variable.labels:
                function, x = (
                    self._make_label_membership(leaf),
                    _add_adjacent_floats(self.breakpoints, self.finite_range),
                )
            else:
                function = shape = self._structure.get_shape(*leaf)
                breakpoints = sorted(
                    [
                        *self.finite_range,
                        *(x for x in shape.get_corners() if self.finite_range[0] < x < self.finite_range[1]),
                    ]
                )
                key_points = np.array([*breakpoints, *(a + (b - a) / 2 for a, b in pairwise(breakpoints))])
                x = np.sort(np.concatenate([_add_adjacent_floats(key_points, self.finite_range), self._grid]))
            self._memberships[leaf] = SampledMembership(function, x, function(x))
        return self._memberships[leaf]

    @cached_property
    def _grid(self) -> Array:
        return np.concatenate(
            [
                np.linspace(*limits, 257)
                for limits in {self.finite_range, self.variable.range or self.finite_range}
            ]
        )

    def _make_label_membership(self, leaf: MembershipLeaf) -> Callable[[Array], Array]:
        label_index = self.variable.labels.index(leaf.term)
        degrees = self.apply_modifiers(leaf, np.array([0.0, 1.0]))
        return lambda x: np.where(np.floor(x) == label_index, degrees[1], degrees[0])


def _add_adjacent_floats(x: Array, limits: ValueInterval) -> Array:
    """Add both adjacent floats of each `x`, so that a boundary at a breakpoint needs no search."""
    return np.sort(np.clip(np.concatenate([np.nextafter(x, -np.inf), x, np.nextafter(x, np.inf)]), *limits))
