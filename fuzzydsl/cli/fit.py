"""`fuzzydsl fit`."""

from pathlib import Path
from typing import Annotated

import typer

from fuzzydsl.cli.options import (
    ClusterOption,
    GlobalOptions,
    TableArgument,
    add_global_options,
    parse_column_names,
)
from fuzzydsl.cli.output import EXIT_INTERRUPTED, display_progress, print_diagnostics, print_json
from fuzzydsl.cli.report import ReportOption, write_report
from fuzzydsl.diagnostics import Diagnostic
from fuzzydsl.names import format_count
lazy from fuzzydsl.learning.fit.fit import fit
lazy from fuzzydsl.learning.fit.results import FitInterrupted, FitResult
lazy from fuzzydsl.learning.workers import cluster
lazy from fuzzydsl.reporting.pages.fitting import describe_fit
lazy from fuzzydsl.tables import Table


@add_global_options
def command(
    options: GlobalOptions,
    table: TableArgument,
    target: Annotated[list[str], typer.Option(metavar="COLUMNS", help="Numeric or categorical targets.")],
    output_path: Annotated[
        str | None, typer.Option("-o", "--output", metavar="OUT.fuzzy", help="Where to save the rules.")
    ] = None,
    rules: Annotated[str | None, typer.Option(metavar="HINTS.fuzzy", help="Expert rules (hints).")] = None,
    method: Annotated[str | None, typer.Option(metavar="NAME", help="See `fuzzydsl plugins`.")] = None,
    ignore: Annotated[
        list[str] | None, typer.Option(metavar="COLUMNS", help="Never use these as factors.")
    ] = None,
    freeze: Annotated[
        list[str] | None,
        typer.Option(metavar="NAMES", help="Keep these terms or weights fixed, for the method `gmdh`."),
    ] = None,
    classify: Annotated[bool, typer.Option("--classify", help="Read a target's numbers as labels.")] = False,
    folds: Annotated[
        int | None, typer.Option(metavar="N", help="Cross-validation folds; 5 by default, 0 for none.")
    ] = None,
    report: ReportOption = None,
    scheduler: ClusterOption = None,
) -> None:
    """Learn rules from a table: select the factors, and report the validation error."""
    options.check_output_paths({"the table": table, "the hints": rules}, rules={"-o": output_path})
    data = options.load_table(table)
    config = options.build_config(
        {
            "--method": ("method.name", method),
            "--ignore": ("fit.ignore", parse_column_names(ignore, data) if ignore else None),
            "--freeze": ("method.freeze", freeze and ",".join(freeze)),
            "--classify": ("fit.classify", classify or None),
            "--folds": ("fit.folds", folds),
        }
    )
    try:
        with cluster(scheduler), display_progress("fit") as on_progress:
            result = fit(
                data,
                parse_column_names(target, data),
                config,
                rules=Path(rules) if rules else None,
                progress=on_progress,
            )
    except FitInterrupted as interruption:
        _output_result(interruption.result, data, output_path, report, options.json)
        raise typer.Exit(EXIT_INTERRUPTED) from None
    except KeyboardInterrupt:
        print_diagnostics(
            [Diagnostic("interrupted", "there was no model yet, so nothing was saved", severity="note")]
        )
        raise
    _output_result(result, data, output_path, report, options.json)


def _output_result(
    result: FitResult, data: Table, output_path: str | None, report_path: str | None, as_json: bool
) -> None:
    if output_path:
        result.system.save(output_path)
    write_report(report_path, result, data, name=data.name)
    print_diagnostics(result.notices)
    if as_json:
        print_json(result.as_json())
        return
    print(describe_fit(result).render_text(), end="\n\n")
    rule_count_text = format_count(len(result.system.rules), "rule")
    print(
        f"Saved {rule_count_text} in {output_path}."
        if output_path
        else f"Nothing was saved: add `-o model.fuzzy` to keep the {rule_count_text}."
    )
