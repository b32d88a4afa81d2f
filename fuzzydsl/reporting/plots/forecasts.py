"""Plot a forecast after its history, and a backtest against the actual values."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from fuzzydsl.learning.forecast.results import ForecastResult
from fuzzydsl.reporting.plots import heatmaps, style

#: The plotted history is this multiple of the horizon, and at least `MIN_HISTORY_PERIODS` periods.
HISTORY_HORIZON_RATIO, MIN_HISTORY_PERIODS = 6, 40
#: The number of periods that are plotted before a backtest's first origin.
BACKTEST_CONTEXT_PERIODS = 8


def plot_forecast(ax: Axes, forecast: ForecastResult) -> Axes:
    """Draw the history, values and interval of `forecast` on `ax`."""
    last_index = len(forecast.history) - 1
    history_indices = np.arange(
        max(0, last_index - max(MIN_HISTORY_PERIODS, HISTORY_HORIZON_RATIO * len(forecast.values))),
        last_index + 1,
    )
    forecast_indices = last_index + np.arange(len(forecast.values) + 1)
    # The forecast starts at the last observation, so that even a single step has a line and a band.
    values, lower, upper = (
        np.append(forecast.history[-1], series)
        for series in (forecast.values, forecast.lower, forecast.upper)
    )
    (history_line,) = ax.plot(
        history_indices,
        forecast.history[history_indices],
        color=style.TEXT_COLOUR,
        marker=style.select_marker(history_indices),
        markersize=3,
    )
    band = ax.fill_between(forecast_indices, lower, upper, color=style.BLUE, alpha=0.18, linewidth=0)
    (line,) = ax.plot(
        forecast_indices,
        values,
        color=style.BLUE,
        linewidth=2,
        marker=style.select_marker(forecast_indices),
        markersize=4,
    )
    line.set_markevery(slice(1, None))
    _set_period_ticks(
        ax, [*forecast.history_periods, *forecast.periods], history_indices[0], forecast_indices[-1]
    )
    style.decorate_axes(ax, y=_format_target_label(forecast))
    style.add_legend(
        ax, [(history_line, "history"), (line, "forecast"), (band, _format_interval_label(forecast))]
    )
    return ax


def plot_backtest(ax: Axes, forecast: ForecastResult) -> Axes:
    """Draw the one-step-ahead forecasts from each backtest origin of `forecast` on `ax`."""
    backtest = forecast.backtest
    assert backtest
    history_indices = np.arange(max(0, backtest.rows[0] - BACKTEST_CONTEXT_PERIODS), backtest.rows[-1] + 1)
    marker_style: dict[str, Any] = {"marker": style.select_marker(history_indices), "markersize": 3}
    # A band needs two origins to have any width.
    x = backtest.rows if len(backtest.rows) > 1 else backtest.rows + np.array([-0.05, 0.05])
    band = ax.fill_between(
        x, backtest.lower[:, 0], backtest.upper[:, 0], color=style.BLUE, alpha=0.18, linewidth=0
    )
    entries: heatmaps.LegendEntries = [
        (
            ax.plot(
                history_indices, forecast.history[history_indices], color=style.TEXT_COLOUR, **marker_style
            )[0],
            "actual",
        ),
        (
            ax.plot(backtest.rows, backtest.predicted[:, 0], color=style.BLUE, **marker_style)[0],
            "forecast one step ahead",
        ),
        (band, _format_interval_label(forecast)),
    ]
    _set_period_ticks(ax, forecast.history_periods, history_indices[0], backtest.rows[-1])
    style.decorate_axes(ax, y=_format_target_label(forecast))
    style.add_legend(ax, entries)
    return ax


def _set_period_ticks(ax: Axes, periods: Sequence[str], first_index: int, last_index: int) -> None:
    """Label as many `periods` as fit, ending at `last_index`. Steps of 4 and 12 keep one quarter or month."""
    width = max(map(style.measure_text_width, periods[first_index : last_index + 1])) + 3
    min_step = (last_index - first_index + 1) * width / style.estimate_capacity(ax, "x", style.SMALL_FONT)
    step = next((step for step in (1, 2, 4) if step >= min_step), 4 * int(np.ceil(min_step / 4)))
    tick_indices = range(first_index + (last_index - first_index) % step, last_index + 1, step)
    ax.set_xticks(tick_indices, [style.fit_text(periods[index], width) for index in tick_indices])


def _format_target_label(forecast: ForecastResult) -> str:
    variable = forecast.system.structure.variables.get(forecast.target)
    return style.format_axis_label(variable) if variable else forecast.target


def _format_interval_label(forecast: ForecastResult) -> str:
    return f"{forecast.level * 100:g}% interval"
