"""A resolved rule base: its symbol tables, effective settings and dependency graph."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Literal, NamedTuple

from fuzzydsl import defaults
from fuzzydsl.model.formulas import Formula, iter_references
from fuzzydsl.model.nodes import OperatorCall
from fuzzydsl.model.rulebase import RuleBase
from fuzzydsl.model.rules import (
    MISSING,
    NOT,
    Assignment,
    Clause,
    Conclusion,
    Modifiers,
    Rule,
    is_additive_conclusion,
    iter_clauses,
)
from fuzzydsl.model.settings import SETTING_KINDS, bind_call
from fuzzydsl.model.shapes import TermShape
from fuzzydsl.model.variables import Term
from fuzzydsl.plugins.operators import BoundOperator
from fuzzydsl.plugins.registry import Registry

ConsequentKind = Literal["sets", "values", "labels"]


class ConsequentRef(NamedTuple):
    """A reference to `rules[rule_index].conclusions[conclusion_index]`, with the block of that rule."""

    rule_index: int
    conclusion_index: int
    rule: Rule
    conclusion: Conclusion
    block: str | None


class ResolvedRuleBase:
    """The checked rule base `base`, with its operators from `registry`.

    It indexes the `variables`, `inputs`, `outputs`, `terms` and `rules`, and gives the effective settings
    (`get_setting`, `get_operator`) and each term's membership function (`get_shape`).
    """

    def __init__(self, base: RuleBase, registry: Registry) -> None:
        self.base = base
        self.registry = registry
        self.rules = base.rules
        self.variables = {variable.name: variable for variable in base.variables}
        self.inputs = tuple(v for v in self.variables.values() if v.role == "input")
        self.outputs = tuple(v for v in self.variables.values() if v.role == "output")
        self.terms = {(v.name, term.name): term for v in self.variables.values() for term in v.terms}
        self._setting_calls = {(s.kind, use.scope): s.call for use in base.uses for s in use.settings}
        self._bound_operators: dict[tuple[str, str | None], BoundOperator] = {}
        self._hedges: dict[str | OperatorCall, BoundOperator] = {}
        self._points: dict[tuple[str, str, Modifiers], float | None] = {}
        #: For each variable that rules can conclude, the conclusions that assign it.
        self.consequents: dict[str, list[ConsequentRef]] = {
            v.name: [] for v in self.variables.values() if v.is_concluded
        }
        for rule_index, (rule, block) in enumerate(zip(self.rules, base.rule_blocks, strict=True)):
            for conclusion_index, conclusion in enumerate(rule.conclusions):
                self.consequents[conclusion.variable].append(
                    ConsequentRef(rule_index, conclusion_index, rule, conclusion, block)
                )
        self._additive_names = {
            name
            for name, consequents in self.consequents.items()
            if any(is_additive_conclusion(consequent.conclusion) for consequent in consequents)
        }

    def is_additive(self, name: str) -> bool:
        """Return whether `name` is a number that a rule concludes with `+=` or `-=`."""
        return name in self._additive_names and not self.variables[name].labels

    def uses_points(self, name: str) -> bool:
        """Return whether `name` has labels that a rule concludes with `POINTS`."""
        return name in self._additive_names and bool(self.variables[name].labels)

    def is_always_defined(self, name: str) -> bool:
        """Return whether `name` is additive or uses `POINTS`, and has a result whichever rules fire.

        That holds if it has an `ALWAYS` rule. It also holds for a sum without a `DEFAULT`, which starts at 0.
        """
        variable = self.variables[name]
        return name in self._additive_names and (
            any(c.rule.condition is None and c.rule.weight > 0 for c in self.consequents[name])
            or not (variable.labels or variable.default is not None or variable.holds_previous)
        )

    def is_missing_test(self, variable: str, term: str) -> bool:
        """Return whether `variable IS term` is `IS MISSING`, as opposed to a declared term or label."""
        return (
            term == MISSING
            and (variable, term) not in self.terms
            and term not in self.variables[variable].labels
        )

    @cached_property
    def missing_tests(self) -> dict[str, set[str]]:
        """For each variable that rules test with `IS MISSING`, the variables that those rules conclude."""
        tests: dict[str, set[str]] = {}
        for rule in self.rules:
            for clause in iter_clauses(rule.condition):
                if self.is_missing_test(clause.variable, clause.term):
                    tests.setdefault(clause.variable, set()).update(c.variable for c in rule.conclusions)
        return tests

    def get_required_names(self, name: str) -> list[str]:
        """Return the `dependencies` of `name`, except those that its rules test with `IS MISSING`."""
        return [other for other in self.dependencies[name] if name not in self.missing_tests.get(other, ())]

    def get_setting(self, kind: str, scope: str | None) -> OperatorCall:
        """Return the setting `kind` of the block or variable `scope`, else the global one or the default.

        The aggregation and defuzzifier of an additive output are fixed.
        """
        if scope in self._additive_names and SETTING_KINDS[kind].depends_on_output:
            return OperatorCall(name=self.get_default_setting(kind, "sums"))
        if call := self._setting_calls.get((kind, scope)) or self._setting_calls.get((kind, None)):
            return call
        consequent_kind = (
            self.get_consequent_kind(str(scope)) if SETTING_KINDS[kind].depends_on_output else "sets"
        )
        return OperatorCall(name=self.get_default_setting(kind, consequent_kind))

    @staticmethod
    def get_default_setting(kind: str, consequent_kind: str = "sets") -> str:
        """Return the name that the setting `kind`, such as "tnorm", has where no `USE` states it.

        `consequent_kind` is "sets", "values", "sums" or "labels". It affects the aggregation and defuzzifier.
        """
        if keywords := SETTING_KINDS[kind].keywords:
            return keywords[0]
        return defaults.OPERATORS.get(kind) or defaults.OUTPUT_OPERATORS[consequent_kind][kind]

    def list_scopes(self, kind: str) -> list[str | None]:
        """Return the blocks or variables that the setting `kind` applies to. None is the unnamed block."""
        scope = SETTING_KINDS[kind].scope
        if scope == "system":
            return [None]
        if scope == "block":
            return list(dict.fromkeys(self.base.rule_blocks))
        names = self.variables if scope == "variable" else self.consequents
        fixed_names = self._additive_names if SETTING_KINDS[kind].depends_on_output else ()
        return [
            name
            for name in names
            if name not in fixed_names and (kind != "defuzzifier" or not self.variables[name].labels)
        ]

    def get_keyword_setting(self, kind: str, scope: str) -> str:
        """Return the name that the setting `kind`, such as "outside", has for `scope`."""
        return self.get_setting(kind, scope).name

    def get_operator(self, kind: str, scope: str | None) -> BoundOperator:
        """Return the operator of the setting `kind` for `scope`, bound to its parameters."""
        if (kind, scope) not in self._bound_operators:
            plugin_kind = SETTING_KINDS[kind].plugin_kind
            self._bound_operators[kind, scope] = bind_call(
                self.get_setting(kind, scope), plugin_kind, self.registry
            )
        return self._bound_operators[kind, scope]

    def get_hedges(self, modifiers: Modifiers) -> tuple[BoundOperator, ...]:
        """Return the hedges and negations of a clause's `modifiers`, in the order in which they apply."""
        for modifier in modifiers:
            if modifier not in self._hedges:
                call = OperatorCall(name=modifier) if isinstance(modifier, str) else modifier
                self._hedges[modifier] = (
                    self.get_operator("negation", None)
                    if modifier == NOT
                    else bind_call(call, "hedge", self.registry)
                )
        return tuple(map(self._hedges.__getitem__, reversed(modifiers)))

    def iter_condition_clauses(self) -> Iterator[Clause]:
        """Yield every clause of every rule's condition."""
        return (clause for rule in self.rules for clause in iter_clauses(rule.condition))

    def get_shape(self, variable: str, term: str, modifiers: Modifiers = ()) -> TermShape:
        """Return the membership function of `term` of `variable`, with `modifiers` applied."""
        definition = self.terms[variable, term]
        assert definition.shape is not None
        return TermShape.from_call(
            definition.shape, self.registry, self.get_hedges(modifiers), definition.height
        )

    def is_value_term(self, term: Term) -> bool:
        """Return whether `term`, as a consequent, is a crisp value rather than a fuzzy set."""
        return term.shape is None or self.registry["membership"][term.shape.name].facts.constant

    def is_value_conclusion(self, conclusion: Conclusion) -> bool:
        """Return whether `conclusion` assigns a crisp value rather than a fuzzy set."""
        return isinstance(conclusion, Assignment) or self.is_value_term(
            self.terms[conclusion.variable, conclusion.term]
        )

    def find_point(self, conclusion: Conclusion) -> float | None:
        """Return the position of the zero-width set that `conclusion` names, or None for any other.

        Such a set has no area, so it determines the output only in rows where no other set is active.
        """
        variable = self.variables[conclusion.variable]
        if variable.labels or isinstance(conclusion, Assignment) or self.is_value_conclusion(conclusion):
            return None
        key = (variable.name, conclusion.term, conclusion.modifiers)
        if key not in self._points:
            self._points[key] = self.get_shape(*key).find_point(variable.range)
        return self._points[key]

    def get_consequent_kind(self, name: str) -> ConsequentKind:
        """Return what rules conclude for the variable `name`, which is "values" if none concludes it."""
        if self.variables[name].labels:
            return "labels"
        consequents = self.consequents[name]
        return "sets" if consequents and not self.is_value_conclusion(consequents[0].conclusion) else "values"

    def get_conclusion_formula(self, conclusion: Conclusion) -> Formula | None:
        """Return the formula of `conclusion` or of its term, or None if there is none."""
        if isinstance(conclusion, Assignment):
            return conclusion.formula
        term = self.terms.get((conclusion.variable, conclusion.term))
        return term.formula if term else None

    def iter_formulas(self, name: str) -> Iterator[Formula]:
        """Yield the formulas that define the variable `name`: its declaration's and its consequents'."""
        consequent_formulas = [
            self.get_conclusion_formula(consequent.conclusion)
            for consequent in self.consequents.get(name, [])
        ]
        return (
            formula for formula in [self.variables[name].formula, *consequent_formulas] if formula is not None
        )

    @cached_property
    def dependencies(self) -> dict[str, list[str]]:
        """For each variable, the variables that it depends on in the same row."""
        dependencies = {}
        for name in self.variables:
            condition_names = [
                c.variable
                for consequent in self.consequents.get(name, [])
                for c in iter_clauses(consequent.rule.condition)
            ]
            formula_names = [
                r.name
                for formula in self.iter_formulas(name)
                for r, is_lagged in iter_references(formula)
                if not is_lagged
            ]
            dependencies[name] = list(dict.fromkeys(condition_names + formula_names))
        return dependencies

    @cached_property
    def lagged_dependencies(self) -> dict[str, list[str]]:
        """For each variable, the variables that it depends on in earlier rows."""
        return {
            name: [
                r.name
                for formula in self.iter_formulas(name)
                for r, is_lagged in iter_references(formula)
                if is_lagged
            ]
            for name in self.variables
        }

    @cached_property
    def downstream_names(self) -> set[str]:
        """The variables that rules conclude or that lie on a cycle, and the formulas that read those."""
        sorter = TopologicalSorter(
            {name: self.dependencies[name] + self.lagged_dependencies[name] for name in self.variables}
        )
        with suppress(CycleError):  # The sorter still yields every variable that no cycle blocks.
            sorter.prepare()
        remaining = set(self.variables)
        while ready := [name for name in sorter.get_ready() if name not in self.consequents]:
            sorter.done(*ready)
            remaining.difference_update(ready)
        return remaining

    @cached_property
    def evaluation_order(self) -> list[str]:
        """The variable names in topological order.

        Only a lagged dependency in `downstream_names` may follow its dependent.
        """
        predecessors = {
            n: self.dependencies[n]
            + [r for r in self.lagged_dependencies[n] if r not in self.downstream_names]
            for n in self.variables
        }
        return list(TopologicalSorter(predecessors).static_order())

    @cached_property
    def referenced_names(self) -> set[str]:
        """The variables that a condition or formula references."""
        return self.required_names | self.missing_tests.keys()

    @cached_property
    def required_names(self) -> set[str]:
        """The variables that another one references without testing them with `IS MISSING`."""
        return {
            dependency
            for name in self.variables
            for dependency in self.get_required_names(name) + self.lagged_dependencies[name]
        }
