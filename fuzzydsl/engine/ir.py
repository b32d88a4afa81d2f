"""The intermediate representation: instructions on an unlimited number of virtual registers."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from fuzzydsl.arrays import Array
from fuzzydsl.engine.kernel_types import BlockKernel, OperatorKernel


@dataclass(eq=False, slots=True)
class Register:
    """A virtual register, which holds `size` floats for each row of a block."""

    size: int = 1


class MemorySlice(NamedTuple):
    """A range of `size` floats at a fixed `offset` in memory."""

    offset: int
    size: int


#: The start of memory, for block kernels that dereference offsets themselves.
MEMORY_BASE = MemorySlice(0, 0)


class OperatorInstruction(NamedTuple):
    """The instruction `out = kernel(*operands, *parameters)`."""

    kernel: OperatorKernel
    out: Register
    operands: tuple[Register, ...]
    parameters: MemorySlice


@dataclass(slots=True)
class BlockInstruction:
    """A call of a block `kernel`. If it returns false, the next `guarded_count` instructions are skipped.

    Each of `arguments` is an integer, an `OperatorKernel`, a `Register`, a `MemorySlice` or a list of
    these.
    """

    kernel: BlockKernel
    arguments: tuple[Any, ...]
    guarded_count: int = 0


class TableData(NamedTuple):
    """The tables of several candidates, in one flat array `data`.

    `headers`, shaped (candidate_count, header_size), describes each candidate's table. Its first
    `offset_count` columns are offsets in `data`, which assembly relocates to memory offsets.
    """

    data: Array
    headers: Array
    offset_count: int


class TableSpec(NamedTuple):
    """A table that `build` derives from the values of `sources`, each shaped (candidate_count, size)."""

    header: MemorySlice
    sources: tuple[MemorySlice, ...]
    build: Callable[[Sequence[Array]], TableData]


@dataclass
class IRBuilder:
    """The instructions, constants and tables of a program under construction."""

    instructions: list[OperatorInstruction | BlockInstruction] = field(default_factory=list)
    constants: list[float] = field(default_factory=list)
    tables: list[TableSpec] = field(default_factory=list)
    #: The memory that block kernels update from row to row.
    state: list[MemorySlice] = field(default_factory=list)
    #: Whether a row depends on the results of the previous row, so that the block size must be 1.
    is_recurrent: bool = False
    _interned_slices: dict[tuple[float, ...], MemorySlice] = field(default_factory=dict)
    _results: dict[Hashable, Register] = field(default_factory=dict)

    def intern_constants(self, *values: float) -> MemorySlice:
        """Return a read-only slice that holds `values`. Equal values share one slice."""
        if values not in self._interned_slices:
            self._interned_slices[values] = self.allocate_slice(values)
        return self._interned_slices[values]

    def allocate_slice(self, values: Iterable[float]) -> MemorySlice:
        """Return a new, unshared slice that is initialised to `values` and may be overwritten."""
        offset = len(self.constants)
        self.constants += values
        return MemorySlice(offset, len(self.constants) - offset)

    def allocate_state(self, values: Iterable[float]) -> MemorySlice:
        """Return a new slice that is initialised to `values` and carried from row to row."""
        self.state.append(self.allocate_slice(values))
        return self.state[-1]

    def add_table(
        self, header_size: int, sources: Sequence[MemorySlice], build: Callable[[Sequence[Array]], TableData]
    ) -> MemorySlice:
        """Add the table that `build` derives from `sources`. Return its header of `header_size` floats."""
        self.tables.append(TableSpec(self.allocate_slice([0.0] * header_size), tuple(sources), build))
        return self.tables[-1].header

    def apply(
        self, function: Callable[..., Any], *operands: Register, parameters: MemorySlice = MEMORY_BASE
    ) -> Register:
        """Return the register of `function(*operands, *parameters)`, sharing common subexpressions."""
        key = (function, operands, parameters)
        if key not in self._results:
            self._results[key] = self.apply_unshared(function, *operands, parameters=parameters)
        return self._results[key]

    def apply_unshared(
        self, function: Callable[..., Any], *operands: Register, parameters: MemorySlice = MEMORY_BASE
    ) -> Register:
        """Return a new register with `function(*operands, *parameters)`, which a block kernel may modify."""
        out = Register()
        self.instructions.append(
            OperatorInstruction(
                OperatorKernel(function, len(operands), parameters.size), out, operands, parameters
            )
        )
        return out

    def call(self, function: Callable[..., Any], *arguments: Any) -> None:
        """Append a call of the block kernel `function` with `arguments`."""
        self.instructions.append(BlockInstruction(BlockKernel(function), arguments))

    @contextmanager
    def open_guarded_section(self, guard: Callable[..., bool], *arguments: Any) -> Iterator[None]:
        """Open a section that runs only in blocks for which the kernel `guard(*arguments)` returns true.

        It shares no subexpressions with the outer code: its results may not be computed, and outer results
        would have to stay live.
        """
        guard_instruction, outer_results = BlockInstruction(BlockKernel(guard), arguments), self._results
        self.instructions.append(guard_instruction)
        start, self._results = len(self.instructions), {}
        yield
        guard_instruction.guarded_count, self._results = len(self.instructions) - start, outer_results
