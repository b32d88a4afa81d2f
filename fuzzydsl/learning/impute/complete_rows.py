"""The setting `impute.complete_rows`: training on complete rows only, and validating that by folds."""

import math
from dataclasses import replace

import numpy as np

from fuzzydsl.arrays import Mask
from fuzzydsl.diagnostics import make_error
from fuzzydsl.learning.impute.method import ImputationData
from fuzzydsl.names import format_count

MIN_COMPLETE_ROWS = 5
#: The maximum fraction of the rows that one fold makes incomplete.
MAX_FOLD_FRACTION = 0.25


def select_complete_rows(data: ImputationData) -> ImputationData:
    """Return `data` without its incomplete rows. Too few rows, or a constant column, is an error."""
    values = data.values[~np.isnan(data.values).any(axis=1)]
    if len(values) < MIN_COMPLETE_ROWS:
        message = f"training needs {MIN_COMPLETE_ROWS} complete rows, and has {len(values)}"
    elif len(constant_columns := np.flatnonzero(np.ptp(values, axis=0) == 0)):
        name = data.domains[constant_columns[0]].name
        message = f"`{name}` has only one value in the {format_count(len(values), 'complete row')}"
    else:
        return replace(data, values=values)
    help_text = "set it to `false`, or exclude sparse and nearly constant columns with `--ignore`"
    raise make_error("few-complete-rows", message, help=help_text, location="setting `impute.complete_rows`")


def split_mask(mask: Mask) -> list[Mask]:
    """Partition the (row_count, column_count) `mask` into folds of rows, so that the others stay complete.

    The rows of a fold have the same first masked column, because a method may fit each column separately.
    """
    first_columns, fold_masks = np.where(mask.any(axis=1), mask.argmax(axis=1), -1), []
    for column in np.unique(first_columns[first_columns >= 0]):
        rows = np.flatnonzero(first_columns == column)
        fold_count = math.ceil(len(rows) / math.ceil(MAX_FOLD_FRACTION * len(mask)))
        # Interleaved, so that the folds of a sorted table have the same distribution.
        fold_masks += [
            mask & np.isin(np.arange(len(mask)), rows[start::fold_count])[:, None]
            for start in range(fold_count)
        ]
    return fold_masks
