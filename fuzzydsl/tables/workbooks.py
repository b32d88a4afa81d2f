"""Reading a sheet of an Excel or OpenDocument workbook."""

import io
import zipfile
from datetime import timedelta
from string import ascii_uppercase, digits
from typing import IO, Any
from xml.etree import ElementTree

import numpy as np
import polars as pl
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum
lazy from xlsxwriter.utility import xl_rowcol_to_cell

from fuzzydsl.diagnostics import FuzzyDSLError, make_error, warn
from fuzzydsl.files import format_size
from fuzzydsl.names import NameIndex, format_count, format_name_list
from fuzzydsl.tables import sheet_metadata
from fuzzydsl.tables.cell_parser import CellParser
from fuzzydsl.tables.header import SAMPLED_ROW_COUNT, HeaderInfo, detect_header
from fuzzydsl.tables.layout import FileLayout
from fuzzydsl.tables.options import TableOptions
from fuzzydsl.tables.rows import RowBatch
from fuzzydsl.tables.sheet_cells import FormattedNumber, format_cells
from fuzzydsl.tables.sheet_metadata import CellIndex, CellRange, SheetMetadata
from fuzzydsl.tables.table import Table
from fuzzydsl.tables.table_builder import TableBuilder

MAX_UNPACKED_BYTES = 1_000_000_000
MAX_CELL_COUNT = 100_000_000
FORMAT_BY_PART = {"xl/workbook.xml": "xlsx", "xl/workbook.bin": "xlsb", "content.xml": "ods"}

type SheetRows = list[list[Any]]


def read_workbook(data: bytes, name: str, options: TableOptions) -> Table:
    """Return the table in the sheet of the workbook `data` that `options` selects. Errors refer to `name`."""
    try:
        file_format = _inspect_archive(data, name) if data.startswith(b"PK") else "xls"
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheet = _choose_sheet(book, name, options, load_merged_cells=file_format != "ods")
    except CalamineError, zipfile.BadZipFile, ElementTree.ParseError:
        message = "this is not a workbook that can be read: it may be damaged, or have a password"
        raise make_error(
            "damaged-table", message, help="save it again as .xlsx or .csv", location=name
        ) from None
    location = f"{name}, sheet `{sheet.name}`" if len(book.sheet_names) > 1 else name
    values = _read_values(sheet)
    metadata = _read_metadata(data, file_format, sheet, values, location)
    _check_formulas(metadata.uncalculated_formulas, location)
    _apply_metadata(values, metadata)

    decimal_mark, sample_size = options.decimal or ".", SAMPLED_ROW_COUNT + (options.header or 0)
    first_column = sheet.start[1] if sheet.start else 0
    sample = _format_rows(values[:sample_size], decimal_mark, first_column).rows()
    header_info = detect_header(sample, options.header, location)
    _fill_merged_ranges(values, metadata.merged_ranges, header_info)
    cells = _format_rows(values, decimal_mark, first_column)
    row_numbers = np.arange(header_info.data_start, len(cells)) + 1
    batch = RowBatch(
        cells[header_info.data_start :], row_numbers, np.full(len(row_numbers), cells.width), is_last=True
    )
    columns = enumerate([*zip(*values, strict=True)][first_column:])
    duration_columns = frozenset(index for index, column in columns if timedelta in map(type, column))
    layout = FileLayout(name, sheet.name, duration_columns=duration_columns)
    return TableBuilder(
        location, cells.head(sample_size).rows(), header_info, CellParser(options, ",")
    ).build_table(batch, layout)


def _inspect_archive(data: bytes, name: str) -> str:
    """Return the format of the zipped workbook `data`, after checking its size limits.

    A small file can unpack to gigabytes, or span a billion empty cells that would all be allocated.
    """
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
            message = f"the workbook unpacks to more than the limit of {format_size(MAX_UNPACKED_BYTES)}"
            raise make_error("table-too-large", message, help="save the sheet as .csv", location=name)
        paths = archive.namelist()
        for path in filter(sheet_metadata.is_worksheet_path, paths):
            with archive.open(path) as file:
                last_cell = _read_last_cell(file)
            if _count_cells(last_cell) > MAX_CELL_COUNT:
                message = f"a sheet spans more than the limit of {MAX_CELL_COUNT:,} cells"
                help_text = f"delete the unused rows and columns up to {last_cell}"
                raise make_error("table-too-large", message, help=help_text, location=name)
    return next((file_format for path, file_format in FORMAT_BY_PART.items() if path in paths), "xlsx")


def _read_last_cell(worksheet: IO[bytes]) -> str:
    """Return the last cell of the range that the XML in `worksheet` declares, or "" if it declares none."""
    for _, element in ElementTree.iterparse(worksheet, events=["start"]):
        if element.tag.endswith(("dimension", "sheetData")):
            return element.get("ref", "").rpartition(":")[2]
    return ""


def _count_cells(last_cell: str) -> int:
    """Return the number of cells from A1 to `last_cell`."""
    letters = last_cell.rstrip(digits)
    column_count = sum(
        (ascii_uppercase.find(letter) + 1) * 26**power for power, letter in enumerate(letters[::-1][:3])
    )
    return column_count * int(last_cell[len(letters) :][:9] or 0)


def _choose_sheet(
    book: CalamineWorkbook, name: str, options: TableOptions, load_merged_cells: bool
) -> CalamineSheet:
    """Return the sheet that `options` requests, or else the only one that looks like a table of data."""

    def load_sheet(sheet_name: str) -> CalamineSheet:
        return book.get_sheet_by_name(sheet_name, load_merged_cells=load_merged_cells)

    sheet_names = book.sheet_names
    if options.sheet is not None:
        requested = str(options.sheet)
        if match := NameIndex(sheet_names).find(requested):
            return load_sheet(match)
        if requested.isdecimal() and 1 <= int(requested) <= len(sheet_names):
            return load_sheet(sheet_names[int(requested) - 1])
        help_text = NameIndex(sheet_names).suggest(requested)
        raise make_error(
            "missing-sheet", f"the workbook has no sheet `{requested}`", help=help_text, location=name
        )
    best_score, best_sheet, best_names = 1, None, list[str]()
    for entry in book.sheets_metadata if len(sheet_names) > 1 else []:
        if entry.visible == SheetVisibleEnum.Visible and entry.typ == SheetTypeEnum.WorkSheet:
            sheet = load_sheet(entry.name)
            if (score := _score_sheet(sheet)) >= best_score:
                best_names = [*best_names, entry.name] if score == best_score else [entry.name]
                best_score, best_sheet = score, sheet
    if len(best_names) > 1:
        help_text = f"choose one, as in `--set 'table.sheet={best_names[0]}'`"
        message = f"the sheets {format_name_list(best_names)} all hold tables"
        raise make_error("ambiguous-sheet", message, help=help_text, location=name)
    return best_sheet or book.get_sheet_by_index(0, load_merged_cells=load_merged_cells)


def _score_sheet(sheet: CalamineSheet) -> int:
    """Return from 0 for an empty `sheet` to 3 for one with a header, several columns and numbers."""
    values = sheet.to_python(nrows=SAMPLED_ROW_COUNT, preserve_errors=True, empty_as_none=True)
    try:
        header_info = detect_header(_format_rows(values, ".").rows(), None, sheet.name)
    except FuzzyDSLError:
        return 0
    return (
        1 + (sheet.width > 1) + (bool(header_info.quantity_columns) and header_info.header_index is not None)
    )


def _read_values(sheet: CalamineSheet) -> SheetRows:
    return sheet.to_python(skip_empty_area=False, preserve_errors=True, empty_as_none=True)


def _read_metadata(
    data: bytes, file_format: str, sheet: CalamineSheet, values: SheetRows, location: str
) -> SheetMetadata:
    try:
        match file_format:
            case "ods":
                return sheet_metadata.read_ods_metadata(data, sheet.name, values)
            case "xls":
                metadata = sheet_metadata.read_xls_metadata(data, sheet.name)
            case "xlsx":
                metadata = sheet_metadata.read_xlsx_metadata(data, sheet.name, values)
            case _:
                message = "number formats of .xlsb files are not read, so a cell that displays 10% is 0.1"
                warn("unread-formats", message, "if it has percentages, save it as .xlsx", location)
                metadata = SheetMetadata()
    except (
        Exception
    ) as exception:  # These libraries raise built-in exceptions of many types on invalid files.
        message = "the number formats and formulas of the workbook cannot be read"
        raise make_error(
            "damaged-table", message, help="save it again as .xlsx or .csv", location=location
        ) from exception
    metadata.merged_ranges = sheet.merged_cell_ranges
    return metadata


def _check_formulas(uncalculated_formulas: list[CellIndex], location: str) -> None:
    if uncalculated_formulas:
        reference = xl_rowcol_to_cell(*uncalculated_formulas[0])
        message = f"the formula in cell {reference} has no stored value"
        if other_count := len(uncalculated_formulas) - 1:
            message += f", like {format_count(other_count, 'later formula')}"
        help_text = "open the workbook in a spreadsheet program, recalculate it and save it"
        raise make_error(
            "uncalculated-formula", message, help=help_text, location=f"{location}, cell {reference}"
        )


def _apply_metadata(values: SheetRows, metadata: SheetMetadata) -> None:
    """Add the number formats and corrected values of `metadata` to `values`, in place."""
    row_count, column_count = len(values), len(values[0]) if values else 0
    for (row_index, column_index), number_format in metadata.number_formats.items():
        value = (
            values[row_index][column_index] if row_index < row_count and column_index < column_count else None
        )
        if value is None or type(value) not in (int, float):
            continue
        if number_format == "0%" or (value >= 0 and value.is_integer()):
            values[row_index][column_index] = FormattedNumber(value, number_format)
    for (row_index, column_index), value in metadata.corrected_values.items():
        if row_index < row_count and column_index < column_count:
            values[row_index][column_index] = value


def _fill_merged_ranges(values: SheetRows, merged_ranges: list[CellRange], header_info: HeaderInfo) -> None:
    """Copy the value of each merged range to its other data cells in `values`, in place.

    A range above the data only supplies a column name. Notes that span the table are left unchanged, and
    so are unnamed columns, which only widen their left neighbour.
    """
    header = None if header_info.header_index is None else values[header_info.header_index]
    for (top, left), (bottom, right) in sorted(merged_ranges):
        if top >= len(values) or left >= len(values[top]) or (value := values[top][left]) is None:
            continue
        if top < header_info.data_start:
            if header and top < (header_info.header_index or 0) <= bottom:
                header[left] = value
        elif left == right or values[top].count(None) < len(values[top]) - 1:
            for column_index in range(left, min(right + 1, len(values[top]))):
                if column_index == left or header is None or header[column_index] is not None:
                    for row in values[top : bottom + 1]:
                        row[column_index] = value


def _format_rows(values: SheetRows, decimal_mark: str, first_column: int = 0) -> pl.DataFrame:
    columns = [*zip(*values, strict=True)][first_column:]
    return pl.DataFrame(
        {str(index): format_cells(column, decimal_mark) for index, column in enumerate(columns)}
    )
