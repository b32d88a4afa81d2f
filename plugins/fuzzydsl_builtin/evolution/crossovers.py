"""Crossover operators. Each combines two (child_count, gene_count) arrays of parents into one of children."""

from collections.abc import Callable
from typing import Any

import numpy as np
from pydantic import PositiveInt

from fuzzydsl import hookimpl
from fuzzydsl.plugin_api import Array


def one_point(a: Array, b: Array, rng: np.random.Generator) -> Array:
    """Take genes from `a` up to a random cut point, and from `b` after it."""
    return multi_point(a, b, rng, points=1)


def multi_point(a: Array, b: Array, rng: np.random.Generator, *, points: PositiveInt = 2) -> Array:
    """Alternate between `a` and `b` at `points` distinct random cut points."""
    child_count, gene_count = a.shape
    if gene_count < 2:
        return a.copy()
    cut_mask = np.zeros((child_count, gene_count), bool)
    points = min(points, gene_count - 1)
    np.put_along_axis(
        cut_mask,
        1 + rng.random((child_count, gene_count - 1)).argpartition(points - 1)[:, :points],
        True,
        axis=1,
    )
    return np.where(np.logical_xor.accumulate(cut_mask, axis=1), b, a)


def uniform(a: Array, b: Array, rng: np.random.Generator) -> Array:
    """Take each gene from `a` or `b` with equal probability."""
    random_bits = np.unpackbits(np.frombuffer(rng.bytes(-(-a.size // 8)), np.uint8), count=a.size).reshape(
        a.shape
    )
    # Bitwise selection is several times faster than `where` on an unpredictable mask.
    child = a.view(np.uint64) ^ b.view(np.uint64)
    child *= random_bits
    child ^= a.view(np.uint64)
    return child.view(np.float64)


@hookimpl
def fuzzydsl_crossovers() -> dict[str, Callable[..., Any]]:
    return {"one_point": one_point, "multi_point": multi_point, "uniform": uniform}
