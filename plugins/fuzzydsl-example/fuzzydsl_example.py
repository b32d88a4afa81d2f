"""An example plugin package with a membership function, a t-norm and a criterion."""

from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from fuzzydsl import hookimpl, operator


@operator(
    corners=lambda centre, width: (centre - width, centre, centre + width),
    support=lambda centre, width: (centre - width, centre + width),
    roles=("position", "width"),
    check=lambda centre, width: None if width > 0 else "a width above 0",
)
def parabola(x: Any, centre: float, width: float) -> Any:
    """1 - ((x - centre) / width)², down to 0."""
    return np.maximum(0.0, 1.0 - ((x - centre) / width) ** 2)


def sugeno_weber(a: Any, b: Any, *, slack: Annotated[float, Field(gt=-1)] = 1.0) -> Any:
    """max(0, (a + b - 1 + slack ab) / (1 + slack))."""
    return np.maximum(0.0, (a + b - 1.0 + slack * a * b) / (1.0 + slack))


def worst_miss(actual: Any, predicted: Any) -> Any:
    """The largest absolute error."""
    return np.max(np.abs(predicted - actual))


@hookimpl
def fuzzydsl_memberships() -> dict[str, Callable[..., Any]]:
    return {"parabola": parabola}


@hookimpl
def fuzzydsl_tnorms() -> dict[str, Callable[..., Any]]:
    return {"sugeno_weber": sugeno_weber}


@hookimpl
def fuzzydsl_criteria() -> dict[str, Callable[..., Any]]:
    return {"worst_miss": worst_miss}
