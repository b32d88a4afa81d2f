"""The (μ + λ) and (μ, λ) evolution strategies, with pluggable selection, crossover and mutation."""

from collections.abc import Callable
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, PositiveInt

from fuzzydsl import part
from fuzzydsl.plugin_api import Array, Indices, SettingError
lazy from fuzzydsl.plugin_api import OptimisationProblem

IndividualCount = Annotated[int, Field(ge=1, le=100_000)]

#: The limit on candidates times genes. A generation allocates several arrays of this size.
MAX_GENERATION_SIZE = 20_000_000


def check_generation_size(problem: OptimisationProblem, **sizes: int) -> None:
    """Raise `SettingError` if a setting in `sizes` exceeds `MAX_GENERATION_SIZE` for `problem`."""
    max_size = MAX_GENERATION_SIZE // len(problem.start)
    for setting, size in sizes.items():
        if size > max_size:
            limit = f"a generation is limited to {MAX_GENERATION_SIZE:,} numbers"
            help_text = (
                f"{limit}; with {len(problem.start):,} parameters use at most {max_size:,}, or tune fewer"
            )
            raise SettingError(setting, help_text)


class EvolutionStrategy:
    """`parents` make `offspring`. `selection` picks survivors of both (`plus`) or of offspring (`comma`)."""

    def __init__(
        self,
        problem: OptimisationProblem,
        rng: np.random.Generator,
        *,
        parents: IndividualCount = 20,
        offspring: IndividualCount = 50,
        survival: Literal["plus", "comma"] = "plus",
        generations: PositiveInt = 500,
        selection: Callable[..., Indices] = part("selection", "elitist"),
        mating: Callable[..., Indices] = part("selection", {"name": "elitist", "share": 0.3}),
        crossover: Callable[..., Array] = part("crossover", "uniform"),
        mutation: Callable[..., Array] = part("mutation", "gaussian"),
    ) -> None:
        if survival == "comma" and offspring <= parents:
            raise SettingError("offspring", "under `comma` survival it should be more than `parents`")
        check_generation_size(problem, parents=parents, offspring=offspring)
        self.rng, self.parent_count, self.offspring_count, self.generations = (
            rng,
            parents,
            offspring,
            generations,
        )
        self.can_parents_survive = survival == "plus"
        self.selection, self.mating, self.crossover, self.mutation = selection, mating, crossover, mutation
        self.start = problem.start
        self.population, self.scores = np.empty((0, len(problem.start))), np.empty(0)

    def ask(self) -> Array:
        """Return the initial population on the first call, and then one generation of offspring."""
        if not len(self.population):
            population = self.mutation(np.tile(self.start, (self.parent_count, 1)), self.rng)
            return np.vstack([self.start, population[1:]])
        mate_indices = np.asarray(self.mating(self.scores, 2 * self.offspring_count, self.rng))
        first_parents, second_parents = (
            self.population[mate_indices[: self.offspring_count]],
            self.population[mate_indices[self.offspring_count :]],
        )
        return self.mutation(self.crossover(first_parents, second_parents, self.rng), self.rng)

    def tell(self, candidates: Array, scores: Array) -> None:
        """Select the next parents by `scores` from `candidates` and, under `plus`, the current parents."""
        if not len(self.population):
            self.population, self.scores = candidates, scores
            return
        if self.can_parents_survive:
            candidates, scores = np.vstack([candidates, self.population]), np.append(scores, self.scores)
        survivors = np.asarray(self.selection(scores, self.parent_count, self.rng))
        self.population, self.scores = candidates[survivors], scores[survivors]

    def get_population(self) -> tuple[Array, Array]:
        """Return the current parents and their scores."""
        return self.population, self.scores
