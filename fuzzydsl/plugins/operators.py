"""A registered operator: its function, origin and parameters."""

import inspect
from annotationlib import Format
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import cycle
from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict, create_model

from fuzzydsl.plugins.binding import StaticValue, bind_constants, is_static
from fuzzydsl.plugins.facts import OperatorFacts, get_facts
from fuzzydsl.plugins.kinds import KINDS

#: For each fact of a membership that is a function, the arguments before the membership's parameters.
_FACT_OPERANDS = {"corners": (), "support": (), "check": (), "inverse": ("degree",), "logarithm": ("x",)}


@dataclass(frozen=True)
class PartDeclaration:
    """The default value of a setting that selects another plugin of `kind`, by default `default`."""

    kind: str
    default: Any


def part(kind: str, default: Any) -> Any:
    """Declare a setting that selects a plugin of `kind`, by default the one that `default` names.

    An example is `selection = part("selection", "elitist")`. The function then receives that plugin as a
    callable, with its own settings bound.
    """
    return PartDeclaration(kind, default)


@dataclass(frozen=True, eq=False)
class Operator:
    """The `function` that the plugin `origin` registered under `name`, for the hook of `kind`."""

    kind: str
    name: str
    function: Callable[..., Any]
    origin: str

    @cached_property
    def facts(self) -> OperatorFacts:
        return get_facts(self.function)

    @cached_property
    def parameters(self) -> tuple[inspect.Parameter, ...]:
        """The parameters after the operands in the function's signature."""
        operand_count = len(KINDS[self.kind].operands)
        function = self.function
        if hasattr(function, "nin"):  # A NumPy ufunc, whose other arguments are not settings.
            names = "abcdefgh"[operand_count : function.nin]
            return tuple(inspect.Parameter(name, inspect.Parameter.POSITIONAL_ONLY) for name in names)
        signature_parameters = list(get_signature(function).parameters.values())[operand_count:]
        return tuple(
            parameter for parameter in signature_parameters if parameter.kind is not parameter.VAR_KEYWORD
        )

    @cached_property
    def static_names(self) -> frozenset[str]:
        """The parameters that are not floats, such as those annotated `int`, `Literal` or `None`."""
        keyword_parameters = (
            parameter
            for parameter in self.parameters
            if parameter.kind is parameter.KEYWORD_ONLY or not self.is_variadic
        )
        return frozenset(
            parameter.name
            for parameter in keyword_parameters
            if is_static(self._resolve_annotation(parameter), parameter.default)
        )

    def bind(self, options: tuple[tuple[str, StaticValue], ...] = ()) -> Operator:
        """Return this operator with only float parameters; static ones take `options` or their defaults."""
        return _bind_operator(self, options) if self.static_names else self

    @cached_property
    def is_variadic(self) -> bool:
        return any(parameter.kind is parameter.VAR_POSITIONAL for parameter in self.parameters)

    @cached_property
    def defaults(self) -> tuple[float, ...]:
        """The values of those numeric parameters that have a default."""
        return tuple(
            float(parameter.default)
            for parameter in self.parameters
            if parameter.default is not parameter.empty
        )

    @cached_property
    def settings_model(self) -> type[BaseModel]:
        """The pydantic model of its parameters, derived from their annotations and defaults."""
        fields: dict[str, Any] = {
            parameter.name: (
                self._resolve_annotation(parameter),
                ... if parameter.default is parameter.empty else parameter.default,
            )
            for parameter in self.parameters
            if parameter.kind is not parameter.VAR_POSITIONAL
        }
        config = ConfigDict(
            extra="forbid",
            frozen=True,
            allow_inf_nan=False,
            arbitrary_types_allowed=True,
            protected_namespaces=(),
        )
        return create_model(self.name, __config__=config, **fields)

    @property
    def summary(self) -> str:
        """The first paragraph of its docstring, on one line."""
        return " ".join((inspect.getdoc(self.function) or "").split("\n\n")[0].split())

    def describe_parameters(self) -> list[str]:
        """Return each parameter in rule file syntax: `width`, `gamma = 0.0`, `points...`."""
        return [_format_parameter(parameter) for parameter in self.parameters]

    def call(self, *arguments: Any) -> Any:
        """Call the function with `arguments`: its operands and then its parameters, all by position."""
        return call_by_position(self.function, arguments)

    def _resolve_annotation(self, parameter: inspect.Parameter) -> Any:
        if isinstance(parameter.default, PartDeclaration):
            return Any
        if isinstance(parameter.annotation, str):
            # Evaluate only this annotation: those of the operands may name modules that were never imported.
            with suppress(NameError):
                return eval(parameter.annotation, vars(inspect.getmodule(self.function)))
            return Any
        if parameter.annotation is not parameter.empty:
            return parameter.annotation
        if type(parameter.default) is int:
            return int | float
        return type(parameter.default) if type(parameter.default) in (bool, float, str) else Any


class BoundOperator(NamedTuple):
    """An `operator` and the values of all its `parameters`."""

    operator: Operator
    parameters: tuple[float, ...]

    def apply(self, *operands: Any) -> Any:
        """Return the result of the operator for `operands`."""
        return self.operator.call(*operands, *self.parameters)


@cache
def _bind_operator(operator: Operator, options: tuple[tuple[str, StaticValue], ...]) -> Operator:
    parameters, facts = operator.parameters, operator.facts
    constants = {
        parameter.name: parameter.default
        for parameter in parameters
        if parameter.name in operator.static_names
    } | dict(options)
    function = bind_constants(operator.function, KINDS[operator.kind].operands, parameters, constants)
    if operator.kind == "membership":
        # A fact takes all parameters by position.
        positional_parameters = [
            parameter.replace(kind=parameter.POSITIONAL_ONLY)
            if parameter.kind is parameter.KEYWORD_ONLY
            else parameter
            for parameter in parameters
        ]
        bound_facts: dict[str, Any] = {
            name: bind_constants(fact, operands, positional_parameters, constants)
            for name, operands in _FACT_OPERANDS.items()
            if (fact := getattr(facts, name))
        }
        if facts.roles and not operator.is_variadic:
            roles = zip(parameters, cycle(facts.roles), strict=False)
            bound_facts["roles"] = tuple(role for parameter, role in roles if parameter.name not in constants)
        facts = replace(facts, **bound_facts)
    vars(function)["fuzzydsl_facts"] = facts
    return replace(operator, function=function)


def call_by_position(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    """Call `function` with `arguments`, passing the last ones to its keyword-only parameters."""
    keyword_names = _get_keyword_only_names(function)
    positional_count = len(arguments) - len(keyword_names)
    return function(
        *arguments[:positional_count], **dict(zip(keyword_names, arguments[positional_count:], strict=True))
    )


@cache
def _get_keyword_only_names(function: Callable[..., Any]) -> tuple[str, ...]:
    parameters = () if hasattr(function, "nin") else get_signature(function).parameters.values()
    return tuple(parameter.name for parameter in parameters if parameter.kind is parameter.KEYWORD_ONLY)


def _format_parameter(parameter: inspect.Parameter) -> str:
    if parameter.kind is parameter.VAR_POSITIONAL:
        return f"{parameter.name}..."
    if parameter.default is parameter.empty:
        return parameter.name
    default = (
        parameter.default.default if isinstance(parameter.default, PartDeclaration) else parameter.default
    )
    default_text = (
        "null" if default is None else str(default).lower() if isinstance(default, bool) else default
    )
    return f"{parameter.name} = {default_text}"


def get_signature(function: Callable[..., Any]) -> inspect.Signature:
    """Return the signature of `function`, whose annotations may name types that are not imported."""
    return inspect.signature(function, annotation_format=Format.FORWARDREF)
