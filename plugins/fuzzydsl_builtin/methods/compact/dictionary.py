"""The terms that the forward step may introduce: ramps between quantiles, label sets and missingness."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from fuzzydsl.plugin_api import Array, Indices
from fuzzydsl_builtin.methods.compact import structure
from fuzzydsl_builtin.methods.compact.factors import TrainingFactors
from fuzzydsl_builtin.methods.compact.model import FixedTerm, HintAntecedent, IsMissing, LabelSet

KNOT_QUANTILES = (0, 0.08, 0.27, 0.5, 0.73, 0.92, 1)
#: Only this many of a factor's most frequent labels can be named in a condition.
MAX_LABELS = 32


class RampDictionary:
    """The ramps between all pairs of knots of each numeric factor, in the `rows` of `factors`.

    A ramp, and its square, are linear in the ramps between adjacent knots (segments) and their squares.
    Inner products are therefore taken with the segments alone, in single precision, and then combined.
    """

    def __init__(self, factors: TrainingFactors, rows: Indices | slice, steepness_penalty: float) -> None:
        #: (numeric_count,): the index among all factors of each numeric one.
        self.factor_indices = np.flatnonzero(~factors.qualitative)
        columns = factors.columns[self.factor_indices]
        knots = _place_knots(columns)
        first, last = np.array(list(combinations(range(knots.shape[1]), 2))).T
        #: (numeric_count, pair_count)
        self.starts, self.ends = knots[:, first], knots[:, last]
        is_valid = self.ends > self.starts
        widths = np.where(is_valid, self.ends - self.starts, 1)
        steepness = structure.compute_steepness(widths, factors.reference_widths[self.factor_indices, None])
        costs = structure.compute_ramp_costs(self.starts, self.ends) + steepness_penalty * steepness**2
        self.costs = np.where(is_valid, costs, np.inf)

        lengths = np.diff(knots)[:, :, None]
        offsets = columns[:, None, rows] - knots[:, :-1, None]
        self._segments = (offsets / np.where(lengths > 0, lengths, 1)).clip(0, 1).astype(np.float32)
        self._squared_segments = self._segments**2
        segment_indices = np.arange(knots.shape[1] - 1)[:, None]
        shares = ((segment_indices >= first) & (segment_indices < last)) * lengths / widths[:, None, :]
        self._shares = shares.astype(np.float32)
        # Where a segment is positive, all earlier ones are 1.
        self._cross_shares = (2 * shares * (shares.cumsum(axis=1) - shares)).astype(np.float32)

    def multiply_ramps(self, vectors: Array, subset: Indices | slice) -> Array:
        """Return the inner products of `vectors` with the ramps of the numeric factors in `subset`.

        `vectors` is (vector_count, row_count), and the result is (vector_count, ramp_count).
        """
        return _combine_segments(vectors, self._segments[subset], self._shares[subset])

    def multiply_squared_ramps(self, vectors: Array, subset: Indices | slice) -> Array:
        """Return the inner products of `vectors` with the squared ramps, shaped as in `multiply_ramps`."""
        squares = _combine_segments(vectors, self._squared_segments[subset], self._shares[subset] ** 2)
        return squares + _combine_segments(vectors, self._segments[subset], self._cross_shares[subset])


def _combine_segments(vectors: Array, segments: NDArray[np.float32], shares: NDArray[np.float32]) -> Array:
    factor_count, segment_count, row_count = segments.shape
    products = segments.reshape(-1, row_count) @ vectors.T
    by_factor = products.reshape(factor_count, segment_count, len(vectors))
    return (shares.transpose(0, 2, 1) @ by_factor).reshape(-1, len(vectors)).T


def _place_knots(columns: Array) -> Array:
    """Return ascending knots for each of `columns`. Ties are resolved by quantiles of distinct values."""
    knots = np.quantile(columns, KNOT_QUANTILES, axis=1, method="nearest").T
    for index in np.flatnonzero((np.diff(knots) == 0).any(axis=1)):
        distinct = np.unique(columns[index])
        knots[index] = distinct[np.linspace(0, len(distinct) - 1, knots.shape[1]).round().astype(int)]
    return knots


class FixedTermDictionary:
    """The terms of `factors` that have no breakpoints."""

    def __init__(self, factors: TrainingFactors) -> None:
        #: The terms that are offered at every step.
        self.terms: list[FixedTerm] = [HintAntecedent(index) for index in range(len(factors.hints))]
        if factors.inputs.missing is not None:
            is_frequent = factors.inputs.missing.sum(axis=0) >= factors.min_support
            self.terms += map(IsMissing, np.flatnonzero(is_frequent).tolist())
        self._groupable: list[tuple[int, Indices, Indices]] = []
        for factor in np.flatnonzero(factors.qualitative).tolist():
            codes = factors.inputs.values[:, factor].astype(np.intp)
            counts = np.bincount(codes)
            labels = np.argsort(-counts, kind="stable")[: min(MAX_LABELS, np.count_nonzero(counts))]
            # Of two labels, one is the negation of the other.
            self.terms += [LabelSet(factor, (label,)) for label in labels[int(len(labels) == 2) :].tolist()]
            if len(labels) > 3:
                self._groupable.append((factor, codes, labels))

    def propose_label_sets(self, residuals: Array, weights: Array) -> Iterator[LabelSet]:
        """Yield the sets of labels with the lowest and the highest mean `residuals` under `weights`.

        For one split under squared error, the best set is among these (Fisher, 1958).
        """
        for factor, codes, labels in self._groupable:
            totals = np.bincount(codes, weights)[labels] + weights.mean() + 1e-12
            ranked = labels[np.argsort(np.bincount(codes, residuals)[labels] / totals)].tolist()
            for size in range(2, len(ranked) // 2 + 1):
                yield LabelSet(factor, tuple(sorted(ranked[:size])))
                yield LabelSet(factor, tuple(sorted(ranked[-size:])))
