"""The two kinds of kernel that a program calls, with their interpreted calling conventions."""

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from fuzzydsl.diagnostics import FuzzyDSLError
from fuzzydsl.engine.kernels.pointers import CodePointer, FloatPointer
from fuzzydsl.plugins.discovery import make_plugin_diagnostic
from fuzzydsl.plugins.operators import call_by_position


class OperatorKernel(NamedTuple):
    """A `function` of `operand_count` registers followed by `parameter_count` scalars.

    It returns a value for each row or, if `is_reduction`, one value for all of them.
    """

    function: Callable[..., Any]
    operand_count: int
    parameter_count: int
    is_reduction: bool = False

    @property
    def name(self) -> str:
        return getattr(self.function, "__name__", type(self.function).__name__)

    def evaluate(self, *arguments: Any) -> Any:
        """Return the function's result for the positional `arguments`: operands, then parameters."""
        try:
            return call_by_position(self.function, arguments)
        except Exception as error:
            help_text = "it must be vectorised: write it with NumPy and `fuzzydsl.where`"
            raise FuzzyDSLError(
                make_plugin_diagnostic(f"the operator `{self.name}` failed", error, help_text=help_text)
            ) from error

    def __call__(self, out: Any, a: Any, b: Any, parameters: Any, count: int) -> None:
        # Operands are copied, since a plugin may modify its arguments.
        operands = [operand[:count].copy() for operand in (a, b)[: self.operand_count]]
        if count:
            out[: 1 if self.is_reduction else count] = self.evaluate(
                *operands, *parameters[: self.parameter_count]
            )


class BlockKernel(NamedTuple):
    """A kernel `function(row_count, ...)` that loops over the rows of a block itself."""

    function: Callable[..., Any]

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def address_spaces(self) -> tuple[str | None, ...]:
        """For each argument after `row_count`, "memory" or "code" if it is a pointer, or else None."""
        return _get_address_spaces(self.function)

    def __call__(self, code: Any, offset: int, memory: Any, row_count: int) -> Any:
        spaces = {"memory": memory, "code": code}
        arguments = zip(code[offset : offset + len(self.address_spaces)], self.address_spaces, strict=True)
        return self.function(
            row_count, *(spaces[space][argument:] if space else argument for argument, space in arguments)
        )


@cache
def _get_address_spaces(function: Callable[..., Any]) -> tuple[str | None, ...]:
    parameters = list(inspect.signature(function).parameters.values())[1:]
    return tuple(
        {FloatPointer: "memory", CodePointer: "code"}.get(parameter.annotation) for parameter in parameters
    )
