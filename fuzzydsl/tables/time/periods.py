"""Numbered periods: fiscal years, halves, quarters, months and weeks, in one column or in two."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fuzzydsl.arrays import Array
from fuzzydsl.tables.dates import MONTH_NUMBERS
from fuzzydsl.tables.table import Table
from fuzzydsl.tables.time.calendars import (
    Calendar,
    Formatter,
    ParsedTime,
    Ticks,
    WeekCalendar,
    YearPartCalendar,
    check_cells,
)
from fuzzydsl.tables.time.templates import MAX_SAMPLE_COUNT, ROMAN_NUMERALS, CellSample, infer_formatter

WEEK_COUNT = 52
#: The number of parts in a year, by a pattern for a column name or for the marker in a cell.
PART_COUNTS = {
    r"h[yj]?|s|half(?:.?year)?|semest\w+|halbjahr|полугодие": 2,
    r"[qtk]|qtr|quart\w+|trimest\w+|кв|квартал": 4,
    r"m|mo|mon|mth|month|monat|mois|mes|мес|месяц": 12,
    r"w|wk|[ck]w|(?:iso|epi)?week|woche|semaine|semana|неделя": WEEK_COUNT,
}
_YEAR = r"(?:(?:[FCSA]Y|FYE)[ -]?)?'?(?P<year>[12]\d{3}|\d\d)(?:[-/–](?P<end_year>[12]\d{3}|\d\d))?"
_MARKER = r"(?P<marker>[QTKHSW]|HY|[CK]W|wk|week|qtr|quarter|кв)\.?"
_SEPARATOR = r"[-/:._, ]{0,2}"
_PERIOD_PATTERNS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"{_YEAR}{_SEPARATOR}{_MARKER}[ -]?(?P<part>\d\d?)(?:-[1-7])?",
        rf"{_MARKER} ?(?P<part>\d\d?)(?:[-/:._, ]{{1,2}}|(?=FY|'|\d{{4}}$)){_YEAR}",
        rf"(?P<part>\d)\.? ?{_MARKER}{_SEPARATOR}{_YEAR}",
        rf"(?P<roman>I{{1,3}}|IV) {_MARKER} {_YEAR}",
        rf"{_YEAR}[-/ ](?P<roman>I{{1,3}}|IV)",
        rf"(?!\d\d(?:-\d+)?$){_YEAR}(?: ?(?:FY|г\.?))?",
        r"(?P<year>(?:19|20)\d\d)-?(?P<part>[0-5]\d|[1-4])",
    )
]
_PART_PATTERN = re.compile(
    r"(?P<roman>[IVX]{1,4})(?: \D+)?|(?P<name>[^\W\d]{3,9})\.?|(?P<marker>\D*)(?P<part>\d{1,4})(?:\.0+|\D*)",
    re.IGNORECASE,
)


class TimeComponent(NamedTuple):
    """One integer component of the time, such as the year, in each row."""

    values: Ticks
    formatter: Formatter
    #: The number of parts in a year, if the column's name or spelling states it.
    part_count: int | None = None


def get_part_count(text: str) -> int | None:
    """Return the number of parts in a year that a column name or marker such as `fiscal_quarter` implies."""
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower())
    words = [word for word in words if len(word) > 1 or len(words) == 1]
    return next(
        (
            part_count
            for pattern, part_count in PART_COUNTS.items()
            if any(re.fullmatch(pattern, w) for w in words)
        ),
        None,
    )


def match_periods(texts: Sequence[str]) -> list[re.Match[str]] | None:
    """Return a match for each of `texts` if all are labels such as 2020Q1, 2020-W05, FY20 or 2019/20."""
    matches, has_marker = [], False
    for text in texts:
        candidates = (pattern.fullmatch(text) for pattern in _PERIOD_PATTERNS)
        if not (match := next((m for m in candidates if m and _has_consecutive_years(m)), None)):
            return None
        matches.append(match)
        has_marker = has_marker or "marker" in match.re.groupindex
    parts = {match.groupdict().get("part") for match in matches}
    if has_marker or parts == {None}:
        return matches if None not in parts or len(parts) == 1 else None
    # Without a marker, 202005 and 2020-05 are months, unless the column has several weeks past the 12th.
    if None in parts:
        parts = {text[-2:] for text in texts}
        matches = [*filter(None, map(_PERIOD_PATTERNS[-1].fullmatch, texts))]
    is_weekly = sum(int(part or 0) > 12 for part in parts if str(part).isdigit()) > 1
    is_quarterly = all(len(part or "") == 1 for part in parts)
    return matches if (is_weekly or is_quarterly) and len(matches) == len(texts) else None


def parse_period_column(table: Table, column: str, matches: Sequence[re.Match[str]]) -> ParsedTime:
    """Parse a column of period labels, given the `matches` of its cells."""
    years = np.array([_parse_year(match["year"]) for match in matches])
    parts = np.array([_parse_part(match) for match in matches])
    groups = matches[0].groupdict()
    if groups.get("marker"):
        part_count = get_part_count(groups["marker"])
    elif groups.get("part") or groups.get("roman"):
        part_count = WEEK_COUNT if parts.max() > 12 else 4
    else:
        part_count, parts = 1, np.ones_like(years)
    calendar, ticks = infer_part_calendar(table, column, years, parts, part_count)
    samples = [CellSample.from_matches([matches[row]]) for row in np.argsort(ticks)[-MAX_SAMPLE_COUNT:]]
    return ParsedTime(calendar, ticks, {column: infer_formatter(samples, table.get_kind(column) == "number")})


def parse_dotted_periods(column: str, values: Array) -> ParsedTime | None:
    """Parse numbers such as 2020.4 as quarters or 2020.12 as months, or return None if `values` differ."""
    for part_count, digit_count in ((4, 1), (12, 2)):
        scaled = values * 10**digit_count
        years, parts = np.divmod(np.round(scaled).astype(np.int64), 10**digit_count)
        is_valid = (np.abs(scaled - np.round(scaled)) < 1e-6) & (parts >= 1) & (parts <= part_count)
        if (is_valid & (years > 1000) & (years < 2500)).all():
            calendar, pattern = YearPartCalendar(part_count), f"{{year}}.{{part:0{digit_count}}}"
            return ParsedTime(calendar, calendar.compute_ticks(years, parts), {column: pattern.format_map})
    return None


def parse_years(table: Table, column: str) -> TimeComponent:
    """Parse a column of years, which may be fiscal years such as FY20 or 2019/20."""
    if table.get_kind(column) == "number":
        return TimeComponent(parse_integers(table, column, 1, 9999), lambda fields: fields["year"])
    texts = table.get_labels(column)
    matches = {text: _PERIOD_PATTERNS[-2].fullmatch(text) for text in dict.fromkeys(texts)}
    years = {text: _parse_year(match["year"]) for text, match in matches.items() if match}
    check_cells(table, column, np.array([text in years for text in texts]), "a year")
    samples = [CellSample.from_matches([match]) for match in matches.values() if match]
    return TimeComponent(np.array([years[text] for text in texts]), infer_formatter(samples))


def parse_parts(table: Table, column: str, field: str = "part", minimum: int = 1) -> TimeComponent:
    """Parse a column of numbers, labels such as Q3 or III, or month names. The formatter reads `field`."""
    texts, is_numeric = table.get_labels(column), table.get_kind(column) == "number"
    matches = {text: _PART_PATTERN.fullmatch(text) for text in dict.fromkeys(texts)}
    parts = {text: _parse_part(match) if match else -1 for text, match in matches.items()}
    values = np.array([parts[text] for text in texts])
    check_cells(table, column, values >= minimum, "a quarter, a month or a whole number")
    valid_matches = [*filter(None, matches.values())]
    format_part = infer_formatter([CellSample.from_matches([match]) for match in valid_matches], is_numeric)
    texts_by_part = {} if is_numeric else {part: text for text, part in parts.items()}
    first_match = valid_matches[0]
    return TimeComponent(
        values,
        lambda fields: texts_by_part.get(fields[field]) or format_part({"part": fields[field]}),
        12 if first_match["name"] else get_part_count(first_match["marker"] or "") or get_part_count(column),
    )


def parse_integers(table: Table, column: str, minimum: int, maximum: int) -> Ticks:
    """Parse a column of whole numbers from `minimum` to `maximum`."""
    values = table.get_numbers(column)
    is_valid = (values == np.round(values)) & (values >= minimum) & (values <= maximum)
    check_cells(table, column, is_valid, f"a whole number from {minimum} to {maximum}")
    return values.astype(np.int64)


def infer_part_calendar(
    table: Table, column: str, years: Ticks, parts: Ticks, part_count: int | None
) -> tuple[Calendar, Ticks]:
    """Return the calendar and ticks of `years` and their `parts`. Errors refer to `column`."""
    if part_count is None:
        # Only a change of year shows how many parts a year has.
        part_count = int(parts.max())
        if not np.ptp(years) or part_count == WEEK_COUNT + 1:
            part_count = next(
                (n for n in (4, 12) if part_count <= n), WEEK_COUNT if part_count <= 53 else 366
            )
    if part_count == WEEK_COUNT:
        return _infer_week_calendar(table, column, years, parts)
    check_cells(table, column, (parts >= 1) & (parts <= part_count), f"a number from 1 to {part_count}")
    # In a fiscal year from April, the rows run from (2020, 12) to (2020, 1).
    calendars = [YearPartCalendar(part_count, first) for first in range(1, min(part_count, 12) + 1)]
    consecutive = (c for c in calendars if (np.abs(np.diff(c.compute_ticks(years, parts))) == 1).all())
    calendar = next(consecutive, calendars[0])
    return calendar, calendar.compute_ticks(years, parts)


def _infer_week_calendar(table: Table, column: str, years: Ticks, weeks: Ticks) -> tuple[Calendar, Ticks]:
    """Return the first of ISO weeks, 52-week years and epidemiological weeks that has the smallest span."""
    candidates: list[tuple[Calendar, Ticks]] = []
    for calendar in (WeekCalendar(), YearPartCalendar(WEEK_COUNT), WeekCalendar(starts_on_sunday=True)):
        ticks = calendar.compute_ticks(years, weeks)
        week_counts = calendar.compute_ticks(years + 1, weeks) - ticks
        if ((weeks >= 1) & (weeks <= week_counts)).all():
            candidates.append((calendar, ticks))
    if not candidates:
        week_counts = WeekCalendar().compute_ticks(years + 1, 1) - WeekCalendar().compute_ticks(years, 1)
        check_cells(table, column, (weeks >= 1) & (weeks <= week_counts), "an ISO week of its year")
    return min(candidates, key=lambda candidate: int(np.ptp(candidate[1])))


def _has_consecutive_years(match: re.Match[str]) -> bool:
    end_year = match.groupdict().get("end_year")
    return not end_year or str(_parse_year(match["year"]) + 1).endswith(end_year)


def _parse_year(text: str) -> int:
    return int(text) if len(text) == 4 else (int(text) - 50) % 100 + 1950


def _parse_part(match: re.Match[str]) -> int:
    """Return the number of the part in `match`, or -1 if it has no valid one."""
    groups = match.groupdict()
    if (numeral := (groups.get("roman") or "").lower()) in ROMAN_NUMERALS:
        return ROMAN_NUMERALS.index(numeral) + 1
    return (
        int(groups["part"])
        if groups.get("part")
        else MONTH_NUMBERS.get((groups.get("name") or "").lower(), -1)
    )
