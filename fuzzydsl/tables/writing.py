"""Writing tables to standard output, or to a file in the format of its suffix."""

import os
import sys
from collections.abc import Iterable, Iterator
from itertools import chain

from fuzzydsl.diagnostics import make_error
from fuzzydsl.files import StrPath, is_same_file, translate_write_errors, write_atomically
from fuzzydsl.tables.table import Table
lazy from fuzzydsl.tables.parquet import write_parquet
lazy from fuzzydsl.tables.sheet_output import write_sheet
lazy from fuzzydsl.tables.text_output import encode_tables

UNSUPPORTED_SUFFIXES = (
    ".xls",
    ".xlsm",
    ".xlsb",
    ".ods",
    ".gz",
    ".zip",
    ".json",
    ".fuzzy",
    ".fis",
    ".fcl",
    ".fll",
)


def write_table(table: Table, path: StrPath | None) -> None:
    """Write `table` to `path` atomically. None or "-" is standard output."""
    write_batches([table], path)


def write_batches(tables: Iterable[Table], path: StrPath | None) -> None:
    """Write successive `tables` with the same columns to `path` as one, with only one in memory at a time."""
    if path is None or os.fspath(path) == "-":
        _write_to_stdout(iter(tables))
        return
    name = os.fspath(path)
    suffix = validate_table_suffix(name)
    with write_atomically(name) as temporary_path:
        tables = iter(tables)
        first_table = next(tables)
        tables = chain([first_table], tables)
        _check_workbook_overwrite(first_table, name)
        if suffix == ".xlsx":
            write_sheet(tables, temporary_path, name)
        elif suffix in (".parquet", ".pq"):
            write_parquet(tables, temporary_path)
        else:
            with temporary_path.open("wb") as file:
                file.writelines(encode_tables(tables, name))


def validate_table_suffix(name: str) -> str:
    """Return the lower-case suffix of the output file `name`, or raise an error if it is unsupported."""
    suffix = os.path.splitext(name)[1].lower()
    if suffix in UNSUPPORTED_SUFFIXES:
        help_text = "end the name with .csv, .tsv, .xlsx or .parquet"
        raise make_error(
            "unknown-format", f"tables are not written as {suffix} files", help=help_text, location=name
        )
    return suffix


def _write_to_stdout(tables: Iterator[Table]) -> None:

    buffer = getattr(sys.stdout, "buffer", None)
    is_terminal = buffer is None or sys.stdout.isatty()
    with translate_write_errors("standard output"):
        sys.stdout.flush()
        for data in encode_tables(tables, "standard output", is_for_display=is_terminal):
            if buffer is None or is_terminal:
                sys.stdout.write(data.decode())
            else:
                buffer.write(data)
        sys.stdout.flush()


def _check_workbook_overwrite(table: Table, name: str) -> None:
    """Raise an error if `name` is the source workbook of `table`, of which only one sheet was read."""
    source = table.layout.path if table.layout and table.layout.sheet else None
    if source and is_same_file(source, name):
        message = "writing over the input workbook would lose its formulas, formatting and other sheets"
        raise make_error("would-lose-data", message, help="give the output another name", location=name)
