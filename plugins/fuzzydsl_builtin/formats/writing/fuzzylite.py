"""The export logic that FLL and fuzzylite's FCL share: terms, rules and rule order."""

from itertools import groupby

from fuzzydsl.plugin_api import Clause, OperatorCall, Or, Term, Variable, iter_clauses
from fuzzydsl_builtin.formats.name_tables import (
    FUZZYLITE_FUNCTIONS,
    FUZZYLITE_HEDGES,
    FUZZYLITE_SHAPES,
    TSUKAMOTO_DEFUZZIFIERS,
)
from fuzzydsl_builtin.formats.writing import shapes
from fuzzydsl_builtin.formats.writing.conditions import (
    iter_norm_kinds,
    print_condition,
    to_negation_normal_form,
)
from fuzzydsl_builtin.formats.writing.context import ExportContext, ExportRule, get_modifier_names
from fuzzydsl_builtin.formats.writing.formulas import extract_linear_coefficients, print_formula
from fuzzydsl_builtin.formats.writing.names import ExportedNames

_FUZZYLITE_HEDGE_NAMES = {native: foreign for foreign, native in FUZZYLITE_HEDGES.items()}


class FuzzyliteWriter:
    """The base class of the writers for fuzzylite. It rewrites the rules of `export` to suit fuzzylite."""

    def __init__(self, export: ExportContext) -> None:
        self.export, self.structure = export, export.structure
        self.antecedent_variables = {clause.variable for clause in self.structure.iter_condition_clauses()}
        for output in export.outputs:
            if self._is_tsukamoto(output):
                self._duplicate_shared_terms(output)
            elif export.has_merged_rules(output):
                self._merge_rules(output)
        terms = [term for terms in export.terms.values() for term in terms]
        has_functions = any(
            term.formula and extract_linear_coefficients(export, term.formula) is None for term in terms
        )
        self.names = ExportedNames(
            export, reserved_names=["x"] * has_functions
        )  # In a `Function`, `x` is the argument.
        if not all(map(self.has_weighted_defuzzifier, export.outputs)):
            export.report.note("engines-differ", "fuzzylite samples an output, so its result is approximate")

    def has_weighted_defuzzifier(self, output: Variable) -> bool:
        """Return whether `output` is a weighted average or sum, of crisp values or Tsukamoto terms."""
        return self.export.has_value_terms(output) or self._is_tsukamoto(output)

    def translate_defuzzifier(self, output: Variable, table: dict[str, str]) -> str:
        """Return the key of `table` for the defuzzifier of `output`."""
        if self._is_tsukamoto(output):
            table = {
                keyword: TSUKAMOTO_DEFUZZIFIERS[name]
                for keyword, name in table.items()
                if name in TSUKAMOTO_DEFUZZIFIERS
            }
        name = self.structure.get_setting("defuzzifier", output.name).name
        if name in ("mean_of_maxima", "bisector"):
            message = f"on separate plateaus, `{name}` agrees with pyfuzzylite 8 but not with fuzzylite 6"
            self.export.report.note("engines-differ", message)
        return self.export.translate_defuzzifier(output, table)

    def translate_aggregation(self, output: Variable, table: dict[str, str]) -> str | None:
        """Return the key of `table` for the aggregation of `output`, or None if it needs none.

        A weighted output needs one only if conditions read the activations of its terms.
        """
        is_summed = self.structure.get_keyword_setting("aggregation", output.name) == "sum"
        if self.has_weighted_defuzzifier(output) and (
            is_summed or output.name not in self.antecedent_variables
        ):
            return None
        return self.export.translate_operator("aggregation", output.name, table)

    def group_rules(self) -> list[tuple[str | None, list[ExportRule]]]:
        """Return (block name, rules) pairs in dependency order.

        fuzzylite evaluates rules in file order, so a rule that tests an output follows those that conclude
        it.
        """
        ranks = {
            name: rank
            for rank, name in enumerate(self.structure.evaluation_order)
            if name in self.structure.consequents
        }
        rules = sorted(
            self.export.rules,
            key=lambda rule: max(ranks.get(c.variable, -1) for c in iter_clauses(rule.condition)),
        )
        return [(block, list(group)) for block, group in groupby(rules, lambda rule: rule.block)]

    def translate_operators(
        self, block: str | None, rules: list[ExportRule], tnorms: dict[str, str], snorms: dict[str, str]
    ) -> dict[str, str]:
        """Return the key of `tnorms` or `snorms` for each operator kind that `rules` of `block` use."""
        conditions = self.export.map_rules(lambda rule: to_negation_normal_form(self.export, rule), rules)
        used_kinds = {kind for condition in conditions for kind in iter_norm_kinds(condition)}
        outputs = {conclusion.variable for rule in rules for conclusion in rule.conclusions}
        if not all(self.has_weighted_defuzzifier(self.structure.variables[name]) for name in outputs):
            used_kinds.add("implication")
        tables = {"tnorm": tnorms, "snorm": snorms, "implication": tnorms}
        return {
            kind: self.export.translate_operator(kind, block, table)
            for kind, table in tables.items()
            if kind in used_kinds
        }

    def format_rule(self, rule: ExportRule) -> str:
        """Return the text of `rule`. A modifier in a conclusion raises an error."""
        for conclusion in rule.conclusions:
            if conclusion.modifiers:
                help_text = (
                    "there it would change the rule's strength and not the set; define the set as a term"
                )
                raise self.export.make_unsupported_error(
                    f"`{conclusion.modifiers[0]}` in a conclusion", conclusion.span, help_text
                )
        condition = print_condition(
            to_negation_normal_form(self.export, rule), self._format_clause, str.lower
        )
        weight = "" if rule.weight == 1 else f" with {shapes.format_numbers([rule.weight])}"
        return f"if {condition} then {' and '.join(map(self._format_clause, rule.conclusions))}{weight}"

    def format_term(self, owner: Variable, term: Term) -> tuple[str, str]:
        """Return fuzzylite's class name and parameter text for `term` of `owner`."""
        if term.formula:
            if (coefficients := extract_linear_coefficients(self.export, term.formula)) is not None:
                return "Linear", shapes.format_numbers(coefficients)
            return "Function", print_formula(
                self.export, term.formula, self.names.variables, FUZZYLITE_FUNCTIONS
            )
        assert term.shape
        translation = shapes.translate_shape(
            self._preserve_vertical_edges(owner, term.shape), FUZZYLITE_SHAPES
        )
        if translation is None:
            raise self.export.make_unsupported_error(f"the shape `{term.shape.name}`", term.shape.span)
        return translation[0], shapes.format_numbers(translation[1] + [term.height] * (term.height != 1))

    def _preserve_vertical_edges(self, owner: Variable, shape: OperatorCall) -> OperatorCall:
        """Return a shape equivalent to `shape` that has the upper degree at a vertical edge in fuzzylite."""
        if owner.is_concluded:
            return shape
        if shape.name == "singleton":
            return shape.copy_with(name="rectangle", parameters=shape.parameters * 2)
        if (
            shape.name == "points"
            and (corners := shapes.to_polyline(shape))
            and shapes.has_vertical_edge(corners)
        ):
            if parameters := shapes.to_trapezoid(corners):
                return shape.copy_with(name="trapezoid", parameters=tuple(parameters))
            self.export.report.warn(
                "engines-differ",
                "exactly at a vertical edge of these points, fuzzylite may return the lower degree",
                shape.span,
            )
        return shape

    def _format_clause(self, clause: Clause) -> str:
        names = get_modifier_names(clause)
        for hedge_name in names:
            if hedge_name not in _FUZZYLITE_HEDGE_NAMES:
                help_text = (
                    "fuzzylite's `extremely` is `indeed` here; it also has `very`, `somewhat` and `seldom`"
                )
                raise self.export.make_unsupported_error(
                    f"the hedge `{hedge_name}`", clause.find_token_span(hedge_name), help_text
                )
        tokens = [
            *map(_FUZZYLITE_HEDGE_NAMES.__getitem__, names),
            self.names.terms[clause.variable][clause.term],
        ]
        return f"{self.names.variables[clause.variable]} is {' '.join(tokens)}"

    def _is_tsukamoto(self, output: Variable) -> bool:
        inverts = self.structure.get_operator("defuzzifier", output.name).operator.facts.inverts
        return inverts and not self.export.has_value_terms(output)

    def _duplicate_shared_terms(self, output: Variable) -> None:
        """Give each rule a copy of its term of `output`: pyfuzzylite merges rules with one monotone term."""
        export, seen_names = self.export, set()
        if any(term.shape and term.shape.name != "ramp" for term in output.terms):
            export.report.note(
                "engines-differ", "pyfuzzylite 8 inverts curved terms correctly; fuzzylite 6 in C++ does not"
            )

        def assign_unique_term(conclusion: Clause) -> Clause:
            if conclusion.variable != output.name:
                return conclusion
            term = output.get_term(conclusion.term)
            if term.shape and term.shape.name not in (
                "ramp",
                "sigmoid",
                "s_shape",
                "z_shape",
                "concave",
                "arc",
            ):
                export.report_unsupported(f"the inverse of a `{term.shape.name}`", term.span, "use a `ramp`")
            if term.name not in seen_names:
                seen_names.add(term.name)
                return conclusion
            if output.name in self.antecedent_variables:
                export.report_unsupported(
                    f"a condition on `{output.name}`, whose rules share monotone terms", conclusion.span
                )
            return conclusion.copy_with(term=export.add_term(output.name, term))

        export.rules = [
            rule._replace(conclusions=tuple(map(assign_unique_term, rule.conclusions)))
            for rule in export.rules
        ]

    def _merge_rules(self, output: Variable) -> None:
        """Join the rules that name one term of `output` by OR, because fuzzylite 6 counts every rule."""
        export, rules_by_conclusion = self.export, dict[Clause, list[ExportRule]]()
        aggregation = self.structure.get_operator("aggregation", output.name)
        for rule in export.rules:
            for conclusion in rule.conclusions:
                if conclusion.variable == output.name:
                    rules_by_conclusion.setdefault(conclusion, []).append(rule)
        remaining_rules = [
            rule._replace(conclusions=tuple(c for c in rule.conclusions if c not in rules_by_conclusion))
            for rule in export.rules
        ]
        export.rules = [rule for rule in remaining_rules if rule.conclusions]
        for conclusion, (first, *rest) in rules_by_conclusion.items():
            if rest and not (
                all((rule.block, rule.weight) == (first.block, first.weight) for rule in rest)
                and self.structure.get_operator("snorm", first.block) == aggregation
                and (first.weight == 1 or aggregation.operator.name == "maximum")
            ):
                call = self.structure.get_setting("aggregation", output.name)
                export.report_unsupported(
                    f"`aggregation = {call.name}` for the values of `{output.name}`",
                    call.span,
                    "fuzzylite 6 counts every rule; write the format `iec`, or use `aggregation = sum`",
                )
            condition = (
                Or(operands=tuple(rule.condition for rule in [first, *rest])) if rest else first.condition
            )
            export.rules.append(first._replace(condition=condition, conclusions=(conclusion,)))
