"""The number formats, formulas and merged ranges that python-calamine does not report.

openpyxl, xlrd and odfdo supply them. These libraries are several times slower than python-calamine, so each
reads a sheet only if a conservative check of the workbook shows that it may have something to report.
"""

import io
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import product
from typing import Any
from xml.etree import ElementTree
from zipfile import ZipFile

lazy import odfdo
lazy import openpyxl
lazy import xlrd

type CellIndex = tuple[int, int]  # Row and column, from 0.
type CellRange = tuple[CellIndex, CellIndex]  # Inclusive.

# Built-in formats 9 and 10 are percentages (ECMA-376 part 1, section 18.8.30).
BUILTIN_PERCENT_FORMATS = {"9": "0%", "10": "0.00%"}
ODS_MARKERS = (b"percentage", b"-spanned", b"formula", b"time-value")
# Quoted text, bracketed colours and conditions, and escaped or padding characters.
FORMAT_LITERALS = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].')


@dataclass
class SheetMetadata:
    """Cell properties of one sheet. `number_formats` holds results of `normalise_number_format`."""

    number_formats: dict[CellIndex, str] = field(default_factory=dict)
    uncalculated_formulas: list[CellIndex] = field(default_factory=list)
    corrected_values: dict[CellIndex, Any] = field(default_factory=dict)  # ODS errors and durations.
    merged_ranges: list[CellRange] = field(default_factory=list)


@lru_cache(maxsize=1024)
def normalise_number_format(format_code: str) -> str | None:
    """Return `0%` for a percent format, `format_code` for zero padding such as `00000`, and else None."""
    if "%" in FORMAT_LITERALS.sub("", format_code):
        return "0%"
    return format_code if re.fullmatch("0{2,30}", format_code) else None


def read_xlsx_metadata(data: bytes, sheet_name: str, rows: list[list[Any]]) -> SheetMetadata:
    """Return the metadata of an .xlsx or .xlsm sheet whose stored values are `rows`."""
    metadata = SheetMetadata()
    with ZipFile(io.BytesIO(data)) as archive:
        # XlsxWriter stores 0 for every formula, and sets this flag to have the values replaced on loading.
        needs_recalculation = b'fullCalcOnLoad="1"' in archive.read("xl/workbook.xml")
        if not _may_have_xlsx_metadata(archive, needs_recalculation):
            return metadata

    formula_values = {}
    with warnings.catch_warnings(action="ignore"):  # About features that openpyxl would drop on saving.
        sheet = openpyxl.load_workbook(io.BytesIO(data), read_only=True, keep_links=False)[sheet_name]
        sheet.reset_dimensions()  # Some writers declare a smaller range than they use.
        for row_index, cells in enumerate(sheet.rows):
            stored_values = rows[row_index] if row_index < len(rows) else []
            for column_index, cell in enumerate(cells):
                if cell.value is None or cell.data_type not in ("n", "f"):
                    continue
                if cell.data_type == "f":
                    value = stored_values[column_index] if column_index < len(stored_values) else None
                    formula_values[row_index, column_index] = value
                if cell.has_style and (number_format := normalise_number_format(cell.number_format)):
                    metadata.number_formats[row_index, column_index] = number_format
    has_placeholders = needs_recalculation and all(value in (0, None) for value in formula_values.values())
    metadata.uncalculated_formulas = [
        index for index, value in formula_values.items() if value is None or has_placeholders
    ]
    return metadata


def _may_have_xlsx_metadata(archive: ZipFile, needs_recalculation: bool) -> bool:
    """Return False only if no format is a percentage or zero-padded and every cell element has a value."""
    for path in archive.namelist():
        if path.endswith("styles.xml"):
            styles = ElementTree.fromstring(archive.read(path))
            codes = BUILTIN_PERCENT_FORMATS | {
                element.get("numFmtId", ""): element.get("formatCode", "")
                for element in styles.iterfind("{*}numFmts/*")
            }
            format_ids = {element.get("numFmtId", "") for element in styles.iterfind("{*}cellXfs/*")}
            if any(normalise_number_format(codes.get(format_id, "")) for format_id in format_ids):
                return True
        elif is_worksheet_path(path):
            content = archive.read(path)
            value_count = content.count(b"</v></c>") + content.count(b"</is></c>")
            if b"<sheetData" not in content or value_count != content.count(b"</c>") or b"<v></v>" in content:
                return True
            if needs_recalculation and b"</f><v>0</v>" in content:
                return True
    return False


def is_worksheet_path(path: str) -> bool:
    """Return whether `path`, in an .xlsx archive, is the XML of a worksheet."""
    return path.startswith("xl/worksheets/") and path.endswith(".xml")


def read_xls_metadata(data: bytes, sheet_name: str) -> SheetMetadata:
    """Return the number formats of an .xls sheet. In this format every formula has a stored value."""

    metadata = SheetMetadata()
    with xlrd.open_workbook(
        file_contents=data, formatting_info=True, on_demand=True, ragged_rows=True, logfile=io.StringIO()
    ) as book:
        formats = {
            style.xf_index: normalise_number_format(book.format_map[style.format_key].format_str or "")
            for style in book.xf_list
            if not style.is_style
        }
        if any(formats.values()):
            sheet = book.sheet_by_name(sheet_name)
            for row_index in range(sheet.nrows):
                for column_index in range(sheet.row_len(row_index)):
                    if number_format := formats.get(sheet.cell_xf_index(row_index, column_index)):
                        metadata.number_formats[row_index, column_index] = number_format
    return metadata


def read_ods_metadata(data: bytes, sheet_name: str, rows: list[list[Any]]) -> SheetMetadata:
    """Return the metadata of an .ods sheet whose stored values are `rows`."""
    metadata = SheetMetadata()
    with ZipFile(io.BytesIO(data)) as archive:
        content = archive.read("content.xml")
    if not any(marker in content for marker in ODS_MARKERS):
        return metadata

    [table] = (table for table in odfdo.Document(io.BytesIO(data)).body.tables if table.name == sheet_name)
    row_count, column_count = len(rows), len(rows[0]) if rows else 0
    for row_indices, row in _index_elements(table.get_elements("descendant::table:table-row"), row_count):
        cells = row.get_elements("table:table-cell|table:covered-table-cell")
        for column_indices, cell in _index_elements(cells, column_count):
            indices, value_type = product(row_indices, column_indices), cell.type
            if cell.formula and (text := cell.inner_text.strip()).startswith(("#", "Err:")):
                metadata.corrected_values.update(dict.fromkeys(indices, text))
            elif cell.formula and value_type is None and not cell.children:
                metadata.uncalculated_formulas.extend(indices)
            elif value_type == "time" and isinstance(rows[row_indices.start][column_indices.start], str):
                # python-calamine leaves a duration of a day or more as ISO 8601 text.
                metadata.corrected_values.update(dict.fromkeys(indices, cell.value))
            elif value_type == "percentage":
                metadata.number_formats.update(dict.fromkeys(indices, "0%"))
            column_span, row_span = cell.span_area()
            if column_span > 1 or row_span > 1:
                top, left = row_indices.start, column_indices.start
                bottom, right = top + max(row_span, 1) - 1, left + max(column_span, 1) - 1
                metadata.merged_ranges.append(((top, left), (bottom, right)))
    return metadata


def _index_elements(elements: list[Any], used_count: int) -> Iterator[tuple[range, Any]]:
    """Yield each ODS row or cell with the indices that it covers. Repetitions stop at `used_count`."""
    start = 0
    for element in elements:
        stop = start + (element.repeated or 1)
        yield range(start, max(start + 1, min(stop, used_count))), element
        start = stop
