"""Repair of infeasible candidates: bounds, order constraints and coverage of the range."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from fuzzydsl.arrays import Array, Indices, Mask
from fuzzydsl.engine import OutputSets
from fuzzydsl.learning.optimisation.constraints import TermLayout
from fuzzydsl.model.parameters import ParameterAddress

#: The maximum degree of a variable's terms must stay above this, or above half its initial value if lower.
MIN_COVERAGE = 0.05
COVERAGE_GRID_SIZE = 129


def enforce_constraints(
    points: Array,
    values: Array,
    origin: Array,
    scale: Array,
    lower: Array,
    upper: Array,
    pairs: Indices,
    min_distances: Array,
) -> None:
    """Make the scaled `points` feasible in place, and write their unscaled parameters to `values`.

    Both are (candidate_count, parameter_count), with `values = origin + scale * points`. A candidate is
    clipped to `lower` and `upper`, and then set to the mean of its upward and downward `propagate_order` over
    `pairs` and `min_distances`.
    """
    for candidate in range(len(points)):
        point, unscaled = points[candidate], values[candidate]
        for j in range(len(point)):
            unscaled[j] = point[j] = _clip(origin[j] + scale[j] * point[j], lower[j], upper[j])
        propagate_order(unscaled, pairs, min_distances, 0)
        propagate_order(point, pairs, min_distances, 1)
        for j in range(len(point)):
            unscaled[j] = _clip(0.5 * unscaled[j] + 0.5 * point[j], lower[j], upper[j])
            point[j] = (unscaled[j] - origin[j]) / scale[j]


def _clip(value: float, lower: float, upper: float) -> float:
    """Clip `value` to the bounds. NaN becomes `lower`."""
    value = value if value > lower else lower
    return value if value < upper else upper


def propagate_order(values: Array, pairs: Indices, min_distances: Array, is_downward: int) -> None:
    """Modify `values` until each of the index `pairs` is ascending by at least its entry in `min_distances`.

    The first value of a pair is lowered if `is_downward` is nonzero. Otherwise the second is raised.
    """
    for _ in range(len(pairs)):
        has_changed = False
        for k in range(len(pairs)):
            first, second = pairs[k, 0], pairs[k, 1]
            if is_downward and values[first] > values[second] - min_distances[k]:
                values[first], has_changed = values[second] - min_distances[k], True
            elif not is_downward and values[second] < values[first] + min_distances[k]:
                values[second], has_changed = values[first] + min_distances[k], True
        if not has_changed:
            return


@dataclass(frozen=True)
class CoverageConstraint:
    """A minimum degree on a grid, for terms with widths, whose coverage no order constraint can ensure."""

    sets: OutputSets
    #: For each term, the index of each of its parameters in the parameter vector, or -1 if it is fixed.
    parameter_indices: list[Indices]
    x: Array
    min_degrees: Array

    @classmethod
    def from_terms(cls, terms: list[TermLayout], index: Mapping[ParameterAddress, int]) -> CoverageConstraint:
        """Return the constraint for `terms`. `index` maps each free address to its index in the vector."""
        parameters = [np.array([term.shape.parameters]) for term in terms]
        sets = OutputSets([term.shape for term in terms], parameters, terms[0].low, terms[0].high)
        parameter_indices = [
            np.array([index.get(address, -1) for address in term.addresses], dtype=np.intp) for term in terms
        ]
        x = np.linspace(sets.low, sets.high, COVERAGE_GRID_SIZE)[None]
        return cls(sets, parameter_indices, x, np.minimum(sets(x).max(axis=0) / 2, MIN_COVERAGE))

    def restore_coverage(self, values: Array, start: Array) -> None:
        """Shrink these terms toward `start`, in place, in the infeasible rows of `values`."""
        free_indices = np.concatenate(self.parameter_indices)
        free_indices, violating_rows = free_indices[free_indices >= 0], np.arange(len(values))
        for shrinkage in (0.9, 0.8, 0.5, 0.0):
            violating_rows = violating_rows[~self._is_satisfied(values[violating_rows])]
            if not len(violating_rows):
                return
            values[violating_rows[:, None], free_indices] = start[free_indices] + shrinkage * (
                values[violating_rows[:, None], free_indices] - start[free_indices]
            )

    def _is_satisfied(self, values: Array) -> Mask:
        parameters = [np.tile(initial, (len(values), 1)) for initial in self.sets.parameters]
        for term_parameters, indices in zip(parameters, self.parameter_indices, strict=True):
            term_parameters[:, np.flatnonzero(indices >= 0)] = values[:, indices[indices >= 0]]
        degrees = replace(self.sets, parameters=parameters)(np.repeat(self.x, len(values), axis=0))
        is_satisfied: Mask = (degrees.max(axis=0) >= self.min_degrees).all(axis=1) & (
            (degrees >= 0) & (degrees <= 1)
        ).all(axis=(0, 2))
        return is_satisfied
