"""The list of library models, with their versions and saved forecasts."""

from collections.abc import Callable

from nicegui import ui

from fuzzydsl.analysis.linguistic_approximation import format_value
from fuzzydsl.diagnostics import FuzzyDSLError
from fuzzydsl.library import SavedForecast, SavedModel
from fuzzydsl.library.comparison import compare_models
from fuzzydsl.names import format_count, format_name_list
from fuzzydsl.reporting.html import render_section
from fuzzydsl.reporting.pages.listings import describe_comparison, format_timestamp, tabulate_forecast_values
from fuzzydsl.tables import as_table
from fuzzydsl.workbench.rendering import render_macro
from fuzzydsl.workbench.state.session import WorkbenchSession
from fuzzydsl.workbench.widgets.elements import (
    add_button,
    add_container,
    add_empty_state,
    add_html,
    prompt_choice,
)
from fuzzydsl.workbench.widgets.job_page import open_in_rules_page
from fuzzydsl.workbench.widgets.job_panel import add_lazy_tabs
from fuzzydsl.workbench.widgets.table_panel import download_table


class ModelListPanel:
    """A browser for the library of `session`.

    `on_forecast` receives the reference of the version to forecast with. `on_removal` is called after a
    version is removed.
    """

    def __init__(
        self,
        session: WorkbenchSession,
        on_forecast: Callable[[str], object],
        on_removal: Callable[[], object],
    ) -> None:
        self._session, self._on_forecast, self._on_removal = session, on_forecast, on_removal
        self._root = add_container("fill")
        self.show_model()

    def show_model(self, reference: str | None = None) -> None:
        """Rebuild the panel with the model `reference` selected, by default the first."""
        with self._root.clear():
            try:
                self._build_view(reference)
            except FuzzyDSLError as error:
                add_html(render_macro("errors", error.diagnostics), "padded")

    def _build_view(self, reference: str | None) -> None:
        library = self._session.library
        if not (models := library.models()):
            add_empty_state(
                "bookmarks", "The library is empty", "Save a model from Learn, or keep a forecast from here."
            )
            return
        selected_model = library.model(reference or models[0].name)
        with add_container("model-browser"):
            with add_container("scroll model-list"):
                for model in models:
                    ui.label(model.name).classes("name")
                    for version in library.models(model.name)[::-1]:
                        self._add_version_button(version, version == selected_model)
            with add_container("fill"):
                self._show_details(selected_model)

    def _add_version_button(self, version: SavedModel, is_selected: bool) -> None:
        with add_button("", self.show_model, version.reference).classes("selected" * is_selected) as entry:
            ui.label(f"Version {version.version}")
            ui.label(format_timestamp(version.saved)).classes("quiet")
        entry.props["aria-label"] = version.reference

    def _show_details(self, model: SavedModel) -> None:
        library, reference = self._session.library, model.reference
        text, saved_forecasts = library.text(reference), library.forecasts(reference)
        with add_container("report-head"):
            ui.label(reference).classes("title")
            add_html(render_macro("prose", _describe_model(model)), "lead")
            with add_container("actions"):
                add_button(
                    "Forecast with it", self._on_forecast, reference, icon="trending_up", is_primary=True
                )
                add_button("Open in Rules", open_in_rules_page, self._session, model.name, text, icon="edit")
                ui.space()
                add_button(
                    "Remove", self._remove_version, reference, len(saved_forecasts), icon="delete_outline"
                )
        tab_builders: dict[str, Callable[[], object]] = {
            "Rules": lambda: add_html(render_macro("listing", text), "scroll padded")
        }
        if earlier_versions := [
            version for version in library.models(model.name) if version.version < model.version
        ]:
            tab_builders[f"Changes from version {earlier_versions[-1].version}"] = lambda: self._show_changes(
                earlier_versions[-1], model
            )
        if saved_forecasts:
            tab_builders[f"Kept forecasts ({len(saved_forecasts)})"] = lambda: self._show_forecasts(
                saved_forecasts
            )
        add_lazy_tabs(tab_builders)

    def _show_changes(self, before: SavedModel, after: SavedModel) -> None:
        names = before.reference, after.reference
        old_system, new_system = map(self._session.library.load, names)
        sections = describe_comparison(compare_models(old_system, new_system, names)).sections
        add_html("".join(map(render_section, sections)), "fuzzydsl scroll padded")

    def _show_forecasts(self, saved_forecasts: list[SavedForecast]) -> None:
        with add_container("scroll padded"):
            for forecast in saved_forecasts[::-1]:
                columns, name = forecast.columns(), f"forecast-{forecast.number}.csv"
                with add_container("line"):
                    ui.label(f"Forecast {forecast.number}, of {format_timestamp(forecast.saved)}").classes(
                        "name"
                    )
                    add_button(
                        "Values",
                        download_table,
                        as_table(columns),
                        name,
                        self._session.directory,
                        icon="download",
                    )
                add_html(render_section(tabulate_forecast_values(forecast)), "fuzzydsl")

    async def _remove_version(self, reference: str, forecast_count: int) -> None:
        removed_text = f"`{reference}`" + f" and its {format_count(forecast_count, 'kept forecast')}" * bool(
            forecast_count
        )
        if await prompt_choice("Remove this version?", f"This removes {removed_text} for good.", "Remove"):
            self._session.library.remove(reference, force=bool(forecast_count))
            self.show_model()
            self._on_removal()


def _describe_model(model: SavedModel) -> str:
    factors_text = f" from {format_name_list(model.factors)}" if model.factors else ""
    sentences = [
        f"Gives {format_name_list(model.outputs)}{factors_text}, "
        f"with {format_count(model.rule_count, 'rule')}"
    ]
    sentences += [] if model.error is None else [f"Its error is {format_value(model.error)}"]
    sentences += [f"Note: {model.note}"] * bool(model.note)
    return ". ".join(sentences) + "."
