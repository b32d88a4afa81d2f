"""Division of a wide table into overlapping groups of correlated columns, each with its own ensemble."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fuzzydsl.plugin_api import Array, ImputationData, Indices
from fuzzydsl_builtin.imputers.clusters.blocks import MAX_FEATURES
from fuzzydsl_builtin.imputers.clusters.features import OneHotFeatureEncoder

#: The feature limit of a group, for a table with more than `MAX_FEATURES`.
MAX_GROUP_FEATURES = 48
#: A target's group includes at least this many of the columns most correlated with it.
MIN_NEIGHBOUR_COUNT = 4


class CorrelatedColumnGroup(NamedTuple):
    """The indices of the `columns` that one ensemble reads, and of the `targets` that it fills."""

    columns: list[int]
    targets: list[int]


def group_columns(data: ImputationData) -> Iterator[CorrelatedColumnGroup]:
    """Yield groups such that each target of `data` is a target of exactly one."""
    encoder = OneHotFeatureEncoder.from_training_data(data)
    feature_counts = np.bincount(encoder.columns)
    if feature_counts.sum() <= MAX_FEATURES:
        yield CorrelatedColumnGroup(list(range(len(feature_counts))), list(data.targets))
        return
    correlations = _compute_rank_correlations(encoder, data.values)
    required_columns = {
        column: [
            column,
            *_select_within_capacity(np.argsort(-correlations[column]).tolist(), {column}, feature_counts)[
                :MIN_NEIGHBOUR_COUNT
            ],
        ]
        for column in data.targets
    }
    while required_columns:
        columns: set[int] = set()
        targets = []
        first_target = next(iter(required_columns))
        for target in sorted(
            required_columns, key=lambda column: (column != first_target, -correlations[first_target, column])
        ):
            if feature_counts[list(columns.union(required_columns[target]))].sum() <= MAX_GROUP_FEATURES:
                columns.update(required_columns.pop(target))
                targets.append(target)
        extra_columns = _select_within_capacity(
            np.argsort(-correlations[targets].max(axis=0)).tolist(), columns, feature_counts
        )
        yield CorrelatedColumnGroup(sorted([*columns, *extra_columns]), sorted(targets))


def _select_within_capacity(candidates: list[int], included: set[int], feature_counts: Indices) -> list[int]:
    """Return the `candidates`, in order, that fit into a group that already has the columns `included`."""
    capacity, selected = MAX_GROUP_FEATURES - feature_counts[list(included)].sum(), []
    for candidate in candidates:
        if capacity <= 0:
            break
        if candidate not in included and feature_counts[candidate] <= capacity:
            selected.append(candidate)
            capacity -= feature_counts[candidate]
    return selected


def _compute_rank_correlations(encoder: OneHotFeatureEncoder, values: Array) -> Array:
    """Return the (columns, columns) largest absolute rank correlations between their features.

    Missing values get the median rank.
    """
    table = encoder(values)
    ranks = np.zeros(table.shape)
    for feature, known_mask in enumerate(~np.isnan(table.T)):
        _, inverse, counts = np.unique(table[known_mask, feature], return_inverse=True, return_counts=True)
        centred = (np.cumsum(counts) - counts / 2)[inverse] - known_mask.sum() / 2
        ranks[known_mask, feature] = centred / (np.linalg.norm(centred) or 1.0)
    starts = np.flatnonzero(np.diff(encoder.columns, prepend=-1))
    return np.maximum.reduceat(np.maximum.reduceat(np.abs(ranks.T @ ranks), starts, axis=0), starts, axis=1)
