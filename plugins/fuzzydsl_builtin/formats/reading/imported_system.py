"""The mutable state that an importer collects, and its conversion to a minimal list of statements."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

from fuzzydsl import FuzzyDSLError
from fuzzydsl.plugin_api import (
    BlockHeader,
    Clause,
    OperatorCall,
    ResolvedRuleBase,
    Rule,
    RuleBase,
    Source,
    Span,
    Statement,
    SystemHeader,
    Term,
    TermShape,
    UseSetting,
    UseStatement,
    Variable,
    make_error,
    normalise_name,
    transform_nodes,
)
from fuzzydsl_builtin.formats.naming import make_names_unique
from fuzzydsl_builtin.formats.reading.comments import attach_comments

SettingCalls = dict[str, OperatorCall | None]

#: The settings that the readers produce, in the order of writing, and what `FOR` names for each.
_SETTING_SCOPES = {
    "tnorm": "block",
    "snorm": "block",
    "implication": "block",
    "aggregation": "output",
    "defuzzifier": "output",
    "outside": "variable",
    "missing": "output",
    "chaining": "output",
}


@dataclass
class ImportedVariable:
    """A `variable` under construction, with its `terms` and its `USE ... FOR` `settings`."""

    variable: Variable
    terms: list[Term] = field(default_factory=list)
    settings: SettingCalls = field(default_factory=dict)
    is_enabled: bool = True
    #: fuzzylite's `lock-range`.
    is_range_locked: bool = False
    #: The location of its range, if only one bound is finite.
    half_open_range_span: Span | None = field(default=None, compare=False)
    #: The normalised names of the terms that rules conclude.
    concluded_term_names: set[str] = field(default_factory=set)

    @property
    def name(self) -> str:
        return self.variable.name

    @property
    def has_value_terms(self) -> bool:
        """Whether all concluded terms are crisp values. Until those are known, all terms count."""
        return all(
            map(
                is_value_term,
                [term for term in self.terms if normalise_name(term.name) in self.concluded_term_names]
                or self.terms,
            )
        )

    def update(self, **fields: object) -> None:
        """Replace `fields` of the variable node."""
        self.variable = self.variable.copy_with(**fields)

    def set_range(self, bounds: list[float], span: Span) -> None:
        """Set the range to `bounds`, written at `span`. An unbounded, NaN or zero-width range is omitted."""
        if len(bounds) != 2:
            raise make_error(
                "bad-range",
                "a range needs two numbers",
                span,
                "write the lower bound, and then the upper bound",
            )
        finite_count = sum(map(math.isfinite, bounds))
        self.half_open_range_span = span if finite_count == 1 else None
        self.update(range=tuple(bounds) if finite_count == 2 and bounds[0] != bounds[1] else None)

    def set_setting(self, kind: str, name: str) -> None:
        """Set the setting `kind` to `name`, keeping the span of any previous value."""
        previous = self.settings.get(kind)
        self.settings[kind] = OperatorCall(name=name, span=previous and previous.span)

    def get_setting_name(self, kind: str) -> str | None:
        """Return the name that the setting `kind` has, or None if it is unset."""
        call = self.settings.get(kind)
        return call.name if call else None


@dataclass
class ImportedBlock:
    """A rule block under construction, with its `rules` and operator `settings`."""

    name: str = ""
    rules: list[Rule] = field(default_factory=list)
    settings: SettingCalls = field(default_factory=dict)
    is_enabled: bool = True
    span: Span | None = None


@dataclass
class ImportedSystem:
    """The `header`, `variables`, `blocks` and `comments` that an importer has read from `source`."""

    source: Source
    header: SystemHeader | None = None
    variables: dict[str, ImportedVariable] = field(default_factory=dict)
    blocks: list[ImportedBlock] = field(default_factory=list)
    comments: list[Span] = field(default_factory=list)

    def declare(self, variable: Variable) -> ImportedVariable:
        """Add `variable` and return its mutable record. A duplicate name raises an error."""
        if previous := self.variables.get(variable.name):
            message = f"there is already a variable `{variable.name}`, on line {previous.variable.span.line}"
            raise make_error(
                "duplicate-variable", message, variable.find_token_span(variable.name), "rename or remove one"
            )
        imported = self.variables[variable.name] = ImportedVariable(variable)
        return imported

    @property
    def inputs(self) -> list[ImportedVariable]:
        return [imported for imported in self.variables.values() if imported.variable.role == "input"]

    @property
    def concluded_variables(self) -> list[ImportedVariable]:
        return [imported for imported in self.variables.values() if imported.variable.is_concluded]

    @property
    def rules(self) -> Iterator[Rule]:
        return (rule for block in self.blocks for rule in block.rules)

    def group_conclusions(self) -> dict[str, list[Clause]]:
        """Return the conclusions of all rules, for each variable that rules can conclude."""
        conclusions: dict[str, list[Clause]] = {imported.name: [] for imported in self.concluded_variables}
        for rule in self.rules:
            for conclusion in get_clause_conclusions(rule):
                conclusions.get(conclusion.variable, []).append(conclusion)
        return conclusions

    def update_concluded_terms(self) -> None:
        """Recompute `concluded_term_names` of each variable that rules can conclude."""
        for name, conclusions in self.group_conclusions().items():
            self.variables[name].concluded_term_names = {
                normalise_name(conclusion.term) for conclusion in conclusions
            }

    def rewrite_rules(self, transform: Callable[[Rule], list[Rule]]) -> None:
        """Replace each rule with the rules that `transform` returns for it."""
        for block in self.blocks:
            block.rules = [new_rule for rule in block.rules for new_rule in transform(rule)]

    def replace_clauses(self, transform: Callable[[Clause], Clause]) -> None:
        """Replace each clause of each rule with `transform(clause)`."""
        self.rewrite_rules(lambda rule: [transform_nodes(rule, Clause, transform)])

    def merge_equal_values(self, outputs: list[ImportedVariable] | None = None) -> None:
        """Make rules name the first of equal terms of `outputs` (default: all), to aggregate by value."""
        names_by_value: dict[object, str] = {}
        canonical_names = {
            (output.name, term.name): names_by_value.setdefault(
                (output.name, term.shape, term.formula), term.name
            )
            for output in outputs or self.concluded_variables
            if output.has_value_terms and output.get_setting_name("aggregation") not in (None, "sum")
            for term in output.terms
        }
        if len(names_by_value) < len(canonical_names):
            self.replace_clauses(
                lambda c: c.copy_with(term=canonical_names.get((c.variable, c.term), c.term))
            )

    def _convert_zero_width_terms(self) -> None:
        """Convert outputs that conclude only zero-width terms to singletons, which have other defaults."""
        self.update_concluded_terms()
        for name, conclusions in self.group_conclusions().items():
            output = self.variables[name]
            sets = [
                term
                for term in output.terms
                if normalise_name(term.name) in output.concluded_term_names and not is_value_term(term)
            ]
            positions = {term.name: _find_point(term, output.variable) for term in sets}
            if sets and None not in positions.values() and not any(c.modifiers for c in conclusions):
                output.terms = [term.convert_to_singleton(positions.get(term.name)) for term in output.terms]
                self.merge_equal_values([output])

    def build_rule_base(self) -> RuleBase:
        """Return the collected statements, with their comments, as an unresolved rule base."""
        self._convert_zero_width_terms()
        blocks = [block for block in self.blocks if block.rules] or self.blocks[:1]
        blocks_by_name = dict(
            zip(make_names_unique([block.name for block in blocks], "rules"), blocks, strict=True)
        )
        statements: list[Statement] = [self.header] if self.header else []
        statements += self._build_use_statements(blocks_by_name)
        statements += [
            imported.variable.copy_with(terms=tuple(imported.terms)) for imported in self.variables.values()
        ]
        for name, block in blocks_by_name.items():
            statements += [BlockHeader(name=name, span=block.span)] * (len(blocks_by_name) > 1) + block.rules
        base = attach_comments(statements, self.comments)
        return base.copy_with(span=Span(self.source, 0, len(self.source.text)))

    def _build_use_statements(self, blocks: Mapping[str, ImportedBlock]) -> Iterator[UseStatement]:
        """Yield the non-default settings, with one unscoped setting where all scopes agree."""
        global_settings: list[UseSetting] = []
        scoped_settings: dict[tuple[str, str], list[UseSetting]] = {}
        for kind, scope_kind in _SETTING_SCOPES.items():
            calls = dict(self._iter_scoped_settings(kind, blocks))
            non_default_calls = {
                scope: call for scope, (call, default_name) in calls.items() if call.name != default_name
            }
            if non_default_calls and len({call.name for call, _ in calls.values()}) == 1:
                global_settings.append(UseSetting(kind=kind, call=next(iter(non_default_calls.values()))))
            else:
                for scope, call in non_default_calls.items():
                    scoped_settings.setdefault((scope_kind, scope), []).append(
                        UseSetting(kind=kind, call=call)
                    )
        if global_settings:
            yield UseStatement(settings=tuple(global_settings))
        yield from (
            UseStatement(settings=tuple(settings), scope=scope)
            for (_, scope), settings in scoped_settings.items()
        )

    def _iter_scoped_settings(
        self, kind: str, blocks: Mapping[str, ImportedBlock]
    ) -> Iterator[tuple[str, tuple[OperatorCall, str]]]:
        """Yield (scope, (call, default name)) for each scope to which the setting `kind` applies."""
        scope = _SETTING_SCOPES[kind]
        if scope == "block":
            default_name = ResolvedRuleBase.get_default_setting(kind)
            for name, block in blocks.items():
                yield name, (block.settings.get(kind) or OperatorCall(name=default_name), default_name)
            return
        for imported in self.concluded_variables if scope == "output" else self.variables.values():
            if scope == "output" or kind in imported.settings:
                consequent_kind = "values" if imported.has_value_terms else "sets"
                default_name = ResolvedRuleBase.get_default_setting(kind, consequent_kind)
                yield (
                    imported.name,
                    (imported.settings.get(kind) or OperatorCall(name=default_name), default_name),
                )


def _find_point(term: Term, variable: Variable) -> float | None:
    """Return the position of `term` if it has zero width, and otherwise None."""
    shape = build_shape(term)
    return shape.find_point(variable.range) if shape else None


def build_shape(term: Term) -> TermShape | None:
    """Return the membership function of `term`, or None if it is a formula or has invalid parameters."""
    if term.shape is None:
        return None
    try:
        shape = TermShape.from_term(term)
        shape.get_corners()
        return shape
    except FuzzyDSLError, ArithmeticError:  # `resolve` reports invalid parameters, with all other errors.
        return None


def is_value_term(term: Term) -> bool:
    """Return whether `term` is a formula or a singleton, rather than a fuzzy set."""
    return term.shape is None or term.shape.name == "singleton"


def get_clause_conclusions(rule: Rule) -> list[Clause]:
    """Return the conclusions of `rule` that name a term."""
    return [conclusion for conclusion in rule.conclusions if isinstance(conclusion, Clause)]
