"""Properties of the configured operators on which checks and explanations depend."""

from collections.abc import Callable

import numpy as np

from fuzzydsl.arrays import Array
from fuzzydsl.engine import is_equivalent, is_scale_invariant
from fuzzydsl.model.structure import ResolvedRuleBase

NormFunction = Callable[[Array, Array], Array]


def is_learned(structure: ResolvedRuleBase) -> bool:
    """Return whether a learner wrote `structure`, which it records as `method` in `ABOUT`."""
    return "method" in structure.base.about


def selects_learned_score(structure: ResolvedRuleBase, name: str) -> bool:
    """Return whether a learner wrote the rules for `name`, and they read only its private scores."""
    sources = (structure.variables[source] for source in structure.dependencies[name])
    return is_learned(structure) and all(source.role == "let" and source.is_concluded for source in sources)


def has_crisp_consequents(structure: ResolvedRuleBase, name: str) -> bool:
    """Return whether each rule for the variable `name` yields one number."""
    consequent_kind = structure.get_consequent_kind(name)
    return consequent_kind == "values" or (
        consequent_kind == "sets" and structure.get_operator("defuzzifier", name).operator.facts.inverts
    )


def is_additive(structure: ResolvedRuleBase, name: str) -> bool:
    """Return whether the variable `name` is an unnormalised sum, so that its rules do not compete."""
    if structure.uses_points(name):
        return True
    moments = structure.get_operator("defuzzifier", name).operator.facts.moments
    return has_crisp_consequents(structure, name) and moments is not None and not is_scale_invariant(moments)


def has_log_space_fallback(structure: ResolvedRuleBase, name: str) -> bool:
    """Return whether the engine uses log strengths when all the strengths for `name` underflow."""
    moments = structure.get_operator("defuzzifier", name).operator.facts.moments
    if not has_crisp_consequents(structure, name) or moments is None or not is_scale_invariant(moments):
        return False
    aggregation = structure.get_operator("aggregation", name)
    return (
        structure.get_consequent_kind(name) == "sets"
        or is_equivalent(aggregation, np.add)
        or is_equivalent(aggregation, np.maximum)
    )
