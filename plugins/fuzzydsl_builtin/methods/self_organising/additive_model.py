"""The numeric form of a learned model: the sum of a constant, a linear trend, rule grids and hints."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce

import numpy as np

from fuzzydsl.plugin_api import Array, Mask


def compute_triangle_degrees(values: Array, knots: Array) -> Array:
    """Return the (knots, values) degrees of triangles that peak at `knots`, constant beyond the ends."""
    indices = np.arange(len(knots), dtype=float)
    distances = np.abs(np.interp(values, knots, indices) - indices[:, None])
    degrees: Array = np.maximum(np.subtract(1, distances, out=distances), 0, out=distances)
    return degrees


def multiply_pairwise(left: Array, right: Array) -> Array:
    """Multiply every row of `left` by every row of `right`: (a, rows), (b, rows) -> (a * b, rows)."""
    result: Array = (left[:, None] * right).reshape(-1, left.shape[1])
    return result


def apply_along_axis(matrix: Array, values: Array, axis: int) -> Array:
    """Apply an (old_size, new_size) `matrix` to `axis` of `values`."""
    result: Array = (values.swapaxes(axis, -1) @ matrix).swapaxes(axis, -1)
    return result


@dataclass(frozen=True)
class RuleGrid:
    """A rule for each combination of triangles or labels on `factors`. A value of 0 means no rule."""

    factors: tuple[int, ...]
    knots: tuple[Array, ...]
    values: Array
    #: The axis along which each rule concludes a curve, in place of a rule for each term.
    curve_axis: int | None = None

    @property
    def term_axes(self) -> list[int]:
        """The axes whose terms or labels the rules test."""
        return [axis for axis in range(len(self.factors)) if axis != self.curve_axis]

    @property
    def rule_values(self) -> Array:
        """The (rules, points) consequents, with one point unless there is a curve axis."""
        if self.curve_axis is None:
            return self.values.reshape(-1, 1)
        return np.moveaxis(self.values, self.curve_axis, -1).reshape(-1, len(self.knots[self.curve_axis]))

    def select_rules(self, is_kept: Mask) -> RuleGrid:
        """Return the grid with only the rules in the (rules,) mask `is_kept`."""
        shape = [1 if axis == self.curve_axis else size for axis, size in enumerate(self.values.shape)]
        return replace(self, values=np.where(is_kept.reshape(shape), self.values, 0))

    def compute_strengths(
        self, columns: Array | Mapping[int, Array], axes: Sequence[int] | None = None
    ) -> Array:
        """Return the (cells, rows) firing strengths for (factors, rows) `columns`, on `axes` or else all."""
        degrees = [
            compute_triangle_degrees(columns[self.factors[axis]], self.knots[axis])
            for axis in (range(len(self.factors)) if axes is None else axes)
        ]
        return reduce(multiply_pairwise, degrees or [np.ones((1, len(columns[self.factors[0]])))])

    def evaluate(self, columns: Array | Mapping[int, Array]) -> Array:
        """Return the (rows,) output of the grid for (factors, rows) `columns`."""
        if len(self.factors) == 1:
            return np.interp(columns[self.factors[0]], self.knots[0], self.values)
        # Contracting one axis at a time avoids the (cells, rows) matrix of strengths.
        first, *others = (self.compute_strengths(columns, [axis]) for axis in range(len(self.factors)))
        result: Array = np.tensordot(self.values, first, (0, 0))
        for degrees in others:
            result = np.einsum("a...r,ar->...r", result, degrees)
        return result

    def interpolate_values(self, knots: tuple[Array, ...]) -> Array:
        """Return the grid's values interpolated at `knots`."""
        values = self.values
        for axis, (old_knots, new_knots) in enumerate(zip(self.knots, knots, strict=True)):
            if not np.array_equal(old_knots, new_knots):
                values = apply_along_axis(compute_triangle_degrees(new_knots, old_knots), values, axis)
        return values

    def refine(self, knots: tuple[Array, ...]) -> RuleGrid:
        """Return the grid on `knots`. It is the same function if they include its own."""
        return replace(self, knots=knots, values=self.interpolate_values(knots))

    def __add__(self, other: RuleGrid) -> RuleGrid:
        knots = tuple(np.union1d(a, b) for a, b in zip(self.knots, other.knots, strict=True))
        return RuleGrid(self.factors, knots, self.interpolate_values(knots) + other.interpolate_values(knots))


@dataclass
class AdditiveModel:
    """The sum constant + Σ coefficient × factor + Σ grids + Σ hint consequent × hint strength."""

    constant: float = 0.0
    coefficients: dict[int, float] = field(default_factory=dict)
    grids: dict[tuple[int, ...], RuleGrid] = field(default_factory=dict)
    hint_consequents: dict[int, float] = field(default_factory=dict)
    #: How far predictions may exceed the target's range, in multiples of that range.
    margin: float = 0.0
    is_logarithmic: bool = False
    #: The effective number of parameters, plus a charge for the choice of the structure.
    degrees_of_freedom: float = 1.0

    def add_grid(self, grid: RuleGrid) -> None:
        """Add `grid`, merging it with any grid on the same factors."""
        if not grid.factors:
            self.constant += float(grid.values)
        elif grid.factors in self.grids:
            self.grids[grid.factors] += grid
        else:
            self.grids[grid.factors] = grid

    def add_coefficient(self, factor: int, coefficient: float) -> None:
        """Add `coefficient` to the linear coefficient of `factor`."""
        self.coefficients[factor] = self.coefficients.get(factor, 0.0) + float(coefficient)

    def compute_trend(self, columns: Array) -> Array:
        """Return the linear part for (factors, rows) `columns`."""
        result: Array = np.array(list(self.coefficients.values())) @ columns[list(self.coefficients)]
        return result

    def compute_sum(self, columns: Array, strengths: Array) -> Array:
        """Return the (rows,) sum for (factors, rows) `columns` and (hints, rows) `strengths`.

        The sum of a logarithmic model is on the log scale.
        """
        total = self.constant + self.compute_trend(columns)
        for grid in self.grids.values():
            total += grid.evaluate(columns)
        for hint_index, consequent in self.hint_consequents.items():
            total += consequent * strengths[hint_index]
        return total
