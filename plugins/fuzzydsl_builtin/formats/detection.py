"""Detect FIS text that cannot be read: a type-2 system, or a file with the suffix of another format."""

import re

from fuzzydsl.plugin_api import Source, Span, make_error

_SYSTEM_HEADING = re.compile(r"(?:\s++|[#%].*+)*+(\[\s*system\s*\])", re.IGNORECASE)
_TYPE_2_LINE = re.compile(r"^[ \t]*+((?:typered\w*+|mf\d++[ul])[ \t]*+=.*)", re.IGNORECASE | re.MULTILINE)


def reject_type_2(source: Source) -> None:
    """Raise an error if `source` has the suffix `.t2fis` or a key of a type-2 FIS file."""
    match = _TYPE_2_LINE.search(source.text) if _SYSTEM_HEADING.match(source.text) else None
    if match or source.name.lower().endswith(".t2fis"):
        message = "this is a type-2 FIS file (`.t2fis` format), and type-2 systems are not supported"
        help_text = "convert the system to type 1 in the tool that wrote it, and save it as `.fis`"
        raise make_error(
            "unsupported", message, Span(source, *(match.span(1) if match else (0, 0))), help_text
        )


def reject_fis(source: Source) -> None:
    """Raise an error that names the format if `source`, which is read as another format, is FIS."""
    reject_type_2(source)
    if match := _SYSTEM_HEADING.match(source.text):
        message = "this is a FIS file, but it is being read as another format"
        help_text = 'give it the suffix `.fis`, or pass `format="fis"` in Python'
        raise make_error("syntax", message, Span(source, *match.span(1)), help_text)
