"""Other tools' rule file formats. Each is a plugin that converts a file to the model, and back."""

import os
from pathlib import PurePath
from typing import Protocol

from fuzzydsl.diagnostics import Source, make_error
from fuzzydsl.formats.report import FormatReport
from fuzzydsl.names import NameIndex, normalise_name
from fuzzydsl.plugins.registry import Registry
lazy from fuzzydsl.model.rulebase import RuleBase
lazy from fuzzydsl.model.structure import ResolvedRuleBase

#: The rule language itself, which needs no plugin.
NATIVE_FORMAT = "fuzzy"


class FileFormat(Protocol):
    """What `fuzzydsl_formats` maps a file suffix to: a class with `read`, `write` or both.

    With the class attribute `binary = True`, `read` gets `source.data` and `write` returns bytes.
    `detect` is optional.
    """

    def read(self, source: Source, report: FormatReport) -> RuleBase:
        """Return the unchecked statements of `source`. Diagnostics go to `report`."""

    def write(self, structure: ResolvedRuleBase, report: FormatReport) -> str | bytes:
        """Return the file content for `structure`. What the format cannot express goes to `report`."""

    def detect(self, source: Source) -> None:
        """Raise an error if `source`, about to be parsed as the rule language, is in this format."""


def is_binary_format(name: str | None, registry: Registry) -> bool:
    """Return whether the format `name` of `registry` reads and writes bytes."""
    operator = registry.find("format", name) if name else None
    return bool(operator and getattr(operator.function, "binary", False))


def infer_format(path: str | os.PathLike[str], registry: Registry) -> str | None:
    """Return the name of the format in `registry` for the suffix of `path`, or None if there is none."""
    return get_format_names(registry).find(PurePath(path).suffix.removeprefix("."))


def get_format_names(registry: Registry) -> NameIndex:
    """Return the names of the native format and of the formats in `registry`."""
    return NameIndex([NATIVE_FORMAT, *registry["format"]])


def create_foreign_format(name: str | None, registry: Registry, method: str) -> FileFormat | None:
    """Return an instance of the format `name` in `registry`, or None for the rule language.

    An unknown format, or one without `method` ("read" or "write"), raises an error.
    """
    if name is None or normalise_name(name) == NATIVE_FORMAT:
        return None
    operator = registry.find("format", name)
    if operator is None:
        raise make_error(
            "unknown-format", f"there is no format `{name}`", help=get_format_names(registry).suggest(name)
        )
    if not hasattr(operator.function, method):
        message = f"`{operator.origin}` cannot {method} the format `{operator.name}`"
        raise make_error("unknown-format", message, help="choose another format")
    file_format: FileFormat = operator.function()
    return file_format
