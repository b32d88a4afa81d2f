"""Finding the time zone of a column, so that later periods follow its daylight-saving changes."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
from numpy.typing import NDArray

from fuzzydsl.tables.table import Table


def get_declared_zone(table: Table, column: str) -> tzinfo | None:
    """Return the zone in the data type of `column`, which frames and Parquet files have."""
    data = table.columns_by_name[column].data
    if name := getattr(data.dtype, "time_zone", None):
        return ZoneInfo(name) if name[0].isalpha() else None
    zone = getattr(data[0], "tzinfo", None)
    return None if isinstance(zone, timezone) else zone


def infer_zone(instants: NDArray[np.datetime64], fixed_zones: Sequence[timezone]) -> tzinfo:
    """Return a zone that has the offset of `fixed_zones` at each of the UTC `instants`.

    A constant offset stays fixed. Otherwise the result is an IANA zone with the rules that most matching
    zones have in the following year, or the last offset if no zone matches.
    """
    order = np.argsort(instants)
    last_zone = fixed_zones[order[-1]]
    changes = np.flatnonzero(np.diff([fixed_zones[row].utcoffset(None).total_seconds() for row in order]))
    if not len(changes):
        return last_zone
    rows = order[np.concatenate([changes, changes + 1, [0, -1]])]
    observations = [(instants[row].item().replace(tzinfo=UTC), fixed_zones[row]) for row in rows]
    future = [observations[-1][0] + timedelta(hours=25 * day) for day in range(360)]
    zones_by_offsets = defaultdict[tuple[timedelta | None, ...], list[tzinfo]](list)
    for zone in map(ZoneInfo, sorted(available_timezones())):
        if all(_matches_zone(instant.astimezone(zone), fixed) for instant, fixed in observations):
            zones_by_offsets[tuple(instant.astimezone(zone).utcoffset() for instant in future)].append(zone)
    return max(zones_by_offsets.values(), key=len, default=[last_zone])[0]


def _matches_zone(local: datetime, fixed: timezone) -> bool:
    name = fixed.tzname(None)
    is_abbreviation = name.isalpha() and name not in ("Z", "UTC")
    return local.utcoffset() == fixed.utcoffset(None) and (not is_abbreviation or local.tzname() == name)
