"""Splitting blocks of delimited text into columns of raw cells."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np
import polars as pl

from fuzzydsl.arrays import Indices
from fuzzydsl.diagnostics import FuzzyDSLError, make_error
from fuzzydsl.tables.layout import RawCells
from fuzzydsl.tables.repeated_headers import normalise_row
from fuzzydsl.tables.rows import EMPTY_CELL, RowBatch
from fuzzydsl.tables.separators import SPACE_SEPARATORS, get_terminators, make_token_pattern

MAX_ROW_LENGTH = 16_000_000
MAX_PADDING_CELLS = 10_000_000
DIALECT_HELP = "specify the layout with `--set table.separator=...` or `--set table.header=N`"


@dataclass(frozen=True)
class RowSplitter:
    """The splitter of the file `name`. `template_row` is a complete row, used to align short rows."""

    name: str
    separator: str
    template_row: RawCells
    title_count: int = 0  # The number of non-empty rows above the header.

    @property
    def column_count(self) -> int:
        """The number of cells in a complete row."""
        return len(self.template_row)

    def split_blocks(self, blocks: Iterable[tuple[str, bool]], first_row_number: int) -> Iterator[RowBatch]:
        """Yield a batch for each (text, is_last) in `blocks`, with rows numbered from `first_row_number`.

        A quoted cell may continue into the next block.
        """
        partial_row = ""
        for block, is_last in blocks:
            text, partial_row = partial_row + block, ""
            if (cells := self._split_plain(text)) is not None:
                row_count = len(cells)
                yield RowBatch(
                    cells,
                    np.arange(row_count) + first_row_number,
                    np.full(row_count, self.column_count),
                    is_last,
                )
            else:
                raw_cells, row_ends, partial_row = self._tokenise(text, first_row_number, is_last)
                row_count = len(row_ends)
                yield self._build_batch(raw_cells, row_ends, first_row_number, is_last)
            first_row_number += row_count

    def _split_plain(self, text: str) -> pl.DataFrame | None:
        """Split `text` with the Polars CSV reader, or return None if it has quotes or ragged rows.

        That reader is the fastest, but it drops quotes and silently pads short rows.
        """
        if (
            self.separator in SPACE_SEPARATORS
            or '"' in text
            or not text.endswith("\n")
            or self.column_count == 1
        ):
            return None
        data = text.encode()
        byte_values = np.frombuffer(data, np.uint8)
        is_line_end = byte_values == ord("\n")
        if np.count_nonzero(byte_values == ord(self.separator)) != np.count_nonzero(is_line_end) * (
            self.column_count - 1
        ):
            return None
        if b"\r" in data and np.any((byte_values[:-1] == ord("\r")) & ~is_line_end[1:]):
            return None
        schema = {str(column_index): pl.String for column_index in range(self.column_count)}
        with suppress(pl.exceptions.PolarsError):
            return pl.read_csv(
                data, has_header=False, separator=self.separator, quote_char=None, schema=schema
            )
        return None

    def _tokenise(self, text: str, first_row_number: int, is_last: bool) -> tuple[pl.Series, Indices, str]:
        """Return the raw cells of `text`, each complete row's end index, and an incomplete row's text."""
        tokens = pl.Series([text]).str.extract_all(make_token_pattern(self.separator))[0]
        row_ends = np.flatnonzero((tokens.str.ends_with("\n") | tokens.str.ends_with("\r")).to_numpy()) + 1
        partial_row = ""
        if (unclosed_index := _find_unclosed_quote(tokens)) is not None:
            row_ends = row_ends[row_ends <= unclosed_index]
            partial_row = tokens[int(row_ends.max(initial=0)) :].str.join("")[0]
            if is_last or len(partial_row) > MAX_ROW_LENGTH:
                message = "a quote is opened and never closed"
                help_text = 'close it, or write a quote inside a cell twice, as in "5"" pipe"'
                raise self._make_row_error(
                    "unclosed-quote", message, help_text, first_row_number + len(row_ends)
                )
        return tokens.str.strip_chars_end(get_terminators(self.separator)), row_ends, partial_row

    def _build_batch(
        self, raw_cells: pl.Series, row_ends: Indices, first_row_number: int, is_last: bool
    ) -> RowBatch:
        """Distribute `raw_cells` to columns, omitting empty lines and padding short rows with null."""
        cell_counts = np.diff(row_ends, prepend=0)
        non_empty_indices = np.flatnonzero(
            (cell_counts > 1) | (raw_cells.gather(row_ends - 1) != "").to_numpy()
        )
        row_starts, cell_counts, row_numbers = (
            (row_ends - cell_counts)[non_empty_indices],
            cell_counts[non_empty_indices],
            non_empty_indices + first_row_number,
        )
        if len(non_empty_indices) * self.column_count > MAX_PADDING_CELLS + 10 * len(raw_cells):
            message = f"most rows have far fewer cells than the table's {self.column_count:,} columns"
            raise self._make_row_error("ragged-row", message, DIALECT_HELP, row_numbers[cell_counts.argmin()])
        repaired_cells: list[str | None] = []
        for row_index in self._find_ragged_rows(raw_cells, row_starts, cell_counts).tolist():
            next_rows = (
                tuple(raw_cells.slice(row_starts[index], cell_counts[index]))
                for index in range(row_index + 1, min(row_index + 1 + self.title_count, len(row_starts)))
            )
            cells = self._repair_ragged_row(
                raw_cells.slice(row_starts[row_index], cell_counts[row_index]).to_list(),
                row_numbers[row_index],
                next_rows,
            )
            row_starts[row_index], cell_counts[row_index] = len(raw_cells) + len(repaired_cells), len(cells)
            repaired_cells += cells
        all_cells = pl.concat([raw_cells, pl.Series([*repaired_cells, None], dtype=pl.String)], rechunk=True)
        columns = {
            str(column_index): all_cells.gather(
                np.where(column_index < cell_counts, row_starts + column_index, len(all_cells) - 1)
            )
            for column_index in range(self.column_count)
        }
        return RowBatch(pl.DataFrame(columns), row_numbers, cell_counts, is_last)

    def _find_ragged_rows(self, raw_cells: pl.Series, row_starts: Indices, cell_counts: Indices) -> Indices:
        """Return the indices of rows with content past the last column, and of short aligned rows."""
        is_aligned = self.separator in SPACE_SEPARATORS
        if not np.any(cell_counts != self.column_count if is_aligned else cell_counts > self.column_count):
            return row_starts[:0]
        cumulative_filled_counts = np.concatenate(
            [[0], np.cumsum(~raw_cells.str.contains(EMPTY_CELL).to_numpy())]
        )
        regular_cell_counts = np.where(
            is_aligned & (cell_counts < self.column_count), 0, np.minimum(cell_counts, self.column_count)
        )
        return np.flatnonzero(
            cumulative_filled_counts[row_starts + cell_counts]
            > cumulative_filled_counts[row_starts + regular_cell_counts]
        )

    def _repair_ragged_row(
        self, cells: list[str], row_number: int, next_rows: Iterable[RawCells]
    ) -> list[str | None]:
        """Return the irregular row `cells` fitted to the columns, or joined if it is a note or a title.

        It is a title if one of `next_rows` repeats the header.
        """
        is_aligned = self.separator in SPACE_SEPARATORS
        if re.match(r"\s*#(?:\s|$)|(?:Source|Note)s?:", cells[0]) or (
            normalise_row(self.template_row) in map(normalise_row, next_rows)
        ):
            return [("" if is_aligned else self.separator).join(cells)]
        if len(cells) < self.column_count and (aligned_cells := self._align_cells(cells)):
            return aligned_cells
        if is_aligned:
            help_text = "write NA in empty cells, and put quotes around text that has spaces"
        else:
            help_text = f"put quotes around a cell that holds `{self.separator}`"
        message = f"this row has {len(cells)} cells, but the table has {self.column_count} columns"
        raise self._make_row_error("ragged-row", message, f"{help_text}; or {DIALECT_HELP}", row_number)

    def _align_cells(self, cells: list[str]) -> list[str | None] | None:
        """Assign each of a short row's `cells` to the one column that it overlaps, or return None."""
        aligned_cells: list[str | None] = [None] * self.column_count
        column_spans = _compute_spans(self.template_row)
        for cell, (start, end) in zip(cells, _compute_spans(tuple(cells)), strict=True):
            overlapping_indices = [
                column_index
                for column_index, (left, right) in enumerate(column_spans)
                if start < right and left < end
            ]
            if len(overlapping_indices) != 1 or aligned_cells[overlapping_indices[0]] is not None:
                return None
            aligned_cells[overlapping_indices[0]] = cell
        # Single spaces carry no alignment, so they do not determine which cell is missing.
        return aligned_cells if any("  " in (cell or "") for cell in (*cells, *self.template_row)) else None

    def _make_row_error(self, code: str, message: str, help_text: str, row_number: int) -> FuzzyDSLError:
        return make_error(code, message, help=help_text, location=f"{self.name}, row {row_number}")


def _find_unclosed_quote(tokens: pl.Series) -> int | None:
    """Return the index of the first of `tokens` that starts with a quote and has an odd number of them."""
    indices = tokens.str.contains(r'^[ \t]*"[^"]*(?:"[^"]*"[^"]*)*$').arg_true()
    return indices[0] if len(indices) else None


def _compute_spans(cells: RawCells) -> list[tuple[int, int]]:
    """Return the start and end offset of each of the aligned `cells` in its line."""
    texts = [cell or "" for cell in cells]
    boundaries = pairwise(accumulate(map(len, texts), initial=0))
    return [(end - len(text.lstrip()), end) for text, (_, end) in zip(texts, boundaries, strict=True)]
