"""Significance tests of an expert's rules, independent of the fitting method.

A hint is the hypothesis that the target is nearer to its conclusion where it fires than elsewhere. The target
is regressed on the firing strength, controlling for the model's other factors.
"""

from typing import Literal, NamedTuple

import numpy as np

from fuzzydsl.arrays import Array
from fuzzydsl.learning.data.scaling import Standardiser

#: The minimum number of rows for each control variable.
ROWS_PER_CONTROL = 5
#: A conclusion whose quantile is within this distance of 0.5 is central, and has no direction.
CENTRAL_QUANTILE_RADIUS = 0.15

type HintOutcome = Literal["supported", "contradicted", "undecided"]


class HintVerdict(NamedTuple):
    """The `outcome` of testing a hint against the data, with a short `reason`."""

    outcome: HintOutcome
    reason: str


def compute_verdict(strength: Array, expected: float, y: Array, controls: Array) -> HintVerdict:
    """Test whether `y` is nearer to `expected` where `strength` is high, given the 2-D `controls`."""
    if np.ptp(strength) < 1e-3 or not np.ptp(y):
        firing_pattern = "in no row" if strength.max() < 1e-3 else "alike in every row"
        return HintVerdict(
            "undecided", f"it fires {firing_pattern}" if np.ptp(y) else "the target never changes"
        )
    covariates = controls / np.abs(controls).max(
        axis=0
    )  # Extreme values would overflow or underflow when squared.
    covariates = Standardiser.from_values(covariates).transform(covariates)
    quantile = ((y < expected).mean() + (y <= expected).mean()) / 2
    if abs(quantile - 0.5) > CENTRAL_QUANTILE_RADIUS:
        response = y * np.sign(quantile - 0.5)
        significance = _compute_significance(strength, response, covariates)
        expected_direction, opposite_direction = (
            ("higher", "lower") if quantile > 0.5 else ("lower", "higher")
        )
        if abs(significance) <= 1 < _compute_significance(strength, response, covariates[:, :0]):
            return HintVerdict(
                "undecided", f"the target is {expected_direction} there, but other factors could explain it"
            )
    else:
        coefficients = np.linalg.lstsq(np.column_stack([covariates, strength, np.ones(len(y))]), y)[0][:-2]
        significance = _compute_significance(
            strength, -np.abs(y - covariates @ coefficients - expected), covariates[:, :0]
        )
        expected_direction, opposite_direction = "nearer that value", "further from that value"
    if abs(significance) <= 1:
        return HintVerdict("undecided", "the difference where it fires could be chance")
    if significance > 0:
        return HintVerdict("supported", f"the target is {expected_direction} where it fires")
    return HintVerdict("contradicted", f"the target is {opposite_direction} where it fires")


def _compute_significance(strength: Array, response: Array, covariates: Array) -> float:
    """Return the slope's t statistic divided by its two-sided 5% critical value. Beyond ±1 is significant."""
    response = response / (np.abs(response).max() or 1)
    controls = np.column_stack([covariates, np.ones(len(response))])
    pair = np.column_stack([strength, response])
    coefficients, _, rank, _ = np.linalg.lstsq(controls, pair)
    x, y = (pair - controls @ coefficients).T
    dof = len(y) - int(rank) - 1
    if dof < 2 or x.std() < 1e-6 or y.std() <= 1e-9 * response.std():
        return 0.0
    correlation = float(x @ y / np.sqrt((x @ x) * (y @ y)))
    t_statistic = correlation * np.sqrt(dof / max(1 - correlation**2, 1e-12))
    return float(
        t_statistic / (1.96 + 2.4 / dof + 4 / dof**2)
    )  # The critical value within 4%, without SciPy.
