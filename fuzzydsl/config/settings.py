"""The configuration model, with every setting and its default."""

import os
from collections.abc import Collection, Mapping
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PrivateAttr, ValidationError

from fuzzydsl import defaults
from fuzzydsl.config.layers import LayeredSettings
from fuzzydsl.config.usage import find_unused_keys, report_unused_keys
from fuzzydsl.diagnostics import Diagnostic, FuzzyDSLError, warn
from fuzzydsl.model.nodes import OperatorCall
from fuzzydsl.model.settings import SETTING_KINDS, make_operator_call, override_settings
from fuzzydsl.model.structure import ResolvedRuleBase
from fuzzydsl.names import NameIndex, format_name_list, normalise_name
from fuzzydsl.plugins.configuration import (
    ConfiguredPlugin,
    KeyPath,
    apply_default_name,
    configure_plugin,
    make_diagnostic,
    translate_validation_error,
)
from fuzzydsl.plugins.registry import Registry, get_default_registry
from fuzzydsl.system import System
from fuzzydsl.tables import TableOptions


def _parse_list(value: Any) -> Any:
    items = (
        value.split(",") if isinstance(value, str) else value if isinstance(value, list | tuple) else [value]
    )
    return tuple(text for item in items if item is not None and (text := str(item).strip()))


#: A list of names, which may also be written as one comma-separated string.
NameList = Annotated[tuple[str, ...], BeforeValidator(_parse_list)]


class SettingsSection(BaseModel):
    """The base of the configuration models: immutable, and without unknown keys or non-finite numbers."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, allow_inf_nan=False)


class DataSettings(SettingsSection):
    """The `data` section, which overrides the detection of codes in numeric columns."""

    real_values: Annotated[tuple[float, ...], BeforeValidator(_parse_list)] = Field(
        (), description="Numbers that are never missing-value codes, such as a real -999"
    )
    quantities: NameList = Field(
        (), description="Numeric columns that contain no codes, identifiers, dates or missing-value codes"
    )


class TuneSettings(SettingsSection):
    """The `tune` section."""

    only: NameList = Field(
        (), description="What to tune: kinds, variables, variable.term, rule labels or blocks"
    )
    freeze: NameList = Field((), description="What to keep fixed, named in the same way")
    holdout: float = Field(0.2, ge=0, lt=1, description="The fraction of rows held out for validation")
    patience: int | None = Field(
        100, ge=0, description="Stop after this many generations without improvement; 0 or null never does"
    )
    min_z_score: float = Field(
        0, ge=0, description="Keep the start unless the held-out error falls by this many standard errors"
    )
    leave_range: bool = Field(True, description="Whether terms may extend beyond the range of their variable")


class FitSettings(SettingsSection):
    """The `fit` section."""

    ignore: NameList = Field((), description="Columns that are never factors; formulas may still read them")
    classify: bool = Field(False, description="Whether a target's numbers are labels")
    folds: int = Field(
        5, ge=0, le=1000, description="The number of cross-validation folds; 0 skips validation"
    )


class ImputeSettings(SettingsSection):
    """The `impute` section."""

    only: NameList = Field((), description="The columns to fill; by default all")
    ignore: NameList = Field((), description="Columns that are neither filled nor read")
    level: float = Field(0.9, gt=0, lt=1, description="The nominal coverage of the intervals")
    complete_rows: bool = Field(False, description="Whether to train only on rows without missing values")
    hide: float | None = Field(
        None, gt=0, lt=1, description="The fraction of cells that a simulation masks; by default one per row"
    )


class AdaptSettings(SettingsSection):
    """The `adapt` section."""

    memory: float | None = Field(
        None, gt=0, description="The prior model's weight in rows; by default estimated from the new rows"
    )
    last: int | None = Field(None, ge=1, description="Only this many rows at the end of the table are new")


class ForecastSettings(SettingsSection):
    """The `forecast` section."""

    lags: int | None = Field(
        None, ge=1, le=100, description="The maximum lag of the factors; by default up to 4"
    )
    season: int | None = Field(
        None, ge=1, le=1000, description="The periods in a season, or 1 for none; by default it is detected"
    )
    level: float = Field(0.9, gt=0, lt=1, description="The nominal coverage of the intervals")
    fallback: bool = Field(True, description="Whether a simple forecast replaces rules that do not beat it")


class Config(SettingsSection):
    """Validated settings, from `configure`. A plugin is a name, or a mapping of `name` and its settings."""

    seed: int = Field(0, ge=0, description="The same seed gives the same result")
    jobs: int | None = Field(
        None, description="Threads or processes to use; by default one for each core, and -2 is all but one"
    )
    operators: dict[str, Any] = Field({}, description="What `USE` would set, in place of the rule file's own")
    criterion: Any = Field(defaults.CRITERION, description="The error that tuning minimises")
    optimiser: Any = Field(defaults.OPTIMISER, description="The optimiser that tuning uses")
    method: Any = Field(None, description="How `fit` learns or `impute` fills")
    data: DataSettings = Field(default_factory=lambda: DataSettings.model_validate({}))
    tune: TuneSettings = Field(default_factory=lambda: TuneSettings.model_validate({}))
    fit: FitSettings = Field(default_factory=lambda: FitSettings.model_validate({}))
    impute: ImputeSettings = Field(default_factory=lambda: ImputeSettings.model_validate({}))
    adapt: AdaptSettings = Field(default_factory=lambda: AdaptSettings.model_validate({}))
    forecast: ForecastSettings = Field(default_factory=lambda: ForecastSettings.model_validate({}))
    library: str | None = Field(None, description="The file of saved models and forecasts")
    table: TableOptions = Field(default_factory=lambda: TableOptions.model_validate({}))

    _layers: LayeredSettings = PrivateAttr(default_factory=LayeredSettings)
    #: Whether an operation has reported the settings that it ignores. Nested operations then do not.
    _is_usage_checked: bool = PrivateAttr(default=False)
    _registry: Registry = PrivateAttr(default_factory=get_default_registry)

    @property
    def registry(self) -> Registry:
        return self._registry

    @property
    def layers(self) -> LayeredSettings:
        return self._layers

    def copy_with(self, changes: Mapping[str, Any]) -> Config:
        """Return a revalidated copy with `changes`, a mapping from dotted keys to values."""
        layers = self._layers
        for key, value in changes.items():
            layers = layers.with_value(key, value)
        new_config = configure(layers, self._registry)
        new_config._is_usage_checked = self._is_usage_checked
        return new_config

    def check_usage(self, operation: str, used_keys: Collection[str]) -> Config:
        """Report each setting outside the dotted `used_keys` of `operation`, and return a checked copy."""
        if not self._is_usage_checked:
            unused_keys = find_unused_keys(self._layers.data, used_keys)
            report_unused_keys(self._layers, unused_keys, f"on {operation}", "remove it from this call")
        checked_config = self.model_copy()
        checked_config._is_usage_checked = True
        return checked_config

    def get_inherited_keys(self, method: ConfiguredPlugin) -> dict[str, str]:
        """Return, for each part of `method` that `method.*` leaves unset, the dotted key that may set it."""
        method_settings = self.method if isinstance(self.method, Mapping) else {}
        return {
            name: f"operators.{name}" if name in SETTING_KINDS else name
            for name, setting in method.settings.items()
            if isinstance(setting, ConfiguredPlugin)
            and setting.operator.kind == name
            and name not in method_settings
        }

    def get_plugin(self, key: str, kind: str | None = None, default: Any = None) -> ConfiguredPlugin:
        """Return the plugin that the top-level `key` selects, as in `get_plugin("optimiser")`.

        `kind` defaults to `key`, and `default` to the field's default.
        """
        default = default or type(self).model_fields[key].default
        choice = apply_default_name(default if (value := getattr(self, key)) is None else value, default)
        return configure_plugin(self._registry, kind or key, choice, (key,), self._layers.locate)

    def apply(self, system: System) -> System:
        """Return `system` with the configured operators replacing its `USE` settings that have no `FOR`."""
        if not self.operators:
            return system
        operator_calls = self.get_operator_calls()
        for kind in operator_calls:
            self._report_scoped_settings(system.structure, kind)
        return System.from_rule_base(
            override_settings(system.base, operator_calls), self._registry, mode=system.mode
        )

    def _report_scoped_settings(self, structure: ResolvedRuleBase, kind: str) -> None:
        """Report the blocks or variables of `structure` that keep their own `USE kind = ... FOR`."""
        scopes = [
            use.scope
            for use in structure.base.uses
            if use.scope and kind in (setting.kind for setting in use.settings)
        ]
        key = f"operators.{next(key for key in self.operators if normalise_name(key) == kind)}"
        if not scopes:
            sum_names = [
                n for n in structure.consequents if structure.is_additive(n) or structure.uses_points(n)
            ]
            if sum_names and not structure.list_scopes(kind):
                reason = f"on {format_name_list(sum_names)}, whose `+=`, `-=` or `POINTS` are always summed"
                report_unused_keys(self._layers, [key], reason, "remove it")
            return
        reason = f"on {format_name_list(scopes)}, for which the rules say `USE {kind} = ... FOR`"
        help_text = "change or remove those `USE` statements"
        if set(structure.list_scopes(kind)) <= set(scopes):
            report_unused_keys(self._layers, [key], reason, help_text)
        else:
            warn("unused-setting", f"`{key}` has no effect {reason}", help_text)

    def get_operator_calls(self) -> dict[str, OperatorCall]:
        """Return the `operators` section as syntax nodes, keyed by setting kind."""
        operator_calls, diagnostics = dict[str, OperatorCall](), list[Diagnostic]()
        for kind, value in self.operators.items():
            try:
                operator_calls |= self._resolve_operator_setting(kind, value)
            except FuzzyDSLError as error:
                diagnostics += error.diagnostics
        if diagnostics:
            raise FuzzyDSLError(*diagnostics)
        return operator_calls

    def make_setting_error(
        self, code: str, message: str, keys: KeyPath, help_text: str | None, is_key: bool = False
    ) -> FuzzyDSLError:
        """Return an error with `code`, `message` and `help_text`, located at the setting `keys`.

        The location is the key if `is_key`, and otherwise the value.
        """
        return FuzzyDSLError(make_diagnostic(code, message, self._layers.locate(keys, is_key), help_text))

    def _resolve_operator_setting(self, key: str, value: Any) -> dict[str, OperatorCall]:
        kind_index, keys = NameIndex(SETTING_KINDS), ("operators", key)
        kind = kind_index.find(key)
        if kind is None:
            raise self.make_setting_error(
                "unknown-setting", f"`operators` has no setting `{key}`", keys, kind_index.suggest(key), True
            )
        if SETTING_KINDS[kind].plugin_kind:
            plugin = configure_plugin(
                self._registry, SETTING_KINDS[kind].plugin_kind, value, keys, self._layers.locate
            )
            # Numeric defaults are written to a saved file only if some setting is explicit.
            explicit_settings = value if isinstance(value, Mapping) else {}
            arguments = {
                name: setting
                for name, setting in plugin.settings.items()
                if name in explicit_settings
                or (explicit_settings and name not in plugin.operator.static_names)
            }
            return {kind: make_operator_call(plugin.operator, arguments)}
        keyword_index = NameIndex(SETTING_KINDS[kind].keywords)
        keyword = keyword_index.find(str(value))
        if keyword is None:
            raise self.make_setting_error(
                "bad-setting", f"`{kind}` cannot be `{value}`", keys, keyword_index.suggest(str(value))
            )
        return {kind: OperatorCall(name=keyword)}


ConfigSource = Config | LayeredSettings | Mapping[str, Any] | str | os.PathLike[str] | None


def configure(settings: ConfigSource = None, registry: Registry | None = None) -> Config:
    """Validate `settings` against the plugins of `registry`, and report all errors together.

    `settings` is a mapping, the path of a YAML file, `LayeredSettings`, a `Config`, or None for the defaults.
    """
    if isinstance(settings, Config):
        if registry in (None, settings.registry):
            return settings
        new_config = configure(settings.layers, registry)
        new_config._is_usage_checked = settings._is_usage_checked
        return new_config
    if isinstance(settings, str | os.PathLike):
        settings = LayeredSettings.read(settings)
    layers = settings if isinstance(settings, LayeredSettings) else LayeredSettings(dict(settings or {}))
    diagnostics: list[Diagnostic] = []
    try:
        config = validate_settings(Config, layers, "the configuration")
    except FuzzyDSLError as error:
        diagnostics += error.diagnostics
        config = Config(**{key: layers.data[key] for key in ("criterion", "optimiser") if key in layers.data})
    config._layers, config._registry = layers, registry or get_default_registry()
    for key in ("operators", "criterion", "optimiser"):
        try:
            if key in layers.data:
                config.get_operator_calls() if key == "operators" else config.get_plugin(key)
        except FuzzyDSLError as error:
            diagnostics += error.diagnostics
    if diagnostics:
        raise FuzzyDSLError(
            *sorted(diagnostics, key=lambda diagnostic: diagnostic.span.start if diagnostic.span else 0)
        )
    return config


def configure_for_system(system: System | None, settings: ConfigSource) -> Config:
    """Validate `settings` as `configure` does, with the registry of `system` unless it is the default."""
    return configure(
        settings, system.registry if system and system.registry is not get_default_registry() else None
    )


def validate_settings[S: BaseModel](model: type[S], layers: LayeredSettings, owner: str) -> S:
    """Return `layers` as an instance of `model`, or raise located errors that name `owner`.

    An empty section is treated as absent.
    """

    def list_field_names(path: KeyPath) -> list[str]:
        section: Any = model
        for key in path:
            section = getattr(getattr(section, "model_fields", {}).get(key), "annotation", None)
        return list(getattr(section, "model_fields", ()))

    fields = model.model_fields
    try:
        return model.model_validate(
            {name: value for name, value in layers.data.items() if value is not None or name not in fields}
        )
    except ValidationError as error:
        raise FuzzyDSLError(
            *translate_validation_error(error, owner, list_field_names, (), layers.locate)
        ) from None
