"""The page that imputes missing values."""

from asyncio import to_thread
from collections.abc import Iterator
from typing import Any

from nicegui import ui

from fuzzydsl.learning.impute.filling import Imputation
from fuzzydsl.reporting.pages.fill_explanation import describe_fill
from fuzzydsl.tables import as_table
from fuzzydsl.workbench.rendering import render_fired_rules, render_macro
from fuzzydsl.workbench.state.jobs import JobResult
from fuzzydsl.workbench.state.session import WorkbenchSession
from fuzzydsl.workbench.state.settings import FormField
from fuzzydsl.workbench.state.table_buffer import derive_file_name
from fuzzydsl.workbench.widgets.cell_grid import CellGrid
from fuzzydsl.workbench.widgets.elements import ModalDialog, add_button, add_html
from fuzzydsl.workbench.widgets.forms import SettingsForm, add_column_setting
from fuzzydsl.workbench.widgets.job_page import JobPage, open_in_rules_page
from fuzzydsl.workbench.widgets.job_panel import add_lazy_tabs, show_report
from fuzzydsl.workbench.widgets.table_panel import download_table


class ImputePage(JobPage):
    """The imputation form of `session`, and its results."""

    TABLE_DESCRIPTION = "Any table with empty cells. Each is filled from the rest of its row."

    def __init__(self, session: WorkbenchSession) -> None:
        self._impute_state = session.impute_state
        super().__init__(session, session.impute_state)

    def build_form(self) -> None:
        state = self._impute_state
        ui.label("Fill the gaps").classes("title")
        add_column_setting("Fill", state.settings, "impute.only", state.table_buffer, "every column")
        add_column_setting("Leave out", state.settings, "impute.ignore", state.table_buffer, "no column")
        SettingsForm(state.settings, self._iter_fields, state.validate, expansion_label="Settings")
        text = "A simulation hides cells that are known and fills them, to show how far to trust the method."
        ui.label(text).classes("quiet")
        self.add_start_button("Fill", state.prepare_imputation, "auto_fix_high")
        self.add_start_button("Simulate", state.prepare_simulation, "science", is_primary=False)

    def _iter_fields(self) -> Iterator[FormField]:
        state = self._impute_state
        yield from state.settings.iter_section_fields("impute", skip=["only", "ignore"])
        yield from state.settings.iter_section_fields("seed")
        yield from state.settings.iter_part_fields("method", state.METHOD_KIND, state.DEFAULT_METHOD)

    def show_result(self, result: JobResult[Any]) -> None:
        imputation, directory = result.value, self.session.directory
        if not isinstance(imputation, Imputation) or not imputation.filled_mask.any():
            show_report(result, lambda: None)
            return

        def add_actions() -> None:
            name = derive_file_name(imputation.source.name, "-filled")
            add_button(
                "Filled table",
                download_table,
                imputation.table,
                name,
                directory,
                icon="download",
                is_primary=True,
            )
            add_button("List of fills", self._download_cells, imputation, icon="download")

        def add_cell_grid() -> None:
            level = imputation.imputer.config.impute.level
            ui.label(
                f"Under each fill is its {level * 100:g}% interval. Click one to see its rules."
            ).classes("cell-note")
            CellGrid(
                imputation.table,
                imputation,
                on_click=lambda row_index, column: self._explain_cell(imputation, row_index, column),
            )

        show_report(result, add_actions, {"Filled cells": add_cell_grid})

    async def _download_cells(self, imputation: Imputation) -> None:
        await download_table(
            as_table(imputation.cells()),
            derive_file_name(imputation.source.name, "-fills"),
            self.session.directory,
        )

    async def _explain_cell(self, imputation: Imputation, row_index: int, column: str) -> None:
        system = await to_thread(imputation.system, row_index, column)
        explanation = await to_thread(system.explain, imputation.get_known_values(row_index))
        text, row_number = str(system), imputation.source.row_numbers[row_index]
        summary = describe_fill(await to_thread(imputation.explain, row_index, column)).render_text()
        tab_builders = {
            "Known cells": lambda: add_html(render_macro("listing", summary), "scroll"),
            "Rules that fired": lambda: add_html(render_fired_rules(explanation), "scroll"),
            "Rule file": lambda: add_html(render_macro("listing", text), "scroll"),
        }
        dialog = ModalDialog(
            f"{column} in row {row_number} is {imputation.table.take([row_index]).get_labels(column)[0]}",
            is_wide=True,
        )
        with dialog.body:
            ui.label("The rules give exactly this fill from the rest of the row.").classes("quiet")
            add_lazy_tabs(tab_builders)
        if await dialog.wait_for_choice("Open in Rules", dismiss_label="Close"):
            await open_in_rules_page(
                self.session, f"{column}-row-{row_number}", text, imputation.get_known_values(row_index)
            )
