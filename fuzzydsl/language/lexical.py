"""The keywords of the rule language, and the token syntax of names, labels and numbers."""

import re
from functools import lru_cache

from fuzzydsl.names import NameIndex

RESERVED_KEYWORDS = ("IF", "THEN", "IS", "NOT", "AND", "OR")
STATEMENT_KEYWORDS = (
    "SYSTEM",
    "USE",
    "INPUT",
    "OUTPUT",
    "LET",
    "BLOCK",
    "RULE",
    "IF",
    "ALWAYS",
    "EXPECT",
    "ABOUT",
)
INNER_KEYWORDS = (
    "UNIT",
    "ONE",
    "OF",
    "TERMS",
    "DEFAULT",
    "PREVIOUS",
    "AS",
    "FOR",
    "RELAXED",
    "WITH",
    "GIVES",
    "CLIPPED",
    "POINTS",
)
KEYWORDS = frozenset(RESERVED_KEYWORDS + STATEMENT_KEYWORDS + INNER_KEYWORDS)
#: `MISSING` never needs quotes as a name, so it is a keyword only for display.
HIGHLIGHTED_KEYWORDS = KEYWORDS | {"MISSING"}

#: The words after `AS` that name a transform. Any other names the shape of `TERMS`.
TRANSFORMS = NameIndex(["log", "change", "growth"])

#: The unquoted words that an operator's parameter reads as in YAML.
CONSTANTS = {"true": True, "false": False, "null": None}

STRING_PATTERN = r'"(?:[^"\\\n]|\\.)*"'

_IDENTIFIER = re.compile(r"[^\W\d]\w*(?:\.\w+)*")
_NUMBER = re.compile(r"-?[0-9]+(?:\.[0-9]+)?")
_ESCAPED = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r"}
_UNESCAPED = {escape: character for character, escape in _ESCAPED.items()}


def unquote(token: str) -> str:
    """Return the value of the name or string `token`, without quotes and escapes."""
    if token[0] != '"':
        return str(token)
    return re.sub(r"\\.", lambda match: _UNESCAPED.get(match[0], match[0]), token[1:-1])


def quote(text: str) -> str:
    """Return `text` as a double-quoted string with escapes."""
    return '"' + text.translate(str.maketrans(_ESCAPED)) + '"'


@lru_cache(maxsize=4096)
def format_name_token(name: str, *, quote_soft_keywords: bool = False) -> str:
    """Return `name`, quoted unless it is an identifier and not a reserved keyword.

    Set `quote_soft_keywords` at a position where the parser accepts any keyword.
    """
    upper_name = name.replace("İ", "I").upper()  # Matches the case folding of `re.IGNORECASE`.
    is_identifier = _IDENTIFIER.fullmatch(name) and upper_name not in (
        KEYWORDS if quote_soft_keywords else RESERVED_KEYWORDS
    )
    return name if is_identifier else quote(name)


def format_label_token(label: str, *, quote_soft_keywords: bool = False) -> str:
    """Return `label` unchanged if it is a number, or else `format_name_token` with `quote_soft_keywords`."""
    return (
        label
        if _NUMBER.fullmatch(label)
        else format_name_token(label, quote_soft_keywords=quote_soft_keywords)
    )


def format_option(value: bool | float | str | None) -> str:
    """Return the text of a static parameter's `value`, which parses back to the same value."""
    if isinstance(value, str):
        return (
            quote(value) if value.lower() in CONSTANTS else format_name_token(value, quote_soft_keywords=True)
        )
    return next((word for word, constant in CONSTANTS.items() if constant is value), None) or repr(value)


def format_number_token(value: float) -> str:
    """Return the shortest text that parses back to `value`."""
    return re.sub(r"e\+?(-?)0*", r"e\1", repr(value)).removesuffix(".0")
