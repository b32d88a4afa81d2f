"""The tree transformer, and rule bases built without a learning problem."""

import pytest

import fuzzydsl
from fuzzydsl.diagnostics import Source
from fuzzydsl.language.parser import read_statements
from fuzzydsl.plugin_api import (
    Assignment,
    Clause,
    FunctionCall,
    NumberLiteral,
    RuleBaseBuilder,
    Variable,
    VariableReference,
    row_of_triangles,
    transform_nodes,
)


def parse_statements(text):
    return read_statements(Source("<test>", text))


def test_references_are_replaced_in_every_formula():
    template = "LET z = -abs({0}) * 2\nOUTPUT y\n  line = formula({0} + 1)\nALWAYS y = max({0}, z)"
    result = transform_nodes(
        parse_statements(template.format("x")),
        VariableReference,
        lambda reference: NumberLiteral(value=3) if reference.name == "x" else reference,
    )
    assert result == parse_statements(template.format(3))


def test_unchanged_subtrees_are_shared():
    base = parse_statements("IF NOT (a IS low) THEN y IS low\nIF b IS low THEN y IS high")
    assert transform_nodes(base, Clause, lambda clause: clause) is base
    result = transform_nodes(base, Clause, lambda c: c.copy_with(term="high") if c.variable == "b" else c)
    assert result.rules[0] is base.rules[0]
    assert result.rules[1].condition.term == "high"


def test_only_the_outermost_match_is_replaced():
    result = transform_nodes(
        parse_statements("LET z = abs(lag(lag(x, 1), 2))"),
        FunctionCall,
        lambda call: call.operands[0] if call.function == "lag" else call,
    )
    assert result == parse_statements("LET z = abs(lag(x, 1))")


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("IF a IS low AND b IS low THEN y IS low", "IF b IS low THEN y IS low"),
        ("IF NOT (a IS low OR a IS high) AND b IS low THEN y IS low", "IF b IS low THEN y IS low"),
        ("IF a IS low THEN y IS low", "ALWAYS y IS low"),
        ("IF b IS low THEN a IS low", ""),
    ],
)
def test_removing_clauses_collapses_their_parents(rule, expected):
    result = transform_nodes(parse_statements(rule), Clause, lambda c: None if c.variable == "a" else c)
    assert result == parse_statements(expected)


@pytest.mark.parametrize(("in_formulas", "operand"), [(True, "z"), (False, "y")])
def test_renaming_a_variable_renames_its_block_and_scope(in_formulas, operand):
    template = "OUTPUT {0}\nBLOCK {0}\nUSE tnorm = product FOR {0}\nALWAYS {0} = lag({1}, 1)"
    builder = RuleBaseBuilder.from_statements(parse_statements(template.format("y", "y")).statements)
    builder.rename_variables({"y": "z"}, in_formulas=in_formulas)
    assert builder.build() == parse_statements(template.format("z", operand))


def test_built_rule_base_evaluates():
    builder = RuleBaseBuilder(defuzzifier="weighted_average")
    builder.declare_variable(Variable(role="input", name="x", range=(0, 10)))
    builder.declare_variable(Variable(role="output", name="y"))
    clipped_name = builder.declare_formula("X", builder.clip_formula(VariableReference(name="x"), 0, 1))
    low, high = builder.terms("x", row_of_triangles([0, 10]))
    builder.rule([low], Assignment(variable="y", formula=VariableReference(name=clipped_name)))
    builder.rule([high], Assignment(variable="y", formula=NumberLiteral(value=5)))
    assert clipped_name == "X_2"
    assert fuzzydsl.System.from_rule_base(builder.build()).evaluate({"x": 2.5})["y"] == pytest.approx(
        0.75 * 1 + 0.25 * 5
    )
