"""What `tune`, `fit`, `adapt`, `forecast` and `impute` all guarantee."""

import json
from functools import partial

import numpy as np
import pytest

import fuzzydsl
from fuzzydsl.plugin_api import ProgressEvent

pytestmark = pytest.mark.filterwarnings("ignore::fuzzydsl.FuzzyDSLWarning")

SYSTEM = fuzzydsl.parse("""
INPUT x [0, 10] TERMS low, high
OUTPUT y [0, 30]
IF x IS low THEN y = 5
IF x IS high THEN y = 15
""")
#: Each takes a table, a configuration and `progress`.
OPERATIONS = {
    "tune": partial(fuzzydsl.tune, SYSTEM),
    "adapt": partial(fuzzydsl.adapt, SYSTEM),
    "fit": lambda table, config, **options: fuzzydsl.fit(table, "y", config, **options),
    "forecast": lambda table, config, **options: fuzzydsl.forecast(table, "y", config, **options),
    "impute": fuzzydsl.impute,
}


@pytest.fixture(params=OPERATIONS)
def operation(request):
    return OPERATIONS[request.param]


def write_table(directory, missing_marker=""):
    """Write a yearly series whose 26th `y` is `missing_marker`, and return its path."""
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, 30).round(2)
    y = (3 + 2 * x + rng.normal(0, 0.3, 30)).round(2)
    rows = [f"{1990 + i},{x[i]},{missing_marker if i == 25 else y[i]}" for i in range(30)]
    path = directory / "table.csv"
    path.write_text("\n".join(["year,x,y", *rows]))
    return path


def test_table_settings_apply(operation, tmp_path):
    expected = operation(write_table(tmp_path), {}).as_json()
    path = write_table(tmp_path, missing_marker="7.777")
    assert operation(path, {"table": {"gaps": ["7.777"]}}).as_json() == expected
    assert operation(path, {}).as_json() != expected


def test_result_is_reported_and_serialised(operation, tmp_path):
    result = operation(write_table(tmp_path), {})
    assert json.loads(json.dumps(result.as_json(), allow_nan=False))
    fuzzydsl.report(result).save(tmp_path / "report.html")
    assert "<table" in (tmp_path / "report.html").read_text("utf-8")


def test_progress_never_decreases(operation, tmp_path):
    events = []
    operation(write_table(tmp_path), {}, progress=events.append)
    assert {type(event) for event in events} == {ProgressEvent}
    fractions = [event.fraction for event in events]
    assert fractions == pytest.approx(sorted(fractions))
    assert 0 <= fractions[0] < fractions[-1] <= 1 + 1e-12


def test_exception_from_progress_cancels_the_work(operation, tmp_path):
    events = []

    def cancel_at_second_event(event):
        events.append(event)
        if len(events) == 2:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        operation(write_table(tmp_path), {}, progress=cancel_at_second_event)
    assert len(events) == 2
