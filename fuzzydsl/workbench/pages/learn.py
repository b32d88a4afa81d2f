"""The page that learns rules from a table, or adapts a saved model to it."""

from collections.abc import Iterator
from typing import Any

from nicegui import ui

from fuzzydsl.diagnostics import FuzzyDSLError
from fuzzydsl.files import decode_text, read_text
from fuzzydsl.learning.adapt.adapt import AdaptResult
from fuzzydsl.names import format_count
from fuzzydsl.workbench.rendering import render_macro
from fuzzydsl.workbench.state.jobs import JobResult
from fuzzydsl.workbench.state.rule_buffer import RULE_FILE_SUFFIX
from fuzzydsl.workbench.state.session import WorkbenchSession
from fuzzydsl.workbench.state.settings import FormField
from fuzzydsl.workbench.widgets.elements import (
    MAX_MESSAGE_BYTES,
    add_button,
    add_container,
    add_html,
    notify_success,
    prompt_choice,
    prompt_name,
)
from fuzzydsl.workbench.widgets.file_picker import UploadedFile, pick_file
from fuzzydsl.workbench.widgets.forms import SettingsForm, add_column_setting
from fuzzydsl.workbench.widgets.job_page import JobPage, open_in_rules_page
from fuzzydsl.workbench.widgets.job_panel import show_report


class LearnPage(JobPage):
    """The fit and adaptation forms of `session`, and their results."""

    TABLE_DESCRIPTION = "One row for each case: the factors that might matter, and the column to predict."

    def __init__(self, session: WorkbenchSession) -> None:
        self._learn_state = session.learn_state
        super().__init__(session, session.learn_state)

    def build_form(self) -> None:
        mode_toggle = ui.toggle(
            {False: "New model", True: "Adapt a saved one"}, value=self._learn_state.is_adapting
        )
        mode_toggle.props("no-caps unelevated spread").on_value_change(
            lambda event: self._set_mode(event.value)
        )
        if self._learn_state.is_adapting:
            self._build_adapt_form()
        else:
            self._build_fit_form()

    def _set_mode(self, is_adapting: bool) -> None:
        self._learn_state.is_adapting = is_adapting
        self.refresh_form()

    def _build_fit_form(self) -> None:
        state = self._learn_state
        self.add_target_select(state, self.columns)
        add_column_setting("Leave out", state.settings, "fit.ignore", state.table_buffer, "no column")
        with add_container("hints"):
            placeholder = "What you believe, if anything:\nIF x IS high THEN y IS low"
            self._hints_input = ui.textarea("Hints", value=state.hints, placeholder=placeholder)
            self._hints_input.props("rows=4 spellcheck=false").classes("code").bind_value_to(state, "hints")
            add_button("From a file", self._load_hints)
        SettingsForm(state.settings, self._iter_fit_fields, state.validate, expansion_label="Settings")
        self.add_start_button("Learn", state.prepare_fit, "play_arrow")

    def _iter_fit_fields(self) -> Iterator[FormField]:
        state = self._learn_state
        yield from state.settings.iter_section_fields("fit", skip=["ignore"])
        yield from state.settings.iter_section_fields("seed")
        yield from state.settings.iter_part_fields("method", state.METHOD_KIND, state.DEFAULT_METHOD)

    def _build_adapt_form(self) -> None:
        state, settings = self._learn_state, self._learn_state.settings
        try:
            model_names = [model.name for model in self.session.library.models()]
        except FuzzyDSLError as error:
            add_html(render_macro("errors", error.diagnostics))
            return
        if state.model not in model_names:
            state.model = model_names[0] if model_names else None
        ui.select(model_names, label="Model", value=state.model).bind_value_to(state, "model")
        text = "Its rules stay, and its numbers move as far as the table's rows bear out."
        ui.label(text if model_names else "The library is empty. Learn a model, and save it.").classes(
            "quiet"
        )
        skipped_settings = ["holdout", "patience"]
        SettingsForm(
            settings,
            lambda: [
                *settings.iter_section_fields("adapt"),
                *settings.iter_section_fields("seed"),
                *settings.iter_section_fields("tune", skipped_settings),
            ],
            state.build_config,
        )
        self.add_start_button("Adapt", lambda: state.prepare_adaptation(self.session.library), "play_arrow")

    async def _load_hints(self) -> None:
        if not (selection := await pick_file("Open hints", self.session.directory, [RULE_FILE_SUFFIX])):
            return
        if isinstance(selection, UploadedFile):
            text = decode_text(selection.content, selection.name)
        else:
            text = read_text(self.session.directory.resolve_path(selection), limit=MAX_MESSAGE_BYTES).text
        if not self._learn_state.hints.strip() or await prompt_choice(
            "Replace the hints?", "They are only here.", "Replace"
        ):
            self._hints_input.value = text

    def show_result(self, result: JobResult[Any]) -> None:
        system = result.value.system
        is_adapted = isinstance(result.value, AdaptResult)
        name = (is_adapted and self._learn_state.model) or system.outputs[0].name

        def add_actions() -> None:
            add_button(
                "Save to the library",
                self._save_to_library,
                result,
                name,
                icon="bookmark_add",
                is_primary=True,
            )
            add_button("Open in Rules", open_in_rules_page, self.session, name, str(system), icon="edit")

        show_report(result, add_actions)

    async def _save_to_library(self, result: JobResult[Any], name: str) -> None:
        help_text, job_value = "A name that is taken gets a new version.", result.value
        if model_name := await prompt_name("Save to the library", "Name", name, help_text):
            is_adapted = isinstance(job_value, AdaptResult)
            note = (
                f"adapted to {format_count(job_value.rows, 'row')}"
                if is_adapted
                else f"learned by {job_value.method['name']}"
            )
            notify_success(
                f"Saved {self.session.library.add(model_name, job_value.system, note=note).reference}"
            )
