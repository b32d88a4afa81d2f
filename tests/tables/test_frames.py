"""Frames, mappings and arrays round-trip through a table with their types and index."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest

from fuzzydsl.diagnostics import FuzzyDSLError
from fuzzydsl.tables import as_table


def test_array_memory_is_shared_and_not_mutated():
    array = np.array([[1.0, np.nan], [3.0, 4.0]])
    table = as_table(array)
    assert np.shares_memory(table.get_numbers("x1"), array)
    assert table.replace_cells("x1", [0], [2.0]).to_native().tolist() == [[1, 2], [3, 4]]
    assert np.isnan(array[0, 1])
    assert array.flags.writeable


def test_mixed_rows_keep_their_values():
    table = as_table([[1.5, "a"], [None, None], [2, "b"]])
    assert [table.get_kind(name) for name in table.columns] == ["number", "label"]
    filled = table.replace_cells("x0", [1], [0.5]).replace_cells("x1", [1], ["a"])
    assert filled.to_native().tolist() == [[1.5, "a"], [0.5, "a"], [2, "b"]]


def make_pandas_frame(has_missing):
    def make_series(values, dtype):
        return pd.Series([values[0], None if has_missing else values[0], values[1]], ["p", "q", "r"], dtype)

    return pd.DataFrame(
        {
            "f": make_series([0.5, 2], "float32"),
            "n": make_series([1, 2], "Int64"),
            "s": make_series(["NA", "b"], "str"),
            "o": make_series(["a", "b"], object),
            "c": make_series([3, 4], pd.CategoricalDtype([4, 3], ordered=True)),
            "b": make_series([True, False], "boolean"),
        }
    )


def make_polars_frame(has_missing):
    types = {"f": pl.Float32, "n": pl.Int16, "s": pl.String, "c": pl.Enum(["y", "x"]), "b": pl.Boolean}
    first_row = (0.5, 1, "NA", "x", True)
    return pl.DataFrame(
        [first_row, [None] * 5 if has_missing else first_row, (2, 2, "b", "y", False)], types, orient="row"
    )


@pytest.mark.parametrize("make_frame", [make_pandas_frame, make_polars_frame])
def test_replaced_cells_preserve_frame_index_and_dtypes(make_frame):
    table = as_table(original := make_frame(has_missing=True))
    assert [name for name in table.columns if table.get_kind(name) == "number"] == ["f", "n"]
    for name in table.columns:
        values = table.get_numbers(name) if table.get_kind(name) == "number" else table.get_labels(name)
        assert pd.isna(values).tolist() == [False, True, False]
        table = table.replace_cells(name, [1], values[:1])
    assert table.to_native().equals(make_frame(has_missing=False))
    assert list(table.to_native().dtypes) == list(original.dtypes)
    assert original.equals(make_frame(has_missing=True))


@pytest.mark.parametrize("make_frame", [make_pandas_frame, make_polars_frame])
def test_fractional_value_widens_integer_column(make_frame):
    assert list(as_table(make_frame(has_missing=True)).replace_cells("n", [1], [1.5]).to_native()["n"]) == [
        1,
        1.5,
        2,
    ]


def test_row_selection_and_appended_columns_preserve_index():
    frame = (
        as_table(make_pandas_frame(has_missing=False))
        .take([2, 0])
        .append_columns({"f": [7.0, 8.0]})
        .to_native()
    )
    assert frame["f_predicted"].to_dict() == {"r": 7, "p": 8}


def test_datetime_dtype_has_date_kind():
    days = np.array(["2024-01-31", "NaT"], "M8[us]")
    for data in (pd.DataFrame({"d": days}), pl.DataFrame({"d": days}), {"d": days}):
        assert as_table(data).get_kind("d") == "date"
        np.testing.assert_array_equal(as_table(data).get_dates("d"), days)


def test_table_round_trips_through_pickle(read_content, get_contents):
    table = read_content("a;b\n1,5;x\n")
    assert get_contents(table) == get_contents(pickle.loads(pickle.dumps(table))) == {"a": [1.5], "b": ["x"]}


@pytest.mark.parametrize("data", [3, np.zeros(3), [[1, 2], [3]], {"a": [1], "b": [1, 2]}, {"a": np.eye(2)}])
def test_non_tabular_data_is_rejected(data):
    with pytest.raises(FuzzyDSLError, match="not-a-table"):
        as_table(data)


def test_numeric_arrays_import_no_frame_library():
    script = (
        "import sys, numpy; from fuzzydsl.tables import as_table; t = as_table(numpy.eye(3));"
        "t.get_kind('x0'), t.is_identifier('x0'), t.replace_cells('x0', [0], [2.5]).to_native();"
        "print({'polars', 'narwhals', 'pandas'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "set()\n"
