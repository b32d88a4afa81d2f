"""Standard units, in which all factors without hinted terms have the same initial network."""

from typing import NamedTuple

import numpy as np

from fuzzydsl.plugin_api import Array, TrainingData


class AffineScaling(NamedTuple):
    """The map `offsets + scales * standard_value`. Each array has the factors and then the target."""

    offsets: Array
    scales: Array
    #: (factors + 1, rows), in standard units.
    table: Array


def compute_scaling(problem: TrainingData) -> AffineScaling:
    """Standardise the target of `problem`, and scale factors from 0 to 1 unless hints define their terms."""
    values = problem.values.T
    low, high = values.min(axis=1), values.max(axis=1)
    is_unscaled = problem.is_categorical | [factor.has_declared_terms for factor in problem.factors]
    offsets = np.append(np.where(is_unscaled, 0.0, low), problem.y.mean())
    target_span = np.ptp(problem.y)  # Squares of tiny values would underflow.
    scales = np.append(np.where(is_unscaled, 1.0, high - low), target_span * np.std(problem.y / target_span))
    table = (np.vstack([values, problem.y]) - offsets[:, None]) / scales[:, None]
    return AffineScaling(offsets, scales, np.ascontiguousarray(table))
