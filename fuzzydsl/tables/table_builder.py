"""Building tables from the row batches of a text file or a sheet."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from fuzzydsl.arrays import Indices, Mask
from fuzzydsl.diagnostics import FuzzyDSLWarning
from fuzzydsl.names import format_count
from fuzzydsl.tables import cell_syntax
from fuzzydsl.tables.amounts import parse_amount
from fuzzydsl.tables.cell_parser import CellParser
from fuzzydsl.tables.column import Column
from fuzzydsl.tables.frames import deduplicate_names
from fuzzydsl.tables.header import SAMPLED_COLUMN_COUNT, HeaderInfo
from fuzzydsl.tables.layout import FileLayout, NonDataRow, RawCells
from fuzzydsl.tables.row_filter import RowFilter
from fuzzydsl.tables.rows import RowBatch, find_empty_cells
from fuzzydsl.tables.table import Table

SUMMED_COLUMN_COUNT = 8


class TableBuilder:
    """A converter of successive row batches of the file `name` to tables with the same columns.

    `top_rows` are the first rows of the file, and `header_info` locates the header in them. All the tables
    share `parser`.
    """

    def __init__(
        self, name: str, top_rows: Sequence[RawCells], header_info: HeaderInfo, parser: CellParser
    ) -> None:
        self.name, self.top_rows, self.header_info, self.parser = name, top_rows, header_info, parser
        self.column_names: list[str] = []
        self.blank_columns: frozenset[str] = frozenset()
        self.row_filter = RowFilter(name, top_rows, header_info, parser.options)
        self.summed_names: list[str] = []

    def build_table(self, batch: RowBatch, layout: FileLayout) -> Table:
        """Return the data rows of `batch` as a table, with the other rows added to its `layout`."""
        selection = self.row_filter.classify_rows(batch)
        is_first_batch = not self.column_names
        columns = self._build_columns(batch, selection.is_data, is_first_batch)
        # The columns cache their numbers, so they are built again only if a row of sums is found.
        summed_columns = [columns[name].parsed_numbers.values for name in self.summed_names]
        if self.row_filter.exclude_sum_rows(selection, summed_columns):
            columns = self._build_columns(batch, selection.is_data, is_first_batch)
        self.row_filter.report_skipped_rows(selection)
        leading_rows = tuple(
            NonDataRow(row_number, cells)
            for row_number, cells in enumerate(self.top_rows[: self.header_info.data_start], 1)
        )
        header_row_number = (
            None if self.header_info.header_index is None else self.header_info.header_index + 1
        )
        layout = replace(
            layout,
            leading_rows=leading_rows,
            header_row_number=header_row_number,
            interleaved_rows=selection.collect_non_data_rows(),
        )
        table = Table(
            self.name, columns, batch.row_numbers[selection.is_data], layout, self.parser, self.blank_columns
        )
        self._warn_of_short_rows(table, batch.cell_counts[selection.is_data])
        return table

    def _build_columns(self, batch: RowBatch, is_data: Mask, is_first_batch: bool) -> dict[str, Column]:
        cells = batch.cells if is_data.all() else batch.cells.filter(is_data)
        if not self.column_names:
            self._assign_column_names(cells)
            self.summed_names = self._select_summed_names(cells) if self.parser.options.footer else []
        columns = {
            name: Column(series, name, self.parser)
            for name, series in zip(self.column_names, cells, strict=True)
        }
        if is_first_batch:
            self.parser.sample_columns = list(columns.values())
        return columns

    def _select_summed_names(self, cells: pl.DataFrame) -> list[str]:
        """Return the names of the first numeric columns of `cells`, in which a row of sums is recognised."""
        names = [
            name
            for name, series in zip(self.column_names[:SAMPLED_COLUMN_COUNT], cells, strict=False)
            if any(parse_amount(cell_syntax.unquote_cell(cell)) for cell in series.head(10))
        ]
        return names[:SUMMED_COLUMN_COUNT]

    def _assign_column_names(self, cells: pl.DataFrame) -> None:
        if self.header_info.header_index is None:
            header_names = [""] * cells.width
        else:
            header_names = [
                " ".join(cell_syntax.unquote_cell(cell).split())
                for cell in self.top_rows[self.header_info.header_index]
            ]
            header_names[0] = re.sub(r"^# (?!of )", "", header_names[0])
            header_names += [""] * (cells.width - len(header_names))
        blank_mask = [
            not name and find_empty_cells(series).all()
            for name, series in zip(header_names, cells, strict=True)
        ]
        default_pattern = "x{0}" if self.header_info.header_index is None else "column_{1}"
        names = (name or default_pattern.format(index, index + 1) for index, name in enumerate(header_names))
        self.column_names = deduplicate_names(names)
        self.blank_columns = frozenset(
            name for name, is_blank in zip(self.column_names, blank_mask, strict=True) if is_blank
        )

    def _warn_of_short_rows(self, table: Table, cell_counts: Indices) -> None:
        column_count = max(
            (
                column_number
                for column_number, name in enumerate(self.column_names, 1)
                if name not in self.blank_columns
            ),
            default=0,
        )
        if len(short_indices := np.flatnonzero(cell_counts < column_count)):
            other_rows_text = (
                f", like {format_count(len(short_indices) - 1, 'later row')}"
                if len(short_indices) > 1
                else ""
            )
            count_text = f"{cell_counts[short_indices[0]]} of the {column_count} cells{other_rows_text}"
            message = (
                f"{table.format_location(short_indices[0])} has only {count_text}; "
                "the last ones are missing values"
            )
            warnings.warn(message, FuzzyDSLWarning, stacklevel=2)
