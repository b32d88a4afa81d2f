"""Conversion between the typed values of a sheet and cells of delimited text.

A sheet is stored as the cells of a CSV file, so that one reader interprets both. Text that would parse as
another type is quoted, which makes the conversion reversible.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

import polars as pl

from fuzzydsl.tables import cell_syntax

TYPE_PATTERNS = {
    "padded": r"0[0-9]+",
    "number": r"-?[0-9]+(?:\.[0-9]+)?(?:e[+-]?[0-9]+)?",
    "percent": r"-?[0-9]+(?:\.[0-9]+)?%",
    "boolean": r"true|false",
    "date": r"[0-9]{4}-[0-9]{2}-[0-9]{2}",
    "datetime": r"[0-9]{4}-[0-9]{2}-[0-9]{2} [0-9]{2}:[0-9]{2}:[0-9]{2}(?:\.[0-9]+)?",
    "clock": r"-?[0-9]{2,9}:[0-5][0-9]:[0-5][0-9](?:\.[0-9]+)?",
}
TYPED_CELL = re.compile("|".join(f"(?P<{name}>{pattern})" for name, pattern in TYPE_PATTERNS.items()))


class FormattedNumber(NamedTuple):
    """A number with the spreadsheet format code that displays it."""

    value: float
    number_format: str


def format_cells(values: Sequence[Any], decimal_mark: str) -> pl.Series:
    """Return one column of sheet `values` as CSV cells, with null for None."""
    numbers = pl.Series([value if type(value) is float else None for value in values], dtype=pl.Float64)
    cells = cell_syntax.quote_cells(cell_syntax.format_numbers(numbers, decimal_mark), ",")
    if cells.count() + values.count(None) == len(values):
        return cells
    texts = pl.Series([value if type(value) is str else None for value in values], dtype=pl.String)
    needs_quotes = texts.str.contains(f"^(?:{TYPED_CELL.pattern})$").fill_null(False)
    cells = cells.fill_null(('"' + texts + '"').zip_with(needs_quotes, cell_syntax.quote_cells(texts, ",")))
    if not (types := set(map(type, values)) - {float, str, type(None)}):
        return cells
    has_times = datetime in types
    other_texts = [
        _format_value(value, decimal_mark, has_times) if type(value) in types else None for value in values
    ]
    return cells.fill_null(cell_syntax.quote_cells(pl.Series(other_texts, dtype=pl.String), ","))


def _format_value(value: Any, decimal_mark: str, has_times: bool) -> str:
    match value:
        case datetime() | time():
            return str(value).rstrip("0") if value.microsecond else str(value)
        case date():
            return f"{value} 00:00:00" if has_times else value.isoformat()
        case timedelta():
            return format_duration(value // timedelta(microseconds=1) * 1000)
        case FormattedNumber(number, "0%"):
            # Decimal arithmetic, because 0.07 * 100 is 7.000000000000001 in floating point.
            return f"{Decimal(repr(number)).scaleb(2).normalize():f}%".replace(".", decimal_mark)
        case FormattedNumber(number, zeros):
            return f"{int(number):0{len(zeros)}}"
        case int():
            return str(value).lower()
        case _:  # An error value, such as #DIV/0!.
            return value.value


def format_duration(nanoseconds: int) -> str:
    """Return a duration as hours, minutes and seconds, such as `36:00:00` or `-00:00:01.5`."""
    seconds, fraction = divmod(abs(nanoseconds), 10**9)
    text = f"{'-' * (nanoseconds < 0)}{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    return f"{text}.{fraction:09}".rstrip("0") if fraction else text


def parse_cell(cell: str | None, decimal_mark: str = ".", is_duration: bool = False) -> Any:
    """Return the sheet value that `format_cells` converted to `cell`.

    `is_duration` selects a duration instead of a time of day for a cell such as `06:00:00`.
    """
    if not cell:
        return None
    if cell.startswith('"'):
        text = cell[1:-1].replace('""', '"')
        if decimal_mark != "," or "," not in text or not TYPED_CELL.fullmatch(text.replace(",", ".")):
            return text
        cell = text.replace(",", ".")
    match = TYPED_CELL.fullmatch(cell)
    with suppress(ValueError):  # An edited cell can hold an invalid date.
        match match and match.lastgroup:
            case "number":
                return float(cell)
            case "padded":
                return FormattedNumber(float(cell), "0" * len(cell))
            case "percent":
                decimal_count = min(len(cell[:-1].partition(".")[2]), 2)
                return FormattedNumber(float(f"{cell[:-1]}e-2"), f"{0:.{decimal_count}f}%")
            case "boolean":
                return cell == "true"
            case "date":
                return date.fromisoformat(cell)
            case "datetime":
                return datetime.fromisoformat(cell)
            case "clock":
                hours, minutes, seconds = map(float, cell.removeprefix("-").split(":"))
                duration = timedelta(hours=hours, minutes=minutes, seconds=seconds)
                if cell.startswith("-"):
                    return -duration
                return duration if is_duration or duration.days else time.fromisoformat(cell)
    return cell
