"""The settings of the method `gmdh`."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from fuzzydsl import part
from fuzzydsl.plugin_api import ConfiguredPlugin
lazy from fuzzydsl.plugin_api import MethodResult, TrainingData
lazy from fuzzydsl_builtin.methods.gmdh.method import fit_gmdh
lazy from fuzzydsl_builtin.methods.gmdh.settings import GmdhSettings


def gmdh(
    problem: TrainingData,
    rng: np.random.Generator,
    *,
    criterion: ConfiguredPlugin = part("external_criterion", "combined"),
    second_criterion: ConfiguredPlugin = part("criterion", "rmse"),
    split: ConfiguredPlugin = part("split", "random"),
    freedom: PositiveInt = 5,
    subsets: Annotated[int, Field(ge=1, le=1_000_000)] = 500,
    max_factors: PositiveInt | None = None,
    limit_kept: bool = True,
    stopping: Literal["best", "mean"] = "best",
    min_improvement: Annotated[float, Field(ge=0, lt=1)] = 0.01,
    unmentioned_penalty: Annotated[float, Field(ge=1, le=1000)] = 1.0,
    tnorm: ConfiguredPlugin = part("tnorm", "minimum"),
    snorm: ConfiguredPlugin = part("snorm", "maximum"),
    terms: Annotated[int, Field(ge=2, le=9)] = 2,
    shape: str | None = None,
    descent: Literal["adam", "row_by_row"] = "adam",
    rate: PositiveFloat | None = None,
    shrinkage: NonNegativeFloat = 0.02,
    epochs: Annotated[int, Field(ge=1, le=100_000)] | None = None,
    tolerance: NonNegativeFloat = 0.0,
    freeze: str | list[str] | None = None,
) -> MethodResult:
    """Select by neuro-fuzzy GMDH the factor subset whose networks, trained on two halves, score best."""
    settings = {name: value for name, value in locals().items() if name not in ("problem", "rng")}
    return fit_gmdh(problem, rng, GmdhSettings(**settings))
