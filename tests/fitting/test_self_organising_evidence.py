"""The closed forms of the self-organising search, compared with dense matrix computations."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import RegularGridInterpolator

from fuzzydsl_builtin.methods.self_organising import factors, pruning
from fuzzydsl_builtin.methods.self_organising.additive_model import AdditiveModel, RuleGrid
from fuzzydsl_builtin.methods.self_organising.components import GridComponent
from fuzzydsl_builtin.methods.self_organising.evidence import LinearPosterior, WeightedSample
from fuzzydsl_builtin.methods.self_organising.factors import FactorMatrix, PriorSmoothness
from fuzzydsl_builtin.methods.self_organising.structure_prior import StructurePrior

ROW_COUNT = 60


@pytest.fixture(params=["equal", "weighted"])
def sample(request):
    rng = np.random.default_rng(0)
    a, b, c = columns = rng.random((3, ROW_COUNT))
    target = np.sin(4 * a) + 3 * b * c + rng.normal(0, 0.1, ROW_COUNT)
    weights = rng.uniform(0.2, 2, ROW_COUNT) if request.param == "weighted" else None
    return WeightedSample(FactorMatrix(columns, np.zeros(3, bool)), target, weights)


@pytest.fixture
def components(sample):
    make_axis = sample.factors.make_axis
    nonlinear, linear = (
        GridComponent.from_axes(make_axis(0, 9, PriorSmoothness.SMOOTH)),
        GridComponent.from_axes(make_axis(1, 2)),
    )
    return (
        nonlinear,
        linear,
        GridComponent.from_axes(make_axis(1, 3), make_axis(2, 5)),
        GridComponent.from_axes(make_axis(0, 3), make_axis(1, 2), make_axis(2, 3)),
    )


def fit_posterior(sample, components):
    posterior = LinearPosterior.make_empty(sample)
    for component in components:
        posterior = posterior.with_component(component, variance=2.0)
    return posterior


def compute_covariance(posterior):
    pairs = zip(
        map(posterior.sample.compute_features, posterior.components), posterior.variances, strict=True
    )
    return np.eye(ROW_COUNT) + sum(variance * features.T @ features for features, variance in pairs)


def test_evidence_matches_equivalent_gaussian_process(sample, components):
    posterior = fit_posterior(sample, components)
    penalised_sse = sample.response @ np.linalg.solve(compute_covariance(posterior), sample.response)
    expected = (
        -(ROW_COUNT - 1) / 2 * np.log(penalised_sse / ROW_COUNT)
        - np.linalg.slogdet(compute_covariance(posterior)).logabsdet / 2
    )
    assert posterior.evidence == pytest.approx(expected)


def test_gains_match_evidence_after_adding_candidate(sample, components):
    posterior = fit_posterior(sample, components[:1])
    gains, variances = posterior.compute_gains(components[1:])
    expected_evidence = [
        posterior.with_component(*pair).evidence for pair in zip(components[1:], variances, strict=True)
    ]
    assert_allclose(posterior.evidence + gains, expected_evidence)


def test_losses_match_evidence_after_removing_component(sample, components):
    posterior = fit_posterior(sample, components)
    assert_allclose(
        posterior.evidence - posterior.compute_removal_losses(),
        [posterior.without_component(index).evidence for index in range(4)],
    )


def test_variance_reestimation_converges_to_local_maximum(sample, components):
    posterior = fit_posterior(sample, components[:3]).reestimate_variances(60)
    for index, component in enumerate(posterior.components):
        for multiplier in (0.8, 1.25):
            assert (
                posterior.without_component(index)
                .with_component(component, multiplier * posterior.variances[index])
                .evidence
                < posterior.evidence
            )


def test_leave_one_out_predictions_match_ridge_refit(sample, components):
    posterior = fit_posterior(sample, components)
    design = np.concatenate(
        [np.ones((1, ROW_COUNT)), *(component.compute_features(sample.factors) for component in components)]
    )
    penalty = np.diag([0, *[1 / 2.0] * (len(design) - 1)])
    for row in (0, 17):
        weighted = design * np.where(np.arange(ROW_COUNT) == row, 0, sample.weights)
        weights = np.linalg.solve(weighted @ design.T + penalty, weighted @ sample.target)
        assert posterior.leave_one_out_predictions[row] == pytest.approx(weights @ design[:, row])


def test_pruning_preserves_fitted_values_of_supported_rules(sample, components, monkeypatch):
    posterior, model = fit_posterior(sample, components), AdditiveModel()
    for index, component in enumerate(components):
        component.add_to_model(posterior.get_weights(index), sample.factors, model)
    monkeypatch.setattr(factors, "MIN_SUPPORT", 0)
    monkeypatch.setattr(pruning, "MIN_LIMIT_FRACTION", np.inf)
    prior = StructurePrior(sample.factors.factor_count, max_factors=None, max_rules=250)
    pruning.prune_model(model, sample.factors, 1e-12, prior, movable=set())
    predictions = model.compute_sum(sample.factors.columns, np.zeros((0, ROW_COUNT)))
    assert_allclose(sample.centre_and_weight(predictions), sample.response - posterior.residuals, atol=1e-9)


def test_triangle_grid_matches_bilinear_interpolation():
    rng = np.random.default_rng(1)
    grid = RuleGrid((0, 1), (np.array([0, 0.2, 1]), np.array([0, 0.5, 0.6, 1])), rng.normal(size=(3, 4)))
    columns = rng.random((2, 20))
    assert_allclose(grid.evaluate(columns), RegularGridInterpolator(grid.knots, grid.values)(columns.T))
