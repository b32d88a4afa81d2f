"""Address, enumerate and replace the tunable numbers of a rule base."""

from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from fuzzydsl.model.formulas import (
    ArithmeticExpression,
    Formula,
    FunctionCall,
    NumberLiteral,
    get_operands,
    normalise_signs,
    replace_operands,
)
from fuzzydsl.model.rulebase import RuleBase, Statement
from fuzzydsl.model.rules import And, Assignment, Clause, Rule, get_conjuncts
from fuzzydsl.model.structure import ResolvedRuleBase
from fuzzydsl.model.variables import Term, Variable

#: One of ("shape", variable, term, index), ("weight", rule), ("relaxed", rule, conjunct),
#: ("score", rule, conclusion),
#: ("formula", variable, term, *operands) and ("assignment", rule, conclusion, *operands),
#: where `operands` is the path of operand indices from the formula's root to a literal.
ParameterAddress = tuple[str | int, ...]
ParameterKind = Literal["terms", "weights", "relaxed", "constants"]


class TunableParameter(NamedTuple):
    """The `address`, `kind` and current `value` of a tunable number."""

    address: ParameterAddress
    kind: ParameterKind
    value: float


def iter_parameters(structure: ResolvedRuleBase) -> Iterator[TunableParameter]:
    """Yield every tunable parameter of `structure`, those of terms first.

    Literals in a `LET` formula are part of a definition, and are excluded.
    """
    for (name, _), term in structure.terms.items():
        if term.formula:
            yield from _iter_constants(term.formula, ("formula", name, term.name))
        elif term.shape:
            kind: ParameterKind = (
                "constants" if name in structure.consequents and structure.is_value_term(term) else "terms"
            )
            for index, value in enumerate(term.shape.parameters):
                yield TunableParameter(("shape", name, term.name, index), kind, value)
    for rule_index, rule in enumerate(structure.rules):
        yield TunableParameter(("weight", rule_index), "weights", rule.weight)
        for index, conjunct in enumerate(get_conjuncts(rule.condition)):
            if isinstance(conjunct, Clause) and conjunct.relaxed is not None:
                yield TunableParameter(("relaxed", rule_index, index), "relaxed", conjunct.relaxed)
        for conclusion_index, conclusion in enumerate(rule.conclusions):
            if isinstance(conclusion, Assignment):
                yield from _iter_constants(conclusion.formula, ("assignment", rule_index, conclusion_index))
            elif conclusion.points is not None:
                yield TunableParameter(
                    ("score", rule_index, conclusion_index), "constants", conclusion.points
                )


def replace_parameters(base: RuleBase, values: Mapping[ParameterAddress, float]) -> RuleBase:
    """Return `base` with the parameters in `values` replaced, preserving comments and order."""
    statements: list[Statement] = []
    rule_index = 0
    for statement in base.statements:
        if isinstance(statement, Variable):
            statement = _update_variable(statement, values)
        elif isinstance(statement, Rule):
            statement, rule_index = _update_rule(statement, rule_index, values), rule_index + 1
        statements.append(statement)
    return base.copy_with(statements=tuple(statements))


def _iter_constants(formula: Formula, address: ParameterAddress) -> Iterator[TunableParameter]:
    if isinstance(formula, NumberLiteral):
        yield TunableParameter(address, "constants", formula.value)
    # An exponent, a lag length or the position of a curve's point is structural, and is not tuned.
    is_curve = isinstance(formula, FunctionCall) and formula.is_curve
    is_power = isinstance(formula, ArithmeticExpression) and formula.operators == ("^",)
    is_history = isinstance(formula, FunctionCall) and formula.is_history_function
    for index, operand in enumerate(() if is_history else get_operands(formula)[: 1 if is_power else None]):
        if not (is_curve and index % 2):
            yield from _iter_constants(operand, (*address, index))


def _update_variable(variable: Variable, values: Mapping[ParameterAddress, float]) -> Variable:
    terms = tuple(_update_term(variable.name, term, values) for term in variable.terms)
    is_partition_unchanged = terms[: variable.even_term_count] == variable.terms[: variable.even_term_count]
    return variable.copy_with(
        terms=terms, even_term_count=variable.even_term_count if is_partition_unchanged else 0
    )


def _update_term(name: str, term: Term, values: Mapping[ParameterAddress, float]) -> Term:
    if term.formula:
        return term.copy_with(formula=_update_formula(term.formula, ("formula", name, term.name), values))
    assert term.shape
    parameters = (
        values.get(("shape", name, term.name, i), value) for i, value in enumerate(term.shape.parameters)
    )
    return term.copy_with(shape=term.shape.copy_with(parameters=tuple(map(float, parameters))))


def _update_rule(rule: Rule, rule_index: int, values: Mapping[ParameterAddress, float]) -> Rule:
    changes: dict[str, object] = {}
    conjuncts = list(get_conjuncts(rule.condition))
    for index, conjunct in enumerate(conjuncts):
        if ("relaxed", rule_index, index) in values:
            conjuncts[index] = conjunct.copy_with(relaxed=float(values["relaxed", rule_index, index]))
            changes["condition"] = (
                rule.condition.copy_with(operands=tuple(conjuncts))
                if isinstance(rule.condition, And)
                else conjuncts[0]
            )
    conclusions = list(rule.conclusions)
    for conclusion_index, conclusion in enumerate(conclusions):
        if isinstance(conclusion, Assignment):
            formula = _update_formula(
                conclusion.formula, ("assignment", rule_index, conclusion_index), values
            )
            if formula is not conclusion.formula:
                conclusions[conclusion_index] = _normalise_operator(conclusion.copy_with(formula=formula))
                changes["conclusions"] = tuple(conclusions)
        elif (points := values.get(("score", rule_index, conclusion_index))) is not None:
            conclusions[conclusion_index] = conclusion.copy_with(points=float(points))
            changes["conclusions"] = tuple(conclusions)
    if ("weight", rule_index) in values:
        changes["weight"] = float(values["weight", rule_index])
    return rule.copy_with(**changes) if changes else rule


def _normalise_operator(assignment: Assignment) -> Assignment:
    """Return `assignment` with `+= -2` rewritten as `-= 2`, and `-= -2` as `+= 2`."""
    amount = assignment.formula
    if assignment.operator == "=" or not isinstance(amount, NumberLiteral) or amount.value >= 0:
        return assignment
    operator = "-=" if assignment.operator == "+=" else "+="
    return assignment.copy_with(operator=operator, formula=amount.copy_with(value=-amount.value))


def _update_formula(
    formula: Formula, address: ParameterAddress, values: Mapping[ParameterAddress, float]
) -> Formula:
    if isinstance(formula, NumberLiteral):
        return formula.copy_with(value=float(values[address])) if address in values else formula
    operands = tuple(
        _update_formula(operand, (*address, i), values) for i, operand in enumerate(get_operands(formula))
    )
    updated = replace_operands(formula, operands)
    return formula if updated is formula else normalise_signs(updated)
