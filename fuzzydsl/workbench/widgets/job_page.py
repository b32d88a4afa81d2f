"""The layout of the pages that run a job on a table: a form on the left, and tabs on the right."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from nicegui import ui

from fuzzydsl.workbench.state.jobs import JobFunction, JobResult
from fuzzydsl.workbench.state.page_states import ForecastPageState, LearnPageState, PageState
from fuzzydsl.workbench.state.session import WorkbenchSession
from fuzzydsl.workbench.widgets.elements import add_button, add_container, prompt_choice
from fuzzydsl.workbench.widgets.job_panel import JobPanel
from fuzzydsl.workbench.widgets.layout import deactivate_page
from fuzzydsl.workbench.widgets.table_panel import TablePanel


class JobPage(ABC):
    """The base class of a page of `session` that runs the jobs of `state`."""

    #: The description of the expected table, shown until one is loaded.
    TABLE_DESCRIPTION: str

    def __init__(self, session: WorkbenchSession, state: PageState) -> None:
        self.session, self._state = session, state
        with add_container("job-page"):
            with add_container("card side"):
                self._form, self._start_button_bar = (
                    add_container("scroll padded stack"),
                    add_container("bar foot start-buttons"),
                )
            with add_container("card"):
                self._tab_bar = ui.tabs().props("no-caps align=left").classes("main-tabs")
                self._panels = ui.tab_panels(self._tab_bar, animated=False).classes("fill")
        self.add_tabs()
        with self.add_tab("Result"):
            self._job_panel = JobPanel(session, state, self.show_result)
        if state.job:
            self.select_tab("Result")
        self.refresh_form()

    @property
    def columns(self) -> list[str]:
        """The column names of the loaded table, if any."""
        table = self._state.table_buffer.table
        return [] if table is None else list(table.columns)

    @abstractmethod
    def build_form(self) -> None:
        """Build the form. This is called again whenever another table is loaded."""

    @abstractmethod
    def show_result(self, result: JobResult[Any]) -> None:
        """Build the view of the finished job's `result`."""

    def add_tabs(self) -> None:
        """Add the tabs that precede the Result tab."""
        with self.add_tab("Table"):
            TablePanel(
                self._state.table_buffer, self.session.directory, self.TABLE_DESCRIPTION, self.refresh_form
            )

    def add_tab(self, title: str) -> ui.tab_panel:
        """Add a tab with `title`, and return its panel. The first tab is selected."""
        with self._tab_bar:
            ui.tab(title)
        if self._panels.value is None:
            self.select_tab(title)
        with self._panels:
            return ui.tab_panel(title).classes("fill")

    def add_target_select(self, state: LearnPageState | ForecastPageState, names: list[str]) -> None:
        """Add a select of `names` bound to `state.target`, which defaults to the last name."""
        if state.target not in names:
            state.target = names[-1] if names else None
        select = ui.select(names, label="Target", value=state.target).bind_value_to(state, "target")
        if not names:
            select.props('disable display-value="open a table first"')

    def select_tab(self, title: str) -> None:
        """Switch to the tab with `title`."""
        self._panels.value = title

    def refresh_form(self) -> None:
        """Rebuild the form and its start buttons."""
        self._start_button_bar.clear()
        self._job_panel.start_buttons = []
        with self._form.clear():
            self.build_form()

    def add_start_button(
        self, text: str, prepare_job: Callable[[], JobFunction[Any]], icon: str, *, is_primary: bool = True
    ) -> None:
        """Add a footer button with `text`, `icon` and `is_primary` that starts the job of `prepare_job`."""

        def start_job() -> None:
            self._job_panel.start_job(prepare_job())
            self.select_tab("Result")

        with self._start_button_bar:
            self._job_panel.start_buttons.append(
                add_button(text, start_job, icon=icon, is_primary=is_primary)
            )


async def confirm_discard_rules(session: WorkbenchSession) -> bool:
    """Return whether the rule file of `session` may be replaced, prompting if it has unsaved edits."""
    text = f"`{session.rule_file.name}` has changes that are not saved."
    return not session.rule_file.is_edited or bool(
        await prompt_choice("Discard the changes?", text, "Discard")
    )


async def open_in_rules_page(
    session: WorkbenchSession, name: str, text: str, input_values: dict[str, Any] | None = None
) -> None:
    """Open `text` as the new file `name` of `session` on the Rules page, with `input_values`."""
    if await confirm_discard_rules(session):
        deactivate_page("Rules")
        session.rule_file.start_new_file(name, text)
        session.input_values = input_values or {}
        ui.navigate.to("/")
