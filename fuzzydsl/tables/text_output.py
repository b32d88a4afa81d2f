"""Encoding tables as delimited text, in the dialect of their source."""

import io
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from fuzzydsl.diagnostics import make_error
from fuzzydsl.tables import cell_syntax
from fuzzydsl.tables.column import Column
from fuzzydsl.tables.export import format_typed_column, include_index
from fuzzydsl.tables.layout import FileLayout, NonDataRow, RawCells
from fuzzydsl.tables.table import Table

FORMULA_START = r"^[\s\x00-\x1f]*[=+\-@]"
# Signs alone, and one signed number, amount or duration: a spreadsheet has nothing to compute in them.
SIGNED_CONSTANT = (
    rf"^ *(?:[+-]+|[+-](?:inf|\p{{Sc}}?[0-9.,: ]+(?:[eE][+-]?[0-9]+)?\s?(?:{cell_syntax.UNITS})?)) *$"
)


def escape_formulas(texts: pl.Series) -> pl.Series:
    """Return `texts` with an apostrophe before each one that a spreadsheet would evaluate as a formula."""
    is_formula = texts.str.contains(FORMULA_START).fill_null(False)
    if not is_formula.any():
        return texts
    return ("'" + texts).zip_with(is_formula & ~texts.str.contains(SIGNED_CONSTANT).fill_null(True), texts)


def encode_tables(tables: Iterable[Table], name: str, is_for_display: bool = False) -> Iterator[bytes]:
    """Yield the successive `tables` as chunks of the delimited file `name`.

    If `is_for_display`, the text is UTF-8 with LF line endings and no byte-order mark.
    """
    encoding = None  # Undetermined until a chunk is not ASCII.
    for batch_index, table in enumerate(map(include_index, tables)):
        dialect = _select_dialect(table, name)
        if is_for_display:
            dialect = replace(dialect, encoding="utf-8", has_bom=False, newline="\n")
        for data in _DelimitedEncoder(table, dialect).encode_chunks(is_first_batch=batch_index == 0):
            yield _transcode_bytes(data, encoding or dialect.encoding, name)
            encoding = encoding or (None if data.isascii() else dialect.encoding)


def _transcode_bytes(data: bytes, encoding: str, name: str) -> bytes:
    try:
        return data if encoding == "utf-8" else data.decode().encode(encoding)
    except UnicodeEncodeError as exception:
        text = exception.object[exception.start : exception.end][:40]
        message = f"`{text}` cannot be written in {encoding}, the encoding of the input"
        help_text = "save the input as UTF-8, or write the output as .xlsx"
        raise make_error("unwritable-text", message, help=help_text, location=name) from None


def get_column_order(table: Table) -> tuple[list[str], int]:
    """Return the output order of the columns of `table`, and the index of the first added column.

    Added columns precede any trailing blank columns.
    """
    source_names = [name for name in table.columns_by_name if name not in table.added_columns]
    insertion_index = max(
        (
            column_number
            for column_number, name in enumerate(source_names, 1)
            if name not in table.blank_columns
        ),
        default=0,
    )
    return [
        *source_names[:insertion_index],
        *table.added_columns,
        *source_names[insertion_index:],
    ], insertion_index


def _select_dialect(table: Table, name: str) -> FileLayout:
    """Return the layout of `table`, with another separator if the suffix of `name` implies one."""
    layout = table.layout or FileLayout()
    suffix, source_suffix = (os.path.splitext(path or "")[1].lower() for path in (name, layout.path))
    if suffix in (".tsv", ".tab") and suffix != source_suffix:
        return replace(layout, separator="\t")
    if suffix == ".csv" and suffix != source_suffix and layout.separator.isspace():
        return replace(layout, separator=";" if table.parser.decimal_mark == "," else ",")
    return layout


class _DelimitedEncoder:
    """An encoder of one `table` as UTF-8 text in `dialect`."""

    def __init__(self, table: Table, dialect: FileLayout) -> None:
        self.table, self.dialect = table, dialect
        self.column_order, self.insertion_index = get_column_order(table)
        self.is_from_sheet = bool(table.layout and table.layout.sheet)
        self.is_same_dialect = bool(
            table.layout and not self.is_from_sheet and table.layout.separator == dialect.separator
        )

    def encode_chunks(self, is_first_batch: bool) -> Iterator[bytes]:
        """Yield the encoded rows, preceded by the header and other leading rows if `is_first_batch`."""
        if is_first_batch:
            yield ("\ufeff" * self.dialect.has_bom + "".join(self._format_leading_rows())).encode()
        columns = [
            self._format_cells(self.table.columns_by_name[name], column_index)
            for column_index, name in enumerate(self.column_order)
        ]
        frame = pl.DataFrame({str(column_index): cells for column_index, cells in enumerate(columns)})
        if self.dialect.is_aligned:
            frame = frame.select(pl.concat_str(pl.all()))
        elif frame.width == 1:  # An empty line would be skipped on reading.
            frame = frame.select(pl.all().cast(pl.String).replace("", None).fill_null('""'))
        interleaved_rows = self.dialect.interleaved_rows
        split_indices = (
            np.searchsorted(
                self.table.row_numbers, [non_data_row.row_number for non_data_row in interleaved_rows]
            ).tolist()
            if interleaved_rows
            else []
        )
        for start, stop, non_data_row in zip(
            [0, *split_indices], [*split_indices, len(frame)], [*interleaved_rows, None], strict=True
        ):
            if stop > start:
                yield self._encode_rows(frame[start:stop])
            if non_data_row:
                yield self._format_non_data_row(non_data_row).encode()

    def _format_leading_rows(self) -> Iterator[str]:
        if self.table.layout is None:
            yield self._format_line(self._format_column_names(self.column_order))
        for non_data_row in self.dialect.leading_rows:
            if self.is_same_dialect or not cell_syntax.unquote_cell(non_data_row.cells[0]).lower().startswith(
                "sep="
            ):
                yield self._format_non_data_row(non_data_row)

    def _format_non_data_row(self, non_data_row: NonDataRow) -> str:
        cells = non_data_row.cells
        if not self.is_same_dialect:
            texts = pl.Series([cell_syntax.unquote_cell(cell) or None for cell in cells], dtype=pl.String)
            texts = escape_formulas(texts) if self.is_from_sheet else texts
            cells = tuple(cell_syntax.quote_cells(texts, self.dialect.separator))
        if non_data_row.row_number == self.dialect.header_row_number:
            if self.is_same_dialect and cells[0] is None:  # Row names, which have no header cell.
                return self._format_line(
                    (
                        *cells[1 : self.insertion_index],
                        *self._format_column_names(self.table.added_columns),
                        *cells[self.insertion_index :],
                    )
                )
            return self._format_line(
                (
                    *cells[: self.insertion_index],
                    *self._format_column_names(self.table.added_columns),
                    *cells[self.insertion_index :],
                )
            )
        if len(cells) >= max(2, self.insertion_index) and not self.dialect.is_aligned:
            cells = (
                *cells[: self.insertion_index],
                *[None] * len(self.table.added_columns),
                *cells[self.insertion_index :],
            )
        return self._format_line(cells)

    def _format_column_names(self, names: Iterable[str]) -> RawCells:
        cells = cell_syntax.quote_cells(
            escape_formulas(pl.Series(list(names), dtype=pl.String)), self.dialect.separator
        )
        return tuple(f"  {cell}" if self.dialect.is_aligned else cell for cell in cells)

    def _format_line(self, cells: RawCells) -> str:
        separator = "" if self.dialect.is_aligned else self.dialect.separator
        return separator.join(cell or "" for cell in cells) + self.dialect.newline

    def _format_cells(self, column: Column, column_index: int) -> pl.Series:
        separator, decimal_mark = self.dialect.separator, self.table.parser.decimal_mark
        if column.has_raw_cells and self.is_same_dialect:
            cells = column.to_series()
        elif column.has_raw_cells and self.table.layout and self.table.layout.is_aligned:
            cells = cell_syntax.quote_cells(column.text, separator)
        elif column.has_raw_cells:
            texts = column.format_texts(decimal_mark)
            cells = cell_syntax.quote_cells(
                escape_formulas(texts) if self.is_from_sheet else texts, separator
            )
        elif column.has_numeric_type and decimal_mark != separator:
            cells = format_typed_column(column, decimal_mark)
        else:
            cells = cell_syntax.quote_cells(
                escape_formulas(format_typed_column(column, decimal_mark)), separator
            )
        if not self.dialect.is_aligned:
            return cells
        cells = cells.fill_null("NA")
        return cells.zip_with(cells.str.contains(r"^[ \t]"), "  " + cells) if column_index else cells

    def _encode_rows(self, frame: pl.DataFrame) -> bytes:
        buffer = io.BytesIO()
        separator, newline = self.dialect.separator[0], self.dialect.newline
        frame.write_csv(
            buffer, include_header=False, separator=separator, line_terminator=newline, quote_style="never"
        )
        return buffer.getvalue()
