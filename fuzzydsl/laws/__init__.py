"""Property checks that plugin authors can run on their operators. The built-ins pass the same checks.

Each check takes the function, and any settings by keyword. It raises `BrokenLaw` with a counterexample.
"""

from fuzzydsl.laws.assertions import BrokenLaw
from fuzzydsl.laws.formats import check_format
from fuzzydsl.laws.learning import check_external_criterion, check_imputer, check_method, check_split
from fuzzydsl.laws.operators import (
    check_defuzzifier,
    check_function,
    check_hedge,
    check_membership,
    check_negation,
    check_snorm,
    check_tnorm,
)
from fuzzydsl.laws.optimisation import (
    check_criterion,
    check_crossover,
    check_mutation,
    check_optimiser,
    check_selection,
)

__all__ = [
    "BrokenLaw",
    "check_criterion",
    "check_crossover",
    "check_defuzzifier",
    "check_external_criterion",
    "check_format",
    "check_function",
    "check_hedge",
    "check_imputer",
    "check_membership",
    "check_method",
    "check_mutation",
    "check_negation",
    "check_optimiser",
    "check_selection",
    "check_snorm",
    "check_split",
    "check_tnorm",
]
