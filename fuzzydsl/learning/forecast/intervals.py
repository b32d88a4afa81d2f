"""Prediction intervals from the errors of the same kind of forecast at earlier origins."""

import numpy as np
lazy from scipy.special import stdtrit

from fuzzydsl.arrays import Array
from fuzzydsl.learning.forecast import series_statistics
from fuzzydsl.learning.forecast.series import TimeSeries

#: The errors of step `s` are used only if there are at least `s` plus this many.
MIN_EXTRA_ERRORS = 4
#: Forecast errors have heavier tails than a normal distribution at any sample size.
MAX_DEGREES_OF_FREEDOM = 20


def compute_prediction_interval(
    values: Array, series: TimeSeries, actual: Array, predicted: Array, level: float, min_error: float = 0.0
) -> tuple[Array, Array]:
    """Return the bounds with coverage `level` around the (step_count,) forecast `values` of `series`.

    `actual` and `predicted` are (origin_count, step_count) and come from earlier origins. A growing series
    has relative errors, up to the first step with a non-positive forecast. `min_error` is a lower limit of
    the one-step error. No step's bounds depend on a later step.
    """
    history = series.history
    half_width = _compute_half_widths(actual - predicted, len(history), level, min_error)
    lower, upper = values - half_width, values + half_width
    if series_statistics.select_difference_kind(history) == "growth":
        is_positive = ~(values <= 0) & ~((predicted <= 0) & np.isfinite(actual)).any(axis=0)
        is_relative = np.logical_and.accumulate(is_positive)
        log_errors = np.log(actual / np.where(predicted > 0, predicted, np.nan))
        half_width = _compute_half_widths(log_errors, len(history), level, min_error / history[-1])
        lower = np.where(is_relative, values * np.exp(-half_width), lower)
        upper = np.where(is_relative, values * np.exp(np.minimum(half_width, 100)), upper)
    return np.maximum(lower, series.lower_limit), upper


def _compute_half_widths(errors: Array, row_count: int, level: float, min_error: float) -> Array:
    """Return each step's non-decreasing interval half-width, from (origin_count, step_count) `errors`."""

    scales, degrees_of_freedom = _estimate_error_scales(errors, row_count)
    if scales[0] > 0:
        scales *= max(1.0, min_error / scales[0])
    return np.maximum.accumulate(stdtrit(degrees_of_freedom, (1 + level) / 2) * scales)


def _estimate_error_scales(errors: Array, row_count: int) -> tuple[Array, Array]:
    """Return each step's RMSE and degrees of freedom, which are reduced for overlapping forecasts.

    Beyond the steps that have enough `errors`, the RMSE grows like that of a random walk with estimated
    drift.
    """
    counts, steps = np.isfinite(errors).sum(axis=0), np.arange(1, errors.shape[1] + 1)
    if not counts[0]:
        return np.full(len(steps), np.nan), np.ones(len(steps))
    reliable_step_count = max(int(np.cumprod(counts >= steps + MIN_EXTRA_ERRORS).sum()), 1)
    source_steps = np.minimum(steps, reliable_step_count) - 1
    rmse = np.sqrt(np.nansum(np.square(errors), axis=0)[source_steps] / counts[source_steps])
    random_walk_scales = np.sqrt(steps * (1 + steps / row_count))
    degrees_of_freedom = np.minimum(
        counts[source_steps] / np.sqrt(steps[source_steps]), MAX_DEGREES_OF_FREEDOM
    )
    return rmse * random_walk_scales / random_walk_scales[source_steps], np.maximum(degrees_of_freedom, 2)
