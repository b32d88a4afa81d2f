"""Detect unused variables, terms and labels."""

from collections.abc import Iterator, Set

from fuzzydsl.analysis.checking.messages import get_term_span
from fuzzydsl.diagnostics import Diagnostic
from fuzzydsl.model.rules import Clause
from fuzzydsl.model.shapes import make_even_triangles
from fuzzydsl.model.structure import ResolvedRuleBase
from fuzzydsl.model.variables import Variable
from fuzzydsl.names import format_name_list


def find_unused_names(structure: ResolvedRuleBase, tested_terms: dict[str, set[str]]) -> Iterator[Diagnostic]:
    """Yield the `unused-variable` and `unused-term` warnings of `structure`.

    `tested_terms` holds the terms that conditions test, by variable name.
    """
    checks = [check for expectation in structure.base.expectations for check in expectation.assertions]
    for name, variable in structure.variables.items():
        variable_checks = [check for check in checks if check.variable == name]
        if variable.role != "output" and name not in structure.referenced_names and not variable_checks:
            message, help_text = f"no rule or formula uses `{name}`", "use it in a rule, or remove it"
            yield Diagnostic(
                "unused-variable", message, variable.find_token_span(name), help_text, severity="warning"
            )
        elif structure.consequents.get(name) != []:  # A variable with no rules is reported as uncovered.
            conclusions = (consequent.conclusion for consequent in structure.consequents.get(name, ()))
            used_terms = {c.term for c in conclusions if isinstance(c, Clause)}
            if not variable.labels:
                used_terms |= tested_terms.get(name, set()) | {str(check.value) for check in variable_checks}
            used_terms = {term for term in used_terms if not structure.is_missing_test(name, term)}
            yield from _find_unused_terms(structure, variable, used_terms)


def _find_unused_terms(
    structure: ResolvedRuleBase, variable: Variable, used_terms: Set[str]
) -> Iterator[Diagnostic]:
    name = variable.name
    if variable.labels and variable.is_concluded:
        unused_labels = [
            label for label in variable.labels if label not in used_terms and label != variable.default
        ]
        # Under `POINTS`, the first label without a rule has the score 0, and can win.
        if unused_labels := unused_labels[structure.uses_points(name) :]:
            message = f"no rule concludes that `{name}` is {format_name_list(unused_labels, 'or')}"
            help_text = "add a rule, or remove the label" + "s" * (len(unused_labels) > 1)
            yield Diagnostic(
                "unused-term",
                message,
                variable.find_token_span(unused_labels[0], last=True),
                help_text,
                severity="warning",
            )
        return
    # `TERMS` needs at least two terms, so the unused term of such a pair is not a mistake.
    pair_shapes = (
        make_even_triangles(*variable.range, 2)
        if variable.range and len(variable.terms) == 2 and used_terms
        else []
    )
    if pair_shapes and variable.even_term_count == 2:
        return
    terms = tuple(term for term in variable.terms if term.shape not in pair_shapes)
    # On an output with crisp consequents, fuzzy sets serve the linguistic approximation of its value.
    if variable.is_concluded and structure.get_consequent_kind(name) == "values":
        terms = tuple(filter(structure.is_value_term, terms))
    if unused_terms := [term for term in terms if term.name not in used_terms]:
        plural = "s" * (len(unused_terms) > 1)
        message = (
            f"no rule uses the term{plural} "
            f"{format_name_list(term.name for term in unused_terms)} of `{name}`"
        )
        help_text = f"add a rule, or remove the term{plural}"
        yield Diagnostic(
            "unused-term", message, get_term_span(variable, unused_terms[0]), help_text, severity="warning"
        )
