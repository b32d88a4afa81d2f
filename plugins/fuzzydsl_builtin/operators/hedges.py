"""Hedges: unary functions that concentrate or dilate a term's degree."""

from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from fuzzydsl import hookimpl, where


def very(degree: Any) -> Any:
    """degree²."""
    return degree * degree


def extremely(degree: Any) -> Any:
    """degree³."""
    return degree * degree * degree


def somewhat(degree: Any) -> Any:
    """√degree."""
    return np.sqrt(degree)


def indeed(degree: Any) -> Any:
    """Raises the contrast: 2 degree² up to one half, and 1 - 2(1 - degree)² above."""
    return where(degree <= 0.5, 2 * degree * degree, 1 - 2 * (1 - degree) * (1 - degree))


def seldom(degree: Any) -> Any:
    """Undoes `indeed`: √(degree / 2) up to one half, and 1 - √((1 - degree) / 2) above."""
    return where(degree <= 0.5, np.sqrt(degree / 2), 1 - np.sqrt((1 - degree) / 2))


def power(degree: Any, *, exponent: Annotated[float, Field(gt=0)]) -> Any:
    """degree^exponent, as in `x IS power(1.5) high`."""
    return np.maximum(degree, 0.0) ** exponent


@hookimpl
def fuzzydsl_hedges() -> dict[str, Callable[..., Any]]:
    return {
        "very": very,
        "extremely": extremely,
        "somewhat": somewhat,
        "indeed": indeed,
        "seldom": seldom,
        "power": power,
    }
