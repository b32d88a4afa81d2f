"""Running a method on each target and label of a training sample."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from fuzzydsl.diagnostics import make_error
from fuzzydsl.learning.fit.assembly import assemble_statements
from fuzzydsl.learning.fit.baselines import fit_linear_model, fit_mean_model
from fuzzydsl.learning.fit.preparation import TrainingSample
from fuzzydsl.learning.fit.problem import MethodResult, TrainingData
from fuzzydsl.learning.fit.target_model import TargetModel
from fuzzydsl.learning.progress import ProgressCallback, ProgressEvent, ignore_progress, scale_progress
from fuzzydsl.model.resolution import resolve
from fuzzydsl.model.rounding import has_variation
from fuzzydsl.model.rulebase import RuleBase
from fuzzydsl.model.structure import ResolvedRuleBase
from fuzzydsl.plugins.configuration import ConfiguredPlugin

#: With fewer rows, the mean model replaces the method.
MIN_METHOD_ROWS = 4

MethodFunction = Callable[[TrainingData, np.random.Generator], MethodResult]


class AssembledModel(NamedTuple):
    """The model of each target or label, and the rule base that combines them."""

    target_models: list[TargetModel]
    structure: ResolvedRuleBase


def learn_model(
    sample: TrainingSample,
    method: MethodFunction,
    seed: int,
    jobs: int | None = 1,
    progress: ProgressCallback = ignore_progress,
    on_checkpoint: Callable[[Callable[[], AssembledModel]], object] = ignore_progress,
) -> AssembledModel:
    """Run `method` on each problem of `sample` in up to `jobs` threads, reporting to `progress`.

    Each problem gets a new generator from `seed`, so a target's model is independent of the other targets.
    `on_checkpoint` receives functions that return the best model so far.
    """
    is_multiclass = isinstance(method, ConfiguredPlugin) and method.operator.facts.multiclass
    entries = sample.multiclass_problems if is_multiclass else sample.problems
    target_models: list[TargetModel] = []

    def save_checkpoint(index: int, finish: Callable[[], MethodResult]) -> None:
        on_checkpoint(
            partial(_finish_checkpoint, sample, tuple(target_models), entries[index:], finish, seed)
        )

    for index, (target, label, problem) in enumerate(entries):
        stage = f"Learning `{target}`" + ("" if label is None else f", label `{label}`")
        stage_progress = scale_progress(progress, stage, index / len(entries), 1 / len(entries))
        stage_progress(ProgressEvent("", 0.0))
        keep = partial(save_checkpoint, index)
        result = _run_method(method, replace(problem, jobs=jobs, progress=stage_progress, keep=keep), seed)
        if not isinstance(result, MethodResult):
            message = f"the method returned a `{type(result).__name__}`"
            raise make_error("broken-plugin", message, help="return `MethodResult(builder.statements)`")
        keep(partial(replace, result))
        target_models += _list_target_models(target, label, problem, result)
        stage_progress(ProgressEvent("", 1.0, compute_terms=target_models[-1].base.get_shapes))
    return _assemble_model(sample, target_models)


def _run_method(method: MethodFunction, problem: TrainingData, seed: int) -> MethodResult:
    is_trivial = not problem.factors or len(problem.y) < MIN_METHOD_ROWS or not has_variation(problem.y)
    if is_trivial:
        return _run_baseline(fit_mean_model, problem, seed)
    return method(problem, np.random.default_rng(seed))


def _run_baseline(baseline: MethodFunction, problem: TrainingData, seed: int) -> MethodResult:
    """Return the result of `baseline` for `problem`, or for each of its labels."""
    if not problem.label_problems:
        return baseline(problem, np.random.default_rng(seed))
    results = {label: _run_method(baseline, scores, seed) for label, scores in problem.label_problems.items()}
    return MethodResult((), label_results=results)


def _list_target_models(
    target: str, label: str | None, problem: TrainingData, result: MethodResult
) -> list[TargetModel]:
    """Return the model of `result`, or one for each of its `label_results`. The first has its report."""
    models = [
        TargetModel(target, name, problem.label_problems[name], label_result)
        for name, label_result in result.label_results.items()
    ]
    if not models:
        return [TargetModel(target, label, problem, result)]
    first_result = replace(models[0].result, report=result.report, diagnostics=result.diagnostics)
    return [models[0]._replace(result=first_result), *models[1:]]


def _finish_checkpoint(
    sample: TrainingSample,
    finished_models: Sequence[TargetModel],
    entries: Sequence[tuple[str, str | None, TrainingData]],
    finish: Callable[[], MethodResult],
    seed: int,
) -> AssembledModel:
    """Return the best model so far. `finish` completes the first of the unfinished `entries`.

    The other entries, and the labels that `finish` omits, get a linear model, which is fast to fit.
    """
    result, problem = finish(), entries[0][2]
    if result.label_results:
        label_results = {
            label: result.label_results.get(label) or _run_method(fit_linear_model, scores, seed)
            for label, scores in problem.label_problems.items()
        }
        result = replace(result, label_results=label_results)
    models = [*finished_models, *_list_target_models(*entries[0], result)]
    for target, label, problem in entries[1:]:
        result = _run_method(lambda data, _: _run_baseline(fit_linear_model, data, seed), problem, seed)
        models += _list_target_models(target, label, problem, result)
    return _assemble_model(sample, models)


def _assemble_model(sample: TrainingSample, target_models: list[TargetModel]) -> AssembledModel:
    base = RuleBase.model_construct(statements=tuple(assemble_statements(sample, target_models)))
    return AssembledModel(target_models, resolve(base, sample.dataset.registry))
