"""Detection of sentinels: numbers such as -999 that encode a missing value in a numeric column.

A sentinel is an extreme value of its column, separated from the inliers (all other values) by an empty
interval. The required separation is small for a conventional code and large for any other repeated value.
"""

import re
from itertools import product

import numpy as np

from fuzzydsl.arrays import Array, Indices

#: Surveys use several adjacent codes, such as -999, -998 and -997.
MAX_SENTINELS_PER_TAIL = 4
#: The digits of conventional codes: 99, 999.9, 9998, 997, 888, 7777, and the limits of integer types.
CODE_DIGITS = re.compile(r"9{2,}|9{2,}[5-8]|9[78]|8{2,}|7{2,}|6{3,}|3276[78]|65535|214748364[78]|4294967295")
SINGLE_DIGIT_CODES = (-1, -7, -8, -9)
#: Minimum inlier counts for a code of three or more digits, and for any other value.
MIN_INLIERS_LONG_CODE, MIN_INLIERS = 3, 10
#: Minimum separations, in tail lengths, on the linear scale and on the logarithmic scale.
CODE_SEPARATION, OUTLIER_SEPARATION = (1.0, 2 / 3), (10.0, 2.0)
#: If a larger fraction of the inliers ends in 9, as prices do, a value such as 999 is not a code.
MAX_FINAL_NINE_FRACTION = 0.5


def detect_sentinels(values: Array) -> tuple[float, ...]:
    """Return the probable sentinels among `values`, in ascending order. Non-finite values are skipped."""
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    low_limit, high_limit = (_count_candidates(distinct[::step], counts[::step]) for step in (1, -1))
    # Largest set first: -998 must be removed before -999 is separated from the inliers.
    for low_count, high_count in sorted(product(range(low_limit + 1), range(high_limit + 1)), key=sum)[:0:-1]:
        stop = len(distinct) - high_count
        indices = [*range(low_count), *range(stop, len(distinct))]
        if low_count < stop and all(
            _is_sentinel(float(distinct[i]), int(counts[i]), distinct[low_count:stop], counts[low_count:stop])
            for i in indices
        ):
            return tuple(_restore_decimal(float(distinct[i])) for i in indices)
    return ()


def _count_candidates(distinct: Array, counts: Indices) -> int:
    """Return how many leading `distinct` values are repeated or conventional codes.

    Zero is never a candidate, because a zero-inflated column has the same distribution as one coded with 0.
    """
    for index, value in enumerate(distinct[:MAX_SENTINELS_PER_TAIL].tolist()):
        if value == 0 or (counts[index] < 2 and not _count_code_digits(value)):
            return index
    return min(len(distinct), MAX_SENTINELS_PER_TAIL)


def _is_sentinel(value: float, count: int, inliers: Array, inlier_counts: Indices) -> bool:
    """Return whether `value`, which occurs `count` times, is a sentinel beside the sorted `inliers`."""
    digit_count, inlier_count = _count_code_digits(value), int(inlier_counts.sum())
    if inlier_count < (MIN_INLIERS_LONG_CODE if digit_count >= 3 else MIN_INLIERS):
        return False
    if digit_count >= 2 and value <= -99 and inliers[0] >= 0 and (count > 1 or digit_count >= 3):
        return True  # The sign separates it, however wide the range of the inliers is.
    low, high = float(inliers[0]), float(inliers[-1])
    # A tail length is at least half the range, so most candidates are rejected without computing a median.
    if low == high or max(low - value, value - high) < CODE_SEPARATION[0] * (high - low) / 2:
        return False
    separation = _compute_separation(value, inliers, inlier_counts)
    if (separation < CODE_SEPARATION).any():
        return False
    is_extreme = bool((separation >= OUTLIER_SEPARATION).all())
    if digit_count and not (value > 0 and _has_price_endings(inliers)):
        # -1 is also an ordinary level of a rating, so the code of one digit needs twice the separation.
        is_separated = digit_count > 1 or separation[0] > 2 * CODE_SEPARATION[0]
        return bool(is_separated) if count > 1 else digit_count >= 3 and is_extreme
    # Few distinct inliers may be the levels of an experiment, such as doses of 1, 2 and 100.
    return is_extreme and 1 < count < inlier_count and len(inliers) >= MIN_INLIERS


def _compute_separation(value: float, inliers: Array, inlier_counts: Indices) -> Array:
    """Return the distance from `value` to the nearest inlier in tail lengths, as (linear, logarithmic).

    The tail length is the distance from the median to that inlier, and at least half the inliers' range.
    The logarithmic scale accounts for skewed columns. It is infinite unless `value` extends a tail away from
    zero, and its median excludes zeros and values of the opposite sign.
    """
    if value < inliers[0]:
        value, inliers, inlier_counts = -value, -inliers[::-1], inlier_counts[::-1]
    nearest, positive = inliers[-1], inliers > 0
    with np.errstate(all="ignore"):
        tail_length = max(nearest - _compute_median(inliers, inlier_counts), (nearest - inliers[0]) / 2)
        log_separation = np.inf
        if nearest > 0:
            median = _compute_median(inliers[positive], inlier_counts[positive])
            log_separation = np.log(value / nearest) / np.log(nearest / median)
        return np.array([(value - nearest) / tail_length, log_separation])


def _compute_median(distinct: Array, counts: Indices) -> float:
    """Return the lower median of the sorted `distinct` values, weighted by `counts`."""
    return float(distinct[np.searchsorted(counts.cumsum(), counts.sum() / 2)])


def _count_code_digits(value: float) -> int:
    """Return the digit count of `value` if it is a conventional code, and otherwise 0."""
    if value in SINGLE_DIGIT_CODES:
        return 1
    digits = _format_digits(value)
    # 9.9 and 7.7 are common measurements, so a code has two integer digits or is negative.
    return len(digits) if CODE_DIGITS.fullmatch(digits) and (value >= 10 or value <= -9) else 0


def _has_price_endings(inliers: Array) -> bool:
    """Return whether most of the largest `inliers` have 9 as their last digit."""
    return bool(np.mean([_format_digits(x).endswith("9") for x in inliers[-20:]]) > MAX_FINAL_NINE_FRACTION)


def _format_digits(value: float) -> str:
    return f"{abs(_restore_decimal(value)):.12g}".replace(".", "")


def _restore_decimal(value: float) -> float:
    """Return 999.9 for its float32 rounding, 999.900024..., and `value` itself if it is not a float32."""
    with np.errstate(over="ignore"):
        single = np.float32(value)
    return float(str(single)) if float(single) == value and abs(value) < 2**24 else float(value)
