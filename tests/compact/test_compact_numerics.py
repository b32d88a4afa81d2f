"""The compact learner's derivatives, inner products and conversion agree with direct computation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime

from fuzzydsl_builtin.methods.compact.conversion import convert_solution
from fuzzydsl_builtin.methods.compact.dictionary import RampDictionary
from fuzzydsl_builtin.methods.compact.factors import TrainingFactors
from fuzzydsl_builtin.methods.compact.losses import SoftmaxLoss, SquaredLoss
from fuzzydsl_builtin.methods.compact.model import Inputs
from fuzzydsl_builtin.methods.compact.naming import name_ramps
from fuzzydsl_builtin.methods.compact.network import Network
from fuzzydsl_builtin.methods.compact.refinement import solve_coefficients
from fuzzydsl_builtin.methods.compact.structure import FreeRamp, SearchRule

VALUES = np.random.default_rng(0).random((80, 2))
FACTORS = TrainingFactors(Inputs(VALUES), np.zeros(2, dtype=bool))
TARGET = 1 + VALUES[:, 0] * VALUES[:, 1]
BREAKPOINTS = np.array([[0.2, 0.1], [0.6, 0.5]])


def make_network(loss):
    first, second = FreeRamp(0, 1), FreeRamp(1, 2)
    rules = [
        SearchRule(((first, False),), loss.outputs[0]),
        SearchRule(((first, True), (second, False)), loss.outputs[-1]),
    ]
    return Network(rules, FACTORS, loss)


@pytest.mark.parametrize("loss", [SquaredLoss(TARGET), SoftmaxLoss(np.arange(80) % 3, 3)])
def test_gradient_matches_finite_differences(loss):
    network = make_network(loss)
    parameters = np.append(np.linspace(-1, 2, len(network.outputs)), BREAKPOINTS)

    def evaluate_parameters(vector):
        return network.evaluate(vector[:-4], vector[-4:].reshape(2, 2))

    expected = approx_fprime(parameters, lambda vector: evaluate_parameters(vector).objective)
    _, gradient = network.build_joint_system(evaluate_parameters(parameters))
    assert_allclose(-2 * gradient, expected, rtol=1e-4, atol=1e-4)


def test_segment_products_match_explicit_ramps():
    dictionary = RampDictionary(FACTORS, slice(None), 1.0)
    starts, ends = dictionary.starts[:, :, None], dictionary.ends[:, :, None]
    ramps = np.clip((FACTORS.columns[:, None] - starts) / (ends - starts), 0, 1).reshape(-1, 80)
    assert_allclose(dictionary.multiply_ramps(VALUES.T, slice(None)), VALUES.T @ ramps.T, rtol=1e-5)
    assert_allclose(
        dictionary.multiply_squared_ramps(VALUES.T, slice(None)), VALUES.T @ ramps.T**2, rtol=1e-5
    )


def test_conversion_preserves_probabilities():
    network = make_network(SoftmaxLoss((VALUES[:, 0] < VALUES[:, 1]).astype(int), 2))
    solution = solve_coefficients(network.evaluate(np.zeros(4), BREAKPOINTS), 20)
    model = convert_solution(solution)
    assert all(rule.constant > 0 for rule in model.rules)
    assert_allclose(model.predict(FACTORS.inputs), solution.loss_value.probabilities.T, atol=0.04)


@pytest.mark.parametrize(
    ("coverages", "existing", "expected"),
    [
        ([0.05], {}, ["high"]),
        ([0.1, 0.4], {}, ["very_high", "high"]),
        ([0.5, 0.42], {}, ["fairly_high", "high"]),
        ([0.3, 0.02, 0.5, 0.1], {}, ["high", "extremely_high", "fairly_high", "very_high"]),
        ([0.15], {"high": 0.05}, ["fairly_high"]),
        ([0.5], {"high": 0.6}, ["very_high"]),
    ],
)
def test_narrower_ramp_has_stronger_name(coverages, existing, expected):
    assert name_ramps("high", coverages, existing) == expected


@pytest.mark.parametrize(("second_constant", "expected"), [(-3.0, True), (3.0, False), (-0.2, False)])
def test_large_opposite_rules_on_similar_ramps_are_inadmissible(second_constant, expected):
    rules = [SearchRule(((FreeRamp(0, key), False),), 0) for key in (1, 2)]
    network = Network(rules, FACTORS, SquaredLoss(TARGET))
    solution = network.evaluate(np.array([0, 3, second_constant]), np.array([[0.3, 0.32], [0.7, 0.72]]))
    assert solution.is_inadmissible.tolist() == [expected, expected]
