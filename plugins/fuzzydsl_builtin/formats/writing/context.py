"""A rule base reduced to the other tools' common subset: numeric variables, and rules that name terms."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

from fuzzydsl import FuzzyDSLError
from fuzzydsl.plugin_api import (
    NOT,
    And,
    Assignment,
    Clause,
    Condition,
    FormatReport,
    Formula,
    FunctionCall,
    Not,
    NumberLiteral,
    OperatorCall,
    Or,
    ResolvedRuleBase,
    Rule,
    Span,
    Term,
    UnaryMinus,
    Variable,
    VariableReference,
    format_name_list,
    make_error,
    print_operator_call,
    transform_nodes,
)
from fuzzydsl_builtin.formats.linear import to_linear_form
from fuzzydsl_builtin.formats.name_tables import (
    EQUIVALENT_DEFUZZIFIERS,
    POWER_HEDGES,
    STANDARD_NEGATIONS,
    TSUKAMOTO_DEFUZZIFIERS,
)
from fuzzydsl_builtin.formats.naming import NameAllocator


class ExportRule(NamedTuple):
    """A rule that has a `condition`, and whose `conclusions` all name terms."""

    condition: Condition
    conclusions: tuple[Clause, ...]
    weight: float
    block: str | None
    span: Span | None


class ExportContext:
    """The variables, terms and rules of `structure` for export, with diagnostics in `report`.

    `format_title` names the format in messages. Private variables that rules conclude become outputs.
    `has_range_lock` says that the format can clip an output to its range.
    """

    def __init__(
        self,
        structure: ResolvedRuleBase,
        report: FormatReport,
        format_title: str,
        *,
        has_range_lock: bool = False,
    ) -> None:
        self._has_range_lock = has_range_lock
        self.structure, self.report, self.format_title = structure, report, format_title
        self._check_variables()
        self._check_conditions()
        self._check_negation()
        rules = [transform_nodes(rule, Clause, self._translate_hedges) for rule in structure.rules]
        report.raise_errors()
        self.inputs, self.outputs = list(structure.inputs), self._sort_outputs()
        self.terms = {v.name: list(v.terms) for v in [*self.inputs, *self.outputs]}
        self._term_allocators = {
            name: NameAllocator(term.name for term in terms) for name, terms in self.terms.items()
        }
        self._added_term_names: dict[object, str] = {}
        self.rules = list(map(self._convert_rule, rules, structure.base.rule_blocks, strict=False))
        self.rules += [self._convert_rule(rule, None) for rule in self._make_zero_bases()]
        self._report_omitted_features()

    def make_unsupported_error(
        self, feature: str, span: Span | None, help_text: str | None = None
    ) -> FuzzyDSLError:
        """Return the error that the format cannot express `feature`, with `span` and `help_text`."""
        help_text = help_text or "change the rule base, or keep it as a `.fuzzy` file"
        return make_error("cannot-export", f"{self.format_title} cannot express {feature}", span, help_text)

    def report_unsupported(self, feature: str, span: Span | None, help_text: str | None = None) -> None:
        """Record in the report that the format cannot express `feature`, with `span` and `help_text`."""
        with self.report.collect_errors():
            raise self.make_unsupported_error(feature, span, help_text)

    def translate_operator(self, kind: str, scope: str | None, table: Mapping[str, str]) -> str:
        """Return the key of `table` for the operator `kind` of `scope`, and report an unsupported one."""
        call = self.structure.get_setting(kind, scope)
        operator, parameters = self.structure.get_operator(kind, scope)
        name = self._infer_operator_name(kind, scope, call.name)
        foreign_name = next((keyword for keyword, native_name in table.items() if native_name == name), None)
        if foreign_name is None or parameters != operator.defaults:
            help_text = f"it has {format_name_list(dict.fromkeys(table.values()))}"
            self.report_unsupported(f"the {kind} `{print_operator_call(call)}`", call.span, help_text)
        return foreign_name or ""

    def translate_defuzzifier(self, output: Variable, table: Mapping[str, str]) -> str:
        """Return the key of `table` for the defuzzifier of `output`, or for an equivalent one."""
        call = self.structure.get_setting("defuzzifier", output.name)
        if not self.has_value_terms(output) and call.name not in table.values():
            pairs = EQUIVALENT_DEFUZZIFIERS.get(self.get_sign(output), {})
            equivalent = (pairs | {signed: name for name, signed in pairs.items()}).get(call.name)
            if keyword := next((keyword for keyword, name in table.items() if name == equivalent), None):
                return keyword
        if not self.has_value_terms(output) or call.name in TSUKAMOTO_DEFUZZIFIERS:
            return self.translate_operator("defuzzifier", output.name, table)
        if call.name not in ("centroid", "tsukamoto"):  # On values, these equal the weighted average.
            self.report_unsupported(f"`{call.name}` of values", call.span, "use `weighted_average`")
        return next(keyword for keyword, name in table.items() if name == "weighted_average")

    def get_sign(self, output: Variable) -> int:
        """Return 1 if the sets concluded for `output` are never negative, -1 if never positive, or else 0."""
        low, high = output.range or (-math.inf, math.inf)
        conclusions = {
            (clause.term, clause.modifiers)
            for rule in self.rules
            for clause in rule.conclusions
            if clause.variable == output.name
        }
        if conclusions and low < 0 < high and not any(NOT in modifiers for _, modifiers in conclusions):
            supports = [self.structure.get_shape(output.name, term).get_support() for term, _ in conclusions]
            low, high = min(start for start, _ in supports), max(end for _, end in supports)
        return 1 if low >= 0 else -1 if high <= 0 else 0

    def _infer_operator_name(self, kind: str, scope: str | None, name: str) -> str:
        """Return `name`, or the default for sets if `scope` is an output with sets and no rules.

        Such an output has the default operators for values until a rule concludes it.
        """
        if kind not in ("aggregation", "defuzzifier") or scope is None or self.structure.consequents[scope]:
            return name
        is_default = (
            name == self.structure.get_default_setting(kind, "values") or name in TSUKAMOTO_DEFUZZIFIERS
        )
        if is_default and not self.has_value_terms(self.structure.variables[scope]):
            return self.structure.get_default_setting(kind, "sets")
        return name

    def has_value_terms(self, output: Variable) -> bool:
        """Return whether `output` takes crisp values. If no rule concludes it, its terms decide."""
        if self.structure.consequents[output.name]:
            return self.structure.get_consequent_kind(output.name) == "values"
        return all(map(self.structure.is_value_term, output.terms))

    def has_merged_rules(self, output: Variable) -> bool:
        """Return whether rules that name one value term of `output` are aggregated before weighting."""
        if (
            not self.has_value_terms(output)
            or self.structure.get_keyword_setting("aggregation", output.name) == "sum"
        ):
            return False
        return any(count > 1 for count in Counter(self.iter_concluded_terms(output)).values())

    def check_distinct_values(self, output: Variable) -> None:
        """Report equal concluded terms of `output`, for tools that merge rules by value and not by term."""
        term_names, terms_by_value = set(self.iter_concluded_terms(output)), dict[object, Term]()
        for term in self.terms[output.name]:
            if (
                term.name in term_names
                and (first_term := terms_by_value.setdefault((term.shape, term.formula), term)) is not term
            ):
                self.report_unsupported(
                    f"`{first_term.name}` and `{term.name}` as separate terms of one value",
                    term.span,
                    "keep one",
                )

    def iter_concluded_terms(self, output: Variable) -> Iterator[str]:
        """Yield the term name of each conclusion for `output`."""
        return (c.term for rule in self.rules for c in rule.conclusions if c.variable == output.name)

    def add_term(self, variable: str, term: Term, key: object = None) -> str:
        """Add `term` to `variable` and return its unique name. Terms with an equal `key` are added once."""
        if key is None or (variable, key) not in self._added_term_names:
            name = self._added_term_names[variable, key] = self._term_allocators[variable].allocate(term.name)
            self.terms[variable].append(term.copy_with(name=name))
        return self._added_term_names[variable, key]

    def map_rules[T](self, convert: Callable[[ExportRule], T], rules: Iterable[ExportRule]) -> list[T]:
        """Return `convert(rule)` for each of `rules`. A rule that raises an error is reported and skipped."""
        results = []
        for rule in rules:
            with self.report.collect_errors():
                results.append(convert(rule))
        return results

    def report_unclamped_inputs(self, inputs: Iterable[Variable]) -> None:
        """Add a note for those of `inputs` whose `outside = nearest` the format does not preserve."""
        if names := [
            v.name
            for v in inputs
            if v.range and v.terms and self.structure.get_keyword_setting("outside", v.name) == "nearest"
        ]:
            message = (
                f"outside the range of {format_name_list(names)}, "
                "values are no longer clamped to the nearest bound"
            )
            self.report.note(
                "engines-differ", message, help="`USE outside = extend` gives the same results here"
            )

    def reject_chaining(self) -> None:
        """Report each condition on a variable that rules conclude."""
        for clause in self.structure.iter_condition_clauses():
            if clause.variable in self.structure.consequents:
                self.report_unsupported(
                    f"a condition on the output `{clause.variable}`", clause.span, "FLL can"
                )

    def _check_variables(self) -> None:
        for variable in self.structure.variables.values():
            name = variable.name
            if self.structure.uses_points(name):
                span = self.structure.consequents[name][0].conclusion.find_token_span("POINTS", last=True)
                self.report_unsupported(f"`POINTS`, which `{name}` takes", span)
            elif variable.labels:
                self.report_unsupported(
                    f"`ONE OF`, which `{name}` has",
                    variable.find_token_span("ONE"),
                    "number the labels, and give each a term",
                )
            elif variable.transform:
                self.report_unsupported(
                    f"`AS {variable.transform}`", variable.find_token_span("AS", last=True)
                )
            elif variable.formula:
                self.report_unsupported(
                    f"the formula of `LET {name}`",
                    variable.find_token_span(name),
                    "make it an input, and compute it outside",
                )
            elif variable.is_clipped and not self._can_lock_range(variable):
                help_text = "remove it, and clip the result outside"
                self.report_unsupported(
                    f"`CLIPPED`, which `{name}` has",
                    variable.find_token_span("CLIPPED", last=True),
                    help_text,
                )
            for formula in self.structure.iter_formulas(name):
                transform_nodes(formula, FunctionCall, self._reject_curve)

    def _can_lock_range(self, variable: Variable) -> bool:
        """Return whether `lock-range` equals `CLIPPED` for `variable`. It would also clip the default."""
        low, high = variable.range or (-math.inf, math.inf)
        return self._has_range_lock and not (
            isinstance(variable.default, float) and not low <= variable.default <= high
        )

    def _reject_curve(self, call: FunctionCall) -> FunctionCall:
        if call.is_curve:
            help_text = "write a triangular term and a `+=` rule for each point"
            self.report_unsupported("`curve`", call.find_token_span("curve"), help_text)
        return call

    def _make_zero_bases(self) -> Iterator[Rule]:
        """Yield `ALWAYS y = 0` for each sum without a base, since the tools need a rule that fires."""
        for name, consequents in self.structure.consequents.items():
            has_base = any(c.rule.condition is None and c.rule.weight > 0 for c in consequents)
            if self.structure.is_always_defined(name) and not has_base:
                yield Rule(conclusions=(Assignment(variable=name, formula=NumberLiteral(value=0)),))

    def _check_conditions(self) -> None:
        structure = self.structure
        for clause in structure.iter_condition_clauses():
            if structure.is_missing_test(clause.variable, clause.term):
                help_text = "add an input that is 1 where the value is missing"
                self.report_unsupported("`IS MISSING`", clause.span, help_text)
            if clause.relaxed:
                self.report_unsupported("`RELAXED`", clause.find_token_span("RELAXED", last=True))
            if (
                clause.variable in structure.consequents
                and structure.get_keyword_setting("chaining", clause.variable) == "value"
            ):
                help_text = "fuzzylite reads a term's activation instead, as `USE chaining = activation` does"
                self.report_unsupported(
                    f"a condition on the value of `{clause.variable}`", clause.span, help_text
                )

    def _check_negation(self) -> None:
        """Reject a negation other than 1 - degree if a rule applies it."""
        negation = self.structure.get_operator("negation", None)
        if (negation.operator.name, negation.parameters) not in STANDARD_NEGATIONS and any(
            _has_negation(part)
            for rule in self.structure.rules
            for part in (rule.condition, *rule.conclusions)
        ):
            call = self.structure.get_setting("negation", None)
            self.report_unsupported(
                f"the negation `{print_operator_call(call)}`", call.span, "its NOT is `standard`"
            )

    def _translate_hedges(self, clause: Clause) -> Clause:
        """Return `clause` with each `power` hedge as equal named hedges, and reject other calls."""
        if not clause.modifiers:
            return clause
        names: list[str] = []
        for modifier in clause.modifiers:
            if isinstance(modifier, str):
                names.append(modifier)
            elif modifier.name == "power" and modifier.parameters[0] in POWER_HEDGES:
                names += POWER_HEDGES[modifier.parameters[0]]
            else:
                help_text = "use a hedge without parameters, or define that set as a term"
                self.report_unsupported(
                    f"the hedge `{print_operator_call(modifier)}`", modifier.span or clause.span, help_text
                )
        return clause.copy_with(modifiers=tuple(names))

    def _sort_outputs(self) -> list[Variable]:
        """Return the outputs in declaration order, or in dependency order if a formula reads a later one."""
        structure = self.structure
        declared_names = sorted(
            structure.consequents, key=lambda name: structure.variables[name].role == "let"
        )
        indices = {name: i for i, name in enumerate(declared_names)}
        is_ordered = all(
            indices.get(reference.name, -1) < indices[name]
            for name in indices
            for formula in structure.iter_formulas(name)
            for reference in list_references(formula)
        )
        names = (
            declared_names if is_ordered else [name for name in structure.evaluation_order if name in indices]
        )
        return [structure.variables[name] for name in names]

    def _convert_rule(self, rule: Rule, block: str | None) -> ExportRule:
        conclusions = tuple(map(self._convert_conclusion, rule.conclusions))
        return ExportRule(
            rule.condition or self._make_true_clause(rule), conclusions, rule.weight, block, rule.span
        )

    def _make_true_clause(self, rule: Rule) -> Clause:
        if not self.inputs:
            raise self.make_unsupported_error("a system without inputs", rule.span)
        name = self.inputs[0].name
        term = Term(name="any_value", shape=OperatorCall(name="points", parameters=(0, 1, 1, 1)))
        return Clause(variable=name, term=self.add_term(name, term, "always"), span=rule.span)

    def _convert_conclusion(self, conclusion: Clause | Assignment) -> Clause:
        if isinstance(conclusion, Clause):
            return conclusion
        name, formula = conclusion.variable, conclusion.formula
        if conclusion.operator == "-=":
            formula = UnaryMinus(operand=formula, span=formula.span)
        term = _make_value_term(f"value{len(self.terms[name]) + 1}", formula)
        is_shareable = self.structure.get_keyword_setting("aggregation", name) == "sum"
        return Clause(
            variable=name,
            term=self.add_term(name, term, formula if is_shareable else None),
            span=conclusion.span,
        )

    def _report_omitted_features(self) -> None:
        structure, report = self.structure, self.report
        defaulted_names = [v.name for v in self.inputs if v.default is not None]
        defaulted_names += [
            v.name for v in self.outputs if structure.get_keyword_setting("missing", v.name) == "default"
        ]
        if defaulted_names:
            message = (
                f"{self.format_title} has no defaults for missing inputs, "
                f"which {format_name_list(defaulted_names)} used"
            )
            report.warn(
                "left-out", message, help="impute the missing values before the other tool reads them"
            )
        if sentinel_names := [v.name for v in self.inputs if v.sentinels]:
            message = (
                f"{self.format_title} cannot declare the `MISSING` "
                f"values of {format_name_list(sentinel_names)}"
            )
            report.warn("left-out", message, help="replace those values before the other tool reads them")
        if range_checked_names := [
            v.name for v in self.inputs if structure.get_keyword_setting("outside", v.name) == "error"
        ]:
            report.warn(
                "left-out",
                f"{self.format_title} cannot reject values outside the range "
                f"of {format_name_list(range_checked_names)}",
            )
        if private_names := [v.name for v in self.outputs if v.role == "let"]:
            report.note(
                "more-outputs", f"the private {format_name_list(private_names)} will be among the outputs"
            )
        statements = [*structure.base.statements, *structure.terms.values()]
        if (
            structure.base.expectations
            or structure.base.about
            or any(s.comments or s.inline_comment for s in statements)
        ):
            report.note("left-out", "comments, `EXPECT` and `ABOUT` are omitted")


def get_modifier_names(clause: Clause) -> tuple[str, ...]:
    """Return the modifiers of a `clause` from `ExportContext.rules`, where none has parameters."""
    return tuple(map(str, clause.modifiers))


def list_references(formula: Formula) -> list[VariableReference]:
    """Return each reference to a variable in `formula`, in source order."""
    references: list[VariableReference] = []

    def collect(reference: VariableReference) -> VariableReference:
        references.append(reference)
        return reference

    transform_nodes(formula, VariableReference, collect)
    return references


def _has_negation(node: object) -> bool:
    if isinstance(node, And | Or):
        return any(map(_has_negation, node.operands))
    return isinstance(node, Not) or (isinstance(node, Clause) and NOT in node.modifiers)


def _make_value_term(name: str, formula: Formula) -> Term:
    linear_form = to_linear_form(formula)
    if linear_form and not linear_form.coefficients:
        return Term(
            name=name,
            shape=OperatorCall(name="singleton", parameters=(linear_form.intercept,)),
            span=formula.span,
        )
    return Term(name=name, formula=formula, span=formula.span)
