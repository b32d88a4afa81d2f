"""The Gaussian prior on a parameter update, and its selection by marginal likelihood.

The update δ, in scaled units, has the covariance σ² Σ / memory, where σ² is the noise variance of the rows. Σ
is normalised so that the prior has the weight of `memory` rows. It mixes independent updates of single
parameters with joint updates that change the predictions smoothly, as most real shifts do. For a model that
is linear in δ, the marginal likelihood has a closed form for each memory and each mixture.
"""

from typing import NamedTuple

import numpy as np
lazy from scipy.optimize import nnls

from fuzzydsl.arrays import Array, Mask
from fuzzydsl.learning.linear_algebra import TruncatedSVD

#: The candidate fractions of Σ that are assigned to the joint updates.
JOINT_VARIANCE_FRACTIONS = (0.5, 0.9, 0.99, 0.999)
MIN_MEMORY = 1e-6
#: Predictions are linear in constants, but only approximately so in terms and weights. The prior deviation of
#: those is multiplied by this scale, unless removing it raises the log-likelihood by more than the penalty.
NONLINEAR_PARAMETER_SCALE, NONLINEAR_PENALTY = 0.02, 4.0
#: A shift must raise the log-likelihood by `SHIFT_THRESHOLD + SMALL_SAMPLE_CORRECTION / observation_count`.
SHIFT_THRESHOLD, SMALL_SAMPLE_CORRECTION = 3.0, 20.0


class LowRankScaling(NamedTuple):
    """A matrix with the eigenvalues `direction_scales` along orthonormal `directions`.

    Its eigenvalue on their orthogonal complement is `complement_scale`.
    """

    directions: Array
    direction_scales: Array
    complement_scale: float

    def __call__(self, vectors: Array, power: int = 1) -> Array:
        correction = (vectors @ self.directions) * (
            self.direction_scales**power - self.complement_scale**power
        )
        scaled: Array = vectors * self.complement_scale**power + correction @ self.directions.T
        return scaled


class CovarianceFactor(NamedTuple):
    """A square root of Σ: the low-rank `scaling`, followed by one of `scales` for each parameter."""

    scaling: LowRankScaling
    scales: Array
    #: Subtracted from its log-likelihood during selection.
    selection_penalty: float

    def unwhiten(self, deviates: Array) -> Array:
        """Return the parameter updates that correspond to the independent standard `deviates`."""
        return self.scaling(deviates) * self.scales

    def whiten(self, updates: Array) -> Array:
        """Return the independent standard deviates that correspond to the parameter `updates`."""
        return self.scaling(updates / self.scales, -1)

    def transform_jacobian(self, jacobian: Array) -> Array:
        """Convert `jacobian` from derivatives by parameter to derivatives by deviate."""
        return self.scaling(jacobian * self.scales)


class GaussianPrior(NamedTuple):
    """A zero-mean prior on the parameter update, with the weight of `memory` rows."""

    covariance_factor: CovarianceFactor
    memory: float

    def compute_penalty(self, updates: Array) -> Array:
        """Return the penalty, in squared errors, of (candidate_count, parameter_count) `updates`."""
        penalty: Array = self.memory * np.square(self.covariance_factor.whiten(updates)).sum(axis=-1)
        return penalty


def make_candidate_factors(
    probe_jacobian: Array, trends: Array, jacobian: Array, is_constant: Mask
) -> list[CovarianceFactor]:
    """Return the covariance factors from which the prior is selected.

    `probe_jacobian` and `jacobian` are the (point_count, parameter_count) derivatives of the predictions at
    the probes and at the rows. `trends` is a (probe_count, trend_count) basis of smooth changes in the
    predictions. `is_constant` marks the parameters that are consequent constants.
    """
    # A parameter with a large derivative, such as the edge of a narrow term, must not dominate Σ.
    max_derivatives = np.abs(probe_jacobian).max(axis=0)
    derivative_limit = 3 * np.median(max_derivatives[max_derivatives > 0]) if max_derivatives.any() else 1.0
    scales = derivative_limit / np.maximum(max_derivatives, derivative_limit)
    if is_constant.all() or not is_constant.any():
        return _make_mixed_factors(probe_jacobian, trends, jacobian, scales, 0.0)
    restricted_scales = np.where(is_constant, 1.0, NONLINEAR_PARAMETER_SCALE * scales)
    return [
        *_make_mixed_factors(probe_jacobian, trends, jacobian, restricted_scales, 0.0),
        *_make_mixed_factors(probe_jacobian, trends, jacobian, scales, NONLINEAR_PENALTY),
    ]


def _make_mixed_factors(
    probe_jacobian: Array, trends: Array, jacobian: Array, scales: Array, selection_penalty: float
) -> list[CovarianceFactor]:
    probe_jacobian, jacobian = probe_jacobian * scales, jacobian * scales
    svd = TruncatedSVD(probe_jacobian)
    left, singular_values, right = svd.left, svd.singular_values, svd.right
    l2_penalty = 1e-4 * np.square(singular_values).sum() / min(probe_jacobian.shape)
    joint_updates = right.T @ (
        (singular_values / (singular_values**2 + l2_penalty))[:, None] * (left.T @ trends)
    )
    joint_svd = TruncatedSVD(joint_updates)
    directions, joint_singular_values = joint_svd.left, joint_svd.singular_values

    def compute_effect_size(*matrices: Array) -> float:
        return float(max(np.square(matrix).sum(axis=1).mean() for matrix in matrices)) or 1.0

    independent_variance, joint_variances = (
        1 / compute_effect_size(probe_jacobian, jacobian),
        joint_singular_values**2
        / compute_effect_size(probe_jacobian @ joint_updates, jacobian @ joint_updates),
    )
    scalings = (
        LowRankScaling(
            directions,
            np.sqrt((1 - fraction) * independent_variance + fraction * joint_variances),
            ((1 - fraction) * independent_variance) ** 0.5,
        )
        for fraction in JOINT_VARIANCE_FRACTIONS
    )
    return [CovarianceFactor(scaling, scales, selection_penalty) for scaling in scalings]


class LinearisedModel:
    """The regression `jacobian @ δ = residuals`, with the prior `covariance_factor` on the update δ."""

    def __init__(self, jacobian: Array, residuals: Array, covariance_factor: CovarianceFactor) -> None:
        self.covariance_factor, self._residuals = covariance_factor, residuals
        svd = TruncatedSVD(covariance_factor.transform_jacobian(jacobian))
        self._left, self._singular_values, self._right = svd.left, svd.singular_values, svd.right
        self._projected_residuals = self._left.T @ residuals

    def compute_log_likelihoods(self, memories: Array) -> Array:
        """Return the log marginal likelihood of `memories`, up to a constant, with σ² profiled out."""
        signal_to_noise = self._singular_values**2 / memories[:, None]
        orthogonal_error = np.square(self._residuals - self._left @ self._projected_residuals).sum()
        squared_error = orthogonal_error + (self._projected_residuals**2 / (1 + signal_to_noise)).sum(axis=1)
        log_likelihoods: Array = (
            -(len(self._residuals) * np.log(squared_error + 1e-300) + np.log1p(signal_to_noise).sum(axis=1))
            / 2
        )
        return log_likelihoods

    def solve_update(self, memory: float, prior_mean: Array, normals: Array, bounds: Array) -> Array:
        """Return the MAP update for `memory` and `prior_mean`, subject to `normals @ update <= bounds`."""
        projected_residuals = self._projected_residuals - self._singular_values * (
            self._right @ self.covariance_factor.whiten(prior_mean)
        )
        unconstrained_update = prior_mean + self.covariance_factor.unwhiten(
            (projected_residuals * self._singular_values / (self._singular_values**2 + memory)) @ self._right
        )
        if not len(normals):
            return unconstrained_update
        # After whitening by the Hessian, the constrained minimum is the projection onto the constraints.
        whitening = LowRankScaling(self._right.T, (self._singular_values**2 + memory) ** -0.5, memory**-0.5)
        constraint_normals = whitening(self.covariance_factor.transform_jacobian(normals))
        norms = np.linalg.norm(constraint_normals, axis=1)
        constraint_normals, violations = (
            constraint_normals / norms[:, None],
            (normals @ unconstrained_update - bounds) / norms,
        )
        cholesky_factor = np.linalg.cholesky(
            constraint_normals @ constraint_normals.T + 1e-10 * np.eye(len(constraint_normals))
        )
        lagrange_multipliers = nnls(
            cholesky_factor.T,
            np.linalg.solve(cholesky_factor, violations),
            maxiter=100 * len(constraint_normals),
        )[0]
        return unconstrained_update - self.covariance_factor.unwhiten(
            whitening(lagrange_multipliers @ constraint_normals)
        )

    def compute_leverages(self, memory: float) -> Array:
        """Return the diagonal of the hat matrix for `memory`, capped at 0.99."""
        leverages: Array = self._left**2 @ (self._singular_values**2 / (self._singular_values**2 + memory))
        return np.minimum(leverages, 0.99)


def select_prior(
    jacobian: Array, residuals: Array, covariance_factors: list[CovarianceFactor], memory: float
) -> tuple[GaussianPrior, bool]:
    """Return the most likely prior of at most `memory` rows, and whether a lower memory is significant.

    The candidates are `covariance_factors`. See `LinearisedModel` for `jacobian` and `residuals`.
    """
    memories = np.geomspace(memory, min(memory, MIN_MEMORY), 60)
    log_likelihoods = np.array(
        [
            LinearisedModel(jacobian, residuals, covariance_factor).compute_log_likelihoods(memories)
            - covariance_factor.selection_penalty
            for covariance_factor in covariance_factors
        ]
    )
    factor_index, memory_index = np.unravel_index(log_likelihoods.argmax(), log_likelihoods.shape)
    log_ratio = log_likelihoods.max() - log_likelihoods[:, 0].max()
    return GaussianPrior(covariance_factors[factor_index], float(memories[memory_index])), bool(
        log_ratio > SHIFT_THRESHOLD + SMALL_SAMPLE_CORRECTION / len(residuals)
    )
