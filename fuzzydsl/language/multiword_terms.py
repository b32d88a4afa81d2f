"""Disambiguate `very high`: a declared multi-word term, or a hedge applied to a term.

Only the text is ambiguous. In the model a clause's modifiers are always operators, so the parser merges
the words of a declared term, and the printer quotes a term that would otherwise be merged.
"""

from collections.abc import Callable, Iterable
from itertools import takewhile

from fuzzydsl.model.rulebase import RuleBase
from fuzzydsl.model.rules import NOT, Clause, Rule
from fuzzydsl.model.transform import transform_nodes
from fuzzydsl.model.variables import Variable
from fuzzydsl.names import NameIndex, format_label, normalise_name


def merge_multiword_terms(base: RuleBase) -> RuleBase:
    """Return the parsed `base` with each word sequence that spells a declared term replaced by that term."""
    return _rewrite_clauses(base, _TermIndex.merge_words)


def quote_ambiguous_terms(base: RuleBase) -> RuleBase:
    """Return `base` with `is_quoted` set on each clause whose hedges and term spell a declared term."""

    def quote_term(index: _TermIndex, clause: Clause) -> Clause:
        return clause if index.merge_words(clause) is clause else clause.copy_with(is_quoted=True)

    return _rewrite_clauses(base, quote_term)


class _TermIndex:
    """Look up the terms or labels of `variable` by their words, ignoring case and separators."""

    def __init__(self, variable: Variable) -> None:
        self._names_by_words: dict[tuple[str, ...], list[str]] = {}
        for name in variable.labels or (term.name for term in variable.terms):
            self._names_by_words.setdefault(_split_words([name]), []).append(name)
        self.max_word_count = max(map(len, self._names_by_words), default=0)

    def merge_words(self, clause: Clause) -> Clause:
        """Return `clause` with the longest declared term that its last words spell, or `clause` itself.

        `NOT` is part of a term only if no declared term follows it, so it can always negate one.
        """
        if clause.is_quoted:
            return clause
        if clause.points is not None:
            modifiers = (*clause.modifiers, clause.term, "POINTS")
            spelled = clause.copy_with(modifiers=modifiers, term=format_label(clause.points), points=None)
            if len((merged := self.merge_words(spelled)).modifiers) <= len(clause.modifiers):
                return merged
        # A hedge with parameters is never part of a term, and neither is anything before it.
        names = [*takewhile(lambda modifier: isinstance(modifier, str), reversed(clause.modifiers))]
        words = (*map(str, reversed(names)), clause.term)
        term_start = None
        for start in reversed(range(max(0, len(words) - self.max_word_count), len(words))):
            if words[start] == NOT and term_start is not None:
                break
            if _split_words(words[start:]) in self._names_by_words:
                term_start = start
        if term_start is None or term_start == len(names):
            return clause
        modifiers = clause.modifiers[: term_start - len(names)]
        return clause.copy_with(modifiers=modifiers, term=self._find_name(words[term_start:]))

    def _find_name(self, words: tuple[str, ...]) -> str:
        """Return the declared name that `words` spell. If ambiguous, return them for `resolve` to reject."""
        candidates = self._names_by_words[_split_words(words)]
        if len(candidates) == 1:
            return candidates[0]
        names = NameIndex(candidates)
        return names.find(" ".join(words)) or names.find("_".join(words)) or " ".join(words)


def _split_words(names: Iterable[str]) -> tuple[str, ...]:
    """Return the case-folded words of `names`, split at whitespace and underscores."""
    return tuple(normalise_name(" ".join(names)).replace("_", " ").split())


def _rewrite_clauses(base: RuleBase, rewrite: Callable[[_TermIndex, Clause], Clause]) -> RuleBase:
    """Return `base` with `rewrite` applied to each clause of several words, if any term has several."""
    indices = {variable.name: _TermIndex(variable) for variable in base.variables}
    if all(index.max_word_count < 2 for index in indices.values()):
        return base
    variable_names = NameIndex(indices)

    def rewrite_clause(clause: Clause) -> Clause:
        name = variable_names.find(clause.variable) if clause.modifiers or clause.points is not None else None
        return clause if name is None else rewrite(indices[name], clause)

    def rewrite_rule(rule: Rule) -> Rule:
        try:
            return transform_nodes(rule, Clause, rewrite_clause)
        except RecursionError:  # `resolve` reports the excessive nesting, with its location.
            return rule

    statements = (
        rewrite_rule(statement) if isinstance(statement, Rule) else statement for statement in base.statements
    )
    return base.copy_with(statements=tuple(statements))
