"""`fuzzydsl models`."""

from typing import Annotated

import typer

from fuzzydsl.cli.options import EVALUATION_KEYS, GlobalOptions, RulesArgument, add_global_options
from fuzzydsl.cli.output import print_json
from fuzzydsl.files import write_text
from fuzzydsl.formats import NATIVE_FORMAT, infer_format
lazy from fuzzydsl.library.comparison import compare_models, measure_errors
lazy from fuzzydsl.library.library import validate_model_name
lazy from fuzzydsl.reporting.pages.listings import (
    describe_comparison,
    describe_saved_forecast,
    describe_saved_forecasts,
    describe_saved_model,
    describe_saved_models,
)
lazy from fuzzydsl.tables import as_table, write_table

app = typer.Typer(no_args_is_help=True, help="The library of saved models and forecasts.")

ModelArgument = Annotated[str | None, typer.Argument(metavar="[NAME]", help="A model, or a version: NAME@2.")]
ForecastOption = Annotated[
    int | None, typer.Option("--forecast", metavar="N", help="A kept forecast, not a model.")
]


@app.command("add")
@add_global_options
def add_model(
    options: GlobalOptions,
    name: Annotated[str, typer.Argument(metavar="NAME", help="An existing name gets a new version.")],
    rules: RulesArgument,
    note: Annotated[str, typer.Option(metavar="TEXT", help="A short description.")] = "",
    table: Annotated[
        str | None, typer.Option("--table", metavar="TABLE", help="Measure its error on these rows.")
    ] = None,
) -> None:
    """Save a rule file under a name."""
    options.check_usage("models add", EVALUATION_KEYS)
    name, system, error = validate_model_name(name), options.load_system(rules), None
    if table:
        error = measure_errors([system], options.load_table(table))[0].errors[0]
    saved_model = options.library.add(name, system, note=note, error=error)
    if options.json:
        print_json(saved_model.as_json())
    else:
        print(f"Saved {saved_model.reference} in {options.library.path}.")


@app.command("list")
@add_global_options
def list_models(options: GlobalOptions, name: ModelArgument = None) -> None:
    """List the latest version of each model, or every version of one."""
    options.check_usage("models list", ())
    models = options.library.models(name)
    if options.json:
        print_json([model.as_json() for model in models])
    elif models:
        print(describe_saved_models(models).render_text())
    else:
        print(f"There are no models in {options.library.path}.")


@app.command("forecasts")
@add_global_options
def list_forecasts(options: GlobalOptions, name: ModelArgument = None) -> None:
    """List the kept forecasts: all of them, or those of one model."""
    options.check_usage("models forecasts", ())
    forecasts = options.library.forecasts(name)
    if options.json:
        print_json([forecast.as_json() for forecast in forecasts])
    elif forecasts:
        print(describe_saved_forecasts(forecasts).render_text())
    else:
        print(f"There are no forecasts{f' of {name}' if name else ''} in {options.library.path}.")


@app.command("show")
@add_global_options
def show_entry(options: GlobalOptions, name: ModelArgument = None, forecast: ForecastOption = None) -> None:
    """Show a model with its rules, or a kept forecast."""
    options.check_usage("models show", ())
    if isinstance(entry_key := _select_entry(name, forecast), int):
        requested_forecast = options.library.forecast(entry_key)
        if options.json:
            print_json(requested_forecast.as_json())
        else:
            print(describe_saved_forecast(requested_forecast).render_text())
        return
    model = options.library.model(entry_key)
    text, forecasts = options.library.text(model.reference), options.library.forecasts(model.reference)
    if options.json:
        print_json(
            model.as_json()
            | {"rules": text, "forecasts": [saved_forecast.number for saved_forecast in forecasts]}
        )
        return
    print(describe_saved_model(model, text, forecasts).render_text())


@app.command("export")
@add_global_options
def export_entry(
    options: GlobalOptions,
    name: ModelArgument = None,
    forecast: ForecastOption = None,
    output_path: Annotated[
        str | None, typer.Option("-o", "--output", metavar="OUT", help="Where to write.")
    ] = None,
) -> None:
    """Write a model as a rule file, or a kept forecast as a table."""
    options.check_usage("models export", ())
    options.check_output_paths({}, rules={"-o": None if output_path == "-" else output_path})
    if isinstance(entry_key := _select_entry(name, forecast), int):
        write_table(as_table(options.library.forecast(entry_key).columns()), output_path)
    elif output_path in (None, "-"):
        print(options.library.text(entry_key), end="")
    elif infer_format(output_path, options.registry) not in (None, NATIVE_FORMAT):
        options.library.load(entry_key).save(output_path)
    else:
        write_text(output_path, options.library.text(entry_key))


@app.command("compare")
@add_global_options
def show_comparison(
    options: GlobalOptions,
    first: Annotated[str, typer.Argument(metavar="A", help="A model, a version or a rule file.")],
    second: Annotated[str, typer.Argument(metavar="B", help="The model to compare it with.")],
    table: Annotated[
        str | None, typer.Option("--table", metavar="TABLE", help="Compare their errors on these rows.")
    ] = None,
) -> None:
    """Show how two models differ."""
    options.check_usage("models compare", EVALUATION_KEYS)
    before, after = options.load_system(first), options.load_system(second)
    comparison = compare_models(before, after, (first, second), options.load_table(table) if table else None)
    if options.json:
        print_json(comparison.as_json())
    else:
        print(describe_comparison(comparison).render_text())


@app.command("remove")
@add_global_options
def remove_entry(
    options: GlobalOptions,
    name: ModelArgument = None,
    forecast: ForecastOption = None,
    force: Annotated[
        bool, typer.Option("--force", help="Even if several versions, or kept forecasts, are lost.")
    ] = False,
) -> None:
    """Remove a model, one version of it, or a kept forecast."""
    options.check_usage("models remove", ())
    if isinstance(entry_key := _select_entry(name, forecast), int):
        removed = [f"forecast {options.library.remove_forecast(entry_key).number}"]
    else:
        removed = [model.reference for model in options.library.remove(entry_key, force=force)]
    if options.json:
        print_json({"removed": removed})
    else:
        print(f"Removed {', '.join(removed)}.")


def _select_entry(name: str | None, forecast: int | None) -> str | int:
    """Return whichever of the model `name` and the `forecast` number is set; exactly one must be."""
    if name is not None and forecast is None:
        return name
    if name is None and forecast is not None:
        return forecast
    raise typer.BadParameter("give either the NAME of a model or --forecast N")
