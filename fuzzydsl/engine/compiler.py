"""Separate compilation of each operator and block kernel, with a disk cache of the machine code.

Programs refer to kernels by address, so no change to a rule base causes a compilation. Importing this
module imports Numba, which is slow.
"""

import ctypes
import logging
import os
import threading
import types
import warnings
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.core import event, sigutils
from numba.core.ccallback import CFunc

from fuzzydsl.engine import intrinsics
from fuzzydsl.engine.code_cache import CodeCache
from fuzzydsl.engine.execution import MODE_VARIABLE, ExecutionMode
from fuzzydsl.engine.interrupts import defer_llvm_interrupts
from fuzzydsl.engine.jit_preprocessing import preprocess_function
from fuzzydsl.engine.kernel_types import BlockKernel, OperatorKernel
from fuzzydsl.engine.kernels.pointers import advance, to_float_pointer
from fuzzydsl.engine.kernels.runner import run_block

log = logging.getLogger("fuzzydsl")

#: Compiling a call with more parameters than this takes longer than it saves.
MAX_COMPILED_PARAMETERS = 100
_FLOAT_POINTER = ctypes.POINTER(ctypes.c_double)
_CALLBACK_TYPE = ctypes.CFUNCTYPE(
    None, _FLOAT_POINTER, _FLOAT_POINTER, _FLOAT_POINTER, _FLOAT_POINTER, ctypes.c_int64
)
_INTRINSICS_CHECKSUM = zlib.crc32(Path(intrinsics.__file__).read_bytes())
_thread_state = threading.local()


class NativeKernel(NamedTuple):
    """The `address` of a kernel's machine code, and the `owner` object that keeps it alive."""

    address: int
    owner: object
    calls_python: bool = False


@cache
def compile_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return `function` and its callees as cached machine code that releases the GIL."""
    dispatcher: Callable[..., Any] = _build_with_cache(partial(numba.njit, nogil=True), function)
    return dispatcher


def make_native_kernel(kernel: OperatorKernel | BlockKernel) -> NativeKernel:
    """Compile `kernel`. An operator that Numba rejects is wrapped in a callback to NumPy."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", numba.NumbaWarning)
        if isinstance(kernel, BlockKernel):
            return _compile_cfunc(intrinsics.BLOCK_KERNEL_SIGNATURE, _generate_block_kernel_entry(kernel))
        if kernel.parameter_count <= MAX_COMPILED_PARAMETERS:
            try:
                return _compile_cfunc(intrinsics.OPERATOR_SIGNATURE, _generate_operator_entry(kernel))
            except Exception as error:  # Numba rejects code with many exception types.
                log.warning(f"`{kernel.name}` cannot be compiled, so it runs through NumPy, which is slower")
                log.debug(error)
    callback = _CALLBACK_TYPE(lambda *arguments: _run_numpy_callback(kernel, *arguments))
    return NativeKernel(ctypes.cast(callback, ctypes.c_void_p).value or 0, callback, calls_python=True)


@cache
def compile_row_entry(source_count: int, target_count: int) -> Callable[..., Any]:
    """Return `entry(address, *values)`, which maps `source_count` floats to `target_count` floats.

    Several results form a tuple. `address` points to the addresses of the code and the memory, followed by
    the port offsets. The function holds the GIL, so threads can share one memory.
    """
    entry = _generate_wrapper(
        f"evaluate_row({', '.join(['address', *(f'x{i}' for i in range(source_count))])})",
        "descriptor = to_code_pointer(address)",
        "memory, ports = to_float_pointer(descriptor[1]), advance(descriptor, 2)",
        *(f"memory[ports[{i}]] = x{i}" for i in range(source_count)),
        "run_block(to_code_pointer(descriptor[0]), memory, 1)",
        "return " + ", ".join(f"memory[ports[{source_count + i}]]" for i in range(target_count)),
    )
    signature = (numba.int64, *[numba.float64] * source_count)
    # Bypass the dispatcher: overload resolution takes as long as evaluating a small system.
    entry_point: Callable[..., Any] = _build_with_cache(numba.njit, entry).compile(signature)
    return entry_point


@contextmanager
def raise_callback_errors() -> Iterator[None]:
    """Re-raise the exception of a NumPy callback on exit, since it cannot cross compiled code."""
    _thread_state.error = None
    yield
    if _thread_state.error is not None:
        raise _thread_state.error


def _run_numpy_callback(
    kernel: OperatorKernel, out: Any, a: Any, b: Any, parameters: Any, count: int
) -> None:
    sizes = (1 if kernel.is_reduction else count, count, count, kernel.parameter_count)
    try:
        if _thread_state.error is None:
            out, a, b, parameters = map(
                np.ctypeslib.as_array, (out, a, b, parameters), zip(sizes), strict=False
            )
            with np.errstate(all="ignore"):
                kernel(out, a, b, parameters, count)
    except BaseException as error:
        _thread_state.error = error


def _generate_operator_entry(kernel: OperatorKernel) -> types.FunctionType:
    parameter_names = [f"p{i}" for i in range(kernel.parameter_count)]
    loads = [f"{name} = parameters[{i}]" for i, name in enumerate(parameter_names)]

    def format_call(*operands: str) -> str:
        return f"function({', '.join([*operands[: kernel.operand_count], *parameter_names])})"

    if kernel.is_reduction:
        body = [f"out[0] = {format_call('carray(a, n)', 'carray(b, n)')}"]
    else:
        body = [f"for i in range(n): out[i] = {format_call('a[i]', 'b[i]')}"]
    if kernel.operand_count == 2 and not kernel.is_reduction:
        # The vectorised loop is skipped if a run-time check finds that two arrays overlap.
        body = [
            "if is_same_pointer(out, a):",
            f"    for i in range(n): out[i] = {format_call('out[i]', 'b[i]')}",
            "    return",
            *body,
        ]
    if not kernel.is_reduction:  # A single row skips the checks before a vectorised loop.
        body = ["if n == 1:", f"    out[0] = {format_call('a[0]', 'b[0]')}", "    return", *body]
    return _generate_wrapper("operator(out, a, b, parameters, n)", *loads, *body, function=kernel.function)


def _generate_block_kernel_entry(kernel: BlockKernel) -> types.FunctionType:
    arguments = [
        f"advance({space}, code[offset + {i}])" if space else f"code[offset + {i}]"
        for i, space in enumerate(kernel.address_spaces)
    ]
    call = f"function(n, {', '.join(arguments)})"
    body = [call, "return 0"] if kernel.function.__annotations__["return"] is None else [f"return {call}"]
    return _generate_wrapper("block_kernel(code, offset, memory, n)", *body, function=kernel.function)


def _generate_wrapper(signature: str, *lines: str, **scope: Any) -> types.FunctionType:
    """Return a function that only unpacks arguments. Its source never includes text from a user."""
    scope |= {
        "advance": advance,
        "to_float_pointer": to_float_pointer,
        "run_block": run_block,
        "carray": numba.carray,
    }
    scope |= {"is_same_pointer": intrinsics.is_same_pointer, "to_code_pointer": intrinsics.to_code_pointer}
    exec(compile("\n    ".join([f"def {signature}:", *lines]), __file__, "exec"), scope)
    function: types.FunctionType = scope[signature.partition("(")[0]]
    return function


def _compile_cfunc(signature: Any, entry: types.FunctionType) -> NativeKernel:
    if preprocess_function(entry).has_raise:
        raise TypeError("the operator has a `raise` statement, and compiled code cannot propagate it")
    normalised_signature = sigutils.normalize_signature(signature)
    compiled_function = _build_with_cache(
        lambda preprocessed, **options: CFunc(preprocessed, normalised_signature, {}, options), entry
    )
    compiled_function.compile()
    return NativeKernel(compiled_function.address, compiled_function)


def _build_with_cache(build: Callable[..., Any], function: Any) -> Any:
    """Return `build(function)` with a disk cache.

    Each version of a function has its own cache files, so concurrent processes cannot confuse two versions.
    """
    preprocessed = preprocess_function(function).value
    preprocessed.__qualname__ += f"_{_INTRINSICS_CHECKSUM:x}_checked"
    compiled_function = build(preprocessed, error_model="numpy")
    compiled_function.compile = defer_llvm_interrupts()(compiled_function.compile)
    with suppress(RuntimeError, OSError):  # No cache directory is writable.
        compiled_function._cache = CodeCache(preprocessed)
    return compiled_function


class _CompileListener(event.Listener):  # type: ignore[misc]
    """A listener that logs the first actual compilation of an engine function, to explain the delay.

    It logs nothing if the default execution mode is not `ADAPTIVE`.
    """

    has_logged = False

    def on_start(self, compile_event: Any) -> None:
        if (
            not self.has_logged
            and compile_event.data["dispatcher"].py_func.__module__ == preprocess_function.__module__
            and os.environ.get(MODE_VARIABLE, "") in ("", ExecutionMode.ADAPTIVE)
        ):
            self.has_logged = True
            log.info("compiling kernels, which are then cached on disk...")

    def on_end(self, compile_event: Any) -> None:
        pass


event.register("numba:compile", _CompileListener())
