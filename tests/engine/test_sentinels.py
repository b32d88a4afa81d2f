"""The `MISSING` clause of a declaration."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fuzzydsl

DOUBLING_RULES = "INPUT x MISSING -999, 999.9 DEFAULT 3\nOUTPUT y\nALWAYS y = 2 * x\n"


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_sentinel_takes_input_default(dtype):
    with pytest.warns(fuzzydsl.FuzzyDSLWarning, match="`x` is missing in 2 rows"):
        result = fuzzydsl.parse(DOUBLING_RULES).evaluate({"x": np.array([1, -999, 999.9, -998], dtype)})
    assert_array_equal(result["y"], [2, 6, 6, -1996])


def test_compiled_function_masks_sentinel():
    function = fuzzydsl.parse(DOUBLING_RULES).as_function()
    assert [function(-999), function(4)] == [6, 8]


def test_lagged_output_skips_sentinel():
    system = fuzzydsl.parse("OUTPUT y MISSING -999\nALWAYS y = lag(y) + 1")
    with pytest.warns(fuzzydsl.FuzzyDSLWarning, match="earlier value"):
        result = system.evaluate({"y": [10, -999, 20]})
    assert_array_equal(result["y"], [np.nan, 11, 12])


def test_printed_declaration_keeps_sentinels():
    assert fuzzydsl.parse(str(fuzzydsl.parse(DOUBLING_RULES))).inputs[0].sentinels == (-999, 999.9)


def test_missing_remains_valid_name():
    system = fuzzydsl.parse(
        "INPUT missing [0, 1]\n  missing = ramp(0, 1)\nOUTPUT y\nIF missing IS missing THEN y = missing - 1"
    )
    assert system.evaluate({"missing": 0.5}) == {"y": -0.5}


@pytest.mark.parametrize("declaration", ["INPUT x ONE OF a, b MISSING 9", "LET x = 1 MISSING 9"])
def test_sentinel_requires_numeric_column(declaration):
    with pytest.raises(fuzzydsl.FuzzyDSLError, match="`MISSING` is for numeric inputs and outputs"):
        fuzzydsl.parse(f"{declaration}\nOUTPUT y\nALWAYS y = 1")


@pytest.mark.parametrize(
    "declaration",
    [
        "INPUT x [0, 1] UNIT missing MISSING -9\n  1 = ramp(0, 1)",
        "INPUT x [0, 1] TERMS a, missing MISSING -9",
        "INPUT x ONE OF a, missing DEFAULT missing",
        "INPUT missing MISSING -9\nLET x = 1 + missing -1",
    ],
)
def test_name_missing_round_trips_through_printer(declaration):
    printed = str(fuzzydsl.parse(f"{declaration}\nOUTPUT y\nALWAYS y = 1"))
    assert "missing" in printed
    assert str(fuzzydsl.parse(printed)) == printed
