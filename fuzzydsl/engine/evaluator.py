"""Evaluation of queries on numeric columns."""

import math
import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from fuzzydsl.arrays import Array
from fuzzydsl.engine import executor
from fuzzydsl.engine.assembly import assemble_program
from fuzzydsl.engine.execution import PROCESS_POLICY, ExecutionMode, ExecutionPolicy, resolve_execution_mode
from fuzzydsl.engine.executor import NO_FLAGS, FlagBits, ProgramExecutor
from fuzzydsl.engine.ir import Register
from fuzzydsl.engine.lowering.context import LoweringContext, RowCase
from fuzzydsl.engine.lowering.variables import RuleBaseLowering
from fuzzydsl.engine.row_diagnostics import RowFlags
from fuzzydsl.model.structure import ResolvedRuleBase
lazy from fuzzydsl.engine.queries import Query
lazy from fuzzydsl.engine.work import WorkModel, build_work_model

#: The rows in a block: enough to amortise a call, and few enough for the registers to stay in the cache.
BLOCK_SIZE = 256
#: The rows in a block if an operator is called through NumPy.
NUMPY_BLOCK_SIZE = 2048
#: The approximate number of operations that a thread runs between checks of its queue and of Ctrl-C.
WORK_PER_CHUNK = 2**23
#: The factor by which a row's work grows if it depends on earlier rows.
STATEFUL_WORK_FACTOR = 100
#: An adaptive run of more rows than this is compiled without timing the interpreter first.
MAX_ADAPTIVE_ROWS = 10**5


class EvaluationResult(NamedTuple):
    """The `values` of each target, shaped (row_count,), and the flags of the exceptional rows."""

    values: dict[Any, Array]
    row_flags: list[RowFlags]


def compile_queries(
    rule_base: ResolvedRuleBase,
    queries: Mapping[Any, Query] | Sequence[Query] | None = None,
    mode: str | None = None,
    *,
    row_flags: bool = True,
    tolerance_factor: float = 1,
    rule_grids: bool = True,
) -> Evaluator:
    """Return an `Evaluator` that computes `queries` on `rule_base`, in the `ExecutionMode` named `mode`.

    Results have the keys of a mapping of `queries`, or the indices of a sequence. The default queries are
    the outputs, by name. Without `row_flags`, evaluations report no flags. `tolerance_factor` multiplies the
    integration error allowed for curved sets. Without `rule_grids`, every rule has its own instructions,
    which the interpreter runs faster on many rows.
    """
    lowering = RuleBaseLowering(
        LoweringContext(rule_base, tolerance_factor=tolerance_factor, has_rule_grids=rule_grids)
    )
    targets: dict[Any, Register]
    if queries is None:
        targets = {output.name: lowering.context.registers[output.name].value for output in rule_base.outputs}
    else:
        keyed_queries = queries.items() if isinstance(queries, Mapping) else enumerate(queries)
        targets = {key: query.lower(lowering) for key, query in keyed_queries}
    return Evaluator(lowering, targets, mode, row_flags=row_flags)


class Evaluator:
    """An evaluator of the registers `targets` of `lowering` in the execution mode `mode`.

    Columns are in the order of `sources`. A label is its index, and a missing value is NaN. Threads can
    share an instance.
    """

    def __init__(
        self,
        lowering: RuleBaseLowering,
        targets: Mapping[Any, Register],
        mode: str | None = None,
        *,
        row_flags: bool = True,
    ) -> None:
        self.lowering, self.rule_base, self.mode = lowering, lowering.structure, resolve_execution_mode(mode)
        #: The names of the inputs, then of the concluded variables whose earlier rows are read.
        self.sources = list(lowering.sources)
        self.targets: list[Hashable] = list(targets)
        #: Whether a row depends on earlier rows, through lags or held values.
        self.is_stateful = bool(lowering.builder.state)
        self.row_checks = lowering.context.row_checks if row_flags else []
        self._ports = [
            *lowering.sources.values(),
            *targets.values(),
            *(check.register for check in self.row_checks),
        ]

    def __call__(
        self, columns: Sequence[Any], row_count: int, jobs: int | None = None, *, mode: str | None = None
    ) -> EvaluationResult:
        """Evaluate `row_count` rows of `columns` in `jobs` threads. `mode` overrides the default mode."""
        return EvaluationSession(self, mode)(columns, row_count, jobs)

    def evaluate_columns(
        self, columns: Mapping[str, Array], row_count: int | None = None
    ) -> dict[Any, Array]:
        """Return each query's values for `columns`, a mapping of names to arrays, using one thread.

        `columns` must hold every input. `row_count` defaults to the length of its first array.
        """
        input_count = len(self.rule_base.inputs)
        ordered_columns: list[Any] = [columns[name] for name in self.sources[:input_count]]
        ordered_columns += [columns.get(name, np.nan) for name in self.sources[input_count:]]
        if row_count is None:
            row_count = len(next(iter(columns.values())))
        return self(ordered_columns, row_count, 1).values

    def evaluate_last_row(
        self, columns: Sequence[Any], row_count: int
    ) -> tuple[Array, list[tuple[str, RowCase]]]:
        """Return the values of all queries in the last of `row_count` rows of `columns`, and its flags.

        Each flag is a variable's name and a case. For many queries, this is much faster than a call.
        """
        values = EvaluationSession(self).read_last_row(self._single_row_runner, columns, row_count)
        flag_indices = np.flatnonzero(values[len(self.targets) :] > 0)
        return values[: len(self.targets)], [self.row_checks[index][:2] for index in flag_indices]

    def estimate_work(self, row_count: int) -> float:
        """Return the work units, roughly microseconds, of interpreting `row_count` rows, without timing."""
        return self._work_model.estimate_work(row_count)

    @cached_property
    def _work_model(self) -> WorkModel:
        return build_work_model(
            self.lowering.builder, self._default_runner.program, self._default_runner.tables
        )

    def get_runner(self, *, is_compiled: bool) -> ProgramRunner:
        """Return the runner for compiled code if `is_compiled`, or else for the interpreter."""
        return (
            self._numpy_runner
            if is_compiled and self._default_runner.executor.calls_python
            else self._default_runner
        )

    @cached_property
    def _default_runner(self) -> ProgramRunner:
        return ProgramRunner(self.lowering, self._ports, BLOCK_SIZE)

    @cached_property
    def _numpy_runner(self) -> ProgramRunner:
        return ProgramRunner(self.lowering, self._ports, NUMPY_BLOCK_SIZE)

    @cached_property
    def _single_row_runner(self) -> ProgramRunner:
        return ProgramRunner(self.lowering, self._ports, 1)


class ProgramRunner:
    """An executor for the `ports` of `lowering`, and a pool of memories that hold its tables."""

    def __init__(self, lowering: RuleBaseLowering, ports: Sequence[Register], block_size: int) -> None:
        self.program = assemble_program(lowering.builder, ports, block_size)
        self.executor = ProgramExecutor(self.program, len(lowering.sources))
        self.tables, header_offsets, headers = self.program.build_tables(
            self.program.tables, self.program.constants[None], self.program.memory_size
        )
        self.program.constants[header_offsets] = headers[0]
        self._memory_pool: list[Array] = []

    def acquire_memory(self) -> Array:
        """Return a memory from the pool, or a new one if the pool is empty."""
        try:
            return self._memory_pool.pop()
        except IndexError:
            return self.program.allocate_memory(self.tables)

    def release_memory(self, memory: Array) -> None:
        """Return `memory` to the pool."""
        self._memory_pool.append(memory)


class EvaluationSession:
    """The evaluation of one table in batches, which carries lags and held values between them.

    `mode` overrides the mode of `evaluator`, and `policy` applies it.
    """

    def __init__(
        self,
        evaluator: Evaluator,
        mode: str | None = None,
        policy: ExecutionPolicy = PROCESS_POLICY,
    ) -> None:
        self.evaluator, self._policy = evaluator, policy
        self._mode = evaluator.mode if mode is None else resolve_execution_mode(mode)
        #: The lags and held values after the latest row, or None before the first.
        self._state: Array | None = None

    def __call__(self, columns: Sequence[Any], row_count: int, jobs: int | None = None) -> EvaluationResult:
        """Evaluate the next `row_count` rows in `jobs` threads.

        Each of `columns` is a scalar or an array of any numeric dtype.
        """
        evaluator, runner = self.evaluator, self.evaluator.get_runner(is_compiled=False)
        output_columns = [np.empty(row_count) for _ in evaluator.targets]
        flags = np.zeros((len(evaluator.row_checks), 1 + -(-row_count // 8)), np.uint8)
        interpreted_count = self._interpret_rows(
            runner, row_count, partial(self._run_chunk, runner, columns, output_columns, flags)
        )
        if interpreted_count < row_count:
            self._run_compiled_chunks(
                columns, output_columns, flags, range(interpreted_count, row_count), jobs
            )
        variables, checks = evaluator.rule_base.variables, evaluator.row_checks
        row_flags = [
            RowFlags(variables[checks[j].variable], checks[j].case, flags[j, 1:])
            for j in np.flatnonzero(flags[:, 0])
        ]
        return EvaluationResult(dict(zip(evaluator.targets, output_columns, strict=True)), row_flags)

    def read_last_row(self, runner: ProgramRunner, columns: Sequence[Any], row_count: int) -> Array:
        """Run `row_count` rows of `columns` on `runner`, whose block size is 1. Return its result ports."""
        values = np.empty(len(runner.program.port_offsets) - len(columns))
        run = partial(self._run_chunk, runner, columns, [], NO_FLAGS, port_values=values)
        interpreted_count = self._interpret_rows(runner, row_count, run)
        if interpreted_count < row_count:
            run(range(interpreted_count, row_count), is_compiled=True)
        return values

    def _run_compiled_chunks(
        self,
        columns: Sequence[Any],
        output_columns: list[Array],
        flags: FlagBits,
        rows: range,
        jobs: int | None,
    ) -> None:
        """Run `rows` compiled, in threads unless the program is stateful or calls Python."""
        runner = self.evaluator.get_runner(is_compiled=True)
        row_work = len(runner.program.code) + sum(map(len, runner.tables)) / 8 + 32
        chunk_size = BLOCK_SIZE * math.ceil(WORK_PER_CHUNK / BLOCK_SIZE / row_work)
        chunks = [rows[start : start + chunk_size] for start in range(0, len(rows), chunk_size)]
        is_sequential = len(chunks) == 1 or self.evaluator.is_stateful or runner.executor.calls_python
        run = partial(self._run_chunk, runner, columns, output_columns, flags, is_compiled=True)
        executor.run_in_threads(run, chunks, 1 if is_sequential else executor.resolve_worker_count(jobs))

    def _interpret_rows(self, runner: ProgramRunner, row_count: int, run: Callable[..., None]) -> int:
        """Call `run` on the first of `row_count` rows until the policy selects compiled code.

        Return the number of rows that were interpreted.
        """
        policy, is_adaptive = self._policy, self._mode is ExecutionMode.ADAPTIVE
        work = row_count * (1 + len(self.evaluator.rule_base.rules))
        work *= STATEFUL_WORK_FACTOR if self.evaluator.is_stateful else 1
        interpreted_count, chunk_size = 0, 8 if is_adaptive else row_count
        predicted_seconds = 0.0 if row_count <= MAX_ADAPTIVE_ROWS else math.inf
        while interpreted_count < row_count and not policy.should_compile(
            self._mode, work, predicted_seconds, is_compiled=runner.executor.is_compiled
        ):
            chunk, start = (
                range(interpreted_count, min(interpreted_count + chunk_size, row_count)),
                time.perf_counter(),
            )
            run(chunk, is_compiled=False)
            seconds, interpreted_count = time.perf_counter() - start, chunk.stop
            policy.interpreted_seconds += seconds if is_adaptive else 0.0
            chunk_size *= 4
            # The time of a small chunk is mostly call overhead, so it does not predict the remaining rows.
            is_representative = seconds > policy.jit_threshold_seconds / 40
            predicted_seconds = (
                seconds / len(chunk) * (row_count - interpreted_count) if is_representative else 0.0
            )
        return interpreted_count

    def _run_chunk(
        self,
        runner: ProgramRunner,
        columns: Sequence[Any],
        output_columns: list[Array],
        flags: FlagBits,
        chunk: range,
        *,
        is_compiled: bool,
        port_values: Array | None = None,
    ) -> None:
        rows, memory = slice(chunk.start, chunk.stop), runner.acquire_memory()
        # Conversion is by chunk, so a column of another dtype is never copied in full.
        source_columns = [
            np.ascontiguousarray(column[rows], float)
            if np.ndim(column)
            else np.full(len(chunk), column, float)
            for column in columns
        ]
        program = runner.program
        memory[program.state_offsets] = (
            program.constants[program.state_offsets] if self._state is None else self._state
        )
        runner.executor.run(
            memory,
            [*source_columns, *(out[rows] for out in output_columns)],
            chunk,
            is_compiled=is_compiled,
            flags=flags,
        )
        self._state = memory[program.state_offsets]
        if port_values is not None:
            port_values[:] = memory[program.port_offsets[len(columns) :]]
        runner.release_memory(memory)
