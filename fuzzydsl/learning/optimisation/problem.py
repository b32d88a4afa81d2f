"""The objective and optimiser protocols, and the problem that an optimiser is given."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from fuzzydsl.arrays import Array
from fuzzydsl.learning.optimisation.space import ParameterSpace


class Objective(Protocol):
    """A cost to minimise, as a function of parameter vectors."""

    def compute_scores(self, values: Array) -> Array:
        """Return one score for each row of `values`, which is (candidate_count, parameter_count).

        `values` is in the rule base's units. Lower is better, and a failed candidate scores infinity.
        """


class Optimiser(Protocol):
    """A search algorithm in ask/tell form.

    The optional attribute `generations` is its budget, and `finished` is set to true on convergence.
    The optional method `get_population` returns its current candidates and their scores, for reports.
    """

    def ask(self) -> Array:
        """Return the candidates to score, shaped (candidate_count, parameter_count), in scaled units."""

    def tell(self, candidates: Array, scores: Array) -> None:
        """Receive the same `candidates` after constraint repair, and their `scores`. Lower is better."""


class Observations(NamedTuple):
    """The table rows behind an objective, for optimisers that train on batches of rows."""

    #: One (row_count,) array for each input, then for each output that `lag` reads or that has `POINTS`.
    columns: Sequence[Array]
    #: The (row_count,) observed values of each output, with NaN in the rows that are not scored.
    #: An output with `POINTS` is scored by its log loss, whose target is 0.
    targets: Mapping[str, Array]


class OptimisationProblem:
    """The first argument of an optimiser plugin: minimise `objective` over `space` from `start_values`.

    Most optimisers read only `start`, `start_score`, `lower` and `upper`. The three vectors are scaled so
    that each parameter's natural interval is 0 to 1, whereas `start_values` is in the rule base's units.
    `observations` is None unless `objective` is an error on table rows.
    """

    def __init__(
        self,
        space: ParameterSpace,
        objective: Objective,
        start_values: Array,
        observations: Observations | None = None,
    ) -> None:
        self.space, self.objective, self.observations = space, objective, observations
        self.start_values, self.start = start_values, space.scale_values(start_values)
        self.start_score = float(objective.compute_scores(start_values[None])[0])
        self.lower, self.upper = space.lower, space.upper
