"""`fuzzydsl.report`."""

import os
from typing import Any

from fuzzydsl.diagnostics import Diagnostic
from fuzzydsl.reporting.document import Document
from fuzzydsl.system import System
lazy from fuzzydsl.analysis.checking.checker import CheckResult
lazy from fuzzydsl.learning.adapt.adapt import AdaptResult
lazy from fuzzydsl.learning.fit.results import FitResult
lazy from fuzzydsl.learning.forecast.results import ForecastResult
lazy from fuzzydsl.learning.impute.filling import Imputation
lazy from fuzzydsl.learning.impute.simulation import Simulation
lazy from fuzzydsl.learning.study.study import StudyResult
lazy from fuzzydsl.learning.tune.tune import TuneResult
lazy from fuzzydsl.library.comparison import ModelComparison
lazy from fuzzydsl.library.records import SavedForecast, SavedModel
lazy from fuzzydsl.reporting.pages.adaptation import describe_adaptation
lazy from fuzzydsl.reporting.pages.checking import describe_check
lazy from fuzzydsl.reporting.pages.fitting import describe_fit
lazy from fuzzydsl.reporting.pages.forecasts import describe_forecast
lazy from fuzzydsl.reporting.pages.imputing import describe_imputation, describe_simulation
lazy from fuzzydsl.reporting.pages.listings import (
    describe_comparison,
    describe_saved_forecast,
    describe_saved_forecasts,
    describe_saved_models,
)
lazy from fuzzydsl.reporting.pages.studies import describe_study
lazy from fuzzydsl.reporting.pages.systems import describe_system
lazy from fuzzydsl.reporting.pages.tuning import describe_tuning
lazy from fuzzydsl.tables import as_table


def report(
    subject: Any, data: Any = None, *, before: System | None = None, name: str | None = None
) -> Document:
    """Return the full report on `subject`: a system, a result, or a library's records.

    `data` is the table to check a system on, or the one that was tuned or fitted to. `before` is the system
    that was tuned or adapted. `name` is the file that the report is about; its directory is never shown.
    Any other `subject` raises `TypeError`.
    """
    return _describe_subject(subject, data, before, name and os.path.basename(name)).compute_details()


def _describe_subject(subject: Any, data: Any, before: System | None, name: str | None) -> Document:
    # A pattern imports its class only when it is reached, so a system's report loads no learning code.
    match subject:
        case System():
            return describe_system(subject, data, name)
        case TuneResult():
            return describe_tuning(subject, None if data is None else as_table(data), before, name)
        case FitResult():
            return describe_fit(subject, None if data is None else as_table(data), name)
        case AdaptResult():
            return describe_adaptation(subject, before, name)
        case ForecastResult():
            return describe_forecast(subject, name)
        case Imputation():
            return describe_imputation(subject, name)
        case Simulation():
            return describe_simulation(subject, name)
        case StudyResult():
            return describe_study(subject, name)
        case CheckResult():
            return describe_check(subject, name)
        case ModelComparison():
            return describe_comparison(subject)
        case SavedForecast():
            return describe_saved_forecast(subject)
        case SavedModel():
            return describe_saved_models([subject])
        case [SavedModel(), *_]:
            return describe_saved_models(subject)
        case [SavedForecast(), *_]:
            return describe_saved_forecasts(subject)
        case [] | [Diagnostic(), *_]:
            return describe_check(CheckResult(list(subject), []), name)
    raise TypeError(
        f"there is no report on a {type(subject).__name__}; `subject` must be a system or a result"
    )
