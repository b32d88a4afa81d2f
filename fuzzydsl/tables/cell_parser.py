"""Parsing text cells as numbers and missing values, in the conventions inferred for their source."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
lazy import polars as pl

from fuzzydsl.arrays import Array, Indices
from fuzzydsl.tables import cell_syntax
from fuzzydsl.tables.amounts import parse_amount, strip_affixes
from fuzzydsl.tables.cell_syntax import MISSING_MARKERS, NUMBER_PATTERNS, OTHER_MARK
from fuzzydsl.tables.dates import is_date
from fuzzydsl.tables.options import TableOptions

NO_INDICES: Indices = np.empty(0, np.intp)
SAMPLED_CELL_COUNT = 4000
NONZERO_DIGITS_TO_ONE = str.maketrans("23456789", "1" * 8)
DECIMAL_POINT_CURRENCIES = ("$", "US$", "£", "¥", "₹")  # So `$1,200` has a thousands separator.


class ParsedNumbers(NamedTuple):
    """A column as floats. `values` is NaN for missing values and at `invalid_indices`."""

    values: Array
    invalid_indices: Indices = NO_INDICES
    ambiguous_indices: Indices = NO_INDICES  # Cells such as 1,234 whose decimal mark is unknown.
    decimal_mark: str | None = None
    prefix: str = ""
    suffix: str = ""
    ambiguous_magnitude: str | None = None  # A suffix such as K that was read as a magnitude, not a unit.


class TextColumn(Protocol):
    """The part of `Column` that `CellParser` reads."""

    @property
    def key(self) -> str: ...
    @property
    def text(self) -> pl.Series: ...
    @property
    def parsed_numbers(self) -> ParsedNumbers: ...
    def to_series(self) -> pl.Series: ...


@dataclass(eq=False)
class CellParser:
    """The number format and missing-value markers of one source.

    All batches of the source share one parser, so that what is inferred from the first applies to the rest.
    """

    options: TableOptions = field(default_factory=TableOptions.model_construct)
    separator: str | None = None  # None if cells are plain values, with no quoting and with native nulls.
    is_typed: bool = True  # Whether the source has numeric types, whose text has a decimal point.
    sample_columns: Sequence[TextColumn] = field(default_factory=list)
    column_decimal_marks: dict[str, str] = field(default_factory=dict)
    column_units: dict[str, str] = field(default_factory=dict)
    is_missing_cache: dict[tuple[str, str], bool] = field(default_factory=dict)
    reported_columns: set[str] = field(default_factory=set)  # Those whose meaning of NA has been reported.

    @cached_property
    def decimal_mark_votes(self) -> Counter[str]:
        """For each decimal mark, the number of columns that can be parsed only with it."""
        votes: Counter[str] = Counter()
        row_count = max(10, SAMPLED_CELL_COUNT // max(1, len(self.sample_columns)))
        for column in self.sample_columns[:SAMPLED_CELL_COUNT]:
            # The digits 1 to 9 are interchangeable here, which leaves few distinct cells to examine.
            cells = {
                (cell or "").translate(NONZERO_DIGITS_TO_ONE) for cell in column.to_series().head(row_count)
            }
            texts = set(map(cell_syntax.unquote_cell, cells))
            matching_marks = [
                _find_decimal_marks(text) for text in texts if not cell_syntax.is_missing_text(text)
            ]
            if len(common_marks := set(".,").intersection(*matching_marks)) == 1:
                votes.update(common_marks)
        return votes

    @cached_property
    def decimal_mark(self) -> str:
        """The default decimal mark. Without other evidence, a semicolon separator implies a comma."""
        if self.options.decimal or self.is_typed:
            return self.options.decimal or "."
        return (
            self.decimal_mark_votes.most_common(1)[0][0]
            if self.decimal_mark_votes
            else ","
            if self.separator == ";"
            else "."
        )

    @cached_property
    def missing_numbers(self) -> list[float]:
        """The values of the markers in `options.gaps` that are numbers."""
        return [
            cell_syntax.parse_number(marker, max(marks))  # A decimal point, if both marks match.
            for marker in self.options.gaps or ()
            if (marks := cell_syntax.match_decimal_marks(marker))
        ]

    def mask_missing(self, values: Array, is_float32: bool = False) -> Array:
        """Return `values` with NaN for `missing_numbers`, compared in single precision if `is_float32`."""
        if not self.missing_numbers:
            return values
        with np.errstate(over="ignore"):
            markers = np.array(self.missing_numbers, np.float32 if is_float32 else np.float64)
        return np.where(np.isin(values, markers), np.nan, values)

    def is_unambiguous_mark(self, mark: str) -> bool:
        """Return whether `mark` before three digits is a decimal mark without further evidence."""
        if mark == "." and self.separator == "," and not self.options.decimal:
            return not self.decimal_mark_votes[","] or bool(self.decimal_mark_votes["."])
        return mark == self.decimal_mark and (
            self.is_typed or bool(self.options.decimal) or len(self.decimal_mark_votes) < 2
        )

    def parse_numbers(self, column: TextColumn) -> ParsedNumbers:
        """Parse the text `column` as numbers, by a cast if that suffices and otherwise by patterns."""
        mark = self.column_decimal_marks.get(column.key, self.decimal_mark)
        if self.options.gaps or column.key in self.column_units or not self.is_unambiguous_mark(mark):
            return self._parse_by_patterns(column)
        values = _cast_to_float(column.to_series(), mark)
        if not self._are_failures_missing(column.to_series(), values):
            values = _cast_to_float(column.text, mark)
            if not self._are_failures_missing(column.text, values):
                return self._parse_by_patterns(column)
        return ParsedNumbers(values.to_numpy(), decimal_mark=mark)

    def _are_failures_missing(self, texts: pl.Series, values: pl.Series) -> bool:
        if values.null_count() == texts.null_count():
            return True
        failed_texts = texts.filter(values.is_null())
        return (
            self.find_missing_cells(failed_texts.head(100)).all()
            and self.find_missing_cells(failed_texts.unique()).all()
        )

    def _parse_by_patterns(self, column: TextColumn) -> ParsedNumbers:
        is_present = ~self.find_missing_cells(column.text)
        if not column.text.str.contains(r"(?i)\d|inf|∞").any():  # Most label columns, which need no patterns.
            invalid_indices = np.flatnonzero(is_present.to_numpy())
            return ParsedNumbers(
                np.full(len(is_present), np.nan), invalid_indices, decimal_mark=self.decimal_mark
            )
        amounts = strip_affixes(column.text.set(~is_present, None), self.column_units.get(column.key))
        if unit := (amounts.prefix or amounts.suffix).strip():
            self.column_units[column.key] = unit
        texts = amounts.numbers
        is_number_by_mark = {
            mark: texts.str.contains(NUMBER_PATTERNS[mark]).fill_null(False) for mark in ".,"
        }
        is_ambiguous = texts.str.contains(cell_syntax.AMBIGUOUS_NUMBER).fill_null(False)
        inferred_mark = self._infer_decimal_mark(column.key, texts, is_number_by_mark, is_ambiguous)
        mark = inferred_mark or self.decimal_mark
        digits = texts.set(~is_number_by_mark[mark], None).str.replace_all(
            f"[{OTHER_MARK[mark]}{cell_syntax.GROUPING}]", ""
        )
        if amounts.exponents is not None:  # Parsing 1.1e3 is exact, whereas 1.1 * 1000 is not.
            digits += amounts.exponents
        values = _cast_to_float(digits.str.replace("^[−–]", "-"), mark).to_numpy()
        invalid_indices = np.flatnonzero(is_present.to_numpy() & np.isnan(values))
        ambiguous_indices = NO_INDICES if inferred_mark else np.flatnonzero(is_ambiguous.to_numpy())
        affixes = amounts.prefix, amounts.suffix, amounts.ambiguous_magnitude
        return ParsedNumbers(self.mask_missing(values), invalid_indices, ambiguous_indices, mark, *affixes)

    def _infer_decimal_mark(
        self, key: str, texts: pl.Series, is_number_by_mark: dict[str, pl.Series], is_ambiguous: pl.Series
    ) -> str | None:
        """Return the decimal mark of the column `key`, or None if it is ambiguous.

        The option has priority, then the column's own `texts`, and then the other columns.
        """
        if known_mark := self.options.decimal or self.column_decimal_marks.get(key):
            return known_mark
        if point_margin := int(is_number_by_mark["."].sum()) - int(is_number_by_mark[","].sum()):
            return self.column_decimal_marks.setdefault(key, "." if point_margin > 0 else ",")
        if not is_ambiguous.any():
            return self.decimal_mark
        observed_mark = texts.filter(is_ambiguous)[0][-4]
        if self.is_unambiguous_mark(observed_mark):
            return str(observed_mark)
        if (
            observed_mark == ","
            and self.column_units.get(key) in DECIMAL_POINT_CURRENCIES
            and not self.decimal_mark_votes[","]
        ):
            return "."
        if self.is_typed or (observed_mark == "." and self.separator == ","):
            return None
        if len(self.decimal_mark_votes) == 1:
            return self.decimal_mark
        # Three digits after the mark in some cells and no mark in others indicates a thousands separator.
        has_short_integers = self.separator == "," and texts.str.contains("^-?[1-9][0-9]{1,2}$").any()
        return "." if has_short_integers and not self.decimal_mark_votes[","] else None

    def find_missing_cells(self, texts: pl.Series) -> pl.Series:
        """Return the mask of `texts` that are missing values in a numeric column."""
        markers = [*MISSING_MARKERS, *(marker.lower() for marker in self.options.gaps or ())]
        is_missing = texts.str.to_lowercase().is_in(markers).fill_null(True)
        return is_missing | self._match_missing_numbers(texts) if self.missing_numbers else is_missing

    def _match_missing_numbers(self, texts: pl.Series) -> pl.Series:
        """Return which `texts` equal one of `missing_numbers`. `1,000` depends on the decimal mark."""
        values = _cast_to_float(texts.str.replace("^[−–]", "-").str.replace(",", ".", literal=True), ".")
        is_ambiguous = texts.str.contains(cell_syntax.AMBIGUOUS_NUMBER)
        return (values.is_in(self.missing_numbers) & ~is_ambiguous).fill_null(False)

    def classify_label_markers(self, column: TextColumn, labels: list[str]) -> dict[str, bool]:
        """Return whether each marker among `labels`, the distinct texts of `column`, is a missing value."""
        if self.options.gaps is not None:
            texts = pl.Series(labels, dtype=pl.String)
            return dict.fromkeys(
                [*self.options.gaps, *texts.filter(self._match_missing_numbers(texts))], True
            )
        if self.separator is None:
            return {}
        markers = [label for label in labels if label.lower() in MISSING_MARKERS]
        other_labels = [label for label in labels if label.lower() not in MISSING_MARKERS]
        for marker in markers:
            if (column.key, marker) not in self.is_missing_cache:
                self.is_missing_cache[column.key, marker] = not other_labels or self._is_missing_marker(
                    marker, other_labels, column
                )
        return {marker: self.is_missing_cache[column.key, marker] for marker in markers}

    def _is_missing_marker(self, marker: str, other_labels: list[str], column: TextColumn) -> bool:
        if marker in ("-", "–", "—", "*", ".", ".."):  # A grade, beside + or **.
            return not any(re.fullmatch(r"[-+±*./]+", label) for label in other_labels)
        if marker.lower() != "na":
            return marker != "Nan"
        if all(map(is_date, other_labels[:10])):
            return True
        # NA is a missing value only if the rest of the file writes missing values identically.
        raw_cell = column.to_series().filter(column.text == marker)[0].strip()
        if self._raw_missing_markers:
            return raw_cell in self._raw_missing_markers
        other_columns = (other for other in self.sample_columns if other.key != column.key)
        return raw_cell == marker and any((other.text == marker).any() for other in other_columns)

    @cached_property
    def _raw_missing_markers(self) -> set[str]:
        """The raw cells, quotes included, that are missing values in the numeric columns."""
        raw_markers: set[str] = set()
        for column in self.sample_columns:
            missing_mask = np.isnan(column.parsed_numbers.values)
            if (
                missing_mask.any()
                and not missing_mask.all()
                and not len(column.parsed_numbers.invalid_indices)
            ):
                raw_markers.update(
                    (cell or "").strip() for cell in column.to_series().filter(missing_mask).unique()
                )
        return raw_markers


def _cast_to_float(texts: pl.Series, mark: str) -> pl.Series:
    """Cast `texts` with the decimal `mark` to floats. Grouped numbers and other text become null."""
    if mark == ",":
        if texts.str.contains(".", literal=True).any():
            texts = texts.str.replace(".", "?", literal=True)
        texts = texts.str.replace(",", ".", literal=True)
    return texts.cast(pl.Float64, strict=False)


def _find_decimal_marks(text: str) -> set[str]:
    """Return the decimal marks under which `text` is a number, with or without a currency or unit."""
    return cell_syntax.match_decimal_marks(text) or cell_syntax.match_decimal_marks(
        amount.digits if (amount := parse_amount(text)) else ""
    )
