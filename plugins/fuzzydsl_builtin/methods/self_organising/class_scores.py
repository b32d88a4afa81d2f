"""Regression of a class score, which only has to be at least 1 in the class and at most 0 outside it.

Least squares on the indicator would use most rules to flatten the score where the class is certain. The
target is therefore relaxed to the prediction wherever that overshoots, which minimises the squared hinge
loss.
"""

from dataclasses import replace

import numpy as np

from fuzzydsl.plugin_api import Array, Mask
from fuzzydsl_builtin.methods.self_organising.evidence import LinearPosterior, WeightedSample
from fuzzydsl_builtin.methods.self_organising.search import StepwiseSearch

#: The fraction of the score's variance that counts as noise, so that refining a clean split gains little.
NOISE_FLOOR = 0.02

#: The log-evidence penalty for each cell of a grid.
CELL_PENALTY = 0.4

#: A cell penalty that admits only linear terms and two-valued factors.
LINEAR_ONLY_PENALTY = 1e6

MAX_SWEEPS, RELAXATION_STEPS = 8, 20

#: A tail is long if this many rows, and at most this fraction of all, span this fraction of the range.
MAX_TAIL_ROWS, MAX_TAIL_FRACTION, MIN_TAIL_SPAN = 5, 0.025, 0.2


def clip_long_tails(columns: Array, qualitative: Mask) -> Array:
    """Return the (factors, rows) `columns` with their long tails clipped, except the `qualitative` ones.

    A term that peaks at an outlier would have little support, and very large points.
    """
    tail_count = min(MAX_TAIL_ROWS, int(MAX_TAIL_FRACTION * columns.shape[1]))
    indices = [0, tail_count, -1 - tail_count, -1]
    minimum, low, high, maximum = np.partition(columns, indices, axis=1)[:, indices].T
    min_span = np.where(qualitative | (low == high), np.inf, MIN_TAIL_SPAN * (maximum - minimum))
    low, high = (
        np.where(low - minimum > min_span, low, minimum),
        np.where(maximum - high > min_span, high, maximum),
    )
    return np.clip(columns, low[:, None], high[:, None])


def relax_target(indicator: Array, fitted: Array) -> Array:
    """Return the 0/1 `indicator`, or `fitted` where that is above 1 in the class or below 0 outside it."""
    return np.where(indicator > 0, np.maximum(fitted, 1), np.minimum(fitted, 0))


def fit_initial_score_model(posterior: LinearPosterior, search: StepwiseSearch) -> LinearPosterior:
    """Extend `posterior` with `search` on a relaxed target.

    Linear terms are added first, because a nonlinear one would otherwise win by flattening their ends.
    """
    indicator = posterior.sample.target
    linear_search = replace(search, prior=replace(search.prior, cell_penalty=LINEAR_ONLY_PENALTY))
    for stage, max_order in [(linear_search, 1), (search, 3)]:
        for _ in range(MAX_SWEEPS):
            extended = stage.run_sweep(posterior, max_order, max_additions=2 + len(posterior.components) // 2)
            if extended is posterior:
                break
            posterior = search.prune_components(_refit_to_relaxed_target(extended, indicator))
    return posterior


def _refit_to_relaxed_target(posterior: LinearPosterior, indicator: Array) -> LinearPosterior:
    target = posterior.sample.target
    for _ in range(RELAXATION_STEPS):
        mean = target.mean()
        target = relax_target(indicator, mean + posterior.smoother @ (target - mean) @ posterior.smoother)
    return posterior.refit_to_sample(
        WeightedSample(
            posterior.sample.factors, target, noise_floor=NOISE_FLOOR * float(indicator.var() / target.var())
        )
    )
