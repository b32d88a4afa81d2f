"""Detect the settings that an operation does not read, so that none is ignored without a diagnostic."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from fuzzydsl.config.layers import LayeredSettings
from fuzzydsl.diagnostics import FuzzyDSLError, warn_diagnostic
from fuzzydsl.names import format_name_list, normalise_name
from fuzzydsl.plugins.configuration import make_diagnostic

#: Every operation accepts these, since a result may not depend on them.
GLOBAL_KEYS = ("seed", "jobs", "library")
#: The sections whose keys are read separately. Any other top-level key is one setting.
_SECTIONS = ("operators", "tune", "fit", "impute", "adapt", "forecast")


def find_unused_keys(data: Mapping[str, Any], used_keys: Collection[str]) -> list[str]:
    """Return the dotted keys of the configuration `data` that are neither in nor under `used_keys`."""
    accepted_keys = {*GLOBAL_KEYS, *used_keys}
    return [
        key
        for key in _iter_keys(data)
        if accepted_keys.isdisjoint((normalise_name(key), key.partition(".")[0]))
    ]


def report_unused_keys(layers: LayeredSettings, keys: Iterable[str], reason: str, help_text: str) -> None:
    """Refuse those of `keys` that the command line set, and warn about the others.

    A file or a mapping may serve several operations, whereas an option is meant for this one. `reason`
    completes the sentence "KEY has no effect ...".
    """
    options_by_key = {key: layers.find_option(tuple(key.split("."))) for key in keys}
    if errors := [
        make_diagnostic("unused-setting", f"`{key}` has no effect {reason}", option, help_text)
        for key, option in options_by_key.items()
        if option
    ]:
        raise FuzzyDSLError(*errors)
    if options_by_key:
        message = (
            f"{format_name_list(options_by_key)} "
            f"{'has' if len(options_by_key) == 1 else 'have'} no effect {reason}"
        )
        location = layers.locate(tuple(next(iter(options_by_key)).split(".")), True)
        warn_diagnostic(make_diagnostic("unused-setting", message, location, help_text))


def _iter_keys(data: Mapping[str, Any]) -> Iterator[str]:
    for key, value in data.items():
        if key in _SECTIONS and isinstance(value, Mapping):
            yield from (f"{key}.{name}" for name, setting in value.items() if setting is not None)
        elif value not in (None, {}):
            yield key
