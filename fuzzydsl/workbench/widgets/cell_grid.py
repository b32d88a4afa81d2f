"""A paginated grid of table cells, with missing and imputed values highlighted."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from nicegui import ui

from fuzzydsl.analysis.linguistic_approximation import format_value
from fuzzydsl.learning.impute.filling import Imputation
from fuzzydsl.names import format_count
from fuzzydsl.reporting.blocks import TableCell
from fuzzydsl.tables import Table
from fuzzydsl.workbench.rendering import render_macro
from fuzzydsl.workbench.state.table_buffer import compute_missing_mask
from fuzzydsl.workbench.widgets.elements import add_container, add_html, make_handler

ROWS_PER_PAGE, COLUMNS_PER_PAGE = 100, 50
FOCUS_HANDLER_JS = (
    "(e) => { e.target.originalText = e.target.textContent; getSelection().selectAllChildren(e.target) }"
)
BLUR_HANDLER_JS = """(e) => {
    const { textContent: text, originalText, dataset } = e.target;
    if (dataset.cell && text !== originalText) emit({cell: JSON.parse(dataset.cell), text});
}"""
KEY_HANDLER_JS = """(e) => {
    if (!e.target.dataset.cell || !["Enter", "Escape"].includes(e.key)) return;
    e.preventDefault();
    if (e.key === "Escape") e.target.textContent = e.target.originalText;
    const below = e.key === "Enter" && e.target.parentElement.nextElementSibling?.cells[e.target.cellIndex];
    below ? below.focus() : e.target.blur();
}"""


class ColumnHeader(NamedTuple):
    """The `column_index`, `name` and `kind` of a column, and a `note` that counts its marked cells."""

    column_index: int
    name: str
    kind: str
    note: str


class CellGrid:
    """A paginated view of `table`, which marks the cells that `imputation` filled.

    `on_edit` receives a row index, a column name and a text, and returns the new table. `on_click` receives
    the row index and column name of an imputed cell.
    """

    def __init__(
        self,
        table: Table,
        imputation: Imputation | None = None,
        on_edit: Callable[[int, str, str], Table] | None = None,
        on_click: Callable[[int, str], object] | None = None,
    ) -> None:
        self._table, self._missing_mask, self._on_edit = table, compute_missing_mask(table), on_edit
        self._imputed_mask, self._intervals = _align_imputation(table, imputation)
        with add_container("cell-view"):
            self._grid = add_html(
                "",
                "cell-grid",
                lambda cell_index: on_click and on_click(cell_index[0], table.columns[cell_index[1]]),
            )
            with add_container("bar foot"):
                self._summary_label = ui.label().classes("quiet")
                self._incomplete_filter = ui.checkbox(
                    "Only rows with gaps", value=imputation is not None
                ).props("dense size=sm")
                ui.space()
                self._column_pager, self._row_pager = _add_pager("Columns"), _add_pager("Rows")
        for control in (self._incomplete_filter, self._column_pager, self._row_pager):
            control.on_value_change(self._render_page)
        if on_edit:
            self._grid.on("focusin", js_handler=FOCUS_HANDLER_JS).on("keydown", js_handler=KEY_HANDLER_JS)
            self._grid.on(
                "focusout",
                lambda event: make_handler(self._apply_edit, event.args)(),
                js_handler=BLUR_HANDLER_JS,
            )
        self._render_page()

    def _apply_edit(self, change: dict[str, Any]) -> None:
        """Apply `change` without re-rendering the grid, which would take the focus from the next cell."""
        assert self._on_edit
        row_index, column_index = change["cell"]
        self._table = self._on_edit(row_index, self._table.columns[column_index], change["text"])
        self._missing_mask[row_index] = compute_missing_mask(self._table.take([row_index]))[0]
        is_missing_literal = str(self._missing_mask[row_index, column_index]).lower()
        cell_expression = (
            f"getHtmlElement({self._grid.id})"
            f".querySelector('[data-cell=\"[{row_index:d}, {column_index:d}]\"]')"
        )
        ui.run_javascript(f"{cell_expression}?.classList.toggle('missing', {is_missing_literal})")
        self._update_summary()

    def _render_page(self) -> None:
        table, incomplete_mask = self._table, self._missing_mask | self._imputed_mask
        row_indices = (
            np.flatnonzero(incomplete_mask.any(axis=1))
            if self._incomplete_filter.value
            else np.arange(len(table))
        )
        row_indices = row_indices[_update_pager(self._row_pager, len(row_indices), ROWS_PER_PAGE)]
        column_indices = range(len(table.columns))[
            _update_pager(self._column_pager, len(table.columns), COLUMNS_PER_PAGE)
        ]
        columns, page_table = list(map(self._make_header, column_indices)), table.take(row_indices)
        texts = {column.column_index: page_table.get_labels(column.name) for column in columns}
        grid_rows = [
            (
                row_index,
                page_table.row_numbers[page_row_index],
                [
                    self._make_cell(row_index, column_index, texts[column_index][page_row_index])
                    for column_index in column_indices
                ],
            )
            for page_row_index, row_index in enumerate(row_indices.tolist())
        ]
        self._grid.content = render_macro("cells", columns, grid_rows, self._on_edit is not None)
        self._update_summary()

    def _update_summary(self) -> None:
        count_texts = [
            format_count(len(self._table), "row"),
            format_count(len(self._table.columns), "column"),
        ]
        count_texts += [f"{self._imputed_mask.sum():,} filled"] * bool(self._imputed_mask.any())
        self._summary_label.text = ", ".join(
            [*count_texts, format_count(int(self._missing_mask.sum()), "gap")]
        )

    def _make_header(self, column_index: int) -> ColumnHeader:
        name, missing_count, imputed_count = (
            self._table.columns[column_index],
            int(self._missing_mask[:, column_index].sum()),
            self._imputed_mask[:, column_index].sum(),
        )
        note = (
            f"{imputed_count:,} filled"
            if imputed_count
            else format_count(missing_count, "gap")
            if missing_count
            else ""
        )
        return ColumnHeader(column_index, name, self._table.get_kind(name), note)

    def _make_cell(self, row_index: int, column_index: int, text: str | None) -> TableCell:
        if not self._imputed_mask[row_index, column_index]:
            return TableCell(text or "", "missing" if self._missing_mask[row_index, column_index] else "")
        low, high = self._intervals[column_index][:, row_index]
        return TableCell(
            text, "filled", f"{format_value(low)} to {format_value(high)}" if np.isfinite(low) else ""
        )


def _align_imputation(table: Table, imputation: Imputation | None) -> tuple[Any, dict[int, Any]]:
    """Return the imputed-cell mask of `table`, and (2, row_count) interval bounds by column index."""
    imputed_mask, intervals = np.zeros((len(table), len(table.columns)), bool), {}
    if imputation:
        bounds = np.array(imputation.compute_intervals())
        for imputed_index, domain in enumerate(imputation.imputer.columns.domains):
            column_index = table.columns.index(table.require_columns([domain.name])[0])
            imputed_mask[:, column_index], intervals[column_index] = (
                imputation.filled_mask[:, imputed_index],
                bounds[:, :, imputed_index],
            )
    return imputed_mask, intervals


def _add_pager(label: str) -> ui.pagination:
    pager = ui.pagination(1, 1, direction_links=True).props("input size=sm color=grey-8")
    return pager.props(f'data-label="{label}"')


def _update_pager(pager: ui.pagination, item_count: int, page_size: int) -> slice:
    """Set the page count of `pager`, and return the slice of items on its current page."""
    pager.max = max(1, math.ceil(item_count / page_size))
    pager.visible = pager.max > 1
    page_number = min(pager.value or 1, pager.max)
    return slice((page_number - 1) * page_size, page_number * page_size)
