"""The tree transformer: rebuild a syntax tree with some of its nodes replaced or removed."""

from collections.abc import Callable, Container
from functools import cache
from types import UnionType
from typing import Any, get_args, overload

from fuzzydsl.model.formulas import (
    ArithmeticExpression,
    FunctionCall,
    NumberLiteral,
    UnaryMinus,
    VariableReference,
)
from fuzzydsl.model.nodes import SyntaxNode, are_identical
from fuzzydsl.model.rulebase import RuleBase
from fuzzydsl.model.rules import And, Assignment, Not, Or, Rule
from fuzzydsl.model.variables import Term, Variable

#: The fields that the transformer descends into. Every other node type is a leaf.
_CHILD_FIELDS: dict[type[SyntaxNode], tuple[str, ...]] = {
    RuleBase: ("statements",),
    Variable: ("terms", "formula"),
    Term: ("formula",),
    Rule: ("condition", "conclusions"),
    Assignment: ("formula",),
    Not: ("operand",),
    And: ("operands",),
    Or: ("operands",),
    UnaryMinus: ("operand",),
    ArithmeticExpression: ("operands",),
    FunctionCall: ("operands",),
}
_FORMULA_TYPES = frozenset({NumberLiteral, VariableReference, UnaryMinus, ArithmeticExpression, FunctionCall})


@overload
def transform_nodes[Root: SyntaxNode, Match: SyntaxNode](
    root: Root, node_type: type[Match] | UnionType, replace: Callable[[Match], SyntaxNode]
) -> Root: ...
@overload
def transform_nodes[Root: SyntaxNode, Match: SyntaxNode](
    root: Root, node_type: type[Match] | UnionType, replace: Callable[[Match], SyntaxNode | None]
) -> Root | None: ...
def transform_nodes(
    root: SyntaxNode, node_type: Any, replace: Callable[[Any], SyntaxNode | None]
) -> SyntaxNode | None:
    """Return `root` with each node of `node_type`, a class or a union, replaced by `replace(node)`.

    Statements, terms, conditions, conclusions and formulas are visited in pre-order.
    If `replace` returns its argument, that node's children are visited; any other result is final.
    Unchanged subtrees are shared, not copied.

    If `replace` returns None for a statement, term, condition or conclusion, the node is removed. So is a
    `Not`, `And` or `Or` left without operands, and a rule left without conclusions. An `And` or `Or` with
    one operand left becomes that operand.
    """
    matched_types, child_fields = _plan_traversal(node_type)

    def visit(node: SyntaxNode) -> SyntaxNode | None:
        if type(node) in matched_types and (replacement := replace(node)) is not node:
            return replacement
        changes: dict[str, Any] = {}
        for field in child_fields.get(type(node), ()):
            old = getattr(node, field)
            if type(old) is tuple:
                children = [visit(child) for child in old]
                if not are_identical(children, old):
                    changes[field] = tuple(child for child in children if child is not None)
            elif old is not None and (new := visit(old)) is not old:
                changes[field] = new
        return _collapse_node(node.copy_with(**changes)) if changes else node

    return visit(root)


def convert_to_inputs(base: RuleBase, names: Container[str]) -> RuleBase:
    """Return `base` with the variables in `names` declared as inputs, without their formulas."""
    return transform_nodes(base, Variable, lambda v: v.to_input() if v.name in names else v)


@cache
def _plan_traversal(
    node_type: Any,
) -> tuple[frozenset[type[SyntaxNode]], dict[type[SyntaxNode], tuple[str, ...]]]:
    """Return the classes in `node_type`, and the child fields that can contain one of them."""
    matched_types = frozenset(get_args(node_type) or [node_type])
    skipped_field = None if matched_types & _FORMULA_TYPES else "formula"
    return matched_types, {
        parent: tuple(field for field in fields if field != skipped_field)
        for parent, fields in _CHILD_FIELDS.items()
    }


def _collapse_node(node: SyntaxNode) -> SyntaxNode | None:
    """Return what remains of `node` after some of its children were removed."""
    match node:
        case Rule(conclusions=()) | Not(operand=None) | And(operands=()) | Or(operands=()):
            return None
        case And(operands=(operand,)) | Or(operands=(operand,)):
            return operand
    return node
