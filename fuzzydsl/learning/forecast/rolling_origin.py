"""Rolling-origin errors of the rules and the baselines, and the model selection that is based on them.

The rules are refitted at row counts that are fixed in advance. The errors up to an origin are therefore
independent of later rows, and one set of trials serves every origin of a backtest.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from fuzzydsl.arrays import Array, Indices
from fuzzydsl.diagnostics import FuzzyDSLError
from fuzzydsl.learning.forecast import series_statistics
from fuzzydsl.learning.forecast.factors import LagModelSpec, LagOrders
from fuzzydsl.learning.forecast.paths import (
    RecursiveForecaster,
    compute_baseline_paths,
    find_origins,
    get_actual_paths,
)
from fuzzydsl.learning.forecast.series import TimeSeries

#: The first fit has `MIN_FIT_ROWS` rows, and each refit adds the fraction 1 / `REFIT_GROWTH_DIVISOR`.
MIN_FIT_ROWS, REFIT_GROWTH_DIVISOR = 8, 12
#: The evaluation window is the last fifth of the history, clipped to these numbers of periods.
MIN_WINDOW, MAX_WINDOW = 40, 200
#: Rules fitted to a smaller fraction of the history are not representative of the final rules.
MIN_HISTORY_FRACTION = 0.4
MIN_TRIAL_COUNT = 4
#: Long lags are selected if their squared error is below this fraction of that of short lags.
MAX_ERROR_RATIO = 0.85
#: A weight is reduced by this many standard errors, and rounded to a multiple of `WEIGHT_STEP`.
WEIGHT_SHRINKAGE, WEIGHT_STEP = 0.25, 0.05
#: The minimum z-score of a weight, by whether the rules have factors or are a constant.
SIGNIFICANCE_THRESHOLDS = {True: 1.0, False: 2.5}
#: Divided by the squared trial count and added to the threshold, since few trials can succeed by chance.
SMALL_SAMPLE_CORRECTION = 300

BaselineName = Literal["naive", "drift"]


class TrialForecast(NamedTuple):
    """An out-of-sample forecast `path` from one origin, and the `season` length that its model assumed."""

    path: Array
    season: int


TrialsByOrigin = Mapping[int, TrialForecast]


def select_recent_origins(history: Array, extra_count: int = 0) -> Indices:
    """Return the origins in the evaluation window of `history`, preceded by `extra_count` earlier ones."""
    return find_origins(history)[-(int(np.clip(len(history) // 5, MIN_WINDOW, MAX_WINDOW)) + extra_count) :]


def schedule_refits(history: Array, origins: Indices) -> dict[int, Indices]:
    """Group the `origins` of `history` by the training row count of the latest refit before each."""
    start, training_sizes = int(np.isfinite(history).argmax()), [MIN_FIT_ROWS]
    while start + training_sizes[-1] < len(history):
        training_sizes.append(training_sizes[-1] + max(training_sizes[-1] // REFIT_GROWTH_DIVISOR, 1))
    refit_indices = np.searchsorted(start + np.array(training_sizes), origins, side="right") - 1
    return {
        start + training_sizes[i]: origins[refit_indices == i]
        for i in np.unique(refit_indices[refit_indices >= 0])
    }


def drop_early_origins(history: Array, origins: Indices) -> Indices:
    """Return the `origins` that have at least `MIN_HISTORY_FRACTION` of `history` before them."""
    start = int(np.isfinite(history).argmax())
    return origins[origins - start >= MIN_HISTORY_FRACTION * (len(history) - start)]


def run_refit_trials(
    spec: LagModelSpec, lags: LagOrders, series: TimeSeries, row_count: int, origins: Indices
) -> TrialsByOrigin:
    """Fit `spec` with `lags` to the first `row_count` rows of `series`, and forecast from `origins`."""
    training_series = series.truncate(row_count)
    try:
        forecaster = RecursiveForecaster(spec.fit_rules(training_series, lags).system, series)
    except FuzzyDSLError as error:
        if error.diagnostics[0].code == "too-few-rows":  # The lags of the hints exceed `row_count`.
            return {}
        raise
    return run_model_trials(forecaster, series, spec.select_season(training_series), origins)


def run_model_trials(
    forecaster: RecursiveForecaster, series: TimeSeries, season: int, origins: Indices
) -> TrialsByOrigin:
    """Return the forecast of `series` by `forecaster`, with the length `season`, from each of `origins`."""
    return {
        int(origin): TrialForecast(forecaster(series.truncate(origin), season).values, season)
        for origin in origins
    }


@dataclass(frozen=True)
class RollingOriginErrors:
    """Forecasts and actual values at recent origins, shaped (origin_count, step_count). NaN is unknown."""

    actual: Array
    baseline_paths: Mapping[str, Array]
    rule_paths: Array
    #: The number of final origins that are scored. Earlier origins only supply errors for longer steps.
    scored_count: int
    best_baseline: BaselineName

    @classmethod
    def from_trials(
        cls, series: TimeSeries, trials: TrialsByOrigin, season: int | None
    ) -> RollingOriginErrors:
        """Collect the `trials` of `series` whose season length is `season`, or all if it is None.

        The errors of a seasonal model do not predict those of a non-seasonal one, nor the reverse.
        """
        history, horizon = series.history, series.horizon
        origins = select_recent_origins(history, horizon - 1)
        rule_paths, eligible_origins = (
            np.full((len(origins), horizon), np.nan),
            set(drop_early_origins(history, origins).tolist()),
        )
        for row, origin in zip(rule_paths, origins.tolist(), strict=True):
            if origin in eligible_origins and origin in trials and season in (None, trials[origin].season):
                row[:] = trials[origin].path
        actual, scored_count = (
            get_actual_paths(history, origins, horizon),
            len(select_recent_origins(history)),
        )
        # Step `s` uses the last `scored_count + s` origins, so that its errors do not depend on `horizon`.
        actual[np.arange(len(origins), 0, -1)[:, None] > scored_count + np.arange(horizon)] = np.nan
        return cls(
            actual,
            compute_baseline_paths(history, origins, horizon),
            rule_paths,
            scored_count,
            _select_baseline(history),
        )

    @property
    def trial_count(self) -> int:
        """The number of scored origins that have a forecast by the rules."""
        return len(self._select_first_step(self.rule_paths))

    def blend_paths(self, weight: float) -> Array:
        """Return the weighted mean of the rule paths, with `weight`, and the paths of the best baseline."""
        baseline = self.baseline_paths[self.best_baseline]
        return weight * self.rule_paths + (1 - weight) * baseline if weight else baseline

    def compute_rmse(self, weight: float) -> float:
        """Return the one-step RMSE of the blend with `weight`, at the origins with trials, if any."""
        residuals = self.actual - self.blend_paths(weight)
        residuals = self._select_first_step(
            residuals + 0 * self.rule_paths if self.trial_count else residuals
        )
        return float(np.sqrt(np.mean(np.square(residuals)))) if len(residuals) else np.nan

    def estimate_weight(self, has_factors: bool) -> float:
        """Return the shrunk least-squares weight of the rules in the blend, or 0 if it is not significant.

        The significance threshold is higher unless the rules have factors, which `has_factors` states.
        """
        adjustments = self.rule_paths - self.blend_paths(0)
        adjustments, baseline_residuals = (
            self._select_first_step(adjustments),
            self._select_first_step(self.actual - self.blend_paths(0) + 0 * adjustments),
        )
        if not (squared_norm := adjustments @ adjustments):
            return 0.0
        estimate = adjustments @ baseline_residuals / squared_norm
        residuals = baseline_residuals - np.clip(estimate, 0, 1) * adjustments
        standard_error = np.sqrt(np.square(adjustments * residuals).sum()) / squared_norm
        if (
            estimate
            <= (SIGNIFICANCE_THRESHOLDS[has_factors] + SMALL_SAMPLE_CORRECTION / len(residuals) ** 2)
            * standard_error
        ):
            return 0.0
        return round(
            WEIGHT_STEP
            * round(float(np.clip(estimate - WEIGHT_SHRINKAGE * standard_error, 0, 1)) / WEIGHT_STEP),
            2,
        )

    def _select_first_step(self, values: Array) -> Array:
        """Return the finite one-step entries of `values` at the scored origins."""
        first_step = values[len(values) - self.scored_count :, 0]
        return first_step[np.isfinite(first_step)]


def _select_baseline(history: Array) -> BaselineName:
    """Return "drift" if it is significant and fits the latest changes better than 0, and otherwise "naive".

    Rolling-origin errors would be biased against drift, whose first estimates use only one or two changes.
    """
    origins, drift = select_recent_origins(history), series_statistics.compute_drift(history)
    changes = history[origins] - history[origins - 1]
    latest_changes = changes[-max(len(history) // 8, 6) :]
    is_significant = drift**2 > 2 * changes.var() / np.isfinite(history).sum()
    return (
        "drift"
        if is_significant and np.square(latest_changes - drift).sum() < np.square(latest_changes).sum()
        else "naive"
    )


def select_lag_orders(errors_by_lags: Mapping[LagOrders, RollingOriginErrors]) -> LagOrders:
    """Return the first key of `errors_by_lags`, unless another is better by `MAX_ERROR_RATIO`."""
    squared_errors = {
        lags: rolling_errors.compute_rmse(rolling_errors.estimate_weight(True)) ** 2
        for lags, rolling_errors in errors_by_lags.items()
    }
    first, best = next(iter(squared_errors)), min(squared_errors, key=squared_errors.__getitem__)
    return best if squared_errors[best] < MAX_ERROR_RATIO * squared_errors[first] else first
