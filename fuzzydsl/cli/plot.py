"""`fuzzydsl plot`."""

from enum import StrEnum
from typing import Annotated, Any

import typer

from fuzzydsl.cli.explain import get_row_index
from fuzzydsl.cli.options import EVALUATION_KEYS, GlobalOptions, RulesArgument, add_global_options
from fuzzydsl.cli.output import print_json
from fuzzydsl.cli.row_arguments import parse_row_arguments
from fuzzydsl.system import System
lazy from fuzzydsl.reporting.plots.figures import get_image_format
lazy from fuzzydsl.reporting.stateless import make_stateless

PlotKindChoice = StrEnum("PlotKindChoice", ["terms", "response", "surface", "answer", "coverage"])


@add_global_options
def command(
    options: GlobalOptions,
    rules: RulesArgument,
    output_path: Annotated[
        str, typer.Option("-o", "--output", metavar="OUT", help="A .png, .svg or .pdf file.")
    ],
    arguments: Annotated[
        list[str] | None,
        typer.Argument(metavar="[NAME]... [NAME=VALUE]...", help="Variables to plot, and inputs' values."),
    ] = None,
    kind: Annotated[
        PlotKindChoice, typer.Option(case_sensitive=False, help="What to draw.")
    ] = PlotKindChoice.terms,
    table: Annotated[
        str | None, typer.Option(metavar="TABLE", help="Take the values from this table.")
    ] = None,
    row: Annotated[int | None, typer.Option(metavar="N", help="Its row, numbered as in messages.")] = None,
) -> None:
    """Plot terms, an output's response to its inputs, one row's inference, or the uncovered regions."""
    options.check_usage("plot", EVALUATION_KEYS)
    get_image_format(output_path)
    system = options.load_system(rules)
    names = [
        argument
        for argument in arguments or ()
        if "=" not in argument or argument in system.structure.variables
    ]
    assignments = [argument for argument in arguments or () if argument not in names]
    if (table and assignments) or (row is not None and not table):
        raise typer.BadParameter("give either values, or `--table` with `--row`")
    operating_point: Any
    if table:
        operating_point = system.explain(data := options.load_table(table), row=get_row_index(data, row))
    else:
        operating_point = (
            parse_row_arguments(system, assignments)
            if kind == PlotKindChoice.answer
            else _parse_fixed_inputs(system, assignments)
        )
    system.plot(kind, *names, at=operating_point).save(output_path)
    if options.json:
        print_json({"file": output_path})


def _parse_fixed_inputs(system: System, assignments: list[str]) -> dict[str, Any]:
    """Parse `assignments` for a cross-section plot, in which lagged values can be fixed too."""
    return parse_row_arguments(System(make_stateless(system.structure)), assignments)
