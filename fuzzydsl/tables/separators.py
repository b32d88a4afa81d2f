"""Tokenising rows of delimited text, and detecting the separator of a file."""

import re
from collections import Counter
from itertools import islice, pairwise
from statistics import fmean

from fuzzydsl.tables import cell_syntax
from fuzzydsl.tables.amounts import parse_amount
from fuzzydsl.tables.dates import is_date
from fuzzydsl.tables.header import NOTE, TextRow, is_comment, is_quantity
from fuzzydsl.tables.layout import RawCells

# In order of preference. Commas and spaces are last, because they most often occur inside cells.
PUNCTUATION_SEPARATORS = ("\t", ";", "|", ",")
SPACE_SEPARATORS = (" ", "  ")
NO_SEPARATOR = "\x1f"
MULTIPLE_VALUES = re.compile(r'[;|\t]|,(?! [^\W\d])|  |^"| "|"$')
LINE_END = r"(?:\r\n|\n|\r)"
SNIFFED_ROW_COUNT = 60
SNIFFED_CHARACTER_COUNT = 100_000


def make_token_pattern(separator: str) -> str:
    """Return a pattern for one raw cell and the `separator` or line ending that follows it."""
    if separator in SPACE_SEPARATORS:
        words = r"[^ \t\r\n]+" + (r"(?: [^ \t\r\n]+)*" if separator == "  " else "")
        return rf"[ \t]*(?:(?:{cell_syntax.QUOTED}|{words})(?:[ \t]*{LINE_END})?|{LINE_END})"
    escaped_separator = rf"\x{ord(separator):02x}"
    return rf"(?: *{cell_syntax.QUOTED} *|[^{escaped_separator}\r\n]*)(?:{escaped_separator}|{LINE_END})"


def get_terminators(separator: str) -> str:
    """Return the characters to strip from the end of a token under `separator` to obtain its cell."""
    return "\r\n" if separator in SPACE_SEPARATORS else separator + "\r\n"


def split_first_rows(
    text: str, separator: str, row_limit: int, character_limit: int
) -> tuple[list[RawCells], list[int]]:
    """Split `text` at `separator` into its first rows, and return them and their boundary offsets.

    It stops after `row_limit` non-empty rows, or after about `character_limit` characters.
    """
    rows: list[RawCells] = []
    offsets, non_empty_count = [0], 0
    cells: list[str] = []
    terminators = get_terminators(separator)
    for match in re.finditer(make_token_pattern(separator), text):
        cells.append(match[0].rstrip(terminators))
        if match[0][-1] in "\r\n":
            rows.append(tuple(cells))
            offsets.append(match.end())
            non_empty_count += any(cells)
            cells = []
            if non_empty_count >= row_limit or (
                match.end() > character_limit and len(rows) >= row_limit // 10
            ):
                break
    return rows, offsets


def detect_separator(text: str, default_separator: str) -> str:
    """Return the separator with the best score on `text`.

    A single column gets a separator that it does not contain, preferably `default_separator`.
    """
    if declaration := re.match(r'"?sep=([^\w"\r\n])"?[\r\n]', text, re.IGNORECASE):
        return declaration[1]
    lines = islice(re.finditer(r"[^\r\n]+", text), 3 * SNIFFED_ROW_COUNT)
    sample = "".join(line[0][:SNIFFED_CHARACTER_COUNT] + "\n" for line in lines)
    candidates = [candidate for candidate in PUNCTUATION_SEPARATORS if candidate in sample]
    if not _has_regular_tabs(sample):
        candidates += [spaces for spaces in SPACE_SEPARATORS if spaces in sample.replace("\t", "  ")]
    rows_by_separator = {
        separator: _split_sample(sample, separator) for separator in [*candidates, NO_SEPARATOR]
    }
    scores = {
        separator: round(_score_separator(rows, separator), 2)
        for separator, rows in rows_by_separator.items()
    }
    best_separator = max(scores, key=scores.__getitem__)
    if (
        best_separator == " "
        and scores.get("  ") == scores[" "]
        and rows_by_separator["  "] != rows_by_separator[" "]
    ):
        return "  "  # Some cells have single spaces inside.
    if best_separator != NO_SEPARATOR:
        return best_separator
    if re.search(r"^ *-?[\d .]+,\d+ *$", sample, re.MULTILINE):
        return ";"
    return next(
        (
            candidate
            for candidate in (default_separator, *PUNCTUATION_SEPARATORS)
            if all(len(row) < 2 for row in rows_by_separator.get(candidate, []))
        ),
        default_separator,
    )


def _has_regular_tabs(sample: str) -> bool:
    """Return whether most lines of `sample` have the same number of tabs, and no spaces between numbers."""
    tab_counts = [line.strip(" \t").count("\t") for line in sample.splitlines()]
    nonzero_counts = [count for count in tab_counts if count]
    is_regular = len(set(nonzero_counts)) == 1 and 2 * len(nonzero_counts) > len(tab_counts)
    return is_regular and not re.search(r"\d +[-+]?\d", sample)


def _split_sample(sample: str, separator: str) -> list[TextRow]:
    """Return the rows of `sample` except empty rows, comments and notes. Cells keep their quotes."""
    raw_rows, _ = split_first_rows(sample, separator, SNIFFED_ROW_COUNT, SNIFFED_CHARACTER_COUNT)
    rows = [row for cells in raw_rows if any(row := [(cell or "").strip() for cell in cells])]
    return [row for row in rows if not (is_comment(row) or NOTE.match(row[0]))] or rows


def _score_separator(rows: list[TextRow], separator: str) -> float:
    """Score `rows` by the consistency of their lengths, their cell scores and their best header score."""
    lower_rows = rows[len(rows) // 2 :] if len(rows) < 10 else rows[len(rows) // 4 :]
    length_counts = Counter(len(row) for row in lower_rows if len(row) > 1 or separator == NO_SEPARATOR)
    if not length_counts:
        return 0
    column_count, modal_row_count = length_counts.most_common(1)[0]
    cell_score = fmean(_score_cell(cell) for row in lower_rows[-12:] for cell in row[:20])
    header_scores = (
        _score_header(row, column_count)
        for row, row_below in pairwise([*rows, rows[-1]])
        if len(row_below) >= min(2, column_count)
    )
    # In prose, any row of words would score as a header, so only the first row is considered.
    is_prose = separator in SPACE_SEPARATORS and not any(
        is_quantity(cell) for row in lower_rows for cell in row[:20]
    )
    header_score = max(islice(header_scores, 1 if is_prose else SNIFFED_ROW_COUNT // 2), default=0)
    return modal_row_count / len(lower_rows) + 2 * cell_score + header_score


def _score_cell(cell: str) -> float:
    """Return 1 if `cell` is a single value, 0 if it is several or a fragment, and 0.5 if uncertain."""
    if (
        cell_syntax.match_decimal_marks(cell)
        or re.fullmatch(cell_syntax.QUOTED, cell)
        or is_date(cell)
        or parse_amount(cell)
    ):
        return 1
    if MULTIPLE_VALUES.search(cell):
        return 0
    return 0.5 if " " in cell and any(map(str.isdigit, cell)) else 1


def _score_header(row: TextRow, column_count: int) -> float:
    """Return a score from 0 to 1 for `row` as the header of `column_count` columns."""
    names = [cell for cell in row[:20] if cell]
    if not names or len(row) < max(column_count - 1, min(2, column_count)):
        return 0
    name_fraction = fmean(
        not is_quantity(cell_syntax.unquote_cell(name)) and _score_cell(name) > 0 for name in names
    )
    return name_fraction if len(row) == column_count else 0.6 * name_fraction
