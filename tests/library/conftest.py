import pytest

import fuzzydsl


@pytest.fixture(autouse=True)
def unset_library_variable(monkeypatch):
    monkeypatch.delenv("FUZZYDSL_LIBRARY", raising=False)


@pytest.fixture
def library(tmp_path):
    return fuzzydsl.Library(tmp_path / "models.sqlite")


@pytest.fixture
def make_linear_model():
    """Return a function that builds the model `y = slope * x`."""
    return lambda slope: fuzzydsl.parse(f"# Kept.\nINPUT x\nOUTPUT y\nALWAYS y = {slope} * x")


@pytest.fixture(scope="session")
def drift_forecast():
    """Return the drift forecast of a linear series: 16 and 18, for 2007 and 2008."""
    return fuzzydsl.forecast({"year": range(2001, 2007), "y": range(4, 16, 2)}, "y", horizon=2)
