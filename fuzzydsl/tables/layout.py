"""The dialect and non-data rows of a file, which are preserved so that the output matches the input."""

from dataclasses import dataclass
from typing import NamedTuple

RawCells = tuple[str | None, ...]


class NonDataRow(NamedTuple):
    """A row such as a title, the header or a total, with its raw cells."""

    row_number: int
    cells: RawCells


@dataclass(frozen=True)
class FileLayout:
    """The dialect of a text file or sheet, and the rows around its data."""

    path: str | None = None
    sheet: str | None = None
    separator: str = ","  # One space means any run of spaces, and two means a run of two or more.
    encoding: str = "utf-8"
    has_bom: bool = False
    newline: str = "\n"
    leading_rows: tuple[NonDataRow, ...] = ()  # Every row before the data, the header included.
    header_row_number: int | None = None
    interleaved_rows: tuple[NonDataRow, ...] = ()  # Rows between and below the data.
    duration_columns: frozenset[int] = frozenset()  # Sheet columns in which 06:00:00 is not a time of day.

    @property
    def is_aligned(self) -> bool:
        """Whether spaces separate the columns. Each cell then includes its leading spaces."""
        return self.separator.startswith(" ")
