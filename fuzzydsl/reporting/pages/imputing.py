"""The documents for `impute`: the filled cells, or a simulation."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from fuzzydsl.arrays import Indices
from fuzzydsl.learning.impute.accuracy import BASELINE_VERDICT, ColumnError
from fuzzydsl.learning.impute.filling import Imputation
from fuzzydsl.learning.impute.simulation import Simulation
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
    make_truncation_note,
    render_image,
)
from fuzzydsl.reporting.document import Document
from fuzzydsl.reporting.pages import common
lazy from fuzzydsl.analysis.linguistic_approximation import format_value
lazy from fuzzydsl.reporting.plots.imputation import plot_imputed_distribution

MAX_TABLE_ROWS, MAX_TABLE_COLUMNS, MAX_DISTRIBUTION_PLOTS = 500, 40, 12
MAX_NUMBER_LENGTH = 12
VERDICT_CSS_CLASSES = {"good": "good", BASELINE_VERDICT: "bad"}
ERROR_HEADER = ("error", "with mean", "ratio")
LABELS_NOTE = TextBlock(
    "For labels the error is the share that are wrong, and the mean is the most frequent label.",
    is_muted=True,
    is_continuation=True,
)


def describe_imputation(result: Imputation, name: str | None = None) -> Document:
    """Describe `result`, the imputation of the table `name`."""
    title, counts = f"Missing values in {name or 'the table'}", result.count_fills()
    if not counts:
        return Document(
            title,
            [
                make_lead("There were no gaps to fill."),
                DeferredSections(lambda: [common.describe_diagnostics(result.notices)]),
            ],
        )

    def compute_details() -> Iterator[DocumentSection]:
        column_text, row_count = (
            format_count(len(counts), "column"),
            int(result.filled_mask.any(axis=1).sum()),
        )
        yield make_lead(
            f"Filled {cell_text} in {column_text} "
            f"and {row_count:,} of {format_count(len(result.source), 'row')}, "
            f"by the method `{result.imputer.model.method.name}`."
        )
        yield common.describe_diagnostics(result.notices)
        yield DocumentSection("Filled cells", _tabulate_imputed_rows(result))
        yield DocumentSection("Distributions", _describe_distributions(result))

    errors, cell_text = result.errors(), format_count(sum(counts.values()), "cell")
    constant_columns = {domain.name for domain in result.imputer.columns.domains if domain.low == domain.high}
    rows = [
        (column, _make_verdict_cell(errors[column]), count, *_make_error_cells(errors[column]))
        if column in errors
        else (
            column,
            "it has one value" if column in constant_columns else "untried",
            count,
            None,
            None,
            None,
        )
        for column, count in counts.items()
    ]
    note = f"Filled {cell_text}. Errors are root mean squares, estimated from known cells that were held out."
    blocks: list[DocumentBlock] = [
        TableBlock(["column", "trust", "filled", *ERROR_HEADER], rows, "llrrrm"),
        TextBlock(note, is_muted=True),
    ]
    if any(error.qualitative for error in errors.values()):
        blocks.append(LABELS_NOTE)
    return Document(title, [DocumentSection("Trust", blocks), DeferredSections(compute_details)], ["Notices"])


def describe_simulation(result: Simulation, name: str | None = None) -> Document:
    """Describe `result`, a simulated imputation of the table `name`."""

    def compute_details() -> Iterator[DocumentSection]:
        yield make_lead(
            f"Hid {format_count(result.cells, 'known cell')} and filled them. In standard deviations of each "
            f"column the error is {format_value(result.error, 3)}, "
            f"against {format_value(result.plain_error, 3)} "
            "with the mean."
        )
        yield common.describe_diagnostics(result.notices)

    rows = [
        (error.column, error.cells, *_make_error_cells(error), _make_verdict_cell(error))
        for error in result.columns
    ]
    ratio = result.error / result.plain_error if result.plain_error else None
    rows.append(
        ("overall", result.cells, result.error, result.plain_error, _make_ratio_cell(ratio), TableCell(""))
    )
    blocks: list[DocumentBlock] = [
        TableBlock(["column", "hidden", *ERROR_HEADER, "trust"], rows, "lrrrml", detail_column_count=1),
        TextBlock(
            "Errors are root mean squares; the overall one is in each column's standard deviations.",
            is_muted=True,
        ),
    ]
    if any(error.qualitative for error in result.columns):
        blocks.append(LABELS_NOTE)
    if result.coverage is not None:
        text = f"The {result.level * 100:g}% intervals held {result.coverage:.1%} of the hidden numbers."
        blocks.append(TextBlock(text, is_lead=True, is_continuation=True))
    return Document(
        f"Simulated imputation of {name or 'the table'}",
        [DeferredSections(compute_details), DocumentSection("Trust", blocks)],
    )


def _make_verdict_cell(error: ColumnError) -> TableCell:
    css_class = next(
        (css_class for prefix, css_class in VERDICT_CSS_CLASSES.items() if error.verdict.startswith(prefix)),
        "",
    )
    return TableCell(error.verdict, css_class)


def _make_error_cells(error: ColumnError) -> tuple[float, float, TableCell]:
    prefix = "log " if error.log_ratio else ""
    return error.error, error.plain_error, _make_ratio_cell(error.effective_ratio, prefix)


def _make_ratio_cell(ratio: float | None, prefix: str = "") -> TableCell:
    return (
        TableCell(None) if ratio is None else TableCell(f"{prefix}{ratio:.2f}", bar_fraction=min(1.0, ratio))
    )


def _tabulate_imputed_rows(result: Imputation) -> list[DocumentBlock]:
    """Tabulate the rows that had missing values. Ignored columns may be private, so they are omitted."""
    source, counts, level = result.source, result.count_fills(), result.imputer.config.impute.level
    row_indices = np.flatnonzero(result.filled_mask.any(axis=1))
    ignored_names = set(map(source.find_column, result.imputer.config.impute.ignore))
    names = [name for name in source.columns if name not in ignored_names]
    displayed_names = sorted(names, key=lambda name: name not in counts)[:MAX_TABLE_COLUMNS]
    columns = _make_highlighted_columns(
        result, row_indices[:MAX_TABLE_ROWS], [name for name in names if name in displayed_names]
    )
    row_numbers = [
        TableCell(str(source.row_numbers[row_index]), "head") for row_index in row_indices[:MAX_TABLE_ROWS]
    ]
    align = "r" + "".join("r" if source.get_kind(name) == "number" else "l" for name in columns)
    return [
        TextBlock(f"Filled cells are shaded. Under each filled number is its {level * 100:g}% interval."),
        TableBlock(["row", *columns], list(zip(row_numbers, *columns.values(), strict=True)), align),
        *make_truncation_note(
            len(row_indices), MAX_TABLE_ROWS, "rows with imputed values", "`--cells` lists every value."
        ),
        *make_truncation_note(len(names), MAX_TABLE_COLUMNS, "columns, those with imputed values first"),
    ]


def _make_highlighted_columns(
    result: Imputation, row_indices: Indices, names: Sequence[str]
) -> dict[str, list[TableCell]]:
    """Return the cells of `names` at `row_indices` verbatim, except that long numbers are rounded."""
    table, (lows, highs) = (
        result.table.take(row_indices),
        (bounds[row_indices] for bounds in result.compute_intervals()),
    )
    columns = {name: [TableCell(text or "") for text in table.get_labels(name)] for name in names}
    for column_index, domain in enumerate(result.imputer.columns.domains):
        is_imputed = result.filled_mask[row_indices, column_index]
        values = np.where(
            is_imputed,
            domain.round_and_clip(result.estimates.values[row_indices, column_index]),
            result.values[row_indices, column_index],
        )
        for row_index, cell in enumerate(cells := columns.get(table.find_column(domain.name) or "", [])):
            is_long = domain.decimals is None and len(cell.value) > MAX_NUMBER_LENGTH
            text = format_value(values[row_index], 6) if is_long else cell.value
            interval = (
                f"{format_value(lows[row_index, column_index])} "
                f"to {format_value(highs[row_index, column_index])}"
                if np.isfinite(lows[row_index, column_index])
                else ""
            )
            cells[row_index] = TableCell(text, "filled" if is_imputed[row_index] else "", interval)
    return columns


def _describe_distributions(result: Imputation) -> list[DocumentBlock]:
    imputed_counts, images = result.filled_mask.sum(axis=0), []
    column_indices = np.argsort(-imputed_counts, kind="stable")[: np.count_nonzero(imputed_counts)]
    for column_index in column_indices[:MAX_DISTRIBUTION_PLOTS]:
        domain, values = result.imputer.columns.domains[column_index], result.values[:, column_index]
        imputed_values = domain.round_and_clip(
            result.estimates.values[result.filled_mask[:, column_index], column_index]
        )
        draw = partial(
            plot_imputed_distribution,
            domain=domain,
            observed_values=values[~np.isnan(values)],
            imputed_values=imputed_values,
        )
        images.append(render_image(f"Known and filled values of {domain.name}", draw, 3.0))
    note = TextBlock(
        "An imputed value is a point estimate, so imputed values vary less than known ones.", is_muted=True
    )
    return [
        note,
        *make_gallery(images),
        *make_truncation_note(
            len(column_indices), MAX_DISTRIBUTION_PLOTS, "columns, by their number of imputed values"
        ),
    ]
