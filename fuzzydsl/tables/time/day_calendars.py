"""Inferring the calendar of a series of dates: every day, business days, or fixed days of each month."""

import warnings
from collections import Counter
from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
lazy import holidays

from fuzzydsl.diagnostics import Diagnostic
from fuzzydsl.names import format_count
from fuzzydsl.tables.time.calendars import Ticks, is_evenly_spaced

type Dates = NDArray[np.datetime64]

#: Absent business days are holidays up to these limits, and missing periods beyond them.
MAX_HOLIDAY_RUN, MAX_HOLIDAY_FRACTION = 7, 0.15
#: Absent days are compared with the holidays of these countries and of every exchange in `holidays`.
HOLIDAY_COUNTRIES = ("US", "DE", "FR", "IT", "ES", "RU")
#: A holiday may move the first or last business day of a month by this many days.
MAX_HOLIDAY_SHIFT = 4
DAY = np.timedelta64(1, "D")


class DayCalendar(NamedTuple):
    """A numbering of dates, and the tick of each date that it was inferred from."""

    ticks: Ticks
    get_date: Callable[[int], Any]
    cycles: tuple[int, ...]
    diagnostics: tuple[Diagnostic, ...] = ()


def infer_day_calendar(dates: Dates) -> DayCalendar:
    """Return the calendar of the sorted, distinct `dates`. The default numbers every day."""
    daily = DayCalendar(dates.astype(np.int64), lambda tick: np.datetime64(tick, "D"), (7, 364))
    months = dates.astype("M8[M]")
    day_indices = (dates - months).astype(np.int64)
    for index in (30, int(day_indices.max())):
        if (_get_day_of_month(index, months) == dates).all():
            return _make_monthly_calendar(months, partial(_get_day_of_month, index))
    if is_evenly_spaced(daily.ticks):
        return daily
    return (
        _infer_monthly_weekdays(dates, months)
        or _infer_days_of_month(dates, months, day_indices)
        or _infer_business_days(dates)
        or daily
    )


def _get_day_of_month(index: Any, months: Any) -> Any:
    """Return the day at the zero-based `index` in each of `months`, or the last day of a shorter month."""
    return np.minimum(months.astype("M8[D]") + index * DAY, (months + np.timedelta64(1, "M")) - DAY)


def _make_monthly_calendar(months: Dates, get_dates: Callable[[Any], Any]) -> DayCalendar:
    return DayCalendar(months.astype(np.int64), lambda tick: get_dates(np.datetime64(tick, "M")), (12,))


def _infer_monthly_weekdays(dates: Dates, months: Dates) -> DayCalendar | None:
    """Match the first or last business day of each month, or a weekday such as its third Friday."""
    if len(np.unique(months)) < len(months):
        return None
    weekmask = np.arange(7) == dates[0].item().weekday()

    def roll_to_weekday(index: int, direction: Any, mask: Any, month: Any) -> Any:
        return np.busday_offset(_get_day_of_month(index, month), 0, direction, mask)

    rules = [
        partial(roll_to_weekday, 30, "backward", "1111100"),
        partial(roll_to_weekday, 0, "forward", "1111100"),
    ]
    weekday_rules = [partial(roll_to_weekday, index, "forward", weekmask) for index in (0, 7, 14, 21)]
    for rule in (*rules, *weekday_rules, partial(roll_to_weekday, 30, "backward", weekmask)):
        if (rule(months) == dates).all():
            return _make_monthly_calendar(months, rule)
    for rule in rules:
        shifts = np.abs(rule(months) - dates).astype(np.int64)
        if shifts.max() <= MAX_HOLIDAY_SHIFT and np.median(shifts) == 0:
            return _make_monthly_calendar(months, rule)
    return None


def _infer_days_of_month(dates: Dates, months: Dates, day_indices: Ticks) -> DayCalendar | None:
    """Match two or three fixed days of each month, such as the 15th and the last."""
    indices, slots = np.unique(
        np.where(_get_day_of_month(30, months) == dates, 30, day_indices), return_inverse=True
    )
    days_per_month = len(indices)
    ticks = months.astype(np.int64) * days_per_month + slots
    if days_per_month > 3 or len(dates) < 2 * days_per_month or not is_evenly_spaced(ticks):
        return None
    return DayCalendar(
        ticks,
        lambda tick: _get_day_of_month(
            indices[tick % days_per_month], np.datetime64(tick // days_per_month, "M")
        ),
        (12 * days_per_month,),
    )


def _infer_business_days(dates: Dates) -> DayCalendar | None:
    """Match a working week, such as Monday to Friday or Sunday to Thursday, with a few holidays."""
    weekmask = np.bincount((dates.astype(np.int64) + 3) % 7, minlength=7) > 0
    is_short = dates[-1] - dates[0] < 14 * DAY
    if is_short and not weekmask[5:].any():
        weekmask[:5] = True
    elif is_short or not 1 < weekmask.sum() < 7:
        return None
    all_days = np.arange(dates[0], dates[-1] + DAY, DAY)
    workdays = all_days[np.is_busday(all_days, weekmask)]
    absent = np.setdiff1d(workdays, dates)
    offsets = np.searchsorted(workdays, dates)
    if len(workdays) == len(all_days) or np.median(np.diff(offsets)) > 1:
        return None
    diagnostics, codes = tuple[Diagnostic, ...](), list[str]()
    if len(absent):
        codes = _match_holiday_calendars(workdays, absent)
        is_sparse = np.diff(offsets).max() <= MAX_HOLIDAY_RUN + 1
        if codes or (is_sparse and len(absent) <= max(MAX_HOLIDAY_FRACTION * len(workdays), 1)):
            offsets, diagnostics = np.arange(len(dates)), (_describe_holidays(absent, bool(codes)),)
    numbered_days = dates if diagnostics else workdays

    @cache
    def make_calendar(year_count: int) -> np.busdaycalendar:
        last_year = dates[-1].item().year
        years = range(last_year, min(last_year + year_count, 9999))
        return np.busdaycalendar(weekmask, _predict_holidays(codes, dates, absent, years))

    def get_date(tick: int) -> Any:
        if (offset := tick - len(numbered_days) + 1) <= 0:
            return numbered_days[tick]
        return np.busday_offset(numbered_days[-1], offset, busdaycal=make_calendar(2 if offset < 40 else 100))

    return DayCalendar(offsets.astype(np.int64), get_date, (int(weekmask.sum()),), diagnostics)


def _list_holidays(code: str, years: range) -> Dates:
    with warnings.catch_warnings(action="ignore"):  # Some calendars warn about years that they do not cover.
        return np.array(sorted(getattr(holidays, code)(years=years)), dtype="M8[D]")


def _match_holiday_calendars(workdays: Dates, absent: Dates) -> list[str]:
    """Return the codes of the calendars whose holidays among `workdays` are exactly the `absent` days."""
    years = range(workdays[0].item().year, workdays[-1].item().year + 1)
    return [
        code
        for code in (*holidays.list_supported_financial(include_aliases=False), *HOLIDAY_COUNTRIES)
        if np.array_equal(np.intersect1d(_list_holidays(code, years), workdays), absent)
    ]


def _predict_holidays(codes: list[str], dates: Dates, absent: Dates, years: range) -> list[Any]:
    """Return the holidays in `years` that are later than `dates` and that most calendars in `codes` share.

    Without `codes`, they are the days of the year that are in `absent` twice and never in `dates`.
    """
    if codes:
        counts = Counter(day for code in codes for day in _list_holidays(code, years).tolist())
        predicted = {day for day, count in counts.items() if count > len(codes) / 2}
    else:
        present = {(day.month, day.day) for day in dates.tolist()} | {(2, 29)}
        month_days = [(day.month, day.day) for day in absent.tolist()]
        predicted = {
            day.replace(year=year)
            for day, key in zip(absent.tolist(), month_days, strict=True)
            if key not in present and month_days.count(key) > 1
            for year in years
        }
    return [day for day in predicted if day > dates[-1].item()]


def _describe_holidays(absent: Dates, is_known_calendar: bool) -> Diagnostic:
    examples = ", ".join(map(str, absent[:3])) + ", ..." * (len(absent) > 3)
    message = f"holidays were assumed on {format_count(len(absent), 'business day')} with no row: {examples}"
    if is_known_calendar:
        return Diagnostic("holidays", message, severity="note")
    help_text = "if data are missing on such a day, add a row with its date and empty cells"
    return Diagnostic("holidays", message, help=help_text, severity="warning")
