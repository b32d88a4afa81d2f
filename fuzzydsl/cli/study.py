"""`fuzzydsl study`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from fuzzydsl.cli.options import ClusterOption, GlobalOptions, add_global_options
from fuzzydsl.cli.output import display_progress, print_diagnostics, print_json
from fuzzydsl.cli.report import ReportOption, write_report
from fuzzydsl.diagnostics import Diagnostic
from fuzzydsl.names import format_count
lazy from fuzzydsl.config import LayeredSettings
lazy from fuzzydsl.learning.study.study import study
lazy from fuzzydsl.learning.workers import cluster
lazy from fuzzydsl.reporting.pages.studies import describe_study
lazy from fuzzydsl.tables import as_table, write_table


@add_global_options
def command(
    options: GlobalOptions,
    plan: Annotated[str, typer.Argument(metavar="STUDY.yaml", help="What to run, and the variants.")],
    table: Annotated[
        str | None, typer.Option(metavar="TABLE", help="Use this table, not the file's.")
    ] = None,
    output_path: Annotated[
        str | None, typer.Option("-o", "--output", metavar="OUT", help="Where to write the results.")
    ] = None,
    report: ReportOption = None,
    scheduler: ClusterOption = None,
) -> None:
    """Compare variants of tune, fit or impute: a table of error, spread and time."""

    def override_settings(layers: LayeredSettings) -> LayeredSettings:
        config_layers = (
            LayeredSettings.read(options.config_file) if options.config_file else LayeredSettings()
        )
        for key, value in config_layers.data.items():
            layers = layers.with_value(key, value, config_layers.get_locations_under(key))
        return options.apply_overrides(layers, {})

    plan_data = LayeredSettings.read(plan).data
    input_paths = {
        f"the {key}": Path(plan).parent / str(plan_data[key])
        for key in ("table", "rules")
        if key in plan_data
    }
    options.check_output_paths(
        {**input_paths, "the study": plan, "the file of --table": table}, tables={"-o": output_path}
    )
    journal_base = (
        Path(output_path)
        if output_path and Path(output_path).parent != Path("/dev") and output_path != "-"
        else Path(Path(plan).name)
    )
    journal = journal_base.with_name(f"{journal_base.name}.unfinished")
    with _report_journal_on_interrupt(journal), cluster(scheduler), display_progress("study") as on_progress:
        result = study(
            plan,
            table,
            registry=options.registry,
            adjust=override_settings,
            journal=journal,
            progress=on_progress,
        )
    if result.resumed:
        print_diagnostics(
            [
                Diagnostic(
                    "resumed", f"{format_count(result.resumed, 'run')} came from {journal}", severity="note"
                )
            ]
        )
    if output_path:
        write_table(as_table(result.columns()), output_path)
    if options.json:
        print_json(result.as_json())
    elif output_path != "-":
        print(describe_study(result).render_text())
    write_report(report, result, name=plan)
    journal.unlink(missing_ok=True)


@contextmanager
def _report_journal_on_interrupt(journal: Path) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        if journal.exists():
            message, help_text = f"the finished runs are kept in {journal}", "repeat the command to resume"
            print_diagnostics([Diagnostic("interrupted", message, help=help_text, severity="note")])
        raise
