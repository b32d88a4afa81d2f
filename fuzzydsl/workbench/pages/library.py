"""The page that lists saved models and their versions, and forecasts with them."""

from collections.abc import Iterator
from typing import Any

from nicegui import ui

from fuzzydsl.diagnostics import FuzzyDSLError
from fuzzydsl.learning.forecast.results import ForecastResult
from fuzzydsl.tables import as_table
from fuzzydsl.workbench.state.jobs import JobResult
from fuzzydsl.workbench.state.session import WorkbenchSession
from fuzzydsl.workbench.state.settings import FormField
from fuzzydsl.workbench.state.table_buffer import TableBuffer, derive_file_name
from fuzzydsl.workbench.widgets.elements import add_button, add_container, notify_success, prompt_name
from fuzzydsl.workbench.widgets.forms import SettingsForm, add_column_select, add_column_setting
from fuzzydsl.workbench.widgets.job_page import JobPage
from fuzzydsl.workbench.widgets.job_panel import show_report
from fuzzydsl.workbench.widgets.model_list import ModelListPanel
from fuzzydsl.workbench.widgets.table_panel import TablePanel, download_table

SCENARIO_DESCRIPTION = "Optional: what you assume of the other columns, with one row for each period ahead."


class LibraryPage(JobPage):
    """The model list and the forecast form of `session`."""

    TABLE_DESCRIPTION = "The history to forecast from, with one row for each period."

    def __init__(self, session: WorkbenchSession) -> None:
        self._forecast_state = session.forecast_state
        super().__init__(session, session.forecast_state)

    def add_tabs(self) -> None:
        with self.add_tab("Models"):
            self._model_list = ModelListPanel(self.session, self._select_model, self.refresh_form)
        super().add_tabs()
        with self.add_tab("Scenario"):
            self._scenario_container = add_container("fill")
        self._show_scenario()

    def _show_scenario(self) -> None:
        with self._scenario_container.clear():
            TablePanel(
                self._forecast_state.scenario,
                self.session.directory,
                SCENARIO_DESCRIPTION,
                self._on_scenario_load,
            )

    def _on_scenario_load(self) -> None:
        self._forecast_state.horizon = None
        self.refresh_form()

    def _clear_scenario(self) -> None:
        self._forecast_state.scenario = TableBuffer(self.session.directory, self.session.config)
        self._show_scenario()
        self.refresh_form()

    def _select_model(self, reference: str) -> None:
        self._forecast_state.model, self._forecast_state.target = reference or None, None
        self.refresh_form()
        self.select_tab("Table")

    def build_form(self) -> None:
        state, columns = self._forecast_state, self.columns
        ui.label("Forecast").classes("title")
        self._add_model_and_target_selects()
        state.time = [name for name in state.time if name in columns]
        add_column_select(
            "Time", columns, state.time, "found by itself", lambda names: setattr(state, "time", names)
        )
        with add_container("form"):
            _add_integer_input(
                "Periods ahead", state, "horizon", 1, "all assumed" if state.scenario.name else "1"
            )
            _add_integer_input("Backtest origins", state, "backtest", 0, "none")
        if state.scenario.name:
            with add_container("line"):
                ui.label(f"Assuming {state.scenario.name}").classes("quiet")
                add_button("Drop", self._clear_scenario)
        if not state.model:
            add_column_setting("Leave out", state.settings, "fit.ignore", state.table_buffer, "no column")
        SettingsForm(state.settings, self._iter_fields, state.validate, expansion_label="Settings")
        self.add_start_button("Forecast", lambda: state.prepare_forecast(self.session.library), "trending_up")

    def _add_model_and_target_selects(self) -> None:
        state = self._forecast_state
        try:
            library = self.session.library
            versions = {
                version.reference: version
                for model in library.models()
                for version in library.models(model.name)[::-1]
            }
        except FuzzyDSLError:  # The model list displays the error.
            versions = {}
        state.model = state.model if state.model in versions else None
        options = {"": "Learn a new one"} | {reference: reference for reference in versions}
        ui.select(
            options,
            label="Model",
            value=state.model or "",
            on_change=lambda event: self._select_model(event.value),
        )
        self.add_target_select(state, list(versions[state.model].outputs) if state.model else self.columns)

    def _iter_fields(self) -> Iterator[FormField]:
        state = self._forecast_state
        yield from state.settings.iter_section_fields(
            "forecast", skip=["lags", "fallback"] if state.model else ()
        )
        if not state.model:
            yield from state.settings.iter_section_fields("seed")
            yield from state.settings.iter_part_fields("method", state.METHOD_KIND, state.DEFAULT_METHOD)

    def show_result(self, result: JobResult[Any]) -> None:
        forecast: ForecastResult = result.value

        def add_actions() -> None:
            name = derive_file_name(self._forecast_state.table_buffer.name, "-forecast")
            add_button(
                "Keep in the library", self._save_to_library, forecast, icon="bookmark_add", is_primary=True
            )
            add_button(
                "Values",
                download_table,
                as_table(forecast.columns()),
                name,
                self.session.directory,
                icon="download",
            )

        show_report(result, add_actions)

    async def _save_to_library(self, forecast: ForecastResult) -> None:
        help_text = "The forecast is kept with the version that made it, which is added if it is new."
        default_name = (self._forecast_state.model or forecast.target).partition("@")[0]
        if name := await prompt_name(
            "Keep the forecast", "Name of the model", default_name, help_text, "Keep"
        ):
            saved_forecast = self.session.library.keep(name, forecast)
            notify_success(f"Kept as forecast {saved_forecast.number}, of {saved_forecast.model}")
            self._model_list.show_model(saved_forecast.model)
            self.refresh_form()


def _add_integer_input(label: str, owner: object, attribute: str, minimum: int, placeholder: str) -> None:
    field = ui.number(
        label, value=getattr(owner, attribute), min=minimum, precision=0, placeholder=placeholder
    )
    field.bind_value_to(owner, attribute, lambda value: None if value is None else max(minimum, round(value)))
