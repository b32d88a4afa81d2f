"""The settings of the method `anfis`."""

from typing import Annotated

import numpy as np
from pydantic import Field, NonNegativeInt

lazy from fuzzydsl.plugin_api import MethodResult, TrainingData
lazy from fuzzydsl_builtin.methods.anfis.method import fit_anfis


def anfis(
    problem: TrainingData,
    rng: np.random.Generator,
    *,
    terms: Annotated[int, Field(ge=2, le=100)] = 2,
    shape: str = "bell",
    max_rules: Annotated[int, Field(ge=2, le=256)] = 32,
    max_factors: Annotated[int, Field(ge=1, le=50)] = 8,
    steps: NonNegativeInt = 40,
) -> MethodResult:
    """Fit first-order Sugeno rules on a grid or on clusters, and train their terms."""
    return fit_anfis(problem, rng, terms, shape, max_rules, max_factors, steps)
