import numpy as np
import pandas as pd
import pytest

import fuzzydsl
from fuzzydsl.analysis.details.intervals import PredictionInterval
from fuzzydsl.learning.fit.intervals import calibrate_interval
from fuzzydsl.model.variables import Variable

pytestmark = pytest.mark.filterwarnings("ignore::fuzzydsl.FuzzyDSLWarning")
OUTPUT = Variable(role="output", name="y")
LINE = 'ABOUT rows = 100, prediction_interval = "-0.1 to +0.1" INPUT x OUTPUT y ALWAYS y = 1 + 8 * x'


def make_heteroscedastic_table(row_count, seed):
    rng = np.random.default_rng(seed)
    x = rng.random(row_count)
    return pd.DataFrame({"x": x, "y": 10 * x + (0.2 + x) * rng.normal(size=row_count)})


def compute_coverage(system, table):
    results = system.evaluate(table, details=["interval"])
    return table.y.between(results.y_lower, results.y_upper).mean()


@pytest.mark.parametrize("folds", [0, 3])
def test_interval_covers_new_rows_at_low_and_high_noise(folds):
    result = fuzzydsl.fit(make_heteroscedastic_table(1200, 0), "y", {"fit": {"folds": folds}, "jobs": 1})
    system, table = fuzzydsl.parse(str(result.system)), make_heteroscedastic_table(6000, 1)
    for half in (table[table.x < 0.5], table[table.x >= 0.5]):
        assert 0.85 <= compute_coverage(system, half) <= 0.95


@pytest.mark.parametrize("row_count", [8, 30, 120, 450])
def test_mean_coverage_of_normal_residuals_is_nominal(row_count):
    rng, coverages = np.random.default_rng(0), []
    predicted, residuals = rng.random(2000), rng.normal(size=2000)
    for _ in range(100):
        x = rng.random(row_count)
        lower, upper = calibrate_interval(OUTPUT, x + rng.normal(size=row_count), x).compute_offsets(
            predicted
        )
        coverages.append(np.mean((lower <= residuals) & (residuals <= upper)))
    assert np.mean(coverages) == pytest.approx(0.9, abs=0.02)


@pytest.mark.parametrize("level_count", [1, 2, 3, 5])
@pytest.mark.parametrize("scale", [0, 1e-30, 1e30])
def test_tied_predictions_give_an_interval_that_parses(level_count, scale):
    rng = np.random.default_rng(0)
    predicted = scale * np.minimum(rng.geometric(0.6, 500), level_count)
    interval = calibrate_interval(OUTPUT, predicted + scale * rng.normal(size=500), predicted)
    assert PredictionInterval.parse_text(interval.format_text())[1:] == interval[1:]
    assert interval.upper == pytest.approx([1.645 * scale] * len(interval.knots), rel=0.3, abs=0)


def test_each_numeric_target_has_its_own_interval():
    table = make_heteroscedastic_table(60, 0).assign(z=lambda t: np.where(t.x > 0.5, "on", "off"))
    system = fuzzydsl.fit(table, ["y", "z"], {"fit": {"folds": 0}}).system
    assert list(system.evaluate({"x": 0.5}, details="interval")) == ["y", "z", "y_lower", "y_upper"]


def test_adapt_recalibrates_the_interval():
    system = fuzzydsl.adapt(fuzzydsl.parse(LINE), make_heteroscedastic_table(400, 0)).system
    assert 0.85 <= compute_coverage(system, make_heteroscedastic_table(4000, 1)) <= 0.95


@pytest.mark.parametrize(("update", "row_count"), [(fuzzydsl.adapt, 10), (fuzzydsl.tune, 100)])
def test_interval_that_cannot_be_recalibrated_is_removed(update, row_count):
    result = update(fuzzydsl.parse(LINE), make_heteroscedastic_table(row_count, 0))
    assert "prediction_interval" not in result.system.about
    assert "interval-removed" in [diagnostic.code for diagnostic in result.notices]
