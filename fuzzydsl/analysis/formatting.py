"""Format a rule file in the canonical layout, and verify that its statements and comments are preserved."""

import os
import re
from collections import Counter
from pathlib import Path

from fuzzydsl.diagnostics import Source, make_error
from fuzzydsl.files import (
    MAX_RULE_FILE_BYTES,
    StrPath,
    detect_encoding,
    read_text,
    translate_read_errors,
    write_atomically,
)
from fuzzydsl.formats.detection import is_foreign
from fuzzydsl.garbage_collection import pause_gc
from fuzzydsl.language.lexical import STRING_PATTERN
from fuzzydsl.language.parser import read_statements
from fuzzydsl.language.printer import print_rule_base

_COMMENT_PATTERN = re.compile(rf"{STRING_PATTERN}|(#.*)")
BYTE_ORDER_MARK = "\ufeff"


@pause_gc()
def format_text(text: str, name: str = "<text>") -> str:
    """Return `text` in the canonical layout. `name` is the file name in diagnostics.

    Only the syntax must be valid, so a hint file without declarations is accepted.
    """
    text = re.sub(r"\r\n?", "\n", text.removeprefix(BYTE_ORDER_MARK))
    base = read_statements(Source(name, text))
    formatted = print_rule_base(base)
    if formatted != text and (
        _count_comments(formatted) != _count_comments(text)
        or read_statements(Source(name, formatted)) != base
    ):
        message = "formatting would change the statements or comments, so the file was left unchanged"
        raise make_error(
            "cannot-format", message, help="this is a bug in fuzzydsl; please report it", location=name
        )
    return formatted


def format_file(path: StrPath, *, write: bool = True) -> bool:
    """Return whether the file at `path` needs formatting, and rewrite it if `write` is true.

    The encoding and line endings are preserved.
    """
    if is_foreign(path):
        help_text = "turn it into a `.fuzzy` file with `fuzzydsl convert`"
        raise make_error(
            "cannot-format", "this is another tool's file", help=help_text, location=os.fspath(path)
        )
    source = read_text(path, limit=MAX_RULE_FILE_BYTES)
    formatted = format_text(source.text, source.name)
    if write and formatted != source.text:
        content = _encode_like_original(formatted, path)
        with write_atomically(path) as temporary_path:
            temporary_path.write_bytes(content)
    return formatted != source.text


def _encode_like_original(text: str, path: StrPath) -> bytes:
    """Encode `text` as the file at `path`. Even a misdetected encoding restores the original bytes."""
    with translate_read_errors(os.fspath(path)):
        data = Path(path).read_bytes()
    encoding = detect_encoding(data, os.fspath(path))
    original = data.decode(encoding)
    byte_order_mark = BYTE_ORDER_MARK * original.startswith(BYTE_ORDER_MARK)
    return (byte_order_mark + text.replace("\n", "\r\n" if "\r\n" in original else "\n")).encode(encoding)


def _count_comments(text: str) -> Counter[str]:
    return Counter(comment.strip() for comment in _COMMENT_PATTERN.findall(text) if comment)
