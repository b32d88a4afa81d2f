"""The setting `impute.complete_rows`."""

import numpy as np
import pytest

import fuzzydsl
from fuzzydsl.learning.impute import model
from fuzzydsl.learning.impute.complete_rows import split_mask
from fuzzydsl.learning.impute.simulation import simulate

CONFIG = {"impute": {"complete_rows": True}, "method": {"rules": [1]}}


@pytest.mark.parametrize("column_count", [1, 3, 8])
def test_folds_partition_mask_and_leave_three_quarters_complete(column_count):
    mask = np.eye(8, dtype=bool)[np.random.default_rng(0).integers(column_count, size=40)]
    fold_masks = np.array(split_mask(mask))
    assert (fold_masks.sum(axis=0) == mask).all()
    assert fold_masks.any(axis=2).sum(axis=1).max() <= 10


def test_incomplete_rows_do_not_affect_fills():
    x = np.arange(30.0)
    # The last 20 rows lack `z` and contradict y = 2x.
    table = {
        "x": [10.0, *x, *x[:20]],
        "y": [np.nan, *(2 * x), *(58 - 2 * x[:20])],
        "z": [1.0, *(x % 3), *[np.nan] * 20],
    }
    assert fuzzydsl.impute(table, CONFIG).data["y"][0] == pytest.approx(20, abs=1)


def test_simulation_trains_on_complete_rows_and_scores_every_cell(oil_table, monkeypatch):
    row_counts, select_complete_rows = [], model.select_complete_rows

    def record_row_count(data):
        row_counts.append(len((result := select_complete_rows(data)).values))
        return result

    monkeypatch.setattr(model, "select_complete_rows", record_row_count)
    result = simulate(oil_table, CONFIG, intervals=True)
    assert sum(160 - row_count for row_count in row_counts) == result.cells == 160
    assert result.plain_error == simulate(oil_table, {"method": {"rules": [1]}}).plain_error
    assert result.error < result.plain_error
    assert result.coverage == pytest.approx(0.9, abs=0.1)


def test_singleton_errors_are_estimated_by_folds(oil_table, mask_cells):
    method = {"name": "singleton", "terms": 2, "optimiser": {"generations": 2}}
    table = mask_cells(oil_table[["density", "stages"]], 0.1)
    error = fuzzydsl.impute(table, CONFIG | {"method": method}).errors()["density"]
    assert error.error < 0.5 * error.plain_error


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"x": [1.5, 2, 3, 4, None, None], "y": [None, None, 3, 5, 4, 9.5]}, "5 complete rows, and has 2"),
        ({"x": [1.5] * 6 + [2.5], "y": [1, 7, 3, 4.5, 2, 6, None]}, "`x` has only one value"),
    ],
)
def test_unusable_complete_rows_are_rejected(table, message):
    with pytest.raises(fuzzydsl.FuzzyDSLError, match=message):
        fuzzydsl.impute(table, CONFIG)
