"""The table of operator kinds, derived from the hook specifications."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple, get_args

import pluggy

from fuzzydsl.plugins import hookspecs

hookimpl = pluggy.HookimplMarker(hookspecs.PROJECT_NAME)


class OperatorKind(NamedTuple):
    """A kind of operator, whose `hook` maps names to callables that take `operands` first."""

    hook: str
    operands: tuple[str, ...]


def _derive_kind(specification: Callable[..., Any]) -> tuple[str, OperatorKind]:
    """Return the snake-case name and the kind of the protocol in the return type of `specification`."""
    _, protocol = get_args(specification.__annotations__["return"])
    code = protocol.__call__.__code__
    name = re.sub(r"\B(?=[A-Z])", "_", protocol.__name__.removesuffix("Plugin")).lower()
    return name, OperatorKind(specification.__name__, code.co_varnames[1 : code.co_argcount])


KINDS = dict(_derive_kind(member) for name, member in vars(hookspecs).items() if name.startswith("fuzzydsl_"))
