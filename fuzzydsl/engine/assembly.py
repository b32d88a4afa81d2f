"""Assembly of the IR into flat code and memory. Registers are reused so that a block stays in the cache."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fuzzydsl.arrays import Array, Indices
from fuzzydsl.engine.ir import (
    BlockInstruction,
    IRBuilder,
    MemorySlice,
    OperatorInstruction,
    Register,
    TableSpec,
)
from fuzzydsl.engine.kernel_types import BlockKernel, OperatorKernel
from fuzzydsl.engine.kernels.runner import BLOCK_KERNEL_TAG, INSTRUCTION_SIZE

#: The number of floats in a cache line. Registers are aligned to it.
CACHE_LINE_SIZE = 8


@dataclass(frozen=True)
class AssembledProgram:
    """The flat code of a rule base, and the layout of its memory."""

    #: Integers, and the kernels to call at the offsets in `kernel_offsets`.
    code: list[Any]
    kernel_offsets: dict[OperatorKernel | BlockKernel, list[int]]
    constants: Array
    #: The end offset of the registers. Tables follow it.
    memory_size: int
    block_size: int
    #: The memory offsets of the requested registers.
    port_offsets: Indices
    tables: tuple[TableSpec, ...]
    #: The memory offsets of the state that is carried from row to row.
    state_offsets: Indices

    def allocate_memory(self, tables: Sequence[Array]) -> Array:
        """Return a cache-aligned memory that holds the constants, zeroed registers and `tables`."""
        buffer = np.zeros(self.memory_size + sum(map(len, tables)) + CACHE_LINE_SIZE)
        memory = buffer[-buffer.ctypes.data // 8 % CACHE_LINE_SIZE :]
        memory[: len(self.constants)] = self.constants
        offset = self.memory_size
        for table in tables:
            memory[offset : offset + len(table)] = table
            offset += len(table)
        return memory

    def build_tables(
        self, tables: Sequence[TableSpec], constants: Array, offset: int
    ) -> tuple[list[Array], Indices, Array]:
        """Build `tables` from `constants`, shaped (candidate_count, constant_count), for storage at `offset`.

        Return their data, the memory offsets of their headers, and each candidate's header values.
        """
        table_arrays, header_offsets, headers = [], [np.empty(0, np.intp)], [np.empty((len(constants), 0))]
        for table in tables:
            table_data = table.build(
                [constants[:, source.offset : source.offset + source.size] for source in table.sources]
            )
            table_data.headers[:, : table_data.offset_count] += offset
            table_arrays.append(table_data.data)
            header_offsets.append(table.header.offset + np.arange(table.header.size))
            headers.append(table_data.headers)
            offset += len(table_data.data)
        return table_arrays, np.concatenate(header_offsets), np.hstack(headers)


def assemble_program(builder: IRBuilder, ports: Sequence[Register], block_size: int) -> AssembledProgram:
    """Assemble the instructions of `builder` for blocks of `block_size` rows.

    `ports` are the registers that the runner writes or reads. Operators that they do not need are removed.
    """
    block_size = 1 if builder.is_recurrent else block_size
    instructions, last_uses = _remove_dead_code(builder.instructions, ports)
    # One cache line of padding keeps the registers from mapping to the same cache sets.
    stride = 1 if block_size == 1 else -(-block_size // CACHE_LINE_SIZE) * CACHE_LINE_SIZE + CACHE_LINE_SIZE
    offsets, memory_size = _allocate_registers(
        instructions,
        last_uses,
        ports,
        -(-len(builder.constants) // CACHE_LINE_SIZE) * CACHE_LINE_SIZE,
        stride,
    )
    code: list[Any] = [len(instructions)]
    arguments: list[Any] = []
    arguments_offset = 1 + INSTRUCTION_SIZE * len(instructions)

    def encode_argument(argument: Any) -> Any:
        if isinstance(argument, list):
            encoded_items = list(map(encode_argument, argument))
            arguments.extend(encoded_items)
            return arguments_offset + len(arguments) - len(encoded_items)
        return (
            offsets[argument]
            if type(argument) is Register
            else argument.offset
            if type(argument) is MemorySlice
            else argument
        )

    for instruction in instructions:
        if isinstance(instruction, OperatorInstruction):
            a, b, *_ = [*map(offsets.__getitem__, instruction.operands), 0, 0]
            code += instruction.kernel, offsets[instruction.out], a, b, instruction.parameters.offset
        else:
            code += (
                instruction.kernel,
                BLOCK_KERNEL_TAG,
                encode_argument(list(instruction.arguments)),
                instruction.guarded_count,
                0,
            )
    code += arguments
    kernel_offsets = defaultdict(list)
    for offset, entry in enumerate(code):
        if type(entry) is not int:
            kernel_offsets[entry].append(offset)
    state_offsets = [
        offset
        for state_slice in builder.state
        for offset in range(state_slice.offset, state_slice.offset + state_slice.size)
    ]
    return AssembledProgram(
        code=code,
        kernel_offsets=dict(kernel_offsets),
        constants=np.array(builder.constants, dtype=float),
        memory_size=memory_size,
        block_size=block_size,
        port_offsets=np.array([offsets[port] for port in ports], dtype=np.intp),
        tables=tuple(builder.tables),
        state_offsets=np.array(state_offsets, dtype=np.intp),
    )


def iter_registers(instruction: OperatorInstruction | BlockInstruction) -> Iterator[Register]:
    """Yield each register that `instruction` reads or writes."""
    if isinstance(instruction, OperatorInstruction):
        yield from (instruction.out, *instruction.operands)
        return
    for argument in instruction.arguments:
        yield from (
            item
            for item in (argument if isinstance(argument, list) else [argument])
            if type(item) is Register
        )


def _remove_dead_code(
    instructions: Sequence[OperatorInstruction | BlockInstruction], ports: Sequence[Register]
) -> tuple[list[OperatorInstruction | BlockInstruction], list[list[Register]]]:
    """Return the live `instructions`, and for each the registers whose last use it is."""
    live_registers, live_instructions, last_uses = (
        set(ports),
        list[OperatorInstruction | BlockInstruction](),
        [],
    )
    live_counts_from = [0] * (len(instructions) + 1)
    for index in reversed(range(len(instructions))):
        instruction = instructions[index]
        if isinstance(instruction, BlockInstruction) and instruction.guarded_count:
            guarded_count = len(live_instructions) - live_counts_from[index + 1 + instruction.guarded_count]
            instruction = BlockInstruction(instruction.kernel, instruction.arguments, guarded_count)
        if isinstance(instruction, BlockInstruction) or instruction.out in live_registers:
            live_instructions.append(instruction)
            last_uses.append(
                [
                    register
                    for register in dict.fromkeys(iter_registers(instruction))
                    if register not in live_registers
                ]
            )
            live_registers.update(last_uses[-1])
        live_counts_from[index] = len(live_instructions)
    return live_instructions[::-1], last_uses[::-1]


def _allocate_registers(
    instructions: list[OperatorInstruction | BlockInstruction],
    last_uses: list[list[Register]],
    ports: Sequence[Register],
    end: int,
    stride: int,
) -> tuple[dict[Register, int], int]:
    """Return the memory offset of each register, allocated from `end` on, and the new end offset."""
    offsets: dict[Register, int] = {}
    free_offsets: dict[int, list[int]] = defaultdict(list)
    for used_registers, dead_registers in zip(
        [ports, *map(iter_registers, instructions)], [[], *last_uses], strict=True
    ):
        for register in used_registers:
            if register not in offsets:
                if free_offsets[register.size]:
                    offsets[register] = free_offsets[register.size].pop()
                else:
                    offsets[register], end = end, end + register.size * stride
        for register in dead_registers:
            free_offsets[register.size].append(offsets[register])
    return offsets, end
