"""The `Table` class: named columns with the source location of each cell."""

import logging
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
lazy import polars as pl

from fuzzydsl.arrays import Array, Indices
from fuzzydsl.diagnostics import Diagnostic, FuzzyDSLError, make_error, warn
from fuzzydsl.names import NameIndex, format_count, normalise_name
from fuzzydsl.tables import dates, frames, kinds
from fuzzydsl.tables.cell_errors import describe_invalid_cell, shorten_text
from fuzzydsl.tables.cell_parser import CellParser
from fuzzydsl.tables.cell_syntax import unquote_cell
from fuzzydsl.tables.column import Column, Labels, to_cell_array
from fuzzydsl.tables.kinds import ColumnKind
from fuzzydsl.tables.layout import FileLayout
lazy from fuzzydsl.tables.column_types import convert_column

MAX_REPORTED_CELLS = 5
SEARCHED_ROW_COUNT = 10


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """An immutable table. Rows are indexed from 0, and column names are matched by `NameIndex`."""

    name: str
    columns_by_name: Mapping[str, Column]  # In the order of the source, with added columns last.
    row_numbers: Indices | range  # As in the source file, from 1.
    layout: FileLayout | None = None  # None unless it came from delimited text or a sheet.
    parser: CellParser = field(default_factory=CellParser)
    blank_columns: frozenset[str] = frozenset()  # Unnamed and empty: written, but not in `columns`.
    added_columns: tuple[str, ...] = ()
    source: frames.NativeSource | None = None

    def __len__(self) -> int:
        return len(self.row_numbers)

    def __repr__(self) -> str:
        row_count, column_count = format_count(len(self), "row"), format_count(len(self.columns), "column")
        return f"<Table {self.name}: {row_count}, {column_count}>"

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The column names in order, without `blank_columns`."""
        return tuple(name for name in self.columns_by_name if name not in self.blank_columns)

    @cached_property
    def _name_index(self) -> NameIndex:
        return NameIndex(self.columns)

    @cached_property
    def _kind_cache(self) -> dict[str, ColumnKind]:
        return {}

    def find_column(self, name: str) -> str | None:
        """Return the table's spelling of the column `name`, or None if it has no such column."""
        return self._name_index.find(name)

    def require_columns(self, names: Iterable[str]) -> list[str]:
        """Return the table's spellings of `names`, or raise one error that lists all the missing ones."""
        names = list(names)
        matches = {name: self.find_column(name) for name in names}
        if missing_names := [name for name, match in matches.items() if match is None]:
            raise FuzzyDSLError(*map(self._describe_missing_column, missing_names))
        return [matches[name] or name for name in names]

    def format_location(self, row_index: int, column: str | None = None) -> str:
        """Return the location of `row_index`, or its cell in `column`: "oils.csv, row 7, column `wax`"."""
        location = f"{self.name}, row {self.row_numbers[row_index]}"
        return location if column is None else f"{location}, column `{self.find_column(column) or column}`"

    def get_kind(self, name: str) -> ColumnKind:
        """Return the kind of the column `name`.

        A numeric column with a few invalid cells is still "number", so that `get_numbers` reports them.
        """
        [name] = self.require_columns([name])
        if name not in self._kind_cache:
            self._kind_cache[name] = kinds.infer_kind(self.columns_by_name[name])
        return self._kind_cache[name]

    def is_identifier(self, name: str) -> bool:
        """Return whether the column `name` only identifies rows: a counter, codes or unique names."""
        [name] = self.require_columns([name])
        is_leading = name == self.columns[0] and len(self.columns) > 2
        return kinds.is_identifier(self.columns_by_name[name], self.get_kind(name), name, is_leading)

    def get_numbers(self, name: str) -> Array:
        """Return the column `name` as read-only floats, with NaN for missing values.

        True and false are 1 and 0. An invalid or ambiguous cell raises an error with its location.
        """
        column = self._get_column(name)
        parsed_numbers = column.parsed_numbers
        values = parsed_numbers.values.view()
        if len(parsed_numbers.invalid_indices):
            boolean_texts = column.text.gather(parsed_numbers.invalid_indices).str.to_lowercase()
            if not (np.isnan(values).all() and boolean_texts.is_in(["true", "false"]).all()):
                raise self._make_invalid_cells_error(name, column)
            values = values.copy()
            values[parsed_numbers.invalid_indices] = (boolean_texts == "true").to_numpy()
        if len(parsed_numbers.ambiguous_indices):
            row_index = int(parsed_numbers.ambiguous_indices[0])
            text = column.text[row_index]
            message = f"`{text}` could have a decimal mark or a thousands separator"
            help_text = "name the file's decimal mark with `--set table.decimal=,` or `--set table.decimal=.`"
            raise make_error(
                "ambiguous-number", message, help=help_text, location=self.format_location(row_index, name)
            )
        if suffix := parsed_numbers.ambiguous_magnitude:
            message = f"the suffix `{suffix}` in column `{name}` was read as a magnitude, not as a unit"
            help_text = "if it is a unit, delete it from the cells"
            warn("ambiguous-number", message, help=help_text, location=self.name)
        values.flags.writeable = False
        return values

    def get_labels(self, name: str, declared_labels: Collection[str] = ()) -> Labels:
        """Return the column `name` as an array of strings, with None for missing values.

        If `declared_labels` is not empty, it determines whether a marker such as NA is a label.
        """
        column = self._get_column(name)
        if not declared_labels and column.parser.options.gaps is None:
            self._report_na(name, column)
        return column.get_labels(declared_labels)

    def get_dates(self, name: str) -> NDArray[np.datetime64]:
        """Return the column `name` as datetime64[us], with NaT for missing values.

        A year, quarter or month becomes its first day.
        """
        column = self._get_column(name)
        missing_mask = column.parser.find_missing_cells(column.text)
        texts = column.text.set(missing_mask, None).to_list()
        distinct_texts = [text for text in dict.fromkeys(texts) if text is not None]
        order = column.parser.options.dates or self._infer_date_order(name, distinct_texts, texts)
        timestamps = {text: dates.parse_datetime(text, order) for text in distinct_texts}
        if kinds.has_serial_dates(column):
            timestamps = {
                text: dates.convert_serial_date(day_count)
                for text, day_count in zip(texts, column.parsed_numbers.values, strict=True)
                if text
            }
        if invalid_text := next((text for text in distinct_texts if timestamps[text] is None), None):
            help_text = "write dates as 2024-01-31, months as 2024-01 and quarters as 2024Q1"
            location = self.format_location(texts.index(invalid_text), name)
            raise make_error(
                "not-a-date",
                f"`{shorten_text(invalid_text)}` is not a date",
                help=help_text,
                location=location,
            )

        return pl.Series([*map(timestamps.get, texts)], dtype=pl.Datetime("us")).to_numpy()

    def take(self, rows: ArrayLike | slice) -> Table:
        """Return the `rows` selected by indices, a mask or a slice. They keep their source row numbers."""
        row_indices = self._resolve_indices(rows)
        return replace(
            self,
            columns_by_name={name: column.take(row_indices) for name, column in self.columns_by_name.items()},
            row_numbers=np.asarray(self.row_numbers)[row_indices],
            layout=self.layout and replace(self.layout, interleaved_rows=()),
            source=self.source and self.source.take(row_indices),
        )

    def append_columns(self, columns: Mapping[str, Any]) -> Table:
        """Return a copy with `columns` appended. A name that is in use gets the suffix `_predicted`."""
        columns_by_name, added_names = dict(self.columns_by_name), list(self.added_columns)
        for name, values in columns.items():
            # Outputs may differ from each other by case alone, but not from an input.
            while name in columns_by_name or self._name_index.find(name):
                name += "_predicted"
            cells = to_cell_array(values)
            if cells.shape != (len(self),):
                raise ValueError(f"column {name} has shape {cells.shape}, in a table of {len(self)} rows")
            columns_by_name[name] = Column(cells, name, is_categorical=cells.dtype == bool)
            added_names.append(name)
        return replace(self, columns_by_name=columns_by_name, added_columns=tuple(added_names))

    def replace_cells(self, name: str, rows: ArrayLike, values: Any) -> Table:
        """Return a copy with the numbers or labels `values` in `rows` of the column `name`."""
        [name] = self.require_columns([name])
        column, row_indices = self.columns_by_name[name], self._resolve_indices(rows)
        if not len(row_indices):
            return self
        new_cells = Column(np.broadcast_to(to_cell_array(values), row_indices.shape))
        if new_cells.has_numeric_type and not column.is_categorical:
            column = column.replace_numbers(row_indices, new_cells.parsed_numbers.values)
        else:
            column = column.replace_labels(row_indices, np.asarray(new_cells.data, dtype=object))
        column = replace(column, is_modified=True)
        source = self.source and replace(self.source, modified_columns=self.source.modified_columns | {name})
        return replace(self, columns_by_name={**self.columns_by_name, name: column}, source=source)

    def to_native(self) -> Any:
        """Return the table in the container type of its source, or as a Polars frame for a file."""
        columns = {name: self.columns_by_name[name] for name in self.columns}
        return self.source.build_native(columns) if self.source else self.to_polars()

    def to_polars(self) -> pl.DataFrame:
        """Return the table as a Polars frame, in which text cells get a type wherever that loses nothing."""
        return pl.DataFrame(
            {
                name: convert_column(column, self.layout, index)
                for index, (name, column) in enumerate(self.columns_by_name.items())
                if name not in self.blank_columns
            }
        )

    def _get_column(self, name: str) -> Column:
        return self.columns_by_name[self.require_columns([name])[0]]

    def _resolve_indices(self, rows: ArrayLike | slice) -> Indices:
        index = rows if isinstance(rows, slice) else np.atleast_1d(rows)
        return np.arange(len(self))[index if isinstance(index, slice) or index.size else slice(0)]

    def _infer_date_order(self, name: str, distinct_texts: list[str], texts: list[str | None]) -> str | None:
        """Return the order of day and month under which more cells are valid, or None if it is irrelevant."""
        ambiguous_texts = [text for text in distinct_texts if dates.has_ambiguous_order(text)]
        pairs = [
            (dates.parse_datetime(text, "day_first"), dates.parse_datetime(text, "month_first"))
            for text in ambiguous_texts
        ]
        if day_first_margin := sum(bool(day_first) - bool(month_first) for day_first, month_first in pairs):
            return "day_first" if day_first_margin > 0 else "month_first"
        for order, timestamps in zip(("day_first", "month_first"), zip(*pairs, strict=True), strict=False):
            # The first of each month is much more likely than early January of each year.
            if (
                all(timestamp and timestamp.day == 1 for timestamp in timestamps)
                and len({m.year for m in timestamps}) > 1
            ):
                return order
        for text, (day_first, month_first) in zip(ambiguous_texts, pairs, strict=True):
            if day_first and month_first and day_first != month_first:
                message = f"`{text}` could be {day_first:%Y-%m-%d} or {month_first:%Y-%m-%d}"
                help_text = (
                    "specify the order with `--set table.dates=day_first` or `--set table.dates=month_first`"
                )
                raise make_error(
                    "ambiguous-date",
                    message,
                    help=help_text,
                    location=self.format_location(texts.index(text), name),
                )
        return None

    def _describe_missing_column(self, name: str) -> Diagnostic:
        help_text = self._name_index.suggest(name)
        if self.find_column(f"{name}_1") and self.find_column(f"{name}_2"):
            help_text = f"several columns have that name, and are read as `{name}_1`, `{name}_2`; rename one"
        elif self.layout and self.layout.header_row_number is None:
            help_text = "no row of column names was found; add one, or name it with `--set table.header=1`"
        elif row_number := self._row_numbers_by_text.get(normalise_name(name)):
            help_text = (
                f"it occurs in row {row_number}; "
                f"if that row names the columns, use `--set table.header={row_number}`"
            )
        elif self.layout and len(self.columns) == 1 and _contains_delimited_name(name, self.columns[0]):
            help_text = "the file was read as one column; name its separator, as in `--set table.separator=:`"
        elif (
            self.layout and len(self.layout.leading_rows) > 1 and not (help_text or "").startswith("did you")
        ):
            help_text = (
                f"{help_text}; if the names are not in row {self.layout.header_row_number}, "
                "use `--set table.header=N`"
            )
        return Diagnostic(
            "missing-column", f"the table has no column `{name}`", help=help_text, location=self.name
        )

    @cached_property
    def _row_numbers_by_text(self) -> dict[str, int]:
        """The row number of each text in the first rows, for diagnosing a misdetected header."""
        if self.layout is None:
            return {}
        columns = (
            column.to_series().head(SEARCHED_ROW_COUNT)
            for column in self.columns_by_name.values()
            if column.has_raw_cells
        )
        rows = [*self.layout.leading_rows, *zip(self.row_numbers, zip(*columns, strict=True), strict=False)]
        return {
            normalise_name(unquote_cell(cell)): int(row_number)
            for row_number, cells in reversed(rows)
            for cell in cells
            if row_number != self.layout.header_row_number
        }

    def _report_na(self, name: str, column: Column) -> None:
        """Report, once for each source, how `NA` was read in the label column `name`."""
        marker = next((text for text in column.is_missing_by_marker if text in ("NA", "na")), None)
        if not marker or column.key in self.parser.reported_columns or self.get_kind(name) != "label":
            return
        self.parser.reported_columns.add(column.key)
        is_missing = column.is_missing_by_marker[marker]
        meaning, negation = ("a missing value", "") if is_missing else ("a category", " do not")
        message = f"`{marker}` was read as {meaning}, since other columns{negation} use it for missing values"
        help_text = (
            f"`--set table.gaps={marker}` makes it a missing value, and `--set 'table.gaps=[]'` a category"
        )
        location = self.format_location(column.text.index_of(marker) or 0, name)
        if is_missing:
            logging.getLogger(__name__).info("%s: %s; %s", location, message, help_text)
        else:
            warn("ambiguous-gap", message, help=help_text, location=location)

    def _make_invalid_cells_error(self, name: str, column: Column) -> FuzzyDSLError:
        invalid_indices = column.parsed_numbers.invalid_indices
        is_boolean = (
            column.text.gather(invalid_indices).str.to_lowercase().is_in(["true", "false"]).to_numpy()
        )
        if np.isnan(
            column.parsed_numbers.values
        ).all():  # True and false are valid in a column without numbers.
            invalid_indices = invalid_indices[~is_boolean]
        reported_indices = invalid_indices[
            : MAX_REPORTED_CELLS if self.get_kind(name) == "number" else 1
        ].tolist()
        diagnostics = []
        for row_index in reported_indices:
            message, help_text = describe_invalid_cell(column.text[row_index], column, self.get_kind(name))
            if row_index == reported_indices[-1] and len(invalid_indices) > len(reported_indices):
                message += (
                    f", like {format_count(len(invalid_indices) - len(reported_indices), 'later cell')} "
                    "of this column"
                )
            diagnostics.append(
                Diagnostic(
                    "not-a-number", message, help=help_text, location=self.format_location(row_index, name)
                )
            )
        return FuzzyDSLError(*diagnostics)


def _contains_delimited_name(name: str, header_text: str) -> bool:
    """Return whether `header_text` contains `name` between possible separators, as in `x:y`."""
    return bool(
        re.search(
            rf"(?:^|[^\w\s]){re.escape(normalise_name(name))}(?:$|[^\w\s])", normalise_name(header_text)
        )
    )
