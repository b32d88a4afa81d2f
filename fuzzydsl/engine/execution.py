"""The execution modes, and the policy that selects interpreted or compiled kernels under each."""

import os
from enum import StrEnum

from fuzzydsl.diagnostics import make_error

MODE_VARIABLE = "FUZZYDSL_EXECUTION_MODE"
#: The interpreter time after which a process loads the compiler, which takes about as long.
JIT_THRESHOLD_SECONDS = 0.4
#: The largest `work` that `ExecutionMode.REPRODUCIBLE` interprets.
MAX_INTERPRETED_WORK = 1_000_000


class ExecutionMode(StrEnum):
    """Whether kernels are interpreted or compiled. The results may differ in the last digit.

    `INTERPRETED` never loads the compiler, and `COMPILED` always does. `ADAPTIVE` interprets until compiling
    is faster, which depends on timing. `REPRODUCIBLE` selects by the size of the job alone, so every process
    computes the same digits.
    """

    INTERPRETED = "interpreted"
    COMPILED = "compiled"
    ADAPTIVE = "adaptive"
    REPRODUCIBLE = "reproducible"


def resolve_execution_mode(mode: str | None = None) -> ExecutionMode:
    """Return the mode named `mode`. None selects `$FUZZYDSL_EXECUTION_MODE`, or `ADAPTIVE` if it is unset."""
    name = (os.environ.get(MODE_VARIABLE) or ExecutionMode.ADAPTIVE) if mode is None else mode
    try:
        return ExecutionMode(name)
    except ValueError:
        message = f"`{MODE_VARIABLE if mode is None else 'mode'}` is `{name}`, which is not an execution mode"
        raise make_error("bad-setting", message, help=f"use one of {', '.join(ExecutionMode)}") from None


class ExecutionPolicy:
    """The selection of interpreted or compiled kernels, with the interpreter time of adaptive runs."""

    def __init__(self, jit_threshold_seconds: float = JIT_THRESHOLD_SECONDS) -> None:
        self.jit_threshold_seconds = jit_threshold_seconds
        self.interpreted_seconds = 0.0

    def should_compile(
        self, mode: ExecutionMode, work: int, predicted_seconds: float, *, is_compiled: bool
    ) -> bool:
        """Return whether the remaining rows of a job run compiled under `mode`.

        `work` is the size of the job, `predicted_seconds` the interpreter time of its remaining rows, and
        `is_compiled` whether this process has already loaded its machine code.
        """
        if mode is ExecutionMode.ADAPTIVE:
            return is_compiled or self.interpreted_seconds + predicted_seconds >= self.jit_threshold_seconds
        if mode is ExecutionMode.REPRODUCIBLE:
            return work > MAX_INTERPRETED_WORK
        return mode is ExecutionMode.COMPILED


#: The compiler is loaded once for each process, so all evaluators share one policy.
PROCESS_POLICY = ExecutionPolicy()
