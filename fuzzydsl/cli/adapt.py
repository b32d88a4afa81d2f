"""`fuzzydsl adapt`."""

from typing import Annotated

import typer

from fuzzydsl.cli.options import GlobalOptions, TableArgument, add_global_options
from fuzzydsl.cli.output import EXIT_INTERRUPTED, display_progress, print_diagnostics, print_json
from fuzzydsl.cli.report import ReportOption, write_report
from fuzzydsl.names import format_count
lazy from fuzzydsl.learning.adapt.adapt import adapt
lazy from fuzzydsl.library.library import validate_model_name
lazy from fuzzydsl.reporting.pages.adaptation import describe_adaptation


@add_global_options
def command(
    options: GlobalOptions,
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A rule file, or a model in the library.")],
    table: TableArgument,
    output_path: Annotated[
        str | None,
        typer.Option("-o", "--output", metavar="OUT.fuzzy", help="Where to save the adapted rules."),
    ] = None,
    keep: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="Save them in the library; the default for a library model without -o."
        ),
    ] = None,
    last: Annotated[int | None, typer.Option(metavar="N", help="Only the last N rows are new.")] = None,
    memory: Annotated[
        float | None,
        typer.Option(metavar="ROWS", help="The prior model's weight in rows; estimated by default."),
    ] = None,
    only: Annotated[
        list[str] | None, typer.Option(metavar="NAMES", help="Adapt only these parameters, as in `tune`.")
    ] = None,
    freeze: Annotated[
        list[str] | None, typer.Option(metavar="NAMES", help="Keep these parameters fixed.")
    ] = None,
    report: ReportOption = None,
) -> None:
    """Update a model with new rows: keep its rules, and re-estimate its parameters."""
    if not output_path and not keep:
        if not options.is_library_reference(model):
            raise typer.BadParameter("say where to save the result, with -o OUT.fuzzy or --keep NAME")
        keep = model.partition("@")[0]
    options.check_output_paths({"the table": table}, rules={"-o": output_path})
    overrides = {
        "--last": ("adapt.last", last),
        "--memory": ("adapt.memory", memory),
        "--only": ("tune.only", only and ",".join(only)),
        "--freeze": ("tune.freeze", freeze and ",".join(freeze)),
    }
    keep, config = keep and validate_model_name(keep), options.build_config(overrides)
    system, data = options.load_system(model), options.load_table(table)
    with display_progress("adapt") as on_progress:
        result = adapt(system, data, config, progress=on_progress)
    destinations = []
    if output_path:
        result.system.save(output_path)
        destinations.append(output_path)
    if keep:
        note = f"{model} adapted to {format_count(result.rows, 'row')}"
        destinations.append(options.library.add(keep, result.system, note=note).reference)
    write_report(report, result, before=system, name=model)
    print_diagnostics(result.notices)
    if options.json:
        print_json(result.as_json() | {"saved": destinations})
    else:
        print(describe_adaptation(result).render_text())
        print(f"\nSaved as {' and '.join(destinations)}.")
    if result.interrupted:
        raise typer.Exit(EXIT_INTERRUPTED)
