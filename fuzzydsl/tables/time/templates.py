"""Inferring how a column spells its periods, so that later periods are formatted in the same way."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from fuzzydsl.tables.dates import MONTH_NAMES, WEEKDAY_NAMES
from fuzzydsl.tables.time.calendars import Fields, Formatter

MAX_SAMPLE_COUNT = 400
ROMAN_NUMERALS = ("i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix", "x", "xi", "xii")
_PADDED_FIELDS = ("day", "month", "part", "hour")


class CellSample(NamedTuple):
    """A cell, and the span of each field in it."""

    text: str
    spans: Mapping[str, tuple[int, int]]

    @classmethod
    def from_matches(cls, matches: Sequence[re.Match[str]], renames: Mapping[str, str] = {}) -> CellSample:
        """Collect the named groups of `matches`, which share a string. `renames` maps groups to fields."""
        spans = {
            renames.get(name, name): match.span(name)
            for match in matches
            for name, text in match.groupdict().items()
            if text and name not in ("dotted", "marker")
        }
        return cls(matches[0].string, spans)

    def get_text(self, field: str) -> str:
        """Return the part of the cell that holds `field`."""
        return self.text[slice(*self.spans[field])]


def infer_formatter(samples: Sequence[CellSample], is_numeric: bool = False) -> Formatter:
    """Return a formatter with the layout of the last of the `samples` that have the most fields.

    Padding and names are inferred from all `samples`. If `is_numeric`, digits without padding become an int.
    """
    layout = max(reversed(samples), key=lambda sample: len(sample.spans))
    texts = {field: [s.get_text(field) for s in samples if field in s.spans] for field in layout.spans}
    segments, end = list[tuple[str, Callable[[Fields], str]]](), 0
    for field, span in sorted(layout.spans.items(), key=lambda item: item[1]):
        segments.append((layout.text[end : span[0]], _infer_field_formatter(field, texts)))
        end = span[1]
    is_numeric = is_numeric and all(re.fullmatch(r"0|[1-9]\d*", sample.text) for sample in samples)

    def format_cell(fields: Fields) -> Any:
        text = "".join(prefix + formatter(fields) for prefix, formatter in segments) + layout.text[end:]
        return int(text) if is_numeric else text

    return format_cell


def _infer_field_formatter(field: str, texts: Mapping[str, list[str]]) -> Callable[[Fields], str]:
    """Return the formatter of `field`. `texts` has the observed spellings of every field."""
    last_text = texts[field][-1]
    match field:
        case "year" | "end_year":
            return lambda fields: str(fields["year"] + (field == "end_year"))[
                -2 if len(last_text) == 2 else 0 :
            ]
        case "name":
            months = _infer_names([names.split() for names in MONTH_NAMES], texts[field])
            return lambda fields: months[fields.get("month", fields.get("part")) - 1]
        case "weekday":
            weekdays = _infer_names([WEEKDAY_NAMES], texts[field])
            return lambda fields: weekdays[fields["weekday"]]
        case "roman":
            numerals = _infer_names([ROMAN_NUMERALS], texts[field])
            return lambda fields: numerals[fields["part"] - 1]
        case "meridiem":
            meridiems = _infer_names([("am", "pm")], texts[field])
            return lambda fields: meridiems[fields["hour"] >= 12]
        case "ordinal":
            suffixes = {1: "st", 2: "nd", 3: "rd", 21: "st", 22: "nd", 23: "rd", 31: "st"}
            return lambda fields: suffixes.get(fields["day"], "th")
        case "fraction":
            digit_count = max(map(len, texts[field]))
            return lambda fields: f"{fields['fraction']:06}".ljust(digit_count, "0")[:digit_count]
        case "zone":
            return lambda fields: _format_zone(fields, last_text)
    width = _infer_width(field, texts)
    if field == "hour" and "meridiem" in texts:
        return lambda fields: f"{(fields['hour'] - 1) % 12 + 1:0{width}}"
    return lambda fields: f"{fields[field]:0{width}}"


def _infer_width(field: str, texts: Mapping[str, list[str]]) -> int:
    """Return the zero-padded width of `field`. If all its values have two digits, other fields decide."""
    for name in (field, *(_PADDED_FIELDS if field in _PADDED_FIELDS else ())):
        for text in reversed(texts.get(name, ())):
            if len(text) == 1 or text[0] == "0":
                return len(text)
    return 1 if len(texts) == 1 or (field == "day" and "name" in texts) else 2


def _infer_names(vocabularies: Iterable[Sequence[str]], observed: list[str]) -> list[str]:
    """Return the vocabulary, abbreviation and letter case that reproduce the most `observed` names."""
    candidates = [
        [convert_case(name[:length]) for name in names]
        for names in vocabularies
        for length in (None, 3)
        for convert_case in (str.capitalize, str.upper, str.lower)
    ]
    return max(candidates, key=lambda names: sum(text in names for text in observed))


def _format_zone(fields: Fields, example: str) -> str:
    """Return the zone of a period as an abbreviation or an offset, like `example`."""
    timestamp = fields["timestamp"]
    if example.isalpha():
        return example if example.upper() in ("Z", "UTC") else str(timestamp.tzname())
    offset = f"{timestamp:%:z}" if ":" in example else f"{timestamp:%z}"
    return offset.removesuffix("00") if len(example) == 3 else offset
