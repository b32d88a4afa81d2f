"""The documents for a library's models and forecasts, for a model comparison, and for installed plugins."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from fuzzydsl.names import format_count
from fuzzydsl.plugins.operators import Operator
from fuzzydsl.reporting.blocks import DiffBlock, DocumentSection, ListingBlock, TableBlock, TextBlock
from fuzzydsl.reporting.document import Document
from fuzzydsl.reporting.text import format_number
lazy from fuzzydsl.library.comparison import ModelComparison
lazy from fuzzydsl.library.records import SavedForecast, SavedModel
lazy from fuzzydsl.reporting.pages.common import describe_interval_level

MAX_LISTED_NAMES = 5


def describe_saved_models(models: Sequence[SavedModel]) -> Document:
    """List `models`, one per row."""
    return Document("Saved models", [_tabulate_models(models)])


def describe_saved_model(model: SavedModel, text: str, forecasts: Sequence[SavedForecast]) -> Document:
    """Describe `model`, with its rule file `text` and the saved `forecasts` that it made."""
    rules = DocumentSection("Rules", [ListingBlock("The whole rule file", text)])
    return Document(model.reference, [_tabulate_models([model]), _tabulate_forecasts(forecasts), rules])


def describe_saved_forecasts(forecasts: Sequence[SavedForecast]) -> Document:
    """List `forecasts`, one per row."""
    return Document("Saved forecasts", [_tabulate_forecasts(forecasts)])


def describe_saved_forecast(forecast: SavedForecast) -> Document:
    """Describe `forecast`, with its values."""
    sections = [_tabulate_forecasts([forecast]), tabulate_forecast_values(forecast)]
    return Document(f"Forecast {forecast.number}", sections)


def tabulate_forecast_values(forecast: SavedForecast) -> DocumentSection:
    """Return the values, intervals and assumptions of `forecast`, one period per row."""
    columns = forecast.columns()
    rows = [
        [format_number(cell, 6) if isinstance(cell, float) else cell for cell in row]
        for row in zip(*columns.values(), strict=True)
    ]
    return DocumentSection(
        "Values", [TableBlock(list(columns), rows), describe_interval_level(forecast.level)]
    )


def describe_comparison(comparison: ModelComparison) -> Document:
    """Describe `comparison`: the properties and errors of both models, and the diff of their rules."""
    rows = [(key.replace("_", " "), *values) for key, values in comparison.properties.items()]
    rows += [
        (f"error of {output} in {format_count(row_count, 'row')}", *errors)
        for output, row_count, errors in comparison.measurements
    ]
    diff = (
        DiffBlock(comparison.diff_lines) if comparison.diff_lines else TextBlock("Their rules are the same.")
    )
    return Document(
        "Comparison of {} and {}".format(*comparison.names),
        [
            DocumentSection("Models", [TableBlock(["", *comparison.names], rows, "lm")]),
            DocumentSection("Changes", [diff]),
        ],
    )


def describe_plugins(operators: Iterable[Operator]) -> Document:
    """List `operators`, with their origins and parameters."""
    rows = [
        (operator.kind, operator.name, operator.origin, operator.describe_parameters())
        for operator in operators
    ]
    return Document(
        "Plugins",
        [DocumentSection("Plugins", [TableBlock(["kind", "name", "origin", "parameters"], rows, "l")])],
    )


def format_timestamp(timestamp: datetime) -> str:
    """Return `timestamp` in local time, to the minute."""
    return f"{timestamp.astimezone():%Y-%m-%d %H:%M}"


def _tabulate_models(models: Sequence[SavedModel]) -> DocumentSection:
    rows = [
        (
            model.reference,
            format_timestamp(model.saved),
            _abbreviate_names(model.outputs),
            _abbreviate_names(model.factors),
            model.note,
            model.rule_count,
            model.error,
        )
        for model in models
    ]
    header = ["model", "saved", "outputs", "factors", "note", "rules", "error"]
    return DocumentSection("Models", [TableBlock(header, rows, "lllllr")])


def _tabulate_forecasts(forecasts: Sequence[SavedForecast]) -> DocumentSection:
    rows = [
        (
            str(forecast.number),
            forecast.model,
            format_timestamp(forecast.saved),
            forecast.target,
            forecast.steps[0].period,
            forecast.steps[-1].period,
            forecast.note,
        )
        for forecast in forecasts
    ]
    header = ["forecast", "model", "saved", "target", "from", "to", "note"]
    return DocumentSection("Forecasts", [TableBlock(header, rows, "l")] if rows else [])


def _abbreviate_names(names: Sequence[str]) -> str:
    suffix = f" and {len(names) - MAX_LISTED_NAMES} more" if len(names) > MAX_LISTED_NAMES else ""
    return ", ".join(names[:MAX_LISTED_NAMES]) + suffix
