"""A dense ridge regression for many factors with small effects each, as in spectra."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fuzzydsl.plugin_api import Array, TruncatedSVD
from fuzzydsl_builtin.methods.self_organising.additive_model import AdditiveModel, RuleGrid
from fuzzydsl_builtin.methods.self_organising.evidence import LinearPosterior
from fuzzydsl_builtin.methods.self_organising.factors import FactorMatrix

#: The rank limit of one dense component.
MAX_PRINCIPAL_COMPONENTS = 400

MAX_SELECTED_FEATURES = 500

#: The error variance that omitted features may add, as a fraction of the noise variance.
OMITTED_VARIANCE_FRACTION = 0.02


class DenseFeature(NamedTuple):
    """A linear term in `factor` or, with `knots`, one rule on the triangle or label at `peak_index`."""

    factor: int
    knots: Array | None = None
    peak_index: int = 0

    def add_to_model(self, model: AdditiveModel, coefficient: float) -> None:
        """Add this feature times `coefficient` to `model`."""
        if self.knots is None:
            model.add_coefficient(self.factor, coefficient)
        else:
            values = coefficient * (np.arange(len(self.knots)) == self.peak_index)
            model.add_grid(RuleGrid((self.factor,), (self.knots,), values))


@dataclass(frozen=True, eq=False)
class DenseRidgeComponent:
    """Features of every factor under one prior variance, represented by their principal components."""

    dense_features: list[DenseFeature]
    scaled_values: Array  # (features, rows)
    coefficient_scales: Array  # Converts the weight of a scaled feature to its coefficient or consequent.
    rotation: Array  # (components, features)
    principal_scores: Array  # (components, rows)
    factors: tuple[int, ...] = ()

    @classmethod
    def from_features(
        cls, dense_features: list[DenseFeature], values: Array, scales: Array
    ) -> DenseRidgeComponent:
        """Build from the (features, rows) `values` of `dense_features`, with prior scales 1 / `scales`."""
        coefficient_scales = 1 / scales / np.linalg.norm(values.std(axis=1) / scales)
        scaled_values = (values - values.mean(axis=1, keepdims=True)) * coefficient_scales[:, None]
        rotation = TruncatedSVD(scaled_values.T, max_rank=MAX_PRINCIPAL_COMPONENTS).right
        return cls(dense_features, scaled_values, coefficient_scales, rotation, rotation @ scaled_values)

    def compute_features(self, factors: FactorMatrix) -> Array:
        """Return the (components, rows) principal scores. `factors` is unused."""
        return self.principal_scores

    def add_to_model(self, weights: Array, factors: FactorMatrix, model: AdditiveModel) -> None:
        """Add the features that the principal-component `weights` imply to `model`."""
        for feature, coefficient in zip(
            self.dense_features, weights @ self.rotation * self.coefficient_scales, strict=True
        ):
            feature.add_to_model(model, coefficient)


def make_dense_components(factors: FactorMatrix) -> Iterator[DenseRidgeComponent]:
    """Yield a component of linear terms in `factors`, and one of labels and central triangles.

    Coarse factors get no triangles.
    """
    if len(factors.numeric_indices):
        columns = factors.columns[factors.numeric_indices]
        yield DenseRidgeComponent.from_features(
            [DenseFeature(factor) for factor in factors.numeric_indices.tolist()],
            columns,
            np.ptp(columns, axis=1),
        )
    if nonlinear := list(_iter_nonlinear_features(factors)):
        dense_features, values = zip(*nonlinear, strict=True)
        yield DenseRidgeComponent.from_features(
            list(dense_features), np.array(values), np.ones(len(dense_features))
        )


def _iter_nonlinear_features(factors: FactorMatrix) -> Iterator[tuple[DenseFeature, Array]]:
    for factor in factors.varying_indices.tolist():
        column = factors.columns[factor]
        if factors.qualitative[factor]:
            labels, counts = np.unique(column, return_counts=True)
            for peak_index in np.argsort(-counts, kind="stable")[1:].tolist():
                yield DenseFeature(factor, labels, peak_index), 1.0 * (column == labels[peak_index])
        elif not factors.is_coarse and len(knots := factors.get_coarse_knots(factor)) == 3:
            yield DenseFeature(factor, knots, 1), np.interp(column, knots, [0.0, 1.0, 0.0])


@dataclass
class FeatureBudget:
    """The remaining numbers of factors and rules. Features of `used_factors` need no further factor."""

    used_factors: set[int]
    factor_count: int
    rule_count: int


def sparsify_dense_components(
    posterior: LinearPosterior, budget: FeatureBudget
) -> Iterator[tuple[DenseFeature, float]]:
    """Return a few dense features of `posterior`, with coefficients that best approximate all of them.

    Features are selected greedily, by a pivoted Cholesky factorisation of their posterior precision, until
    the omitted variance is small relative to the noise or `budget` is exhausted.
    """
    components = [
        (index, component)
        for index, component in enumerate(posterior.components)
        if isinstance(component, DenseRidgeComponent)
    ]
    dense_features = [feature for _, component in components for feature in component.dense_features]
    prior_stds = np.sqrt(posterior.variances)
    features = posterior.sample.centre_and_weight(
        np.concatenate([component.scaled_values * prior_stds[index] for index, component in components])
    )
    weights = np.concatenate(
        [
            posterior.get_weights(index) @ component.rotation / prior_stds[index]
            for index, component in components
        ]
    )
    coefficient_scales = np.concatenate(
        [component.coefficient_scales * prior_stds[index] for index, component in components]
    )
    tolerance = posterior.penalised_sse * max(OMITTED_VARIANCE_FRACTION, 3 / posterior.sample.row_count)
    selected = _select_features(features, weights, dense_features, budget, tolerance)
    selected_values = features[selected]
    moments = selected_values @ (weights @ features) + weights[selected]
    coefficients = (
        np.linalg.solve(selected_values @ selected_values.T + np.eye(len(selected)), moments)
        * coefficient_scales[selected]
    )
    return zip(
        [dense_features[feature_index] for feature_index in selected], coefficients.tolist(), strict=True
    )


def _select_features(
    features: Array,
    weights: Array,
    dense_features: list[DenseFeature],
    budget: FeatureBudget,
    tolerance: float,
) -> list[int]:
    moments = features @ (weights @ features) + weights
    residual_diagonal, omitted_variance = 1 + (features**2).sum(axis=1), float(moments @ weights)
    feature_factors = np.array([feature.factor for feature in dense_features])
    is_rule = np.array([feature.knots is not None for feature in dense_features])
    is_factor_used, is_unselected = (
        np.isin(feature_factors, list(budget.used_factors)),
        np.ones(len(dense_features), bool),
    )
    selected: list[int] = []
    cholesky = np.empty((min(len(dense_features), MAX_SELECTED_FEATURES), len(dense_features)))
    while omitted_variance > tolerance and (step := len(selected)) < len(cholesky):
        is_eligible = (
            is_unselected
            & (is_factor_used | (budget.factor_count > 0))
            & (~is_rule | (budget.rule_count > 0))
        )
        if not is_eligible.any():
            break
        best_index = int(np.where(is_eligible, moments**2 / np.maximum(residual_diagonal, 1), -1).argmax())
        pivot = np.sqrt(max(residual_diagonal[best_index], 1))
        cholesky[step] = (
            features @ features[best_index] - cholesky[:step, best_index] @ cholesky[:step]
        ) / pivot
        projection = moments[best_index] / pivot
        moments, residual_diagonal, omitted_variance = (
            moments - projection * cholesky[step],
            residual_diagonal - cholesky[step] ** 2,
            omitted_variance - projection**2,
        )
        budget.factor_count -= int(not is_factor_used[best_index])
        budget.rule_count -= int(is_rule[best_index])
        is_factor_used[feature_factors == feature_factors[best_index]], is_unselected[best_index] = (
            True,
            False,
        )
        selected.append(best_index)
    return selected
