"""The entry points of the compact learner, for a numeric target and for class labels."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from fuzzydsl.plugin_api import Array, Indices
from fuzzydsl_builtin.methods.compact.candidates import CandidateScanner
from fuzzydsl_builtin.methods.compact.conversion import convert_solution
from fuzzydsl_builtin.methods.compact.factors import TrainingFactors
from fuzzydsl_builtin.methods.compact.losses import Loss, SoftmaxLoss, SquaredLoss
from fuzzydsl_builtin.methods.compact.model import CompactModel
from fuzzydsl_builtin.methods.compact.network import Solution
from fuzzydsl_builtin.methods.compact.search import RuleSearch

#: The part of the reported progress that precedes the replacement of rules.
GROWTH_FRACTION = 0.8


def _ignore_event(event: object) -> None:
    """Discard `event`. This is the default callback."""


@dataclass(frozen=True)
class SearchOptions:
    """The limits and callbacks of one fit."""

    #: The most rules for the whole target, not counting the base.
    max_rules: int = 30
    #: The most factors that the rules may read, or None for no limit.
    max_factors: int | None = None
    #: The fraction of the squared error or log loss that each rule of the selected model must remove.
    min_rule_gain: float = 0.004
    #: The most rules of the model that is improved by replacing rules, or None for the selected model.
    max_refined_size: int | None = None
    #: Rules are replaced only if that model's estimated error is at most this.
    max_refined_error: float = math.inf
    #: Called after every forward step with the estimated error of each size. A true result ends the growth.
    should_stop: Callable[[Sequence[float]], object] = _ignore_event
    #: Called after every step with the completed fraction. It cancels the fit by raising an exception.
    report_progress: Callable[[float], object] = _ignore_event
    #: Called after every step with a function that returns the best model so far.
    save_checkpoint: Callable[[Callable[[], CompactModel]], object] = _ignore_event


class ModelPath:
    """The best model found with each number of rules from 0 up, and the `selected_size` among them."""

    def __init__(self, solutions: Sequence[Solution], selected_size: int) -> None:
        self._solutions = tuple(solutions)
        self.selected_size = selected_size

    @cached_property
    def estimated_errors(self) -> tuple[float, ...]:
        """By size: the expected error on new rows, as RMSE or, for labels, as mean log loss.

        It is the training error corrected for the degrees of freedom, without a validation set.
        """
        return tuple(solution.estimated_error for solution in self._solutions)

    def count_parameters(self, size: int) -> int:
        """Return the number of base scores, constants and breakpoints of the model with `size` rules."""
        network = self._solutions[size].network
        return max(network.output_count - 1, 1) + size + 2 * len(network.ramps)

    def build_model(self, size: int | None = None) -> CompactModel:
        """Return the model with `size` rules, or by default with `selected_size` rules."""
        return convert_solution(self._solutions[self.selected_size if size is None else size])


def fit_regressor(
    factors: TrainingFactors, target: Array, rng: np.random.Generator, options: SearchOptions
) -> ModelPath:
    """Return the models of the finite (row_count,) `target`, whose predictions stay within its range."""
    return _search_path(factors, SquaredLoss(target), rng, options)


def fit_classifier(
    factors: TrainingFactors,
    labels: Indices,
    class_count: int,
    rng: np.random.Generator,
    options: SearchOptions,
) -> ModelPath:
    """Return the models of the (row_count,) `labels`, which are indices below `class_count`."""
    if class_count < 2:
        raise ValueError(f"`class_count` must be at least 2, but is {class_count}")
    return _search_path(factors, SoftmaxLoss(labels, class_count), rng, options)


def _search_path(
    factors: TrainingFactors, loss: Loss, rng: np.random.Generator, options: SearchOptions
) -> ModelPath:
    scanner = CandidateScanner(factors, loss, rng, options.max_factors)
    search = RuleSearch(factors, loss, scanner, options.min_rule_gain)

    def report_step(fraction: float) -> None:
        options.save_checkpoint(partial(convert_solution, search.solutions[search.select_size()]))
        options.report_progress(fraction)

    report_step(0.0)
    for _ in search.grow_rules(options.max_rules):
        report_step(GROWTH_FRACTION * (len(search.solutions) - 1) / options.max_rules)
        if options.should_stop([solution.estimated_error for solution in search.solutions]):
            break
    if (
        search.solutions[search.select_size(options.max_refined_size)].estimated_error
        <= options.max_refined_error
    ):
        for swap_count, _ in enumerate(search.swap_rules(options.max_refined_size), start=1):
            report_step(1 - (1 - GROWTH_FRACTION) / math.sqrt(1 + swap_count))
    report_step(1.0)
    return ModelPath(search.solutions, search.select_size())
