"""The objective of adaptation: the error on the new rows, plus a penalty on the change of parameters."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
lazy from scipy import sparse
lazy from scipy.linalg import block_diag

from fuzzydsl.arrays import Array
from fuzzydsl.learning.adapt.prior import CovarianceFactor, GaussianPrior, make_candidate_factors
from fuzzydsl.learning.optimisation.space import ParameterSpace
from fuzzydsl.learning.tune.dataset import ScoredRows
from fuzzydsl.learning.tune.objective import TableObjective
from fuzzydsl.model.structure import ResolvedRuleBase

#: In scaled units. It must be much larger than the error of coarse numerical integration.
FINITE_DIFFERENCE_STEP = 4e-3
PARAMETER_BATCH_SIZE = 128
MIN_PROBES, MAX_PROBES = 300, 1000
#: The default weight, in rows, of the initial predictions of a categorical output, which has no noise
#: estimate from which to detect a shift.
LABEL_MEMORY = 15


@dataclass(frozen=True)
class _SummedErrorRows(ScoredRows):
    """Rows scored by the sum of their normalised squared errors, misclassifications and log losses."""

    categorical_outputs: tuple[str, ...] = ()

    def compute_scores(self, predictions: Array) -> Array:
        total = np.zeros(predictions.shape[1])
        for errors, (name, target) in zip(
            self.compute_errors(predictions), self.targets.items(), strict=True
        ):
            total += len(target.rows) * (
                errors if name in self.categorical_outputs else np.square(errors / target.unit)
            )
        return total


class RegularisedObjective:
    """The error on `rows` over `space`, computed in up to `jobs` threads, plus a penalty.

    The penalty is `prior` for numeric outputs. For categorical outputs it is proportional to the fraction of
    predictions that change at `probes`, which holds one column for each source variable. Under `POINTS`, the
    divergence of the probabilities replaces that fraction.
    """

    def __init__(
        self, space: ParameterSpace, rows: ScoredRows, jobs: int | None, probes: list[Array]
    ) -> None:
        variables = space.structure.variables
        self._is_numeric = np.array([not variables[name].labels for name in rows.targets])
        self.numeric_outputs = [name for name in rows.targets if not variables[name].labels]
        categorical_outputs = tuple(name for name in rows.targets if name not in self.numeric_outputs)
        self.space, self.training = (
            space,
            _SummedErrorRows(rows.columns, rows.row_count, rows.targets, categorical_outputs),
        )
        self.table_objective = TableObjective.from_space(space, self.training, jobs)
        self.prior: GaussianPrior | None = None
        # The prior is scaled to the noise of the numeric outputs, so it would freeze the others' `POINTS`.
        score_addresses = {
            ("score", consequent.rule_index, consequent.conclusion_index)
            for name in categorical_outputs
            for consequent in space.structure.consequents[name]
        }
        self._is_under_prior = np.array([address not in score_addresses for address in space.addresses])
        self.initial_values = space.make_start_values()
        self.initial_point, self._probes, self.label_memory = (
            space.scale_values(self.initial_values),
            probes,
            float(LABEL_MEMORY),
        )
        #: Each numeric output's root mean square residual, by which its Jacobian and residuals are divided.
        self.noise_scales = dict.fromkeys(self.numeric_outputs, 1.0)
        self.initial_predictions = self._predict(self.initial_values[None], probes)
        #: Shaped (categorical_output_count, 1, probe_count).
        self._initial_labels = self.initial_predictions[~self._is_numeric] if categorical_outputs else None
        self.update_units(self.initial_values)

    def compute_scores(self, values: Array) -> Array:
        """Return the summed error plus the penalty for each row of `values`."""
        scores = self.table_objective.compute_scores(values)
        displacements = self.space.scale_values(values) - self.space.scale_values(self.space.initial)
        if self.prior:
            scores += self.prior.compute_penalty(displacements * self._is_under_prior)
        if self._initial_labels is not None:
            label_change = self._compute_label_change(values, self._initial_labels)
            scores += self.label_memory * label_change + np.square(displacements).sum(axis=1)
        return scores

    def _compute_label_change(self, values: Array, initial_labels: Array) -> Array:
        """Return the mean change from `initial_labels` at the probes, for each row of `values`."""
        structure, total = self.space.structure, np.zeros(len(values))
        predictions = self._predict(values, self._probes)[~self._is_numeric]
        for name, current, initial in zip(
            self.training.categorical_outputs, predictions, initial_labels, strict=True
        ):
            if structure.uses_points(name):
                # Each probe has the log loss of one label. Summed over the labels, this is the KL divergence.
                divergence = np.exp(-initial) * (current - initial - 1) + np.exp(-current)
                change = len(structure.variables[name].labels) * np.nan_to_num(divergence)
            else:
                change = (current != initial) & ~np.isnan(initial)
            total += change.mean(axis=1)
        return total

    def compute_label_losses(self, name: str) -> tuple[Array, Array]:
        """Return the initial log loss of each label of `name` in the training rows, and the observed labels.

        The shapes are (label_count, row_count) and (row_count,). `name` is an output with `POINTS`.
        """
        columns, rows = list(self.training.columns), self.training.targets[name].rows
        source_index = self.table_objective.evaluator.sources.index(name)
        observed, output_index, losses = columns[source_index], list(self.training.targets).index(name), []
        for label_index in range(len(self.space.structure.variables[name].labels)):
            columns[source_index] = np.full(len(observed), float(label_index))
            losses.append(self._predict(self.initial_values[None], columns)[output_index, 0, rows])
        return np.array(losses), observed[rows]

    def update_units(self, values: Array) -> None:
        """Set the unit of each output to its error at the parameter `values`."""
        rows = self.training
        errors = rows.compute_errors(self._predict(values[None], rows.columns))[:, 0]
        for name, error in zip(list(rows.targets), errors, strict=True):
            rows.targets[name] = rows.targets[name]._replace(unit=float(error) or 1.0)
        self.noise_scales = {
            name: _compute_rms(residuals) or 1.0
            for name, residuals in self.compute_residuals_by_output(values).items()
        }

    def linearise(self, values: Array) -> tuple[Array, Array]:
        """Return the Jacobian at the parameter `values`, and the residuals extrapolated to `initial_point`.

        The shapes are (observation_count, parameter_count) and (observation_count,).
        """
        jacobians = self._compute_jacobians(values, self.training.columns)
        rows = [self.training.targets[name].rows for name in self.numeric_outputs]
        jacobian = np.vstack(
            [
                output_jacobian[row_indices]
                for output_jacobian, row_indices in zip(jacobians, rows, strict=True)
            ]
        )
        return jacobian, self.compute_residuals(values) + jacobian @ (
            self.space.scale_values(values) - self.initial_point
        )

    def compute_residuals(self, values: Array) -> Array:
        """Return the concatenated residuals of the numeric outputs at `values`, in units of their noise."""
        return np.concatenate(
            [
                residuals / self.noise_scales[name]
                for name, residuals in self.compute_residuals_by_output(values).items()
            ]
        )

    def make_covariance_factors(self, values: Array, jacobian: Array) -> list[CovarianceFactor]:
        """Return the candidate prior covariances at `values`, given the `jacobian` of the training rows."""
        predictions = self.initial_predictions[self._is_numeric, 0]
        trends = block_diag(
            *(_make_trend_basis(output_predictions, self._probes) for output_predictions in predictions)
        )
        return make_candidate_factors(
            np.vstack(list(self._compute_jacobians(values, self._probes))),
            trends,
            jacobian,
            self.space.is_constant,
        )

    def compute_rmse_by_output(self, residuals: Array) -> dict[str, float]:
        """Return the root mean square of each numeric output's part of `residuals`, in its own unit."""
        ends = np.cumsum([len(self.training.targets[name].rows) for name in self.numeric_outputs])
        parts = zip(self.numeric_outputs, np.split(residuals, ends[:-1]), strict=True)
        return {name: _compute_rms(part) * self.noise_scales[name] for name, part in parts if len(part)}

    @cached_property
    def initial_deviations(self) -> dict[str, float]:
        """The standard deviation of each numeric output's initial predictions at the probes."""
        finite_predictions = (
            predictions[np.isfinite(predictions)]
            for predictions in self.initial_predictions[self._is_numeric, 0]
        )
        return {
            name: float(predictions.std()) if len(predictions) else 0.0
            for name, predictions in zip(self.numeric_outputs, finite_predictions, strict=True)
        }

    def _predict(self, values: Array, columns: list[Array]) -> Array:
        row_count = len(columns[0]) if columns else self.training.row_count
        return self.table_objective.evaluator(values, columns, row_count, self.table_objective.jobs)

    def compute_residuals_by_output(self, values: Array) -> dict[str, Array]:
        """Return each numeric output's actual minus predicted values at the parameter `values`."""
        predictions = self._predict(values[None], self.training.columns)[self._is_numeric, 0]
        targets = (self.training.targets[name] for name in self.numeric_outputs)
        return {
            name: target.actual
            - np.where(np.isfinite(predicted[target.rows]), predicted[target.rows], target.fallback)
            for name, predicted, target in zip(self.numeric_outputs, predictions, targets, strict=True)
        }

    def _compute_jacobians(self, values: Array, columns: list[Array]) -> Array:
        """Return central-difference Jacobians, shaped (numeric_output_count, row_count, parameter_count).

        Repair may also displace neighbouring parameters, so the derivatives are solved for by least squares.
        """

        def predict(population: Array) -> Array:
            predictions: Array = self._predict(population, columns)[self._is_numeric]
            return predictions

        point, displacement_blocks, difference_blocks = self.space.scale_values(values), [], []
        for start in range(0, len(point), PARAMETER_BATCH_SIZE):
            indices = range(start, min(start + PARAMETER_BATCH_SIZE, len(point)))
            displacements, differences = self.space.compute_central_differences(
                predict, point, FINITE_DIFFERENCE_STEP, indices, axis=1
            )
            displacement_blocks.append(sparse.csc_array(np.round(displacements, 12)))
            difference_blocks.append(differences)
        displacement_matrix = sparse.vstack(displacement_blocks)
        solve = sparse.linalg.splu(
            sparse.csc_array(
                displacement_matrix.T @ displacement_matrix
                + 1e-6 * FINITE_DIFFERENCE_STEP**2 * sparse.eye_array(len(point))
            )
        ).solve
        outputs = zip(np.concatenate(difference_blocks, axis=1), self.noise_scales.values(), strict=True)
        return np.array(
            [
                solve(displacement_matrix.T @ output_differences).T / noise
                for output_differences, noise in outputs
            ]
        )


def make_probe_columns(
    structure: ResolvedRuleBase,
    rows: ScoredRows,
    sources: Mapping[str, Array],
    parameter_count: int,
    rng: np.random.Generator,
) -> list[Array]:
    """Return columns that sample the input space of `structure`: some of `rows`, then random points.

    `sources` names the columns of `rows`. The number of points drawn from `rng` grows with `parameter_count`.
    """
    probe_count, columns = int(np.clip(2 * parameter_count, MIN_PROBES, MAX_PROBES)), []
    for name, column in zip(sources, rows.columns, strict=True):
        variable = structure.variables[name]
        if variable.labels:
            random_values = rng.integers(len(variable.labels), size=probe_count).astype(float)
        else:
            random_values = (
                rng.uniform(*variable.range, probe_count)
                if variable.range
                else rng.choice(column, probe_count)
            )
        columns.append(np.concatenate([column[:probe_count], random_values]))
    return columns


def _make_trend_basis(predictions: Array, columns: list[Array]) -> Array:
    """Return a (probe_count, trend_count) basis: offset, gain, and linear and quadratic terms by column."""
    scaled = [_standardise(column) for column in columns]
    column_weight = 1 / np.sqrt(len(columns) or 1)
    trends = [np.ones(len(predictions)), _standardise(predictions), *(column_weight * x for x in scaled)]
    trends += [column_weight / 2 * _standardise(x**2) for x in scaled]
    return np.column_stack(trends) * np.isfinite(predictions)[:, None]


def _standardise(values: Array) -> Array:
    finite_values = values[np.isfinite(values)]
    scaled = (values - finite_values.mean()) / (finite_values.std() or 1.0) if len(finite_values) else values
    return np.where(np.isfinite(scaled), scaled, 0.0)


def _compute_rms(residuals: Array) -> float:
    return float(np.sqrt(np.mean(np.square(residuals)))) if len(residuals) else 0.0
