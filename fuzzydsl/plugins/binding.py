"""Bind an operator's static parameters: those that are not floats, which the engine cannot keep in memory."""

import inspect
import types
from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Real
from typing import Annotated, Any, Literal, TypeAliasType, get_args, get_origin

type StaticValue = bool | int | float | str | None


def is_static(annotation: Any, default: Any) -> bool:
    """Return whether a parameter with this `annotation` and `default` needs a value other than a float."""
    if default is not inspect.Parameter.empty and (
        isinstance(default, bool) or not isinstance(default, Real)
    ):
        return True
    members = _list_members(annotation)
    if any(member in (bool, str, types.NoneType) or get_origin(member) is Literal for member in members):
        return True
    return int in members and float not in members


def bind_constants(
    function: Callable[..., Any],
    operands: Sequence[str],
    parameters: Sequence[inspect.Parameter],
    constants: Mapping[str, Any],
) -> Callable[..., Any]:
    """Return a function that calls `function` with `constants`, and takes the other `parameters` by position.

    The result is a plain function without a closure over mappings, so that Numba compiles it. Its source
    holds only parameter names; the values are globals.
    """

    def format_parameter(parameter: inspect.Parameter) -> str:
        return "*" * (parameter.kind is parameter.VAR_POSITIONAL) + parameter.name

    def format_argument(parameter: inspect.Parameter) -> str:
        return f"{parameter.name}=" * (parameter.kind is parameter.KEYWORD_ONLY) + format_parameter(parameter)

    free_parameters = [parameter for parameter in parameters if parameter.name not in constants]
    operand_names = [f"_{operand}" for operand in operands]
    signature = ", ".join([*operand_names, *map(format_parameter, free_parameters)])
    arguments = ", ".join([*operand_names, *map(format_argument, parameters)])
    scope = {**constants, "_function": function}
    exec(compile(f"def _bound({signature}): return _function({arguments})", __file__, "exec"), scope)
    bound_function: types.FunctionType = scope["_bound"]
    bound_function.__name__ = getattr(function, "__name__", type(function).__name__)
    bound_function.__defaults__ = _get_trailing_defaults(free_parameters)
    return bound_function


def _list_members(annotation: Any) -> list[Any]:
    """Return the alternatives of `annotation`, without aliases and `Annotated` metadata."""
    if isinstance(annotation, TypeAliasType):
        return _list_members(annotation.__value__)
    if get_origin(annotation) is Annotated:
        return _list_members(get_args(annotation)[0])
    if isinstance(annotation, types.UnionType):
        return [member for option in get_args(annotation) for member in _list_members(option)]
    return [annotation]


def _get_trailing_defaults(parameters: Iterable[inspect.Parameter]) -> tuple[Any, ...]:
    defaults: tuple[Any, ...] = ()
    for parameter in parameters:
        defaults = () if parameter.default is parameter.empty else (*defaults, parameter.default)
    return defaults
