"""Build the partition that `TERMS` lists: evenly spaced shapes whose neighbours cross at the degree 0.5."""

import math

import numpy as np

from fuzzydsl.arrays import Array
from fuzzydsl.diagnostics import Span, make_error
from fuzzydsl.model.nodes import OperatorCall
from fuzzydsl.model.settings import fill_default_arguments, resolve_operator_call
from fuzzydsl.model.shapes import TermShape, make_even_triangles
from fuzzydsl.model.variables import Term, Variable
from fuzzydsl.names import format_name_list
from fuzzydsl.plugins.operators import Operator
from fuzzydsl.plugins.registry import Registry

#: The search for a width covers this factor on each side of the spacing.
_WIDTH_SEARCH_FACTOR = 1e4


def build_partition(variable: Variable, value_range: tuple[float, float], registry: Registry) -> Variable:
    """Return `variable` with a shape from `registry` for each term of its `TERMS`, over `value_range`."""
    triangles = make_even_triangles(*value_range, variable.even_term_count)
    if variable.even_shape is None:
        return variable.copy_with(terms=_assign_shapes(variable, triangles))
    span = variable.find_token_span(variable.even_shape, last=True)
    operator = registry.find("membership", variable.even_shape)
    if operator is None:
        help_text = f"{registry.suggest('membership', variable.even_shape)} "
        help_text += "(to transform an output, write `AS log`, `AS change` or `AS growth`)"
        raise make_error("bad-declaration", f"there is no shape `{variable.even_shape}`", span, help_text)
    shapes = [_build_partition_shape(operator, triangle.parameters, registry, span) for triangle in triangles]
    return variable.copy_with(terms=_assign_shapes(variable, shapes), even_shape=operator.name)


def _assign_shapes(variable: Variable, shapes: list[OperatorCall]) -> tuple[Term, ...]:
    shaped_terms = (term.copy_with(shape=shape) for term, shape in zip(variable.terms, shapes, strict=False))
    return (*shaped_terms, *variable.terms[len(shapes) :])


def _build_partition_shape(
    operator: Operator, peaks: tuple[float, ...], registry: Registry, span: Span | None
) -> OperatorCall:
    """Return the call of `operator` for the middle one of three adjacent `peaks`."""
    partition = operator.facts.partition
    try:
        parameters = tuple(map(float, partition(*peaks))) if partition else _solve_width(operator, peaks)
    except Exception as error:
        message = f"`{operator.name}` failed while `TERMS` placed it: {type(error).__name__}: {error}"
        raise make_error(
            "broken-plugin", message, span, f"correct the code of `{operator.origin}`"
        ) from error
    if parameters is None or not all(map(math.isfinite, parameters)):
        supported = (name for name, other in registry["membership"].items() if other.facts.partition)
        help_text = f"use {format_name_list(supported, 'or')}, or define each term as `name = shape(...)`"
        raise make_error(
            "bad-declaration", f"`TERMS` cannot place the shape `{operator.name}`", span, help_text
        )
    call = OperatorCall(name=operator.name, parameters=parameters, span=span)
    return resolve_operator_call(call, "membership", registry)


def _solve_width(operator: Operator, peaks: tuple[float, ...]) -> tuple[float, float] | None:
    """Return the (centre, width) at which `operator` is 1 at the middle peak and 0.5 halfway to the others.

    The result is None unless `operator` is a symmetric shape with exactly those two required parameters.
    """
    operator, (left, centre, right) = operator.bind(), peaks
    if operator.is_variadic or sum(p.default is p.empty for p in operator.parameters) != 2:
        return None
    x = np.array([left / 2 + centre / 2, centre, centre / 2 + right / 2])

    def compute_degrees(width: float) -> Array:
        call = OperatorCall(name=operator.name, parameters=(centre, width))
        return TermShape(operator, fill_default_arguments(call, operator))(x)

    low, high = (right - centre) / _WIDTH_SEARCH_FACTOR, (right - centre) * _WIDTH_SEARCH_FACTOR
    for _ in range(70):
        middle = math.sqrt(low) * math.sqrt(high)
        low, high = (middle, high) if compute_degrees(middle)[-1] < 0.5 else (low, middle)
    width = float(f"{high:.13g}")
    return (centre, width) if np.allclose(compute_degrees(width), [0.5, 1, 0.5], atol=1e-6) else None
