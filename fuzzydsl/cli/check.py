"""`fuzzydsl check`."""

from typing import Annotated

import typer

from fuzzydsl.analysis.checking.checker import CheckResult, check_rule_base
from fuzzydsl.cli.options import (
    EVALUATION_KEYS,
    GlobalOptions,
    OptionalTableArgument,
    RulesArgument,
    add_global_options,
)
from fuzzydsl.cli.output import EXIT_FAILURE, print_json
from fuzzydsl.diagnostics import FuzzyDSLError
lazy from fuzzydsl.reporting.pages.checking import describe_check

MAX_FINDINGS_PER_CODE = 10


@add_global_options
def command(
    options: GlobalOptions,
    rules: RulesArgument,
    table: OptionalTableArgument = None,
    show_all: Annotated[
        bool, typer.Option("--all", help=f"Show more than {MAX_FINDINGS_PER_CODE} findings per code.")
    ] = False,
) -> None:
    """Find uncovered regions, contradictions and other errors in a rule file, and run its EXPECT lines."""
    options.check_usage("check", EVALUATION_KEYS)
    try:
        result = check_rule_base(
            options.load_system(rules).structure, None if table is None else options.load_table(table)
        )
    except FuzzyDSLError as error:
        if not options.json:
            raise
        result = CheckResult(list(error.diagnostics), [])
    if options.json:
        print_json(result.as_json())
    else:
        print(describe_check(result, rules, None if show_all else MAX_FINDINGS_PER_CODE).render_text())
    if not result.has_passed:
        raise typer.Exit(EXIT_FAILURE)
