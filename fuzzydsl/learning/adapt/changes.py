"""The differences between a rule base and its adapted version, in rule-file syntax."""

from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from fuzzydsl.language.printer import (
    print_conclusion,
    print_condition,
    print_formula,
    print_operator_call,
    print_rule,
)
from fuzzydsl.model.parameters import ParameterAddress
from fuzzydsl.model.rules import Rule
from fuzzydsl.model.structure import ResolvedRuleBase
from fuzzydsl.model.variables import Term


class RuleBaseChange(NamedTuple):
    """One modified range, term or rule, with its text `before` and `after` adaptation."""

    kind: Literal["range", "term", "rule"]
    #: A variable, `variable.term`, or a rule's condition.
    what: str
    before: str
    after: str


def list_changes(
    old: ResolvedRuleBase, new: ResolvedRuleBase, displacements: Mapping[ParameterAddress, float]
) -> list[RuleBaseChange]:
    """Return the changes from `old` to `new`: ranges, then terms and rules by descending `displacements`."""
    magnitudes: dict[object, float] = {}
    for address, displacement in displacements.items():
        owner = address[1:3] if isinstance(address[1], str) else address[1]
        magnitudes[owner] = max(magnitudes.get(owner, 0.0), abs(displacement))
    range_changes = [
        RuleBaseChange(
            "range", name, *("[{:g}, {:g}]".format(*limits) for limits in (variable.range, new_range))
        )
        for name, variable in old.variables.items()
        if variable.range and (new_range := new.variables[name].range) and new_range != variable.range
    ]
    modifications = sorted(
        _iterate_modifications(old, new), key=lambda modification: -magnitudes.get(modification[0], 0.0)
    )
    return range_changes + [change for _, change in modifications]


def _iterate_modifications(
    old: ResolvedRuleBase, new: ResolvedRuleBase
) -> Iterator[tuple[object, RuleBaseChange]]:
    for key, term in old.terms.items():
        if term != new.terms[key]:
            yield (
                key,
                RuleBaseChange(
                    "term", ".".join(key), _format_definition(term), _format_definition(new.terms[key])
                ),
            )
    for rule_index, (before, after) in enumerate(zip(old.rules, new.rules, strict=True)):
        if before.condition != after.condition:
            yield (
                rule_index,
                RuleBaseChange("rule", f"rule {rule_index + 1}", print_rule(before), print_rule(after)),
            )
        elif before != after:
            condition = f"IF {print_condition(before.condition)}" if before.condition else "ALWAYS"
            yield (
                rule_index,
                RuleBaseChange("rule", condition, _format_consequent(before), _format_consequent(after)),
            )


def _format_definition(term: Term) -> str:
    return (
        print_operator_call(term.shape) if term.shape else print_formula(term.formula) if term.formula else ""
    )


def _format_consequent(rule: Rule) -> str:
    return ", ".join(map(print_conclusion, rule.conclusions)) + f" WITH {rule.weight:g}" * (rule.weight != 1)
