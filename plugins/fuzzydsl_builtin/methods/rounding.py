"""Rounding of the coefficients of a linear consequent."""

import math

import numpy as np

from fuzzydsl.plugin_api import Array, rounded


def round_coefficients(
    intercept: float, coefficients: Array, values: Array, tolerance: float
) -> tuple[float, list[float]]:
    """Round `intercept` and `coefficients` so that predictions change by at most about `tolerance`.

    `values` is (rows, coefficients). The intercept compensates for the rounding of the coefficients, so a
    factor far from zero needs no extra digits.
    """
    centre = values.mean(axis=0)
    term_tolerance = tolerance / math.sqrt(len(coefficients) + 1)
    max_deviations = np.abs(values - centre).max(axis=0)
    rounded_coefficients = [
        rounded(coefficient, term_tolerance / deviation) if deviation else 0.0
        for coefficient, deviation in zip(coefficients, max_deviations, strict=True)
    ]
    return rounded(
        float(intercept + (coefficients - rounded_coefficients) @ centre), term_tolerance
    ), rounded_coefficients
