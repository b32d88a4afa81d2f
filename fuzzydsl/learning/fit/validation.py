"""Cross-validation. The whole fit, including factor selection, is repeated without each fold."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fuzzydsl.arrays import Array, Indices
from fuzzydsl.engine import ExecutionMode, LabelProbability, Query, VariableValue, compile_queries
from fuzzydsl.learning.data.splits import make_folds
from fuzzydsl.learning.fit import classification
from fuzzydsl.learning.fit.baselines import fit_linear_model, fit_mean_model
from fuzzydsl.learning.fit.dataset import FitData
from fuzzydsl.learning.fit.importance import list_used_factors
from fuzzydsl.learning.fit.learner import MIN_METHOD_ROWS, learn_model
from fuzzydsl.learning.fit.preparation import TrainingSample
from fuzzydsl.learning.fit.results import ValidationResult, compute_losses
from fuzzydsl.learning.parallel import Executor
from fuzzydsl.learning.progress import ProgressCallback, ProgressEvent, ignore_progress, scale_progress
from fuzzydsl.model.structure import ResolvedRuleBase
from fuzzydsl.plugins.configuration import configure_plugin

#: With fewer known values of a target, some fold would have too few training rows.
MIN_VALIDATION_ROWS = MIN_METHOD_ROWS + 2
#: A model beats the mean if its loss is lower by more than this many standard errors.
MIN_STANDARD_ERRORS = 1.0


class FoldResult(NamedTuple):
    """By target: (3, row_count) predictions of the model, mean and linear baseline; and the factors used."""

    predictions: dict[str, Array]
    factors: dict[str, list[str]]
    #: For each categorical target, their (3, row_count, label_count) probabilities.
    probabilities: dict[str, Array]


@contextmanager
def start_validation(
    dataset: FitData, method: Mapping[str, Any], fold_count: int, seed: int, jobs: int | None
) -> Iterator[Callable[[ProgressCallback], dict[str, ValidationResult]]]:
    """Submit `fold_count` folds of `dataset` to `jobs` cores, and yield `validate(progress)` to collect them.

    Each fold is fitted with the `method` configuration and `seed`. Workers may start before `validate` is
    called.
    """
    is_possible = fold_count and len(dataset.rows) >= MIN_VALIDATION_ROWS
    test_folds = _split_rows(dataset, fold_count, np.random.default_rng(seed)) if is_possible else []
    run_fold, finished_indices = partial(_run_fold, dataset, method, seed), list[int]()

    def validate(progress: ProgressCallback) -> dict[str, ValidationResult]:
        def make_fold_progress() -> ProgressCallback:
            finished_count, total_count = len(finished_indices), len(test_folds)
            return scale_progress(
                progress,
                f"Validating, fold {finished_count + 1} of {total_count}",
                finished_count / total_count,
                1 / total_count,
            )

        def record_fold(index: int, _: FoldResult) -> None:
            make_fold_progress()(ProgressEvent("", 1.0))
            finished_indices.append(index)

        fold_results = batch.collect(
            record_fold, local_function=lambda rows: run_fold(rows, make_fold_progress())
        )
        return dict(_summarise_folds(dataset, test_folds, fold_results)) if test_folds else {}

    with Executor(jobs) as executor:
        batch = executor.submit(run_fold, test_folds)
        yield validate


def _split_rows(dataset: FitData, fold_count: int, rng: np.random.Generator) -> list[Indices]:
    """Return `fold_count` folds, stratified by each target's label or by whether its number is missing."""
    strata = [
        np.nan_to_num(y, nan=-1) if dataset.variables[name].labels else np.isnan(y)
        for name, y in dataset.targets.items()
    ]
    return make_folds(dataset.rows, fold_count, rng, strata=strata, is_ordered=dataset.is_ordered)


def _run_fold(
    dataset: FitData,
    method: Mapping[str, Any],
    seed: int,
    test_rows: Indices,
    progress: ProgressCallback = ignore_progress,
) -> FoldResult:
    sample = TrainingSample(dataset, np.setdiff1d(dataset.rows, test_rows))
    fitted_structure = learn_model(
        sample, configure_plugin(dataset.registry, "method", method), seed, progress=progress
    ).structure
    structures = [
        fitted_structure,
        *(learn_model(sample, baseline, seed).structure for baseline in (fit_mean_model, fit_linear_model)),
    ]
    if dataset.is_ordered:
        columns, rows = dataset.columns, test_rows
    else:
        columns, rows = (
            {name: column[test_rows] for name, column in dataset.columns.items()},
            np.arange(len(test_rows)),
        )
    predictions = [_predict_targets(structure, dataset, columns) for structure in structures]
    probabilities = {}
    for name, y in dataset.targets.items():
        if labels := dataset.variables[name].labels:
            probabilities[name] = np.array(
                [np.column_stack([values[name, label][rows] for label in labels]) for values in predictions]
            )
            probabilities[name][1] = classification.estimate_label_frequencies(y[sample.rows], len(labels))
    return FoldResult(
        {
            name: np.array([model_predictions[name][rows] for model_predictions in predictions])
            for name in dataset.targets
        },
        {name: list_used_factors(name, fitted_structure, dataset.factors) for name in dataset.targets},
        probabilities,
    )


def _predict_targets(
    structure: ResolvedRuleBase, dataset: FitData, columns: Mapping[str, Array]
) -> dict[Any, Array]:
    """Return the predictions for `columns` by target name, and the probabilities by (target name, label)."""
    queries: dict[Any, Query] = {name: VariableValue(name) for name in dataset.targets}
    for name in dataset.targets:
        queries |= {(name, label): LabelProbability(name, label) for label in dataset.variables[name].labels}
    return compile_queries(structure, queries, ExecutionMode.REPRODUCIBLE).evaluate_columns(columns)


def _summarise_folds(
    dataset: FitData, test_folds: Sequence[Indices], folds: Sequence[FoldResult]
) -> Iterator[tuple[str, ValidationResult]]:
    order = np.argsort(np.concatenate(test_folds))
    rows = np.concatenate(test_folds)[order]
    table_rows = rows if dataset.table_rows is None else dataset.table_rows[rows]
    for name, y in dataset.targets.items():
        is_known, labels = ~np.isnan(y[rows]), dataset.variables[name].labels
        if is_known.sum() < MIN_VALIDATION_ROWS:
            continue
        actual = dataset.columns[name][rows[is_known]]
        predictions = np.hstack([fold.predictions[name] for fold in folds])[:, order[is_known]]
        row_losses = compute_losses(actual, predictions, bool(labels))
        errors = row_losses.mean(axis=1) if labels else np.sqrt(row_losses.mean(axis=1))
        metrics = None
        if labels:
            codes = actual.astype(np.intp)
            probabilities = np.hstack([fold.probabilities[name] for fold in folds])[:, order[is_known]]
            row_losses = classification.compute_log_losses(codes, probabilities)
            log_loss, mean_log_loss, linear_log_loss = row_losses.mean(axis=1).tolist()
            metrics = classification.ClassificationMetrics(
                log_loss,
                mean_log_loss,
                linear_log_loss,
                classification.compute_auc(codes, probabilities[0]),
                classification.compute_confusion_matrix(actual, predictions[0], len(labels)).tolist(),
            )
        loss_reductions = row_losses[1] - row_losses[0]
        selected_factors = [factor for fold in folds for factor in fold.factors[name]]
        yield (
            name,
            ValidationResult(
                error=float(errors[0]),
                mean_error=float(errors[1]),
                linear_error=float(errors[2]),
                folds=len(folds),
                beats_mean=bool(
                    loss_reductions.mean()
                    > MIN_STANDARD_ERRORS * loss_reductions.std() / np.sqrt(len(loss_reductions))
                ),
                stability={
                    factor: selected_factors.count(factor) / len(folds)
                    for factor in dict.fromkeys(selected_factors)
                },
                rows=table_rows[is_known],
                actual=actual,
                predicted=predictions[0],
                classification=metrics,
            ),
        )
