"""The method of `fit` that grows a sum of rule grids."""

from typing import Annotated

import numpy as np
from pydantic import Field, PositiveInt

lazy from fuzzydsl.plugin_api import MethodResult, TrainingData
lazy from fuzzydsl_builtin.methods.self_organising.method import fit_self_organising

DEFAULT_MAX_RULES = 250


def self_organising(
    problem: TrainingData,
    rng: np.random.Generator,
    *,
    max_factors: PositiveInt | None = None,
    max_rules: Annotated[int, Field(ge=1, le=100_000)] = DEFAULT_MAX_RULES,
) -> MethodResult:
    """Fit a sum of small rule grids, adding each only if it raises the posterior probability."""
    return fit_self_organising(problem, rng, max_factors, max_rules).result
