"""Forward selection of factors, for methods whose rules read every factor that they receive."""

import math

import numpy as np

from fuzzydsl.plugin_api import Array, Diagnostic, TrainingData, format_count, format_name_list

MAX_SCREENING_ROWS = 2000
#: A candidate is tested in products with this many of the first selected factors.
MAX_INTERACTION_PARTNERS = 3


def select_informative_factors(problem: TrainingData, max_factors: int) -> list[int]:
    """Return the indices of 1 to `max_factors` factors of `problem`, the most informative first.

    Each step adds the factor whose linear, quadratic and interaction features explain the most residual
    variance, while that exceeds what the best of so many factors would explain by chance. Factors that hints
    name are exempt from that multiple-comparison penalty.
    """
    rows = slice(None, None, 1 + len(problem.y) // MAX_SCREENING_ROWS)
    values, y = problem.values[rows].T, problem.y[rows]
    hinted_factors = list({factor for hint in problem.hints for factor in hint.factors})
    selection_penalties = np.full(len(values), 2 * math.log(len(values)))
    selection_penalties[hinted_factors] = 0
    selection_penalties += 2 * np.array([max(len(factor.labels) - 2, 0) for factor in problem.factors])
    basis, standardised, selected = (
        np.full((len(y), 1), len(y) ** -0.5),
        _arcsinh_standardise(values),
        list[int](),
    )
    while len(selected) < min(max_factors, len(values)):
        residuals = y - basis @ (basis.T @ y)
        if selected and (
            residuals.var() <= 1e-12 * y.var() or basis.shape[1] + 2 * (2 + MAX_INTERACTION_PARTNERS) > len(y)
        ):
            break
        for factor in set(np.flatnonzero(problem.is_categorical).tolist()) - set(selected):
            standardised[factor] = _arcsinh_standardise(
                _compute_label_means(values[factor], residuals)[None]
            )[0]
        features = _orthonormalise(
            [
                standardised,
                standardised**2,
                *(standardised * standardised[partner] for partner in selected[:MAX_INTERACTION_PARTNERS]),
            ],
            basis,
        )
        # Every prefix of a factor's features is scored, since the later ones may not be significant.
        explained = np.cumsum((features @ residuals) ** 2, axis=0) / max(residuals @ residuals, 1e-300)
        penalties = 2 * np.arange(1, len(features) + 1)[:, None] + selection_penalties
        gains = -(len(y) - basis.shape[1]) * np.log(np.maximum(1 - explained, 1e-15)) - penalties
        gains[:, selected] = -np.inf
        last_feature, best_factor = np.unravel_index(gains.argmax(), gains.shape)
        if selected and gains[last_feature, best_factor] <= 0:
            break
        selected.append(int(best_factor))
        basis = np.column_stack([basis, *features[: last_feature + 1, best_factor]])
    return selected


def make_screening_diagnostic(problem: TrainingData, selected: list[int], setting_name: str) -> Diagnostic:
    """Return the note that `setting_name` restricted `problem` to the `selected` factors."""
    names = format_name_list(problem.factors[factor].name for factor in selected)
    total = format_count(len(problem.factors), "factor")
    message = f"`{problem.target.name}` uses only the most informative of {total}: {names}"
    return Diagnostic(
        "few-factors", message, help=f"all of them would exceed `method.{setting_name}`", severity="note"
    )


def _arcsinh_standardise(values: Array) -> Array:
    """Standardise (factors, rows) `values`, and compress their tails with arcsinh."""
    centred = values - values.mean(axis=1, keepdims=True)
    transformed: Array = np.arcsinh(centred / np.maximum(2 * centred.std(axis=1, keepdims=True), 1e-300))
    return transformed


def _compute_label_means(codes: Array, residuals: Array) -> Array:
    indices = codes.astype(np.intp)
    return (np.bincount(indices, residuals) / np.maximum(np.bincount(indices), 1))[indices]


def _orthonormalise(features: list[Array], basis: Array) -> Array:
    """Apply Gram-Schmidt to (features, factors, rows), against `basis` and each factor's earlier features."""
    orthonormal: list[Array] = []
    for feature in features:
        residual = feature - (feature @ basis) @ basis.T
        for previous in orthonormal:
            residual -= previous * (residual * previous).sum(axis=1, keepdims=True)
        norm = np.linalg.norm(residual, axis=1, keepdims=True)
        orthonormal.append(np.divide(residual, norm, out=np.zeros_like(residual), where=norm > 1e-7))
    return np.array(orthonormal)
