"""The routes, header and styles common to all pages."""

from collections.abc import Callable, Mapping
from weakref import WeakValueDictionary

from nicegui import Client, context, ui

from fuzzydsl.reporting.html import render_style
from fuzzydsl.reporting.plots.style import BLUE, RED
from fuzzydsl.workbench.state.session import WorkbenchSession
from fuzzydsl.workbench.widgets.elements import add_button, add_container

PageBuilder = Callable[[WorkbenchSession], object]

#: By page name, the dialog that blocks its active browser tab when another tab opens the page.
_takeover_dialogs = WeakValueDictionary[str, ui.dialog]()


def add_pages(session: WorkbenchSession, pages: Mapping[str, PageBuilder], prefix: str) -> None:
    """Register `pages` for `session` under the URL `prefix`: the first at "/", the others by name."""
    ui.add_css(render_style(), shared=True)
    ui.add_head_html(f'<link rel="stylesheet" href="{prefix}/static/workbench.css">', shared=True)
    ui.button.default_props("no-caps unelevated")
    for field in (ui.input, ui.number, ui.select, ui.textarea):
        field.default_props("outlined dense stack-label")
    paths = {name: f"/{name.lower()}" if index else "/" for index, name in enumerate(pages)}

    def add_page(name: str) -> None:
        @ui.page(paths[name], title=f"{name} · fuzzydsl")
        def build_page() -> None:
            ui.colors(primary=BLUE, negative=RED, positive="#0b6b4a")
            _build_header(session, paths, name, prefix)
            _activate_page(name)
            pages[name](session)

    for name in pages:
        add_page(name)


def deactivate_page(name: str) -> None:
    """Block the browser tab that shows the page `name`, because its state is about to change."""
    if (dialog := _takeover_dialogs.pop(name, None)) and dialog.client.id in Client.instances:
        for element in dialog.client.content.descendants():
            if isinstance(element, ui.codemirror):
                element.disable()
        dialog.open()


def _activate_page(name: str) -> None:
    """Make this the only active tab of page `name`. A stale tab could save its text under another name."""
    deactivate_page(name)
    with context.client.layout, ui.dialog().props("persistent") as dialog, add_container("dialog"):
        ui.label(f"{name} is open in another tab").classes("title")
        ui.label("Your work went with it.")
        with add_container("actions"):
            add_button("Continue here", ui.navigate.reload, is_primary=True)
    _takeover_dialogs[name] = dialog


def _build_header(
    session: WorkbenchSession, paths: Mapping[str, str], current_page: str, prefix: str
) -> None:
    with add_container("top", "header"):
        ui.element("img").props(f'src="{prefix}/static/icon.svg" alt=""')
        ui.label("fuzzydsl").classes("brand")
        with add_container("", "nav"):
            for name, path in paths.items():
                ui.link(name, path).classes("current" * (name == current_page))
        with add_container("directory").tooltip(
            f"The workbench reads and writes only in {session.directory.root}"
        ):
            ui.icon("folder_open")
            ui.label(session.directory.root.name)
