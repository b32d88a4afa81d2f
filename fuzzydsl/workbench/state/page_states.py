"""The state of the pages that run jobs. Each job calls the same function as the corresponding command."""

from collections.abc import Callable, Sequence
from typing import Any

from fuzzydsl import defaults
from fuzzydsl.config import Config
from fuzzydsl.diagnostics import Source, make_error
from fuzzydsl.language.parser import read_statements
from fuzzydsl.learning.adapt.adapt import AdaptResult, adapt
from fuzzydsl.learning.fit.fit import configure_method, fit
from fuzzydsl.learning.fit.results import FitResult
from fuzzydsl.learning.forecast.forecast import forecast
from fuzzydsl.learning.forecast.results import ForecastResult
from fuzzydsl.learning.impute.filling import Imputation
from fuzzydsl.learning.impute.impute import impute
from fuzzydsl.learning.impute.simulation import Simulation, simulate
from fuzzydsl.learning.progress import ProgressCallback, ProgressEvent, scale_progress
from fuzzydsl.library import Library
from fuzzydsl.reporting.document import Document
from fuzzydsl.reporting.pages.report import report
from fuzzydsl.workbench.state.directory import WorkingDirectory
from fuzzydsl.workbench.state.jobs import BackgroundJob, JobFunction, JobResult
from fuzzydsl.workbench.state.settings import FormSettings, format_job_yaml
from fuzzydsl.workbench.state.table_buffer import TableBuffer, derive_file_name

HINTS_FILE_NAME = "hints.fuzzy"


class PageState:
    """The table, settings and latest job of a page. `WorkbenchSession` supplies the arguments."""

    METHOD_KIND, DEFAULT_METHOD = "method", defaults.FIT_METHOD

    def __init__(self, directory: WorkingDirectory, config: Config, cli_options: Sequence[str]) -> None:
        self._cli_options = cli_options
        self.table_buffer, self.settings = (
            TableBuffer(directory, config),
            FormSettings(config, self.METHOD_KIND),
        )
        self.job: BackgroundJob[Any] | None = None

    def build_config(self) -> Config:
        """Return the form's settings, with the read options of the table."""
        return self.settings.build_config().copy_with({"table": self.table_buffer.settings["table"]})

    def validate(self) -> None:
        """Raise the validation errors of the form, if any."""
        self.build_config().get_plugin("method", self.METHOD_KIND, self.DEFAULT_METHOD)

    def _format_yaml(self, command: Sequence[str], section: str, *notes: str, has_method: bool = True) -> str:
        config = self.build_config()
        method = (
            configure_method(config)
            if self.METHOD_KIND == "method"
            else config.get_plugin("method", self.METHOD_KIND, self.DEFAULT_METHOD)
        )
        notes += _list_download_notes(self.table_buffer)
        return format_job_yaml(
            config, [*command, *self._cli_options], section, method if has_method else None, notes
        )


class LearnPageState(PageState):
    """The state of the Learn page."""

    def __init__(self, directory: WorkingDirectory, config: Config, cli_options: Sequence[str]) -> None:
        super().__init__(directory, config, cli_options)
        self.target: str | None = None
        self.hints = ""
        #: Whether to adapt `model` from the library, instead of fitting a new one.
        self.is_adapting = False
        self.model: str | None = None

    def prepare_fit(self) -> JobFunction[FitResult]:
        """Return the job function that fits a model with the current form values."""
        table, target, config = (
            self.table_buffer.require_table(),
            _require_selection(self.target, "target"),
            self.build_config(),
        )
        hints = read_statements(Source(HINTS_FILE_NAME, self.hints)) if self.hints.strip() else None
        command = ["fit", self.table_buffer.file_name, f"--target={target}", "-o", "model.fuzzy"]
        notes = [
            f"Save these lines as {HINTS_FILE_NAME}:",
            *(f"  {line}" for line in self.hints.splitlines()),
        ]
        if hints is not None:
            command += ["--rules", HINTS_FILE_NAME]
        return _make_job_function(
            lambda progress: fit(table, target, config, rules=hints, progress=progress),
            lambda result: report(result, table, name=table.name),
            self._format_yaml(command, "fit", *notes * (hints is not None)),
        )

    def prepare_adaptation(self, library: Library) -> JobFunction[AdaptResult]:
        """Return the job function that adapts the selected model of `library`."""
        table, config = self.table_buffer.require_table(), self.build_config()
        model = library.model(_require_selection(self.model, "model")).reference
        system = library.load(model)

        def run_job(progress: ProgressCallback) -> AdaptResult:
            return adapt(system, table, config, progress=scale_progress(progress, "Adapting", 0, 1))

        command = ["adapt", model, self.table_buffer.file_name, "-o", "adapted.fuzzy"]
        return _make_job_function(
            run_job,
            lambda result: report(result, before=system, name=model),
            self._format_yaml(command, "adapt", has_method=False),
        )


class ImputePageState(PageState):
    """The state of the imputation page."""

    METHOD_KIND, DEFAULT_METHOD = "imputer", defaults.IMPUTER

    def prepare_imputation(self) -> JobFunction[Imputation]:
        """Return the job function that imputes the table's missing values."""
        table, config = self.table_buffer.require_table(), self.build_config()
        command = ["impute", self.table_buffer.file_name, "-o", derive_file_name(table.name, "-filled")]
        return _make_job_function(
            lambda progress: impute(table, config, progress=progress),
            lambda result: report(result, name=table.name),
            self._format_yaml(command, "impute"),
        )

    def prepare_simulation(self) -> JobFunction[Simulation]:
        """Return the job function that masks known cells and measures the imputation error."""
        table, config = self.table_buffer.require_table(), self.build_config()
        command = ["impute", self.table_buffer.file_name, "--simulate"]
        return _make_job_function(
            lambda progress: simulate(table, config, intervals=True, progress=progress),
            lambda result: report(result, name=table.name),
            self._format_yaml(command, "impute"),
        )


class ForecastPageState(PageState):
    """The state of the forecast form on the Library page."""

    def __init__(self, directory: WorkingDirectory, config: Config, cli_options: Sequence[str]) -> None:
        super().__init__(directory, config, cli_options)
        self.scenario = TableBuffer(directory, config)
        #: A version in the library, or None to learn a model from the table.
        self.model: str | None = None
        self.target: str | None = None
        self.time: list[str] = []
        self.horizon: int | None = 4
        self.backtest: int | None = None

    def prepare_forecast(self, library: Library) -> JobFunction[ForecastResult]:
        """Return the job function that forecasts with the selected model of `library`, or a new one."""
        table, config = self.table_buffer.require_table(), self.build_config()
        model = library.load(self.model) if self.model else None
        target = self.target if model else _require_selection(self.target, "target")
        scenario = self.scenario.require_table() if self.scenario.name else None
        arguments: dict[str, Any] = {
            "horizon": self.horizon,
            "time": list(self.time),
            "backtest": self.backtest or 0,
        }
        options = arguments | {"time": ",".join(self.time), "target": target, "model": self.model}
        options["scenario"] = scenario is not None and self.scenario.file_name
        command = [
            "forecast",
            self.table_buffer.file_name,
            *(f"--{name}={value}" for name, value in options.items() if value),
        ]
        return _make_job_function(
            lambda progress: forecast(
                table, target, config, scenario=scenario, model=model, progress=progress, **arguments
            ),
            lambda result: report(result, name=table.name),
            self._format_yaml(
                command, "forecast", *_list_download_notes(self.scenario), has_method=model is None
            ),
        )


def _make_job_function[T](
    compute: Callable[[ProgressCallback], T], describe: Callable[[T], Document], config_yaml: str
) -> JobFunction[T]:
    """Return a job function that calls `compute`, and builds the report of its result with `describe`."""

    def run_job(progress: ProgressCallback) -> JobResult[T]:
        value = compute(progress)
        progress(ProgressEvent("Drawing the results", 1.0))
        return JobResult(value, describe(value), config_yaml)

    return run_job


def _require_selection(choice: str | None, field_name: str) -> str:
    if choice is None:
        raise make_error(f"no-{field_name}", f"no {field_name} is chosen", help="choose one on the left")
    return choice


def _list_download_notes(buffer: TableBuffer) -> tuple[str, ...]:
    is_download_required = buffer.table is not None and not buffer.is_on_disk
    return (
        f"{buffer.file_name} is not in the directory: download it from the workbench.",
    ) * is_download_required
