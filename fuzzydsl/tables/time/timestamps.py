"""The calendar of timestamps: fixed times of day on a calendar of dates, or a constant elapsed time."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fuzzydsl.diagnostics import Diagnostic, make_error
from fuzzydsl.tables.time.calendars import Calendar, Fields, Ticks, is_evenly_spaced
from fuzzydsl.tables.time.day_calendars import DayCalendar, infer_day_calendar

type Timestamps = NDArray[np.datetime64]

#: Durations in microseconds.
SECOND, MINUTE, HOUR, DAY = 10**6, 60 * 10**6, 3600 * 10**6, 86_400 * 10**6
SAMPLING_INTERVALS = np.array(
    [
        *(count * unit for unit in (SECOND, MINUTE) for count in (1, 2, 3, 5, 10, 15, 20, 30)),
        *(count * HOUR for count in (1, 2, 3, 4, 6, 8, 12, 24)),
    ]
)
#: The fraction of the sampling interval by which a logger's timestamp may be early or late.
MAX_JITTER = 0.1


@dataclass(frozen=True, eq=False)
class TimestampCalendar(Calendar):
    """Without `days`, a tick is a microsecond of UTC. With them, ticks number the local `times_of_day`."""

    zone: tzinfo | None
    #: The NumPy unit that canonical names end with.
    name_unit: Any
    days: DayCalendar | None = None
    times_of_day: tuple[int, ...] = (0,)
    #: Whether midnight is 24:00 of the previous day.
    uses_hour_24: bool = False

    @property
    def cycles(self) -> tuple[int, ...]:
        if self.days is None:
            return DAY, 7 * DAY, 364 * DAY
        return tuple(len(self.times_of_day) * cycle for cycle in (1, *self.days.cycles))

    def get_name(self, tick: int) -> str:
        return str(np.datetime_as_string(self._get_timestamp(tick), self.name_unit)).replace("T", " ")

    def get_fields(self, tick: int) -> Fields:
        timestamp = self._get_timestamp(tick).item()
        if not isinstance(timestamp, datetime):
            message = f"the period {self.get_name(tick)} is after the year 9999"
            raise make_error("bad-horizon", message, help="use a shorter horizon")
        if self.zone:
            timestamp = timestamp.replace(tzinfo=self.zone if self.days else UTC).astimezone(self.zone)
        is_hour_24 = self.uses_hour_24 and timestamp.time() == datetime.min.time()
        day = timestamp - timedelta(days=is_hour_24)
        return {
            "timestamp": timestamp,
            "year": day.year,
            "quarter": (day.month + 2) // 3,
            "month": day.month,
            "day": day.day,
            "weekday": day.weekday(),
            "hour": 24 if is_hour_24 else timestamp.hour,
            "minute": timestamp.minute,
            "seconds": timestamp.second,
            "fraction": timestamp.microsecond,
        }

    def _get_timestamp(self, tick: int) -> Any:
        if self.days is None:
            return np.datetime64(tick, "us")
        day, slot = divmod(tick, len(self.times_of_day))
        return self.days.get_date(day) + np.timedelta64(self.times_of_day[slot], "us")


def infer_timestamp_calendar(
    instants: Timestamps, local_times: Timestamps, zone: tzinfo | None
) -> tuple[TimestampCalendar, Ticks, tuple[Diagnostic, ...]]:
    """Return the calendar, ticks and diagnostics of UTC `instants`, which are `local_times` in `zone`."""
    elapsed, local = (values.astype("M8[us]").astype(np.int64) for values in (instants, local_times))
    jitter = _measure_jitter(local)
    elapsed, local = elapsed - jitter, local - jitter
    unit = next(
        name
        for name, size in (("D", DAY), ("m", MINUTE), ("s", SECOND), ("us", 1))
        if not (local % size).any()
    )
    times_of_day, slots = np.unique(local % DAY, return_inverse=True)
    distinct = np.unique(elapsed)
    is_uniform = is_evenly_spaced(distinct)
    # Steps of several hours keep their local times across a daylight-saving change, unless the data differ.
    is_local = zone and is_evenly_spaced(local) and len(times_of_day) < min(24, len(distinct))
    if len(times_of_day) == 1 or not is_uniform or is_local:
        dates, date_indices = np.unique(local // DAY, return_inverse=True)
        days = infer_day_calendar(dates.astype("M8[D]"))
        ticks = days.ticks[date_indices] * len(times_of_day) + slots
        is_repeated = len(distinct) >= 2 * len(times_of_day) and is_evenly_spaced(np.unique(ticks))
        if len(times_of_day) == 1 or (is_repeated and len(np.unique(ticks)) == len(distinct)):
            return TimestampCalendar(zone, unit, days, tuple(times_of_day.tolist())), ticks, days.diagnostics
    return TimestampCalendar(zone, unit), elapsed, ()


def _measure_jitter(microseconds: Ticks) -> Ticks:
    """Return each timestamp's small deviation from a sampling grid, or zeros if there is no such grid."""
    distinct = np.unique(microseconds)
    if not is_evenly_spaced(distinct):
        step = np.median(np.diff(distinct))
        interval = SAMPLING_INTERVALS[np.abs(np.log(SAMPLING_INTERVALS / step)).argmin()]
        jitter: Ticks = (microseconds + interval // 2) % interval - interval // 2
        is_injective = len(np.unique(microseconds - jitter)) == len(distinct)
        if np.ptp(jitter) and np.abs(jitter).max() <= MAX_JITTER * interval and is_injective:
            return jitter
    return np.zeros_like(microseconds)
