"""Candidate components for the search, screened by inexpensive tests on the residuals."""

from collections.abc import Iterator

import numpy as np

from fuzzydsl.plugin_api import Array
from fuzzydsl_builtin.methods.self_organising.additive_model import multiply_pairwise
from fuzzydsl_builtin.methods.self_organising.components import GridComponent
from fuzzydsl_builtin.methods.self_organising.evidence import LinearPosterior
from fuzzydsl_builtin.methods.self_organising.factors import MAX_KNOTS, FactorMatrix, PriorSmoothness
from fuzzydsl_builtin.methods.self_organising.structure_prior import collect_factors

ROUGH, MATERN, SMOOTH = PriorSmoothness.ROUGH, PriorSmoothness.MATERN, PriorSmoothness.SMOOTH

#: The rule limit of one interaction.
MAX_INTERACTION_RULES = 64

#: Rough grids and three-way interactions need at least this many rows.
FINE_GRID_MIN_ROWS = 100

#: The replacements for an axis of an interaction, by its current number of triangles.
AXIS_REPLACEMENTS = {
    2: [(3, ROUGH), (5, SMOOTH)],
    3: [(5, ROUGH)],
    5: [(9, ROUGH), (5, ROUGH), (2, ROUGH)],
    9: [(MAX_KNOTS, ROUGH), (9, MATERN)],
}


def propose_candidates(
    posterior: LinearPosterior, max_order: int, required_factors: frozenset[int]
) -> list[GridComponent]:
    """Return new components for `posterior` on up to `max_order` factors each.

    They use the model's factors, `required_factors`, and the best others by screening.
    """
    factors, used_factors = posterior.sample.factors, collect_factors(posterior.components)
    candidate_factors = sorted(
        used_factors
        | required_factors
        | _screen_factors(posterior, used_factors)
        | _screen_factor_pair(posterior)
    )
    candidates = [
        component
        for factor in candidate_factors
        for component in _propose_main_effects(factors, factor, factor in used_factors)
    ]
    if max_order >= 2 and len(candidate_factors) >= 2:
        candidates += [
            *_propose_pairs(posterior, candidate_factors, used_factors | required_factors),
            *_propose_axis_replacements(posterior),
        ]
    if max_order >= 3 and factors.row_count >= FINE_GRID_MIN_ROWS:
        candidates += _propose_triples(posterior, used_factors)
    existing = set(posterior.components)
    return [
        component
        for component in dict.fromkeys(candidates)
        if component not in existing
        and (component.rule_count <= MAX_INTERACTION_RULES or len(component.axes) == 1)
    ]


def _screen_factors(posterior: LinearPosterior, used_factors: frozenset[int]) -> set[int]:
    """Return the unused factors that explain the most residual variance, conditional on the model."""
    factors = posterior.sample.factors
    unused = np.array(
        [factor for factor in factors.varying_indices.tolist() if factor not in used_factors], np.intp
    )
    requested_count = 10 if factors.factor_count < 20 or factors.row_count >= 300 else 6
    if len(unused) <= requested_count:
        return set(unused.tolist())
    linear_scores, *rank_scores = (
        _compute_chi_squares(posterior, features[unused])
        for features in (factors.standardised_columns, *factors.rank_polynomials)
    )
    scores = np.maximum(linear_scores, sum(rank_scores) - 3)
    for index in np.flatnonzero(factors.qualitative[unused]):
        scores[index] = _compute_between_label_score(posterior, factors.columns[unused[index]])
    if factors.row_count >= 300:
        requested_count = int(
            np.clip((scores > 2 * np.log(factors.factor_count) + 6).sum(), requested_count, 40)
        )
    return set(unused[np.argsort(-scores)[:requested_count]].tolist())


def _screen_factor_pair(posterior: LinearPosterior) -> set[int]:
    """Return the two factors whose product is significant among all pairs, even without main effects."""
    factors = posterior.sample.factors
    if (
        factors.row_count < FINE_GRID_MIN_ROWS
        or factors.factor_count <= 10
        or factors.factor_count**2 * factors.row_count > 5e8
    ):
        return set()
    ranks = factors.rank_polynomials[0]
    covariances = np.abs((ranks * (posterior.residuals * posterior.sample.sqrt_weights)) @ ranks.T)
    np.fill_diagonal(covariances, 0)
    if covariances.max() ** 2 / posterior.penalised_sse < 4 * np.log(factors.factor_count) + 4:
        return set()
    return set(divmod(int(covariances.argmax()), factors.factor_count))


def _compute_chi_squares(posterior: LinearPosterior, features: Array) -> Array:
    features = posterior.sample.centre_and_weight(features)
    unexplained_variances = (features**2).sum(axis=1) - (posterior.project_features(features) ** 2).sum(
        axis=1
    )
    result: Array = (features @ posterior.residuals) ** 2 / np.maximum(unexplained_variances, 1e-7)
    return result * posterior.sample.row_count / posterior.penalised_sse


def _compute_between_label_score(posterior: LinearPosterior, column: Array) -> float:
    """Return the residuals' between-label chi-square, less a penalty for each label after the second."""
    codes, sample = column.astype(np.intp), posterior.sample
    counts, sums = (
        np.bincount(codes, sample.weights),
        np.bincount(codes, posterior.residuals * sample.sqrt_weights),
    )
    chi_square = (sums**2 / np.maximum(counts, 1e-12)).sum() * sample.row_count / posterior.penalised_sse
    return float(chi_square - 1.5 * (np.count_nonzero(counts) - 2))


def _propose_main_effects(factors: FactorMatrix, factor: int, is_used: bool) -> Iterator[GridComponent]:
    axis_specs = [(2, ROUGH), (5, SMOOTH)]
    if factors.is_coarse:
        axis_specs = [(2, ROUGH), (3, ROUGH), (5, ROUGH)]
    elif factors.row_count >= 40:
        axis_specs.append((9, SMOOTH))
    if factors.row_count >= FINE_GRID_MIN_ROWS:
        axis_specs += [(9, ROUGH), (MAX_KNOTS, MATERN)] if is_used else [(9, ROUGH)]
    if factors.row_count >= 3 * FINE_GRID_MIN_ROWS and is_used:
        axis_specs.append((MAX_KNOTS, ROUGH))
    return (GridComponent.from_axes(factors.make_axis(factor, *axis_spec)) for axis_spec in axis_specs)


def _propose_pairs(
    posterior: LinearPosterior, candidate_factors: list[int], preferred_factors: frozenset[int]
) -> Iterator[GridComponent]:
    factors, factor_count = posterior.sample.factors, len(candidate_factors)
    polynomials = factors.rank_polynomials[:, candidate_factors].reshape(-1, factors.row_count)
    degree_weights = np.repeat([1, 0.6, 0.3], factor_count)
    scores = _score_products(posterior, polynomials, polynomials) * np.outer(degree_weights, degree_weights)
    bonus = np.array([4.0 * (factor in preferred_factors) for factor in candidate_factors])
    scores = scores.reshape(3, factor_count, 3, factor_count).sum(axis=(0, 2)) + bonus + bonus[:, None]
    first, second = np.triu_indices(factor_count, 1)
    axis_specs = [(2, ROUGH), (5, SMOOTH)] + [(3, ROUGH)] * (factors.row_count >= FINE_GRID_MIN_ROWS)
    for pair_index in np.argsort(-scores[first, second])[: 24 if factors.row_count >= 150 else 6]:
        for axis_spec in axis_specs:
            yield GridComponent.from_axes(
                *(
                    factors.make_axis(candidate_factors[indices[pair_index]], *axis_spec)
                    for indices in (first, second)
                )
            )


def _propose_triples(posterior: LinearPosterior, used_factors: frozenset[int]) -> Iterator[GridComponent]:
    """Extend the model's two-way interactions by each of `used_factors`, and yield the best."""
    factors, third_factors = posterior.sample.factors, sorted(used_factors)
    polynomials = factors.rank_polynomials[:2]
    third_polynomials = polynomials[:, third_factors].reshape(-1, factors.row_count)
    scores: dict[tuple[int, ...], float] = {}
    for a, b in dict.fromkeys(
        component.factors for component in _list_interactions(posterior) if len(component.axes) == 2
    ):
        product_scores = _score_products(
            posterior, multiply_pairwise(polynomials[:, a], polynomials[:, b]), third_polynomials
        )
        for third, score in zip(third_factors, product_scores.reshape(8, -1).sum(axis=0), strict=True):
            if third not in (a, b):
                scores[tuple(sorted((a, b, third)))] = score
    for triple in sorted(scores, key=lambda triple: -scores[triple])[:10]:
        for size in (2, 3):
            yield GridComponent.from_axes(*(factors.make_axis(factor, size) for factor in triple))


def _propose_axis_replacements(posterior: LinearPosterior) -> Iterator[GridComponent]:
    """Yield the model's interactions with a finer or coarser axis."""
    factors = posterior.sample.factors
    allows_fine_grids = factors.row_count >= 150
    for component in _list_interactions(posterior):
        for axis in component.axes:
            other_axes = [other for other in component.axes if other != axis]
            for size, smoothness in AXIS_REPLACEMENTS.get(axis.size, [(9, ROUGH)]):
                if allows_fine_grids or size == 2 or smoothness == SMOOTH:
                    yield GridComponent.from_axes(
                        *other_axes, factors.make_axis(axis.factor, size, smoothness)
                    )
        if allows_fine_grids and len(component.axes) == 2:
            yield GridComponent.from_axes(*(factors.make_axis(factor, 5) for factor in component.factors))


def _list_interactions(posterior: LinearPosterior) -> list[GridComponent]:
    return [
        component
        for component in posterior.components
        if isinstance(component, GridComponent) and len(component.axes) > 1
    ]


def _score_products(posterior: LinearPosterior, left: Array, right: Array) -> Array:
    """Return the chi-square of the residuals against each product of a `left` and a `right` feature."""
    covariances = (left * (posterior.residuals * posterior.sample.sqrt_weights)) @ right.T
    result: Array = covariances**2 / ((left**2 * posterior.sample.weights) @ (right**2).T + 1e-9)
    return result * posterior.sample.row_count / posterior.penalised_sse
