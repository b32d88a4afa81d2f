"""The input and output types of an imputer plugin."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fuzzydsl.arrays import Array, Indices, Mask
from fuzzydsl.diagnostics import Diagnostic
from fuzzydsl.learning.progress import ProgressCallback, ignore_progress
from fuzzydsl.model.rulebase import RuleBase
from fuzzydsl.model.variables import Variable

MAX_DECIMALS = 12
#: A column is heavy-tailed if the mean of its positive values exceeds their median by this factor.
HEAVY_TAIL_RATIO = 5.0


@dataclass(frozen=True)
class ColumnDomain:
    """The valid fills of column `name`: `low` to `high`, or indices into `labels`."""

    name: str
    low: float
    high: float
    #: The mean, or the most frequent label.
    default_fill: float
    #: Fills are rounded to this many decimals. None disables rounding.
    decimals: int | None = None
    labels: tuple[str, ...] = ()
    #: Whether the values span orders of magnitude, so that their mean is unrepresentative.
    is_heavy_tailed: bool = False

    @classmethod
    def from_values(cls, name: str, values: Array, labels: Sequence[str] = ()) -> Self:
        """Infer the domain of column `name` from its `labels` and `values`, which are not all NaN."""
        known_values = values[~np.isnan(values)]
        low, high = float(known_values.min()), float(known_values.max())
        if labels:
            return cls(
                name, low, high, float(np.bincount(known_values.astype(np.intp)).argmax()), 0, tuple(labels)
            )
        is_heavy_tailed = bool(
            low >= 0
            and high > 0
            and known_values[known_values > 0].mean()
            > HEAVY_TAIL_RATIO * np.median(known_values[known_values > 0])
        )
        return cls(
            name,
            low,
            high,
            float(known_values.mean()),
            _infer_decimals(known_values),
            is_heavy_tailed=is_heavy_tailed,
        )

    def make_variable(self, role: Literal["input", "output"]) -> Variable:
        """Return the declaration of this column with `role`."""
        limits = (self.low, self.high) if self.low < self.high and not self.labels else None
        return Variable(role=role, name=self.name, range=limits, labels=self.labels)

    def round_and_clip(self, estimates: Array) -> Array:
        """Round `estimates` to the column's precision and clip them to its range."""
        if self.decimals is not None:
            estimates = np.rint(estimates * 10.0**self.decimals) / 10.0**self.decimals
        return np.clip(estimates, self.low, self.high) + 0.0  # Adding zero turns -0.0 into 0.0.

    def decode_fills(self, estimates: Array) -> NDArray[Any]:
        """Convert `estimates` to table cells: rounded numbers, or label strings."""
        fills = self.round_and_clip(estimates)
        return np.array(self.labels, object)[fills.astype(np.intp)] if self.labels else fills


@dataclass(frozen=True)
class ImputationData:
    """An imputer's training `values`, their `domains`, the `targets` to fill and the `progress` callback.

    No column is empty or constant.
    """

    domains: tuple[ColumnDomain, ...]
    #: (rows, columns), with NaN for missing values.
    values: Array
    #: The columns that the method will be asked to fill.
    targets: tuple[int, ...]
    #: Call it several times a second, with the completed fraction of the current fit or `estimate` call.
    #: It raises an exception to cancel. A fitted imputer may store it.
    progress: ProgressCallback = ignore_progress

    def select_subset(self, rows: Indices, columns: Sequence[int], targets: Sequence[int]) -> ImputationData:
        """Return the data in `rows` and `columns`. `targets` are indices into the original columns."""
        target_indices = tuple(columns.index(target) for target in targets)
        return ImputationData(
            tuple(self.domains[index] for index in columns),
            self.values[rows][:, columns],
            target_indices,
            self.progress,
        )


class Estimates(NamedTuple):
    """The (rows, columns) `values` for missing cells, and their `spreads`, relative within each column."""

    values: Array
    spreads: Array


class HoldoutPredictions(NamedTuple):
    """The `actual` values of held-out cells in one column, with their `estimated` values and `spreads`."""

    actual: Array
    estimated: Array
    spreads: Array


class FittedImputer(ABC):
    """A fitted imputation method.

    A subclass defines `estimate`, and optionally `rules` and `holdout_predictions`.
    """

    #: By column index. If None, they are computed by a second fit with some cells masked.
    holdout_predictions: Mapping[int, HoldoutPredictions] | None = None
    #: The warnings and notes from fitting.
    diagnostics: Sequence[Diagnostic] = ()

    @abstractmethod
    def estimate(self, values: Array) -> Estimates:
        """Estimate the missing target cells of (rows, columns) `values`. Other result cells are ignored."""

    def rules(self, target: int, known: Mask) -> RuleBase | None:
        """Return the rule base that estimates `target` in rows that have exactly the `known` columns."""
        return None


def _infer_decimals(known_values: Array) -> int | None:
    """Return the decimals of the fills: 0 for integers, and None above `MAX_DECIMALS`.

    Otherwise it is the precision of `known_values`, or enough to resolve a tenth of their standard deviation.
    """
    if (known_values == np.rint(known_values)).all():
        return 0
    for decimals in range(1, MAX_DECIMALS + 1):
        if (np.round(known_values, decimals) == known_values).all():
            return (
                max(decimals, int(np.ceil(1 - np.log10(known_values.std()))))
                if np.ptp(known_values)
                else decimals
            )
    return None
