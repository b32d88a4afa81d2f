"""The quantities that `compile_queries` can compute. Each query has one number for each row."""

from typing import NamedTuple, Protocol

from fuzzydsl.engine.ir import Register
from fuzzydsl.engine.lowering.context import RowCase
from fuzzydsl.engine.lowering.variables import RuleBaseLowering
from fuzzydsl.model.structure import ConsequentRef


class Query(Protocol):
    """A quantity of a rule base."""

    def lower(self, lowering: RuleBaseLowering, /) -> Register:
        """Return the register that holds the quantity, after adding its instructions to `lowering`."""


class VariableValue(NamedTuple):
    """A query for the value of the variable named `variable`. A label is its index."""

    variable: str

    def lower(self, lowering: RuleBaseLowering) -> Register:
        return lowering.context.registers[self.variable].value


class VariablePosition(NamedTuple):
    """A query for the point at which the terms of `variable` are evaluated: transformed and clamped."""

    variable: str

    def lower(self, lowering: RuleBaseLowering) -> Register:
        return lowering.context.registers[self.variable].position


class MissingMarker(NamedTuple):
    """A query that is NaN in the rows where rules that read `variable` lack a required value."""

    variable: str

    def lower(self, lowering: RuleBaseLowering) -> Register:
        return lowering.context.registers[self.variable].missing_marker


class TermDegree(NamedTuple):
    """A query for the degree of `variable IS term`, which is the activation under chaining by activation."""

    variable: str
    term: str

    def lower(self, lowering: RuleBaseLowering) -> Register:
        return lowering.conditions.lower_degree(self.variable, self.term)


class TermValue(NamedTuple):
    """A query for the value of the formula that defines `term` of `variable`."""

    variable: str
    term: str

    def lower(self, lowering: RuleBaseLowering) -> Register:
        formula = lowering.structure.terms[self.variable, self.term].formula
        assert formula
        return lowering.formulas.lower(formula)


class RuleStrength(NamedTuple):
    """A query for the firing strength, including the weight, of the rule at `rule_index`."""

    rule_index: int

    def lower(self, lowering: RuleBaseLowering) -> Register:
        return lowering.conditions.lower_strength(self.rule_index, lowering.rule_blocks[self.rule_index])


class RuleLogStrength(NamedTuple):
    """A query for the logarithm of the strength of the rule of `consequent`, without underflow."""

    consequent: ConsequentRef

    def lower(self, lowering: RuleBaseLowering) -> Register:
        return lowering.conditions.lower_log_strength(self.consequent)


class RuleProposal(NamedTuple):
    """A query for the value that a singleton, Sugeno or Tsukamoto `consequent` proposes.

    Under `-=`, it is the negated amount.
    """

    consequent: ConsequentRef

    def lower(self, lowering: RuleBaseLowering) -> Register:
        return lowering.get_value_lowering(self.consequent.conclusion.variable).lower_proposal(
            self.consequent
        )


class MaxRuleStrength(NamedTuple):
    """A query for the largest strength of the rules that conclude `variable`, or 0 if there are none."""

    variable: str

    def lower(self, lowering: RuleBaseLowering) -> Register:
        return lowering.conditions.lower_max_strength(self.variable)


class LabelScore(NamedTuple):
    """A query for the sum of strength times `POINTS` for `label` of `variable`."""

    variable: str
    label: str

    def lower(self, lowering: RuleBaseLowering) -> Register:
        return lowering.scores[self.variable][self.label]


class LabelProbability(NamedTuple):
    """A query for the probability of `label` of the concluded `variable`.

    It is the softmax of the scores under `POINTS`, and otherwise the label's share of all supports. Where
    the rules give no result, a default label has the probability 1; without one, it is NaN.
    """

    variable: str
    label: str

    def lower(self, lowering: RuleBaseLowering) -> Register:
        return lowering.lower_probability(self.variable, self.label)


class RowFlag(NamedTuple):
    """A query that is 1 in the rows where `case` applies to `variable`, and 0 in the others."""

    variable: str
    case: RowCase

    def lower(self, lowering: RuleBaseLowering) -> Register:
        return lowering.check_registers.get((self.variable, self.case)) or lowering.context.lower_constant(
            0.0
        )
