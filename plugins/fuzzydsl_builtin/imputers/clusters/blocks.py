"""A layout of incomplete rows that lets all clusters process them in a few array operations."""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
lazy from scipy.sparse import csc_array

from fuzzydsl.plugin_api import Array, Indices

#: Training runs in single precision, which is twice as fast. Fills are computed in double.
FloatArray = NDArray[np.floating[Any]]

#: The size limit of a block's largest working array.
MAX_BLOCK_ELEMENTS = 1_500_000
#: A row's missingness pattern is stored in the bits of one integer.
MAX_FEATURES = 62


class MissingCountGroup(NamedTuple):
    """The rows that have the same number of missing values."""

    rows: Indices
    #: (missing_count, rows): the index of each missing value in the block's list of them.
    missing_indices: Indices
    #: (missing_count, patterns): the missing features of each distinct pattern.
    patterns: Indices
    #: (rows,): each row's pattern.
    pattern_indices: Indices


class IncompleteRowBlock:
    """Some `rows` of a standardised `table`. Its missing values are listed in feature order."""

    def __init__(self, table: Array, rows: Indices, dtype: type[np.floating[Any]]) -> None:
        values = table[rows]
        missing_mask = np.isnan(values)
        known_values, ones = np.where(missing_mask, 0.0, values), np.ones((len(rows), 1))
        self.rows, self.precision, self.feature_count = rows, dtype, table.shape[1]
        #: (rows, features + 1): 0 for missing values, and a final 1 for intercepts.
        self.padded: FloatArray = np.hstack([known_values, ones], dtype=dtype)
        #: The logarithm of a product of Gaussian terms is linear in these.
        self.powers: FloatArray = np.hstack([known_values**2, known_values, ~missing_mask, ones], dtype=dtype)
        self.missing_features, self.missing_rows = np.nonzero(missing_mask.T)
        self.padded_by_missing = self.padded[self.missing_rows]
        bounds = np.searchsorted(self.missing_features, np.arange(self.feature_count + 1)).tolist()
        self.feature_slices = [
            (feature, slice(*span)) for feature, span in enumerate(pairwise(bounds)) if span[0] < span[1]
        ]
        self.groups = list(self._group_by_missing_count(missing_mask))

    def _group_by_missing_count(self, missing_mask: NDArray[np.bool_]) -> Iterator[MissingCountGroup]:
        missing_indices = np.zeros(missing_mask.shape, np.intp)
        missing_indices[self.missing_rows, self.missing_features] = np.arange(len(self.missing_rows))
        missing_counts, keys = (
            missing_mask.sum(axis=1),
            missing_mask @ (1 << np.arange(self.feature_count, dtype=np.int64)),
        )
        for missing_count in np.flatnonzero(np.bincount(missing_counts)[1:]) + 1:
            rows = np.flatnonzero(missing_counts == missing_count)
            features = np.nonzero(missing_mask[rows])[1].reshape(-1, missing_count).T
            _, first_rows, pattern_indices = np.unique(keys[rows], return_index=True, return_inverse=True)
            yield MissingCountGroup(
                rows, missing_indices[rows, features], features[:, first_rows], pattern_indices
            )

    @cached_property
    def products(self) -> FloatArray:
        """((features + 1)², rows): every product of two padded values."""
        columns = np.ascontiguousarray(self.padded.T)
        return (columns[:, None] * columns).reshape(-1, len(self.rows))

    @cached_property
    def pair_sum_matrices(self) -> list[Any]:
        """For each group, the sparse matrix that sums its pairs of missing values by feature pair."""
        matrices = []
        for group in self.groups:
            features = self.missing_features[group.missing_indices]
            pairs = (features[:, None] * (self.feature_count + 1) + features).ravel()
            csc_arrays = (np.ones(len(pairs), self.precision), pairs, np.arange(len(pairs) + 1))
            matrices.append(csc_array(csc_arrays, shape=((self.feature_count + 1) ** 2, len(pairs))))
        return matrices


def split_into_blocks(
    table: Array, cluster_count: int, dtype: type[np.floating[Any]]
) -> Iterator[IncompleteRowBlock]:
    """Yield `table` in `dtype` blocks, sized for `cluster_count` clusters and sorted by missing count."""
    missing_counts = np.isnan(table).sum(axis=1)
    order = np.argsort(missing_counts, kind="stable")
    sizes = np.cumsum(
        (missing_counts[order] ** 2 + 1) * cluster_count + table.shape[1] * (missing_counts[order] + 4)
    )
    for rows in np.split(order, np.flatnonzero(np.diff(sizes // MAX_BLOCK_ELEMENTS)) + 1):
        if len(rows):
            yield IncompleteRowBlock(table, rows, dtype)
