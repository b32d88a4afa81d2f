import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fuzzydsl
from fuzzydsl import FuzzyDSLError, FuzzyDSLWarning

LAG_RULES = "INPUT x OUTPUT y ALWAYS y = 2 * lag(x)"
IGNORE_FIRST_ROW_WARNING = pytest.mark.filterwarnings("ignore:.*lacks an earlier value")


@pytest.fixture
def frame():
    x = np.random.default_rng(0).uniform(1, 9, 30).round(2)
    dates = pd.date_range("2024-01-01", periods=30).strftime("%Y-%m-%d")
    return pd.DataFrame({"date": dates, "x": x, "y": 3 * pd.Series(x).shift()})


@pytest.mark.parametrize(
    "cells",
    [
        [6, 5, 4, 3, 2, 1],
        [2018, 2015, 2010, 2005, 2001, 1990],
        [f"2020-01-01 {hour:02}:00 CST" for hour in range(6, 0, -1)],
        [2.5, 2, 1.5, 1, 0.5, 0],
        [f"week {week}" for week in (3, 2, 1, 52, 51, 50)],
        ["Jun", "May", "Apr", "Mar", "Feb", "Jan"],
    ],
)
def test_decreasing_column_is_forecast_error(cells):
    table = {"c": cells, "y": [9, 8, 6, 5, 5, 1]}
    with pytest.raises(FuzzyDSLError, match=r"(?s)decreasing-time.*--time c"):
        fuzzydsl.forecast(table, "y")
    assert fuzzydsl.forecast(table, "y", {"fit": {"ignore": ["c"]}}).notices[0].code == "file-order"


@pytest.mark.parametrize(
    "cells",
    [["04/01/2024", "03/01/2024", "02/01/2024", "01/01/2024"], ["2024-04", "2024-03", None, "2024-01"]],
)
def test_invalid_newest_first_dates_are_an_error(cells):
    with pytest.raises(FuzzyDSLError, match=r"ambiguous-date|bad-time"):
        fuzzydsl.forecast({"c": cells, "y": [4, 3, 2, 1]}, "y")
    assert fuzzydsl.forecast({"c": cells[::-1], "y": [1, 2, 3, 4]}, "y").values == [5]


@IGNORE_FIRST_ROW_WARNING
@pytest.mark.parametrize("convert", [lambda f: f, lambda f: f.set_index("date"), lambda f: f.to_dict("list")])
@pytest.mark.parametrize("rows", [np.arange(30)[::-1], np.random.default_rng(1).permutation(30)])
def test_lag_reads_the_earlier_period(frame, convert, rows):
    result = fuzzydsl.parse(LAG_RULES).evaluate(convert(frame[["date", "x"]].iloc[rows]))
    assert_allclose(result["y"], 2 * frame["x"].shift().iloc[rows])


def test_eval_preserves_file_order_across_batches(run_cli, frame, monkeypatch):
    monkeypatch.setattr("fuzzydsl.tables.parquet.BATCH_CELL_COUNT", 20)
    Path("lag.fuzzy").write_text(LAG_RULES)
    frame[["date", "x"]][::-1].to_parquet("t.parquet", index=False)
    code, out, err = run_cli("eval", "lag.fuzzy", "t.parquet", "--json")
    assert (code, "note[sorted]" in err, "in row 30" in err) == (0, True, True)
    assert_allclose([row["y"] for row in json.loads(out)][:-1], 2 * frame["x"][::-1][1:])


def test_explain_reads_the_earlier_period(frame):
    explanation = fuzzydsl.parse(LAG_RULES).explain(frame[["date", "x"]][::-1], row=0)
    assert explanation.steps["y"].value == pytest.approx(2 * frame["x"][28])


@IGNORE_FIRST_ROW_WARNING
def test_decreasing_counter_warns_unless_the_rules_name_it():
    table = {"t": [4, 3, 2, 1], "x": [7, 5, 6, 1]}
    with pytest.warns(FuzzyDSLWarning, match="file order"):
        fuzzydsl.parse(LAG_RULES).evaluate(table)
    assert_array_equal(
        fuzzydsl.parse(f'ABOUT time = "t"\n{LAG_RULES}').evaluate(table)["y"], [10, 12, 2, np.nan]
    )


@pytest.mark.parametrize(
    ("learn", "config"),
    [(fuzzydsl.tune, {"optimiser": {"generations": 20}}), (fuzzydsl.adapt, {"adapt": {"last": 12}})],
)
def test_learning_does_not_depend_on_the_row_order(frame, learn, config):
    system = fuzzydsl.parse(LAG_RULES)
    oldest_first, newest_first = (learn(system, table, config) for table in (frame, frame[::-1]))
    assert str(newest_first.system) == str(oldest_first.system) != str(system)
    assert "sorted" in [diagnostic.code for diagnostic in newest_first.notices]


@IGNORE_FIRST_ROW_WARNING
@pytest.mark.parametrize("rows", [np.arange(30)[::-1], np.random.default_rng(1).permutation(30)])
@pytest.mark.parametrize("hints", ["LET previous = lag(x)\n", "OUTPUT y AS change\n"])
def test_fit_with_history_hints_is_independent_of_row_order(frame, rows, hints):
    config = {"fit": {"folds": 2}, "jobs": 1}
    expected = fuzzydsl.fit(frame, "y", config, rules=hints)
    result = fuzzydsl.fit(frame.iloc[rows], "y", config, rules=hints)
    assert str(result.system) == str(expected.system)
    assert "sorted" in [diagnostic.code for diagnostic in result.notices]
    validation = result.targets["y"].validation
    assert_array_equal(validation.actual, frame.y.to_numpy()[rows][validation.rows])


@IGNORE_FIRST_ROW_WARNING
@pytest.mark.parametrize(("column", "about"), [("year", ""), ("tick", 'ABOUT time = "tick"\n')])
def test_fit_records_stated_or_used_time_column(frame, column, about):
    index = np.arange(1, 31)
    newest_first = pd.DataFrame({column: 1990 + index, "x": frame.x, "y": frame.y + index}).iloc[::-1]
    system = fuzzydsl.fit(newest_first, "y", {"fit": {"folds": 0}}, rules=about + "LET z = lag(x)\n").system
    assert system.about["time"] == column
    assert_allclose(system.evaluate(newest_first).y[:-1], newest_first.y[:-1], atol=1)


def test_fit_keeps_the_row_order_on_request(frame):
    newest_first, options = frame.iloc[::-1], {"config": {"fit": {"folds": 0}}, "rules": "LET z = lag(x)\n"}
    result = fuzzydsl.fit(newest_first, "y", sort_by_time=False, **options)
    assert result.system.rules == fuzzydsl.fit(newest_first[["x", "y"]], "y", **options).system.rules
