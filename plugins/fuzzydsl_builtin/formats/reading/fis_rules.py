"""Parse a rule of a FIS file: `1 -2, 3 (0.5) : 1` refers to terms by their one-based numbers."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from fuzzydsl.plugin_api import NOT, And, Clause, FormatReport, Or, Rule, Span, format_count, make_error
from fuzzydsl_builtin.formats.name_tables import OCTAVE_HEDGE_CODES
from fuzzydsl_builtin.formats.reading import text

_RULE = re.compile(r"([^(]*+)\(([^)]*+)\)\s*+:\s*+([12])(?:\.0*)?\s*;?")
_FUZZYLITE_HEDGE_CODES = OCTAVE_HEDGE_CODES | {1: ("seldom",)}


class FisVariable(NamedTuple):
    """A variable's `name`, and its `term_names` in file order."""

    name: str
    term_names: list[str]


def read_rule(
    row: Span,
    inputs: Sequence[FisVariable],
    outputs: Sequence[FisVariable],
    is_fuzzylite: bool,
    report: FormatReport,
) -> list[Rule]:
    """Return the rule in `row` over `inputs` and `outputs`, as a list.

    A rule without a consequent gives an empty list and a warning in `report`. `is_fuzzylite` enables
    fuzzylite's hedge codes.
    """
    match = _RULE.fullmatch(row.text)
    if match is None:
        help_text = "write the terms' numbers, the weight, and 1 for AND or 2 for OR: `1 2, 3 (1) : 1`"
        raise make_error("syntax", f"{text.quote_excerpt(row)} is not a rule", row, help_text)
    tokens = text.split_tokens(text.get_group_span(row, match, 1), r"[^\s,]+")
    input_text, comma, output_text = match[1].partition(",")
    if len(tokens) != len(inputs) + len(outputs) or (
        comma and "," not in output_text and len(input_text.split()) != len(inputs)
    ):
        counts = format_count(len(inputs), "input"), format_count(len(outputs), "output")
        message = "a rule needs numbers for {} and {}".format(*counts)
        raise make_error("bad-rule", message, row, "write 0 for a variable that the rule does not use")
    clauses = [
        _parse_clause(token, variable, is_fuzzylite)
        for token, variable in zip(tokens, [*inputs, *outputs], strict=True)
    ]
    antecedents, conclusions = (
        tuple(filter(None, side)) for side in (clauses[: len(inputs)], clauses[len(inputs) :])
    )
    if not conclusions:
        report.warn(
            "idle-rule", "this rule concludes nothing, and is omitted", row, "give it an output's term"
        )
        return []
    if not antecedents:
        help_text = (
            "fuzzylite leaves conditions on outputs out of FIS files; use its FLL"
            if is_fuzzylite
            else "give it an input's term"
        )
        raise make_error("bad-rule", "this rule has no condition", row, help_text)
    condition = (
        antecedents[0]
        if len(antecedents) == 1
        else (And if match[3] == "1" else Or)(operands=antecedents, span=row)
    )
    weight = text.parse_finite_number(text.strip_span(text.get_group_span(row, match, 2)))
    return [Rule(condition=condition, conclusions=conclusions, weight=weight, span=row)]


def _parse_clause(token: Span, variable: FisVariable, is_fuzzylite: bool) -> Clause | None:
    value = text.parse_finite_number(token)
    term_number, hedge_code = divmod(round(100 * min(abs(value), 1e12)), 100)
    negation = (NOT,) * (value < 0)
    if not value:
        return None
    if is_fuzzylite and hedge_code == 99:
        return Clause(variable=variable.name, term="any", modifiers=negation, span=token)
    if not 1 <= term_number <= len(variable.term_names):
        help_text = f"it has {format_count(len(variable.term_names), 'term')}"
        raise make_error(
            "unknown-term", f"`{variable.name}` has no term number {term_number}", token, help_text
        )
    hedges = (_FUZZYLITE_HEDGE_CODES if is_fuzzylite else OCTAVE_HEDGE_CODES).get(hedge_code)
    if hedges is None:
        help_text = "write .05 for somewhat, .2 for very, .3 for extremely or .4 for very very"
        raise make_error(
            "unknown-hedge", f"there is no hedge with the code .{hedge_code:02}", token, help_text
        )
    return Clause(
        variable=variable.name,
        term=variable.term_names[term_number - 1],
        modifiers=negation + hedges,
        span=token,
    )
