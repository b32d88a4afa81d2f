"""The adapter from `TrainingData` to the array learner, and from its models to results."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fuzzydsl.plugin_api import (
    MISSING,
    Array,
    Hint,
    Mask,
    MethodResult,
    ProgressEvent,
    TrainingData,
    normalise_name,
)
from fuzzydsl_builtin.methods.compact.factors import HintPrior, TrainingFactors
from fuzzydsl_builtin.methods.compact.learner import SearchOptions, fit_classifier, fit_regressor
from fuzzydsl_builtin.methods.compact.model import CompactModel, HintAntecedent, Inputs
from fuzzydsl_builtin.methods.compact.writing import write_statements

#: Without `max_rules`, the search stops at this many rules, or this many for each label if that is more.
DEFAULT_MAX_RULES = 30
DEFAULT_RULES_PER_LABEL = 3
MAX_IMPORTANCE_ROWS = 2000


def fit_compact(
    problem: TrainingData, rng: np.random.Generator, max_factors: int | None, max_rules: int | None
) -> MethodResult:
    """Return the best model of `problem` within `max_factors` and `max_rules`, which includes the base.

    A stated `max_rules` also admits rules that are significant but remove little error. `rng` samples the
    rows of a long table.
    """
    if max_rules is None:
        limit = max(DEFAULT_MAX_RULES, DEFAULT_RULES_PER_LABEL * len(problem.target.labels))
        return CompactFit(problem, rng, SearchOptions(limit, max_factors)).build_result()
    return CompactFit(problem, rng, SearchOptions(max_rules - 1, max_factors, min_rule_gain=0)).build_result()


class CompactFit:
    """The `path` of models of `problem` under `options`. `rng` samples the rows of a long table."""

    def __init__(self, problem: TrainingData, rng: np.random.Generator, options: SearchOptions) -> None:
        self._problem, label_count = problem, len(problem.target.labels)
        self._hints = [hint for hint in problem.hints if problem.judge_hint(hint).outcome != "contradicted"]
        strengths = np.column_stack([hint.strength for hint in self._hints]) if self._hints else None
        self._inputs = Inputs(problem.values, _select_testable_missing(problem), strengths)
        factors = TrainingFactors(
            self._inputs, problem.is_categorical, [_make_hint_prior(hint, problem) for hint in self._hints]
        )
        options = replace(
            options,
            report_progress=lambda fraction: problem.progress(ProgressEvent("adding rules", fraction)),
            save_checkpoint=self._save_checkpoint,
        )
        self.path = (
            fit_classifier(factors, problem.y.astype(np.intp), label_count, rng, options)
            if label_count
            else fit_regressor(factors, problem.y, rng, options)
        )

    def build_result(self, size: int | None = None) -> MethodResult:
        """Return the model with `size` rules beside the base, or by default the selected one."""
        size = self.path.selected_size if size is None else size
        result = self._convert_model(self.path.build_model(size))
        return replace(result, estimated_error=self.path.estimated_errors[size])

    def _save_checkpoint(self, build_model: Callable[[], CompactModel]) -> None:
        self._problem.keep(lambda: self._convert_model(build_model()))

    def _convert_model(self, model: CompactModel) -> MethodResult:
        statements = write_statements(model, self._problem, self._hints, self._inputs)
        return MethodResult(statements, self._compute_importances(model))

    def _compute_importances(self, model: CompactModel) -> dict[str, float]:
        """Return by factor name the root mean square change of the scores when its rows are permuted."""
        rows = np.random.default_rng(0).permutation(len(self._problem.y))[:MAX_IMPORTANCE_ROWS]
        changes: dict[int, Array] = defaultdict(lambda: np.zeros((len(model.base), len(rows))))
        for rule in model.rules:
            degrees = np.array(
                [condition.compute_degrees(self._inputs)[rows] for condition in rule.conditions]
            )
            factor_sets = [
                self._hints[term.index].factors if isinstance(term, HintAntecedent) else (term.factor,)
                for term, _ in rule.conditions
            ]
            for factor in {factor for factors in factor_sets for factor in factors}:
                is_permuted = np.array([[factor in factors] for factors in factor_sets])
                permuted = np.where(is_permuted, np.roll(degrees, 1, axis=1), degrees)
                # The factors of a hint share its effect.
                weight = rule.constant / math.sqrt(len(factor_sets[0]))
                changes[factor][rule.output] += weight * (permuted.prod(axis=0) - degrees.prod(axis=0))
        return {
            self._problem.factors[factor].name: float(np.sqrt(np.mean(change**2)))
            for factor, change in changes.items()
        }


def _select_testable_missing(problem: TrainingData) -> Mask | None:
    """Return `problem.missing_mask` without the factors whose own term or label is named `missing`."""
    if problem.missing_mask is None:
        return None
    is_testable = [
        normalise_name(MISSING)
        not in map(normalise_name, [*factor.variable.labels, *(term.name for term in factor.variable.terms)])
        for factor in problem.factors
    ]
    return problem.missing_mask & np.array(is_testable)


def _make_hint_prior(hint: Hint, problem: TrainingData) -> HintPrior:
    factors = tuple(dict.fromkeys(hint.factors))
    if not problem.target.labels:
        return HintPrior(factors, float(np.sign(hint.expected - problem.y.mean())))
    if len(problem.target.labels) == 2:  # Only the second label has a score.
        return HintPrior(factors, 1.0 if hint.expected else -1.0, 1)
    return HintPrior(factors, 1.0, int(hint.expected))
