"""Load a `System` from a rule file or from text."""

import os
import re
from itertools import islice

from fuzzydsl.diagnostics import Source, Span, make_error
from fuzzydsl.engine import resolve_execution_mode
from fuzzydsl.files import MAX_RULE_FILE_BYTES, StrPath, decode_text, read_bytes
from fuzzydsl.formats import create_foreign_format, infer_format, is_binary_format
from fuzzydsl.formats.detection import reject_foreign_text
from fuzzydsl.formats.importing import import_source
from fuzzydsl.formats.report import emit_warnings
from fuzzydsl.garbage_collection import pause_gc
from fuzzydsl.language.parser import parse_source
from fuzzydsl.model.resolution import resolve
from fuzzydsl.plugins.registry import Registry, get_default_registry
from fuzzydsl.system import System

MAX_RULES = 250_000
#: Outside comments and quotes, the token that occurs once in each rule: THEN, ALWAYS or a FIS connective.
RULE_TOKEN_PATTERN = r'(?i)#.*|//.*|"[^"\n]*"|(\bthen\b|\balways\b|\) *: *[12]\b)'


def load(
    path: StrPath, *, registry: Registry | None = None, format: str | None = None, mode: str | None = None
) -> System:
    """Read and validate the rule file `path`. The default `format` is its suffix, or else the rule language.

    A `FuzzyDSLError` lists every error. A `FuzzyDSLWarning` names constructs on which other engines disagree.
    `registry` supplies the operators. `mode` is "interpreted", "compiled", "adaptive" or "reproducible"; the
    default is `$FUZZYDSL_EXECUTION_MODE`, or else "adaptive".
    """
    system = load_without_warnings(path, registry or get_default_registry(), format, mode)
    emit_warnings(system.notices)
    return system


def load_without_warnings(
    path: StrPath, registry: Registry, format: str | None = None, mode: str | None = None
) -> System:
    """Return the system in `path` as `load` does, leaving its `notices` for the caller to report."""
    content = read_bytes(path, limit=MAX_RULE_FILE_BYTES)
    return parse_without_warnings(
        content, registry, os.fspath(path), format or infer_format(path, registry), mode
    )


def parse(
    text: str | bytes,
    *,
    registry: Registry | None = None,
    name: str = "<text>",
    format: str | None = None,
    mode: str | None = None,
) -> System:
    """Return the system in `text`, a string or bytes. Diagnostics use `name`; see `load` for the rest."""
    system = parse_without_warnings(text, registry or get_default_registry(), name, format, mode)
    emit_warnings(system.notices)
    return system


def parse_without_warnings(
    text: str | bytes, registry: Registry, name: str, format: str | None = None, mode: str | None = None
) -> System:
    """Return the system in `text` as `parse` does, leaving its `notices` for the caller to report."""
    return _build_system(_make_source(text, name, format, registry), registry, format, mode)


def _make_source(content: str | bytes, name: str, format: str | None, registry: Registry) -> Source:
    """Return `content` as bytes if `format` is binary, and otherwise as text with normalised line ends."""
    if not is_binary_format(format, registry):
        if isinstance(content, bytes):
            return Source(name, decode_text(content, name))
        return Source(name, content.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n"))
    if isinstance(content, str):
        message = f"the format `{format}` is binary, so it cannot be parsed from text"
        raise make_error("unknown-format", message, help="pass bytes, or use `load`", location=name)
    return Source(name, "", content)


def _build_system(source: Source, registry: Registry, format: str | None, mode: str | None) -> System:
    mode = None if mode is None else resolve_execution_mode(mode)
    _check_rule_count(source)
    with pause_gc():
        if foreign_format := create_foreign_format(format, registry, "read"):
            structure, diagnostics = import_source(source, foreign_format, registry)
            return System(structure, tuple(diagnostics), mode)
        reject_foreign_text(source, registry)
        base, syntax_errors, unparsed_names = parse_source(source)
        return System(resolve(base, registry, syntax_errors, unparsed_names), mode=mode)


def _check_rule_count(source: Source) -> None:
    """Reject a `source` with more than `MAX_RULES` rules, which would take minutes to parse."""
    if len(source.text) > 8 * MAX_RULES:
        rule_tokens = (match for match in re.finditer(RULE_TOKEN_PATTERN, source.text) if match[1])
        if excess_token := next(islice(rule_tokens, MAX_RULES, None), None):
            message = f"the file has more than the limit of {MAX_RULES:,} rules"
            help_text = "use fewer terms or inputs, or chain smaller rule bases"
            raise make_error("too-many-rules", message, Span(source, *excess_token.span()), help_text)
