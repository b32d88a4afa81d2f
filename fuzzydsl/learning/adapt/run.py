"""One adaptation of a rule base: selection of the prior, optimisation, and sparsification of the update."""

from collections.abc import Iterator

import numpy as np

from fuzzydsl.arrays import Array, Indices
from fuzzydsl.config import Config
from fuzzydsl.diagnostics import Diagnostic
from fuzzydsl.learning.adapt.calibration import is_miscalibrated
from fuzzydsl.learning.adapt.gauss_newton import GaussNewton
from fuzzydsl.learning.adapt.objective import RegularisedObjective, make_probe_columns
from fuzzydsl.learning.adapt.prior import GaussianPrior, LinearisedModel, select_prior
from fuzzydsl.learning.optimisation.loop import optimise, round_parameters
from fuzzydsl.learning.optimisation.problem import OptimisationProblem, Optimiser
from fuzzydsl.learning.optimisation.selection import make_parameter_space
from fuzzydsl.learning.progress import ProgressCallback, scale_progress
from fuzzydsl.learning.tune.dataset import TuningDataset
from fuzzydsl.learning.tune.objective import ExactErrorEvaluator
from fuzzydsl.system import System

#: The assumed training row count if `ABOUT` has no `rows`, and the lower limit of a stated one.
DEFAULT_MEMORY, MIN_TRAINING_ROWS = 100, 30
#: The assumed error if `ABOUT` has none, as a fraction of the standard deviation of the predictions.
DEFAULT_RELATIVE_ERROR = 0.2
#: The limit of row count times parameter count. Above it, at least `MIN_SAMPLE_ROWS` rows are sampled.
MAX_JACOBIAN_SIZE, MIN_SAMPLE_ROWS = 4_000_000, 1000
#: Up to this Jacobian size, one round uses the optimiser of `tune`, which can cross the non-differentiable
#: points that stop a descent.
MAX_GLOBAL_SEARCH_SIZE = 30_000
#: The generation budget of that round.
GLOBAL_SEARCH_GENERATIONS = 120
#: The permitted score increase from dropping updates or digits, in squared errors of one row. It is also
#: limited to a quarter of the improvement.
SPARSIFICATION_TOLERANCE = 0.5
#: The first rows of a series only supply the lags of later rows, so these diagnostics are suppressed.
_WARM_UP_CODES = ("early", "rows-left-out", "outside", "undefined")


class AdaptationRun:
    """The adaptation of `system` to the row indices `rows` of `dataset`. Construction tests for a shift."""

    def __init__(self, system: System, dataset: TuningDataset, rows: Indices, config: Config) -> None:
        structure, self._config, self.is_interrupted = system.structure, config, False
        space = make_parameter_space(structure, list(dataset.actual), dataset.compute_extents(), config)
        row_rng, self._rng = np.random.default_rng(config.seed).spawn(2)
        self.diagnostics = [
            diagnostic
            for diagnostic in dataset.diagnostics
            if not (dataset.is_ordered and diagnostic.code in _WARM_UP_CODES)
        ]
        if len(rows) > (max_row_count := max(MAX_JACOBIAN_SIZE // len(space.addresses), MIN_SAMPLE_ROWS)):
            message = f"{max_row_count:,} of the {len(rows):,} new rows were used; `tune` would use them all"
            self.diagnostics.append(Diagnostic("rows-sampled", message, severity="note"))
            rows = (
                rows[-max_row_count:]
                if dataset.is_ordered
                else np.sort(row_rng.permutation(rows)[:max_row_count])
            )
        self.rows = dataset.select_rows(rows)
        probes = self.rows.columns
        if not dataset.is_ordered:
            probes = make_probe_columns(structure, self.rows, dataset.columns, len(space.addresses), row_rng)
        self.objective = RegularisedObjective(space, self.rows, config.jobs, probes)
        self.criterion = config.get_plugin("criterion").name
        #: The parameter values from which the next optimiser starts.
        self._values = self.objective.initial_values
        self._memory, self.is_shifted = self._estimate_memory(system), False
        scored_names = [name for name in self.rows.targets if structure.uses_points(name)]
        has_label_shift = any(
            is_miscalibrated(*self.objective.compute_label_losses(name)) for name in scored_names
        )
        if scored_names and not has_label_shift:
            self.objective.label_memory = _get_training_row_count(system)
        self.objective.label_memory = config.adapt.memory or self.objective.label_memory
        self.is_shifted = self._update_prior() or has_label_shift

    def optimise_parameters(self, progress: ProgressCallback) -> Array:
        """Return the parameter values that minimise the regularised objective, reporting to `progress`."""
        objective, has_improved = self.objective, False
        for problem, optimiser, round_progress in self._iterate_rounds(progress):
            result = optimise(problem, optimiser, self._config.tune.patience, round_progress)
            self.is_interrupted, has_improved = (
                result.stop_reason == "interrupted",
                has_improved or result.generation > 0,
            )
            self._values = result.values
            objective.update_units(self._values)
            if self.is_interrupted:
                break
        return self._sparsify_update() if has_improved else objective.space.initial

    def compute_errors(self, values: Array) -> dict[str, float]:
        """Return each output's error on the new rows at the parameter `values`."""
        errors = ExactErrorEvaluator(self.objective.space, self.objective.table_objective).compute_errors(
            values
        )
        return {name: output_errors.training for name, output_errors in errors.items()}

    def compute_leave_one_out_errors(self, values: Array) -> dict[str, float]:
        """Return each numeric output's leave-one-out RMSE, linearised at the parameter `values`."""
        if not (prior := self.objective.prior):
            return {}
        linearised = LinearisedModel(*self.objective.linearise(values), prior.covariance_factor)
        return self.objective.compute_rmse_by_output(
            self.objective.compute_residuals(values) / (1 - linearised.compute_leverages(prior.memory))
        )

    def _iterate_rounds(
        self, progress: ProgressCallback
    ) -> Iterator[tuple[OptimisationProblem, Optimiser, ProgressCallback]]:
        """Yield the optimisation rounds. A shift has several, with a new prior selected for each."""
        objective, config = self.objective, self._config
        uses_descent = (
            len(objective.numeric_outputs) == len(self.rows.targets) and "optimiser" not in config.layers.data
        )
        is_small = self.rows.row_count * len(self._values) <= MAX_GLOBAL_SEARCH_SIZE
        descent_schedule = [True, True, not is_small, True] if uses_descent else [False, False]
        make_optimiser = (
            config.copy_with({"optimiser.generations": GLOBAL_SEARCH_GENERATIONS}) if uses_descent else config
        ).get_plugin("optimiser")
        observations = objective.table_objective.make_observations()
        descent_schedule = descent_schedule if self.is_shifted else descent_schedule[:1]
        for round_index, is_descent in enumerate(descent_schedule):
            if round_index:
                self._update_prior()
            problem = OptimisationProblem(objective.space, objective, self._values, observations)
            optimiser = GaussNewton(problem, objective) if is_descent else make_optimiser(problem, self._rng)
            yield (
                problem,
                optimiser,
                scale_progress(progress, "", round_index / len(descent_schedule), 1 / len(descent_schedule)),
            )

    def _sparsify_update(self) -> Array:
        """Return the parameter values without their smallest updates and digits, to keep the diff short."""
        objective, parameter_count, point = (
            self.objective,
            len(self._values),
            self.objective.space.scale_values(self._values),
        )
        ranks = np.argsort(np.argsort(-np.abs(point - objective.initial_point)))
        update_counts = np.unique(np.geomspace(1, parameter_count, 20).round())
        sparse_points = np.where(ranks < update_counts[:, None], point, objective.initial_point)
        candidates = objective.space.repair(np.vstack([objective.initial_point, sparse_points]))[1]
        # The prior favours correlated updates, so it would penalise even a small isolated one.
        prior, objective.prior = objective.prior, None
        scores = objective.compute_scores(candidates)
        tolerance = min(SPARSIFICATION_TOLERANCE, max(scores[0] - scores[-1], 0) / 4)
        sparsest = candidates[np.argmax(scores <= scores[-1] + tolerance)]
        values, objective.prior = (
            round_parameters(objective.space, objective, sparsest, tolerance / (scores[-1] or 1.0)),
            prior,
        )
        return values

    def _update_prior(self) -> bool:
        """Select the prior at the current parameter values, and return whether the rows show a shift."""
        objective, configured_memory = self.objective, self._config.adapt.memory
        if not objective.numeric_outputs:
            return False
        jacobian, residuals = objective.linearise(self._values)
        covariance_factors = objective.make_covariance_factors(self._values, jacobian)
        selected_prior, is_significant = select_prior(jacobian, residuals, covariance_factors, self._memory)
        prior = (
            selected_prior
            if is_significant or self.is_shifted
            else GaussianPrior(covariance_factors[0], self._memory)
        )
        objective.prior = prior._replace(memory=configured_memory) if configured_memory else prior
        return is_significant

    def _estimate_memory(self, system: System) -> float:
        """Return the training row count of `system`, scaled by the ratio of new to old noise variance."""
        variance_ratios = [1.0]
        for name, residuals in self.objective.compute_residuals_by_output(self._values).items():
            # A common bias is not noise, but a few rows can have a low variance by chance.
            residual_deviation = float(residuals.std(ddof=1)) if len(residuals) > 2 else np.inf
            noise = float(
                np.clip(
                    residual_deviation,
                    self.objective.noise_scales[name] / 3,
                    self.objective.noise_scales[name],
                )
            )
            previous_error = (
                get_about_number(system, make_error_key(system, name))
                or DEFAULT_RELATIVE_ERROR * self.objective.initial_deviations[name]
            )
            variance_ratios.append(min(noise / (previous_error or noise), 1e6) ** 2)
        return _get_training_row_count(system) * max(variance_ratios)


def _get_training_row_count(system: System) -> float:
    return max(get_about_number(system, "rows") or DEFAULT_MEMORY, MIN_TRAINING_ROWS)


def make_error_key(system: System, output: str) -> str:
    """Return the `ABOUT` key under which `system` stores the validation error of `output`."""
    return "validation_error" + f"_{output}" * (len(system.outputs) > 1)


def get_about_number(system: System, key: str) -> float:
    """Return the `ABOUT` entry `key` of `system` if it is a positive number, and otherwise 0."""
    value = system.about.get(key)
    return value if isinstance(value, int | float) and value > 0 else 0
