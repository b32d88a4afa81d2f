"""Training of the ensemble members: first each without one fold of the rows, and then on all rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fuzzydsl.plugin_api import Array, Indices, ProgressCallback, split_progress
from fuzzydsl_builtin.imputers.clusters.blocks import IncompleteRowBlock, split_into_blocks
from fuzzydsl_builtin.imputers.clusters.mixture import GaussianMixtures

#: Row i is in fold i % FOLD_COUNT. Member i is first trained without that fold, and is in family i //
#: FOLD_COUNT.
FOLD_COUNT = 4
#: The cluster count is reduced if a row costs more operations per cluster than this.
REFERENCE_ROW_COST = 1500
#: The fraction of the EM steps that run on all rows, after cross-validation.
FULL_DATA_STEP_FRACTION = 0.3
#: The initial covariance of a cluster, as a fraction of the table's.
INITIAL_COVARIANCE_SCALE = 0.15
#: Columns with a larger missing fraction get more EM steps, up to `MAX_ITERATION_MULTIPLIER` times as many.
REFERENCE_MISSING_FRACTION = 0.3
MAX_ITERATION_MULTIPLIER = 5


class ClusterSettings(NamedTuple):
    """The keyword parameters of the `clusters` plugin function."""

    rules: Sequence[int]
    steps: int
    shrinkage: float
    logarithms: bool
    precedents: bool


def train_mixtures(
    table: Array, settings: ClusterSettings, rng: np.random.Generator, progress: ProgressCallback
) -> tuple[GaussianMixtures, GaussianMixtures]:
    """Return mixtures fitted to `table` without each member's fold, and after further steps on all rows.

    `settings` gives the cluster and step counts, `rng` the initial centres, and `progress` receives each
    step.
    """
    sizes, multiplier = (
        np.repeat(_limit_cluster_counts(settings.rules, table), FOLD_COUNT),
        _compute_iteration_multiplier(table),
    )
    row_blocks = list(split_into_blocks(table, int(sizes.sum()), np.float32))
    folds, row_folds = np.arange(len(sizes)) % FOLD_COUNT, np.arange(len(table)) % FOLD_COUNT
    training_mask = row_folds[:, None] != np.repeat(folds, sizes)
    step_count = round(settings.steps * multiplier)
    stages = split_progress(progress, 1 + step_count)
    completed, covariance = _fit_single_gaussian(table, row_blocks, round(4 * multiplier**2), next(stages))
    seed_rows = [
        rng.permutation(np.flatnonzero(row_folds != fold))[:size]
        for fold, size in zip(folds, sizes, strict=True)
    ]
    mixture = GaussianMixtures.from_centres(
        completed[np.concatenate(seed_rows)].T, covariance * INITIAL_COVARIANCE_SCALE, sizes
    )
    prior_row_count, full_data_steps = (
        settings.shrinkage * table.shape[1],
        round(settings.steps * FULL_DATA_STEP_FRACTION),
    )
    for _ in range(step_count - full_data_steps):
        mixture = mixture.run_em_step(row_blocks, prior_row_count, training_mask, next(stages))
    fold_mixtures = mixture
    for _ in range(full_data_steps):
        mixture = mixture.run_em_step(row_blocks, prior_row_count, progress=next(stages))
    return fold_mixtures, mixture


def _fit_single_gaussian(
    table: Array, row_blocks: Sequence[IncompleteRowBlock], step_count: int, progress: ProgressCallback
) -> tuple[Array, Array]:
    """Return `table` completed by linear regression, and its covariance."""
    mixture = GaussianMixtures.from_centres(
        np.zeros((table.shape[1], 1)), np.eye(table.shape[1]), np.ones(1, np.intp)
    )
    stages = split_progress(progress, step_count + 1)
    for _ in range(step_count):
        mixture = mixture.run_em_step(row_blocks, prior_row_count=1.0, progress=next(stages))
    completed = table.copy()
    completed[np.isnan(table)] = mixture.predict_missing(table, np.float32, next(stages))[0][:, 0]
    return completed, mixture.covariances[:, :, 0]


def _compute_iteration_multiplier(table: Array) -> float:
    """Return the factor on the step count. EM converges at a rate of about a column's missing fraction."""
    max_missing_fraction = max(np.isnan(table).mean(axis=0).max(), REFERENCE_MISSING_FRACTION)
    return float(
        min(np.log(REFERENCE_MISSING_FRACTION) / np.log(max_missing_fraction), MAX_ITERATION_MULTIPLIER)
    )


def _limit_cluster_counts(cluster_counts: Sequence[int], table: Array) -> Indices:
    """Reduce `cluster_counts` if `table` has few rows, or many missing values per row."""
    row_cost = np.mean(np.isnan(table).sum(axis=1) ** 3) + table.shape[1] ** 2 / 4
    max_count = min(len(table) // 4, max(max(cluster_counts) * REFERENCE_ROW_COST / row_cost, 4))
    return np.unique(np.clip(cluster_counts, 1, max(int(max_count), 1)))
