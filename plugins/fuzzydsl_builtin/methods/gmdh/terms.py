"""The generated terms of a factor: their initial values, bounds and conversion to the table's units."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import cycle

import numpy as np

from fuzzydsl import FuzzyDSLError, Registry
from fuzzydsl.plugin_api import OperatorCall, Term, make_error, make_term_names, rounded, row_of_triangles
from fuzzydsl_builtin.methods.shapes import MembershipFamily, infer_parameter_roles

#: The largest rounding error of a parameter, in standard units.
ROUNDING_TOLERANCE = 5e-4
#: How far a position may move, as a fraction of its distance to the next one. Below 0.5, their order holds.
MAX_SHIFT_FRACTION = 0.45


def make_uniform_terms(term_count: int, shape: str | None, registry: Registry) -> tuple[Term, ...]:
    """Return `term_count` terms of `shape` from `registry`, with evenly spaced peaks from 0 to 1.

    If `shape` is None they are triangles, or two opposite ramps.
    """
    peaks = np.linspace(0, 1, term_count)
    if shape is None:
        shapes = row_of_triangles(peaks.tolist())
    else:
        family = _get_family(shape, registry)
        shapes = [
            family.round_term(parameters, 0, 1)[0]
            for parameters in family.initialise_terms(peaks, np.full(term_count, peaks[1]))
        ]
    return tuple(
        Term(name=name, shape=term_shape)
        for name, term_shape in zip(make_term_names(term_count), shapes, strict=True)
    )


def iter_parameter_bounds(
    shape: OperatorCall, term_count: int, registry: Registry
) -> Iterator[tuple[float, float]]:
    """Yield bounds for each parameter of `shape`, one of `term_count` terms, using roles from `registry`.

    Within the bounds the term stays valid and keeps its order among the others.
    """
    value_roles = pair_with_roles(shape, registry)
    positions = [value for value, role in value_roles if role == "position"]
    for value, role in value_roles:
        if role == "position":  # It moves less than halfway to the next vertex or peak.
            max_shift = MAX_SHIFT_FRACTION * min(
                [1 / (term_count - 1), *(abs(value - other) for other in positions if other != value)]
            )
            yield value - max_shift, value + max_shift
        else:
            yield value / 2, value * 2


def unscale_shape(
    shape: OperatorCall, offset: float, factor_scale: float, registry: Registry
) -> OperatorCall:
    """Convert `shape` from standard units by `offset` and `factor_scale`, using roles from `registry`."""

    def unscale_value(value: float, role: str) -> float:
        scale = factor_scale if role in ("position", "width") else 1.0
        return rounded(offset * (role == "position") + scale * value, ROUNDING_TOLERANCE * scale)

    return shape.copy_with(
        parameters=tuple(unscale_value(*pair) for pair in pair_with_roles(shape, registry))
    )


def _get_family(shape: str, registry: Registry) -> MembershipFamily:
    help_text = registry.suggest("membership", shape)
    if operator := registry.find("membership", shape):
        with suppress(FuzzyDSLError):
            return MembershipFamily(operator)
        help_text = "leave it out for ramps, or use one with a peak; a plugin's shape may need `roles`"
    raise make_error(
        "bad-setting",
        f"`gmdh` cannot place terms of the shape `{shape}`",
        help=help_text,
        location="setting `method.shape`",
    )


def pair_with_roles(shape: OperatorCall, registry: Registry) -> list[tuple[float, str]]:
    """Return each parameter of `shape` with its role in `registry`, or nothing if the roles are unknown."""
    return list(zip(shape.parameters, cycle(infer_parameter_roles(registry["membership"][shape.name]))))
