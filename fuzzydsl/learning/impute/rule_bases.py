"""Rule base transformations that all imputation methods share."""

from collections.abc import Mapping

from fuzzydsl import defaults
from fuzzydsl.learning.impute.method import ColumnDomain
from fuzzydsl.model.builder import RuleBaseBuilder, format_comment_lines
from fuzzydsl.model.formulas import (
    ArithmeticExpression,
    Formula,
    FunctionCall,
    NumberLiteral,
    VariableReference,
)
from fuzzydsl.model.rounding import round_significant
from fuzzydsl.model.rulebase import RuleBase
from fuzzydsl.model.rules import Assignment, Clause
from fuzzydsl.model.statements import AboutStatement, ExpectStatement, NamedValue, OutputAssertion


def add_output_rounding(base: RuleBase, domain: ColumnDomain) -> RuleBase:
    """Return `base` with its output rounded and clipped, as by `domain.round_and_clip`."""
    if domain.labels:
        return base
    builder = RuleBaseBuilder.from_statements(base.statements)
    estimate_name = builder.allocate_name("estimate")
    builder.rename_variables({domain.name: estimate_name})
    builder.update_variable(estimate_name, role="let")
    formula: Formula = VariableReference(name=estimate_name)
    if domain.decimals:
        scale = NumberLiteral(value=10.0**domain.decimals)
        rounded_formula = FunctionCall(
            function=defaults.ROUND_FUNCTION,
            operands=(ArithmeticExpression(operators=("*",), operands=(formula, scale)),),
        )
        formula = ArithmeticExpression(operators=("/",), operands=(rounded_formula, scale))
    elif domain.decimals == 0:
        formula = FunctionCall(function=defaults.ROUND_FUNCTION, operands=(formula,))
    builder.declare_variable(domain.make_variable("output"))
    builder.start_rule_group("The nearest value the column could hold.")
    builder.rule(
        [], Assignment(variable=domain.name, formula=builder.clip_formula(formula, domain.low, domain.high))
    )
    return builder.build()


def add_input_clipping(base: RuleBase, limits: Mapping[str, tuple[float, float]]) -> RuleBase:
    """Return `base` with each variable in `limits` clipped before terms and formulas read it."""
    builder = RuleBaseBuilder.from_statements(base.statements)
    clipped_variables = [variable for variable in base.variables if variable.name in limits]
    clipped_names = {
        variable.name: builder.allocate_name(f"{variable.name}_held") for variable in clipped_variables
    }
    builder.rename_variables(clipped_names)
    comments = format_comment_lines("Beyond these limits, no row has the column that is being filled.")
    for variable in clipped_variables:
        clipped_name = clipped_names[variable.name]
        formula = builder.clip_formula(VariableReference(name=variable.name), *limits[variable.name])
        builder.update_variable(clipped_name, role="let", formula=formula, default=None, comments=comments)
        builder.declare_variable(variable.copy_with(terms=(), even_term_count=0), before=clipped_name)
    return builder.build()


def build_constant_rule_base(domain: ColumnDomain) -> RuleBase:
    """Return the rule base for a column whose `domain` has one value."""
    builder = RuleBaseBuilder()
    builder.declare_variable(domain.make_variable("output"))
    builder.start_rule_group("The column has only this value.")
    if domain.labels:
        builder.rule([], Clause(variable=domain.name, term=domain.labels[int(domain.low)]))
    else:
        builder.rule([], Assignment(variable=domain.name, formula=NumberLiteral(value=domain.low)))
    return builder.build()


def add_metadata_and_expectation(
    base: RuleBase, domain: ColumnDomain, row: Mapping[str, float | str], fill: float | str, method: str
) -> RuleBase:
    """Return `base` with `method` in `ABOUT`, and an `EXPECT` that `row` gives `fill` for `domain`."""
    about = AboutStatement(entries=(NamedValue(name="method", value=method),))
    inputs = tuple(
        NamedValue(name=variable.name, value=variable.get_effective_value(row[variable.name]))
        for variable in base.variables
        if variable.role == "input"
    )
    check = OutputAssertion(variable=domain.name, comparison="IS", value=fill)
    if not domain.labels:
        check = check.copy_with(
            comparison="=", tolerance=round_significant(1e-9 * max(-domain.low, domain.high), 1)
        )
    expectation = ExpectStatement(
        inputs=inputs,
        assertions=(check,),
        comments=format_comment_lines("The row that was filled."),
        blank_line_before=True,
    )
    return base.copy_with(
        statements=(*([] if base.about else [about]), *base.statements, *([expectation] if inputs else []))
    )
