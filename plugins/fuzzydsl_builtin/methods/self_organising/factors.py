"""Knot placement on each factor, and the Gaussian-process prior over the values at the knots."""

from enum import IntEnum
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from fuzzydsl.plugin_api import Array, Indices, Mask, round_knots, round_range_outward

#: The size of the finest partition. Those of 2, 3, 5 and 9 use every 16th, 8th, 4th and 2nd of its knots.
MAX_KNOTS = 17

#: Knots are placed at quantiles, blended with uniform spacing by this weight to cover long tails.
UNIFORM_SPACING_WEIGHT = 0.3

#: The mean squared correlation, in excess of chance, above which factors count as correlated.
CORRELATION_THRESHOLD = 0.02

MIN_SUPPORT = 5.0


class PriorSmoothness(IntEnum):
    """The prior covariance kernel between the consequents of neighbouring triangles."""

    ROUGH = 0
    MATERN = 1
    SMOOTH = 2
    UNORDERED = 3


class GridAxis(NamedTuple):
    """A partition of one factor into at most `size` triangles. Two triangles give a linear function."""

    factor: int
    size: int
    smoothness: PriorSmoothness = PriorSmoothness.ROUGH


class AxisBasis(NamedTuple):
    """Basis functions on an axis, scaled so that their weights are independent with equal prior variance."""

    knots: Array
    at_knots: Array  # (functions, knots)
    at_rows: Array  # (functions, rows)


class FactorMatrix:
    """The (factors, rows) `columns` that a model may read, with `qualitative` ones as codes from 0.

    `is_coarse` selects small partitions, which are not pruned, so that several models can share them.
    Such a model has no curves and no trend, because `POINTS` are constants.
    """

    def __init__(self, columns: Array, qualitative: Mask, is_coarse: bool = False) -> None:
        self.is_coarse = is_coarse
        self.columns: Array = np.ascontiguousarray(columns)
        self.qualitative = qualitative
        self.factor_count, self.row_count = self.columns.shape
        self.sorted_columns: Array = np.sort(self.columns, axis=1)
        self.distinct_counts: list[int] = (
            1 + (np.diff(self.sorted_columns, axis=1) > 0).sum(axis=1)
        ).tolist()
        self.varying_indices: Indices = np.flatnonzero(self.sorted_columns[:, -1] > self.sorted_columns[:, 0])
        self.numeric_indices: Indices = self.varying_indices[~qualitative[self.varying_indices]]
        self._knot_candidates: dict[int, tuple[Array, Array]] = {}
        self._bases: dict[GridAxis, AxisBasis] = {}

    def make_axis(
        self, factor: int, size: int, smoothness: PriorSmoothness = PriorSmoothness.ROUGH
    ) -> GridAxis:
        """Return the canonical axis nearest to `size` and `smoothness` that `factor` supports."""
        distinct_count = self.distinct_counts[factor]
        if distinct_count == 2 or self.qualitative[factor]:
            return GridAxis(factor, distinct_count, PriorSmoothness.UNORDERED)
        return GridAxis(factor, 2) if size == 2 else GridAxis(factor, min(size, distinct_count), smoothness)

    def get_basis(self, axis: GridAxis) -> AxisBasis:
        """Return the cached, centred basis of `axis`, whose variances over the rows sum to 1."""
        if axis not in self._bases:
            knots, positions = self._get_knots(axis)
            functions = _compute_prior_basis(tuple(positions.round(2).tolist()), axis.smoothness)
            at_rows = np.array(
                [np.interp(self.columns[axis.factor], knots, function) for function in functions]
            )
            mean = at_rows.mean(axis=1, keepdims=True)
            at_rows -= mean
            scale = np.sqrt(np.vdot(at_rows, at_rows) / self.row_count)
            self._bases[axis] = AxisBasis(knots, (functions - mean) / scale, at_rows / scale)
        return self._bases[axis]

    def is_continuous(self, factor: int) -> bool:
        """Return whether `factor` is numeric with more than two values."""
        return not self.qualitative[factor] and self.distinct_counts[factor] > 2

    @property
    def min_support(self) -> float:
        """The smallest sum of a rule's firing strengths: `MIN_SUPPORT`, or less on a very small table."""
        return min(MIN_SUPPORT, self.row_count / 10)

    def get_coarse_knots(self, factor: int) -> Array:
        """Return the endpoints of `factor` and, if it has one, an interior knot."""
        return self._get_knots(GridAxis(factor, 3))[0]

    @cached_property
    def standardised_columns(self) -> Array:
        """The (factors, rows) columns with mean 0 and standard deviation 1."""
        return standardise(self.columns)

    @cached_property
    def is_correlated(self) -> bool:
        """Whether the numeric factors are correlated by more than chance."""
        standardised, numeric_count = (
            self.standardised_columns[self.numeric_indices],
            len(self.numeric_indices),
        )
        if numeric_count < 2:
            return False
        gram = (
            standardised.T @ standardised if numeric_count > self.row_count else standardised @ standardised.T
        )
        mean_square = (float(np.vdot(gram, gram)) / self.row_count**2 - numeric_count) / (
            numeric_count * (numeric_count - 1)
        )
        return mean_square > 1 / (self.row_count - 1) + CORRELATION_THRESHOLD

    @cached_property
    def rank_polynomials(self) -> Array:
        """Polynomials of degree 1 to 3 in each factor's ranks, for screening: (3, factors, rows)."""
        ranks = np.array(
            [
                sorted_column.searchsorted(column) + sorted_column.searchsorted(column, "right")
                for sorted_column, column in zip(self.sorted_columns, self.columns, strict=True)
            ]
        )
        scaled_ranks = ranks / self.row_count - 1
        return standardise(
            np.array(
                [
                    scaled_ranks,
                    scaled_ranks * scaled_ranks,
                    scaled_ranks * (scaled_ranks * scaled_ranks - 0.6),
                ]
            )
        )

    def _get_knots(self, axis: GridAxis) -> tuple[Array, Array]:
        """Return the peaks of the triangles of `axis`, and their coordinates on a scale from 0 to 1."""
        if self.qualitative[axis.factor]:
            return np.unique(self.sorted_columns[axis.factor]), np.arange(
                self.distinct_counts[axis.factor], dtype=float
            )
        if axis.factor not in self._knot_candidates:
            self._knot_candidates[axis.factor] = _compute_knot_candidates(self.sorted_columns[axis.factor])
        values, positions = self._knot_candidates[axis.factor]
        indices = _select_evenly_spaced(positions, axis.size)
        return values[indices], positions[indices]


def standardise(values: Array) -> Array:
    """Scale `values` to mean 0 and standard deviation 1 along the last axis. Constants become 0."""
    centred = values - values.mean(axis=-1, keepdims=True)
    std = np.sqrt((centred * centred).mean(axis=-1, keepdims=True))
    is_varying = np.ptp(values, axis=-1, keepdims=True) > 0
    result: Array = np.divide(centred, std, out=np.zeros_like(centred), where=is_varying)
    return result


def _compute_knot_candidates(sorted_column: Array) -> tuple[Array, Array]:
    """Return the distinct values of `sorted_column`, and the coordinate of each from 0 to 1.

    Possible knots are rounded here, so that the model is fitted with the terms that it prints.
    """
    edges = np.flatnonzero(np.concatenate([[True], sorted_column[1:] > sorted_column[:-1], [True]]))
    values, ranks = sorted_column[edges[:-1]], edges[:-1] + edges[1:]
    by_rank = (ranks - ranks[0]) / (ranks[-1] - ranks[0])
    by_value = (values - values[0]) / (values[-1] - values[0])
    positions = (1 - UNIFORM_SPACING_WEIGHT) * by_rank + UNIFORM_SPACING_WEIGHT * by_value
    knot_indices, endpoints = (
        _select_evenly_spaced(positions, MAX_KNOTS),
        round_range_outward(values[0], values[-1]),
    )
    values[knot_indices] = round_knots(values[knot_indices], relative_tolerance=0.05)
    values[[0, -1]] = endpoints
    return values, positions


def _select_evenly_spaced(positions: Array, count: int) -> list[int]:
    """Return the indices of the `positions` nearest to `count` evenly spaced points."""
    if len(positions) <= count:
        return list(range(len(positions)))
    nearest = np.interp(np.arange(count) / (count - 1), positions, np.arange(len(positions)))
    return sorted(set(np.rint(nearest).astype(int).tolist()))


@lru_cache(maxsize=4096)
def _compute_prior_basis(positions: tuple[float, ...], smoothness: PriorSmoothness) -> Array:
    """Return a low-rank square root of the centred prior covariance between knots."""
    distance = np.abs(np.subtract.outer(positions, positions))
    match smoothness:
        case PriorSmoothness.ROUGH:
            covariance = np.exp(-distance / 0.5)
        case PriorSmoothness.MATERN:  # Matérn 3/2
            covariance = (1 + distance / 0.29) * np.exp(-distance / 0.29)
        case PriorSmoothness.SMOOTH:
            covariance = np.exp(-0.5 * (distance / 0.37) ** 2)
        case PriorSmoothness.UNORDERED:
            covariance = np.eye(len(positions))
    centring = np.eye(len(positions)) - 1 / len(positions)
    variances, eigenvectors = np.linalg.eigh(centring @ covariance @ centring)
    is_retained = variances > 2e-3 * variances[-1]
    result: Array = (eigenvectors[:, is_retained] * np.sqrt(variances[is_retained])).T
    return result
