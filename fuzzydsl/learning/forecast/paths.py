"""Multi-step forecast paths of a model and of the baselines."""

from typing import Any, NamedTuple

import numpy as np

from fuzzydsl.arrays import Array, Indices
from fuzzydsl.engine import ExecutionMode
from fuzzydsl.evaluation import DataEvaluator
from fuzzydsl.learning.forecast import series_statistics
from fuzzydsl.learning.forecast.series import SeriesColumn, TimeSeries, find_missing
from fuzzydsl.learning.forecast.time_metadata import get_system_max_lag
from fuzzydsl.names import NameIndex
from fuzzydsl.system import System

#: Longer series are compiled. The mode depends only on the size, so every process gets identical results.
MAX_INTERPRETED_ROWS = 60


class ForecastPath(NamedTuple):
    """The target's forecast `values`, and the future values `assumed` for the other columns."""

    values: Array
    assumed: dict[str, list[Any]]


class RecursiveForecaster:
    """A multi-step forecaster that evaluates `system` on the columns of `series`.

    Where the target is missing, the engine's lags read its own predictions, so one pass over the empty future
    rows is a recursive forecast.
    """

    def __init__(self, system: System, series: TimeSeries) -> None:
        structure, columns = system.structure, NameIndex(series.columns)
        self._system, self._target = system, NameIndex(structure.variables).find(series.target)
        sources = system.evaluator.sources
        self._source_columns = {name: column for name in sources if (column := columns.find(name))}
        self._inputs = {v.name: v for v in system.inputs if v.name in structure.referenced_names}
        self._max_lag = max(get_system_max_lag(system), 1)
        self._needs_full_history = any(
            variable.holds_previous for variable in structure.variables.values()
        ) or any(structure.variables[name].is_concluded and name != self._target for name in sources)

    def __call__(self, series: TimeSeries, season: int) -> ForecastPath:
        """Return the forecast from the end of `series`. Inputs are extrapolated with the length `season`."""
        first_row = max(series.row_count - self._max_lag, 0)
        if self._needs_full_history or np.isnan(series.history[first_row:]).any():
            first_row = 0
        columns, assumed = {}, {}
        for name, column in self._source_columns.items():
            cells = series.columns[column]
            if name in self._inputs:
                cells = _fill_future_values(cells, series.row_count, bool(self._inputs[name].labels), season)
                assumed[column] = [
                    None if cell != cell else cell for cell in cells[series.row_count :].tolist()
                ]
            columns[name] = cells[first_row:]
        mode = (
            ExecutionMode.COMPILED if series.row_count > MAX_INTERPRETED_ROWS else ExecutionMode.INTERPRETED
        )
        predictions = DataEvaluator(self._system.evaluator, 1, mode=mode).evaluate_mapping(columns)[
            self._target
        ]
        values = (
            np.full(series.horizon, predictions)
            if np.ndim(predictions) == 0
            else predictions[-series.horizon :]
        )
        return ForecastPath(
            np.where(np.isfinite(values), np.maximum(values, series.lower_limit), np.nan), assumed
        )


def compute_baseline_paths(history: Array, origins: Indices, horizon: int) -> dict[str, Array]:
    """Return the naive and drift forecasts of `history`, each shaped (len(origins), horizon).

    The value before each of `origins` must be known.
    """
    first_row, last_values = int(np.isfinite(history).argmax()), history[origins - 1, None]
    drift_rates = (last_values - history[first_row]) / np.maximum(origins[:, None] - 1 - first_row, 1)
    lower_limits = np.where(np.fmin.accumulate(history)[origins - 1, None] < 0, -np.inf, 0.0)
    drift = np.maximum(last_values + drift_rates * np.arange(1, horizon + 1), lower_limits)
    return {"naive": np.repeat(last_values, horizon, axis=1), "drift": drift}


def get_actual_paths(history: Array, origins: Indices, horizon: int) -> Array:
    """Return the `horizon` values of `history` from each of `origins`, with NaN past its end."""
    actual: Array = np.concatenate([history, np.full(horizon, np.nan)])[origins[:, None] + np.arange(horizon)]
    return actual


def find_origins(history: Array) -> Indices:
    """Return the row counts of `history` after which a forecast can be made and scored."""
    is_known = np.isfinite(history)
    return np.flatnonzero(is_known[1:] & is_known[:-1] & (np.cumsum(is_known)[:-1] >= 2)) + 1


def _fill_future_values(
    cells: SeriesColumn, row_count: int, is_categorical: bool, season: int
) -> SeriesColumn:
    """Return `cells` with missing values after `row_count` extrapolated. A label repeats its last value."""
    cells, is_missing = cells.copy(), find_missing(cells)
    run_boundaries = np.flatnonzero(np.diff(is_missing[row_count:], prepend=False, append=False)) + row_count
    for start, end in run_boundaries.reshape(-1, 2):
        if is_categorical or cells.dtype == object:
            known_cells = cells[:start][~is_missing[:start]]
            cells[start:end] = known_cells[-1] if len(known_cells) else cells[start]
        else:
            cells[start:end] = series_statistics.extrapolate_series(cells[:start], end - start, season)
    return cells
