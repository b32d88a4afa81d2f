"""The ensemble members that share one feature scaler."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fuzzydsl.plugin_api import Array, Indices, Mask, ProgressCallback, split_progress
from fuzzydsl_builtin.imputers.clusters.features import FeatureScaler, OneHotFeatureEncoder
from fuzzydsl_builtin.imputers.clusters.mixture import GaussianMixtures
from fuzzydsl_builtin.imputers.clusters.training import FOLD_COUNT


class MemberPredictions(NamedTuple):
    """The predictions for some cells of one column: (cells, features, members or families) each."""

    values: Array
    spreads: Array


def concatenate_predictions(predictions: Sequence[MemberPredictions]) -> MemberPredictions:
    """Concatenate `predictions` along the member axis."""
    return MemberPredictions(*(np.concatenate(arrays, axis=2) for arrays in zip(*predictions, strict=True)))


@dataclass(frozen=True)
class ScaledEnsemble:
    """Gaussian mixtures on the features of `encoder`, as transformed by `scaler`."""

    encoder: OneHotFeatureEncoder
    scaler: FeatureScaler
    mixture: GaussianMixtures

    @property
    def family_count(self) -> int:
        """The number of families, each of which has one member per fold."""
        return len(self.mixture.sizes) // FOLD_COUNT

    def predict_cells(
        self,
        table: Array,
        requested_rows: Mapping[int, Indices],
        dtype: type[np.floating],
        progress: ProgressCallback,
    ) -> dict[int, MemberPredictions]:
        """Return each member's predictions for the `requested_rows` of each column, which `table` lacks.

        They are computed in `dtype`, reporting to `progress`.
        """
        missing_mask = np.isnan(table)
        missing_indices = np.cumsum(missing_mask).reshape(table.shape) - 1
        estimates = self.mixture.predict_missing(self.scaler(table), dtype, progress)
        predictions = {}
        for column, rows in requested_rows.items():
            features = self.encoder.get_feature_indices(column)
            cell_indices = missing_indices[np.ix_(rows, features)].ravel()
            unscaled = self.scaler.invert_predictions(
                np.tile(features, len(rows)), *(array[cell_indices] for array in estimates)
            )
            shape = (len(rows), len(features), len(self.mixture.sizes))
            predictions[column] = MemberPredictions(*(array.reshape(shape) for array in unscaled))
        return predictions

    def cross_validate(
        self, table: Array, holdout_rows: Mapping[int, Indices], progress: ProgressCallback
    ) -> dict[int, MemberPredictions]:
        """Return each family's out-of-fold predictions for the `holdout_rows` of each column of `table`."""
        members = np.arange(len(self.mixture.sizes))
        shapes = {
            target: (len(rows), len(self.encoder.get_feature_indices(target)), self.family_count)
            for target, rows in holdout_rows.items()
        }
        predictions = {
            target: MemberPredictions(np.empty(shape), np.empty(shape)) for target, shape in shapes.items()
        }
        rows = np.concatenate(list(holdout_rows.values()))
        columns = np.repeat(list(holdout_rows), [len(target_rows) for target_rows in holdout_rows.values()])
        for fold, fold_progress in enumerate(split_progress(progress, min(FOLD_COUNT, len(table)))):
            is_in_fold = rows % FOLD_COUNT == fold
            masked_table = np.where(
                self.encoder.columns == columns[is_in_fold, None], np.nan, table[rows[is_in_fold]]
            )
            requested_rows = {
                target: np.flatnonzero(columns[is_in_fold] == target) for target in holdout_rows
            }
            fold_ensemble = replace(self, mixture=self.mixture.select_members(members % FOLD_COUNT == fold))
            for column, fold_predictions in fold_ensemble.predict_cells(
                masked_table, requested_rows, np.float32, fold_progress
            ).items():
                for destination, source in zip(predictions[column], fold_predictions, strict=True):
                    destination[holdout_rows[column] % FOLD_COUNT == fold] = source
        return predictions

    def compute_antecedents(self, known_mask: Mask) -> tuple[Array, Array, Array]:
        """Return the (features, rules) centres and sigmas on `known_mask`, and the rules' log weights."""
        means, deviations = self.scaler.means[known_mask, None], self.scaler.deviations[known_mask, None]
        sigmas = np.sqrt(self.mixture.variances[known_mask])
        log_weights = np.log(self.mixture.masses) - np.log(sigmas).sum(axis=0)
        return means + deviations * self.mixture.centres[known_mask], deviations * sigmas, log_weights

    def compute_consequents(self, feature: int, known_mask: Mask) -> tuple[Array, Array]:
        """Return the rules' unstandardised intercepts and (features, rules) coefficients.

        They predict `feature` from the features in `known_mask`.
        """
        intercepts, coefficients, variances = self.mixture.compute_regressions(feature, known_mask)
        mean, deviation = self.scaler.means[feature], self.scaler.deviations[feature]
        coefficients = coefficients * deviation / self.scaler.deviations[known_mask, None]
        intercepts = mean + deviation * intercepts - self.scaler.means[known_mask] @ coefficients
        return intercepts + self.scaler.lognormal_corrections[feature] * variances, coefficients
