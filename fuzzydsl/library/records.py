"""The records that a library stores."""

import json
import sqlite3
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple, Protocol, Self

from fuzzydsl.serialisation import to_json_object
from fuzzydsl.system import System


@dataclass(frozen=True)
class SavedModel:
    """The metadata of one model version. Reading it parses no rules, and so requires no plugins."""

    name: str
    version: int
    saved: datetime
    note: str
    outputs: tuple[str, ...]
    #: The columns that the model reads.
    factors: tuple[str, ...]
    rule_count: int
    error: float | None

    @classmethod
    def from_row(cls, row: sqlite3.Row) -> Self:
        """Build the record from a `row` of the `models` table."""
        outputs, factors = (tuple(json.loads(row[key])) for key in ("outputs", "factors"))
        saved = datetime.fromisoformat(row["saved"])
        return cls(
            row["name"], row["version"], saved, row["note"], outputs, factors, row["rule_count"], row["error"]
        )

    @property
    def reference(self) -> str:
        """The identifier of this version, as `NAME@VERSION`."""
        return f"{self.name}@{self.version}"

    def as_json(self) -> dict[str, Any]:
        """Return the record as a strict JSON object."""
        return to_json_object(vars(self) | {"saved": self.saved.isoformat()})


class StorableForecast(Protocol):
    """The attributes of a `fuzzydsl.forecast` result that a library stores."""

    @property
    def system(self) -> System: ...
    @property
    def target(self) -> str: ...
    @property
    def level(self) -> float: ...
    @property
    def assumed(self) -> Mapping[str, list[Any]]: ...
    @property
    def steps(self) -> Sequence[tuple[str, float, float, float]]: ...


class SavedForecastStep(NamedTuple):
    """The point forecast and interval bounds of one period."""

    period: str
    value: float | None
    lower: float | None
    upper: float | None


@dataclass(frozen=True)
class SavedForecast:
    """A stored forecast, with the model version and assumptions that produced it."""

    number: int
    #: The version that produced it, as NAME@VERSION.
    model: str
    saved: datetime
    note: str
    target: str
    #: The nominal coverage of the intervals.
    level: float
    steps: tuple[SavedForecastStep, ...]
    #: The assumed future values of other columns.
    assumed: dict[str, list[Any]]

    @classmethod
    def from_rows(cls, row: sqlite3.Row, steps: list[sqlite3.Row]) -> Self:
        """Build the record from a `row` of the `forecasts` table and its rows in `steps`."""
        return cls(
            row["number"],
            f"{row['name']}@{row['version']}",
            datetime.fromisoformat(row["saved"]),
            row["note"],
            row["target"],
            row["level"],
            tuple(SavedForecastStep(*(step[key] for key in SavedForecastStep._fields)) for step in steps),
            json.loads(row["assumed"]),
        )

    def columns(self) -> dict[str, Any]:
        """Return the forecast and its assumptions as table columns."""
        names = ("period", self.target, f"{self.target}_lower", f"{self.target}_upper")
        forecast_columns = dict(zip(names, map(list, zip(*self.steps, strict=True)), strict=True))
        return forecast_columns | {
            name: values for name, values in self.assumed.items() if name not in forecast_columns
        }

    def as_json(self) -> dict[str, Any]:
        """Return the record as a strict JSON object."""
        return to_json_object(vars(self) | {"saved": self.saved.isoformat()})
