"""A batch of rows of a text file or a sheet, before the data is separated from the rest."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from fuzzydsl.arrays import Indices, Mask
from fuzzydsl.tables import cell_syntax

EMPTY_CELL = f'^[{cell_syntax.PADDING}]*(?:" *"[{cell_syntax.PADDING}]*)?$'


class RowBatch(NamedTuple):
    """Rows of raw cells, with their row numbers in the file and their cell counts before padding."""

    cells: pl.DataFrame
    row_numbers: Indices
    cell_counts: Indices
    is_last: bool

    @staticmethod
    def concatenate(batches: Sequence[RowBatch]) -> RowBatch:
        """Return the consecutive `batches` as one."""
        cells, row_numbers, cell_counts, is_last = zip(*batches, strict=True)
        return RowBatch(
            pl.concat(cells), np.concatenate(row_numbers), np.concatenate(cell_counts), is_last[-1]
        )

    def slice_rows(self, indices: slice) -> RowBatch:
        """Return the rows at `indices`, as a batch that is not the last."""
        return RowBatch(
            self.cells[indices], self.row_numbers[indices], self.cell_counts[indices], is_last=False
        )

    def get_texts(self, index: int) -> list[str]:
        """Return the cells of row `index` without padding and quotes."""
        return [cell_syntax.unquote_cell(cell) for cell in self.cells.row(int(index))]

    def find_empty_rows(self) -> Indices:
        """Return the indices of the rows whose cells are all empty."""
        indices = np.arange(len(self.cells))
        for series in reversed(self.cells.get_columns()):
            if len(indices):
                cells = series if len(indices) == len(series) else series.gather(indices)
                indices = indices[find_empty_cells(cells)]
        if self.cells.width == 1:  # In a single column, `""` is how a missing value is written.
            is_quoted = self.cells.to_series().gather(indices).str.contains('"').fill_null(False)
            indices = indices[~is_quoted.to_numpy()]
        return indices


def find_empty_cells(cells: pl.Series) -> Mask:
    """Return which of `cells` hold only padding and quotes."""
    return cells.str.contains(EMPTY_CELL).fill_null(True).to_numpy()
