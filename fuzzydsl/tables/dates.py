"""Parsing dates, times and periods in their common formats."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, timezone

MONTH_NAMES = (
    "january february march april may june july august september october november december",
    "januar februar märz april mai juni juli august september oktober november dezember",
    "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
    "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre",
    "января февраля марта апреля мая июня июля августа сентября октября ноября декабря",
    "январь февраль март апрель май июнь июль август сентябрь октябрь ноябрь декабрь",
)
MONTH_NUMBERS = {
    name[:length]: number
    for names in MONTH_NAMES
    for number, name in enumerate(names.split(), 1)
    for length in (3, 4, None)
}

_YEAR, _SHORT_YEAR = r"(?P<year>[12]\d{3})", r"(?P<year>[12]\d{3}|\d\d)"
_DAY, _MONTH = r"(?P<day>\d\d?)(?P<ordinal>st|nd|rd|th)?", r"(?P<month>\d\d?)"
_MONTH_NAME = r"(?P<name>[^\W\d]{3,9})\.?"
DATE_PATTERNS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"{_YEAR}[-/.]{_MONTH}[-/.]{_DAY}",
        rf"(?P<first>\d\d?)[-/](?P<second>\d\d?)[-/]{_SHORT_YEAR}",
        rf"(?P<first>\d\d?)(?P<dotted>\.)(?P<second>\d\d?)\.{_YEAR}",
        r"(?P<first>\d\d)(?P<dotted>\.)(?P<second>\d\d)\.(?P<year>\d\d)",
        rf"{_DAY}\.?[-/ ]?{_MONTH_NAME},?[-/ ]?{_SHORT_YEAR}",
        rf"{_MONTH_NAME} {_DAY},? {_YEAR}",
        rf"{_YEAR}[-/ ]{_MONTH_NAME}(?:[-/ ]{_DAY})?",
        rf"{_YEAR}(?:[-/]|[- ]?M){_MONTH}",
        rf"{_MONTH}[-/.]{_YEAR}",
        rf"{_MONTH_NAME},?[-/ ]?{_YEAR}",
        rf"{_MONTH_NAME}(?:-| ?')(?P<year>\d\d)",
        rf"{_YEAR}[-/:. ]?Q(?P<quarter>[1-4])",
        rf"Q(?P<quarter>[1-4])[-/ ]?{_YEAR}",
        rf"{_YEAR}(?:(?P<month>\d\d)(?P<day>\d\d)?)?",
    )
]
ISO_DATE_PREFIX = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d|$)")
#: UTC offsets in hours. Abbreviations that name several zones, such as CST and IST, are excluded.
ZONE_OFFSETS = {"Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "EET": 2}
ZONE_OFFSETS |= {"EEST": 3, "MSK": 3, "JST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13}
ZONE_OFFSETS |= {"EST": -5, "EDT": -4, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
ZONE = rf"(?P<zone>{'|'.join(ZONE_OFFSETS)}|[+-]\d\d(?::?\d\d)?)"
TIME_OF_DAY = re.compile(
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<seconds>\d\d)(?:[.,](?P<fraction>\d+))?)?"
    rf" ?(?P<meridiem>[AP]M)? ?{ZONE}?$",
    re.IGNORECASE,
)
TIME_SUFFIX = re.compile(rf",?[T _]{TIME_OF_DAY.pattern}", re.IGNORECASE)
COMPACT_TIME_SUFFIX = re.compile(
    rf"(?<=^(?:19|20)\d{{6}})[T _]?(?P<hour>\d\d)(?:(?P<minute>\d\d)(?P<seconds>\d\d)?)?{ZONE}?$"
)
WEEKDAY_NAMES = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
WEEKDAY = re.compile(rf"(?P<weekday>{'|'.join(f'{n}|{n[:3]}' for n in WEEKDAY_NAMES)}),? ", re.IGNORECASE)
COMPACT_DATE = re.compile(r"(?:1[89]|2[01])\d{6}")


def are_compact_dates(values: Iterable[float | str | None]) -> bool:
    """Return whether `values` are all valid `yyyymmdd` dates from 1800 to 2199, as numbers or as text.

    None and NaN are skipped, and at least one other value is required.
    """
    texts = (str(value).removesuffix(".0") for value in values if value is not None and value == value)
    has_values = False
    for text in texts:
        if not (COMPACT_DATE.fullmatch(text) and parse_datetime(text)):
            return False
        has_values = True
    return has_values


def parse_datetime(text: str, order: str | None = None) -> datetime | None:
    """Parse `text` as a timestamp (for a period, its start), in UTC if it has a zone, or return None.

    `order` is "day_first" or "month_first". If it is None, 01.02.2024 is day first, as in every locale that
    uses dots, and 01/02/2024 is month first.
    """
    if len(text) > 50:
        return None
    try:
        timestamp = _parse_iso_datetime(text) or _parse_by_patterns(text, order)
        return timestamp.astimezone(UTC).replace(tzinfo=None) if timestamp and timestamp.tzinfo else timestamp
    except ValueError, KeyError, OverflowError:
        return None


def convert_serial_date(day_count: float) -> datetime:
    """Convert the spreadsheet serial date `day_count` to a timestamp, rounded to the second."""
    return datetime(1899, 12, 30) + timedelta(seconds=round(day_count * 86_400))


def is_date(text: str) -> bool:
    """Return whether `text` is a valid date under either order of day and month."""
    return bool(parse_datetime(text, "day_first") or parse_datetime(text, "month_first"))


def has_ambiguous_order(text: str) -> bool:
    """Return whether the format of `text` does not determine the order of the day and the month."""
    weekday = WEEKDAY.match(text)
    return bool(DATE_PATTERNS[1].match(text, weekday.end() if weekday else 0))


def _parse_iso_datetime(text: str) -> datetime | None:
    if ISO_DATE_PREFIX.match(text):
        with suppress(ValueError):
            return datetime.fromisoformat(text)
    return None


def match_datetime(text: str) -> list[re.Match[str]]:
    """Return the matches of the date in `text` and of its optional weekday and time, or [] if it has none."""
    weekday, time_of_day = WEEKDAY.match(text), TIME_SUFFIX.search(text) or COMPACT_TIME_SUFFIX.search(text)
    start, end = weekday.end() if weekday else 0, time_of_day.start() if time_of_day else len(text)
    for pattern in DATE_PATTERNS:
        if match := pattern.fullmatch(text, start, end):
            return [*filter(None, (match, weekday, time_of_day))]
    return []


def parse_time_of_day(groups: dict[str, str]) -> timedelta:
    """Return the time since midnight for the `groups` of `TIME_OF_DAY`. 24:00 is the end of the day."""
    hour, minute, seconds = (int(groups.get(name) or 0) for name in ("hour", "minute", "seconds"))
    if meridiem := groups.get("meridiem"):
        hour = hour % 12 + 12 * (meridiem.upper() == "PM")
    if max(minute, seconds) > 59 or (hour, minute, seconds) > (24, 0, 0):
        raise ValueError(f"{hour}:{minute}:{seconds} is not a time of day")
    microseconds = int((groups.get("fraction") or "").ljust(6, "0")[:6])
    return timedelta(hours=hour, minutes=minute, seconds=seconds, microseconds=microseconds)


def parse_zone(text: str) -> timezone:
    """Return the fixed zone for an abbreviation in `ZONE_OFFSETS`, or for an offset such as +05:30."""
    if (name := text.upper()) in ZONE_OFFSETS:
        return timezone(timedelta(hours=ZONE_OFFSETS[name]), name)
    offset = timedelta(hours=int(text[1:3]), minutes=int(text[3:].lstrip(":") or 0))
    return timezone(-offset if text[0] == "-" else offset)


def _parse_by_patterns(text: str, order: str | None) -> datetime | None:
    if not (matches := match_datetime(text)):
        return None
    groups = {name: value for match in matches for name, value in match.groupdict().items()}
    zone = parse_zone(groups["zone"]) if groups.get("zone") else None
    return datetime.combine(_build_date(groups, order), datetime.min.time(), zone) + parse_time_of_day(groups)


def _build_date(groups: dict[str, str], order: str | None) -> date:
    year = int(groups["year"])
    if year < 100:
        year += 2000 if year < 50 else 1900
    month, day = int(groups.get("month") or 1), int(groups.get("day") or 1)
    if "first" in groups:
        month, day = int(groups["first"]), int(groups["second"])
        if order == "day_first" or (order is None and "dotted" in groups):
            month, day = day, month
    elif "name" in groups:
        month = MONTH_NUMBERS[groups["name"].lower()]
    elif "quarter" in groups:
        month = 3 * int(groups["quarter"]) - 2
    return date(year, month, day)
