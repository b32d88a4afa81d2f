"""Numerical routines that the learners share."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fuzzydsl.plugin_api import TruncatedSVD, compute_permutation_effects


@pytest.mark.parametrize("shape", [(12, 5), (5, 12)])
def test_truncated_svd_matches_lapack_on_a_rank_deficient_matrix(shape):
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(shape[0], 3)) @ rng.normal(size=(3, shape[1]))
    expected = np.linalg.svdvals(matrix)[2::-1]
    svd = TruncatedSVD(matrix)
    assert_allclose(svd.singular_values, expected)
    assert_allclose(svd.left * svd.singular_values @ svd.right, matrix, atol=1e-12)
    assert_allclose(TruncatedSVD(matrix, max_rank=2).singular_values, expected[1:])


def test_permutation_effects_of_a_linear_model_are_slope_times_difference():
    columns = {"a": np.array([1.0, 2, 4]), "b": np.array([0.0, 5, 7])}
    effects = compute_permutation_effects(lambda inputs: 3 * inputs["a"], columns, np.array([2, 0, 1]))
    assert_allclose(effects["a"], [9, -3, -6])
    assert_allclose(effects["b"], 0)
