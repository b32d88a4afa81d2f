"""Detecting the header and the first data row among the first rows of a table."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, zip_longest

from fuzzydsl.diagnostics import make_error
from fuzzydsl.tables import cell_syntax
from fuzzydsl.tables.amounts import parse_amount
from fuzzydsl.tables.dates import is_date
from fuzzydsl.tables.layout import RawCells

SAMPLED_ROW_COUNT = 200
SAMPLED_COLUMN_COUNT = 60
QUANTITY = re.compile("|".join([*cell_syntax.NUMBER_PATTERNS.values(), cell_syntax.ANNOTATED_NUMBER]))
UNIT_CELL = re.compile(rf"[(\[].*[)\]]|{cell_syntax.UNITS}|deg ?[CF]|years?|days?|units?|[^\W\d]+/\w{{2,}}")
NOTE = re.compile(r"(?:sources?|notes?|источник|примечани[ея])\s?:|(?:\*+ ?|# )\w|```$", re.I)

TextRow = list[str]


@dataclass(frozen=True)
class HeaderInfo:
    """The row indices of the header and of the first data row, and the columns of numbers or dates."""

    header_index: int | None
    data_start: int
    quantity_columns: frozenset[int]


def detect_header(raw_rows: Sequence[RawCells], header_option: int | None, name: str) -> HeaderInfo:
    """Locate the header and the data in `raw_rows`, the first rows of the file `name`.

    `header_option` is the setting `table.header`: a row number, 0 for no header, or None to detect it.
    """
    rows = [[cell_syntax.unquote_cell(cell) for cell in _sample_cells(cells)] for cells in raw_rows]
    non_empty_indices = [index for index, row in enumerate(rows) if any(row)]
    if not non_empty_indices:
        raise make_error(
            "empty-table", "the table is empty", help="check that this is the right file", location=name
        )
    if header_option and header_option - 1 not in non_empty_indices:
        help_text = "set `table.header` to the row that holds the column names"
        raise make_error(
            "empty-header", "this row is empty", help=help_text, location=f"{name}, row {header_option}"
        )
    content_indices = [
        index for index in non_empty_indices if not is_comment(rows[index])
    ] or non_empty_indices
    sampled_indices = _exclude_repeated_text(rows, content_indices)
    quantity_columns = _find_quantity_columns(
        [rows[index] for index in sampled_indices[len(sampled_indices) // 2 :]]
    )
    header_index = (
        _find_header_index(rows, content_indices, quantity_columns)
        if header_option is None
        else header_option - 1
        if header_option
        else None
    )
    if header_index is None:
        data_start = next(
            (index for index in content_indices if _count_quantities(rows[index], quantity_columns)),
            content_indices[0],
        )
        return HeaderInfo(None, content_indices[0] if header_option == 0 else data_start, quantity_columns)
    if (
        header_option is None
    ):  # In concatenated files, the search may have ended at a repetition of the header.
        name_sets = [sorted(map(str.lower, filter(None, row))) for row in rows[: header_index + 1]]
        header_index = name_sets.index(name_sets[header_index])
    rows_below = rows[header_index + 1 :]
    has_units = bool(rows_below) and (
        _is_units_row(rows_below[0], quantity_columns) or _starts_with_horizontal_rule(rows_below)
    )
    return HeaderInfo(header_index, header_index + 1 + has_units, quantity_columns)


def is_comment(row: TextRow) -> bool:
    """Return whether `row` starts with `#` or is a `sep=` declaration."""
    return bool(row) and (row[0].startswith("#") or bool(re.fullmatch("sep=.?", row[0], re.IGNORECASE)))


def is_quantity(text: str) -> bool:
    """Return whether `text` is a number, possibly with a unit or an annotation such as `<`, or a date."""
    return bool(QUANTITY.match(text)) or (
        any(map(str.isdigit, text)) and bool(parse_amount(text) or is_date(text))
    )


def _exclude_repeated_text(rows: list[TextRow], indices: list[int]) -> list[int]:
    """Return `indices` without the repetitions of rows that have no numbers, if other rows have some."""
    numeric_indices = {index for index in indices if any(map(is_quantity, rows[index]))}
    if not numeric_indices:
        return indices
    first_indices = {tuple(rows[index]): index for index in reversed(indices)}
    distinct_indices = numeric_indices.union(first_indices.values())
    # Data with few numbers, such as a survey of labels, must keep its duplicate rows.
    is_numeric = 2 * len(numeric_indices) >= len(distinct_indices) - 3
    return sorted(distinct_indices) if is_numeric else indices


def _sample_cells(cells: RawCells) -> RawCells:
    """Return `cells`, or their first and last ones if there are more than `SAMPLED_COLUMN_COUNT`."""
    if len(cells) <= SAMPLED_COLUMN_COUNT:
        return cells
    return cells[: SAMPLED_COLUMN_COUNT - 5] + cells[-5:]


def _find_quantity_columns(rows: list[TextRow]) -> frozenset[int]:
    column_indices = set()
    for column_index, cells in enumerate(zip_longest(*rows[-30:], fillvalue="")):
        non_missing_cells = [cell for cell in cells if not cell_syntax.is_missing_text(cell)]
        if non_missing_cells and 2 * sum(map(is_quantity, non_missing_cells)) >= len(non_missing_cells):
            column_indices.add(column_index)
    return frozenset(column_indices)


def _count_quantities(row: TextRow, quantity_columns: frozenset[int]) -> int:
    return sum(is_quantity(row[column_index]) for column_index in quantity_columns if column_index < len(row))


def _count_names(row: TextRow) -> int:
    """Return the number of columns that `row` could name. The first may be unnamed, as for row names."""
    names = (
        {cell for cell in row if cell and not is_quantity(cell)}
        if not _has_numeric_names(row)
        else set(row) - {""}
    )
    return len(names) + (not row[0] and all(row[1:]))


def _find_header_index(
    rows: list[TextRow], content_indices: list[int], quantity_columns: frozenset[int]
) -> int | None:
    """Return the index of the row with the most names before the data, or None if there is no header."""
    lower_rows = [rows[index] for index in content_indices[len(content_indices) // 2 :]]
    lower_rows = [row for row in lower_rows if _count_quantities(row, quantity_columns)] or lower_rows
    max_filled_count, max_cell_count = (
        max(sum(map(bool, row)) for row in lower_rows),
        max(map(len, lower_rows)),
    )
    if not quantity_columns:
        full_indices = [
            index
            for index in content_indices
            if sum(map(bool, rows[index])) >= min(max_filled_count, max(2, 0.6 * max_filled_count))
        ]
        first_index = full_indices[
            len(full_indices) > 2
            and len(rows[full_indices[0]]) > max_cell_count
            and not any(rows[full_indices[0] + 1])
        ]
        if len(full_indices) > 4 and first_index == full_indices[0] and _is_title(rows, full_indices):
            return full_indices[1]
        is_commented = (
            first_index
            and _has_matching_width(rows[first_index - 1], rows[first_index])
            and all(rows[first_index - 1])
        )
        return first_index - 1 if is_commented else first_index
    data_start = _find_data_start(rows, content_indices, quantity_columns)
    best_index, best_name_count = None, min(2, max_filled_count) - 1
    for index in content_indices:
        if index < data_start and not _is_data(rows[index], quantity_columns):
            name_count = min(_count_names(rows[index]), max_cell_count)
            if name_count > best_name_count or (
                name_count == best_name_count
                and best_index is not None
                and _is_better_header(rows, index, quantity_columns)
            ):
                best_index, best_name_count = index, name_count
    return _find_atypical_header(rows, data_start, quantity_columns) if best_index is None else best_index


def _is_better_header(rows: list[TextRow], index: int, quantity_columns: frozenset[int]) -> bool:
    """Return whether row `index` is the header, although an earlier row has as many names.

    Otherwise it may be a data row with an invalid cell.
    """
    row, row_above = rows[index], rows[index - 1]
    if _is_units_row(row, quantity_columns) or (
        _count_words(row, quantity_columns) < len(quantity_columns) and not _has_numeric_names(row)
    ):
        return False
    is_under_title = len(row) == 1 and len(row_above[0].split()) > max(2, len(row[0].split()))
    return len(quantity_columns) > 1 or not any(row_above) or len(row_above) > len(row) or is_under_title


def _is_title(rows: list[TextRow], full_indices: list[int]) -> bool:
    """Return whether the first of `full_indices` is a title in a table of labels.

    It must resemble a title, and the next row's cells must not recur in their columns although others do.
    """
    first_row, names, *data_rows = (rows[index] for index in full_indices)
    is_separated = full_indices[1] - full_indices[0] > full_indices[2] - full_indices[1]
    if not all(names) or not (
        is_separated or len(first_row[0].split()) > 2 or not all(first_row[1:]) or len(first_row) < len(names)
    ):
        return False
    # In concatenated files the names do recur, each time under a title that starts like the first.
    data_rows = [
        row
        for row_above, row in pairwise([names, *data_rows])
        if row != names or row_above[0].split()[:1] != first_row[0].split()[:1]
    ]
    columns = list(zip(names, zip_longest(*data_rows, fillvalue=""), strict=False))
    has_repeats = any(2 * len(set(cells)) <= len(cells) for _, cells in columns)
    return has_repeats and not any(name in cells for name, cells in columns)


def _find_atypical_header(
    rows: list[TextRow], data_start: int, quantity_columns: frozenset[int]
) -> int | None:
    """Return the index of a header that is numeric, starts with `#` or has few names, or else None."""
    first_row = rows[data_start]
    second_row = next((row for row in rows[data_start + 1 :] if any(row)), first_row)
    is_numbered = first_row[:2] in (["0", "1"], ["1", "2"]) and _count_words(first_row, quantity_columns)
    has_tenors = _count_magnitudes(first_row) > 1 and not any(map(_count_magnitudes, rows[data_start + 1 :]))
    if is_numbered or has_tenors or (_has_numeric_names(first_row) and not _has_numeric_names(second_row)):
        return data_start
    index_above = next((index for index in reversed(range(data_start)) if any(rows[index])), None)
    if index_above is None or not _has_matching_width(rows[index_above], first_row):
        return None
    return index_above if is_comment(rows[index_above]) or index_above == data_start - 1 else None


def _count_magnitudes(row: TextRow) -> int:
    """Return the number of cells such as `3M`, which in a header means three months."""
    return sum(bool(amount and amount.magnitude and not amount.unit) for amount in map(parse_amount, row))


def _has_matching_width(row: TextRow, row_below: TextRow) -> bool:
    """Return whether `row` has as many cells as `row_below`, optionally after a separate `#`."""
    return len(row) == len(row_below) > 1 or (row[0] == "#" and len(row) == len(row_below) + 1)


def _find_data_start(
    rows: list[TextRow], content_indices: list[int], quantity_columns: frozenset[int]
) -> int:
    """Return the start of the first run of three data rows. One may be metadata such as `Samples, 150`."""
    run_indices: list[int] = []
    for index in content_indices:
        if not _is_data(rows[index], quantity_columns):
            run_indices = []
        elif (
            2 * _count_quantities(rows[index], quantity_columns) > len(quantity_columns)
            or sum(map(bool, rows[index])) > 2
        ):
            run_indices.append(index)
            if len(run_indices) == 3:
                break
    return run_indices[0] if run_indices else content_indices[-1]


def _is_data(row: TextRow, quantity_columns: frozenset[int]) -> bool:
    """Return whether `row` has quantities in `quantity_columns`. `900, 902, 904, octane` is a header."""
    word_count = _count_words(row, quantity_columns)
    return _count_quantities(row, quantity_columns) > word_count and not (
        word_count and _has_numeric_names(row)
    )


def _count_words(row: TextRow, quantity_columns: frozenset[int]) -> int:
    """Return the number of cells of `row` in `quantity_columns` that are neither quantities nor missing."""
    cells = (row[column_index] for column_index in quantity_columns if column_index < len(row))
    return sum(not cell_syntax.is_missing_text(cell) and not is_quantity(cell) for cell in cells)


def _has_numeric_names(row: TextRow) -> bool:
    """Return whether the numbers in `row` resemble column names: years, dates or a monotonic sequence."""
    texts = [cell for cell in row if is_quantity(cell)]
    if len(texts) >= 2 and all(map(is_date, texts)):
        return len(set(texts)) == len(texts)
    try:
        steps = [b - a for a, b in pairwise(float(text.replace(",", ".")) for text in texts)]
    except ValueError:
        return False
    if texts == [str(count) for count in range(len(texts))]:
        return len(texts) >= 2
    is_evenly_spaced = len(steps) >= 2 and len({round(step, 6) for step in steps}) == 1
    return (is_evenly_spaced or len(steps) >= 8) and (min(steps) > 0 or max(steps) < 0)


def _starts_with_horizontal_rule(rows: list[TextRow]) -> bool:
    """Return whether only the first of `rows` is dashes: a horizontal rule, or a row of absent units."""
    dashes = {cell for cell in rows[0] if cell}
    is_rule = bool(dashes) and all(re.fullmatch("[-=:+]+", cell) for cell in dashes)
    other_rows = (row for row in rows[1:] if row != rows[0] or dashes == {"-"})
    return is_rule and len(rows[0]) > 1 and not any(dashes.intersection(row) for row in other_rows)


def _is_units_row(row: TextRow, quantity_columns: frozenset[int]) -> bool:
    """Return whether `row` holds units. One unit-like cell among words, such as `(lost)`, is bad data."""
    texts_by_column = {
        column_index: cell for column_index, cell in enumerate(row) if not cell_syntax.is_missing_text(cell)
    }
    unit_count = sum(
        column_index in quantity_columns and bool(UNIT_CELL.fullmatch(cell))
        for column_index, cell in texts_by_column.items()
    )
    has_enough_units = unit_count > 1 or (unit_count == 1 and quantity_columns.issuperset(texts_by_column))
    return has_enough_units and not _count_quantities(row, quantity_columns)
