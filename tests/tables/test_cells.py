"""Parsing cells as numbers, missing values, labels, dates and identifiers."""

import re

import numpy as np
import pytest

from fuzzydsl.diagnostics import FuzzyDSLError
from fuzzydsl.tables import as_table


@pytest.fixture
def read_column(read_content):
    """Return a function that reads a table whose first column has the given `cells`."""

    def read_column(cells, name="v", separator="\t", **options):
        rows = [(name, "p", "q"), *((cell, "1", "2") for cell in cells)]
        return read_content("".join(separator.join(map(str, row)) + "\n" for row in rows), **options)

    return read_column


@pytest.mark.parametrize(
    "marker", ["", "NA", "N/A", "n/a", "NaN", "null", "NULL", "?", "-", "*", "#N/A", " ? "]
)
def test_missing_markers_among_numbers_are_nan(read_column, marker):
    np.testing.assert_array_equal(
        read_column([marker, 1.5, marker, 3]).get_numbers("v"), [np.nan, 1.5, np.nan, 3]
    )


@pytest.mark.parametrize(
    ("cells", "separator", "expected"),
    [
        (["1,234", "0,5"], "\t", [1.234, 0.5]),
        (["1,234", "0.5"], "\t", [1234, 0.5]),
        (["1,234", "1,000,000"], "\t", [1234, 1e6]),
        (["1.234", "2.345"], ",", [1.234, 2.345]),
        (['"1,234"', "987"], ",", [1234, 987]),
        (["1,234", "2"], ";", [1.234, 2]),
        (["1.234", "0.25"], ";", [1.234, 0.25]),
        (["1'234.5", "12,34,567"], ";", [1234.5, 1234567]),
        (["1e300", "-1E-300", "inf", "3504."], ",", [1e300, -1e-300, np.inf, 3504]),
        (["1,5E+03", "+2"], ";", [1500, 2]),
        (["12%", "7.5%"], ",", [12, 7.5]),
        (["$1,200.50", "$3"], "\t", [1200.5, 3]),
        (["TRUE", "false"], ",", [1, 0]),
    ],
)
def test_number_formats_are_parsed(read_column, cells, separator, expected):
    assert read_column(cells, separator=separator).get_numbers("v").tolist() == expected


def test_decimal_mark_is_inferred_from_other_columns(read_content):
    assert read_content("a;b\n1.234;0,5\n").get_numbers("a").tolist() == [1234]
    assert read_content("a;b\n1.234;0.5\n").get_numbers("a").tolist() == [1.234]
    assert read_content("a\tb\n1,234\t0.5\n").get_numbers("a").tolist() == [1234]


@pytest.mark.parametrize(("cell", "separator"), [("1,234", "\t"), ("1.234", ";"), ('"1,234"', ",")])
def test_ambiguous_number_error_suggests_decimal_option(read_column, cell, separator):
    with pytest.raises(FuzzyDSLError, match=r"(?s)row 2, column `v`.*table.decimal=,"):
        read_column([cell], separator=separator).get_numbers("v")
    parsed_values = {
        read_column([cell], separator=separator, decimal=decimal_mark).get_numbers("v")[0]
        for decimal_mark in ".,"
    }
    assert parsed_values == {1.234, 1234}


@pytest.mark.parametrize("row", range(4))
@pytest.mark.parametrize(
    "invalid_text", ["oops", "None", "<0.5", "5%", "1,2,3", "#DIV/0!", "about 3", "(lost)"]
)
def test_invalid_cell_is_reported_with_its_row(read_content, invalid_text, row):
    cells = ["1.5", "2.5", "3.5"]
    cells.insert(row, invalid_text)
    table = read_content("Title\n\nv\tw\n" + "".join(f"{cell}\tx\n" for cell in cells))
    assert table.get_kind("v") == "number"
    with pytest.raises(
        FuzzyDSLError, match=rf"(?s)`{re.escape(invalid_text)}` is not a number.*row {row + 4}, column `v`"
    ):
        table.get_numbers("v")


def test_label_case_is_normalised_unless_significant(read_column):
    assert read_column(["Male", "male ", "male", "MALE"]).get_labels("v").tolist() == ["male"] * 4
    assert read_column(["AA", "Aa", "aa", "mPa", "MPa"]).get_labels("v").tolist() == [
        "AA",
        "Aa",
        "aa",
        "mPa",
        "MPa",
    ]


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["", "NA"], "empty"),
        (["a", "b", "a", "1"], "label"),
        (["0", "1", "2", "3+"] * 5, "label"),
        (["20-39", "40-59", "20-39"], "label"),
        (["<5", ">10", "<5"], "label"),
        ([*range(20), *["n.d."] * 15], "number"),
        (["2024-01-31", "2024-02-29", "soon"], "date"),
        (["ant", "bee", "cat", "dog", "eel"], "text"),
    ],
)
def test_column_kind_is_inferred(read_column, cells, kind):
    assert read_column(cells).get_kind("v") == kind


@pytest.mark.parametrize(
    ("name", "cells", "expected"),
    [
        ("id", [17, 4, 99], True),
        ("PatientID", [17, 17, 99], True),
        ("", range(5), True),
        ("No.", range(1, 6), True),
        ("plot", range(1, 31), True),
        ("batch", ["007", "012", "112"], True),
        ("animal", ["ant", "bee", "cat", "dog", "eel"], True),
        ("x", range(30), False),
        ("dose", range(1, 31), False),
        ("year", range(1990, 2020), False),
        ("acid", [3, 5, 9, 12], False),
        ("population", range(1000, 9000, 137), False),
        ("octane number", range(85, 99), False),
        ("month", ["01", "02", "01", "02"], False),
        ("index", [100.0, 101.5, 103.2], False),
    ],
)
def test_identifier_columns_are_detected(read_column, name, cells, expected):
    table = read_column(cells, name)
    assert table.is_identifier(table.columns[0]) == expected


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        *((cell, "2024-01-31") for cell in ["2024-01-31", "2024/1/31", "31/01/2024", "1/31/24", "20240131"]),
        *(
            (cell, "2024-01-31")
            for cell in ["31 Jan 2024", "January 31, 2024", "31-JAN-24", "31 января 2024"]
        ),
        *((cell, "2024-04") for cell in ["2024-04", "04/2024", "Apr 2024", "2024M04", "2024Q2", "Q2 2024"]),
        ("01.02.2024", "2024-02-01"),
        ("2024", "2024"),
        ("2024-01-31T10:00:00+05:30", "2024-01-31T04:30"),
        ("1/31/2024 12:05 AM", "2024-01-31T00:05"),
    ],
)
def test_date_formats_are_parsed(read_column, cell, expected):
    np.testing.assert_array_equal(
        read_column([cell, "NA"]).get_dates("v"), np.array([expected, "NaT"], "M8[us]")
    )


def test_ambiguous_day_month_order_is_an_error(read_column):
    with pytest.raises(FuzzyDSLError, match=r"(?s)2024-02-01 or 2024-01-02.*row 3.*table.dates=day_first"):
        read_column(["01/01/2024", "01/02/2024"]).get_dates("v")
    assert read_column(["01/02/2024"], dates="day_first").get_dates("v")[0] == np.datetime64("2024-02-01")
    assert read_column(["01/02/2024", "01/13/2024"]).get_dates("v")[0] == np.datetime64("2024-01-02")
    with pytest.raises(FuzzyDSLError, match=r"(?s)`2024-02-30` is not a date.*row 3"):
        read_column(["2024-02-28", "2024-02-30"]).get_dates("v")


def test_every_missing_column_is_listed_with_a_suggestion():
    table = as_table({"Pressure ": [1], "flow": [2]})
    assert table.require_columns(["pressure"]) == ["Pressure "]
    with pytest.raises(FuzzyDSLError, match=r"(?s)`flwo`.*did you mean `flow`.*`zzz`"):
        table.require_columns(["flwo", "pressure", "zzz"])


def test_selected_rows_keep_source_row_numbers(read_content):
    table = read_content("a,b\n1,2\n\n3,4\n5,6\n").take([False, True, True]).take([1, 0])
    assert table.get_numbers("a").tolist() == [5, 3]
    assert table.format_location(1, "B").endswith("in.csv, row 4, column `b`")
