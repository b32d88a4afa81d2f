"""The batched mixture computations, compared with the textbook formulas for single rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

from fuzzydsl_builtin.imputers.clusters import blocks, mixture
from fuzzydsl_builtin.imputers.clusters.mixture import GaussianMixtures
from fuzzydsl_builtin.imputers.clusters.weights import fit_family_weights


@pytest.fixture(params=[blocks.MAX_BLOCK_ELEMENTS, 200], ids=["one block", "many blocks"])
def mixture_and_table(request, monkeypatch):
    monkeypatch.setattr(blocks, "MAX_BLOCK_ELEMENTS", request.param)
    rng = np.random.default_rng(0)
    covariance_factors = rng.normal(size=(3, 4, 6))
    covariances = (covariance_factors @ covariance_factors.transpose(0, 2, 1) / 6).transpose(1, 2, 0)
    table = np.where(rng.random((30, 4)) < 0.4, np.nan, rng.normal(size=(30, 4)))
    table[0] = np.nan
    return GaussianMixtures(
        np.array([3]), np.array([1.0, 2.0, 4.0]), rng.normal(size=(4, 3)), covariances
    ), table


def compute_conditionals(clusters, row):
    """Return each cluster's responsibility for `row`, and its conditional mean and covariance."""
    missing_mask, responsibilities, means, covariances = np.isnan(row), [], [], []
    for mass, centre, covariance in zip(
        clusters.masses, clusters.centres.T, clusters.covariances.T, strict=True
    ):
        coefficients = covariance[:, ~missing_mask] @ np.linalg.inv(
            covariance[np.ix_(~missing_mask, ~missing_mask)]
        )
        responsibilities.append(
            mass * norm.pdf(row, centre, np.sqrt(covariance.diagonal()))[~missing_mask].prod()
        )
        means.append(centre + coefficients @ (row - centre)[~missing_mask])
        covariances.append(covariance - coefficients @ covariance[~missing_mask])
    return np.array(responsibilities) / sum(responsibilities), np.array(means), np.array(covariances)


def test_estimate_is_weighted_mean_of_cluster_regressions(mixture_and_table):
    clusters, table = mixture_and_table
    expected = []
    for row in table:
        responsibilities, means, covariances = compute_conditionals(clusters, row)
        mean, within_variance = (
            responsibilities @ means,
            responsibilities @ covariances.diagonal(axis1=1, axis2=2),
        )
        expected += list(
            np.array([mean, within_variance, within_variance + responsibilities @ (means - mean) ** 2]).T[
                np.isnan(row)
            ]
        )
    assert_allclose(np.hstack(clusters.predict_missing(table, np.float64)), expected, atol=1e-10)


def test_step_without_priors_matches_expectation_maximisation(mixture_and_table, monkeypatch):
    clusters, table = mixture_and_table
    monkeypatch.setattr(mixture, "MIN_VARIANCE", 0)
    responsibilities, means, covariances = map(
        np.array, zip(*(compute_conditionals(clusters, row) for row in table), strict=True)
    )
    updated = clusters.run_em_step(list(blocks.split_into_blocks(table, 3, np.float64)), prior_row_count=0)
    for cluster in range(3):
        covariance = np.cov(means[:, cluster].T, aweights=responsibilities[:, cluster], ddof=0)
        covariance += np.average(covariances[:, cluster], axis=0, weights=responsibilities[:, cluster])
        assert_allclose(
            updated.centres[:, cluster],
            np.average(means[:, cluster], 0, responsibilities[:, cluster]),
            atol=1e-3,
        )
        assert_allclose(updated.covariances[:, :, cluster], covariance, atol=2e-3)


def test_independent_errors_get_inverse_variance_weights():
    residuals = np.random.default_rng(0).normal(size=(20_000, 1, 2)) * [1, 2]
    assert_allclose(
        fit_family_weights(residuals, np.ones(20_000), np.array([0.5, 0.5])), [0.8, 0.2], atol=0.01
    )


def test_weights_are_non_negative_for_correlated_errors():
    residuals = np.random.default_rng(0).normal(size=(5000, 1, 1)) * [1, 2]
    assert_allclose(fit_family_weights(residuals, np.ones(5000), np.array([0.5, 0.5])), [1, 0])
