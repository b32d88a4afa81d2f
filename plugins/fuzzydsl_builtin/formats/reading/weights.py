"""Translate fuzzylite's rule weights above 1 into equivalent rules with weights of at most 1."""

from itertools import groupby

from fuzzydsl.plugin_api import (
    ArithmeticExpression,
    Assignment,
    Clause,
    FormatReport,
    NumberLiteral,
    OperatorCall,
    Rule,
    Term,
    Variable,
)
from fuzzydsl_builtin.formats.naming import NameAllocator
from fuzzydsl_builtin.formats.reading.imported_system import ImportedSystem


def normalise_weights(system: ImportedSystem, allocator: NameAllocator, report: FormatReport) -> None:
    """Rewrite the rules of `system` whose weight exceeds 1, and reject those with no exact equivalent.

    The weights of an output are divided by their maximum if that preserves the result. Under the minimum
    implication, a firing strength above 1 acts as 1, so it is capped instead.
    """
    max_weight_rules: dict[str, Rule] = {}
    for rule in system.rules:
        for name in (conclusion.variable for conclusion in rule.conclusions) if rule.weight > 1 else ():
            if name in system.variables and rule.weight >= max_weight_rules.get(name, rule).weight:
                max_weight_rules[name] = rule
    divisors = {}
    for name, rule in max_weight_rules.items():
        output, implications = system.variables[name], _get_implications(system, name)
        defuzzifier = output.get_setting_name("defuzzifier") or ""
        is_linear = implications == {"product"} and output.get_setting_name("aggregation") in (
            None,
            "maximum",
            "sum",
        )
        is_exact = output.has_value_terms or is_linear or implications == {"minimum"}
        if not is_exact or output.get_setting_name("chaining") or defuzzifier.startswith("tsukamoto"):
            message = f"the weight {rule.weight:g} is above 1, which is not supported for this output"
            report.refuse("bad-weight", message, rule.span, "write a weight from 0 to 1")
        elif output.has_value_terms or is_linear:
            divisors[name] = rule.weight
            if defuzzifier == "weighted_sum":
                output.terms = [_scale_value(term, rule.weight) for term in output.terms]
    report.raise_errors()
    if max_weight_rules:
        system.rewrite_rules(lambda rule: _divide_weight(rule, divisors))
        system.rewrite_rules(
            lambda rule: _cap_strength(rule, system, allocator) if rule.weight > 1 else [rule]
        )
        report.note("rescaled", "rules with weights above 1 are rewritten as equivalent rules")


def _get_implications(system: ImportedSystem, name: str) -> set[str]:
    """Return the implications of the blocks that conclude the output `name`."""
    return {
        call.name if (call := block.settings.get("implication")) else "minimum"
        for block in system.blocks
        if any(conclusion.variable == name for rule in block.rules for conclusion in rule.conclusions)
    }


def _scale_value(term: Term, factor: float) -> Term:
    if term.formula:
        return term.copy_with(
            formula=ArithmeticExpression(
                operators=("*",), operands=(NumberLiteral(value=factor), term.formula)
            )
        )
    if term.shape and term.shape.name == "singleton":
        return term.copy_with(shape=term.shape.copy_with(parameters=(factor * term.shape.parameters[0],)))
    return term


def _divide_weight(rule: Rule, divisors: dict[str, float]) -> list[Rule]:
    """Divide the weight of `rule` by each output's divisor, splitting the rule where the divisors differ."""
    groups = groupby(rule.conclusions, lambda conclusion: divisors.get(conclusion.variable, 1.0))
    return [
        rule.copy_with(
            conclusions=tuple(group), weight=rule.weight / divisor, label=None if index else rule.label
        )
        for index, (divisor, group) in enumerate(groups)
    ]


def _cap_strength(rule: Rule, system: ImportedSystem, allocator: NameAllocator) -> list[Rule]:
    """Return rules that conclude what `rule` does, with the strength min(1, weight * degree)."""
    strength = system.declare(
        Variable(role="let", name=allocator.allocate("strength"), default=0.0, span=rule.span)
    )
    strength.set_setting("defuzzifier", "weighted_sum")
    strength.terms.append(Term(name="capped", shape=OperatorCall(name="ramp", parameters=(0, 1))))
    product = Assignment(variable=strength.name, formula=NumberLiteral(value=rule.weight))
    capped = Clause(variable=strength.name, term="capped", span=rule.span)
    return [
        rule.copy_with(conclusions=(product,), weight=1.0, label=None),
        rule.copy_with(condition=capped, weight=1.0),
    ]
