"""`fuzzydsl fmt`."""

import sys
from typing import Annotated

import typer

from fuzzydsl.analysis.formatting import format_file
from fuzzydsl.cli.options import GlobalOptions, add_global_options
from fuzzydsl.cli.output import EXIT_FAILURE, print_json
from fuzzydsl.diagnostics import FuzzyDSLError, make_error
from fuzzydsl.formats import NATIVE_FORMAT, infer_format
from fuzzydsl.plugins.registry import Registry


@add_global_options
def command(
    options: GlobalOptions,
    files: Annotated[list[str], typer.Argument(metavar="RULES...", help="Rule files, or files of hints.")],
    check: Annotated[
        bool, typer.Option("--check", help="Change nothing, and exit 1 if a file needs formatting.")
    ] = False,
) -> None:
    """Format rule files in place. Comments and results are preserved."""
    options.check_usage("fmt", ())
    changed_files, failed_files = [], []
    for file in files:
        try:
            _require_rule_language(file, options.registry)
            if format_file(file, write=not check):
                changed_files.append(file)
        except FuzzyDSLError as error:
            print(error, end="\n\n", file=sys.stderr)
            failed_files.append(file)
    if options.json:
        print_json({"changed": changed_files, "failed": failed_files})
    else:
        for file in changed_files:
            print(f"{file} needs formatting" if check else f"formatted {file}")
    if failed_files or (check and changed_files):
        raise typer.Exit(EXIT_FAILURE)


def _require_rule_language(file: str, registry: Registry) -> None:
    if (format_name := infer_format(file, registry)) not in (None, NATIVE_FORMAT):
        message = f"only the rule language can be formatted, and this is a `{format_name}` file"
        raise make_error(
            "foreign-format", message, help="`fuzzydsl convert` turns it into a rule file", location=file
        )
