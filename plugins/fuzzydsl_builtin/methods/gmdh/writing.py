"""Conversion of a trained network to rules in the table's units."""

from collections.abc import Iterator

import numpy as np

from fuzzydsl import Registry
from fuzzydsl.plugin_api import (
    Array,
    Clause,
    Condition,
    Factor,
    OperatorCall,
    RuleBaseBuilder,
    RuleStrength,
    Statement,
    Term,
    TrainingData,
    Variable,
    compile_queries,
    get_conjuncts,
    rounded,
)
from fuzzydsl_builtin.methods.gmdh.networks import GmdhNetwork, NetworkFactory
from fuzzydsl_builtin.methods.gmdh.parameters import iter_declared_parameters
from fuzzydsl_builtin.methods.gmdh.terms import ROUNDING_TOLERANCE, unscale_shape

GROUP_COMMENTS = {
    True: "The expert's rules, each with a conclusion fitted to the data.",
    False: "Rules for what the expert does not mention.",
}


def write_statements(network: GmdhNetwork, factory: NetworkFactory, problem: TrainingData) -> list[Statement]:
    """Return the hinted and then the generated rules of `network` for `problem`, strongest first.

    `factory` provides the operators and the scaling.
    """
    builder = RuleBaseBuilder(problem, **factory.operators)
    _declare_inputs(builder, network, factory)
    consequents = _declare_consequents(builder, network, factory)
    if not problem.is_score:
        builder.clip_target(problem.y)
    ranking = np.argsort(-_compute_mean_strengths(network, factory), kind="stable")
    for is_hinted, comment in GROUP_COMMENTS.items():
        builder.start_rule_group(
            comment if problem.hints else "Each rule proposes a value by how strongly it fires."
        )
        for rule_index in ranking:
            rule, hint = network.structure.rules[rule_index], network.source_hints[rule_index]
            if bool(hint) == is_hinted:
                inline_comment = hint and f"from hint {hint.rule_index + 1}"
                builder.rule(
                    _round_relaxed_weights(rule.condition),
                    consequents[rule_index],
                    weight=rule.weight,
                    inline_comment=inline_comment,
                )
    return builder.statements


def _declare_inputs(builder: RuleBaseBuilder, network: GmdhNetwork, factory: NetworkFactory) -> None:
    for factor_index, variable in zip(network.subset, network.structure.inputs, strict=True):
        if (factor := factory.factors[factor_index]).has_declared_terms:
            trained_terms = _round_declared_terms(variable, factor, factory.registry)
            if trained_terms != factor.variable.terms:
                builder.update_variable(variable.name, terms=trained_terms, even_term_count=0)
        elif not variable.labels:
            terms = (
                term.copy_with(shape=_unscale_term(term, factory, factor_index)) for term in variable.terms
            )
            builder.update_variable(variable.name, terms=tuple(terms))


def _round_declared_terms(variable: Variable, factor: Factor, registry: Registry) -> tuple[Term, ...]:
    """Return the trained terms of `variable`, with each parameter that differs from `factor`'s rounded."""
    values = {term.name: list(term.shape.parameters) for term in variable.terms if term.shape}
    for parameter in iter_declared_parameters(factor, registry):
        term_values, index = values[str(parameter.address[2])], int(parameter.address[3])
        if term_values[index] != parameter.start:
            tolerance = ROUNDING_TOLERANCE * (parameter.upper - parameter.lower)
            term_values[index] = rounded(term_values[index], tolerance)
    return tuple(
        term.copy_with(shape=term.shape.copy_with(parameters=tuple(values[term.name])))
        if term.shape
        else term
        for term in variable.terms
    )


def _declare_consequents(
    builder: RuleBaseBuilder, network: GmdhNetwork, factory: NetworkFactory
) -> dict[int, Clause]:
    """Return each rule's consequent. The ramps are ordered by where they reach 1."""
    [output] = network.structure.outputs
    ramps = [
        _separate_ramp_points(_unscale_term(term, factory, -1), factory.scaling.scales[-1])
        for term in output.terms
    ]
    order = sorted(range(len(ramps)), key=lambda rule_index: ramps[rule_index].parameters[::-1])
    shapes = [ramps[rule_index] for rule_index in order]
    builder.update_variable(output.name, terms=(), even_term_count=0, range=factory.target.range)
    return dict(zip(order, builder.terms(output.name, shapes), strict=True))


def _unscale_term(term: Term, factory: NetworkFactory, factor_index: int) -> OperatorCall:
    assert term.shape
    return unscale_shape(
        term.shape,
        factory.scaling.offsets[factor_index],
        factory.scaling.scales[factor_index],
        factory.registry,
    )


def _separate_ramp_points(ramp: OperatorCall, scale: float) -> OperatorCall:
    """Return `ramp` with two distinct points, which it needs even if its consequent is constant."""
    foot, top = ramp.parameters
    return (
        ramp
        if foot != top
        else ramp.copy_with(
            parameters=(foot, rounded(top + 2 * ROUNDING_TOLERANCE * scale, ROUNDING_TOLERANCE * scale))
        )
    )


def _round_relaxed_weights(condition: Condition | None) -> Iterator[Condition]:
    for conjunct in get_conjuncts(condition):
        relaxed = conjunct.relaxed if isinstance(conjunct, Clause) else None
        yield (
            conjunct
            if relaxed is None
            else conjunct.copy_with(relaxed=rounded(relaxed, ROUNDING_TOLERANCE) or None)
        )


def _compute_mean_strengths(network: GmdhNetwork, factory: NetworkFactory) -> Array:
    table, queries = (
        factory.scaling.table,
        [RuleStrength(index) for index in range(len(network.source_hints))],
    )
    result = compile_queries(network.structure, queries)(
        list(table[list(network.subset)]), table.shape[1], jobs=1
    )
    return np.array([strength.mean() for strength in result.values.values()])
