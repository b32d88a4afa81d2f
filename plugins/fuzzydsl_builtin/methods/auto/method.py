"""Run `self_organising` and `compact`, and estimate their errors by one formula."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from fuzzydsl.plugin_api import (
    MethodResult,
    NumberLiteral,
    RuleBase,
    TrainingData,
    calibrate_scores,
    iter_clauses,
    scale_progress,
    split_progress,
    transform_nodes,
)
from fuzzydsl_builtin.methods.auto.selection import (
    MAX_TOLERANCE,
    SHORT_RULE_COUNT,
    CandidateModel,
    TradeOff,
    compute_short_rule_count,
)
from fuzzydsl_builtin.methods.compact.learner import SearchOptions
from fuzzydsl_builtin.methods.compact.losses import SoftmaxLoss, SquaredLoss
from fuzzydsl_builtin.methods.compact.method import CompactFit
from fuzzydsl_builtin.methods.self_organising.method import SelfOrganisingFit, fit_self_organising
from fuzzydsl_builtin.methods.self_organising.plugin import DEFAULT_MAX_RULES

#: The most rules of a `compact` candidate, beside the base.
MAX_COMPACT_RULES = 20
#: The number of recent rules from whose gain the search extrapolates.
TREND_STEP_COUNT = 3
#: Replacing rules seldom brings a model within the tolerance from this multiple of the other method's error.
MAX_REFINED_ERROR_RATIO = 1.25
#: How much a degree of freedom of a least-squares score overfits the log loss, relative to one of `compact`.
SCORE_DEGREES_OF_FREEDOM = 0.7


def fit_auto(
    problem: TrainingData,
    rng: np.random.Generator,
    tolerance: float | None,
    max_factors: int | None,
    max_rules: int | None,
) -> MethodResult:
    """Return the shortest model of `problem` whose estimated error is within `tolerance` of the lowest.

    `max_factors` and `max_rules` limit every candidate. `rng` samples the rows of a long table.
    """
    label_count = len(problem.target.labels)
    progress_parts = split_progress(problem.progress, 2)
    fit_reference = _fit_label_scores if label_count else _fit_number
    reference = fit_reference(replace(problem, progress=next(progress_parts)), rng, max_factors, max_rules)
    limit = MAX_COMPACT_RULES if max_rules is None else min(max_rules - 1, MAX_COMPACT_RULES)
    options = SearchOptions(limit, max_factors, max_refined_size=compute_short_rule_count(label_count) - 1)
    compact_problem = replace(problem, progress=next(progress_parts))
    if reference:
        problem.keep(reference.build_result)
        # The finished model remains the checkpoint, since the first compact models are far worse.
        compact_problem = replace(compact_problem, keep=lambda _: None)
    if reference and not label_count:
        options = replace(
            options,
            should_stop=partial(_is_growth_pointless, reference.error, limit),
            max_refined_error=MAX_REFINED_ERROR_RATIO * reference.error,
        )
    candidates = [
        *_list_compact_models(CompactFit(compact_problem, rng, options)),
        *filter(None, [reference]),
    ]
    trade_off = TradeOff(candidates, label_count)
    if tolerance is None:
        tolerance = trade_off.compute_default_tolerance(len(problem.y) / len(problem.factors))
    model = trade_off.models[trade_off.select_index(tolerance)]
    report = trade_off.make_report(tolerance)
    return replace(model.build_result(), report=report, estimated_error=model.error)


def _list_compact_models(fit: CompactFit) -> Iterator[CandidateModel]:
    for size, error in enumerate(fit.path.estimated_errors[: fit.path.selected_size + 1]):
        parameter_count = fit.path.count_parameters(size)
        yield CandidateModel("compact", parameter_count, size + 1, error, partial(fit.build_result, size))


def _is_growth_pointless(reference_error: float, max_size: int, errors: Sequence[float]) -> bool:
    """Return whether more rules, up to `max_size`, are unlikely to change the default choice.

    `errors` are by size. A longer model is not needed if the last is within the tolerance above
    `reference_error`, and is out of reach if the recent gain for each rule would not bring it there.
    """
    size, threshold = len(errors) - 1, (1 + MAX_TOLERANCE) * reference_error
    if size < SHORT_RULE_COUNT or errors[-1] <= reference_error:
        return False
    ratio = min(errors[-1] / errors[-1 - TREND_STEP_COUNT], 1) ** (1 / TREND_STEP_COUNT)
    return bool(errors[-1] <= threshold or errors[-1] * ratio ** (max_size - size) > threshold)


def _fit_number(
    problem: TrainingData, rng: np.random.Generator, max_factors: int | None, max_rules: int | None
) -> CandidateModel | None:
    """Return the `self_organising` model of the numeric target of `problem`."""
    fit, loss = (
        fit_self_organising(problem, rng, max_factors, max_rules or DEFAULT_MAX_RULES),
        SquaredLoss(problem.y),
    )
    error = loss.estimate_error((fit.predictions[None] - loss.offset) / loss.scale, fit.degrees_of_freedom)
    return _make_candidate(fit.result, error)


def _fit_label_scores(
    problem: TrainingData, rng: np.random.Generator, max_factors: int | None, max_rules: int | None
) -> CandidateModel | None:
    """Return the `self_organising` scores of the labels of `problem`, which share `max_rules` equally.

    Return None if that leaves a label without a rule, or if they read more than `max_factors` together.
    """
    score_count = len(problem.label_problems)
    rule_limit = DEFAULT_MAX_RULES if max_rules is None else max_rules // score_count
    if not rule_limit:
        return None
    fits: dict[str, SelfOrganisingFit] = {}

    def save_checkpoint(label: str, finish: Callable[[], MethodResult]) -> None:
        results = {name: fit.result for name, fit in fits.items()}
        problem.keep(lambda: MethodResult((), label_results=results | {label: finish()}))

    for index, (label, scores) in enumerate(problem.label_problems.items()):
        progress = scale_progress(problem.progress, f"label `{label}`", index / score_count, 1 / score_count)
        scores = replace(scores, progress=progress, keep=partial(save_checkpoint, label))
        fits[label] = fit_self_organising(scores, rng, max_factors, rule_limit)
    if (
        max_factors
        and len({name for fit in fits.values() for name in fit.result.importances or ()}) > max_factors
    ):
        return None
    present_codes, codes = np.unique(problem.y, return_inverse=True)
    # Of two labels, the first has the score 0.
    columns = [np.zeros(len(codes))] * (len(present_codes) - score_count) + [
        f.predictions for f in fits.values()
    ]
    scales, offsets = calibrate_scores(matrix := np.column_stack(columns), codes)
    # With a score for every label, each boundary between labels is learned twice.
    weight = SCORE_DEGREES_OF_FREEDOM / min(score_count, 2)
    error = SoftmaxLoss(codes, len(present_codes)).estimate_error(
        (matrix * scales + offsets).T, weight * sum(fit.degrees_of_freedom for fit in fits.values())
    )
    return _make_candidate(
        MethodResult((), label_results={name: fit.result for name, fit in fits.items()}), error
    )


def _make_candidate(result: MethodResult, error: float) -> CandidateModel:
    parts = list(result.label_results.values()) or [result]
    bases = [RuleBase.model_construct(statements=tuple(part.statements)) for part in parts]
    rule_count = sum(len(base.rules) for base in bases)
    return CandidateModel(
        "self_organising", sum(map(_count_parameters, bases)), rule_count, error, lambda: result
    )


def _count_parameters(base: RuleBase) -> int:
    """Return how many numbers the formulas of `base`, and the terms that its rules test, contain."""
    literals: list[NumberLiteral] = []

    def record_literal(literal: NumberLiteral) -> NumberLiteral:
        literals.append(literal)
        return literal

    transform_nodes(base, NumberLiteral, record_literal)
    used_terms = {
        (clause.variable, clause.term) for rule in base.rules for clause in iter_clauses(rule.condition)
    }
    return len(literals) + sum(
        len(term.shape.parameters)
        for variable in base.variables
        for term in variable.terms
        if term.shape and (variable.name, term.name) in used_terms
    )
