"""Training of the terms that hints declare, and the setting `freeze`."""

import numpy as np
import pandas as pd
import pytest

import fuzzydsl

#: The target rises between 40 and 60, so both declared edges are too wide.
HINTS = """
INPUT heat [0, 100] cold = trapezoid(0, 0, 20, 80) warm = ramp(20, 80)
INPUT load [0, 1] heavy = gaussian(1, 0.5) light = sigmoid(0.5, -8)
IF heat IS warm THEN y IS high
IF heat IS cold THEN y IS low
IF load IS heavy THEN y IS high
"""
DECLARED_PARAMETERS = {
    "heat.cold": (0, 0, 20, 80),
    "heat.warm": (20, 80),
    "load.heavy": (1, 0.5),
    "load.light": (0.5, -8),
}


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"heat": rng.uniform(0, 100, 80), "load": rng.random(80)})
    return table.assign(y=np.clip((table.heat - 40) / 20, 0, 1) + table.load**2)


def fit_system(table, rules=HINTS, **settings):
    config = {"method": {"name": "gmdh", **settings}, "fit": {"folds": 0}}
    return fuzzydsl.fit(table, "y", config, rules=rules).system


def get_term_parameters(system):
    return {f"{v.name}.{term.name}": term.shape.parameters for v in system.inputs for term in v.terms}


def test_declared_terms_move_toward_data(table):
    trained, frozen = fit_system(table), fit_system(table, freeze="terms")
    parameters = get_term_parameters(trained)
    assert 20 < parameters["heat.warm"][0] < parameters["heat.warm"][1] < 80
    assert parameters["heat.cold"][:2] == (0, 0)
    assert (trained.evaluate(table).y - table.y).std() < (frozen.evaluate(table).y - table.y).std()


@pytest.mark.parametrize(
    ("freeze", "expected"),
    [
        ([], []),
        ("terms", list(DECLARED_PARAMETERS)),
        ("HEAT, relaxed", ["heat.cold", "heat.warm"]),
        (["heat.warm", "load.light"], ["heat.warm", "load.light"]),
    ],
)
def test_only_frozen_terms_keep_their_parameters(table, freeze, expected):
    parameters = get_term_parameters(fit_system(table, freeze=freeze))
    assert [name for name, values in DECLARED_PARAMETERS.items() if parameters[name] == values] == expected


def test_generated_terms_are_frozen_by_factor(table):
    parameters = get_term_parameters(fit_system(table, None, freeze="load"))
    assert parameters["load.high"] == pytest.approx((table.load.min(), table.load.max()), abs=1e-3)
    assert parameters["heat.high"][0] > table.heat.min() + 5


def test_relaxed_weights_are_frozen_by_kind(table):
    hints = HINTS.replace("IS warm", "IS warm RELAXED 0.3")
    assert "warm RELAXED 0.3 THEN" in str(fit_system(table, hints, freeze="relaxed"))
    assert "warm RELAXED 0.3 THEN" not in str(fit_system(table, hints))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--method", "gmdh", "--freeze", "haet"], "did you mean `heat`"),
        (["--method", "gmdh", "--freeze", "y"], "fits every conclusion"),
        (["--method", "anfis", "--freeze", "heat"], "no setting `freeze`"),
    ],
)
def test_command_refuses_ineffective_freeze(run_cli, table, options, message):
    table.to_csv("table.csv", index=False)
    code, _, error_text = run_cli("fit", "table.csv", "--target", "y", *options)
    assert code
    assert message in error_text
