"""Find inputs at which two rules fire fully and conclude different labels with equal support."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce
from itertools import islice
from operator import and_, or_

import numpy as np

from fuzzydsl.analysis.checking.examples import ExampleFinder
from fuzzydsl.analysis.checking.input_search import find_central_value
from fuzzydsl.analysis.checking.messages import format_assignments, format_rule_reference, get_rule_location
from fuzzydsl.analysis.checking.regions import (
    Region,
    find_shortest_decimal,
    intersect_regions,
    iter_intervals,
)
from fuzzydsl.analysis.checking.score_ties import find_score_ties
from fuzzydsl.analysis.checking.space import ConditionSpace
from fuzzydsl.analysis.checking.strength_expressions import NormNode, collect_leaves
from fuzzydsl.analysis.linguistic_approximation import DecodedValue
from fuzzydsl.analysis.operators import selects_learned_score
from fuzzydsl.arrays import Array, Mask
from fuzzydsl.diagnostics import Diagnostic
from fuzzydsl.engine import TIE_TOLERANCE
from fuzzydsl.language.printer import print_condition
from fuzzydsl.model.rules import NOT, Clause, Condition, Not, get_conjuncts, make_conjunction
from fuzzydsl.model.structure import ConsequentRef

#: The diagnostics for each variable, and the overlapping pairs of boxes that are tested for them.
MAX_TIES, MAX_PAIRS = 5, 100
#: The random points of each overlap that are tested, since a stronger rule may decide part of it.
SAMPLE_COUNT = 32

type RuleOverlap = tuple[ConsequentRef, ConsequentRef, dict[str, Region]]


def find_label_ties(space: ConditionSpace) -> Iterator[Diagnostic]:
    """Yield a `label-tie` error for each pair of rules that is confirmed to tie, up to `MAX_TIES`."""
    structure = space.structure
    for name in structure.consequents:
        variable = structure.variables[name]
        # A private variable that is chained by activation passes on every label's support.
        has_winner = variable.role == "output" or structure.get_keyword_setting("chaining", name) == "value"
        if not variable.labels or not has_winner:
            continue
        if structure.uses_points(name):
            yield from find_score_ties(space, name)
            continue
        ties = _TieSearch(space, name).find_ties()
        if selects_learned_score(structure, name):
            # Two scores saturate together only far from the training rows, and the author wrote neither rule.
            help_text = "do not rely on the model for such inputs, or add rows like them and fit it again"
            yield from (replace(tie, severity="note", help=help_text) for tie in islice(ties, 1))
        else:
            yield from islice(ties, MAX_TIES)


class _TieSearch:
    def __init__(self, space: ConditionSpace, name: str) -> None:
        self._space, self._name = space, name
        self._labels = space.structure.variables[name].labels
        self._supports = [space.expression_builder.get_activation(name, label) for label in self._labels]
        self._leaves = collect_leaves(NormNode(np.maximum, tuple(self._supports), False))
        self._names = list(dict.fromkeys(word.variable for word in self._leaves))
        self._finder = ExampleFinder(space, self._names)
        self._rng = np.random.default_rng(0)

    def find_ties(self) -> Iterator[Diagnostic]:
        reported_pairs = set()
        for first, second, box in islice(self._find_overlaps(), MAX_PAIRS):
            if (first.rule_index, second.rule_index) in reported_pairs:
                continue
            is_tied = partial(self._is_tied, [_get_label(first), _get_label(second)])
            points = self._sample_box(box)
            for point in points[is_tied(points)][:1].tolist():
                example = self._finder.find_example(box, dict(zip(self._names, point, strict=True)), is_tied)
                if example is not None:
                    reported_pairs.add((first.rule_index, second.rule_index))
                    yield self._make_diagnostic(first, second, example)

    def _find_overlaps(self) -> Iterator[RuleOverlap]:
        """Yield two rules with different labels, and a box in which both conditions have the degree 1."""
        space = self._space
        entries = [
            (entry, box)
            for entry in space.structure.consequents[self._name]
            if entry.rule.weight > 0
            for rule_box in space.box_decomposer.decompose_level_set(
                space.expression_builder.build_condition(entry), 1.0
            )
            if (box := self._clip_box({k: v for k, v in rule_box.items() if isinstance(k, str)})) is not None
        ]
        # A set of entries is an integer with one bit for each, which avoids comparing all pairs.
        by_label: dict[str, int] = defaultdict(int)
        by_region: dict[str, dict[Region, int]] = {name: defaultdict(int) for name in self._names}
        for index, (entry, box) in enumerate(entries):
            by_label[_get_label(entry)] |= 1 << index
            for name, regions in by_region.items():
                regions[box[name]] |= 1 << index
        intersecting = {
            (name, region): reduce(
                or_, (bits for other, bits in regions.items() if intersect_regions(region, other))
            )
            for name, regions in by_region.items()
            for region in regions
        }
        for index, (entry, box) in enumerate(entries):
            preceding_mask = ((1 << index) - 1) & ~by_label[_get_label(entry)]
            candidates = reduce(and_, map(intersecting.__getitem__, box.items()), preceding_mask)
            while candidates:
                lowest_bit = candidates & -candidates
                candidates ^= lowest_bit
                other, other_box = entries[lowest_bit.bit_length() - 1]
                yield other, entry, {name: intersect_regions(box[name], other_box[name]) for name in box}

    def _clip_box(self, box: dict[str, Region]) -> dict[str, Region] | None:
        """Return `box` with a region for every tested variable, within its domain, or None if it is empty."""
        domains = {name: self._space.axes[name].domain for name in self._names}
        clipped = {name: intersect_regions(box.get(name, domain), domain) for name, domain in domains.items()}
        return clipped if all(clipped.values()) else None

    def _sample_box(self, box: dict[str, Region]) -> Array:
        """Return a central point of `box` and `SAMPLE_COUNT` random ones, shaped (points, variables)."""
        points = np.empty((1 + SAMPLE_COUNT, len(self._names)))
        for column, name in enumerate(self._names):
            axis = self._space.axes[name]
            intervals = [axis.make_finite(*interval) for interval in iter_intervals(box[name])]
            low, high = intervals[0]
            # The degree rounds to 1 within a few ulps of a peak, which is the natural example.
            is_peak = high - low < 1e-6 * (axis.finite_range[1] - axis.finite_range[0])
            points[0, column] = find_shortest_decimal(low, high) if is_peak else find_central_value(low, high)
            points[1:, column] = self._rng.uniform(*self._rng.choice(intervals, SAMPLE_COUNT).T)
            if axis.variable.labels:
                points[:, column] = np.floor(points[:, column])
        return points

    def _is_tied(self, labels: Sequence[str], points: Array) -> Mask:
        """Return whether both `labels` have the greatest support at each of `points`."""
        columns = dict(zip(self._names, points.T, strict=True))
        evaluator = self._space.make_bound_evaluator(self._leaves, columns, columns)
        supports = np.array([evaluator.compute_bound(support, upper=True) for support in self._supports])
        min_support = supports[[self._labels.index(label) for label in labels]].min(axis=0)
        is_tied = (min_support > 0) & (min_support >= supports.max(axis=0) * (1 - TIE_TOLERANCE))
        return np.broadcast_to(is_tied, len(points))

    def _make_diagnostic(
        self, first: ConsequentRef, second: ConsequentRef, example: dict[str, DecodedValue]
    ) -> Diagnostic:
        labels = [_get_label(first), _get_label(second)]
        message = (
            f"`{labels[0]}` and `{labels[1]}` tie for `{self._name}`: this rule and "
            f"{format_rule_reference(first.rule, first.rule_index)} both fire fully, "
            "so the order of `ONE OF` decides"
        )
        suggestions = [
            f"add `AND {print_condition(guard)}` to {format_rule_reference(loser.rule, loser.rule_index)}"
            f" so that `{_get_label(winner)}` wins"
            for winner, loser in [(second, first), (first, second)]
            if (guard := _make_guard(winner, loser))
        ]
        help_text = ", or ".join(suggestions) or "remove one of the rules, or lower its weight using `WITH`"
        if example and all(self._space.axes[name].variable.role == "input" for name in example):
            help_text = f"try {format_assignments(example)}; {help_text}"
        details = {"output": self._name, "labels": labels, "example": example, "rule": second.rule_index}
        location = get_rule_location(second.rule, second.rule_index)
        return Diagnostic("label-tie", message, second.rule.span, help_text, location, details=details)


def _get_label(entry: ConsequentRef) -> str:
    assert isinstance(entry.conclusion, Clause)
    return entry.conclusion.term


def _make_guard(winner: ConsequentRef, loser: ConsequentRef) -> Condition | None:
    """Return the condition that stops `loser` where `winner` fires, or None if it would never fire again."""
    loser_conjuncts = get_conjuncts(loser.rule.condition)
    condition = make_conjunction(
        *(part for part in get_conjuncts(winner.rule.condition) if part not in loser_conjuncts)
    )
    if not isinstance(condition, Clause):
        return condition and Not(operand=condition)
    is_negated = condition.modifiers[:1] == (NOT,)
    modifiers = condition.modifiers[1:] if is_negated else (NOT, *condition.modifiers)
    return condition.copy_with(modifiers=modifiers, relaxed=None)
