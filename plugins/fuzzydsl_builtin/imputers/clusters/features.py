"""The features that clusters are fitted to: numeric columns, their logarithms, and label indicators."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from fuzzydsl.plugin_api import Array, ColumnDomain, ImputationData, Indices, Mask

#: Only this many of a column's most frequent labels get an indicator, and so can be fills.
MAX_LABELS = 40


@dataclass(frozen=True)
class OneHotFeatureEncoder:
    """An encoder that stores, for each feature, its column and the label that it indicates or NaN."""

    columns: Indices
    labels: Array

    @classmethod
    def from_training_data(cls, data: ImputationData) -> Self:
        """Return the encoder for the columns and most frequent labels of `data`."""
        labels = [_select_encoded_labels(*pair) for pair in zip(data.domains, data.values.T, strict=True)]
        return cls(
            np.repeat(np.arange(len(labels)), [len(column_labels) for column_labels in labels]),
            np.concatenate(labels),
        )

    def __call__(self, values: Array) -> Array:
        """Encode (rows, columns) `values` as (rows, features)."""
        expanded = values[:, self.columns]
        return np.where(np.isnan(self.labels) | np.isnan(expanded), expanded, expanded == self.labels)

    def get_feature_indices(self, column: int) -> Indices:
        """Return the indices of the features that encode `column`."""
        return np.flatnonzero(self.columns == column)


@dataclass(frozen=True)
class FeatureScaler:
    """A standardiser of each feature x, or of log(x + shift) where its shift is not NaN."""

    shifts: Array
    minimums: Array
    #: (2, features): the minimum and maximum of x, or of log(x + shift).
    ranges: Array
    means: Array
    deviations: Array
    #: The term added to a logarithm per unit of standardised variance: the log of a log-normal mean exceeds
    #: the mean logarithm by half its variance. It is 0 in a heavy-tailed column, which so gets the median.
    lognormal_corrections: Array

    @classmethod
    def from_features(cls, features: Array, shifts: Array, heavy_tailed_mask: Mask) -> Self:
        """Fit to (rows, features) `features` with `shifts`. `heavy_tailed_mask` disables the correction."""
        minimums = np.nanmin(features, axis=0)
        transformed = _apply_log_transform(features, minimums, shifts)
        ranges = np.array([np.nanmin(transformed, axis=0), np.nanmax(transformed, axis=0)])
        deviations = np.where(ranges[0] < ranges[1], np.nanstd(transformed, axis=0), 1.0)
        corrections = np.where(np.isnan(shifts) | heavy_tailed_mask, 0.0, deviations**2 / 2)
        return cls(shifts, minimums, ranges, np.nanmean(transformed, axis=0), deviations, corrections)

    def __call__(self, features: Array) -> Array:
        return (_apply_log_transform(features, self.minimums, self.shifts) - self.means) / self.deviations

    def invert_predictions(
        self, features: Indices, means: Array, within_variances: Array, total_variances: Array
    ) -> tuple[Array, Array]:
        """Convert standardised predictions for the indices `features` to values and spreads in table units.

        `means`, `within_variances` and `total_variances` are (missing values, members).
        """
        shifts, deviations = self.shifts[features, None], self.deviations[features, None]
        values = (
            self.means[features, None]
            + deviations * means
            + self.lognormal_corrections[features, None] * within_variances
        )
        values, spreads = (
            np.clip(values, *self.ranges[:, features, None]),
            deviations * np.sqrt(total_variances),
        )
        is_logged = ~np.isnan(shifts[:, 0])
        values[is_logged] = np.exp(values[is_logged])
        spreads[is_logged] *= values[is_logged]
        values[is_logged] -= shifts[is_logged]
        return values, spreads


def make_scalers(features: Array, heavy_tailed_mask: Mask, *, logarithms: bool) -> Sequence[FeatureScaler]:
    """Return a linear scaler for `features`, and a log scaler if `logarithms` is set and any is skewed.

    Both are used, because additive constraints are linear only without logarithms, and power laws only with
    them. `heavy_tailed_mask` marks the features that are estimated by their median.
    """
    linear_scaler = FeatureScaler.from_features(
        features, np.full(features.shape[1], np.nan), heavy_tailed_mask
    )
    shifts = np.array(
        [_estimate_log_shift(column[~np.isnan(column)]) if logarithms else np.nan for column in features.T]
    )
    return (
        [linear_scaler]
        if np.isnan(shifts).all()
        else [linear_scaler, FeatureScaler.from_features(features, shifts, heavy_tailed_mask)]
    )


def _apply_log_transform(features: Array, minimums: Array, shifts: Array) -> Array:
    is_logged, values = ~np.isnan(shifts), features.copy()
    # A new row may lie below the training minimum, where the logarithm would diverge or be undefined.
    values[:, is_logged] = np.log(np.maximum(values[:, is_logged], minimums[is_logged]) + shifts[is_logged])
    return values


def _select_encoded_labels(domain: ColumnDomain, values: Array) -> Array:
    if not domain.labels:
        return np.array([np.nan])
    labels, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    return np.sort(labels[np.argsort(-counts, kind="stable")[:MAX_LABELS]])


def _estimate_log_shift(values: Array) -> float:
    """Return the shift that makes log(values + shift) most nearly normal, or NaN if none helps."""
    low, span = values.min(), np.ptp(values)
    if len(np.unique(values)) < 5:
        return np.nan
    normalised = (values - low) / span
    # A smaller offset would make outliers of the lowest values, and the likelihood would reward that.
    offsets = np.geomspace(max(np.quantile(normalised[normalised > 0], 0.1) / 2, 1e-12), 10, 24)
    if 1e-12 < low / span < 10:
        offsets = np.append(offsets, low / span)
    logs = np.log(normalised + offsets[:, None])
    gains = len(values) * np.log(normalised.std() / logs.std(axis=1)) - logs.sum(axis=1)
    if gains.max() <= 0:
        return np.nan
    return 0.0 if (best_offset := offsets[gains.argmax()]) == low / span else float(best_offset * span - low)
