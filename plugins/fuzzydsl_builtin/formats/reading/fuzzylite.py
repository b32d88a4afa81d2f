"""Translate fuzzylite's semantics into the rule language, for all formats that fuzzylite reads."""

from functools import partial

from fuzzydsl.plugin_api import (
    NOT,
    And,
    Assignment,
    Clause,
    Condition,
    FormatReport,
    Formula,
    Not,
    NumberLiteral,
    OperatorCall,
    Rule,
    Term,
    Variable,
    VariableReference,
    iter_clauses,
    make_error,
    transform_nodes,
)
from fuzzydsl_builtin.formats.name_tables import FUZZYLITE_HEDGES, TSUKAMOTO_DEFUZZIFIERS
from fuzzydsl_builtin.formats.naming import NameAllocator
from fuzzydsl_builtin.formats.reading.arithmetic import make_call
from fuzzydsl_builtin.formats.reading.engine_differences import warn_fuzzylite_differences
from fuzzydsl_builtin.formats.reading.imported_system import (
    ImportedBlock,
    ImportedSystem,
    ImportedVariable,
    get_clause_conclusions,
    is_value_term,
)
from fuzzydsl_builtin.formats.reading.syntax import MAX_NESTING_DEPTH
from fuzzydsl_builtin.formats.reading.weights import normalise_weights

#: The hedge whose degree is always 1. It takes the position of a term.
ANY_HEDGE = "any"
#: The only term of each private variable that represents a degree.
DEGREE_TERM = "met"


def apply_fuzzylite_semantics(system: ImportedSystem, report: FormatReport) -> None:
    """Rewrite `system` in place to evaluate as in fuzzylite, with diagnostics in `report`."""
    report.raise_errors()
    _FuzzyliteTranslator(system, report).translate()


class _FuzzyliteTranslator:
    def __init__(self, system: ImportedSystem, report: FormatReport) -> None:
        self.system, self.report, self.allocator = system, report, NameAllocator(system.variables)
        #: For each input's term that is a formula, the private variable that computes its degree.
        self.degree_variables: dict[tuple[str, str], str] = {}

    def translate(self) -> None:
        system = self.system
        for imported in system.variables.values():
            if imported.is_range_locked and imported.half_open_range_span:
                message = "a locked range with only one finite bound is not supported"
                self.report.refuse(
                    "unsupported", message, imported.half_open_range_span, "give it two finite bounds"
                )
        self._remove_disabled()
        self._resolve_formulas()
        for imported in system.inputs:
            imported.set_setting("outside", "nearest" if imported.is_range_locked else "extend")
            self._declare_degree_variables(imported)
        system.rewrite_rules(self._translate_rule)
        self._configure_chaining()
        system.update_concluded_terms()
        conclusions = system.group_conclusions()
        for imported in system.concluded_variables:
            with self.report.collect_errors():
                self._configure_defuzzifier(imported, conclusions[imported.name])
        warn_fuzzylite_differences(system, self.report)
        self.report.raise_errors()
        normalise_weights(system, self.allocator, self.report)
        self._clamp_locked_outputs()

    def _remove_disabled(self) -> None:
        disabled_names = {name for name, imported in self.system.variables.items() if not imported.is_enabled}
        for block in self.system.blocks:
            if not block.is_enabled:
                self.report.note("disabled", "the rules of a disabled block are omitted", block.span)
                block.rules = []

        def filter_rule(rule: Rule) -> list[Rule]:
            for clause in iter_clauses(rule.condition):
                if clause.variable in disabled_names:
                    message = f"`{clause.variable}` is disabled, but a rule tests it"
                    self.report.refuse("unsupported", message, clause.span, "enable it, or change the rule")
            conclusions = tuple(
                conclusion for conclusion in rule.conclusions if conclusion.variable not in disabled_names
            )
            return [rule.copy_with(conclusions=conclusions)] if conclusions else []

        if disabled_names:
            self.system.rewrite_rules(filter_rule)
            for name in disabled_names:
                self.system.variables[name].update(default=None, holds_previous=False)

    def _resolve_formulas(self) -> None:
        computed_names = {imported.name for imported in self.system.inputs}
        for imported in [*self.system.inputs, *self.system.concluded_variables]:
            for i, term in enumerate(imported.terms):
                if term.formula:
                    with self.report.collect_errors():
                        formula = transform_nodes(
                            term.formula,
                            VariableReference,
                            partial(self._resolve_reference, imported, computed_names),
                        )
                        imported.terms[i] = term.copy_with(formula=formula)
            computed_names.add(imported.name)

    def _resolve_reference(
        self, owner: ImportedVariable, computed_names: set[str], reference: VariableReference
    ) -> Formula:
        """Return the formula that `reference` denotes in a term of `owner`, after `computed_names`."""
        referenced = self.system.variables.get(reference.name)
        if referenced is None and reference.name == "x":
            if owner.variable.is_concluded:
                message = "in an output's `Function`, `x` is not supported"
                raise make_error(
                    "unsupported", message, reference.span, "use a built-in shape, or name an input"
                )
            referenced, reference = owner, reference.copy_with(name=owner.name)
        if referenced and referenced.name not in computed_names:
            message = f"fuzzylite has not yet computed `{referenced.name}` when it needs this formula"
            raise make_error(
                "unsupported", message, reference.span, "let a formula read only earlier outputs"
            )
        if (
            referenced
            and referenced.is_range_locked
            and referenced.variable.range
            and not referenced.variable.is_concluded
        ):
            return _make_clamp_formula(reference, *referenced.variable.range)
        return reference

    def _declare_degree_variables(self, imported: ImportedVariable) -> None:
        for term in imported.terms:
            if term.formula:
                name = self.degree_variables[imported.name, term.name] = self.allocator.allocate(
                    f"{imported.name}_{term.name}"
                )
                degree = self.system.declare(
                    Variable(role="let", name=name, formula=term.formula, span=term.span)
                )
                degree.terms.append(
                    Term(name=DEGREE_TERM, shape=OperatorCall(name="ramp", parameters=(0, 1)))
                )
        imported.terms = [term for term in imported.terms if not term.formula]

    def _translate_rule(self, rule: Rule) -> list[Rule]:
        """Return the equivalent rules of `rule`.

        A hedge in a conclusion modifies the firing strength, also for the conclusions after it.
        """
        condition = self._translate_condition(rule.condition) if rule.condition else True
        if condition is False:
            self.report.note("idle-rule", "rules that `not any` prevents from firing are omitted", rule.span)
            return []
        rule = rule.copy_with(condition=None if condition is True else condition)
        if not any(conclusion.modifiers for conclusion in get_clause_conclusions(rule)):
            return [rule]
        strength = self.system.declare(
            Variable(role="let", name=self.allocator.allocate("strength"), span=rule.span)
        )
        strength.terms.append(Term(name=DEGREE_TERM, shape=OperatorCall(name="singleton", parameters=(1,))))
        degree_clause = Clause(variable=strength.name, term=DEGREE_TERM, span=rule.span)
        rules = [rule.copy_with(conclusions=(degree_clause,))]
        for conclusion in get_clause_conclusions(rule):
            degree_clause = degree_clause.copy_with(
                modifiers=(*_translate_hedges(conclusion), *degree_clause.modifiers)
            )
            if len(degree_clause.modifiers) > MAX_NESTING_DEPTH:
                raise make_error(
                    "too-deep", f"this rule has more than {MAX_NESTING_DEPTH} hedges", rule.span, "split it"
                )
            rules.append(
                Rule(
                    condition=degree_clause, conclusions=(conclusion.copy_with(modifiers=()),), span=rule.span
                )
            )
        return rules

    def _translate_condition(self, condition: Condition) -> Condition | bool:
        """Translate `condition`. A bool is the constant degree 1 or 0, which results from `any`."""
        if isinstance(condition, Clause):
            return self._translate_clause(condition)
        if isinstance(condition, Not):
            operand = self._translate_condition(condition.operand)
            return not operand if isinstance(operand, bool) else condition.copy_with(operand=operand)
        operands = [self._translate_condition(operand) for operand in condition.operands]
        identity = isinstance(condition, And)
        if any(translated is (not identity) for translated in operands):
            return not identity
        remaining = tuple(translated for translated in operands if not isinstance(translated, bool))
        if len(remaining) > 1:
            return condition.copy_with(operands=remaining)
        return remaining[0] if remaining else identity

    def _translate_clause(self, clause: Clause) -> Clause | bool:
        imported = self.system.variables.get(clause.variable)
        if imported and clause.term == ANY_HEDGE and all(term.name != ANY_HEDGE for term in imported.terms):
            return clause.modifiers.count(NOT) % 2 == 0  # The other hedges preserve 0 and 1.
        if name := self.degree_variables.get((clause.variable, clause.term)):
            clause = clause.copy_with(variable=name, term=DEGREE_TERM)
        return clause.copy_with(modifiers=_translate_hedges(clause)) if clause.modifiers else clause

    def _configure_chaining(self) -> None:
        """Select activation chaining: a condition on an output reads what earlier rules have concluded."""
        outputs = {imported.name: imported for imported in self.system.concluded_variables}
        condition_clauses: dict[tuple[str, str], Clause] = {}
        for rule in self.system.rules:
            for clause in iter_clauses(rule.condition):
                if clause.variable in outputs:
                    outputs[clause.variable].set_setting("chaining", "activation")
                    condition_clauses.setdefault((clause.variable, clause.term), clause)
            for conclusion in get_clause_conclusions(rule):
                if premature_clause := condition_clauses.pop((conclusion.variable, conclusion.term), None):
                    message = (
                        f"`{premature_clause.variable}` is tested before "
                        f"line {rule.span.line} has concluded it"
                    )
                    self.report.refuse(
                        "unsupported", message, premature_clause.span, "move this rule below that line"
                    )

    def _configure_defuzzifier(self, output: ImportedVariable, conclusions: list[Clause]) -> None:
        defuzzifier, term_names = (
            output.settings.get("defuzzifier"),
            {conclusion.term for conclusion in conclusions},
        )
        if defuzzifier is None or not conclusions:
            return
        value_terms = [term for term in output.terms if term.name in term_names and is_value_term(term)]
        if defuzzifier.name not in TSUKAMOTO_DEFUZZIFIERS:
            if value_terms:
                message = (
                    "this defuzzifier needs fuzzy sets, "
                    f"and `{value_terms[0].name}` of `{output.name}` is a value"
                )
                help_text = "give this output a weighted defuzzifier; FIS allows only one, so use FLL"
                raise make_error("bad-defuzzifier", message, defuzzifier.span, help_text)
            return
        if not value_terms:
            output.set_setting("defuzzifier", TSUKAMOTO_DEFUZZIFIERS[defuzzifier.name])
        if len(term_names) < len(conclusions) and (
            not value_terms or output.get_setting_name("aggregation") not in (None, "sum")
        ):
            message = "every rule counts, as in fuzzylite 6; pyfuzzylite 8 merges those that name one term"
            help_text = "give each rule its own term for equal results in both"
            self.report.warn("engines-differ", message, defuzzifier.span, help_text)
        if not output.get_setting_name("chaining"):
            output.settings.pop("aggregation", None)

    def _clamp_locked_outputs(self) -> None:
        """Clamp each locked output that could leave its range, through a private variable for its rules."""
        private_names = {}
        for output in self.system.concluded_variables:
            name, bounds, default = output.name, output.variable.range, output.variable.default
            if not output.is_range_locked or bounds is None:
                continue
            if isinstance(default, float):
                output.update(default=min(max(default, bounds[0]), bounds[1]))
            if _is_bounded_by(output, *bounds):
                continue
            private_names[name] = self.allocator.allocate(f"{name}_unlocked")
            self.system.variables[name] = ImportedVariable(
                output.variable.copy_with(default=None, holds_previous=False)
            )
            output.update(name=private_names[name], role="let")
            self.system.variables[output.name] = output
            clamped = Assignment(
                variable=name, formula=_make_clamp_formula(VariableReference(name=output.name), *bounds)
            )
            self.system.blocks = self.system.blocks or [ImportedBlock()]
            self.system.blocks[-1].rules.append(Rule(conclusions=(clamped,), span=output.variable.span))
        if private_names:
            self.system.replace_clauses(
                lambda c: c.copy_with(variable=private_names.get(c.variable, c.variable))
            )


def _translate_hedges(clause: Clause) -> tuple[str, ...]:
    return tuple(FUZZYLITE_HEDGES.get(name.lower(), name) for name in map(str, clause.modifiers))


def _is_bounded_by(output: ImportedVariable, low: float, high: float) -> bool:
    defuzzifier = output.get_setting_name("defuzzifier")
    if (
        defuzzifier not in (*TSUKAMOTO_DEFUZZIFIERS, *TSUKAMOTO_DEFUZZIFIERS.values())
        and not output.has_value_terms
    ):
        return True
    has_bounded_constants = all(
        term.shape and low <= term.shape.parameters[0] <= high for term in output.terms
    )
    return has_bounded_constants and defuzzifier == "weighted_average"


def _make_clamp_formula(value: VariableReference, low: float, high: float) -> Formula:
    return make_call(
        "min", make_call("max", value, NumberLiteral(value=low)), NumberLiteral(value=high), span=value.span
    )
