"""The reverse pass over one block of rows.

Each float of the engine's memory has an adjoint, the derivative of the error with respect to it, at the
same offset in `adjoints`. An edge adds one operation's contribution to the adjoint of one of its arguments.
"""

import numpy as np

from fuzzydsl.engine.kernels.pointers import CodePointer, FloatPointer, advance, call_operator

#: An edge is (kind, offset of the argument, offset of the other argument that its kind reads, whether it is
#: the first to write that adjoint), the instruction, and the offset of the result's adjoint. For a finite
#: difference, the third field is whether the result is a degree.
EDGE_SIZE = 10

# The derivative of the result by an operand x is ...
IDENTITY = 0  # 1
TIMES_OPERAND = 1  # the other operand
TIMES_PARAMETER = 2  # a parameter
NUMERATOR = 3  # 1 / the other operand
DENOMINATOR = 4  # -result / x
SELECTED = 5  # 1 where the result is x
OTHER_NOT_SELECTED = 6  # 1 where the result is not the other operand
OPERAND_DIFFERENCE = 7  # a finite difference
# ... and by a parameter:
PARAMETER_IDENTITY = 8  # 1
PARAMETER_TIMES_OPERAND = 9  # an operand
PARAMETER_DIFFERENCE = 10  # a finite difference

#: The relative step size of a finite difference.
FINITE_DIFFERENCE_STEP = 1e-7
#: A degree that changes by more than this over one step is discontinuous, and contributes no gradient.
DISCONTINUITY_THRESHOLD = 1e-3


def run_reverse_pass(
    edges: CodePointer,
    edge_count: int,
    memory: FloatPointer,
    adjoints: FloatPointer,
    step_sizes: FloatPointer,
    scratch: FloatPointer,
    row_count: int,
) -> None:
    """Propagate `adjoints` along `edge_count` `edges`, for `row_count` rows of `memory`.

    `step_sizes` has the finite-difference step of each parameter, and `scratch` holds two registers.
    """
    for edge_index in range(edge_count):
        edge = advance(edges, EDGE_SIZE * edge_index)
        kind, offset = edge[0], edge[1]
        x, other, result = advance(memory, offset), advance(memory, edge[2]), advance(memory, edge[5])
        adjoint, upstream = advance(adjoints, offset), advance(adjoints, edge[9])
        if kind == PARAMETER_IDENTITY:
            adjoint[0] += _sum_values(upstream, row_count)
        elif kind == PARAMETER_TIMES_OPERAND:
            adjoint[0] += _sum_finite_products(upstream, other, row_count)
        elif kind == PARAMETER_DIFFERENCE:
            adjoint[0] += _compute_parameter_difference(
                edge, memory, step_sizes[offset], upstream, scratch, row_count
            )
        elif kind == OPERAND_DIFFERENCE:
            _propagate_operand_difference(edge, memory, adjoint, upstream, scratch, row_count)
        else:
            _propagate_analytic(kind, adjoint, edge[3] > 0, upstream, x, other, result, row_count)


def _propagate_analytic(
    kind: int,
    adjoint: FloatPointer,
    is_first: bool,
    upstream: FloatPointer,
    x: FloatPointer,
    other: FloatPointer,
    result: FloatPointer,
    row_count: int,
) -> None:
    if kind == IDENTITY:
        for i in range(row_count):
            adjoint[i] = _accumulate(adjoint[i], is_first, upstream[i])
    elif kind == TIMES_OPERAND:
        for i in range(row_count):
            adjoint[i] = _accumulate(adjoint[i], is_first, upstream[i] * other[i])
    elif kind == TIMES_PARAMETER:
        for i in range(row_count):
            adjoint[i] = _accumulate(adjoint[i], is_first, upstream[i] * other[0])
    elif kind == NUMERATOR:
        for i in range(row_count):
            adjoint[i] = _accumulate(adjoint[i], is_first, upstream[i] / other[i])
    elif kind == DENOMINATOR:
        for i in range(row_count):
            adjoint[i] = _accumulate(adjoint[i], is_first, -upstream[i] * result[i] / x[i])
    elif kind == SELECTED:
        for i in range(row_count):
            adjoint[i] = _accumulate(adjoint[i], is_first, upstream[i] * (result[i] == x[i]))
    else:
        for i in range(row_count):
            adjoint[i] = _accumulate(adjoint[i], is_first, upstream[i] * (result[i] != other[i]))


def _propagate_operand_difference(
    edge: CodePointer,
    memory: FloatPointer,
    adjoint: FloatPointer,
    upstream: FloatPointer,
    scratch: FloatPointer,
    row_count: int,
) -> None:
    x, result, perturbed, perturbed_result = (
        advance(memory, edge[1]),
        advance(memory, edge[5]),
        scratch,
        advance(scratch, row_count),
    )
    for i in range(row_count):
        # Towards one half, since a norm need not be defined outside [0, 1].
        step = FINITE_DIFFERENCE_STEP * abs(x[i]) if x[i] != 0 else FINITE_DIFFERENCE_STEP
        perturbed[i] = x[i] - step if x[i] > 0.5 else x[i] + step
    a = perturbed if edge[6] == edge[1] else advance(memory, edge[6])
    b = perturbed if edge[7] == edge[1] else advance(memory, edge[7])
    call_operator(edge[4], perturbed_result, a, b, advance(memory, edge[8]), row_count)
    limit, is_first = DISCONTINUITY_THRESHOLD if edge[2] else np.inf, edge[3] > 0
    for i in range(row_count):
        adjoint[i] = _accumulate(
            adjoint[i],
            is_first,
            upstream[i] * _mask_above(perturbed_result[i] - result[i], limit) / (perturbed[i] - x[i]),
        )


def _compute_parameter_difference(
    edge: CodePointer,
    memory: FloatPointer,
    step_size: float,
    upstream: FloatPointer,
    perturbed_result: FloatPointer,
    row_count: int,
) -> float:
    offset, value = edge[1], memory[edge[1]]
    memory[offset] = value + step_size
    call_operator(
        edge[4],
        perturbed_result,
        advance(memory, edge[6]),
        advance(memory, edge[7]),
        advance(memory, edge[8]),
        row_count,
    )
    step: float = memory[offset] - value
    memory[offset] = value
    return (
        _sum_weighted_differences(
            upstream,
            perturbed_result,
            advance(memory, edge[5]),
            DISCONTINUITY_THRESHOLD if edge[2] else np.inf,
            row_count,
        )
        / step
    )


def _accumulate(adjoint: float, is_first: bool, contribution: float) -> float:
    """Add `contribution` to `adjoint` if it is finite. A rule that does not fire may be undefined."""
    return (0.0 if is_first else adjoint) + _mask_above(contribution, np.inf)


def _mask_above(value: float, limit: float) -> float:
    return value if abs(value) < limit else 0.0


def _sum_values(values: FloatPointer, row_count: int) -> float:
    total = 0.0
    for i in range(row_count):
        total += values[i]
    return total


def _sum_finite_products(a: FloatPointer, b: FloatPointer, row_count: int) -> float:
    total = 0.0
    for i in range(row_count):
        total += _mask_above(a[i] * b[i], np.inf)
    return total


def _sum_weighted_differences(
    upstream: FloatPointer, perturbed_result: FloatPointer, result: FloatPointer, limit: float, row_count: int
) -> float:
    total = 0.0
    for i in range(row_count):
        total += upstream[i] * _mask_above(perturbed_result[i] - result[i], limit)
    return total


for _reduction in (_sum_values, _sum_finite_products, _sum_weighted_differences):
    vars(_reduction)["allows_reassociation"] = True
