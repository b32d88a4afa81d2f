"""Writing tables as an Excel sheet, with typed numbers and with text that is never a formula."""

import math
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime, time, timedelta
from functools import cache
from heapq import merge
from pathlib import Path
from typing import Any

import polars as pl
from xlsxwriter import Workbook
from xlsxwriter.exceptions import FileCreateError

from fuzzydsl.diagnostics import make_error
from fuzzydsl.tables import cell_syntax
from fuzzydsl.tables.column import Column
from fuzzydsl.tables.column_types import count_decimals, get_typed_series, get_verbatim_text, parse_numbers
from fuzzydsl.tables.export import format_typed_column, include_index
from fuzzydsl.tables.layout import FileLayout, NonDataRow
from fuzzydsl.tables.sheet_cells import FormattedNumber, parse_cell
from fuzzydsl.tables.table import Table
from fuzzydsl.tables.text_output import get_column_order

MAX_ROW_COUNT, MAX_COLUMN_COUNT, MAX_TEXT_LENGTH = 1_048_576, 16_384, 32_767
MAX_EXACT_DIGITS = 15  # The precision of a spreadsheet.


class _RoundTripFloat(float):
    """A float that is formatted exactly. XlsxWriter uses 16 digits, but a round trip needs 17."""

    def __format__(self, specification: str) -> str:
        return repr(float(self)).removesuffix(".0").upper()


def write_sheet(tables: Iterable[Table], path: Path, name: str) -> None:
    """Write the successive `tables` to `path` as one .xlsx sheet. Errors call the file `name`."""
    try:
        with (
            tempfile.TemporaryDirectory() as temporary_directory,
            Workbook(
                path, {"constant_memory": True, "tmpdir": temporary_directory, "use_zip64": True}
            ) as book,
        ):
            writer = None
            for table in map(include_index, tables):
                is_first_batch = writer is None
                writer = writer or _SheetWriter(book, table, name)
                writer.check_limits(len(table), len(table.columns_by_name))
                for row in _generate_rows(table, is_first_batch):
                    writer.append_row(row)
    except FileCreateError as exception:
        raise exception.args[0] from None


class _SheetWriter:
    """A row-by-row writer of a new sheet in `book`, named and sized after `table`."""

    def __init__(self, book: Any, table: Table, name: str) -> None:
        title = re.sub(r"[\[\]:*?/\\]", " ", (table.layout and table.layout.sheet) or "")[:31].strip("' ")
        self.sheet = book.add_worksheet(title or None)
        self.sheet.set_column(0, min(len(table.columns_by_name), MAX_COLUMN_COUNT) - 1, 12)
        self.get_format = cache(lambda code: book.add_format({"num_format": code, "shrink": "ss" in code}))
        self.name, self.row_index = name, 0

    def check_limits(self, row_count: int, column_count: int = 0, text_length: int = 0) -> None:
        """Raise an error if `row_count` more rows, `column_count` or `text_length` exceed a limit."""
        if (
            self.row_index + row_count > MAX_ROW_COUNT
            or column_count > MAX_COLUMN_COUNT
            or text_length > MAX_TEXT_LENGTH
        ):
            limits_text = (
                f"{MAX_ROW_COUNT:,} rows, {MAX_COLUMN_COUNT:,} columns "
                f"and {MAX_TEXT_LENGTH:,} characters in a cell"
            )
            help_text = "write the output as .csv or .parquet"
            raise make_error(
                "table-too-large", f"a sheet holds at most {limits_text}", help=help_text, location=self.name
            )

    def append_row(self, values: Sequence[Any]) -> None:
        """Write `values` as the next row. None leaves a cell empty."""
        self.check_limits(1)
        for column_index, value in enumerate(values):
            if value is not None:
                self._write_cell(column_index, value)
        self.row_index += 1

    def _write_cell(self, column_index: int, value: Any) -> None:
        if isinstance(value, bool):
            self.sheet.write_boolean(self.row_index, column_index, value)
        elif isinstance(value, float | int) and math.isfinite(value) and _is_exact(value):
            self.sheet.write_number(self.row_index, column_index, _RoundTripFloat(value))
        elif isinstance(value, FormattedNumber):
            self.sheet.write_number(
                self.row_index,
                column_index,
                _RoundTripFloat(value.value),
                self.get_format(value.number_format),
            )
        elif isinstance(value, timedelta):
            day_count = _RoundTripFloat(value / timedelta(days=1))
            self.sheet.write_number(self.row_index, column_index, day_count, self.get_format("[h]:mm:ss"))
        elif isinstance(value, time):
            self.sheet.write_datetime(self.row_index, column_index, value, self.get_format("hh:mm:ss"))
        elif isinstance(value, date) and value.year > 1900:
            has_time = isinstance(value, datetime) and value.time() != time.min
            cell_format = self.get_format("yyyy-mm-dd hh:mm:ss" if has_time else "yyyy-mm-dd")
            self.sheet.write_datetime(self.row_index, column_index, value, cell_format)
        else:
            text = str(value)
            self.check_limits(1, text_length=len(text))
            if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would parse this as markup.
                self.sheet.write_rich_string(self.row_index, column_index, text[:1], text[1:2], text[2:])
            else:
                self.sheet.write_string(self.row_index, column_index, text)


def _is_exact(number: float) -> bool:
    """Return whether a spreadsheet stores `number` exactly. It rounds integers of more than 15 digits."""
    return isinstance(number, float) or abs(number) < 10**MAX_EXACT_DIGITS


def _generate_rows(table: Table, is_first_batch: bool) -> Iterator[Sequence[Any]]:
    column_order, insertion_index = get_column_order(table)
    layout = table.layout
    is_sheet = bool(layout and layout.sheet)

    def convert_non_data_row(non_data_row: NonDataRow) -> tuple[int, Sequence[Any]]:
        values = [
            parse_cell(cell) if is_sheet else cell_syntax.unquote_cell(cell) or None
            for cell in non_data_row.cells
        ]
        is_header = layout and non_data_row.row_number == layout.header_row_number
        added_cells = table.added_columns if is_header else [None] * len(table.added_columns)
        return non_data_row.row_number, [*values[:insertion_index], *added_cells, *values[insertion_index:]]

    if is_first_batch:
        yield from (
            (convert_non_data_row(non_data_row)[1] for non_data_row in layout.leading_rows)
            if layout
            else [column_order]
        )
    indices = {name: index for index, name in enumerate(table.columns_by_name)}
    columns = [_convert_cells(table.columns_by_name[name], layout, indices[name]) for name in column_order]
    data_rows = zip(table.row_numbers, zip(*columns, strict=True), strict=True)
    for _, row in merge(
        data_rows,
        map(convert_non_data_row, layout.interleaved_rows if layout else ()),
        key=lambda item: item[0],
    ):
        yield row


def _convert_cells(column: Column, layout: FileLayout | None, column_index: int) -> list[Any]:
    """Return the sheet values of `column`, which has `column_index` in a source with `layout`."""
    if not column.has_raw_cells:
        return _convert_typed_cells(column)
    if layout and layout.sheet:
        is_duration = column_index in layout.duration_columns
        return [
            parse_cell(cell, column.parser.decimal_mark, is_duration) for cell in column.to_series().to_list()
        ]
    numbers = parse_numbers(column)
    if numbers is None or not numbers.count() or column.parsed_numbers.prefix or column.parsed_numbers.suffix:
        return get_verbatim_text(column, layout).to_list()
    values = numbers.to_list()
    if numbers.dtype.is_integer() and not all(_is_exact(value or 0) for value in values):
        return column.text.to_list()
    if decimal_count := count_decimals(column.text.filter(numbers.is_not_null())):
        number_format = f"{0:.{decimal_count}f}"
        values = [None if value is None else FormattedNumber(value, number_format) for value in values]
    return [
        text if value is None else value for text, value in zip(column.text.to_list(), values, strict=True)
    ]


def _convert_typed_cells(column: Column) -> list[Any]:
    """Return the values of the typed `column`, or its text if a sheet cannot hold them exactly."""
    series = get_typed_series(column)
    dtype = series.dtype
    if dtype.is_float():
        # Through text, so that the Float32 0.1 does not become 0.10000000149011612.
        floats = series if dtype == pl.Float64 else series.cast(pl.String).cast(pl.Float64)
        return floats.fill_nan(None).to_list()
    if dtype.is_decimal():
        digits = series.cast(pl.String).str.replace_all("[-.]", "").str.strip_chars("0")
        if (digits.str.len_bytes() <= MAX_EXACT_DIGITS).all():
            return series.cast(pl.String).cast(pl.Float64).to_list()
    elif dtype in (pl.Datetime, pl.Time, pl.Duration):
        # A sheet has no time zones, and a resolution of one millisecond.
        units_per_millisecond = {"ms": 1, "us": 1_000, "ns": 1_000_000}[getattr(dtype, "time_unit", "ns")]
        if (
            not getattr(dtype, "time_zone", None)
            and (series.to_physical() % units_per_millisecond == 0).all()
        ):
            return series.to_list()
    elif dtype.is_integer() or dtype in (pl.Boolean, pl.Date):
        return series.to_list()
    return format_typed_column(column).to_list()
