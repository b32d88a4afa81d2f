"""Parsing of an expert's hints, and their binding to the columns of a table."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fuzzydsl.diagnostics import Diagnostic, FuzzyDSLError, Source, make_error
from fuzzydsl.files import MAX_RULE_FILE_BYTES, read_text
from fuzzydsl.formats.detection import is_foreign
from fuzzydsl.language.parser import read_statements
from fuzzydsl.learning.fit.formulas import list_variable_formulas
from fuzzydsl.loading import load
from fuzzydsl.model.formulas import iter_references
from fuzzydsl.model.nodes import SyntaxNode
from fuzzydsl.model.resolution import resolve
from fuzzydsl.model.rulebase import RuleBase
from fuzzydsl.model.rules import Assignment, Clause, Rule, iter_clauses
from fuzzydsl.model.structure import ResolvedRuleBase
from fuzzydsl.model.terms import make_quantile_terms
from fuzzydsl.model.variables import Variable
from fuzzydsl.names import NameIndex, format_name_list
from fuzzydsl.plugins.registry import Registry
from fuzzydsl.system import System
from fuzzydsl.tables import Table

#: A path, the text of a rule file, or a parsed system or rule base.
type HintSource = str | os.PathLike[str] | System | RuleBase | None

_RULE_TEXT_PATTERN = re.compile(
    r"\n|\bIF\s.*\sTHEN\s|^\s*(?:LET|ALWAYS)\s.*=|^\s*(?:IN|OUT)PUT\s", re.IGNORECASE
)


def read_hints(hints: HintSource) -> RuleBase:
    """Return the statements of `hints` without resolving them, which requires the table."""
    if hints is None or isinstance(hints, RuleBase):
        return hints or RuleBase()
    if isinstance(hints, System):
        return hints.base
    if isinstance(hints, str) and _RULE_TEXT_PATTERN.search(hints) and not os.path.isfile(hints):
        return read_statements(Source("<hints>", hints))
    if is_foreign(hints):
        return load(hints).base
    return read_statements(read_text(hints, limit=MAX_RULE_FILE_BYTES))


class ResolvedHints(NamedTuple):
    """The variables and rules of the hints, with every name in its declared spelling."""

    variables: dict[str, Variable]
    rules: dict[int, Rule]
    #: The targets, and the formulas that depend on a target's value in the same row.
    target_dependents: set[str]


class BoundHints:
    """The variables and rules of `hints` about `targets`, bound to the columns of `table`.

    Other statements are ignored.
    """

    def __init__(self, hints: RuleBase, table: Table, targets: Sequence[str]) -> None:
        self._table, self._targets = table, targets
        #: The names of the `LET` formulas.
        self.formulas = [variable.name for variable in hints.variables if variable.formula]
        self._names = NameIndex([*self.formulas, *table.columns])
        self.diagnostics: list[Diagnostic] = []
        #: The rules by their index in the hints file, with only their conclusions about the targets.
        self.rules = dict(self._select_target_rules(hints.rules))
        #: The declarations of columns and formulas, with columns spelled as in the table.
        self.declarations = [
            declaration for variable in hints.variables if (declaration := self._bind_declaration(variable))
        ]
        #: The columns that rules and formulas name.
        self.columns = list(dict.fromkeys(self._list_referenced_columns()))

    def find_formula(self, name: str) -> str | None:
        """Return the declared name of the `LET` formula that `name` refers to, or None."""
        declared_name = self._names.find(name)
        return declared_name if declared_name in self.formulas else None

    def resolve_names(self, variables: Mapping[str, Variable], registry: Registry) -> ResolvedHints:
        """Validate the hints against `variables` and `registry`, and return them resolved.

        Placeholders replace the undeclared ranges and terms, which each training sample derives from its
        rows.
        """
        last_declarations = {variable.name: variable for variable in self.declarations}
        duplicates = [
            variable for variable in self.declarations if variable is not last_declarations[variable.name]
        ]
        used_variables = [
            variables[name]
            for name in {**last_declarations, **dict.fromkeys([*self.columns, *self._targets])}
            if name in variables
        ]
        placeholder_terms = make_quantile_terms(np.arange(2.0))
        completed_variables = [
            v if v.labels else v.copy_with(range=v.range or (0.0, 1.0), terms=v.terms or placeholder_terms)
            for v in used_variables
        ]
        structure = resolve(
            RuleBase(statements=(*duplicates, *completed_variables, *self.rules.values())), registry
        )
        _reject_unsupported_parts(structure)
        resolved_variables = {
            v.name: structure.variables[v.name].copy_with(
                range=v.range, terms=v.terms and structure.variables[v.name].terms
            )
            for v in used_variables
        }
        return ResolvedHints(
            resolved_variables,
            dict(zip(self.rules, structure.rules, strict=True)),
            _find_target_dependents(structure),
        )

    def _select_target_rules(self, rules: Sequence[Rule]) -> Iterator[tuple[int, Rule]]:
        other_outputs: dict[str, None] = {}
        for rule_index, rule in enumerate(rules):
            columns = self._require_columns([(c.variable, c) for c in rule.conclusions], skip_formulas=False)
            other_outputs |= dict.fromkeys(name for name in columns if name not in self._targets)
            target_conclusions = [
                c for c, name in zip(rule.conclusions, columns, strict=True) if name in self._targets
            ]
            if target_conclusions:
                yield (
                    rule_index,
                    rule.copy_with(
                        conclusions=tuple(target_conclusions),
                        comments=(),
                        inline_comment=None,
                        blank_line_before=False,
                        label=None,
                    ),
                )
        if other_outputs:
            unused_text, targets_text = format_name_list(other_outputs), format_name_list(self._targets)
            message = f"the hints about {unused_text} were not used: the target is {targets_text}"
            self.diagnostics.append(Diagnostic("unused-hint", message, severity="warning"))

    def _bind_declaration(self, variable: Variable) -> Variable | None:
        column = self._table.find_column(variable.name)
        if variable.formula and variable.name in self._targets:
            help_text = "rename the formula; to learn a logarithm or a change, use `OUTPUT ... AS`"
            raise make_error(
                "bad-hint", f"`{column}` is the target", variable.find_token_span(variable.name), help_text
            )
        if variable.formula or column is None:
            return variable if variable.formula else None
        if column in self._targets:
            return variable.copy_with(name=column, role="output", holds_previous=False)
        shape_terms = tuple(term for term in variable.terms if not term.formula)
        return variable.copy_with(
            name=column, role="input", holds_previous=False, transform=None, terms=shape_terms
        )

    def _list_referenced_columns(self) -> list[str]:
        formulas = [formula for variable in self.declarations for formula in list_variable_formulas(variable)]
        name_uses: list[tuple[str, SyntaxNode]] = []
        for rule in self.rules.values():
            name_uses += [(clause.variable, clause) for clause in iter_clauses(rule.condition)]
            formulas += [c.formula for c in rule.conclusions if isinstance(c, Assignment)]
        name_uses += [
            (reference.name, reference) for formula in formulas for reference, _ in iter_references(formula)
        ]
        return self._require_columns(name_uses, skip_formulas=True)

    def _require_columns(
        self, name_uses: Sequence[tuple[str, SyntaxNode]], *, skip_formulas: bool
    ) -> list[str]:
        """Return the column of each name in `name_uses`. With `skip_formulas`, formula names are omitted."""
        column_uses = [
            (name, node) for name, node in name_uses if not (skip_formulas and self.find_formula(name))
        ]
        if missing_columns := {
            name: node for name, node in reversed(column_uses) if self._table.find_column(name) is None
        }:
            raise FuzzyDSLError(*_report_missing_columns(missing_columns, self._table))
        return self._table.require_columns(name for name, _ in column_uses)


def _reject_unsupported_parts(structure: ResolvedRuleBase) -> None:
    """Raise an error at the first hint of `structure` that tests `MISSING` or counts against a label."""
    for rule in structure.rules:
        for clause in iter_clauses(rule.condition):
            if structure.is_missing_test(clause.variable, clause.term):
                help_text = (
                    "remove this condition; the methods `auto` and `compact` test missing values themselves"
                )
                span = rule.find_token_span(clause.variable)
                raise make_error("bad-hint", "a hint cannot test `IS MISSING`", span, help_text)
        for conclusion in rule.conclusions:
            if isinstance(conclusion, Clause) and conclusion.points is not None and conclusion.points <= 0:
                message = f"a hint cannot give `{conclusion.term}` {conclusion.points:g} points"
                help_text = "conclude the label that becomes more likely"
                raise make_error("bad-hint", message, rule.find_token_span("POINTS"), help_text)


def _find_target_dependents(structure: ResolvedRuleBase) -> set[str]:
    dependents = {variable.name for variable in structure.outputs}
    for name in structure.evaluation_order:
        if not dependents.isdisjoint(structure.dependencies[name]):
            dependents.add(name)
    for rule in structure.rules:
        for name in {clause.variable for clause in iter_clauses(rule.condition)} & dependents:
            message = f"`{name}` is or depends on a target, so a hint cannot test it"
            help_text = "learn the targets one at a time, or test an earlier row with `LET` and `lag`"
            raise make_error("bad-hint", message, rule.find_token_span(name), help_text)
    return dependents


def _report_missing_columns(missing_columns: Mapping[str, SyntaxNode], table: Table) -> Iterator[Diagnostic]:
    for name, node in reversed(list(missing_columns.items())):
        message = f"{table.name} has no column `{name}`"
        yield Diagnostic(
            "unknown-variable", message, node.find_token_span(name), NameIndex(table.columns).suggest(name)
        )
