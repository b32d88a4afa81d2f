"""The discrete part of a model during the search, and the cost of its complexity in units of deviance."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from fuzzydsl.plugin_api import Array
from fuzzydsl_builtin.methods.compact.factors import TrainingFactors
from fuzzydsl_builtin.methods.compact.model import FixedTerm, HintAntecedent, LabelSet

MAX_CONDITIONS = 3
MAX_TERMS_PER_FACTOR = 4

RULE_COST = 1.0
#: For each condition of a rule after the first.
CONDITION_COST = 3.0
TERM_COST = 0.5
#: For each breakpoint strictly inside its factor's range. A ramp over the whole range has none.
BREAKPOINT_COST = 1.5
#: For each label of a set after the first.
LABEL_COST = 1.5
#: Times the logarithm of the factor count, for each factor that is read (as in the extended BIC). It rises
#: to the second value as factors become as many as rows.
TALL_FACTOR_COST = 0.5
WIDE_FACTOR_COST = 1.4
#: The degrees of freedom that choosing the structure uses, for each unit of its cost.
DEGREES_OF_FREEDOM_PER_COST = 0.4
#: What an error estimate adds to that at `WIDE_ROWS_PER_FACTOR` or fewer. It falls on taller tables.
WIDE_DEGREES_OF_FREEDOM_PER_COST = 0.25
WIDE_ROWS_PER_FACTOR = 3


class FreeRamp(NamedTuple):
    """A rising ramp of `factor` whose breakpoints are parameters. `key` tells a factor's ramps apart."""

    factor: int
    key: int


type SearchTerm = FreeRamp | FixedTerm
#: A term, and whether it is negated.
type Literal = tuple[SearchTerm, bool]


class SearchRule(NamedTuple):
    """A product of `literals` that adds to the score at index `output`."""

    literals: tuple[Literal, ...]
    output: int


def list_terms(rules: Iterable[SearchRule]) -> list[SearchTerm]:
    """Return the distinct terms of `rules`, in order of first use."""
    return list(dict.fromkeys(term for rule in rules for term, _ in rule.literals))


def collect_factors(terms: Iterable[SearchTerm]) -> set[int]:
    """Return the factors that `terms` read, apart from those inside hints."""
    return {term.factor for term in terms if not isinstance(term, HintAntecedent)}


def compute_factor_cost(factors: TrainingFactors) -> float:
    """Return the cost of reading one more of `factors`."""
    factor_count = max(len(factors.qualitative), 1)
    aspect_ratio = min(factor_count / factors.row_count, 1)
    return (TALL_FACTOR_COST + (WIDE_FACTOR_COST - TALL_FACTOR_COST) * aspect_ratio) * math.log(factor_count)


def compute_fixed_term_cost(term: FixedTerm) -> float:
    """Return the cost of using `term`. A hint is free, since it was not chosen from the data."""
    if isinstance(term, HintAntecedent):
        return 0.0
    return TERM_COST + (LABEL_COST * (len(term.labels) - 1) if isinstance(term, LabelSet) else 0)


def compute_ramp_costs(starts: Array, ends: Array) -> Array:
    """Return the cost of each ramp from `starts` to `ends`, which are scaled to [0, 1]."""
    return TERM_COST + BREAKPOINT_COST * ((starts > 0).astype(float) + (ends < 1))


def compute_steepness(widths: Array, reference_widths: Array) -> Array:
    """Return the logarithm of `reference_widths` over `widths`, or 0 where a ramp is wider than that."""
    return np.log(np.maximum(reference_widths / widths, 1))


def compute_structure_cost(
    rules: Iterable[SearchRule], ramp_costs: dict[FreeRamp, float], factors: TrainingFactors
) -> float:
    """Return the cost of `rules`, their terms and their factors, given the cost of each ramp."""
    rules = list(rules)
    terms = list_terms(rules)
    return (
        sum(RULE_COST + CONDITION_COST * (len(rule.literals) - 1) for rule in rules)
        + sum(ramp_costs[t] if isinstance(t, FreeRamp) else compute_fixed_term_cost(t) for t in terms)
        + compute_factor_cost(factors) * len(collect_factors(terms) - factors.hinted_factors)
    )
