"""Conversion of a trained network to rules in the table's units."""

import math
from functools import reduce

import numpy as np

from fuzzydsl.plugin_api import (
    ArithmeticExpression,
    Array,
    Assignment,
    Clause,
    Formula,
    Indices,
    NumberLiteral,
    OperatorCall,
    RuleBaseBuilder,
    VariableReference,
    make_linear_formula,
    rounded,
)
from fuzzydsl_builtin.methods.anfis import layout
from fuzzydsl_builtin.methods.anfis.scaling import ScaledTrainingData
from fuzzydsl_builtin.methods.rounding import round_coefficients

#: The rounding tolerance of a consequent as a fraction of the error, and its minimum as a fraction of the
#: target's standard deviation.
ROUNDING_FRACTION, MIN_RELATIVE_TOLERANCE = 0.05, 1e-4


def write_rules(
    data: ScaledTrainingData, trained_layout: layout.RuleLayout, rows: Indices
) -> tuple[RuleBaseBuilder, dict[str, float]]:
    """Return the rules of `trained_layout` and the factor importances, using `rows` of `data`.

    The terms are rounded first, so that the refitted consequents compensate for it.
    """
    problem = data.problem
    builder = RuleBaseBuilder(problem, tnorm="product", defuzzifier="weighted_average")
    clauses, parameters = _write_terms(builder, data, trained_layout)
    network = data.make_network(trained_layout, rows)
    forward_pass = network.run_forward_pass(parameters)
    weights, _, noise_variance = network.fit_consequents(forward_pass)
    consequents, offsets = (problem.y.std() * array for array in network.unpack_consequents(weights))
    tolerance = problem.y.std() * max(
        ROUNDING_FRACTION * math.sqrt(min(noise_variance, 1)), MIN_RELATIVE_TOLERANCE
    )
    names = [problem.factors[factor].name for factor in data.numeric_factors]
    offset_names = _write_offsets(builder, data, offsets, tolerance)
    span, values = data.high - data.low, problem.values[:, data.numeric_factors][rows]
    builder.start_rule_group(
        "Each rule is a straight line, and the answer is their average by strength. The most used come first."
    )
    for rule_index in np.argsort(-forward_pass.strengths.mean(axis=1), kind="stable"):
        coefficients = consequents[rule_index, 1:] / span
        intercept = (
            problem.y.mean() + consequents[rule_index, 0] - coefficients @ (data.low + network.centre * span)
        )
        constant, rounded_coefficients = round_coefficients(intercept, coefficients, values, tolerance)
        formula = make_linear_formula(
            constant,
            {
                name: coefficient
                for name, coefficient in zip(names, rounded_coefficients, strict=True)
                if coefficient
            },
        )
        builder.rule(
            [clauses[term] for term in trained_layout.rule_terms[rule_index]],
            reduce(_add_reference, offset_names, formula),
        )
    return builder, data.compute_importances(trained_layout._replace(parameters=parameters), weights, rows)


def build_term_shapes(
    data: ScaledTrainingData, trained_layout: layout.RuleLayout
) -> dict[str, list[OperatorCall]]:
    """Return the shapes of `trained_layout` in the units of `data.problem`, by factor name."""
    _write_terms(builder := RuleBaseBuilder(data.problem), data, trained_layout)
    return builder.build().get_shapes()


def _write_terms(
    builder: RuleBaseBuilder, data: ScaledTrainingData, trained_layout: layout.RuleLayout
) -> tuple[dict[int, Clause], Array]:
    """Declare the terms, and return the clause of each and the rounded parameters."""
    clauses, parameters = dict[int, Clause](), trained_layout.parameters.copy()
    for index, factor in enumerate(data.numeric_factors):
        name, term_indices = (
            data.problem.factors[factor].name,
            np.flatnonzero(trained_layout.term_factors == index),
        )
        term_indices, shapes = (
            term_indices[np.argsort(data.family.compute_centres(parameters[term_indices]), kind="stable")],
            [],
        )
        for term in term_indices:
            shape, parameters[term] = data.family.round_term(
                parameters[term], data.low[index], data.high[index]
            )
            shapes.append(shape)
        builder.update_variable(name, terms=(), even_term_count=0)
        clauses.update(zip(term_indices.tolist(), builder.terms(name, shapes), strict=True))
    return clauses, parameters


def _write_offsets(
    builder: RuleBaseBuilder, data: ScaledTrainingData, offsets: Array, tolerance: float
) -> list[str]:
    """Declare a private offset variable for each qualitative factor, and return their names."""
    names, remaining_offsets = [], iter(offsets)
    for factor in data.qualitative_factors:
        name = data.problem.factors[factor].name
        names.append(builder.declare_private_variable(f"from_{name}"))
        builder.update_variable(names[-1], default=0.0)
        builder.start_rule_group(f"What `{name}` adds to every rule.")
        for clause, offset in zip(builder.labels(name), remaining_offsets, strict=False):
            builder.rule(
                [clause],
                Assignment(variable=names[-1], formula=NumberLiteral(value=rounded(offset, tolerance))),
            )
    return names


def _add_reference(formula: Formula, name: str) -> Formula:
    if isinstance(formula, ArithmeticExpression):
        return ArithmeticExpression(
            operators=(*formula.operators, "+"), operands=(*formula.operands, VariableReference(name=name))
        )
    return ArithmeticExpression(operators=("+",), operands=(formula, VariableReference(name=name)))
