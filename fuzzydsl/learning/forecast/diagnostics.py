"""Diagnostics about the data, assumptions and backtest of a forecast."""

from collections.abc import Iterator

import numpy as np

from fuzzydsl.diagnostics import Diagnostic, Severity
from fuzzydsl.learning.forecast import series_statistics
from fuzzydsl.learning.forecast.origin import OriginForecast
from fuzzydsl.learning.forecast.request import ForecastRequest
from fuzzydsl.learning.forecast.results import BacktestResult
from fuzzydsl.learning.forecast.series import find_missing
from fuzzydsl.learning.forecast.time_metadata import count_seen_rows
from fuzzydsl.names import NameIndex, format_count, format_name_list

#: These diagnostics of `fit` would refer to generated factors and rows that the user never named.
_SUPPRESSED_FIT_CODES = ("left-out", "missing-target")


def collect_diagnostics(
    request: ForecastRequest, origin_forecast: OriginForecast, backtest: BacktestResult | None
) -> Iterator[Diagnostic]:
    """Yield the diagnostics of `origin_forecast` and of the optional `backtest`, both made for `request`."""
    if origin_forecast.fit_result:
        yield from (
            diagnostic
            for diagnostic in origin_forecast.fit_result.notices
            if diagnostic.code not in _SUPPRESSED_FIT_CODES
        )
    yield from _diagnose_target(request, origin_forecast)
    yield from _diagnose_exogenous_columns(request, origin_forecast)
    if backtest:
        yield from _diagnose_backtest(request, backtest)


def _diagnose_target(request: ForecastRequest, origin_forecast: OriginForecast) -> Iterator[Diagnostic]:
    name, history = request.series.target, request.series.history
    if period_count := int(np.isnan(history[np.isfinite(history).argmax() :]).sum()):
        yield _make_diagnostic(
            "missing-target", f"`{name}` is missing in {format_count(period_count, 'period')} of its history"
        )
    if period_count := int(np.isnan(origin_forecast.prediction.path.values).sum()):
        message = f"the model's output is undefined in {format_count(period_count, 'period')} of the forecast"
        yield _make_diagnostic(
            "no-answer", message, "warning", "see why with `fuzzydsl eval`, on the same table"
        )
    is_level = origin_forecast.fit_result and origin_forecast.fit_result.system.outputs[0].transform not in (
        "change",
        "growth",
    )
    if is_level and request.hints.rules and series_statistics.is_nonstationary(history):
        message = f"`{name}` has a trend, but the hints refer to its level, so the rules do too"
        yield _make_diagnostic(
            "level-hints", message, "warning", f"if they refer to its changes, add `OUTPUT {name} AS change`"
        )


def _diagnose_exogenous_columns(
    request: ForecastRequest, origin_forecast: OriginForecast
) -> Iterator[Diagnostic]:
    series, used_columns, structure = (
        request.series,
        origin_forecast.prediction.path.assumed,
        origin_forecast.system.structure,
    )
    if unused_columns := [
        name for name in series.assumed if name not in used_columns and name != series.target
    ]:
        message = f"the model does not read {format_name_list(unused_columns)}, so its scenario has no effect"
        yield _make_diagnostic("unused-scenario", message, "warning")
    categorical_names = [name for name in request.exogenous_columns if series.columns[name].dtype == object]
    if excluded_columns := [
        name for name in categorical_names if name not in series.assumed and name not in used_columns
    ]:
        message = (
            f"the labels of {format_name_list(excluded_columns)} were excluded: "
            "their future values are not given"
        )
        yield _make_diagnostic("left-out", message, help="to use them, give a scenario")
    unlagged_names = NameIndex(
        name for dependencies in structure.dependencies.values() for name in dependencies
    )
    extrapolated_columns = [
        name
        for name in used_columns
        if find_missing(
            series.columns[name][series.row_count : None if unlagged_names.find(name) else -1]
        ).any()
    ]
    if extrapolated_columns:
        message = (
            f"the future of {format_name_list(extrapolated_columns)} was extrapolated from recent values"
        )
        yield _make_diagnostic("carried-forward", message, help="to assume other values, give a scenario")


def _diagnose_backtest(request: ForecastRequest, backtest: BacktestResult) -> Iterator[Diagnostic]:
    series = request.series
    if series.assumed:
        message = f"the backtest used the actual values of the assumed {format_name_list(series.assumed)}"
        yield _make_diagnostic("conditional-backtest", message)
    if request.model:
        seen_count = count_seen_rows(request.model, request.time_index, series.row_count)
        if seen_count is None or seen_count > backtest.rows[0]:
            verb = "was" if seen_count else "may have been"
            message = f"the model {verb} learned from rows that the backtest forecasts"
            yield _make_diagnostic(
                "seen-rows", message, "warning", "for a fair backtest, let it learn a model at each origin"
            )


def _make_diagnostic(
    code: str, message: str, severity: Severity = "note", help: str | None = None
) -> Diagnostic:
    return Diagnostic(code, message, help=help, severity=severity)
