"""Selections of survivors and mates. Each returns `count` indices into `scores`, where lower is better."""

from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from fuzzydsl import hookimpl
from fuzzydsl.plugin_api import Array, Indices


def random(scores: Array, count: int, rng: np.random.Generator) -> Indices:
    """Select any individual with equal probability, and none twice if there are enough."""
    return rng.choice(len(scores), size=count, replace=count > len(scores))


def roulette(scores: Array, count: int, rng: np.random.Generator) -> Indices:
    """Select with probability proportional to the improvement over the worst score."""
    is_finite = np.isfinite(scores)
    fitness = np.where(
        is_finite, np.max(scores, where=is_finite, initial=-np.inf) - np.where(is_finite, scores, 0), 0
    )
    return rng.choice(len(scores), size=count, p=fitness / fitness.sum() if fitness.any() else None)


def tournament(
    scores: Array, count: int, rng: np.random.Generator, *, size: Annotated[int, Field(ge=1, le=10_000)] = 3
) -> Indices:
    """Select the best of `size` randomly drawn individuals."""
    entrants = rng.integers(len(scores), size=(count, size))
    winners: Indices = entrants[np.arange(count), scores[entrants].argmin(axis=1)]
    return winners


def elitist(
    scores: Array,
    count: int,
    rng: np.random.Generator,
    *,
    share: Annotated[float, Field(gt=0, le=1)] | None = None,
) -> Indices:
    """Select the best individuals or, with `share`, draw uniformly from that best fraction."""
    ranking = np.argsort(scores, kind="stable")
    if share is None:
        return rng.permutation(np.resize(ranking, count))  # Shuffled, because mates are paired by index.
    return ranking[rng.integers(max(1, round(share * len(scores))), size=count)]


@hookimpl
def fuzzydsl_selections() -> dict[str, Callable[..., Any]]:
    return {"random": random, "roulette": roulette, "tournament": tournament, "elitist": elitist}
