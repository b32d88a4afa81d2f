"""The contribution of each input to an output: from the rules of a sum, and otherwise by Shapley values."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from fuzzydsl.analysis.details.queries import (
    DetailColumns,
    DetailFunction,
    QuerySession,
    finalise_value,
    make_previous_formula,
    split_into_chunks,
)
from fuzzydsl.analysis.operators import is_additive
from fuzzydsl.analysis.shapley import make_shapley_design
from fuzzydsl.arrays import Array
from fuzzydsl.engine import (
    EvaluationSession,
    Evaluator,
    LabelProbability,
    Query,
    RuleStrength,
    VariableValue,
    compile_queries,
)
from fuzzydsl.model.formulas import ArithmeticExpression, Formula, NumberLiteral, UnaryMinus, iter_references
from fuzzydsl.model.rules import Assignment, iter_clauses
from fuzzydsl.model.structure import ResolvedRuleBase
from fuzzydsl.model.variables import Variable

#: Relative differences below this are rounding errors.
ROUNDING_TOLERANCE = 1e-9


class Summand(NamedTuple):
    """`sign` times `formula` times the strength of rule `rule_index`, which together read `sources`."""

    rule_index: int
    sign: float
    formula: Formula
    sources: list[str]


def compile_contributions(evaluator: Evaluator, output: Variable) -> DetailFunction:
    """Return the function for the base of `output` and the contribution of each source of `evaluator`.

    They sum to the output's value, or for labels to the probability of the selected label.
    """
    if _is_sum_of_rules(evaluator.rule_base, output):
        return _compile_rule_contributions(evaluator, output)
    return _compile_shapley_contributions(evaluator, output)


def _is_sum_of_rules(structure: ResolvedRuleBase, output: Variable) -> bool:
    """Return whether `output` sums formulas, and reads no variable that other rules conclude."""
    if output.labels or not output.is_concluded or not is_additive(structure, output.name):
        return False
    if not all(isinstance(c.conclusion, Assignment) for c in structure.consequents[output.name]):
        return False
    return structure.consequents.keys().isdisjoint(
        _list_transitive_dependencies(structure.dependencies, structure.dependencies[output.name])
    )


def _list_transitive_dependencies(dependencies: Mapping[str, list[str]], names: Iterable[str]) -> set[str]:
    """Return `names` and all that they reach in the graph `dependencies`."""
    reached, pending = set[str](), list(names)
    while pending:
        if (name := pending.pop()) not in reached:
            reached.add(name)
            pending += dependencies.get(name, [])
    return reached


def _split_sum(formula: Formula, sign: float) -> Iterator[tuple[float, Formula]]:
    """Yield the signed operands of the sum `formula` times `sign`."""
    if isinstance(formula, UnaryMinus):
        yield from _split_sum(formula.operand, -sign)
    elif isinstance(formula, ArithmeticExpression) and formula.operators[0] in "+-":
        for operator, operand in zip(("+", *formula.operators), formula.operands, strict=True):
            yield from _split_sum(operand, -sign if operator == "-" else sign)
    else:
        yield sign, formula


def _list_summands(evaluator: Evaluator, output: Variable) -> Iterator[Summand]:
    structure = evaluator.rule_base
    formula_dependencies = {
        name: structure.dependencies[name] + structure.lagged_dependencies[name]
        for name, variable in structure.variables.items()
        if variable.formula
    }
    source_names = set(evaluator.sources)
    for consequent in structure.consequents[output.name]:
        conclusion = consequent.conclusion
        assert isinstance(conclusion, Assignment)
        condition_names = [clause.variable for clause in iter_clauses(consequent.rule.condition)]
        for sign, formula in _split_sum(conclusion.formula, -1.0 if conclusion.operator == "-=" else 1.0):
            names = [*condition_names, *(reference.name for reference, _ in iter_references(formula))]
            sources = _list_transitive_dependencies(formula_dependencies, names) & source_names
            yield Summand(consequent.rule_index, sign, formula, sorted(sources))


def _compile_rule_contributions(evaluator: Evaluator, output: Variable) -> DetailFunction:
    """Return a function that divides each summand of `output` equally among the sources that it reads."""
    summands = list(_list_summands(evaluator, output))
    formulas: dict[Any, Formula] = {
        ("value", index): summand.formula
        for index, summand in enumerate(summands)
        if not isinstance(summand.formula, NumberLiteral)
    }
    session = QuerySession(
        evaluator,
        {summand.rule_index: RuleStrength(summand.rule_index) for summand in summands},
        formulas | {"previous": make_previous_formula(output)},
    )

    @np.errstate(all="ignore")
    def compute_contributions(columns: Mapping[str, Array], values: Array) -> DetailColumns:
        results = session.evaluate_rows(columns, len(values))
        base, magnitude = np.zeros((2, len(values)))
        effects = {name: np.zeros(len(values)) for name in evaluator.sources}
        for index, (rule_index, sign, formula, sources) in enumerate(summands):
            value = formula.value if isinstance(formula, NumberLiteral) else results["value", index]
            effect = np.where(results[rule_index] > 0, sign * results[rule_index] * value, 0.0)
            magnitude += np.abs(effect)
            for total in [effects[name] for name in sources] or [base]:
                total += effect / (len(sources) or 1)

        def finalise(concluded: Array) -> Any:
            return finalise_value(output, concluded, results["previous"])

        total_effect, tolerance = sum(effects.values()), ROUNDING_TOLERANCE * magnitude
        scale: Any = 1.0
        if output.is_clipped or output.transform:
            # The slope of the secant from the base to the value, or of the tangent if the effects cancel.
            step = np.where(np.abs(total_effect) > tolerance, total_effect, tolerance + (magnitude == 0))
            slope = (finalise(base + step) - finalise(base)) / step
            scale = np.where(np.abs(slope - 1) < ROUNDING_TOLERANCE, 1.0, slope)
        # Any other value is a default, to which no input contributes.
        is_from_rules = np.isclose(finalise(base + total_effect), values, ROUNDING_TOLERANCE, tolerance)
        return _make_columns(
            np.where(is_from_rules, finalise(base), values),
            {name: np.where(is_from_rules, effect * scale, 0.0) for name, effect in effects.items()},
            evaluator,
        )

    return split_into_chunks(compute_contributions, len(summands) + len(evaluator.sources))


def _get_reference_value(variable: Variable) -> float:
    """Return the encoded default of `variable`, or else its first label, its range's midpoint, or 0."""
    if isinstance(variable.default, str):
        return variable.labels.index(variable.default)
    value = np.mean(variable.range or 0.0) if variable.default is None else variable.default
    return float(finalise_value(variable, value, 0.0))


def _compile_shapley_contributions(evaluator: Evaluator, output: Variable) -> DetailFunction:
    """Return a function for the Shapley values of `output`. An absent source has its reference value."""
    structure = evaluator.rule_base
    dependencies = {
        n: names + structure.lagged_dependencies[n] for n, names in structure.dependencies.items()
    }
    relevant_names = _list_transitive_dependencies(dependencies, [output.name])
    players = [name for name in evaluator.sources if name in relevant_names]
    subsets, weights = make_shapley_design(len(players), np.random.default_rng(0))
    masks = dict(zip(players, subsets.T[:, :, None], strict=True))
    references = {name: _get_reference_value(structure.variables[name]) for name in players}
    queries: list[Query] = [LabelProbability(output.name, label) for label in output.labels]
    subset_evaluator = compile_queries(
        structure, queries or [VariableValue(output.name)], evaluator.mode, row_flags=False
    )
    # Rules that read earlier rows need a separate history for each subset.
    sessions = [EvaluationSession(subset_evaluator) for _ in subsets[: None if evaluator.is_stateful else 1]]
    uncovered_value = 1 / len(output.labels) if output.labels else _get_reference_value(output)

    @np.errstate(all="ignore")
    def compute_contributions(columns: Mapping[str, Array], values: Array) -> DetailColumns:
        shape = (len(sessions), len(subsets) // len(sessions) * len(values))
        mixed_columns = {
            name: np.where(mask, columns[name], references[name]).reshape(shape)
            for name, mask in masks.items()
        }
        session_results = []
        for index, session in enumerate(sessions):
            sources = [mixed_columns[n][index] if n in masks else np.nan for n in subset_evaluator.sources]
            session_results.append(list(session(sources, shape[1], 1).values.values()))
        results = np.concatenate(session_results, axis=1).reshape(
            len(queries) or 1, len(subsets), len(values)
        )
        label_indices = np.nan_to_num(values).astype(np.intp) if output.labels else 0
        subset_values = results[label_indices, :, np.arange(len(values))]
        subset_values[~np.isfinite(subset_values)] = uncovered_value
        base = subset_values[:, 0]
        differences = subset_values - base[:, None]
        effects = differences @ weights
        effects[np.abs(effects) < 1e-13 * np.abs(differences).max(axis=1, keepdims=True)] = 0
        return _make_columns(
            np.where(np.isfinite(values), base, values), dict(zip(players, effects.T, strict=True)), evaluator
        )

    return split_into_chunks(compute_contributions, len(subsets) * (len(players) + len(queries) + 1))


def _make_columns(base: Array, effects: Mapping[str, Array], evaluator: Evaluator) -> DetailColumns:
    """Return `base`, and the `effects` or 0 for each source of `evaluator`. A NaN in `base` spreads."""
    zeros = np.where(np.isfinite(base), 0.0, np.nan)
    return {"base": base} | {
        f"contribution_{name}": zeros + effects.get(name, 0.0) for name in evaluator.sources
    }
