"""Recognise formulas that are linear in their variables."""

import math
from typing import NamedTuple

from fuzzydsl.plugin_api import (
    ArithmeticExpression,
    Formula,
    FunctionCall,
    NumberLiteral,
    UnaryMinus,
    VariableReference,
)


class LinearForm(NamedTuple):
    """`intercept + sum(coefficient * variable)`, with the `coefficients` keyed by variable name."""

    intercept: float
    coefficients: dict[str, float]

    def scale(self, factor: float) -> LinearForm:
        """Return this form multiplied by `factor`."""
        return LinearForm(
            factor * self.intercept,
            {name: factor * coefficient for name, coefficient in self.coefficients.items()},
        )

    def add(self, other: LinearForm) -> LinearForm:
        """Return the sum of this form and `other`."""
        sums = {
            name: self.coefficients.get(name, 0.0) + coefficient
            for name, coefficient in other.coefficients.items()
        }
        return LinearForm(self.intercept + other.intercept, self.coefficients | sums)


def to_linear_form(formula: Formula) -> LinearForm | None:
    """Return `formula` as a linear form, or None if it is nonlinear or a coefficient is not finite."""
    match formula:
        case NumberLiteral():
            return LinearForm(formula.value, {})
        case VariableReference():
            return LinearForm(0.0, {formula.name: 1.0})
        case FunctionCall():
            return LinearForm(math.pi, {}) if formula.function == "pi" else None
        case UnaryMinus():
            inner = to_linear_form(formula.operand)
            return inner and inner.scale(-1)
        case ArithmeticExpression():
            result = to_linear_form(formula.operands[0])
            for operator, operand in zip(formula.operators, formula.operands[1:], strict=True):
                other = result and to_linear_form(operand)
                result = result and other and _combine(result, operator, other)
            is_finite = result and all(map(math.isfinite, [result.intercept, *result.coefficients.values()]))
            return result if is_finite else None


def _combine(left: LinearForm, operator: str, right: LinearForm) -> LinearForm | None:
    if operator in "+-":
        return left.add(right.scale(-1) if operator == "-" else right)
    if right.coefficients:
        return right.scale(left.intercept) if operator == "*" and not left.coefficients else None
    if operator == "*":
        return left.scale(right.intercept)
    try:
        if operator == "/":
            coefficients = {
                name: coefficient / right.intercept for name, coefficient in left.coefficients.items()
            }
            return LinearForm(left.intercept / right.intercept, coefficients)
        return None if left.coefficients else LinearForm(math.pow(left.intercept, right.intercept), {})
    except ArithmeticError, ValueError:
        return None
