"""Recognising a row that holds the column sums of the rows above it."""

import re
from typing import NamedTuple, Self

import numpy as np

from fuzzydsl.arrays import Array

SUMMARY_WORDS = r"(?:grand )?totals?|sum|average|mean|итого|всего|среднее|summe|gesamt"
SUMMARY_LABEL = re.compile(rf"(?:{SUMMARY_WORDS}):?", re.IGNORECASE)
SUMMARY_HINT = re.compile(rf"\b(?:{SUMMARY_WORDS}|subtotal|all|overall)\b", re.IGNORECASE)
# A displayed total is rounded separately from its addends.
ROUNDING_TOLERANCE = 0.005


class ColumnSums(NamedTuple):
    """Statistics of some rows, each shaped (column_count,). Missing values count as 0."""

    totals: Array
    addend_counts: Array  # The number of nonzero values.
    largest_magnitudes: Array

    @classmethod
    def from_columns(cls, columns: list[Array], rows: slice) -> Self:
        """Return the statistics of `rows` in each of `columns`."""
        statistics = np.zeros((3, len(columns)))
        for index, column in enumerate(columns):
            values = column[rows]
            values = values if (is_finite := np.isfinite(values)).all() else values[is_finite]
            with np.errstate(over="ignore", invalid="ignore"):
                statistics[:, index] = values.sum(), np.count_nonzero(values), np.abs(values).max(initial=0)
        return cls(*statistics)

    def merge(self, other: Self) -> Self:
        """Return the statistics of the rows of both `self` and `other`."""
        with np.errstate(over="ignore", invalid="ignore"):
            totals = self.totals + other.totals
        largest_magnitudes = np.maximum(self.largest_magnitudes, other.largest_magnitudes)
        return type(self)(totals, self.addend_counts + other.addend_counts, largest_magnitudes)


@np.errstate(over="ignore", invalid="ignore")
def is_sum_row(row: Array, sums: ColumnSums, has_summary_label: bool) -> bool:
    """Return whether `row`, shaped (column_count,), equals `sums.totals` by more than coincidence.

    Each addition that a matching column confirms is one unit of evidence. One suffices if
    `has_summary_label`, two if every number in `row` matches, and four if at least a third of them do.
    """
    magnitudes = np.abs(sums.totals)
    # The bound keeps a doubling sequence as data: 1024 is within 0.1% of 1 + 2 + ... + 512.
    tolerances = np.where(magnitudes > 2.2 * sums.largest_magnitudes, ROUNDING_TOLERANCE, 1e-9)
    is_match = np.isfinite(magnitudes) & (np.abs(row - sums.totals) <= tolerances * magnitudes)
    # Small integers of both signs often sum to a value that is typical of the column.
    is_distinctive = (magnitudes > sums.largest_magnitudes) | (magnitudes >= 100) | (row % 0.5 != 0)
    is_evidence = is_match & is_distinctive & (sums.addend_counts >= 2)
    confirmed_addition_count = (sums.addend_counts - 1)[is_evidence].sum()
    if has_summary_label:
        return bool(confirmed_addition_count)
    is_progression = (sums.addend_counts == 2) & np.isclose(magnitudes, 1.5 * sums.largest_magnitudes)
    if is_progression[is_evidence].all():  # 1, 2, 3
        return False
    number_count = np.count_nonzero(~np.isnan(row))
    if is_match.sum() == number_count:
        return bool(confirmed_addition_count >= 2)
    return bool(
        confirmed_addition_count >= 4 and 3 * is_match.sum() >= number_count and sums.addend_counts.max() >= 4
    )
