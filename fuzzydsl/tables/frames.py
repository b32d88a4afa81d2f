"""Conversion of frames, mappings and arrays to columns, and back to their original container type."""

import sys
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy import narwhals as nw
lazy import polars as pl

from fuzzydsl.arrays import Indices
from fuzzydsl.diagnostics import FuzzyDSLError, make_error
from fuzzydsl.tables.cell_parser import CellParser
from fuzzydsl.tables.column import Column, to_cell_array
lazy from fuzzydsl.tables.arrow import build_arrow_table, convert_to_polars


@dataclass(frozen=True, eq=False)
class NativeSource:
    """The container that a table was built from, its selected rows and its modified columns."""

    native: Any
    row_indices: Indices | None = None
    modified_columns: frozenset[str] = frozenset()
    first_row: int | None = None  # Set if `native` is a batch of a Parquet file: its offset in the file.

    def take(self, row_indices: Indices) -> NativeSource:
        """Return the source narrowed to `row_indices`, which index the current selection."""
        return replace(
            self, row_indices=row_indices if self.row_indices is None else self.row_indices[row_indices]
        )

    def build_native(self, columns: dict[str, Column]) -> Any:
        """Return `columns` in the container type of `native`, or as a Polars frame for a Parquet file."""
        if is_pandas(self.native):
            return self._build_pandas_frame(columns)
        if isinstance(self.native, Mapping):
            return {name: column.data for name, column in columns.items()}
        if isinstance(self.native, np.ndarray):
            arrays = [np.asarray(column.data) for column in columns.values()]
            return np.column_stack(arrays) if arrays else self.native
        if is_arrow_table(self.native) and self.first_row is None:
            return build_arrow_table(self.native, columns, self.row_indices, 0)

        frame = pl.DataFrame({name: column.to_series() for name, column in columns.items()})
        if self.first_row is not None:
            return frame
        backend = nw.get_native_namespace(nw.from_native(self.native))
        return frame if backend is pl else nw.from_arrow(frame, backend=backend).to_native()

    def _build_pandas_frame(self, columns: dict[str, Column]) -> Any:
        frame = (self.native if self.row_indices is None else self.native.iloc[self.row_indices]).copy(
            deep=False
        )
        column_count = frame.shape[1]
        for index, (name, column) in enumerate(columns.items()):
            if index >= column_count:
                frame[name] = column.data
            elif name in self.modified_columns:
                frame.isetitem(index, _build_pandas_series(column, frame.iloc[:, index]))
        return frame


def extract_columns(data: Any, parser: CellParser) -> tuple[dict[str, Column], NativeSource]:
    """Return the columns of the frame, mapping or 2-D array `data`, and its source record.

    The columns use `parser`, and share the memory of `data` where possible.
    """
    if isinstance(data, Mapping):
        named_columns = [(str(name), _make_column(values)) for name, values in data.items()]
    elif is_pandas(data):
        names = [f"x{name}" if isinstance(name, int) else str(name) for name in data.columns]
        named_columns = [
            (name, _make_column(series)) for name, (_, series) in zip(names, data.items(), strict=True)
        ]
    elif is_arrow_table(data):
        named_columns = [*zip(data.column_names, map(_make_column, convert_to_polars(data)), strict=True)]
    elif (
        not isinstance(data, np.ndarray | list | tuple)
        and (frame := _convert_to_polars_frame(data)) is not None
    ):
        named_columns = [(series.name, _make_column(series)) for series in frame]
    else:
        data = _convert_to_matrix(data)
        named_columns = [(f"x{index}", _make_column(data[:, index])) for index in range(data.shape[1])]
    for name, column in named_columns:
        if len(column.data.shape) != 1:
            raise _make_shape_error(f"column `{name}` has {len(column.data.shape)} dimensions")
        if len(column) != len(named_columns[0][1]):
            lengths_text = (
                f"`{named_columns[0][0]}` has {len(named_columns[0][1]):,} and `{name}` has {len(column):,}"
            )
            raise _make_shape_error(f"the columns differ in their number of rows: {lengths_text}")
    keys = deduplicate_names(name for name, _ in named_columns)
    columns = {
        key: replace(column, key=key, parser=parser)
        for key, (_, column) in zip(keys, named_columns, strict=True)
    }
    return columns, NativeSource(data)


def deduplicate_names(names: Iterable[str]) -> list[str]:
    """Return `names` with a numeric suffix on every occurrence of a duplicate.

    The first occurrence is renamed too, so that looking up the ambiguous name fails.
    """
    counts = Counter(names := list(names))
    last_suffixes: Counter[str] = Counter()
    used_names, unique_names = set(names), []
    for name in names:
        unique_name = name
        while counts[name] > 1 and unique_name in used_names:
            last_suffixes[name] += 1
            unique_name = f"{name}_{last_suffixes[name]}"
        used_names.add(unique_name)
        unique_names.append(unique_name)
    return unique_names


def is_arrow_table(data: Any) -> bool:
    """Return whether `data` is a PyArrow table, without importing PyArrow."""
    return isinstance(data, getattr(sys.modules.get("pyarrow"), "Table", ()))


def is_pandas(data: Any, class_name: str = "DataFrame") -> bool:
    """Return whether `data` is an instance of the pandas class `class_name`, without importing pandas."""
    return isinstance(data, getattr(sys.modules.get("pandas"), class_name, ()))


def _convert_to_polars_frame(data: Any) -> pl.DataFrame | None:

    frame = nw.from_native(data, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    return frame.to_polars() if isinstance(frame, nw.DataFrame) else None


def _make_column(values: Any) -> Column:
    if (polars := sys.modules.get("polars")) and isinstance(values, polars.Series):
        return Column(
            values, is_categorical=values.dtype in (polars.Categorical, polars.Enum, polars.Boolean)
        )
    if is_pandas(values, "Series"):
        has_numpy_dtype = isinstance(values.dtype, np.dtype) and values.dtype != object
        cells = values.to_numpy() if has_numpy_dtype else values.astype(object).to_numpy(na_value=None)
        return Column(cells, is_categorical=values.dtype.name in ("category", "bool", "boolean"))
    cells = to_cell_array(values)
    return Column(cells, is_categorical=cells.dtype == bool)


def _convert_to_matrix(data: Any) -> NDArray[Any]:
    try:
        matrix = np.asanyarray(data)
    except ValueError:
        raise _make_shape_error("the rows differ in length") from None
    if matrix.ndim != 2:
        raise _make_shape_error(f"this {type(data).__name__} is not a table of rows and columns")
    if matrix.dtype.kind in "US":
        return np.asarray(data, dtype=object)
    return matrix if isinstance(matrix, np.ma.MaskedArray) else np.asarray(matrix)


def _build_pandas_series(column: Column, original: Any) -> Any:
    """Return the modified `column` in the dtype of `original`, if that can hold the new values."""
    pandas = sys.modules["pandas"]
    series = pandas.Series(column.data, index=original.index, dtype=column.data.dtype)
    if original.dtype.name == "category":
        new_categories = [value for value in series.dropna().unique() if value not in original.cat.categories]
        return series.astype(original.cat.add_categories(new_categories).dtype)
    if isinstance(original.dtype, np.dtype) and original.dtype != bool:
        return series
    try:
        cast_series = series.astype(original.dtype)
    except TypeError, ValueError:
        return series.convert_dtypes()
    return series if original.dtype == bool and not (cast_series == series).all() else cast_series


def _make_shape_error(message: str) -> FuzzyDSLError:
    return make_error(
        "not-a-table", message, help="give a frame, a 2-D array, or a mapping of equally long columns"
    )
