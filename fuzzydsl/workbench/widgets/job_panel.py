"""The progress view and the report of a background job."""

from collections.abc import Callable, Mapping
from typing import Any

from nicegui import ui

from fuzzydsl.reporting.document import Document
from fuzzydsl.reporting.html import render_section
from fuzzydsl.workbench import rendering
from fuzzydsl.workbench.state.jobs import BackgroundJob, JobFunction, JobResult
from fuzzydsl.workbench.state.page_states import PageState
from fuzzydsl.workbench.state.session import WorkbenchSession
from fuzzydsl.workbench.state.settings import CONFIG_FILE_NAME
from fuzzydsl.workbench.widgets.elements import add_button, add_container, add_empty_state, add_html

POLL_INTERVAL_SECONDS = 0.15

#: Maps the title of each tab to the function that builds its content.
TabBuilders = Mapping[str, Callable[[], object]]


class JobPanel:
    """The view of the latest job of `page_state` in `session`. `show_result` builds the view of a result.

    The buttons in `start_buttons` are disabled while a job runs.
    """

    def __init__(
        self,
        session: WorkbenchSession,
        page_state: PageState,
        show_result: Callable[[JobResult[Any]], object],
    ) -> None:
        self._registry, self._page_state, self._show_result = session.config.registry, page_state, show_result
        self._root = add_container("fill")
        self._rendered_state: object = ()
        self._timer = ui.timer(POLL_INTERVAL_SECONDS, self._poll_job)
        self.start_buttons: list[ui.button] = []
        self._poll_job()

    def start_job(self, function: JobFunction[Any]) -> None:
        """Cancel the current job, and start one that calls `function`."""
        if self._page_state.job:
            self._page_state.job.cancel()
        self._page_state.job = BackgroundJob(function)
        self._poll_job()

    def _poll_job(self) -> None:
        job = self._page_state.job
        state = job.state if job else None
        if (job, state) != self._rendered_state:
            self._rendered_state = job, state
            with self._root.clear():
                self._build_view(job)
        if job and state == "running":
            self._stage_label.content = rendering.render_macro("prose", job.last_event.stage)
            self._progress_bar.value = job.last_event.fraction
            self._progress_bar.props.set_bool("indeterminate", not job.last_event.fraction)
            self._live_charts.content = rendering.render_training_progress(
                job.losses[:], job.terms, self._registry
            )
        for start_button in self.start_buttons:
            start_button.enabled = state != "running"
        self._timer.active = state == "running"

    def _build_view(self, job: BackgroundJob[Any] | None) -> None:
        if job is None:
            add_empty_state("insights", "Nothing has run yet", "The results will appear here.")
        elif job.state == "cancelled":
            add_empty_state("block", "Cancelled", "Nothing was kept.")
        elif job.result:
            self._show_result(job.result)
        elif job.error:
            add_html(rendering.render_macro("errors", job.error.diagnostics), "padded")
        else:
            self._stage_label, self._progress_bar, self._live_charts = _build_progress_view(job)


def _build_progress_view(job: BackgroundJob[Any]) -> tuple[ui.html, ui.linear_progress, ui.html]:
    with add_container("progress"):
        stage_label = add_html(classes="stage")
        add_button("Cancel", job.cancel, icon="stop_circle")
        progress_bar = ui.linear_progress(show_value=False, size="6px").props("rounded animation-speed=200")
    return stage_label, progress_bar, add_html(classes="padded scroll")


def show_report(
    result: JobResult[Any], add_actions: Callable[[], object], leading_tabs: TabBuilders | None = None
) -> None:
    """Show the report of `result` as tabs, with the buttons that `add_actions` adds.

    `leading_tabs` come first, and replace the report's sections of the same titles.
    """
    document = result.document
    with add_container("report-head"):
        ui.label(document.title).classes("title")
        add_html(rendering.render_macro("prose", document.lead), "lead")
        with add_container("actions"):
            add_actions()
            ui.space()
            add_button("Report", ui.download.content, str(document), "report.html", icon="download")
            add_button(
                "YAML", ui.download.content, result.config_yaml, CONFIG_FILE_NAME, icon="download"
            ).tooltip("The settings and the command that repeat this run")
    add_lazy_tabs(
        dict(leading_tabs or {})
        | {
            title: build
            for title, build in _make_section_tabs(document).items()
            if title not in (leading_tabs or ())
        }
    )


def add_lazy_tabs(builders: TabBuilders) -> None:
    """Add a tab for each of `builders`, whose content is built when it is selected."""

    def show_tab(title: Any) -> None:
        with content.clear():
            builders[title]()

    with ui.tabs().props("dense no-caps align=left narrow-indicator").classes("sub") as tab_bar:
        for title in builders:
            ui.tab(title)
    content = add_container("fill")
    tab_bar.on_value_change(lambda event: show_tab(event.value))
    tab_bar.value = next(iter(builders), None)


def _make_section_tabs(document: Document) -> TabBuilders:
    """Return a tab builder per section of `document`, with the diagnostics above the first section."""
    html_by_title = {section.title: render_section(section) for section in document.sections}
    if len(html_by_title) > 1 and (diagnostics_html := html_by_title.pop("Notices", "")):
        first_title = next(iter(html_by_title))
        html_by_title[first_title] = diagnostics_html + html_by_title[first_title]

    def make_builder(html: str) -> Callable[[], object]:
        return lambda: add_html(html, "fuzzydsl padded scroll")

    return {title: make_builder(html) for title, html in html_by_title.items()}
