"""The laws of the operators that rule files name."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fuzzydsl.arrays import Array
from fuzzydsl.laws.assertions import TOLERANCE, BrokenLaw, call_without_mutation, is_close, require_law
from fuzzydsl.model.resolution import MAX_ARITY
from fuzzydsl.plugins.facts import get_facts
from fuzzydsl.plugins.operators import Operator

OperatorFunction = Callable[..., Any]

# Exactly representable, so that rounding cannot fail a discontinuous operator.
SAMPLE_DEGREES = np.array([0, 2.0**-20, *np.arange(1, 16) / 16, 1 - 2.0**-20, 1])


def check_tnorm(tnorm: OperatorFunction, **settings: float) -> None:
    """Check that `tnorm` with `settings` is commutative, associative and monotone, with identity 1."""
    _check_norm(partial(tnorm, **settings), identity=1.0, is_bounded=True)


def check_snorm(snorm: OperatorFunction, **settings: float) -> None:
    """Check that `snorm` with `settings` is commutative, associative and monotone, with identity 0."""
    _check_norm(partial(snorm, **settings), identity=0.0, is_bounded=not get_facts(snorm).unbounded)


def check_hedge(hedge: OperatorFunction, **settings: Any) -> None:
    """Check that `hedge` with `settings` maps degrees to degrees."""
    _require_degrees(_call_elementwise(partial(hedge, **settings), SAMPLE_DEGREES), degree=SAMPLE_DEGREES)


def check_negation(negation: OperatorFunction, **settings: Any) -> None:
    """Check that `negation` with `settings` maps 0 to 1 and 1 to 0, and never increases."""
    results = _call_elementwise(partial(negation, **settings), SAMPLE_DEGREES)
    _require_degrees(results, degree=SAMPLE_DEGREES)
    require_law(
        "it must map 0 to 1 and 1 to 0", is_close(results[[0, -1]], [1, 0]), degree=SAMPLE_DEGREES[[0, -1]]
    )
    require_law(
        "it must not increase with the degree", np.diff(results) <= TOLERANCE, degree=SAMPLE_DEGREES[1:]
    )


def check_function(function: OperatorFunction) -> None:
    """Check that `function` takes at most two arguments and is elementwise. It may return NaN."""
    arity = len(Operator("function", "function", function, "").parameters)
    require_law(f"it must take at most {MAX_ARITY} arguments", arity <= MAX_ARITY)
    if arity == 0:
        require_law(
            "it must return one constant number", np.ndim(function()) == 0 and function() == function()
        )
        return
    values = np.array([-3.0, -0.5, 0.0, 0.25, 1.0, 2.0, 7.5])
    _call_elementwise(function, *(grid.ravel() for grid in np.meshgrid(*[values] * arity)))


def check_membership(membership: OperatorFunction, *parameters: float) -> None:
    """Check that `membership` with `parameters` returns degrees, and that each declared fact is true.

    The sample includes its corners and distant points. Check degenerate `parameters` too: a textbook formula
    gives NaN on a vertical edge.
    """
    facts, values = get_facts(membership), np.array(parameters, dtype=float)
    require_law(
        "its own `check` must accept these parameters", not (facts.check and facts.check(*parameters))
    )
    key_points = np.array([*values, *(facts.corners(*values) if facts.corners else ()), 0.0])
    radius = 3 * np.abs(key_points).max() + 5
    x = np.unique([*key_points, *np.linspace(-radius, radius, 401), -1e6 * radius, 1e6 * radius])
    degrees = _call_elementwise(lambda x: membership(x, *values), x)
    _require_degrees(degrees, x=x)
    if facts.support:
        low, high = facts.support(*values)
        require_law(
            "the degree must be 0 outside `support`", (degrees == 0) | ((low <= x) & (x <= high)), x=x
        )
    if facts.logarithm:
        logarithms = _call_elementwise(lambda x: facts.logarithm(x, *values), x)  # type: ignore[misc]
        require_law("`logarithm` must be that of the degree", is_close(np.exp(logarithms), degrees), x=x)
    if facts.inverse:
        levels = SAMPLE_DEGREES[2:-2]
        points = _call_elementwise(lambda degree: facts.inverse(degree, *values), levels)  # type: ignore[misc]
        # On a vertical edge no point has the degree, so check that the two sides bracket it.
        left_degrees, right_degrees = (membership(points + side * 1e-9 * radius, *values) for side in (-1, 1))
        is_bracketed = (np.minimum(left_degrees, right_degrees) <= levels + TOLERANCE) & (
            levels <= np.maximum(left_degrees, right_degrees) + TOLERANCE
        )
        require_law("`inverse` must give a point that has the degree", is_bracketed, degree=levels)
    if facts.partition:
        partition_parameters = facts.partition(1.0, 3.0, 5.0)
        peak_degree, *midpoint_degrees = _call_elementwise(
            lambda x: membership(x, *partition_parameters), np.array([3.0, 2.0, 4.0])
        )
        require_law("`partition` must give the degree 1 at `peak`", is_close(peak_degree, 1))
        require_law(
            "`partition` must give at least 0.5 halfway to each neighbour",
            min(midpoint_degrees) >= 0.5 - TOLERANCE,
        )
    if facts.roles:
        shift = np.array([role == "position" for role in np.resize(facts.roles, len(values))]) * 0.5
        x = np.linspace(-radius, radius, 97) + 1 / 3
        shifted_degrees = _call_elementwise(lambda x: membership(x + 0.5, *(values + shift)), x)
        require_law(
            "translating its position parameters must translate the shape",
            is_close(shifted_degrees, _call_elementwise(lambda x: membership(x, *values), x), 1e-6),
            x=x,
        )


def check_defuzzifier(defuzzifier: OperatorFunction, **settings: float) -> None:
    """Check that `defuzzifier` with `settings` stays within the support and is translation-equivariant.

    A defuzzifier with the fact `blends` need only return a finite number.
    """
    facts, function = get_facts(defuzzifier), partial(defuzzifier, **settings)
    x = np.linspace(-10, 10, 2001)
    for corners in ((-9, -7, -2), (1, 8, 9), (-10, 0, 10)):
        degree = np.minimum(np.interp(x, corners, (0, 1, 0)), 0.7)
        crisp_value = call_without_mutation(function, x, degree)
        require_law("it must give one finite number", np.ndim(crisp_value) == 0 and np.isfinite(crisp_value))
        if facts.moments:
            step = 1 if facts.blends else x[1] - x[0]
            expected = facts.moments(step * degree.sum(), step * (x * degree).sum())
            require_law(
                "`moments` must give the same result",
                is_close(crisp_value, expected, 1e-4),
                result=crisp_value,
                moments=expected,
            )
        if not facts.blends:
            require_law(
                "its result must lie within the set",
                corners[0] <= crisp_value <= corners[-1],
                result=crisp_value,
            )
        if not facts.blends and not facts.uses_origin:
            require_law(
                "its result must be translation-equivariant",
                is_close(call_without_mutation(function, x + 50, degree), crisp_value + 50, 1e-3),
            )
        if facts.polyline:
            corner_indices = np.flatnonzero(np.abs(np.diff(degree, 2, prepend=9, append=9)) > 1e-12)
            require_law(
                "it must need only a polyline's corners",
                is_close(
                    call_without_mutation(function, x[corner_indices], degree[corner_indices]), crisp_value
                ),
            )


def _check_norm(norm: OperatorFunction, identity: float, is_bounded: bool) -> None:
    a, b = (grid.ravel() for grid in np.meshgrid(SAMPLE_DEGREES, SAMPLE_DEGREES, indexing="ij"))
    result = _call_elementwise(norm, a, b)
    _require_degrees(result if is_bounded else np.minimum(result, 1), a=a, b=b)
    require_law(f"norm(a, {identity:g}) must be a", is_close(result, a) | (b != identity), a=a, b=b)
    result_matrix = result.reshape(len(SAMPLE_DEGREES), -1)
    require_law("norm(a, b) must be norm(b, a)", is_close(result, result_matrix.T.ravel()), a=a, b=b)
    require_law(
        "it must not decrease as b increases",
        np.diff(result_matrix, prepend=0).ravel() >= -TOLERANCE,
        a=a,
        b=b,
    )
    a, b, c = (grid.ravel() for grid in np.meshgrid(SAMPLE_DEGREES, SAMPLE_DEGREES, SAMPLE_DEGREES))
    with np.errstate(all="ignore"):
        is_associative = is_close(norm(norm(a, b), c), norm(a, norm(b, c)), 1e-6)
    require_law("norm(norm(a, b), c) must be norm(a, norm(b, c))", is_associative, a=a, b=b, c=c)


def _call_elementwise(function: OperatorFunction, *operands: Array) -> Array:
    """Return `function(*operands)`, after checking that scalar calls give the same results."""
    try:
        results = np.asarray(call_without_mutation(function, *operands), dtype=float)
    except (TypeError, ValueError) as error:
        raise BrokenLaw(f"it must take whole arrays; use NumPy and `fuzzydsl.where` ({error})") from error
    require_law("it must give one result for each element", results.shape == operands[0].shape)
    scalar_results = np.array(
        [call_without_mutation(function, *row) for row in zip(*operands, strict=True)], dtype=float
    )
    require_law(
        "array and scalar results must agree",
        is_close(results, scalar_results) | np.isnan(results),
        first=operands[0],
    )
    return results


def _require_degrees(results: Array, **inputs: Array) -> None:
    require_law(
        "it must give a degree from 0 to 1",
        (results >= -1e-12) & (results <= 1 + 1e-12),
        **inputs,
        result=results,
    )
