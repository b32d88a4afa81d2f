"""The range to which a learned output is clipped."""

import math

import numpy as np

from fuzzydsl.arrays import Array

DEFAULT_MARGIN = 0.25
#: An extreme value is a floor or ceiling if this fraction of the rows, and this many rows, have it.
MIN_TIED_FRACTION, MIN_TIED_ROWS = 0.1, 5
#: The largest span on which the margin of a logarithm is based: about log 2.
MAX_LOG_SPAN = 0.7


def compute_prediction_limits(
    values: Array, margin: float = DEFAULT_MARGIN, is_logarithm: bool = False
) -> tuple[float, float]:
    """Return round limits about `margin` times the span of the non-constant `values` beyond their extremes.

    A limit stays at an extreme that many rows share, such as 0 and 1 for an indicator. Unless `is_logarithm`,
    limits do not cross 0 if no value does, and values that span most of 0 to 1 stay within that interval.
    """
    low, high = float(values.min()), float(values.max())
    span = min(high - low, MAX_LOG_SPAN) if is_logarithm else high - low
    decimals = 1 - math.floor(math.log10(margin * span))
    lower, upper = round(low - margin * span, decimals), round(high + margin * span, decimals)
    if not is_logarithm:
        lower, upper = max(lower, 0.0) if low >= 0 else lower, min(upper, 0.0) if high <= 0 else upper
        if low >= 0 and high <= 1 and span > 0.8:
            upper = min(upper, 1.0)
    low_count, high_count = np.count_nonzero(values == low), np.count_nonzero(values == high)
    is_two_valued = low_count + high_count == len(values)
    min_count = 1 if is_two_valued else max(MIN_TIED_FRACTION * len(values), MIN_TIED_ROWS)
    return low if low_count >= min_count else lower + 0.0, high if high_count >= min_count else upper + 0.0
