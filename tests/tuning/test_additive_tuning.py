"""Tuning and adaptation of amounts, curve values and `POINTS`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import fuzzydsl
from fuzzydsl.engine import DescentSchedule, GradientDescent
from fuzzydsl.model.curves import get_curve_points

INPUTS = "INPUT x [0, 1] TERMS low, high\nINPUT z [0, 1] TERMS low, high\n"
CLASSIFIER = (
    INPUTS
    + """OUTPUT y ONE OF a, b, c
    ALWAYS y IS b POINTS {}, y IS c POINTS {}
    IF x IS high THEN y IS b POINTS {}, y IS c POINTS {}
    IF z IS high THEN y IS b POINTS {}, y IS c POINTS {}"""
)
TRUE_POINTS = np.array([-1, 1, 3, -2, -1, 1.5])


def compute_probabilities(points, table):
    features = np.column_stack([np.ones(len(table["x"])), table["x"], table["z"]])
    return softmax(np.pad(features @ np.reshape(points, (3, 2)), [(0, 0), (1, 0)]), axis=1)


def make_labelled_table(points, row_count, seed=0):
    rng = np.random.default_rng(seed)
    table = dict(zip("xz", rng.random((2, row_count)), strict=True))
    indices = rng.multinomial(1, compute_probabilities(points, table)).argmax(axis=1)
    return table | {"y": np.array(list("abc"))[indices]}


def get_points(system):
    return np.array([conclusion.points for rule in system.rules for conclusion in rule.conclusions])


def make_config(optimiser):
    return {"optimiser": {"name": optimiser}, "tune": {"only": ["constants"], "holdout": 0}}


@pytest.mark.parametrize("optimiser", ["backpropagation", "evolution_strategy"])
def test_tuning_recovers_amounts_and_curve_values(optimiser):
    x, z = np.random.default_rng(0).random((2, 200))
    system = fuzzydsl.parse(f"""{INPUTS} OUTPUT y [-10, 10] CLIPPED
        IF x IS high THEN y -= 1 IF x IS low AND z IS low THEN y -= 1
        ALWAYS y += curve(z, 0: 0, 0.5: 0, 1: 0)""")
    y = 3 * x - 2 * np.minimum(1 - x, 1 - z) + np.interp(z, [0, 0.5, 1], [1, -2, 2])
    tuned = fuzzydsl.tune(system, {"x": x, "z": z, "y": y}, make_config(optimiser)).system
    first, second, curve = (rule.conclusions[0] for rule in tuned.rules)
    assert (first.operator, second.operator) == ("+=", "-=")
    assert_allclose([first.formula.value, second.formula.value], [3, 2], atol=0.1)
    assert get_curve_points(curve.formula) == ([0, 0.5, 1], pytest.approx([1, -2, 2], abs=0.1))


@pytest.mark.parametrize("optimiser", ["backpropagation", "evolution_strategy"])
def test_tuned_points_reach_log_loss_of_logistic_regression(optimiser):
    table = make_labelled_table(TRUE_POINTS, 400)
    features = np.column_stack([table["x"], table["z"]])
    reference = LogisticRegression(alpha=1e-9).fit(features, table["y"]).predict_proba(features)
    incomplete_table = {"x": [*table["x"], np.nan], "z": [*table["z"], 0], "y": [*table["y"], "a"]}
    result = fuzzydsl.tune(
        fuzzydsl.parse(CLASSIFIER.format(*[0] * 6)), incomplete_table, make_config(optimiser)
    )
    actual_loss = log_loss(table["y"], compute_probabilities(get_points(result.system), table))
    assert result.before["y"].training == pytest.approx(np.log(3))
    assert result.after["y"].training == pytest.approx(actual_loss)
    assert actual_loss == pytest.approx(log_loss(table["y"], reference), rel=3e-3)


def test_log_loss_gradient_matches_closed_form():
    table = make_labelled_table(TRUE_POINTS[::-1], 100)
    indicators = table["y"][:, None] == np.array(list("abc"))
    ones, zeros = np.ones(6), np.zeros(6)
    descent = GradientDescent(
        fuzzydsl.parse(CLASSIFIER.format(*TRUE_POINTS)).structure,
        [("score", rule_index, index) for rule_index in range(3) for index in range(2)],
        ["y"],
        origin=TRUE_POINTS,
        scale=ones,
        lower=-ones,
        upper=ones,
        learning_rates=zeros,
        l2_penalties=zeros,
    )
    columns = [table["x"], table["z"], indicators.argmax(axis=1).astype(float)]
    descent.train(
        DescentSchedule(1, 100, False), descent.make_table(columns, np.zeros((1, 100))), np.arange(100), ones
    )
    residuals = (compute_probabilities(TRUE_POINTS, table) - indicators)[:, 1:]
    expected = np.array([np.ones(100), table["x"], table["z"]]) @ residuals / 100
    assert_allclose(descent.gradient, expected.ravel(), atol=1e-5)


@pytest.mark.parametrize("shift", [0, 2.5])
def test_adapted_points_follow_only_a_real_shift(shift):
    new_points = TRUE_POINTS + np.array([shift, 0, 0, 0, 0, 0])
    system = fuzzydsl.parse(CLASSIFIER.format(*TRUE_POINTS) + " ABOUT rows = 2000")
    result = fuzzydsl.adapt(system, make_labelled_table(new_points, 120), {"tune": {"only": ["constants"]}})
    test_table = make_labelled_table(new_points, 500, seed=1)
    actual, expected = (compute_probabilities(p, test_table) for p in (get_points(result.system), new_points))
    assert result.shifted == bool(shift)
    assert np.abs(actual - expected).mean() < (0.07 if shift else 0.01)


def test_adapted_sum_follows_offset_and_keeps_clipping_bound():
    x, z = np.random.default_rng(0).random((2, 60))
    system = fuzzydsl.parse(f"""{INPUTS} OUTPUT y [0, 10] CLIPPED
        ALWAYS y = 4 IF x IS high THEN y -= 3 ALWAYS y += curve(z, 0: 0, 1: 5)""")
    result = fuzzydsl.adapt(system, {"x": x, "z": z, "y": 7 - 3 * x + 5 * z})
    assert result.errors["y"].after < 0.1 < result.errors["y"].before
    assert result.system.outputs[0].range[0] == 0


@pytest.mark.parametrize("other_output", ["", " OUTPUT w [0, 9] ALWAYS w = 1 IF x IS high THEN w += 2"])
def test_underconfident_points_count_as_shift(other_output):
    # The label frequencies stay symmetric, so only the log loss, which is below its expectation, differs.
    template = INPUTS + "OUTPUT y ONE OF a, b ALWAYS y IS a POINTS 0.5 IF x IS high THEN y IS b POINTS 1"
    x = np.linspace(0, 1, 400)
    table = {"x": x, "y": np.where(x > 0.5, "b", "a"), "w": 1 + 2 * x + 0.1 * np.sin(1000 * x)}
    result = fuzzydsl.adapt(fuzzydsl.parse(template + other_output), table, {"tune": {"only": ["constants"]}})
    assert result.shifted
    assert result.errors["y"].after < result.errors["y"].before / 2
