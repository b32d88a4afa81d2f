"""Convert zero-width output terms to singletons: such a set has no area, and denotes a single value."""

from fuzzydsl.model.rulebase import Statement
from fuzzydsl.model.rules import Clause, Conclusion
from fuzzydsl.model.structure import ResolvedRuleBase
from fuzzydsl.model.variables import Variable


def convert_zero_width_terms(structure: ResolvedRuleBase) -> ResolvedRuleBase:
    """Return `structure` with singletons for the terms of each variable that concludes no set with an area.

    Beside sets that have an area, a zero-width term stays a set. See `ResolvedRuleBase.find_point`.
    """

    def is_point(conclusion: Conclusion) -> bool:
        is_unmodified = isinstance(conclusion, Clause) and not conclusion.modifiers
        return is_unmodified and structure.find_point(conclusion) is not None

    positions: dict[tuple[str, str], float | None] = {}
    for name, consequents in structure.consequents.items():
        conclusions = [consequent.conclusion for consequent in consequents]
        if not structure.variables[name].labels and all(
            structure.is_value_conclusion(conclusion) or is_point(conclusion) for conclusion in conclusions
        ):
            clauses = (c for c in conclusions if isinstance(c, Clause) and is_point(c))
            positions |= {(name, clause.term): structure.find_point(clause) for clause in clauses}

    def convert_statement(statement: Statement) -> Statement:
        if not isinstance(statement, Variable):
            return statement
        terms = (t.convert_to_singleton(positions.get((statement.name, t.name))) for t in statement.terms)
        return statement.copy_with(terms=tuple(terms))

    if not positions:
        return structure
    statements = tuple(map(convert_statement, structure.base.statements))
    return ResolvedRuleBase(structure.base.copy_with(statements=statements), structure.registry)
