"""Rules: conditions and conclusions."""

from collections.abc import Iterable, Iterator
from typing import Literal

from pydantic import Field

from fuzzydsl.model.formulas import Formula
from fuzzydsl.model.nodes import CommentedNode, OperatorCall, SyntaxNode

#: The only modifier that is not a hedge.
NOT = "NOT"

#: The term of `x IS MISSING`. A declared term or label of that name takes precedence.
MISSING = "MISSING"

#: Each is `NOT`, the name of a hedge, or the call of a hedge with parameters.
type Modifiers = tuple[str | OperatorCall, ...]


class Clause(SyntaxNode):
    """`variable IS modifiers term`, in a condition or as a conclusion. Modifiers apply from the right."""

    variable: str
    term: str
    modifiers: Modifiers = ()
    relaxed: float | None = None
    #: `POINTS`: in a conclusion, the amount that a rule of strength 1 adds to the score of the label `term`.
    points: float | None = None
    #: Whether `term` is written in quotes after a modifier, so that the two do not spell another term.
    is_quoted: bool = Field(default=False, repr=False)


def get_modifier_name(modifier: str | OperatorCall) -> str:
    """Return the name of `modifier`, without any parameters."""
    return modifier if isinstance(modifier, str) else modifier.name


class Not(SyntaxNode):
    """The negation of the condition `operand`."""

    operand: Condition


class And(SyntaxNode):
    """The conjunction of the conditions `operands`."""

    operands: tuple[Condition, ...]


class Or(SyntaxNode):
    """The disjunction of the conditions `operands`."""

    operands: tuple[Condition, ...]
    #: Whether it is written as `x IS ONE OF a, b`.
    is_term_list: bool = Field(default=False, repr=False)


type Condition = Clause | Not | And | Or


class Assignment(SyntaxNode):
    """The conclusion `variable = formula`, or with the `operator` `+=` or `-=`."""

    variable: str
    formula: Formula
    operator: Literal["=", "+=", "-="] = "="


type Conclusion = Clause | Assignment


def is_additive_conclusion(conclusion: Conclusion) -> bool:
    """Return whether `conclusion` has `+=`, `-=` or `POINTS`."""
    return conclusion.points is not None if isinstance(conclusion, Clause) else conclusion.operator != "="


def is_subtraction(conclusion: Conclusion) -> bool:
    """Return whether `conclusion` has `-=`."""
    return isinstance(conclusion, Assignment) and conclusion.operator == "-="


class Rule(CommentedNode):
    """`RULE label: IF condition THEN conclusions WITH weight`."""

    #: None for `ALWAYS`.
    condition: Condition | None = None
    conclusions: tuple[Conclusion, ...]
    weight: float = 1.0
    label: str | None = None


def make_conjunction(*conditions: Condition) -> Condition | None:
    """Return the AND of `conditions`: the condition itself for one, and None (`ALWAYS`) for none."""
    return And(operands=conditions) if len(conditions) > 1 else next(iter(conditions), None)


def make_term_list(variable: str, terms: Iterable[str]) -> Clause | Or:
    """Return the condition `variable IS ONE OF terms`, which is a plain clause for a single term."""
    clauses = tuple(Clause(variable=variable, term=term) for term in terms)
    return clauses[0] if len(clauses) == 1 else Or(operands=clauses, is_term_list=True)


def get_conjuncts(condition: Condition | None) -> tuple[Condition, ...]:
    """Return the operands of the top-level AND of `condition`, or `condition` alone if it is no AND."""
    if condition is None:
        return ()
    return condition.operands if isinstance(condition, And) else (condition,)


def iter_clauses(condition: Condition | None) -> Iterator[Clause]:
    """Yield every clause of `condition`, from left to right."""
    if isinstance(condition, Clause):
        yield condition
    elif isinstance(condition, Not):
        yield from iter_clauses(condition.operand)
    elif condition is not None:
        for operand in condition.operands:
            if type(operand) is Clause:  # Fast path: avoids a recursive generator in the common case.
                yield operand
            else:
                yield from iter_clauses(operand)
