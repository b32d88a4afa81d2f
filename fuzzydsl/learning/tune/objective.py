"""The error of a rule base on table rows, as an objective."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from fuzzydsl.arrays import Array, Indices
from fuzzydsl.engine import PopulationEvaluator, resolve_worker_count, run_in_threads
from fuzzydsl.learning.optimisation.problem import Observations
from fuzzydsl.learning.optimisation.space import ParameterSpace
from fuzzydsl.learning.tune.dataset import ScoredRows

#: The integration tolerance of curved sets is multiplied by this during the search. Reported errors are
#: exact.
TOLERANCE_MULTIPLIER = 300
#: The approximate maximum number of predictions that one thread computes and scores together.
PREDICTIONS_PER_CHUNK = 2**19


@dataclass(frozen=True)
class TableObjective:
    """The score of the predictions of `evaluator` on `rows`, computed in up to `jobs` threads."""

    evaluator: PopulationEvaluator
    rows: ScoredRows
    jobs: int | None

    @classmethod
    def from_space(cls, space: ParameterSpace, rows: ScoredRows, jobs: int | None) -> Self:
        """Compile the rule base of `space` over its free parameters, to score `rows` in `jobs` threads."""
        return cls(
            PopulationEvaluator(space.structure, space.addresses, list(rows.targets), TOLERANCE_MULTIPLIER),
            rows,
            jobs,
        )

    def with_rows(self, rows: ScoredRows) -> Self:
        """Return an objective for other `rows` that shares the compiled rule base."""
        return replace(self, rows=rows)

    def compute_scores(self, values: Array) -> Array:
        """Return the score of each row of `values`, which is (candidate_count, parameter_count)."""
        rows, core_count = self.rows, resolve_worker_count(self.jobs)
        # A power of two divides evenly among most core counts. It must not depend on `jobs`, or the scores
        # could.
        chunk_count = min(
            len(values), 2 ** (len(values) * rows.row_count // PREDICTIONS_PER_CHUNK).bit_length()
        )
        scores = np.empty(len(values))

        def score_chunk(chunk: Indices) -> None:
            predicted = self.evaluator(
                values[chunk], rows.columns, rows.row_count, max(1, core_count // chunk_count)
            )
            scores[chunk] = rows.compute_scores(predicted)

        run_in_threads(score_chunk, np.array_split(np.arange(len(values)), chunk_count), core_count)
        return scores

    def make_observations(self) -> Observations:
        """Return the rows as full-length columns, with NaN where a target is not scored."""
        targets = {name: np.full(self.rows.row_count, np.nan) for name in self.rows.targets}
        for name, target in self.rows.targets.items():
            targets[name][target.rows] = target.actual
        return Observations(self.rows.columns, targets)


class TuningErrors(NamedTuple):
    """One output's errors. For a categorical output they are misclassification rates, or log losses."""

    training: float
    held_out: float | None


class ExactErrorEvaluator:
    """An evaluator of the errors on the rows of `objective` and on `held_out`, over `space`.

    It integrates at full precision, so the errors equal those of the saved rule file.
    """

    def __init__(
        self, space: ParameterSpace, objective: TableObjective, held_out: ScoredRows | None = None
    ) -> None:
        self.training, self.held_out, self.evaluator = objective.rows, held_out, objective.evaluator
        if self.evaluator.has_tables:
            self.evaluator = PopulationEvaluator(
                space.structure, space.addresses, list(self.training.targets)
            )

    def compute_errors(self, values: Array) -> dict[str, TuningErrors]:
        """Return the errors of each output at the parameter `values`."""

        def list_errors(rows: ScoredRows) -> list[float | None]:
            errors = rows.compute_errors(self.evaluator(values[None], rows.columns, rows.row_count))[:, 0]
            return [
                float(error) if len(target.rows) else None
                for error, target in zip(errors, rows.targets.values(), strict=True)
            ]

        names = list(self.training.targets)
        held_out_errors = list_errors(self.held_out) if self.held_out else [None] * len(names)
        return {
            name: TuningErrors(training_error or 0.0, held_out_error)
            for name, training_error, held_out_error in zip(
                names, list_errors(self.training), held_out_errors, strict=True
            )
        }
