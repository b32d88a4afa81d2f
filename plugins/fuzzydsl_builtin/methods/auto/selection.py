"""The choice among models of different sizes, and the report of their trade-off."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from fuzzydsl.plugin_api import MethodReport, MethodResult, round_significant

MAX_TOLERANCE = 0.1
#: The default tolerance as fractions of the lowest RMSE: its minimum, its maximum, and its value if the
#: maximum admits no short model.
NUMERIC_TOLERANCES = (0.01, MAX_TOLERANCE, MAX_TOLERANCE)
#: The same for labels, as fractions of the lowest perplexity.
LABEL_TOLERANCES = (0.001, 0.04, 0.01)
#: A model within these limits is short, so by default no more accuracy is traded for size.
SHORT_RULE_COUNT, SHORT_RULES_PER_LABEL, SHORT_PARAMETERS_PER_RULE = 10, 3, 4
#: The default tolerance rises from 0 to its full bound between these numbers of rows for each factor. With
#: few rows, an estimate can be wrong by more than the tolerance.
MIN_ROWS_PER_FACTOR, FULL_ROWS_PER_FACTOR = 5, 20
#: The report omits a model that lowers the error of the previous row by less than this fraction.
MIN_REPORTED_GAIN = 0.05


class CandidateModel(NamedTuple):
    """A model that `method` found, with its size and estimated `error`. `build_result` writes its rules."""

    method: str
    parameter_count: int
    rule_count: int
    error: float
    build_result: Callable[[], MethodResult]


def compute_short_rule_count(label_count: int) -> int:
    """Return the most rules of a short model for `label_count` labels, which is 0 for a numeric target."""
    return max(SHORT_RULE_COUNT, SHORT_RULES_PER_LABEL * label_count)


class TradeOff:
    """Those of `candidates` whose error is lower than that of every shorter one, as ascending `models`.

    If `label_count` is not 0, the errors are log losses, and a tolerance applies to their exponential, the
    perplexity. A ratio of log losses would magnify negligible differences between nearly perfect models.
    """

    def __init__(self, candidates: Sequence[CandidateModel], label_count: int = 0) -> None:
        self._is_categorical, self._short_rule_count = label_count > 0, compute_short_rule_count(label_count)
        self.models: list[CandidateModel] = []
        for model in sorted(candidates, key=lambda model: (model.parameter_count, model.error)):
            if not self.models or model.error < self.models[-1].error:
                self.models.append(model)
        errors = [math.exp(model.error) if label_count else model.error for model in self.models]
        # The floor keeps the ratios finite beside an exact model.
        best_error = max(errors[-1], 1e-9 * errors[0] or 1.0)
        #: By how much each model's error exceeds the lowest, as a fraction of it.
        self.excesses = [max(error / best_error - 1, 0.0) for error in errors]

    def select_index(self, tolerance: float) -> int:
        """Return the index of the shortest model whose error is within `tolerance` of the lowest."""
        return next(index for index, excess in enumerate(self.excesses) if excess <= tolerance)

    def compute_default_tolerance(self, rows_per_factor: float) -> float:
        """Return the least tolerance that admits a short model, within the bound for `rows_per_factor`."""
        reliability = (rows_per_factor - MIN_ROWS_PER_FACTOR) / (FULL_ROWS_PER_FACTOR - MIN_ROWS_PER_FACTOR)
        minimum, maximum, fallback = (
            round(tolerance * min(max(reliability, 0), 1), 3)
            for tolerance in (LABEL_TOLERANCES if self._is_categorical else NUMERIC_TOLERANCES)
        )
        short_tolerances = [
            math.floor(1000 * excess + 1) / 1000
            for model, excess in zip(self.models, self.excesses, strict=True)
            if max(model.rule_count, model.parameter_count / SHORT_PARAMETERS_PER_RULE)
            <= self._short_rule_count
        ]
        least = min(short_tolerances, default=math.inf)
        return max(least, minimum) if least <= maximum else fallback

    def make_report(self, tolerance: float) -> MethodReport:
        """Return the table of size against error, with the model that `tolerance` selects."""
        measure, basis = (
            ("log_loss", "perplexity, exp(log loss)") if self._is_categorical else ("RMSE", "error")
        )
        selected_index, rows, previous_error = self.select_index(tolerance), [], math.inf
        for index, model in enumerate(self.models):
            is_required = index in (selected_index, len(self.models) - 1)
            if is_required or model.error < (1 - MIN_REPORTED_GAIN) * previous_error:
                previous_error = model.error
                setting = f"--set method.tolerance={self._find_tolerance(index):.15g}"
                rows.append(
                    {
                        "parameters": model.parameter_count,
                        "rules": model.rule_count,
                        "method": model.method,
                        f"estimated_{measure}": round_significant(model.error, 4),
                        "setting": "chosen" if index == selected_index else setting,
                    }
                )
        conclusion = (
            f"Chose the shortest model within {100 * tolerance:.3g}% of the lowest estimated {basis}."
            if tolerance
            else "Chose the model with the lowest estimated error."
        )
        return MethodReport("Size against error", rows, conclusion)

    def _find_tolerance(self, index: int) -> float:
        """Return a tolerance with few decimals that selects the model at `index`."""
        excess = self.excesses[index]
        tolerances = (math.ceil(excess * 10**decimals) / 10**decimals for decimals in range(2, 15))
        return next((tolerance for tolerance in tolerances if self.select_index(tolerance) == index), excess)
