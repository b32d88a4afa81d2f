"""Sorting a table by time, and naming its periods and those that follow."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from operator import itemgetter
from typing import Any

import numpy as np

from fuzzydsl.diagnostics import Diagnostic, FuzzyDSLError, make_error
from fuzzydsl.names import format_count, format_name_list
from fuzzydsl.tables import dates
from fuzzydsl.tables.table import Table
from fuzzydsl.tables.time.calendars import Calendar, NumberCalendar, ParsedTime, Ticks
from fuzzydsl.tables.time.detection import detect_time_columns, find_decreasing_column
from fuzzydsl.tables.time.parsing import parse_time

MAX_REPORTED_ERRORS = 5


@dataclass(frozen=True, eq=False)
class TimeIndex:
    """The periods of a sorted table. Rows past its end continue from the last tick by `step`."""

    time: ParsedTime
    #: The table's time columns. Without any, the periods are row numbers from 1.
    columns: tuple[str, ...] = ()
    step: int = 1
    #: The cells of a single time column, which are the labels of the table's own rows.
    source_labels: Sequence[str] = ()
    #: Detected time columns that have invalid cells, and so were not used.
    unparsed_columns: tuple[str, ...] = ()

    @cached_property
    def is_regular(self) -> bool:
        """Whether all rows are `step` ticks apart."""
        return bool((np.diff(self.time.ticks) == self.step).all())

    @cached_property
    def season_length(self) -> int | None:
        """The number of periods in the calendar's shortest cycle: 1 if it has none, or None if unknown."""
        cycles = self.time.calendar.cycles
        if cycles is None or not self.is_regular:
            return None
        return next(
            (cycle // self.step for cycle in cycles if cycle % self.step == 0 and cycle > self.step), 1
        )

    def get_names(self, rows: range) -> tuple[str, ...]:
        """Return the canonical names of the periods of `rows`, which do not depend on the spelling."""
        return tuple(map(self.time.calendar.get_name, self._get_ticks(rows)))

    def format_labels(self, rows: range) -> tuple[str, ...]:
        """Return the periods of `rows` as strings in the input's spelling."""
        labels = tuple(self.source_labels[rows.start : rows.stop])
        return labels + tuple(map(self.time.format_label, self._get_ticks(rows[len(labels) :])))

    def format_cells(self, rows: range) -> dict[str, list[Any]]:
        """Return the time columns for `rows`, or a column `period` of row numbers."""
        cells = [self.time.format_cells(tick) for tick in self._get_ticks(rows)]
        return {column: [row[i] for row in cells] for i, column in enumerate(self.time.formatters)}

    def _get_ticks(self, rows: range) -> Iterable[int]:
        ticks, last_row = self.time.ticks, len(self.time.ticks) - 1
        return (int(ticks[min(row, last_row)]) + self.step * max(row - last_row, 0) for row in rows)


def sort_by_time(
    table: Table, columns: Sequence[str], diagnostics: list[Diagnostic], excluded: Collection[str] = ()
) -> tuple[Table, TimeIndex]:
    """Return `table` from its earliest row to its latest, and its time index. Appends to `diagnostics`.

    `columns` must be evenly spaced. If it is empty the time is detected, and uneven steps are only a warning.
    Numeric columns in `excluded`, such as a target, are not considered.
    """
    is_detected = not columns
    columns = table.require_columns(columns) or detect_time_columns(table, excluded)
    if not columns:
        if column := find_decreasing_column(table, excluded):
            message = f"`{column}` decreases from row to row, so the newest row may be the first"
            help_text = (
                f"use `--time {column}` or reverse the rows; if it is no time, use `--ignore {column}`"
            )
            raise make_error("decreasing-time", message, help=help_text, location=table.name)
        message = "no time column was found, so the rows were taken in file order, oldest first"
        diagnostics.append(
            Diagnostic("file-order", message, help="name the time with `--time`", severity="note")
        )
        return table, _make_row_index(table)
    try:
        parsed = parse_time(table, columns)
    except FuzzyDSLError as exception:
        if not is_detected or list_directions(table, columns[0]) != {1}:
            raise
        cause = exception.diagnostics[0]
        message = f"{cause.message}, so the rows were taken in file order, as evenly spaced"
        diagnostics.append(replace(cause, message=message, severity="warning"))
        return table, replace(_make_row_index(table), unparsed_columns=tuple(columns))
    is_sorted = not (np.diff(parsed.ticks) < 0).any()
    if not is_sorted:
        order = np.argsort(parsed.ticks, kind="stable")
        table, parsed = table.take(order), replace(parsed, ticks=parsed.ticks[order])
    step = _infer_step(table, parsed)
    if len(irregular_indices := np.flatnonzero(np.diff(parsed.ticks) != step)):
        step_errors = [
            _describe_irregular_step(table, parsed.calendar, parsed.ticks, row_index, step)
            for row_index in irregular_indices[:MAX_REPORTED_ERRORS]
        ]
        if not is_detected:
            raise _combine_errors(step_errors, len(irregular_indices))
        message = f"{step_errors[0].message}, so the rows were taken as evenly spaced"
        diagnostics.append(replace(step_errors[0], message=message, help=None, severity="warning"))
    if not is_sorted:
        diagnostics.append(Diagnostic("sorted", "the rows were put in time order", severity="note"))
    if is_detected:
        diagnostics.append(
            Diagnostic("time", f"the time was taken from {format_name_list(columns)}", severity="note")
        )
    diagnostics += parsed.diagnostics
    has_labels = len(columns) == 1 and parsed.has_readable_cells
    return table, TimeIndex(
        parsed, tuple(columns), step, table.get_labels(columns[0]).tolist() if has_labels else ()
    )


def _make_row_index(table: Table) -> TimeIndex:
    formatters = {"period": itemgetter("number")}
    return TimeIndex(ParsedTime(NumberCalendar(), np.arange(1, len(table) + 1), formatters, False))


def list_directions(table: Table, column: str) -> set[int]:
    """Return the direction of the valid dates in `column` under each possible order of day and month.

    1 is ascending, -1 is descending and 0 is neither.
    """
    texts = table.columns_by_name[column].text.drop_nulls().to_list()
    orders = ("day_first", "month_first")
    timestamps_by_order = [
        [timestamp for text in texts if (timestamp := dates.parse_datetime(text, order))] for order in orders
    ]
    valid_count = max(map(len, timestamps_by_order))
    return {
        (timestamps == sorted(timestamps)) - (timestamps == sorted(timestamps, reverse=True))
        for timestamps in timestamps_by_order
        if len(timestamps) == valid_count
    }


def _infer_step(table: Table, parsed: ParsedTime) -> int:
    """Return the usual step between the sorted ticks. Raises `duplicate-period` if any are equal."""
    differences = np.diff(parsed.ticks)
    if len(duplicate_indices := np.flatnonzero(differences == 0)):
        help_text = "keep one row for each period, or name every time column, as in `--time year,quarter`"
        duplicates = [
            Diagnostic(
                "duplicate-period",
                f"the period {parsed.calendar.get_name(int(parsed.ticks[row_index]))} is a duplicate of row "
                f"{table.row_numbers[row_index]}",
                help=help_text,
                location=table.format_location(row_index + 1),
            )
            for row_index in duplicate_indices[:MAX_REPORTED_ERRORS]
        ]
        raise _combine_errors(duplicates, len(duplicate_indices))
    if not len(differences):
        return 1
    steps, counts = np.unique(differences, return_counts=True)
    if counts.max() > len(differences) / 2:
        return int(steps[counts.argmax()])
    return int(np.sort(differences)[(len(differences) - 1) // 2] if (steps % steps[0]).any() else steps[0])


def _describe_irregular_step(
    table: Table, calendar: Calendar, ticks: Ticks, row_index: int, step: int
) -> Diagnostic:
    before, after = int(ticks[row_index]), int(ticks[row_index + 1])
    help_text = "add a row for each period, with empty cells for what is unknown"
    if (after - before) % step:
        message = (
            f"the step from {calendar.get_name(before)} to {calendar.get_name(after)} is not the usual one"
        )
        help_text = "correct the time, or leave out `--time` to take the rows as evenly spaced"
    elif after - before == 2 * step:
        message = f"the period {calendar.get_name(before + step)} is missing"
    else:
        first, last = calendar.get_name(before + step), calendar.get_name(after - step)
        message = f"the periods from {first} to {last} are missing"
    return Diagnostic(
        "missing-period", message, help=help_text, location=table.format_location(row_index + 1)
    )


def _combine_errors(reported: list[Diagnostic], total_count: int) -> FuzzyDSLError:
    if total_count > len(reported):
        message = f"the same holds in {format_count(total_count - len(reported), 'later row')}"
        reported = [*reported, Diagnostic(reported[0].code, message)]
    return FuzzyDSLError(*reported)
