"""A table as columns of history and future rows. Earlier origins come only from `TimeSeries.truncate`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fuzzydsl.arrays import Array
from fuzzydsl.diagnostics import Diagnostic, FuzzyDSLError, make_error
from fuzzydsl.learning.data.dataset import Dataset
from fuzzydsl.names import NameIndex, format_count
from fuzzydsl.tables import Table
from fuzzydsl.tables.time import TimeIndex, parse_time

MIN_HISTORY_VALUES = 4
MAX_HORIZON = 10_000

#: Floats with NaN for missing values, or labels with None.
SeriesColumn = NDArray[Any]


@dataclass(frozen=True, eq=False)
class TimeSeries:
    """The `target` and the other columns of a forecast, in time order."""

    target: str
    #: Each has `row_count` history rows, then `horizon` rows that are missing unless the column is `assumed`.
    columns: Mapping[str, SeriesColumn]
    row_count: int
    horizon: int
    #: The columns whose future values are given.
    assumed: tuple[str, ...]
    #: The season length that the calendar implies: 1 for no season, or None if it is unknown.
    season: int | None

    @property
    def history(self) -> Array:
        """The target's values before the origin."""
        return self.columns[self.target][: self.row_count]

    @property
    def lower_limit(self) -> float:
        """The lower limit of forecasts and bounds: 0 if the target has never been negative."""
        return -np.inf if (self.history < 0).any() else 0.0

    @property
    def history_columns(self) -> dict[str, SeriesColumn]:
        """The values of every column before the origin."""
        return {name: column[: self.row_count] for name, column in self.columns.items()}

    def truncate(self, row_count: int) -> Self:
        """Return the series at the origin after `row_count` rows. Only assumed columns keep later values."""
        columns = {
            name: column[: row_count + self.horizon]
            if name in self.assumed
            else pad_with_missing(column[:row_count], self.horizon)
            for name, column in self.columns.items()
        }
        return replace(self, columns=columns, row_count=int(row_count))


def read_series(
    dataset: Dataset,
    time_index: TimeIndex,
    target: str,
    other_columns: Sequence[str],
    scenario: Table | None,
    horizon: int | None,
) -> TimeSeries:
    """Return the series of `target` and `other_columns` in `dataset`, whose periods are `time_index`.

    Rows after the target's last value are the future, and their cells are assumed like those of `scenario`.
    `horizon` defaults to the length of the scenario, or else to the number of future rows, at least 1.
    """
    table, history = dataset.table, _read_target(dataset, target)
    row_count = int(np.flatnonzero(np.isfinite(history))[-1]) + 1
    if horizon is not None and not 1 <= horizon <= MAX_HORIZON:
        raise make_error("bad-horizon", f"the horizon cannot be {horizon}", help=f"use 1 to {MAX_HORIZON:,}")
    if scenario is not None:
        scenario = _align_scenario(scenario, time_index, row_count, horizon)
    horizon = horizon or (len(scenario) if scenario is not None else max(len(table) - row_count, 1))
    columns = {
        name: _read_column(dataset, name, table.get_kind(name) == "label")
        for name in [*other_columns, target]
    }
    columns = {
        name: pad_with_missing(cells, horizon)[: row_count + horizon] for name, cells in columns.items()
    }
    if scenario is not None:
        for scenario_name, name in _match_scenario_columns(scenario, table, time_index, target).items():
            if name in columns:
                scenario_cells = _read_column(
                    dataset.with_table(scenario), scenario_name, columns[name].dtype == object
                )
                columns[name][row_count:] = np.where(
                    find_missing(scenario_cells), columns[name][row_count:], scenario_cells
                )
    assumed = tuple(name for name, cells in columns.items() if not find_missing(cells[row_count:]).all())
    return TimeSeries(target, columns, row_count, horizon, assumed, time_index.season_length)


def find_missing(cells: SeriesColumn) -> NDArray[np.bool_]:
    """Return a mask of the missing values in `cells`."""
    return (
        np.array([cell is None for cell in cells], dtype=bool) if cells.dtype == object else np.isnan(cells)
    )


def pad_with_missing(cells: SeriesColumn, count: int) -> SeriesColumn:
    """Return `cells` followed by `count` missing values."""
    return np.concatenate([cells, np.full(count, None if cells.dtype == object else np.nan)])


def _read_column(dataset: Dataset, name: str, as_labels: bool) -> SeriesColumn:
    return dataset.table.get_labels(name) if as_labels else dataset.read_numbers(name)


def _read_target(dataset: Dataset, name: str) -> Array:
    table, values = dataset.table, dataset.read_numbers(name)
    if (value_count := int(np.isfinite(values).sum())) < MIN_HISTORY_VALUES:
        message = (
            f"`{name}` has {format_count(value_count, 'value')}, "
            f"and a forecast needs at least {MIN_HISTORY_VALUES}"
        )
        raise make_error("too-few-rows", message, help="add earlier periods", location=table.name)
    if np.isfinite(np.diff(values)).sum() < MIN_HISTORY_VALUES - 1:
        message = f"`{name}` has too few values in consecutive periods"
        raise make_error(
            "too-few-rows",
            message,
            help="fill in its missing values, or use longer periods",
            location=table.name,
        )
    return values


def _align_scenario(scenario: Table, time_index: TimeIndex, row_count: int, horizon: int | None) -> Table:
    """Return the row of `scenario` for each future period, matched by its time columns or else by index."""
    row_indices: list[int | None] = list(range(len(scenario)))
    if time_index.columns and all(map(scenario.find_column, time_index.columns)):
        row_indices = _match_scenario_rows(scenario, time_index, range(row_count, row_count + len(scenario)))
    last_step = max((step for step, row in enumerate(row_indices) if row is not None), default=0)
    covered_count = [*row_indices, None].index(None)
    if covered_count < (horizon or last_step + 1):
        [period] = time_index.format_labels(range(row_count + covered_count, row_count + covered_count + 1))
        message = (
            f"the scenario has no row for {period if time_index.columns else f'step {covered_count + 1}'}"
        )
        help_text = "give it a row for each period that is forecast, or shorten the horizon"
        raise make_error("short-scenario", message, help=help_text, location=scenario.name)
    return scenario.take(np.array(row_indices[: horizon or covered_count]))


def _match_scenario_rows(scenario: Table, time_index: TimeIndex, future: range) -> list[int | None]:
    """Return the row of `scenario` for each `future` period, by its cells or else by its canonical name."""
    columns = scenario.require_columns(time_index.columns)
    parsed = parse_time(scenario, columns)
    rows_by_name: dict[str, int] = {}
    for row, name in enumerate(map(parsed.calendar.get_name, parsed.ticks.tolist())):
        if rows_by_name.setdefault(_trim_zeros(name), row) != row:
            message = f"the period {name} is a duplicate"
            raise make_error(
                "duplicate-period",
                message,
                help="keep one row for it",
                location=scenario.format_location(row),
            )
    # A few rows may not show their calendar: 202101 is a month or a week.
    rows_by_cells = {
        cells: row for row, cells in enumerate(zip(*map(scenario.get_labels, columns), strict=True))
    }
    future_cells = zip(*time_index.format_cells(future).values(), strict=True)
    return [
        rows_by_cells.get(tuple(map(str, cells)), rows_by_name.get(_trim_zeros(name)))
        for cells, name in zip(future_cells, time_index.get_names(future), strict=True)
    ]


def _trim_zeros(name: str) -> str:
    """Return the period `name` without trailing time components that are zero."""
    return re.sub(r"(?: 00)?(?::00)*(?:\.0+)?$", "", name)


def _match_scenario_columns(
    scenario: Table, table: Table, time_index: TimeIndex, target: str
) -> dict[str, str]:
    """Map each non-empty column of `scenario`, other than the time, to its name in `table`."""
    table_names, diagnostics = {}, list[Diagnostic]()
    for scenario_name in scenario.columns:
        name = table.find_column(scenario_name)
        if scenario.get_kind(scenario_name) == "empty" or name in time_index.columns:
            continue
        if name is None:
            message, help_text = (
                f"{table.name} has no column `{scenario_name}`",
                NameIndex(table.columns).suggest(scenario_name),
            )
            diagnostics.append(Diagnostic("unknown-column", message, help=help_text, location=scenario.name))
        elif name == target:
            message = f"`{scenario_name}` is the target, so a scenario cannot assume it"
            diagnostics.append(
                Diagnostic("bad-scenario", message, help="remove its column", location=scenario.name)
            )
        else:
            table_names[scenario_name] = name
    if diagnostics:
        raise FuzzyDSLError(*diagnostics)
    return table_names
