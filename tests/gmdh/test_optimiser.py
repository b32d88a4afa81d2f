"""`tune` with the optimiser `backpropagation`."""

import numpy as np
import pandas as pd
import pytest

import fuzzydsl
from fuzzydsl.model.parameters import iter_parameters

TSUKAMOTO = """
USE defuzzifier = tsukamoto, tnorm = product, snorm = probabilistic_sum
INPUT a [0, 10] TERMS low, high
INPUT b [0, 1] low = ramp(1, 0) high = ramp(0, 1)
OUTPUT y [0, 100] down = {} up = ramp({}, 90)
IF a IS low RELAXED {} AND b IS high THEN y IS down
IF a IS high RELAXED 0.1 THEN y IS up
IF b IS low THEN y IS up
"""


def slope(x, foot, top):
    """Evaluate a monotone membership function that declares no inverse."""
    return np.clip((x - foot) / (top - foot), 0.0, 1.0)


class MembershipPlugin:
    @fuzzydsl.hookimpl
    def fuzzydsl_memberships(self):
        return {"slope": slope}


def sample_from_system(reference_system):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {variable.name: rng.uniform(*variable.range, 120) for variable in reference_system.inputs}
    )
    return table.join(reference_system.evaluate(table))


def tune_by_backpropagation(system, table, tune=None, **settings):
    config = {"optimiser": {"name": "backpropagation", **settings}, "tune": {"holdout": 0, **(tune or {})}}
    return fuzzydsl.tune(system, table, config)


@pytest.mark.parametrize("descent", ["adam", "row_by_row"])
def test_five_layer_network_recovers_reference_system(descent):
    table = sample_from_system(fuzzydsl.parse(TSUKAMOTO.format("ramp(60, 5)", 40, 0.3)))
    result = tune_by_backpropagation(
        fuzzydsl.parse(TSUKAMOTO.format("ramp(90, 20)", 10, 0.05)), table, descent=descent
    )
    assert result.after["y"].training < 0.1 * result.before["y"].training
    assert fuzzydsl.parse(str(result.system)) == result.system


def test_constants_converge_to_least_squares_and_frozen_weight_is_unchanged():
    x = np.linspace(-1, 1, 50)
    table = pd.DataFrame({"x": x, "y": 3 * x + np.cos(7 * x)})
    system = fuzzydsl.parse("INPUT x [-1, 1] OUTPUT y [-5, 5] ALWAYS y = 1 + 1 * x WITH 0.5")
    values = [
        parameter.value
        for parameter in iter_parameters(
            tune_by_backpropagation(system, table, {"only": ["constants"]}).system.structure
        )
    ]
    assert values == pytest.approx([0.5, *np.polyfit(x, table.y, 1)[::-1]], abs=0.02)


def test_training_stops_at_tolerance():
    table = sample_from_system(fuzzydsl.parse(TSUKAMOTO.format("ramp(60, 5)", 40, 0.3)))
    result = tune_by_backpropagation(
        fuzzydsl.parse(TSUKAMOTO.format("ramp(90, 20)", 10, 0.05)), table, tolerance=3
    )
    assert result.stopped == "converged"
    assert result.history[-1].training <= 3 < result.history[-2].training


def test_non_differentiable_system_uses_finite_differences():
    table = sample_from_system(fuzzydsl.parse(TSUKAMOTO.format("ramp(60, 5)", 40, 0.3)))
    system = fuzzydsl.parse(
        TSUKAMOTO.format("slope(90, 20)", 10, 0.05), registry=fuzzydsl.Registry([MembershipPlugin()])
    )
    result = tune_by_backpropagation(system, table, epochs=25)
    assert result.after["y"].training < 0.5 * result.before["y"].training


def test_lag_coefficients_are_recovered():
    y = [1.0]
    for x in (inputs := np.random.default_rng(0).random(80))[1:]:
        y.append(0.6 * y[-1] + x)
    system = fuzzydsl.parse("INPUT x [0, 1] OUTPUT y [0, 3] ALWAYS y = 0.2 * lag(y, 1) + 0.5 * x")
    result = tune_by_backpropagation(system, pd.DataFrame({"x": inputs, "y": y}), {"only": ["constants"]})
    assert [parameter.value for parameter in iter_parameters(result.system.structure)] == pytest.approx(
        [1, 0.6, 1], abs=0.01
    )


def test_qualitative_output_is_rejected():
    system = fuzzydsl.parse(
        "INPUT x [0, 1] TERMS a, b OUTPUT y ONE OF u, v IF x IS a THEN y IS u IF x IS b THEN y IS v"
    )
    with pytest.raises(fuzzydsl.FuzzyDSLError, match="needs a numeric output"):
        tune_by_backpropagation(system, pd.DataFrame({"x": [0.1, 0.9], "y": ["u", "v"]}))
