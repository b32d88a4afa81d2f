"""S-norms, which implement OR and aggregation.

Each is the dual 1 - T(1 - a, 1 - b) of a t-norm, expanded so that degrees below 1e-16 are not rounded to 0.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from fuzzydsl import hookimpl, operator, where
from fuzzydsl_builtin.operators.tnorms import (
    MIN_DENOMINATOR,
    NonNegativeFloat,
    PositiveFloat,
    compute_p_norm,
    frank,
)


def maximum(a: Any, b: Any) -> Any:
    """max(a, b)."""
    return where(a > b, a, b)


def probabilistic_sum(a: Any, b: Any) -> Any:
    """a + b - ab."""
    return a + b * (1 - a)


def bounded_sum(a: Any, b: Any) -> Any:
    """min(1, a + b)."""
    return np.minimum(1.0, a + b)


def drastic_sum(a: Any, b: Any) -> Any:
    """max(a, b) if either is 0, and otherwise 1."""
    return where(np.minimum(a, b) <= 0, np.maximum(a, b), 1.0)


def einstein_sum(a: Any, b: Any) -> Any:
    """(a + b) / (1 + ab)."""
    return np.minimum(1.0, (a + b) / (1 + a * b))


def hamacher_sum(a: Any, b: Any, *, gamma: NonNegativeFloat = 0.0) -> Any:
    """(a + b + (gamma - 2)ab) / (1 + (gamma - 1)ab)."""
    numerator = a * (1 - b) + b * (1 - a) + gamma * a * b
    return where(
        np.maximum(a, b) >= 1, 1.0, numerator / np.maximum(numerator + (1 - a) * (1 - b), MIN_DENOMINATOR)
    )


def nilpotent_sum(a: Any, b: Any) -> Any:
    """max(a, b) if a + b < 1, and otherwise 1."""
    return where(a + b < 1, np.maximum(a, b), 1.0)


def yager_sum(a: Any, b: Any, *, p: PositiveFloat = 2.0) -> Any:
    """min(1, (a^p + b^p)^(1/p))."""
    return np.minimum(1.0, compute_p_norm(a, b, p))


def dombi_sum(a: Any, b: Any, *, p: PositiveFloat = 2.0) -> Any:
    """1 - 1 / (1 + ((a / (1 - a))^p + (b / (1 - b))^p)^(1/p))."""
    odds = compute_p_norm(a / np.maximum(1 - a, 1e-100), b / np.maximum(1 - b, 1e-100), p)
    return odds / (1 + odds)


def frank_sum(a: Any, b: Any, *, s: PositiveFloat = 2.0) -> Any:
    """1 - log_s(1 + (s^(1 - a) - 1)(s^(1 - b) - 1) / (s - 1)), the probabilistic sum at s = 1."""
    # Frank's norms are exactly those for which T + S = a + b.
    return np.minimum(1.0, a + b - frank(a, b, s=s))


@operator(unbounded=True)
def plain_sum(a: Any, b: Any) -> Any:
    """a + b, which may exceed 1: under it every rule counts in full."""
    return a + b


@hookimpl
def fuzzydsl_snorms() -> dict[str, Callable[..., Any]]:
    return {
        "maximum": maximum,
        "probabilistic_sum": probabilistic_sum,
        "bounded_sum": bounded_sum,
        "drastic_sum": drastic_sum,
        "einstein_sum": einstein_sum,
        "hamacher_sum": hamacher_sum,
        "nilpotent_sum": nilpotent_sum,
        "yager_sum": yager_sum,
        "dombi_sum": dombi_sum,
        "frank_sum": frank_sum,
        "sum": plain_sum,
    }
