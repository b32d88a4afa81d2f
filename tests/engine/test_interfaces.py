"""The argument and result types of `evaluate` and `as_function`."""

import math
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import fuzzydsl

RULE_TEXT = (
    'INPUT a [0, 9] INPUT "B (%)" [0, 9] OUTPUT sum OUTPUT diff ALWAYS sum = a + "B (%)", diff = a - "B (%)"'
)


@pytest.fixture(scope="module")
def system():
    return fuzzydsl.parse(RULE_TEXT)


def test_scalar_inputs_return_floats(system):
    results = system.evaluate({"A ": 3, "b (%)": np.float32(1), "unused": "text"})
    assert results == {"sum": 4, "diff": 2}
    assert type(results["sum"]) is float


def test_arrays_broadcast_and_keep_their_shape(system):
    assert_array_equal(system.evaluate({"a": np.array([[1], [2]]), "B (%)": [1, 5]})["sum"], [[2, 6], [3, 7]])
    assert system.evaluate({"a": [], "B (%)": []})["sum"].shape == (0,)


def test_pandas_result_preserves_index(system):
    frame = pd.DataFrame({"B (%)": [1, 2], "a": [5, 5], "note": ["x", "y"]}, index=["p", "q"])
    pd.testing.assert_frame_equal(
        system.evaluate(frame), pd.DataFrame({"sum": [6.0, 7], "diff": [4.0, 3]}, index=["p", "q"])
    )
    assert system.evaluate(frame.loc["q"]) == {"sum": 7, "diff": 3}


def test_polars_input_returns_polars_frame(system):
    assert system.evaluate(pl.DataFrame({"a": [5], "B (%)": [1]})).to_dicts() == [{"sum": 6, "diff": 4}]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"aa": 1, "B (%)": 1}, r"(?s)no value is given for `a`.*did you mean `aa`"),
        ({"a": [1, "two"], "B (%)": 1}, r"(?s)must be a number, not `two`.*column `a`, row 1"),
        ({"a": [1, 2, 3], "B (%)": [1, 2]}, "differ in length"),
        (pd.DataFrame({"a": [1]}), r"`B \(%\)`"),
    ],
)
def test_invalid_data_error_names_input(system, data, message):
    with pytest.raises(fuzzydsl.FuzzyDSLError, match=message):
        system.evaluate(data)


def test_row_function_returns_tuple_without_warnings(system):
    function = system.as_function()
    assert function(3, 1.0) == (4, 2)
    assert all(map(math.isnan, function(None, 1)))
    with pytest.raises(TypeError, match="expected 2 values"):
        function(3)


def test_system_is_immutable_and_picklable(system):
    with pytest.raises(AttributeError):
        system.rules = ()
    with pytest.raises(ValueError, match="frozen"):
        system.inputs[0].name = "other"
    copy = pickle.loads(pickle.dumps(system))
    assert copy == system
    assert copy.evaluate({"a": 1, "B (%)": 1}) == {"sum": 2, "diff": 0}


def test_system_and_row_function_are_thread_safe(examples_directory):
    tipper = fuzzydsl.load(examples_directory / "tipper.fuzzy")
    function, tables = tipper.as_function(), np.random.default_rng(0).uniform(0, 10, (8, 2, 5000))

    def evaluate_table(table):
        return tipper.evaluate({"service": table[0], "food": table[1]})["tip"], list(
            map(function, *table, strict=False)
        )

    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(list(pool.map(evaluate_table, tables)), list(map(evaluate_table, tables)))


def test_peak_memory_of_large_batch_is_close_to_result_size(examples_directory):
    tipper = fuzzydsl.load(examples_directory / "tipper.fuzzy")
    columns = {"service": np.full(4_000_000, 3, np.int8), "food": np.full(4_000_000, 8, np.float32)}
    tipper.evaluate({name: column[:200_000] for name, column in columns.items()})
    tracemalloc.start()
    try:
        results = tipper.evaluate(columns, jobs=2)
        assert tracemalloc.get_traced_memory()[1] < 1.3 * results["tip"].nbytes
    finally:
        tracemalloc.stop()
