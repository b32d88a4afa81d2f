"""Time components implied by column names. Names only resolve what the values leave ambiguous."""

import re

from fuzzydsl.tables.time.periods import get_part_count

#: The components of a time, coarsest first.
TIME_FIELDS = ("year", "part", "day", "hour", "minute", "seconds")
_FIELD_PATTERNS = {
    "year": r"(?:fiscal|financial|calendar|iso|epi)?[\W_]?year|yr|yyyy|fy|jahr|ann[ée]e|año|год",
    "day": r"day(?:[\W_]?of[\W_]?(?:month|year))?|doy|dd?|tag|jour|d[ií]a|день",
    "hour": r"hour(?:[\W_]?ending)?|hr|hh(?:mm)?|stunde|heure|час",
    "minute": r"minute|min|минута",
    "seconds": r"second|sec|секунда",
}
_TIME_WORD = re.compile(
    r"(?:^|[\W_])(?:t|ts|time|timestamp|datetime|epoch|unix|date|period|step|tick|day|week|month|quarter|year"
    r"|zeit|datum|время|дата|период)(?:$|[\W_])"
)


def get_time_field(column: str) -> str | None:
    """Return the member of `TIME_FIELDS` that `column` is named after, if any."""
    fields = (field for field, pattern in _FIELD_PATTERNS.items() if re.fullmatch(pattern, column.lower()))
    return next(fields, "part" if get_part_count(column) else None)


def has_time_name(column: str) -> bool:
    """Return whether the name `column` suggests a time."""
    return bool(_TIME_WORD.search(column.lower()) or (len(column) > 1 and get_time_field(column)))
