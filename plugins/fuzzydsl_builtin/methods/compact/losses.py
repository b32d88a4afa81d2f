"""The losses that the search minimises. Scores are shaped (output_count, row_count).

A deviance is -2 times a log-likelihood, up to a constant, so penalties have one unit under every loss.
"""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from fuzzydsl.plugin_api import Array, Indices

#: The relative noise variance below which a closer fit earns nothing, so that exact data get few rules.
MIN_DISPERSION = 1e-5
#: Elastic-net penalties on the constants. The lasso parts keep large rules from cancelling. The ridge parts
#: stay small, since a ridge rewards splitting one rule into several similar ones.
NUMERIC_RIDGE = 1.2
NUMERIC_LASSO_PER_ROW = 0.0015
POINTS_RIDGE = 0.03
POINTS_LASSO = 0.2
#: Class boundaries are sharp more often than numeric responses are, so steep ramps cost less there.
NUMERIC_STEEPNESS_PENALTY = 2.0
POINTS_STEEPNESS_PENALTY = 0.1
#: Times the root of the training log loss: the multiple of Akaike's correction that held-out rows showed.
OPTIMISM_SCALE = 2.2


class LossValue(NamedTuple):
    """A `deviance`, with the negative gradient and the Fisher weights of half of it by score."""

    deviance: float
    residuals: Array
    weights: Array
    #: For a softmax, whose Hessian is diag(weights) less the outer product of these. Otherwise None.
    probabilities: Array | None = None


class Loss(ABC):
    """A likelihood of the target as a function of the scores."""

    #: (output_count,): the scores of the model without rules.
    initial_base: Array
    #: The indices of the scores that rules may add to.
    outputs: range
    #: The coefficient of the sum of squared rule constants in the objective.
    ridge: float
    #: Half the coefficient of the sum of absolute rule constants in the objective.
    lasso: float
    #: The coefficient of the sum of the ramps' squared steepness in the objective.
    steepness_penalty: float

    @abstractmethod
    def evaluate(self, scores: Array) -> LossValue:
        """Return the deviance of `scores` and its derivatives."""

    def compute_size_correction(self, degrees_of_freedom: float) -> float:
        """Return what a fit with `degrees_of_freedom` adds to the criterion when the rows are few."""
        return 0.0

    @abstractmethod
    def compute_error_scale(self, value: LossValue) -> float:
        """Return the derivative of the deviance by the logarithm of the training error, at `value`."""

    @abstractmethod
    def estimate_error(self, scores: Array, degrees_of_freedom: float) -> float:
        """Return the expected error on new rows of a fit with training `scores` and `degrees_of_freedom`."""


class SquaredLoss(Loss):
    """The Gaussian likelihood of a numeric `target`, with the variance profiled out.

    The model's own score is `offset + scale * score`, where `score` is the one that the search sees.
    """

    def __init__(self, target: Array) -> None:
        self.target = target
        self.offset, self.scale = float(target.mean()), float(target.std()) or 1.0
        self._standardised = (target - self.offset) / self.scale
        self.initial_base = np.zeros(1)
        self.outputs = range(1)
        self.ridge = NUMERIC_RIDGE
        self.lasso = NUMERIC_LASSO_PER_ROW * len(target)
        self.steepness_penalty = NUMERIC_STEEPNESS_PENALTY

    def evaluate(self, scores: Array) -> LossValue:
        residuals, row_count = self._standardised - scores, len(self.target)
        dispersion = float(residuals[0] @ residuals[0]) / row_count + MIN_DISPERSION
        weights = np.full(scores.shape, 1 / dispersion)
        return LossValue(row_count * math.log(dispersion), residuals / dispersion, weights)

    def compute_size_correction(self, degrees_of_freedom: float) -> float:
        """Return half the term of the corrected AIC, without which a near interpolation always wins."""
        return degrees_of_freedom**2 / max(len(self.target) - degrees_of_freedom, 1)

    def compute_error_scale(self, value: LossValue) -> float:
        return len(self.target)

    def estimate_error(self, scores: Array, degrees_of_freedom: float) -> float:
        """Return the RMSE by generalised cross-validation (Craven and Wahba, 1979)."""
        residuals, row_count = self.scale * (self._standardised - scores[0]), len(self.target)
        return math.sqrt(np.mean(residuals**2)) * row_count / max(row_count - degrees_of_freedom, 1)


class SoftmaxLoss(Loss):
    """The multinomial likelihood of `labels`, which are indices below `class_count`."""

    def __init__(self, labels: Indices, class_count: int) -> None:
        self.indicators = (labels == np.arange(class_count)[:, None]).astype(float)
        # Half a row for each class keeps the score of an absent class finite.
        self.initial_base = np.log(self.indicators.sum(axis=1) + 0.5)
        # With two classes, points for one are points against the other.
        self.outputs = range(1, 2) if class_count == 2 else range(class_count)
        self.ridge = POINTS_RIDGE
        self.lasso = POINTS_LASSO
        self.steepness_penalty = POINTS_STEEPNESS_PENALTY

    def compute_error_scale(self, value: LossValue) -> float:
        return value.deviance

    def estimate_error(self, scores: Array, degrees_of_freedom: float) -> float:
        """Return the mean log loss by Akaike's correction, which is scaled down as the classes separate."""
        row_count = scores.shape[1]
        log_loss = max(self.evaluate(scores).deviance, 0) / (2 * row_count)
        return log_loss + OPTIMISM_SCALE * math.sqrt(log_loss) * degrees_of_freedom / row_count

    def evaluate(self, scores: Array) -> LossValue:
        shifted = scores - scores.max(axis=0)
        exponentials = np.exp(shifted)
        totals = exponentials.sum(axis=0)
        probabilities = exponentials / totals
        deviance = 2 * float(np.log(totals).sum() - np.vdot(shifted, self.indicators))
        return LossValue(deviance, self.indicators - probabilities, probabilities, probabilities)
