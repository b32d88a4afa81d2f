"""Convert shapes to the names, parameter orders and point lists of the other tools."""

import math
import re
from collections.abc import Iterable, Mapping
from itertools import pairwise

from fuzzydsl.plugin_api import OperatorCall
from fuzzydsl_builtin.formats.name_tables import ShapeMapping

Point = tuple[float, float]


def format_numbers(values: Iterable[float]) -> str:
    """Return the shortest round-trip text of each of `values`, separated by spaces."""
    return " ".join(re.sub(r"e\+?(-?)0*", r"e\1", repr(float(value))).removesuffix(".0") for value in values)


def translate_shape(shape: OperatorCall, table: Mapping[str, ShapeMapping]) -> tuple[str, list[float]] | None:
    """Return the key of `table` for `shape` with the parameters in the tool's order, or None if absent."""
    for keyword, (name, order) in table.items():
        if name == shape.name:
            indices = range(len(shape.parameters)) if order is None else order
            return keyword, [value for _, value in sorted(zip(indices, shape.parameters, strict=True))]
    return None


def to_polyline(shape: OperatorCall) -> list[Point] | None:
    """Return the corners of a piecewise linear `shape`, which is constant beyond them, or else None."""
    p = shape.parameters
    match shape.name:
        case "points":
            corners = list(zip(p[::2], p[1::2], strict=True))
        case "ramp":
            corners = sorted([(p[0], 0.0), (p[1], 1.0)])
        case "triangle" | "trapezoid":
            corners = [(p[0], 0.0), (p[1], 1.0), (p[-2], 1.0), (p[-1], 0.0)]
        case "rectangle" | "singleton":
            corners = [(p[0], 0.0), (p[0], 1.0), (p[-1], 1.0), (p[-1], 0.0)]
        case _:
            return None
    return corners[:1] + [corner for previous, corner in pairwise(corners) if corner != previous]


def has_vertical_edge(corners: list[Point]) -> bool:
    """Return whether two adjacent `corners` have the same position."""
    return any(left[0] == right[0] for left, right in pairwise(corners))


def to_trapezoid(corners: list[Point]) -> list[float] | None:
    """Return the four parameters of the polyline `corners` if it is a trapezoid, or else None.

    A side that stays at degree 1 has infinite parameters.
    """
    core_indices = [i for i, (_, degree) in enumerate(corners) if degree == 1]
    if (
        not core_indices
        or core_indices[-1] - core_indices[0] >= len(core_indices)
        or any(0 < degree < 1 for _, degree in corners)
    ):
        return None
    first, last = core_indices[0], core_indices[-1]
    left = [corners[first - 1][0], corners[first][0]] if first else [-math.inf] * 2
    right = [corners[last][0], corners[last + 1][0]] if last + 1 < len(corners) else [math.inf] * 2
    return left + right


def format_points(corners: list[Point]) -> str:
    """Return `corners` as an FCL point list."""
    return " ".join(f"({format_numbers([x])}, {format_numbers([degree])})" for x, degree in corners)
