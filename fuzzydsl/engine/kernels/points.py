"""Combination of the values that rules propose, by weighted sums or by a defuzzifier."""

import numpy as np

from fuzzydsl.engine.kernels.pointers import CodePointer, FloatPointer, KernelHandle, advance, call_operator

#: The scratch floats for each value.
SCRATCH_SIZE = 8


def add_weighted_value(
    row_count: int, total: FloatPointer, moment: FloatPointer, strength: FloatPointer, value: FloatPointer
) -> None:
    """Add one rule's `strength` to `total` and `strength * value` to `moment`, in one pass."""
    for i in range(row_count):
        total[i] += strength[i]
        moment[i] += strength[i] * value[i] if strength[i] > 0 else 0.0


def defuzzify_values(
    row_count: int,
    out: FloatPointer,
    support: FloatPointer,
    memory: FloatPointer,
    value_count: int,
    pairs: CodePointer,
    defuzzifier: KernelHandle,
    parameters: FloatPointer,
    is_polyline: int,
    scratch: FloatPointer,
) -> None:
    """Write to `out` the result of `defuzzifier` on each row's fired values, sorted in ascending order.

    `pairs` lists the (strength, value) registers of `value_count` rules. `support` gets the number that
    fire.
    """
    x, degree = scratch, advance(scratch, value_count)
    for i in range(row_count):
        firing_count, is_undefined = 0, False
        for j in range(value_count):
            strength, value = memory[pairs[2 * j] + i], memory[pairs[2 * j + 1] + i]
            if strength > 0:
                index, is_undefined = firing_count, is_undefined or not abs(value) < np.inf
                while index and x[index - 1] > value:
                    x[index], degree[index] = x[index - 1], degree[index - 1]
                    index -= 1
                x[index], degree[index], firing_count = value, strength, firing_count + 1
        out[i], support[i] = np.nan, firing_count
        if firing_count and not is_undefined:
            if is_polyline:
                line_x, line_degrees = advance(scratch, 2 * value_count), advance(scratch, 5 * value_count)
                call_operator(
                    defuzzifier,
                    advance(out, i),
                    line_x,
                    line_degrees,
                    parameters,
                    _write_impulse_polyline(line_x, line_degrees, x, degree, firing_count),
                )
            else:
                call_operator(defuzzifier, advance(out, i), x, degree, parameters, firing_count)


def _write_impulse_polyline(
    line_x: FloatPointer, line_degrees: FloatPointer, x: FloatPointer, degree: FloatPointer, value_count: int
) -> int:
    """Write a polyline with a very narrow triangle at each `x`, summing equal values. Return its size."""
    half_width = 2.0 ** (np.floor(np.log2(max(abs(x[0]), abs(x[value_count - 1]), 1e-100))) - 48)
    point_count = 0
    for j in range(value_count):
        if point_count and x[j] - half_width <= line_x[point_count - 1]:
            line_degrees[point_count - 2] += degree[j]
        else:
            line_x[point_count], line_x[point_count + 1], line_x[point_count + 2] = (
                x[j] - half_width,
                x[j],
                x[j] + half_width,
            )
            line_degrees[point_count], line_degrees[point_count + 1], line_degrees[point_count + 2] = (
                0.0,
                degree[j],
                0.0,
            )
            point_count += 3
    return point_count
