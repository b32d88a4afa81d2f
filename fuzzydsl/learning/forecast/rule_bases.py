"""The rule base of a baseline forecast, or of a blend of a baseline and learned rules."""

from fuzzydsl import defaults
from fuzzydsl.learning.forecast.factors import make_arithmetic, make_lag
from fuzzydsl.model.builder import RuleBaseBuilder, format_comment_lines
from fuzzydsl.model.formulas import (
    Formula,
    FunctionCall,
    NumberLiteral,
    VariableReference,
    make_linear_formula,
)
from fuzzydsl.model.rounding import round_significant
from fuzzydsl.model.rulebase import RuleBase
from fuzzydsl.model.rules import Assignment
from fuzzydsl.model.statements import AboutStatement, NamedValue, SystemHeader
from fuzzydsl.model.variables import Variable

BASELINE_TITLES = {"naive": "last-value", "drift": "drift"}


def build_baseline_model(
    target: str, baseline: str, drift: float, row_count: int, is_non_negative: bool = False
) -> RuleBase:
    """Return a rule base that adds `drift` to the last value of `target` in each period.

    `baseline` and `row_count` are recorded in `ABOUT`. With `is_non_negative`, the forecast is limited at 0.
    """
    comments = format_comment_lines(
        f"The {BASELINE_TITLES[baseline]} forecast of `{target}`: no rules were found that beat it."
    )
    change: Formula = NumberLiteral(value=round_significant(drift, 12))
    about = AboutStatement(
        entries=(NamedValue(name="method", value=baseline), NamedValue(name="rows", value=row_count))
    )
    builder = RuleBaseBuilder.from_statements([SystemHeader(name=target, comments=comments), about])
    builder.declare_variable(Variable(role="output", name=target, transform="change"))
    if is_non_negative:
        change = _limit_at_zero(change, target, "change")
    builder.start_rule_group()
    builder.rule([], Assignment(variable=target, formula=change))
    return builder.build()


def build_blended_model(
    base: RuleBase,
    target: str,
    weight: float,
    baseline: str,
    drift: float,
    reserved_names: list[str],
    is_non_negative: bool = False,
) -> RuleBase:
    """Return `base` with `target` as the blend of its rules, with `weight`, and `baseline` with `drift`.

    The learned rules conclude a private variable, whose name avoids `reserved_names`, and one more rule
    computes the blend. With `is_non_negative`, the forecast is limited at 0.
    """
    builder = RuleBaseBuilder.from_statements(base.statements)
    builder.reserve_names(reserved_names)
    rules_name, baseline_name = (
        builder.allocate_name(f"{target}_by_{suffix}") for suffix in ("rules", baseline)
    )
    output = builder.get_variable(target)
    transform = output.transform if output.transform in ("change", "growth") else None
    # Formulas such as `lag(target, 1)` must still read the observed values.
    builder.rename_variables({target: rules_name}, in_formulas=False)
    builder.update_variable(
        rules_name, role="let", transform=None if transform else output.transform, unit=None
    )
    builder.declare_variable(
        Variable(role="output", name=target, unit=output.unit, transform=transform), after=rules_name
    )
    weighted_rules, baseline_weight = (
        make_arithmetic("*", NumberLiteral(value=weight), VariableReference(name=rules_name)),
        round(1 - weight, 2),
    )
    mixture: Formula
    if weight == 1:
        mixture = VariableReference(name=rules_name)
    elif formula := _make_baseline_formula(target, transform, round_significant(drift, 6)):
        builder.declare_variable(Variable(role="let", name=baseline_name, formula=formula), after=rules_name)
        mixture = make_arithmetic(
            "+",
            weighted_rules,
            make_arithmetic("*", NumberLiteral(value=baseline_weight), VariableReference(name=baseline_name)),
        )
    else:
        mixture = (
            make_linear_formula(round_significant(baseline_weight * drift, 6), {rules_name: weight})
            if drift
            else weighted_rules
        )
    comment = (
        f"The rules above count for {weight:.0%}, and the {BASELINE_TITLES[baseline]} forecast for the rest."
    )
    if is_non_negative:
        mixture = _limit_at_zero(mixture, target, transform)
        comment = f"{comment} " * (weight < 1) + f"`{target}` is never negative."
    builder.start_block(target)
    builder.set_operators(defaults.WEIGHTED_AVERAGE_OPERATORS, scope=target)
    builder.start_rule_group(comment)
    builder.rule([], Assignment(variable=target, formula=mixture))
    return builder.build()


def _limit_at_zero(formula: Formula, target: str, transform: str | None) -> Formula:
    """Return `formula`, which gives `target` under `transform`, limited so that `target` is at least 0."""
    limit: Formula = NumberLiteral(value=-1 if transform == "growth" else 0)
    if transform == "change":
        limit = make_arithmetic("-", limit, make_lag(VariableReference(name=target), 1))
    return FunctionCall(function=defaults.MAX_FUNCTION, operands=(formula, limit))


def _make_baseline_formula(target: str, transform: str | None, drift: float) -> Formula | None:
    """Return the baseline forecast of `target` under `transform`, or None if it is the constant `drift`."""
    last_value, step = make_lag(VariableReference(name=target), 1), NumberLiteral(value=drift)
    if transform is None:
        return make_arithmetic("+", last_value, step) if drift else last_value
    return make_arithmetic("/", step, last_value) if transform == "growth" and drift else None
