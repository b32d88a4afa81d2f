"""Statistics of a series: difference kind, stationarity, seasonality, drift and extrapolation."""

from typing import Literal

import numpy as np

from fuzzydsl.arrays import Array

DifferenceKind = Literal["change", "growth"]

#: The longest season that is tested if the calendar implies none.
MAX_SEASON_LENGTH = 52


def select_difference_kind(values: Array) -> DifferenceKind:
    """Return "growth" if `values` are positive and their relative differences are the more stable."""
    finite_values = values[np.isfinite(values)]
    if len(finite_values) < 4 or finite_values.min() <= 0:
        return "change"
    with np.errstate(over="ignore", invalid="ignore"):  # After a value that is nearly zero.
        growth_deviation = (finite_values[1:] / finite_values[:-1]).std()
    scaled_deviation = growth_deviation * np.exp(np.log(finite_values[:-1]).mean())
    return (
        "growth" if scaled_deviation < np.diff(finite_values).std() and growth_deviation < 0.25 else "change"
    )


def compute_differences(values: Array, kind: DifferenceKind) -> Array:
    """Return the first differences of `values`, which are relative if `kind` is "growth"."""
    return np.diff(values) / values[:-1] if kind == "growth" else np.diff(values)


def is_nonstationary(values: Array) -> bool:
    """Return whether `values` rarely cross their mean or correlate with time.

    The level of such a column is only a proxy for the time. A short or constant column counts as
    nonstationary.
    """
    finite_values = values[np.isfinite(values)]
    if len(finite_values) < 4 or not np.ptp(finite_values):
        return True
    crossing_count = np.count_nonzero(np.diff(finite_values > finite_values.mean()))
    return bool(
        crossing_count < 4 or abs(np.corrcoef(finite_values, np.arange(len(finite_values)))[0, 1]) > 0.6
    )


def compute_lag1_autocorrelation(deviations: Array) -> float:
    """Return the lag-1 autocorrelation of the centred `deviations`. NaN counts as 0."""
    filled = np.nan_to_num(deviations)
    return float(filled[1:] @ filled[:-1] / (filled @ filled or 1.0))


def detect_season(values: Array, suggested: int | None) -> int:
    """Return the season length of the differences of `values`, or 1 if none is significant.

    If the calendar supplies a `suggested` length, only that length is tested.
    """
    differences = compute_differences(values, select_difference_kind(values))
    if suggested is not None:
        return suggested if suggested > 1 and _score_seasonality(differences, suggested) > 2.3 else 1
    scores = {
        length: _score_seasonality(differences, length)
        for length in range(2, min(MAX_SEASON_LENGTH, len(differences) // 3) + 1)
    }
    best_length = max(scores, key=scores.__getitem__, default=1)
    return best_length if scores.get(best_length, 0) > 4 else 1


def _score_seasonality(differences: Array, season: int) -> float:
    """Return the one-way ANOVA statistic of `differences` by phase of `season`, as a z-score."""
    is_finite = np.isfinite(differences)
    phases, differences = np.flatnonzero(is_finite) % season, differences[is_finite]
    between_dof, within_dof = season - 1, len(differences) - season
    if within_dof < season - 1 or not np.ptp(differences) > 1e-9 * np.abs(differences).max():
        return 0.0
    means = (np.bincount(phases, differences, season) / np.maximum(np.bincount(phases, minlength=season), 1))[
        phases
    ]
    residual_sum = np.square(differences - means).sum()
    # The log-likelihood ratio, with Bartlett's factor, is about chi-squared.
    chi_squared = (within_dof + season / 2 - 1.5) * np.log(
        np.square(differences - differences.mean()).sum() / (residual_sum + 1e-9 * differences.var())
    )
    return float(np.sqrt(2 * max(chi_squared, 0)) - np.sqrt(2 * between_dof - 1))


def compute_drift(values: Array) -> float:
    """Return the mean change per period between the first and last finite `values`."""
    rows = np.flatnonzero(np.isfinite(values))
    return float((values[rows[-1]] - values[rows[0]]) / (rows[-1] - rows[0])) if len(rows) > 1 else 0.0


def extrapolate_series(values: Array, step_count: int, season: int) -> Array:
    """Return the next `step_count` values after `values`, whose suggested season length is `season`.

    A stationary series reverts to its mean level, and any other to its mean difference.
    """
    rows = np.flatnonzero(np.isfinite(values))
    if len(rows) < 2:
        return np.full(step_count, values[rows[0]] if len(rows) else np.nan)
    trailing_missing_count, values = len(values) - 1 - rows[-1], values[rows[0] : rows[-1] + 1]
    kind, season = select_difference_kind(values), detect_season(values, season)
    if not is_nonstationary(values):
        return _forecast_seasonal_ar1(values, trailing_missing_count + step_count, season)[
            trailing_missing_count:
        ]
    future_differences = _forecast_seasonal_ar1(
        compute_differences(values, kind), trailing_missing_count + step_count, season
    )
    path: Array = (
        values[-1] * np.cumprod(1 + future_differences)
        if kind == "growth"
        else values[-1] + np.cumsum(future_differences)
    )
    return path[trailing_missing_count:]


def _forecast_seasonal_ar1(values: Array, step_count: int, season: int) -> Array:
    """Return the mean of each future phase, plus the last deviation with AR(1) decay."""
    phases, is_finite = np.arange(len(values) + step_count) % season, np.isfinite(values)
    observed_phases = phases[: len(values)][is_finite]
    seasonal_means = (
        np.bincount(observed_phases, values[is_finite], season)
        / np.maximum(np.bincount(observed_phases, minlength=season), 1)
    )[phases]
    deviations = np.where(is_finite, values - seasonal_means[: len(values)], 0.0)
    decay = np.clip(compute_lag1_autocorrelation(deviations), -0.9, 0.99) ** np.arange(1, step_count + 1)
    forecast: Array = seasonal_means[len(values) :] + deviations[-1] * decay
    return forecast
