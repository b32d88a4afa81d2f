"""The baselines of a fit: the mean and a linear model. Both have the signature of a method."""

import numpy as np

from fuzzydsl import defaults
from fuzzydsl.learning.data.scaling import Standardiser
from fuzzydsl.learning.fit.problem import MethodResult, TrainingData
from fuzzydsl.learning.fit.ridge import fit_ridge
from fuzzydsl.model.builder import RuleBaseBuilder
from fuzzydsl.model.formulas import make_linear_formula
from fuzzydsl.model.rounding import has_variation, rounded

#: The linear model is fitted to a sample of the rows if the design matrix would be larger than this.
MAX_DESIGN_CELLS = 5_000_000


def fit_mean_model(problem: TrainingData, rng: np.random.Generator) -> MethodResult:
    """Return one rule that predicts the mean of `problem.y`. `rng` is unused."""
    builder, y = RuleBaseBuilder(problem, **defaults.WEIGHTED_AVERAGE_OPERATORS), problem.y
    builder.start_rule_group("No factor is used: this is the mean of the rows.")
    builder.rule([], rounded(y.mean(), y.std() / 1000) if has_variation(y) else np.median(y))
    return MethodResult(builder.statements, {})


def fit_linear_model(problem: TrainingData, rng: np.random.Generator) -> MethodResult:
    """Return a ridge regression on all factors of `problem`, with one constant for each label.

    `rng` samples the rows of a large table.
    """
    builder = RuleBaseBuilder(problem)
    numeric_factors = np.flatnonzero(~problem.is_categorical)
    column_count = sum(len(factor.labels) or 1 for factor in problem.factors)
    rows = rng.permutation(len(problem.y))[: max(MAX_DESIGN_CELLS // column_count, 1000)]
    design, y = (
        problem.encode_factors([*numeric_factors, *np.flatnonzero(problem.is_categorical)], rows),
        problem.y[rows],
    )
    standardiser = Standardiser.from_values(design)
    weights = fit_ridge(standardiser.transform(design), y - y.mean()).weights / standardiser.deviations
    coefficients = {
        problem.factors[factor].name: float(weight)
        for factor, weight in zip(numeric_factors, weights, strict=False)
    }
    builder.rule([], make_linear_formula(float(y.mean() - weights @ standardiser.means), coefficients))
    label_clauses = [clause for factor in problem.factors for clause in builder.labels(factor.name)]
    for clause, weight in zip(label_clauses, weights[len(numeric_factors) :], strict=True):
        builder.add_contribution([clause], weight)
    return MethodResult(builder.statements, {})
