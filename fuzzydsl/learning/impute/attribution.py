"""Attribute an imputed value to the known cells of its row, by Shapley values.

The value of a subset of the known cells is the estimate when the other cells are missing too. A label has no
magnitude, so there it is the frequency of the fill when the other cells are taken from other rows. Both need
only `estimate`, and so apply to every imputer plugin.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fuzzydsl.analysis.shapley import make_shapley_design
from fuzzydsl.arrays import Array, Mask
from fuzzydsl.learning.impute.model import ImputationModel
from fuzzydsl.serialisation import to_json_object

#: The number of rows that supply the other cells when a label is explained.
BACKGROUND_ROW_COUNT = 64
#: A wide table gets fewer of those rows, so that about this many cells are evaluated.
MAX_CELLS = 4_000_000


class CellContribution(NamedTuple):
    """The `contribution` to a fill of the known `value` in `column`."""

    column: str
    value: float | str
    contribution: float


@dataclass(frozen=True)
class FillExplanation:
    """Why `column` was filled with `fill` in the row `row_number`.

    For a number, `baseline` is the estimate with no known cell, and the contributions add up to the rest of
    the unrounded fill. For a label, it is the fraction of rows that would get it, and they add up to 1.
    """

    row_number: int
    column: str
    fill: float | str
    baseline: float
    #: The largest magnitude first.
    contributions: tuple[CellContribution, ...]

    def as_json(self) -> dict[str, Any]:
        """Return the fields as a strict JSON object."""
        return to_json_object(vars(self))


def explain_fill(
    model: ImputationModel,
    table_values: Array,
    cell: tuple[int, int],
    row_number: int,
    rng: np.random.Generator,
) -> FillExplanation:
    """Explain the fill at `cell`, a (row, column) index into `table_values`. `rng` samples the subsets."""
    values, target = table_values[cell[0]], cell[1]
    domain = model.domains[target]
    known_columns = [column for column in model.varying_columns if not np.isnan(values[column])]
    estimate = model.estimate(values[None]).values[:, target]
    background = np.full((1, len(values)), np.nan)
    if domain.labels:
        # Evenly spaced rows in the order of the target have each label in its true proportion.
        row_count = max(1, min(BACKGROUND_ROW_COUNT, MAX_CELLS // (2 * len(values) ** 2)))
        positions = (np.arange(row_count) + 0.5) / row_count * len(table_values)
        rows = np.argsort(table_values[:, target], kind="stable")[positions.astype(int)]
        background = np.where(np.isnan(values), np.nan, table_values[rows])

    def evaluate_subsets(subsets: Mask) -> Array:
        is_kept = np.zeros((len(subsets), 1, len(values)), bool)
        is_kept[:, 0, known_columns] = subsets
        rows = np.where(is_kept, values, background).reshape(-1, len(values))
        estimates = model.estimate(rows).values[:, target].reshape(len(subsets), -1)
        return (estimates == estimate if domain.labels else estimates.clip(domain.low, domain.high)).mean(
            axis=1
        )

    subsets, weights = make_shapley_design(len(known_columns), rng)
    subset_values = evaluate_subsets(subsets)
    baseline, shapley_values = float(subset_values[0]), subset_values @ weights
    contributions = []
    for column, contribution in zip(known_columns, shapley_values.tolist(), strict=True):
        name, labels, value = model.domains[column].name, model.domains[column].labels, float(values[column])
        contributions.append(CellContribution(name, labels[int(value)] if labels else value, contribution))
    contributions.sort(key=lambda cell: -abs(cell.contribution))
    [fill] = domain.decode_fills(estimate).tolist()
    return FillExplanation(row_number, domain.name, fill, baseline, tuple(contributions))
