"""Every fill equals the output of its printed rule file."""

import numpy as np
import pandas as pd
import pytest

import fuzzydsl
from fuzzydsl import FuzzyDSLError, FuzzyImputer

pytestmark = pytest.mark.filterwarnings("ignore::fuzzydsl.FuzzyDSLWarning")

CLUSTERS = {"name": "clusters", "rules": [1, 3]}
SINGLETON = {"name": "singleton", "terms": 3, "max_rules": 30, "optimiser": {"generations": 2}}


def assert_rules_give_fill(result, frame, row, column):
    system = fuzzydsl.parse(str(result.system(row, column)))
    fill = result.table.to_native().loc[row, column]
    [(name, value)] = system.evaluate(frame.loc[row].dropna().to_dict()).items()
    assert name == column
    assert value == (fill if isinstance(fill, str) else pytest.approx(fill, rel=1e-9, abs=1e-12))
    return system


@pytest.mark.parametrize("method", [CLUSTERS, SINGLETON], ids=["clusters", "singleton"])
def test_rule_file_reproduces_fill_for_every_column_type(oil_table, mask_cells, method):
    frame = mask_cells(oil_table.assign(site="A", depth=3.5), 0.3)
    result = FuzzyImputer(method).fit(frame).impute(frame)
    for column in frame:
        rows_by_known_count = frame[frame[column].isna()].count(axis=1).sort_values().index
        for row in rows_by_known_count[[0, 15, -1]]:
            assert_rules_give_fill(result, frame, row, column)


def test_rule_file_reproduces_out_of_range_rows_with_same_missing_pattern(oil_table):
    new_rows = oil_table[:6].assign(
        density=np.nan, viscosity=[-5, 0, 1, 50, 1e4, 1e9], noise=[0, 0, 300, -9, 0, 1]
    )
    result = FuzzyImputer(CLUSTERS).fit(oil_table).impute(new_rows)
    fills = result.system(0, "density").evaluate(new_rows).density
    assert fills.tolist() == pytest.approx(result.table.to_native().density.tolist())


def test_rule_file_includes_row_as_expectation(oil_table):
    frame = oil_table.assign(density=oil_table.density.mask(oil_table.index == 3))
    result = FuzzyImputer(CLUSTERS).fit(frame).impute(frame)
    [expectation] = result.system(3, "density").base.expectations
    assert {entry.name: entry.value for entry in expectation.inputs} == frame.loc[3].dropna().to_dict()
    assert expectation.assertions[0].value == result.table.to_native().density[3]


def test_donors_are_written_as_rules(mask_cells):
    rng = np.random.default_rng(0)
    batches = pd.DataFrame(rng.normal(size=(50, 3)), columns=["a", "b", "c"]).assign(
        tag=rng.choice(["u", "v"], 50)
    )
    frame = mask_cells(pd.concat([batches] * 4, ignore_index=True))
    result = FuzzyImputer(CLUSTERS).fit(frame).impute(frame)
    for column in "a", "tag":
        for row in np.flatnonzero(frame[column].isna())[:2]:
            assert "RELAXED" in str(assert_rules_give_fill(result, frame, row, column))


@pytest.mark.parametrize("method", [CLUSTERS, SINGLETON], ids=["clusters", "singleton"])
def test_rule_file_clips_inputs_to_support(oil_table, method):
    frame = oil_table[["density", "viscosity"]].assign(
        cloud=oil_table["cloud (°C)"].where(oil_table.density > 880)
    )
    result = FuzzyImputer(method).fit(frame).impute(frame)
    assert "_held" in str(assert_rules_give_fill(result, frame, frame.density.idxmin(), "cloud"))


def test_column_names_may_equal_keywords_and_private_variables(oil_table, mask_cells):
    frame = mask_cells(
        oil_table.set_axis(["IF", "estimate", "member1", "log_member1", "filling", 'a "b"'], axis=1), 0.1
    )
    result = FuzzyImputer(CLUSTERS).fit(frame).impute(frame)
    for column in "IF", "estimate", "filling":
        assert_rules_give_fill(result, frame, frame[column].isna().idxmax(), column)


def test_blank_row_has_unconditional_rules(oil_table):
    blank = pd.DataFrame(np.nan, index=[0], columns=oil_table.columns)
    assert not assert_rules_give_fill(
        FuzzyImputer(CLUSTERS).fit(oil_table).impute(blank), blank, 0, "density"
    ).inputs


def test_known_cell_has_no_rule_file(oil_table):
    with pytest.raises(FuzzyDSLError, match="was not filled"):
        FuzzyImputer(CLUSTERS).fit(oil_table).impute(oil_table).system(0, "density")
