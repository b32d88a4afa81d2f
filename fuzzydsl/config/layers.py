"""Settings merged from several sources, with the location of each."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from fuzzydsl.diagnostics import Source, Span, make_error
from fuzzydsl.files import read_text
from fuzzydsl.plugins.configuration import KeyPath, format_setting_path
lazy from fuzzydsl.config.yaml_reader import MAX_YAML_FILE_BYTES, read_yaml

SettingLocation = Span | str
#: Keyed by (key path, is_key): a key and its value have separate locations.
SettingLocations = Mapping[tuple[KeyPath, bool], SettingLocation]


@dataclass(frozen=True)
class LayeredSettings:
    """Unvalidated settings `data`, and the `locations` at which its keys and values were set."""

    data: Mapping[str, Any] = field(default_factory=dict)
    locations: SettingLocations = field(default_factory=dict)

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> Self:
        """Read the YAML file at `path`, which must be empty or contain a mapping."""
        data, locations = read_yaml(read_text(path, limit=MAX_YAML_FILE_BYTES))
        if not isinstance(data, dict | None):
            raise make_error(
                "bad-yaml",
                "this is not a list of settings",
                locations[(), False],
                "write lines such as `seed: 7`",
            )
        return cls(data or {}, dict(locations))

    def get_section(self, key: str) -> LayeredSettings:
        """Return the section `key` as top-level settings."""
        return LayeredSettings(self.data.get(key) or {}, self.get_locations_under(key))

    def get_locations_under(self, *keys: str | int) -> SettingLocations:
        """Return the locations under the path `keys`, with paths relative to it."""
        depth = len(keys)
        return {
            (path[depth:], is_key): location
            for (path, is_key), location in self.locations.items()
            if path[:depth] == keys
        }

    def apply_assignment(self, assignment: str) -> LayeredSettings:
        """Return a copy with the `assignment` "dotted.key=value". The value is YAML, or else plain text."""

        key, _, text = assignment.partition("=")
        # A single punctuation character, such as a separator, would be a YAML syntax error.
        is_yaml = any(map(str.isalnum, text[:2])) or (
            len(text) > 1 and text.lstrip().startswith(tuple("[{\"'"))
        )
        value = read_yaml(Source(f"--set {key}", text)).data if is_yaml else text
        return self.with_value(key.strip(), value, f"--set {assignment}")

    def with_value(
        self, key: str, value: Any, origin: SettingLocations | str | None = None
    ) -> LayeredSettings:
        """Return a copy with `value` at the dotted `key`. `origin` locates the value or its elements."""
        keys = tuple(key.split("."))
        origin_locations = {((), False): origin} if isinstance(origin, str) else origin or {}
        locations = {
            location_key: location
            for location_key, location in self.locations.items()
            if location_key[0][: len(keys)] != keys
        }
        locations |= {
            ((*keys, *path), is_key): location for (path, is_key), location in origin_locations.items()
        }
        if value_location := origin_locations.get(((), False)):
            locations = {
                (keys[:depth], True): value_location for depth in range(1, len(keys) + 1)
            } | locations
        return LayeredSettings(_replace_nested(self.data, keys, value), locations)

    def find_option(self, keys: KeyPath) -> str | None:
        """Return the command-line option that set the value at `keys` or a part of it, if one did."""
        origins = [*self.get_locations_under(*keys).values(), self.locate(keys, False)]
        return next(
            (origin for origin in origins if isinstance(origin, str) and origin.startswith("--")), None
        )

    def locate(self, keys: KeyPath, is_key: bool) -> SettingLocation | None:
        """Return the location of the value at `keys` (the key if `is_key`), or of its nearest ancestor."""
        location = self.locations.get((keys, is_key)) or self.locations.get((keys, not is_key))
        for depth in reversed(range(1, len(keys))):
            location = (
                location
                or self.locations.get((keys[:depth], False))
                or self.locations.get((keys[:depth], True))
            )
        return location or format_setting_path(keys, is_key)


def _replace_nested(data: Any, keys: tuple[str, ...], value: Any) -> Any:
    """Return a copy of `data` with `value` at the path `keys`."""
    if not keys:
        return value
    # A plugin name expands to a mapping, so that settings can be added to it.
    mapping = dict(data) if isinstance(data, Mapping) else {"name": data} if isinstance(data, str) else {}
    if keys == ("name",) and mapping.get("name", value) != value:
        mapping = {}  # Discard the settings of the previously selected plugin.
    return mapping | {keys[0]: _replace_nested(mapping.get(keys[0]), keys[1:], value)}
