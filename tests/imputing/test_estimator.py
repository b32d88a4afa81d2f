import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

from fuzzydsl import FuzzyDSLError, FuzzyDSLWarning, FuzzyImputer

ignore_warnings = pytest.mark.filterwarnings("ignore::fuzzydsl.FuzzyDSLWarning")


@pytest.fixture(scope="module")
def fitted_imputer(oil_table):
    return FuzzyImputer().fit(oil_table)


@ignore_warnings
@estimator_checks.parametrize_with_checks([FuzzyImputer()])
def test_passes_scikit_learn_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:X (does not have valid|has) feature names")
@pytest.mark.parametrize(
    "name",
    [
        "dataframe_column_names_consistency",
        "transformer_get_feature_names_out_pandas",
        "set_output_transform_pandas",
        "set_output_transform_polars",
    ],
)
def test_passes_scikit_learn_feature_name_checks(name):
    getattr(estimator_checks, f"check_{name}")("FuzzyImputer", FuzzyImputer({"rules": [1]}))


def test_pandas_index_columns_and_dtypes_are_preserved(oil_table, mask_cells):
    dtypes = {
        "kind": "category",
        "stages": "Int64",
        "noise": "float32",
        "waxy": "boolean",
        "grade": "category",
    }
    frame = oil_table.assign(waxy=oil_table.density > 900, grade=(oil_table.density > 870) * 7).astype(dtypes)
    frame = mask_cells(frame.set_axis(oil_table.index[::-1] * 2)).assign(
        day=pd.date_range("2024-01-01", periods=160)
    )
    before, filled = frame.copy(), FuzzyImputer().fit_transform(frame)
    assert filled.notna().all(axis=None)
    pd.testing.assert_frame_equal(filled.mask(frame.isna()), frame, check_exact=True)
    pd.testing.assert_frame_equal(frame, before)
    assert (filled.kind.to_numpy() == oil_table.kind).mean() > 0.97


def test_polars_schema_is_preserved(oil_table, mask_cells):
    frame = pl.DataFrame(
        {name: [None if pd.isna(x) else x for x in cells] for name, cells in mask_cells(oil_table).items()}
    )
    frame = frame.cast({"stages": pl.Int16, "kind": pl.Enum(["light oil", "heavy"])})
    filled = FuzzyImputer().fit_transform(frame)
    assert filled.schema == frame.schema
    assert filled.null_count().sum_horizontal().item() == 0


def test_transform_fills_columns_that_were_complete_in_training(oil_table):
    new_rows = oil_table[120:].assign(density=np.nan, kind=None)
    filled = FuzzyImputer().fit(oil_table[:120]).transform(new_rows)
    assert (filled.density - oil_table.density[120:]).abs().mean() < 6
    assert (filled.kind == oil_table.kind[120:]).mean() > 0.9


def test_fill_is_invariant_to_batching_and_pickling(oil_table, mask_cells, fitted_imputer):
    incomplete = mask_cells(oil_table)[:8]
    row_by_row = pd.concat([fitted_imputer.transform(incomplete[row : row + 1]) for row in range(8)])
    pd.testing.assert_frame_equal(
        row_by_row, pickle.loads(pickle.dumps(fitted_imputer)).transform(incomplete)
    )


def test_unknown_label_is_preserved_and_ignored_as_input(oil_table, fitted_imputer):
    new_rows = oil_table[:3].assign(density=np.nan)
    filled = fitted_imputer.transform(new_rows.assign(kind="tar"))
    assert filled.kind.tolist() == ["tar"] * 3
    assert_array_equal(filled.density, fitted_imputer.transform(new_rows.assign(kind=None)).density)


def test_fills_are_invariant_to_units(oil_table, mask_cells):
    table = mask_cells(oil_table[["density", "cloud (°C)", "noise"]].to_numpy()) * np.pi
    scales = np.array([1e-30, 1e30, 1.0])
    rescaled = FuzzyImputer().fit_transform(table * scales) / scales
    assert_allclose(rescaled, FuzzyImputer().fit_transform(table), atol=0.05)


@ignore_warnings
def test_only_and_ignore_select_columns(oil_table, mask_cells):
    incomplete = mask_cells(oil_table)
    filled = FuzzyImputer(only=["Density"], ignore=["noise"]).fit_transform(incomplete)
    assert filled.density.notna().all()
    pd.testing.assert_frame_equal(filled.drop(columns="density"), incomplete.drop(columns="density"))
    assert filled.density.equals(
        FuzzyImputer(only=["density"]).fit_transform(incomplete.drop(columns="noise")).density
    )


def test_empty_column_is_preserved_and_blank_row_gets_default_fills():
    table = np.array([[1.5, 2.5, np.nan], [2.5, 4.5, np.nan], [np.nan] * 3])
    with pytest.warns(FuzzyDSLWarning, match="`x2` has no values"):
        imputer = FuzzyImputer().fit(table)
    with pytest.warns(FuzzyDSLWarning, match="row 3 had no known inputs"):
        assert_allclose(imputer.transform(table)[2], [2, 3.5, np.nan], atol=0.3)


def test_imputer_works_in_pipeline(oil_table, mask_cells):
    X = mask_cells(oil_table[["viscosity", "stages", "cloud (°C)"]])
    assert make_pipeline(FuzzyImputer(), Ridge()).fit(X, oil_table.density).score(X, oil_table.density) > 0.9


def test_unknown_setting_is_named_in_error(oil_table):
    with pytest.raises(FuzzyDSLError, match="did you mean `steps`"):
        FuzzyImputer({"name": "clusters", "step": 3}).fit(oil_table)


@ignore_warnings
@settings(max_examples=60)
@given(
    arrays(
        float,
        array_shapes(min_dims=2, max_dims=2, max_side=9),
        elements=st.sampled_from([np.nan, np.nan, 0, 1, -3, 0.1, 1e-7, 1e9]) | st.floats(-1e6, 1e6, width=32),
        fill=st.nothing(),
    )
)
def test_known_cells_are_preserved_and_fills_are_within_column_range(table):
    result = FuzzyImputer().fit(table).impute(table)
    filled, known = result.table.to_native(), ~np.isnan(table)
    assert_array_equal(filled[known], table[known])
    for before, after in zip(table.T[known.any(axis=0)], filled.T[known.any(axis=0)], strict=True):
        assert np.nanmin(before) <= after.min() <= after.max() <= np.nanmax(before)
    lower_bounds, upper_bounds = result.compute_intervals()
    assert (lower_bounds <= upper_bounds)[result.filled_mask].all()
    assert all(np.isfinite(error.error) for error in result.errors().values())
