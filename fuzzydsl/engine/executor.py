"""Execution of an assembled program, interpreted or compiled."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fuzzydsl.arrays import Array, Indices
from fuzzydsl.engine.assembly import AssembledProgram
from fuzzydsl.engine.kernel_types import BlockKernel, OperatorKernel
from fuzzydsl.engine.kernels.runner import run_rows
lazy from fuzzydsl.engine.compiler import (
    NativeKernel,
    compile_kernel,
    make_native_kernel,
    raise_callback_errors,
)

FlagBits = NDArray[np.uint8]
NO_SLOTS, NO_CANDIDATES, NO_FLAGS = np.empty((0, 2), np.intp), np.empty((1, 0)), np.empty((0, 1), np.uint8)

_native_kernels: dict[OperatorKernel | BlockKernel, NativeKernel] = {}
_compile_lock = threading.Lock()


class ProgramExecutor:
    """A stateless executor of `program`, whose first `source_count` ports are inputs."""

    def __init__(self, program: AssembledProgram, source_count: int) -> None:
        self.program, self.source_count = program, source_count

    @property
    def is_compiled(self) -> bool:
        """Whether this process has already loaded the machine code of every kernel."""
        return "native_code" in vars(self) or all(
            kernel in _native_kernels for kernel in self.program.kernel_offsets
        )

    @cached_property
    def native_code(self) -> NDArray[np.int64]:
        """The program's code, with each kernel replaced by the address of its machine code."""
        code = np.array([entry if type(entry) is int else 0 for entry in self.program.code], dtype=np.int64)
        with _compile_lock:
            for kernel, offsets in self.program.kernel_offsets.items():
                if kernel not in _native_kernels:
                    _native_kernels[kernel] = make_native_kernel(kernel)
                code[offsets] = _native_kernels[kernel].address
        return code

    @cached_property
    def calls_python(self) -> bool:
        """Whether compiled code calls back to NumPy for some operator."""
        return len(self.native_code) > 0 and any(
            _native_kernels[kernel].calls_python for kernel in self.program.kernel_offsets
        )

    @cached_property
    def _interpreted_code(self) -> NDArray[np.object_]:
        return np.fromiter(self.program.code, dtype=object, count=len(self.program.code))

    def run(
        self,
        memory: Array,
        columns: Sequence[Array],
        rows: range,
        *,
        is_compiled: bool,
        flags: FlagBits = NO_FLAGS,
        slots: Indices = NO_SLOTS,
        candidates: Array = NO_CANDIDATES,
    ) -> None:
        """Run the program on `rows` of the flat, contiguous `columns`, compiled if `is_compiled`.

        See `run_rows` for `memory`, `flags`, `slots` and `candidates`.
        """
        job = (self.source_count, self.program.block_size, rows.start, len(rows))
        if not is_compiled:
            with np.errstate(all="ignore"):
                run_rows(
                    self._interpreted_code,
                    memory,
                    self.program.port_offsets,
                    columns,
                    flags,
                    slots,
                    candidates,
                    job,
                )
            return
        addresses = np.array([column.ctypes.data for column in columns], dtype=np.int64)
        with raise_callback_errors():
            run = compile_kernel(run_rows)
            run(self.native_code, memory, self.program.port_offsets, addresses, flags, slots, candidates, job)


def resolve_worker_count(jobs: int | None) -> int:
    """Return `jobs` if it is positive. None and -1 mean all usable cores, and -2 all but one."""
    if jobs is not None and jobs > 0:
        return jobs
    core_count = os.process_cpu_count() or 1
    core_count = min(core_count, int(os.environ.get("NUMBA_NUM_THREADS") or core_count))
    return max(1, core_count + 1 + (jobs or -1))


def run_in_threads(function: Callable[[Any], None], items: Sequence[Any], worker_count: int) -> None:
    """Call `function` on each of `items`, in `worker_count` threads.

    No thread outlives the call, so the process can fork afterwards.
    """
    if worker_count < 2 or len(items) < 2:
        for item in items:
            function(item)
        return
    pool = ThreadPoolExecutor(worker_count)
    try:
        list(pool.map(function, items))
    finally:
        pool.shutdown(cancel_futures=True)
