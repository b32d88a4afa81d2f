"""The dispatch loop, which executes a program on one block of rows at a time."""

from typing import Any

from fuzzydsl.engine.kernels.pointers import (
    CodePointer,
    FloatPointer,
    advance,
    call_block_kernel,
    call_operator,
    copy,
    to_float_pointer,
)

#: The code starts with its instruction count. Each instruction is (operator, out, a, b, parameters), or
#: (block kernel, BLOCK_KERNEL_TAG, arguments offset, guarded instruction count, 0).
INSTRUCTION_SIZE = 5
BLOCK_KERNEL_TAG = -1


def run_block(code: CodePointer, memory: FloatPointer, row_count: int) -> None:
    """Execute `code` on the first `row_count` rows of the registers in `memory`."""
    offset, end = 1, 1 + INSTRUCTION_SIZE * code[0]
    while offset < end:
        if code[offset + 1] != BLOCK_KERNEL_TAG:
            out, a, b = (
                advance(memory, code[offset + 1]),
                advance(memory, code[offset + 2]),
                advance(memory, code[offset + 3]),
            )
            call_operator(code[offset], out, a, b, advance(memory, code[offset + 4]), row_count)
        elif not call_block_kernel(code[offset], code, code[offset + 2], memory, row_count):
            offset += INSTRUCTION_SIZE * code[offset + 3]
        offset += INSTRUCTION_SIZE


def run_rows(
    code: Any, memory: Any, ports: Any, columns: Any, flags: Any, slots: Any, candidates: Any, job: Any
) -> None:
    """Execute `code` on a range of rows, once for each row of `candidates`.

    `job` is (source count, block size, index of the first row in its table, row count). `slots` pairs
    offsets in `memory` with the columns of `candidates` to store there. `ports` has the register offsets of
    the sources, targets and row checks. `columns` has the (row_count,) arrays of the sources and the
    (candidate_count, row_count) arrays of the targets. `flags` has a bit for each check and row.
    """
    source_count, block_size, first_row, row_count = job
    memory_pointer = advance(memory, 0)
    for candidate in range(len(candidates)):
        for j in range(len(slots)):
            memory_pointer[slots[j, 0]] = candidates[candidate, slots[j, 1]]
        for start in range(0, row_count, block_size):
            block_row_count = min(block_size, row_count - start)
            for j in range(source_count):
                copy(
                    advance(memory_pointer, ports[j]),
                    advance(to_float_pointer(columns[j]), start),
                    block_row_count,
                )
            run_block(advance(code, 0), memory_pointer, block_row_count)
            for j in range(source_count, len(columns)):
                copy(
                    advance(to_float_pointer(columns[j]), candidate * row_count + start),
                    advance(memory_pointer, ports[j]),
                    block_row_count,
                )
            for j in range(len(flags)):
                _set_flag_bits(
                    flags,
                    j,
                    advance(memory_pointer, ports[len(columns) + j]),
                    first_row + start,
                    block_row_count,
                )


def _set_flag_bits(
    flags: Any, check_index: int, check_values: FloatPointer, start: int, row_count: int
) -> None:
    flagged_count = 0
    for i in range(row_count):
        flagged_count += check_values[i] > 0
    if flagged_count:  # Unwritten pages of `flags` use no physical memory.
        flags[check_index, 0] = 1
        for i in range(row_count):
            flags[check_index, 1 + ((start + i) >> 3)] |= int(check_values[i] > 0) << ((start + i) & 7)
