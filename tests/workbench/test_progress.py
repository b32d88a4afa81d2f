"""The behaviour of lower layers that the workbench depends on."""

import numpy as np
import pytest

import fuzzydsl
from fuzzydsl.tables import read_table, write_table
from fuzzydsl.tables.reading import parse_table


@pytest.mark.parametrize(
    "method",
    [
        "self_organising",
        {"name": "anfis", "steps": 5},
        {"name": "singleton", "optimiser": {"generations": 9}},
    ],
    ids=["self_organising", "anfis", "singleton"],
)
def test_fit_reports_intermediate_terms_without_changing_result(method):
    x = np.linspace(100, 110, 60)
    data, config, snapshots = {"x": x, "y": np.abs(x - 104)}, {"method": method, "fit": {"folds": 0}}, []
    observed_result = fuzzydsl.fit(
        data,
        "y",
        config,
        progress=lambda event: event.compute_terms and snapshots.append((event.loss, event.compute_terms())),
    )

    intermediate_terms = [terms["x"] for loss, terms in snapshots if loss is not None and terms]
    assert intermediate_terms
    assert any(100 <= parameter <= 110 for shape in intermediate_terms[-1] for parameter in shape.parameters)
    assert {term.shape for term in observed_result.system.inputs[0].terms} <= set(
        snapshots[-1][1].get("x", ())
    )
    assert observed_result.system == fuzzydsl.fit(data, "y", config).system


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_parsing_bytes_matches_reading_file(suffix, examples_directory, tmp_path):
    write_table(read_table(examples_directory / "penguins.csv"), path := tmp_path / f"penguins.{suffix}")
    assert parse_table(path.read_bytes(), "upload").to_native().equals(read_table(path).to_native())
