"""A test of whether tuning lowered the held-out error by more than chance."""

from dataclasses import replace

import numpy as np

from fuzzydsl.arrays import Array, Indices
from fuzzydsl.learning.tune.dataset import ScoredRows
from fuzzydsl.learning.tune.objective import TableObjective

MAX_JACKKNIFE_BLOCKS = 50


def compute_z_score(objective: TableObjective, candidates: Array) -> float:
    """Return the decrease of `objective` from `candidates[0]` to `candidates[1]`, in standard errors.

    The standard error is that of a jackknife over contiguous blocks of rows, which suits every criterion and
    serially correlated rows.
    """
    rows = objective.rows
    predicted = objective.evaluator(candidates, rows.columns, rows.row_count)
    indices = np.unique(np.concatenate([target.rows for target in rows.targets.values()]))
    blocks = np.array_split(indices, min(len(indices), MAX_JACKKNIFE_BLOCKS))
    before, after = rows.compute_scores(predicted)
    scores = np.array([_exclude_rows(rows, block).compute_scores(predicted) for block in blocks])
    with np.errstate(all="ignore"):
        standard_error = np.sqrt((len(blocks) - 1) * np.var(scores[:, 0] - scores[:, 1]))
        return float(np.nan_to_num((before - after) / standard_error))


def _exclude_rows(rows: ScoredRows, indices: Indices) -> ScoredRows:
    targets = {}
    for name, target in rows.targets.items():
        mask = ~np.isin(target.rows, indices)
        targets[name] = target._replace(
            rows=target.rows[mask], actual=target.actual[mask], fallback=target.fallback[mask]
        )
    return replace(rows, targets=targets)
