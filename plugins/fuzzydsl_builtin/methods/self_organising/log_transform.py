"""Model selection between the target and its logarithm."""

import numpy as np

from fuzzydsl.plugin_api import Array
from fuzzydsl_builtin.methods.self_organising.evidence import LinearPosterior, WeightedSample
from fuzzydsl_builtin.methods.self_organising.search import StepwiseSearch
from fuzzydsl_builtin.methods.self_organising.sparse_model import SparseSearchResult


def compute_log_row_weights(target: Array, fitted_log: Array) -> Array:
    """Return row weights from `target` and `fitted_log`, for noise variance proportional to the target.

    Equal weights would favour the small values, whose errors matter least.
    """
    log_target = np.log(target)
    result: Array = np.exp(
        (np.clip(fitted_log, log_target.min(), log_target.max()) + log_target) / 2 - log_target.max()
    )
    return np.maximum(result, 1e-8)


def try_log_model(initial: LinearPosterior, search: StepwiseSearch) -> LinearPosterior | None:
    """Fit main effects to the log target with `search`. Return None unless they outperform `initial`."""
    factors, target = initial.sample.factors, initial.sample.target
    if not 0 < 3 * target.min() < target.max():  # On a narrow range the logarithm is nearly linear.
        return None
    log_target = np.log(target)
    unweighted = search.fit_main_effects(LinearPosterior.make_empty(WeightedSample(factors, log_target)))
    posterior = unweighted.refit_to_sample(
        WeightedSample(
            factors,
            log_target,
            compute_log_row_weights(target, log_target - unweighted.residuals * unweighted.sample.scale),
        )
    )
    return posterior if _compute_log_advantage(initial, posterior) > 0 else None


def _compute_log_advantage(untransformed: LinearPosterior, logarithmic: LinearPosterior) -> float:
    """Return the z-score of the log model's reduction in leave-one-out error, in the target's units."""
    target, log_target = untransformed.sample.target, logarithmic.sample.target
    predicted = np.exp(
        np.clip(logarithmic.leave_one_out_predictions, log_target.min() - 1, log_target.max() + 1)
    )
    predicted *= target.sum() / predicted.sum()
    error_reductions = (
        (untransformed.leave_one_out_predictions - target) ** 2 - (predicted - target) ** 2
    ) / target.var()
    return float(error_reductions.mean() * np.sqrt(len(error_reductions)) / (error_reductions.std() + 1e-300))


def is_log_model_better(untransformed: SparseSearchResult, logarithmic: SparseSearchResult) -> bool:
    """Return whether `logarithmic` is more probable than `untransformed`, including the Jacobian.

    The margin must be large unless it also has a lower leave-one-out error.
    """
    sample = logarithmic.posterior.sample
    log_jacobian = np.log(sample.scale / untransformed.posterior.sample.scale) + sample.target.mean()
    margin = (
        logarithmic.log_posterior
        - untransformed.log_posterior
        - (sample.row_count - 1) * log_jacobian
        + np.log(sample.sqrt_weights).sum()
    )
    return bool(
        margin > 2
        and (
            margin > 0.1 * sample.row_count
            or _compute_log_advantage(untransformed.posterior, logarithmic.posterior) > 0.3
        )
    )
