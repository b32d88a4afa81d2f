"""Calendars map integer ticks to periods. Consecutive periods are a constant number of ticks apart."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fuzzydsl.diagnostics import Diagnostic, make_error
from fuzzydsl.names import format_label
from fuzzydsl.tables.table import Table

type Ticks = NDArray[np.int64]
#: The components of one period by name, such as `year` and `part`.
type Fields = Mapping[str, Any]
#: Returns one time column's cell for a period.
type Formatter = Callable[[Fields], Any]


class Calendar(ABC):
    """A mapping from integer ticks to named periods."""

    @property
    @abstractmethod
    def cycles(self) -> tuple[int, ...] | None:
        """The lengths in ticks of possible seasonal cycles, shortest first, or None if they are unknown."""

    @abstractmethod
    def get_name(self, tick: int) -> str:
        """Return the canonical name of the period at `tick`, which is independent of the input's spelling."""

    @abstractmethod
    def get_fields(self, tick: int) -> Fields:
        """Return the components of the period at `tick`."""


@dataclass(frozen=True, eq=False)
class ParsedTime:
    """The tick of each row in table order, and a formatter for each time column."""

    calendar: Calendar
    ticks: Ticks
    formatters: Mapping[str, Formatter]
    #: Whether the cells, joined by spaces, identify a period to a reader. `2023 21` does not.
    has_readable_cells: bool = True
    diagnostics: tuple[Diagnostic, ...] = ()

    def format_cells(self, tick: int) -> tuple[Any, ...]:
        """Return the period at `tick` as the time columns spell it."""
        fields = self.calendar.get_fields(tick)
        return tuple(formatter(fields) for formatter in self.formatters.values())

    def format_label(self, tick: int) -> str:
        """Return the period at `tick` as one string, in the input's spelling if that is readable."""
        if self.has_readable_cells:
            return " ".join(map(format_label, self.format_cells(tick)))
        return self.calendar.get_name(tick)


@dataclass(frozen=True)
class NumberCalendar(Calendar):
    """Plain numbers, such as years or a counter."""

    ticks_per_unit: int = 1
    is_years: bool = False

    @property
    def cycles(self) -> tuple[int, ...] | None:
        return (self.ticks_per_unit,) if self.is_years else None

    def get_name(self, tick: int) -> str:
        return format_label(self.get_fields(tick)["number"])

    def get_fields(self, tick: int) -> Fields:
        return {"number": tick if self.ticks_per_unit == 1 else round(tick / self.ticks_per_unit, 4)}


@dataclass(frozen=True)
class YearPartCalendar(Calendar):
    """Years of `part_count` parts, numbered from 1. A fiscal year may start at a later `first_part`."""

    part_count: int
    first_part: int = 1

    @property
    def cycles(self) -> tuple[int, ...]:
        return (self.part_count,)

    def get_name(self, tick: int) -> str:
        patterns = {1: "{year}", 2: "{year}H{part}", 4: "{year}Q{part}", 12: "{year}-{part:02}"}
        return patterns.get(self.part_count, "{year}:{part:02}").format_map(self.get_fields(tick))

    def get_fields(self, tick: int) -> Fields:
        return {"year": tick // self.part_count, "part": (tick + self.first_part - 1) % self.part_count + 1}

    def compute_ticks(self, years: Ticks, parts: Ticks) -> Ticks:
        """Return the tick of each of `years` and the corresponding element of `parts`."""
        return years * self.part_count + (parts - self.first_part) % self.part_count


@dataclass(frozen=True)
class WeekCalendar(Calendar):
    """Years of 52 or 53 weeks. A week belongs to the year of its fourth day.

    That day is Thursday in ISO 8601, and Wednesday in epidemiological weeks, which start on Sunday.
    """

    starts_on_sunday: bool = False

    @property
    def cycles(self) -> tuple[int, ...]:
        return (52,)

    def get_name(self, tick: int) -> str:
        return "{year}-W{part:02}".format_map(self.get_fields(tick))

    def get_fields(self, tick: int) -> Fields:
        fourth_day = date.fromordinal(7 * tick + 4 - self.starts_on_sunday).timetuple()
        return {"year": fourth_day.tm_year, "part": (fourth_day.tm_yday - 1) // 7 + 1}

    def compute_ticks(self, years: Ticks, weeks: Ticks | int) -> Ticks:
        """Return the tick of each of `years` and the corresponding element of `weeks`."""
        # 4 January is always in week 1, and ordinal 1 is a Monday.
        january_4 = (years - 1970).astype("M8[Y]").astype("M8[D]").astype(np.int64) + date(
            1970, 1, 4
        ).toordinal()
        return (january_4 - 1 + self.starts_on_sunday) // 7 + weeks - 1


def is_evenly_spaced(ticks: NDArray[Any]) -> bool:
    """Return whether the sorted `ticks` are distinct and have a constant step."""
    steps = np.diff(np.sort(ticks))
    return bool((steps == steps[:1]).all() and steps.all())


def check_cells(table: Table, column: str, is_valid: NDArray[np.bool_], expected: str) -> None:
    """Raise `bad-time` at the first cell of `column` in `table` where `is_valid` is false.

    `expected` describes a valid cell, as in "a year".
    """
    if not is_valid.all():
        row_index = int(is_valid.argmin())
        message = f"`{str(table.get_labels(column)[row_index])[:40]}` is not {expected}"
        help_text = "correct it, or check the order of the time columns, as in `--time year,quarter`"
        raise make_error(
            "bad-time", message, help=help_text, location=table.format_location(row_index, column)
        )
