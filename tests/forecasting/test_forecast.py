import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fuzzydsl
from fuzzydsl import FuzzyDSLError
from fuzzydsl.learning.forecast.rule_bases import build_blended_model

pytestmark = pytest.mark.filterwarnings("ignore::fuzzydsl.FuzzyDSLWarning")


def sample_noise(row_count, seed=0):
    return np.random.default_rng(seed).normal(size=row_count)


def make_leading_indicator_table(row_count=60, lag=1):
    """Return a table in which `y` changes by twice the value of `x` from `lag` periods earlier."""
    x = sample_noise(row_count + lag)
    return {
        "year": 1900 + np.arange(row_count),
        "x": x[lag:],
        "y": np.cumsum(2 * x[:row_count] + 0.1 * sample_noise(row_count, 1)),
    }


def take_first_rows(table, row_count):
    return {name: column[:row_count] for name, column in table.items()}


def test_growth_extrapolates_beyond_training_range():
    y = 100 * 1.05 ** np.arange(45)
    result = fuzzydsl.forecast({"y": y[:40] * np.exp(0.002 * sample_noise(40))}, "y", horizon=5)
    assert_allclose(result.values, y[40:], rtol=0.01)


@pytest.mark.parametrize("has_time_columns", [True, False])
def test_season_and_trend_are_extrapolated(has_time_columns):
    t = np.arange(56)
    y = 50 + t + np.array([8, -3, -9, 4])[t % 4]
    table = {"y": y + 0.2 * sample_noise(56)} | (
        {"year": 2000 + t // 4, "quarter": t % 4 + 1} if has_time_columns else {}
    )
    result = fuzzydsl.forecast(take_first_rows(table, 48), "y", horizon=8)
    assert_allclose(result.values, y[48:], atol=1.5)
    assert result.system.inputs == ()


@pytest.mark.parametrize("lag", [1, 3])
def test_leading_indicator_is_selected(lag):
    table = make_leading_indicator_table(61, lag)
    result = fuzzydsl.forecast(take_first_rows(table, 60), "y")
    assert next(iter(result.factors)) == f"x_{lag}"
    assert result.values[0] == pytest.approx(table["y"][60], abs=0.4)


@pytest.mark.parametrize(
    ("step", "basis", "expected_text"), [(0, "naive", "last-value"), (1, "drift", "drift")]
)
def test_random_walk_falls_back_to_better_baseline(step, basis, expected_text):
    y = np.cumsum(step + sample_noise(80, 3) - sample_noise(80, 3).mean())
    result = fuzzydsl.forecast({"y": y, "x": sample_noise(80, 4)}, "y", horizon=4)
    assert result.basis == basis
    assert f"falls back to the simple {expected_text} forecast" in result.reason
    assert_allclose(result.values, y[-1] + step * np.arange(1, 5) * (y[-1] - y[0]) / 79)
    # The steps have a deviation of 1, so 90% of the next ones lie within 1.645.
    assert (result.upper - result.values)[0] == pytest.approx(1.645, rel=0.3)
    assert (np.diff(result.upper - result.lower) >= 0).all()


def test_backtest_baseline_errors_match_closed_form():
    backtest = fuzzydsl.forecast({"y": [1, 2, 4, 7, 11, 16]}, "y", backtest=2, horizon=2).backtest
    assert backtest.by_step[0].naive_rmse == pytest.approx(np.sqrt((4**2 + 5**2) / 2))
    assert backtest.by_step[0].drift_rmse == pytest.approx(np.sqrt((2**2 + 2.5**2) / 2))
    assert (backtest.by_step[1].naive_rmse, backtest.by_step[1].drift_rmse, backtest.overall.forecasts) == (
        9,
        5,
        3,
    )


@pytest.mark.parametrize("rules", [None, "OUTPUT y AS change\nIF x IS high THEN y IS high"])
def test_forecast_is_independent_of_later_rows(rules):
    table = make_leading_indicator_table(44)
    table["y"] += 100
    table["x"][38] = np.nan
    changed = {name: column.copy() for name, column in table.items()}
    changed["x"][40:], changed["y"][40:] = 1000 * sample_noise(4, 7), -1000 * np.arange(4)
    original, perturbed = (
        fuzzydsl.forecast(t, "y", backtest=6, horizon=3, rules=rules).backtest for t in (table, changed)
    )
    truncated = fuzzydsl.forecast(take_first_rows(table, 40), "y", horizon=3, rules=rules)
    assert original.rows[2] == 40
    assert original.bases[2] == "rules"
    for name, expected in [
        ("predicted", truncated.values),
        ("lower", truncated.lower),
        ("upper", truncated.upper),
    ]:
        assert_array_equal(getattr(original, name)[:3], getattr(perturbed, name)[:3])
        assert_allclose(getattr(original, name)[2], expected)
        assert not np.allclose(getattr(original, name)[3], getattr(perturbed, name)[3])


def test_saved_model_forecasts_longer_table():
    table = make_leading_indicator_table(70)
    model = fuzzydsl.parse(str(fuzzydsl.forecast(take_first_rows(table, 60), "y").system))
    result = fuzzydsl.forecast(take_first_rows(table, 69), model=model, backtest=9)
    assert result.periods == ("1969",)
    assert result.values[0] == pytest.approx(model.evaluate(table)["y"][69])
    assert result.backtest.overall.ratio < 0.2
    assert not result.notices
    assert fuzzydsl.forecast(table, model=model, backtest=11).notices[-1].code == "seen-rows"


@pytest.mark.parametrize("declared", ["AS change", "AS growth", "AS log", ""])
@pytest.mark.parametrize("drift", [0, 2])
def test_blend_is_weighted_mean_of_rules_and_baseline(declared, drift):
    rules, table = (
        fuzzydsl.parse(f"INPUT x OUTPUT y {declared} ALWAYS y = x"),
        {"x": [0, 0.5], "y": [10, np.nan]},
    )
    blend = fuzzydsl.System.from_rule_base(build_blended_model(rules.base, "y", 0.75, "drift", drift, []))
    expected = 0.75 * rules.evaluate(table)["y"][1] + 0.25 * (10 + drift)
    assert fuzzydsl.parse(str(blend)).evaluate(table)["y"][1] == pytest.approx(expected)


def test_stationary_factor_reverts_to_mean():
    table = make_leading_indicator_table(39)
    table["x"][-1] = 3
    result = fuzzydsl.forecast(table, "y", horizon=10)
    assert result.assumed["x"][-1] == pytest.approx(table["x"].mean(), abs=0.01)
    assert [diagnostic.code for diagnostic in result.notices] == ["time", "carried-forward"]


class TestScenario:
    TABLE = make_leading_indicator_table(40, lag=0)

    def test_scenario_affects_same_period(self):
        result = fuzzydsl.forecast(self.TABLE, "y", scenario={"X": [1, -1, 0.5]})
        assert_allclose(result.values - self.TABLE["y"][-1], [2, 0, 1], atol=0.2)
        assert result.assumed == {"x": [1, -1, 0.5]}

    def test_scenario_rows_match_by_time_or_trail_table(self):
        matched_by_time = fuzzydsl.forecast(
            self.TABLE, "y", scenario={"year": [1941, 1939, 1940], "x": [-1, 9, 1]}
        )
        future = {"year": [1940, 1941], "x": [1, -1], "y": [np.nan] * 2}
        inline = fuzzydsl.forecast({name: np.append(self.TABLE[name], future[name]) for name in future}, "y")
        assert_array_equal(matched_by_time.values, inline.values)

    def test_unused_scenario_is_reported(self):
        model = fuzzydsl.parse("OUTPUT y AS change ALWAYS y = 1")
        result = fuzzydsl.forecast(self.TABLE, model=model, scenario={"x": [1]})
        assert result.notices[-1].code == "unused-scenario"

    def test_scenario_accepts_labels(self):
        sale = sample_noise(40) > 0.5
        table = {
            "offer": np.where(sale, "sale", "none"),
            "y": np.cumsum(5 * sale + 0.1 * sample_noise(40, 1)),
        }
        result = fuzzydsl.forecast(table, "y", scenario={"offer": ["none", "sale"]})
        assert_allclose(result.values - table["y"][-1], [0, 5], atol=0.3)

    @pytest.mark.parametrize(
        ("scenario", "expected_text"),
        [
            ({"x": [1]}, "no row for 1941"),
            ({"year": [1941, 1942], "x": [1, 1]}, "no row for 1940"),
            ({"xx": [1, 1]}, "did you mean `x`"),
            ({"y": [1, 1]}, "cannot assume it"),
            ({"x": ["1", "many"]}, "`many` is not a number"),
        ],
    )
    def test_invalid_scenario_raises_specific_error(self, scenario, expected_text):
        with pytest.raises(FuzzyDSLError, match=expected_text):
            fuzzydsl.forecast(self.TABLE, "y", scenario=scenario, horizon=2)


@pytest.mark.parametrize("method", ["self_organising", "gmdh", "anfis", {"name": "singleton", "terms": 3}])
def test_each_method_accepts_lagged_hint(method):
    hints = "LET push = lag(x, 1)\nOUTPUT y AS change\nIF push IS high THEN y IS high"
    config = {"method": method, "optimiser": {"generations": 5}}
    result = fuzzydsl.forecast(make_leading_indicator_table(24), "y", config, rules=hints)
    assert result.basis == "rules"
    assert next(iter(result.factors)) == "push"
    assert result.hints[0].verdict.outcome == "supported"


def test_missing_values_and_constant_column_give_finite_forecast():
    table = make_leading_indicator_table(39) | {"same": np.ones(39)}
    table["y"][[0, 20, 37]] = table["x"][[5, 30]] = np.nan
    result = fuzzydsl.forecast(table, "y", horizon=3, backtest=3)
    assert np.isfinite([result.lower, result.values, result.upper]).all()
    assert result.backtest.rows.tolist() == [34, 35, 36]
    assert fuzzydsl.forecast(table, "same").values.tolist() == [1]


@pytest.mark.parametrize(
    ("call", "expected_text"),
    [
        ({"target": "year"}, "is the time"),
        ({"target": "y", "horizon": 0}, "horizon cannot be 0"),
        ({"target": "y", "backtest": 9}, "allows at most 6"),
        ({"target": "y", "rules": "IF year IS high THEN y IS high"}, "never a factor"),
        ({"target": "y", "rules": "IF z IS high THEN y IS high"}, "no column `z`"),
        ({"target": "x", "model": fuzzydsl.parse("OUTPUT y ALWAYS y = 1")}, "no numeric output `x`"),
    ],
)
def test_invalid_request_raises_specific_error(call, expected_text):
    with pytest.raises(FuzzyDSLError, match=expected_text):
        fuzzydsl.forecast(make_leading_indicator_table(10), **call)


def test_progress_increases_to_one():
    events = []
    fuzzydsl.forecast(make_leading_indicator_table(12), "y", backtest=2, progress=events.append)
    assert [event.fraction for event in events] == sorted(event.fraction for event in events)
    assert events[-1][:2] == ("Backtesting", 1)
