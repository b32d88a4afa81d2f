"""The method of `fit` that writes the fewest rules."""

from typing import Annotated

import numpy as np
from pydantic import Field, PositiveInt

from fuzzydsl import operator
lazy from fuzzydsl.plugin_api import MethodResult, TrainingData
lazy from fuzzydsl_builtin.methods.compact.method import fit_compact


@operator(multiclass=True)
def compact(
    problem: TrainingData,
    rng: np.random.Generator,
    *,
    max_factors: PositiveInt | None = None,
    max_rules: Annotated[int, Field(ge=1, le=100_000)] | None = None,
) -> MethodResult:
    """Fit a base and a few additive rules, each with at most three conditions."""
    return fit_compact(problem, rng, max_factors, max_rules)
