import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

import fuzzydsl


@pytest.fixture
def line_csv(run_cli):
    Path("line.csv").write_text("Year;y\n" + "".join(f"{2000 + i};{1 + 2 * i},5\n" for i in range(6)))
    return "line.csv"


def test_command_writes_forecast_table_and_model(run_cli, line_csv):
    code, out, _ = run_cli(
        "forecast", line_csv, "--target", "y", "--horizon", 2, "-o", "f.csv", "--save", "m.fuzzy"
    )
    assert code == 0
    assert "falls back to the simple drift forecast" in out
    assert Path("f.csv").read_text() == "Year,y,y_lower,y_upper\n2006,13.5,13.5,13.5\n2007,15.5,15.5,15.5\n"
    assert (
        run_cli("forecast", line_csv, "--model", "m.fuzzy", "--horizon", 2, "-o", "-").out
        == Path("f.csv").read_text()
    )


@pytest.mark.parametrize(
    "options",
    [
        (),
        ("--target", "y", "--horizon", 0),
        ("--target", "y", "-o", "line.csv"),
        ("--model", "m", "--save", "n"),
    ],
)
def test_invalid_options_are_usage_errors(run_cli, line_csv, options):
    assert run_cli("forecast", line_csv, *options).code == 2


def test_backtest_beats_baselines_on_us_indicators(run_cli, examples_directory):
    ratios = []
    for target in ("realgdp", "unemp", "cpi"):
        options = "--target", target, "--time", "year,quarter", "--backtest", 40, "--json", "--jobs", 1
        summary = json.loads(run_cli("forecast", examples_directory / "macro" / "us_macro.csv", *options).out)
        ratios.append(summary["rmse"] / min(summary["naive_rmse"], summary["drift_rmse"]))
    assert np.mean(ratios) <= 0.92
    assert max(ratios) <= 1.05


def test_forecast_from_sixteen_yearly_rows(reference_data_directory):
    table = reference_data_directory / "data" / "series" / "longley_yearly.csv"
    result = fuzzydsl.forecast(table, "TOTEMP", time="YEAR", horizon=3, backtest=4)
    assert result.periods == ("1963", "1964", "1965")
    assert (result.lower < result.values).all()
    assert (result.values > result.history.max()).all()
    assert result.backtest.overall.coverage > 0.7


def test_macro_example_commands_succeed(run_cli, examples_directory, monkeypatch):
    monkeypatch.delenv("FUZZYDSL_LIBRARY", raising=False)
    shutil.copytree(examples_directory / "macro", ".", dirs_exist_ok=True)
    Path("until_2007.csv").write_text("".join(Path("us_macro.csv").read_text().splitlines(True)[:197]))
    for command in re.findall(r"^fuzzydsl (.*)", Path("README.md").read_text(), re.MULTILINE):
        result = run_cli(*shlex.split(command.replace("--backtest 40", "--backtest 2")))
        assert result.code == 0, result.err
    saved_forecasts = fuzzydsl.Library().forecasts()
    assert [forecast.model for forecast in saved_forecasts] == [
        "unemployment@1",
        "unemployment@2",
        "recession@1",
    ]
    assert saved_forecasts[0].steps[0].period == "2008Q1"
    assert saved_forecasts[2].steps[-1].value > saved_forecasts[1].steps[-1].value
