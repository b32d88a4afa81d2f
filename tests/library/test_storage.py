import multiprocessing
import os
import signal
import sqlite3
from contextlib import closing
from pathlib import Path, PureWindowsPath

import pytest

import fuzzydsl
from fuzzydsl import FuzzyDSLError
from fuzzydsl.library import storage

#: Written by the first release. It is never regenerated: a later format adds a dump of its own.
FORMAT_1_DUMP = Path(__file__).with_name("format_1.sql")


def run_sql(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


def read_schema(path):
    with closing(sqlite3.connect(path)) as connection:
        return sorted(connection.execute("SELECT name, sql FROM sqlite_master"))


def test_format_1_library_is_readable_and_writable(library, make_linear_model):
    run_sql(library.path, FORMAT_1_DUMP.read_text(encoding="utf-8"))
    assert [(m.reference, m.factors, m.error) for m in library.models()] == [
        ("sales@1", ("sales",), None),
        ("цена@3", ("x",), 0.25),
    ]
    assert library.load("цена@1").evaluate({"x": 2}) == {"y": 4}
    assert library.load("цена").evaluate({"x": 2}) == {"y": 8}
    saved_forecast = library.forecast(1)
    assert (
        saved_forecast.model,
        saved_forecast.level,
        saved_forecast.saved.year,
        saved_forecast.assumed,
    ) == (
        "sales@1",
        0.9,
        2027,
        {"price": [3, 4]},
    )
    assert saved_forecast.steps == (("2007", 16, 15, 17), ("2008", 18, 16.5, 19.5))
    assert library.add("цена", make_linear_model(5)).version == 4


def test_schema_changes_only_with_format_version(library, make_linear_model, tmp_path):
    library.add("m", make_linear_model(1))
    run_sql(tmp_path / "first", FORMAT_1_DUMP.read_text(encoding="utf-8"))
    assert (read_schema(library.path) == read_schema(tmp_path / "first")) == (storage.FORMAT_VERSION == 1)


@pytest.mark.parametrize(
    ("modify_file", "message_pattern"),
    [
        (
            lambda path: run_sql(path, f"PRAGMA user_version = {storage.FORMAT_VERSION + 1}"),
            "upgrade fuzzydsl",
        ),
        (lambda path: run_sql(path, "PRAGMA application_id = 0"), "not a library"),
        (lambda path: path.write_text("x,y\n1,2\n" * 100), "not a library"),
        (lambda path: path.write_bytes(path.read_bytes()[:5000]), "damaged"),
    ],
)
def test_unsupported_file_is_rejected_and_unmodified(
    library, make_linear_model, modify_file, message_pattern
):
    library.add("m", make_linear_model(1))
    modify_file(library.path)
    original_bytes = library.path.read_bytes()
    for call in (library.models, lambda: library.add("m", make_linear_model(2))):
        with pytest.raises(FuzzyDSLError, match=message_pattern):
            call()
    assert library.path.read_bytes() == original_bytes


def test_lock_timeout_is_reported(library, make_linear_model, monkeypatch):
    monkeypatch.setattr(storage, "LOCK_TIMEOUT_SECONDS", 0.01)
    with storage.open_transaction(library.path, is_write=True), pytest.raises(FuzzyDSLError, match="locked"):
        library.add("m", make_linear_model(1))


def run_in_processes(source, *argument_lists):
    """Run `source` in one process for each of `argument_lists`, and return the exit codes.

    It is source text because a spawned process cannot import this module.
    """
    context = multiprocessing.get_context("spawn")
    barrier = context.Barrier(len(argument_lists))
    processes = [
        context.Process(target=exec, args=(source, {"barrier": barrier, **variables}))
        for variables in argument_lists
    ]
    for process in processes:
        process.start()
    for process in processes:
        process.join(120)
    return [process.exitcode for process in processes]


def test_concurrent_writers_keep_all_versions_during_file_creation(library):
    script = """
import fuzzydsl
systems = [fuzzydsl.parse(f"OUTPUT y ALWAYS y = {first + i}") for i in range(10)]
barrier.wait(100)
for system in systems:
    fuzzydsl.Library(path).add("m", system)
"""
    assert run_in_processes(script, *({"path": library.path, "first": first} for first in (0, 10, 20))) == [
        0,
        0,
        0,
    ]
    saved = [library.load(f"m@{version}").evaluate({})["y"] for version in range(1, 31)]
    assert sorted(saved) == list(range(30))


@pytest.mark.skipif(os.name != "posix", reason="it sends SIGKILL")
def test_sigkill_during_write_rolls_back(library, make_linear_model):
    library.add("m", make_linear_model(1))
    size = library.path.stat().st_size
    # The note is larger than SQLite's cache, so part of it is in the file when the process dies.
    script = """
import os, signal, fuzzydsl
library = fuzzydsl.Library(path)
library._select_versions = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
library.add("m", fuzzydsl.parse("OUTPUT y ALWAYS y = 2"), note="n" * 5_000_000)
"""
    assert run_in_processes(script, {"path": library.path}) == [-signal.SIGKILL]
    assert library.path.stat().st_size > size
    assert library.load("m") == make_linear_model(1)
    assert library.add("m", make_linear_model(3)).version == 2


@pytest.mark.parametrize(
    "filename", [r"\\server\share\team a\models.db", r"\\?\UNC\server\share\m.db", r"C:\50%25 #1\m.db"]
)
def test_windows_path_reaches_sqlite_as_a_plain_filename(filename, monkeypatch):
    class AbsoluteWindowsPath(PureWindowsPath):
        def absolute(self):
            return self

    calls, connect = [], sqlite3.connect

    def record_connect(connection, **options):
        calls.append((connection, options.get("uri", False)))
        return connect(":memory:", **options)

    monkeypatch.setattr(sqlite3, "connect", record_connect)
    with storage.open_transaction(AbsoluteWindowsPath(filename), is_write=True):
        pass
    assert calls == [(filename, False)]


@pytest.mark.parametrize("filename", ["a?mode=ro", "a#b.db", "50%25.db", "file:a.db", ":memory:", "é ü.db"])
def test_uri_syntax_in_a_filename_is_literal(filename, tmp_path, monkeypatch, examples_directory):
    monkeypatch.chdir(tmp_path)
    system = fuzzydsl.load(examples_directory / "tipper.fuzzy")
    fuzzydsl.Library(filename).add("tipper", system)
    assert [path.name for path in tmp_path.iterdir()] == [filename]
    assert fuzzydsl.Library(filename).load("tipper") == system
