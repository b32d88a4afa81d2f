"""Settings as the fields of a form, derived from their pydantic models, and as YAML."""

import json
import shlex
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple, get_args, get_origin

import yaml
from pydantic import BaseModel
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from fuzzydsl.config import Config, LayeredSettings, configure
from fuzzydsl.config.yaml_reader import read_yaml
from fuzzydsl.diagnostics import FuzzyDSLError, Source
from fuzzydsl.plugins.configuration import ConfiguredPlugin, apply_default_name
from fuzzydsl.plugins.operators import PartDeclaration

CONFIG_FILE_NAME = "settings.yaml"
CONSTRAINT_LABELS = {"ge": "at least", "gt": "above", "le": "at most", "lt": "below"}


class FormField(NamedTuple):
    """One setting in a form: its `key`, `widget` type, `value`, `default`, `help` and valid `options`."""

    #: Dotted, as for `--set`.
    key: str
    #: The input of a `text` widget is used verbatim, and that of a `value` widget is parsed as YAML.
    widget: Literal["part", "choice", "switch", "text", "value"]
    value: Any
    default: Any
    help: str
    options: Sequence[Any] = ()

    @property
    def label(self) -> str:
        """The last segment of the key, as a capitalised phrase."""
        return self.key.rpartition(".")[2].replace("_", " ").capitalize()

    @property
    def is_optional(self) -> bool:
        """Whether the default is None."""
        return self.default is None


class FormSettings:
    """The settings of one form, as overrides of the workbench's initial configuration."""

    def __init__(self, config: Config, kind: str = "method") -> None:
        """Copy `config`, keeping its `method` only if it is of `kind`: `fit` and `impute` share the key."""
        self._registry, data = config.registry, dict(config.layers.data)
        name = config.method.get("name") if isinstance(config.method, Mapping) else config.method
        if isinstance(name, str) and not self._registry.find(kind, name):
            del data["method"]
        self._layers = LayeredSettings(data)

    def __getitem__(self, key: str) -> Any:
        value: Any = self._layers.data
        for segment in key.split("."):
            value = value.get(segment) if isinstance(value, Mapping) else None
        return value

    def __setitem__(self, key: str, value: Any) -> None:
        self._layers = self._layers.with_value(key, value)

    def set_field(self, field: FormField, value: Any) -> None:
        """Store the `value` that was entered in `field`. Empty text restores the default."""
        if isinstance(value, str) and field.widget in ("text", "value"):
            value = (
                field.default if not value else _parse_field_text(value) if field.widget == "value" else value
            )
        self[f"{field.key}.name" if field.widget == "part" else field.key] = value

    def build_config(self) -> Config:
        """Validate the settings, and return them as a `Config`."""
        return configure(self._layers, self._registry)

    def iter_section_fields(self, key: str, skip: Collection[str] = ()) -> Iterator[FormField]:
        """Yield the fields of the section `key` that are not in `skip`, or the field of a plain setting."""
        field_info = Config.model_fields[key]
        if isinstance(field_info.annotation, type) and issubclass(field_info.annotation, BaseModel):
            fields = field_info.annotation.model_fields
            yield from (
                self._make_field(f"{key}.{name}", fields[name]) for name in fields if name not in skip
            )
        else:
            yield self._make_field(key, field_info)

    def iter_part_fields(self, key: str, kind: str, default: Any) -> Iterator[FormField]:
        """Yield the selector for the plugin of `kind` at `key`, its settings, and its nested plugins.

        `default` is selected if `key` is unset.
        """
        choice = apply_default_name(default if self[key] is None else self[key], default)
        choice = dict(choice) if isinstance(choice, Mapping) else {"name": choice}
        # Store the explicit choice, so that the form and the job cannot use different defaults.
        self[key], operator = choice, self._registry.find(kind, str(choice["name"]))
        names = list(self._registry[kind])
        yield FormField(
            key, "part", operator and operator.name, default, operator.summary if operator else "", names
        )
        fields = operator.settings_model.model_fields if operator else {}
        parts = {
            name: field_info.default
            for name, field_info in fields.items()
            if isinstance(field_info.default, PartDeclaration)
        }
        yield from (self._make_field(f"{key}.{name}", fields[name]) for name in fields if name not in parts)
        for name, declaration in parts.items():
            inherited = self[name] if key == "method" and name == declaration.kind else None
            yield from self.iter_part_fields(
                f"{key}.{name}", declaration.kind, inherited or declaration.default
            )

    def _make_field(self, key: str, field_info: FieldInfo) -> FormField:
        default = None if field_info.is_required() else field_info.get_default(call_default_factory=True)
        value = default if self[key] is None else self[key]
        help_text = ". ".join(filter(None, [field_info.description, _format_constraints(field_info)]))
        member_types = (
            [field_info.annotation]
            if get_origin(field_info.annotation) is Literal
            else get_args(field_info.annotation)
        )
        member_types = [
            member_type
            for member_type in member_types or [field_info.annotation]
            if member_type is not type(None)
        ]
        if all(get_origin(member_type) is Literal for member_type in member_types):
            return FormField(
                key,
                "choice",
                value,
                default,
                help_text,
                [option for member_type in member_types for option in get_args(member_type)],
            )
        if field_info.annotation is bool:
            return FormField(key, "switch", value, default, help_text)
        return FormField(
            key, "text" if field_info.annotation in (str, str | None) else "value", value, default, help_text
        )


def format_field_value(value: Any) -> str:
    """Format `value` as the text of an input field."""
    if value is None or value in ((), []):
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def format_job_yaml(
    config: Config,
    command: Sequence[str],
    section: str,
    method: ConfiguredPlugin | None,
    notes: Sequence[str] = (),
) -> str:
    """Return the YAML of `config` that reproduces a job, with explicit defaults for `section` and `method`.

    The header comment contains the `command` that reads the file, and `notes`.
    """
    data = {"seed": config.seed} | {
        key: value for key, value in config.layers.data.items() if key not in ("table", "method")
    }
    data |= {section: getattr(config, section)} | ({"method": method.as_config()} if method else {})
    data |= {"table": table} if (table := config.table.model_dump(exclude_none=True)) else {}
    command_line = shlex.join(["fuzzydsl", *command, "--config", CONFIG_FILE_NAME])
    comments = (
        "".join(character if character.isprintable() else " " for character in text)
        for text in (command_line, *notes)
    )
    body = yaml.safe_dump(to_jsonable_python(data, fallback=str), sort_keys=False, allow_unicode=True)
    return "".join(f"# {comment}\n" for comment in comments) + body


def _parse_field_text(text: str) -> Any:
    """Parse `text` as YAML. Invalid YAML is returned as text, for the setting's validation to report."""
    try:
        return read_yaml(Source("the form", text)).data
    except FuzzyDSLError:
        return text


def _format_constraints(field_info: FieldInfo) -> str:
    descriptions = (
        f"{label} {getattr(constraint, key):,}"
        for constraint in field_info.metadata
        for key, label in CONSTRAINT_LABELS.items()
        if hasattr(constraint, key)
    )
    return " and ".join(descriptions).capitalize()
