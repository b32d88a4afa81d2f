"""Sparse evaluation of a grid of rules, which visits only the cells whose terms all have positive degrees.

For each axis, each row's nonzero terms are packed into a few slots. Every combination of slots is then
evaluated as one rule over the block, whose cell differs from row to row.
"""

from fuzzydsl.engine.kernels.pointers import (
    CodePointer,
    FloatPointer,
    KernelHandle,
    advance,
    call_operator,
    copy,
    fill,
)

#: The scratch registers for each term and each axis: a degree and a cell index.
SLOT_SIZE = 2


def evaluate_grid(
    row_count: int,
    memory: FloatPointer,
    axis_count: int,
    term_counts: CodePointer,
    degrees: CodePointer,
    tnorm: KernelHandle,
    parameters: FloatPointer,
    weights: FloatPointer,
    is_weighted: int,
    has_values: int,
    values: FloatPointer,
    outputs: CodePointer,
    counters: FloatPointer,
    scratch: FloatPointer,
) -> None:
    """Accumulate the grid's rules in `outputs`: (total, moment) if `has_values`, or else each cell's level.

    `degrees` lists the registers of all terms, axis by axis. The first axis varies fastest in `weights`,
    `values` and `outputs`. `counters` holds three floats for each axis.
    """
    slot_counts, slot_indices, first_terms = (
        counters,
        advance(counters, axis_count),
        advance(counters, 2 * axis_count),
    )
    slots, term, stride = advance(scratch, SLOT_SIZE * axis_count * row_count), 0, 1
    for axis in range(axis_count):
        axis_slots = advance(slots, SLOT_SIZE * term * row_count)
        slot_counts[axis] = _pack_slots(
            row_count, memory, advance(degrees, term), term_counts[axis], stride, axis_slots, scratch
        )
        slot_indices[axis], first_terms[axis] = 0, term
        term, stride = term + term_counts[axis], stride * term_counts[axis]
    axis = 0
    while axis >= 0:
        if slot_indices[axis] == slot_counts[axis]:
            slot_indices[axis] = 0
            axis -= 1
            continue
        degree = advance(slots, SLOT_SIZE * int(first_terms[axis] + slot_indices[axis]) * row_count)
        slot_indices[axis] += 1
        strength = advance(scratch, SLOT_SIZE * axis * row_count)
        if not _apply_conjunct(
            row_count,
            axis,
            strength,
            advance(scratch, SLOT_SIZE * max(axis - 1, 0) * row_count),
            degree,
            tnorm,
            parameters,
        ):
            continue
        if axis + 1 < axis_count:
            axis += 1
        elif has_values:
            _accumulate_moments(
                row_count,
                strength,
                weights,
                is_weighted,
                values,
                advance(memory, outputs[0]),
                advance(memory, outputs[1]),
            )
        else:
            _update_levels(row_count, strength, advance(strength, row_count), weights, memory, outputs)


def _pack_slots(
    row_count: int,
    memory: FloatPointer,
    degrees: CodePointer,
    term_count: int,
    stride: int,
    slots: FloatPointer,
    row_slot_counts: FloatPointer,
) -> int:
    """Fill `slots` with each row's positive degrees and their cell offsets. Return the slot count."""
    fill(row_slot_counts, 0.0, row_count)
    slot_count = 0
    for term in range(term_count):
        degree, offset, overflow_count = advance(memory, degrees[term]), float(term * stride), 0
        for i in range(row_count):
            overflow_count += (degree[i] > 0) & (row_slot_counts[i] == slot_count)
        if overflow_count:
            fill(advance(slots, SLOT_SIZE * slot_count * row_count), 0.0, SLOT_SIZE * row_count)
            slot_count += 1
        for k in range(slot_count):
            slot_degrees, cell = (
                advance(slots, SLOT_SIZE * k * row_count),
                advance(slots, (SLOT_SIZE * k + 1) * row_count),
            )
            for i in range(row_count):
                is_in_slot = (degree[i] > 0) & (row_slot_counts[i] == k)
                slot_degrees[i] += degree[i] if is_in_slot else 0.0
                cell[i] += offset if is_in_slot else 0.0
        for i in range(row_count):
            row_slot_counts[i] += 1.0 if degree[i] > 0 else 0.0
    return slot_count


def _apply_conjunct(
    row_count: int,
    axis: int,
    out: FloatPointer,
    previous: FloatPointer,
    slot: FloatPointer,
    tnorm: KernelHandle,
    parameters: FloatPointer,
) -> int:
    """Combine `slot` with the strengths and cells in `previous`. Return the number of rows that fire."""
    if axis == 0:
        copy(out, slot, 2 * row_count)
        return row_count
    call_operator(tnorm, out, previous, slot, parameters, row_count)
    cell, previous_cell, offset, firing_count = (
        advance(out, row_count),
        advance(previous, row_count),
        advance(slot, row_count),
        0,
    )
    for i in range(row_count):
        cell[i] = previous_cell[i] + offset[i]
        firing_count += out[i] > 0
    return firing_count


def _accumulate_moments(
    row_count: int,
    firing: FloatPointer,
    weights: FloatPointer,
    is_weighted: int,
    values: FloatPointer,
    total: FloatPointer,
    moment: FloatPointer,
) -> None:
    """Add to `total` and `moment`. Gathers have separate loops, since they prevent vectorisation."""
    strength, cell = firing, advance(firing, row_count)
    for i in range(row_count if is_weighted else 0):
        strength[i] *= weights[int(cell[i])]
    for i in range(row_count):
        cell[i] = values[int(cell[i])]
    for i in range(row_count):
        total[i] += strength[i]
        moment[i] += strength[i] * cell[i]


def _update_levels(
    row_count: int,
    strength: FloatPointer,
    cell: FloatPointer,
    weights: FloatPointer,
    memory: FloatPointer,
    levels: CodePointer,
) -> None:
    for i in range(row_count):
        offset = levels[int(cell[i])] + i
        memory[offset] = max(memory[offset], strength[i] * weights[int(cell[i])])
