"""Evaluation of an imputation method: mask known cells, fill them, and compare."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fuzzydsl.arrays import Array, Mask
from fuzzydsl.config.settings import ConfigSource, configure
from fuzzydsl.diagnostics import Diagnostic, make_error
from fuzzydsl.learning.data.splits import mask_one_cell_per_row, mask_random_cells
from fuzzydsl.learning.impute.accuracy import ColumnError, compute_fill_error
from fuzzydsl.learning.impute.columns import ImputationColumns
from fuzzydsl.learning.impute.complete_rows import split_mask
from fuzzydsl.learning.impute.method import ColumnDomain, Estimates
from fuzzydsl.learning.impute.model import ImputationModel, list_impute_keys
from fuzzydsl.learning.progress import (
    ProgressCallback,
    ProgressEvent,
    ignore_progress,
    scale_progress,
    split_progress,
)
from fuzzydsl.serialisation import to_json_object
from fuzzydsl.tables import as_table


@dataclass(frozen=True)
class Simulation:
    """The errors of an imputation method on masked cells."""

    columns: tuple[ColumnError, ...]
    #: The RMSE over all masked cells, in standard deviations of each column. Misclassifications are scaled so
    #: that the most frequent label scores 1, as the mean does in a numeric column.
    error: float
    #: The error of the baseline, which fills with means and most frequent labels.
    plain_error: float
    #: The fraction of masked numbers within their intervals. None if not requested, or if there are none.
    coverage: float | None
    #: The nominal coverage of those intervals.
    level: float
    notices: tuple[Diagnostic, ...]

    @property
    def cells(self) -> int:
        """The number of masked cells."""
        return sum(column.cells for column in self.columns)

    def as_json(self) -> dict[str, Any]:
        """Return the overall and per-column errors as a JSON object."""
        totals = {name: getattr(self, name) for name in ("cells", "error", "plain_error", "coverage")}
        return to_json_object({**totals, "columns": [column.as_json() for column in self.columns]})


def simulate(
    data: Any,
    settings: ConfigSource = None,
    *,
    intervals: bool = False,
    progress: ProgressCallback = ignore_progress,
) -> Simulation:
    """Mask and fill one cell per row of `data`, or the fraction `impute.hide` in `settings`.

    A seed masks the same cells for every method: all at once, or by folds under `impute.complete_rows`.
    `intervals` also measures their coverage. `progress` receives each `ProgressEvent`.
    """
    config = configure(settings)
    config = config.check_usage("`impute` with this method", ["impute.hide", *list_impute_keys(config)])
    table = as_table(data, config.table)
    columns = ImputationColumns.from_table(table, config, scale_progress(progress, "Training", 0.0, 0.02))
    actual, _ = columns.read_values(table, scale_progress(progress, "Training", 0.02, 0.01))
    hidden_mask = _select_hidden_cells(columns, actual, config.impute.hide, config.seed)
    if not hidden_mask.any():
        help_text = "it needs rows with two or more known values, in columns that vary"
        raise make_error(
            "nothing-to-hide",
            "this table has no cell that can be hidden",
            help=help_text,
            location=table.name,
        )
    fold_masks = split_mask(hidden_mask) if config.impute.complete_rows else [hidden_mask]
    fold_callbacks = split_progress(scale_progress(progress, "", 0.03, 0.97), len(fold_masks))
    fills, is_covered, diagnostics = np.full(actual.shape, np.nan), list[Mask](), list(columns.diagnostics)
    for fold_mask, fold_progress in zip(fold_masks, fold_callbacks, strict=True):
        values = np.where(fold_mask, np.nan, actual)
        domains = _infer_domains(columns, values)
        fold_targets = np.flatnonzero(fold_mask.any(axis=0)).tolist()
        model = ImputationModel(
            domains, values, fold_targets, config, scale_progress(fold_progress, "Training", 0.0, 0.6)
        )
        estimates = model.estimate(values, scale_progress(fold_progress, "Filling", 0.6, 0.1))
        for target in fold_targets:
            rows = fold_mask[:, target]
            fills[rows, target] = domains[target].round_and_clip(estimates.values[rows, target])
        if intervals and not all(domains[target].labels for target in fold_targets):
            model.compute_holdout_predictions(scale_progress(fold_progress, "Estimating errors", 0.7, 0.3))
            is_covered += _check_intervals(model, estimates, actual, fold_mask)
        diagnostics += model.diagnostics
    targets = np.flatnonzero(hidden_mask.any(axis=0)).tolist()
    domains = _infer_domains(columns, np.where(hidden_mask, np.nan, actual))
    errors = [
        ColumnError.from_fills(
            domains[target], actual[hidden_mask[:, target], target], fills[hidden_mask[:, target], target]
        )
        for target in targets
    ]
    baseline_errors = [
        _compute_baseline_error(columns.domains[column_index], actual[:, column_index])
        for column_index in targets
    ]
    progress(ProgressEvent("Finished", 1.0))
    return Simulation(
        tuple(errors),
        *_aggregate_errors(errors, baseline_errors),
        float(np.concatenate(is_covered).mean()) if is_covered else None,
        config.impute.level,
        tuple(dict.fromkeys(diagnostics)),
    )


def _infer_domains(columns: ImputationColumns, values: Array) -> list[ColumnDomain]:
    """Return the domains of `columns` in the masked `values`, so that no range or mean uses a masked cell."""
    return [
        ColumnDomain.from_values(domain.name, column, domain.labels)
        for domain, column in zip(columns.domains, values.T, strict=True)
    ]


def _select_hidden_cells(
    columns: ImputationColumns, values: Array, fraction: float | None, seed: int
) -> Mask:
    [rng] = np.random.default_rng(seed).spawn(1)  # Independent of the method's random stream.
    targets = [
        column_index
        for column_index in columns.targets
        if columns.domains[column_index].low < columns.domains[column_index].high
    ]
    if not targets:
        return np.zeros(values.shape, bool)
    return (
        mask_one_cell_per_row(values, targets, rng)
        if fraction is None
        else mask_random_cells(values, targets, fraction, rng)
    )


def _compute_baseline_error(domain: ColumnDomain, values: Array) -> float:
    return compute_fill_error(domain, values[~np.isnan(values)], domain.default_fill)


def _aggregate_errors(errors: Sequence[ColumnError], scales: Sequence[float]) -> tuple[float, float]:
    squares = [
        (np.array([error.error, error.plain_error]) / scale) ** (1 if error.qualitative else 2)
        for error, scale in zip(errors, scales, strict=True)
    ]
    method_error, baseline_error = np.sqrt(
        np.average(squares, axis=0, weights=[error.cells for error in errors])
    ).tolist()
    return method_error, baseline_error


def _check_intervals(
    model: ImputationModel, estimates: Estimates, actual: Array, hidden_mask: Mask
) -> list[Mask]:
    """Return, for each numeric target of `model`, which cells in `hidden_mask` are within their intervals."""
    is_covered = []
    for column_index in (
        column_index for column_index in model.targets if not model.domains[column_index].labels
    ):
        values, spreads, actual_values = (
            array[hidden_mask[:, column_index], column_index] for array in (*estimates, actual)
        )
        lower_bounds, upper_bounds = model.intervals(column_index, values, spreads, model.config.impute.level)
        is_covered.append((lower_bounds <= actual_values) & (actual_values <= upper_bounds))
    return is_covered
