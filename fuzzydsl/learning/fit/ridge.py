"""Ridge regression whose L2 penalty is selected by leave-one-out cross-validation."""

from typing import NamedTuple

import numpy as np

from fuzzydsl.arrays import Array
from fuzzydsl.learning.linear_algebra import TruncatedSVD

#: The candidate penalties, relative to the mean squared column norm of the design matrix.
RELATIVE_PENALTIES = np.logspace(-9, 3, 37)


class RidgeSolution(NamedTuple):
    """The `weights` of a ridge regression, and its selected L2 `penalty`."""

    weights: Array
    penalty: float
    #: The leave-one-out mean squared error.
    error: float


def fit_ridge(design: Array, y: Array) -> RidgeSolution:
    """Regress the centred `y` on `design`, shaped (row_count, feature_count), with the best L2 penalty.

    Return the weights, the penalty and the leave-one-out mean squared error, which the penalty minimises.
    """
    row_count, feature_count = design.shape
    svd = TruncatedSVD(design, tolerance=1e-13)
    eigenvalues, left = svd.eigenvalues, svd.left
    if not len(eigenvalues):
        return RidgeSolution(np.zeros(feature_count), 1.0, float(y @ y / row_count))
    penalties = RELATIVE_PENALTIES * eigenvalues.sum() / feature_count
    shrinkage, projections = eigenvalues[:, None] / (eigenvalues[:, None] + penalties), left.T @ y
    # The mean removed from `y` adds 1 / row_count to each leverage. A nearly interpolated row has a leverage
    # near 1, which inflates the error of that penalty.
    leverage_complements = np.maximum(1 - 1 / row_count - left**2 @ shrinkage, 1e-12)
    errors = (((y[:, None] - left @ (shrinkage * projections[:, None])) / leverage_complements) ** 2).mean(
        axis=0
    )
    best_index = int(errors.argmin())
    weights = design.T @ (left @ (projections / (eigenvalues + penalties[best_index])))
    return RidgeSolution(weights, float(penalties[best_index]), float(errors[best_index]))
