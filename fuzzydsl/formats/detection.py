"""Detect files that are not in the rule language."""

from fuzzydsl.diagnostics import Source
from fuzzydsl.files import StrPath
from fuzzydsl.formats import NATIVE_FORMAT, infer_format
from fuzzydsl.plugins.registry import Registry, get_default_registry


def reject_foreign_text(source: Source, registry: Registry) -> None:
    """Let each format of `registry` raise an error if `source`, about to be parsed natively, is its own."""
    for operator in registry["format"].values():
        if hasattr(operator.function, "detect"):
            operator.function().detect(source)


def is_foreign(path: StrPath) -> bool:
    """Return whether the suffix of `path` is that of another tool's format."""
    return infer_format(path, get_default_registry()) not in (None, NATIVE_FORMAT)
