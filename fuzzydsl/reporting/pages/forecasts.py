"""The document for `forecast`."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from fuzzydsl.arrays import Array
from fuzzydsl.learning.forecast.results import BacktestResult, ForecastResult
from fuzzydsl.names import format_count
from fuzzydsl.reporting.blocks import (
    DeferredSections,
    DocumentBlock,
    DocumentSection,
    TableBlock,
    TableCell,
    TextBlock,
    make_gallery,
    make_lead,
    render_image,
)
from fuzzydsl.reporting.document import Document
from fuzzydsl.reporting.pages import common
from fuzzydsl.reporting.text import format_number
lazy from fuzzydsl.reporting.plots.forecasts import plot_backtest, plot_forecast

MAX_TEXT_FACTORS = 8
BACKTEST_NOTE = (
    "Beside the forecast's error are those of repeating the last value, and of adding the average change so "
    "far (drift). The ratio is to the better of these two."
)


def describe_forecast(result: ForecastResult, name: str | None = None) -> Document:
    """Describe `result`, a forecast from the table `name`."""

    def compute_introduction() -> Iterator[DocumentSection]:
        period_range = " to ".join(dict.fromkeys([result.periods[0], result.periods[-1]]))
        source = f" of `{name}`" if name else ""
        yield make_lead(f"For {period_range}, from {format_count(len(result.history), 'period')}{source}.")
        draw = partial(plot_forecast, forecast=result)
        yield DocumentSection(
            "Forecast", make_gallery([render_image("The history and the forecast", draw, 4.2, is_wide=True)])
        )

    def compute_details() -> Iterator[DocumentSection]:
        yield DocumentSection("Assumptions", _describe_assumptions(result))
        yield common.describe_diagnostics(result.notices)
        if result.backtest:
            draw = partial(plot_backtest, forecast=result)
            plot = render_image("Backtest forecasts and outcomes", draw, 3.8, is_wide=True)
            yield DocumentSection(
                "Backtest", [TextBlock(BACKTEST_NOTE, is_muted=True), *make_gallery([plot])]
            )
        yield common.describe_variables(result.system.structure)
        yield common.describe_terms(result.system.structure)
        yield common.describe_rules(result.system)

    rows = [(period, *(format_number(value, 5) for value in values)) for period, *values in result.steps]
    summary: list[DocumentBlock] = [
        TableBlock(["period", result.target, "lower", "upper"], rows),
        common.describe_interval_level(result.level),
        TextBlock(result.reason, is_lead=True, is_continuation=True),
    ]
    return Document(
        f"Forecast of {result.target}",
        [
            DeferredSections(compute_introduction),
            DocumentSection("Forecast", summary),
            DocumentSection("Factors", common.tabulate_factors(result.factors, MAX_TEXT_FACTORS)),
            DocumentSection("Hints", common.tabulate_hints(result.hints)),
            DocumentSection("Backtest", list(_describe_backtest(result.backtest)) if result.backtest else []),
            DeferredSections(compute_details),
        ],
        ["Forecast", "Assumptions", "Notices", "Backtest"],
    )


def _describe_assumptions(result: ForecastResult) -> list[DocumentBlock]:
    columns = [
        _format_column(np.array(values)) if all(isinstance(value, float) for value in values) else values
        for values in result.assumed.values()
    ]
    grid = TableBlock(["period", *result.assumed], list(zip(result.periods, *columns, strict=True)))
    return [TextBlock("The forecast takes the other columns to have these values."), grid] if columns else []


def _format_column(values: Array) -> list[str | None]:
    """Format `values` with a common number of decimals, which gives the largest five significant digits."""
    max_magnitude = np.abs(values[np.isfinite(values)]).max(initial=0) or 1
    decimals = max(0, 4 - int(np.floor(np.log10(max_magnitude))))
    return [f"{value:,.{decimals}f}" if np.isfinite(value) else None for value in values]


def _describe_backtest(backtest: BacktestResult) -> Iterator[DocumentBlock]:
    steps = [(str(step), accuracy) for step, accuracy in enumerate(backtest.by_step, 1)]
    if len(steps) > 1:
        steps.append(("all", backtest.overall))
    rows = [
        (
            step,
            *accuracy[:4],
            TableCell(f"{accuracy.ratio:.2f}", "good" if accuracy.ratio < 0.995 else "")
            if accuracy.forecasts and accuracy.ratio is not None
            else None,
            f"{accuracy.coverage:.0%}" if accuracy.forecasts else None,
        )
        for step, accuracy in steps
    ]
    origin_text = format_count(len(backtest.rows), "origin")
    header = ["step", "forecasts", "RMSE", "last value", "drift", "ratio", "in interval"]
    yield TableBlock(
        header, rows, caption=f"Backtest from {origin_text}, the first forecasting {backtest.periods[0]}:"
    )
    if fallback_count := sum(basis != "rules" for basis in backtest.bases):
        text = f"At {format_count(fallback_count, 'origin')} it fell back to a simple forecast."
        yield TextBlock(text, is_continuation=True)
