"""The syntax of a FIS file: sections of `key=value` lines, and rules as rows of numbers."""

import math
import re
from dataclasses import dataclass, field

from fuzzydsl.plugin_api import FormatReport, Source, Span, make_error
from fuzzydsl_builtin.formats.linear import to_linear_form
from fuzzydsl_builtin.formats.reading import text
from fuzzydsl_builtin.formats.reading.arithmetic import read_formula

# `%` and `#` start a comment, except in quotes or brackets.
_CODE = r"""(?:[^#%'\[\n]++|'[^\n]*'|\[[^\]\n]*+\]?|')*+"""
_HEADING = re.compile(r"\[\s*(system|rules|input|output)\s*([0-9]{0,9})\s*\]", re.IGNORECASE)
_ENTRY = re.compile(r"(\w+)\s*=")


@dataclass
class FisSection:
    """The content of the section that starts at `heading`."""

    heading: Span
    #: By key in lower case: the whole line, and its value.
    lines: dict[str, Span] = field(default_factory=dict)
    values: dict[str, Span] = field(default_factory=dict)
    #: The rules, or the values of `MF1`, `MF2` and so on. The tools use their order, not their numbers.
    rows: list[Span] = field(default_factory=list)

    def get_value(self, key: str) -> Span:
        """Return the unquoted value of the lower-case `key`, or an empty span if it is absent."""
        value = self.values.get(key, Span(self.heading.source, self.heading.start, self.heading.start))
        quoted = re.fullmatch(r"""(['"])(.*)\1\s*;?""", value.text)
        return text.strip_span(text.get_group_span(value, quoted, 2)) if quoted else value


FisSections = dict[tuple[str, int], FisSection]


def read_sections(source: Source, comments: list[Span], report: FormatReport) -> FisSections:
    """Return the sections of `source` by (kind, number).

    Comments are appended to `comments`, and errors are raised through `report`.
    """
    sections: FisSections = {}
    section, kind = None, ""
    for line in text.iter_code_lines(source, _CODE, comments):
        if heading := _HEADING.fullmatch(line.text):
            section, kind = FisSection(line), heading[1].lower()
            first_section = sections.setdefault((kind, int(heading[2] or 0)), section)
            if first_section is not section:
                message = (
                    f"there is already a section {text.quote_excerpt(line)}, "
                    f"on line {first_section.heading.line}"
                )
                report.refuse("duplicate-section", message, line, "number the sections 1, 2, 3 and so on")
        elif section is None:
            raise make_error(
                "syntax",
                f"unexpected {text.quote_excerpt(line)}",
                line,
                "a FIS file starts with `[System]`",
            )
        elif kind == "rules":
            section.rows.append(line)
        else:
            _add_entry(section, line, report)
    if ("system", 0) not in sections:
        raise make_error(
            "syntax", "there is no section `[System]`", Span(source, 0, 0), "a FIS file starts with one"
        )
    report.raise_errors()
    return sections


def parse_vector(value: Span) -> list[float]:
    """Parse the MATLAB vector `value`, such as `[1 2]`, `[1, 2]` or `[-pi/4 pi/4]`."""
    if re.search(r"\d,\d", value.text) and re.search(r"\d\s+[-\d]", value.text):
        raise make_error(
            "bad-number", "these numbers seem to have decimal commas", value, "write `0.5` for `0,5`"
        )
    return [_parse_element(token) for token in text.split_tokens(value, r"[^\s,;\[\]]+")]


def _parse_element(token: Span) -> float:
    if text.is_number(token):
        return float(token.text)
    linear_form = to_linear_form(read_formula(token, FormatReport()))
    return (
        text.parse_number(token)
        if linear_form is None or linear_form.coefficients or math.isnan(linear_form.intercept)
        else linear_form.intercept
    )


def _add_entry(section: FisSection, line: Span, report: FormatReport) -> None:
    entry = _ENTRY.match(line.text)
    if entry is None:
        help_text = "write `Key=value`, or a heading such as `[Input1]` or `[Rules]`"
        report.refuse("syntax", f"unexpected {text.quote_excerpt(line)}", line, help_text)
        return
    key, value = entry[1].lower(), text.strip_span(Span(line.source, line.start + entry.end(), line.end))
    if re.fullmatch(r"mf[0-9]+", key):
        section.rows.append(value)
    elif key in section.lines:
        message = f"there is already a `{entry[1]}`, on line {section.lines[key].line}"
        report.refuse("duplicate-key", message, line, "remove one")
    else:
        section.lines[key], section.values[key] = line, value
