"""Missing-value markers among numbers and among labels."""

import logging

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from fuzzydsl.diagnostics import FuzzyDSLWarning
from fuzzydsl.tables import TableOptions, as_table


@pytest.mark.parametrize("marker", [-999, "-999.0", "-9.99e2"])
@pytest.mark.parametrize(
    "cells",
    [
        ["-999", "-999.0", "n.d.", "4"],
        ["-999,00", "−999", "NA", "4,0"],
        ["-999", "-999.0%", "", "4%"],
        ["($999.00)", "-$999", "n.d.", "$4"],
    ],
)
def test_numeric_marker_matches_by_value(read_content, marker, cells):
    table = read_content("v\tw\n" + "".join(f"{cell}\tx\n" for cell in cells), gaps=["n.d.", marker])
    assert_array_equal(table.get_numbers("v"), [np.nan, np.nan, np.nan, 4])


def test_marker_does_not_match_a_thousands_separator(read_content):
    assert_array_equal(read_content("v\tw\n9,000\t0.5\n9.0\t1\n", gaps=[9]).get_numbers("v"), [9000, np.nan])


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("container", [dict, pl.DataFrame])
def test_numeric_marker_applies_to_typed_columns(container, dtype):
    table = as_table(container({"v": np.array([-99.9, 2], dtype)}), TableOptions(gaps=[-99.9]))
    assert_array_equal(table.get_numbers("v"), [np.nan, 2])


def test_numeric_marker_matches_by_value_among_labels(read_content):
    assert read_content("v,w\nred,1\n-999.0,7\n", gaps=[-999]).get_labels("v").tolist() == ["red", None]


@pytest.mark.parametrize("labels", [("male", "female"), ("DE", "FR"), ("Europe", "Asia")])
class TestNaAmongLabels:
    @pytest.mark.parametrize("template", ["v,n\nNA,1\n{},NA\n{},2\n", "v,w\nNA,big\n{},NA\n{},big\n"])
    def test_is_missing_if_other_columns_use_it(self, read_content, caplog, labels, template):
        with caplog.at_level(logging.INFO, "fuzzydsl"):
            assert read_content(template.format(*labels)).get_labels("v")[0] is None
        assert "row 2, column `v`: `NA` was read as a missing value" in caplog.text
        assert read_content(template.format(*labels), gaps=[]).get_labels("v")[0] == "NA"

    @pytest.mark.parametrize(
        "template", ["v,n\nNA,1\n{},7\n{},2\n", "v,n\nNA,1\n{},\n{},2\n", 'v,n\n"NA",1\n"{}",NA\n"{}",2\n']
    )
    def test_is_otherwise_a_category(self, read_content, labels, template):
        with pytest.warns(FuzzyDSLWarning, match=r"(?s)ambiguous-gap.*a category.*row 2.*table.gaps=NA"):
            assert read_content(template.format(*labels)).get_labels("v")[0] == "NA"
        assert read_content(template.format(*labels), gaps="NA").get_labels("v")[0] is None


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("v,n\n?,1\nmale,\nfemale,2\n", None),
        ("v,n\nNone,1\nMild,NA\nSevere,2\n", "None"),
        ("v,n\nNa,1\nK,NA\nCa,2\n", "Na"),
        ("v,n\n-,1\n+,3\n++,2\n", "-"),
    ],
)
def test_other_markers_among_labels(read_content, text, expected):
    assert read_content(text).get_labels("v")[0] == expected
