"""Hot-deck imputation: rules that copy from donor rows which share exact values with the recipient.

Designed experiments and repeated samples reuse values, and two rows that match on several rare values are
probably from the same batch. Smooth clusters cannot represent that. Each donor is a rule whose strength is a
likelihood ratio, as in record linkage. With p = MATCH_PROBABILITY, a match on a value of frequency f
multiplies it by 1 - p + p / f, and a mismatch by 1 - p.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from fuzzydsl.plugin_api import Array, Indices, Mask, ProgressCallback, split_progress
from fuzzydsl_builtin.imputers.clusters.blocks import FloatArray

MAX_DONORS = 2000
#: The probability that two rows of one batch match in a column.
MATCH_PROBABILITY = 0.8
#: A column uses donors only if they reduce its error by this many standard errors.
MIN_GAIN_Z_SCORE = 2.5
BATCH_ROW_COUNT = 128


class DonorBlendWeight(NamedTuple):
    """The logistic weight of the donors' estimate in one column."""

    #: The log total strength at which the weight is half of `max_weight`.
    threshold: float
    #: The upper bound of the weight.
    max_weight: float

    def blend_estimates(self, log_strengths: Array, donor_estimates: Array, estimates: Array) -> Array:
        """Move `estimates` toward `donor_estimates` by the weight at `log_strengths`."""
        weights = self.max_weight * (1 + np.tanh((log_strengths - self.threshold) / 2)) / 2
        return estimates + weights[:, None] * (donor_estimates - estimates)


@dataclass(frozen=True)
class HotDeckDonors:
    """The donor rows, and the weight of an exact match with each of their values."""

    #: (donors, columns).
    values: Array
    #: (donors, columns): the log likelihood ratio of a match over a mismatch. 0 for missing values.
    match_weights: Array

    @classmethod
    def from_values(cls, values: Array) -> Self:
        """Use the first `MAX_DONORS` rows of the shuffled `values` as donors."""
        values = values[:MAX_DONORS]
        match_weights = np.zeros(values.shape)
        for column, known_mask in enumerate(~np.isnan(values.T)):
            _, inverse, counts = np.unique(
                values[known_mask, column], return_inverse=True, return_counts=True
            )
            frequencies = (counts[inverse] + 1) / (known_mask.sum() + 1)
            match_weights[known_mask, column] = np.log1p(
                MATCH_PROBABILITY / (1 - MATCH_PROBABILITY) / frequencies
            )
        return cls(values, match_weights)

    def predict_cells(
        self,
        table: Array,
        requested_rows: Mapping[int, Indices],
        donor_features: Mapping[int, Array],
        progress: ProgressCallback,
        *,
        is_training_data: bool = False,
    ) -> dict[int, tuple[Array, Array]]:
        """Return the donors' log total strength and weighted mean for the `requested_rows` of each column.

        `donor_features` are (donors, features) by column. The requested column is excluded from matching. If
        `table` `is_training_data`, a row is not its own donor. `progress` receives each batch.
        """
        requested_mask = np.zeros(table.shape, bool)
        for column, rows in requested_rows.items():
            requested_mask[rows, column] = True
        dtype: type[np.floating] = np.float32 if is_training_data else np.float64
        augmented = {
            column: _append_known_indicator(donor_features[column], dtype) for column in requested_rows
        }
        batch_results: dict[int, list[tuple[Array, Array]]] = {column: [] for column in requested_rows}
        for rows, log_ratios in self._iter_log_ratios(
            table, np.flatnonzero(requested_mask.any(axis=1)), dtype, progress
        ):
            totals = log_ratios.sum(axis=0)
            if is_training_data:
                self_indices = np.flatnonzero(rows < len(self.values))
                totals[self_indices, rows[self_indices]] = -1e4
            for column in requested_rows:
                log_weights = (totals - log_ratios[column])[requested_mask[rows, column]]
                batch_results[column].append(
                    _compute_softmax_average(
                        log_weights, self.match_weights[:, column] == 0, augmented[column]
                    )
                )
        return {
            target: (
                np.hstack([log_strength for log_strength, _ in batches]),
                np.vstack([mean for _, mean in batches]),
            )
            for target, batches in batch_results.items()
        }

    def _iter_log_ratios(
        self, table: Array, rows: Indices, dtype: type[np.floating], progress: ProgressCallback
    ) -> Iterator[tuple[Indices, FloatArray]]:
        """Yield batches of `rows` with their (columns, rows, donors) log likelihood ratios."""
        match_weights = np.ascontiguousarray(self.match_weights.T, dtype)[:, None]
        penalties = (match_weights > 0) * dtype(np.log(1 - MATCH_PROBABILITY))
        values = np.ascontiguousarray(self.values.T)[:, None]
        starts = range(0, len(rows), BATCH_ROW_COUNT)
        for start, _ in zip(starts, split_progress(progress, len(starts)), strict=True):
            batch_rows = rows[start : start + BATCH_ROW_COUNT]
            cells = table[batch_rows].T
            log_ratios = (cells[:, :, None] == values) * match_weights
            log_ratios += penalties
            log_ratios[np.isnan(cells)] = 0
            yield batch_rows, log_ratios


def fit_blend_weight(
    log_strengths: Array, donor_estimates: Array, estimates: Array, actual: Array
) -> DonorBlendWeight | None:
    """Return the blend of `donor_estimates` into `estimates` that best predicts `actual`, if significant.

    The arrays are (cells, features), and `log_strengths` is (cells,).
    """
    residuals, best, best_gain = actual - estimates, None, 0.0
    for threshold in np.quantile(log_strengths, [0.02, 0.1, 0.25, 0.4, 0.55, 0.7, 0.85, 0.95]).tolist():
        corrections = (
            DonorBlendWeight(threshold, 1.0).blend_estimates(log_strengths, donor_estimates, estimates)
            - estimates
        )
        max_weight = float(
            np.clip((corrections * residuals).sum() / ((corrections**2).sum() + 1e-300), 0.0, 0.99)
        )
        gains = (residuals**2 - (residuals - max_weight * corrections) ** 2).sum(axis=1)
        if gains.sum() > max(best_gain, MIN_GAIN_Z_SCORE * gains.std() * np.sqrt(len(gains))):
            best, best_gain = DonorBlendWeight(threshold, max_weight), gains.sum()
    return best


def _append_known_indicator(donor_features: Array, dtype: type[np.floating]) -> FloatArray:
    """Append a 0/1 column, so that one product gives the weighted sum and the weight of known values."""
    return np.nan_to_num(np.hstack([donor_features, donor_features[:, :1] * 0 + 1])).astype(dtype)


def _compute_softmax_average(
    log_weights: FloatArray, missing_mask: Mask, donor_features: FloatArray
) -> tuple[Array, Array]:
    log_weights -= missing_mask * log_weights.dtype.type(1e5)
    maximums = log_weights.max(axis=1, keepdims=True)
    log_weights -= maximums
    sums = (np.exp(np.maximum(log_weights, -60, out=log_weights), out=log_weights) @ donor_features).astype(
        float
    )
    return maximums[:, 0].astype(float) + np.log(sums[:, -1]), sums[:, :-1] / sums[:, -1:]
