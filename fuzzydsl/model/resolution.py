"""Semantic analysis: validate the statements of a rule base, and bind each name to its declaration."""

from collections.abc import Callable, Iterable, Set

from fuzzydsl.diagnostics import Diagnostic, FuzzyDSLError, Span, make_error
from fuzzydsl.model.consistency import check_consistency
from fuzzydsl.model.curves import validate_curve
from fuzzydsl.model.declarations import resolve_declaration, resolve_value
from fuzzydsl.model.formulas import (
    CURVE_FUNCTION,
    HISTORY_FUNCTIONS,
    Formula,
    FunctionCall,
    NumberLiteral,
    VariableReference,
    get_operands,
    replace_operands,
)
from fuzzydsl.model.nodes import OperatorCall, SyntaxNode, are_identical
from fuzzydsl.model.rulebase import RuleBase, Statement
from fuzzydsl.model.rules import (
    MISSING,
    NOT,
    And,
    Clause,
    Conclusion,
    Condition,
    Not,
    Rule,
    get_modifier_name,
)
from fuzzydsl.model.settings import SETTING_KINDS, resolve_operator_call, resolve_setting
from fuzzydsl.model.statements import (
    BlockHeader,
    ExpectStatement,
    NamedValue,
    OutputAssertion,
    SystemHeader,
    UseSetting,
    UseStatement,
)
from fuzzydsl.model.structure import ResolvedRuleBase
from fuzzydsl.model.variables import Term, Variable
from fuzzydsl.model.zero_width import convert_zero_width_terms
from fuzzydsl.names import NameIndex, format_count, format_label, normalise_name
from fuzzydsl.plugins.registry import Registry

MAX_NESTING_DEPTH = 100
MAX_LAG = 100_000
MAX_TOTAL_LAG = 10_000_000
MAX_ERROR_COUNT = 200
#: An instruction of the engine has two operands.
MAX_ARITY = 2


def resolve(
    base: RuleBase,
    registry: Registry,
    parse_errors: Iterable[Diagnostic] = (),
    unparsed_names: Set[str] = frozenset(),
) -> ResolvedRuleBase:
    """Return `base` resolved against `registry`, with each name spelled as it was declared.

    One `FuzzyDSLError` reports all errors, including `parse_errors`. `unparsed_names` holds the normalised
    names of declarations that failed to parse; references to them are not reported.
    """
    resolver = _NameResolver(base, registry, unparsed_names)
    statements = [resolver.resolve_statement(statement) for statement in resolver.statements]
    errors = [*parse_errors, *resolver.errors]
    if not unparsed_names and not resolver.has_invalid_declaration:
        valid_base = base.copy_with(
            statements=tuple(statement for statement in statements if statement is not None)
        )
        structure = convert_zero_width_terms(ResolvedRuleBase(valid_base, registry))
        errors += check_consistency(structure, is_complete=not errors)
    if errors:
        raise FuzzyDSLError(
            *sorted(errors, key=lambda diagnostic: diagnostic.span.start if diagnostic.span else 0)
        )
    return structure


class _SuppressedError(Exception):
    """A failure that needs no diagnostic: its cause is reported already, or the error limit is reached."""


class _NameResolver:
    def __init__(self, base: RuleBase, registry: Registry, unparsed_names: Set[str]) -> None:
        self.registry, self.unparsed_names = registry, unparsed_names
        self.errors: list[Diagnostic] = []
        self.statements = [
            resolve_declaration(s, registry, self.errors) if isinstance(s, Variable) else s
            for s in base.statements
        ]
        self.variables: dict[str, Variable] = {}
        for statement in self.statements:
            if isinstance(statement, Variable):
                self.variables.setdefault(statement.name, statement)
        self.has_invalid_declaration = bool(self.errors)
        self.variable_names = NameIndex(self.variables)
        self.term_names = {
            v.name: NameIndex(v.labels or (t.name for t in v.terms)) for v in self.variables.values()
        }
        self.concluded_names = NameIndex(v.name for v in self.variables.values() if v.is_concluded)
        self.block_names = NameIndex(
            statement.name for statement in self.statements if isinstance(statement, BlockHeader)
        )
        self.first_definitions: dict[tuple[str | None, ...], SyntaxNode] = {}
        self.history_calls: set[FunctionCall] = set()
        self.failure_count = self.total_lag = 0

    def resolve_statement(self, statement: Statement) -> Statement | None:
        """Return the resolved `statement`, or None if it has an error."""
        if len(self.errors) > MAX_ERROR_COUNT:
            self.has_invalid_declaration = True
            return None
        previous_failure_count = self.failure_count
        resolved = self.try_resolve(self._dispatch_statement, statement)
        if self.failure_count == previous_failure_count:
            return resolved
        self.has_invalid_declaration |= isinstance(statement, Variable | UseStatement | BlockHeader)
        return None

    def try_resolve[N: SyntaxNode](self, resolve: Callable[..., N], node: N, *arguments: object) -> N:
        """Return `resolve(node, *arguments)`. On an error, record it and return `node` unchanged."""
        try:
            if len(self.errors) > MAX_ERROR_COUNT:
                raise _SuppressedError
            return resolve(node, *arguments)
        except FuzzyDSLError as error:
            self.errors += error.diagnostics
        except _SuppressedError:
            pass
        self.failure_count += 1
        return node

    def _dispatch_statement(self, statement: Statement) -> Statement:
        match statement:
            case Rule():
                return self._resolve_rule(statement)
            case Variable():
                self._register_unique_name(statement, "variable", statement.name)
                formula = statement.formula and self.try_resolve(self._resolve_formula, statement.formula)
                return statement.copy_with(
                    formula=formula, terms=tuple(map(self._resolve_term, statement.terms))
                )
            case UseStatement():
                return self._resolve_use(statement)
            case ExpectStatement():
                inputs = tuple(
                    self.try_resolve(self._resolve_input_value, entry) for entry in statement.inputs
                )
                return statement.copy_with(
                    inputs=inputs,
                    assertions=tuple(
                        self.try_resolve(self._resolve_assertion, c) for c in statement.assertions
                    ),
                )
            case BlockHeader():
                self._register_unique_name(statement, "block", statement.name)
            case SystemHeader():
                self._register_unique_name(statement, "statement", "SYSTEM")
        return statement

    def _register_unique_name(self, node: SyntaxNode, kind: str, name: str, scope: str | None = None) -> None:
        first_definition = self.first_definitions.setdefault((kind, name, scope), node)
        if first_definition is not node:
            location = f", on line {first_definition.span.line}" if first_definition.span else ""
            message = f"there is already a {kind} `{name}`{location}"
            raise make_error(
                f"duplicate-{kind}", message, node.find_token_span(name), "keep only one, or rename it"
            )

    def _lookup_variable(self, name: str, node: SyntaxNode) -> Variable:
        declared_name = self.variable_names.find(name)
        if declared_name is None:
            if normalise_name(name) in self.unparsed_names:
                raise _SuppressedError
            help_text = (
                self.variable_names.suggest(name) or f"declare it: `INPUT {name} [low, high] TERMS ...`"
            )
            raise make_error(
                "unknown-variable", f"there is no variable `{name}`", node.find_token_span(name), help_text
            )
        return self.variables[declared_name]

    def _lookup_term_name(self, variable: Variable, name: str, node: SyntaxNode) -> str:
        """Return the declared spelling of the term or label `name` of `variable`."""
        term_names, kind = self.term_names[variable.name], "label" if variable.labels else "term"
        declared_name = term_names.find(name)
        if declared_name is None:
            if normalise_name(variable.name) in self.unparsed_names:
                raise _SuppressedError
            help_text = (
                term_names.suggest(name) or f"define it below `{variable.name}`: `{name} = shape(...)`"
            )
            if name.isdecimal() and variable.role == "input" and not variable.labels:
                help_text += f"; if its numbers are categories, declare it with `ONE OF {name}, ...`"
            raise make_error(
                f"unknown-{kind}",
                f"`{variable.name}` has no {kind} `{name}`",
                node.find_token_span(name, last=True),
                help_text,
            )
        return declared_name

    def _resolve_term(self, term: Term) -> Term:
        return (
            term.copy_with(formula=self.try_resolve(self._resolve_formula, term.formula))
            if term.formula
            else term
        )

    def _resolve_rule(self, rule: Rule) -> Rule:
        condition = rule.condition and self.try_resolve(self._resolve_condition, rule.condition, 0, True)
        conclusions = tuple(
            self.try_resolve(self._resolve_conclusion, conclusion) for conclusion in rule.conclusions
        )
        if not 0 <= rule.weight <= 1:
            span = rule.find_token_span(format_label(rule.weight), last=True)
            raise make_error(
                "bad-weight", f"a rule's weight cannot be {rule.weight:g}", span, "write one from 0 to 1"
            )
        if rule.label is not None:
            self._register_unique_name(rule, "rule", rule.label)
        if condition is rule.condition and are_identical(conclusions, rule.conclusions):
            return rule
        return rule.copy_with(condition=condition, conclusions=conclusions)

    def _resolve_condition(self, condition: Condition, depth: int, is_relaxable: bool) -> Condition:
        if isinstance(condition, Clause):
            if condition.relaxed is not None:
                _check_relaxed(condition, condition.relaxed, is_relaxable)
            return self._resolve_clause(condition, is_condition=True)
        _check_depth(depth, condition.span)
        if isinstance(condition, Not):
            return condition.copy_with(operand=self._resolve_condition(condition.operand, depth + 1, False))
        is_relaxable = depth == 0 and isinstance(condition, And)
        operands = tuple(
            self.try_resolve(self._resolve_condition, operand, depth + 1, is_relaxable)
            for operand in condition.operands
        )
        return (
            condition
            if are_identical(operands, condition.operands)
            else condition.copy_with(operands=operands)
        )

    def _resolve_clause(self, clause: Clause, *, is_condition: bool = False) -> Clause:
        variable = self._lookup_variable(clause.variable, clause)
        if is_condition and [str(word).upper() for word in clause.modifiers[-2:]] == ["ONE", "OF"]:
            clause = clause.copy_with(modifiers=clause.modifiers[:-2])  # A list of one term is that term.
        modifiers = clause.modifiers and tuple(
            self._resolve_modifier(modifier, clause) for modifier in clause.modifiers
        )
        if is_condition and clause.term.upper() == MISSING and not self._is_declared(variable, clause.term):
            _check_missing_test(clause, variable)
            term = MISSING
        else:
            term = self._lookup_term_name(variable, clause.term, clause)
        if variable.name == clause.variable and term == clause.term and modifiers == clause.modifiers:
            return clause
        return clause.copy_with(variable=variable.name, term=term, modifiers=modifiers)

    def _is_declared(self, variable: Variable, name: str) -> bool:
        """Return whether a term or label of `variable` matches `name`, even if the match is ambiguous."""
        declared_names = variable.labels or [term.name for term in variable.terms]
        return normalise_name(name) in map(normalise_name, declared_names)

    def _resolve_modifier(self, modifier: str | OperatorCall, clause: Clause) -> str | OperatorCall:
        if modifier == NOT:
            return NOT
        hedge_name = get_modifier_name(modifier)
        hedge = self.registry.find("hedge", hedge_name)
        if hedge is None:
            help_text = self.registry.suggest("hedge", hedge_name) or ""
            if not help_text.startswith("did you"):
                help_text += "; declare a term of several words in double quotes"
            raise make_error(
                "unknown-hedge",
                f"there is no hedge `{hedge_name}`",
                clause.find_token_span(hedge_name, last=True),
                help_text,
            )
        if isinstance(modifier, str):
            if all(parameter.default is not parameter.empty for parameter in hedge.parameters):
                return hedge.name
            modifier = OperatorCall(name=hedge_name, span=clause.find_token_span(hedge_name, last=True))
        call = resolve_operator_call(modifier, "hedge", self.registry)
        return call if call.parameters or call.options else call.name

    def _resolve_conclusion(self, conclusion: Conclusion) -> Conclusion:
        variable = self._lookup_variable(conclusion.variable, conclusion)
        name, span = variable.name, conclusion.span
        if not variable.is_concluded:
            reason = "is an input" if variable.role == "input" else "has a formula"
            message = f"`{name}` {reason}, so a rule cannot conclude it"
            raise make_error(
                "not-an-output",
                message,
                conclusion.find_token_span(name),
                "conclude an `OUTPUT`, or a `LET` with no formula",
            )
        if isinstance(conclusion, Clause):
            if conclusion.points is not None and not variable.labels:
                message = f"`POINTS` are for labels, and `{name}` is a number"
                help_text = f"write `{name} += {conclusion.points:g}`, or declare `{name}` with `ONE OF`"
                raise make_error("bad-conclusion", message, conclusion.find_token_span("POINTS"), help_text)
            return self._resolve_clause(conclusion)
        if variable.labels:
            help_text = f"write `{name} IS ...{' POINTS ...' * (conclusion.operator != '=')}`"
            raise make_error("bad-conclusion", f"`{name}` takes labels, not numbers", span, help_text)
        referenced_name = (
            conclusion.formula.name if isinstance(conclusion.formula, VariableReference) else None
        )
        if (
            referenced_name
            and self.variable_names.find(referenced_name) is None
            and self.term_names[name].find(referenced_name)
        ):
            raise make_error(
                "bad-conclusion",
                f"`{referenced_name}` is a term, not a number",
                span,
                f"write `{name} IS {referenced_name}`",
            )
        formula = self._resolve_formula(conclusion.formula)
        if formula is conclusion.formula and name == conclusion.variable:
            return conclusion
        return conclusion.copy_with(variable=name, formula=formula)

    def _resolve_formula(self, formula: Formula, depth: int = 0) -> Formula:
        _check_depth(depth, formula.span)
        if isinstance(formula, VariableReference):
            variable = self._lookup_variable(formula.name, formula)
            if variable.labels:
                message = f"`{variable.name}` has labels, so a formula cannot use it"
                raise make_error(
                    "not-a-number", message, formula.span, f"test it in a condition: `{variable.name} IS ...`"
                )
            return formula if variable.name == formula.name else formula.copy_with(name=variable.name)
        operands = tuple(
            self.try_resolve(self._resolve_formula, operand, depth + 1) for operand in get_operands(formula)
        )
        formula = replace_operands(formula, operands)
        return self._resolve_call(formula) if isinstance(formula, FunctionCall) else formula

    def _resolve_call(self, call: FunctionCall) -> FunctionCall:
        functions = self.registry["function"]
        names = NameIndex(dict.fromkeys([*HISTORY_FUNCTIONS, CURVE_FUNCTION, *functions]))
        name, argument_count = names.find(call.function), len(call.operands)
        if name is None:
            message = f"there is no function `{call.function}`"
            raise make_error(
                "unknown-function", message, call.find_token_span(call.function), names.suggest(call.function)
            )
        if name in HISTORY_FUNCTIONS:
            self._add_history_call(call, _get_lag_length(call, name))
        elif name == CURVE_FUNCTION and (name not in functions or argument_count > MAX_ARITY):
            validate_curve(call)
        elif (arity := len(functions[name].parameters)) > MAX_ARITY:
            message = f"`{name}` takes {arity} arguments, and a function may take at most {MAX_ARITY}"
            help_text = "split it into functions of one or two arguments"
            raise make_error("bad-parameters", message, call.find_token_span(call.function), help_text)
        elif arity != argument_count and not (functions[name].facts.folds and argument_count > 2):
            usage = f"write `{name}({', '.join(functions[name].describe_parameters())})`"
            raise make_error(
                "bad-parameters",
                f"`{name}` takes {format_count(arity, 'argument')}, not {argument_count}",
                call.span,
                usage,
            )
        return call.copy_with(function=name)

    def _add_history_call(self, call: FunctionCall, lag_length: int) -> None:
        """Add `lag_length` to `total_lag`, once for equal calls because they share a buffer."""
        if call not in self.history_calls:
            self.history_calls.add(call)
            self.total_lag += lag_length
            if self.total_lag - lag_length <= MAX_TOTAL_LAG < self.total_lag:
                message = f"with this call, the total lag exceeds the limit of {MAX_TOTAL_LAG:,} rows"
                raise make_error("too-large", message, call.span, "use fewer or shorter lags")

    def _resolve_use(self, use: UseStatement) -> UseStatement:
        settings = tuple(
            self.try_resolve(resolve_setting, setting, self.registry) for setting in use.settings
        )
        scope = None
        for setting in settings:
            if setting.kind in SETTING_KINDS:
                scope = None if use.scope is None else self._resolve_scope(use, use.scope, setting)
                self._register_unique_name(setting, "setting", setting.kind, scope)
        return use.copy_with(settings=settings, scope=scope)

    def _resolve_scope(self, use: UseStatement, name: str, setting: UseSetting) -> str:
        scope_kind = SETTING_KINDS[setting.kind].scope
        if scope_kind == "system":
            message = f"`{setting.kind}` applies to the whole system, so it cannot be set `FOR {name}`"
            raise make_error(
                "unknown-scope",
                message,
                use.find_token_span(name, last=True),
                "give it a `USE` without `FOR`",
            )
        names = {"block": self.block_names, "variable": self.variable_names}.get(
            scope_kind, self.concluded_names
        )
        declared_name = names.find(name)
        if declared_name is None:
            if normalise_name(name) in self.unparsed_names:
                raise _SuppressedError
            message = f"`{setting.kind}` is set for each {scope_kind}, and there is no {scope_kind} `{name}`"
            help_text = names.suggest(name) or f"start one with `BLOCK {name}`, or remove `FOR`"
            raise make_error("unknown-scope", message, use.find_token_span(name, last=True), help_text)
        return declared_name

    def _resolve_input_value(self, entry: NamedValue) -> NamedValue:
        variable = self._lookup_variable(entry.name, entry)
        if variable.role != "input":
            raise make_error(
                "not-an-input", f"`{variable.name}` is not an input", entry.span, "move it after `GIVES`"
            )
        return entry.copy_with(name=variable.name, value=resolve_value(variable, entry.value, entry))

    def _resolve_assertion(self, assertion: OutputAssertion) -> OutputAssertion:
        variable = self._lookup_variable(assertion.variable, assertion)
        if variable.role == "input":
            raise make_error(
                "not-an-output", f"`{variable.name}` is an input", assertion.span, "move it before `GIVES`"
            )
        if assertion.comparison == "IS":
            return assertion.copy_with(
                variable=variable.name,
                value=self._lookup_term_name(variable, format_label(assertion.value), assertion),
            )
        if variable.labels and assertion.comparison != "=":
            raise make_error(
                "not-a-number",
                f"`{variable.name}` has labels",
                assertion.span,
                f"write `{variable.name} IS ...`",
            )
        return assertion.copy_with(
            variable=variable.name, value=resolve_value(variable, assertion.value, assertion)
        )


def _check_depth(depth: int, span: Span | None) -> None:
    if depth > MAX_NESTING_DEPTH:
        message = f"this is nested more than {MAX_NESTING_DEPTH} levels deep"
        raise make_error("too-deep", message, span, "name the subexpressions with `LET`")


def _check_missing_test(clause: Clause, variable: Variable) -> None:
    if variable.is_concluded:
        message = f"`IS MISSING` tests an input or a formula, and rules conclude `{variable.name}`"
        help_text = f"test the inputs of its rules, or give `{variable.name}` a `DEFAULT`"
        raise make_error("bad-condition", message, clause.find_token_span(MISSING, last=True), help_text)


def _check_relaxed(clause: Clause, weight: float, is_allowed: bool) -> None:
    span = clause.find_token_span("RELAXED", last=True)
    if not is_allowed:
        message = "`RELAXED` is not allowed inside `OR`, `NOT` or inner parentheses"
        raise make_error("misplaced-relaxed", message, span, "use it only among the rule's top-level ANDs")
    if not 0 <= weight <= 1:
        raise make_error("bad-weight", f"`RELAXED` cannot be {weight:g}", span, "write a number from 0 to 1")


def _get_lag_length(call: FunctionCall, name: str) -> int:
    lag_operand = call.operands[1] if len(call.operands) == 2 else NumberLiteral(value=1)
    lag_length = lag_operand.value if isinstance(lag_operand, NumberLiteral) else 0.0
    if len(call.operands) not in (1, 2) or not (lag_length.is_integer() and 1 <= lag_length <= MAX_LAG):
        message = f"`{name}` takes a value, and an integer row count from 1 to {MAX_LAG:,}"
        raise make_error("bad-parameters", message, call.span, f"write something like `{name}(x, 1)`")
    return int(lag_length)
