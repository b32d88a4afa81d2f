"""The order in which rules that read earlier rows, as with `lag`, must run over a table."""

from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from fuzzydsl.arrays import Indices
from fuzzydsl.diagnostics import Diagnostic, FuzzyDSLError
from fuzzydsl.names import format_name_list
from fuzzydsl.tables.table import Table
from fuzzydsl.tables.time.calendars import is_evenly_spaced
from fuzzydsl.tables.time.detection import add_index_columns, detect_time_columns, find_decreasing_column
from fuzzydsl.tables.time.index import list_directions
from fuzzydsl.tables.time.parsing import parse_time

#: Parsing every timestamp costs more than evaluating the rules, so a table whose first and last rows of this
#: number are in order is taken to be in order.
END_ROW_COUNT = 1000


class RowOrder(NamedTuple):
    """The chronological order of a table's rows, and the diagnostics from determining it."""

    #: The row indices from earliest to latest, or None to keep the table's order.
    indices: Indices | None = None
    diagnostics: tuple[Diagnostic, ...] = ()
    #: The time columns that determined the order, if any did.
    columns: tuple[str, ...] = ()

    def apply(self, table: Table) -> Table:
        """Return `table` in this order."""
        return table if self.indices is None else table.take(self.indices)


def find_stated_columns(table: Table, names: object) -> list[str]:
    """Return the comma-separated `names`, as in a rule file's `ABOUT time`, if `table` has them all."""
    text = str(names or "")
    columns = [
        table.find_column(name.strip()) for name in ([text] if table.find_column(text) else text.split(","))
    ]
    return [*filter(None, columns)] if text and all(columns) else []


def find_row_order(table: Table, stated_names: object, excluded: Collection[str] = ()) -> RowOrder:
    """Return the chronological order of `table` by the columns `stated_names`, or else by detected ones.

    Unlike `sort_by_time`, it accepts absent or duplicate periods. A detected time reorders rows only if it
    never increases or is evenly spaced, because other dates, such as birth dates, need not be the rows' time.
    """
    if len(table) > 2 * END_ROW_COUNT:
        end_rows = table.take(np.r_[:END_ROW_COUNT, -END_ROW_COUNT:0])
        with suppress(FuzzyDSLError):
            if (
                order := find_row_order(end_rows, stated_names, excluded)
            ).indices is None and not order.diagnostics:
                return order
    table = add_index_columns(table, str(stated_names).split(","))
    columns = find_stated_columns(table, stated_names)
    is_detected = not columns
    if not (columns := columns or detect_time_columns(table, excluded)):
        column = find_decreasing_column(table, excluded)
        return (
            _warn_of_file_order(table, f"`{column}` decreases and may be the time") if column else RowOrder()
        )
    try:
        ticks = parse_time(table, columns).ticks
    except FuzzyDSLError:
        if -1 in (directions := list_directions(table, columns[0])):
            raise
        return (
            RowOrder()
            if directions == {1}
            else _warn_of_file_order(table, f"{format_name_list(columns)} may be the time")
        )
    steps = np.diff(ticks)
    if (steps >= 0).all():
        return RowOrder(columns=tuple(columns))
    if (steps <= 0).all():
        indices = np.arange(len(table))[::-1]
    elif is_evenly_spaced(ticks) or (not is_detected and len(np.unique(ticks)) == len(ticks)):
        indices = np.argsort(ticks)
    else:
        return _warn_of_file_order(table, f"they are not sorted by {format_name_list(columns)}")
    message = f"the rows were evaluated in the time order of {format_name_list(columns)}"
    return RowOrder(indices, (Diagnostic("sorted", message, severity="note"),), tuple(columns))


def _warn_of_file_order(table: Table, reason: str) -> RowOrder:
    message = f"the rows were taken in file order, oldest first, although {reason}"
    help_text = 'sort the rows oldest first, or name the time in the rule file with `ABOUT time = "COLUMN"`'
    return RowOrder(
        None, (Diagnostic("file-order", message, help=help_text, location=table.name, severity="warning"),)
    )
