"""Triangular partitions of a variable, and term names in ascending order."""

from collections.abc import Sequence

import numpy as np

from fuzzydsl import defaults
from fuzzydsl.arrays import Array
from fuzzydsl.model.nodes import OperatorCall
from fuzzydsl.model.rounding import round_knots
from fuzzydsl.model.variables import Term

#: The names of the lower half of a partition in ascending order, each with the smallest half that uses it.
_LOWER_TERM_NAMES = {
    "lowest": 4,
    "extremely_low": 6,
    "very_low": 2,
    "low": 1,
    "fairly_low": 3,
    "somewhat_low": 7,
    "slightly_low": 5,
    "marginally_low": 8,
}
MAX_NAMED_TERMS = 2 * len(_LOWER_TERM_NAMES) + 1


def make_term_names(count: int) -> list[str]:
    """Return `count` term names in ascending order: words for up to 17, and numbered levels for more."""
    if count > MAX_NAMED_TERMS:
        return [f"level_{index + 1}" for index in range(count)]
    lower_names = [name for name, min_size in _LOWER_TERM_NAMES.items() if min_size <= count // 2]
    return [
        *lower_names,
        *["medium"] * (count % 2),
        *(name.replace("low", "high") for name in reversed(lower_names)),
    ]


def row_of_triangles(knots: Sequence[float]) -> list[OperatorCall]:
    """Return triangles that peak at two or more ascending `knots` and sum to 1. The outer two are ramps."""
    peaks = tuple(map(float, knots))
    inner = [
        OperatorCall(name=defaults.PARTITION_SHAPE, parameters=peaks[i : i + 3])
        for i in range(len(peaks) - 2)
    ]
    first, last = (
        OperatorCall(name=defaults.SHOULDER_SHAPE, parameters=pair)
        for pair in [(peaks[1], peaks[0]), peaks[-2:]]
    )
    return [first, *inner, last]


def make_quantile_terms(values: Array) -> tuple[Term, ...]:
    """Return `low`, `medium` and `high`, peaking at the 5th, 50th and 95th percentiles of `values`.

    `values` is one-dimensional and has no missing values.
    """
    quantile_levels = [0.05, 0.5, 0.95]
    knots = np.quantile(values, quantile_levels)
    if not (np.diff(knots) > 0).all():  # Most rows have the same value.
        knots = np.quantile(np.unique(values), [0, 0.5, 1])
    if not (np.diff(knots) > 0).all():
        knots = knots[1] + max(abs(knots[1]), 1) * np.array([-1, 0, 1])
    shapes = row_of_triangles(round_knots(knots))
    return tuple(Term(name=name, shape=shape) for name, shape in zip(make_term_names(3), shapes, strict=True))
