"""One run of one variant, and its test error. Variants with the same seed are tested on the same rows."""

import time
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fuzzydsl import defaults
from fuzzydsl.config import Config
from fuzzydsl.diagnostics import make_error
from fuzzydsl.model.rulebase import RuleBase
from fuzzydsl.plugins.configuration import configure_plugin
from fuzzydsl.system import System
from fuzzydsl.tables import Table
lazy from fuzzydsl.learning.data.dataset import Dataset
lazy from fuzzydsl.learning.data.sentinels import declare_sentinels
lazy from fuzzydsl.learning.fit.fit import fit
lazy from fuzzydsl.learning.impute.simulation import simulate
lazy from fuzzydsl.learning.tune.dataset import TuningDataset
lazy from fuzzydsl.learning.tune.tune import tune

#: The fraction of rows on which a tuned system is tested. They are excluded from early stopping too.
TEST_FRACTION = 0.2


class TrialResult(NamedTuple):
    """The test error and the elapsed time of one run."""

    error: float
    #: The error of the untuned system, or of predicting the mean.
    baseline: float
    seconds: float


@dataclass(frozen=True)
class StudyTask:
    """The command of a study, with the inputs that all its variants share."""

    command: str
    table: Table
    system: System | None
    hints: RuleBase | None
    targets: tuple[str, ...]

    @property
    def measure(self) -> str:
        """A description of the error and of its baseline."""
        return {
            "tune": f"{defaults.CRITERION} on rows that tuning did not see, beside that of the untuned rules",
            "fit": "cross-validated, beside that of the mean",
            "impute": "that on hidden cells, in column deviations, beside that of filling with the mean",
        }[self.command]

    def run_trial(self, config: Config) -> TrialResult:
        """Run the command with `config`, and return its errors and elapsed time."""
        start = time.perf_counter()
        errors = {"tune": self._score_tune, "fit": self._score_fit, "impute": self._score_impute}[
            self.command
        ](config)
        return TrialResult(*errors, time.perf_counter() - start)

    def _score_tune(self, config: Config) -> tuple[float, float]:
        assert self.system
        criterion = configure_plugin(config.registry, "criterion", defaults.CRITERION)
        dataset = Dataset.for_system(self.table, config, self.system)
        system = declare_sentinels(self.system, dataset.sentinels)
        tuning_dataset = TuningDataset(system, dataset, criterion)
        training_rows, test_rows = tuning_dataset.split_indices(
            TEST_FRACTION, np.random.default_rng(config.seed)
        )
        if not len(test_rows):
            raise make_error(
                "few-rows",
                "there are too few rows for a test set",
                help="add rows",
                location=self.table.name,
            )
        result = tune(
            system, tuning_dataset.table.take(tuning_dataset.get_required_rows(training_rows)), config
        )
        if result.stopped == "interrupted":
            raise KeyboardInterrupt
        return TuningDataset(result.system, dataset, criterion).compute_score(
            test_rows
        ), tuning_dataset.compute_score(test_rows)

    def _score_fit(self, config: Config) -> tuple[float, float]:
        validations = [
            target.validation
            for target in fit(self.table, self.targets, config, rules=self.hints).targets.values()
        ]
        errors = [(validation.error, validation.mean_error) for validation in validations if validation]
        if not errors:
            raise config.make_setting_error(
                "bad-study", "no target was validated", ("fit", "folds"), "use 2 or more folds, and more rows"
            )
        # Targets have different units, so each error is divided by its baseline.
        return (
            errors[0]
            if len(errors) == 1
            else (sum(error / (mean_error or 1) for error, mean_error in errors) / len(errors), 1.0)
        )

    def _score_impute(self, config: Config) -> tuple[float, float]:
        simulation = simulate(self.table, config)
        return simulation.error, simulation.plain_error
