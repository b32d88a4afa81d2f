"""Split source text into lines and tokens, and parse tokens, keeping their source locations."""

import math
import re
from collections.abc import Iterator, Mapping

from fuzzydsl.plugin_api import NameIndex, OperatorCall, Source, Span, make_error, normalise_name

_NUMBER = re.compile(
    r"[-+]?(?:(?:[0-9]++\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?|inf(?:inity)?|nan)", re.IGNORECASE
)
_BOOLEANS = {"true": True, "false": False, "1": True, "0": False}


def get_group_span(span: Span, match: re.Match[str], group: str | int = 0) -> Span:
    """Return the span of `group` in a `match` against `span.text`."""
    start, end = match.span(group)
    return Span(span.source, span.start + start, span.start + end)


def strip_span(span: Span) -> Span:
    """Return `span` without leading and trailing whitespace."""
    text = span.text
    start = span.end - len(text.lstrip())
    return Span(span.source, start, start + len(text.strip()))


def split_tokens(span: Span, pattern: str = r"\S+") -> list[Span]:
    """Return the span of each match of `pattern` in `span`."""
    return [get_group_span(span, match) for match in re.finditer(pattern, span.text)]


def iter_code_lines(source: Source, code_pattern: str, comments: list[Span]) -> Iterator[Span]:
    """Yield the non-blank match of `code_pattern` at the start of each line of `source`.

    The rest of the line is appended to `comments`.
    """
    for match in re.finditer(rf"^({code_pattern})(.*)", source.text, re.MULTILINE):
        if match[2]:
            comments.append(Span(source, *match.span(2)))
        if match[1].strip():
            yield strip_span(Span(source, *match.span(1)))


def quote_excerpt(span: Span) -> str:
    """Return the first 60 characters of `span` in backticks, with control characters as spaces."""
    text = "".join(character if character.isprintable() else " " for character in span.text[:60])
    return f"`{text}{'...' * (span.end - span.start > 60)}`"


def is_number(span: Span) -> bool:
    """Return whether `span` is a decimal number, an infinity or NaN."""
    return bool(_NUMBER.fullmatch(span.text))


def parse_number(span: Span) -> float:
    """Return `span` as a number, which may be infinite or NaN."""
    if not is_number(span):
        help_text = "write decimals with a point, as in `0.5`" if "," in span.text else "write a number"
        raise make_error("bad-number", f"{quote_excerpt(span)} is not a number", span, help_text)
    return float(span.text)


def parse_finite_number(span: Span) -> float:
    """Return `span` as a number, or raise an error if it is not finite."""
    if not math.isfinite(value := parse_number(span)):
        raise make_error(
            "bad-number", f"{quote_excerpt(span)} is not a finite number", span, "write one below 1e308"
        )
    return value


def parse_default(span: Span) -> float | None:
    """Return the default value in `span`, or None for NaN."""
    return None if math.isnan(parse_number(span)) else parse_finite_number(span)


def parse_boolean(span: Span) -> bool:
    """Return `span`, which is `true`, `false`, `1` or `0`, as a boolean."""
    return lookup_name(span, _BOOLEANS, "truth value")


def lookup_name[T](token: Span, table: Mapping[str, T], description: str) -> T:
    """Return the entry of `table` for `token`, ignoring case. `description` names the table in errors."""
    if (text := token.text) in table:
        return table[text]
    names = NameIndex(table)
    if (name := names.find(text)) is None:
        raise make_error(
            "unknown-operator",
            f"there is no {description} {quote_excerpt(token)}",
            token,
            names.suggest(text[:60]),
        )
    return table[name]


def parse_operator(token: Span, table: Mapping[str, str], description: str) -> OperatorCall | None:
    """Return the operator that `token` names in `table`, or None if it is empty or fuzzylite's `none`.

    `description` names the table in errors.
    """
    if normalise_name(token.text) in ("", "none"):
        return None
    return OperatorCall(name=lookup_name(token, table, description), span=token)
