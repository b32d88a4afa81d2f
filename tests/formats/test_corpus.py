"""Third-party rule files, compared with the outputs of the engines that they were written for."""

import re

import numpy as np
import pandas as pd
import pytest

import fuzzydsl

pytestmark = pytest.mark.filterwarnings("ignore::fuzzydsl.FuzzyDSLWarning")


def normalise_column_name(name):
    return re.sub(r"[\W_]", "", name).casefold()


def compute_max_error(system, table, evaluate_rows):
    """Return the maximum error of `system` on `table`, relative to the scale of each output."""
    names = [normalise_column_name(variable.name) for variable in (*system.inputs, *system.outputs)]
    table = table.rename(columns=normalise_column_name)
    rows = (table[names] if sorted(names) == sorted(table) else table).to_numpy(float)
    inputs, expected = np.split(rows, [len(system.inputs)], axis=1)
    actual = evaluate_rows(system, inputs)
    for row in np.flatnonzero(np.isnan(expected).any(axis=1)):  # Alone, so that no value is held.
        actual[row] = evaluate_rows(system, inputs[row : row + 1])
    if (np.isnan(actual) != np.isnan(expected)).any():
        return np.inf
    actual, expected = np.nan_to_num(actual), np.nan_to_num(expected)
    scale = np.maximum(np.ptp(expected, axis=0), np.abs(expected).max(axis=0)) + 1e-9
    return (np.abs(actual - expected) / scale).max()


@pytest.mark.parametrize("format", ["fis", "fcl", "fll"])
def test_each_file_matches_its_engine_or_has_located_error(format, reference_data_directory, evaluate_rows):
    paths, mismatches, rejected = sorted(reference_data_directory.glob(f"rulefiles/**/*.{format}")), {}, {}
    for path in paths:
        table = path.with_name(f"{path.name}.expected.csv")
        try:
            system = fuzzydsl.load(path)
        except fuzzydsl.FuzzyDSLError as error:
            rejected[path.name] = (table.exists(), error.diagnostics)
            continue
        assert fuzzydsl.parse(str(system)) == system, path.name
        if (
            table.exists()
            and (max_error := compute_max_error(system, pd.read_csv(table), evaluate_rows)) > 2e-4
        ):
            mismatches[path.name] = max_error
    assert paths
    assert not mismatches
    assert all(
        diagnostic.span and diagnostic.help
        for _, diagnostics in rejected.values()
        for diagnostic in diagnostics
    )
    # FIS has one defuzzifier, so fuzzylite's hybrid systems lose the second one, and return a constant.
    assert [name for name, (expected, _) in rejected.items() if expected and "hybrid" not in name] == []
