"""Tabulate rules that all test the same two variables as a rule matrix."""

from collections.abc import Iterator

from fuzzydsl.language.lexical import format_number_token
from fuzzydsl.language.printer import format_modifiers, print_formula, print_rule
from fuzzydsl.model.formulas import NumberLiteral
from fuzzydsl.model.rules import Clause, get_conjuncts, iter_clauses
from fuzzydsl.model.structure import ConsequentRef, ResolvedRuleBase
from fuzzydsl.model.variables import Variable
from fuzzydsl.reporting.blocks import (
    DocumentBlock,
    TableBlock,
    TableCell,
    TextBlock,
)

MIN_RULE_COUNT, MAX_TERM_COUNT, MAX_MATRIX_COUNT = 4, 15, 6


def tabulate_rule_matrices(structure: ResolvedRuleBase) -> Iterator[DocumentBlock]:
    """Yield a caption and a matrix for each variable of `structure` whose rules form a two-input grid."""
    for name, all_consequents in list(structure.consequents.items())[:MAX_MATRIX_COUNT]:
        # The `ALWAYS` rules of a sum apply to every cell, so the caption states them.
        is_sum = structure.is_additive(name) or structure.uses_points(name)
        bases = [c.rule for c in all_consequents if is_sum and c.rule.condition is None]
        consequents = [c for c in all_consequents if not is_sum or c.rule.condition is not None]
        sources = dict.fromkeys(
            clause.variable for c in consequents for clause in iter_clauses(c.rule.condition)
        )
        if MIN_RULE_COUNT <= len(consequents) <= MAX_TERM_COUNT**2 and len(sources) == 2:
            row_variable, column_variable = (structure.variables[source] for source in sources)
            cells = {
                _get_cell_key(consequent, row_variable, column_variable): _make_consequent_cell(consequent)
                for consequent in consequents
            }
            is_small_enough = (
                max(len(_get_term_names(row_variable)), len(_get_term_names(column_variable)))
                <= MAX_TERM_COUNT
            )
            if is_small_enough and len(cells) == len(consequents) and None not in [*cells, *cells.values()]:
                yield TextBlock(
                    f"`{name}`, with `{row_variable.name}` down the side "
                    f"and `{column_variable.name}` along the top"
                    + "".join(f", in addition to `{text}`" for text in dict.fromkeys(map(print_rule, bases)))
                    + ":"
                )
                rows = [
                    [
                        TableCell(row, "head"),
                        *(cells.get((row, column)) for column in _get_term_names(column_variable)),
                    ]
                    for row in _get_term_names(row_variable)
                ]
                yield TableBlock(["", *_get_term_names(column_variable)], rows, "l")


def _get_cell_key(
    consequent: ConsequentRef, row_variable: Variable, column_variable: Variable
) -> tuple[str, str] | None:
    operands = get_conjuncts(consequent.rule.condition)
    tested_terms = {
        c.variable: c.term for c in operands if isinstance(c, Clause) and not (c.modifiers or c.relaxed)
    }
    if not len(tested_terms) == len(operands) == 2:
        return None
    row, column = tested_terms[row_variable.name], tested_terms[column_variable.name]
    is_declared = row in _get_term_names(row_variable) and column in _get_term_names(column_variable)
    return (row, column) if is_declared else None  # `IS MISSING` has no row or column.


def _make_consequent_cell(consequent: ConsequentRef) -> TableCell | None:
    conclusion, weight = (
        consequent.conclusion,
        "" if consequent.rule.weight == 1 else f"with {consequent.rule.weight:g}",
    )
    if isinstance(conclusion, Clause):
        points = [] if conclusion.points is None else ["POINTS", format_number_token(conclusion.points)]
        words = [*format_modifiers(conclusion.modifiers), conclusion.term, *points]
        return TableCell(" ".join(words), annotation=weight)
    if not isinstance(conclusion.formula, NumberLiteral):
        return None
    prefix = "" if conclusion.operator == "=" else f"{conclusion.operator} "
    return TableCell(prefix + print_formula(conclusion.formula), annotation=weight)


def _get_term_names(variable: Variable) -> list[str]:
    return list(variable.labels or [term.name for term in variable.terms])
