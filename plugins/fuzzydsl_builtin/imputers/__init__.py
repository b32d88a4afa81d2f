"""The built-in imputers. Each imports its implementation only when it is called."""

from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

from pydantic import Field

from fuzzydsl import hookimpl
from fuzzydsl_builtin.methods.singleton import plugin as singleton_plugin
lazy from fuzzydsl.plugin_api import Config, FittedImputer, ImputationData
lazy from fuzzydsl_builtin.imputers.clusters.imputer import ClusterImputer
lazy from fuzzydsl_builtin.imputers.clusters.training import ClusterSettings
lazy from fuzzydsl_builtin.imputers.singleton import SingletonImputer

RuleCounts = Annotated[tuple[Annotated[int, Field(ge=1, le=256)], ...], Field(min_length=1, max_length=12)]


def fit_clusters(
    sample: ImputationData,
    config: Config,
    *,
    rules: RuleCounts = (1, 4, 12, 32),
    steps: Annotated[int, Field(ge=1, le=1000)] = 10,
    shrinkage: Annotated[float, Field(ge=0.01, le=1000)] = 0.4,
    logarithms: bool = True,
    precedents: bool = True,
) -> FittedImputer:
    """Fit an ensemble of first-order Sugeno rule bases on fuzzy clusters, weighted by cross-validation."""
    return ClusterImputer(
        sample, ClusterSettings(rules, steps, shrinkage, logarithms, precedents), config.seed
    )


@wraps(singleton_plugin.singleton)
def fit_singletons(sample: ImputationData, config: Config, **settings: Any) -> FittedImputer:
    """Fit a grid of singleton rules to each target of `sample`, under `config`."""
    # `settings` are those of the `fit` method, which reads them from `config` for each column.
    return SingletonImputer(sample, config)


@hookimpl
def fuzzydsl_imputers() -> dict[str, Callable[..., Any]]:
    return {"clusters": fit_clusters, "singleton": fit_singletons}
