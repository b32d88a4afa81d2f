"""Back-propagation as an ask/tell optimiser. One generation is one epoch."""

import logging
from typing import Literal

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from fuzzydsl.plugin_api import Array, make_error
lazy from fuzzydsl.plugin_api import DescentSchedule, GradientDescent, OptimisationProblem

log = logging.getLogger("fuzzydsl")

#: In scaled parameters. It must be much larger than the error of coarse numerical defuzzification.
FINITE_DIFFERENCE_STEP = 2e-3


class Backpropagation:
    """Gradient descent on the squared error: Adam on mini-batches, or plain descent row by row."""

    def __init__(
        self,
        problem: OptimisationProblem,
        rng: np.random.Generator,
        *,
        epochs: PositiveInt = 500,
        descent: Literal["adam", "row_by_row"] = "adam",
        rate: PositiveFloat | None = None,
        batch: PositiveInt = 64,
        tolerance: NonNegativeFloat = 0.0,
    ) -> None:
        self.generations, self.finished = epochs, False
        self._problem, self._rng, self._tolerance, self._epoch = problem, rng, tolerance, 0
        is_adam = descent == "adam"
        self._schedule = DescentSchedule(1, batch if is_adam else 1, is_adam)
        self._rate = rate or (0.02 if is_adam else 0.003)
        space, targets = problem.space, _get_differentiable_targets(problem)
        self._descent = GradientDescent(
            space.structure,
            space.addresses,
            list(targets),
            origin=space.origin,
            scale=space.scale,
            lower=problem.lower,
            upper=problem.upper,
            learning_rates=np.zeros(len(problem.start)),
            l2_penalties=np.zeros(len(problem.start)),
        )
        self._descent.parameters[:] = problem.start
        self._table: Array | None = None
        if problem.observations and self._descent.is_differentiable(problem.observations.columns):
            observed = np.array(list(targets.values()))
            self._table = self._descent.make_table(problem.observations.columns, observed)
            self._rows = np.flatnonzero(~np.isnan(observed).all(axis=0))
            known_columns = (column[~np.isnan(column)] for column in observed)
            self._weights = np.array(
                [1 / (column.var() or 1.0) if len(column) else 0.0 for column in known_columns]
            )
        else:
            log.info(
                "reverse-mode differentiation is unavailable; using central differences, which is slower"
            )

    def ask(self) -> Array:
        """Train for one epoch, and return the parameters as a (1, parameter_count) array."""
        # Adam's rate decays linearly to 0 over the run.
        decay = self._epoch / self.generations if self._schedule.adaptive else 0.0
        self._descent.learning_rates[:] = self._rate * (1 - decay)
        if self._table is None:
            self._descent.apply_gradient(self._estimate_gradient())
        else:
            rows = self._rng.permutation(self._rows) if self._schedule.batch < len(self._rows) else self._rows
            self._descent.train(self._schedule, self._table, rows, self._weights)
        self._epoch += 1
        return self._descent.parameters[None].copy()

    def tell(self, candidates: Array, scores: Array) -> None:
        """Adopt the repaired `candidates[0]`, and finish if `scores[0]` is within the tolerance."""
        self._descent.parameters[:] = candidates[0]
        self.finished = bool(scores[0] <= self._tolerance)

    def _estimate_gradient(self) -> Array:
        """Return the objective's gradient by central differences, relative to the starting score."""
        problem = self._problem
        displacements, differences = problem.space.compute_central_differences(
            problem.objective.compute_scores, self._descent.parameters, FINITE_DIFFERENCE_STEP
        )
        with np.errstate(all="ignore"):
            gradient = differences / np.diag(displacements) / (abs(problem.start_score) or 1.0)
        return np.where(np.isfinite(gradient), gradient, 0.0)


def _get_differentiable_targets(problem: OptimisationProblem) -> dict[str, Array]:
    """Return the targets of the outputs that are numeric or have `POINTS`, if `problem` has observations."""
    if problem.observations is None:
        return {}
    structure = problem.space.structure
    targets = {
        name: target
        for name, target in problem.observations.targets.items()
        if structure.uses_points(name) or not structure.variables[name].labels
    }
    if not targets:
        message = "back-propagation needs a numeric output or `POINTS`, since other labels have no gradient"
        raise make_error("unsuitable-optimiser", message, help="choose another `optimiser`")
    return targets
