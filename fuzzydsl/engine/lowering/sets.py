"""Lowering of the activation levels of an output's sets or labels."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from fuzzydsl.engine.ir import MemorySlice, Register, TableData
from fuzzydsl.engine.kernels import elementwise
from fuzzydsl.engine.knots import OutputSets
from fuzzydsl.engine.lowering.conditions import ConditionLowering
from fuzzydsl.engine.lowering.grids import HedgedTerm, split_grids
from fuzzydsl.engine.lowering.operator_properties import is_equivalent
from fuzzydsl.model.rules import Clause
from fuzzydsl.model.structure import ConsequentRef
from fuzzydsl.plugins.operators import BoundOperator


class SetActivation(NamedTuple):
    """A concluded set, its `implication`, and the register of its activation `level`."""

    hedged_term: HedgedTerm
    implication: BoundOperator
    level: Register


def lower_levels(
    conditions: ConditionLowering, name: str, consequents: Sequence[ConsequentRef]
) -> dict[HedgedTerm, Register]:
    """Return the aggregated strength of each term of output `name` that `consequents` conclude."""
    context, aggregation = conditions.context, conditions.structure.get_operator("aggregation", name)
    term_consequents = [consequent for consequent in consequents if isinstance(consequent.conclusion, Clause)]
    grids, remaining = split_grids(
        conditions, term_consequents, lambda _: is_equivalent(aggregation, np.maximum)
    )
    levels = (
        {
            hedged_term: context.make_accumulator()
            for hedged_term in dict.fromkeys(map(_get_hedged_term, term_consequents))
        }
        if grids
        else {}
    )
    for grid in grids:
        # An empty grid cell has weight 0, so it may refer to any level.
        grid.lower(
            conditions,
            [levels[_get_hedged_term(consequent or term_consequents[0])] for consequent in grid.cells],
        )
    for consequent in remaining:
        strength = conditions.lower_strength(consequent.rule_index, consequent.block)
        levels[_get_hedged_term(consequent)] = context.apply_norm(
            aggregation, levels.get(_get_hedged_term(consequent)), strength
        )
    return levels


def lower_labels(conditions: ConditionLowering, name: str) -> tuple[Register, Register, Register]:
    """Return the index of the first best-supported label of `name`, its support, and a tie flag.

    The flag is 1 for a tie at full strength.
    """
    context, builder = conditions.context, conditions.builder
    supports = lower_levels(conditions, name, conditions.structure.consequents[name])
    best_index = best = second = context.lower_constant(0.0)
    for index, label in enumerate(conditions.structure.variables[name].labels):
        if support := supports.get((label, ())):
            candidate_index = builder.apply(
                elementwise.select_if_greater, support, best, parameters=builder.intern_constants(index)
            )
            second = builder.apply(
                elementwise.select_maximum, second, builder.apply(elementwise.select_minimum, best, support)
            )
            best_index, best = (
                builder.apply(elementwise.select_maximum, best_index, candidate_index),
                builder.apply(elementwise.select_maximum, best, support),
            )
    # A rule whose condition holds fully has the strength of its weight.
    weights = [
        consequent.rule.weight
        for consequent in conditions.structure.consequents[name]
        if consequent.rule.weight
    ]
    full_strength = builder.intern_constants(min(weights, default=1.0))
    return best_index, best, builder.apply(elementwise.is_tied, best, second, parameters=full_strength)


def lower_activations(conditions: ConditionLowering, name: str) -> list[SetActivation]:
    """Return one activation of output `name` for each rule, or each term if aggregation can come first."""
    structure, aggregation = conditions.structure, conditions.structure.get_operator("aggregation", name)
    by_implication: dict[BoundOperator, list[ConsequentRef]] = {}
    for consequent in structure.consequents[name]:
        by_implication.setdefault(structure.get_operator("implication", consequent.block), []).append(
            consequent
        )
    activations = []
    for implication, consequents in by_implication.items():
        if is_equivalent(aggregation, np.maximum) or (
            is_equivalent(aggregation, np.add) and is_equivalent(implication, np.multiply)
        ):
            activations += [
                SetActivation(hedged_term, implication, level)
                for hedged_term, level in lower_levels(conditions, name, consequents).items()
            ]
        else:
            activations += [
                SetActivation(
                    _get_hedged_term(consequent_ref),
                    implication,
                    conditions.lower_strength(consequent_ref.rule_index, consequent_ref.block),
                )
                for consequent_ref in consequents
            ]
    return activations


def add_set_table(
    conditions: ConditionLowering,
    name: str,
    hedged_terms: Sequence[HedgedTerm],
    header_size: int,
    build: Callable[[OutputSets], TableData],
) -> MemorySlice:
    """Add the table that `build` derives from `hedged_terms` of output `name`, and return its header.

    The table is rebuilt when the terms' parameters change.
    """
    output_range = conditions.structure.variables[name].range
    assert output_range
    shapes = [conditions.structure.get_shape(name, *hedged_term) for hedged_term in hedged_terms]
    sources = [conditions.get_shape_parameters(name, term) for term, _ in hedged_terms]
    return conditions.builder.add_table(
        header_size, sources, lambda parameters: build(OutputSets(shapes, parameters, *output_range))
    )


def _get_hedged_term(consequent: ConsequentRef) -> HedgedTerm:
    assert isinstance(consequent.conclusion, Clause)
    return consequent.conclusion.term, consequent.conclusion.modifiers
