"""Finding the headers that recur in concatenated files and paginated reports, with their titles and units."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from fuzzydsl.arrays import Indices
from fuzzydsl.tables import cell_syntax
from fuzzydsl.tables.header import HeaderInfo, TextRow, is_quantity
from fuzzydsl.tables.layout import RawCells

SEARCHED_COLUMN_COUNT = 8
SEARCHED_NAME_COUNT = 60


def normalise_row(cells: RawCells) -> TextRow:
    """Return `cells` in a form that ignores case, quotes, spacing and trailing empty cells."""
    row = [" ".join(cell_syntax.unquote_cell(cell).lower().split()) for cell in cells]
    while row and not row[-1]:
        row.pop()
    return row


class RepeatedHeaders:
    """A matcher for the header, titles and units that `header_info` locates in a file's `top_rows`."""

    def __init__(self, top_rows: Sequence[RawCells], header_info: HeaderInfo) -> None:
        self.has_numeric_columns = bool(header_info.quantity_columns)
        self.names: TextRow = []
        self.titles: list[TextRow] = []
        self.units: TextRow | None = None
        if header_info.header_index is not None:
            self.names = normalise_row(top_rows[header_info.header_index])
            self.titles = [
                row for cells in top_rows[: header_info.header_index] if (row := normalise_row(cells))
            ]
            self.units = (
                normalise_row(top_rows[header_info.data_start - 1])
                if header_info.data_start > header_info.header_index + 1
                else None
            )

    def find_candidates(self, cells: pl.DataFrame) -> Indices:
        """Return the indices of the rows of `cells` whose first named columns all hold column names."""
        indices = np.arange(len(cells))
        # Default names such as 0, 1, 2 are also a likely row of data.
        if all(len(name) < 3 and name.isdigit() for name in self.names if name):
            return indices[:0]
        named_indices = [index for index, name in enumerate(self.names[: cells.width]) if name]
        words = (
            self.names[index].removeprefix("# ").split()[0] for index in named_indices[:SEARCHED_NAME_COUNT]
        )
        prefixes = "|".join(pl.escape_regex(re.split('"', word)[0][:20]) for word in words)
        pattern = f'^[{cell_syntax.PADDING}"#]*(?i:{prefixes})'
        for index in named_indices[:SEARCHED_COLUMN_COUNT]:
            if len(indices):
                series = cells.to_series(index)
                series = series if len(indices) == len(series) else series.gather(indices)
                indices = indices[series.str.contains(pattern).fill_null(False).to_numpy()]
        return indices

    def is_reordered(self, row: TextRow) -> bool:
        """Return whether the normalised `row` has the header's names in a different order."""
        has_distinct_names = len(set(self.names)) == len(self.names)
        return has_distinct_names and row != self.names and sorted(row) == sorted(self.names)

    def is_title(self, row: TextRow, distance: int, is_short: bool) -> bool:
        """Return whether the normalised `row`, `distance` non-empty rows above a repeated header, is a title.

        It is if it resembles the row at that distance above the first header, or if it is a single text in
        a row that `is_short` of cells.
        """
        texts = [text for text in row if text]
        is_single_text = len(texts) == 1 and not is_quantity(texts[0])
        if distance > len(self.titles):
            return is_single_text and is_short
        title = self.titles[-distance]
        if is_single_text and (len(self.names) > 1 or self.has_numeric_columns):
            return is_short or sum(map(bool, title)) == 1
        is_same_key = row[0] == title[0] or (
            not is_quantity(row[0]) and _mask_digits(row) == _mask_digits(title)
        )
        return is_same_key or (is_short and not is_quantity(row[0]) and len(title) < len(self.names))


def _mask_digits(row: TextRow) -> TextRow:
    return [re.sub(r"\d+", "0", text) for text in row]
