"""The model of one target or label, and the limits of a numeric target's predictions."""

from dataclasses import replace
from typing import NamedTuple

from fuzzydsl import defaults
from fuzzydsl.learning.fit.problem import MethodResult, TrainingData
from fuzzydsl.model.formulas import NumberLiteral
from fuzzydsl.model.prediction_limits import compute_prediction_limits
from fuzzydsl.model.rulebase import RuleBase
from fuzzydsl.model.rules import Assignment, is_additive_conclusion
from fuzzydsl.model.variables import Variable


class TargetModel(NamedTuple):
    """A method's `result` for a `target`, or for one `label` of a categorical target."""

    target: str
    label: str | None
    problem: TrainingData
    result: MethodResult

    @property
    def base(self) -> RuleBase:
        """The result's statements as a rule base, without validation."""
        return RuleBase.model_construct(statements=tuple(self.result.statements))

    @property
    def is_sum(self) -> bool:
        """Whether the result adds up its rules, by `+=`, `-=` or the defuzzifier."""
        base = self.base
        return any(is_additive_conclusion(c) for rule in base.rules for c in rule.conclusions) or any(
            setting.call.name == defaults.WEIGHTED_SUM_OPERATORS["defuzzifier"]
            for use in base.uses
            for setting in use.settings
        )


def clip_target(model: TargetModel, declared_range: tuple[float, float] | None) -> TargetModel:
    """Return `model` with its numeric target `CLIPPED`, unless it averages constants or concludes terms.

    The limits are `declared_range`, else those that the method set, else derived from the target's values.
    """
    base, original = model.base, model.problem.target
    target = next((variable for variable in base.variables if variable.name == original.name), original)
    conclusions = [c for rule in base.rules for c in rule.conclusions if c.variable == target.name]
    assignments = [conclusion for conclusion in conclusions if isinstance(conclusion, Assignment)]
    is_average = not model.is_sum and all(isinstance(a.formula, NumberLiteral) for a in assignments)
    # The terms that rules conclude are defined on the range, which therefore cannot change.
    concludes_terms = len(assignments) < len(conclusions)
    if model.label is not None or target.labels or is_average or concludes_terms:
        return model
    limits = target.range
    if target.transform == original.transform:
        if declared_range:
            limits = declared_range
        elif not target.is_clipped:
            limits = compute_prediction_limits(model.problem.y, is_logarithm=target.transform == "log")
    statements = [
        s for s in model.result.statements if not (isinstance(s, Variable) and s.name == target.name)
    ]
    clipped_target = target.copy_with(range=limits, is_clipped=True)
    return model._replace(result=replace(model.result, statements=[clipped_target, *statements]))
