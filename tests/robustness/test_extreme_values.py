"""Extreme and malformed values give a correct result or a clear error."""

import json
from pathlib import Path

import numpy as np
import pytest

import fuzzydsl
from fuzzydsl.learning.forecast.series_statistics import select_difference_kind
from fuzzydsl_builtin.operators.criteria import rmse

LEARNING_COMMANDS = ["fit tips.csv --target tip", "impute tips.csv", "forecast tips.csv --target tip"]


@pytest.fixture
def evaluate_identity(run_cli):
    Path("echo.fuzzy").write_text("INPUT x DEFAULT -1 OUTPUT y ALWAYS y = x")
    return lambda text: run_cli("eval", "echo.fuzzy", f"x={text}", "--json")


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("2,5", 2.5),
        ("1.234", 1.234),
        ("1 234,5", 1234.5),
        ("−3", -3),
        ("NA", -1),
        ("?", -1),
        ("1e300", 1e300),
    ],
)
def test_cli_value_is_parsed_like_table_cell(evaluate_identity, text, value):
    assert json.loads(evaluate_identity(text).out) == {"y": value}


def test_ambiguous_or_invalid_cli_value_is_rejected(evaluate_identity):
    assert "write 1.234 or 1234" in evaluate_identity("1,234").err
    assert "must be a number, not `2 kg`" in evaluate_identity("2 kg").err


@pytest.mark.parametrize("command", LEARNING_COMMANDS)
@pytest.mark.parametrize("outlier", [np.inf, 1e300])
def test_huge_value_is_rejected_with_location(run_cli, write_tips_table, command, outlier):
    write_tips_table(outlier=outlier)
    code, _, err = run_cli(*command.split())
    assert code == 1
    assert "too large to learn from\n --> tips.csv, row 5, column `tip`" in err


@pytest.mark.parametrize("command", LEARNING_COMMANDS)
@pytest.mark.parametrize("scale", [(1e-300, 1, 1), (1, 1, 1e-170)])
def test_column_of_tiny_values_is_rejected(run_cli, write_tips_table, command, scale):
    write_tips_table(scale)
    code, _, err = run_cli(*command.split())
    assert code == 1
    assert "too small to learn from" in err


def test_rmse_is_finite_when_scaled_squares_overflow():
    assert rmse(np.array([1e-300, 1e-300]), np.array([[1.0, 7.0]])) == pytest.approx([5])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("table:\n\tdecimal: ','\n", "tabs"),
        ("seed:\u00a01\njobs: 1\n", "no-break"),
        ("```yaml\nseed: 1\n```", "```"),
    ],
)
def test_yaml_syntax_error_names_cause(run_cli, examples_directory, text, cause):
    Path("a.yaml").write_text(text, encoding="utf-8")
    assert (
        cause
        in run_cli("check", examples_directory / "tipper.fuzzy", "--config", "a.yaml").err.partition("help:")[
            2
        ]
    )


def test_subnormal_value_selects_change_over_growth():
    assert select_difference_kind(np.array([1, 2, 5e-324, 4, 8])) == "change"


def test_ambiguous_dates_error_names_setting(run_cli):
    Path("t.csv").write_text("day,y\n" + "".join(f"{day}/2/2024,{day}\n" for day in range(1, 13)))
    assert "table.dates=day_first" in run_cli("forecast", "t.csv", "--target", "y").err


@pytest.mark.parametrize("upper_bound", [1e-300, 1e300])
@pytest.mark.parametrize(
    ("defuzzifier", "expected_fraction"), [("centroid", 37 / 96), ("mean_of_maxima", 1 / 8)]
)
def test_result_scales_with_extreme_range(upper_bound, defuzzifier, expected_fraction):
    # The aggregated set is 0.75 up to 1/4 of the range, falls to 0.25 at 3/4, and is constant from there.
    system = fuzzydsl.parse(
        f"USE defuzzifier = {defuzzifier} INPUT x [0, 4] TERMS a, b OUTPUT y [0, {upper_bound}] TERMS a, b "
        "IF x IS a THEN y IS a IF x IS b THEN y IS b"
    )
    assert system.evaluate({"x": 1})["y"] / upper_bound == pytest.approx(expected_fraction)


@pytest.mark.parametrize("options", [[], ["--set", "table.gaps=none"]])
def test_na_in_time_column_is_rejected(run_cli, options):
    Path("t.csv").write_text("day,y\n2024-01-01,1\n2024-01-02,2\nNA,3\n")
    code, _, err = run_cli("forecast", "t.csv", "--target", "y", "--time", "day", *options)
    assert code == 1
    assert "time\n --> t.csv, row 4" in err


def test_forecast_accepts_run_of_near_zero_values(run_cli, write_tips_table):
    write_tips_table(np.array([[1, 1, 1]] * 3 + [[1, 1, 1e-300]] * 27))
    code, _, err = run_cli("forecast", "tips.csv", "--target", "tip", "--jobs", "1")
    assert code == 0
    assert "warning:" not in err


def test_forecast_extends_spreadsheet_serial_dates(run_cli):
    Path("t.csv").write_text("date,y\n45292,1\n45323,2\n45352,4\n45383,5\n45413,7\n45444,8\n")
    assert "2024-07-01" in run_cli("forecast", "t.csv", "--target", "y", "--jobs", "1").out
