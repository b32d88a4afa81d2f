"""The method on plain arrays: select the target transform, search for models, and average them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from fuzzydsl.plugin_api import Array, Indices, Mask
from fuzzydsl_builtin.methods.self_organising import class_scores, log_transform
from fuzzydsl_builtin.methods.self_organising.additive_model import AdditiveModel
from fuzzydsl_builtin.methods.self_organising.averaging import build_averaged_model, build_sparse_model
from fuzzydsl_builtin.methods.self_organising.components import HintFeature
from fuzzydsl_builtin.methods.self_organising.dense_ridge import DenseRidgeComponent
from fuzzydsl_builtin.methods.self_organising.evidence import LinearPosterior, WeightedSample
from fuzzydsl_builtin.methods.self_organising.factors import FactorMatrix
from fuzzydsl_builtin.methods.self_organising.limits import compute_margin
from fuzzydsl_builtin.methods.self_organising.refitting import (
    MAX_SEARCH_ROWS,
    refit_coefficients,
    sample_search_rows,
)
from fuzzydsl_builtin.methods.self_organising.search import StepwiseSearch
from fuzzydsl_builtin.methods.self_organising.sparse_model import SparseSearchResult, find_sparse_model
from fuzzydsl_builtin.methods.self_organising.structure_prior import StructurePrior


@dataclass(frozen=True)
class RegressionTask:
    """Non-constant (factors, rows) `columns`, a non-constant `target`, and the hints."""

    columns: Array
    target: Array
    qualitative: Mask
    hint_features: Sequence[HintFeature] = ()
    is_log_allowed: bool = True
    is_score: bool = False

    @cached_property
    def hint_strengths(self) -> Array:
        """The (hints, rows) firing strengths."""
        return np.array([hint.strength for hint in self.hint_features]).reshape(-1, len(self.target))


def fit_additive_model(
    task: RegressionTask,
    prior: StructurePrior,
    rng: np.random.Generator,
    on_sweep: Callable[[LinearPosterior], object],
    on_improvement: Callable[[Callable[[], AdditiveModel]], object],
) -> AdditiveModel:
    """Fit `task` under `prior`, sampling rows with `rng`.

    `on_sweep` receives the posterior before each sweep. `on_improvement` receives a function that quickly
    finalises each sparse model that is the best so far.
    """
    is_subsampled = len(task.target) > MAX_SEARCH_ROWS
    rows = (
        sample_search_rows(task.columns, task.target, task.qualitative, rng) if is_subsampled else slice(None)
    )
    factors = FactorMatrix(task.columns[:, rows], task.qualitative, is_coarse=task.is_score)
    sample = WeightedSample(
        factors, task.target[rows], noise_floor=class_scores.NOISE_FLOOR if task.is_score else 0.0
    )
    if task.is_score:
        prior = replace(prior, cell_penalty=class_scores.CELL_PENALTY)
    hint_features = [hint._replace(strength=hint.strength[rows]) for hint in task.hint_features]
    best_log_posterior = 0.0

    def finalise_model(
        result: SparseSearchResult, is_log: bool, build_model: Callable[[SparseSearchResult], AdditiveModel]
    ) -> AdditiveModel:
        model = build_model(result)
        final_task = _relax_task_target(task, model, result.posterior, rows) if task.is_score else task
        model = _refit_and_calibrate(model, result, final_task, is_log)
        model.margin = compute_margin(model, task.columns, final_task.target, rng)
        return model

    def record_sweep(posterior: LinearPosterior) -> None:
        nonlocal best_log_posterior
        is_untransformed = posterior.sample is sample or task.is_score
        is_sparse = is_untransformed and not any(
            isinstance(component, DenseRidgeComponent) for component in posterior.components
        )
        if is_sparse and (log_posterior := search.compute_log_posterior(posterior)) > best_log_posterior:
            best_log_posterior = log_posterior
            on_improvement(
                partial(finalise_model, SparseSearchResult(posterior, search), False, build_sparse_model)
            )
        on_sweep(posterior)

    search = StepwiseSearch(prior, record_sweep)
    empty = LinearPosterior.make_empty(sample)
    initial = (
        class_scores.fit_initial_score_model(empty, search)
        if task.is_score
        else search.fit_main_effects(empty)
    )
    best = untransformed = find_sparse_model(initial, search, hint_features)
    if task.is_log_allowed and (initial_log := log_transform.try_log_model(initial, search)):
        logarithmic = find_sparse_model(initial_log, search, hint_features)
        best = logarithmic if log_transform.is_log_model_better(untransformed, logarithmic) else untransformed
    return finalise_model(best, best is not untransformed, build_averaged_model)


def _relax_task_target(
    task: RegressionTask, model: AdditiveModel, posterior: LinearPosterior, search_rows: Indices | slice
) -> RegressionTask:
    """Return the class-score `task` with the relaxed target of `model`, extended to all rows."""
    predictions = model.compute_sum(task.columns, task.hint_strengths)
    intercept = np.mean(posterior.sample.target - predictions[search_rows])
    return replace(task, target=class_scores.relax_target(task.target, predictions + intercept))


def _refit_and_calibrate(
    model: AdditiveModel, sparse: SparseSearchResult, task: RegressionTask, is_log: bool
) -> AdditiveModel:
    """Refit `model` to all rows if the search used a sample, and match its mean to the target's."""
    target = np.log(task.target) if is_log else task.target
    model.is_logarithmic = is_log
    predictions = model.compute_sum(task.columns, task.hint_strengths)
    if len(target) > sparse.posterior.sample.row_count:
        model.constant += (shift := float(np.mean(target - predictions)))
        weights = (
            log_transform.compute_log_row_weights(task.target, predictions + shift)
            if is_log
            else np.ones(len(target))
        )
        refit_coefficients(model, task.columns, task.hint_strengths, target - predictions - shift, weights)
        predictions = model.compute_sum(task.columns, task.hint_strengths)
    if is_log:
        model.constant += float(np.logaddexp.reduce(target) - np.logaddexp.reduce(predictions))
    else:
        model.constant += float(np.mean(target - predictions))
    return model
