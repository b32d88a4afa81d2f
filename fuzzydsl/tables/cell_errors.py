"""The error message and help text for a cell that cannot be parsed as a number."""

import shlex

from fuzzydsl.tables.amounts import parse_amount
from fuzzydsl.tables.cell_syntax import match_decimal_marks
from fuzzydsl.tables.column import Column
from fuzzydsl.tables.kinds import ColumnKind


def describe_invalid_cell(text: str, column: Column, kind: ColumnKind) -> tuple[str, str]:
    """Return the message and the help line for the cell `text` of `column`, whose kind is `kind`."""
    parsed_numbers, amount, short_text = column.parsed_numbers, parse_amount(text), shorten_text(text)
    unit = (parsed_numbers.prefix or parsed_numbers.suffix).strip()
    message = f"`{short_text}` is not a number"
    if amount and parsed_numbers.decimal_mark not in match_decimal_marks(amount.digits):
        help_text = f"the column's decimal mark is `{parsed_numbers.decimal_mark}`; use it in every cell"
    elif kind != "number":
        return message, "numbers are needed here; check that this is the right column"
    elif amount and amount.unit != unit:
        message += f" in the column's unit, `{unit}`" if unit else " without a unit, unlike the other cells"
        help_text = "use the same unit in every cell"
    elif any(map(str.isdigit, text)) and not text.startswith("#"):
        help_text = "write a plain number, such as -12.5, or leave the cell empty"
    else:
        help_text = (
            f"correct the cell, or mark it as missing with `--set {shlex.quote(f'table.gaps={short_text}')}`"
        )
    return message, (
        f"{help_text}; `fit`, `forecast` and `impute` can also exclude the column with "
        f"`--ignore {shlex.quote(column.key)}`, or read it as labels with "
        f"`--set {shlex.quote(f'table.labels={column.key}')}`"
    )


def shorten_text(text: str) -> str:
    """Return `text` as one printable line, truncated to 40 characters."""
    line = "".join(character if character.isprintable() else " " for character in text[:41])
    return line if len(line) <= 40 else line[:40] + "..."
