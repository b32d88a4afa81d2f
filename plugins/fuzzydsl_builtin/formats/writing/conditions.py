"""Convert and print conditions in the forms that the other tools support."""

from collections.abc import Callable, Iterator

from fuzzydsl.plugin_api import NOT, And, Clause, Condition, Not, Or
from fuzzydsl_builtin.formats.name_tables import DUAL_SNORMS
from fuzzydsl_builtin.formats.writing.context import ExportContext, ExportRule


def to_negation_normal_form(export: ExportContext, rule: ExportRule) -> Condition:
    """Return the condition of `rule` with each NOT moved onto a clause.

    De Morgan's laws allow that only if the norms of its block in `export` are dual.
    """
    tnorm, snorm = (export.structure.get_operator(node_type, rule.block) for node_type in ("tnorm", "snorm"))
    is_dual = (
        DUAL_SNORMS.get(tnorm.operator.name) == snorm.operator.name and tnorm.parameters == snorm.parameters
    )

    def push_negation(condition: Condition, is_negated: bool) -> Condition:
        if isinstance(condition, Clause):
            modifiers = (NOT,) * is_negated + condition.modifiers
            return condition.copy_with(modifiers=modifiers[2:] if modifiers[:2] == (NOT, NOT) else modifiers)
        if isinstance(condition, Not):
            return push_negation(condition.operand, not is_negated)
        if is_negated and not is_dual:
            feature = f"NOT before parentheses, under `{tnorm.operator.name}` with `{snorm.operator.name}`"
            raise export.make_unsupported_error(feature, condition.span, "put a NOT on each condition inside")
        node_type = And if isinstance(condition, And) != is_negated else Or
        operands = [push_negation(operand, is_negated) for operand in condition.operands]
        flattened = [
            inner for part in operands for inner in (part.operands if isinstance(part, node_type) else [part])
        ]
        return node_type(operands=tuple(flattened), span=condition.span)

    return push_negation(rule.condition, False)


def print_condition(
    condition: Condition, format_clause: Callable[[Clause], str], convert_case: Callable[[str], str]
) -> str:
    """Return `condition` with clauses printed by `format_clause` and keywords by `convert_case`.

    Every compound operand is parenthesised, since the tools differ in operator precedence.
    """
    if isinstance(condition, Clause):
        return format_clause(condition)
    if isinstance(condition, Not):
        return f"{convert_case('not')} ({print_condition(condition.operand, format_clause, convert_case)})"
    parts = [
        (print_condition(operand, format_clause, convert_case), isinstance(operand, Clause))
        for operand in condition.operands
    ]
    separator = convert_case(" and " if isinstance(condition, And) else " or ")
    return separator.join(text if is_clause else f"({text})" for text, is_clause in parts)


def iter_norm_kinds(condition: Condition) -> Iterator[str]:
    """Yield "tnorm" or "snorm" for each AND or OR in `condition`."""
    if isinstance(condition, Not):
        yield from iter_norm_kinds(condition.operand)
    elif not isinstance(condition, Clause):
        yield "tnorm" if isinstance(condition, And) else "snorm"
        for operand in condition.operands:
            yield from iter_norm_kinds(operand)
