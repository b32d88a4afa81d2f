"""A forecast and its backtest, as data for commands, reports, the library and the workbench."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from fuzzydsl.arrays import Array, Indices
from fuzzydsl.diagnostics import Diagnostic
from fuzzydsl.learning.fit.results import HintResult
from fuzzydsl.serialisation import to_json_object
from fuzzydsl.system import System

#: The source of a forecast: learned rules, the last value, or the last value plus the mean change.
ForecastBasis = Literal["rules", "naive", "drift"]


class ForecastAccuracy(NamedTuple):
    """The root mean square errors of backtest forecasts, and the empirical coverage of their intervals."""

    forecasts: int
    rmse: float
    naive_rmse: float
    drift_rmse: float
    coverage: float

    @property
    def ratio(self) -> float | None:
        """The RMSE divided by that of the better baseline, or None if that is 0."""
        baseline_rmse = min(self.naive_rmse, self.drift_rmse)
        return self.rmse / baseline_rmse if baseline_rmse else None


@dataclass(frozen=True, eq=False)
class BacktestResult:
    """Forecasts from earlier origins. Arrays are (origin_count, step_count); an unknown `actual` is NaN."""

    #: The history length at each origin. Step `s`, counted from 0, forecasts row `rows + s`.
    rows: Indices
    #: The first period that each origin forecast.
    periods: tuple[str, ...]
    bases: tuple[ForecastBasis, ...]
    actual: Array
    predicted: Array
    lower: Array
    upper: Array
    naive: Array
    drift: Array

    @property
    def overall(self) -> ForecastAccuracy:
        """The accuracy over all origins and steps."""
        return self._compute_accuracy(slice(None))

    @property
    def by_step(self) -> list[ForecastAccuracy]:
        """The accuracy of each step, up to the last one that has an actual value."""
        last_step = np.flatnonzero(np.isfinite(self.actual).any(axis=0))[-1]
        return [self._compute_accuracy(slice(step, step + 1)) for step in range(last_step + 1)]

    def _compute_accuracy(self, steps: slice) -> ForecastAccuracy:
        is_known = np.zeros(self.actual.shape, dtype=bool)
        is_known[:, steps] = np.isfinite(self.actual[:, steps])
        if not is_known.any():
            return ForecastAccuracy(0, np.nan, np.nan, np.nan, np.nan)
        actual = self.actual[is_known]
        rmse, naive, drift = (
            float(np.sqrt(np.mean(np.square(predicted[is_known] - actual))))
            for predicted in (self.predicted, self.naive, self.drift)
        )
        is_covered = (self.lower[is_known] <= actual) & (actual <= self.upper[is_known])
        return ForecastAccuracy(len(actual), rmse, naive, drift, float(is_covered.mean()))

    def as_json(self) -> dict[str, Any]:
        """Return the overall accuracy, the accuracy by step, and the forecasts by origin."""
        arrays = ("actual", "predicted", "lower", "upper", "naive", "drift")
        origins = [
            {"period": period, "basis": basis} | {name: getattr(self, name)[i].tolist() for name in arrays}
            for i, (period, basis) in enumerate(zip(self.periods, self.bases, strict=True))
        ]
        steps = [{"step": step} | accuracy._asdict() for step, accuracy in enumerate(self.by_step, 1)]
        return self.overall._asdict() | {"steps": steps, "origins": origins}


@dataclass(frozen=True, eq=False)
class ForecastResult:
    """The forecast of `target` with its prediction intervals, model and optional backtest."""

    target: str
    #: The system that produces `values`, even if it is only a baseline.
    system: System
    basis: ForecastBasis
    #: A sentence on why that basis was chosen.
    reason: str
    #: The target up to its last known value, with NaN for missing values, and its periods in the table's
    #: format.
    history: Array
    history_periods: tuple[str, ...]
    #: Shaped (horizon,), for the periods that follow the history.
    values: Array
    lower: Array
    upper: Array
    periods: tuple[str, ...]
    #: The nominal coverage of the intervals.
    level: float
    #: The future periods as cells of the table's time columns.
    times: Mapping[str, list[Any]]
    #: The future values of the other columns that the rules read, from the scenario or extrapolated.
    assumed: Mapping[str, list[Any]]
    #: The importance of each factor that `fit` selected, in descending order, with a sum of 1.
    factors: Mapping[str, float]
    hints: tuple[HintResult, ...]
    backtest: BacktestResult | None
    notices: tuple[Diagnostic, ...]

    @property
    def steps(self) -> list[tuple[str, float, float, float]]:
        """The (period, value, lower, upper) of each forecast step."""
        return list(
            zip(self.periods, self.values.tolist(), self.lower.tolist(), self.upper.tolist(), strict=True)
        )

    def columns(self) -> dict[str, Any]:
        """Return the forecast as the columns of a table."""
        bounds = {f"{self.target}_lower": self.lower, f"{self.target}_upper": self.upper}
        return {**self.times, self.target: self.values, **bounds}

    def as_json(self) -> dict[str, Any]:
        """Return the strict JSON object that `--json` prints."""
        errors = self.backtest.overall._asdict() if self.backtest else {}
        errors.pop("forecasts", None)
        summary = {
            "target": self.target,
            "basis": self.basis,
            "reason": self.reason,
            "level": self.level,
            "forecast": [
                dict(zip(("period", "value", "lower", "upper"), row, strict=True)) for row in self.steps
            ],
            **errors,
            "backtest": self.backtest and self.backtest.as_json(),
            "factors": dict(self.factors),
            "assumed": dict(self.assumed),
            "hints": [hint.as_json() for hint in self.hints],
            "notices": [diagnostic.as_json() for diagnostic in self.notices],
        }
        return to_json_object(summary)
