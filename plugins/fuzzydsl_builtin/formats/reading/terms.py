"""Convert another tool's shape name and parameters to a term."""

import math
from collections.abc import Sequence

from fuzzydsl import FuzzyDSLError
from fuzzydsl.plugin_api import (
    Formula,
    OperatorCall,
    Span,
    Term,
    format_count,
    make_error,
    make_linear_formula,
)
from fuzzydsl_builtin.formats.name_tables import ShapeMapping
from fuzzydsl_builtin.formats.reading.text import quote_excerpt

#: The evaluation time of each row grows with the number of points.
MAX_POINT_COUNT = 2000

#: Width parameters whose sign the other tools ignore, and that training may therefore leave negative.
_WIDTH_INDICES = {"gaussian": (1,), "gaussian2": (1, 3), "bell": (1,), "spike": (1,)}


def make_shape_call(mapping: ShapeMapping, numbers: Sequence[float], token: Span, span: Span) -> OperatorCall:
    """Return the shape of `mapping`, located at `span`, for the parameters `numbers` in the tool's order.

    `token` is the tool's name of the shape, for error messages.
    """
    if mapping.order is None:
        if len(numbers) > 2 * MAX_POINT_COUNT:
            message = f"this term has more than the limit of {MAX_POINT_COUNT:,} points"
            raise make_error(
                "too-many-points", message, span, "describe it by fewer points, or by a curved shape"
            )
        parameters = list(numbers)
    elif len(numbers) != len(mapping.order):
        raise make_arity_error(token, len(mapping.order), len(numbers), span)
    else:
        parameters = [numbers[i] for i in mapping.order]
    for i in _WIDTH_INDICES.get(mapping.shape, ()):
        parameters[i] = abs(parameters[i])
    name, parameters = _remove_infinite_parameters(mapping.shape, parameters)
    _check_finite(parameters, span)
    return OperatorCall(name=name, parameters=tuple(parameters), span=span)


def make_term_with_height(
    name: str, mapping: ShapeMapping, numbers: Sequence[float], token: Span, span: Span
) -> Term:
    """Return the fuzzylite term `name`, whose height is the last of `numbers` if there is one extra.

    The other parameters are those of `make_shape_call`.
    """
    count = len(numbers) // 2 * 2 if mapping.order is None else len(mapping.order)
    height = 1.0
    if len(numbers) == count + 1 and mapping.shape != "singleton":
        *numbers, height = numbers
        _check_finite([height], span)
    return Term(name=name, shape=make_shape_call(mapping, numbers, token, span), height=height, span=span)


def make_sugeno_formula(numbers: Sequence[float], inputs: Sequence[str], token: Span, span: Span) -> Formula:
    """Return the linear formula whose `numbers` are a coefficient for each of `inputs`, then the constant.

    fuzzylite may omit the constant. `token` and `span` locate errors.
    """
    if len(numbers) - len(inputs) not in (0, 1):
        counts = format_count(len(numbers), "number"), format_count(len(inputs), "input")
        message = "{} has {} for {}".format(quote_excerpt(token), *counts)
        raise make_error("bad-parameters", message, span, "write one for each input, and then the constant")
    _check_finite(numbers, span)
    constant = numbers[-1] if len(numbers) > len(inputs) else 0.0
    return make_linear_formula(constant, dict(zip(inputs, numbers, strict=False))).copy_with(span=span)


def make_arity_error(token: Span, expected_count: int, actual_count: int, span: Span) -> FuzzyDSLError:
    """Return the error at `span` for the shape `token` with `actual_count`, not `expected_count`, numbers."""
    message = f"{quote_excerpt(token)} takes {format_count(expected_count, 'number')}, not {actual_count}"
    return make_error("bad-parameters", message, span, "add the missing parameters, or remove the extra ones")


def _check_finite(numbers: Sequence[float], span: Span) -> None:
    if not all(map(math.isfinite, numbers)):
        raise make_error(
            "bad-number", "this term has a number that is not finite", span, "write finite numbers"
        )


def _remove_infinite_parameters(shape: str, p: list[float]) -> tuple[str, list[float]]:
    """Return a (shape, parameters) pair equivalent to `shape` and `p`, with unbounded sides as `points`."""
    if shape == "step":
        return "points", [p[0], 0, p[0], 1] if p[1] > p[0] else [p[0], 1, p[0], 0]
    if shape not in ("triangle", "trapezoid", "rectangle"):
        return shape, p
    a, b, c, d = (p[0], p[0], p[1], p[1]) if shape == "rectangle" else (p[0], p[1], p[-2], p[-1])
    if a == -math.inf and d == math.inf:
        return "points", [0, 1]
    if a == -math.inf:
        return "points", [c, 1, d, 0]
    return ("points", [a, 0, b, 1]) if d == math.inf else (shape, p)
