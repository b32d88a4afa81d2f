"""The panel that loads, pastes and edits a table."""

from asyncio import to_thread
from collections.abc import Callable

from nicegui import ui

from fuzzydsl.diagnostics import make_error
from fuzzydsl.files import format_size
from fuzzydsl.tables import Table
from fuzzydsl.workbench.rendering import render_macro
from fuzzydsl.workbench.state.directory import WorkingDirectory
from fuzzydsl.workbench.state.table_buffer import (
    PASTED_TABLE_NAME,
    TABLE_SUFFIXES,
    TableBuffer,
    derive_file_name,
    serialise_table,
)
from fuzzydsl.workbench.widgets.cell_grid import CellGrid
from fuzzydsl.workbench.widgets.elements import (
    MAX_MESSAGE_BYTES,
    ModalDialog,
    add_button,
    add_container,
    add_empty_state,
    add_html,
    prompt_choice,
)
from fuzzydsl.workbench.widgets.file_picker import UploadedFile, pick_file
from fuzzydsl.workbench.widgets.forms import SettingsForm

#: A character can take several bytes of a message.
MAX_TEXT_LENGTH = MAX_MESSAGE_BYTES // 3


class TablePanel:
    """The view of `buffer`, which opens files from `directory`.

    `description` describes the expected table, and `on_load` is called after another table is loaded.
    """

    def __init__(
        self,
        buffer: TableBuffer,
        directory: WorkingDirectory,
        description: str,
        on_load: Callable[[], object],
    ) -> None:
        self._buffer, self._directory, self._description, self._on_load = (
            buffer,
            directory,
            description,
            on_load,
        )
        self._root = add_container("fill")
        self._render()

    def _render(self) -> None:
        buffer = self._buffer
        with self._root.clear():
            if not buffer.name:
                with (
                    add_empty_state("table_chart", "Start with a table", self._description),
                    add_container("actions"),
                ):
                    add_button("Open a table", self._open_table, icon="folder_open", is_primary=True)
                    add_button("Paste", self._paste_table, icon="content_paste")
                return
            self._build_toolbar()
            if buffer.error:
                add_html(render_macro("errors", buffer.error.diagnostics), "padded")
            else:
                CellGrid(buffer.require_table(), on_edit=self._edit_cell)

    def _build_toolbar(self) -> None:
        with add_container("bar"):
            ui.label(self._buffer.name).classes("file")
            self._edited_label = ui.label("edited").classes("tag")
            self._edited_label.visible = self._buffer.is_edited
            ui.space()
            add_button("Open", self._open_table, icon="folder_open")
            add_button("Paste", self._paste_table, icon="content_paste")
            add_button("Reading", self._edit_read_options, icon="tune")
            if self._buffer.table is not None:
                add_button("Edit as text", self._edit_text, icon="edit_note")
                add_button("Download", self._download, icon="download")

    def _notify_loaded(self) -> None:
        self._render()
        self._on_load()

    def _edit_cell(self, row_index: int, column: str, text: str) -> Table:
        self._buffer.set_cell(row_index, column, text)
        self._edited_label.visible = True
        return self._buffer.require_table()

    async def _confirm_discard(self) -> bool:
        text = f"Your edits to `{self._buffer.name}` are only here. To keep them, download the table first."
        return not self._buffer.is_edited or bool(await prompt_choice("Discard the edits?", text, "Discard"))

    async def _open_table(self) -> None:
        if await self._confirm_discard() and (
            selection := await pick_file("Open a table", self._directory, TABLE_SUFFIXES)
        ):
            if isinstance(selection, UploadedFile):
                await to_thread(self._buffer.open_upload, *selection)
            else:
                await to_thread(self._buffer.open_file, selection)
            self._notify_loaded()

    async def _paste_table(self) -> None:
        if await self._confirm_discard() and (text := await _prompt_text("Paste a table", "")):
            await to_thread(self._buffer.open_upload, PASTED_TABLE_NAME, text.encode())
            self._notify_loaded()

    async def _edit_text(self) -> None:
        original_text = await to_thread(self._buffer.to_text)
        if len(original_text) >= MAX_TEXT_LENGTH:
            message = f"tables of up to {format_size(MAX_TEXT_LENGTH)} can be edited as text"
            raise make_error("too-large", message, help="edit its cells here, or the file in a spreadsheet")
        if (text := await _prompt_text("Edit the table", original_text)) and text != original_text:
            await to_thread(self._buffer.replace_text, text)
            self._notify_loaded()

    async def _edit_read_options(self) -> None:
        dialog, settings = ModalDialog("How to read the table"), self._buffer.settings
        previous_options = settings["table"]
        with dialog.body:
            ui.label("Whatever is left empty is worked out from the file.").classes("quiet")
            SettingsForm(settings, lambda: settings.iter_section_fields("table"), settings.build_config)
        if await dialog.wait_for_choice("Read again") and await self._confirm_discard():
            await to_thread(self._buffer.reload)
            self._notify_loaded()
        else:
            settings["table"] = previous_options

    async def _download(self) -> None:
        await download_table(
            self._buffer.require_table(),
            derive_file_name(self._buffer.name, "-edited" * self._buffer.is_edited),
            self._directory,
        )


async def download_table(table: Table, name: str, directory: WorkingDirectory) -> None:
    """Send `table` to the browser as the file `name`. `directory` holds any temporary file."""
    ui.download.content(await to_thread(serialise_table, table, name, directory), name)


async def _prompt_text(title: str, text: str) -> str | None:
    dialog = ModalDialog(title, is_wide=True)
    with dialog.body:
        text_area = ui.textarea("Rows", value=text, placeholder="Copy cells from a spreadsheet, names first")
        text_area.props(f"autofocus rows=16 wrap=off spellcheck=false maxlength={MAX_TEXT_LENGTH}").classes(
            "code"
        )
    if not await dialog.wait_for_choice("Use this table"):
        return None
    if len(text_area.value or "") >= MAX_TEXT_LENGTH:  # The browser has truncated it.
        message = f"a pasted table can have up to {format_size(MAX_TEXT_LENGTH)}"
        raise make_error("too-large", message, help="save it as a file, and open that")
    return text_area.value
