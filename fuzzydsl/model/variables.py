"""Variables and their terms."""

from collections.abc import Iterable
from typing import Any, Literal, Self

import numpy as np

from fuzzydsl import defaults
from fuzzydsl.model.formulas import Formula
from fuzzydsl.model.nodes import CommentedNode, OperatorCall


class Term(CommentedNode):
    """The term `name`: a `shape` with a `height`, or a `formula`. `TERMS` leaves both unset at first."""

    name: str
    shape: OperatorCall | None = None
    formula: Formula | None = None
    #: `HEIGHT`: the factor that scales the shape's degrees.
    height: float = 1.0

    def convert_to_singleton(self, position: float | None) -> Self:
        """Return this term as a singleton at `position`, or unchanged if `position` is None."""
        if position is None or self.shape is None:
            return self
        shape = OperatorCall(name=defaults.SINGLETON_SHAPE, parameters=(position,), span=self.shape.span)
        return self.copy_with(shape=shape, height=1.0)


class Variable(CommentedNode):
    """The declaration of `name`, with its `role`, and its `range` and `terms`, `labels` or `formula`."""

    role: Literal["input", "output", "let"]
    name: str
    range: tuple[float, float] | None = None
    unit: str | None = None
    #: The categories of a qualitative variable (`ONE OF`).
    labels: tuple[str, ...] = ()
    terms: tuple[Term, ...] = ()
    #: The number of leading terms that are the evenly spaced shapes of `TERMS`.
    even_term_count: int = 0
    #: The shape that `TERMS ... AS` names, or None for triangles.
    even_shape: str | None = None
    #: `MISSING`: numbers that encode a missing value in this variable's column.
    sentinels: tuple[float, ...] = ()
    default: float | str | None = None
    #: `DEFAULT PREVIOUS`: where no rule fires the last value is held, starting from `default`.
    holds_previous: bool = False
    #: `CLIPPED`: the rules' result is limited to `range`, before any `transform` is inverted.
    is_clipped: bool = False
    transform: Literal["log", "change", "growth"] | None = None
    formula: Formula | None = None

    def copy_with(self, **changes: Any) -> Self:
        """Return a copy with `changes`. An `even_term_count` of 0 also clears `even_shape`."""
        if changes.get("even_term_count") == 0:
            changes["even_shape"] = None
        return super().copy_with(**changes)

    @property
    def is_concluded(self) -> bool:
        """Whether rules determine its value: it is an output, or a `LET` without a formula."""
        return self.role != "input" and self.formula is None

    def to_input(self) -> Self:
        """Return a copy that is an input, without the formula."""
        return self.copy_with(role="input", formula=None)

    def get_effective_value(self, value: float | str) -> float | str:
        """Return `value`, or the default if there is one and `value` is an undeclared label."""
        return (self.default or value) if self.labels and value not in self.labels else value

    def get_term(self, name: str) -> Term:
        """Return the declared term `name`."""
        return next(term for term in self.terms if term.name == name)


def expand_sentinels(sentinels: Iterable[float]) -> list[float]:
    """Return `sentinels` with their float32 roundings, so that 999.9 also matches in a float32 column."""
    with np.errstate(over="ignore"):
        values = {value for sentinel in sentinels for value in (sentinel, float(np.float32(sentinel)))}
    return sorted(filter(np.isfinite, values))
