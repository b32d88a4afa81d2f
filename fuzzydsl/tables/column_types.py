"""Choosing a type for cells that are stored as text, such that no cell changes its meaning."""

from datetime import date, datetime, time, timedelta

import numpy as np
import polars as pl

from fuzzydsl.tables import cell_syntax
from fuzzydsl.tables.column import Column
from fuzzydsl.tables.layout import FileLayout
from fuzzydsl.tables.sheet_cells import TYPE_PATTERNS, parse_cell

INTEGER = r"^(?:0|-?[1-9][0-9]*)$"
# No plus sign, leading zero or digit grouping. An exponent needs a sign or a fraction, as 12E3 may be a code.
FLOAT = r"^-?(?:(?:0|[1-9][0-9]{0,14})(?:\.[0-9]+(?:[eE][+-]?[0-9]+)?|[eE][+-][0-9]+)?|[0-9]{16}\.0|inf)$"
EXCESS_DIGITS = r"^-?[0.]*[1-9](?:\.?[0-9]){17,}$"  # A float has at most 17 significant digits.
TRAILING_ZERO = r"\.[0-9]+0$"
VERSION = r"^[0-9]+\.[1-9][0-9]$"
SHEET_TYPES = {bool: pl.Boolean, date: pl.Date, datetime: pl.Datetime, time: pl.Time, timedelta: pl.Duration}


def convert_column(column: Column, layout: FileLayout | None, column_index: int) -> pl.Series:
    """Return `column`, which has `column_index` in a source with `layout`, as a series of one type."""
    if not column.has_raw_cells:
        series = get_typed_series(column)
        is_blank = isinstance(column.data, np.ndarray) and column.data.dtype == object and not series.count()
        return series.cast(pl.String) if is_blank else series
    if layout and layout.sheet:
        converted = _convert_sheet_cells(column, column_index in layout.duration_columns)
    else:
        converted = parse_numbers(column)
    return get_verbatim_text(column, layout) if converted is None else converted


def get_typed_series(column: Column) -> pl.Series:
    """Return the typed `column` as a series, keeping the resolution of NumPy times and durations."""
    data = column.data
    if isinstance(data, np.ndarray) and data.dtype.kind in "mM":
        unit = "ns" if np.datetime_data(data.dtype)[0] == "ns" else "us"
        return pl.Series(data.astype(f"{data.dtype.kind}8[{unit}]"))
    if isinstance(data, np.ndarray) and data.dtype == object:
        value_types = set(map(type, data)) - {type(None)}
        if int in value_types and any(type(value) is int and abs(value) >= 2**63 for value in data):
            return pl.Series([None if value is None else str(value) for value in data])
        if value_types in ({bool}, {date}, {timedelta}):
            return pl.Series(data.tolist())
    return column.to_series()


def get_verbatim_text(column: Column, layout: FileLayout | None) -> pl.Series:
    """Return the cells of `column` without quotes, with null for empty ones. Only alignment is stripped."""
    return column.text if layout and layout.is_aligned else column.format_texts().replace("", None)


def parse_numbers(column: Column) -> pl.Series | None:
    """Return the text `column` as Int64 or Float64, or None if that could lose information.

    Missing-value markers become null. A modified column is an output, so any spelling of a number counts.
    """
    texts = column.text
    integers = texts.cast(pl.Int64, strict=False)
    if integers.null_count() > texts.null_count():
        texts = texts.set(_find_missing_markers(column), None)
    if not texts.count():
        return None if column.text.count() else integers
    if integers.count() == texts.count() and texts.str.contains(INTEGER).all():
        return integers
    parsed_numbers = column.parsed_numbers
    if len(parsed_numbers.invalid_indices) or len(parsed_numbers.ambiguous_indices):
        return None
    if column.is_modified and not texts.str.contains(cell_syntax.ZERO_PADDED).any():
        return pl.Series(parsed_numbers.values, nan_to_null=True)
    if parsed_numbers.decimal_mark == ",":
        if texts.str.contains(".", literal=True).any():
            return None
        texts = texts.str.replace(",", ".", literal=True)
    if (
        not texts.str.contains(FLOAT).all()
        or texts.filter(texts.str.len_bytes() > 17).str.contains(EXCESS_DIGITS).any()
    ):
        return None
    # Trailing zeros are padding in 1.10 and 2.05, but may be significant in 1.10 and 1.9, or 1.10 and 1.11.
    has_trailing_zeros = parsed_numbers.decimal_mark != "," and texts.str.contains(TRAILING_ZERO).any()
    if has_trailing_zeros and (count_decimals(texts) is None or texts.str.contains(VERSION).all()):
        return None
    return texts.cast(pl.Float64)


def count_decimals(texts: pl.Series) -> int | None:
    """Return the number of decimals that all non-null numbers in `texts` have, or None if it varies."""
    first_text = texts.drop_nulls()[0].replace(",", ".")
    decimal_count = len(first_text.partition(".")[2])
    return decimal_count if texts.str.contains(rf"[.,][0-9]{{{decimal_count}}}$").all() else None


def _find_missing_markers(column: Column) -> pl.Series:
    """Return the mask of missing-value markers in `column`, except numeric ones such as -999."""
    return column.parser.find_missing_cells(column.text) & ~column.text.str.contains("[0-9]").fill_null(False)


def _convert_sheet_cells(column: Column, is_duration: bool) -> pl.Series | None:
    """Return the cells of `column` in the type that they all had in their sheet, or else None."""
    cells = column.to_series().set(_find_missing_markers(column), None)
    if not cells.count():
        return None
    if (
        cells.str.contains(f"^{TYPE_PATTERNS['number']}$").all()
        and not cells.str.contains(cell_syntax.ZERO_PADDED).any()
    ):
        integers = cells.cast(pl.Int64, strict=False)
        return integers if integers.count() == cells.count() else cells.cast(pl.Float64)
    decimal_mark = column.parser.decimal_mark
    if isinstance(parse_cell(cells.drop_nulls()[0], decimal_mark), str):
        return None
    values = [parse_cell(cell, decimal_mark, is_duration) for cell in cells]
    value_type, *other_types = set(map(type, values)) - {type(None)}
    dtype = pl.Float64 if value_type is float else SHEET_TYPES.get(value_type)
    return None if other_types or dtype is None else pl.Series(values, dtype=dtype)
