import numpy as np
import pytest

import fuzzydsl

pytestmark = pytest.mark.filterwarnings("ignore::fuzzydsl.FuzzyDSLWarning")

INTEGRATOR = """
INPUT error [-1, 1]
LET previous = lag(total) DEFAULT 0
LET total = previous + error
OUTPUT u
ALWAYS u = total
"""
ERRORS = np.random.default_rng(0).uniform(-1, 1, 600)


def test_lagged_formula_cycle_is_a_running_sum(execution_mode):
    np.testing.assert_allclose(fuzzydsl.parse(INTEGRATOR).evaluate({"error": ERRORS})["u"], ERRORS.cumsum())


def test_row_function_explanation_and_check_accept_the_cycle():
    system = fuzzydsl.parse(INTEGRATOR)
    np.testing.assert_allclose(list(map(system.as_function(), ERRORS)), ERRORS.cumsum())
    assert system.explain({"error": ERRORS[:9]}, row=8)["u"].value == pytest.approx(ERRORS[:9].sum())
    assert fuzzydsl.check(system) == []


def test_formula_can_lag_itself():
    system = fuzzydsl.parse("INPUT x LET f = lag(f) + lag(f, 2) + x DEFAULT 1 OUTPUT y ALWAYS y = f")
    assert system.evaluate({"x": np.zeros(7)})["y"].tolist() == [1, 1, 2, 3, 5, 8, 13]


@pytest.mark.parametrize("formula", ["total", "change(total)", "lag(total) + total"])
def test_cycle_within_one_row_is_an_error(formula):
    with pytest.raises(fuzzydsl.FuzzyDSLError, match="depends on itself"):
        fuzzydsl.parse(INTEGRATOR.replace("lag(total)", formula))
