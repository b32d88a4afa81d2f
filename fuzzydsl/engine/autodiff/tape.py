"""The operations from a rule base's free parameters to its outputs, and the edges of the reverse pass."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fuzzydsl.arrays import Array, Indices
from fuzzydsl.engine.assembly import assemble_program, iter_registers
from fuzzydsl.engine.autodiff import reverse_pass
from fuzzydsl.engine.autodiff.derivatives import PartialDerivative, find_partials
from fuzzydsl.engine.executor import ProgramExecutor
from fuzzydsl.engine.ir import BlockInstruction, IRBuilder, MemorySlice, OperatorInstruction, Register
from fuzzydsl.engine.kernels.runner import INSTRUCTION_SIZE
from fuzzydsl.engine.lowering.context import LoweringContext
from fuzzydsl.engine.lowering.variables import RuleBaseLowering
from fuzzydsl.model.parameters import ParameterAddress
from fuzzydsl.model.structure import ResolvedRuleBase

#: The rows in a block. The reverse pass needs every register, so it is smaller than the evaluator's.
TAPE_BLOCK_SIZE = 64
_DEGREE_KINDS = ("membership", "hedge", "negation", "tnorm", "snorm")


class CompiledTape(NamedTuple):
    """A tape as arrays for compiled code."""

    #: The code of the operations that depend only on the data, and of those that depend on free parameters.
    passive_code: NDArray[np.int64]
    active_code: NDArray[np.int64]
    #: (edge_count, `reverse_pass.EDGE_SIZE`)
    edges: NDArray[np.int64]
    #: The memory offsets of the source registers and of the outputs.
    source_offsets: Indices
    output_offsets: Indices
    #: 1 for each output that is a log loss, which is minimised as it is, and 0 for a prediction.
    loss_mask: Indices
    #: (slot_count, 2): a memory offset, and the index of the parameter that is stored there.
    slots: Indices
    #: The constants at the start of memory.
    constants: Array
    memory_size: int
    block_size: int


class _TapeEdge(NamedTuple):
    """The derivative of an operation by one argument. `argument_index` counts operands, then parameters."""

    operation_index: int
    argument_index: int
    partial: PartialDerivative


class GradientTape:
    """The `outputs` of `rule_base` as a function of the parameters at `addresses`.

    It `is_complete` unless a parameter affects an output through a block kernel, such as the
    defuzzification of a set. Its `source_registers` are the inputs, and the results of block kernels that
    no parameter affects, such as lags.
    """

    def __init__(
        self, rule_base: ResolvedRuleBase, addresses: Sequence[ParameterAddress], outputs: Sequence[str]
    ) -> None:
        context = LoweringContext(rule_base, frozenset(addresses), has_rule_grids=False)
        self.lowering = RuleBaseLowering(context)
        self._outputs = [self.lowering.lower_training_output(name) for name in outputs]
        self._loss_mask = np.array([rule_base.uses_points(name) for name in outputs], np.intp)
        self._slots = [
            (offset, parameter_index)
            for parameter_index, address in enumerate(addresses)
            for offset in context.parameter_offsets.get(address, ())
        ]
        self._free_offsets = {offset for offset, _ in self._slots}
        instructions = list(_skip_guarded_sections(context.builder.instructions))
        self._active_registers, kernel_registers = self._find_active_registers(instructions, context.builder)
        operations, self.source_registers = _find_live_operations(
            instructions, self._outputs, kernel_registers
        )
        self.is_complete = self._active_registers.isdisjoint(self.source_registers)
        self._operations = sorted(operations, key=lambda operation: operation.out in self._active_registers)

    def compile(self, block_size: int = TAPE_BLOCK_SIZE) -> CompiledTape:
        """Return the tape for blocks of `block_size` rows. Its addresses are valid only in this process."""
        # As ports, no two registers share their memory.
        registers = [*self.source_registers, *(operation.out for operation in self._operations)]
        builder = IRBuilder([*self._operations], self.lowering.builder.constants)
        program = assemble_program(builder, registers, block_size)
        offsets = dict(zip(registers, program.port_offsets.tolist(), strict=True))
        encoded_instructions = (
            ProgramExecutor(program, len(self.source_registers)).native_code[1:].reshape(-1, INSTRUCTION_SIZE)
        )
        passive_count = sum(operation.out not in self._active_registers for operation in self._operations)
        return CompiledTape(
            passive_code=np.append(passive_count, encoded_instructions[:passive_count]),
            active_code=np.append(
                len(encoded_instructions) - passive_count, encoded_instructions[passive_count:]
            ),
            edges=np.array([*self._encode_edges(encoded_instructions.tolist(), offsets)], np.int64).reshape(
                -1, reverse_pass.EDGE_SIZE
            ),
            source_offsets=program.port_offsets[: len(self.source_registers)],
            output_offsets=np.array([offsets[output] for output in self._outputs], np.intp),
            loss_mask=self._loss_mask,
            slots=np.array(self._slots, np.intp).reshape(-1, 2),
            constants=program.constants,
            memory_size=program.memory_size,
            block_size=block_size,
        )

    def _find_active_registers(
        self, instructions: Iterable[OperatorInstruction | BlockInstruction], builder: IRBuilder
    ) -> tuple[set[Register], set[Register]]:
        """Return the registers that depend on a free parameter, and those that a block kernel may write."""
        active_registers, kernel_registers = set[Register](), set[Register]()
        tables = {table.header for table in builder.tables if any(map(self._is_free, table.sources))}
        for instruction in instructions:
            if isinstance(instruction, OperatorInstruction):
                if self._is_free(instruction.parameters) or not active_registers.isdisjoint(
                    instruction.operands
                ):
                    active_registers.add(instruction.out)
                continue
            registers = set(iter_registers(instruction))
            slices = [argument for argument in instruction.arguments if isinstance(argument, MemorySlice)]
            kernel_registers |= registers
            if not active_registers.isdisjoint(registers) or any(
                memory_slice in tables or self._is_free(memory_slice) for memory_slice in slices
            ):
                active_registers |= registers
        return active_registers, kernel_registers

    def _is_free(self, memory_slice: MemorySlice) -> bool:
        return not self._free_offsets.isdisjoint(
            range(memory_slice.offset, memory_slice.offset + memory_slice.size)
        )

    def _iter_edges(self) -> Iterator[_TapeEdge]:
        """Yield the edges backwards from the outputs, along the paths with a nonzero derivative."""
        live_registers = set(self._outputs)
        for operation_index, (kernel, out, operands, parameters) in reversed(
            list(enumerate(self._operations))
        ):
            for argument, partial in enumerate(find_partials(kernel) if out in live_registers else ()):
                if partial is None:
                    continue
                if argument >= len(operands):
                    if parameters.offset + argument - len(operands) in self._free_offsets:
                        yield _TapeEdge(operation_index, argument, partial)
                # A finite difference perturbs both operands at once if they are the same register.
                elif operands[argument] in self._active_registers and not (
                    partial.kind == reverse_pass.OPERAND_DIFFERENCE
                    and operands[argument] in operands[:argument]
                ):
                    live_registers.add(operands[argument])
                    yield _TapeEdge(operation_index, argument, partial)

    def _encode_edges(
        self, encoded_instructions: list[list[int]], offsets: dict[Register, int]
    ) -> Iterator[list[int]]:
        """Yield the edges in the format of `reverse_pass`.

        An operand whose only use has the derivative 1 shares the adjoint of that use.
        """
        registry = self.lowering.structure.registry
        degree_functions = {
            operator.function for kind in _DEGREE_KINDS for operator in registry[kind].values()
        }
        edges = [
            (edge, _get_argument_offsets(self._operations[edge.operation_index], offsets))
            for edge in self._iter_edges()
        ]
        written_offsets = {offsets[output] for output in self._outputs}
        use_counts = Counter(
            [*written_offsets, *(argument_offsets[edge.argument_index] for edge, argument_offsets in edges)]
        )
        aliases: dict[int, int] = {}
        for (operation_index, argument_index, (kind, other_index)), argument_offsets in edges:
            offset, operation = argument_offsets[argument_index], self._operations[operation_index]
            upstream = aliases.get(offsets[operation.out], offsets[operation.out])
            if kind == reverse_pass.IDENTITY and use_counts[offset] == 1:
                aliases[offset] = upstream
                continue
            is_finite_difference = kind in (
                reverse_pass.OPERAND_DIFFERENCE,
                reverse_pass.PARAMETER_DIFFERENCE,
            )
            second_field = (
                operation.kernel.function in degree_functions
                if is_finite_difference
                else argument_offsets[other_index]
            )
            yield [
                kind,
                offset,
                second_field,
                offset not in written_offsets,
                *encoded_instructions[operation_index],
                upstream,
            ]
            written_offsets.add(offset)


def _get_argument_offsets(operation: OperatorInstruction, offsets: dict[Register, int]) -> list[int]:
    """Return the memory offsets of the operands of `operation`, then of its parameters."""
    offset, size = operation.parameters
    return [*(offsets[operand] for operand in operation.operands), *range(offset, offset + size)]


def _skip_guarded_sections(instructions: Sequence[Any]) -> Iterator[OperatorInstruction | BlockInstruction]:
    """Yield the `instructions` outside the underflow fallback, whose rows contribute no gradient."""
    index = 0
    while index < len(instructions):
        guarded_count = (
            instructions[index].guarded_count if isinstance(instructions[index], BlockInstruction) else 0
        )
        if not guarded_count:
            yield instructions[index]
        index += 1 + guarded_count


def _find_live_operations(
    instructions: Sequence[OperatorInstruction | BlockInstruction],
    outputs: Sequence[Register],
    kernel_registers: set[Register],
) -> tuple[list[OperatorInstruction], list[Register]]:
    """Return the operations that `outputs` depend on, in order, and their source registers."""
    live_registers, operations = dict.fromkeys(outputs), []
    for instruction in reversed(instructions):
        if (
            isinstance(instruction, OperatorInstruction)
            and instruction.out in live_registers
            and instruction.out not in kernel_registers
        ):
            del live_registers[instruction.out]
            live_registers |= dict.fromkeys(instruction.operands)
            operations.append(instruction)
    return operations[::-1], list(live_registers)
