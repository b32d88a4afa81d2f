"""The margin by which predictions may exceed the target's range.

Terms and curves are constant beyond their outer knots, so normally only the trend extrapolates. With
correlated factors, however, effects may cancel, and a row that breaks the correlation would get an extreme
prediction. The margin is then small.
"""

import numpy as np

from fuzzydsl.plugin_api import Array
from fuzzydsl_builtin.methods.self_organising.additive_model import AdditiveModel

#: The margins in multiples of the target's range: with a trend, without one, and where effects cancel.
TREND_MARGIN, GRID_MARGIN, UNSTABLE_MARGIN = 1.5, 0.5, 0.25


def compute_margin(model: AdditiveModel, columns: Array, target: Array, rng: np.random.Generator) -> float:
    """Return the margin for `model` of `target`, measured on extreme rows of `columns` sampled with `rng`."""
    target = np.log(target) if model.is_logarithmic else target
    trend, span = model.compute_trend(columns), np.ptp(target)
    corner_values = model.constant + trend.mean() + _sample_corner_values(model, columns, rng)
    overshoot = max(
        corner_values.max() - target.max(), 0 if model.is_logarithmic else target.min() - corner_values.min()
    )
    if overshoot > GRID_MARGIN * span or np.ptp(trend) > 2 * span:
        return UNSTABLE_MARGIN
    return TREND_MARGIN if model.coefficients else GRID_MARGIN


def _sample_corner_values(model: AdditiveModel, columns: Array, rng: np.random.Generator) -> Array:
    """Return the sum of the grids on random rows whose factors are independent and mostly extreme."""
    shape = len(columns), 256
    sampled_values = np.take_along_axis(columns, rng.integers(columns.shape[1], size=shape), axis=1)
    extremes = columns.min(axis=1, keepdims=True), columns.max(axis=1, keepdims=True)
    rows = np.choose(rng.integers(3, size=shape), [sampled_values, *extremes])
    return sum((grid.evaluate(rows) for grid in model.grids.values()), np.zeros(shape[1]))
