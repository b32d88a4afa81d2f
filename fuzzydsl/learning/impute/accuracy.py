"""Error estimates and prediction intervals for fills, computed from holdout predictions."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from fuzzydsl.arrays import Array
from fuzzydsl.learning.impute.method import ColumnDomain, HoldoutPredictions

#: The largest ratio of the fill error to the baseline error that each verdict allows.
MAX_RATIO_BY_VERDICT = {"good": 0.5, "fair": 0.75, "weak": 0.95}
BASELINE_VERDICT = "no better than a guess"
INSUFFICIENT_DATA_VERDICT = "too few values to judge"
MIN_HOLDOUT_COUNT = 8
#: A column calibrates its own intervals if each tail has this many of its holdout predictions.
MIN_TAIL_COUNT = 2


@dataclass(frozen=True)
class ColumnError:
    """The RMSE of one column's fills in its units or, for labels, the misclassification rate."""

    column: str
    qualitative: bool
    cells: int
    error: float
    #: The error of the baseline, which fills with the mean or the most frequent label.
    plain_error: float
    #: For a heavy-tailed column, the RMSE of its logarithms divided by their standard deviation.
    log_ratio: float | None = None

    @classmethod
    def from_fills(cls, domain: ColumnDomain, actual: Array, fills: Array) -> Self:
        """Compare `fills` and the default fill of `domain` with the `actual` values."""
        error, baseline_error = (
            compute_fill_error(domain, actual, predictions) for predictions in (fills, domain.default_fill)
        )
        log_ratio = _compute_log_ratio(actual, fills) if domain.is_heavy_tailed else None
        return cls(domain.name, bool(domain.labels), len(actual), error, baseline_error, log_ratio)

    @property
    def ratio(self) -> float | None:
        """The error divided by the baseline error, or None if that is 0."""
        return self.error / self.plain_error if self.plain_error else None

    @property
    def effective_ratio(self) -> float | None:
        """The ratio that determines `verdict`."""
        return self.log_ratio or self.ratio

    @property
    def verdict(self) -> str:
        """The rating of `effective_ratio` that the user sees."""
        if self.cells < MIN_HOLDOUT_COUNT:
            return INSUFFICIENT_DATA_VERDICT
        ratio = self.effective_ratio or float(self.error > 0)
        rating = next(
            (rating for rating, max_ratio in MAX_RATIO_BY_VERDICT.items() if ratio <= max_ratio),
            BASELINE_VERDICT,
        )
        return f"{rating} on a log scale" if self.log_ratio else rating

    def as_json(self) -> dict[str, Any]:
        """Return the fields, `ratio` and `verdict` as a JSON object."""
        return {**asdict(self), "ratio": self.ratio, "verdict": self.verdict}


def compute_fill_error(domain: ColumnDomain, actual: Array, fills: Array | float) -> float:
    """Return the RMSE of `fills` against `actual`, or the misclassification rate if `domain` has labels."""
    if domain.labels:
        return float(np.mean(actual != fills))
    return float(np.sqrt(np.mean((actual - fills) ** 2)))


def _compute_log_ratio(actual: Array, fills: Array) -> float | None:
    if not (actual > 0).any():
        return None
    min_positive = actual[actual > 0].min()
    logs, filled_logs = np.log(np.maximum([actual, fills], min_positive))
    return float(np.sqrt(np.mean((logs - filled_logs) ** 2)) / logs.std()) if np.ptp(logs) else None


class ConformalIntervals:
    """Conformal prediction intervals: a fill's spread times the quantiles of the normalised residuals.

    The two bounds are computed separately, so a skewed column gets an asymmetric interval.
    """

    def __init__(
        self, domains: Sequence[ColumnDomain], holdout_predictions: Mapping[int, HoldoutPredictions]
    ) -> None:
        self._domains = domains
        self._scores = {
            column: (holdout.actual - holdout.estimated) / holdout.spreads
            for column, holdout in holdout_predictions.items()
            if not domains[column].labels
        }

    def __call__(self, column: int, estimates: Array, spreads: Array, level: float) -> tuple[Array, Array]:
        """Return the bounds at coverage `level` for `estimates` and `spreads` in `column`.

        They always enclose the fill. With too few holdout predictions they are the column's range.
        """
        domain, tail_probability = self._domains[column], (1 - level) / 2
        scores = self._scores.get(column, np.empty(0))
        if (len(scores) + 1) * tail_probability < MIN_TAIL_COUNT:
            scores = np.concatenate([np.empty(0), *self._scores.values()])
        if (len(scores) + 1) * tail_probability < 1:
            return np.full(len(estimates), domain.low), np.full(len(estimates), domain.high)
        lower_quantile, upper_quantile = np.quantile(
            scores, [tail_probability, 1 - tail_probability], method="weibull"
        )
        # Rounding inward excludes no value that is representable at the column's precision.
        half_step = 0.0 if domain.decimals is None else 0.499 / 10.0**domain.decimals
        fills = domain.round_and_clip(estimates)
        lower_bounds = domain.round_and_clip(estimates + lower_quantile * spreads + half_step)
        upper_bounds = domain.round_and_clip(estimates + upper_quantile * spreads - half_step)
        return np.minimum(lower_bounds, fills), np.maximum(upper_bounds, fills)
