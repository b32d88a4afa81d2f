"""A deterministic estimate of the interpreter's work, for decisions that must not depend on timing.

One work unit is about a microsecond on a current processor. The coefficients are fitted to timings of the
benchmark systems, and most estimates are within a factor of 3.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from fuzzydsl.arrays import Array
from fuzzydsl.engine.assembly import AssembledProgram
from fuzzydsl.engine.ir import BlockInstruction, IRBuilder, MemorySlice
from fuzzydsl.engine.kernels import gauss, maxima, polyline

#: The work of one instruction on one block, which is mostly the overhead of NumPy calls.
INSTRUCTION_WORK = 7.5
#: The work of a block kernel for each row: without a table, with one, and for each entry of the table.
KERNEL_WORK, TABLE_KERNEL_WORK, TABLE_ENTRY_WORK = 0.5, 8.0, 0.025
#: `TABLE_ENTRY_WORK` for the kernels that scan most of their table in each row.
SCANNED_ENTRY_WORK: dict[Callable[..., Any], float] = {
    polyline.defuzzify_sets: 0.2,
    maxima.defuzzify_maxima: 0.3,
    gauss.integrate_clipped_sets: 0.08,
}


class WorkModel(NamedTuple):
    """The work of a program for each block of `block_size` rows, and for each row."""

    block_size: int
    block_work: float
    row_work: float

    def estimate_work(self, row_count: int) -> float:
        """Return the work of interpreting `row_count` rows."""
        return -(-row_count // self.block_size) * self.block_work + row_count * self.row_work


def build_work_model(builder: IRBuilder, program: AssembledProgram, tables: Sequence[Array]) -> WorkModel:
    """Return the work model of `program`, which was assembled from `builder` and reads `tables`."""
    table_sizes = {table.header: len(data) for table, data in zip(program.tables, tables, strict=True)}
    row_work, index = 0.0, 0
    while index < len(builder.instructions):
        instruction = builder.instructions[index]
        index += 1
        if isinstance(instruction, BlockInstruction):
            entry_count = sum(
                table_sizes.get(argument, 0)
                for argument in instruction.arguments
                if type(argument) is MemorySlice
            )
            entry_work = SCANNED_ENTRY_WORK.get(instruction.kernel.function, TABLE_ENTRY_WORK)
            row_work += TABLE_KERNEL_WORK + entry_count * entry_work if entry_count else KERNEL_WORK
            index += instruction.guarded_count  # A guarded section handles underflow, and rarely runs.
    return WorkModel(program.block_size, program.code[0] * INSTRUCTION_WORK, row_work)
