"""Construction of the untrained rule base for a factor subset, in standard units."""

from collections.abc import Iterator, Mapping, Sequence, Set
from typing import NamedTuple

import numpy as np

from fuzzydsl.plugin_api import (
    And,
    Array,
    Clause,
    Condition,
    ConfiguredPlugin,
    Factor,
    Hint,
    OperatorCall,
    ResolvedRuleBase,
    Rule,
    RuleBase,
    Term,
    TrainingData,
    UseSetting,
    UseStatement,
    Variable,
    get_conjuncts,
    iter_clauses,
    make_term_names,
    round_range_outward,
    row_of_triangles,
    transform_nodes,
)
from fuzzydsl_builtin.methods.gmdh.freezing import resolve_frozen_names
from fuzzydsl_builtin.methods.gmdh.scaling import compute_scaling
from fuzzydsl_builtin.methods.gmdh.settings import GmdhSettings
from fuzzydsl_builtin.methods.gmdh.terms import make_uniform_terms

#: The initial weight of an AND neuron. At 0 its gradient would be 0, since no degree lies below it.
INITIAL_RELAXED_WEIGHT = 0.05
#: The initial sum of 1 - weight over a generated rule's secondary conditions. A weight of 1 has no effect and
#: no gradient, so large networks start nearly additive, and lower a weight for an interaction in the rows.
SECONDARY_INFLUENCE = 0.5
#: A hinted ramp initially reaches 1 at this multiple of the hinted value's distance from the mean. Rules
#: seldom fire alone or at full strength, so their weighted average is then near the hinted value.
HINT_RAMP_SCALE = 3.5


class GmdhNetwork(NamedTuple):
    """A rule base whose inputs are the factors of `subset`, in order. Each rule has its own output term."""

    subset: tuple[int, ...]
    structure: ResolvedRuleBase
    #: For each rule, the hint that it comes from, or None if it is generated.
    source_hints: tuple[Hint | None, ...]


class NetworkFactory:
    """A builder of the initial network for any factor subset of `problem`."""

    def __init__(self, problem: TrainingData, settings: GmdhSettings) -> None:
        self.factors, self.hints = problem.factors, problem.hints
        self.target = _widen_target_range(problem.target, problem.y)
        self.registry, self.scaling = problem.registry, compute_scaling(problem)
        self.operators = {
            "tnorm": _make_operator_call(settings.tnorm),
            "snorm": _make_operator_call(settings.snorm),
            "defuzzifier": OperatorCall(name="tsukamoto"),
        }
        self._default_terms = make_uniform_terms(settings.terms, settings.shape, self.registry)
        self._generated_term_factors = {
            factor.name for factor in self.factors if not factor.has_declared_terms and not factor.labels
        }
        self._hinted_terms = {
            reference for hint in self.hints for reference in _iter_term_references(hint.rule.condition)
        }
        self.hinted_mask = np.zeros(len(self.factors), dtype=bool)
        self.hinted_mask[[factor_index for hint in self.hints for factor_index in hint.factors]] = True
        self.frozen_names = resolve_frozen_names(settings.freeze, problem, settings.terms)
        frozen_factors = {*self.frozen_names, *(name.rpartition(".")[0] for name in self.frozen_names)}
        #: Factors in one class are interchangeable in a network. A negative class is minus the label count.
        self.equivalence_classes = np.array(
            [
                factor_index + 1
                if factor.has_declared_terms
                or self.hinted_mask[factor_index]
                or factor.name in frozen_factors
                else -len(factor.labels)
                for factor_index, factor in enumerate(self.factors)
            ]
        )

    def build_network(self, subset: Sequence[int]) -> GmdhNetwork:
        """Return the initial network on the factor indices in `subset`."""
        inputs = [self._make_input(factor_index) for factor_index in subset]
        hinted_rules = list(self._restrict_hints({variable.name for variable in inputs}))
        hinted_terms = {
            term_key for condition, _ in hinted_rules for term_key in _iter_term_references(condition)
        }
        term_names = {
            variable.name: self.factors[factor_index].labels or [term.name for term in variable.terms]
            for factor_index, variable in zip(subset, inputs, strict=True)
        }
        generated_rules = [(condition, None) for condition in _generate_conditions(term_names, hinted_terms)]
        antecedents: list[tuple[Condition, Hint | None]] = [*hinted_rules, *generated_rules]
        terms = [
            Term(name=str(rule_index), shape=self._make_initial_ramp(hint))
            for rule_index, (_, hint) in enumerate(antecedents)
        ]
        rules = [
            Rule(
                condition=_add_relaxed_weights(condition),
                conclusions=(Clause(variable=self.target.name, term=term.name),),
                weight=hint.rule.weight if hint else 1.0,
            )
            for (condition, hint), term in zip(antecedents, terms, strict=True)
        ]
        use = UseStatement(
            settings=tuple(UseSetting(kind=kind, call=operator) for kind, operator in self.operators.items())
        )
        base = RuleBase(statements=(use, *inputs, self._make_output(terms), *rules))
        return GmdhNetwork(
            tuple(subset), ResolvedRuleBase(base, self.registry), tuple(hint for _, hint in antecedents)
        )

    def standardise_target(self, y: float) -> float:
        """Convert the target value `y` to standard units."""
        return float((y - self.scaling.offsets[-1]) / self.scaling.scales[-1])

    def _make_input(self, factor_index: int) -> Variable:
        """Declare an input. It needs no range or default, since the rows are in range and complete."""
        factor = self.factors[factor_index]
        labels = tuple(dict.fromkeys([*factor.labels, *factor.variable.labels]))
        terms = (
            ()
            if labels
            else factor.variable.terms
            if factor.has_declared_terms
            else self._make_terms(factor, factor_index)
        )
        return Variable(role="input", name=factor.name, labels=labels, terms=terms)

    def _make_terms(self, factor: Factor, factor_index: int) -> tuple[Term, ...]:
        """Return the default terms, with a `medium` at the median if a hint uses one."""
        medium = make_term_names(3)[1]
        if len(self._default_terms) % 2 or (factor.name, medium) not in self._hinted_terms:
            return self._default_terms
        peak = float(np.clip(np.median(self.scaling.table[factor_index]), 0.1, 0.9))
        middle_index, medium_term = (
            len(self._default_terms) // 2,
            Term(name=medium, shape=row_of_triangles([0, peak, 1])[1]),
        )
        return (*self._default_terms[:middle_index], medium_term, *self._default_terms[middle_index:])

    def _make_output(self, terms: Sequence[Term]) -> Variable:
        default = self.target.default
        assert isinstance(default, float | int)
        return Variable(
            role="output", name=self.target.name, terms=tuple(terms), default=self.standardise_target(default)
        )

    def _restrict_hints(self, input_names: Set[str]) -> Iterator[tuple[Condition, Hint]]:
        """Yield the hints without their clauses on factors outside `input_names`, omitting duplicates."""

        def restrict_clause(clause: Clause) -> Clause | None:
            return self._map_extreme_term(clause) if clause.variable in input_names else None

        seen = set()
        for hint in self.hints:
            condition = hint.rule.condition and transform_nodes(hint.rule.condition, Clause, restrict_clause)
            if condition and hint.rule.weight and (condition, hint.expected) not in seen:
                seen.add((condition, hint.expected))
                yield condition, hint

    def _map_extreme_term(self, clause: Clause) -> Clause:
        """Map `low` and `high` in `clause` to the first and last default terms, whatever their count."""
        extreme_names = dict(
            zip(make_term_names(2), (self._default_terms[0].name, self._default_terms[-1].name), strict=True)
        )
        return (
            clause.copy_with(term=extreme_names.get(clause.term, clause.term))
            if clause.variable in self._generated_term_factors
            else clause
        )

    def _make_initial_ramp(self, hint: Hint | None) -> OperatorCall:
        """Return a ramp from the mean through the value of `hint`, or a flat one for a generated rule."""
        y = self.scaling.table[-1]
        value = float(np.clip(self.standardise_target(hint.expected), y.min(), y.max())) if hint else 0.0
        return OperatorCall(name="ramp", parameters=(0.0, HINT_RAMP_SCALE * value))


def _widen_target_range(target: Variable, y: Array) -> Variable:
    """Extend the range of `target` to enclose `y`, since a ramp must be non-constant within that range."""
    assert target.range
    (low, high), (data_low, data_high) = target.range, round_range_outward(y.min(), y.max())
    return target.copy_with(
        range=(low if low <= y.min() else data_low, high if high >= y.max() else data_high)
    )


def _make_operator_call(norm: ConfiguredPlugin) -> OperatorCall:
    return OperatorCall(name=norm.name, parameters=tuple(map(float, norm.settings.values())))


def _iter_term_references(condition: Condition | None) -> Iterator[tuple[str, str]]:
    return ((clause.variable, clause.term) for clause in iter_clauses(condition))


def _generate_conditions(
    term_names: Mapping[str, Sequence[str]], hinted_terms: Set[tuple[str, str]]
) -> Iterator[Condition]:
    """Yield an antecedent on all variables of `term_names` for each of their terms not in `hinted_terms`.

    That term is the primary condition. Later variables take the term with the same index, and earlier ones
    the next term. With two terms, 2k rules thus contain all four combinations for every pair of k variables.
    """
    for primary_index, (primary_name, primary_terms) in enumerate(term_names.items()):
        for term_index, primary_term in enumerate(primary_terms):
            if (primary_name, primary_term) not in hinted_terms:
                secondary_clauses = [
                    Clause(
                        variable=name,
                        term=terms[(term_index + (index < primary_index)) % len(terms)],
                        relaxed=1 - SECONDARY_INFLUENCE / (len(term_names) - 1),
                    )
                    for index, (name, terms) in enumerate(term_names.items())
                    if index != primary_index
                ]
                primary_clause = Clause(variable=primary_name, term=primary_term)
                yield (
                    And(operands=(primary_clause, *secondary_clauses))
                    if secondary_clauses
                    else primary_clause
                )


def _add_relaxed_weights(condition: Condition) -> Condition:
    """Build the AND neuron: give each top-level clause of `condition` a weight, unless it has one."""
    operands = tuple(
        operand.copy_with(relaxed=INITIAL_RELAXED_WEIGHT)
        if isinstance(operand, Clause) and operand.relaxed is None
        else operand
        for operand in get_conjuncts(condition)
    )
    return And(operands=operands) if len(operands) > 1 else operands[0]
