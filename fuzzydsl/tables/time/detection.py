"""Finding a table's time columns by their values."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from fuzzydsl.arrays import Array
from fuzzydsl.diagnostics import FuzzyDSLError
from fuzzydsl.tables import dates
from fuzzydsl.tables.reading import as_table
from fuzzydsl.tables.table import Table
from fuzzydsl.tables.time.calendars import ParsedTime, is_evenly_spaced
from fuzzydsl.tables.time.column_names import TIME_FIELDS, get_time_field, has_time_name
from fuzzydsl.tables.time.parsing import DATE_RANGE, get_unix_scale, has_dates, parse_time
from fuzzydsl.tables.time.periods import match_periods, parse_dotted_periods
from fuzzydsl.tables.time.timestamps import DAY, MAX_JITTER, SAMPLING_INTERVALS, SECOND

YEAR_RANGE = (1600, 2200)
#: Numbers are taken for a time by their spacing only if there are this many distinct values.
MIN_DISTINCT_COUNT = 4
PROBE_COUNT = 20


def detect_time_columns(table: Table, excluded: Collection[str] = ()) -> list[str]:
    """Return the columns of `table` that hold the time, or [] if there are none.

    The priority is the first evenly spaced candidate, then the first without duplicates, and then the first.
    Numeric columns in `excluded` are candidates only if their name also suggests a time.
    """
    columns = [
        column
        for column in table.columns
        if table.get_kind(column) != "empty"
        and (column not in excluded or table.get_kind(column) != "number" or get_time_field(column) == "year")
    ]
    candidates = [*_list_candidates(table, columns)]
    if len(candidates) < 2:
        return candidates[0] if candidates else []
    unique_candidates = []
    for candidate in candidates:
        if parsed := try_parse_time(table, candidate):
            if is_evenly_spaced(parsed.ticks):
                return candidate
            if _is_unique(parsed):
                unique_candidates.append(candidate)
    return (unique_candidates or candidates)[0]


def find_decreasing_column(table: Table, excluded: Collection[str] = ()) -> str | None:
    """Return a column of `table`, not in `excluded`, that decreases steadily and may be time.

    Examples are a counter and labels such as "week 12".
    """
    for column in table.columns:
        values = np.empty(0) if column in excluded else _get_ordinals(table, column)
        if len(values) < MIN_DISTINCT_COUNT or not np.ptp(values):
            continue
        steps = np.diff(values)
        # A counter that restarts, such as the week of the year, has a few large positive steps.
        is_countdown = np.median(steps) < 0 and np.isclose(steps, np.median(steps), atol=0).mean() > 0.7
        is_years = YEAR_RANGE[0] <= values.min() <= values.max() < YEAR_RANGE[1]
        is_in_range = (is_years or get_unix_scale(values)) and not (values % 1).any()
        is_plausible = is_in_range or has_time_name(column) or table.get_kind(column) == "text"
        if is_countdown or (is_plausible and (steps <= 0).all()):
            return column
    return None


def add_index_columns(table: Table, time_columns: Collection[str] = ()) -> Table:
    """Return `table` with its pandas index as columns, if the index is a time or is in `time_columns`."""
    index: Any = getattr(table.source and table.source.native, "index", None)
    if table.source is None or not hasattr(index, "to_frame") or not len(table):
        return table
    index = index if table.source.row_indices is None else index[table.source.row_indices]
    names = [
        str(name or ("index" if index.nlevels == 1 else f"level_{i}")) for i, name in enumerate(index.names)
    ]
    levels = as_table(index.to_frame(index=False, name=names if index.nlevels > 1 else names[0]))
    # The labels that remain in an unnamed integer index after filtering rows may resemble years.
    is_row_labels = index.name is None and index.dtype.kind == "i" and index.max() < YEAR_RANGE[0] + 200
    if is_row_labels or not (any(map(levels.find_column, time_columns)) or detect_time_columns(levels)):
        return table
    return table.append_columns(
        {name: levels.columns_by_name[name].data for name in names if not table.find_column(name)}
    )


def try_parse_time(table: Table, columns: Sequence[str]) -> ParsedTime | None:
    """Return the result of `parse_time`, or None if `columns` of `table` are not a valid time."""
    with suppress(FuzzyDSLError):
        return parse_time(table, columns)
    return None


def _is_unique(parsed: ParsedTime) -> bool:
    return len(np.unique(parsed.ticks)) == len(parsed.ticks)


def _list_candidates(table: Table, columns: Sequence[str]) -> Iterator[list[str]]:
    """Yield the groups of `columns` that may be the time: dates first, then years, then times of day."""
    time_of_day_columns = [
        c
        for c in columns
        if table.get_kind(c) != "number" and all(map(dates.TIME_OF_DAY.match, _sample_texts(table, c)))
    ]
    columns_by_field = {field: [c for c in columns if get_time_field(c) == field] for field in TIME_FIELDS}
    clock_columns = time_of_day_columns[:1] or _take_leading(
        [columns_by_field[field] for field in TIME_FIELDS[3:]]
    )
    years = [column for column in columns if _has_years(table, column)]
    for column in columns:
        if (
            clock_columns
            and has_dates(table, column)
            and table.columns_by_name[column].text.n_unique() < len(table)
        ):
            yield [column, *clock_columns]
        if column not in years and _has_complete_times(table, column):
            yield [column]
    for year in years:
        if table.columns_by_name[year].text.n_unique() < len(table):
            other_columns = [column for column in columns if column not in years]
            yield from _list_year_groups(table, year, other_columns, columns_by_field, clock_columns)
        if (
            get_time_field(year) == "year"
            or table.get_kind(year) != "number"
            or _has_year_spacing(table, year)
        ):
            yield [year]
    if (
        time_of_day_columns
        and table.columns_by_name[time_of_day_columns[0]].text.n_unique() == len(table)
        and (parsed := try_parse_time(table, time_of_day_columns[:1]))
        and is_evenly_spaced(parsed.ticks)
    ):
        yield time_of_day_columns[:1]


def _list_year_groups(
    table: Table,
    year: str,
    other_columns: Sequence[str],
    columns_by_field: dict[str, list[str]],
    clock_columns: list[str],
) -> Iterator[list[str]]:
    """Yield `year` with the columns that subdivide it, by their names and then by their values."""
    for part in reversed(columns_by_field["part"]):
        if columns_by_field["day"]:
            yield [year, part, columns_by_field["day"][0], *clock_columns]
        if get_time_field(year) == "year" or try_parse_time(table, [year, part]):
            yield [year, part]
    parts = [column for column in other_columns if _has_small_integers(table, column)]
    groups = [[year, part] for part in parts]
    groups += [
        [year, *parts[start : start + size]] for size in (2, 3) for start in range(len(parts) - size + 1)
    ]
    # A constant such as 2000 beside a counter is not a year, unless its name indicates one.
    is_year = get_time_field(year) == "year" or table.columns_by_name[year].text.n_unique() > 1
    for group in groups:
        is_plausible = is_year or len(group) > 2 or table.get_kind(group[1]) != "number"
        if is_plausible and (parsed := try_parse_time(table, group)) and is_evenly_spaced(parsed.ticks):
            yield group
            return


def _take_leading(groups: Sequence[list[str]]) -> list[str]:
    """Return the first column of each of `groups`, up to the first empty group."""
    return [group[0] for group in groups[: [*groups, []].index([])]]


def _sample_texts(table: Table, column: str) -> list[str]:
    """Return the first non-empty cells of `column`."""
    return table.columns_by_name[column].take(
        np.arange(min(len(table), PROBE_COUNT))
    ).text.drop_nulls().to_list() or [""]


def _get_finite_numbers(table: Table, column: str) -> Array:
    values = table.columns_by_name[column].parsed_numbers.values
    return values[np.isfinite(values)]


def _has_small_integers(table: Table, column: str) -> bool:
    """Return whether `column` may number the parts of a year, with digits or with a few labels."""
    if table.get_kind(column) != "number":
        return table.columns_by_name[column].text.n_unique() <= 53
    values = _get_finite_numbers(table, column)
    return bool(len(values) and values.min() >= 0 and values.max() <= 366 and not (values % 1).any())


def _has_years(table: Table, column: str) -> bool:
    if table.get_kind(column) != "number":
        matches = match_periods(_sample_texts(table, column))
        return bool(matches and not {"part", "roman"} & set(matches[0].re.groupindex))
    values = _get_finite_numbers(table, column)
    is_in_range = len(values) > 0 and YEAR_RANGE[0] <= values.min() <= values.max() < YEAR_RANGE[1]
    is_named = get_time_field(column) == "year" and len(values) > 0 and values.max() < 10_000
    return bool(is_in_range or is_named)


def _has_year_spacing(table: Table, column: str) -> bool:
    """Return whether most steps are one usual interval between years, and all are equally frequent."""
    years, counts = np.unique(_get_finite_numbers(table, column), return_counts=True)
    if len(years) < MIN_DISTINCT_COUNT or np.ptp(counts[1:-1]):
        return False
    if (dotted := parse_dotted_periods(column, years)) and is_evenly_spaced(dotted.ticks):
        return True
    steps = np.diff(years)
    step_fractions = [
        np.isclose(steps, step, atol=0.011).mean() for step in (1 / 12, 0.25, 0.5, 1, 2, 3, 4, 5, 10)
    ]
    return bool(max(step_fractions) >= 0.75)


def _has_complete_times(table: Table, column: str) -> bool:
    """Return whether each cell of `column` identifies a period without other columns."""
    if table.get_kind(column) != "number":
        texts = _sample_texts(table, column)
        return (
            table.get_kind(column) == "date"
            or bool(match_periods(texts))
            or all(map(DATE_RANGE.fullmatch, texts))
        )
    values = np.unique(_get_finite_numbers(table, column))
    if len(values) < 2 or values[0] < 10_000:
        return False
    if scale := get_unix_scale(values):
        step = np.median(np.diff(values)) / scale * SECOND
        intervals = [
            *SAMPLING_INTERVALS,
            *(DAY * n for n in (7, 14, 30.5, 91.5, 365)),
            *(SECOND / n for n in (2, 4, 5, 10, 20, 50, 100, 1000)),
        ]
        is_regular = (np.abs(np.diff(values) / scale * SECOND - step) <= MAX_JITTER * step).mean() > 0.6
        is_sampled = is_regular and np.isclose(step, intervals, rtol=0.02).any()
        if has_time_name(column) or (is_sampled and len(values) >= MIN_DISTINCT_COUNT):
            return True
    if has_dates(table, column) and (values[0] > 10**7 or has_time_name(column)):
        return True
    # Amounts of five or six digits can resemble yyyyq, yyyymm or yyyyww, but are not evenly spaced as such.
    is_compact = not (values % 1).any() and (
        18_000 <= values[0] <= values[-1] < 22_000 or 180_000 <= values[0] <= values[-1] < 220_000
    )
    if is_compact and (
        has_dates(table, column) or match_periods(table.columns_by_name[column].text.drop_nulls().to_list())
    ):
        parsed = try_parse_time(table, [column])
        return bool(parsed and (np.diff(np.unique(parsed.ticks)) <= 3).mean() >= 0.75)
    return False


def _get_ordinals(table: Table, column: str) -> Array:
    """Return the numbers in `column`, or the number, month or weekday that each of its labels contains."""
    if table.get_kind(column) == "number":
        return _get_finite_numbers(table, column)
    weekdays = {name[:length]: i for i, name in enumerate(dates.WEEKDAY_NAMES) for length in (3, None)}
    numbers_by_name, ordinals = dates.MONTH_NUMBERS | weekdays, list[float]()
    for text in table.columns_by_name[column].text.drop_nulls().head(1000):
        digits = re.findall(r"\d{1,9}", text)[:6]
        if not digits and text.lower() not in numbers_by_name:
            return np.empty(0)
        ordinals.append(
            float("".join(d.zfill(2) for d in digits)) if digits else numbers_by_name[text.lower()]
        )
    return np.array(ordinals)
