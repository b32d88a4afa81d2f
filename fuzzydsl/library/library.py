"""The `Library` class, which saves and loads models and forecasts."""

import json
import os
import re
import sqlite3
from datetime import UTC, datetime
from pathlib import Path

from fuzzydsl.diagnostics import make_error
from fuzzydsl.files import StrPath
from fuzzydsl.library.records import SavedForecast, SavedModel, StorableForecast
from fuzzydsl.library.storage import open_transaction
from fuzzydsl.loading import parse
from fuzzydsl.names import NameIndex, format_count, format_name_list
from fuzzydsl.plugins.registry import Registry
from fuzzydsl.system import System

DEFAULT_FILENAME = "fuzzydsl-library.sqlite"
MAX_NAME_LENGTH = 100
#: Matches a name that is empty, or could be parsed as a path, an option or a versioned reference.
_INVALID_NAME = re.compile(r"^$|^[-.]|[@/\\]|\.(?:fuzzy|fis|fcl|fll)$", re.IGNORECASE)
_METADATA_COLUMNS = "name, version, saved, note, outputs, factors, rule_count, error"


class Library:
    """A store of versioned models. A reference is `NAME` for the latest version, or `NAME@2`.

    The file is `path`, or else `$FUZZYDSL_LIBRARY`, or else `DEFAULT_FILENAME` in the working directory. The
    first save creates it. Each call is one transaction, so threads and processes can share it. `registry`
    supplies the plugins of loaded models.
    """

    def __init__(self, path: StrPath | None = None, *, registry: Registry | None = None) -> None:
        self.path = Path(path or os.environ.get("FUZZYDSL_LIBRARY") or DEFAULT_FILENAME).expanduser()
        self._registry = registry

    def __repr__(self) -> str:
        return f"Library({str(self.path)!r})"

    def may_contain(self, reference: str) -> bool:
        """Return whether the library file exists and `reference` has the form of a name, not of a path."""
        return (
            is_valid_name(reference.partition("@")[0])
            and is_valid_name(reference.replace("@", ""))
            and self.path.exists()
        )

    def add(self, name: str, system: System, *, note: str = "", error: float | None = None) -> SavedModel:
        """Save `system` with `note` as a new version of `name`.

        `error` defaults to `validation_error` in the system's `ABOUT`.
        """
        name, text = validate_model_name(name), str(system)
        with open_transaction(self.path, is_write=True) as connection:
            return self._insert_model(connection, name, system, text, note, error)

    def models(self, name: str | None = None) -> list[SavedModel]:
        """Return every version of the model `name`, or the latest version of each model if it is None."""
        with open_transaction(self.path) as connection:
            if name is not None:
                return self._select_versions(connection, name)
            is_latest_clause = "version = (SELECT max(version) FROM models WHERE name = own.name)"
            rows = connection.execute(
                f"SELECT {_METADATA_COLUMNS} FROM models AS own WHERE {is_latest_clause}"
            )
            return sorted(map(SavedModel.from_row, rows), key=lambda model: model.name.casefold())

    def model(self, reference: str) -> SavedModel:
        """Return the metadata of the version `reference`."""
        with open_transaction(self.path) as connection:
            return self._select_versions(connection, reference)[-1]

    def text(self, reference: str) -> str:
        """Return the rule text of the version `reference`, exactly as it was saved."""
        with open_transaction(self.path) as connection:
            return _select_rule_text(connection, self._select_versions(connection, reference)[-1])

    def load(self, reference: str) -> System:
        """Parse and return the system of the version `reference`."""
        versioned_reference = self.model(reference).reference
        return parse(self.text(versioned_reference), registry=self._registry, name=versioned_reference)

    def remove(self, reference: str, *, force: bool = False) -> list[SavedModel]:
        """Remove and return the version `reference`, or all versions if it is a bare name.

        Removing several versions, or any that has forecasts, requires `force`.
        """
        with open_transaction(self.path, is_write=self.path.exists()) as connection:
            versions, forecasts = (
                self._select_versions(connection, reference),
                self._select_forecasts(connection, reference),
            )
            if not force and (len(versions) > 1 or forecasts):
                affected_records = format_count(len(versions), "version")
                affected_records += f" and {format_count(len(forecasts), 'forecast')}" if forecasts else ""
                help_text = "if that is meant, add `--force`"
                raise make_error(
                    "would-lose-data", f"removing `{reference}` would lose {affected_records}", help=help_text
                )
            keys = [(model.name, model.version) for model in versions]
            connection.executemany("DELETE FROM models WHERE name = ? AND version = ?", keys)
            return versions

    def keep(self, name: str, forecast: StorableForecast, *, note: str = "") -> SavedForecast:
        """Save `forecast` with `note` under the version of `name` that produced it, added if absent."""
        name, text = validate_model_name(name), str(forecast.system)
        with open_transaction(self.path, is_write=True) as connection:
            query = (
                f"SELECT {_METADATA_COLUMNS} FROM models WHERE name = ? AND rules = ? ORDER BY version DESC"
            )
            if row := connection.execute(query, (_select_names(connection).find(name), text)).fetchone():
                model = SavedModel.from_row(row)
            else:
                model = self._insert_model(connection, name, forecast.system, text, note, None)
            number = _insert_forecast(connection, model, forecast, note)
            return self._select_forecast(connection, number)

    def forecasts(self, reference: str | None = None) -> list[SavedForecast]:
        """Return the forecasts of the model or version `reference`, or all if it is None, oldest first."""
        with open_transaction(self.path) as connection:
            return self._select_forecasts(connection, reference)

    def forecast(self, number: int) -> SavedForecast:
        """Return the saved forecast with the identifier `number`."""
        with open_transaction(self.path) as connection:
            return self._select_forecast(connection, number)

    def remove_forecast(self, number: int) -> SavedForecast:
        """Remove and return the saved forecast with the identifier `number`."""
        with open_transaction(self.path, is_write=self.path.exists()) as connection:
            removed = self._select_forecast(connection, number)
            connection.execute("DELETE FROM forecasts WHERE number = ?", (number,))
            return removed

    def _insert_model(
        self,
        connection: sqlite3.Connection,
        name: str,
        system: System,
        text: str,
        note: str,
        error: float | None,
    ) -> SavedModel:
        # The version counter outlives removed versions, so that a reference is never reused.
        name = NameIndex(row[0] for row in connection.execute("SELECT name FROM names")).find(name) or name
        connection.execute("INSERT OR IGNORE INTO names VALUES (?, 0)", (name,))
        connection.execute("UPDATE names SET last_version = last_version + 1 WHERE name = ?", (name,))
        [version] = connection.execute("SELECT last_version FROM names WHERE name = ?", (name,)).fetchone()
        validation_error = system.about.get("validation_error")
        error = validation_error if error is None and isinstance(validation_error, int | float) else error
        outputs = [variable.name for variable in system.outputs]
        factors = [v.name for v in system.inputs if v.name in system.structure.referenced_names]
        factors += [output for output in outputs if output in system.evaluator.sources]
        metadata = (
            _format_current_time(),
            note,
            _encode_json(outputs),
            _encode_json(factors),
            len(system.rules),
            error,
        )
        connection.execute(
            "INSERT INTO models VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", (name, version, *metadata, text)
        )
        return self._select_versions(connection, f"{name}@{version}")[0]

    def _select_versions(self, connection: sqlite3.Connection, reference: str) -> list[SavedModel]:
        """Return every version that `reference` matches, oldest first."""
        requested_name, separator, version = reference.partition("@")
        names = _select_names(connection)
        if (name := names.find(requested_name)) is None:
            help_text = (
                names.suggest(requested_name) or "it is empty; add a model, or name another with `--library`"
            )
            message = f"the library has no model `{requested_name}`"
            raise make_error("unknown-model", message, help=help_text, location=str(self.path))
        rows = connection.execute(
            f"SELECT {_METADATA_COLUMNS} FROM models WHERE name = ? ORDER BY version", (name,)
        )
        versions = list(map(SavedModel.from_row, rows))
        selected_versions = [
            model for model in versions if not separator or str(model.version) == version.strip()
        ]
        if not selected_versions:
            help_text = (
                f"choose from {format_name_list((model.version for model in reversed(versions)), 'or')}"
            )
            message = f"`{name}` has no version `{version}`"
            raise make_error("unknown-version", message, help=help_text, location=str(self.path))
        return selected_versions

    def _select_forecasts(self, connection: sqlite3.Connection, reference: str | None) -> list[SavedForecast]:
        rows = connection.execute("SELECT number, name, version FROM forecasts ORDER BY number").fetchall()
        if reference is not None:
            keys = {(model.name, model.version) for model in self._select_versions(connection, reference)}
            rows = [row for row in rows if (row["name"], row["version"]) in keys]
        return [self._select_forecast(connection, row["number"]) for row in rows]

    def _select_forecast(self, connection: sqlite3.Connection, number: int) -> SavedForecast:
        # Bound as text, because SQLite rejects an integer of more than 64 bits.
        row = connection.execute("SELECT * FROM forecasts WHERE number = ?", (str(number),)).fetchone()
        if row is None:
            message, help_text = f"the library has no forecast {number}", "see `fuzzydsl models forecasts`"
            raise make_error("unknown-forecast", message, help=help_text, location=str(self.path))
        steps = connection.execute("SELECT * FROM steps WHERE forecast = ? ORDER BY step", (number,))
        return SavedForecast.from_rows(row, steps.fetchall())


def is_valid_name(name: str) -> bool:
    """Return whether `name` is printable, short enough, and distinct from paths, options and references."""
    return len(name) <= MAX_NAME_LENGTH and name.isprintable() and not _INVALID_NAME.search(name)


def validate_model_name(name: str) -> str:
    """Return `name` without surrounding whitespace, or raise `bad-name` if it is invalid."""
    if not is_valid_name(name.strip()):
        help_text = f"use up to {MAX_NAME_LENGTH} characters with no `@`, slash or file suffix, such as `gdp`"
        raise make_error(
            "bad-name", f"`{name[: 2 * MAX_NAME_LENGTH]}` cannot be the name of a model", help=help_text
        )
    return name.strip()


def _insert_forecast(
    connection: sqlite3.Connection, model: SavedModel, forecast: StorableForecast, note: str
) -> int:
    row = (
        model.name,
        model.version,
        _format_current_time(),
        note,
        forecast.target,
        forecast.level,
        _encode_json(dict(forecast.assumed)),
    )
    number = connection.execute("INSERT INTO forecasts VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", row).lastrowid
    steps = [(number, i, *step) for i, step in enumerate(forecast.steps, 1)]
    connection.executemany("INSERT INTO steps VALUES (?, ?, ?, ?, ?, ?)", steps)
    assert number is not None
    return number


def _select_names(connection: sqlite3.Connection) -> NameIndex:
    return NameIndex(row[0] for row in connection.execute("SELECT DISTINCT name FROM models"))


def _select_rule_text(connection: sqlite3.Connection, model: SavedModel) -> str:
    query = "SELECT rules FROM models WHERE name = ? AND version = ?"
    return str(connection.execute(query, (model.name, model.version)).fetchone()[0])


def _encode_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _format_current_time() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
