"""Conversion of a compact model to the statements of a rule file."""

from collections import defaultdict
from collections.abc import Sequence

from fuzzydsl.plugin_api import (
    MISSING,
    NOT,
    Assignment,
    Clause,
    Condition,
    Hint,
    Not,
    NumberLiteral,
    OperatorCall,
    RuleBaseBuilder,
    Statement,
    TermShape,
    TrainingData,
    make_term_list,
)
from fuzzydsl_builtin.methods.compact import model as compact
from fuzzydsl_builtin.methods.compact.naming import name_ramps

NUMERIC_COMMENT = "Each rule adds its value to the base, in proportion to how true its condition is."
POINTS_COMMENT = (
    "Each rule adds its points to a label, in proportion to how true its condition is. The most points win."
)


def write_statements(
    model: compact.CompactModel, problem: TrainingData, hints: Sequence[Hint], inputs: compact.Inputs
) -> list[Statement]:
    """Return `model` of `problem` as statements. It reads `inputs`, whose hint columns belong to `hints`."""
    used_hints = [hints[term.index] for term in model.terms if isinstance(term, compact.HintAntecedent)]
    builder = RuleBaseBuilder(problem, **(Hint.OPERATORS if used_hints else {"tnorm": "product"}))
    ramp_clauses = _declare_ramps(builder, model, problem, used_hints, inputs)
    target = problem.target

    def make_condition(term: compact.Term, is_negated: bool) -> Condition:
        if isinstance(term, compact.HintAntecedent):
            antecedent = hints[term.index].rule.condition
            assert antecedent
            return antecedent
        factor = problem.factors[term.factor]
        condition: Condition
        if isinstance(term, compact.LabelSet):
            labels = [factor.labels[index] for index in term.labels]
            other_labels = [label for label in factor.variable.labels if label not in labels]
            if is_negated and len(other_labels) <= len(labels):
                labels, is_negated = other_labels, False
            condition = make_term_list(factor.name, labels)
        elif isinstance(term, compact.Ramp):
            condition = ramp_clauses[term]
        else:
            condition = Clause(variable=factor.name, term=MISSING)
        if not is_negated:
            return condition
        return (
            condition.copy_with(modifiers=(NOT,)) if isinstance(condition, Clause) else Not(operand=condition)
        )

    def make_conclusion(output: int, constant: float) -> Clause | Assignment:
        if target.labels:
            return Clause(variable=target.name, term=target.labels[output], points=constant)
        formula = NumberLiteral(value=abs(constant))
        return Assignment(variable=target.name, formula=formula, operator="-=" if constant < 0 else "+=")

    if not model.rules:
        builder.start_rule_group(
            "No rule is used: this is the base rate."
            if target.labels
            else "No rule is used: this is the mean of the rows."
        )
    else:
        builder.start_rule_group(POINTS_COMMENT if target.labels else NUMERIC_COMMENT)
    if target.labels:
        outputs = [output for output, points in enumerate(model.base) if points] or [0]
        builder.rule([], *(make_conclusion(output, model.base[output]) for output in outputs))
    else:
        builder.update_variable(target.name, is_clipped=bool(model.rules))
        builder.rule([], model.base[0])
    for rule in model.rules:
        is_hint = isinstance(rule.conditions[0].term, compact.HintAntecedent)
        builder.rule(
            [make_condition(*condition) for condition in rule.conditions],
            make_conclusion(rule.output, rule.constant),
            inline_comment=f"support {round(rule.support)} rows" + "; the condition of a hint" * is_hint,
        )
    return builder.statements


def _declare_ramps(
    builder: RuleBaseBuilder,
    model: compact.CompactModel,
    problem: TrainingData,
    used_hints: Sequence[Hint],
    inputs: compact.Inputs,
) -> dict[compact.Ramp, Clause]:
    """Add the ramps of `model` to `builder` in ascending order, and return the clause of each.

    Terms that the expert declared, or that `used_hints` may read, keep their names.
    """
    hinted_factors = {factor for hint in used_hints for factor in hint.factors}
    coverages: dict[int, dict[compact.Ramp, float]] = defaultdict(dict)
    for term in model.terms:
        if isinstance(term, compact.Ramp):
            coverages[term.factor][term] = float(term.compute_degrees(inputs).mean())
    clauses = {}
    for index, ramp_coverages in coverages.items():
        factor = problem.factors[index]
        if not factor.has_declared_terms and index not in hinted_factors:
            builder.update_variable(factor.name, terms=(), even_term_count=0)
        existing = {
            term.name.lower(): float(
                TermShape.from_term(term, problem.registry)(problem.values[:, index]).mean()
            )
            for term in builder.get_variable(factor.name).terms
        }
        for stem, is_rising in (("low", False), ("high", True)):
            ramps = [ramp for ramp in ramp_coverages if (ramp.one_at > ramp.zero_at) == is_rising]
            ramps.sort(key=ramp_coverages.__getitem__, reverse=is_rising)
            names = name_ramps(stem, [ramp_coverages[ramp] for ramp in ramps], existing)
            for ramp, name in zip(ramps, names, strict=True):
                shape = OperatorCall(name="ramp", parameters=(ramp.zero_at, ramp.one_at))
                [clauses[ramp]] = builder.terms(factor.name, [shape], [name])
    return clauses
