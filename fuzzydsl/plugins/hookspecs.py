"""The pluggy hook specifications. Each hook returns a mapping from names to callables of one kind.

A protocol's name is the kind followed by `Plugin`, and its `__call__` names the operands.
Whatever follows the operands in an implementation's signature is a setting. `kinds.KINDS` derives from this.
Operands whose classes belong to higher layers are `Any` here; `plugin_api` exports those classes.
"""

# mypy: disable-error-code="empty-body"

from collections.abc import Mapping
from typing import Any, Protocol

import pluggy
lazy from numpy.random import Generator

from fuzzydsl.arrays import Array, Indices, Mask

PROJECT_NAME = "fuzzydsl"

hookspec = pluggy.HookspecMarker(PROJECT_NAME)

#: Elementwise operators take arrays when interpreted, and scalars when compiled.
type ArrayOrScalar = Array | float


class MembershipPlugin(Protocol):
    def __call__(self, x: ArrayOrScalar, /, *args: Any, **kwargs: Any) -> ArrayOrScalar:
        """Return the membership degree of each element of `x`."""


class TnormPlugin(Protocol):
    def __call__(self, a: ArrayOrScalar, b: ArrayOrScalar, /, *args: Any, **kwargs: Any) -> ArrayOrScalar:
        """Return the conjunction of the degrees `a` and `b`."""


class SnormPlugin(Protocol):
    def __call__(self, a: ArrayOrScalar, b: ArrayOrScalar, /, *args: Any, **kwargs: Any) -> ArrayOrScalar:
        """Return the disjunction of the degrees `a` and `b`."""


class NegationPlugin(Protocol):
    def __call__(self, degree: ArrayOrScalar, /, *args: Any, **kwargs: Any) -> ArrayOrScalar:
        """Return the complement of `degree`."""


class HedgePlugin(Protocol):
    def __call__(self, degree: ArrayOrScalar, /, *args: Any, **kwargs: Any) -> ArrayOrScalar:
        """Return the modified `degree`."""


class DefuzzifierPlugin(Protocol):
    def __call__(self, x: Array, degree: Array, /, *args: Any, **kwargs: Any) -> float:
        """Return the crisp value of the set that has `degree` at the positions `x`."""


class FunctionPlugin(Protocol):
    def __call__(self, *args: Any, **kwargs: Any) -> ArrayOrScalar:
        """Return the elementwise result for up to two arguments."""


class CriterionPlugin(Protocol):
    def __call__(self, actual: Array, predicted: Array, /, *args: Any, **kwargs: Any) -> ArrayOrScalar:
        """Return the error of `predicted` against `actual`. Lower is better."""


class SelectionPlugin(Protocol):
    def __call__(self, scores: Array, count: int, rng: Generator, /, *args: Any, **kwargs: Any) -> Indices:
        """Return `count` indices into `scores`, drawn with `rng`. Lower scores are better."""


class CrossoverPlugin(Protocol):
    def __call__(self, a: Array, b: Array, rng: Generator, /, *args: Any, **kwargs: Any) -> Array:
        """Return one child for each pair of rows of `a` and `b`, drawn with `rng`."""


class MutationPlugin(Protocol):
    def __call__(self, genes: Array, rng: Generator, /, *args: Any, **kwargs: Any) -> Array:
        """Return a copy of `genes` that is mutated with `rng`."""


class OptimiserPlugin(Protocol):
    def __call__(self, search: Any, rng: Generator, /, *args: Any, **kwargs: Any) -> Any:
        """Return an object with `ask` and `tell` that minimises `search`, drawing from `rng`."""


class MethodPlugin(Protocol):
    def __call__(self, problem: Any, rng: Generator, /, *args: Any, **kwargs: Any) -> Any:
        """Return the `MethodResult` learned from the `TrainingData` `problem`, drawing from `rng`."""


class SplitPlugin(Protocol):
    def __call__(self, target: Array, rng: Generator, /, *args: Any, **kwargs: Any) -> Mask:
        """Return the mask of the rows of `target` that form half A, drawing from `rng`."""


class ExternalCriterionPlugin(Protocol):
    def __call__(
        self, actual: Array, from_a: Array, from_b: Array, in_a: Mask, /, *args: Any, **kwargs: Any
    ) -> ArrayOrScalar:
        """Return the error of the predictions `from_a` and `from_b` of `actual`; `in_a` marks half A."""


class ImputerPlugin(Protocol):
    def __call__(self, sample: Any, config: Any, /, *args: Any, **kwargs: Any) -> Any:
        """Return a `FittedImputer` for the `ImputationData` `sample`, under `config`."""


class FormatPlugin(Protocol):
    def __call__(self) -> Any:
        """Return an object with the methods of `formats.Format`."""


@hookspec
def fuzzydsl_memberships() -> Mapping[str, MembershipPlugin]:
    """Return membership functions, which terms use."""


@hookspec
def fuzzydsl_tnorms() -> Mapping[str, TnormPlugin]:
    """Return t-norms, for AND and implication."""


@hookspec
def fuzzydsl_snorms() -> Mapping[str, SnormPlugin]:
    """Return s-norms, for OR and aggregation."""


@hookspec
def fuzzydsl_negations() -> Mapping[str, NegationPlugin]:
    """Return negations, for NOT."""


@hookspec
def fuzzydsl_hedges() -> Mapping[str, HedgePlugin]:
    """Return hedges, which modify the term of a clause."""


@hookspec
def fuzzydsl_defuzzifiers() -> Mapping[str, DefuzzifierPlugin]:
    """Return defuzzifiers."""


@hookspec
def fuzzydsl_functions() -> Mapping[str, FunctionPlugin]:
    """Return functions for formulas."""


@hookspec
def fuzzydsl_criteria() -> Mapping[str, CriterionPlugin]:
    """Return error criteria."""


@hookspec
def fuzzydsl_selections() -> Mapping[str, SelectionPlugin]:
    """Return selection operators for evolutionary optimisers."""


@hookspec
def fuzzydsl_crossovers() -> Mapping[str, CrossoverPlugin]:
    """Return crossover operators for evolutionary optimisers."""


@hookspec
def fuzzydsl_mutations() -> Mapping[str, MutationPlugin]:
    """Return mutation operators for evolutionary optimisers."""


@hookspec
def fuzzydsl_optimisers() -> Mapping[str, OptimiserPlugin]:
    """Return optimisers."""


@hookspec
def fuzzydsl_methods() -> Mapping[str, MethodPlugin]:
    """Return learning methods of `fit`."""


@hookspec
def fuzzydsl_splits() -> Mapping[str, SplitPlugin]:
    """Return row splits for GMDH."""


@hookspec
def fuzzydsl_external_criteria() -> Mapping[str, ExternalCriterionPlugin]:
    """Return external criteria for GMDH."""


@hookspec
def fuzzydsl_imputers() -> Mapping[str, ImputerPlugin]:
    """Return imputers."""


@hookspec
def fuzzydsl_formats() -> Mapping[str, FormatPlugin]:
    """Return rule file formats, by file suffix."""
