"""The `clusters` method: one ensemble for each group of correlated columns."""

import numpy as np

from fuzzydsl.plugin_api import (
    Array,
    Estimates,
    FittedImputer,
    ImputationData,
    Indices,
    Mask,
    RuleBase,
    split_progress,
)
from fuzzydsl_builtin.imputers.clusters.column_groups import group_columns
from fuzzydsl_builtin.imputers.clusters.ensemble import StackedEnsemble
from fuzzydsl_builtin.imputers.clusters.rules import build_rule_base
from fuzzydsl_builtin.imputers.clusters.training import ClusterSettings

#: A longer table is subsampled, since a few dozen rules gain almost nothing from more rows.
MAX_TRAINING_ROWS = 8000
#: The sample includes at least this many of each column's values, or all of them.
MIN_VALUES_PER_COLUMN = 500
BATCH_ROW_COUNT = 4096


class ClusterImputer(FittedImputer):
    """The `clusters` imputer, fitted to `data` with `settings` and `seed`."""

    def __init__(self, data: ImputationData, settings: ClusterSettings, seed: int) -> None:
        rng, all_columns = np.random.default_rng(seed), range(len(data.domains))
        data = data.select_subset(
            _sample_training_rows(~np.isnan(data.values), rng), all_columns, data.targets
        )
        self._ensembles, self._progress = [], data.progress
        self.holdout_predictions = holdout_predictions = {}
        groups = list(group_columns(data))
        stages = split_progress(data.progress, len(groups))
        for (columns, targets), progress in zip(groups, stages, strict=True):
            rows = np.flatnonzero(~np.isnan(data.values[:, columns]).all(axis=1))
            ensemble = StackedEnsemble(data.select_subset(rows, columns, targets), settings, rng, progress)
            self._ensembles.append((columns, targets, ensemble))
            holdout_predictions.update(
                {columns[index]: holdout for index, holdout in ensemble.holdout_predictions.items()}
            )

    def estimate(self, values: Array) -> Estimates:
        """Estimate the missing target cells of (rows, columns) `values`, in batches of rows."""
        result = Estimates(values.copy(), np.zeros(values.shape))
        stages = split_progress(self._progress, len(self._ensembles))
        for (columns, targets, ensemble), progress in zip(self._ensembles, stages, strict=True):
            incomplete_rows = np.flatnonzero(np.isnan(values[:, targets]).any(axis=1))
            # Rows with the same missing count are computed together.
            incomplete_rows = incomplete_rows[
                np.argsort(np.isnan(values[incomplete_rows][:, columns]).sum(axis=1), kind="stable")
            ]
            starts = range(0, len(incomplete_rows), BATCH_ROW_COUNT)
            for start, batch_progress in zip(starts, split_progress(progress, len(starts)), strict=True):
                rows = incomplete_rows[start : start + BATCH_ROW_COUNT]
                estimates = ensemble.estimate(values[rows][:, columns], batch_progress)
                for destination, source in zip(result, estimates, strict=True):
                    destination[rows[:, None], targets] = source[:, ensemble.targets]
        return result

    def rules(self, target: int, known: Mask) -> RuleBase:
        """Return the rule base that estimates `target` in rows that have exactly the `known` columns."""
        columns, _, ensemble = next(group for group in self._ensembles if target in group[1])
        return build_rule_base(ensemble, columns.index(target), known[columns])


def _sample_training_rows(known_mask: Mask, rng: np.random.Generator) -> Indices:
    order = rng.permutation(np.flatnonzero(known_mask.any(axis=1)))
    is_sampled = np.arange(len(order)) < MAX_TRAINING_ROWS
    for column in known_mask.T:
        is_sampled[np.flatnonzero(column[order])[:MIN_VALUES_PER_COLUMN]] = True
    return order[is_sampled]
