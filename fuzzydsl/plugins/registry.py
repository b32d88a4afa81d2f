"""The registry of operators, by kind and name."""

import importlib
import os
import types
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

import pluggy

from fuzzydsl.diagnostics import Diagnostic, FuzzyDSLError, make_error
from fuzzydsl.names import NameIndex
from fuzzydsl.plugins import hookspecs
from fuzzydsl.plugins.discovery import LoadedPlugin, load_installed_plugins, make_plugin_diagnostic
from fuzzydsl.plugins.kinds import KINDS
from fuzzydsl.plugins.operators import Operator
from fuzzydsl.plugins.plugin_files import PluginFile


class Registry:
    """The operators of all installed plugins and of `plugins`: paths of Python files, modules or objects."""

    def __init__(self, plugins: Iterable[object] = ()) -> None:
        self._extra_plugins = tuple(
            PluginFile.read(os.fspath(plugin)) if isinstance(plugin, str | os.PathLike) else plugin
            for plugin in plugins
        )
        unique_plugins: dict[int, LoadedPlugin] = {}
        for plugin in [*_get_installed_plugins(), *map(_load_plugin, self._extra_plugins)]:
            unique_plugins.setdefault(id(plugin.hooks), plugin)
        managers = [(plugin.origin, _make_manager(plugin)) for plugin in unique_plugins.values()]
        self._operators = {kind: _collect_operators(managers, kind) for kind in KINDS}
        self._name_indexes = {kind: NameIndex(operators) for kind, operators in self._operators.items()}

    def __getitem__(self, kind: str) -> Mapping[str, Operator]:
        return self._operators[kind]

    def find(self, kind: str, name: str) -> Operator | None:
        """Return the operator of `kind` that matches `name`, or None."""
        canonical_name = self._name_indexes[kind].find(name)
        return None if canonical_name is None else self._operators[kind][canonical_name]

    def suggest(self, kind: str, name: str) -> str | None:
        """Return help text for the unknown operator `name` of `kind`."""
        return self._name_indexes[kind].suggest(name)

    def __reduce__(self) -> tuple[Any, ...]:
        extra_plugins = [
            extra_plugin.__name__ if isinstance(extra_plugin, types.ModuleType) else extra_plugin
            for extra_plugin in self._extra_plugins
        ]
        return _unpickle_registry, (extra_plugins,)


@cache
def get_default_registry() -> Registry:
    """Return the cached registry of the installed plugins."""
    return Registry()


@cache
def _get_installed_plugins() -> list[LoadedPlugin]:
    return load_installed_plugins()


def _unpickle_registry(extra_plugins: list[object]) -> Registry:
    plugins = [
        importlib.import_module(extra_plugin) if isinstance(extra_plugin, str) else extra_plugin
        for extra_plugin in extra_plugins
    ]
    return Registry(plugins) if plugins else get_default_registry()


def _load_plugin(extra_plugin: object) -> LoadedPlugin:
    if isinstance(extra_plugin, PluginFile):
        return extra_plugin.load()
    return LoadedPlugin(getattr(extra_plugin, "__name__", type(extra_plugin).__name__), extra_plugin)


def _make_manager(plugin: LoadedPlugin) -> pluggy.PluginManager:
    """Return a manager that holds only `plugin`, validated against the specifications.

    pluggy's results do not name their plugin, so one manager for each plugin preserves the origins.
    """
    manager = pluggy.PluginManager(hookspecs.PROJECT_NAME)
    manager.add_hookspecs(hookspecs)
    try:
        manager.register(plugin.hooks, name=plugin.origin)
        manager.check_pending()
    except pluggy.PluginValidationError as error:
        raise _make_validation_error(manager, plugin, error) from error
    if not manager.get_hookcallers(plugin.hooks):
        help_text = "mark each hook with `@fuzzydsl.hookimpl`"
        raise make_error(
            "broken-plugin", "this plugin implements no hook", help=help_text, location=plugin.origin
        )
    return manager


def _make_validation_error(
    manager: pluggy.PluginManager, plugin: LoadedPlugin, error: pluggy.PluginValidationError
) -> FuzzyDSLError:
    for caller in manager.get_hookcallers(plugin.hooks) or []:
        if not caller.has_spec():
            help_text = NameIndex(kind.hook for kind in KINDS.values()).suggest(caller.name)
            message = f"`{caller.name}` is not a hook"
            return make_error("broken-plugin", message, help=help_text, location=plugin.origin)
    reason = " ".join(str(error).split())
    help_text = "a hook takes no arguments, and returns a mapping of names to functions"
    message = f"a hook does not match its specification: {reason}"
    return make_error("broken-plugin", message, help=help_text, location=plugin.origin)


def _collect_operators(managers: list[tuple[str, pluggy.PluginManager]], kind: str) -> dict[str, Operator]:
    """Return the operators of `kind` from each (origin, manager) of `managers`."""
    operators: dict[str, Operator] = {}
    duplicate_errors = []
    for origin, manager in managers:
        for name, function in _call_hook(getattr(manager.hook, KINDS[kind].hook), origin):
            if name in operators:
                message = f"both `{operators[name].origin}` and `{origin}` supply the {kind} `{name}`"
                duplicate_errors.append(
                    Diagnostic("duplicate-operator", message, help="rename or remove one of them")
                )
            operators[name] = Operator(kind, name, function, origin)
    if duplicate_errors:
        raise FuzzyDSLError(*duplicate_errors)
    return operators


def _call_hook(caller: pluggy.HookCaller, origin: str) -> list[tuple[str, Any]]:
    """Return the (name, function) pairs that `caller` collects from the plugin `origin`."""
    try:
        results = caller()
    except Exception as error:
        raise FuzzyDSLError(
            make_plugin_diagnostic(f"`{caller.name}` of plugin `{origin}` failed", error)
        ) from error
    if len(results) != len(caller.get_hookimpls()) or not all(map(_is_operator_mapping, results)):
        help_text = 'return something like `{"cautious": cautious}`'
        message = f"`{caller.name}` must map names to functions"
        raise make_error("broken-plugin", message, help=help_text, location=origin)
    return [item for result in results for item in result.items()]


def _is_operator_mapping(result: object) -> bool:
    return isinstance(result, Mapping) and all(
        isinstance(name, str) and callable(function) for name, function in result.items()
    )
