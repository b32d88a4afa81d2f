import numpy as np
import pytest
from numpy.testing import assert_allclose

import fuzzydsl

pytestmark = pytest.mark.filterwarnings("ignore::fuzzydsl.FuzzyDSLWarning")

STEPS = np.arange(50)
NOISE = np.random.default_rng(0).normal(size=50)
SERIES = {
    "random_walk": np.cumsum(NOISE),
    "growth": 100 * 1.03**STEPS * np.exp(0.01 * NOISE),
    "decay": 1000 * 0.9**STEPS * np.exp(0.02 * NOISE),
    "decline": 505 - 10 * STEPS + 2 * NOISE,
    "seasonal_decline": 510 - 10 * STEPS + np.array([15, -5, -14, 4])[STEPS % 4] + NOISE,
}


@pytest.mark.parametrize("name", SERIES)
def test_interval_does_not_depend_on_the_horizon(name):
    short, long = (fuzzydsl.forecast({"y": SERIES[name]}, "y", horizon=horizon) for horizon in (2, 30))
    assert_allclose([step[1:] for step in short.steps], [step[1:] for step in long.steps[:2]], atol=1e-9)


@pytest.mark.parametrize("name", ["decay", "decline", "seasonal_decline"])
def test_non_negative_target_has_no_negative_forecast_or_bound(name):
    result = fuzzydsl.forecast({"y": SERIES[name]}, "y", horizon=8, backtest=2)
    assert min(result.lower.min(), result.values.min(), result.backtest.lower.min()) >= 0
    assert (result.upper > result.values).all()
    saved_model = fuzzydsl.parse(str(result.system))
    evaluated = saved_model.evaluate({"y": np.append(SERIES[name], [np.nan] * 8)})["y"]
    assert_allclose(evaluated[-8:], result.values, atol=1e-9)


def test_target_that_was_negative_is_not_limited():
    assert fuzzydsl.forecast({"y": [2, 1, 0, -1]}, "y").values == [-2]
