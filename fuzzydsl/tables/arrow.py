"""Tables as Arrow data, which keeps the types and the pandas index that Polars does not represent."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
lazy import pyarrow.compute as pc

from fuzzydsl.tables.column import Column
from fuzzydsl.tables.column_types import convert_column

PERIOD_UNITS = {"Y-DEC": "Y", "M": "M", "D": "D", "h": "h", "min": "m", "s": "s"}


def convert_to_polars(arrow_table: pa.Table) -> pl.DataFrame:
    """Return `arrow_table` as a Polars frame, with text for the types that Polars would alter or reject."""
    columns = [
        _convert_array(array, field)
        for array, field in zip(arrow_table.columns, arrow_table.schema, strict=True)
    ]
    return pl.DataFrame([series.alias(str(index)) for index, series in enumerate(columns)])


def _convert_array(array: pa.ChunkedArray, field: pa.Field) -> pl.Series:
    # The type is an extension type if pandas has registered it, and otherwise described by field metadata.
    metadata = field.metadata or {}
    extension_name = metadata.get(b"ARROW:extension:name", b"").decode()
    parameters = metadata.get(b"ARROW:extension:metadata")
    if isinstance(field.type, pa.BaseExtensionType):
        extension_name = field.type.extension_name
        parameters = field.type.__arrow_ext_serialize__() if extension_name == "pandas.period" else None
        if extension_name == "arrow.uuid":
            return pl.Series([value and str(value) for value in array.to_pylist()], dtype=pl.String)
        array = pa.chunked_array([chunk.storage for chunk in array.chunks], field.type.storage_type)
    if extension_name == "pandas.period":
        return _format_periods(pl.Series(array), json.loads(parameters or "{}").get("freq", ""))
    has_fixed_offset = pa.types.is_timestamp(array.type) and (array.type.tz or "").startswith(("+", "-"))
    if has_fixed_offset or pa.types.is_decimal256(array.type):
        texts = pl.Series(array.cast(pa.string()))
        return texts.str.replace(r"(?:\.0+)?([+-]\d\d)(\d\d)$", "$1:$2") if has_fixed_offset else texts
    return pl.Series(array)


def _format_periods(ordinals: pl.Series, frequency: str) -> pl.Series:
    """Return pandas periods, stored as `ordinals` from 1970, as text. Other frequencies stay ordinals."""
    if frequency.startswith("Q"):
        return (ordinals // 4 + 1970).cast(pl.String) + "Q" + (ordinals % 4 + 1).cast(pl.String)
    if unit := PERIOD_UNITS.get(frequency):
        texts = ordinals.fill_null(0).to_numpy().astype(f"datetime64[{unit}]").astype(str)
        return pl.Series(texts).set(ordinals.is_null(), None)
    return ordinals


def get_range_index(schema: pa.Schema) -> tuple[str, range] | None:
    """Return the name ("" if unnamed) and values of the pandas RangeIndex in the metadata of `schema`."""
    match (schema.pandas_metadata or {}).get("index_columns"):
        case [{"kind": "range", "name": name, "start": start, "stop": stop, "step": step}]:
            return "" if name is None else str(name), range(start, stop, step)
    return None


def build_arrow_table(
    source: pa.Table, columns: Mapping[str, Column], row_indices: Any, first_row: int
) -> pa.Table:
    """Return `columns` as an Arrow table, taking those that are unmodified from `source`.

    `row_indices` selects rows of `source`, or is None for all. `first_row` is its offset in its file.
    """
    result = source if row_indices is None else source.take(row_indices)
    metadata = source.schema.pandas_metadata
    for index, (name, column) in enumerate(columns.items()):
        if index >= source.num_columns:
            result = result.append_column(name, convert_column(column, None, index).to_arrow())
        elif column.is_modified:
            field, array = source.field(index), column.to_series().to_arrow()
            with suppress(pa.ArrowException):  # The original type may not hold the new values.
                array = _cast_array(array, result.column(index))
            result = result.set_column(index, pa.field(field.name, array.type), array)
            if metadata and array.type != field.type:
                for entry in metadata["columns"]:
                    if entry["name"] == field.name:
                        entry.update(pandas_type="object", numpy_type="object", metadata=None)
    if row_indices is not None and (range_index := get_range_index(source.schema)):
        name, values = range_index
        field_name = "__index_level_0__"
        result = result.append_column(
            field_name, pa.array(values.start + values.step * (np.asarray(row_indices) + first_row))
        )
        metadata["index_columns"] = [field_name]
        types = {"pandas_type": "int64", "numpy_type": "int64", "metadata": None}
        metadata["columns"].append({"name": name or None, "field_name": field_name, **types})
    if metadata:
        return result.replace_schema_metadata(source.schema.metadata | {b"pandas": json.dumps(metadata)})
    return result


def _cast_array(array: pa.Array, original: pa.ChunkedArray) -> pa.Array:
    """Return `array` in the type of `original`. A dictionary type keeps its categories and their order."""
    if not pa.types.is_dictionary(original.type):
        return array.cast(original.type)

    values = array.cast(original.type.value_type)
    categories = pa.concat_arrays([original.combine_chunks().dictionary, values.drop_null()]).unique()
    indices = pc.index_in(values, categories).cast(original.type.index_type)
    return pa.DictionaryArray.from_arrays(indices, categories, ordered=original.type.ordered)


def convert_pandas_frame(frame: Any) -> pa.Table:
    """Return the pandas `frame` and its index as an Arrow table. Columns of mixed types become text."""
    frame = frame.copy(deep=False)
    for index, (_, series) in enumerate(frame.items()):
        if series.dtype.name == "category" and series.cat.categories.dtype.name == "interval":
            # The result of `pandas.cut`, which Parquet cannot store.
            frame.isetitem(index, series.cat.rename_categories(str))
        try:
            pa.array(series)
        except pa.ArrowException, OverflowError, TypeError:
            frame.isetitem(index, series.astype(object).map(str, na_action="ignore"))
    return pa.Table.from_pandas(frame)
