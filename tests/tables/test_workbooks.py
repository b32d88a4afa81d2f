"""Number formats, merged ranges, formulas, error values and times in each workbook format."""

import io
import zipfile
from datetime import date, datetime, time, timedelta

import numpy as np
import odfdo
import openpyxl
import polars as pl
import pytest
import xlsxwriter
import xlwt
from openpyxl.utils.datetime import CALENDAR_MAC_1904, CALENDAR_WINDOWS_1900

from fuzzydsl.diagnostics import FuzzyDSLError

ERROR_VALUES = ["#NULL!", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#SPILL!", "#CALC!", "#FIELD!"]


def save_workbook(book):
    book.save(file := io.BytesIO())
    return file.getvalue()


def make_xlsx(rows, merged_ranges=(), epoch=CALENDAR_WINDOWS_1900):
    """A cell is a value or (value, number format). A range is (top, bottom, left, right), from 0."""
    book = openpyxl.Workbook()
    book.epoch = epoch
    for row_index, row in enumerate(rows, 1):
        for column_index, value in enumerate(row, 1):
            cell = book.active.cell(row_index, column_index)
            if isinstance(value, tuple):
                value, cell.number_format = value
            cell.value = value
            if isinstance(value, str) and value.startswith("#"):
                cell.data_type = "e"
    for top, bottom, left, right in merged_ranges:
        book.active.merge_cells(None, top + 1, left + 1, bottom + 1, right + 1)
    return save_workbook(book)


def make_xls(rows, merged_ranges=(), is_1904=False):
    book = xlwt.Workbook()
    book.dates_1904 = is_1904
    sheet = book.add_sheet("Data", cell_overwrite_ok=True)
    for merged_range in merged_ranges:
        sheet.merge(*merged_range)
    for row_index, row in enumerate(rows):
        for column_index, cell in enumerate(row):
            value, number_format = cell if isinstance(cell, tuple) else (cell, "General")
            if isinstance(value, str) and value.startswith("#"):
                sheet.row(row_index).set_cell_error(column_index, value)
            else:
                sheet.write(row_index, column_index, value, xlwt.easyxf(num_format_str=number_format))
    return save_workbook(book)


def make_ods(rows, merged_ranges=()):
    table = odfdo.Table("Data")
    for row_index, row in enumerate(rows):
        for column_index, cell in enumerate(row):
            if isinstance(cell, tuple):
                cell = odfdo.Cell(cell[0], cell_type="percentage")
            table.set_cell(
                (column_index, row_index), cell if isinstance(cell, odfdo.Cell) else odfdo.Cell(cell)
            )
    for top, bottom, left, right in merged_ranges:
        table.set_span((left, top, right, bottom))
    document = odfdo.Document("spreadsheet")
    document.body.clear()
    document.body.append(table)
    return save_workbook(document)


def replace_in_worksheet(content, old, new):
    with zipfile.ZipFile(io.BytesIO(content)) as source, zipfile.ZipFile(file := io.BytesIO(), "w") as target:
        assert old in source.read("xl/worksheets/sheet1.xml")
        for path in source.namelist():
            target.writestr(path, source.read(path).replace(old, new))
    return file.getvalue()


each_format = pytest.mark.parametrize("make_workbook", [make_xlsx, make_xls, make_ods])


@each_format
def test_percentages_are_read_as_displayed(read_content, write_to_bytes, make_workbook):
    fractions = [0.07, 1, -0.125, 0.123456]
    table = read_content(
        make_workbook([["rate", "plain"], *([(value, "0.0%"), value] for value in fractions)])
    )
    assert table.get_numbers("rate").tolist() == [7, 100, -12.5, 12.3456]
    assert table.get_numbers("plain").tolist() == fractions
    assert write_to_bytes(table).splitlines()[1] == b"7%,0.07"
    sheet = openpyxl.load_workbook(
        io.BytesIO(write_to_bytes(table.replace_cells("rate", [1], [50]), "out.xlsx"))
    ).active
    assert [cell.value for cell in sheet["A"][1:]] == [0.07, 0.5, -0.125, 0.123456]
    assert sheet["A2"].number_format == "0%"


@pytest.mark.parametrize("number_format", ['0"%"', r"0\%", "0_%"])
def test_literal_percent_sign_does_not_scale(read_content, number_format):
    assert read_content(make_xlsx([["a"], [(5, number_format)], [(6, number_format)]])).get_numbers(
        "a"
    ).tolist() == [
        5,
        6,
    ]


@pytest.mark.parametrize("make_workbook", [make_xlsx, make_xls])
def test_zero_padded_format_keeps_leading_zeros(read_content, write_to_bytes, make_workbook):
    table = read_content(make_workbook([["zip", "x"], [(501, "00000"), 1], [(10001, "00000"), 2]]))
    assert write_to_bytes(table) == b"zip,x\n00501,1\n10001,2\n"


@each_format
def test_merged_value_applies_to_each_data_row(read_content, get_contents, make_workbook):
    rows = [
        ["Field survey", None, None],
        ["site", "x", "y"],
        ["A", 1, 5],
        [None, 2, None],
        [None, 3, 6],
        ["B", 4, None],
    ]
    table = read_content(make_workbook(rows, [(0, 0, 0, 2), (2, 3, 0, 0), (2, 3, 2, 2), (5, 5, 1, 2)]))
    assert get_contents(table) == {"site": ["A", "A", None, "B"], "x": [1, 2, 3, 4], "y": [5, 5, 6, 4]}


@pytest.mark.parametrize("make_workbook", [make_xlsx, make_ods])
def test_formula_without_value_is_an_error(read_content, make_workbook):
    formula = "=A3*2" if make_workbook is make_xlsx else odfdo.Cell(formula="of:=[.A3]*2")
    with pytest.raises(FuzzyDSLError) as raised:
        read_content(make_workbook([["a", "b"], [1, 2], [3, formula], [5, 6]]))
    [diagnostic] = raised.value.diagnostics
    assert diagnostic.code == "uncalculated-formula"
    assert diagnostic.location.endswith("cell B3")


def make_formula_workbook(*stored_values):
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["a", "b"])
        for row_index, value in enumerate(stored_values, 1):
            sheet.write(row_index, 0, row_index)
            sheet.write_formula(row_index, 1, "=A2-1", None, value)
    return file.getvalue()


def test_placeholder_zeros_are_not_formula_results(read_content):
    with pytest.raises(FuzzyDSLError, match="cell B2"):
        read_content(make_formula_workbook(0, 0))
    assert read_content(make_formula_workbook(0, 1)).get_numbers("b").tolist() == [0, 1]


def test_formula_with_empty_text_result_is_a_missing_value(read_content):
    content = replace_in_worksheet(make_formula_workbook(2, "blank"), b"<v>blank</v>", b"<v></v>")
    np.testing.assert_array_equal(read_content(content).get_numbers("b"), [2, np.nan])


@pytest.mark.parametrize(
    ("make_workbook", "error_value"),
    [
        *((make_xlsx, value) for value in ERROR_VALUES),
        (make_xls, "#DIV/0!"),
        (make_ods, "#DIV/0!"),
        (make_ods, "Err:502"),
    ],
)
def test_error_value_is_reported_at_its_cell(read_content, write_to_bytes, make_workbook, error_value):
    cell = odfdo.Cell(0, text=error_value, formula="of:=1/0") if make_workbook is make_ods else error_value
    table = read_content(make_workbook([["a", "b"], [1, 2], [3, cell], [5, 6]]))
    assert write_to_bytes(table).splitlines()[2].decode() == f"3,{error_value}"
    with pytest.raises(FuzzyDSLError) as raised:
        table.get_numbers("b")
    assert error_value in raised.value.diagnostics[0].message
    assert raised.value.diagnostics[0].location.endswith("row 3, column `b`")


@pytest.mark.parametrize("epoch", [CALENDAR_WINDOWS_1900, CALENDAR_MAC_1904])
def test_times_and_durations_keep_their_values(read_content, write_to_bytes, epoch):
    rows = [
        (datetime(2024, 1, 31), time(6), timedelta(hours=6), datetime(2024, 1, 31, 8, 30, 0, 250_000)),
        (datetime(1904, 1, 3), time(0, 0, 1), timedelta(hours=36), datetime(2024, 2, 1)),
        (datetime(2024, 2, 29), time(23, 59), timedelta(minutes=-90), datetime(2024, 2, 2, 1)),
    ]
    table = read_content(
        make_xlsx([["day", "clock", "elapsed", "start", "x"], *([*row, 1] for row in rows)], epoch=epoch)
    )
    assert write_to_bytes(table).decode().splitlines()[1:] == [
        "2024-01-31,06:00:00,06:00:00,2024-01-31 08:30:00.25,1",
        "1904-01-03,00:00:01,36:00:00,2024-02-01 00:00:00,1",
        "2024-02-29,23:59:00,-01:30:00,2024-02-02 01:00:00,1",
    ]
    sheet = openpyxl.load_workbook(io.BytesIO(write_to_bytes(table, "out.xlsx"))).active
    assert [row[:4] for row in sheet.values][1:] == rows
    frame = pl.read_parquet(write_to_bytes(table, "out.parquet"))
    assert frame.rows() == [(row[0].date(), *row[1:], 1) for row in rows]


def test_xls_1904_dates_and_durations(read_content, write_to_bytes):
    rows = [["day", "elapsed", "x"], [(1, "yyyy-mm-dd"), (1.5, "[h]:mm:ss"), 1]]
    assert (
        write_to_bytes(read_content(make_xls(rows, is_1904=True))).splitlines()[1] == b"1904-01-02,36:00:00,1"
    )


def test_ods_durations(read_content, write_to_bytes):
    rows = [["day", "elapsed", "x"], [date(2024, 1, 31), timedelta(hours=36), 1]]
    assert write_to_bytes(read_content(make_ods(rows))).splitlines()[1] == b"2024-01-31,36:00:00,1"


def test_empty_sheet_is_an_error(read_content):
    with pytest.raises(FuzzyDSLError):
        read_content(make_xlsx([]))
