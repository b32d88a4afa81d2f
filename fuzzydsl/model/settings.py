"""The settings of `USE`, and the validation of operator calls and their parameters."""

from collections.abc import Mapping
from itertools import takewhile
from typing import Any, NamedTuple

from fuzzydsl.diagnostics import Span, make_error
from fuzzydsl.model.nodes import OperatorCall
from fuzzydsl.model.rulebase import RuleBase, Statement
from fuzzydsl.model.statements import SystemHeader, UseSetting, UseStatement
from fuzzydsl.names import NameIndex, format_count
from fuzzydsl.plugins.configuration import KeyPath, configure_plugin
from fuzzydsl.plugins.operators import BoundOperator, Operator
from fuzzydsl.plugins.registry import Registry


class SettingKind(NamedTuple):
    """The type of a `USE` setting, whose `FOR` names a `scope`.

    The value is an operator of `plugin_kind`, or one of `keywords`, of which the first is the default.
    """

    scope: str
    plugin_kind: str = ""
    keywords: tuple[str, ...] = ()
    #: Whether its default differs between outputs that take sets, values and labels.
    depends_on_output: bool = False


SETTING_KINDS = {
    "tnorm": SettingKind("block", "tnorm"),
    "snorm": SettingKind("block", "snorm"),
    "implication": SettingKind("block", "tnorm"),
    "negation": SettingKind("system", "negation"),
    "aggregation": SettingKind("output", "snorm", depends_on_output=True),
    "defuzzifier": SettingKind("output", "defuzzifier", depends_on_output=True),
    "outside": SettingKind("variable", keywords=("nearest", "extend", "error")),
    "missing": SettingKind("output", keywords=("empty", "default")),
    "chaining": SettingKind("output", keywords=("value", "activation")),
}


def resolve_setting(setting: UseSetting, registry: Registry) -> UseSetting:
    """Return `setting` with its kind and value validated against `registry` and spelled canonically."""
    kinds = NameIndex(SETTING_KINDS)
    kind = kinds.find(setting.kind)
    if kind is None:
        message = f"`USE` cannot set `{setting.kind}`"
        raise make_error(
            "unknown-setting", message, setting.find_token_span(setting.kind), kinds.suggest(setting.kind)
        )
    call = setting.call
    if SETTING_KINDS[kind].plugin_kind:
        return setting.copy_with(
            kind=kind, call=resolve_operator_call(call, SETTING_KINDS[kind].plugin_kind, registry)
        )
    keywords = NameIndex(SETTING_KINDS[kind].keywords)
    keyword = keywords.find(call.name)
    if keyword is None or call.parameters or call.options:
        raise make_error(
            "bad-setting", f"`{kind}` cannot be `{call.name}`", call.span, keywords.suggest(call.name)
        )
    return setting.copy_with(kind=kind, call=call.copy_with(name=keyword))


def resolve_operator_call(call: OperatorCall, kind: str, registry: Registry) -> OperatorCall:
    """Return `call` with the registered name of its operator, and validated parameters in signature order.

    `kind` is the plugin kind to look up in `registry`.
    """
    operator = registry.find(kind, call.name)
    if operator is None:
        message = f"there is no {'shape' if kind == 'membership' else kind} `{call.name}`"
        raise make_error(
            "unknown-operator",
            message,
            call.find_token_span(call.name),
            registry.suggest(kind, call.name),
        )
    if call.options or operator.static_names:
        call = _separate_options(call, operator, registry)
        operator = operator.bind(call.options)
    if call.keywords:
        call = _order_keyword_arguments(call, operator)
    required_count = sum(p.default is p.empty and p.kind is not p.VAR_POSITIONAL for p in operator.parameters)
    argument_count = len(call.parameters)
    if argument_count < required_count or (
        argument_count > len(operator.parameters) and not operator.is_variadic
    ):
        message = (
            f"`{operator.name}` takes {format_count(len(operator.parameters), 'parameter')}, "
            f"not {argument_count}"
        )
        raise make_error("bad-parameters", message, call.span, _format_usage(operator))
    if kind != "membership" and argument_count and operator is registry[kind][operator.name]:
        settings = {p.name: value for p, value in zip(operator.parameters, call.parameters, strict=False)}
        _validate_settings(call, operator, registry, settings)
    call = call if call.name == operator.name else call.copy_with(name=operator.name)
    if operator.facts.check and (
        requirement := operator.facts.check(*fill_default_arguments(call, operator))
    ):
        raise make_error(
            "bad-parameters", f"`{operator.name}` needs {requirement}", call.span, _format_usage(operator)
        )
    return call


def bind_call(call: OperatorCall, kind: str, registry: Registry) -> BoundOperator:
    """Return the operator of `kind` in `registry` that the resolved `call` names, with all its parameters."""
    operator = registry[kind][call.name].bind(call.options)
    return BoundOperator(operator, fill_default_arguments(call, operator))


def make_operator_call(operator: Operator, settings: Mapping[str, Any]) -> OperatorCall:
    """Return the syntax node for `operator` with the validated `settings`, all given by name."""
    options = {name: value for name, value in settings.items() if name in operator.static_names}
    numbers = {name: float(value) for name, value in settings.items() if name not in options}
    for name, value in options.items():
        if not isinstance(value, int | float | str | None):
            message = f"`{name}` of `{operator.name}` cannot be `{value}` in a rule file"
            raise make_error(
                "bad-setting", message, help="give it a number, a word, `true`, `false` or `null`"
            )
    return OperatorCall(
        name=operator.name,
        parameters=tuple(numbers.values()),
        keywords=tuple(numbers),
        options=tuple(options.items()),
    )


def fill_default_arguments(call: OperatorCall, operator: Operator) -> tuple[float, ...]:
    """Return the parameters of the resolved `call`, then the defaults of `operator` for omitted ones."""
    omitted = operator.parameters[len(call.parameters) :]
    return (*call.parameters, *(float(p.default) for p in omitted if p.kind is not p.VAR_POSITIONAL))


def override_settings(base: RuleBase, calls: Mapping[str, OperatorCall]) -> RuleBase:
    """Return `base` with its unscoped settings replaced or extended by `calls`, which are keyed by kind."""
    remaining = dict(calls)
    statements: list[Statement] = []
    for statement in base.statements:
        if isinstance(statement, UseStatement) and statement.scope is None:
            settings = [s.copy_with(call=remaining.pop(s.kind, s.call)) for s in statement.settings]
            statement = statement.copy_with(settings=tuple(settings))
        statements.append(statement)
    if remaining:
        new_statement = UseStatement(
            settings=tuple(UseSetting(kind=kind, call=call) for kind, call in remaining.items())
        )
        insertion_indices = [
            i + 1
            for i, statement in enumerate(statements)
            if isinstance(statement, SystemHeader | UseStatement)
        ]
        statements.insert(insertion_indices[0] if insertion_indices else len(statements), new_statement)
    return base.copy_with(statements=tuple(statements))


def _validate_settings(
    call: OperatorCall, operator: Operator, registry: Registry, settings: Mapping[str, Any]
) -> dict[str, Any]:
    """Return `settings` converted to the annotated types of `operator`, or raise an error at `call`."""

    def locate(keys: KeyPath, is_key: bool) -> Span | None:
        return call.find_token_span(str(keys[-1]))

    plugin = configure_plugin(
        registry, operator.kind, {**settings, "name": operator.name}, (operator.kind,), locate
    )
    return {name: value for name, value in plugin.settings.items() if name in settings}


def _separate_options(call: OperatorCall, operator: Operator, registry: Registry) -> OperatorCall:
    """Return `call` validated, with the static parameters of `operator` in `options` and no others."""
    positional = call.parameters[: len(call.parameters) - len(call.keywords)]
    names = [p.name for p in takewhile(lambda p: p.kind is not p.VAR_POSITIONAL, operator.parameters)]
    settings: dict[str, Any] = dict(zip(names, positional, strict=False))
    parameter_names = NameIndex(parameter.name for parameter in operator.parameters)
    for keyword, value in [
        *zip(call.keywords, call.parameters[len(positional) :], strict=True),
        *call.options,
    ]:
        if (name := parameter_names.find(keyword) or keyword) in settings:
            message = f"`{name}` is given twice"
            raise make_error(
                "bad-parameters", message, call.find_token_span(keyword, last=True), _format_usage(operator)
            )
        settings[name] = value
    keyword_call = make_operator_call(operator, _validate_settings(call, operator, registry, settings))
    numbers = dict(zip(keyword_call.keywords, keyword_call.parameters, strict=True))
    # After a static parameter, which is printed by name, positions no longer match the signature.
    leading = [numbers.pop(name) for name in list(takewhile(numbers.__contains__, names[: len(positional)]))]
    parameters = (*leading, *positional[len(names) :], *numbers.values())
    return call.copy_with(parameters=parameters, keywords=tuple(numbers), options=keyword_call.options)


def _order_keyword_arguments(call: OperatorCall, operator: Operator) -> OperatorCall:
    names = [p.name for p in operator.parameters if p.kind is not p.VAR_POSITIONAL]
    parameter_names, positional_count = NameIndex(names), len(call.parameters) - len(call.keywords)
    values: dict[str, Any] = dict(zip(names, call.parameters[:positional_count], strict=False))
    for keyword, value in zip(call.keywords, call.parameters[positional_count:], strict=True):
        name = parameter_names.find(keyword)
        if name is None:
            message = f"`{operator.name}` has no parameter `{keyword}`"
            raise make_error(
                "bad-parameters",
                message,
                call.find_token_span(keyword),
                parameter_names.suggest(keyword) or _format_usage(operator),
            )
        if name in values:
            message = f"`{name}` is given twice"
            raise make_error(
                "bad-parameters", message, call.find_token_span(keyword, last=True), _format_usage(operator)
            )
        values[name] = value
    bound_parameters = operator.parameters[: max(map(names.index, values)) + 1]
    for parameter in bound_parameters:
        if values.setdefault(parameter.name, parameter.default) is parameter.empty:
            message = f"`{operator.name}` needs its `{parameter.name}`"
            raise make_error("bad-parameters", message, call.span, _format_usage(operator))
    parameters = tuple(float(values[parameter.name]) for parameter in bound_parameters)
    return call.copy_with(
        parameters=parameters,
        keywords=tuple(parameter.name for parameter in bound_parameters[positional_count:]),
    )


def _format_usage(operator: Operator) -> str:
    parameters = ", ".join(operator.describe_parameters())
    return f"write `{operator.name}({parameters})`" if parameters else f"write just `{operator.name}`"
