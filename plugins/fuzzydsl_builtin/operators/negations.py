"""Negations, which implement NOT."""

from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from fuzzydsl import hookimpl


def standard(degree: Any) -> Any:
    """1 - degree."""
    return 1 - degree


def sugeno(degree: Any, *, lam: Annotated[float, Field(gt=-1)] = 1.0) -> Any:
    """(1 - degree) / (1 + lam degree), for lam above -1. It is `standard` at lam = 0."""
    # An activation under an unbounded aggregation may exceed 1, where the denominator can be 0.
    bounded = np.minimum(degree, 1.0)
    return (1 - bounded) / (1 + lam * bounded)


def yager(degree: Any, *, p: Annotated[float, Field(gt=0)] = 2.0) -> Any:
    """(1 - degree^p)^(1/p), for p above 0. It is `standard` at p = 1."""
    return np.maximum(1 - np.maximum(degree, 0.0) ** p, 0.0) ** (1 / p)


@hookimpl
def fuzzydsl_negations() -> dict[str, Callable[..., Any]]:
    return {"standard": standard, "sugeno": sugeno, "yager": yager}
