"""One forecast from the end of a series. A backtest repeats it at earlier origins."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fuzzydsl.arrays import Array
from fuzzydsl.learning.fit.results import FitResult
from fuzzydsl.learning.forecast import series_statistics
from fuzzydsl.learning.forecast.factors import LagModelSpec, LagOrders
from fuzzydsl.learning.forecast.intervals import compute_prediction_interval
from fuzzydsl.learning.forecast.paths import ForecastPath, RecursiveForecaster
from fuzzydsl.learning.forecast.results import ForecastBasis
from fuzzydsl.learning.forecast.rolling_origin import (
    MIN_FIT_ROWS,
    MIN_TRIAL_COUNT,
    RollingOriginErrors,
    TrialsByOrigin,
    select_lag_orders,
)
from fuzzydsl.learning.forecast.rule_bases import BASELINE_TITLES, build_baseline_model, build_blended_model
from fuzzydsl.learning.forecast.series import TimeSeries
from fuzzydsl.learning.forecast.time_metadata import update_about
from fuzzydsl.model.rounding import round_significant
from fuzzydsl.names import format_count
from fuzzydsl.system import System

#: A rule weight of at least this is rounded to 1, which keeps the baseline out of the rule file.
FULL_WEIGHT_THRESHOLD = 0.9


class IntervalForecast(NamedTuple):
    """A forecast `path` with its `lower` and `upper` prediction bounds."""

    basis: ForecastBasis
    path: ForecastPath
    lower: Array
    upper: Array


@dataclass(frozen=True, eq=False)
class OriginForecast:
    """The forecast at one origin, with the `system` that produced it and the `reason` for that choice."""

    prediction: IntervalForecast
    system: System
    reason: str
    #: The result of `fit`, even if its rules were not used.
    fit_result: FitResult | None


def learn_and_forecast(
    spec: LagModelSpec, series: TimeSeries, trials: Mapping[LagOrders, TrialsByOrigin]
) -> OriginForecast:
    """Fit rules to `series` under `spec`, blend them with a baseline, and forecast.

    The lag orders and the weight of the rules are selected from the rolling-origin `trials`.
    """
    season, history = spec.select_season(series), series.history
    errors_by_lags = {
        lags: RollingOriginErrors.from_trials(series, lag_trials, season)
        for lags, lag_trials in trials.items()
    }
    errors = errors_by_lags[lags := select_lag_orders(errors_by_lags)]
    can_fit = np.isfinite(history).sum() >= MIN_FIT_ROWS or not spec.config.forecast.fallback
    fit_result = spec.fit_rules(series, lags) if can_fit else None
    weight = _choose_rule_weight(fit_result, errors, series, season) if spec.config.forecast.fallback else 1.0
    baseline, registry = errors.best_baseline, spec.config.registry
    drift = series_statistics.compute_drift(history) if baseline == "drift" else 0.0
    # Without enough trials, the interval uses the errors of the baseline, which the rules should not exceed.
    interval_weight = weight if errors.trial_count >= MIN_TRIAL_COUNT else 0.0
    validation_error = errors.compute_rmse(weight) if interval_weight == weight else np.nan

    def build_system(is_non_negative: bool) -> System:
        if not fit_result or not weight:
            base = build_baseline_model(series.target, baseline, drift, series.row_count, is_non_negative)
        elif weight < 1 or is_non_negative:
            names = list(series.columns)
            base = build_blended_model(
                fit_result.system.base, series.target, weight, baseline, drift, names, is_non_negative
            )
        else:
            base = fit_result.system.base
        if np.isfinite(validation_error):
            base = update_about(base, {"validation_error": round_significant(validation_error, 4)})
        return System.from_rule_base(base, registry)

    system = build_system(is_non_negative=False)
    path = RecursiveForecaster(system, series)(series, season)
    if (path.values == series.lower_limit).any():
        # The limit goes into the rule file, so that later steps and `eval` read the limited values.
        system = build_system(is_non_negative=True)
        path = RecursiveForecaster(system, series)(series, season)
    bounds = compute_prediction_interval(
        path.values, series, errors.actual, errors.blend_paths(interval_weight), spec.config.forecast.level
    )
    return OriginForecast(
        IntervalForecast("rules" if weight else baseline, path, *bounds),
        system,
        _format_reason(errors, weight),
        fit_result,
    )


def forecast_with_model(
    system: System, series: TimeSeries, trials: TrialsByOrigin, level: float
) -> OriginForecast:
    """Forecast `series` with `system`, with intervals of coverage `level` from its `trials`.

    Errors on training rows are optimistic, so the model's validation error is their lower limit.
    """
    errors, validation_error = (
        RollingOriginErrors.from_trials(series, trials, None),
        system.about.get("validation_error"),
    )
    path = RecursiveForecaster(system, series)(series, series.season or 1)
    has_trials, min_error = (
        errors.trial_count >= MIN_TRIAL_COUNT,
        validation_error if isinstance(validation_error, int | float) else 0.0,
    )
    bounds = compute_prediction_interval(
        path.values, series, errors.actual, errors.blend_paths(has_trials), level, min_error
    )
    method = system.about.get("method")
    basis: ForecastBasis = "naive" if method == "naive" else "drift" if method == "drift" else "rules"
    reason = "The model was used as it was given." + f" {_format_comparison(errors, 'its')}" * has_trials
    return OriginForecast(IntervalForecast(basis, path, *bounds), system, reason, None)


def _choose_rule_weight(
    fit_result: FitResult | None, errors: RollingOriginErrors, series: TimeSeries, season: int
) -> float:
    if fit_result is None:
        return 0.0
    has_factors = bool(fit_result.targets[series.target].factors)
    if not has_factors and fit_result.system.outputs[0].transform == "change":
        return 0.0  # A constant change is the drift itself.
    if errors.trial_count < MIN_TRIAL_COUNT:
        return float(has_factors and season > 1)
    weight = errors.estimate_weight(has_factors)
    return 1.0 if weight >= FULL_WEIGHT_THRESHOLD else weight


def _format_reason(errors: RollingOriginErrors, weight: float) -> str:
    baseline = f"the simple {BASELINE_TITLES[errors.best_baseline]} forecast"
    if errors.trial_count < MIN_TRIAL_COUNT:
        outcome = "they were used untested" if weight else f"this falls back to {baseline}"
        return f"There are too few rows to try rules on, so {outcome}."
    if not weight:
        return f"The rules add nothing that can be relied on, so this falls back to {baseline}."
    weight_sentence = f"The rules count for {weight:.0%}, and {baseline} for the rest. " if weight < 1 else ""
    return weight_sentence + _format_comparison(errors, "the rules'")


def _format_comparison(errors: RollingOriginErrors, possessive: str) -> str:
    periods, baseline = format_count(errors.trial_count, "period"), BASELINE_TITLES[errors.best_baseline]
    rule_error, baseline_error = (
        f"{round_significant(errors.compute_rmse(weight), 4):,.12g}" for weight in (1.0, 0.0)
    )
    return (
        f"Over the last {periods}, {possessive} error was {rule_error} "
        f"and the {baseline} forecast's {baseline_error}."
    )
