"""The stages of `gmdh`, and the report of its search."""

from functools import partial

import numpy as np

from fuzzydsl.plugin_api import (
    Array,
    Indices,
    MethodReport,
    MethodResult,
    ProgressEvent,
    TrainingData,
    format_count,
)
from fuzzydsl_builtin.methods.gmdh.criteria import SubsetCriterion, split_rows
from fuzzydsl_builtin.methods.gmdh.networks import GmdhNetwork, NetworkFactory
from fuzzydsl_builtin.methods.gmdh.selection import SearchLevel, SelectionResult, SubsetSearch
from fuzzydsl_builtin.methods.gmdh.settings import GmdhSettings
from fuzzydsl_builtin.methods.gmdh.training import SubsetTrainer
from fuzzydsl_builtin.methods.gmdh.writing import write_statements

STOP_MESSAGES = {
    "none_kept": "no model of {next} beat the worst that was kept with {best}",
    "no_better": "the {statistic} criterion with {next} was {comparison} than with {best}",
    "all_factors": "every factor is in the model",
    "max_factors": "`max_factors` allows no more than {best}",
}


def fit_gmdh(problem: TrainingData, rng: np.random.Generator, settings: GmdhSettings) -> MethodResult:
    """Select the best factor subset of `problem` under `settings` and `rng`, and train it on all rows."""
    factory = NetworkFactory(problem, settings)
    selection = select_subsets(problem, factory, rng, settings)
    network = _select_final_network(problem, factory, selection.best_level, rng, settings)
    return MethodResult(
        write_statements(network, factory, problem), report=_make_report(selection, problem, settings)
    )


def select_subsets(
    problem: TrainingData, factory: NetworkFactory, rng: np.random.Generator, settings: GmdhSettings
) -> SelectionResult:
    """Run the search under `settings` on the networks of `factory`, splitting `problem` with `rng`."""
    in_a = split_rows(settings.split, problem.y, rng)
    trainer = SubsetTrainer(
        factory, settings, [rng.permutation(np.flatnonzero(half)) for half in (in_a, ~in_a)]
    )
    criterion = SubsetCriterion(settings.criterion, problem.y, (in_a,))
    # Without hints every factor is unmentioned, so the penalty would only penalise subset size.
    penalty = settings.unmentioned_penalty if problem.hints else 1.0
    best_score = np.inf

    def score_subsets(subsets: Indices) -> Array:
        penalties: Array = penalty ** np.sum(~factory.hinted_mask[subsets], axis=1)

        def on_progress(fraction: float, criteria: Array) -> None:
            nonlocal best_score
            if (min_score := (penalised := criteria * penalties).min()) < best_score:
                best_score = min_score
                problem.keep(
                    partial(
                        _build_partial_result, problem, factory, subsets[penalised.argmin()], rng, settings
                    )
                )
            _report_progress(problem, subsets.shape[1], fraction)

        return trainer.score_subsets(subsets, criterion, problem.jobs, on_progress) * penalties

    limits = settings.freedom, settings.subsets, settings.max_factors, settings.limit_kept
    return SubsetSearch(len(problem.factors), *limits, settings.stopping, settings.min_improvement).run(
        score_subsets
    )


def _select_final_network(
    problem: TrainingData,
    factory: NetworkFactory,
    level: SearchLevel,
    rng: np.random.Generator,
    settings: GmdhSettings,
) -> GmdhNetwork:
    trainer = SubsetTrainer(factory, settings, [rng.permutation(len(problem.y))])
    criterion = SubsetCriterion(settings.second_criterion, problem.y)
    errors = trainer.score_subsets(
        level.kept_subsets,
        criterion,
        problem.jobs,
        lambda *_: problem.progress(ProgressEvent("retraining", 0.99)),
    )
    return _train_network(problem, trainer, level.kept_subsets[errors.argmin()])


def _build_partial_result(
    problem: TrainingData,
    factory: NetworkFactory,
    subset: Indices,
    rng: np.random.Generator,
    settings: GmdhSettings,
) -> MethodResult:
    trainer = SubsetTrainer(factory, settings, [rng.permutation(len(problem.y))])
    return MethodResult(write_statements(_train_network(problem, trainer, subset), factory, problem))


def _train_network(problem: TrainingData, trainer: SubsetTrainer, subset: Indices) -> GmdhNetwork:
    subsets = trainer.sort_factors(subset[None])
    trained, network = trainer.train(subsets), trainer.factory.build_network(subsets[0].tolist())
    return network._replace(structure=trained.descent.make_rule_base(trained.parameters[0, 0]))


def _report_progress(problem: TrainingData, subset_size: int, level_fraction: float) -> None:
    """Report progress. The level count is unknown, so each level counts for a third of the remainder."""
    problem.progress(
        ProgressEvent(
            f"models of {format_count(subset_size, 'factor')}",
            0.99 * (1 - (2 / 3) ** (subset_size - 1 + level_fraction)),
        )
    )


def _make_report(selection: SelectionResult, problem: TrainingData, settings: GmdhSettings) -> MethodReport:
    rows = [
        {
            "factors": level.subset_size,
            "tried": level.evaluated_count,
            "subsets": "all" if level.is_exhaustive else "extensions",
            "kept": len(level.kept_subsets),
            "mean criterion": level.mean_criterion if len(level.kept_subsets) else None,
            "best criterion": level.best_criterion if len(level.kept_subsets) else None,
            "best": [problem.factors[factor_index].name for factor_index in level.kept_subsets[:1].ravel()],
        }
        for level in selection.levels
    ]
    subset_size = selection.best_level.subset_size
    reason = STOP_MESSAGES[selection.stop_reason].format(
        best=format_count(subset_size, "factor"),
        next=format_count(subset_size + 1, "factor"),
        statistic=settings.stopping,
        comparison=f"at most {100 * settings.min_improvement:g}% lower"
        if settings.min_improvement
        else "no lower",
    )
    conclusion = f"The search stopped because {reason}."
    if not all(level.is_exhaustive for level in selection.levels):
        conclusion += " Where a level had too many subsets, only extensions of those kept were tried."
    return MethodReport("GMDH levels", rows, conclusion)
