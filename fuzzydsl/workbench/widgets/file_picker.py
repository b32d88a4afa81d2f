"""A dialog that selects a file from the working directory, or uploads one."""

from collections.abc import Sequence
from typing import NamedTuple

from nicegui import events, ui

from fuzzydsl.files import format_size
from fuzzydsl.workbench.security import MAX_UPLOAD_BYTES
from fuzzydsl.workbench.state.directory import WorkingDirectory
from fuzzydsl.workbench.widgets.elements import ModalDialog, add_button, add_container

MAX_LISTED_FILES = 100


class UploadedFile(NamedTuple):
    """The `name` and `content` of an uploaded file."""

    name: str
    content: bytes


async def pick_file(
    title: str, directory: WorkingDirectory, suffixes: Sequence[str]
) -> str | UploadedFile | None:
    """Show a dialog with `title` that lists the files of `directory` with one of `suffixes`.

    Return the selected relative path, the uploaded file, or None if the dialog is cancelled.
    """
    dialog, names, size_limit_text = (
        ModalDialog(title),
        directory.list_files(suffixes),
        format_size(MAX_UPLOAD_BYTES),
    )

    def show_matches(query: str) -> None:
        matches = [name for name in names if query.casefold() in name.casefold()]
        with file_list.clear():
            for name in matches[:MAX_LISTED_FILES]:
                add_button(name, dialog.submit, name, icon="description")
            if not matches:
                ui.label("There is no such file in this directory.").classes("quiet")
            elif len(matches) > MAX_LISTED_FILES:
                ui.label(f"And {len(matches) - MAX_LISTED_FILES:,} more: search for them.").classes("quiet")

    async def on_upload(event: events.UploadEventArguments) -> None:
        dialog.submit(UploadedFile(event.file.name, await event.file.read()))

    def on_rejected() -> None:
        message = (
            f"An upload can have up to {size_limit_text}. "
            "Put a larger file in the directory, and open it from there."
        )
        ui.notify(message, type="warning")

    with dialog.body:
        if len(names) > 10:
            ui.input(placeholder="Search", on_change=lambda event: show_matches(event.value or "")).props(
                "autofocus"
            )
        file_list = add_container("files")
        label = f"Or upload a file of up to {size_limit_text}: drop it here, or click"
        ui.upload(
            label=label,
            auto_upload=True,
            max_file_size=MAX_UPLOAD_BYTES,
            on_upload=on_upload,
            on_rejected=on_rejected,
        )
    show_matches("")
    return await dialog.wait_for_choice()
