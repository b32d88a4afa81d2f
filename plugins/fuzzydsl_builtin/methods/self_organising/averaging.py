"""Averaging of the sparse model with a competitive dense model. The average is still a sum of grids."""

from dataclasses import replace

import numpy as np

from fuzzydsl_builtin.methods.self_organising.additive_model import AdditiveModel
from fuzzydsl_builtin.methods.self_organising.dense_ridge import (
    DenseRidgeComponent,
    FeatureBudget,
    make_dense_components,
    sparsify_dense_components,
)
from fuzzydsl_builtin.methods.self_organising.evidence import LinearPosterior
from fuzzydsl_builtin.methods.self_organising.pruning import (
    can_move_trend_to_grid,
    move_trend_to_grid,
    prune_model,
)
from fuzzydsl_builtin.methods.self_organising.sparse_model import SparseSearchResult
from fuzzydsl_builtin.methods.self_organising.structure_prior import collect_factors, count_rules

DENSE_MODEL_WEIGHT = 0.6

#: The degrees of freedom that choosing a structure uses, for each unit of its prior penalty.
DEGREES_OF_FREEDOM_PER_PENALTY = 0.6

#: With more rows per factor than this, every relevant effect is individually detectable.
DENSE_MAX_ROWS_PER_FACTOR = 40

#: The log evidence that the dense components must add to the sparse components fitted with them.
MIN_DENSE_EVIDENCE_GAIN = 4.0

#: The log-posterior margin that the dense model needs over the sparse one. It is lower for correlated
#: factors, which often share an effect.
CORRELATED_MARGIN, UNCORRELATED_MARGIN = -4.0, 8.0

#: Above this kurtosis, a factor's next outlier is more likely an error than a continuation of its trend.
HEAVY_TAIL_KURTOSIS = 8.0


def build_averaged_model(sparse: SparseSearchResult) -> AdditiveModel:
    """Return the pruned average of `sparse` and any competitive dense model, up to a constant."""
    dense = _fit_dense_model(sparse)
    model = _average_with_dense(sparse, dense) if dense else build_sparse_model(sparse)
    for posterior, weight in (
        (sparse.posterior, 1 - DENSE_MODEL_WEIGHT),
        (dense or sparse.posterior, DENSE_MODEL_WEIGHT),
    ):
        penalty = sparse.search.prior.compute_penalty(posterior.components)
        model.degrees_of_freedom += weight * (
            posterior.effective_parameter_count + DEGREES_OF_FREEDOM_PER_PENALTY * penalty
        )
    return model


def build_sparse_model(sparse: SparseSearchResult) -> AdditiveModel:
    """Return the pruned model of `sparse` alone, up to a constant."""
    posterior, model = sparse.posterior, AdditiveModel()
    add_sparse_components(posterior, 1.0, model)
    factors = posterior.sample.factors
    prior = sparse.search.prior
    if count_rules(posterior.components, has_trend=True) > prior.max_rules:
        for factor in list(model.coefficients):
            move_trend_to_grid(model, factor, factors)
    movable = {
        f for f in model.coefficients if can_move_trend_to_grid(model, f, factors, posterior.noise_std)
    }
    prune_model(model, factors, posterior.noise_std, prior, movable)
    return model


def _average_with_dense(sparse: SparseSearchResult, dense: LinearPosterior) -> AdditiveModel:
    model, factors, prior = AdditiveModel(), dense.sample.factors, sparse.search.prior
    add_sparse_components(sparse.posterior, 1 - DENSE_MODEL_WEIGHT, model)
    add_sparse_components(dense, DENSE_MODEL_WEIGHT, model)
    components = [*sparse.posterior.components, *dense.components]
    used_factors, rule_count = collect_factors(components), count_rules(components, has_trend=True)
    budget = FeatureBudget(
        set(used_factors),
        (prior.max_factors or prior.factor_count) - len(used_factors),
        prior.max_rules - rule_count,
    )
    for feature, coefficient in sparsify_dense_components(dense, budget):
        feature.add_to_model(model, coefficient * DENSE_MODEL_WEIGHT * dense.sample.scale)
    heavy_tailed_factors = [
        factor
        for factor in model.coefficients
        if np.mean(factors.standardised_columns[factor] ** 4) > HEAVY_TAIL_KURTOSIS
    ]
    for factor in [
        index
        for index in heavy_tailed_factors
        if can_move_trend_to_grid(model, index, factors, dense.noise_std)
    ][: budget.rule_count]:
        move_trend_to_grid(model, factor, factors)
    # The dense features are individually weak and already sparsified, so the tolerance is lower.
    prune_model(model, factors, dense.noise_std / 5, prior, set())
    return model


def add_sparse_components(posterior: LinearPosterior, weight: float, model: AdditiveModel) -> None:
    """Add the grid and hint components of `posterior`, multiplied by `weight`, to `model`."""
    for index, component in enumerate(posterior.components):
        if not isinstance(component, DenseRidgeComponent):
            component.add_to_model(
                posterior.get_weights(index) * weight * posterior.sample.scale,
                posterior.sample.factors,
                model,
            )


def _fit_dense_model(sparse: SparseSearchResult) -> LinearPosterior | None:
    """Return a dense model with its significant sparse components, or None if it is not competitive.

    As an ordinary candidate it would enter sparse problems too, and add many irrelevant factors.
    """
    sample, prior = sparse.posterior.sample, sparse.search.prior
    prior = replace(prior, has_trend=True)
    if prior.factor_count < 4 or sample.row_count >= DENSE_MAX_ROWS_PER_FACTOR * prior.factor_count:
        return None
    if not prior.is_within_limits(sparse.posterior.components):
        return None
    posterior = LinearPosterior.make_empty(sample)
    for component in make_dense_components(sample.factors):
        posterior = posterior.with_component(component).reestimate_variances(2)
    if posterior.evidence < MIN_DENSE_EVIDENCE_GAIN - 1:
        return None
    search = replace(sparse.search, prior=prior, reserved_components=sparse.posterior.components)
    posterior = without_dense = search.grow_model(posterior).reestimate_variances(3)
    while without_dense.components and isinstance(without_dense.components[0], DenseRidgeComponent):
        without_dense = without_dense.without_component(0)
    is_needed = posterior.evidence - without_dense.reestimate_variances(2).evidence > MIN_DENSE_EVIDENCE_GAIN
    min_margin = CORRELATED_MARGIN if sample.factors.is_correlated else UNCORRELATED_MARGIN
    return (
        posterior
        if is_needed and search.compute_log_posterior(posterior) > sparse.log_posterior + min_margin
        else None
    )
