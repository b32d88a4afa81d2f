"""Mutation operators on (child_count, gene_count) arrays. Genes are scaled to the interval 0 to 1."""

from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
from pydantic import Field, PositiveFloat

from fuzzydsl import hookimpl
from fuzzydsl.plugin_api import Array, Indices

Probability = Annotated[float, Field(ge=0, le=1)]


def gaussian(
    genes: Array, rng: np.random.Generator, *, probability: Probability = 0.15, sigma: PositiveFloat = 0.2
) -> Array:
    """Add normal noise to each gene with `probability`, at a scale from `sigma` / 100 to `sigma`.

    Mixing step sizes suits both early and late generations, and needs no adaptation.
    """
    mutated, indices = genes.copy(), _sample_gene_indices(genes.size, probability, rng)
    step_stds = sigma * 0.01 ** rng.random(len(genes))
    mutated.reshape(-1)[indices] += step_stds[indices // genes.shape[1]] * rng.standard_normal(len(indices))
    return mutated


def uniform(
    genes: Array, rng: np.random.Generator, *, probability: Probability = 0.15, reach: PositiveFloat = 0.05
) -> Array:
    """Add uniform noise from -`reach` to `reach` to each gene with `probability`."""
    mutated, indices = genes.copy(), _sample_gene_indices(genes.size, probability, rng)
    mutated.reshape(-1)[indices] += rng.uniform(-reach, reach, len(indices))
    return mutated


def _sample_gene_indices(size: int, probability: float, rng: np.random.Generator) -> Indices:
    """Return indices below `size`, each included with `probability`.

    Sampling the geometric skips between indices takes far fewer random numbers than one draw per gene.
    """
    if probability in (0, 1):
        return np.arange(size if probability else 0)
    expected_count = size * probability
    skips = rng.standard_exponential(int(expected_count + 8 * expected_count**0.5 + 16)) / -np.log1p(
        -probability
    )
    indices = np.cumsum(np.minimum(skips, size).astype(np.intp) + 1) - 1
    return indices[: np.searchsorted(indices, size)]


@hookimpl
def fuzzydsl_mutations() -> dict[str, Callable[..., Any]]:
    return {"gaussian": gaussian, "uniform": uniform}
