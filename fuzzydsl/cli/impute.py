"""`fuzzydsl impute`."""

import sys
from contextlib import nullcontext, redirect_stdout
from typing import Annotated

import typer

from fuzzydsl.cli.options import (
    GlobalOptions,
    TableArgument,
    add_global_options,
    make_option,
    parse_column_names,
)
from fuzzydsl.cli.output import display_progress, print_diagnostics, print_json
from fuzzydsl.cli.report import ReportOption, write_report
from fuzzydsl.diagnostics import make_error
lazy from fuzzydsl.config import Config
lazy from fuzzydsl.learning.impute.filling import Imputation
lazy from fuzzydsl.learning.impute.impute import impute
lazy from fuzzydsl.learning.impute.simulation import simulate
lazy from fuzzydsl.reporting.pages.fill_explanation import describe_fill
lazy from fuzzydsl.reporting.pages.imputing import describe_imputation, describe_simulation
lazy from fuzzydsl.tables import Table, as_table, write_table


@add_global_options
def command(
    options: GlobalOptions,
    table: TableArgument,
    output_path: Annotated[
        str | None, make_option("OUT", "Where to write the filled table.", "-o", "--output")
    ] = None,
    method: Annotated[
        str | None, make_option("NAME", "clusters (the default), singleton, or a plugin's.")
    ] = None,
    only: Annotated[
        list[str] | None, make_option("COLUMNS", "Fill only these; the others are still read.")
    ] = None,
    ignore: Annotated[list[str] | None, make_option("COLUMNS", "Neither fill nor read these.")] = None,
    cells: Annotated[str | None, make_option("FILE", "List each filled cell, with an interval.")] = None,
    level: Annotated[
        float | None, make_option("FRACTION", "The coverage of the intervals; 0.9 by default.")
    ] = None,
    explain: Annotated[
        str | None, make_option("ROW:COLUMN", "Show which known cells moved one fill.")
    ] = None,
    save: Annotated[str | None, make_option("FILE.fuzzy", "Write the exact rule file of that fill.")] = None,
    simulate: Annotated[
        bool, typer.Option("--simulate", help="Mask known cells, impute them, and report the error.")
    ] = False,
    hide: Annotated[
        float | None, make_option("FRACTION", "The fraction to mask; by default one cell per row.")
    ] = None,
    report: ReportOption = None,
) -> None:
    """Impute the missing values of a table, and report their uncertainty."""
    _validate_options(simulate, hide, {"-o": output_path, "--cells": cells, "--save": save}, explain)
    options.check_output_paths({}, tables={"-o": output_path})  # Only -o may overwrite the input table.
    options.check_output_paths(
        {"the table": table, "the file of -o": output_path}, tables={"--cells": cells}, rules={"--save": save}
    )
    data = options.load_table(table)
    config = options.build_config(
        {
            "--method": ("method.name", method),
            "--only": ("impute.only", only and parse_column_names(only, data)),
            "--ignore": ("impute.ignore", ignore and parse_column_names(ignore, data)),
            "--hide": ("impute.hide", hide),
            "--level": ("impute.level", level),
        }
    )
    if simulate:
        _run_simulation(data, config, report, options.json)
    else:
        result = _run_imputation(data, config, output_path, cells, explain, save, options.json)
        write_report(report, result, name=data.name)


def _validate_options(
    simulate: bool, hide: float | None, output_paths: dict[str, str | None], explain: str | None
) -> None:
    if simulate and (
        conflicts := [name for name, value in {**output_paths, "--explain": explain}.items() if value]
    ):
        raise typer.BadParameter(f"--simulate only reports errors, so it cannot go with {conflicts[0]}")
    if hide is not None and not simulate:
        raise typer.BadParameter("--hide goes with --simulate")
    if output_paths["--save"] and not explain:
        raise typer.BadParameter("--save needs --explain ROW:COLUMN, to say which cell's rules to write")
    if explain and not (explain.partition(":")[0].strip().isdecimal() and explain.partition(":")[2]):
        raise typer.BadParameter(f"--explain takes a row and a column, as in 12:density, not `{explain}`")


def _run_imputation(
    data: Table,
    config: Config,
    output_path: str | None,
    cells_path: str | None,
    cell_reference: str | None,
    rules_path: str | None,
    as_json: bool,
) -> Imputation:
    cell = _parse_cell_reference(cell_reference, data) if cell_reference else None
    with display_progress("impute") as progress:
        result = impute(data, config, progress=progress)
    print_diagnostics(result.notices)
    explanation = cell and result.explain(*cell)
    system = result.system(*cell) if cell and (rules_path or as_json) else None
    is_table_printed = output_path == "-" or not (output_path or cells_path or cell_reference or as_json)
    if output_path or is_table_printed:
        write_table(result.table, output_path)
    if cells_path:
        write_table(as_table(result.cells()), cells_path)
    if system and rules_path:
        system.save(rules_path)
    # The summary goes to standard error if standard output carries a table.
    with redirect_stdout(sys.stderr) if is_table_printed or cells_path == "-" else nullcontext():
        if as_json:
            print_json(
                result.as_json(include_cells=not (output_path or cells_path))
                | ({"rules": str(system)} if system and not rules_path else {})
                | ({"explanation": explanation.as_json()} if explanation else {})
            )
        elif explanation:
            print(describe_fill(explanation).render_text())
        else:
            print(describe_imputation(result).render_text())
    return result


def _parse_cell_reference(text: str, table: Table) -> tuple[int, str]:
    """Return the row index and the column name in `table` for `text` of the form ROW:COLUMN."""
    row_text, _, column = text.partition(":")
    row_numbers = list(table.row_numbers)
    if int(row_text) not in row_numbers:
        help_text = (
            f"rows are numbered as in the file, here from {row_numbers[0]} to {row_numbers[-1]}"
            if row_numbers
            else None
        )
        raise make_error(
            "missing-row",
            f"the table has no row {int(row_text)} of values",
            help=help_text,
            location=table.name,
        )
    return row_numbers.index(int(row_text)), table.require_columns([column])[0]


def _run_simulation(data: Table, config: Config, report_path: str | None, as_json: bool) -> None:
    with display_progress("impute") as progress:
        result = simulate(data, config, intervals=True, progress=progress)
    write_report(report_path, result, name=data.name)
    print_diagnostics(result.notices)
    if as_json:
        print_json(result.as_json())
    else:
        print(describe_simulation(result).render_text())
