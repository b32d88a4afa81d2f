"""The relative importance of each factor of a model."""

from collections.abc import Mapping, Sequence

import numpy as np

from fuzzydsl.learning.fit.dataset import list_rule_inputs
from fuzzydsl.learning.fit.formulas import compile_variables
from fuzzydsl.learning.fit.preparation import TrainingSample
from fuzzydsl.learning.fit.target_model import TargetModel
from fuzzydsl.learning.permutation import compute_permutation_effects
from fuzzydsl.model.structure import ResolvedRuleBase
from fuzzydsl.model.transform import convert_to_inputs

MAX_PERMUTATION_ROWS = 1000


def list_used_factors(name: str, structure: ResolvedRuleBase, factors: Sequence[str]) -> list[str]:
    """Return the `factors` that `name` reads in `structure`, directly or through private variables."""
    factor_names, dependencies = set(factors), list(structure.dependencies[name])
    for dependency in dependencies:  # The loop appends to this list.
        if dependency not in factor_names:
            dependencies += [
                indirect for indirect in structure.dependencies[dependency] if indirect not in dependencies
            ]
    return [dependency for dependency in dependencies if dependency in factor_names]


def compute_importances(
    models: Sequence[TargetModel], sample: TrainingSample, structure: ResolvedRuleBase
) -> dict[str, float]:
    """Return the importance of each factor of `models` in descending order, normalised to a sum of 1.

    Where a method reports none, permutation importance is measured by evaluating `structure` on `sample`.
    Each label is weighted by the variance of its score.
    """
    totals: dict[str, float] = {}
    for model in models:
        name, importances = model.problem.target.name, model.result.importances
        if name in structure.variables:
            factors = list_used_factors(name, structure, sample.dataset.factors)
        else:  # The score has become the points of a label, which only has the factors of its own rules.
            name = model.target
            rule_inputs = dict.fromkeys(n for rule in model.base.rules for n in list_rule_inputs(rule))
            factors = [factor for factor in sample.dataset.factors if factor in rule_inputs]
        if importances is None:
            importances = (
                _compute_permutation_importances(name, factors, sample, structure)
                if len(factors) > 1
                else dict.fromkeys(factors, 1)
            )
        magnitudes = np.array([importances.get(factor, 0.0) for factor in factors]) + 1e-300
        for factor, fraction in zip(factors, magnitudes / magnitudes.sum(), strict=True):
            totals[factor] = totals.get(factor, 0.0) + float(fraction) * (
                1 if model.label is None else float(model.problem.y.var())
            )
    grand_total = sum(totals.values())
    return {name: totals[name] / grand_total for name in sorted(totals, key=totals.__getitem__, reverse=True)}


def _compute_permutation_importances(
    name: str, factors: Sequence[str], sample: TrainingSample, structure: ResolvedRuleBase
) -> Mapping[str, float]:
    """Return the root mean square change in variable `name` when each of `factors` is permuted."""
    base = convert_to_inputs(structure.base, factors)
    evaluator = compile_variables(ResolvedRuleBase(base, structure.registry), [name])
    rows = sample.rows[:: 1 + len(sample.rows) // MAX_PERMUTATION_ROWS]
    columns = {source: sample.dataset.columns[source][rows] for source in evaluator.sources}
    permutation = np.random.default_rng(0).permutation(len(rows))
    effects = compute_permutation_effects(
        lambda inputs: evaluator.evaluate_columns(inputs)[name], columns, permutation, factors
    )
    return {factor: float(np.sqrt(np.nansum(effect**2) / len(rows))) for factor, effect in effects.items()}
