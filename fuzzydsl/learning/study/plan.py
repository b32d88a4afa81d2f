"""The schema of a study file, and its expansion into variants."""

import itertools
import json
import math
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from pydantic import Field

from fuzzydsl.config import Config, LayeredSettings, configure
from fuzzydsl.config.settings import NameList, SettingsSection
from fuzzydsl.diagnostics import Diagnostic, FuzzyDSLError
from fuzzydsl.plugins.configuration import KeyPath, make_diagnostic
from fuzzydsl.plugins.registry import Registry

MAX_RUNS = 100_000


class StudyPlan(SettingsSection):
    """The validated contents of a study file."""

    command: Literal["tune", "fit", "impute"]
    table: str | None = Field(None, description="The table, relative to the study file")
    rules: str | None = Field(None, description="The rule file to tune, or the hints for `fit`")
    target: NameList = Field((), description="The columns that `fit` learns")
    repeats: int = Field(5, ge=1, description="Runs of each variant, with the seeds `seed`, `seed` + 1, ...")
    config: dict[str, Any] = Field({}, description="The settings that all variants share")
    vary: dict[str, list[Any]] = Field({}, description="For each dotted key, the values to try")
    combine: bool = Field(True, description="Whether to try all combinations, or vary one key at a time")
    variants: dict[str | int | float, dict[str, Any] | None] = Field(
        {}, description="Named sets of dotted keys"
    )


class StudyVariant(NamedTuple):
    """One named configuration of a study."""

    name: str
    config: Config


class SettingOverride(NamedTuple):
    """A `value` for a dotted `key`. `keys` is the path of the value in the study file."""

    key: str
    value: Any
    keys: KeyPath


def expand_variants(
    plan: StudyPlan, file: LayeredSettings, common: LayeredSettings, registry: Registry | None
) -> list[StudyVariant]:
    """Return every variant of `plan`, validated, so that an error in any is raised before the first run.

    `file` is the study file, and `common` the settings that all variants share. `registry` supplies the
    plugins.
    """
    sizes = list(map(len, plan.vary.values()))
    variant_count = max(1, len(plan.variants)) * (math.prod(sizes) if plan.combine else sum(sizes))
    if variant_count * plan.repeats > MAX_RUNS:
        message = f"this study has {variant_count * plan.repeats:,} runs, and the limit is {MAX_RUNS:,}"
        raise make_study_error(
            file, ("vary",), message, "shorten `vary`, reduce `repeats`, or set `combine: false`"
        )
    for key, values in plan.vary.items():
        if not values:
            raise make_study_error(
                file, ("vary", key), f"`{key}` has no values to try", "list some, as in `[3, 5]`"
            )
    variants, diagnostics = [], list[Diagnostic]()
    for (title, named_overrides), varied_overrides in itertools.product(
        _list_named_overrides(plan), _iterate_varied_overrides(plan)
    ):
        layers = common
        for override in [*named_overrides, *varied_overrides]:
            layers = layers.with_value(override.key, override.value, file.get_locations_under(*override.keys))
        name = ", ".join(
            [
                *filter(None, [title]),
                *(f"{override.key} = {_format_value(override.value)}" for override in varied_overrides),
            ]
        )
        try:
            variants.append(StudyVariant(name or "as configured", configure(layers, registry)))
        except FuzzyDSLError as error:
            diagnostics += error.diagnostics
    if diagnostics:
        raise FuzzyDSLError(*dict.fromkeys(diagnostics))
    return variants


def make_study_error(file: LayeredSettings, keys: KeyPath, message: str, help_text: str) -> FuzzyDSLError:
    """Return a `bad-study` error with `message` and `help_text`, located at the path `keys` in `file`."""
    return FuzzyDSLError(make_diagnostic("bad-study", message, file.locate(keys, True), help_text))


def _list_named_overrides(plan: StudyPlan) -> list[tuple[str, list[SettingOverride]]]:
    return [
        (
            str(name),
            [
                SettingOverride(key, value, ("variants", str(name), key))
                for key, value in (settings or {}).items()
            ],
        )
        for name, settings in plan.variants.items()
    ] or [("", [])]


def _iterate_varied_overrides(plan: StudyPlan) -> Iterator[tuple[SettingOverride, ...]]:
    options = [
        [SettingOverride(key, value, ("vary", key, i)) for i, value in enumerate(values)]
        for key, values in plan.vary.items()
    ]
    if plan.combine or not options:
        return itertools.product(*options)
    return ((override,) for overrides in options for override in overrides)


def _format_value(value: Any) -> str:
    return (
        value
        if isinstance(value, str)
        else json.dumps(value, ensure_ascii=False, default=str).replace('"', "")
    )
