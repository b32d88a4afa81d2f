"""The `curve` function of formulas: linear between its points, and constant beyond the first and last."""

from collections.abc import Iterable
from itertools import pairwise

from fuzzydsl.diagnostics import make_error
from fuzzydsl.model.formulas import CURVE_FUNCTION, Formula, FunctionCall, NumberLiteral, VariableReference


def make_curve(variable: str, positions: Iterable[float], values: Iterable[float]) -> FunctionCall:
    """Return `curve(variable, position: value, ...)`. It needs two or more increasing `positions`."""
    numbers = (
        NumberLiteral(value=number) for point in zip(positions, values, strict=True) for number in point
    )
    return FunctionCall(function=CURVE_FUNCTION, operands=(VariableReference(name=variable), *numbers))


def get_curve_points(curve: FunctionCall) -> tuple[list[float], list[float]]:
    """Return the positions and the values of the resolved `curve`."""
    numbers = [operand.value for operand in curve.operands[1:] if isinstance(operand, NumberLiteral)]
    return numbers[::2], numbers[1::2]


def validate_curve(curve: FunctionCall) -> None:
    """Raise an error unless `curve` has two or more points of literals, with increasing positions."""
    usage = "write something like `curve(x, 0: -1.5, 10: 0, 25: 4)`"
    numbers: tuple[Formula, ...] = curve.operands[1:]
    if len(numbers) < 4 or len(numbers) % 2:
        message = "`curve` takes a value, and two or more points `position: value`"
        raise make_error("bad-parameters", message, curve.span, usage)
    for number in numbers:
        if not isinstance(number, NumberLiteral):
            raise make_error("bad-parameters", "the points of `curve` must be numbers", number.span, usage)
    for index, (previous, position) in enumerate(pairwise(get_curve_points(curve)[0]), 1):
        if position <= previous:
            message = f"the positions of `curve` must increase, and {position:g} follows {previous:g}"
            help_text = "sort the points by position, and give each position once"
            raise make_error("bad-parameters", message, numbers[2 * index].span, help_text)
