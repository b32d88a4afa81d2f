"""The ask/tell loop that runs every optimiser, and the rounding of its result."""

import itertools
from dataclasses import dataclass, field
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from fuzzydsl.arrays import Array
from fuzzydsl.diagnostics import make_error
from fuzzydsl.learning.optimisation.problem import Objective, OptimisationProblem, Optimiser
from fuzzydsl.learning.optimisation.space import ParameterSpace
from fuzzydsl.learning.progress import ProgressCallback, ProgressEvent, ignore_progress
from fuzzydsl.model.nodes import OperatorCall

#: The budget of an optimiser that has no `generations` attribute.
DEFAULT_GENERATIONS = 500
#: Rounding the tuned parameters may raise the training error by this fraction.
ROUNDING_TOLERANCE = 1e-3

StopReason = Literal["generations", "no_improvement", "converged", "interrupted"]


class EarlyStopping(NamedTuple):
    """A second objective, which selects the result and is never shown to the optimiser."""

    objective: Objective
    #: Scores within this relative difference of the best are tied, and the later candidate wins.
    relative_tolerance: float


class GenerationScores(NamedTuple):
    """The scores of the best candidate so far. Generation 0 is the starting point."""

    number: int
    training: float
    held_out: float | None


@dataclass
class OptimisationResult:
    """The last `values` that tied with the best held-out score, or the best in training without one."""

    values: Array
    generation: int = 0
    history: list[GenerationScores] = field(default_factory=list)
    stop_reason: StopReason = "generations"


def optimise(
    problem: OptimisationProblem,
    optimiser: Optimiser,
    patience: int | None,
    progress: ProgressCallback = ignore_progress,
    early_stopping: EarlyStopping | None = None,
) -> OptimisationResult:
    """Run `optimiser` on `problem` until it converges or exhausts its generations.

    The loop also stops after `patience` generations without improvement, measured by `early_stopping` if that
    is given. A `KeyboardInterrupt`, from Ctrl-C or `progress`, ends it with the best result so far.
    """

    def score_generation(generation: int, values: Array, training_score: float) -> GenerationScores:
        held_out_score = (
            float(early_stopping.objective.compute_scores(values[None])[0]) if early_stopping else None
        )
        return GenerationScores(generation, training_score, held_out_score)

    budget = getattr(optimiser, "generations", DEFAULT_GENERATIONS)
    tolerance = early_stopping.relative_tolerance if early_stopping else 0.0
    incumbent_values = problem.start_values
    best = incumbent = score_generation(0, incumbent_values, problem.start_score)
    result = OptimisationResult(incumbent_values, history=[incumbent])
    try:
        for generation in itertools.islice(itertools.count(1), budget):
            points, values = problem.space.repair(_validate_candidates(optimiser.ask(), len(problem.start)))
            scores = problem.objective.compute_scores(values)
            best_index = int(scores.argmin())
            if scores[best_index] < incumbent.training:
                incumbent = score_generation(generation, values[best_index], float(scores[best_index]))
                incumbent_values = values[best_index].copy()
                best = incumbent if _get_selection_score(incumbent) <= _get_selection_score(best) else best
                if _get_selection_score(incumbent) <= min(
                    _get_selection_score(best) + tolerance * abs(_get_selection_score(best)),
                    _get_selection_score(result.history[0]),
                ):
                    result.values, result.generation = incumbent_values, generation
            optimiser.tell(points, scores)
            result.history.append(incumbent._replace(number=generation))
            stage = f"generation {generation}/{budget}"
            compute_terms = partial(_compute_terms, problem.space, incumbent_values)
            progress(
                ProgressEvent(
                    stage, generation / budget, incumbent.training, compute_terms, incumbent.held_out
                )
            )
            if getattr(optimiser, "finished", False):
                result.stop_reason = "converged"
                break
            if patience and generation - best.number >= patience and generation < budget:
                result.stop_reason = "no_improvement"
                break
    except KeyboardInterrupt:
        result.stop_reason = "interrupted"
    return result


def round_parameters(
    space: ParameterSpace, objective: Objective, values: Array, tolerance: float = ROUNDING_TOLERANCE
) -> Array:
    """Round `values` in `space` to the fewest digits that keep `objective` within relative `tolerance`."""
    score = objective.compute_scores(values[None])[0]
    for digits in range(3, 13):
        rounded_values = space.round_values(values, digits)
        if rounded_values is not None and objective.compute_scores(rounded_values[None])[
            0
        ] <= score + tolerance * abs(score):
            return rounded_values
    return values


def _compute_terms(space: ParameterSpace, values: Array) -> dict[str, list[OperatorCall]]:
    return space.make_rule_base(values).get_shapes()


def _get_selection_score(generation: GenerationScores) -> float:
    return generation.training if generation.held_out is None else generation.held_out


def _validate_candidates(candidates: Array, parameter_count: int) -> Array:
    if np.ndim(candidates) != 2 or np.shape(candidates)[1] != parameter_count or not len(candidates):
        message = (
            f"the optimiser proposed an array of shape {np.shape(candidates)}, "
            f"not (candidates, {parameter_count})"
        )
        raise make_error(
            "broken-plugin",
            message,
            help="check the array shapes that the optimiser and its operators return",
        )
    return np.asarray(candidates)
