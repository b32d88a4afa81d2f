"""The page that edits rules, with live diagnostics and a live preview of the outputs."""

from asyncio import to_thread
from collections.abc import Sequence
from typing import Any

from nicegui import ui

from fuzzydsl.analysis.checking.checker import CheckResult, check_rule_base
from fuzzydsl.analysis.formatting import format_text
from fuzzydsl.diagnostics import FuzzyDSLError
from fuzzydsl.workbench.rendering import render_macro
from fuzzydsl.workbench.state.rule_buffer import RULE_FILE_SUFFIX, SaveConflictError
from fuzzydsl.workbench.state.session import WorkbenchSession
from fuzzydsl.workbench.widgets.editor import RuleEditor
from fuzzydsl.workbench.widgets.elements import (
    DebouncedTask,
    add_button,
    add_container,
    add_html,
    make_handler,
    notify_success,
    prompt_choice,
    prompt_name,
    show_diagnostics_dialog,
)
from fuzzydsl.workbench.widgets.file_picker import UploadedFile, pick_file
from fuzzydsl.workbench.widgets.job_page import confirm_discard_rules
from fuzzydsl.workbench.widgets.preview import PreviewPanel

#: A shorter interval is the pause between two keystrokes, which should not start a check.
CHECK_DEBOUNCE_SECONDS = 0.12
MAX_FINDINGS = 100


class RulesPage:
    """The editor for the rule file of `session`, with its findings and preview."""

    def __init__(self, session: WorkbenchSession) -> None:
        self._session, self._rule_file, self._review = session, session.rule_file, CheckResult([], [])
        self._debounced_check = DebouncedTask(self._run_check, CHECK_DEBOUNCE_SECONDS)
        with add_container("rules-page"):
            with add_container("card source"):
                self._build_toolbar()
                self._editor_container = add_container("fill")
                self._summary_label = ui.label("Checking…").classes("heading summary")
                self._findings_list = add_html("", "scroll findings", self._on_finding_click)
            self._preview = PreviewPanel(session.input_values, lambda line: self._editor.go_to_line(line))
        self._recreate_editor()

    def _build_toolbar(self) -> None:
        suffixes = self._rule_file.foreign_suffixes
        with add_container("bar"):
            self._name_label, self._unsaved_label = (
                ui.label().classes("file"),
                ui.label("unsaved").classes("tag"),
            )
            ui.space()
            add_button("New", self._create_file)
            add_button("Open", self._open_file, "Open a rule file", [RULE_FILE_SUFFIX])
            add_button("Import", self._open_file, "Import another tool's rules", suffixes)
            add_button("Format", self._format_text)
            add_button("Save as", self._save_as)
            add_button("Save", self._save, is_primary=True)

    def _on_edit(self) -> None:
        self._rule_file.text = self._editor.value
        self._show_name()
        self._debounced_check()

    def _show_name(self) -> None:
        self._name_label.text = self._rule_file.name
        self._unsaved_label.visible = self._rule_file.is_edited or self._rule_file.digest is None

    def _recreate_editor(self) -> None:
        """Create a new editor, so that Undo cannot restore the previous file's text under this name."""
        with self._editor_container.clear():
            self._editor = RuleEditor(self._rule_file.text).on_value_change(self._on_edit)
            self._editor.map_key("Mod-s", make_handler(self._save))
        self._on_edit()

    async def _run_check(self) -> None:
        """Check the text. The result is discarded if the text has changed, since another check is pending."""
        text = self._rule_file.text
        try:
            system = await to_thread(self._rule_file.parse_system, text)
            if self._debounced_check.is_pending:
                return
            result = await to_thread(check_rule_base, system.structure)
        except FuzzyDSLError as error:
            system, result = None, CheckResult(list(error.diagnostics), [])
        if not self._debounced_check.is_pending:
            self._show_findings(text, result)
            self._preview.show_system(system) if system else self._preview.mark_stale(True)

    def _show_findings(self, checked_text: str, result: CheckResult) -> None:
        self._review, visible_findings = result, result.diagnostics[:MAX_FINDINGS]
        self._editor.show_diagnostics(checked_text, visible_findings)
        self._summary_label.text = result.summary.capitalize()
        self._summary_label.classes(
            replace=f"heading summary {visible_findings[0].severity if visible_findings else 'clean'}"
        )
        self._findings_list.content = render_macro(
            "findings", visible_findings, len(result.diagnostics) - len(visible_findings)
        )

    def _on_finding_click(self, payload: dict[str, Any]) -> None:
        if "line" in payload:
            self._editor.go_to_line(payload["line"])
        else:
            self._preview.set_inputs(self._review.diagnostics[payload["finding"]].details["example"])

    async def _create_file(self) -> None:
        if await confirm_discard_rules(self._session):
            self._rule_file.start_new_file()
            self._recreate_editor()

    async def _open_file(self, title: str, suffixes: Sequence[str]) -> None:
        selection = await pick_file(title, self._session.directory, suffixes)
        if selection and await confirm_discard_rules(self._session):
            if isinstance(selection, UploadedFile):
                diagnostics = await to_thread(self._rule_file.open_upload, *selection)
            else:
                diagnostics = await to_thread(self._rule_file.open_file, selection)
            self._recreate_editor()
            await show_diagnostics_dialog("Imported, with remarks", diagnostics)

    async def _format_text(self) -> None:
        editor = self._editor
        await editor.sync_text()
        text = editor.value
        formatted_text = await to_thread(format_text, text, self._rule_file.name)
        if editor is self._editor and not await editor.replace_text(text, formatted_text):
            ui.notify("Not formatted, because the text was edited during formatting.", type="warning")

    async def _save(self) -> None:
        await (self._write_file(self._rule_file.name) if self._rule_file.digest else self._save_as())

    async def _save_as(self) -> None:
        help_text = "The suffix of another tool, such as .fis, .fcl or .fll, exports a copy."
        if name := await prompt_name("Save the rules", "File name", self._rule_file.name, help_text):
            await self._write_file(name)

    async def _write_file(self, name: str, overwrite_digest: str | None = None) -> None:
        await self._editor.sync_text()
        try:
            diagnostics = await to_thread(self._rule_file.save, name, overwrite_digest)
        except SaveConflictError as conflict:
            await self._resolve_conflict(conflict)
        else:
            self._show_name()
            notify_success("Saved")
            await show_diagnostics_dialog("Exported, with remarks", diagnostics)

    async def _resolve_conflict(self, conflict: SaveConflictError) -> None:
        if conflict.name == self._rule_file.name and self._rule_file.digest:
            text = f"Something else has changed `{conflict.name}` since it was opened here."
            choice = await prompt_choice(
                "The file has changed on disk", text, "Load that version", "Overwrite", "Save as"
            )
        else:
            choice = await prompt_choice(
                "The file exists", f"There is already a `{conflict.name}`.", "Overwrite", "Save as"
            )
        if choice == "Overwrite":
            await self._write_file(conflict.name, conflict.digest)
        elif choice == "Save as":
            await self._save_as()
        elif choice and await confirm_discard_rules(self._session):
            self._rule_file.open_file(conflict.name)
            self._recreate_editor()
