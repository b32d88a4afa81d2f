"""Parsing one or several time columns into a calendar, ticks and formatters."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta, timezone
from functools import cache
from operator import itemgetter

import numpy as np

from fuzzydsl.arrays import Array
from fuzzydsl.diagnostics import make_error
from fuzzydsl.tables import dates
from fuzzydsl.tables.table import Table
from fuzzydsl.tables.time.calendars import Fields, Formatter, NumberCalendar, ParsedTime, Ticks, check_cells
from fuzzydsl.tables.time.column_names import TIME_FIELDS, get_time_field
from fuzzydsl.tables.time.periods import (
    infer_part_calendar,
    match_periods,
    parse_dotted_periods,
    parse_integers,
    parse_parts,
    parse_period_column,
    parse_years,
)
from fuzzydsl.tables.time.templates import MAX_SAMPLE_COUNT, CellSample, infer_formatter
from fuzzydsl.tables.time.timestamps import DAY, HOUR, MINUTE, SECOND, Timestamps, infer_timestamp_calendar
from fuzzydsl.tables.time.zones import get_declared_zone, infer_zone

#: Unix timestamps from 1973 to 2103, in seconds.
UNIX_SECONDS_RANGE = (1e8, 4.2e9)
#: How pandas writes a weekly period.
DATE_RANGE = re.compile(r"(\d{4}-\d\d-\d\d)/(\d{4}-\d\d-\d\d)")
_COMPACT_TIMESTAMP = re.compile(r"(?:1[89]|2[01])\d\d(?:\d\d){1,5}")
_CLOCK_FIELDS = (("hour", HOUR, 24), ("minute", MINUTE, 59), ("seconds", SECOND, 59))


def parse_time(table: Table, columns: Sequence[str]) -> ParsedTime:
    """Parse `columns`: one complete time, a year and its part, or a date and then the time of day.

    A date is one column or three, and a time of day is one column or one for each of its components.
    """
    if not len(table):
        raise make_error(
            "bad-time", "the table has no rows", help="add a row for each period", location=table.name
        )
    for column in columns:
        if (is_missing := np.equal(table.get_labels(column), None)).any():  # type: ignore[call-overload]
            help_text, location = (
                "give every row its time, or remove the row",
                table.format_location(is_missing.argmax(), column),
            )
            raise make_error("bad-time", "this row has no time", help=help_text, location=location)
    if len(columns) == 1:
        return _parse_single_column(table, columns[0])
    parsed = _parse_multiple_columns(table, _sort_coarsest_first(table, columns))
    return replace(parsed, formatters={column: parsed.formatters[column] for column in columns})


def get_unix_scale(values: Array) -> int | None:
    """Return the units per second if all `values` are in the range of Unix timestamps in s, ms, µs or ns."""
    low, high = UNIX_SECONDS_RANGE
    return next(
        (
            scale
            for scale in (1, 10**3, 10**6, 10**9)
            if low * scale <= values.min() <= values.max() < high * scale
        ),
        None,
    )


def has_dates(table: Table, column: str) -> bool:
    """Return whether `column` has dates, months or timestamps, which may be written as digits alone."""
    if table.get_kind(column) != "number":
        return table.get_kind(column) == "date" and not all(map(_is_fiscal_year, table.get_labels(column)))
    texts = table.columns_by_name[column].text.drop_nulls()
    return all(len(text) == len(texts[0]) and _is_compact_timestamp(text) for text in texts)


def _is_compact_timestamp(text: str) -> bool:
    return bool(_COMPACT_TIMESTAMP.fullmatch(text) and dates.parse_datetime(text))


def _is_fiscal_year(text: str | None) -> bool:
    return bool(text and (matches := match_periods([text])) and matches[0].groupdict().get("end_year"))


def _sort_coarsest_first(table: Table, columns: Sequence[str]) -> list[str]:
    """Order `columns` by their names if all name a component, and otherwise put the date or year first."""
    fields = {column: get_time_field(column) for column in columns}
    if date_column := next((column for column in columns if has_dates(table, column)), None):
        return sorted(columns, key=lambda column: column != date_column)
    if all(fields.values()):
        return sorted(columns, key=lambda column: TIME_FIELDS.index(str(fields[column])))
    return list(columns[::-1] if match_periods(table.get_labels(columns[-1])[:1].tolist()) else columns)


def _parse_single_column(table: Table, column: str) -> ParsedTime:
    texts, is_numeric = table.get_labels(column).tolist(), table.get_kind(column) == "number"
    is_plain_number = is_numeric and not all(len(text) in (5, 6) for text in texts)
    is_serial_date = table.get_kind(column) == "date" and len(texts[0]) == 5 and texts[0].isdigit()
    if not is_plain_number and not is_serial_date and (matches := match_periods(texts)):
        return parse_period_column(table, column, matches)
    if is_numeric and not has_dates(table, column):
        values = table.get_numbers(column)
        scale = get_unix_scale(values)
        return _parse_unix_time(column, values, scale) if scale else _parse_numbers(table, column, values)
    if all(map(DATE_RANGE.fullmatch, texts)):
        return _parse_date_ranges(table, column, texts)
    if all(map(dates.TIME_OF_DAY.match, texts)):
        return _parse_clock_column(table, column)
    return _parse_timestamps(table, column, ())


def _parse_numbers(table: Table, column: str, values: Array) -> ParsedTime:
    check_cells(table, column, np.abs(values) < 1e14, "a time")
    if parsed := parse_dotted_periods(column, values):
        return parsed
    is_years = bool(((values > 1000) & (values < 2500)).all())
    for scale in (1, 2, 4, 12, 10, 52, 100, 1000, 10_000):
        ticks = np.round(values * scale)
        if np.abs(values - ticks / scale).max() <= (0.0051 if scale == 12 else 0.00051):
            break
    calendar = NumberCalendar(scale, is_years)
    return ParsedTime(
        calendar, ticks.astype(np.int64), {column: itemgetter("number")}, has_readable_cells=False
    )


def _parse_unix_time(column: str, values: Array, scale: int) -> ParsedTime:
    microseconds = np.round(values * SECOND if scale == 1 else values / (scale / SECOND)).astype(np.int64)
    instants, offsets, zone = microseconds.astype("M8[us]"), np.zeros_like(microseconds), None
    times_of_day = np.unique(microseconds % DAY)
    if len(times_of_day) == 2 and np.ptp(times_of_day) in (HOUR, DAY - HOUR):
        # Daily values that move by an hour are local midnights across a daylight-saving change.
        offsets = (DAY // 2 - microseconds) % DAY - DAY // 2
        zone = infer_zone(instants, [timezone(timedelta(microseconds=o)) for o in offsets.tolist()])
    calendar, ticks, diagnostics = infer_timestamp_calendar(
        instants, instants + offsets.astype("m8[us]"), zone or UTC
    )

    def format_unix_time(fields: Fields) -> int | float:
        elapsed = fields["timestamp"] - datetime(1970, 1, 1, tzinfo=UTC)
        count = elapsed // timedelta(microseconds=1) * scale
        return count / SECOND if count % SECOND else count // SECOND

    return ParsedTime(calendar, ticks, {column: format_unix_time}, diagnostics=diagnostics)


def _parse_date_ranges(table: Table, column: str, texts: Sequence[str]) -> ParsedTime:
    bounds = np.array(
        [[dates.parse_datetime(part) for part in text.split("/")] for text in texts], dtype="M8[us]"
    )
    check_cells(table, column, ~np.isnat(bounds).any(axis=1), "a range of dates")
    length = (bounds[0, 1] - bounds[0, 0]).item()
    calendar, ticks, diagnostics = infer_timestamp_calendar(bounds[:, 0], bounds[:, 0], None)

    def format_range(fields: Fields) -> str:
        return f"{fields['timestamp']:%Y-%m-%d}/{fields['timestamp'] + length:%Y-%m-%d}"

    return ParsedTime(calendar, ticks, {column: format_range}, diagnostics=diagnostics)


def _parse_clock_column(table: Table, column: str) -> ParsedTime:
    """Parse times of day with no date. A step of over 12 hours between rows crosses midnight."""
    microseconds, formatters = _parse_times_of_day(table, [column])
    unwrapped = np.unwrap(microseconds, period=DAY)
    is_monotonic = abs(np.sign(np.diff(unwrapped)).sum()) == len(table) - 1
    instants = (unwrapped if is_monotonic else microseconds).astype("M8[us]")
    calendar, ticks, _ = infer_timestamp_calendar(instants, instants, None)
    return ParsedTime(calendar, ticks, formatters)


def _parse_multiple_columns(table: Table, columns: Sequence[str]) -> ParsedTime:
    if has_dates(table, columns[0]):
        return _parse_timestamps(table, columns[0], columns[1:])
    years = parse_years(table, columns[0])
    formatters = {columns[0]: years.formatter}
    if len(columns) == 2:
        parts = parse_parts(table, columns[1])
        if (
            parts.part_count
            or parts.values.max() <= 53
            or (parts.values.max() in range(54, 365) and np.ptp(years.values))
        ):
            calendar, ticks = infer_part_calendar(
                table, columns[1], years.values, parts.values, parts.part_count
            )
            return ParsedTime(
                calendar, ticks, formatters | {columns[1]: parts.formatter}, has_readable_cells=False
            )
        starts, days = (years.values - 1970).astype("M8[Y]"), parts.values
        formatters[columns[1]] = lambda fields: parts.formatter(
            {"part": fields["timestamp"].timetuple().tm_yday}
        )
    else:
        months, day_numbers = parse_parts(table, columns[1], "month"), parse_parts(table, columns[2], "day")
        check_cells(table, columns[1], months.values <= 12, "a month")
        starts, days = ((years.values - 1970) * 12 + months.values - 1).astype("M8[M]"), day_numbers.values
        formatters |= {columns[1]: months.formatter, columns[2]: day_numbers.formatter}
    midnights = starts + (days - 1).astype("m8[D]")
    check_cells(table, columns[:3][-1], midnights.astype(starts.dtype) == starts, "a valid day")
    parsed = _add_times_of_day(table, midnights, columns[3:], formatters)
    return replace(parsed, has_readable_cells=False)


def _parse_timestamps(table: Table, column: str, clock_columns: Sequence[str]) -> ParsedTime:
    """Parse a `column` of dates or timestamps, and add the time of day in `clock_columns`."""
    instants, texts = table.get_dates(column), table.get_labels(column)
    check_cells(table, column, ~np.isnat(instants), "a time")
    sample_indices = np.unique(instants, return_index=True)[1][-MAX_SAMPLE_COUNT:]
    samples = _sample_timestamps(table, texts[sample_indices].tolist(), instants[sample_indices])
    formatter = infer_formatter(samples, table.get_kind(column) == "number")
    if clock_columns:
        return _add_times_of_day(table, instants, clock_columns, {column: formatter})
    local_times, zone = instants, None
    if any("zone" in sample.spans for sample in samples):
        fixed_zones = _parse_zones(table, column)
        local_times = instants + np.array([fixed.utcoffset(None) for fixed in fixed_zones], dtype="m8[us]")
        zone = get_declared_zone(table, column) or infer_zone(instants, fixed_zones)
    calendar, ticks, diagnostics = infer_timestamp_calendar(instants, local_times, zone)
    if not any("day" in sample.spans for sample in samples):
        calendar = replace(calendar, name_unit="M")
    elif any("hour" in sample.spans and sample.get_text("hour") == "24" for sample in samples):
        calendar = replace(calendar, uses_hour_24=True)
    return ParsedTime(calendar, ticks, {column: formatter}, diagnostics=diagnostics)


def _sample_timestamps(table: Table, texts: Sequence[str], instants: Timestamps) -> list[CellSample]:
    """Locate the fields in `texts`. Spellings with no layout, such as serial dates, become ISO 8601."""
    matches = [*map(dates.match_datetime, texts)]
    if not all(matches) or all(len(text) == 5 and text.isdigit() for text in texts):
        is_daily = (instants == instants.astype("M8[D]")).all()
        matches = [
            dates.match_datetime(text)
            for text in np.datetime_as_string(instants, "D" if is_daily else "s").tolist()
        ]
    day_first_count, month_first_count = (
        sum(
            dates.parse_datetime(text, order) == instant
            for text, instant in zip(texts, instants.tolist(), strict=True)
        )
        for order in ("day_first", "month_first")
    )
    is_day_first = day_first_count > month_first_count or (
        day_first_count == month_first_count and table.parser.options.dates != "month_first"
    )
    renames = {"first": "day", "second": "month"} if is_day_first else {"first": "month", "second": "day"}
    return [CellSample.from_matches(cell_matches, renames) for cell_matches in matches]


def _parse_zones(table: Table, column: str) -> list[timezone]:
    """Return the fixed zone that each cell of `column` ends with."""
    suffixes = table.columns_by_name[column].text.str.extract(rf"(?i)\d(?: ?[AP]M)? ?{dates.ZONE}$")
    check_cells(table, column, suffixes.is_not_null().to_numpy(), "a time with a zone, unlike other rows")
    return [*map(cache(dates.parse_zone), suffixes)]


def _add_times_of_day(
    table: Table, midnights: Timestamps, columns: Sequence[str], formatters: Mapping[str, Formatter]
) -> ParsedTime:
    microseconds, clock_formatters = _parse_times_of_day(table, columns)
    instants = local_times = midnights + microseconds.astype("m8[us]")
    zone = None
    if columns and (clock := dates.TIME_OF_DAY.match(table.get_labels(columns[0])[0])) and clock["zone"]:
        fixed_zones = _parse_zones(table, columns[0])
        instants = local_times - np.array([fixed.utcoffset(None) for fixed in fixed_zones], dtype="m8[us]")
        zone = infer_zone(instants, fixed_zones)
    calendar, ticks, diagnostics = infer_timestamp_calendar(instants, local_times, zone)
    calendar = replace(calendar, uses_hour_24=bool((microseconds == DAY).any()))
    is_readable = len(columns) == 1 and table.get_kind(columns[0]) != "number"
    return ParsedTime(calendar, ticks, {**formatters, **clock_formatters}, is_readable, diagnostics)


def _parse_times_of_day(table: Table, columns: Sequence[str]) -> tuple[Ticks, dict[str, Formatter]]:
    """Return the microseconds since midnight in one column of clock times, or in one per component."""
    if len(columns) > (len(_CLOCK_FIELDS) if all(table.get_kind(c) == "number" for c in columns) else 1):
        help_text = "use a date, `date,time`, `year,quarter` or `year,month,day,hour,minute,second`"
        raise make_error("bad-time", "there are too many time columns", help=help_text, location=table.name)
    if columns and table.get_kind(columns[0]) != "number":
        texts, samples, durations = table.get_labels(columns[0]), [], {}
        for text in dict.fromkeys(texts):
            if match := dates.TIME_OF_DAY.match(text):
                with suppress(ValueError):
                    durations[text] = dates.parse_time_of_day(match.groupdict()) // timedelta(microseconds=1)
                    samples.append(CellSample.from_matches([match]))
        check_cells(table, columns[0], np.array([text in durations for text in texts]), "a time of day")
        return np.array([durations[text] for text in texts]), {columns[0]: infer_formatter(samples)}
    if len(columns) == 1 and table.get_numbers(columns[0]).max() >= 100:  # hhmm
        hours, minutes = np.divmod(parse_integers(table, columns[0], 0, 2400), 100)
        check_cells(table, columns[0], minutes < 60, "a time of day")
        format_digits = parse_parts(table, columns[0], minimum=0).formatter
        return hours * HOUR + minutes * MINUTE, {
            columns[0]: lambda fields: format_digits({"part": 100 * fields["hour"] + fields["minute"]})
        }
    microseconds, formatters = np.zeros(len(table), dtype=np.int64), {}
    for column, (field, size, maximum) in zip(columns, _CLOCK_FIELDS, strict=False):
        microseconds += size * parse_integers(table, column, 0, maximum)
        formatters[column] = parse_parts(table, column, field, minimum=0).formatter
    return microseconds, formatters
