"""`fuzzydsl.forecast`."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from fuzzydsl import defaults
from fuzzydsl.arrays import Indices
from fuzzydsl.config import Config
from fuzzydsl.config.settings import ConfigSource, configure_for_system
from fuzzydsl.diagnostics import Diagnostic, make_error
from fuzzydsl.learning.data.sentinels import declare_sentinels
from fuzzydsl.learning.fit.fit import list_fit_keys
from fuzzydsl.learning.fit.hints import HintSource
from fuzzydsl.learning.forecast import rolling_origin
from fuzzydsl.learning.forecast.diagnostics import collect_diagnostics
from fuzzydsl.learning.forecast.factors import LONG_LAGS, SHORT_LAGS, LagModelSpec, LagOrders
from fuzzydsl.learning.forecast.origin import (
    IntervalForecast,
    OriginForecast,
    forecast_with_model,
    learn_and_forecast,
)
from fuzzydsl.learning.forecast.paths import (
    RecursiveForecaster,
    compute_baseline_paths,
    find_origins,
    get_actual_paths,
)
from fuzzydsl.learning.forecast.request import ForecastRequest, read_request
from fuzzydsl.learning.forecast.results import BacktestResult, ForecastResult
from fuzzydsl.learning.forecast.series import MIN_HISTORY_VALUES, TimeSeries
from fuzzydsl.learning.forecast.time_metadata import make_time_entries, update_about
from fuzzydsl.learning.parallel import Executor
from fuzzydsl.learning.progress import ProgressCallback, ProgressEvent, ignore_progress
from fuzzydsl.names import format_count
from fuzzydsl.system import System

#: `LONG_LAGS` requires at least this many rows in total, and this many for each column.
MIN_ROWS_FOR_LONG_LAGS, ROWS_PER_COLUMN = 40, 4

#: Returns the task that forecasts from the end of a series.
ForecastTaskFactory = Callable[[TimeSeries], Callable[[], OriginForecast]]


def forecast(
    data: Any,
    target: str | None = None,
    config: ConfigSource = None,
    *,
    horizon: int | None = None,
    time: str | Sequence[str] = (),
    rules: HintSource = None,
    scenario: Any = None,
    backtest: int = 0,
    model: System | None = None,
    progress: ProgressCallback = ignore_progress,
) -> ForecastResult:
    """Forecast the column `target` of `data`, `horizon` periods past its last value.

    `data` is a table, a frame or a file, and `time` names its time columns. `rules` are an expert's hints,
    and `scenario` is a table of future values of other columns. `backtest` repeats the whole procedure at
    that many earlier origins. A given `model` is used unchanged, instead of learning one. `config` is a
    mapping or a YAML file, and `progress` cancels by raising.
    """
    config = configure_for_system(model, config)
    if model is None:
        method = config.get_plugin("method", default=defaults.FORECAST_METHOD)
        if not isinstance(config.method, str):
            config = config.copy_with({"method.name": method.name})
        config = config.check_usage("`forecast`", ["forecast", "fit.ignore", *list_fit_keys(config)])
    else:
        config = config.check_usage(
            "`forecast` with a given model", ["operators", "table", "data", "forecast.level"]
        )
    request = read_request(data, target, config, horizon, time, rules, scenario, model)
    series, origins = request.series, _select_backtest_origins(request.series, backtest)
    truncated_series = [series.truncate(origin) for origin in origins]
    with Executor(config.jobs) as executor:
        run_stage = partial(_run_stage, executor, progress)
        if model is None:
            make_task = _plan_learned_forecasts(
                request, config, [*truncated_series, series], partial(run_stage, "Trying rules", 0.0)
            )
        else:
            make_task = _plan_given_model_forecasts(config.apply(model), config, [*truncated_series, series])
        tasks: list[Callable[[], Any]] = [
            make_task(series),
            *(partial(_run_backtest_task, make_task(truncated)) for truncated in truncated_series),
        ]
        origin_forecast, *backtest_forecasts = run_stage(
            "Backtesting" if backtest else "Forecasting", 0.5, tasks
        )
    backtest_result = _make_backtest(request, origins, backtest_forecasts) if backtest else None
    return _make_result(request, origin_forecast, backtest_result, config.forecast.level)


def _select_backtest_origins(series: TimeSeries, origin_count: int) -> Indices:
    """Return the last `origin_count` origins that have enough history for a forecast."""
    origins = find_origins(series.history)
    origins = origins[np.cumsum(np.isfinite(series.history))[origins - 1] >= MIN_HISTORY_VALUES]
    if not 0 <= origin_count <= len(origins):
        message = (
            f"a backtest cannot have {format_count(origin_count, 'origin')}: "
            f" the table allows at most {len(origins):,}"
        )
        raise make_error("bad-backtest", message, help="reduce `backtest`, or add earlier periods")
    return origins[len(origins) - origin_count :]


def _collect_trial_origins(truncated_series: Sequence[TimeSeries]) -> Indices:
    """Return the union of the origins at which rules are evaluated for each of `truncated_series`."""
    origin_arrays = (
        rolling_origin.drop_early_origins(
            series.history, rolling_origin.select_recent_origins(series.history, series.horizon - 1)
        )
        for series in truncated_series
    )
    return np.unique(np.concatenate(list(origin_arrays)))


def _plan_learned_forecasts(
    request: ForecastRequest,
    config: Config,
    truncated_series: Sequence[TimeSeries],
    run_stage: Callable[..., list[Any]],
) -> ForecastTaskFactory:
    series, configured_lags = request.series, config.forecast.lags
    # The roles were inferred from the whole table. A fit to part of its history must not infer others.
    categorical_names = [name for name, cells in series.columns.items() if cells.dtype == object]
    roles = {
        "table.labels": categorical_names,
        "data.quantities": [n for n in series.columns if n not in categorical_names],
    }
    spec = LagModelSpec(
        request.exogenous_columns,
        request.hints,
        config.copy_with({"fit.folds": 0, "fit.ignore": [], "fit.classify": False, "jobs": 1, **roles}),
    )

    def list_lag_orders(truncated: TimeSeries) -> list[LagOrders]:
        if configured_lags:
            return [LagOrders(configured_lags, configured_lags, True)]
        return (
            [SHORT_LAGS, LONG_LAGS]
            if truncated.row_count >= max(MIN_ROWS_FOR_LONG_LAGS, ROWS_PER_COLUMN * len(truncated.columns))
            else [SHORT_LAGS]
        )

    refits = rolling_origin.schedule_refits(series.history, _collect_trial_origins(truncated_series))
    fits = [
        (lags, row_count, origins)
        for row_count, origins in refits.items()
        for lags in list_lag_orders(series)
    ]
    tasks = [
        partial(rolling_origin.run_refit_trials, spec, lags, series, row_count, origins)
        for lags, row_count, origins in fits
    ]
    trials: dict[LagOrders, dict[int, rolling_origin.TrialForecast]] = {
        lags: {} for lags in list_lag_orders(series)
    }
    for (lags, _, _), refit_trials in zip(fits, run_stage(tasks), strict=True):
        trials[lags] |= refit_trials
    return lambda truncated: partial(
        learn_and_forecast, spec, truncated, {lags: trials[lags] for lags in list_lag_orders(truncated)}
    )


def _plan_given_model_forecasts(
    model: System, config: Config, truncated_series: Sequence[TimeSeries]
) -> ForecastTaskFactory:
    series = truncated_series[-1]
    trials = rolling_origin.run_model_trials(
        RecursiveForecaster(model, series),
        series,
        series.season or 1,
        _collect_trial_origins(truncated_series),
    )
    return lambda truncated: partial(forecast_with_model, model, truncated, trials, config.forecast.level)


def _run_stage[T](
    executor: Executor, progress: ProgressCallback, stage: str, start: float, tasks: Sequence[Callable[[], T]]
) -> list[T]:
    """Return the results of `tasks`, which cover the progress fractions `start` to `start + 0.5`."""
    progress(ProgressEvent(stage, start))
    fractions = iter(np.linspace(start, start + 0.5, len(tasks) + 1)[1:].tolist())
    return executor.map(_call_task, tasks, lambda *_: progress(ProgressEvent(stage, next(fractions))))


def _call_task[T](task: Callable[[], T]) -> T:
    """Call `task`. Unlike `operator.call`, this makes a new worker import this module in advance."""
    return task()


def _run_backtest_task(task: Callable[[], OriginForecast]) -> IntervalForecast:
    return task().prediction


def _make_backtest(
    request: ForecastRequest, origins: Indices, forecasts: Sequence[IntervalForecast]
) -> BacktestResult:
    history, horizon = request.series.history, request.series.horizon
    period_labels = request.time_index.format_labels(range(len(history)))
    return BacktestResult(
        rows=origins,
        periods=tuple(period_labels[origin] for origin in origins),
        bases=tuple(prediction.basis for prediction in forecasts),
        actual=get_actual_paths(history, origins, horizon),
        predicted=np.array([prediction.path.values for prediction in forecasts]),
        lower=np.array([prediction.lower for prediction in forecasts]),
        upper=np.array([prediction.upper for prediction in forecasts]),
        **compute_baseline_paths(history, origins, horizon),
    )


def _make_result(
    request: ForecastRequest, origin_forecast: OriginForecast, backtest: BacktestResult | None, level: float
) -> ForecastResult:
    series, time_index, prediction, system = (
        request.series,
        request.time_index,
        origin_forecast.prediction,
        origin_forecast.system,
    )
    future = range(series.row_count, series.row_count + series.horizon)
    target_result = origin_forecast.fit_result and origin_forecast.fit_result.targets[series.target]
    if request.model is None:
        system = System.from_rule_base(
            update_about(system.base, make_time_entries(time_index, series.row_count)), system.registry
        )
        system = declare_sentinels(system, request.sentinels)
    diagnostics: list[Diagnostic] = [
        *request.diagnostics,
        *collect_diagnostics(request, origin_forecast, backtest),
    ]
    return ForecastResult(
        target=series.target,
        system=system,
        basis=prediction.basis,
        reason=origin_forecast.reason,
        history=series.history,
        history_periods=time_index.format_labels(range(series.row_count)),
        values=prediction.path.values,
        lower=prediction.lower,
        upper=prediction.upper,
        periods=time_index.format_labels(future),
        level=level,
        times=time_index.format_cells(future),
        assumed=prediction.path.assumed,
        factors=target_result.factors if target_result and prediction.basis == "rules" else {},
        hints=target_result.hints if target_result else (),
        backtest=backtest,
        notices=tuple(diagnostics),
    )
