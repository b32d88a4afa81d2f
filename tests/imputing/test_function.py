import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

import fuzzydsl
from fuzzydsl.learning.impute.simulation import simulate
from fuzzydsl.tables import Table, as_table

CLUSTERS = {"method": {"rules": [1, 3]}}
SINGLETON = {"method": {"name": "singleton", "terms": 2}, "optimiser": {"generations": 3}}


class CancellationError(Exception):
    pass


@pytest.fixture(scope="module")
def frame(oil_table, mask_cells):
    return mask_cells(oil_table[["kind", "density", "stages"]]).assign(empty=np.nan)


@pytest.mark.parametrize(
    ("convert", "expected_type"),
    [
        (lambda frame: frame, pd.DataFrame),
        (pl.from_pandas, pl.DataFrame),
        (lambda frame: frame.to_dict("list"), dict),
        (lambda frame: frame[["density", "stages"]].to_numpy(), np.ndarray),
        (as_table, Table),
    ],
)
def test_filled_data_has_input_type(frame, convert, expected_type):
    result = fuzzydsl.impute(convert(frame), CLUSTERS)
    assert isinstance(result.data, expected_type)
    assert result.filled_mask.any()
    before, after = as_table(convert(frame)), as_table(result.data)
    name = before.columns[1]
    is_known = ~np.isnan(before.get_numbers(name))
    assert np.array_equal(after.get_numbers(name)[is_known], before.get_numbers(name)[is_known])
    assert np.count_nonzero(~np.isnan(after.get_numbers(name))) == is_known.sum() + result.count_fills()[name]


def test_path_input_result_has_json_diagnostics_and_report(frame, tmp_path):
    frame.to_csv(path := tmp_path / "lab.csv", index=False)
    result = fuzzydsl.impute(path, CLUSTERS)
    assert result.data["density"].null_count() == 0
    summary = json.loads(json.dumps(result.as_json(), allow_nan=False))
    assert summary["filled"] == len(summary["cells"]) == frame.drop(columns="empty").isna().sum().sum()
    assert "empty-column" in [diagnostic.code for diagnostic in result.notices]
    assert "density" in fuzzydsl.report(result)._repr_html_()


@pytest.mark.parametrize("config", [CLUSTERS, SINGLETON])
@pytest.mark.parametrize("operation", [fuzzydsl.impute, simulate])
def test_progress_is_monotone_and_exception_cancels_training(frame, operation, config):
    events = []
    operation(frame, config, progress=events.append)
    fractions = [event.fraction for event in events]
    assert (fractions[0], fractions[-1]) == (0, 1)
    assert np.diff(fractions).min() > -1e-12
    training_count = sum(event.stage.startswith("Training") for event in events)
    assert training_count > 6
    received = []

    def cancel_training(event):
        received.append(event)
        if len(received) == training_count // 2:
            raise CancellationError

    with pytest.raises(CancellationError):
        operation(frame, config, progress=cancel_training)
    assert len(received) == training_count // 2


@pytest.mark.parametrize("config", [CLUSTERS, SINGLETON])
def test_fitted_imputer_does_not_retain_callback(frame, config):
    imputer = fuzzydsl.impute(frame, config, progress=lambda event: None).imputer
    assert pickle.loads(pickle.dumps(imputer)).fill(as_table(frame)).count_fills()
