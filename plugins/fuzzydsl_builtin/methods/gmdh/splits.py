"""Splits: `split(target, rng)` is true for the rows of half A, and false for those of half B."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fuzzydsl import hookimpl
from fuzzydsl.plugin_api import Array, Mask


def random(target: Array, rng: np.random.Generator) -> Mask:
    """Split the rows into two random halves."""
    return rng.permutation(len(target)) % 2 == 0


def alternating(target: Array, rng: np.random.Generator) -> Mask:
    """Assign rows alternately in order of `target`, so that both halves span its range."""
    return np.argsort(np.argsort(target, kind="stable")) % 2 == 0


def time_order(target: Array, rng: np.random.Generator) -> Mask:
    """Split the rows into the earlier and the later half."""
    return np.arange(len(target)) < len(target) / 2


@hookimpl
def fuzzydsl_splits() -> dict[str, Callable[..., Any]]:
    return {"random": random, "alternating": alternating, "time_order": time_order}
