"""The last population of an optimiser, for reports."""

from typing import Any, NamedTuple

import numpy as np

from fuzzydsl.learning.optimisation.problem import Optimiser
from fuzzydsl.learning.optimisation.space import ParameterSpace
from fuzzydsl.model.nodes import OperatorCall
from fuzzydsl.model.parameters import replace_parameters

MAX_REPORTED_CHROMOSOMES = 100


class Chromosome(NamedTuple):
    """A candidate's training score `fitness`, and the shapes of its `terms` by variable."""

    fitness: float
    terms: dict[str, list[OperatorCall]]


def rank_population(optimiser: Optimiser, space: ParameterSpace) -> list[Chromosome]:
    """Return the best chromosomes of `optimiser` in `space`, best first; none without `get_population`."""
    if (get_population := getattr(optimiser, "get_population", None)) is None:
        return []
    points, scores = get_population()
    base = space.structure.base
    declarations = base.copy_with(statements=tuple(base.variables))  # Copying the rules would be slow.
    chromosomes = []
    for index in np.argsort(scores, kind="stable")[:MAX_REPORTED_CHROMOSOMES]:
        values = dict(
            zip(space.addresses, (space.origin + space.scale * points[index]).tolist(), strict=True)
        )
        chromosomes.append(
            Chromosome(float(scores[index]), replace_parameters(declarations, values).get_shapes())
        )
    return chromosomes


def tabulate_population(population: list[Chromosome]) -> list[dict[str, Any]]:
    """Return a row for each chromosome of `population`: its rank, its fitness and each variable's genes."""
    return [
        {"chromosome": rank, "fitness": fitness}
        | {
            f"genes of {variable}": " ".join(
                f"({', '.join(f'{value:.5g}' for value in shape.parameters)})" for shape in shapes
            )
            for variable, shapes in terms.items()
        }
        for rank, (fitness, terms) in enumerate(population, 1)
    ]
