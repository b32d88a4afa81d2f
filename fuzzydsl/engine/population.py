"""Evaluation of many parameter vectors of one rule base on the same rows, in one call."""

from collections.abc import Sequence

import numpy as np

from fuzzydsl.arrays import Array
from fuzzydsl.engine import executor
from fuzzydsl.engine.evaluator import BLOCK_SIZE, WORK_PER_CHUNK, ProgramRunner
from fuzzydsl.engine.lowering.context import LoweringContext
from fuzzydsl.engine.lowering.variables import RuleBaseLowering
from fuzzydsl.model.parameters import ParameterAddress
from fuzzydsl.model.structure import ResolvedRuleBase


class PopulationEvaluator:
    """The `outputs` of `rule_base` as a compiled function of the parameters at `addresses`.

    `tolerance_factor` multiplies the integration error allowed for curved sets. An output with `POINTS` gives
    each row's log loss, and its observed label is among the last `sources`.
    """

    def __init__(
        self,
        rule_base: ResolvedRuleBase,
        addresses: Sequence[ParameterAddress],
        outputs: Sequence[str],
        tolerance_factor: float = 1,
    ) -> None:
        context = LoweringContext(rule_base, frozenset(addresses), tolerance_factor)
        lowering = RuleBaseLowering(context)
        output_registers = [lowering.lower_training_output(name) for name in outputs]
        self.sources, self._output_count = list(lowering.sources), len(outputs)
        self._runner = ProgramRunner(lowering, [*lowering.sources.values(), *output_registers], BLOCK_SIZE)
        pairs = [
            (offset, parameter_index)
            for parameter_index, address in enumerate(addresses)
            for offset in context.parameter_offsets.get(address, ())
        ]
        self._slots = np.array(pairs, dtype=np.intp).reshape(-1, 2)
        self.has_tables = bool(self._runner.tables)
        free_offsets = {offset for offset, _ in pairs}
        self._tables = [
            table
            for table in self._runner.program.tables
            if any(
                offset in free_offsets
                for source in table.sources
                for offset in range(source.offset, source.offset + source.size)
            )
        ]

    def __call__(
        self, parameters: Array, columns: Sequence[Array], row_count: int, jobs: int | None = None
    ) -> Array:
        """Return the outputs, shaped (output_count, candidate_count, `row_count`), using `jobs` threads.

        `parameters` is (candidate_count, address_count), and `columns` are in the order of `sources`.
        """
        results = np.empty((self._output_count, len(parameters), row_count))
        work = len(parameters) * row_count * len(self._runner.program.code)
        worker_count = (
            1
            if work < 8 * WORK_PER_CHUNK or self._runner.executor.calls_python
            else executor.resolve_worker_count(jobs)
        )
        slots, values, tables = self._append_tables_and_state(parameters)
        bounds = np.linspace(0, len(parameters), min(worker_count, len(parameters)) + 1).astype(int)

        def run_chunk(chunk_index: int) -> None:
            candidates, runner = slice(bounds[chunk_index], bounds[chunk_index + 1]), self._runner
            memory = (
                runner.program.allocate_memory([*runner.tables, *tables])
                if tables
                else runner.acquire_memory()
            )
            output_columns = [result[candidates].reshape(-1) for result in results]
            runner.executor.run(
                memory,
                [*columns, *output_columns],
                range(row_count),
                is_compiled=True,
                slots=slots,
                candidates=values[candidates],
            )
            if not tables:
                runner.release_memory(memory)

        executor.run_in_threads(run_chunk, range(len(bounds) - 1), worker_count)
        return results

    def _append_tables_and_state(self, parameters: Array) -> tuple[np.ndarray, Array, list[Array]]:
        """Return slots, values and table data. Table headers and initial state extend `parameters`."""
        program = self._runner.program
        if not self._tables and not len(program.state_offsets):
            return self._slots, np.ascontiguousarray(parameters), []
        constants = np.tile(program.constants, (len(parameters), 1))
        constants[:, self._slots[:, 0]] = parameters[:, self._slots[:, 1]]
        tables, offsets, headers = program.build_tables(
            self._tables, constants, program.memory_size + sum(map(len, self._runner.tables))
        )
        offsets = np.concatenate([offsets, program.state_offsets])
        extra_slots = np.column_stack([offsets, parameters.shape[1] + np.arange(len(offsets))])
        return (
            np.vstack([self._slots, extra_slots]),
            np.hstack([parameters, headers, constants[:, program.state_offsets]]),
            tables,
        )
