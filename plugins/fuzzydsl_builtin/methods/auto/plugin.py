"""The default method of `fit`."""

from typing import Annotated

import numpy as np
from pydantic import Field, PositiveInt

from fuzzydsl import operator
lazy from fuzzydsl.plugin_api import MethodResult, TrainingData
lazy from fuzzydsl_builtin.methods.auto.method import fit_auto


@operator(multiclass=True)
def auto(
    problem: TrainingData,
    rng: np.random.Generator,
    *,
    tolerance: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = None,
    max_factors: PositiveInt | None = None,
    max_rules: Annotated[int, Field(ge=1, le=100_000)] | None = None,
) -> MethodResult:
    """Choose the shortest model of `compact` and `self_organising` whose error is near the best one's."""
    return fit_auto(problem, rng, tolerance, max_factors, max_rules)
