"""Optional metadata ("facts") of an operator, and the `where` function for writing operators."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

ParameterRole = Literal["position", "width", "slope", "exponent", "degree"]


@dataclass(frozen=True)
class OperatorFacts:
    """Declared properties of an operator. Without a fact, the core uses a numerical fallback.

    For a membership, each function takes the shape's parameters, as scalars or as arrays.
    """

    #: Membership: the positions of its peaks, kinks and discontinuities.
    corners: Callable[..., Sequence[Any]] | None = None
    #: Membership: (low, high), outside which the degree is exactly 0. Either may be infinite.
    support: Callable[..., tuple[Any, Any]] | None = None
    #: Monotone membership: `inverse(degree, *parameters)` is the point that has the degree.
    inverse: Callable[..., Any] | None = None
    #: Membership: `logarithm(x, *parameters)` is log(degree), also where the degree underflows.
    logarithm: Callable[..., Any] | None = None
    #: Membership: the role of each parameter in tuning. The roles repeat over `*parameters`.
    roles: tuple[ParameterRole, ...] | None = None
    #: Membership: a description of the constraint that the parameters violate, or None.
    check: Callable[..., str | None] | None = None
    #: Membership: `partition(left, peak, right)` gives the required parameters of a term of `TERMS` that is
    #: 1 at `peak`, and 0.5 halfway to the adjacent peaks `left` and `right`.
    partition: Callable[..., Sequence[float]] | None = None
    #: Membership: its one parameter is a value that a rule can conclude.
    constant: bool = False
    #: Defuzzifier: `moments(area, moment)` gives its result from ∫μ dx and ∫xμ dx, or Σμ and Σxμ.
    moments: Callable[..., Any] | None = None
    #: Defuzzifier: it reads (x, degree) as the corners of a polyline, so x need not be evenly spaced.
    polyline: bool = False
    #: Defuzzifier: it combines one value from each rule, and cannot take a fuzzy set.
    blends: bool = False
    #: Defuzzifier: a rule's value is the point where its monotone term reaches the rule's strength.
    inverts: bool = False
    #: Defuzzifier: its result depends on the distance from 0, so it is not translation-equivariant.
    uses_origin: bool = False
    #: S-norm: its result may exceed 1, so it is meant for aggregation.
    unbounded: bool = False
    #: Function of two arguments: it also takes more, and is applied from the left.
    folds: bool = False
    #: Criterion: `predicted` may be (candidates, rows), and the result is then (candidates,).
    batched: bool = False
    #: Method: it learns all labels of a categorical target at once, and concludes `POINTS`.
    multiclass: bool = False


def operator[Function: Callable[..., Any]](**facts: Any) -> Callable[[Function], Function]:
    """Return a decorator that attaches `facts` to an operator, and returns the same function object."""
    operator_facts = OperatorFacts(**facts)

    def attach_facts(function: Function) -> Function:
        function.fuzzydsl_facts = operator_facts  # type: ignore[attr-defined]
        return function

    return attach_facts


def get_facts(function: Callable[..., Any]) -> OperatorFacts:
    """Return the facts attached to `function`, or the defaults."""
    facts: OperatorFacts = getattr(function, "fuzzydsl_facts", OperatorFacts())
    return facts


def where(condition: Any, yes: Any, no: Any) -> Any:
    """Return `numpy.where(condition, yes, no)`, which compiles to a scalar conditional expression."""
    return np.where(condition, yes, no)
