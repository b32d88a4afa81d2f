"""`fuzzydsl.study` and its result."""

import os
import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
lazy import joblib

from fuzzydsl.config import Config, LayeredSettings, configure
from fuzzydsl.config.settings import validate_settings
from fuzzydsl.learning.fit.hints import read_hints
from fuzzydsl.learning.parallel import run_tasks
from fuzzydsl.learning.progress import ProgressCallback, ProgressEvent, ignore_progress
from fuzzydsl.learning.study.journal import RunJournal
from fuzzydsl.learning.study.plan import StudyPlan, expand_variants, make_study_error
from fuzzydsl.learning.study.trials import StudyTask, TrialResult
from fuzzydsl.learning.study.usage import check_variants
from fuzzydsl.loading import load
from fuzzydsl.plugins.registry import Registry
from fuzzydsl.serialisation import to_json_object
from fuzzydsl.tables import as_table


class VariantSummary(NamedTuple):
    """A variant's mean error, its standard deviation over the repeats, and its median time."""

    variant: str
    error: float
    spread: float | None
    baseline: float
    seconds: float
    repeats: int


@dataclass(frozen=True)
class StudyResult:
    """The summaries and the individual runs of the variants of a study."""

    command: str
    #: A description of `error` and `baseline`.
    measure: str
    summaries: list[VariantSummary]
    #: Each variant's runs, in the order of `summaries`.
    trials: list[list[TrialResult]]
    #: The number of runs that were read from the journal.
    resumed: int

    def columns(self) -> dict[str, list[Any]]:
        """Return the summaries as the columns of a table."""
        return {
            name: [getattr(summary, name) for summary in self.summaries] for name in VariantSummary._fields
        }

    def as_json(self) -> list[dict[str, Any]]:
        """Return the strict JSON array that `--json` prints, with one object per variant."""
        return [to_json_object(summary._asdict()) for summary in self.summaries]


def study(
    plan: str | os.PathLike[str] | Mapping[str, Any],
    table: Any = None,
    *,
    registry: Registry | None = None,
    adjust: Callable[[LayeredSettings], LayeredSettings] | None = None,
    journal: str | os.PathLike[str] | None = None,
    progress: ProgressCallback = ignore_progress,
) -> StudyResult:
    """Run `plan`, which is a study file or an equivalent mapping. `table` replaces the table that it names.

    `registry` supplies the plugins, and `adjust` modifies the settings that the variants share. Finished runs
    are stored in the file `journal`, and are not repeated. `progress` receives a `ProgressEvent` after each
    run.
    """
    file, directory = (
        (LayeredSettings(plan), Path())
        if isinstance(plan, Mapping)
        else (LayeredSettings.read(plan), Path(plan).parent)
    )
    study_plan = validate_settings(StudyPlan, file, "a study")
    common = adjust(file.get_section("config")) if adjust else file.get_section("config")
    variants = expand_variants(study_plan, file, common, registry)
    config = configure(
        LayeredSettings(
            {k: v for k, v in common.data.items() if k not in ("optimiser", "criterion")}, common.locations
        ),
        registry,
    )
    task = _load_task(study_plan, file, directory, table, config)
    runs = [
        [
            variant.copy_with({"seed": variant.seed + repeat, "jobs": 1})
            for repeat in range(study_plan.repeats)
        ]
        for variant in check_variants(study_plan, file, common, [variant.config for variant in variants])
    ]
    keys, run_journal = _compute_run_keys(task, runs), RunJournal(journal)
    pending_runs = {
        key: run
        for variant_items, variant_keys in zip(runs, keys, strict=True)
        for run, key in zip(variant_items, variant_keys, strict=True)
    }
    run_count, pending_runs = (
        len(pending_runs),
        {key: run for key, run in pending_runs.items() if key not in run_journal.trials},
    )
    resumed_count = run_count - len(pending_runs)
    pending_keys, finished_counter = list(pending_runs), count(resumed_count + 1)

    def record_result(index: int, trial: TrialResult) -> None:
        run_journal.record_trial(pending_keys[index], trial)
        finished_count = next(finished_counter)
        progress(ProgressEvent(f"run {finished_count}/{run_count}", finished_count / run_count))

    run_tasks(task.run_trial, list(pending_runs.values()), config.jobs, record_result)
    trials = [[run_journal.trials[key] for key in variant_items] for variant_items in keys]
    summaries = [
        _summarise_trials(variant.name, variant_items)
        for variant, variant_items in zip(variants, trials, strict=True)
    ]
    return StudyResult(study_plan.command, task.measure, summaries, trials, resumed_count)


def _load_task(
    plan: StudyPlan, file: LayeredSettings, directory: Path, table: Any, config: Config
) -> StudyTask:
    required_keys = {"table": table is not None or plan.table, "rules": plan.command != "tune" or plan.rules}
    for key, is_present in (required_keys | {"target": plan.command != "fit" or plan.target}).items():
        if not is_present:
            raise make_study_error(
                file, ("command",), f"this study needs `{key}`", f"add a line `{key}: ...`"
            )
    rules = plan.rules and str(directory / plan.rules)
    system = load(rules, registry=config.registry) if rules and plan.command == "tune" else None
    hints = read_hints(Path(rules)) if rules and plan.command == "fit" else None
    loaded_table = as_table(directory / str(plan.table) if table is None else table, config.table)
    return StudyTask(plan.command, loaded_table, system, hints, plan.target)


def _compute_run_keys(task: StudyTask, runs: Sequence[Sequence[Config]]) -> list[list[str]]:
    """Return a digest of the inputs of each of `runs`, so that variants with equal settings run once."""
    table, hints = task.table, task.hints and task.hints.model_dump_json()
    cells = [(name, table.get_labels(name).tolist()) for name in table.columns]
    task_digest = joblib.hash(
        (task.command, repr(cells), str(task.system), hints, task.targets, runs[0][0].registry)
    )
    return [
        [
            joblib.hash(
                (
                    task_digest,
                    run.model_dump_json(exclude={"optimiser"}),
                    repr(run.get_plugin("optimiser").as_config()),
                )
            )
            for run in variant_runs
        ]
        for variant_runs in runs
    ]


def _summarise_trials(name: str, trials: Sequence[TrialResult]) -> VariantSummary:
    errors, baselines, seconds = zip(*trials, strict=True)
    standard_deviation = float(np.std(errors, ddof=1)) if len(errors) > 1 else None
    return VariantSummary(
        name,
        statistics.fmean(errors),
        standard_deviation,
        statistics.fmean(baselines),
        statistics.median(seconds),
        len(trials),
    )
