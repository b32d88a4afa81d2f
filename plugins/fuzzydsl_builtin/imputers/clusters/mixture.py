"""Gaussian fuzzy clusters, fitted by expectation-maximisation to rows with missing values.

For any missingness pattern a cluster is a first-order Sugeno rule: its antecedent is Gaussian terms on the
known features, and its consequent is its linear regression. The clusters of all ensemble members lie along
the last axis of every array, so one pass over the rows updates them all.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from fuzzydsl.plugin_api import Array, Indices, Mask, ProgressCallback, ProgressEvent
from fuzzydsl_builtin.imputers.clusters.blocks import FloatArray, IncompleteRowBlock, split_into_blocks

#: Prevents a cluster from collapsing onto one value, or onto an exact relation between features.
MIN_VARIANCE = 1e-4
#: The relative rounding error of a sum of squares in single precision.
FLOAT32_RELATIVE_ERROR = 1e-5
#: Correlations are shrunk as by a ridge penalty of this many rows per feature.
CORRELATION_SHRINKAGE = 0.7
#: The lower bound on a rule's log strength, relative to its member's strongest rule.
MIN_LOG_STRENGTH = -40.0


@dataclass(frozen=True)
class GaussianMixtures:
    """The Gaussian mixtures of several ensemble members, concatenated along the cluster axis."""

    #: (members,): the cluster count of each member.
    sizes: Indices
    #: (clusters,): the effective row count of each cluster.
    masses: Array
    #: (features, clusters).
    centres: Array
    #: (features, features, clusters).
    covariances: Array

    @classmethod
    def from_centres(cls, centres: Array, covariance: Array, sizes: Indices) -> Self:
        """Return members of `sizes` clusters at (features, clusters) `centres`, all with `covariance`."""
        cluster_count = centres.shape[1]
        return cls(
            sizes, np.ones(cluster_count), centres, np.repeat(covariance[:, :, None], cluster_count, axis=2)
        )

    @cached_property
    def member_slices(self) -> list[slice]:
        """The slice of each member's clusters."""
        return [slice(*bounds) for bounds in pairwise([0, *np.cumsum(self.sizes).tolist()])]

    @cached_property
    def member_indicators(self) -> Array:
        """(clusters, members): 1 where the cluster belongs to the member."""
        return np.repeat(np.eye(len(self.sizes)), self.sizes, axis=0)

    @property
    def variances(self) -> Array:
        """(features, clusters): the diagonals of the covariances."""
        return np.diagonal(self.covariances).T

    def select_members(self, member_mask: Mask) -> GaussianMixtures:
        """Return the mixtures of the members in `member_mask`."""
        cluster_mask = np.repeat(member_mask, self.sizes)
        return GaussianMixtures(
            self.sizes[member_mask],
            self.masses[cluster_mask],
            self.centres[:, cluster_mask],
            self.covariances[..., cluster_mask],
        )

    def predict_missing(
        self, table: Array, dtype: type[np.floating], progress: ProgressCallback | None = None
    ) -> tuple[Array, Array, Array]:
        """Predict the missing values of `table` in row order, in `dtype` and reporting to `progress`.

        The results are (missing values, members) each: the mean, the mean within-cluster variance, and the
        total variance.
        """
        missing_mask = np.isnan(table)
        missing_indices = np.cumsum(missing_mask).reshape(table.shape) - 1
        results = np.empty((3, missing_mask.sum(), len(self.sizes)))
        member_indicators = self.member_indicators.astype(dtype)
        for block in _track_blocks(split_into_blocks(table, len(self.masses), dtype), len(table), progress):
            conditional_means, conditional_covariances = self._compute_conditionals(block)
            variances = np.empty_like(conditional_means)
            for group, covariance in zip(block.groups, conditional_covariances, strict=True):
                variances[group.missing_indices] = np.diagonal(covariance).transpose(2, 0, 1)[
                    :, group.pattern_indices
                ]
            responsibilities = self._compute_responsibilities(block)[block.missing_rows]
            variances *= responsibilities
            responsibilities *= conditional_means
            sums = [
                array @ member_indicators
                for array in (responsibilities, variances, responsibilities * conditional_means)
            ]
            results[:, missing_indices[block.rows[block.missing_rows], block.missing_features]] = sums
        means, within_variances, second_moments = results
        return means, within_variances, within_variances + np.maximum(second_moments - means**2, 0.0)

    def compute_regressions(self, feature: int, known_mask: Mask) -> tuple[Array, Array, Array]:
        """Regress `feature` on the features in `known_mask`, in each cluster.

        Return the intercepts, the (known features, clusters) coefficients and the residual variances.
        """
        input_covariances = self.covariances[np.ix_(known_mask, known_mask)].transpose(2, 0, 1)
        cross_covariances = self.covariances[known_mask, feature]
        coefficients = np.linalg.solve(input_covariances, cross_covariances.T[:, :, None])[:, :, 0].T.astype(
            float
        )
        intercepts = self.centres[feature] - (coefficients * self.centres[known_mask]).sum(axis=0)
        return (
            intercepts,
            coefficients,
            self.variances[feature] - (coefficients * cross_covariances).sum(axis=0),
        )

    def run_em_step(
        self,
        row_blocks: Sequence[IncompleteRowBlock],
        prior_row_count: float,
        training_mask: Mask | None = None,
        progress: ProgressCallback | None = None,
    ) -> GaussianMixtures:
        """Return the mixtures after one EM step on `row_blocks`, reporting to `progress`.

        `training_mask` (rows, clusters) selects the rows of each cluster. Each covariance is shrunk toward
        its member's pooled covariance, with the weight of `prior_row_count` rows.
        """
        tracked_blocks = _track_blocks(row_blocks, sum(len(block.rows) for block in row_blocks), progress)
        moments = sum(
            (self._compute_moments(block, training_mask) for block in tracked_blocks), start=np.zeros(1)
        )
        # Rounding makes the matrix slightly asymmetric, and each step would amplify that.
        moments = (moments + moments.transpose(1, 0, 2)) / 2
        masses = moments[-1, -1] + 1e-3
        centres = moments[-1, :-1] / masses
        scatters = moments[:-1, :-1] - masses * centres[:, None] * centres
        diagonal = (np.arange(len(centres)),) * 2
        scatters[diagonal] += FLOAT32_RELATIVE_ERROR * moments[diagonal]
        covariances = (scatters + prior_row_count * self._pool_covariances(scatters, masses)) / (
            masses + prior_row_count
        )
        covariances[diagonal] += MIN_VARIANCE
        return GaussianMixtures(self.sizes, masses, centres, covariances)

    def _pool_covariances(self, scatters: Array, masses: Array) -> Array:
        feature_count, totals = len(scatters), masses @ self.member_indicators
        pooled = scatters.reshape(feature_count**2, -1) @ self.member_indicators / totals
        pooled[~np.eye(feature_count, dtype=bool).ravel()] /= (
            1 + CORRELATION_SHRINKAGE * feature_count / totals
        )
        return np.repeat(pooled, self.sizes, axis=1).reshape(scatters.shape)

    def _compute_moments(self, block: IncompleteRowBlock, training_mask: Mask | None) -> Array:
        """Return the weighted sums of expected products: (features + 1, features + 1, clusters)."""
        responsibilities = (
            self._compute_responsibilities(block)
            if training_mask is None
            else self._compute_responsibilities(block) * training_mask[block.rows]
        )
        conditional_means, conditional_covariances = self._compute_conditionals(block)
        weighted = conditional_means * responsibilities[block.missing_rows]
        moments = block.products @ responsibilities
        for group, covariance, sum_matrix in zip(
            block.groups, conditional_covariances, block.pair_sum_matrices, strict=True
        ):
            pairs = covariance.take(group.pattern_indices, axis=2)
            pairs *= responsibilities[group.rows]
            pairs += weighted[group.missing_indices][:, None] * conditional_means[group.missing_indices]
            moments += sum_matrix @ pairs.reshape(-1, len(self.masses))
        moments = moments.reshape(block.feature_count + 1, block.feature_count + 1, -1)
        for feature, missing_slice in block.feature_slices:
            cross_moments = block.padded_by_missing[missing_slice].T @ weighted[missing_slice]
            moments[feature] += cross_moments
            moments[:, feature] += cross_moments
        return moments.astype(float)

    def _compute_responsibilities(self, block: IncompleteRowBlock) -> FloatArray:
        """Return the (rows, clusters) firing strengths, normalised within each member."""
        strengths = self._log_strength_coefficients.astype(block.precision) @ block.powers.T
        for member_slice in self.member_slices:
            strengths[member_slice] -= strengths[member_slice].max(axis=0)
        np.exp(np.maximum(strengths, MIN_LOG_STRENGTH, out=strengths), out=strengths)
        for member_slice in self.member_slices:
            strengths[member_slice] /= strengths[member_slice].sum(axis=0)
        return np.ascontiguousarray(strengths.T)

    def _compute_conditionals(self, block: IncompleteRowBlock) -> tuple[FloatArray, list[FloatArray]]:
        """Return the (missing values, clusters) conditional means, and each group's covariances by pattern.

        With precision matrix P, the missing features m of a row have covariance C = inverse(P[m, m]) and mean
        C (P[m] centre - P[m, known] x[known]). So only a matrix of the row's missing count is inverted.
        """
        precisions, coefficients = (array.astype(block.precision) for array in self._natural_parameters)
        conditional_means = np.empty((len(block.missing_rows), len(self.masses)), block.precision)
        for feature, missing_slice in block.feature_slices:
            np.matmul(
                block.padded_by_missing[missing_slice],
                coefficients[feature],
                out=conditional_means[missing_slice],
            )
        covariances = [
            _invert_in_place(precisions[group.patterns[:, None], group.patterns]) for group in block.groups
        ]
        for group, covariance in zip(block.groups, covariances, strict=True):
            by_row = covariance.take(group.pattern_indices, axis=2)
            conditional_means[group.missing_indices] = np.einsum(
                "abrk,brk->ark", by_row, conditional_means[group.missing_indices]
            )
        return conditional_means, covariances

    @cached_property
    def _log_strength_coefficients(self) -> Array:
        """(clusters, powers): the linear map from a block's `powers` to the rules' log strengths."""
        variances = self.variances
        constants = -0.5 * (self.centres**2 / variances + np.log(variances))
        return np.vstack([-0.5 / variances, self.centres / variances, constants, np.log(self.masses)]).T

    @cached_property
    def _natural_parameters(self) -> tuple[FloatArray, FloatArray]:
        """The precision matrices P, and the coefficients of P (centre - x) for a padded row x."""
        precisions = _invert_in_place(self.covariances.copy())
        return precisions, np.hstack([-precisions, (precisions * self.centres).sum(axis=1, keepdims=True)])


def _track_blocks(
    row_blocks: Iterable[IncompleteRowBlock], row_count: int, progress: ProgressCallback | None
) -> Iterator[IncompleteRowBlock]:
    """Yield `row_blocks`, and before each report to `progress` the finished fraction of `row_count` rows."""
    finished_count = 0
    for block in row_blocks:
        if progress:
            progress(ProgressEvent("", finished_count / row_count))
        yield block
        finished_count += len(block.rows)


def _invert_in_place(matrices: FloatArray) -> FloatArray:
    """Invert positive definite (size, size, ...) matrices in place, by sweeping out one pivot at a time.

    They are small and very many, so this is far faster than a call to LAPACK for each.
    """
    for pivot in range(len(matrices)):
        reciprocal = 1 / matrices[pivot, pivot]
        row = matrices[pivot] * reciprocal
        matrices -= matrices[:, pivot, None] * row
        matrices[pivot] = matrices[:, pivot] = row
        matrices[pivot, pivot] = -reciprocal
    return np.negative(matrices, out=matrices)
