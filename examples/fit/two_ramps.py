"""A complete fitting method: two rules on the factor that is most correlated with the target."""

import numpy as np

from fuzzydsl import hookimpl
from fuzzydsl.plugin_api import MethodResult, RuleBaseBuilder, rounded, row_of_triangles


def two_ramps(problem, rng, *, shrinkage: float = 0.0):
    """Fit a straight line to the most correlated factor, with its slope reduced by `shrinkage`."""
    y = problem.y
    best_index = np.argmax([abs(np.corrcoef(column, y)[0, 1]) for column in problem.values.T])
    factor, x = problem.factors[best_index], problem.values[:, best_index]
    builder = RuleBaseBuilder(problem, defuzzifier="weighted_average")
    if factor.labels:
        conditions, knots = builder.labels(factor.name), range(len(factor.labels))
    else:
        conditions, knots = builder.terms(factor.name, row_of_triangles(factor.range)), factor.range
    slope = np.polyfit(x, y, 1)[0] * (1 - shrinkage)
    for condition, knot in zip(conditions, knots, strict=True):
        builder.rule([condition], rounded(y.mean() + slope * (knot - x.mean()), y.std() / 100))
    return MethodResult(builder.statements)


@hookimpl
def fuzzydsl_methods():
    return {"two_ramps": two_ramps}
