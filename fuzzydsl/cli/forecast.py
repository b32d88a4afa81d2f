"""`fuzzydsl forecast`."""

import sys
from contextlib import nullcontext, redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

from fuzzydsl.cli.options import (
    ClusterOption,
    GlobalOptions,
    TableArgument,
    add_global_options,
    make_option,
    parse_column_names,
)
from fuzzydsl.cli.output import display_progress, print_diagnostics, print_json
from fuzzydsl.cli.report import ReportOption, write_report
lazy from fuzzydsl.learning.forecast.forecast import forecast
lazy from fuzzydsl.learning.forecast.results import ForecastResult
lazy from fuzzydsl.learning.workers import cluster
lazy from fuzzydsl.library.library import validate_model_name
lazy from fuzzydsl.reporting.pages.forecasts import describe_forecast
lazy from fuzzydsl.tables import as_table, write_table


@add_global_options
def command(
    options: GlobalOptions,
    table: TableArgument,
    target: Annotated[str | None, make_option("COLUMN", "The target column; optional with --model.")] = None,
    horizon: Annotated[
        int | None, make_option("H", "How many periods ahead; 1, or the scenario's.", min=1)
    ] = None,
    output_path: Annotated[
        str | None, make_option("OUT", "Where to write the forecast.", "-o", "--output")
    ] = None,
    time: Annotated[str | None, make_option("COLUMNS", "The time columns, such as year,quarter.")] = None,
    rules: Annotated[str | None, make_option("HINTS.fuzzy", "Expert rules (hints).")] = None,
    scenario: Annotated[str | None, make_option("TABLE", "Assumed future values of other columns.")] = None,
    backtest: Annotated[int, make_option("N", "Backtest at the last N origins.", min=0)] = 0,
    method: Annotated[str | None, make_option("NAME", "A method of `fit`.")] = None,
    ignore: Annotated[list[str] | None, make_option("COLUMNS", "Make no factors from these.")] = None,
    level: Annotated[
        float | None, make_option("FRACTION", "The coverage of the intervals; 0.9 by default.")
    ] = None,
    save: Annotated[str | None, make_option("MODEL.fuzzy", "Where to save the model.")] = None,
    model: Annotated[
        str | None, make_option("MODEL", "Use this rule file or library model.", "--model")
    ] = None,
    keep: Annotated[
        str | None, make_option("NAME", "Keep the forecast and its model in the library.")
    ] = None,
    report: ReportOption = None,
    scheduler: ClusterOption = None,
) -> None:
    """Forecast a column of a table in time order, with intervals."""
    _validate_options(target, model, {"--save": save, "--rules": rules, "--method": method})
    input_paths = {"the table": table, "the hints": rules, "the scenario": scenario, "the model": model}
    options.check_output_paths(
        input_paths, tables={"-o": output_path}, rules={"--save": save, "--report": report}
    )
    keep, data = keep and validate_model_name(keep), options.load_table(table)
    overrides = {
        "--method": ("method.name", method),
        "--ignore": ("fit.ignore", ignore and parse_column_names(ignore, data)),
        "--level": ("forecast.level", level),
    }
    with cluster(scheduler), display_progress("forecast") as on_progress:
        result = forecast(
            data,
            target,
            options.build_config(overrides),
            horizon=horizon,
            time=time or (),
            rules=Path(rules) if rules else None,
            scenario=options.load_table(scenario) if scenario else None,
            backtest=backtest,
            model=options.load_system(model) if model else None,
            progress=on_progress,
        )
    print_diagnostics(result.notices)
    _output_result(options, result, output_path, save, keep)
    write_report(report, result, name=data.name)


def _validate_options(target: str | None, model: str | None, training_options: dict[str, str | None]) -> None:
    if not target and not model:
        raise typer.BadParameter("name the column to forecast with --target")
    if model and (conflicts := [option for option, value in training_options.items() if value]):
        raise typer.BadParameter(f"--model is used as it is, so it cannot go with {conflicts[0]}")


def _output_result(
    options: GlobalOptions,
    result: ForecastResult,
    output_path: str | None,
    model_path: str | None,
    library_name: str | None,
) -> None:
    if output_path:
        write_table(as_table(result.columns()), output_path)
    if model_path:
        result.system.save(model_path)
    saved_forecast = options.library.keep(library_name, result) if library_name else None
    with redirect_stdout(sys.stderr) if output_path == "-" else nullcontext():
        if options.json:
            print_json(
                result.as_json()
                | ({"kept": saved_forecast.number, "model": saved_forecast.model} if saved_forecast else {})
            )
            return
        print(describe_forecast(result).render_text())
        if model_path:
            print(f"Saved the model in {model_path}.")
        if saved_forecast:
            print(
                f"Kept as forecast {saved_forecast.number}, of {saved_forecast.model}, "
                f"in {options.library.path}."
            )
