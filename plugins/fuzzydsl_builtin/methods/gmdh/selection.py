"""The level-by-level search over factor subsets, with its selection and stopping rules."""

import math
from collections.abc import Callable, Sequence
from itertools import combinations
from typing import Literal, NamedTuple

import numpy as np

from fuzzydsl.plugin_api import Array, Indices

#: Maps (subsets, subset_size) factor indices to the external criterion of each subset.
SubsetScorer = Callable[[Indices], Array]
StopReason = Literal["none_kept", "no_better", "all_factors", "max_factors"]


class SearchLevel(NamedTuple):
    """The result of evaluating subsets of one size."""

    subset_size: int
    evaluated_count: int
    #: Whether every subset of this size was evaluated.
    is_exhaustive: bool
    #: (subsets, subset_size), in ascending order of `criteria`.
    kept_subsets: Indices
    criteria: Array

    @property
    def best_criterion(self) -> float:
        """The lowest criterion of the kept subsets."""
        return float(self.criteria[0])

    @property
    def mean_criterion(self) -> float:
        """The mean criterion of the kept subsets."""
        return float(self.criteria.mean())


class SelectionResult(NamedTuple):
    """The levels of a finished search, the best of them, and the reason for stopping."""

    levels: Sequence[SearchLevel]
    best_level: SearchLevel
    stop_reason: StopReason


class SubsetSearch(NamedTuple):
    """The limits of a search over subsets of `factor_count` factors."""

    factor_count: int
    #: The paper's F: the number of models that the first level keeps.
    freedom: int
    #: The largest number of subsets that a level evaluates exhaustively.
    max_subsets: int
    max_factors: int | None = None
    #: Whether later levels also keep at most F. This is an extension of the paper.
    limit_kept: bool = False
    #: The statistic of the criteria that must fall. The paper's `mean` keeps falling past the true size,
    #: because a growing share of the subsets contains the true factors.
    stopping: Literal["best", "mean"] = "mean"
    #: The fraction by which that statistic must fall.
    min_improvement: float = 0.0

    def run(self, score_subsets: SubsetScorer) -> SelectionResult:
        """Evaluate levels of increasing size with `score_subsets` until a stopping rule applies."""
        levels = [self._evaluate_level(None, score_subsets)]
        while (previous := levels[-1]).subset_size < min(
            self.factor_count, self.max_factors or self.factor_count
        ):
            levels.append(level := self._evaluate_level(previous, score_subsets))
            if not len(level.kept_subsets):
                return SelectionResult(levels, previous, "none_kept")
            before, after = (
                each.best_criterion if self.stopping == "best" else each.mean_criterion
                for each in (previous, level)
            )
            if before - after <= self.min_improvement * abs(before):  # The paper's condition (7).
                return SelectionResult(levels, previous, "no_better")
        return SelectionResult(
            levels, previous, "all_factors" if previous.subset_size == self.factor_count else "max_factors"
        )

    def _evaluate_level(self, previous: SearchLevel | None, score_subsets: SubsetScorer) -> SearchLevel:
        subset_size = previous.subset_size + 1 if previous else 1
        subset_count = math.comb(self.factor_count, subset_size)
        extensions = self._list_extensions(previous) if previous and subset_count > self.max_subsets else None
        subsets = np.array(
            extensions or list(combinations(range(self.factor_count), subset_size)), dtype=np.intp
        )
        criteria = score_subsets(subsets)
        ranking = np.argsort(criteria, kind="stable")
        if previous:  # The paper's condition (5).
            ranking = ranking[criteria[ranking] < previous.criteria.max()]
        if not previous or self.limit_kept:
            ranking = ranking[: self.freedom]
        return SearchLevel(
            subset_size, len(subsets), len(subsets) == subset_count, subsets[ranking], criteria[ranking]
        )

    def _list_extensions(self, previous: SearchLevel) -> list[tuple[int, ...]]:
        """Extend the F best subsets of `previous` by each factor, and further ones up to `max_subsets`."""
        extensions: dict[tuple[int, ...], None] = {}
        for rank, subset in enumerate(previous.kept_subsets.tolist()):
            if (
                rank >= self.freedom
                and len(extensions) + self.factor_count - previous.subset_size > self.max_subsets
            ):
                break
            extensions |= {
                tuple(sorted([*subset, factor])): None
                for factor in range(self.factor_count)
                if factor not in subset
            }
        return list(extensions)
