"""The adapter from `TrainingData` to the array learner, and from its model to rules and importances."""

from collections import defaultdict
from functools import partial
from itertools import count
from typing import NamedTuple

import numpy as np

from fuzzydsl.plugin_api import (
    Array,
    Hint,
    MethodResult,
    OperatorCall,
    ProgressEvent,
    TrainingData,
    compute_permutation_effects,
    row_of_triangles,
)
from fuzzydsl_builtin.methods.self_organising.additive_model import AdditiveModel
from fuzzydsl_builtin.methods.self_organising.averaging import add_sparse_components
from fuzzydsl_builtin.methods.self_organising.class_scores import clip_long_tails
from fuzzydsl_builtin.methods.self_organising.components import HintFeature
from fuzzydsl_builtin.methods.self_organising.evidence import LinearPosterior
from fuzzydsl_builtin.methods.self_organising.learner import RegressionTask, fit_additive_model
from fuzzydsl_builtin.methods.self_organising.structure_prior import StructurePrior
from fuzzydsl_builtin.methods.self_organising.writing import AdditiveModelWriter

#: The number of labels of one factor that may have their own rules.
MAX_LABELS = 100


class SelfOrganisingFit(NamedTuple):
    """A `result`, with the (row_count,) training `predictions` and `degrees_of_freedom` of its model."""

    result: MethodResult
    predictions: Array
    degrees_of_freedom: float


def fit_self_organising(
    problem: TrainingData, rng: np.random.Generator, max_factors: int | None, max_rules: int
) -> SelfOrganisingFit:
    """Fit an additive model of at most `max_factors` and `max_rules` to `problem`, sampling with `rng`."""
    hints = [hint for hint in problem.hints if problem.judge_hint(hint).outcome != "contradicted"]
    columns = _merge_rare_labels(problem, min(MAX_LABELS, max(max_rules // 2, 2)))
    if problem.is_score:
        columns = clip_long_tails(columns, problem.is_categorical)
    # A target that the hints have transformed, or a label's score, keeps its scale.
    is_log_allowed = problem.target.role == "output" and not problem.target.transform
    hint_features = [_make_hint_feature(hint, problem) for hint in hints]
    task = RegressionTask(
        columns, problem.y, problem.is_categorical, hint_features, is_log_allowed, problem.is_score
    )
    sweep_counter = count(1)

    def report_progress(posterior: LinearPosterior) -> None:
        is_untransformed = problem.is_score or posterior.sample.target.max() == problem.y.max()
        fraction, error = 1 - 0.9 ** next(sweep_counter), posterior.noise_std if is_untransformed else None
        problem.progress(
            ProgressEvent("growing rules", fraction, error, partial(_build_term_shapes, posterior, problem))
        )

    def build_result(model: AdditiveModel) -> MethodResult:
        importances = {
            problem.factors[factor].name: importance
            for factor, importance in _compute_importances(model, task, rng).items()
        }
        return MethodResult(AdditiveModelWriter(problem, task, hints, model).write_statements(), importances)

    prior = StructurePrior(len(columns), max_factors, max_rules)
    model = fit_additive_model(
        task,
        prior,
        rng,
        report_progress,
        lambda finalise_model: problem.keep(lambda: build_result(finalise_model())),
    )
    sums = model.compute_sum(task.columns, task.hint_strengths)
    predictions = np.exp(sums) if model.is_logarithmic else sums
    return SelfOrganisingFit(build_result(model), predictions, model.degrees_of_freedom)


def _build_term_shapes(posterior: LinearPosterior, problem: TrainingData) -> dict[str, list[OperatorCall]]:
    """Return the triangles of the current grids of `posterior`, by factor name."""
    model, knots = AdditiveModel(), defaultdict[int, set[float]](set)
    add_sparse_components(posterior, 1.0, model)
    for grid in model.grids.values():
        for factor, factor_knots in zip(grid.factors, grid.knots, strict=True):
            knots[factor].update(factor_knots.tolist())
    numeric_knots = {
        index: sorted(factor_knots)
        for index, factor_knots in knots.items()
        if len(factor_knots) > 1 and not problem.is_categorical[index]
    }
    return {
        problem.factors[factor].name: row_of_triangles(factor_knots)
        for factor, factor_knots in numeric_knots.items()
    }


def _make_hint_feature(hint: Hint, problem: TrainingData) -> HintFeature:
    effect = hint.rule.weight * (hint.expected - float(problem.y.mean()))
    return HintFeature(tuple(dict.fromkeys(hint.factors)), hint.strength, effect)


def _merge_rare_labels(problem: TrainingData, max_labels: int) -> Array:
    """Return (factors, rows) with labels beyond `max_labels` merged into the mode, which has no rule."""
    columns = problem.values.T
    if high_cardinality_factors := [
        index for index, factor in enumerate(problem.factors) if len(factor.labels) > max_labels
    ]:
        columns = columns.copy()
    for index in high_cardinality_factors:
        ranking = np.argsort(-np.bincount(columns[index].astype(np.intp)), kind="stable")
        columns[index, np.isin(columns[index], ranking[max_labels:])] = ranking[0]
    return columns


def _compute_importances(
    model: AdditiveModel, task: RegressionTask, rng: np.random.Generator
) -> dict[int, float]:
    """Return the root mean square change of the sum when each factor's rows are permuted."""
    rows = rng.permutation(len(task.target))[:2000]
    columns, permutation = task.columns[:, rows], np.roll(np.arange(len(rows)), 1)
    changes: dict[int, Array] = defaultdict(lambda: np.zeros(len(rows)))
    for factor, coefficient in model.coefficients.items():
        changes[factor] += coefficient * (columns[factor, permutation] - columns[factor])
    for grid in model.grids.values():
        grid_columns = {factor: columns[factor] for factor in grid.factors}
        for factor, effect in compute_permutation_effects(grid.evaluate, grid_columns, permutation).items():
            changes[factor] += effect
    for index, consequent in model.hint_consequents.items():
        hint_factors, strength, _ = task.hint_features[index]
        for factor in hint_factors:
            changes[factor] += (
                consequent * (strength[rows[permutation]] - strength[rows]) / np.sqrt(len(hint_factors))
            )
    return {factor: float(np.sqrt(np.mean(change**2))) for factor, change in changes.items()}
