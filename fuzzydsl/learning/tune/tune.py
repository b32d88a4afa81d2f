"""`fuzzydsl.tune` and its result."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fuzzydsl.config.settings import ConfigSource, configure_for_system
from fuzzydsl.diagnostics import Diagnostic
from fuzzydsl.learning.data.dataset import Dataset
from fuzzydsl.learning.data.sentinels import declare_sentinels
from fuzzydsl.learning.fit.intervals import replace_intervals
from fuzzydsl.learning.optimisation.loop import (
    EarlyStopping,
    GenerationScores,
    StopReason,
    optimise,
    round_parameters,
)
from fuzzydsl.learning.optimisation.population import Chromosome, rank_population
from fuzzydsl.learning.optimisation.problem import OptimisationProblem
from fuzzydsl.learning.optimisation.selection import make_parameter_space
from fuzzydsl.learning.progress import ProgressCallback, ignore_progress
from fuzzydsl.learning.tune.dataset import TuningDataset
from fuzzydsl.learning.tune.objective import ExactErrorEvaluator, TableObjective, TuningErrors
from fuzzydsl.learning.tune.significance import compute_z_score
from fuzzydsl.model.structure import ResolvedRuleBase
from fuzzydsl.serialisation import to_json_object
from fuzzydsl.system import System

#: Held-out errors within a relative difference of this / √row_count are tied, and the later candidate wins.
TIE_TOLERANCE = 0.2
TUNE_KEYS = ("table", "data", "operators", "criterion", "optimiser", "tune")
STOP_DESCRIPTIONS = {
    "generations": "it reached the limit",
    "no_improvement": "the error had stopped improving",
    "converged": "the optimiser had converged",
    "interrupted": "it was interrupted",
}


@dataclass(frozen=True)
class TuneResult:
    """The tuned `system`, with the history of the search and the errors before and after it."""

    system: System
    history: list[GenerationScores]
    stopped: StopReason
    #: The generation that produced `system`, or 0 if no candidate improved on the start.
    generation: int
    criterion: str
    before: dict[str, TuningErrors]
    after: dict[str, TuningErrors]
    parameters: int
    training_rows: int
    held_out_rows: int
    notices: list[Diagnostic]
    #: The last generation, best first. It is empty unless the optimiser has `get_population`.
    population: list[Chromosome]

    @property
    def reason(self) -> str:
        """A description of why the search stopped."""
        return STOP_DESCRIPTIONS[self.stopped]

    def as_json(self) -> dict[str, Any]:
        """Return the strict JSON object that `--json` prints."""
        keys = ["criterion", "before", "after", "stopped", "generation", "parameters"]
        summary = {key: getattr(self, key) for key in [*keys, "training_rows", "held_out_rows"]}
        return to_json_object(summary | {"generations": len(self.history) - 1})


def tune(
    system: System,
    data: Any,
    config: ConfigSource = None,
    *,
    progress: ProgressCallback = ignore_progress,
) -> TuneResult:
    """Fit the terms, weights and constants of `system` to `data`, a table of its inputs and outputs.

    `config` is a mapping or a YAML file. `progress` receives a `ProgressEvent` for each generation.
    Its `compute_terms` returns the shapes of the best candidate so far.
    """
    config = configure_for_system(system, config).check_usage("`tune`", TUNE_KEYS)
    original_base = system.base
    system, criterion = config.apply(system), config.get_plugin("criterion")
    dataset = Dataset.for_system(data, config, system)
    system = declare_sentinels(system, dataset.sentinels)
    tuning_dataset = TuningDataset(system, dataset, criterion)
    space = make_parameter_space(
        system.structure, list(tuning_dataset.actual), tuning_dataset.compute_extents(), config
    )
    # Separate streams, so that variants of a search are compared on the same rows.
    split_rng, search_rng = np.random.default_rng(config.seed).spawn(2)
    training, held_out = tuning_dataset.split_rows(config.tune.holdout, split_rng)
    objective = TableObjective.from_space(space, training, config.jobs)
    problem = OptimisationProblem(space, objective, space.make_start_values(), objective.make_observations())
    early_stopping = (
        EarlyStopping(objective.with_rows(held_out), TIE_TOLERANCE / held_out.scored_count**0.5)
        if held_out
        else None
    )
    optimiser = config.get_plugin("optimiser")(problem, search_rng)
    result = optimise(problem, optimiser, config.tune.patience, progress, early_stopping)
    if min_z_score := config.tune.min_z_score:
        candidates = np.array([problem.start_values, result.values])
        if not held_out or compute_z_score(objective.with_rows(held_out), candidates) < min_z_score:
            result.generation = 0
    values = round_parameters(space, objective, result.values) if result.generation else space.initial
    error_evaluator = ExactErrorEvaluator(space, objective, held_out)
    tuned = System(ResolvedRuleBase(space.make_rule_base(values), system.registry))
    # The held-out rows may have trained the original model, so they cannot calibrate a new interval.
    tuned, interval_diagnostics = (tuned, []) if tuned.base == original_base else replace_intervals(tuned, {})
    return TuneResult(
        system=tuned,
        history=result.history,
        stopped=result.stop_reason,
        generation=result.generation,
        criterion=criterion.name,
        before=error_evaluator.compute_errors(space.initial),
        after=error_evaluator.compute_errors(values),
        parameters=len(space.addresses),
        training_rows=training.scored_count,
        held_out_rows=held_out.scored_count if held_out else 0,
        notices=[*dataset.diagnostics, *tuning_dataset.diagnostics, *interval_diagnostics],
        population=rank_population(optimiser, space),
    )
