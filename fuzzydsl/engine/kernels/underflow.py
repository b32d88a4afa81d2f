"""Block kernels that recompute a weighted average in log space, in rows whose strengths underflow."""

import numpy as np

from fuzzydsl.engine.kernels.pointers import CodePointer, FloatPointer, advance

#: Underflow has a negligible effect on a total strength above this.
UNDERFLOW_THRESHOLD = 1e-280


def has_underflow(
    row_count: int,
    total: FloatPointer,
    memory: FloatPointer,
    degrees: CodePointer,
    bounds: FloatPointer,
    degree_count: int,
) -> bool:
    """Return whether some row has a `total` below the threshold, and a degree low enough to be the cause.

    `bounds` has, for each of the registers `degrees`, the open interval in which it can cause underflow.
    """
    low_total_count = 0
    for i in range(row_count):
        low_total_count += total[i] < UNDERFLOW_THRESHOLD
    for j in range(degree_count if low_total_count else 0):
        degree, low, high, match_count = advance(memory, degrees[j]), bounds[2 * j], bounds[2 * j + 1], 0
        for i in range(row_count):
            match_count += (total[i] < UNDERFLOW_THRESHOLD) & (degree[i] > low) & (degree[i] < high)
        if match_count:
            return True
    return False


def reset_underflowed_sums(
    row_count: int, max_logarithm: FloatPointer, total: FloatPointer, moment: FloatPointer
) -> None:
    """Clear `total` and `moment` in underflowed rows. `max_logarithm` becomes -inf there, NaN elsewhere."""
    for i in range(row_count):
        max_logarithm[i] = np.nan
        if total[i] < UNDERFLOW_THRESHOLD:
            max_logarithm[i], total[i], moment[i] = -np.inf, 0.0, 0.0


def add_in_log_space(
    row_count: int,
    max_logarithm: FloatPointer,
    total: FloatPointer,
    moment: FloatPointer,
    logarithm: FloatPointer,
    value: FloatPointer,
) -> None:
    """Add a rule with log strength `logarithm` and `value`, keeping the sums relative to `max_logarithm`."""
    for i in range(row_count):
        if logarithm[i] > max_logarithm[i]:
            rescale_factor = np.exp(max_logarithm[i] - logarithm[i])
            moment[i] = moment[i] * rescale_factor + value[i] if rescale_factor > 0 else value[i]
            max_logarithm[i], total[i] = logarithm[i], total[i] * rescale_factor + 1
        elif logarithm[i] > max_logarithm[i] - 745:
            relative_strength = np.exp(logarithm[i] - max_logarithm[i])
            total[i], moment[i] = total[i] + relative_strength, moment[i] + relative_strength * value[i]
