"""Splits for validation: folds of rows, held-out rows, and masked cells.

Masking leaves at least one value in each row, and two distinct values in each column.
"""

from collections.abc import Sequence

import numpy as np

from fuzzydsl.arrays import Array, Indices, Mask

#: With fewer held-out rows, early stopping would depend on noise.
MIN_HOLDOUT_ROWS = 4


def make_folds(
    rows: Indices,
    fold_count: int,
    rng: np.random.Generator,
    *,
    strata: Sequence[Array | Mask] = (),
    is_ordered: bool = False,
) -> list[Indices]:
    """Partition `rows` into at most `fold_count` sorted arrays of test indices, shuffled by `rng`.

    The folds are stratified by `strata`, which are columns that `rows` index. If `is_ordered`, the rows are
    in time order and the folds are contiguous, because adjacent rows are correlated.
    """
    fold_count = min(fold_count, len(rows))
    if is_ordered:
        return np.array_split(rows, fold_count)
    rows = rng.permutation(rows)
    if strata:
        rows = rows[np.lexsort([column[rows] for column in strata])]
    return [np.sort(rows[start::fold_count]) for start in range(fold_count)]


def split_holdout(
    rows: Indices, fraction: float, rng: np.random.Generator, *, is_ordered: bool = False
) -> tuple[Indices, Indices]:
    """Return the sorted training rows, and a held-out `fraction` of `rows`.

    The held-out rows are the last ones if `is_ordered`, and otherwise drawn by `rng`. No row is held out if
    there would be fewer than `MIN_HOLDOUT_ROWS`.
    """
    holdout_count = min(round(fraction * len(rows)), len(rows) - 1)
    training_count = len(rows) - (holdout_count if holdout_count >= MIN_HOLDOUT_ROWS else 0)
    order = rows if is_ordered else rng.permutation(rows)
    return np.sort(order[:training_count]), np.sort(order[training_count:])


def mask_one_cell_per_row(values: Array, targets: Sequence[int], rng: np.random.Generator) -> Mask:
    """Return a mask of one known cell in each row of `values`, drawn by `rng` from the columns `targets`.

    `values` is (row_count, column_count). This is the simulation of the fuzzy imputation paper.
    """
    draws = np.where(_find_maskable_cells(values, targets), rng.random(values.shape), -1.0)
    return _unmask_required_cells(values, (draws >= 0) & (draws == draws.max(axis=1, keepdims=True)), rng)


def mask_random_cells(
    values: Array, targets: Sequence[int], probability: float, rng: np.random.Generator
) -> Mask:
    """Return a mask in which `rng` selects each known cell of `values` in `targets` with `probability`."""
    return _unmask_required_cells(
        values, _find_maskable_cells(values, targets) & (rng.random(values.shape) < probability), rng
    )


def _find_maskable_cells(values: Array, targets: Sequence[int]) -> Mask:
    return ~np.isnan(values) & np.isin(np.arange(values.shape[1]), targets)


def _unmask_required_cells(values: Array, is_masked: Mask, rng: np.random.Generator) -> Mask:
    """Clear cells of `is_masked` until each row keeps one value and each column two distinct values."""
    empty_rows = np.flatnonzero(is_masked.any(axis=1) & (is_masked | np.isnan(values)).all(axis=1))
    is_masked[
        empty_rows, (is_masked[empty_rows] * rng.random((len(empty_rows), values.shape[1]))).argmax(axis=1)
    ] = False
    for column_mask, column in zip(is_masked.T, values.T, strict=True):
        while (
            column_mask.any()
            and len(remaining_values := np.unique(column[~column_mask & ~np.isnan(column)])) < 2
        ):
            candidate_rows = np.flatnonzero(column_mask & ~np.isin(column, remaining_values))
            column_mask[rng.choice(candidate_rows) if len(candidate_rows) else slice(None)] = False
    return is_masked
