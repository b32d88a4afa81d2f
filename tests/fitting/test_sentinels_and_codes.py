"""Sentinels, postal codes, compact dates and repeated identifiers, in every learning command."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fuzzydsl
from fuzzydsl import FuzzyDSLError, FuzzyDSLWarning, FuzzyImputer, FuzzyRegressor
from fuzzydsl.config import configure
from fuzzydsl.learning.data.dataset import Dataset
from fuzzydsl.learning.data.roles import ColumnRole
from fuzzydsl.learning.data.sentinel_detection import detect_sentinels
from fuzzydsl.learning.impute.impute import impute
from fuzzydsl.tables import as_table, write_table

NO_FOLDS = {"fit": {"folds": 0}}
POSTAL_CODES = [10115, 20457, 50667, 80331]
LINEAR_RULES = "INPUT a [0, 1]\nINPUT b [0, 1]\nOUTPUT y\nALWAYS y = 2.5 * a - 1.5 * b"
DISTRIBUTIONS = {
    "normal": lambda rng, size: rng.normal(50, 10, size).round(1),
    "lognormal": lambda rng, size: rng.lognormal(3, 2, size).round(),
    "pareto": lambda rng, size: (10 * rng.pareto(1.2, size)).round(),
    "student": lambda rng, size: rng.standard_t(2, size).round(1),
    "zero_inflated": lambda rng, size: rng.normal(500, 5, size).round() * (rng.random(size) < 0.4),
    "top_coded": lambda rng, size: np.minimum(rng.lognormal(6, 1, size).round(), 999),
    "counts": lambda rng, size: rng.negative_binomial(0.3, 0.05, size).astype(float),
    "rating": lambda rng, size: rng.integers(-1, 4, size).astype(float),
}


@pytest.fixture
def shops():
    rng = np.random.default_rng(0)
    store, price = rng.integers(3, size=90), rng.random(90)
    return pd.DataFrame(
        {
            "postcode": rng.choice(POSTAL_CODES, 90),
            "store_id": np.array([7, 12, 30])[store],
            "opened": pd.date_range("2021-12-01", periods=90).strftime("%Y%m%d").astype(int),
            "price": price,
            "y": np.array([0, 10, 4])[store] + price,
        }
    )


def replace_cells(frame, name, value, rows=(3, 17, 31)):
    return frame.assign(**{name: frame[name].mask(frame.index.isin(rows), value)})


def get_sentinel_details(diagnostics):
    return [
        (n.details["columns"], n.details["values"]) for n in diagnostics if n.code == "missing-value-code"
    ]


def inspect_column(name, values, **settings):
    return Dataset.from_table({name: values}, configure({"data": settings}))


@pytest.mark.parametrize(
    "sentinels", [(-999,), (9999,), (-1,), (999.9,), (-999, -998), (-99, 999), (123456,)]
)
def test_sentinels_are_detected(sentinels):
    inliers = np.random.default_rng(0).uniform(40, 60, 100)
    assert detect_sentinels(np.array([*inliers, *sentinels * 3])) == sentinels


@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
@pytest.mark.parametrize("size", [30, 300, 3000])
def test_real_values_are_not_sentinels(distribution, size):
    rng = np.random.default_rng(0)
    assert not any(detect_sentinels(DISTRIBUTIONS[distribution](rng, size)) for _ in range(30))


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("ship_ZipCode", [10115, 20457] * 10, ColumnRole.CODE),
        ("x0", POSTAL_CODES * 10, ColumnRole.CODE),
        ("store_id", [1, 2, 3] * 10, ColumnRole.CODE),
        ("store_id", range(30), ColumnRole.IDENTIFIER),
        ("x0", range(20240101, 20240131), ColumnRole.DATE),
        ("x0", [10000, 25000, 40000] * 10, ColumnRole.QUANTITY),
        ("salary", POSTAL_CODES * 10, ColumnRole.QUANTITY),
    ],
)
def test_column_role_is_inferred(name, values, expected):
    assert inspect_column(name, list(values)).roles == {name: expected}
    assert inspect_column(name, list(values), quantities=[name]).roles == {name: ColumnRole.QUANTITY}


def test_distant_postal_code_is_not_sentinel():
    assert not inspect_column("zip", [*range(10001, 10021), 94110] * 5).sentinels


def test_real_values_setting_disables_detection():
    assert not inspect_column("depth", [*range(30), -999, -999], real_values=[-999]).sentinels


@pytest.mark.parametrize("name", ["a", "y"])
def test_fit_treats_sentinel_as_missing(plane, name):
    coded, reference = replace_cells(plane, name, -999), replace_cells(plane, name, np.nan)
    result, expected = (fuzzydsl.fit(frame, "y", NO_FOLDS) for frame in (coded, reference))
    assert get_sentinel_details(result.notices) == [([name], [-999])]
    assert str(result.system).replace(" MISSING -999", "").split() == str(expected.system).split()
    assert result.system.structure.variables[name].sentinels == (-999,)


@pytest.mark.parametrize("name", ["a", "y"])
@pytest.mark.parametrize("operation", ["tune", "adapt"])
def test_tune_and_adapt_treat_sentinel_as_missing(plane, operation, name):
    system, run = fuzzydsl.parse(LINEAR_RULES), getattr(fuzzydsl, operation)
    result, expected = (run(system, replace_cells(plane, name, value)) for value in (-999, np.nan))
    assert get_sentinel_details(result.notices) == [([name], [-999])]
    assert str(result.system).replace(" MISSING -999", "") == str(expected.system)


def test_forecast_treats_sentinel_as_missing():
    series = pd.DataFrame({"y": 50 + np.random.default_rng(0).normal(size=40).cumsum()})
    coded = replace_cells(series, "y", -999)
    result, expected = (fuzzydsl.forecast(frame, "y") for frame in (coded, coded.replace(-999, np.nan)))
    reused = fuzzydsl.forecast(coded, model=expected.system)
    assert get_sentinel_details(result.notices) == get_sentinel_details(reused.notices) == [(["y"], [-999])]
    assert_array_equal(result.values, expected.values)
    assert_allclose(reused.values, expected.values)


def test_forecast_reads_assumed_code_as_category(shops):
    frame = shops[["store_id", "y"]]
    scenario = {"store_id": [7, 12, 30]}
    result = fuzzydsl.forecast(frame, "y", rules="OUTPUT y [0, 11]", scenario=scenario)
    assert result.system.structure.variables["store_id"].labels == ("7", "12", "30")
    assert_allclose(result.values, [0.5, 10.5, 4.5], atol=1)
    assert_allclose(fuzzydsl.forecast(frame, model=result.system, scenario=scenario).values, result.values)


def test_imputer_preserves_sentinel_and_excludes_it(plane):
    incomplete = replace_cells(plane, "a", np.nan, rows=[5, 40])
    with pytest.warns(FuzzyDSLWarning, match="`a` has the probable missing-value code `-999`"):
        filled = FuzzyImputer().fit_transform(replace_cells(incomplete, "a", -999))
    assert_allclose(filled.a[[5, 40]], plane.a[[5, 40]], atol=0.1)
    assert (filled.a[[3, 17, 31]] == -999).all()


def test_imputer_fills_existing_codes_and_keeps_dtypes(shops):
    incomplete = replace_cells(replace_cells(shops, "postcode", np.nan), "store_id", np.nan, rows=[1, 2])
    filled = FuzzyImputer().fit_transform(incomplete)
    assert set(filled.postcode) == set(POSTAL_CODES)
    assert_array_equal(filled.store_id, shops.store_id)
    assert filled.dtypes.equals(incomplete.dtypes)


def test_compact_dates_are_filled_only_on_request(shops):
    incomplete = replace_cells(shops, "opened", np.nan)
    with pytest.warns(FuzzyDSLWarning, match="`opened` were not filled"):
        assert FuzzyImputer().fit_transform(incomplete).equals(incomplete)
    assert set(FuzzyImputer(only=["opened"]).fit_transform(incomplete).opened) <= set(shops.opened)


@pytest.mark.parametrize("marker", ["", "NA"])
def test_filled_code_keeps_leading_zero(tmp_path, marker):
    rows = ["02134,1.5", "60614,7.5", "02134,1.25", "60614,7.25"] * 8
    (path := tmp_path / "codes.csv").write_text("\n".join(["zip,x", *rows, f"{marker},1.4", ""]))
    table = as_table(path)
    write_table(impute(table).table, path)
    assert path.read_text().splitlines()[-1] == "02134,1.4"


def test_estimator_uses_repeated_identifier_and_warns_of_dropped_feature(shops):
    features = shops.drop(columns="y")
    with pytest.warns(FuzzyDSLWarning, match="`opened` was excluded: it contains dates"):
        estimator = FuzzyRegressor().fit(features, shops.y)
    assert estimator.system_.structure.variables["store_id"].labels == ("7", "12", "30")
    assert estimator.score(features, shops.y) > 0.99
    FuzzyRegressor(data={"quantities": ["opened"]}).fit(features, shops.y)


@pytest.mark.parametrize(
    ("hint", "expected"),
    [("IF store_id IS 12 THEN y IS high", ("7", "12", "30")), ("IF store_id IS high THEN y IS high", ())],
)
def test_hint_determines_role_of_code(spy, shops, hint, expected):
    spy.fit(shops[["store_id", "y"]], rules=hint)
    assert spy.problems[0].factors[0].labels == expected


def test_code_target_is_classified_except_by_regressor(shops):
    assert fuzzydsl.fit(shops, "store_id", NO_FOLDS).targets["store_id"].labels == ("7", "12", "30")
    assert FuzzyRegressor().fit(shops[["y"]], shops.store_id).predict(shops[["y"]]).dtype == float


def test_date_target_is_rejected(shops):
    with pytest.raises(FuzzyDSLError, match="`opened` contains dates"):
        fuzzydsl.fit(shops, "opened")
