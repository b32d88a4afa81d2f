import numpy as np
import pytest

import fuzzydsl

pytestmark = pytest.mark.filterwarnings("ignore::fuzzydsl.FuzzyDSLWarning")

SYSTEM = """
INPUT x DEFAULT 7
INPUT mode ONE OF off, on DEFAULT off
OUTPUT y
IF mode IS on THEN y = x
IF mode IS off THEN y = -x
"""


@pytest.mark.parametrize("dtype", [float, int, object])
def test_masked_elements_take_the_default(dtype):
    columns = {
        "x": np.ma.array([1, 2, 3], dtype, mask=[0, 1, 0]),
        "mode": np.ma.array(["on", "on", "on"], mask=[0, 0, 1]),
    }
    system = fuzzydsl.parse(SYSTEM)
    assert system.evaluate(columns)["y"].tolist() == [1, 7, -3]
    assert system.explain(columns, row=1)["y"].value == 7
    rows = list(zip(*columns.values(), strict=True))
    assert [system.evaluate({"x": x, "mode": mode})["y"] for x, mode in rows] == [1, 7, -3]
    assert [system.as_function()(*row) for row in rows] == [1, 7, -3]


def test_numeric_row_function_reads_the_masked_constant_as_missing():
    assert fuzzydsl.parse("INPUT x DEFAULT 7 OUTPUT y ALWAYS y = x").as_function()(np.ma.masked) == 7


def test_estimator_ignores_the_data_under_a_mask():
    features = np.random.default_rng(0).uniform(size=(60, 2))
    target = features @ [2.0, 1.0]
    feature_mask, target_mask = features > 0.95, np.arange(60) % 13 == 0

    def fit_and_predict(convert):
        X = convert(features, feature_mask)
        return fuzzydsl.FuzzyRegressor(folds=0).fit(X, convert(target, target_mask)).predict(X)

    np.testing.assert_array_equal(
        fit_and_predict(lambda values, mask: np.ma.array(np.where(mask, 50.0, values), mask=mask)),
        fit_and_predict(lambda values, mask: np.where(mask, np.nan, values)),
    )
