"""Reading and writing Parquet, in batches."""

import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from fuzzydsl.diagnostics import make_error
from fuzzydsl.tables.arrow import build_arrow_table, convert_pandas_frame
from fuzzydsl.tables.cell_parser import CellParser
from fuzzydsl.tables.column_types import get_verbatim_text
from fuzzydsl.tables.frames import extract_columns, is_arrow_table, is_pandas
from fuzzydsl.tables.options import TableOptions
from fuzzydsl.tables.table import Table

BATCH_CELL_COUNT = 2_000_000
MAX_IN_MEMORY_CELLS = 250_000_000
MAX_EXACT_FLOAT_INTEGER = 2**53


def read_parquet(
    source: str | bytes, name: str, options: TableOptions, is_single_batch: bool
) -> Iterator[Table]:
    """Yield the rows of the Parquet file `source`, a path or bytes, as one table if `is_single_batch`.

    The tables use `options`, and errors refer to `name`.
    """
    parser, first_row = CellParser(options), 0
    try:
        # An open file, because PyArrow would interpret a path such as `s3://...` as a URI.
        with pa.OSFile(source) if isinstance(source, str) else pa.BufferReader(source) as file:
            for batch in _read_batches(pq.ParquetFile(file, pre_buffer=False), name, is_single_batch):
                columns, native_source = extract_columns(batch, parser)
                native_source = replace(native_source, first_row=first_row)
                row_numbers = range(first_row + 1, first_row + 1 + len(batch))
                yield Table(name, columns, row_numbers, parser=parser, source=native_source)
                first_row += len(batch)
    except pa.ArrowNotImplementedError as exception:
        message = f"this Parquet file uses an unsupported feature: {exception}"
        raise make_error(
            "not-a-table", message, help="export it with standard column types", location=name
        ) from None
    except pa.ArrowException, OSError, ValueError, pl.exceptions.PolarsError, pl.exceptions.PanicException:
        message = "this Parquet file is damaged or incomplete"
        raise make_error("damaged-table", message, help="export or copy it again", location=name) from None


def _read_batches(file: pq.ParquetFile, name: str, is_single_batch: bool) -> Iterator[pa.Table]:
    row_count, column_count = file.metadata.num_rows, max(1, len(file.schema_arrow))
    if is_single_batch and row_count * column_count > MAX_IN_MEMORY_CELLS:
        message = f"the table has more than the limit of {MAX_IN_MEMORY_CELLS:,} cells for reading it whole"
        raise make_error("table-too-large", message, help="use a sample of its rows", location=name)
    if is_single_batch or not row_count:
        yield file.read()
    else:
        for batch in file.iter_batches(max(1, BATCH_CELL_COUNT // column_count)):
            yield pa.Table.from_batches([batch])


def write_parquet(tables: Iterable[Table], path: Path) -> None:
    """Write the successive `tables` to `path` as one Parquet file."""
    tables = iter(tables)
    first_table = next(tables)
    tables = chain([first_table], tables)
    with ExitStack() as stack:
        if first_table.layout:
            directory = stack.enter_context(tempfile.TemporaryDirectory(prefix=".parts", dir=path.parent))
            batches = _convert_text_batches(tables, Path(directory))
        else:
            batches = map(_convert_table, tables)
        writer = None
        for batch in batches:
            if writer is None:
                file = stack.enter_context(path.open("wb"))
                # Trying a dictionary encoding on floats more than doubles the time of writing them.
                encoded_names = [field.name for field in batch.schema if not pa.types.is_floating(field.type)]
                writer = pq.ParquetWriter(
                    file, batch.schema, compression="zstd", use_dictionary=encoded_names
                )
                stack.enter_context(writer)
            writer.write_table(batch if batch.schema == writer.schema else batch.cast(writer.schema))


def _convert_table(table: Table) -> pa.Table:
    native_source = table.source
    if native_source and is_arrow_table(native_source.native):
        return build_arrow_table(
            native_source.native,
            table.columns_by_name,
            native_source.row_indices,
            native_source.first_row or 0,
        )
    if native_source and is_pandas(native_source.native):
        return convert_pandas_frame(table.to_native().set_axis(table.columns, axis="columns"))
    # Arrow has no 128-bit integers.
    return table.to_polars().cast({pl.Int128: pl.String, pl.UInt128: pl.String}).to_arrow()


def _convert_text_batches(tables: Iterable[Table], directory: Path) -> Iterator[pa.Table]:
    """Yield `tables`, read from text, with one type for each column.

    A later batch can show that a column is not numeric, so each batch's text is buffered in `directory`.
    """
    dtypes: dict[str, set[pl.DataType]] = defaultdict(set)
    long_integer_names, batch_count = set(), 0
    for table in tables:
        frame = table.to_polars()
        for series in frame:
            if series.count():
                dtypes[series.name].add(series.dtype)
            if series.dtype == pl.Int64 and (series.cast(pl.Float64).abs() >= MAX_EXACT_FLOAT_INTEGER).any():
                long_integer_names.add(series.name)
        texts = {
            name: get_verbatim_text(table.columns_by_name[name], table.layout)
            for name in table.columns
            if table.columns_by_name[name].has_raw_cells
        }
        for suffix, part in ("typed", frame), ("text", pl.DataFrame(texts)):
            (directory / f"{batch_count}.{suffix}").write_bytes(part.write_ipc(None).getbuffer())
        batch_count += 1
    schema = dict(frame.schema)
    for name, candidates in dtypes.items():
        is_float = candidates == {pl.Int64(), pl.Float64()} and name not in long_integer_names
        schema[name] = candidates.pop() if len(candidates) == 1 else pl.Float64() if is_float else pl.String()
    text_names = [name for name in texts if schema[name] == pl.String]
    for index in range(batch_count):
        frame = pl.read_ipc((directory / f"{index}.typed").read_bytes())
        if text_names:
            frame = frame.with_columns(
                pl.read_ipc((directory / f"{index}.text").read_bytes(), columns=text_names)
            )
        yield frame.cast(pl.Schema(schema)).to_arrow()
