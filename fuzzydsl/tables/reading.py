"""Creating a table from a file, standard input or an in-memory container."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import IO, Any

from fuzzydsl.diagnostics import make_error, warn
from fuzzydsl.files import StrPath, translate_read_errors
from fuzzydsl.names import NameIndex
from fuzzydsl.tables.cell_parser import CellParser
from fuzzydsl.tables.frames import extract_columns
from fuzzydsl.tables.options import TableOptions
from fuzzydsl.tables.table import Table
lazy from fuzzydsl.tables.delimited import read_delimited
lazy from fuzzydsl.tables.parquet import read_parquet
lazy from fuzzydsl.tables.workbooks import read_workbook

WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
ARCHIVE_SIGNATURES = (b"\x1f\x8b", b"\xfd7zX", b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf", b"Rar!")


def read_table(path: StrPath, options: TableOptions | None = None) -> Table:
    """Read the text, Excel or Parquet file at `path` with `options`. "-" is standard input."""
    [table] = _read_tables(os.fspath(path), options, is_single_batch=True)
    return _mark_label_columns(table)


def parse_table(content: bytes, name: str, options: TableOptions | None = None) -> Table:
    """Parse the bytes `content` of a table file with `options`. Messages call the file `name`."""
    [table] = _read_tables(name, options, is_single_batch=True, content=content)
    return _mark_label_columns(table)


def read_batches(path: StrPath, options: TableOptions | None = None) -> Iterator[Table]:
    """Read the file at `path` with `options` as tables of bounded size. A sheet is a single batch."""
    return map(_mark_label_columns, _read_tables(os.fspath(path), options, is_single_batch=False))


def as_table(data: Any, options: TableOptions | None = None) -> Table:
    """Convert `data` to a table with `options`. A `Table` is returned unchanged.

    `data` is a path, a frame, a mapping of columns or a 2-D array, whose columns are named x0, x1, ...
    """
    if isinstance(data, Table):
        return data
    if isinstance(data, str | os.PathLike):
        return read_table(data, options)
    parser = CellParser(options) if options else CellParser()
    columns, source = extract_columns(data, parser)
    row_count = len(next(iter(columns.values()))) if columns else len(source.native)
    return _mark_label_columns(
        Table("the table", columns, range(1, row_count + 1), parser=parser, source=source)
    )


def _mark_label_columns(table: Table) -> Table:
    """Return `table` with the columns that the setting `table.labels` names marked as categorical."""
    label_columns = {}
    for name in table.parser.options.labels:
        if key := table.find_column(name):
            label_columns[key] = replace(table.columns_by_name[key], is_categorical=True)
        else:
            message = f"`table.labels` names `{name}`, but the table has no such column"
            warn("missing-column", message, help=NameIndex(table.columns).suggest(name), location=table.name)
    return (
        replace(table, columns_by_name={**table.columns_by_name, **label_columns}) if label_columns else table
    )


def _read_tables(
    path: str, options: TableOptions | None, is_single_batch: bool, content: bytes | None = None
) -> Iterator[Table]:
    """Yield the tables in `path`, or in `content` if it is given.

    The file signature selects the format, because standard input has no suffix and a suffix may be wrong.
    """
    name = "standard input" if path == "-" else path
    options = options or TableOptions.model_construct()
    with translate_read_errors(name), _open_binary(path) if content is None else io.BytesIO(content) as file:
        prefix = file.read(8)
        if prefix.startswith(ARCHIVE_SIGNATURES):
            raise make_error("not-a-table", "this file is compressed", help="unpack it first", location=name)
        if prefix.startswith(WORKBOOK_SIGNATURES):
            yield read_workbook(prefix + file.read(), name, options)
        elif prefix.startswith(b"PAR1") and not prefix[4:].decode("latin_1").isprintable():
            is_file = content is None and path != "-" and os.path.isfile(path)
            yield from read_parquet(path if is_file else prefix + file.read(), name, options, is_single_batch)
        else:
            yield from read_delimited(file, prefix, name, options, is_single_batch)


def _open_binary(path: str) -> AbstractContextManager[IO[bytes]]:
    if path != "-":
        return open(path, "rb")
    return nullcontext(getattr(sys.stdin, "buffer", None) or io.BytesIO(sys.stdin.read().encode()))
