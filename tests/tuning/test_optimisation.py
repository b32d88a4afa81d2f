"""The ask/tell loop on objectives that have no table."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fuzzydsl
from fuzzydsl.learning.optimisation.loop import EarlyStopping, optimise
from fuzzydsl.learning.optimisation.problem import OptimisationProblem
from fuzzydsl.learning.optimisation.space import ParameterSpace
from fuzzydsl.model.parameters import iter_parameters
from fuzzydsl.plugins.configuration import configure_plugin

SYSTEM = fuzzydsl.parse(
    "INPUT x [0, 1] TERMS low, high OUTPUT y [0, 10] IF x IS low THEN y = 5 IF x IS high THEN y = 5"
)


class SquaredDistance:
    def __init__(self, *minimum):
        self.minimum = np.array(minimum)

    def compute_scores(self, values):
        return np.square(values - self.minimum).sum(axis=1)


@pytest.fixture
def space():
    constants = [
        parameter for parameter in iter_parameters(SYSTEM.structure) if parameter.kind == "constants"
    ]
    return ParameterSpace(SYSTEM.structure, constants, {}, True)


def minimise(space, objective, optimiser_name, early_stopping=None):
    problem = OptimisationProblem(space, objective, space.make_start_values())
    optimiser = configure_plugin(SYSTEM.registry, "optimiser", optimiser_name)(
        problem, np.random.default_rng(0)
    )
    return optimise(problem, optimiser, 30, early_stopping=early_stopping)


@pytest.mark.parametrize(
    "optimiser_name", ["evolution_strategy", "differential_evolution", "cma_es", "backpropagation"]
)
def test_optimiser_finds_bounded_minimum_without_table(space, optimiser_name):
    result = minimise(space, SquaredDistance(2, 12), optimiser_name)
    assert_allclose(result.values, [2, 10], atol=0.05)


def test_early_stopping_rejects_candidates_with_higher_validation_score(space):
    early_stopping = EarlyStopping(SquaredDistance(5, 5), relative_tolerance=0.1)
    result = minimise(space, SquaredDistance(2, 8), "evolution_strategy", early_stopping)
    assert (result.stop_reason, result.generation, result.values.tolist()) == ("no_improvement", 0, [5, 5])


def test_central_differences_are_one_sided_at_bound(space):
    objective, point = SquaredDistance(2, 3), space.scale_values(np.array([6.0, 10.0]))
    displacements, differences = space.compute_central_differences(objective.compute_scores, point, 0.01)
    assert_allclose(displacements, np.diag([0.02, 0.01]))
    assert_allclose(differences, [4.1**2 - 3.9**2, 7**2 - 6.9**2])


def test_progress_events_compute_terms_of_best_candidate():
    inputs, shapes = np.linspace(0, 1, 30), []
    system = fuzzydsl.parse(
        "INPUT x [0, 1] high = ramp(0.1, 0.9) OUTPUT y USE defuzzifier = weighted_sum IF x IS high THEN y = 1"
    )
    data = {"x": inputs, "y": np.clip((inputs - 0.3) / 0.4, 0, 1)}
    config = {"optimiser": {"generations": 60}, "tune": {"only": "terms", "holdout": 0}}
    result = fuzzydsl.tune(system, data, config, progress=lambda event: shapes.append(event.compute_terms()))
    assert shapes[0] != shapes[-1]
    expected = result.system.inputs[0].terms[0].shape.parameters
    assert shapes[-1]["x"][0].parameters == pytest.approx(expected, abs=1e-3)
