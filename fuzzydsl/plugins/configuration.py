"""Select a plugin by name or mapping, and validate its settings."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError

from fuzzydsl.diagnostics import Diagnostic, FuzzyDSLError, Span
from fuzzydsl.names import NameIndex
from fuzzydsl.plugins.discovery import make_plugin_diagnostic
from fuzzydsl.plugins.operators import Operator, PartDeclaration
from fuzzydsl.plugins.registry import Registry

KeyPath = tuple[str | int, ...]
#: Maps (keys, is_key) to the location of the value at `keys`, or of the last key if `is_key`.
SettingLocator = Callable[[KeyPath, bool], Span | str | None]


class SettingError(ValueError):
    """The error that a plugin raises if `setting` conflicts with its other settings, with `help_text`."""

    def __init__(self, setting: str, help_text: str) -> None:
        super().__init__(setting, help_text)
        self.setting, self.help_text = setting, help_text


@dataclass(frozen=True)
class ConfiguredPlugin:
    """An `operator` with validated `settings` and their `locations`. Call it with its kind's operands."""

    operator: Operator
    settings: dict[str, Any]
    #: The source location of each setting.
    locations: dict[str, Span | str | None] = field(default_factory=dict, compare=False, repr=False)

    def __call__(self, *operands: Any) -> Any:
        try:
            return self.operator.function(*operands, **self.settings)
        except SettingError as error:
            message = f"`{error.setting}` cannot be `{self.settings[error.setting]}`"
            raise FuzzyDSLError(
                make_diagnostic("bad-setting", message, self.locations.get(error.setting), error.help_text)
            ) from None

    @property
    def name(self) -> str:
        return self.operator.name

    @contextmanager
    def translate_errors(self, role: str, help_text: str) -> Iterator[None]:
        """Raise an exception in the block as a `broken-plugin` error, located at the line that raised it.

        The message calls this plugin "the `role`", and `help_text` is its help line.
        """
        try:
            yield
        except Exception as error:
            # Drop this frame, so that the block's own frame is the first, which the diagnostic skips.
            error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
            raise FuzzyDSLError(
                make_plugin_diagnostic(f"the {role} `{self.name}` failed", error, help_text=help_text)
            ) from error

    def as_config(self) -> dict[str, Any]:
        """Return the mapping that selects this plugin, with every default explicit."""
        settings = {
            key: value.as_config() if isinstance(value, ConfiguredPlugin) else value
            for key, value in self.settings.items()
        }
        return {"name": self.name, **settings}


def format_setting_path(keys: KeyPath, is_key: bool) -> str | None:
    """Return the dotted `keys` as the location of a setting that has no source. `is_key` is ignored."""
    return f"setting `{'.'.join(map(str, keys))}`" if keys else None


def configure_plugin(
    registry: Registry,
    kind: str,
    choice: Any,
    keys: KeyPath = (),
    locate: SettingLocator = format_setting_path,
) -> ConfiguredPlugin:
    """Return the plugin of `kind` in `registry` that `choice` selects, with validated settings.

    `choice` is a name, or a mapping such as {"name": "tournament", "size": 3}. `keys` is its path in the
    configuration, and `locate` maps paths to locations for diagnostics.
    """
    settings = dict(choice) if isinstance(choice, Mapping) else {"name": choice}
    name = settings.pop("name", None)
    operator = registry.find(kind, name) if isinstance(name, str) else None
    if operator is None:
        message = f"there is no {kind} `{name}`" if name is not None else f"this {kind} needs a `name`"
        location = locate((*keys, "name") if isinstance(choice, Mapping) else keys, False)
        raise FuzzyDSLError(
            make_diagnostic("unknown-operator", message, location, registry.suggest(kind, str(name)))
        )
    diagnostics: list[Diagnostic] = []
    try:
        values = dict(operator.settings_model.model_validate(settings))
    except ValidationError as error:
        parameter_names = [parameter.name for parameter in operator.parameters]
        diagnostics += translate_validation_error(
            error, f"`{operator.name}`", lambda _: parameter_names, keys, locate
        )
        values = settings
    for parameter in operator.parameters:
        if isinstance(declaration := parameter.default, PartDeclaration):
            nested_choice = apply_default_name(
                settings.get(parameter.name, declaration.default), declaration.default
            )
            try:
                values[parameter.name] = configure_plugin(
                    registry, declaration.kind, nested_choice, (*keys, parameter.name), locate
                )
            except FuzzyDSLError as error:
                diagnostics += error.diagnostics
    if diagnostics:
        raise FuzzyDSLError(*diagnostics)
    return ConfiguredPlugin(operator, values, {name: locate((*keys, name), False) for name in values})


def apply_default_name(choice: Any, default: Any) -> Any:
    """Return `choice`, merged into `default` if it is a mapping without a `name`."""
    if isinstance(choice, Mapping) and "name" not in choice:
        return {**(default if isinstance(default, Mapping) else {"name": default}), **choice}
    return choice


def translate_validation_error(
    error: ValidationError,
    owner: str,
    list_keys: Callable[[KeyPath], Iterable[str]],
    keys: KeyPath,
    locate: SettingLocator,
) -> list[Diagnostic]:
    """Convert the pydantic `error` to one diagnostic per setting of `owner`.

    `list_keys` returns the valid keys under a path. `keys` is the path of the validated mapping, and `locate`
    maps paths to locations.
    """
    diagnostics: dict[KeyPath, Diagnostic] = {}
    for detail in error.errors():
        path = detail["loc"]
        if detail["type"] in ("extra_forbidden", "invalid_key"):
            section_name = f"`{path[-2]}`" if len(path) > 1 else owner
            help_text = NameIndex(list_keys(path[:-1])).suggest(str(path[-1])) or "it takes no settings"
            message = f"{section_name} has no setting `{path[-1]}`"
            diagnostics[path] = make_diagnostic(
                "unknown-setting", message, locate((*keys, *path), True), help_text
            )
            continue
        # Each branch of a union adds its own name to the path.
        while len(path) > 1 and str(path[-1]) not in list_keys(path[:-1]):
            path = path[:-1]
        name = path[-1] if path else keys[-1] if keys else "settings"
        if detail["type"] == "missing":
            message, help_text = f"{owner} needs the setting `{name}`", f"give `{name}` a value"
        else:
            message = f"`{name}` cannot be `{str(detail['input'])[:60]}`"
            help_text = detail["msg"].replace("Input should", "it should").removeprefix("Value error, ")
        diagnostics.setdefault(
            path, make_diagnostic("bad-setting", message, locate((*keys, *path), False), help_text)
        )
    return list(diagnostics.values())


def make_diagnostic(
    code: str, message: str, location: Span | str | None, help_text: str | None
) -> Diagnostic:
    """Return a diagnostic with `code`, `message` and `help_text` at `location`, a span or a description."""
    if isinstance(location, Span):
        return Diagnostic(code, message, location, help_text)
    return Diagnostic(code, message, help=help_text, location=location)
