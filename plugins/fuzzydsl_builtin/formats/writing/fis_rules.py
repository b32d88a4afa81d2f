"""Encode rules as FIS rows: at most one term of each input, joined only by AND or only by OR."""

from collections.abc import Iterator, Sequence
from itertools import product
from math import prod

from fuzzydsl.plugin_api import NOT, And, Clause, Condition, Or, Variable, iter_clauses
from fuzzydsl_builtin.formats.name_tables import OCTAVE_HEDGE_CODES
from fuzzydsl_builtin.formats.writing.conditions import to_negation_normal_form
from fuzzydsl_builtin.formats.writing.context import ExportContext, ExportRule, get_modifier_names
from fuzzydsl_builtin.formats.writing.shapes import format_numbers

#: The maximum number of rows into which a nested condition is expanded.
MAX_ROWS_PER_RULE = 1000
_HEDGE_CODES = {hedges: code for code, hedges in OCTAVE_HEDGE_CODES.items()}


class FisRuleEncoder:
    """An encoder of the rules of `export`, for Octave if `is_octave` is set, and otherwise for MATLAB."""

    def __init__(self, export: ExportContext, is_octave: bool) -> None:
        self.export, self.is_octave = export, is_octave
        self.term_numbers = {
            name: {t.name: i for i, t in enumerate(terms, 1)} for name, terms in export.terms.items()
        }
        #: For each kind of norm, the blocks whose rows apply it.
        self.blocks_by_norm: dict[str, dict[str | None, None]] = {"tnorm": {}, "snorm": {}}

    def encode_rule(self, rule: ExportRule) -> list[str]:
        """Return the rows of the `[Rules]` section that are equivalent to `rule`."""
        rows = []
        for antecedents, kind in self._flatten_condition(rule):
            if len(antecedents) > 1:
                self.blocks_by_norm[kind][rule.block] = None
            condition, connective_code = (
                self._encode_clauses(antecedents, self.export.inputs),
                1 if kind == "tnorm" else 2,
            )
            for conclusions in _split_repeated_outputs(rule.conclusions):
                consequent_text = self._encode_clauses(conclusions, self.export.outputs)
                rows.append(
                    f"{condition}, {consequent_text} ({format_numbers([rule.weight])}) : {connective_code}"
                )
        return rows

    def _flatten_condition(self, rule: ExportRule) -> list[tuple[Sequence[Clause], str]]:
        condition = to_negation_normal_form(self.export, rule)
        antecedents = list(iter_clauses(condition))
        operands = condition.operands if isinstance(condition, And | Or) else antecedents
        if len({antecedent.variable for antecedent in antecedents}) == len(operands) == len(antecedents):
            return [(antecedents, "snorm" if isinstance(condition, Or) else "tnorm")]
        # Every t-norm distributes over the maximum, and so do implication and a rule's weight.
        structure = self.export.structure
        aggregations = {structure.get_keyword_setting("aggregation", c.variable) for c in rule.conclusions}
        if (
            aggregations | {structure.get_setting("snorm", rule.block).name} != {"maximum"}
            or _count_alternatives(condition) > MAX_ROWS_PER_RULE
        ):
            help_text = (
                "a FIS rule tests each input once, with only ANDs or only ORs; FLL and FCL have no such limit"
            )
            raise self.export.make_unsupported_error(
                "this condition", rule.condition.span or rule.span, help_text
            )
        alternatives = list(_iter_alternatives(condition))
        if any(
            len({antecedent.variable for antecedent in antecedents}) < len(antecedents)
            for antecedents in alternatives
        ):
            raise self.export.make_unsupported_error(
                "two terms of one input joined by AND", rule.span, "define their overlap as a term"
            )
        self.export.report.note("more-rules", "a rule with a nested OR becomes a rule for each alternative")
        return [(antecedents, "tnorm") for antecedents in alternatives]

    def _encode_clauses(self, clauses: Sequence[Clause], variables: list[Variable]) -> str:
        codes = {clause.variable: self._encode_clause(clause) for clause in clauses}
        return " ".join(codes.get(variable.name, "0") for variable in variables)

    def _encode_clause(self, clause: Clause) -> str:
        is_negated = clause.modifiers[:1] == (NOT,)
        names = get_modifier_names(clause)
        hedge_code = _HEDGE_CODES.get(names[is_negated:])
        if hedge_code is None:
            help_text = "it has NOT, followed by `somewhat`, `very`, `very very` or `extremely`"
            raise self.export.make_unsupported_error(f"`{' '.join(names)}`", clause.span, help_text)
        if hedge_code and not self.is_octave:
            self.export.report.warn(
                "octave-only", "hedges are written in Octave's codes, which MATLAB does not read"
            )
        return (
            f"{'-' * is_negated}{self.term_numbers[clause.variable][clause.term]}"
            f"{f'.{hedge_code:02}' * bool(hedge_code)}"
        )


def _count_alternatives(condition: Condition) -> int:
    if isinstance(condition, And | Or):
        return (prod if isinstance(condition, And) else sum)(map(_count_alternatives, condition.operands))
    return 1


def _iter_alternatives(condition: Condition) -> Iterator[tuple[Clause, ...]]:
    if isinstance(condition, And):
        yield from (sum(parts, ()) for parts in product(*map(_iter_alternatives, condition.operands)))
    elif isinstance(condition, Or):
        yield from (
            alternative for operand in condition.operands for alternative in _iter_alternatives(operand)
        )
    else:
        yield tuple(iter_clauses(condition))


def _split_repeated_outputs(conclusions: Sequence[Clause]) -> list[Sequence[Clause]]:
    has_repeated_output = len({conclusion.variable for conclusion in conclusions}) < len(conclusions)
    return [[conclusion] for conclusion in conclusions] if has_repeated_output else [conclusions]
