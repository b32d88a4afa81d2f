"""The magnitudes that learning accepts, and the standardisation of columns."""

from typing import NamedTuple, Self

import numpy as np

from fuzzydsl.arrays import Array
from fuzzydsl.diagnostics import make_error
lazy from fuzzydsl.tables import Table

#: Its fourth power, which the variance of squared errors needs, is still finite.
MAX_MAGNITUDE = 1e70


class Standardiser(NamedTuple):
    """The mean and standard deviation of each column. A constant column has an infinite deviation."""

    means: Array
    deviations: Array

    @classmethod
    def from_values(cls, values: Array) -> Self:
        """Return the standardiser of `values`, shaped (row_count, column_count)."""
        return cls(values.mean(axis=0), np.where(np.ptp(values, axis=0), values.std(axis=0), np.inf))

    def transform(self, values: Array) -> Array:
        """Return the z-scores of `values`. They are 0 in a constant column."""
        return (values - self.means) / self.deviations


def check_magnitude(values: Array, table: Table, name: str) -> Array:
    """Return `values`, the numbers in column `name` of `table`, with negligible ones replaced by 0.

    Raise `not-finite` or `too-small` if their variance would overflow or underflow.
    """
    magnitudes = np.abs(values)
    if (is_too_large := magnitudes > MAX_MAGNITUDE).any():
        row = int(is_too_large.argmax())
        message = f"`{values[row]:g}` is too large to learn from"
        help_text = "correct the value, or clear the cell"
        raise make_error("not-finite", message, help=help_text, location=table.format_location(row, name))
    if 0 < (max_magnitude := np.nanmax(magnitudes, initial=0)) < 1 / MAX_MAGNITUDE:
        message = f"the values of `{name}`, at most {max_magnitude:g}, are too small to learn from"
        help_text = "write them in a smaller unit, or as logarithms"
        raise make_error("too-small", message, help=help_text, location=table.name)
    # A subset of rows this close to 0 would be non-constant, but its variance would underflow.
    return np.where(magnitudes < MAX_MAGNITUDE**-2, 0.0, values)
