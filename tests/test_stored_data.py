"""Rule files and libraries that a release saved open and give the same values."""

import shutil

import numpy as np
import pandas as pd
import pytest

import fuzzydsl

pytestmark = pytest.mark.filterwarnings("ignore::fuzzydsl.FuzzyDSLWarning")


@pytest.fixture
def stored_directory(reference_data_directory):
    return reference_data_directory / "stored" / "c532e51"


def assert_expected_outputs(system, name, directory):
    [output] = system.outputs
    actual = system.evaluate(pd.read_csv(directory / "inputs.csv"))[output.name]
    expected = pd.read_csv(directory / "expected.csv")[name]
    if output.labels:
        assert actual.tolist() == expected.tolist()
    else:
        np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-6 * np.ptp(output.range))


@pytest.mark.parametrize("name", ["anfis", "classifier", "gmdh", "self_organising", "singleton", "tuned"])
def test_rule_file_gives_its_stored_outputs(stored_directory, name):
    assert_expected_outputs(fuzzydsl.load(stored_directory / f"{name}.fuzzy"), name, stored_directory)


def test_forecast_model_gives_its_stored_forecast(stored_directory, examples_directory):
    table = pd.read_csv(examples_directory / "macro" / "us_macro.csv").head(196)
    expected = pd.read_csv(stored_directory / "expected_forecast.csv")["unemp"]
    model = fuzzydsl.load(stored_directory / "forecast.fuzzy")
    result = fuzzydsl.forecast(table, "unemp", model=model, horizon=len(expected))
    np.testing.assert_allclose(result.columns()["unemp"], expected, rtol=1e-6)


def test_library_opens_with_every_model_and_forecast(stored_directory, tmp_path):
    library = fuzzydsl.Library(shutil.copy(stored_directory / "library.sqlite", tmp_path))
    assert_expected_outputs(library.load("mass@1"), "self_organising", stored_directory)
    assert_expected_outputs(library.load("mass@2"), "gmdh", stored_directory)
    assert [library.load(f"unemployment@{version}").outputs[0].name for version in (1, 2)] == ["unemp"] * 2
    [forecast] = library.forecasts()
    assert np.isfinite(library.forecast(forecast.number).columns()["unemp"]).all()


@pytest.mark.parametrize(
    ("time_columns", "stored_name"),
    [
        ({"year": 2023, "week": np.arange(1, 31)}, "2023:20"),
        (
            {"date": pd.date_range("2023-05-01", periods=30, tz="Europe/Paris").astype(str)},
            "2023-05-19 22:00",
        ),
    ],
)
def test_adapt_finds_the_last_period_under_its_stored_name(time_columns, stored_name):
    model = fuzzydsl.parse(f"""ABOUT time = "{",".join(time_columns)}", until = "{stored_name}"
        OUTPUT y [0, 10] ALWAYS y = 1""")
    table = pd.DataFrame({**time_columns, "y": 5 + np.sin(np.arange(30))})
    assert fuzzydsl.adapt(model, table).rows == 10
