"""Preparing tables from frames and Parquet files for formats that have no index and few types."""

from dataclasses import replace

import numpy as np
import polars as pl

from fuzzydsl.tables.column import Column
from fuzzydsl.tables.column_types import get_typed_series
from fuzzydsl.tables.frames import NativeSource, deduplicate_names, is_arrow_table, is_pandas
from fuzzydsl.tables.sheet_cells import format_duration
from fuzzydsl.tables.table import Table
lazy from fuzzydsl.tables.arrow import get_range_index

NANOSECONDS_PER_UNIT = {"ms": 1_000_000, "us": 1_000, "ns": 1}


def include_index(table: Table) -> Table:
    """Return `table` with its pandas index as leading columns, unless that is the default 0, 1, 2, ..."""
    if table.source is None or not (levels := _get_index_levels(table.source)):
        return table
    levels = [(f"{name}_index" if name in table.columns_by_name else name, column) for name, column in levels]
    names = deduplicate_names([*(name for name, _ in levels), *table.columns_by_name])
    columns = [*(column for _, column in levels), *table.columns_by_name.values()]
    return replace(table, columns_by_name=dict(zip(names, columns, strict=True)), source=None)


def _get_index_levels(source: NativeSource) -> list[tuple[str, Column]]:
    native, levels = source.native, []
    if is_pandas(native):
        index = native.index
        if index.names != [None] or not np.array_equal(index, np.arange(len(index))):
            levels = [
                (str(name or "index"), Column(index.get_level_values(level).to_numpy()))
                for level, name in enumerate(index.names)
            ]
    elif is_arrow_table(native):
        # Any other index is stored as ordinary columns.
        name, values = get_range_index(native.schema) or ("", range(0))
        values_in_batch = values[source.first_row :][: len(native)]
        if (name or (values.start, values.step) != (0, 1)) and len(values_in_batch) == len(native):
            levels = [(name or "index", Column(np.array(values_in_batch)))]
    return [
        (name, column if source.row_indices is None else column.take(source.row_indices))
        for name, column in levels
    ]


def format_typed_column(column: Column, decimal_mark: str = ".") -> pl.Series:
    """Return the cells of the typed `column` as unquoted text."""
    series = get_typed_series(column)
    if isinstance(series.dtype, pl.Duration):
        scale = NANOSECONDS_PER_UNIT[series.dtype.time_unit]
        texts = [
            None if unit_count is None else format_duration(unit_count * scale)
            for unit_count in series.to_physical()
        ]
        return pl.Series(texts, dtype=pl.String)
    if series.dtype == pl.Time:
        return series.dt.to_string("%H:%M:%S%.f")
    return Column(series).format_texts(decimal_mark)
