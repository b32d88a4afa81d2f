"""Detect rules that cannot fire for any inputs, including inputs outside their ranges."""

from collections.abc import Iterator

import numpy as np

from fuzzydsl.analysis.checking.axes import VariableAxis
from fuzzydsl.analysis.checking.interval_analysis import IntervalAnalysis
from fuzzydsl.analysis.checking.messages import format_endpoint, get_rule_location
from fuzzydsl.analysis.checking.regions import Region, intersect_regions, make_closed_region
from fuzzydsl.analysis.checking.space import Box, ConditionSpace
from fuzzydsl.analysis.checking.strength_expressions import (
    BoundEvaluator,
    DegreeBounds,
    MembershipLeaf,
    NormNode,
    StrengthExpression,
    collect_leaves,
)
from fuzzydsl.arrays import Array
from fuzzydsl.diagnostics import Diagnostic
from fuzzydsl.language.printer import print_condition
from fuzzydsl.model.rules import Clause
from fuzzydsl.model.structure import ConsequentRef

#: The rounding error of a t-norm with zero divisors, where its exact result is 0.
ZERO_TOLERANCE = 1e-14
SAMPLE_COUNT = 2000


def find_dead_rules(space: ConditionSpace) -> Iterator[Diagnostic]:
    """Yield a `never-fires` warning for each rule of `space` that cannot fire."""
    analyser, seen_indices = _DeadRuleAnalyser(space), set()
    for name, consequents in space.structure.consequents.items():
        for consequent, expression in zip(
            consequents, space.expression_builder.build_firing_expressions(name), strict=True
        ):
            if consequent.rule_index not in seen_indices and (
                cause := analyser.find_cause(consequent, expression)
            ):
                reason, help_text = cause
                message, location = (
                    f"this rule can never fire: {reason}",
                    get_rule_location(consequent.rule, consequent.rule_index),
                )
                yield Diagnostic(
                    "never-fires",
                    message,
                    consequent.rule.span,
                    help_text,
                    location,
                    "warning",
                    {"rule": consequent.rule_index},
                )
            seen_indices.add(consequent.rule_index)


class _DeadRuleAnalyser:
    def __init__(self, space: ConditionSpace) -> None:
        self._space, analysis = space, IntervalAnalysis(space.structure, space.tested_terms, in_range=False)
        self._intervals = {name: analysis.get_position_interval(name) for name in space.axes}
        self._domains: dict[str | int, Region] = {
            name: axis.domain if axis.variable.labels else make_closed_region(*self._intervals[name])
            for name, axis in space.axes.items()
        }

    def find_cause(self, consequent: ConsequentRef, expression: StrengthExpression) -> tuple[str, str] | None:
        """Return the reason and help text if `consequent` with strength `expression` never fires, or None."""
        if consequent.rule.weight == 0:
            return "its weight is 0", "give it a weight above 0, or remove it"
        if any(
            map(self._is_feasible, self._space.box_decomposer.decompose_level_set(expression))
        ) or self._has_firing_sample(expression):
            return None
        if self._can_fire_on_missing_value(expression):
            return None
        leaves = _collect_required_leaves(expression)
        for leaf in leaves:
            if not self._find_support(leaf) and not self._space.structure.is_missing_test(*leaf[:2]):
                return (
                    f"{_format_leaf(leaf)} {self._describe_empty_support(leaf)}",
                    f"correct the term `{leaf.term}`, or remove the rule",
                )
        for index, leaf in enumerate(leaves):
            for other_leaf in leaves[:index]:
                if other_leaf.variable == leaf.variable and not intersect_regions(
                    self._find_support(other_leaf), self._find_support(leaf)
                ):
                    return (
                        f"{_format_leaf(other_leaf)} and {_format_leaf(leaf)} never hold together",
                        "join them with `OR`, or remove one",
                    )
        return "its conditions never hold together strongly enough", "loosen a condition, or remove the rule"

    def _can_fire_on_missing_value(self, expression: StrengthExpression) -> bool:
        """Return whether `expression` may be positive where a variable that `IS MISSING` tests is missing."""
        structure, leaves = self._space.structure, collect_leaves(expression)

        def bound_leaf(leaf: MembershipLeaf, missing_name: str) -> DegreeBounds:
            axis, is_test = self._space.axes[leaf.variable], structure.is_missing_test(*leaf[:2])
            if leaf.variable != missing_name or (axis.variable.default is not None and not is_test):
                return np.zeros(1), np.ones(1)
            degree = axis.apply_modifiers(leaf, np.array([float(is_test)]))
            return degree, degree

        return any(
            BoundEvaluator({leaf: bound_leaf(leaf, name) for leaf in leaves}, 1).compute_bound(
                expression, upper=True
            )[0]
            > 0
            for name in structure.missing_tests.keys() & {leaf.variable for leaf in leaves}
        )

    def _is_feasible(self, box: Box) -> bool:
        return all(intersect_regions(region, self._domains.get(key, region)) for key, region in box.items())

    def _find_support(self, leaf: MembershipLeaf) -> Region:
        return intersect_regions(
            self._space.axes[leaf.variable].find_level_set(leaf), self._domains[leaf.variable]
        )

    def _describe_empty_support(self, leaf: MembershipLeaf) -> str:
        axis, (low, high) = self._space.axes[leaf.variable], self._intervals[leaf.variable]
        if axis.variable.labels or not np.isfinite([low, high]).all():
            return "never holds"
        return f"does not hold from {format_endpoint(axis, low)} to {format_endpoint(axis, high)}"

    def _has_firing_sample(self, expression: StrengthExpression) -> bool:
        """Test `expression` at sampled points: with zero divisors, it can be positive outside every box."""
        leaves = collect_leaves(expression)
        axes = {leaf.variable: self._space.axes[leaf.variable] for leaf in leaves}
        points = {
            name: self._sample_positions(
                axis, [other_leaf for other_leaf in leaves if other_leaf.variable == name]
            )
            for name, axis in axes.items()
        }
        return bool(
            (
                self._space.make_bound_evaluator(leaves, points, points).compute_bound(expression, upper=True)
                > ZERO_TOLERANCE
            ).any()
        )

    def _sample_positions(self, axis: VariableAxis, leaves: list[MembershipLeaf]) -> Array:
        """Sample positions on `axis`, mostly at the maxima of the `leaves` and of their sum."""
        name = axis.variable.name
        limits = axis.finite_range if axis.variable.labels else axis.make_finite(*self._intervals[name])
        x = np.concatenate(
            [np.linspace(*limits, SAMPLE_COUNT), [axis.find_maximum(leaf, limits)[0] for leaf in leaves]]
        )
        degrees = np.array([axis.compute_degrees(leaf, x) for leaf in leaves])
        peak_positions = x[[degrees.sum(axis=0).argmax(), *degrees.argmax(axis=1)]]
        rng = np.random.default_rng(list(self._space.axes).index(name))
        return np.concatenate(
            [
                peak_positions[:1],
                rng.choice(np.concatenate([x, np.resize(peak_positions, 2 * SAMPLE_COUNT)]), SAMPLE_COUNT),
            ]
        )


def _collect_required_leaves(expression: StrengthExpression) -> list[MembershipLeaf]:
    """Return the leaves that must all be positive for `expression` to be positive."""
    if isinstance(expression, NormNode) and expression.is_conjunction:
        return [leaf for operand in expression.operands for leaf in _collect_required_leaves(operand)]
    return [expression] if isinstance(expression, MembershipLeaf) else []


def _format_leaf(leaf: MembershipLeaf) -> str:
    return f"`{print_condition(Clause(variable=leaf.variable, term=leaf.term, modifiers=leaf.modifiers))}`"
