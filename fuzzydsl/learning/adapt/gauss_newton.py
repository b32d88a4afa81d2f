"""A constrained Gauss-Newton optimiser for a `RegularisedObjective` of numeric outputs."""

import numpy as np

from fuzzydsl.arrays import Array
from fuzzydsl.learning.adapt.objective import RegularisedObjective
from fuzzydsl.learning.adapt.prior import LinearisedModel
from fuzzydsl.learning.optimisation.problem import OptimisationProblem

#: Levenberg-Marquardt damping terms, as multiples of the prior's memory.
DAMPING_FACTORS = (0, 3, 30, 300, 3000)
STEP_LENGTHS = (1, 0.5, 0.2)
#: The search has converged when a generation reduces the score by less than this fraction.
MIN_RELATIVE_IMPROVEMENT = 1e-3
#: How many times a step is solved, each time adding the constraints that it violated.
MAX_ACTIVE_SET_ITERATIONS = 5


class GaussNewton:
    """An optimiser of `objective` from the start of `problem`, whose steps satisfy the constraints."""

    generations = 20

    def __init__(self, problem: OptimisationProblem, objective: RegularisedObjective) -> None:
        self._objective, self.finished = objective, False
        self._point, self._score = problem.start, problem.start_score

    def ask(self) -> Array:
        """Return one candidate for each combination of damping factor and step length."""
        objective = self._objective
        assert objective.prior
        values = objective.space.origin + objective.space.scale * self._point
        linearised = LinearisedModel(*objective.linearise(values), objective.prior.covariance_factor)
        steps = (
            np.array(
                [
                    self._solve_damped_step(linearised, objective.prior.memory, damping)
                    for damping in DAMPING_FACTORS
                ]
            )
            - self._point
        )
        return self._point + np.vstack([length * steps for length in STEP_LENGTHS])

    def tell(self, candidates: Array, scores: Array) -> None:
        """Move to the best of `candidates` if its entry in `scores` is an improvement."""
        self.finished = not scores.min() < (1 - MIN_RELATIVE_IMPROVEMENT) * self._score
        if scores.min() < self._score:
            self._point, self._score = candidates[scores.argmin()], float(scores.min())

    def _solve_damped_step(self, linearised: LinearisedModel, memory: float, damping: float) -> Array:
        """Return the end point of a step. `damping` moves the prior's mean toward the current point."""
        space, initial_point, active_set = self._objective.space, self._objective.initial_point, np.arange(0)
        prior_mean = damping / (1 + damping) * (self._point - initial_point)
        for _ in range(MAX_ACTIVE_SET_ITERATIONS):
            normals, bounds = space.get_linear_constraints(active_set)
            end_point = initial_point + linearised.solve_update(
                memory * (1 + damping), prior_mean, normals, bounds - normals @ initial_point
            )
            if not len(violated := np.setdiff1d(space.find_violated_constraints(end_point), active_set)):
                break
            active_set = np.concatenate([active_set, violated])
        return end_point
