"""Bayesian least squares over a set of components, and the evidence for adding or dropping one.

With features Φ (one row each), prior variances τσ² and the noise σ² integrated out, the log evidence is

    -(n - 1)/2 · log Q - 1/2 · log det(I + τ^½ ΦΦ' τ^½),   Q = y'(I + Φ'τΦ)⁻¹y.

Every change is refactorised, because downdating an inverse loses all accuracy on collinear data.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from fuzzydsl.plugin_api import Array, Indices
from fuzzydsl_builtin.methods.self_organising.components import ModelComponent
from fuzzydsl_builtin.methods.self_organising.factors import FactorMatrix

#: The values of n × τ at which a candidate is evaluated.
SIGNAL_TO_NOISE_GRID = np.geomspace(0.3, 1e8, 24)

#: The residual fraction of the target's variance below which a fit counts as exact.
MIN_RESIDUAL_FRACTION = 1e-10

#: The total feature size of the candidates that are scored in one batch.
MAX_BATCH_ELEMENTS = 2_000_000


class WeightedSample:
    """A weighted regression of `target` on `factors`, transformed to equal noise and no intercept.

    `noise_floor` is a fraction of the target's variance that counts as noise however good the fit is.
    """

    def __init__(
        self, factors: FactorMatrix, target: Array, weights: Array | None = None, noise_floor: float = 0.0
    ) -> None:
        self.noise_floor = noise_floor
        self.factors, self.target, self.row_count = factors, target, len(target)
        self.weights = np.ones(self.row_count) if weights is None else weights / weights.mean()
        self.sqrt_weights = np.sqrt(self.weights)
        centred = self.centre_and_weight(target)
        self.scale = float(np.sqrt(centred @ centred / self.row_count))
        self.response = centred / self.scale

    def centre_and_weight(self, features: Array) -> Array:
        """Subtract the weighted mean from (..., rows) `features`, and multiply by `sqrt_weights`."""
        result: Array = features - (features @ self.weights / self.row_count)[..., None]
        result *= self.sqrt_weights
        return result

    def compute_features(self, component: ModelComponent) -> Array:
        """Return the centred and weighted features of `component`."""
        return self.centre_and_weight(component.compute_features(self.factors))


class LinearPosterior:
    """The immutable posterior of a Bayesian linear model over `components`."""

    def __init__(
        self,
        sample: WeightedSample,
        components: tuple[ModelComponent, ...],
        variances: Array,
        sizes: Indices,
        features: Array,
        gram: Array,
        moments: Array,
    ) -> None:
        self.sample, self.components, self.variances, self.sizes = sample, components, variances, sizes
        self.features, self.gram, self.moments = features, gram, moments
        self.offsets = np.cumsum(sizes) - sizes
        self._prior_stds = np.repeat(np.sqrt(variances), sizes)
        self._inverse_cholesky = _invert_cholesky(gram * np.outer(self._prior_stds, self._prior_stds))
        explained = self._inverse_cholesky @ (self._prior_stds * moments)
        self._whitened_weights = explained @ self._inverse_cholesky
        self.weights: Array = self._whitened_weights * self._prior_stds
        total = sample.row_count * (1 + sample.noise_floor)
        self.penalised_sse = max(
            total - float(explained @ explained), MIN_RESIDUAL_FRACTION * sample.row_count
        )
        self._half_dof = (sample.row_count - 1) / 2
        self.evidence = float(
            np.log(self._inverse_cholesky.diagonal()).sum()
            - self._half_dof * np.log(self.penalised_sse / total)
        )

    @classmethod
    def make_empty(cls, sample: WeightedSample) -> LinearPosterior:
        """Return the constant model of `sample`, whose log evidence is 0."""
        empty, sizes = np.zeros(0), np.zeros(0, np.intp)
        return cls(sample, (), empty, sizes, np.zeros((0, sample.row_count)), np.zeros((0, 0)), empty)

    def with_component(self, component: ModelComponent, variance: float | None = None) -> LinearPosterior:
        """Return the posterior with `component` added at `variance`, by default the optimal one."""
        if variance is None:
            variance = self.compute_gains([component])[1][0]
        new_features, old_count = self.sample.compute_features(component), len(self.gram)
        features = np.concatenate([self.features, new_features])
        gram = np.empty((len(features), len(features)))
        gram[:old_count, :old_count] = self.gram
        gram[old_count:] = new_features @ features.T
        gram[:old_count, old_count:] = gram[old_count:, :old_count].T
        moments = np.append(self.moments, new_features @ self.sample.response)
        variances, sizes = np.append(self.variances, variance), np.append(self.sizes, len(new_features))
        return LinearPosterior(
            self.sample, (*self.components, component), variances, sizes, features, gram, moments
        )

    def refit_to_sample(self, sample: WeightedSample) -> LinearPosterior:
        """Return the same components fitted to `sample`, which has another target or other weights."""
        posterior = LinearPosterior.make_empty(sample)
        for component, variance in zip(self.components, self.variances, strict=True):
            posterior = posterior.with_component(component, variance)
        return posterior.reestimate_variances(2)

    def without_component(self, index: int) -> LinearPosterior:
        """Return the posterior without the component at `index`."""
        component_mask = np.arange(len(self.sizes)) != index
        feature_mask = np.repeat(component_mask, self.sizes)
        components = self.components[:index] + self.components[index + 1 :]
        arrays = (
            self.features[feature_mask],
            self.gram[feature_mask][:, feature_mask],
            self.moments[feature_mask],
        )
        return LinearPosterior(
            self.sample, components, self.variances[component_mask], self.sizes[component_mask], *arrays
        )

    def reestimate_variances(self, step_count: int = 1) -> LinearPosterior:
        """Return the posterior after `step_count` iterations of MacKay's fixed point for the variances."""
        if not step_count or not self.components:
            return self
        effective_counts = np.add.reduceat(
            1 - np.einsum("ij,ij->j", self._inverse_cholesky, self._inverse_cholesky), self.offsets
        )
        squared_norms = (
            np.add.reduceat(self.weights**2, self.offsets) * 2 * self._half_dof / self.penalised_sse
        )
        variances = np.clip(
            squared_norms / np.maximum(effective_counts, 1e-9), 1e-6, 1e9 / self.sample.row_count
        )
        arrays = self.features, self.gram, self.moments
        return LinearPosterior(
            self.sample, self.components, variances, self.sizes, *arrays
        ).reestimate_variances(step_count - 1)

    def get_weights(self, index: int) -> Array:
        """Return the posterior mean weights of the component at `index`."""
        return self.weights[self.offsets[index] :][: self.sizes[index]]

    @cached_property
    def residuals(self) -> Array:
        """The residuals of the standardised, weighted response."""
        return self.sample.response - self.weights @ self.features

    @property
    def noise_std(self) -> float:
        """The standard deviation of the noise, in the target's units."""
        return self.sample.scale * float(np.sqrt(self.penalised_sse / self.sample.row_count))

    @property
    def effective_parameter_count(self) -> float:
        """The trace of the hat matrix, without the intercept."""
        return len(self.gram) - float(np.vdot(self._inverse_cholesky, self._inverse_cholesky))

    def project_features(self, features: Array) -> Array:
        """Return U such that ZZ' - UU' is the unexplained covariance of the centred `features` Z."""
        result: Array = (features @ self.features.T * self._prior_stds) @ self._inverse_cholesky.T
        return result

    @cached_property
    def smoother(self) -> Array:
        """The (features, rows) matrix S such that S'S maps a centred response to its fitted values."""
        result: Array = (self._inverse_cholesky * self._prior_stds) @ self.features
        return result

    @cached_property
    def leave_one_out_predictions(self) -> Array:
        """Each row's target as predicted from the other rows, with the components fixed."""
        sample, smoother = self.sample, self.smoother
        leverage = sample.weights / sample.row_count + np.einsum("ij,ij->j", smoother, smoother)
        errors = self.residuals / np.maximum(1 - leverage, 1e-6)
        result: Array = sample.target - errors * sample.scale / sample.sqrt_weights
        return result

    def compute_removal_losses(self) -> Array:
        """Return the log evidence lost by removing each component alone."""
        losses = np.empty(len(self.sizes))
        for index, (start, size) in enumerate(zip(self.offsets, self.sizes, strict=True)):
            block = self._inverse_cholesky[start:, start : start + size]
            cholesky, _ = lapack.dpotrf(block.T @ block, lower=1)
            whitened_weights, _ = lapack.dtrtrs(
                cholesky, self._whitened_weights[start : start + size], lower=1
            )
            likelihood_loss = self._half_dof * np.log1p(
                whitened_weights @ whitened_weights / self.penalised_sse
            )
            losses[index] = likelihood_loss + np.log(cholesky.diagonal()).sum()
        return losses

    def compute_gains(self, candidates: Sequence[ModelComponent]) -> tuple[Array, Array]:
        """Return the log evidence gained by adding each of `candidates` alone, and its optimal variance."""
        gains, variances = np.empty((2, len(candidates)))
        pending_by_size: dict[int, dict[int, Array]] = defaultdict(dict)
        element_count = 0
        for index, candidate in enumerate(candidates):
            features = candidate.compute_features(self.sample.factors)
            pending_by_size[len(features)][index] = features
            element_count += features.size
            if element_count > MAX_BATCH_ELEMENTS or index == len(candidates) - 1:
                for batch in pending_by_size.values():
                    gains[list(batch)], variances[list(batch)] = self._compute_batch_gains(
                        np.array(list(batch.values()))
                    )
                pending_by_size.clear()
                element_count = 0
        return gains, variances

    def _compute_batch_gains(self, features: Array) -> tuple[Array, Array]:
        """Maximise each gain over τ. It has a closed form in the eigenbasis of the unexplained covariance."""
        candidate_count, feature_count, row_count = features.shape
        features = self.sample.centre_and_weight(features)
        explained = self.project_features(features.reshape(-1, row_count)).reshape(
            candidate_count, feature_count, -1
        )
        eigenvalues, eigenvectors = np.linalg.eigh(features @ features.mT - explained @ explained.mT)
        squared_projections = ((features @ self.residuals)[:, None] @ eigenvectors) ** 2
        variances = SIGNAL_TO_NOISE_GRID / row_count
        inflation = 1 + variances[:, None] * np.maximum(eigenvalues, 1e-11 * row_count)[:, None]
        penalised_sse = np.maximum(
            self.penalised_sse - variances * (squared_projections / inflation).sum(axis=2),
            MIN_RESIDUAL_FRACTION * row_count,
        )
        gains = (
            -self._half_dof * np.log(penalised_sse / self.penalised_sse) - np.log(inflation).sum(axis=2) / 2
        )
        return gains.max(axis=1), variances[gains.argmax(axis=1)]


def _invert_cholesky(gram: Array) -> Array:
    """Return L⁻¹, where LL' = I + `gram`. `gram` is overwritten."""
    if not len(gram):
        return gram
    gram.flat[:: len(gram) + 1] += 1
    cholesky, _ = lapack.dpotrf(gram.T, lower=1, overwrite_a=1)
    inverse: Array = lapack.dtrtri(cholesky, lower=1, overwrite_c=1)[0]
    return inverse
