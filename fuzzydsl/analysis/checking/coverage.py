"""Diagnostics for uncovered regions: the inputs at which no rule fires."""

from collections.abc import Iterator, Sequence
from itertools import islice

from fuzzydsl.analysis.checking.box_cover import SearchBudgetError
from fuzzydsl.analysis.checking.counterexamples import CounterexampleFinder, UncoveredRegion
from fuzzydsl.analysis.checking.messages import describe_region, format_assignments, get_region_labels
from fuzzydsl.analysis.checking.regions import Region, iter_intervals
from fuzzydsl.analysis.checking.space import ConditionSpace
from fuzzydsl.analysis.checking.strength_expressions import MembershipLeaf, StrengthExpression
from fuzzydsl.analysis.linguistic_approximation import DecodedValue, format_value
from fuzzydsl.analysis.operators import has_crisp_consequents, selects_learned_score
from fuzzydsl.diagnostics import Diagnostic, Severity
from fuzzydsl.language.lexical import format_label_token, format_name_token
from fuzzydsl.model.formulas import iter_references
from fuzzydsl.model.rules import Clause
from fuzzydsl.model.structure import ConsequentRef, ResolvedRuleBase
from fuzzydsl.model.variables import Variable
from fuzzydsl.names import format_name_list

#: The limit per variable. Covering these regions usually covers or exposes others.
MAX_REPORTED_REGIONS = 5
#: Rules that test computed variables can have many uncovered regions that no input reaches.
MAX_TESTED_REGIONS = 20


def check_coverage(space: ConditionSpace) -> Iterator[Diagnostic]:
    """Yield the coverage diagnostics of `space`, once for each group of variables with the same rules."""
    structure, groups = space.structure, dict[object, tuple[list[str], list[StrengthExpression]]]()
    for name, consequents in structure.consequents.items():
        can_be_uncovered = not structure.is_always_defined(name) and not _has_learned_fallback(
            structure, name
        )
        if can_be_uncovered and _requires_value(structure, name):
            pairs = zip(consequents, space.expression_builder.build_firing_expressions(name), strict=True)
            expressions = [
                effective
                for consequent, expression in pairs
                if (effective := _make_effective_strength(space, consequent, expression))
            ]
            key = (frozenset(map(id, expressions)), _describe_fallback(structure.variables[name]))
            groups.setdefault(key, ([], expressions))[0].append(name)
    for names, group_expressions in groups.values():
        yield from _CoverageCheck(space, names, group_expressions).collect_diagnostics()


def _requires_value(structure: ResolvedRuleBase, name: str) -> bool:
    """Return False if `name` is a private variable that is unused, or is read only by activation."""
    if structure.variables[name].role == "output":
        return True
    if structure.get_keyword_setting("chaining", name) == "value":
        return name in structure.referenced_names
    formulas = (formula for reader in structure.variables for formula in structure.iter_formulas(reader))
    return any(reference.name == name for formula in formulas for reference, _ in iter_references(formula))


def _has_learned_fallback(structure: ResolvedRuleBase, name: str) -> bool:
    """Return whether `name` selects among learned scores, with a default for when all of them are low."""
    return structure.variables[name].default is not None and selects_learned_score(structure, name)


def _make_effective_strength(
    space: ConditionSpace, consequent: ConsequentRef, expression: StrengthExpression
) -> StrengthExpression | None:
    """Return the expression that is positive where `consequent` contributes to the output.

    Return None if the rule has the weight 0 or its set has no area.
    """
    conclusion, axis = consequent.conclusion, space.axes[consequent.conclusion.variable]
    name, limits = axis.variable.name, axis.variable.range
    if consequent.rule.weight == 0:
        return None
    if not isinstance(conclusion, Clause) or limits is None or has_crisp_consequents(space.structure, name):
        return expression
    if space.structure.find_point(conclusion) is not None:
        return expression
    leaf = MembershipLeaf(name, conclusion.term, conclusion.modifiers)
    height = axis.compute_height(leaf)
    return space.expression_builder.apply_implication(consequent, expression, height) if height else None


def _describe_fallback(variable: Variable) -> str | None:
    """Describe the value of `variable` where no rule fires, or return None if it has no default."""
    if variable.holds_previous:
        return "the previous value is held"
    return None if variable.default is None else f"the default, {format_value(variable.default, 10)}, is used"


class _CoverageCheck:
    def __init__(
        self, space: ConditionSpace, names: list[str], expressions: Sequence[StrengthExpression]
    ) -> None:
        self._axes, self._names, self._finder = space.axes, names, CounterexampleFinder(space, expressions)
        variable = space.structure.variables[names[0]]
        self._span, self._fallback = variable.find_token_span(variable.name), _describe_fallback(variable)
        self._default_help = f"give {format_name_list(names)} a `DEFAULT`"

    def collect_diagnostics(self) -> list[Diagnostic]:
        """Return the diagnostics. With a default, an uncovered region may be intended, so one suffices."""
        diagnostics, unconfirmed = [], []
        try:
            for uncovered in islice(self._finder.find_uncovered_regions(), MAX_TESTED_REGIONS):
                if (example := self._finder.find_example(uncovered)) is None:
                    unconfirmed.append(uncovered)
                else:
                    diagnostics.append(self._make_uncovered_diagnostic(uncovered, example))
                if len(diagnostics) == (1 if self._fallback else MAX_REPORTED_REGIONS):
                    break
        except SearchBudgetError:
            return diagnostics or [self._make_unfinished_diagnostic()]
        return diagnostics or (
            [self._make_unproven_diagnostic(unconfirmed[0])] if unconfirmed and not self._fallback else []
        )

    def _make_uncovered_diagnostic(
        self, uncovered: UncoveredRegion, example: dict[str, DecodedValue]
    ) -> Diagnostic:
        message, help_text = (
            self._describe_uncovered_region(uncovered),
            f"{self._suggest_rule(uncovered)}, or {self._default_help}",
        )
        if self._fallback:
            message, help_text = (
                f"{message}, so {self._fallback}",
                f"if that is not meant, {self._suggest_rule(uncovered)}",
            )
        region = (
            {name: self._get_region_limits(name, axis_region) for name, axis_region in uncovered.box.items()}
            if uncovered.is_exact
            else None
        )
        details = {"outputs": self._names, "example": example, "region": region}
        if example and all(self._axes[name].variable.role == "input" for name in example):
            help_text = f"try {format_assignments(example)}; {help_text}"
        severity: Severity = "error" if not self._fallback else "note" if uncovered.box else "warning"
        return Diagnostic("uncovered", message, self._span, help_text, severity=severity, details=details)

    def _get_region_limits(self, name: str, region: Region) -> list[str] | list[float]:
        low, high = next(iter_intervals(region))
        return get_region_labels(self._axes[name], region) or [low, high]

    def _make_unproven_diagnostic(self, uncovered: UncoveredRegion) -> Diagnostic:
        message = f"{self._describe_uncovered_region(uncovered)}, but no input was found that leads there"
        help_text = f"if that can happen, {self._suggest_rule(uncovered)}, or {self._default_help}"
        return Diagnostic("coverage-unproven", message, self._span, help_text, severity="note")

    def _make_unfinished_diagnostic(self) -> Diagnostic:
        message = (
            f"the coverage search for {format_name_list(self._names)} exceeded its work budget "
            "without finding an uncovered region"
        )
        help_text = "check the rules against a table" + (
            "" if self._fallback else f", and {self._default_help}"
        )
        severity: Severity = "note" if self._fallback else "warning"
        return Diagnostic("coverage-unfinished", message, self._span, help_text, severity=severity)

    def _describe_uncovered_region(self, uncovered: UncoveredRegion) -> str:
        conditions = [describe_region(self._axes[name], region) for name, region in uncovered.box.items()]
        prefix = f"no rule fires for {format_name_list(self._names)}"
        if not conditions:
            return f"{prefix}, whatever the inputs are"
        return (
            f"{prefix}{'' if uncovered.is_exact else ' in places, such as'} where {' and '.join(conditions)}"
        )

    def _suggest_rule(self, uncovered: UncoveredRegion) -> str:
        """Suggest a rule that covers `uncovered`, or name a variable that has no term there."""
        terms = {name: self._axes[name].find_best_term(uncovered.point[name]) for name in uncovered.box}
        if termless_names := [name for name, term in terms.items() if term is None]:
            return f"widen a term of `{termless_names[0]}` so that it applies there"
        if not uncovered.is_exact:
            return "widen the terms, or choose a t-norm that is 0 only where a condition is"
        condition = " AND ".join(
            f"{format_name_token(name)} IS {format_label_token(str(term))}" for name, term in terms.items()
        )
        return (
            f"add a rule `IF {condition} THEN ...`" if terms else "add a rule that can fire and concludes it"
        )
