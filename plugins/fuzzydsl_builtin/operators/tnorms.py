"""T-norms, which implement AND and implication."""

from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from fuzzydsl import hookimpl, where

PositiveFloat = Annotated[float, Field(gt=0)]
NonNegativeFloat = Annotated[float, Field(ge=0)]

MIN_DENOMINATOR = 1e-300


def minimum(a: Any, b: Any) -> Any:
    """min(a, b)."""
    return where(a < b, a, b)


def product(a: Any, b: Any) -> Any:
    """ab."""
    return a * b


def _is_sum_above_one(a: Any, b: Any) -> Any:
    """Return where `a + b` exceeds 1 by more than rounding error, which must not make a rule fire."""
    return (a + b > 1 + 1e-15) | (np.maximum(a, b) >= 1)


def lukasiewicz(a: Any, b: Any) -> Any:
    """max(0, a + b - 1)."""
    return where(_is_sum_above_one(a, b), np.minimum(a, b) - (1 - np.maximum(a, b)), 0.0)


def drastic(a: Any, b: Any) -> Any:
    """min(a, b) if either is 1, and otherwise 0."""
    return where(np.maximum(a, b) >= 1, np.minimum(a, b), 0.0)


def einstein(a: Any, b: Any) -> Any:
    """ab / (1 + (1 - a)(1 - b))."""
    return a * b / (1 + (1 - a) * (1 - b))


def hamacher(a: Any, b: Any, *, gamma: NonNegativeFloat = 0.0) -> Any:
    """ab / (gamma + (1 - gamma)(a + b - ab))."""
    return a * (b / np.maximum(gamma + (1 - gamma) * (a + b - a * b), MIN_DENOMINATOR))


def nilpotent(a: Any, b: Any) -> Any:
    """min(a, b) if a + b > 1, and otherwise 0."""
    return where(_is_sum_above_one(a, b), np.minimum(a, b), 0.0)


def compute_p_norm(u: Any, v: Any, p: float) -> Any:
    """Return (u^p + v^p)^(1/p), scaled so that a large `p` neither overflows nor underflows."""
    larger = np.maximum(u, v)
    return larger * (1 + (np.minimum(u, v) / np.maximum(larger, MIN_DENOMINATOR)) ** p) ** (1 / p)


def yager(a: Any, b: Any, *, p: PositiveFloat = 2.0) -> Any:
    """max(0, 1 - ((1 - a)^p + (1 - b)^p)^(1/p))."""
    return np.maximum(0.0, 1 - compute_p_norm(1 - a, 1 - b, p))


def dombi(a: Any, b: Any, *, p: PositiveFloat = 2.0) -> Any:
    """1 / (1 + ((1/a - 1)^p + (1/b - 1)^p)^(1/p))."""
    odds = compute_p_norm(
        (1 - a) / np.maximum(a, MIN_DENOMINATOR), (1 - b) / np.maximum(b, MIN_DENOMINATOR), p
    )
    return where(np.minimum(a, b) > 0, 1 / (1 + odds), 0.0)


def frank(a: Any, b: Any, *, s: PositiveFloat = 2.0) -> Any:
    """log_s(1 + (s^a - 1)(s^b - 1) / (s - 1)), which is the product at s = 1."""
    rate = where(s == 1, 1e-100, np.log(s))
    return np.minimum(1.0, np.log1p(np.expm1(rate * a) * (np.expm1(rate * b) / np.expm1(rate))) / rate)


@hookimpl
def fuzzydsl_tnorms() -> dict[str, Callable[..., Any]]:
    return {
        "minimum": minimum,
        "product": product,
        "lukasiewicz": lukasiewicz,
        "drastic": drastic,
        "einstein": einstein,
        "hamacher": hamacher,
        "nilpotent": nilpotent,
        "yager": yager,
        "dombi": dombi,
        "frank": frank,
    }
