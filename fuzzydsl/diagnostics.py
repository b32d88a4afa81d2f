"""Diagnostics: a problem, its location and its remedy, as data that renders to text and JSON."""

import re
import unicodedata
import warnings
from bisect import bisect_right
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

from fuzzydsl.serialisation import to_json_object

MAX_SHOWN_DIAGNOSTICS = 50
MAX_EXCERPT_WIDTH = 120

Severity = Literal["error", "warning", "note"]


@dataclass(frozen=True, eq=False)
class Source:
    """The `text` that spans point into, and its file's `name`. A binary format gets `data` instead."""

    name: str
    text: str = field(repr=False)
    data: bytes = field(default=b"", repr=False)

    @cached_property
    def line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer("\n", self.text))]

    def get_line(self, line_number: int) -> str:
        """Return the text of the line `line_number`, counted from 1."""
        start = self.line_starts[line_number - 1]
        end = self.text.find("\n", start)
        return self.text[start : end if end >= 0 else None].rstrip("\r")


class Span(NamedTuple):
    """The characters `source.text[start:end]`."""

    source: Source
    start: int
    end: int

    @property
    def line(self) -> int:
        return bisect_right(self.source.line_starts, self.start)

    @property
    def column(self) -> int:
        return self.start - self.source.line_starts[self.line - 1] + 1

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]


@dataclass(frozen=True)
class Diagnostic:
    """One problem, with its `code`, `message`, `help`, `severity` and machine-readable `details`.

    Its location is a `span` of text, or else a `location` such as "oils.csv, row 7".
    """

    code: str
    message: str
    span: Span | None = None
    help: str | None = None
    location: str | None = None
    severity: Severity = "error"
    details: dict[str, Any] = field(default_factory=dict, compare=False)

    def __str__(self) -> str:
        lines = [f"{self.severity}[{self.code}]: {self.message}"]
        margin = " " * len(str(self.span.line)) if self.span else " "
        if self.span:
            excerpt, carets = _format_excerpt(self.span)
            lines += [
                f"{margin}--> {self.span.source.name}:{self.span.line}:{self.span.column}",
                f"{margin} |",
                f"{self.span.line} | {excerpt}".rstrip(),
                f"{margin} | {carets}",
            ]
        elif self.location:
            lines.append(f"{margin}--> {self.location}")
        if self.help:
            lines.append(f"{margin} = help: {self.help}")
        return "\n".join(lines)

    def as_json(self) -> dict[str, Any]:
        span = self.span
        return {
            "severity": self.severity,
            "code": self.code,
            "message": self.message,
            "file": span.source.name if span else self.location,
            "line": span.line if span else None,
            "column": span.column if span else None,
            "help": self.help,
            **to_json_object(self.details),
        }


class FuzzyDSLError(ValueError):
    """An error in the user's files, data or settings. `diagnostics` lists each independent cause."""

    def __init__(self, *diagnostics: Diagnostic) -> None:
        super().__init__(*diagnostics)
        self.diagnostics = diagnostics

    def __str__(self) -> str:
        paragraphs = [str(diagnostic) for diagnostic in self.diagnostics[:MAX_SHOWN_DIAGNOSTICS]]
        if hidden_count := len(self.diagnostics) - len(paragraphs):
            paragraphs.append(f"... and {hidden_count} more")
        return "\n\n".join(paragraphs)


class FuzzyDSLWarning(UserWarning):
    """A warning about a result that was still computed, such as rows in which no rule fired."""


def make_error(
    code: str, message: str, span: Span | None = None, help: str | None = None, location: str | None = None
) -> FuzzyDSLError:
    """Return the exception for a `Diagnostic` with this `code`, `message`, `span`, `help` and `location`."""
    return FuzzyDSLError(Diagnostic(code, message, span, help, location))


def warn(code: str, message: str, help: str | None = None, location: str | None = None) -> None:
    """Issue a `FuzzyDSLWarning` for the diagnostic with this `code`, `message`, `help` and `location`."""
    warn_diagnostic(Diagnostic(code, message, help=help, location=location))


def warn_diagnostic(diagnostic: Diagnostic) -> None:
    """Issue `diagnostic` as a `FuzzyDSLWarning`."""
    warnings.warn(str(replace(diagnostic, severity="warning")), FuzzyDSLWarning, stacklevel=3)


def _format_excerpt(span: Span) -> tuple[str, str]:
    """Return the first line of `span`, truncated if it is long, and the carets that underline the span."""
    line = span.source.get_line(span.line).replace("\t", " ")
    start = span.column - 1
    if start > MAX_EXCERPT_WIDTH - 20:
        line, start = "..." + line[start - 40 :], 43
    if len(line) > MAX_EXCERPT_WIDTH:
        line = line[:MAX_EXCERPT_WIDTH] + "..."
    line = "".join(character if character.isprintable() else " " for character in line)
    marked_text = line[start : start + span.end - span.start]
    return line, " " * _measure_display_width(line[:start]) + "^" * max(
        1, _measure_display_width(marked_text)
    )


def _measure_display_width(text: str) -> int:
    """Return the number of terminal cells that `text` occupies."""
    return sum(
        0 if unicodedata.combining(character) else 1 + (unicodedata.east_asian_width(character) in "WF")
        for character in text
    )
