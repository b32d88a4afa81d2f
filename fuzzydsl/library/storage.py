"""The schema of the library file, and transactions on it.

Every release must read every earlier format. To change the schema, increment `FORMAT_VERSION` and migrate
older files.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from fuzzydsl.diagnostics import FuzzyDSLError, make_error

FORMAT_VERSION = 1
#: "FDSL" in ASCII: the `application_id` that distinguishes a library from other SQLite databases.
APPLICATION_ID = 0x4644534C
LOCK_TIMEOUT_SECONDS = 60

SCHEMA_STATEMENTS = (
    """CREATE TABLE names (
    name TEXT PRIMARY KEY,
    last_version INTEGER NOT NULL
)""",
    """CREATE TABLE models (
    name TEXT NOT NULL REFERENCES names,
    version INTEGER NOT NULL,
    saved TEXT NOT NULL,
    note TEXT NOT NULL,
    outputs TEXT NOT NULL,
    factors TEXT NOT NULL,
    rule_count INTEGER NOT NULL,
    error REAL,
    rules TEXT NOT NULL,
    PRIMARY KEY (name, version)
)""",
    """CREATE TABLE forecasts (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL,
    version INTEGER NOT NULL,
    saved TEXT NOT NULL,
    note TEXT NOT NULL,
    target TEXT NOT NULL,
    level REAL NOT NULL,
    assumed TEXT NOT NULL,
    FOREIGN KEY (name, version) REFERENCES models ON DELETE CASCADE
)""",
    """CREATE TABLE steps (
    forecast INTEGER NOT NULL REFERENCES forecasts ON DELETE CASCADE,
    step INTEGER NOT NULL,
    period TEXT NOT NULL,
    value REAL,
    lower REAL,
    upper REAL,
    PRIMARY KEY (forecast, step)
)""",
)

_OTHER_FILE_HELP = "name another file with `--library`"
_ERROR_MESSAGES = {
    sqlite3.SQLITE_BUSY: ("another program has kept the library locked", "close it, and try again"),
    sqlite3.SQLITE_NOTADB: ("this file is not a library of models", _OTHER_FILE_HELP),
    sqlite3.SQLITE_CORRUPT: ("the library is damaged", "restore it from a copy"),
    sqlite3.SQLITE_CANTOPEN: (
        "cannot open the library",
        "check that its directory exists and can be written",
    ),
    sqlite3.SQLITE_READONLY: ("the library is read-only", f"change its permissions, or {_OTHER_FILE_HELP}"),
    sqlite3.SQLITE_FULL: ("the disk is full, so nothing was saved", "free some space"),
}


@contextmanager
def open_transaction(path: Path, *, is_write: bool = False) -> Iterator[sqlite3.Connection]:
    """Yield a connection to `path` in a transaction that is committed only if the block succeeds.

    If `is_write`, it holds the write lock. Otherwise it never creates the file.
    """
    # Not a URI: SQLite rejects one with a host, which a UNC path has. An absolute path is taken literally.
    filename = str(path.absolute()) if is_write or path.exists() else ":memory:"
    try:
        with closing(_connect(filename)) as connection:
            connection.execute("BEGIN IMMEDIATE" if is_write else "BEGIN")
            if _is_empty_database(connection, path):
                _create_schema(connection, is_write)
            yield connection
            connection.execute("COMMIT")
    except sqlite3.Error as exception:
        raise _make_library_error(
            path, getattr(exception, "sqlite_errorcode", 0) & 0xFF, str(exception)
        ) from None


def _connect(filename: str) -> sqlite3.Connection:
    connection = sqlite3.connect(filename, timeout=LOCK_TIMEOUT_SECONDS, isolation_level=None)
    connection.row_factory = sqlite3.Row
    connection.execute("PRAGMA foreign_keys = ON")
    return connection


def _is_empty_database(connection: sqlite3.Connection, path: Path) -> bool:
    """Return whether the database is empty. Raises an error if it has content in an unknown format."""
    application_id, version, object_count = connection.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if not (application_id or version or object_count):
        return True
    if application_id != APPLICATION_ID:
        raise _make_library_error(path, sqlite3.SQLITE_NOTADB)
    if version > FORMAT_VERSION:
        message = f"the library has format {version}, and this fuzzydsl reads formats up to {FORMAT_VERSION}"
        raise make_error("newer-library", message, help="upgrade fuzzydsl", location=str(path))
    return False


def _create_schema(connection: sqlite3.Connection, is_write: bool) -> None:
    """Create the tables. Unless `is_write` they are temporary, so that reading does not modify the file."""
    for statement in SCHEMA_STATEMENTS:
        connection.execute(statement if is_write else statement.replace("TABLE", "TEMP TABLE", 1))
    if is_write:
        connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")


def _make_library_error(path: Path, code: int, reason: str = "") -> FuzzyDSLError:
    message, help_text = _ERROR_MESSAGES.get(code, (f"cannot use the library: {reason}", _OTHER_FILE_HELP))
    return make_error("bad-library", message, help=help_text, location=str(path))
