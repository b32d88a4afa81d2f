"""Error criteria, batched: (row_count,), (candidate_count, row_count) -> (candidate_count,)."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fuzzydsl import hookimpl, operator
from fuzzydsl.plugin_api import Array


@operator(batched=True)
def rmse(actual: Array, predicted: Array) -> Any:
    """Root mean squared error."""
    scale = np.abs(actual).max() or 1.0  # Scaling keeps the squares from overflowing or underflowing.
    with np.errstate(over="ignore"):
        errors = scale * np.sqrt(np.mean(np.square((predicted - actual) / scale), axis=-1))
    if np.isinf(errors).any():  # The squares overflowed. `hypot` is safe, but slower.
        return np.hypot.reduce((predicted - actual) / np.sqrt(actual.size), axis=-1, initial=0.0)
    return errors


@operator(batched=True)
def mae(actual: Array, predicted: Array) -> Any:
    """Mean absolute error."""
    return np.mean(np.abs(predicted - actual), axis=-1)


@operator(batched=True)
def mape(actual: Array, predicted: Array) -> Any:
    """Mean absolute error in percent of the actual value. Rows where that is zero are left out."""
    magnitudes = np.where(actual == 0, np.inf, np.abs(actual))
    return (
        100 * np.sum(np.abs(predicted - actual) / magnitudes, axis=-1) / (np.count_nonzero(actual) or np.nan)
    )


@hookimpl
def fuzzydsl_criteria() -> dict[str, Callable[..., Any]]:
    return {"rmse": rmse, "mae": mae, "mape": mape}
