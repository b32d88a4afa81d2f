import numpy as np
import pytest
from scipy.optimize import minimize

import fuzzydsl
from fuzzydsl.learning.adapt.prior import LinearisedModel, make_candidate_factors
from fuzzydsl.learning.optimisation.space import ParameterSpace
from fuzzydsl.model.parameters import iter_parameters


def test_repair_satisfies_violated_constraints(examples_directory):
    structure = fuzzydsl.load(examples_directory / "tipper.fuzzy").structure
    space = ParameterSpace(structure, list(iter_parameters(structure)), {}, True)
    point = space.scale_values(space.initial) + np.random.default_rng(0).normal(0, 0.4, len(space.initial))
    normals, bounds = space.get_linear_constraints(space.find_violated_constraints(point))
    [repaired], _ = space.repair(point[None])
    assert (np.count_nonzero(normals, axis=1) == 2).any()
    assert (normals @ point > bounds).all()
    assert (normals @ repaired <= bounds + 1e-9).all()
    assert not len(space.find_violated_constraints(repaired))


def test_constrained_update_matches_scipy():
    rng = np.random.default_rng(0)
    jacobian, residuals, prior_mean, normals = (rng.normal(size=shape) for shape in [(4, 6), 4, 6, (3, 6)])
    covariance_factor = make_candidate_factors(jacobian, np.ones((4, 1)), jacobian, np.ones(6, dtype=bool))[0]

    def compute_objective(update):
        return (
            np.square(jacobian @ update - residuals).sum()
            + 0.5 * np.square(covariance_factor.whiten(update - prior_mean)).sum()
        )

    constraints = {"type": "ineq", "fun": lambda update: -1 - normals @ update}
    expected = minimize(compute_objective, prior_mean, constraints=constraints, tol=1e-12).x
    assert LinearisedModel(jacobian, residuals, covariance_factor).solve_update(
        0.5, prior_mean, normals, -np.ones(3)
    ) == pytest.approx(expected, abs=1e-4)
