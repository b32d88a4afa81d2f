"""`fuzzydsl explain`."""

from typing import Annotated

import typer

from fuzzydsl.cli.options import (
    EVALUATION_KEYS,
    GlobalOptions,
    RulesArgument,
    TableOrValuesArgument,
    add_global_options,
)
from fuzzydsl.cli.output import print_json
from fuzzydsl.cli.row_arguments import is_table_argument, parse_row_arguments
from fuzzydsl.diagnostics import make_error
lazy from fuzzydsl.tables import Table


@add_global_options
def command(
    options: GlobalOptions,
    rules: RulesArgument,
    data: TableOrValuesArgument,
    row: Annotated[
        int | None, typer.Option(metavar="N", help="The table's row, numbered as in messages.")
    ] = None,
    show_all: Annotated[bool, typer.Option("--all", help="List every rule that fired.")] = False,
) -> None:
    """Explain the outputs of a rule file for one row."""
    options.check_usage("explain", EVALUATION_KEYS)
    system = options.load_system(rules)
    if is_table_argument(data):
        table = options.load_table(data[0])
        explanation = system.explain(table, row=get_row_index(table, row))
    elif row is None:
        explanation = system.explain(parse_row_arguments(system, data))
    else:
        raise typer.BadParameter("`--row` needs a table")
    if options.json:
        print_json(explanation.as_json())
    else:
        print(explanation.render_text(None) if show_all else explanation)


def get_row_index(table: Table, row_number: int | None) -> int:
    """Return the index in `table` of `row_number`, which may be None if the table has one row."""
    row_numbers = list(table.row_numbers)
    if not row_numbers:
        raise make_error("no-such-row", "the table has no rows", help="add one", location=table.name)
    help_text = f"choose one from {row_numbers[0]} to {row_numbers[-1]} with `--row`"
    if row_number is None and len(row_numbers) > 1:
        raise typer.BadParameter(f"the table has {len(row_numbers):,} rows; {help_text}")
    if row_number is not None and row_number not in row_numbers:
        raise make_error(
            "no-such-row", f"there are no values in row {row_number}", help=help_text, location=table.name
        )
    return 0 if row_number is None else row_numbers.index(row_number)
