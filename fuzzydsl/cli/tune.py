"""`fuzzydsl tune`."""

from typing import Annotated

import typer

from fuzzydsl.cli.options import GlobalOptions, RulesArgument, TableArgument, add_global_options
from fuzzydsl.cli.output import EXIT_INTERRUPTED, display_progress, print_diagnostics, print_json
from fuzzydsl.cli.report import ReportOption, write_report
from fuzzydsl.formats import infer_format
lazy from fuzzydsl.formats.exporting import export_rule_base
lazy from fuzzydsl.learning.tune.tune import tune
lazy from fuzzydsl.reporting.pages.tuning import describe_tuning

SELECTOR_HELP = "terms, weights, relaxed, constants, a variable, variable.term, a rule's label or a block"


@add_global_options
def command(
    options: GlobalOptions,
    rules: RulesArgument,
    table: TableArgument,
    output_path: Annotated[
        str, typer.Option("-o", "--output", metavar="OUT.fuzzy", help="Where to save the tuned rules.")
    ],
    only: Annotated[
        list[str] | None, typer.Option(metavar="NAMES", help=f"Tune only these: {SELECTOR_HELP}.")
    ] = None,
    freeze: Annotated[
        list[str] | None, typer.Option(metavar="NAMES", help="Keep these parameters fixed.")
    ] = None,
    report: ReportOption = None,
) -> None:
    """Fit a rule file's terms, weights and constants to a table."""
    options.check_output_paths({"the table": table}, rules={"-o": output_path})
    overrides = {
        "--only": ("tune.only", only and ",".join(only)),
        "--freeze": ("tune.freeze", freeze and ",".join(freeze)),
    }
    config, system, data = (
        options.build_config(overrides),
        options.load_system(rules),
        options.load_table(table),
    )
    if format_name := infer_format(
        output_path, options.registry
    ):  # Detect unsupported constructs before tuning.
        export_rule_base(system.structure, format_name)
    with display_progress("tune") as on_progress:
        result = tune(system, data, config, progress=on_progress)
    result.system.save(output_path)
    write_report(report, result, data, before=system, name=rules)
    print_diagnostics(result.notices)
    if options.json:
        print_json(result.as_json())
    else:
        print(describe_tuning(result).render_text())
        unchanged_text = "the rules unchanged, as nothing did better,"
        print(
            f"Saved {f'generation {result.generation}' if result.generation else unchanged_text} "
            f"in {output_path}."
        )
    if result.stopped == "interrupted":
        raise typer.Exit(EXIT_INTERRUPTED)
