"""How ambiguous files are resolved, and the diagnostics when they cannot be."""

import io
from pathlib import Path

import numpy as np
import pytest
import xlsxwriter

from fuzzydsl import FuzzyDSLError
from fuzzydsl.tables import read_table


def test_declared_labels_override_missing_markers(read_content):
    table = read_content("v,n\nred,NA\n?,2\nNA,3\n")
    assert table.get_labels("v", ["red", "NA"]).tolist() == ["red", None, "NA"]
    assert table.get_labels("v", ["red", "?"]).tolist() == ["red", "?", None]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("Readings of the boiler\nheat\n1\n2\n3\n", ("heat",)),
        ("Colours of our cars\ncolour\nred\nred\nblue\nred\n", ("colour",)),
        ("Survey of cars, spring\ncolour,size\nred,big\nred,small\nblue,big\nred,big\n", ("colour", "size")),
        ("Colour of the car\nred\nred\nblue\nred\nblue\n", ("Colour of the car",)),
    ],
)
@pytest.mark.filterwarnings("ignore:warning.skipped-row")
def test_title_is_detected_above_single_column_or_labels(read_content, text, names):
    assert read_content(text).columns == names


@pytest.mark.parametrize(
    ("text", "help_text"),
    [
        ("heats\n1\n2\n", "did you mean `heats`"),
        ("heat:load\n1:2\n3:4\n", "table.separator"),
        ("Boiler\nheat\n1\n2\n3\n", "table.header=2"),
    ],
)
def test_missing_column_error_has_specific_help_text(read_content, text, help_text):
    with pytest.raises(FuzzyDSLError, match=help_text):
        read_content(text).require_columns(["heat"])


def test_serial_dates_are_detected_by_column_name(read_content):
    table = read_content("date,sales to date\n45292,45292\n45293.5,45293\n")
    assert [table.get_kind(name) for name in table.columns] == ["date", "number"]
    np.testing.assert_array_equal(
        table.get_dates("date"), np.array(["2024-01-01", "2024-01-02T12"], "M8[us]")
    )


@pytest.mark.parametrize("date_format", ["01/{}/{}", "{}/1/{}"])
def test_monthly_dates_determine_day_month_order(read_content, date_format):
    days = [date_format.format(*month) for month in [(11, 2023), (12, 2023), (1, 2024)]]
    assert read_content("\n".join(["day", *days])).get_dates("day")[0] == np.datetime64("2023-11-01")


def test_sheet_error_values_are_read_as_text_cells(read_content, write_to_bytes):
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        book.add_worksheet("Empty")
        sheet = book.add_worksheet("Data")
        for row, cells in enumerate([["a", "b"], [1, 2], [3, None], [None, 4], [5, 6]], 1):
            sheet.write_row(row, 2, cells)
        sheet.write_formula(3, 3, "=1/0", None, "#DIV/0!")
        sheet.write_formula(4, 2, "=NA()", None, "#N/A")
    table = read_content(file.getvalue(), "in.xlsx")
    assert write_to_bytes(table).split()[-3:-1] == [b"3,#DIV/0!", b"#N/A,4"]
    np.testing.assert_array_equal(table.get_numbers("a"), [1, 3, np.nan, 5])
    with pytest.raises(FuzzyDSLError, match=r"(?s)`#DIV/0!` is not a number.*row 4"):
        table.get_numbers("b")


@pytest.mark.parametrize("suffix", ["xls", "ods"])
def test_xls_and_ods_samples_are_read(suffix):
    table = read_table(Path(__file__).with_name("samples") / f"oils.{suffix}")
    assert table.get_labels("id").tolist() == ["007", "008", "009"]
    assert table.get_dates("day")[0] == np.datetime64("2024-01-31")
    np.testing.assert_array_equal(table.get_numbers("wax"), [0.1 + 0.2, np.nan, 3])
    assert table.format_location(0).endswith("row 4")


def test_trailing_period_and_full_width_letters_are_normalised(read_content):
    assert set(read_content("v,n\nred,1\nred.,2\n\uff52\uff45\uff44,3\nred,4\n").get_labels("v")) == {"red"}
