"""The validated settings of `gmdh`."""

from dataclasses import dataclass
from typing import Literal

from fuzzydsl.plugin_api import ConfiguredPlugin


@dataclass(frozen=True)
class GmdhSettings:
    """The keyword parameters of the `gmdh` plugin function, under the same names."""

    criterion: ConfiguredPlugin
    second_criterion: ConfiguredPlugin
    split: ConfiguredPlugin
    freedom: int
    subsets: int
    max_factors: int | None
    limit_kept: bool
    stopping: Literal["best", "mean"]
    min_improvement: float
    unmentioned_penalty: float
    tnorm: ConfiguredPlugin
    snorm: ConfiguredPlugin
    terms: int
    shape: str | None
    descent: Literal["adam", "row_by_row"]
    rate: float | None
    shrinkage: float
    epochs: int | None
    tolerance: float
    freeze: str | list[str] | None
