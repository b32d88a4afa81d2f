"""`fuzzydsl report`, and the option `--report` of other commands."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer

from fuzzydsl.cli.options import (
    EVALUATION_KEYS,
    GlobalOptions,
    OptionalTableArgument,
    RulesArgument,
    add_global_options,
)
from fuzzydsl.cli.output import print_json
from fuzzydsl.files import check_writable
lazy from fuzzydsl.reporting.pages.report import report


def _validate_report_path(path: str | None) -> str | None:
    """Validate `path` before the work starts. The suffix check protects tables and rule files."""
    if path is not None and Path(path).suffix.lower() not in (".html", ".htm"):
        raise typer.BadParameter(f"`{path}` must end in .html")
    if path is not None and not os.path.isdir(Path(path).parent):
        raise typer.BadParameter(f"there is no directory `{Path(path).parent}`")
    if path is not None:
        check_writable(path)
    return path


ReportOption = Annotated[
    str | None,
    typer.Option(
        "--report", metavar="PAGE.html", callback=_validate_report_path, help="Also write a page with plots."
    ),
]


def write_report(path: str | None, subject: Any, data: Any = None, **context: Any) -> None:
    """Save `fuzzydsl.report(subject, data, **context)` at `path`, unless `path` is None."""
    if path:
        report(subject, data, **context).save(path)


@add_global_options
def command(
    options: GlobalOptions,
    rules: RulesArgument,
    table: OptionalTableArgument = None,
    output_path: Annotated[
        str | None,
        typer.Option(
            "-o", "--output", metavar="PAGE.html", callback=_validate_report_path, help="Where to write it."
        ),
    ] = None,
) -> None:
    """Write a self-contained HTML report of a rule file: findings, terms, response and rules."""
    options.check_usage("report", EVALUATION_KEYS)
    document = report(
        options.load_system(rules), None if table is None else options.load_table(table), name=rules
    )
    if output_path:
        document.save(output_path)
    if options.json:
        print_json({"file": output_path} if output_path else {"html": str(document)})
    elif not output_path:
        print(document)
