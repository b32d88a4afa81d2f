"""External criteria: the loss of a pair of networks, each trained on one half of the rows.

`from_a` and `from_b` are their predictions of `actual` for all rows, and `in_a` is the mask of half A.
"""

from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from fuzzydsl import hookimpl, operator
from fuzzydsl.plugin_api import Array, Mask


def _compute_normalised_sse(differences: Array, actual: Array) -> Any:
    scale = np.ptp(actual)  # Squares of tiny values would underflow.
    return np.sum((differences / scale) ** 2, axis=-1) / np.sum(((actual - actual.mean()) / scale) ** 2)


@operator(batched=True)
def bias(actual: Array, from_a: Array, from_b: Array, in_a: Mask) -> Any:
    """Return the disagreement of the two networks: Σ(ŷA - ŷB)² / Σ(y - ȳ)², over all rows."""
    return _compute_normalised_sse(from_a - from_b, actual)


@operator(batched=True)
def regularity(actual: Array, from_a: Array, from_b: Array, in_a: Mask) -> Any:
    """Return each network's squared error on the other half, divided by Σ(y - ȳ)²."""
    return _compute_normalised_sse(np.where(in_a, from_b, from_a) - actual, actual)


@operator(batched=True)
def combined(
    actual: Array,
    from_a: Array,
    from_b: Array,
    in_a: Mask,
    *,
    bias_weight: Annotated[float, Field(ge=0, le=1)] = 0.2,
) -> Any:
    """Return a weighted sum of bias and regularity. Bias alone would favour constant predictions."""
    arguments = actual, from_a, from_b, in_a
    return bias_weight * bias(*arguments) + (1 - bias_weight) * regularity(*arguments)


@hookimpl
def fuzzydsl_external_criteria() -> dict[str, Callable[..., Any]]:
    return {"bias": bias, "regularity": regularity, "combined": combined}
