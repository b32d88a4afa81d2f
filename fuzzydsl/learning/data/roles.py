"""Inference of a column's role: a quantity, a category, or a reason why a model cannot use it."""

import re
from collections.abc import Collection, Iterable
from enum import Enum, auto

import numpy as np

from fuzzydsl.arrays import Array
from fuzzydsl.config.settings import DataSettings
from fuzzydsl.tables import Table
from fuzzydsl.tables.dates import are_compact_dates
from fuzzydsl.tables.kinds import MAX_CATEGORY_COUNT

MAX_LABELS = 200
#: Above `FEW_CATEGORIES` distinct values, an identifier is categorical only with this many rows for each.
MIN_ROWS_PER_LABEL = 5
#: A column of dates may contain some invalid ones, such as 20230231.
MIN_VALID_DATE_FRACTION = 0.9
DATE_SAMPLE_SIZE = 200
#: 12% of six-digit numbers end in a valid month, so fewer distinct values than this could match by chance.
MIN_DISTINCT_MONTHS = 4

#: These patterns match the lower-case words of a column name, joined by spaces.
CODE_NAME = re.compile(
    r"(?:^| )(?:zip ?(?:code)?|post(?:al)? ?code|pin ?code|postal|plz|postleitzahl|postnummer|cep|fips|zcta"
    r"|почтовый индекс|\w+ code)(?: ?[0-9]+)?$|^(?:zip|postcode|plz) (?:of|from|to)\b"
)
QUANTITY_NAME = re.compile(
    r"\b(?:price|cost|income|salary|wage|pay|revenue|sales|amount|budget|value|total|count|population|pop|area"
    r"|size|mass|weight|distance|mileage|pressure|volume|capacity|gdp|usd|eur|lines of code)s?\b"
)
NOTES_NAME = re.compile(r"\b(?:(?:note|comment|remark|description)s?$|примечани|комментари)")


class ColumnRole(Enum):
    """The inferred meaning of a column, which determines whether and how a model uses it."""

    QUANTITY = auto()
    CATEGORY = auto()
    #: Categories that are written as numbers, such as postal codes.
    CODE = auto()
    #: Optional remarks. They can be a factor, but an empty cell is not a value to impute.
    NOTES = auto()
    IDENTIFIER = auto()
    DATE = auto()
    TEXT = auto()
    EMPTY = auto()


def infer_column_roles(
    table: Table, names: Iterable[str], settings: DataSettings, *, numeric_priors: Collection[str] = ()
) -> dict[str, ColumnRole]:
    """Return the role of each column in `names`. Sentinels must already be masked in `table`.

    `numeric_priors` names columns that are expected to be quantities, such as targets.
    Repeated values alone do not make those postal codes; their name or leading zeros still do.
    """
    quantities = set(table.require_columns(settings.quantities))
    return {
        name: ColumnRole.QUANTITY if name in quantities else _infer_role(table, name, name in numeric_priors)
        for name in names
    }


def count_labels(table: Table, name: str) -> int:
    """Return the number of distinct labels in column `name` of `table`."""
    return len(set(table.get_labels(name).tolist()) - {None})


def _infer_role(table: Table, name: str, has_numeric_prior: bool) -> ColumnRole:
    kind = table.get_kind(name)
    if kind in ("empty", "date"):
        return ColumnRole.EMPTY if kind == "empty" else ColumnRole.DATE
    if kind == "number":
        return _infer_numeric_role(table, name, has_numeric_prior)
    labels = [label for label in table.get_labels(name).tolist() if label is not None]
    distinct_count = len(set(labels))
    is_sparse, has_few_values = len(labels) < len(table) / 2, _has_few_values(distinct_count, len(labels))
    has_notes_name = bool(NOTES_NAME.search(_split_words(name)))
    if has_few_values and not is_sparse:
        return ColumnRole.NOTES if has_notes_name and kind == "label" else ColumnRole.CATEGORY
    if table.is_identifier(name):
        return ColumnRole.IDENTIFIER
    if kind == "text":
        return ColumnRole.TEXT
    is_prose = distinct_count == len(labels) or np.median([len(label.split()) for label in labels]) >= 3
    return ColumnRole.NOTES if has_notes_name or (is_sparse and is_prose) else ColumnRole.CATEGORY


def _infer_numeric_role(table: Table, name: str, has_numeric_prior: bool) -> ColumnRole:
    parsed_numbers, words = table.columns_by_name[name].parsed_numbers, _split_words(name)
    values = parsed_numbers.values[np.isfinite(parsed_numbers.values)]
    if not len(values) or (values != np.rint(values)).any() or parsed_numbers.prefix or parsed_numbers.suffix:
        return ColumnRole.QUANTITY
    distinct, has_quantity_name = np.unique(values), bool(QUANTITY_NAME.search(words))
    if _are_dates(distinct):
        return ColumnRole.DATE
    has_code_name = bool(CODE_NAME.search(words)) and "of code" not in words
    if has_code_name or table.is_identifier(name):
        is_repeated = has_code_name and 2 * len(distinct) <= len(values)
        is_categorical = is_repeated or _has_few_values(len(distinct), len(values))
        return ColumnRole.CODE if is_categorical else ColumnRole.IDENTIFIER
    if has_numeric_prior or has_quantity_name or len(parsed_numbers.invalid_indices):
        return ColumnRole.QUANTITY
    return ColumnRole.CODE if _are_postal_codes(distinct, len(values)) else ColumnRole.QUANTITY


def _has_few_values(distinct_count: int, value_count: int) -> bool:
    limit = max(min(MAX_CATEGORY_COUNT, value_count / 2), min(MAX_LABELS, value_count / MIN_ROWS_PER_LABEL))
    return distinct_count <= limit


def _are_dates(distinct: Array) -> bool:
    """Return whether the sorted integers `distinct` are `yyyymmdd` dates or `yyyymm` months."""
    sample = distinct[distinct > 0]  # Databases export a missing date as 0.
    sample = sample[:: 1 + len(sample) // DATE_SAMPLE_SIZE]
    if len(sample) >= MIN_DISTINCT_MONTHS and sample[-1] < 1e6:
        return are_compact_dates((100 * sample + 1).tolist())
    if not len(sample) or not 1e7 < sample[len(sample) // 2] < 1e8:
        return False
    return bool(np.mean([are_compact_dates([value]) for value in sample.tolist()]) >= MIN_VALID_DATE_FRACTION)


def _are_postal_codes(distinct: Array, value_count: int) -> bool:
    """Return whether the sorted integers `distinct`, from `value_count` cells, resemble postal codes.

    These have five or six digits and recur. The levels of a quantity recur too, but they are round,
    evenly spaced or adjacent.
    """
    if not 3 <= len(distinct) <= min(MAX_LABELS, value_count / MIN_ROWS_PER_LABEL):
        return False
    # A five-digit code that was stored as a number has lost its leading zero.
    has_five_digits = distinct[0] >= 1000 and distinct[-1] < 1e5 and np.mean(distinct >= 1e4) >= 2 / 3
    if not (has_five_digits or (distinct[0] >= 1e5 and distinct[-1] < 1e6)):
        return False
    steps = np.diff(distinct)
    is_round = np.mean(distinct % 10 == 0) > 0.5 or np.all(distinct % 5 == 0) or _has_price_endings(distinct)
    return bool(not is_round and np.ptp(steps) > 1 and np.mean(steps == 1) < 0.75)


def _has_price_endings(distinct: Array) -> bool:
    return bool(np.mean(distinct % 100 == 99) > 0.5)


def _split_words(name: str) -> str:
    """Return `name` in lower case with spaces between words: "ship zip code" for `ship_ZipCode`."""
    return " ".join(re.split(r"[\W_]+|(?<=[a-z])(?=[A-Z])", name)).lower().strip()
