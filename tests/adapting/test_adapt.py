import itertools
import json
from pathlib import Path

import numpy as np
import pytest

import fuzzydsl
from fuzzydsl import FuzzyDSLError

pytestmark = pytest.mark.filterwarnings("ignore::fuzzydsl.FuzzyDSLWarning")

SUGENO_GRID = """
INPUT a [0, 10] TERMS t0, t1, t2, t3
INPUT b [0, 10] TERMS t0, t1, t2, t3
OUTPUT y [5, 25]
USE tnorm = product
""" + "".join(
    f"IF a IS t{i} AND b IS t{j} THEN y = {10 + 3 * i + 4 * np.sin(j):.2f}\n"
    for i, j in itertools.product(range(4), repeat=2)
)
MAMDANI_RULES = """
INPUT a [0, 10] TERMS low, medium, high
INPUT b [0, 10] TERMS low, high
OUTPUT y [0, 100] TERMS low, medium, high
IF a IS low OR b IS low THEN y IS low  # The expert's reason.
IF a IS medium THEN y IS medium
IF a IS high AND b IS high THEN y IS high
"""
CONSTANT_MODEL = "ABOUT rows = 90, validation_error = 1 OUTPUT y ALWAYS y = 10 INPUT x"


@pytest.fixture(params=[SUGENO_GRID, MAMDANI_RULES], ids=["values", "sets"])
def system(request):
    return fuzzydsl.parse(request.param)


def sample_inputs(row_count, seed):
    return dict(zip("ab", np.random.default_rng(seed).uniform(0, 10, (2, row_count)), strict=True))


def sample_rows(true_function, row_count, noise, seed=0):
    x = sample_inputs(row_count, seed)
    return x | {"y": true_function(x) + np.random.default_rng(seed + 1).normal(0, noise, row_count)}


def compute_rmse(system, true_function):
    x = sample_inputs(500, 99)
    return np.sqrt(np.mean((system.evaluate(x)["y"] - true_function(x)) ** 2))


def make_reference(system):
    return (lambda x: system.evaluate(x)["y"]), system.evaluate(sample_inputs(500, 99))["y"].std()


@pytest.mark.parametrize("noise", [0.1, 1, 100])
def test_five_noisy_rows_barely_change_accurate_model(system, noise):
    true_function, deviation = make_reference(system)
    for seed in range(3):
        result = fuzzydsl.adapt(system, sample_rows(true_function, 5, noise * deviation, seed))
        assert not result.shifted
        assert compute_rmse(result.system, true_function) < 0.02 * deviation
        assert result.system.outputs[0].range == system.outputs[0].range


@pytest.mark.parametrize("shift", ["offset", "gain"])
def test_hundred_rows_after_shift_remove_most_of_error(system, shift):
    initial_function, deviation = make_reference(system)
    true_function = {
        "offset": lambda x: initial_function(x) + 3 * deviation,
        "gain": lambda x: 1.4 * initial_function(x),
    }[shift]
    result = fuzzydsl.adapt(system, sample_rows(true_function, 100, 0.1 * deviation))
    assert result.shifted
    assert compute_rmse(result.system, true_function) < 0.2 * compute_rmse(system, true_function)
    assert [rule.condition for rule in result.system.rules] == [rule.condition for rule in system.rules]
    assert fuzzydsl.parse(str(result.system)) == result.system
    assert result.errors["y"].expected == pytest.approx(0.1 * deviation, rel=0.6)


def test_old_and_new_rows_have_equal_weight_without_shift():
    # The mean of 90 rows at 10 and 10 rows at 10.3, whose deviation is below the model's validation error.
    rows = {"x": np.zeros(10), "y": 10.3 + 0.9 * (-1) ** np.arange(10)}
    result = fuzzydsl.adapt(fuzzydsl.parse(CONSTANT_MODEL), rows)
    assert result.system.evaluate({"x": 0})["y"] == pytest.approx(10.03, abs=0.011)
    assert result.system.about["rows"] == 100


def test_configured_memory_sets_prior_weight():
    rows = {"x": np.zeros(10), "y": np.full(10, 14.0)}
    result = fuzzydsl.adapt(fuzzydsl.parse(CONSTANT_MODEL), rows, {"adapt": {"memory": 30}})
    assert result.system.evaluate({"x": 0})["y"] == pytest.approx((30 * 10 + 10 * 14) / 40, abs=0.06)


def test_single_outlier_does_not_change_model():
    rows = {"x": np.zeros(5), "y": [10.2, 9.7, 1010, 10.1, 9.9]}
    assert fuzzydsl.adapt(fuzzydsl.parse(CONSTANT_MODEL), rows).system.evaluate({"x": 0})[
        "y"
    ] == pytest.approx(10, abs=0.01)


@pytest.mark.parametrize(
    "terms",
    [
        "TERMS low, high",
        "low = trapezoid(0, 0, 2, 8) high = trapezoid(3, 9, 10, 10)",
        "low = triangle(-3, 1, 8) high = triangle(2, 10, 10)",
    ],
)
def test_widened_range_preserves_predictions(terms):
    text = f"INPUT x [0, 10] {terms} OUTPUT y IF x IS low THEN y = 1 IF x IS high THEN y = 5"
    system, x = fuzzydsl.parse(text), {"x": np.linspace(-4, 16, 41)}
    result = fuzzydsl.adapt(system, x | system.evaluate(x))
    assert result.changes[0] == ("range", "x", "[0, 10]", "[-4, 16]")
    assert result.system.evaluate(x)["y"] == pytest.approx(system.evaluate(x)["y"])


def test_categorical_output_adapts_to_many_rows_only():
    system = fuzzydsl.parse(
        "INPUT x [0, 10] low = ramp(7, 3) high = ramp(3, 7) OUTPUT y ONE OF no, yes "
        "IF x IS low THEN y IS no IF x IS high THEN y IS yes"
    )
    x = np.linspace(0, 10, 100)
    large_result = fuzzydsl.adapt(system, {"x": x, "y": np.where(x > 7, "yes", "no")})
    assert large_result.errors["y"][:2] == pytest.approx((0.2, 0), abs=0.02)
    small_result = fuzzydsl.adapt(system, {"x": [1, 3, 6.5, 8, 9], "y": ["yes", "no", "no", "yes", "no"]})
    assert np.mean(small_result.system.evaluate({"x": x})["y"] != system.evaluate({"x": x})["y"]) < 0.05


def test_frozen_parameters_are_unchanged_with_configured_optimiser():
    system = fuzzydsl.parse(SUGENO_GRID)
    initial_function, deviation = make_reference(system)
    config = {"optimiser": {"name": "evolution_strategy", "generations": 100}, "tune": {"freeze": "terms"}}
    result = fuzzydsl.adapt(
        system, sample_rows(lambda x: initial_function(x) - 1, 100, 0.03 * deviation), config
    )
    assert {change.kind for change in result.changes} == {"rule"}
    assert result.errors["y"].after < 0.3 * result.errors["y"].before


def test_forecast_model_adapts_only_to_unseen_periods():
    table = {"year": np.arange(1990, 2020), "y": np.cumsum([2.0] * 20 + [5.0] * 10)}
    model = fuzzydsl.forecast({name: column[:20] for name, column in table.items()}, "y").system
    result = fuzzydsl.adapt(model, table)
    assert (result.rows, result.system.about["until"]) == (10, "2019")
    assert result.errors["y"][:2] == pytest.approx((3, 0), abs=0.01)
    with pytest.raises(FuzzyDSLError, match="every period up to 2019"):
        fuzzydsl.adapt(result.system, table)


def test_warm_up_rows_are_excluded():
    model = fuzzydsl.parse("LET old = lag(y, 3) DEFAULT 0 OUTPUT y ALWAYS y = 1 + old")
    assert fuzzydsl.adapt(model, {"y": [5, 5, 5, 6, 6]}).errors["y"].before == 0
    with pytest.raises(FuzzyDSLError, match="reads 3 periods back"):
        fuzzydsl.adapt(model, {"y": [5, 5, 5]})


def test_interrupt_returns_best_model_so_far():
    def interrupt(event):
        raise KeyboardInterrupt

    result = fuzzydsl.adapt(
        fuzzydsl.parse(CONSTANT_MODEL), {"x": np.zeros(20), "y": np.full(20, 14.0)}, progress=interrupt
    )
    assert result.interrupted
    assert result.errors["y"].after < 1


def test_command_prints_changes_and_saves_model(run_cli, monkeypatch):
    monkeypatch.delenv("FUZZYDSL_LIBRARY", raising=False)
    Path("m.fuzzy").write_text(CONSTANT_MODEL)
    Path("new.csv").write_text("x,y\n" + "0,14\n" * 20)
    code, out, _ = run_cli("adapt", "m.fuzzy", "new.csv", "-o", "out.fuzzy")
    assert code == 0
    assert "ALWAYS: y = 10 -> y = 14" in out
    assert run_cli("eval", "out.fuzzy", "x=0").out == "y = 14\n"
    assert (
        run_cli("adapt", "m.fuzzy", "new.csv").code
        == run_cli("adapt", "m.fuzzy", "new.csv", "-o", "new.csv").code
        == 2
    )
    run_cli("models", "add", "m", "m.fuzzy")
    summary = json.loads(run_cli("adapt", "m", "new.csv", "--json").out)
    assert (summary["before"], summary["after"], summary["saved"]) == (
        pytest.approx({"y": 4}),
        {"y": 0},
        ["m@2"],
    )


def test_huge_value_error_names_row(examples_directory):
    rows = {"service": [1, 2, 1e300], "food": [3, 4, 5], "tip": [10, 12, 14]}
    with pytest.raises(fuzzydsl.FuzzyDSLError, match=r"(?s)too large to learn from.*row 3"):
        fuzzydsl.adapt(fuzzydsl.load(examples_directory / "tipper.fuzzy"), rows)
