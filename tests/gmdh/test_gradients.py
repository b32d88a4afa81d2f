"""Reverse-mode gradients, compared with central differences of the engine's outputs."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fuzzydsl
from fuzzydsl.engine import DescentSchedule, GradientDescent
from fuzzydsl.engine.population import PopulationEvaluator
from fuzzydsl.model.parameters import iter_parameters

NETWORK = """
USE defuzzifier = tsukamoto, {}
INPUT a [0, 1] low = {} high = ramp(0.05, 0.93)
INPUT b [0, 1] low = ramp(0.91, 0.12) high = gaussian(0.9, 0.4)
OUTPUT y [0, 10] down = ramp(9, 1) up = ramp(2, 11) soft = sigmoid(5, 1.5)
IF a IS low RELAXED 0.13 AND b IS low RELAXED 0.21 THEN y IS down WITH 0.9
IF a IS very high RELAXED 0.07 AND b IS high RELAXED 0.3 THEN y IS up WITH 0.8
IF a IS NOT high OR b IS high THEN y IS soft WITH 0.7
"""
SUGENO = """
USE tnorm = product
INPUT a [0, 1] low = gaussian(0.1, 0.3) high = gaussian(0.8, 0.4)
INPUT b [0, 1] DEFAULT 0.5 low = ramp(0.91, 0.12)
LET inner [0, 4] big = ramp(0.3, 3.5)
OUTPUT y [0, 10]
OUTPUT z [0, 3] AS log
USE defuzzifier = weighted_sum FOR inner
IF a IS low THEN inner = 1.5 AND z = 0.3 - 2 * b WITH 0.9
IF a IS high AND b IS low THEN inner = 2 + 0.5 * a - 0.7 * lag(b, 2) WITH 0.9
IF a IS high THEN z = 0.4 * exp(1.2 * a) WITH 0.9
IF inner IS big THEN y = 3 * z WITH 0.9
IF inner IS big AND inner IS big AND b IS low THEN y = 7 WITH 0.9
"""


def tent(x, centre, width):
    return np.maximum(0.0, 1.0 - np.abs(x - centre) / width)


def harmonic(a, b):
    """Return the Hamacher product. `vectorize` prevents its compilation."""
    return np.vectorize(lambda a, b: a * b / (a + b - a * b) if a + b else 0.0, otypes=[float])(a, b)


class OperatorPlugin:
    @fuzzydsl.hookimpl
    def fuzzydsl_memberships(self):
        return {"tent": tent}

    @fuzzydsl.hookimpl
    def fuzzydsl_tnorms(self):
        return {"harmonic": harmonic}


class GradientCase:
    """A system with all its parameters trainable, and random training rows."""

    def __init__(self, text, columns=None):
        structure = fuzzydsl.parse(text, registry=fuzzydsl.Registry([OperatorPlugin()])).structure
        addresses, _, values = zip(*iter_parameters(structure), strict=True)
        outputs, rng = [output.name for output in structure.outputs], np.random.default_rng(0)
        self.values, self.network = np.array(values), (structure, addresses, outputs)
        self.columns = columns or list(rng.random((len(structure.inputs), 150)))
        self.row_count = len(self.columns[0])
        self.observed, self.evaluator = (
            5 * rng.random((len(outputs), self.row_count)),
            PopulationEvaluator(structure, addresses, outputs),
        )

    def make_descent(self, rate=0.0, l2_penalty=0.0):
        ones = np.ones(len(self.values))
        bounds = {"origin": self.values, "scale": ones, "lower": -99 * ones, "upper": 99 * ones}
        return GradientDescent(
            *self.network, **bounds, learning_rates=rate * ones, l2_penalties=l2_penalty * ones
        )

    def run_descent(self, schedule, rate=0.0, l2_penalty=0.0):
        descent = self.make_descent(rate, l2_penalty)
        table = descent.make_table(self.columns, self.observed)
        descent.train(schedule, table, np.arange(self.row_count), np.ones(len(self.observed)))
        return descent

    def compute_reverse_gradient(self):
        return self.run_descent(DescentSchedule(1, self.row_count, False)).gradient

    def compute_numerical_gradient(self):
        def compute_loss(values):
            residuals = self.evaluator(values, self.columns, self.row_count) - self.observed[:, None]
            return np.nansum(residuals**2, axis=(0, 2)) / 2 / self.row_count

        steps = 1e-6 * np.eye(len(self.values))
        return (compute_loss(self.values + steps) - compute_loss(self.values - steps)) / 2e-6


@pytest.mark.parametrize(
    ("norms", "shape"),
    [
        ("tnorm = minimum, snorm = maximum", "ramp(0.95, 0.1)"),
        ("tnorm = product, snorm = probabilistic_sum", "triangle(-0.3, 0.2, 0.8)"),
        ("tnorm = yager(2), snorm = probabilistic_sum", "bell(0.1, 0.4, 2)"),
        ("tnorm = harmonic", "tent(0.2, 0.7)"),
    ],
)
def test_five_layer_gradient_matches_central_differences(norms, shape):
    case = GradientCase(NETWORK.format(norms, shape))
    expected = case.compute_numerical_gradient()
    assert np.count_nonzero(expected) > 20
    assert_allclose(case.compute_reverse_gradient(), expected, rtol=1e-4, atol=1e-6)


def test_gradient_handles_formulas_chains_lags_missing_values_and_multiple_outputs():
    case = GradientCase(SUGENO)
    case.columns[1][5] = case.columns[0][9] = case.observed[0, 11] = np.nan
    assert case.make_descent().is_differentiable(case.columns)
    assert_allclose(case.compute_reverse_gradient(), case.compute_numerical_gradient(), rtol=1e-4, atol=1e-6)


def test_large_target_offset_preserves_gradient_precision():
    text = "INPUT a [0, 1] low = ramp(0.9, 0.1) OUTPUT y IF a IS low THEN y = {} ALWAYS y = {} WITH 0.5"
    near, far = GradientCase(text.format(1, 4)), GradientCase(text.format(1e8 + 1, 1e8 + 4))
    far.observed += 1e8
    assert_allclose(far.compute_reverse_gradient(), near.compute_reverse_gradient(), rtol=1e-5)


def test_gradient_is_zero_on_vertical_edge():
    text = "INPUT a [0, 1] low = triangle(0, 0, 1) OUTPUT y IF a IS low THEN y = 1 ALWAYS y = 4"
    assert_allclose(GradientCase(text, [np.zeros(3)]).compute_reverse_gradient()[:3], 0)


def test_row_by_row_descent_matches_delta_rule():
    case = GradientCase("INPUT a [0, 1] OUTPUT y ALWAYS y = 0.5 + 2 * a")
    intercept, coefficient = 0.5, 2.0
    for x, y in [*zip(case.columns[0], case.observed[0], strict=True)] * 2:
        residual = intercept + coefficient * x - y
        intercept, coefficient = intercept - 0.1 * residual, coefficient - 0.1 * residual * x
    trained_values = case.values + case.run_descent(DescentSchedule(2, 1, False), rate=0.1).parameters
    assert_allclose(trained_values[1:], [intercept, coefficient])


def test_l2_penalty_matches_ridge_solution():
    case = GradientCase("INPUT a [0, 1] OUTPUT y ALWAYS y = 1 * a")
    [x], [y] = case.columns, case.observed
    parameters = case.run_descent(DescentSchedule(200, 150, False), rate=0.5, l2_penalty=30).parameters
    assert parameters[1] == pytest.approx(x @ (y - x) / (x @ x + 30))


def test_first_adam_step_equals_learning_rate():
    case = GradientCase("INPUT a [0, 1] OUTPUT y ALWAYS y = 50 - 2 * a")
    assert_allclose(
        case.run_descent(DescentSchedule(1, 150, True), 0.1).parameters[1:], [-0.1, 0.1], rtol=1e-5
    )


@pytest.mark.parametrize(("tolerance", "epochs"), [(0.0, 7), (100.0, 1)])
def test_training_stops_at_tolerance_or_epoch_limit(tolerance, epochs):
    case = GradientCase("INPUT a [0, 1] OUTPUT y ALWAYS y = 0.5 + 2 * a")
    descent = case.run_descent(DescentSchedule(7, 40, True, tolerance), 0.01)
    assert descent.step_count == epochs * math.ceil(150 / 40)


def test_mamdani_output_is_not_differentiable(examples_directory):
    case = GradientCase((examples_directory / "tipper.fuzzy").read_text())
    assert not case.make_descent().is_differentiable(case.columns)
