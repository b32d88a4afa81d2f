"""The built-in optimisers, including `ask` and `tell` adapters for SciPy and `cmaes`."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt
lazy import cmaes
lazy from scipy.optimize import differential_evolution

from fuzzydsl import hookimpl
from fuzzydsl.plugin_api import Array
from fuzzydsl_builtin.evolution.backpropagation import Backpropagation
from fuzzydsl_builtin.evolution.strategy import EvolutionStrategy, check_generation_size
lazy from fuzzydsl.plugin_api import OptimisationProblem

PopulationSize = Annotated[int, Field(ge=6, le=100_000)]

#: Above this gene count, updating a full covariance matrix costs more than scoring the candidates.
MAX_FULL_COVARIANCE_GENES = 200


class DifferentialEvolution:
    """SciPy's differential evolution, from a population scattered by `spread` around the starting point."""

    def __init__(
        self,
        problem: OptimisationProblem,
        rng: np.random.Generator,
        *,
        population: PopulationSize = 50,
        generations: PositiveInt = 500,
        strategy: Literal[
            "currenttobest1bin", "best1bin", "rand1bin", "randtobest1bin"
        ] = "currenttobest1bin",
        recombination: Annotated[float, Field(ge=0, le=1)] = 0.7,
        spread: PositiveFloat = 0.1,
    ) -> None:
        check_generation_size(problem, population=population)
        self.rng, self.generations = rng, generations
        self.settings = {"strategy": strategy, "recombination": recombination, "mutation": (0.4, 0.9)}
        self.bounds = np.column_stack([problem.lower, problem.upper])
        self.population = problem.start + spread * rng.standard_normal((population, len(problem.start)))
        self.population[0], self.scores = problem.start, np.full(population, np.inf)

    def ask(self) -> Array:
        """Return the initial population on the first call, and then one generation of trial vectors."""
        if np.isinf(self.scores).all():
            return self.population
        # SciPy has no ask/tell interface, so it runs for one generation with a recording objective. That
        # receives first the population, whose scores are known, and then the trial vectors.
        requested_batches: list[Array] = []

        def record_batch(genes: Array) -> Array:
            requested_batches.append(genes.T.copy())
            return np.arange(len(self.scores), dtype=float)

        options = {"maxiter": 1, "polish": False, "vectorized": True, "updating": "deferred", "rng": self.rng}
        differential_evolution(record_batch, self.bounds, init=self.population, **options, **self.settings)
        return requested_batches[-1]

    def tell(self, candidates: Array, scores: Array) -> None:
        """Replace each individual by its entry in `candidates` if that entry in `scores` is no worse."""
        is_improved = scores <= self.scores
        self.population[is_improved], self.scores[is_improved] = candidates[is_improved], scores[is_improved]
        # SciPy moves the best individual to index 0, so it must already be there.
        ranking = np.argsort(self.scores, kind="stable")
        self.population, self.scores = self.population[ranking], self.scores[ranking]


class CovarianceAdaptation:
    """CMA-ES from the `cmaes` package, with initial step size `sigma`; separable if there are many genes."""

    def __init__(
        self,
        problem: OptimisationProblem,
        rng: np.random.Generator,
        *,
        population: PopulationSize = 30,
        generations: PositiveInt = 500,
        sigma: PositiveFloat = 0.05,
    ) -> None:
        check_generation_size(problem, population=population)
        self.generations, self.finished, self.gene_count = generations, False, len(problem.start)
        strategy_class = cmaes.CMA if self.gene_count <= MAX_FULL_COVARIANCE_GENES else cmaes.SepCMA
        self.strategy = strategy_class(
            problem.start.copy(), sigma, seed=int(rng.integers(2**32)), population_size=population
        )

    def ask(self) -> Array:
        """Sample and return one generation of candidates."""
        self.samples = np.array([self.strategy.ask() for _ in range(self.strategy.population_size)])
        return self.samples

    def tell(self, candidates: Array, scores: Array) -> None:
        """Update the distribution from the `scores` of the repaired `candidates`."""
        # The update needs the unrepaired samples. A penalty on the repair distance keeps the mean in bounds.
        penalties = np.mean((self.samples - candidates) ** 2, axis=1) * np.abs(scores.min())
        self.strategy.tell(list(zip(self.samples, np.minimum(scores + penalties, 1e300), strict=True)))
        self.finished = self.strategy.should_stop()


@hookimpl
def fuzzydsl_optimisers() -> dict[str, Callable[..., Any]]:
    return {
        "evolution_strategy": EvolutionStrategy,
        "differential_evolution": DifferentialEvolution,
        "cma_es": CovarianceAdaptation,
        "backpropagation": Backpropagation,
    }
