"""The settings of the method `singleton`."""

from typing import Annotated

import numpy as np
from pydantic import Field

from fuzzydsl import part
from fuzzydsl.plugin_api import ConfiguredPlugin
lazy from fuzzydsl.plugin_api import MethodResult, TrainingData
lazy from fuzzydsl_builtin.methods.singleton.method import fit_singleton_grid

TermCount = Annotated[int, Field(ge=2, le=100)]
#: Tuned triangles replace the initial ones only if the held-out error falls by this many standard errors.
#: It is higher than usual because the same rows also select the generation.
MIN_Z_SCORE = 3.0


def singleton(
    problem: TrainingData,
    rng: np.random.Generator,
    *,
    terms: TermCount | dict[str, TermCount] = 6,
    max_rules: Annotated[int, Field(ge=2, le=100_000)] = 3125,
    optimiser: ConfiguredPlugin = part("optimiser", "evolution_strategy"),
    criterion: ConfiguredPlugin = part("criterion", "rmse"),
    leave_range: bool = True,
    holdout: Annotated[float, Field(ge=0, lt=1)] = 0.3,
) -> MethodResult:
    """Fit a full grid of rules with constant consequents, and tune its triangles with `optimiser`."""
    stopping = {"min_z_score": MIN_Z_SCORE} if holdout else {"patience": 0}
    tune = {"only": "terms", "holdout": holdout, "leave_range": leave_range, **stopping}
    config = {"optimiser": optimiser.as_config(), "criterion": criterion.as_config(), "tune": tune}
    return fit_singleton_grid(problem, rng, terms, max_rules, config)
