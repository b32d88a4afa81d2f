"""Preprocessing of plain Python functions, and of every function that they call, for Numba."""

import dis
import hashlib
import inspect
import pickle
import types
from annotationlib import Format
from collections.abc import Callable
from typing import Any, NamedTuple

import numba
import numpy as np

from fuzzydsl.engine.intrinsics import INLINE_CALLERS_OF, REPLACEMENTS

#: Numba recognises the functions of these packages by identity, so they are not copied.
NUMBA_SUPPORTED_PACKAGES = ("builtins", "cmath", "math", "numba", "numpy", "operator", "random", "scipy")


class PreprocessedValue(NamedTuple):
    """A `value` for compiled code, a `digest` of its dependencies, and whether it can raise."""

    value: Any
    digest: str
    has_raise: bool = False


def preprocess_function(
    function: types.FunctionType, ancestors: tuple[object, ...] = ()
) -> PreprocessedValue:
    """Return a copy of `function` whose callees are jitted copies.

    The digest covers its bytecode, constants and callees in any file. It becomes part of the copy's name,
    so an edited function never loads another version's machine code, on disk or in memory. `ancestors` are
    the objects that are being preprocessed, and stop the recursion at a cycle.
    """
    code, ancestors = function.__code__, (*ancestors, function)
    names = _collect_names(code)
    scope = {
        name: preprocess_value(function.__globals__[name], names, ancestors)
        for name in names
        if name in function.__globals__
    }
    cells = [preprocess_value(cell.cell_contents, names, ancestors) for cell in function.__closure__ or ()]
    signature = inspect.signature(function, follow_wrapped=False, annotation_format=Format.FORWARDREF)
    defaults = tuple(
        parameter.default
        for parameter in signature.parameters.values()
        if parameter.default is not parameter.empty
    )
    dependencies = [*scope.values(), *cells, preprocess_value(defaults, names, ancestors)]
    options = repr(sorted(name for name in vars(function) if name == "allows_reassociation"))
    digest = _compute_digest(
        _serialise_code(code), options, *scope, *(dependency.digest for dependency in dependencies)
    )
    if not code.co_flags & inspect.CO_VARARGS:  # Numba handles keyword-only parameters poorly.
        code = code.replace(co_argcount=code.co_argcount + code.co_kwonlyargcount, co_kwonlyargcount=0)
    namespace = {name: dependency.value for name, dependency in scope.items()} | {"__name__": __name__}
    function_copy = types.FunctionType(
        code, namespace, None, defaults, tuple(types.CellType(cell.value) for cell in cells)
    )
    function_copy.__qualname__ = f"{code.co_name.strip('<>')}_{digest}"
    has_raise = any(instruction.opname == "RAISE_VARARGS" for instruction in dis.get_instructions(code))
    return PreprocessedValue(
        function_copy, digest, has_raise or any(dependency.has_raise for dependency in dependencies)
    )


def preprocess_value(value: Any, names: list[str], ancestors: tuple[object, ...]) -> PreprocessedValue:
    """Return `value` in the form that compiled code needs.

    `names` selects the attributes of a module to preprocess. See `preprocess_function` for `ancestors`.
    """
    value = getattr(value, "py_func", value) if callable(value) else value
    if any(value is ancestor for ancestor in ancestors):
        return PreprocessedValue(value, "cycle")
    if callable(value) and id(value) in REPLACEMENTS:
        return PreprocessedValue(REPLACEMENTS[id(value)], value.__name__)
    if isinstance(value, types.ModuleType):
        return _preprocess_module(value, names, ancestors)
    if (
        isinstance(value, types.FunctionType)
        and str(value.__module__).split(".")[0] not in NUMBA_SUPPORTED_PACKAGES
    ):
        preprocessed = preprocess_function(value, ancestors)
        # Reassociation lets a sum use vector instructions. It changes rounding, so it is opt-in.
        fastmath = {"reassoc"} if getattr(value, "allows_reassociation", False) else False
        jit: Callable[[Any], Any] = numba.njit(
            error_model="numpy",
            fastmath=fastmath,
            forceinline=not INLINE_CALLERS_OF.isdisjoint(value.__code__.co_names),
            no_cpython_wrapper=True,
            no_cfunc_wrapper=True,
        )
        return preprocessed._replace(value=jit(preprocessed.value))
    try:
        return PreprocessedValue(value, hashlib.sha256(pickle.dumps(value)).hexdigest())
    except Exception:
        return PreprocessedValue(value, repr(value))


def _preprocess_module(
    module: types.ModuleType, names: list[str], ancestors: tuple[object, ...]
) -> PreprocessedValue:
    attributes = {
        name: preprocess_value(vars(module)[name], names, (*ancestors, module))
        for name in names
        if name in vars(module)
    }
    digest = _compute_digest(
        module.__name__, *attributes, *(dependency.digest for dependency in attributes.values())
    )
    if all(dependency.value is vars(module)[name] for name, dependency in attributes.items()):
        return PreprocessedValue(module, digest)
    module_copy = types.ModuleType(module.__name__)
    vars(module_copy).update(
        vars(module) | {name: dependency.value for name, dependency in attributes.items()}
    )
    return PreprocessedValue(
        module_copy, digest, any(dependency.has_raise for dependency in attributes.values())
    )


def _collect_names(code: types.CodeType) -> list[str]:
    nested_names = [
        name for constant in code.co_consts if inspect.iscode(constant) for name in _collect_names(constant)
    ]
    return sorted({*code.co_names, *nested_names})


def _serialise_code(code: types.CodeType) -> str:
    constants = [
        _serialise_code(constant) if inspect.iscode(constant) else repr(constant)
        for constant in code.co_consts
    ]
    return repr((code.co_code, constants, code.co_names, code.co_varnames, code.co_argcount, code.co_flags))


def _compute_digest(*parts: str) -> str:
    return hashlib.sha256(repr((np.__version__, parts)).encode()).hexdigest()[:20]
