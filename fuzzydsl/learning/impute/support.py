"""The support of columns that are measured in only part of a table, such as puberty stage from age eight.

Outside that support the regressions are unconstrained. The inputs are therefore clipped to the range in which
the target is known, as the language clips any input that is out of range.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from fuzzydsl.arrays import Array
from fuzzydsl.learning.impute.method import ColumnDomain

#: Missing values at one end of an input count as structural if their p-value is below this.
SIGNIFICANCE_LEVEL = 1e-6

#: The lower and upper bound of each clipped input, by column index.
SupportBounds = Mapping[int, tuple[float, float]]


def find_support_bounds(target: int, domains: Sequence[ColumnDomain], values: Array) -> SupportBounds:
    """Return bounds for the numeric `domains` whose `values` extend well beyond where `target` is known."""
    known_mask = ~np.isnan(values[:, target])
    if known_mask.all():
        return {}
    min_row_count = np.log(SIGNIFICANCE_LEVEL) / np.log(1 - known_mask.mean())
    minimums, maximums = np.fmin.reduce(values[known_mask]), np.fmax.reduce(values[known_mask])
    exceeds_below, exceeds_above = (
        (values[~known_mask] < minimums).sum(axis=0) > min_row_count,
        (values[~known_mask] > maximums).sum(axis=0) > min_row_count,
    )
    return {
        column: (
            float(minimums[column]) if exceeds_below[column] else domains[column].low,
            float(maximums[column]) if exceeds_above[column] else domains[column].high,
        )
        for column in np.flatnonzero(exceeds_below | exceeds_above).tolist()
        if not domains[column].labels
    }


def clip_to_support(bounds: SupportBounds, values: Array) -> Array:
    """Return a copy of (rows, columns) `values` with the columns in `bounds` clipped."""
    clipped = values.copy()
    for column, limits in bounds.items():
        clipped[:, column] = np.clip(clipped[:, column], *limits)
    return clipped
