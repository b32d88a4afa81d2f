"""Numerical probing of operator properties. A plugin that equals a built-in gets the same fast paths."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from fuzzydsl.arrays import Array
from fuzzydsl.diagnostics import FuzzyDSLError
from fuzzydsl.engine.kernel_types import OperatorKernel
from fuzzydsl.plugins.operators import BoundOperator

_PROBE_DEGREES = np.array(
    [0, 1e-200, 1e-12, 1e-3, *np.arange(1, 20) / 20, *(np.arange(1, 20) * 0.618034 % 1), 1 - 1e-9, 1]
)
_PROBE_A, _PROBE_B = (grid.ravel() for grid in np.meshgrid(_PROBE_DEGREES, _PROBE_DEGREES))


@cache
def make_norm_function(norm: BoundOperator) -> Callable[[Array, Array], Array]:
    """Return `norm` as a function of two arrays of degrees."""
    kernel, parameters = (
        OperatorKernel(norm.operator.function, 2, len(norm.parameters)),
        np.array(norm.parameters),
    )

    def evaluate_norm(a: Array, b: Array) -> Array:
        with np.errstate(all="ignore"):
            return np.asarray(kernel.evaluate(a.copy(), b.copy(), *parameters), dtype=float)

    return evaluate_norm


@cache
def is_equivalent(norm: BoundOperator, reference: Callable[..., Any]) -> bool:
    """Return whether `norm` equals the function `reference`, such as `np.minimum`, on the probe grid."""
    return bool(np.allclose(_probe_norm(norm), reference(_PROBE_A, _PROBE_B), rtol=1e-15, atol=0))


@cache
def has_absorbing_zero(tnorm: BoundOperator) -> bool:
    """Return whether `tnorm` is 0 wherever an operand is 0, as every valid t-norm is."""
    return bool((_probe_norm(tnorm)[(_PROBE_A == 0) | (_PROBE_B == 0)] == 0).all())


@cache
def is_smooth(norm: BoundOperator) -> bool:
    """Return whether `norm` has small fourth differences, so that it maps smooth sets to smooth sets."""
    a, b = np.meshgrid(*[np.linspace(0, 1, 129)] * 2)
    degrees = _probe_norm(norm, a.ravel(), b.ravel()).reshape(a.shape)
    return bool(np.abs(np.diff(degrees, 4)).max() < 50 / 128**4)


@cache
def is_scale_invariant(moments: Callable[..., Any]) -> bool:
    """Return whether `moments(area, moment)` is unchanged when both arguments are scaled by one factor."""
    area, moment = np.array([0.3, 2.0, 0.01]), np.array([0.7, -5.0, 3.0])
    return bool(np.allclose(moments(area, moment), moments(area * 1e-3, moment * 1e-3), rtol=1e-12, atol=0))


@cache
def uses_only_maxima(defuzzifier: BoundOperator) -> bool:
    """Return whether a polyline `defuzzifier` ignores everything but the intervals where a set is highest."""
    kernel = OperatorKernel(defuzzifier.operator.function, 2, len(defuzzifier.parameters))
    x = np.array([-7.0, -5.0, -4.0, -1.5, 0.5, 2.0, 3.0, 6.5, 8.0, 11.0])
    for degrees, intervals in (
        ([0.1, 0.8, 0.8, 0.2, 0.799, 0.0, 0.8, 0.8, 0.3, 0.4], [(-5.0, -4.0), (3.0, 6.5)]),
        ([0.0, 0.29, 0.1, 0.3, 0.2, 0.25, 0.0, 0.1, 0.3, 0.0], [(-1.5, -1.5), (8.0, 8.0)]),
    ):
        reduced_x = np.concatenate([x[:1], np.repeat(intervals, 2), x[-1:]])
        reduced_degrees = max(degrees) * np.array([0.0, *[0, 1, 1, 0] * len(intervals), 0])
        try:
            with np.errstate(all="ignore"):
                expected = kernel.evaluate(x.copy(), np.array(degrees), *defuzzifier.parameters)
                actual = kernel.evaluate(reduced_x, reduced_degrees, *defuzzifier.parameters)
        except FuzzyDSLError:  # It may need an area or strictly ascending x, which the reduced set lacks.
            return False
        if not np.allclose(actual, expected, rtol=1e-12, atol=0):
            return False
    return True


def _probe_norm(norm: BoundOperator, a: Array = _PROBE_A, b: Array = _PROBE_B) -> Any:
    return np.broadcast_to(make_norm_function(norm)(a, b), a.shape)
