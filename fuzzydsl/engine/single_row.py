"""Low-latency evaluation of single rows, for control loops."""

import threading
from collections.abc import Callable
from functools import partial
from typing import Any, Protocol, cast

import numpy as np

from fuzzydsl.diagnostics import FuzzyDSLError
from fuzzydsl.engine.columns import decode_labels, encode_scalar
from fuzzydsl.engine.compiler import compile_row_entry, raise_callback_errors
from fuzzydsl.engine.evaluator import Evaluator, ProgramRunner
from fuzzydsl.engine.lowering.context import RowCheck
from fuzzydsl.engine.row_diagnostics import RowDiagnosticCollector, RowFlags
from fuzzydsl.model.structure import ResolvedRuleBase
from fuzzydsl.names import format_count, format_name_list


class RowFunction(Protocol):
    """A function of the inputs in declaration order. It returns the output, or a tuple of several."""

    def __call__(self, *values: Any) -> Any: ...

    def reset(self) -> None:
        """Reset the held values and lags to their initial state."""


def compile_row_function(evaluator: Evaluator) -> RowFunction:
    """Return a compiled function of one row for the outputs of the rule base of `evaluator`."""
    lowering = evaluator.lowering
    context, rule_base = lowering.context, lowering.structure
    range_checks = [
        check
        for check in context.row_checks
        if check.case == "outside" and rule_base.get_keyword_setting("outside", check.variable) == "error"
    ]
    result_registers = [
        *(context.registers[output.name].value for output in rule_base.outputs),
        *(check.register for check in range_checks),
    ]
    runner = ProgramRunner(lowering, [*lowering.sources.values(), *result_registers], block_size=1)
    memory, code, state_offsets = (
        runner.acquire_memory(),
        runner.executor.native_code,
        runner.program.state_offsets,
    )
    descriptor = np.array(
        [code.ctypes.data, memory.ctypes.data, *runner.program.port_offsets], dtype=np.int64
    )
    entry = partial(compile_row_entry(len(lowering.sources), len(result_registers)), descriptor.ctypes.data)
    unobserved, lock = (np.nan,) * len(lowering.formulas.observed_registers), threading.Lock()

    def evaluate_general(*values: Any) -> Any:
        numbers = (*_encode_inputs(rule_base, values), *unobserved)
        with lock, raise_callback_errors():
            previous_state = memory[state_offsets]
            results = entry(*numbers)
            results = results if len(result_registers) > 1 else (results,)
            if any(check_flags := results[len(rule_base.outputs) :]):
                memory[state_offsets] = previous_state
                raise _make_range_error(
                    rule_base,
                    [
                        range_check
                        for range_check, flag in zip(range_checks, check_flags, strict=True)
                        if flag
                    ],
                )
        outputs = tuple(
            decode_labels(output_variable, x) if output_variable.labels else x
            for output_variable, x in zip(rule_base.outputs, results, strict=False)
        )
        return outputs if len(outputs) > 1 else outputs[0]

    def evaluate_numeric(*values: Any) -> Any:
        try:
            return entry(*values)
        except TypeError, ValueError:
            return evaluate_general(*values)

    def reset() -> None:
        memory[state_offsets] = runner.program.constants[state_offsets]

    has_labels = any(variable.labels for variable in (*rule_base.inputs, *rule_base.outputs))
    is_numeric_only = not (has_labels or range_checks or unobserved or runner.executor.calls_python)
    function: Callable[..., Any] = evaluate_numeric if is_numeric_only else evaluate_general
    vars(function).update(reset=reset, _buffers=(code, descriptor))
    return cast(RowFunction, function)


def _encode_inputs(rule_base: ResolvedRuleBase, values: tuple[Any, ...]) -> list[float]:
    if len(values) != len(rule_base.inputs):
        names = format_name_list(variable.name for variable in rule_base.inputs)
        raise TypeError(
            f"expected {format_count(len(rule_base.inputs), 'value')} ({names}), not {len(values)}"
        )
    return [encode_scalar(variable, value) for variable, value in zip(rule_base.inputs, values, strict=True)]


def _make_range_error(rule_base: ResolvedRuleBase, checks: list[RowCheck]) -> FuzzyDSLError:
    collector = RowDiagnosticCollector(rule_base)
    collector.add(
        [RowFlags(rule_base.variables[check.variable], check.case, np.ones(1, np.uint8)) for check in checks],
        None,
    )
    return FuzzyDSLError(*collector.make_diagnostics())
