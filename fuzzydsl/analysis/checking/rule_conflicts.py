"""Detect duplicate, contradictory and subsumed rules."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from functools import reduce
from operator import and_, or_
from typing import NamedTuple

import numpy as np

from fuzzydsl.analysis.checking.messages import format_rule_reference, get_rule_location
from fuzzydsl.analysis.operators import has_crisp_consequents, is_additive
from fuzzydsl.diagnostics import Diagnostic, Severity
from fuzzydsl.engine import is_equivalent
from fuzzydsl.language.printer import print_conclusion
from fuzzydsl.model.rules import NOT, And, Clause, Condition, Not, Or, get_conjuncts, iter_clauses
from fuzzydsl.model.structure import ConsequentRef, ResolvedRuleBase
from fuzzydsl.names import format_name_list

_SAMPLE_DEGREES = np.linspace(0, 1, 41)


class RuleConflict(NamedTuple):
    """A conflict of `consequent` with `other`, identified by its diagnostic `code`."""

    code: str
    consequent: ConsequentRef
    other: ConsequentRef
    severity: Severity = "warning"


def find_rule_conflicts(structure: ResolvedRuleBase) -> Iterator[Diagnostic]:
    """Return one diagnostic per conflicting pair of rules in `structure`, over all their conclusions."""
    keys = [_make_conjunction_key(rule.condition) for rule in structure.rules]
    conflicts_by_pair: dict[tuple[str, int, int], list[RuleConflict]] = defaultdict(list)
    for name in structure.consequents:
        for conflict in _ConflictFinder(structure, name, keys).find_conflicts():
            conflicts_by_pair[
                conflict.code, conflict.consequent.rule_index, conflict.other.rule_index
            ].append(conflict)
    return map(_make_diagnostic, conflicts_by_pair.values())


class _ConflictFinder:
    """A pairwise comparison of the rules that conclude the variable `name`."""

    def __init__(self, structure: ResolvedRuleBase, name: str, keys: Sequence[Hashable]) -> None:
        self._structure, self._condition_keys = structure, keys
        self._consequents = [
            consequent for consequent in structure.consequents[name] if consequent.rule.weight > 0
        ]
        self._is_competitive = not is_additive(structure, name)
        self._is_max_aggregation = is_equivalent(structure.get_operator("aggregation", name), np.maximum)
        self._is_inverted = structure.get_consequent_kind(name) == "sets" and has_crisp_consequents(
            structure, name
        )
        self._operators = {
            block: tuple(structure.get_operator(kind, block) for kind in ("tnorm", "snorm", "implication"))
            for block in {consequent.block for consequent in self._consequents}
        }

    def find_conflicts(self) -> Iterator[RuleConflict]:
        by_condition: dict[Hashable, dict[Hashable, ConsequentRef]] = defaultdict(dict)
        by_conclusion: dict[Hashable, list[ConsequentRef]] = defaultdict(list)
        conclusion_ids: dict[Hashable, int] = {}  # Hashing a formula is slow, so it is done once.
        for consequent in self._consequents:
            operators, conclusion_id = (
                self._operators[consequent.block],
                conclusion_ids.setdefault(self._get_conclusion_key(consequent), len(conclusion_ids)),
            )
            same_condition = by_condition[self._condition_keys[consequent.rule_index], operators]
            if (first := same_condition.setdefault(conclusion_id, consequent)) is not consequent:
                yield RuleConflict("duplicate-rule", consequent, first)
                continue
            by_conclusion[conclusion_id, operators].append(consequent)
            first = next(iter(same_condition.values()))
            # Weights that sum to at most 1 distribute one conclusion over two terms.
            if (
                self._is_competitive
                and first.rule_index != consequent.rule_index
                and first.rule.weight + consequent.rule.weight > 1 + 1e-9
            ):
                yield RuleConflict("contradiction", consequent, first)
        for group in by_conclusion.values() if self._is_competitive and not self._is_inverted else ():
            yield from self._find_subsumed_rules(group) if len(group) > 1 else ()

    def _get_conclusion_key(self, consequent: ConsequentRef) -> Hashable:
        conclusion = consequent.conclusion
        if isinstance(conclusion, Clause):
            return conclusion.term, conclusion.modifiers, conclusion.points
        return conclusion.operator, conclusion.formula

    def _find_subsumed_rules(self, group: list[ConsequentRef]) -> Iterator[RuleConflict]:
        """Yield the subsumed rules of `group`. A set of rules is a bitmask over the indices of `group`."""
        masks_by_bound: dict[Hashable, int] = defaultdict(int)
        for index, consequent in enumerate(group):
            for key in self._iter_upper_bound_keys(consequent):
                masks_by_bound[key] |= 1 << index
        unreported_mask = (1 << len(group)) - 1
        for index, general in enumerate(group):
            if not unreported_mask >> index & 1:
                continue
            bounded_mask = (
                self._find_bounded_rules(general.rule.condition, masks_by_bound, general.block)
                & unreported_mask
                & ~(1 << index)
            )
            while bounded_mask:
                bit = bounded_mask & -bounded_mask
                consequent, bounded_mask = group[bit.bit_length() - 1], bounded_mask ^ bit
                if consequent.rule.weight <= general.rule.weight:
                    unreported_mask ^= bit
                    is_redundant = self._is_max_aggregation and isinstance(consequent.conclusion, Clause)
                    yield RuleConflict(
                        "subsumed-rule", consequent, general, "warning" if is_redundant else "note"
                    )

    def _iter_upper_bound_keys(self, consequent: ConsequentRef) -> Iterator[Hashable]:
        """Yield the keys of the conditions whose degree is an upper bound on that of `consequent`."""
        for conjunct in get_conjuncts(consequent.rule.condition):
            yield _make_condition_key(conjunct)
            if isinstance(conjunct, Clause) and conjunct.relaxed is None:
                for hedge_count, hedge in enumerate(self._structure.get_hedges(conjunct.modifiers)[::-1], 1):
                    if (hedge.apply(_SAMPLE_DEGREES.copy()) > _SAMPLE_DEGREES).any():
                        break
                    yield _make_condition_key(conjunct.copy_with(modifiers=conjunct.modifiers[hedge_count:]))

    def _find_bounded_rules(
        self, condition: Condition | None, masks_by_bound: dict[Hashable, int], block: str | None
    ) -> int:
        """Return the bitmask of the rules whose degree never exceeds that of `condition`."""
        if condition is None:
            return -1
        if not isinstance(condition, And | Or):
            return masks_by_bound.get(_make_condition_key(condition), 0)
        operand_masks = [
            self._find_bounded_rules(operand, masks_by_bound, block) for operand in condition.operands
        ]
        if isinstance(condition, Or):
            return reduce(or_, operand_masks, masks_by_bound.get(_make_condition_key(condition), 0))
        bounded_mask = reduce(and_, operand_masks)
        # Under product, one conjunct of the specific rule cannot bound two conjuncts of the general rule.
        if bounded_mask.bit_count() > 1 and not is_equivalent(self._operators[block][0], np.minimum):
            tested_names = [
                {clause.variable for clause in iter_clauses(operand)} for operand in condition.operands
            ]
            return bounded_mask if len(set().union(*tested_names)) == sum(map(len, tested_names)) else 0
        return bounded_mask


def _make_condition_key(condition: Condition) -> Hashable:
    """Return a key for `condition` that is independent of the order of its operands."""
    if isinstance(condition, Clause):
        return condition.variable, condition.term, condition.modifiers, condition.relaxed
    if isinstance(condition, Not):
        inner = condition.operand
        return (
            _make_condition_key(inner.copy_with(modifiers=(NOT, *inner.modifiers)))
            if isinstance(inner, Clause)
            else (Not, _make_condition_key(inner))
        )
    return type(condition), _make_multiset_key(condition.operands)


def _make_conjunction_key(condition: Condition | None) -> Hashable:
    return _make_multiset_key(get_conjuncts(condition))


def _make_multiset_key(conditions: Sequence[Condition]) -> Hashable:
    keys = frozenset(map(_make_condition_key, conditions))
    return (
        keys
        if len(keys) == len(conditions)
        else frozenset(Counter(map(_make_condition_key, conditions)).items())
    )


def _make_diagnostic(conflicts: list[RuleConflict]) -> Diagnostic:
    code, consequent, other, severity = conflicts[0]
    other_reference = format_rule_reference(other.rule, other.rule_index)
    conclusions, other_conclusions = (
        format_name_list(print_conclusion(entry.conclusion) for entry in side)
        for side in (
            [conflict.consequent for conflict in conflicts],
            [conflict.other for conflict in conflicts],
        )
    )
    is_entire_rule = len(conflicts) == len(consequent.rule.conclusions)
    subject, removal = (
        ("this rule", "remove it") if is_entire_rule else (conclusions, f"remove {conclusions} from it")
    )
    if code == "duplicate-rule":
        message, help_text = f"{subject} repeats {other_reference}", "remove one of them"
    elif code == "contradiction":
        message = (
            f"this rule concludes {conclusions}, "
            f"but {other_reference} concludes {other_conclusions} from the same condition"
        )
        help_text = "remove one of them, or add a condition that distinguishes them"
    else:
        effect = "never changes the result" if severity == "warning" else "only adds weight"
        message = (
            f"{subject} {effect}: {other_reference} concludes the same, and always fires at least as strongly"
        )
        help_text = f"{removal}, or narrow the other rule"
    details = {"rule": consequent.rule_index, "other_line": other.rule.span.line if other.rule.span else None}
    return Diagnostic(
        code,
        message,
        consequent.rule.span,
        help_text,
        get_rule_location(consequent.rule, consequent.rule_index),
        severity,
        details,
    )
