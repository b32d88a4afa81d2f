"""Firing strengths as expression trees of monotone functions, bounded from the bounds of their leaves."""

from collections.abc import Callable, Mapping
from functools import cache, reduce
from typing import NamedTuple

import numpy as np

from fuzzydsl.analysis.operators import NormFunction, has_log_space_fallback
from fuzzydsl.arrays import Array
from fuzzydsl.engine import is_equivalent, make_norm_function
from fuzzydsl.model.rules import And, Clause, Condition, Modifiers, Not, Rule, get_conjuncts
from fuzzydsl.model.structure import ConsequentRef, ResolvedRuleBase


class MembershipLeaf(NamedTuple):
    """The degree of `variable IS modifiers term`."""

    variable: str
    term: str
    modifiers: Modifiers = ()


class NormNode(NamedTuple):
    """The `operands` combined by `norm`: a t-norm if `is_conjunction`, and otherwise an s-norm."""

    norm: NormFunction
    operands: tuple[StrengthExpression, ...]
    is_conjunction: bool


class MonotoneUnaryNode(NamedTuple):
    """A `function` of one `operand` that is non-decreasing if `is_increasing`, and else non-increasing."""

    function: Callable[[Array], Array]
    operand: StrengthExpression
    is_increasing: bool


type StrengthExpression = MembershipLeaf | NormNode | MonotoneUnaryNode
DegreeBounds = tuple[Array, Array]

#: A constant that represents a softmax probability, of which checks need only that it is neither 0 nor 1.
_INTERIOR_DEGREE = MonotoneUnaryNode(lambda degrees: degrees / 2, NormNode(np.minimum, (), True), True)


class StrengthExpressionBuilder:
    """A builder of the expressions of `structure`. A term chained by activation expands to its rules."""

    def __init__(self, structure: ResolvedRuleBase) -> None:
        self._structure = structure
        self._activation_chained_names = {
            name
            for name in structure.consequents
            if structure.get_keyword_setting("chaining", name) == "activation"
        }
        self._activations: dict[tuple[str, str], StrengthExpression] = {}
        self._firing_expressions: dict[tuple[int, bool], StrengthExpression] = {}
        self._conjunct_expressions: dict[int, tuple[StrengthExpression, ...]] = {}

    def build_condition(self, consequent: ConsequentRef) -> StrengthExpression:
        """Return the degree of the condition of `consequent`, without the rule's weight."""
        return NormNode(
            make_norm_function(self._structure.get_operator("tnorm", consequent.block)),
            self._build_conjuncts(consequent),
            True,
        )

    def build_firing_expressions(self, name: str) -> list[StrengthExpression]:
        """Return, for each rule of `name`, an expression that is positive where the engine fires it."""
        has_fallback, consequents = (
            has_log_space_fallback(self._structure, name),
            self._structure.consequents[name],
        )
        for consequent in consequents:
            if (consequent.rule_index, has_fallback) not in self._firing_expressions:
                expression = (
                    self._build_log_space_condition(consequent)
                    if has_fallback
                    else self.build_condition(consequent)
                )
                self._firing_expressions[consequent.rule_index, has_fallback] = expression
        return [self._firing_expressions[consequent.rule_index, has_fallback] for consequent in consequents]

    def apply_implication(
        self, consequent: ConsequentRef, expression: StrengthExpression, height: float
    ) -> StrengthExpression:
        """Return an expression that is positive where the implied set of `consequent` is not empty.

        `expression` is the rule's strength and `height` that of its set. An implication with zero divisors
        can give an empty set at a positive strength.
        """
        implied_height = _bind_constant(
            make_norm_function(self._structure.get_operator("implication", consequent.block)), height
        )
        return (
            expression
            if _is_positive_near_zero(implied_height)
            else MonotoneUnaryNode(implied_height, _apply_weight(expression, consequent.rule), True)
        )

    def _build_log_space_condition(self, consequent: ConsequentRef) -> StrengthExpression:
        tnorm = self._structure.get_operator("tnorm", consequent.block)
        if not (is_equivalent(tnorm, np.multiply) or is_equivalent(tnorm, np.minimum)):
            return self.build_condition(consequent)
        operands = (
            operand for operand in self._build_conjuncts(consequent) if not self._has_logarithm(operand)
        )
        return NormNode(np.minimum, tuple(operands), True)

    def _has_logarithm(self, expression: StrengthExpression) -> bool:
        term = (
            self._structure.terms.get(expression[:2])
            if isinstance(expression, MembershipLeaf) and not expression.modifiers
            else None
        )
        if term is None or term.shape is None or term.height != 1:
            return False
        return self._structure.registry["membership"][term.shape.name].facts.logarithm is not None

    def _build_conjuncts(self, consequent: ConsequentRef) -> tuple[StrengthExpression, ...]:
        if consequent.rule_index not in self._conjunct_expressions:
            self._conjunct_expressions[consequent.rule_index] = tuple(
                self._build_expression(conjunct, consequent.block)
                for conjunct in get_conjuncts(consequent.rule.condition)
            )
        return self._conjunct_expressions[consequent.rule_index]

    def _build_expression(self, condition: Condition, block: str | None) -> StrengthExpression:
        if type(condition) is Clause:
            expression = self._build_clause(condition)
            if condition.relaxed is None:
                return expression
            snorm = make_norm_function(self._structure.get_operator("snorm", block))
            return MonotoneUnaryNode(_bind_constant(snorm, condition.relaxed), expression, True)
        if isinstance(condition, Not):
            return MonotoneUnaryNode(
                self._structure.get_operator("negation", None).apply,
                self._build_expression(condition.operand, block),
                False,
            )
        assert not isinstance(condition, Clause)
        is_conjunction = isinstance(condition, And)
        norm = make_norm_function(self._structure.get_operator("tnorm" if is_conjunction else "snorm", block))
        return NormNode(
            norm,
            tuple(self._build_expression(operand, block) for operand in condition.operands),
            is_conjunction,
        )

    def _build_clause(self, clause: Clause) -> StrengthExpression:
        if clause.variable not in self._activation_chained_names:
            return MembershipLeaf(clause.variable, clause.term, clause.modifiers)
        expression = self.get_activation(clause.variable, clause.term)
        for hedge in self._structure.get_hedges(clause.modifiers):
            at_zero, at_one = hedge.apply(np.array([0.0, 1.0]))
            expression = MonotoneUnaryNode(hedge.apply, expression, bool(at_zero <= at_one))
        return expression

    def get_activation(self, name: str, term: str) -> StrengthExpression:
        """Return the aggregated strength of the rules that conclude `name IS term`."""
        if self._structure.uses_points(name):
            return _INTERIOR_DEGREE
        if (name, term) not in self._activations:
            operands = (
                _apply_weight(self.build_condition(consequent), consequent.rule)
                for consequent in self._structure.consequents[name]
                if isinstance(c := consequent.conclusion, Clause) and c.term == term and not c.modifiers
            )
            aggregation = make_norm_function(self._structure.get_operator("aggregation", name))
            self._activations[name, term] = NormNode(aggregation, tuple(operands), False)
        return self._activations[name, term]


def collect_leaves(expression: StrengthExpression) -> list[MembershipLeaf]:
    """Return the distinct leaves of `expression` in depth-first order."""
    leaves: dict[MembershipLeaf, None] = {}
    stack, visited_ids = [expression], set()
    while stack:
        node = stack.pop()
        if isinstance(node, MembershipLeaf):
            leaves[node] = None
        elif id(node) not in visited_ids:
            visited_ids.add(id(node))
            stack += node.operands[::-1] if isinstance(node, NormNode) else [node.operand]
    return list(leaves)


class BoundEvaluator:
    """An evaluator of the bounds of expressions on `box_count` boxes, given their `leaf_bounds`."""

    def __init__(self, leaf_bounds: Mapping[MembershipLeaf, DegreeBounds], box_count: int) -> None:
        self._leaf_bounds, self._box_count = leaf_bounds, box_count
        self._cache: dict[tuple[int, bool], Array] = {}
        #: For the lower and the upper bound, the leaves for which it is 0 on every box.
        self._zero_leaves = [
            {leaf for leaf, bounds in leaf_bounds.items() if not bounds[side].any()} for side in (0, 1)
        ]

    def compute_bound(self, expression: StrengthExpression, upper: bool) -> Array:
        """Return the `upper` or else the lower bound of `expression`, shaped (box_count,)."""
        if isinstance(expression, MembershipLeaf):
            return self._leaf_bounds[expression][upper]
        if (id(expression), upper) not in self._cache:
            self._cache[id(expression), upper] = (
                self._bound_norm(expression, upper)
                if isinstance(expression, NormNode)
                else expression.function(
                    self.compute_bound(expression.operand, upper == expression.is_increasing)
                )
            )
        return self._cache[id(expression), upper]

    def _bound_norm(self, node: NormNode, upper: bool) -> Array:
        if not node.operands:
            return np.full(self._box_count, float(node.is_conjunction))
        if node.is_conjunction and any(
            type(operand) is MembershipLeaf and operand in self._zero_leaves[upper]
            for operand in node.operands
        ):
            return np.zeros(self._box_count)
        return reduce(node.norm, (self.compute_bound(operand, upper) for operand in node.operands))


@cache
def _bind_constant(norm: NormFunction, constant: float) -> Callable[[Array], Array]:
    return lambda degrees: norm(np.full_like(degrees, constant), degrees)


@cache
def _is_positive_near_zero(function: Callable[[Array], Array]) -> bool:
    return bool(function(np.array([1e-12]))[0] > 0)


def _apply_weight(expression: StrengthExpression, rule: Rule) -> StrengthExpression:
    return (
        expression
        if rule.weight == 1
        else MonotoneUnaryNode(_bind_constant(np.multiply, rule.weight), expression, True)
    )
