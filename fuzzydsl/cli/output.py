"""Command output: results go to standard output, diagnostics and progress to standard error."""

import json
import math
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

lazy import polars as pl
lazy from rich.console import Console
lazy from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from fuzzydsl.diagnostics import Diagnostic
from fuzzydsl.serialisation import to_json_value
lazy from fuzzydsl.learning.progress import ProgressCallback, ProgressEvent
lazy from fuzzydsl.reporting.text import format_number

EXIT_FAILURE, EXIT_INTERRUPTED = 1, 130
#: The minimum time between progress lines when standard error is not a terminal.
PROGRESS_INTERVAL_SECONDS = 2


def print_diagnostics(diagnostics: Iterable[Diagnostic]) -> None:
    """Print `diagnostics` to standard error."""
    for diagnostic in diagnostics:
        print(diagnostic, file=sys.stderr)


def print_json(value: Any) -> None:
    """Print `value` as strict JSON, in which a non-finite number is null."""
    print(json.dumps(to_json_value(value), ensure_ascii=False, indent=2))


@contextmanager
def stream_json_array() -> Iterator[Callable[[Mapping[str, Any]], None]]:
    """Yield `print_batch(columns)`, which immediately prints rows as the next objects of one JSON array."""
    separator = "["

    def print_batch(columns: Mapping[str, Any]) -> None:
        nonlocal separator
        column_values = {
            name: column_values.tolist() if column_values.dtype == object else column_values
            for name, column_values in columns.items()
        }
        for chunk in pl.DataFrame(column_values).iter_slices():
            print(separator, chunk.write_ndjson().rstrip("\n").replace("\n", ",\n  "), sep="\n  ", end="")
            separator = ","

    yield print_batch
    print("[]" if separator == "[" else "\n]")


@contextmanager
def display_progress(title: str) -> Iterator[ProgressCallback]:
    """Yield a callback that shows progress under `title`: a bar on a terminal, else an occasional line."""
    if not sys.stderr.isatty():
        next_line_time = -math.inf

        def print_event(event: ProgressEvent) -> None:
            nonlocal next_line_time
            if time.monotonic() >= next_line_time:
                print(f"{title} {event.fraction:.0%}  {_format_event(event)}", file=sys.stderr)
                next_line_time = time.monotonic() + PROGRESS_INTERVAL_SECONDS

        yield print_event
        return
    columns = (
        TextColumn(title, markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TextColumn("{task.description}", markup=False),
    )
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=1)
        yield lambda event: bar.update(task, completed=event.fraction, description=_format_event(event))


def _format_event(event: ProgressEvent) -> str:
    losses = {"training": event.loss, "held out": event.validation_loss}
    return ", ".join(
        [event.stage, *(f"{name} {format_number(loss)}" for name, loss in losses.items() if loss is not None)]
    )
