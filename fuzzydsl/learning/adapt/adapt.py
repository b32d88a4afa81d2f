"""`fuzzydsl.adapt` and its result."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fuzzydsl.analysis.details.intervals import make_interval_key
from fuzzydsl.arrays import Array
from fuzzydsl.config.settings import ConfigSource, configure_for_system
from fuzzydsl.diagnostics import Diagnostic, make_error
from fuzzydsl.learning.adapt.changes import RuleBaseChange, list_changes
from fuzzydsl.learning.adapt.ranges import widen_ranges
from fuzzydsl.learning.adapt.run import DEFAULT_MEMORY, AdaptationRun, get_about_number, make_error_key
from fuzzydsl.learning.data.dataset import Dataset
from fuzzydsl.learning.data.sentinels import declare_sentinels
from fuzzydsl.learning.fit.formulas import evaluate_formulas, evaluate_variables, make_transform_formula
from fuzzydsl.learning.fit.intervals import MIN_QUANTILE_ROWS, calibrate_interval, replace_intervals
from fuzzydsl.learning.forecast.time_metadata import find_new_rows, update_about
from fuzzydsl.learning.progress import ProgressCallback, ignore_progress
from fuzzydsl.learning.tune.dataset import ScoredRows, TuningDataset
from fuzzydsl.learning.tune.tune import TUNE_KEYS
from fuzzydsl.model.rounding import round_significant
from fuzzydsl.model.structure import ResolvedRuleBase
from fuzzydsl.serialisation import to_json_object
from fuzzydsl.system import System


class AdaptationErrors(NamedTuple):
    """One output's error on the new rows. For a categorical output it is the error rate or log loss."""

    before: float
    after: float
    #: The leave-one-out root mean square error, which estimates the error on further rows.
    expected: float | None


@dataclass(frozen=True)
class AdaptResult:
    """The adapted `system`, with its errors and its changes from the original."""

    system: System
    criterion: str
    errors: dict[str, AdaptationErrors]
    #: The number of new rows used, and the weight of the prior as an equivalent row count.
    rows: int
    memory: float
    #: Whether the rows differ from the original model by more than their noise explains.
    shifted: bool
    changes: list[RuleBaseChange]
    interrupted: bool
    notices: list[Diagnostic]

    def as_json(self) -> dict[str, Any]:
        """Return the strict JSON object that `--json` prints."""
        errors = {
            key: {name: getattr(output_errors, key) for name, output_errors in self.errors.items()}
            for key in AdaptationErrors._fields
        }
        scalars = {key: getattr(self, key) for key in ("criterion", "rows", "memory", "shifted")}
        changes, diagnostics = (
            [change._asdict() for change in self.changes],
            [diagnostic.as_json() for diagnostic in self.notices],
        )
        summary = {**scalars, **errors, "changes": changes, "notices": diagnostics}
        return to_json_object(summary)


def adapt(
    system: System, data: Any, config: ConfigSource = None, *, progress: ProgressCallback = ignore_progress
) -> AdaptResult:
    """Update the parameters of `system` from the new rows in `data`, and keep its rule structure.

    The existing parameters act as a prior. `config` is a mapping or a YAML file. `progress` receives a
    `ProgressEvent` for each generation.
    """
    used_keys = {*TUNE_KEYS, "adapt", "tune.only", "tune.freeze", "tune.patience", "tune.leave_range"} - {
        "tune"
    }
    config = configure_for_system(system, config).check_usage("`adapt`", used_keys)
    system = config.apply(system)
    dataset = Dataset.for_system(data, config, system)
    system = declare_sentinels(system, dataset.sentinels)
    table_diagnostics = list(dataset.diagnostics)
    table, first_new_row, time_entries = find_new_rows(
        system, dataset.table, config.adapt.last, table_diagnostics
    )
    dataset = dataset.with_table(table)
    tuning_dataset = TuningDataset(system, dataset, config.get_plugin("criterion"))
    for name in tuning_dataset.columns | tuning_dataset.actual:
        if not system.structure.variables[name].labels and table.find_column(name):
            dataset.read_numbers(name)  # Rejects magnitudes whose squares overflow.
    rows = tuning_dataset.usable_rows[tuning_dataset.usable_rows >= first_new_row]
    if not len(rows):
        message = "none of the new rows has both the inputs and an output"
        raise make_error("no-rows", message, help="fill in the missing values", location=table.name)

    def make_run(structure: ResolvedRuleBase, values: Mapping[str, Array]) -> AdaptationRun:
        widened_system = System(
            widen_ranges(structure, {name: column[rows] for name, column in values.items()})
        )
        return AdaptationRun(
            widened_system,
            TuningDataset(widened_system, dataset, config.get_plugin("criterion")),
            rows,
            config,
        )

    run = make_run(system.structure, _compute_input_values(system.structure, tuning_dataset))
    initial_errors = run.compute_errors(run.objective.space.initial)
    # Noise alone puts some values outside any range, so output ranges are widened only after a shift.
    if run.is_shifted:
        run = make_run(run.objective.space.structure, _compute_output_values(system, tuning_dataset))
        run.is_shifted = True
    run.diagnostics[:0] = [
        diagnostic for diagnostic in table_diagnostics if diagnostic not in run.diagnostics
    ]
    return _make_result(system, run, initial_errors, run.optimise_parameters(progress), time_entries)


def _compute_input_values(structure: ResolvedRuleBase, dataset: TuningDataset) -> dict[str, Array]:
    """Return the values in `dataset` of the required inputs and formulas that declare a range."""
    names = [v.name for v in structure.variables.values() if v.range and not v.is_concluded]
    names = [name for name in names if name in structure.referenced_names]
    return evaluate_variables(structure, names, dataset.columns) if names else {}


def _compute_output_values(system: System, dataset: TuningDataset) -> dict[str, Array]:
    """Return the observed values of the numeric outputs after their `AS`, to which their ranges refer."""
    outputs = [v for v in system.outputs if v.name in dataset.actual and not v.labels]
    return {
        v.name: evaluate_formulas(
            {f"{v.name}'": make_transform_formula(v)}, dataset.actual, system.registry
        ).popitem()[1]
        for v in outputs
    }


def _make_result(
    system: System,
    run: AdaptationRun,
    initial_errors: Mapping[str, float],
    values: Array,
    time_entries: Mapping[str, str],
) -> AdaptResult:
    objective, space, expected_errors = (
        run.objective,
        run.objective.space,
        run.compute_leave_one_out_errors(values),
    )
    errors = {
        name: AdaptationErrors(initial_errors[name], final_error, expected_errors.get(name))
        for name, final_error in run.compute_errors(values).items()
    }
    row_count, memory = (
        run.rows.scored_count,
        objective.prior.memory if objective.prior else objective.label_memory,
    )
    training_row_count = get_about_number(system, "rows") or DEFAULT_MEMORY
    about: dict[str, float | str] = {
        "rows": row_count + round(min(training_row_count, memory)),
        **time_entries,
    }
    about["adapted_rows"] = get_about_number(system, "adapted_rows") + row_count
    if run.is_shifted:
        about |= {
            make_error_key(system, name): round_significant(value, 4)
            for name, value in expected_errors.items()
        }
    base = space.make_rule_base(values)
    adapted = System(ResolvedRuleBase(update_about(base, about), system.registry))
    adapted, interval_diagnostics = _recalibrate_intervals(adapted, run.rows, expected_errors)
    displacements = dict(
        zip(space.addresses, (space.scale_values(values) - objective.initial_point).tolist(), strict=True)
    )
    return AdaptResult(
        adapted,
        run.criterion,
        errors,
        row_count,
        memory,
        run.is_shifted,
        list_changes(system.structure, adapted.structure, displacements),
        run.is_interrupted,
        [*run.diagnostics, *interval_diagnostics],
    )


def _recalibrate_intervals(
    system: System, rows: ScoredRows, expected_errors: Mapping[str, float]
) -> tuple[System, list[Diagnostic]]:
    """Return `system` with its intervals calibrated on the new `rows`, or removed if those are too few.

    The residuals are scaled to the leave-one-out `expected_errors`.
    """
    intervals = {}
    for output in system.outputs:
        has_interval = make_interval_key(output.name, len(system.outputs)) in system.about
        target = rows.targets.get(output.name)
        if (
            has_interval
            and output.name in expected_errors
            and target
            and len(target.rows) >= MIN_QUANTILE_ROWS
        ):
            predicted = system.evaluator(rows.columns, rows.row_count, 1).values[output.name][target.rows]
            error = float(np.sqrt(np.nanmean((target.actual - predicted) ** 2)))
            optimism = max(expected_errors[output.name] / error, 1.0) if error else 1.0
            intervals[output.name] = calibrate_interval(output, target.actual, predicted, optimism)
    return replace_intervals(system, intervals)
