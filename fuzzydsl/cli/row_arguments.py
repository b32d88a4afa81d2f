"""Parse one input row from name=value arguments."""

import os
import re
from collections.abc import Sequence

import typer

from fuzzydsl.diagnostics import Diagnostic, FuzzyDSLError, make_error
from fuzzydsl.model.variables import Variable
from fuzzydsl.names import NameIndex
from fuzzydsl.system import System
lazy from fuzzydsl.tables.cell_syntax import is_missing_text, match_decimal_marks, parse_number

PLAIN_NUMBER_PATTERN = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
#: Captures the name of a chained assignment, such as `y` in `x=1,y=2`.
CHAINED_ASSIGNMENT_PATTERN = re.compile(r"[,;]([^,;=]+)=")


def is_table_argument(arguments: Sequence[str]) -> bool:
    """Return whether `arguments` is one table path, as opposed to name=value assignments."""
    return len(arguments) == 1 and ("=" not in arguments[0] or os.path.exists(arguments[0]))


def parse_row_arguments(system: System, assignments: Sequence[str]) -> dict[str, str | float | None]:
    """Return the input row of `system` from `assignments`. An omitted input with a `DEFAULT` is None."""
    inputs = {variable.name: variable for variable in system.inputs}
    name_index, diagnostics = NameIndex(inputs), []
    row: dict[str, str | float | None] = {}
    for assignment in assignments:
        if "=" not in assignment:
            help_text = "put no spaces around `=`" if "=" in assignments else "give one table, or only values"
            raise typer.BadParameter(f"`{assignment}` is not of the form name=value; {help_text}")
        # A name or a label may itself contain an equals sign.
        splits = [
            (assignment[: match.start()], assignment[match.end() :]) for match in re.finditer("=", assignment)
        ]
        typed_name, value = next((split for split in splits if name_index.find(split[0])), splits[0])
        name = name_index.find(typed_name)
        if name is None:
            diagnostics.append(
                Diagnostic(
                    "unknown-input",
                    f"there is no input `{typed_name}`",
                    help=name_index.suggest(typed_name),
                    location=assignment,
                )
            )
        elif name in row:
            raise typer.BadParameter(f"`{name}` is given twice")
        elif not NameIndex(inputs[name].labels).find(value) and any(
            map(name_index.find, CHAINED_ASSIGNMENT_PATTERN.findall(value))
        ):
            raise typer.BadParameter(f"`{assignment}` holds several values; separate them with spaces")
        else:
            row[name] = _parse_value(inputs[name], value)
    if diagnostics:
        raise FuzzyDSLError(*diagnostics)
    return {name: None for name, variable in inputs.items() if variable.default is not None} | row


def _parse_value(variable: Variable, text: str) -> str | float | None:
    """Return `text` if it is a plain number or a label; else parse it as a cell (`2,5`, `1 200`, `NA`)."""
    if NameIndex(variable.labels).find(text) or PLAIN_NUMBER_PATTERN.fullmatch(text.strip()):
        return text

    if is_missing_text(text := text.strip()):
        return None
    decimal_marks = match_decimal_marks(text)
    if variable.labels or not decimal_marks:
        return text
    candidates = sorted({parse_number(text, decimal_mark) for decimal_mark in decimal_marks})
    if len(candidates) > 1:
        help_text = f"write {candidates[0]:g} or {candidates[1]:g}"
        message = f"`{text}` could have a decimal mark or a thousands separator"
        raise make_error("ambiguous-number", message, help=help_text, location=f"{variable.name}={text}")
    return candidates[0]
