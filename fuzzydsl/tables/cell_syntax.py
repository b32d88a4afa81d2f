"""The syntax of numbers, missing-value markers and quoted text in a cell.

The patterns are used both by `re`, on a few cells, and by Polars, on whole columns.
"""

import re

lazy import polars as pl

PADDING = " \t\r\n\0\u00a0\u2009\u202f\u200b\u3000\ufeff"
GROUPING = " '\u2019\u00a0\u2009\u202f"
OTHER_MARK = {".": ",", ",": "."}

# In lower case. All are missing values in a numeric column; among labels some may be categories.
MISSING_MARKERS = frozenset({"na", "n/a", "#n/a", "<na>", "nan", "null", "?", "*", "-", "–", "—", ".", ".."})

UNIT = (
    r"(?:[%‰$€£¥₽]|°[CF]?|[kmcµμn]?(?:g|m[²³23]?|s|l|L|Hz|Pa|V|Wh?|J|mol)|[MG](?:Hz|Pa|Wh?|J|B)"
    r"|min|h|lbs?|ft|mph|rpm|bar|psi|pp[mb]|USD|EUR|GBP|[кмс]?[гмл]|руб\.?)"
)
UNITS = rf"{UNIT}(?:[/·]{UNIT})?"


def _make_number_pattern(mark: str) -> str:
    # Groups of two before the last three digits are the Indian style.
    grouped = rf"[1-9][0-9]{{0,2}}(?:[{OTHER_MARK[mark]}{GROUPING}][0-9]{{3}})+" + (
        r"|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" if mark == "." else ""
    )
    fraction = r"\.[0-9]*" if mark == "." else ",[0-9]+"
    digits = rf"(?:(?:[0-9]+|{grouped})(?:{fraction})?|[{mark}][0-9]+)(?:[eE][+-]?[0-9]+)?"
    return rf"^[+\-−–]?(?:{digits}|(?i:inf|infinity))$"


# A number under each decimal mark. Integers match both, and so does an ambiguous number such as 1,234.
NUMBER_PATTERNS = {mark: _make_number_pattern(mark) for mark in ".,"}
AMBIGUOUS_NUMBER = r"^[+\-−–]?[1-9][0-9]{0,2}[.,][0-9]{3}$"
# A quantity with an annotation that prevents parsing it: <0.5, ~12, 3*.
ANNOTATED_NUMBER = rf"^[<>≤≥~≈=(+\-−$€£¥₽ ]*\d+(?:[.,{GROUPING}]\d+)*\s?(?:{UNITS}|[)*\-])?$"
ZERO_PADDED = r"^0[0-9]+$"
QUOTED = r'"[^"]*(?:""[^"]*)*"'

_COMPILED_NUMBER_PATTERNS = {mark: re.compile(pattern) for mark, pattern in NUMBER_PATTERNS.items()}


def match_decimal_marks(text: str) -> set[str]:
    """Return the decimal marks under which `text` is a number."""
    return {mark for mark, pattern in _COMPILED_NUMBER_PATTERNS.items() if pattern.match(text)}


def parse_number(text: str, mark: str) -> float:
    """Parse `text`, which must be a number under the decimal `mark`."""
    digits = re.sub(f"[{OTHER_MARK[mark]}{GROUPING}]", "", text)
    return float(re.sub("^[−–]", "-", digits).replace(mark, "."))


def is_missing_text(text: str) -> bool:
    """Return whether `text`, which may also be a label or a column name, is missing. `Na` is sodium."""
    return not text or (text.lower() in MISSING_MARKERS and text != "Na")


def unquote_cell(cell: str | None) -> str:
    """Return the raw `cell` without its padding and quotes, or "" for None."""
    text = (cell or "").strip(PADDING)
    if text.startswith('"') and re.fullmatch(QUOTED, text):
        return text[1:-1].replace('""', '"').strip(PADDING)
    return text


def unquote_cells(cells: pl.Series) -> pl.Series:
    """Return the raw `cells` without their quotes."""
    if not cells.str.contains('"', literal=True).any():
        return cells
    stripped = cells.str.strip_prefix('"').str.strip_suffix('"')
    removed_counts = cells.str.len_bytes() - stripped.str.len_bytes()
    if not (removed_counts == 1).any() and not stripped.str.contains('"', literal=True).any():
        return stripped
    stripped = cells.str.strip_chars(PADDING).str.strip_prefix('"').str.strip_suffix('"')
    is_quoted = cells.str.contains(f"^[{PADDING}]*{QUOTED}[{PADDING}]*$").fill_null(False)
    return stripped.str.replace_all('""', '"', literal=True).zip_with(is_quoted, cells)


def quote_cells(texts: pl.Series, separator: str) -> pl.Series:
    """Return `texts` as raw cells under `separator`, quoted only where necessary."""
    separator_pattern = r"\s|^$" if separator.startswith(" ") else rf"\x{ord(separator):02x}"
    needs_quotes = texts.str.contains(rf'["\r\n]|{separator_pattern}').fill_null(False)
    if not needs_quotes.any():
        return texts
    return ('"' + texts.str.replace_all('"', '""', literal=True) + '"').zip_with(needs_quotes, texts)


def format_numbers(numbers: pl.Series, mark: str = ".") -> pl.Series:
    """Format `numbers` with the decimal `mark`, in the fewest digits that round-trip.

    Integral values have no fraction, and NaN becomes null.
    """

    if not numbers.dtype.is_float():
        texts = numbers.cast(pl.String)
    else:
        texts = numbers.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return texts if mark == "." else texts.str.replace(".", mark, literal=True)
