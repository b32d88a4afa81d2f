"""Inferring the kind of a column, and whether it is a row identifier."""

import re
from itertools import islice
from typing import Literal

import numpy as np

from fuzzydsl.tables import cell_syntax
from fuzzydsl.tables.column import Column
from fuzzydsl.tables.dates import is_date

ColumnKind = Literal["number", "label", "date", "text", "empty"]

MAX_CATEGORY_COUNT = 12
IDENTIFIER_NAME = re.compile(
    r"(?:^|[\W_])(?:id|uuid|guid|ид)$|^id[\W_]|(?-i:[a-z]I[dD])$|^(?:row_?names?|unnamed: \d+|[#№]|№ ?п/п)$"
    r"|^(?:sample|serial|case|row|record|patient|subject|specimen|order)[\W_]?(?:number|num|no|nr)\.?$",
    re.IGNORECASE,
)
COUNTER_NAME = re.compile(
    r"^(?:n[or]\.?|num|number|index|idx|row|record|obs|observation|sample|case|key|code|patient|subject"
    r"|column_1|номер|код)$",
    re.IGNORECASE,
)
DATE_NAME = re.compile(r"(?:^|[\W_])(?<!to.)(?:date|datum|дата)(?:$|[\W_])|^(?:month|datetime|месяц)$", re.I)
SERIAL_DATE_RANGE = (10_959, 73_051)  # From 1930 to 2099.
# Names of quantities whose values are often 1, 2, 3, ... by experimental design.
STEPPED_NAME = re.compile(
    r"^.?\d*$|[(\[,]|(?:^|[\W_])(?:time|second|minute|hour|day|week|month|quarter|year|period|step|cycle|age"
    r"|dose|level|depth|distance|size|count|temp|temperature|speed|load|pressure|input|[kmc]?[gms]|min|h"
    r"|время|день|месяц|год)s?(?:$|[\W_])",
    re.IGNORECASE,
)


def infer_kind(column: Column) -> ColumnKind:
    """Return the kind of `column`. A numeric column with a few invalid cells is still "number"."""
    if not len(column):
        return "empty"
    if not column.is_categorical:
        parsed_numbers = column.parsed_numbers
        if has_serial_dates(column):
            return "date"
        if not len(parsed_numbers.invalid_indices):
            return "empty" if np.isnan(parsed_numbers.values).all() else "number"
        if _is_numeric_with_typos(column):
            return "number"
    labels = {label for label in column.labels_by_text.values() if label is not None}
    if not labels:
        return "empty"
    if column.is_categorical:
        return "label"
    sample = [*islice((text for text, label in column.labels_by_text.items() if label), 100)]
    if sum(map(is_date, sample)) >= max(1, 0.6 * len(sample)):
        return "date"
    non_missing_count = _count_non_missing(column)
    is_unique = len(labels) == non_missing_count >= 5 or len(labels) > max(20, non_missing_count / 2)
    is_prose = len(labels) > 5 and np.median([len(text.split()) for text in sample]) >= 5
    return "text" if is_unique or is_prose else "label"


def is_identifier(column: Column, kind: ColumnKind, name: str, is_leading: bool) -> bool:
    """Return whether `column`, which has `kind` and `name`, identifies rows.

    `is_leading` is whether it is the first of more than two columns.
    """
    if kind in ("empty", "date"):
        return False
    has_identifier_name = bool(IDENTIFIER_NAME.search(name))
    if kind != "number":
        distinct_count = len(set(column.labels_by_text.values()) - {None})
        return (has_identifier_name and distinct_count > _count_non_missing(column) / 2) or (
            kind == "text" and (has_identifier_name or distinct_count >= 0.9 * _count_non_missing(column))
        )
    values = column.parsed_numbers.values[~np.isnan(column.parsed_numbers.values)]
    if not len(values) or np.any(values != np.round(values)):
        return False
    is_unique = len(np.unique(values)) == len(column)
    if has_identifier_name or (
        has_leading_zeros(column) and (is_unique or column.text.str.contains("^0[0-9]{2,}$").any())
    ):
        return True
    if not is_unique or len(values) < 3 or not np.isfinite(values).all():
        return False
    if COUNTER_NAME.match(name):
        return bool(np.ptp(values) < 2 * len(values)) or name.lower() in ("key", "code", "код")
    is_counter = len(values) >= 10 and values[0] in (0, 1) and bool(np.all(np.diff(values) == 1))
    return is_counter and is_leading and not STEPPED_NAME.search(name)


def has_serial_dates(column: Column) -> bool:
    """Return whether `column` is named as a date and holds unformatted spreadsheet serial dates."""
    if not DATE_NAME.search(column.key) or len(column.parsed_numbers.invalid_indices):
        return False
    day_counts = column.parsed_numbers.values[~np.isnan(column.parsed_numbers.values)]
    return bool(
        len(day_counts)
        and day_counts.min() >= SERIAL_DATE_RANGE[0]
        and day_counts.max() < SERIAL_DATE_RANGE[1]
    )


def has_leading_zeros(column: Column) -> bool:
    """Return whether any number in `column` is written with leading zeros."""
    return not column.has_numeric_type and bool(column.text.str.contains(cell_syntax.ZERO_PADDED).any())


def _count_non_missing(column: Column) -> int:
    return sum(count for text, count in column.text_counts.items() if column.labels_by_text[text] is not None)


def _is_numeric_with_typos(column: Column) -> bool:
    """Return whether the non-numeric cells of `column` are errors among numbers, and not categories."""
    values = column.parsed_numbers.values
    numbers = values[~np.isnan(values)]
    invalid_texts = column.text.gather(column.parsed_numbers.invalid_indices)
    is_annotated = invalid_texts.str.contains(cell_syntax.ANNOTATED_NUMBER)
    words = invalid_texts.filter(~is_annotated)
    if len(invalid_texts) > len(numbers) and all(map(is_date, invalid_texts.head(20))):
        return False
    if len(words) and column.text.str.contains(r"^\d{1,2}[A-Za-z]$").all():
        return False  # Beside 1A and 2C, the cell 1B is a label and not a billion.
    distinct_count = len(np.unique(numbers)) + invalid_texts.filter(is_annotated).n_unique()
    if not len(numbers) and distinct_count <= MAX_CATEGORY_COUNT:
        return False
    if len(words) <= 1:
        return True
    if distinct_count > MAX_CATEGORY_COUNT and words.n_unique() <= 3:
        return True
    is_ordinal_scale = (
        distinct_count <= MAX_CATEGORY_COUNT and words.n_unique() == 1 and words.str.contains(r"\d").all()
    )  # 3+
    return len(words) <= (len(numbers) + len(invalid_texts)) / 4 and not is_ordinal_scale
