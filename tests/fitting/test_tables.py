"""The training data that a method receives for various tables."""

import numpy as np
import pandas as pd
import pytest

import fuzzydsl
from fuzzydsl import FuzzyDSLError

ANFIS_CONFIG = {"method": "anfis", "fit": {"folds": 0}}


def list_factor_names(problem):
    return [factor.name for factor in problem.factors]


def test_uninformative_columns_are_excluded_with_note(spy, plane):
    table = plane.assign(
        sample_id=range(60),
        flat=1.0,
        again=plane.a,
        blank=np.nan,
        day=pd.date_range("2020-01-01", periods=60),
    )
    result = spy.fit(table)
    assert list_factor_names(spy.problems[0]) == ["a", "b", "c"]
    assert sorted(diagnostic.message for diagnostic in result.notices) == [
        "`again` was excluded: it contains the same values as another column",
        "`blank` was excluded: it contains no values",
        "`day` was excluded: it contains dates",
        "`flat` was excluded: it contains one value",
        "`sample_id` was excluded: it contains identifiers",
    ]


def test_ignore_and_factors_restrict_candidates(spy, plane):
    assert set(spy.fit(plane, ignore=["B"]).factors) == {"a", "c"}
    assert spy.fit(plane, factors=["b"]).factors == ["b"]
    with pytest.raises(FuzzyDSLError, match="no column `d`"):
        spy.fit(plane, ignore=["d"])


def test_missing_value_is_replaced_by_declared_default(spy):
    table = {
        "x": [1, 2, None, 10, 3, 4],
        "fuel": ["oil", "gas", "oil", None, "oil", "gas"],
        "y": [1, 2, 3, 4, 5, 7],
    }
    system = spy.fit(table).system
    assert [variable.default for variable in system.inputs] == [3, "oil"]
    assert spy.problems[0].factors[1].labels == ("gas", "oil")
    assert spy.problems[0].values.T.tolist() == [[1, 2, 3, 10, 3, 4], [1, 0, 1, 1, 1, 0]]


def test_each_target_uses_rows_where_it_is_known(spy, plane):
    table = plane.assign(z=plane.c.where(plane.index >= 20) * 2, site=["far"] * 20 + ["near"] * 40)
    result = spy.fit(table, ["y", "z"])
    assert [len(problem.y) for problem in spy.problems] == [60, 40]
    assert list(map(list_factor_names, spy.problems)) == [["a", "b", "c", "site"], ["a", "b", "c"]]
    assert [output.name for output in result.system.outputs] == ["y", "z"]


def test_joint_fit_matches_separate_fits(plane):
    table = plane.assign(z=np.sin(5 * plane.a) * plane.c)
    joint_predictions = fuzzydsl.parse(str(fuzzydsl.fit(table, ["y", "z"], ANFIS_CONFIG).system)).evaluate(
        table
    )
    for target, other in ["yz", "zy"]:
        single_predictions = fuzzydsl.fit(table.drop(columns=other), target, ANFIS_CONFIG).system.evaluate(
            table
        )
        np.testing.assert_allclose(joint_predictions[target], single_predictions[target], atol=1e-12)


@pytest.mark.parametrize("labels", [["no", "yes"], ["a b", "IF", "très"], ["only"]])
def test_categorical_target_is_only_output(plane, labels):
    table = plane.assign(y=np.array(labels)[(plane.a * len(labels)).astype(int)])
    system = fuzzydsl.parse(str(fuzzydsl.fit(table, "y", ANFIS_CONFIG).system))
    assert [output.name for output in system.outputs] == ["y"]
    assert (system.evaluate(table).y == table.y).mean() > 0.9


def test_special_characters_in_names_round_trip(plane):
    table = plane.set_axis(["Wax (%)", "Wax (%)_held", "IF", 'вязкость "20"\n# °C'], axis=1)
    result = fuzzydsl.fit(table, table.columns[-1], ANFIS_CONFIG)
    reparsed = fuzzydsl.parse(str(result.system))
    assert str(reparsed) == str(result.system)
    assert reparsed.evaluate(table).equals(result.system.evaluate(table))


@pytest.mark.parametrize(
    "table", [{"x": [1, 2, 3, 4, 5], "y": [7.25] * 5}, {"x": [1], "y": [7.25]}, {"y": [7, 7.5]}]
)
def test_trivial_table_gives_mean_model(table):
    result = fuzzydsl.fit(table, "y", ANFIS_CONFIG)
    assert result.targets["y"].found_nothing
    assert result.system.evaluate({"x": 100.0}) == {"y": 7.25}


def test_column_varying_by_one_ulp_is_constant(spy, plane):
    nearly_constant = [0.1 + 0.2, 0.3, 0.3] * 20
    assert "c" not in spy.fit(plane.assign(c=nearly_constant)).factors
    assert not spy.fit(plane.assign(y=nearly_constant)).factors


def test_model_without_inputs_predicts_each_row():
    system = fuzzydsl.fit({"y": [7, 7.5]}, "y").system
    assert system.evaluate({"x": np.arange(3)})["y"].tolist() == [7.25] * 3


def test_target_leakage_is_reported(spy, plane):
    assert [diagnostic.code for diagnostic in spy.fit(plane.assign(twin=plane.y)).notices] == [
        "copy-of-target"
    ]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": np.nan}, "`y` contains no values"),
        ({"y": [f"name {i}" for i in range(60)]}, "`y` contains free text"),
        ({"a": [np.inf] + [1.0] * 59}, "row 1, column `a`"),
        ({"a": [*np.linspace(0, 1, 59), "oops"]}, "`oops` is not a number"),
    ],
)
def test_invalid_column_is_rejected(spy, plane, change, message):
    with pytest.raises(FuzzyDSLError, match=message):
        spy.fit(plane.assign(**change))
