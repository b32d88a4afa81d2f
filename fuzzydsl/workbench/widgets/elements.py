"""Basic UI elements, dialogs and event handler wrappers."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from typing import Any

from nicegui import background_tasks, context, ui

from fuzzydsl.diagnostics import Diagnostic, FuzzyDSLError
from fuzzydsl.workbench.rendering import render_macro
from fuzzydsl.workbench.state.jobs import make_internal_error

#: The browser can send about a million bytes in one message.
MAX_MESSAGE_BYTES = 900_000
CLICK_HANDLER_JS = """(e) => {
    const source = e.target.closest("[data-payload]");
    if (source) emit({payload: JSON.parse(source.dataset.payload)});
}"""


def add_container(classes: str, tag: str = "div") -> ui.element:
    """Add an element with the HTML `tag` and the CSS `classes`."""
    return ui.element(tag).classes(classes)


def add_html(html: str = "", classes: str = "", on_click: Callable[[Any], object] | None = None) -> ui.html:
    """Add `html` with the CSS `classes`. It is not sanitised, so it must come from an escaping template.

    `on_click` receives the `data-payload` value of the clicked element.
    """
    element = ui.html(html, sanitize=False).classes(classes)
    if on_click:
        element.on(
            "click",
            lambda event: make_handler(on_click, event.args["payload"])(),
            js_handler=CLICK_HANDLER_JS,
        )
    return element


def add_button(
    text: str,
    callback: Callable[..., object],
    *arguments: Any,
    icon: str | None = None,
    is_primary: bool = False,
) -> ui.button:
    """Add a button with `text` and `icon` that calls `callback(*arguments)`, highlighted if `is_primary`."""
    button = ui.button(
        text, icon=icon, on_click=make_handler(callback, *arguments), color="primary" if is_primary else None
    )
    return button.classes("" if is_primary else "plain")


def make_handler(callback: Callable[..., object], *arguments: Any) -> Callable[[], Coroutine[Any, Any, None]]:
    """Return an event handler that calls `callback(*arguments)`, and shows any exception in a dialog.

    The handler runs in the client's context, so it can outlive the element that triggered it.
    """
    client = context.client

    async def handle_event() -> None:
        with client.content:
            try:
                if inspect.isawaitable(result := callback(*arguments)):
                    await result
            except Exception as error:
                reported_error = error if isinstance(error, FuzzyDSLError) else make_internal_error(error)
                await show_diagnostics_dialog("That did not work", reported_error.diagnostics)

    return handle_event


class ModalDialog(ui.dialog):
    """A dialog with `title`, wider if `is_wide`. Add content within `body`, then await `wait_for_choice`."""

    def __init__(self, title: str, *, is_wide: bool = False) -> None:
        super().__init__()
        self.props("transition-duration=100")
        with self, add_container("dialog wide" if is_wide else "dialog"):
            ui.label(title).classes("title")
            self.body, self._actions = add_container("body"), add_container("actions")

    async def wait_for_choice(self, *choices: str, dismiss_label: str = "Cancel") -> Any:
        """Return the clicked item of `choices` (the last is primary), or None for `dismiss_label`."""
        with self._actions:
            add_button(dismiss_label, self.submit, None)
            for choice in choices:
                add_button(choice, self.submit, choice, is_primary=choice == choices[-1])
        selection = await self
        if not self.is_deleted:  # Closing the browser tab deletes it.
            self.delete()
        return selection


async def prompt_choice(title: str, text: str, *choices: str) -> str | None:
    """Show a dialog with `title` and `text`, and return the clicked one of `choices`, or None."""
    dialog = ModalDialog(title)
    with dialog.body:
        add_html(render_macro("prose", text))
    return await dialog.wait_for_choice(*choices)


async def prompt_name(
    title: str, label: str, value: str, help_text: str, submit_label: str = "Save"
) -> str | None:
    """Prompt for a name, and return it stripped, or None if it is blank or the dialog is cancelled.

    The dialog has `title`, a field with `label` and the initial `value`, `help_text`, and the button
    `submit_label`.
    """
    dialog = ModalDialog(title)
    with dialog.body:
        field = ui.input(label, value=value).props("autofocus")
        field.on("keydown.enter", lambda: dialog.submit(submit_label))
        ui.label(help_text).classes("quiet")
    return (field.value or "").strip() or None if await dialog.wait_for_choice(submit_label) else None


async def show_diagnostics_dialog(title: str, diagnostics: Sequence[Diagnostic]) -> None:
    """Show `diagnostics` in a dialog with `title`, unless there are none."""
    if diagnostics:
        dialog = ModalDialog(title)
        with dialog.body:
            add_html(render_macro("errors", diagnostics))
        await dialog.wait_for_choice(dismiss_label="Close")


def notify_success(text: str) -> None:
    """Show `text` as a transient success notification."""
    ui.notify(text, type="positive", position="bottom-right", timeout=2500)


def add_empty_state(icon: str, title: str, text: str) -> ui.element:
    """Add the placeholder of a panel without content, with `icon`, `title` and `text`."""
    with add_container("empty") as container:
        ui.icon(icon)
        ui.label(title).classes("title")
        ui.label(text)
    return container


class DebouncedTask:
    """A callable that coalesces requests: runs never overlap, and one always follows the last request."""

    def __init__(self, callback: Callable[[], Awaitable[None]], delay_seconds: float = 0.0) -> None:
        """Run `callback` once there has been no request for `delay_seconds`."""
        self._handler, self._delay_seconds = make_handler(callback), delay_seconds
        self.is_pending = self._is_running = False

    def __call__(self) -> None:
        self.is_pending = True
        if not self._is_running:
            self._is_running = True
            background_tasks.create(self._run_pending())

    async def _run_pending(self) -> None:
        try:
            while self.is_pending:
                self.is_pending = False
                await asyncio.sleep(self._delay_seconds)
                if not (self._delay_seconds and self.is_pending):
                    await self._handler()
        finally:
            self._is_running = False
