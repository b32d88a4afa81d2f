"""Stacking weights for the estimates and spreads of an ensemble's families, from holdout residuals."""

import numpy as np

from fuzzydsl.plugin_api import Array

#: The shrinkage of the weights toward their prior, in equivalent holdout predictions.
PRIOR_SAMPLE_SIZE = 30.0
#: Residuals are winsorised at this multiple of the mean residual norm.
MAX_RESIDUAL_RATIO = 4.0
TEMPERATURE = 5.0


def fit_family_weights(residuals: Array, spreads: Array, prior_weights: Array) -> Array:
    """Return non-negative weights that sum to 1 and minimise the (cells, features, families) `residuals`.

    They are shrunk toward `prior_weights`. Cells with large `spreads` are downweighted, since otherwise the
    few largest values of a skewed column would determine the weights.
    """
    residuals = residuals / np.sqrt(spreads / spreads.mean())[:, None, None]
    norms = np.sqrt((residuals**2).mean(axis=1) @ prior_weights) + 1e-12
    residuals /= np.maximum(1.0, norms / (MAX_RESIDUAL_RATIO * norms.mean()))[:, None, None]
    flattened = residuals.reshape(-1, len(prior_weights))
    gram = flattened.T @ flattened
    gram *= len(residuals) / (prior_weights @ gram @ prior_weights + 1e-12)
    return _minimise_on_simplex(
        gram + PRIOR_SAMPLE_SIZE * np.eye(len(prior_weights)), PRIOR_SAMPLE_SIZE * prior_weights
    )


def fit_spread_weights(residuals: Array, spreads: Array) -> Array:
    """Return weights for (cells, families) `spreads`, by how well each predicts the size of `residuals`.

    They are tempered likelihoods of a Laplace distribution whose scale is a multiple of the spread.
    """
    scales = (np.abs(residuals)[:, None] / spreads).mean(axis=0) + 1e-12
    log_likelihoods = -np.log(scales * spreads).sum(axis=0)
    weights: Array = np.exp((log_likelihoods - log_likelihoods.max()) / TEMPERATURE)
    return weights / weights.sum()


def _minimise_on_simplex(quadratic: Array, linear: Array) -> Array:
    """Minimise w'Qw / 2 - l'w under sum(w) = 1, dropping the most negative weight until none is left."""
    is_active = np.ones(len(linear), bool)
    while True:
        right_hand_sides = np.column_stack([linear[is_active], np.ones(is_active.sum())])
        unconstrained, constraint_direction = np.linalg.solve(
            quadratic[np.ix_(is_active, is_active)], right_hand_sides
        ).T
        weights = np.zeros(len(linear))
        weights[is_active] = (
            unconstrained + constraint_direction * (1 - unconstrained.sum()) / constraint_direction.sum()
        )
        if weights.min() >= 0:
            return weights
        is_active[weights.argmin()] = False
