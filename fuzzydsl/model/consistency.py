"""Checks of a whole rule base: dependency cycles, and conclusions that are invalid for their output."""

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter

from fuzzydsl.diagnostics import Diagnostic, Span
from fuzzydsl.model.formulas import iter_references
from fuzzydsl.model.rules import Clause, get_modifier_name, is_additive_conclusion, iter_clauses
from fuzzydsl.model.settings import SETTING_KINDS
from fuzzydsl.model.structure import ResolvedRuleBase
from fuzzydsl.model.variables import Variable
from fuzzydsl.names import MAX_LISTED_NAMES

#: The limit for one output. Exact integration compares every pair of its sets.
MAX_SET_COUNT = 1000


def check_consistency(structure: ResolvedRuleBase, *, is_complete: bool) -> Iterator[Diagnostic]:
    """Yield the errors of `structure` that involve several statements.

    `is_complete` is false if statements were dropped because of earlier errors.
    """
    if is_complete and not structure.outputs:
        help_text = "declare one, such as `OUTPUT valve [0, 100] TERMS shut, open`"
        span = structure.base.span
        yield Diagnostic("no-output", "there is no output", span and Span(span.source, 0, 0), help_text)
    for name in structure.consequents:
        yield from _check_conclusions(structure, structure.variables[name])
    yield from _check_condition_terms(structure)
    yield from _check_acyclic(structure)


def _check_conclusions(structure: ResolvedRuleBase, output: Variable) -> Iterator[Diagnostic]:
    name, consequent_kind = output.name, structure.get_consequent_kind(output.name)
    conclusions = [consequent.conclusion for consequent in structure.consequents[name]]
    if (structure.is_additive(name) or structure.uses_points(name)) and (
        errors := list(_check_additive_conclusions(structure, output))
    ):
        yield from errors
        return
    if consequent_kind != "labels":
        mismatch = next(
            (c for c in conclusions if structure.is_value_conclusion(c) != (consequent_kind == "values")),
            None,
        )
        if mismatch:
            message = f"`{name}` is given both fuzzy sets and values"
            yield Diagnostic(
                "mixed-conclusions",
                message,
                mismatch.span,
                f"its first rule gives {consequent_kind}; use one kind in all rules",
            )
            return
    if consequent_kind == "sets":
        yield from _check_set_conclusions(
            structure, output, [c for c in conclusions if isinstance(c, Clause)]
        )
        return
    for conclusion in conclusions:
        if isinstance(conclusion, Clause) and conclusion.modifiers:
            modifier = get_modifier_name(conclusion.modifiers[0])
            message = f"`{conclusion.term}` is not a fuzzy set, so `{modifier}` cannot modify it"
            yield Diagnostic(
                "bad-conclusion", message, conclusion.span, "remove it, or weight the rule using `WITH`"
            )


def _check_additive_conclusions(structure: ResolvedRuleBase, output: Variable) -> Iterator[Diagnostic]:
    """Yield the conclusions and settings of `output` that contradict its `+=`, `-=` or `POINTS`."""
    name, has_base = output.name, False
    description = f"`{name}` is a sum of {'`POINTS`' if output.labels else '`+=` and `-=` conclusions'}"
    for _, _, rule, conclusion, _ in structure.consequents[name]:
        if is_additive_conclusion(conclusion):
            continue
        if output.labels:
            problem, help_text = "this conclusion has none", "add `POINTS` and a number"
        elif isinstance(conclusion, Clause):
            problem, help_text = "it cannot take a term", f"write `{name} += ...` with a number"
        elif rule.condition is not None:
            problem, help_text = "only `ALWAYS` can set it with `=`", f"write `{name} += ...`"
        elif has_base:
            problem, help_text = "it has a base already", f"write `ALWAYS {name} += ...`"
        else:
            has_base = True
            continue
        yield Diagnostic("mixed-conclusions", f"{description}, and {problem}", conclusion.span, help_text)
    for setting in (s for use in structure.base.uses if use.scope == name for s in use.settings):
        if SETTING_KINDS[setting.kind].depends_on_output and setting.call != structure.get_setting(
            setting.kind, name
        ):
            message = f"{description}, so its {setting.kind} cannot be `{setting.call.name}`"
            yield Diagnostic("bad-setting", message, setting.span, "remove this setting")


def _check_set_conclusions(
    structure: ResolvedRuleBase, output: Variable, conclusions: list[Clause]
) -> Iterator[Diagnostic]:
    name = output.name
    if output.range is None:
        message = f"`{name}` takes fuzzy sets, so it needs a range"
        yield Diagnostic(
            "missing-range", message, output.find_token_span(name), f"write `{name} [low, high]`"
        )
        return
    if (count := len({(clause.term, clause.modifiers) for clause in conclusions})) > MAX_SET_COUNT:
        message = f"rules give `{name}` {count:,} different fuzzy sets, and the limit is {MAX_SET_COUNT:,}"
        yield Diagnostic(
            "too-many-sets", message, output.find_token_span(name), f"conclude values, as in `{name} = 2.5`"
        )
    defuzzifier = structure.get_operator("defuzzifier", name).operator
    if defuzzifier.facts.inverts:
        for (term, modifiers), clause in {(c.term, c.modifiers): c for c in reversed(conclusions)}.items():
            if not structure.get_shape(name, term, modifiers).compute_monotonicity(*output.range):
                message = f"`{defuzzifier.name}` requires monotone terms, and `{term}` is not monotone"
                yield Diagnostic(
                    "not-monotone",
                    message,
                    clause.find_token_span(term, last=True),
                    "give it a monotone shape",
                )
    elif defuzzifier.facts.blends:
        message = f"`{defuzzifier.name}` combines crisp values, but `{name}` takes fuzzy sets"
        span = structure.get_setting("defuzzifier", name).span or output.find_token_span(name)
        yield Diagnostic(
            "bad-defuzzifier", message, span, "choose one for sets, or limit this one with `FOR`"
        )


def _check_condition_terms(structure: ResolvedRuleBase) -> Iterator[Diagnostic]:
    formula_terms = {
        (name, term.name)
        for (name, _), term in structure.terms.items()
        if term.formula
        and not (
            name in structure.consequents and structure.get_keyword_setting("chaining", name) == "activation"
        )
    }
    for rule in structure.rules if formula_terms else ():
        for clause in iter_clauses(rule.condition):
            if (clause.variable, clause.term) in formula_terms:
                message = f"`{clause.term}` is a formula, so it has no membership degree"
                yield Diagnostic(
                    "bad-condition",
                    message,
                    clause.find_token_span(clause.term, last=True),
                    "give the term a shape",
                )


def _check_acyclic(structure: ResolvedRuleBase) -> Iterator[Diagnostic]:
    try:
        TopologicalSorter(structure.dependencies).prepare()
    except CycleError as error:
        names = error.args[1][::-1]
        quoted_names = [f"`{name}`" for name in names]
        if len(quoted_names) > MAX_LISTED_NAMES:
            quoted_names[MAX_LISTED_NAMES - 2 : -1] = ["..."]
        message = f"`{names[0]}` depends on itself: " + " needs ".join(quoted_names)
        help_text = "remove one dependency, or read an earlier row with `lag`"
        yield Diagnostic("cycle", message, _find_reference_span(structure, names[0], names[1]), help_text)


def _find_reference_span(structure: ResolvedRuleBase, dependent_name: str, name: str) -> Span | None:
    clauses = [
        c
        for consequent in structure.consequents.get(dependent_name, [])
        for c in iter_clauses(consequent.rule.condition)
    ]
    references = [
        reference
        for formula in structure.iter_formulas(dependent_name)
        for reference, _ in iter_references(formula)
    ]
    spans = [c.find_token_span(name) for c in clauses if c.variable == name] + [
        r.span for r in references if r.name == name
    ]
    return spans[0]
