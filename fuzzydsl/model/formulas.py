"""Formulas: the right-hand sides of `LET`, of `y = ...` and of `formula(...)`."""

from collections.abc import Iterator, Mapping
from typing import Literal

from fuzzydsl.model.nodes import SyntaxNode

#: Functions that read earlier rows. They and `curve` are built into the language; all others are plugins.
HISTORY_FUNCTIONS = ("lag", "change", "growth")
CURVE_FUNCTION = "curve"


class NumberLiteral(SyntaxNode):
    """The constant `value` in a formula."""

    value: float


class VariableReference(SyntaxNode):
    """The value of the variable `name` in a formula."""

    name: str


class UnaryMinus(SyntaxNode):
    """The arithmetic negation of the formula `operand`."""

    operand: Formula


class ArithmeticExpression(SyntaxNode):
    """The `operands`, joined left to right by `operators` of equal precedence.

    The node is flat, so a long sum does not deepen the tree.
    """

    operators: tuple[Literal["+", "-", "*", "/", "^"], ...]
    operands: tuple[Formula, ...]


class FunctionCall(SyntaxNode):
    """The call of `function` on the formulas `operands`."""

    function: str
    operands: tuple[Formula, ...] = ()

    @property
    def is_history_function(self) -> bool:
        """Whether the function is `lag`, `change` or `growth`, which read earlier rows."""
        return self.function in HISTORY_FUNCTIONS

    @property
    def is_curve(self) -> bool:
        """Whether it is `curve`, whose operands are its argument and then each point's position and value."""
        return self.function == CURVE_FUNCTION and len(self.operands) >= 5 and len(self.operands) % 2 == 1


type Formula = NumberLiteral | VariableReference | UnaryMinus | ArithmeticExpression | FunctionCall


def get_operands(formula: Formula) -> tuple[Formula, ...]:
    """Return the direct operands of `formula`, which are none for a literal or a reference."""
    if isinstance(formula, UnaryMinus):
        return (formula.operand,)
    return formula.operands if isinstance(formula, ArithmeticExpression | FunctionCall) else ()


def replace_operands(formula: Formula, operands: tuple[Formula, ...]) -> Formula:
    """Return `formula` with `operands`, or `formula` itself if they are the same objects."""
    if all(new is old for new, old in zip(operands, get_operands(formula), strict=True)):
        return formula
    return (
        formula.copy_with(operand=operands[0])
        if isinstance(formula, UnaryMinus)
        else formula.copy_with(operands=operands)
    )


def iter_references(formula: Formula, *, is_lagged: bool = False) -> Iterator[tuple[VariableReference, bool]]:
    """Yield (reference, is_lagged) for each variable reference in `formula`.

    `is_lagged` is true inside a call of `lag`, where only earlier rows are read.
    """
    if isinstance(formula, VariableReference):
        yield formula, is_lagged
    is_lagged = is_lagged or (isinstance(formula, FunctionCall) and formula.function == "lag")
    for operand in get_operands(formula):
        yield from iter_references(operand, is_lagged=is_lagged)


def uses_history(formula: Formula | None) -> bool:
    """Return whether `formula` calls one of `HISTORY_FUNCTIONS` at any depth."""
    if isinstance(formula, FunctionCall) and formula.is_history_function:
        return True
    return formula is not None and any(map(uses_history, get_operands(formula)))


def make_linear_formula(intercept: float, coefficients: Mapping[str, float]) -> Formula:
    """Return `intercept + coefficient * name + ...` for the `coefficients` by variable name."""
    products = [
        ArithmeticExpression(
            operators=("*",), operands=(NumberLiteral(value=coefficient), VariableReference(name=name))
        )
        for name, coefficient in coefficients.items()
    ]
    if not products:
        return NumberLiteral(value=intercept)
    return normalise_signs(
        ArithmeticExpression(
            operators=tuple("+" for _ in products), operands=(NumberLiteral(value=intercept), *products)
        )
    )


def normalise_signs(formula: Formula) -> Formula:
    """Rewrite `a + -2 * x` as `a - 2 * x`, and `a - -2` as `a + 2`, in the top level of `formula`.

    The value of the formula does not change.
    """
    if not isinstance(formula, ArithmeticExpression) or formula.operators[0] not in "+-":
        return formula
    operators, operands = list(formula.operators), list(formula.operands)
    for index, operand in enumerate(formula.operands[1:]):
        is_product = isinstance(operand, ArithmeticExpression) and operand.operators[0] in "*/"
        first, *rest = get_operands(operand) if is_product else (operand,)
        if isinstance(first, NumberLiteral) and first.value < 0:
            negated = first.copy_with(value=-first.value)
            operators[index] = "+" if operators[index] == "-" else "-"
            operands[index + 1] = replace_operands(operand, (negated, *rest)) if is_product else negated
    return formula.copy_with(operators=tuple(operators), operands=tuple(operands))
