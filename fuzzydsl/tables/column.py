"""One table column: its original cells, and their interpretation as numbers or labels."""

import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy import polars as pl

from fuzzydsl.arrays import Array, Indices
from fuzzydsl.tables import cell_syntax
from fuzzydsl.tables.amounts import Series
from fuzzydsl.tables.cell_parser import CellParser, ParsedNumbers

Labels = NDArray[np.object_]


@dataclass(frozen=True, eq=False)
class Column:
    """Cells in a NumPy array or a Polars series. Raw cells, from a text file, keep padding and quotes."""

    data: NDArray[Any] | Series
    key: str = ""  # Its name in the source, under which the parser caches its format.
    parser: CellParser = field(default_factory=CellParser)
    is_categorical: bool = False  # Declared by its type to hold categories, even numeric ones.
    is_modified: bool = False  # Set by `Table.replace_cells`: it is an output, not passed through.

    def __len__(self) -> int:
        return len(self.data)

    @property
    def has_raw_cells(self) -> bool:
        """Whether the cells are in the syntax of delimited text."""
        return self.parser.separator is not None

    @cached_property
    def has_numeric_type(self) -> bool:
        """Whether the cells are stored as numbers, not as text."""
        if isinstance(self.data, np.ndarray):
            if self.data.dtype == object:
                return all(_is_number(value) or value is None for value in self.data)
            return self.data.dtype.kind in "fiu"
        return self.data.dtype.is_numeric()

    def to_series(self) -> pl.Series:
        """Return the cells as a series of their own type, or as text if their types are mixed."""

        data = self.data
        if not isinstance(data, np.ndarray):
            return data
        if data.dtype.kind in "fiub":
            return pl.Series(data, nan_to_null=True)
        if data.dtype.kind == "M":
            return pl.Series(data.astype("datetime64[us]"))
        if self.has_numeric_type:
            are_integers = all(
                value is None or (isinstance(value, int) and abs(value) < 2**63) for value in data
            )
            return (
                pl.Series(data.tolist(), dtype=pl.Int64)
                if are_integers
                else pl.Series(self.parsed_numbers.values, nan_to_null=True)
            )
        return pl.Series([_format_value(value) for value in data.tolist()], dtype=pl.String)

    def format_texts(self, decimal_mark: str = ".") -> pl.Series:
        """Return the cells as unquoted text. Typed numbers are formatted with `decimal_mark`."""

        series = self.to_series()
        if self.has_raw_cells:
            return cell_syntax.unquote_cells(series)
        if series.dtype.is_numeric():
            return cell_syntax.format_numbers(series, decimal_mark)
        if series.dtype == pl.Datetime:
            texts = series.cast(pl.String).str.replace(r"\.0+($|\+|-)", "$1")
            return texts.str.strip_suffix(" 00:00:00") if texts.str.ends_with(" 00:00:00").all() else texts
        if series.dtype.is_nested() or series.dtype in (pl.Object, pl.Binary, pl.Duration):
            return pl.Series([_format_value(value) for value in series.to_list()], dtype=pl.String)
        return series.cast(pl.String)

    @cached_property
    def text(self) -> pl.Series:
        """The cells without quotes and padding, with null for an empty cell."""
        texts = self.format_texts().str.strip_chars(cell_syntax.PADDING)
        is_empty = (texts == "").fill_null(False)
        return texts.set(is_empty, None) if is_empty.any() else texts

    @cached_property
    def parsed_numbers(self) -> ParsedNumbers:
        """The cells as floats, with the indices of those that are invalid or ambiguous."""
        data = self.data
        if isinstance(data, np.ndarray) and (self.has_numeric_type or data.dtype == bool):
            values = np.asarray(data, dtype=np.float64)
            return ParsedNumbers(self.parser.mask_missing(values, data.dtype == np.float32))
        if self.has_numeric_type:
            values = self.to_series().cast(float).to_numpy()
            return ParsedNumbers(self.parser.mask_missing(values, str(data.dtype) == "Float32"))
        is_text = (
            not isinstance(data, np.ndarray) and data.dtype.to_python() is str and not self.is_categorical
        )
        return self.parser.parse_numbers(self if is_text else Column(self.text, self.key, self.parser))

    @cached_property
    def text_counts(self) -> dict[str, int]:
        """The frequency of each text, in order of first occurrence."""
        texts = self.text.drop_nulls()
        return dict(zip(texts.unique(maintain_order=True), texts.unique_counts(), strict=True))

    @cached_property
    def is_missing_by_marker(self) -> dict[str, bool]:
        """For each marker such as NA, whether it is a missing value if the column holds labels."""
        return self.parser.classify_label_markers(self, list(self.text_counts))

    @cached_property
    def labels_by_text(self) -> dict[str, str | None]:
        """The label of each text: None for a missing value, or else its most frequent spelling."""
        missing_markers = {marker for marker, is_missing in self.is_missing_by_marker.items() if is_missing}
        if not self.has_raw_cells:
            return {text: None if text in missing_markers else text for text in self.text_counts}
        canonical_labels: dict[str, str] = {}
        labels: dict[str, str | None] = dict.fromkeys(self.text_counts)
        for text in sorted(self.text_counts, key=self.text_counts.__getitem__, reverse=True):
            if text not in missing_markers:
                label = unicodedata.normalize("NFC", " ".join(text.split()))
                labels[text] = canonical_labels.setdefault(_normalise_label(label), label)
        return labels

    def get_labels(self, declared_labels: Collection[str] = ()) -> Labels:
        """Return the label of each cell, or None if it is missing.

        If `declared_labels` is not empty, exactly the markers in it are labels, unless `table.gaps` is set.
        """
        labels_by_text = self.labels_by_text
        if declared_labels and self.parser.options.gaps is None:
            labels_by_text = labels_by_text | {
                marker: marker if marker in declared_labels else None for marker in self.is_missing_by_marker
            }
        return np.array([*map(labels_by_text.get, self.text.to_list())], dtype=object)

    def take(self, row_indices: Indices) -> Column:
        """Return a column of the cells at `row_indices`."""
        return replace(self, data=self.data[row_indices])

    def replace_numbers(self, row_indices: Indices, values: Array) -> Column:
        """Return a copy with `values` at `row_indices`, widening the type if they require it."""
        data = self.data
        are_integers = bool(np.all((values == np.round(values)) & (np.abs(values) < 2**53)))
        if isinstance(data, np.ndarray) and data.dtype.kind in "fiuO":
            updated_data = data.astype(
                np.float64 if data.dtype.kind in "iu" and not _fits_integer_type(values, data) else data.dtype
            )
            updated_data[row_indices] = values.astype(np.int64) if are_integers else values
            return replace(self, data=updated_data)

        series, new_values = self.to_series(), pl.Series(values, nan_to_null=True)
        if series.dtype.is_numeric() or series.dtype == pl.Null:
            cast_values = new_values.cast(series.dtype, strict=False)
            if (
                series.dtype.is_float()
                or (cast_values.cast(float) == new_values).fill_null(False).sum() == new_values.count()
            ):
                return self._scatter_values(series, row_indices, cast_values)
            return self._scatter_values(series.cast(float), row_indices, new_values)
        parsed_numbers = self.parsed_numbers
        texts = (
            parsed_numbers.prefix
            + cell_syntax.format_numbers(new_values, parsed_numbers.decimal_mark or ".")
            + parsed_numbers.suffix
        )
        return self.replace_labels(row_indices, np.array(texts.to_list(), dtype=object))

    def replace_labels(self, row_indices: Indices, labels: Labels) -> Column:
        """Return a copy with `labels` at `row_indices`.

        A label that the column already has keeps its stored type: True for "true", 3 for "3".
        """

        texts = pl.Series([_format_value(label) for label in labels], dtype=pl.String)
        if isinstance(self.data, np.ndarray):
            values_by_text = dict(zip(self.text, self.data.tolist(), strict=True))
            updated_data = self.data.astype(object)
            updated_data[row_indices] = [
                values_by_text.get(text, label) for text, label in zip(texts, labels, strict=True)
            ]
            return replace(self, data=updated_data)
        if self.parser.separator is not None:
            return self._scatter_values(
                self.data, row_indices, cell_syntax.quote_cells(texts, self.parser.separator)
            )
        updated_texts = self.format_texts().clone().scatter(row_indices, texts)
        if self.data.dtype == pl.Boolean and updated_texts.is_in(["true", "false"]).all():
            return replace(self, data=updated_texts == "true")
        typed_values = (
            updated_texts.cast(self.data.dtype, strict=False) if self.data.dtype != pl.Boolean else None
        )
        is_lossless = typed_values is not None and typed_values.null_count() == updated_texts.null_count()
        return replace(self, data=typed_values if typed_values is not None and is_lossless else updated_texts)

    def _scatter_values(self, series: pl.Series, row_indices: Indices, values: pl.Series) -> Column:

        gather_indices = np.arange(len(series))
        gather_indices[row_indices] = len(series) + np.arange(len(row_indices))
        return replace(self, data=pl.concat([series, values.alias(series.name)]).gather(gather_indices))


def to_cell_array(values: Any) -> NDArray[Any]:
    """Convert the sequence `values` to an array in which mixed values keep their types."""
    if isinstance(values, np.ma.MaskedArray):
        unmasked = np.array(values.data, dtype=object)
        unmasked[np.ma.getmaskarray(values)] = None
        return unmasked
    if isinstance(values, list | tuple) and not all(map(_is_number, values)):
        return np.fromiter(values, dtype=object, count=len(values))
    cells = np.atleast_1d(values)
    return cells.astype(object) if cells.dtype.kind in "UST" else cells


def _is_number(value: object) -> bool:
    return isinstance(value, float | int | Real) and not isinstance(value, bool)


def _fits_integer_type(values: Array, integers: NDArray[Any]) -> bool:
    limits = np.iinfo(integers.dtype)
    return bool(np.all((values == np.round(values)) & (values >= limits.min) & (values < limits.max)))


def _format_value(value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value and str(value)
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, float | np.floating):
        return None if value != value else str(value).removesuffix(".0")
    return None if type(value).__name__ in ("NAType", "NaTType") else str(value)


def _normalise_label(label: str) -> str:
    """Return the key that is common to variants of `label`, such as male, Male and `MALE.`.

    Case is preserved where it may be significant: AA and Aa, mPa and MPa.
    """
    is_word = re.search(r"[^\W\d]{3}", label) or label.lower() in ("no", "да")
    has_regular_case = label in (label.lower(), label.upper(), label.title(), label.capitalize())
    key = unicodedata.normalize("NFKC", label).casefold()
    return re.sub(r"(?<=\w)\.$", "", key) if is_word and has_regular_case else label
