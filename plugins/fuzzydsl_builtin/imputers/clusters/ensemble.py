"""A stacked ensemble of rule bases over a few dozen columns, weighted per column by cross-validation.

A family is the members with the same scaler and rule count. Each member of a family is first trained without
one fold of the rows, and predicts that fold. These predictions weight the families and estimate the error.
"""

import numpy as np

from fuzzydsl.plugin_api import (
    Array,
    Estimates,
    HoldoutPredictions,
    ImputationData,
    Indices,
    ProgressCallback,
    split_progress,
)
from fuzzydsl_builtin.imputers.clusters.features import OneHotFeatureEncoder, make_scalers
from fuzzydsl_builtin.imputers.clusters.hot_deck import DonorBlendWeight, HotDeckDonors, fit_blend_weight
from fuzzydsl_builtin.imputers.clusters.scaled_ensemble import (
    MemberPredictions,
    ScaledEnsemble,
    concatenate_predictions,
)
from fuzzydsl_builtin.imputers.clusters.training import ClusterSettings, train_mixtures
from fuzzydsl_builtin.imputers.clusters.weights import fit_family_weights, fit_spread_weights

#: The number of holdout predictions per column.
MAX_HOLDOUT_COUNT = 500


class StackedEnsemble:
    """An ensemble fitted to `data`, whose rows must be in random order."""

    def __init__(
        self,
        data: ImputationData,
        settings: ClusterSettings,
        rng: np.random.Generator,
        progress: ProgressCallback,
    ) -> None:
        self.domains, self.targets = data.domains, data.targets
        self.encoder = OneHotFeatureEncoder.from_training_data(data)
        table = self.encoder(data.values)
        holdout_rows = {
            target: np.flatnonzero(~np.isnan(data.values[:, target]))[:MAX_HOLDOUT_COUNT]
            for target in self.targets
        }
        self.scaled_ensembles: list[ScaledEnsemble] = []
        predictions, heavy_tailed_mask = (
            [],
            np.array([domain.is_heavy_tailed for domain in self.domains])[self.encoder.columns],
        )
        scalers = make_scalers(table, heavy_tailed_mask, logarithms=settings.logarithms)
        stages = split_progress(progress, 2 * len(scalers) + 1)
        for scaler in scalers:
            fold_mixtures, final_mixtures = train_mixtures(scaler(table), settings, rng, next(stages))
            self.scaled_ensembles.append(ScaledEnsemble(self.encoder, scaler, final_mixtures))
            predictions.append(
                ScaledEnsemble(self.encoder, scaler, fold_mixtures).cross_validate(
                    table, holdout_rows, next(stages)
                )
            )
        self.donors = HotDeckDonors.from_values(data.values)
        #: By column, the weight of each family, and last that of the column's mean.
        self.weights: dict[int, Array] = {}
        self._spread_weights: dict[int, Array] = {}
        self.donor_weights: dict[int, DonorBlendWeight] = {}
        self.holdout_predictions: dict[int, HoldoutPredictions] = {}
        self._fit_weights(
            data,
            holdout_rows,
            {
                target: concatenate_predictions(
                    [member_predictions[target] for member_predictions in predictions]
                )
                for target in holdout_rows
            },
            settings,
            next(stages),
        )

    def estimate(self, values: Array, progress: ProgressCallback) -> Estimates:
        """Estimate the missing target cells of (rows, columns) `values`, reporting to `progress`."""
        requested_rows = {
            target: rows
            for target in self.targets
            if len(rows := np.flatnonzero(np.isnan(values[:, target])))
        }
        result = Estimates(values.copy(), np.zeros(values.shape))
        if not requested_rows:
            return result
        table = self.encoder(values)
        stages = split_progress(progress, len(self.scaled_ensembles) + 1)
        predictions = [
            ensemble.predict_cells(table, requested_rows, np.float64, next(stages))
            for ensemble in self.scaled_ensembles
        ]
        donor_results = self._query_donors(
            values,
            {target: rows for target, rows in requested_rows.items() if target in self.donor_weights},
            next(stages),
        )
        for column, rows in requested_rows.items():
            column_predictions = concatenate_predictions(
                [member_predictions[column] for member_predictions in predictions]
            )
            scores = self._combine_predictions(column, column_predictions.values)
            spreads = _compute_weighted_sum(column_predictions.spreads[:, 0], self._spread_weights[column])
            if column in donor_results:
                scores = self.donor_weights[column].blend_estimates(*donor_results[column], scores)
            result.values[rows, column], result.spreads[rows, column] = (
                self._decode_scores(column, scores),
                spreads,
            )
        return result

    def _fit_weights(
        self,
        data: ImputationData,
        holdout_rows: dict[int, Indices],
        predictions: dict[int, MemberPredictions],
        settings: ClusterSettings,
        progress: ProgressCallback,
    ) -> None:
        """Fit the family and donor weights, and store the holdout predictions under them."""
        table = self.encoder(data.values)
        donor_rows = {
            target: rows
            for target, rows in holdout_rows.items()
            if _has_repeated_values(self.donors.values[:, target])
        }
        donor_results = self._query_donors(
            data.values, donor_rows if settings.precedents else {}, progress, is_training_data=True
        )
        for column, rows in holdout_rows.items():
            features = self.encoder.get_feature_indices(column)
            actual, scale = (
                table[np.ix_(rows, features)],
                self.scaled_ensembles[0].scaler.deviations[features].max(),
            )
            self.weights[column] = self._fit_family_weights(column, predictions[column], actual, scale)
            scores, spreads = (
                self._combine_predictions(column, predictions[column].values),
                predictions[column].spreads[:, 0],
            )
            if column in donor_results:
                log_strengths, donor_estimates = donor_results[column]
                if blend_weight := fit_blend_weight(
                    log_strengths, donor_estimates / scale, scores / scale, actual / scale
                ):
                    self.donor_weights[column] = blend_weight
                    scores = blend_weight.blend_estimates(log_strengths, donor_estimates, scores)
            self._spread_weights[column] = weights = fit_spread_weights(
                (scores - actual)[:, 0] / scale, spreads / scale
            )
            self.holdout_predictions[column] = HoldoutPredictions(
                data.values[rows, column], self._decode_scores(column, scores), spreads @ weights
            )

    def _query_donors(
        self,
        values: Array,
        requested_rows: dict[int, Indices],
        progress: ProgressCallback,
        *,
        is_training_data: bool = False,
    ) -> dict[int, tuple[Array, Array]]:
        donor_features = self.encoder(self.donors.values)
        features_by_column = {
            target: donor_features[:, self.encoder.get_feature_indices(target)] for target in requested_rows
        }
        return self.donors.predict_cells(
            values, requested_rows, features_by_column, progress, is_training_data=is_training_data
        )

    def get_means(self, column: int) -> Array:
        """Return the training mean of each feature of `column`."""
        return self.scaled_ensembles[0].scaler.means[self.encoder.get_feature_indices(column)]

    def _fit_family_weights(
        self, column: int, predictions: MemberPredictions, actual: Array, scale: float
    ) -> Array:
        """Weight the families and the column mean, whose prior weight is 0.

        In a heavy-tailed column, only the log-scaled families are eligible.
        """
        means = np.broadcast_to(self.get_means(column)[:, None], (*actual.shape, 1))
        residuals = (np.concatenate([predictions.values, means], axis=2) - actual[:, :, None]) / scale
        family_count, eligible = self.scaled_ensembles[0].family_count, np.arange(residuals.shape[2])
        prior_mask = eligible < eligible[-1]
        if self.domains[column].is_heavy_tailed and len(self.scaled_ensembles) > 1:
            eligible = eligible[family_count:-1]
        weights, spreads = (
            np.zeros(len(prior_mask)),
            predictions.spreads[:, :, -family_count:].mean(axis=(1, 2)),
        )
        weights[eligible] = fit_family_weights(
            residuals[:, :, eligible], spreads, prior_mask[eligible] / prior_mask[eligible].sum()
        )
        return weights

    def _combine_predictions(self, column: int, values: Array) -> Array:
        """Reduce (cells, features, members) `values` and the mean of `column` to (cells, features)."""
        scores: Array = _compute_weighted_sum(values, self.weights[column][:-1]) + self.weights[column][
            -1
        ] * self.get_means(column)
        return scores

    def _decode_scores(self, column: int, scores: Array) -> Array:
        """Return the single score of a numeric `column`, or else the label with the highest score."""
        labels = self.encoder.labels[self.encoder.get_feature_indices(column)]
        return labels[scores.argmax(axis=1)] if self.domains[column].labels else scores[:, 0]


def _compute_weighted_sum(values: Array, weights: Array) -> Array:
    """Sum `values` over the last axis, which has one entry per family or per member, by family `weights`."""
    entries_per_family = values.shape[-1] // len(weights)
    return values @ np.repeat(weights / entries_per_family, entries_per_family)


def _has_repeated_values(values: Array) -> bool:
    """Return whether `values` are numerous and repetitive enough to test hot-deck imputation."""
    known_values = values[~np.isnan(values)]
    return len(known_values) >= 20 and len(np.unique(known_values)) < 0.9 * len(known_values)
