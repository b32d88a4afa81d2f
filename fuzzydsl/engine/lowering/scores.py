"""Lowering of the scores that `POINTS` give to labels, and of the probabilities of labels."""

from collections.abc import Mapping
from functools import partial, reduce

import numpy as np

from fuzzydsl.engine.ir import Register
from fuzzydsl.engine.kernels import elementwise
from fuzzydsl.engine.lowering.conditions import ConditionLowering
from fuzzydsl.engine.lowering.context import LoweringContext
from fuzzydsl.model.rules import Clause


def lower_scores(conditions: ConditionLowering, name: str) -> dict[str, Register]:
    """Return the score of each label of `name`: the sum of strength times points over its rules."""
    context = conditions.context
    scores = dict.fromkeys(conditions.structure.variables[name].labels, context.lower_constant(0.0))
    for rule_index, conclusion_index, _, conclusion, block in conditions.structure.consequents[name]:
        assert isinstance(conclusion, Clause)
        assert conclusion.points is not None
        scores[conclusion.term] = context.builder.apply(
            elementwise.add_scaled,
            scores[conclusion.term],
            conditions.lower_strength(rule_index, block),
            parameters=context.allocate_parameters(
                [conclusion.points], [("score", rule_index, conclusion_index)]
            ),
        )
    return scores


def lower_best_label(context: LoweringContext, scores: Mapping[str, Register]) -> Register:
    """Return the index of the first of the highest `scores`."""
    builder = context.builder
    best, *remaining = scores.values()
    best_index = context.lower_constant(0.0)
    for index, score in enumerate(remaining, 1):
        candidate_index = builder.apply(
            elementwise.select_if_greater, score, best, parameters=builder.intern_constants(index)
        )
        best_index = builder.apply(elementwise.select_maximum, best_index, candidate_index)
        best = builder.apply(elementwise.select_maximum, best, score)
    return best_index


def lower_softmax(context: LoweringContext, scores: Mapping[str, Register]) -> dict[str, Register]:
    """Return the softmax of `scores`."""
    exponentials = {
        label: context.builder.apply(np.exp, score)
        for label, score in _subtract_maximum(context, scores).items()
    }
    return lower_shares(context, exponentials)


def lower_log_loss(context: LoweringContext, scores: Mapping[str, Register], observed: Register) -> Register:
    """Return the negative logarithm of the softmax of `scores`, at the label index `observed`."""
    apply, intern_constants = context.builder.apply, context.builder.intern_constants
    shifted_scores = _subtract_maximum(context, scores).values()
    loss = apply(np.log, reduce(partial(apply, elementwise.add), (apply(np.exp, s) for s in shifted_scores)))
    for index, score in enumerate(shifted_scores):
        indicator = apply(elementwise.is_label, observed, parameters=intern_constants(index))
        observed_score = apply(elementwise.multiply_if_fired, indicator, score)
        loss = apply(elementwise.add_scaled, loss, observed_score, parameters=intern_constants(-1.0))
    return loss


def _subtract_maximum(context: LoweringContext, scores: Mapping[str, Register]) -> dict[str, Register]:
    """Return `scores` minus the highest, whose exponentials cannot overflow."""
    apply, minus_one = context.builder.apply, context.builder.intern_constants(-1.0)
    best = reduce(partial(apply, np.maximum), scores.values())
    return {
        label: apply(elementwise.add_scaled, score, best, parameters=minus_one)
        for label, score in scores.items()
    }


def lower_shares(context: LoweringContext, weights: Mapping[str, Register]) -> dict[str, Register]:
    """Return each of `weights` divided by their sum, which is NaN where the sum is 0."""
    apply = context.builder.apply
    total = reduce(partial(apply, elementwise.add), weights.values())
    return {label: apply(elementwise.divide, weight, total) for label, weight in weights.items()}
