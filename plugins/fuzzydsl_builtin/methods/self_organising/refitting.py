"""Large tables: the structure is selected on a sample of rows, and its coefficients are refitted to all."""

from dataclasses import replace

import numpy as np

from fuzzydsl.plugin_api import Array, Indices, Mask
from fuzzydsl_builtin.methods.self_organising.additive_model import AdditiveModel

MAX_SEARCH_ROWS = 12_000
BLOCK_ROW_COUNT = 8192

#: The shrinkage of each coefficient toward its value from the sample, in equivalent rows.
L2_PENALTY = 1.0


def sample_search_rows(columns: Array, target: Array, qualitative: Mask, rng: np.random.Generator) -> Indices:
    """Return row indices drawn with `rng`, plus the extremes of `columns` and `target`.

    Each label of the `qualitative` columns is included too.
    """
    rows: list[Indices] = [
        rng.choice(len(target), MAX_SEARCH_ROWS, replace=False),
        columns.argmin(axis=1),
        columns.argmax(axis=1),
    ]
    rows.append(np.array([target.argmin(), target.argmax()]))
    rows += [np.unique(column, return_index=True)[1] for column in columns[qualitative]]
    return np.unique(np.concatenate(rows))


def refit_coefficients(
    model: AdditiveModel, columns: Array, strengths: Array, residuals: Array, weights: Array
) -> None:
    """Update `model` in place by least squares on `residuals` with row `weights`, in blocks of rows.

    `columns` is (factors, rows), and `strengths` is (hints, rows).
    """
    linear_columns = columns[list(model.coefficients)]
    centres, scales = linear_columns.mean(axis=1, keepdims=True), linear_columns.std(axis=1, keepdims=True)
    sizes = [
        1,
        len(linear_columns),
        len(model.hint_consequents),
        *(int(np.count_nonzero(grid.values)) for grid in model.grids.values()),
    ]
    gram, moments = L2_PENALTY * np.eye(sum(sizes)), np.zeros(sum(sizes))
    sqrt_weights = np.sqrt(weights / weights.mean())
    for start in range(0, len(residuals), BLOCK_ROW_COUNT):
        rows = slice(start, start + BLOCK_ROW_COUNT)
        feature_blocks = [
            np.ones_like(sqrt_weights[None, rows]),
            (linear_columns[:, rows] - centres) / scales,
        ]
        feature_blocks += [strengths[list(model.hint_consequents), rows]]
        feature_blocks += [
            grid.compute_strengths(columns[:, rows])[grid.values.ravel() != 0]
            for grid in model.grids.values()
        ]
        features = np.concatenate(feature_blocks) * sqrt_weights[rows]
        gram += features @ features.T
        moments += features @ (residuals[rows] * sqrt_weights[rows])
    intercept_update, coefficient_updates, hint_updates, *grid_updates = np.split(
        np.linalg.solve(gram, moments), np.cumsum(sizes)[:-1]
    )
    coefficient_updates = coefficient_updates / scales.ravel()
    model.constant += float(intercept_update[0] - coefficient_updates @ centres.ravel())
    for factor, update in zip(model.coefficients, coefficient_updates, strict=True):
        model.add_coefficient(factor, update)
    for hint_index, update in zip(model.hint_consequents, hint_updates, strict=True):
        model.hint_consequents[hint_index] += float(update)
    for grid, cell_updates in zip(model.grids.values(), grid_updates, strict=True):
        values = grid.values.copy()
        values[values != 0] += cell_updates
        model.grids[grid.factors] = replace(grid, values=values)
