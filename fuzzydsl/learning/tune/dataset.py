"""The training and held-out rows of tuning, and the scoring of predictions on them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fuzzydsl.arrays import Array, Indices, Mask
from fuzzydsl.diagnostics import Diagnostic, make_error
from fuzzydsl.engine import ExecutionMode, PopulationEvaluator
from fuzzydsl.evaluation import DataEvaluator, find_time_order
from fuzzydsl.learning.data.dataset import Dataset
from fuzzydsl.learning.data.splits import split_holdout
from fuzzydsl.names import format_count, format_name_list
from fuzzydsl.plugins.configuration import ConfiguredPlugin
from fuzzydsl.system import System
from fuzzydsl.tables import Table
from fuzzydsl.tables.time import RowOrder


class OutputTarget(NamedTuple):
    """The `actual` values of an output at the indices `rows`. `fallback` replaces a NaN prediction."""

    rows: Indices
    actual: Array
    fallback: Array
    #: Maps (actual, predicted) to one error for each candidate.
    compute_error: Callable[[Array, Array], Array]
    #: The error of a constant prediction, which normalises the errors of several outputs.
    unit: float


@dataclass(frozen=True)
class ScoredRows:
    """The engine's input `columns` for `row_count` rows, and the `targets` that are scored among them."""

    columns: list[Array]
    row_count: int
    targets: dict[str, OutputTarget]

    @property
    def scored_count(self) -> int:
        """The number of rows in which at least one output is scored."""
        return len(np.unique(np.concatenate([target.rows for target in self.targets.values()])))

    def compute_errors(self, predicted: Array) -> Array:
        """Return the (output_count, candidate_count) errors of `predicted`, whose last axis is the rows."""
        errors = np.zeros(predicted.shape[:2])
        for output_errors, predictions, target in zip(errors, predicted, self.targets.values(), strict=True):
            predictions = predictions if len(target.rows) == self.row_count else predictions[:, target.rows]
            if len(target.rows):
                with np.errstate(all="ignore"):
                    output_errors[:] = target.compute_error(
                        target.actual, np.where(np.isnan(predictions), target.fallback, predictions)
                    )
        return np.where(np.isnan(errors), np.inf, errors)

    def compute_scores(self, predicted: Array) -> Array:
        """Return a score for each candidate in `predicted`: the error, or the mean normalised error."""
        units = np.array([target.unit if len(self.targets) > 1 else 1.0 for target in self.targets.values()])
        scores: Array = (self.compute_errors(predicted) / units[:, None]).mean(axis=0)
        return scores


class TuningDataset:
    """The columns of `dataset` that `system` reads or predicts, encoded for scoring by `criterion`."""

    def __init__(self, system: System, dataset: Dataset, criterion: ConfiguredPlugin) -> None:
        structure, run = system.structure, DataEvaluator(system.evaluator)
        self._structure, self._criterion = structure, criterion
        self.is_ordered = system.evaluator.is_stateful
        order = find_time_order(structure, dataset.table) if self.is_ordered else RowOrder()
        #: The table that row indices refer to. It is in time order if the rules read earlier rows.
        self.table = table = order.apply(dataset.table)
        self.actual = read_actual_outputs(system, table)
        run.evaluate_table(table)  # This reports all missing columns and invalid cells in one error.
        dataset = dataset.with_table(table)
        self.columns = {
            name: dataset.encode_column(structure.variables[name], validate=False).values.copy()
            if table.find_column(name)
            else np.full(len(table), np.nan)
            for name in run.sources
        }
        self.diagnostics: list[Diagnostic] = [*order.diagnostics, *run.collector.make_diagnostics()]
        self._predictions = system.evaluator(
            list(self.columns.values()), len(table), mode=ExecutionMode.COMPILED
        ).values
        # The engine computes a log loss from the observed labels, so those are sources too.
        self._label_columns = {n: actual for n, actual in self.actual.items() if structure.uses_points(n)}
        self.columns |= self._label_columns
        uncovered_rows = {
            flags.variable.name: flags.row_indices for flags in run.row_flags if flags.case == "unfired"
        }
        self._is_predicted = {name: ~np.isnan(self._predictions[name]) for name in self.actual}
        # No candidate can predict a row with a missing input, but one might cover a row that fires no rule.
        self._is_usable = {
            name: np.isfinite(actual)
            & (self._is_predicted[name] | np.isin(np.arange(len(table)), uncovered_rows.get(name, ())))
            for name, actual in self.actual.items()
        }
        for name, is_usable in self._is_usable.items():
            if not is_usable.any():
                message = f"no row has a value of `{name}` and of all its inputs"
                raise make_error(
                    "no-rows",
                    message,
                    help="fill in the missing values, or give the inputs a `DEFAULT`",
                    location=table.name,
                )
            if excluded_count := int((~is_usable).sum()):
                message = (
                    f"excluded {format_count(excluded_count, 'row')} "
                    f"where `{name}` or one of its inputs is missing"
                )
                self.diagnostics.append(Diagnostic("rows-left-out", message, severity="note"))

    @property
    def usable_rows(self) -> Indices:
        """The indices of the rows in which at least one output can be scored."""
        return np.flatnonzero(np.any(list(self._is_usable.values()), axis=0))

    def compute_extents(self) -> dict[str, tuple[float, float]]:
        """Return the minimum and maximum of each column that has a finite value."""
        finite = {name: values[np.isfinite(values)] for name, values in (self.columns | self.actual).items()}
        return {
            name: (float(values.min()), float(values.max())) for name, values in finite.items() if len(values)
        }

    def split_indices(self, fraction: float, rng: np.random.Generator) -> tuple[Indices, Indices]:
        """Return training indices and a held-out `fraction`: the last rows if ordered, else from `rng`."""
        return split_holdout(self.usable_rows, fraction, rng, is_ordered=self.is_ordered)

    def split_rows(self, fraction: float, rng: np.random.Generator) -> tuple[ScoredRows, ScoredRows | None]:
        """Return the rows for `split_indices(fraction, rng)`. The held-out part is None if it is empty."""
        training, held_out = self.split_indices(fraction, rng)
        if fraction and not len(held_out):
            message = "there are too few rows for a held-out set, so the errors are optimistic"
            self.diagnostics.append(Diagnostic("few-rows", message, severity="warning"))
        return self.select_rows(training), self.select_rows(held_out) if len(held_out) else None

    def get_required_rows(self, indices: Indices) -> Indices:
        """Return the rows that must be evaluated to predict the sorted `indices`, including their history."""
        return np.arange(indices[-1] + 1) if self.is_ordered else indices

    def compute_score(self, indices: Indices) -> float:
        """Return the score of the unmodified system on the rows `indices`."""
        outputs = dict(self._predictions)
        if names := list(self._label_columns):
            evaluator = PopulationEvaluator(self._structure, [], names)
            losses = evaluator(np.empty((1, 0)), list(self.columns.values()), len(self.table))
            outputs |= zip(names, losses[:, 0], strict=True)
        predicted = np.array([[outputs[name][self.get_required_rows(indices)]] for name in self.actual])
        return float(self.select_rows(indices).compute_scores(predicted)[0])

    def select_rows(self, indices: Indices) -> ScoredRows:
        """Return the columns and targets for scoring the sorted rows `indices`."""
        evaluated_rows = self.get_required_rows(indices)
        targets = {}
        for name, is_usable in self._is_usable.items():
            rows = np.flatnonzero(is_usable[evaluated_rows] & np.isin(evaluated_rows, indices))
            targets[name] = self._make_target(
                name,
                rows,
                self.actual[name][evaluated_rows[rows]],
                self._is_predicted[name][evaluated_rows[rows]],
            )
        return ScoredRows(
            [column[evaluated_rows] for column in self.columns.values()], len(evaluated_rows), targets
        )

    def _make_target(self, name: str, rows: Indices, actual: Array, is_predicted: Mask) -> OutputTarget:
        if self._structure.uses_points(name):
            # The engine returns each row's log loss, whose target is 0.
            uniform_loss = float(np.log(len(self._structure.variables[name].labels)))
            fallback = np.full(len(rows), uniform_loss)
            return OutputTarget(rows, np.zeros(len(rows)), fallback, _compute_mean_loss, uniform_loss or 1.0)
        if self._structure.variables[name].labels:
            return OutputTarget(rows, actual, np.full(len(rows), -1.0), _compute_error_rate, 1.0)
        usable_values = self.actual[name][self._is_usable[name]]
        # A prediction that becomes NaN must never improve the score. An initially uncovered row is scored as
        # if the mean were predicted.
        worst_predictions = np.where(actual > usable_values.mean(), usable_values.min(), usable_values.max())
        unit = float(
            self._apply_criterion(usable_values, np.full((1, len(usable_values)), usable_values.mean()))[0]
        )
        if np.isnan(unit):
            message = f"`{self._criterion.name}` is undefined for the values of `{name}`"
            raise make_error("bad-setting", message, help="choose another `criterion`")
        return OutputTarget(
            rows,
            actual,
            np.where(is_predicted, worst_predictions, usable_values.mean()),
            self._apply_criterion,
            abs(unit) or 1.0,
        )

    def _apply_criterion(self, actual: Array, predicted: Array) -> Array:
        if self._criterion.operator.facts.batched:
            return np.asarray(self._criterion(actual, predicted))
        return np.array([self._criterion(actual, row) for row in predicted], dtype=float)


def _compute_mean_loss(_actual: Array, losses: Array) -> Array:
    mean_loss: Array = losses.mean(axis=-1)
    return mean_loss


def _compute_error_rate(actual: Array, predicted: Array) -> Array:
    error_rate: Array = np.mean(predicted != actual, axis=-1)
    return error_rate


def read_actual_outputs(system: System, table: Table) -> dict[str, Array]:
    """Return the encoded column of each output of `system` that `table` has. At least one is required."""
    dataset = Dataset(table)
    actual = {
        v.name: dataset.encode_column(v, validate=False).values
        for v in system.outputs
        if table.find_column(v.name)
    }
    if not actual:
        if len(system.outputs) == 1:
            table.require_columns(
                [
                    *(v.name for v in system.inputs if v.name in system.structure.referenced_names),
                    system.outputs[0].name,
                ]
            )
        names = format_name_list((output.name for output in system.outputs), "or")
        raise make_error(
            "missing-column", f"there is no column {names} to tune to", help="add one", location=table.name
        )
    return actual
