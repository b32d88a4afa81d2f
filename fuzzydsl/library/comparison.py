"""Comparison of models by their rule text and by their errors on a table."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fuzzydsl.diagnostics import make_error
from fuzzydsl.engine import encode_labels
from fuzzydsl.evaluation import DataEvaluator
from fuzzydsl.names import format_name_list
from fuzzydsl.serialisation import to_json_object
from fuzzydsl.system import System
from fuzzydsl.tables import Table, as_table


class OutputErrors(NamedTuple):
    """Each model's error for one output: the RMSE, or for labels the misclassification rate."""

    output: str
    #: The number of rows compared: those with an actual value and a prediction from every model.
    rows: int
    errors: tuple[float, ...]


@dataclass(frozen=True)
class ModelComparison:
    """The properties, errors and textual differences of two models."""

    names: tuple[str, str]
    #: For each property, its value in each model.
    properties: dict[str, list[object]]
    measurements: list[OutputErrors]
    #: The unified diff of the rule files.
    diff_lines: list[str]

    def as_json(self) -> dict[str, Any]:
        """Return the strict JSON object that `--json` prints."""
        differences = {"measured": self.measurements, "difference": self.diff_lines}
        return to_json_object({"models": self.names, **self.properties, **differences})


def measure_errors(systems: Sequence[System], data: Any) -> list[OutputErrors]:
    """Return the errors on the table `data` of each output that is a column of it and is in all `systems`."""
    table = as_table(data)
    residuals_by_system = [_compute_residuals(system, table) for system in systems]
    measurements = []
    for column in [
        name
        for name in residuals_by_system[0]
        if all(name in residuals_by_column for residuals_by_column in residuals_by_system)
    ]:
        residuals = np.array([residuals_by_column[column] for residuals_by_column in residuals_by_system])
        residuals = residuals[:, ~np.isnan(residuals).any(axis=0)]
        if residuals.size:
            is_label = any(v.labels for v in systems[0].outputs if table.find_column(v.name) == column)
            errors = residuals.mean(axis=1) if is_label else np.sqrt(np.square(residuals).mean(axis=1))
            measurements.append(OutputErrors(column, residuals.shape[1], tuple(errors.tolist())))
    if not measurements:
        output_names = format_name_list(
            dict.fromkeys(v.name for system in systems for v in system.outputs), "or"
        )
        help_text = f"use a table with values of {output_names}, and models of the same output"
        raise make_error(
            "no-rows", "no row has both a value and an answer", help=help_text, location=table.name
        )
    return measurements


def compare_models(
    before: System, after: System, names: tuple[str, str], table: Table | None = None
) -> ModelComparison:
    """Compare `before` with `after`, which are called `names`, and measure both on `table` if it is given."""
    systems = before, after
    properties: dict[str, list[object]] = {
        "inputs": [", ".join(variable.name for variable in system.inputs) for system in systems],
        "rules": [len(system.rules) for system in systems],
        "validation_error": [system.about.get("validation_error") for system in systems],
    }
    diff = difflib.unified_diff(str(before).splitlines(), str(after).splitlines(), *names, n=1, lineterm="")
    return ModelComparison(
        names, properties, [] if table is None else measure_errors(systems, table), list(diff)
    )


def _compute_residuals(system: System, table: Table) -> dict[str, Any]:
    """Return the residuals of `system` by column of `table`, with NaN if unknown and 1 for a wrong label."""
    predictions, residuals = DataEvaluator(system.evaluator).evaluate_table(table), {}
    for output in system.outputs:
        if (column := table.find_column(output.name)) and output.labels:
            actual, predicted = (
                encode_labels(output, v)[0] for v in (table.get_labels(column), predictions[output.name])
            )
            residuals[column] = np.minimum(np.abs(actual - predicted), 1)
        elif column:
            residuals[column] = predictions[output.name] - table.get_numbers(column)
    return residuals
