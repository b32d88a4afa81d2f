"""The engine's own elementwise operators. Like a plugin's, each accepts arrays and scalars."""

from typing import Any

import numpy as np

from fuzzydsl.plugins.facts import where

#: The relative difference below which two labels have equal support.
TIE_TOLERANCE = 1e-12


def load_constant(value: float) -> Any:
    """Return `value` for every row."""
    return value


def add(a: Any, b: Any) -> Any:
    """Return `a + b`."""
    return a + b


def subtract(a: Any, b: Any) -> Any:
    """Return `a - b`."""
    return a - b


def multiply(a: Any, b: Any) -> Any:
    """Return `a * b`."""
    return a * b


def divide(a: Any, b: Any) -> Any:
    """Return `a / b`."""
    return a / b


def raise_to_power(a: Any, b: Any) -> Any:
    """Return `a ** b`."""
    return a**b


def scale(a: Any, factor: float) -> Any:
    """Return `factor * a`."""
    return factor * a


def add_scaled(a: Any, b: Any, factor: float) -> Any:
    """Return `a + factor * b`."""
    return a + factor * b


def subtract_scaled(a: Any, b: Any, factor: float) -> Any:
    """Return `a - factor * b`."""
    return a - factor * b


def evaluate_linear(a: Any, intercept: float, coefficient: float) -> Any:
    """Return the linear function of `a` with `intercept` and `coefficient`."""
    return intercept + coefficient * a


def evaluate_linear2(a: Any, b: Any, intercept: float, a_coefficient: float, b_coefficient: float) -> Any:
    """Return the linear function of `a` and `b` with `intercept`, `a_coefficient` and `b_coefficient`."""
    return intercept + a_coefficient * a + b_coefficient * b


def compute_growth_rate(current: Any, previous: Any) -> Any:
    """Return the relative change from `previous` to `current`."""
    return current / previous - 1


def apply_growth_rate(rate: Any, previous: Any) -> Any:
    """Return `previous` after a relative change of `rate`."""
    return previous * (1 + rate)


def select_maximum(a: Any, b: Any) -> Any:
    """Return the larger of `a` and `b`, or `b` if either is NaN."""
    return where(a > b, a, b)


def select_minimum(a: Any, b: Any) -> Any:
    """Return the smaller of `a` and `b`, or `b` if either is NaN."""
    return where(a < b, a, b)


def is_tied(best: Any, second: Any, full_strength: float) -> Any:
    """Return 1 where `second` equals `best` within tolerance and `best` reaches `full_strength`."""
    return where((second >= best * (1 - TIE_TOLERANCE)) & (best >= full_strength), 1.0, 0.0)


def add_logarithm(a: Any, factor: float) -> Any:
    """Multiply by `factor` the value whose logarithm is `a`, in log space."""
    return a + np.log(factor)


def multiply_if_fired(strength: Any, value: Any) -> Any:
    """Return `strength * value`, or 0 where `strength` is 0, even if `value` is undefined there."""
    return where(strength > 0, strength * value, 0.0)


def select_if_greater(a: Any, b: Any, value: float) -> Any:
    """Return `value` where `a > b`, and 0 elsewhere."""
    return where(a > b, value, 0.0)


def clamp(x: Any, low: float, high: float) -> Any:
    """Return `x` limited to [`low`, `high`]. NaN is preserved."""
    return where(x < low, low, where(x > high, high, x))


def evaluate_hat(x: Any, left: float, peak: float, right: float) -> Any:
    """Return the hat function that is 1 at `peak`, and 0 outside (`left`, `right`). NaN is preserved."""
    height = where(x < peak, x - left, right - x) / where(x < peak, peak - left, right - peak)
    return where(height < 0, 0.0, height)


def is_label(x: Any, label: float) -> Any:
    """Return 1 where `x` equals the label index `label`, and 0 elsewhere."""
    return where(x == label, 1.0, 0.0)


def mask_value(x: Any, sentinel: float) -> Any:
    """Return `x`, with NaN where it equals `sentinel`."""
    return where(x == sentinel, np.nan, x)


def fill_missing(x: Any, fallback: Any) -> Any:
    """Return `x`, with `fallback` where it is NaN."""
    return where(x == x, x, fallback)


def select_if_known(x: Any, missing_marker: Any, fallback: float) -> Any:
    """Return `x`, with `fallback` where `missing_marker` is NaN."""
    return where(missing_marker == missing_marker, x, fallback)


def select_if_fired(x: Any, support: Any, fallback: float) -> Any:
    """Return `x` where `support` is positive, and `fallback` elsewhere."""
    return where(support > 0, x, fallback)


def is_missing(x: Any) -> Any:
    """Return 1 where `x` is NaN, and 0 elsewhere."""
    return where(x == x, 0.0, 1.0)


def is_outside(x: Any, low: float, high: float) -> Any:
    """Return 1 where `x` is outside [`low`, `high`], and 0 elsewhere."""
    return where((x < low) | (x > high), 1.0, 0.0)


def is_unfired(support: Any, missing_marker: Any) -> Any:
    """Return 1 where `support` is not positive although `missing_marker` is not NaN."""
    return where((support > 0) | (missing_marker != missing_marker), 0.0, 1.0)


def is_undefined(x: Any, missing_marker: Any) -> Any:
    """Return 1 where `x` is not finite although `missing_marker` is not NaN."""
    return where((np.abs(x) < np.inf) | (missing_marker != missing_marker), 0.0, 1.0)
