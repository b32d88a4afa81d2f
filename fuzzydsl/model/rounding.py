"""Rounding of learned values to the precision that affects the result."""

import math
from collections.abc import Iterable

import numpy as np

from fuzzydsl.arrays import Array, Mask


def rounded(value: float, tolerance: float) -> float:
    """Return `value` rounded to the fewest decimals that change it by at most `tolerance`."""
    if not 0 < tolerance < math.inf:
        return float(value)
    return round(float(value), _compute_decimal_count(tolerance)) + 0.0  # Adding zero turns -0.0 into 0.0.


def has_variation(values: Array) -> Mask:
    """Return whether `values` differ along the last axis by more than floating-point rounding error."""
    low, high = values.min(axis=-1), values.max(axis=-1)
    is_varying: Mask = high - low > 1e-14 * np.maximum(high, -low)
    return is_varying


def round_significant(value: float, digits: int = 3) -> float:
    """Return `value` rounded to `digits` significant digits."""
    return float(f"{value:.{digits}g}")


def round_knots(knots: Iterable[float], relative_tolerance: float = 0.005) -> list[float]:
    """Round each of the ascending `knots`, by at most `relative_tolerance` of its smaller knot spacing."""
    points = np.fromiter(knots, float)
    spacings = np.diff(points, prepend=-np.inf, append=np.inf)
    return list(
        map(rounded, points, relative_tolerance * np.minimum(spacings[:-1], spacings[1:]), strict=False)
    )


def round_range_outward(low: float, high: float) -> tuple[float, float]:
    """Return a range with rounded bounds that contains `low` and `high`, at most 0.2% wider on each side."""
    if low == high:
        return round_range_outward(low - (abs(low) or 1) / 2, high + (abs(high) or 1) / 2)
    decimals = _compute_decimal_count((high - low) / 1000)
    start, end = round(float(low), decimals), round(float(high), decimals)
    start = start if start <= low else round(start - 10.0**-decimals, decimals)
    end = end if end >= high else round(end + 10.0**-decimals, decimals)
    return float(min(start, low)) + 0.0, float(max(end, high)) + 0.0


def _compute_decimal_count(tolerance: float) -> int:
    return -math.floor(math.log10(2 * tolerance))
