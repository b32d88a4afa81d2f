import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import fuzzydsl
from fuzzydsl.analysis.details import queries
from fuzzydsl.analysis.details.evaluator import DetailEvaluator
from fuzzydsl.tables import as_table

INPUTS = """
USE tnorm = product
INPUT a [0, 1]
  low = ramp(1, 0)
  high = ramp(0, 1)
INPUT b [0, 1]
  high = ramp(0, 1)
"""
MAMDANI = f"""{INPUTS}
OUTPUT y [0, 10]
  small = triangle(0, 2, 6)
  large = triangle(4, 8, 10)
IF a IS low THEN y IS small
IF a IS high AND b IS high THEN y IS large
"""
SUM_RULES = """
ALWAYS y = 1 + 2 * b
IF a IS high THEN y += 3
IF a IS high AND b IS high THEN y -= 4
"""
CLASSIFIER = f"""{INPUTS}
OUTPUT y ONE OF no, yes
ALWAYS y IS no POINTS 1
IF a IS high THEN y IS yes POINTS 3
"""
GRID = {"a": np.repeat([0, 0.25, 0.6, 1], 3), "b": np.tile([0.1, 0.5, 1], 4)}


def evaluate_details(text, data, *kinds):
    return fuzzydsl.parse(text).evaluate(data, details=kinds)


def sum_contributions(results):
    return results["y_base"] + sum(column for key, column in results.items() if "_contribution_" in key)


def test_degrees_are_the_memberships_of_the_value():
    results = evaluate_details(MAMDANI, GRID, "label", "degrees")
    small, large = (
        np.interp(results["y"], [0, 2, 6], [0, 1, 0]),
        np.interp(results["y"], [4, 8, 10], [0, 1, 0]),
    )
    assert_allclose([results["y_degree_small"], results["y_degree_large"]], [small, large], atol=1e-12)
    assert list(results["y_label"]) == list(np.where(small >= large, "small", "large"))


def test_degrees_of_constant_terms_are_rule_strengths():
    text = MAMDANI.replace("triangle(0, 2, 6)", "singleton(2)").replace("triangle(4, 8, 10)", "singleton(8)")
    results = evaluate_details(text, {"a": 0.8, "b": 0.5}, "label", "degrees")
    expected = {"y": 6, "y_label": "large", "y_degree_small": 0.2, "y_degree_large": 0.4}
    assert results == pytest.approx(expected)


def test_probabilities_are_the_softmax_and_contributions_sum_to_that_of_the_label():
    results = evaluate_details(CLASSIFIER, GRID, "probabilities", "contributions")
    expected = 1 / (1 + np.exp(1 - 3 * GRID["a"]))
    assert_allclose([results["y_probability_no"], results["y_probability_yes"]], [1 - expected, expected])
    assert_allclose(sum_contributions(results), np.maximum(expected, 1 - expected))
    assert not results["y_contribution_b"].any()


def test_contributions_of_a_sum_come_from_its_rules():
    results, a, b = evaluate_details(f"{INPUTS}OUTPUT y{SUM_RULES}", GRID, "contributions"), *GRID.values()
    assert_allclose(results["y_base"], 1)
    assert_allclose(results["y_contribution_a"], 3 * a - 2 * a * b, atol=1e-12)
    assert_allclose(results["y_contribution_b"], 2 * b - 2 * a * b, atol=1e-12)


@pytest.mark.parametrize(
    ("declaration", "base"),
    [("[0, 2.5] CLIPPED", 1), ("[2, 3] CLIPPED", 2), ("AS log", np.e), ("[0, 2.5] CLIPPED AS log", np.e)],
)
def test_clipping_and_logarithm_scale_all_contributions_alike(declaration, base):
    results = evaluate_details(f"{INPUTS}OUTPUT y {declaration}{SUM_RULES}", GRID, "contributions")
    a, b = GRID.values()
    assert_allclose(results["y_base"], base)
    assert_allclose(sum_contributions(results), results["y"])
    assert_allclose(
        results["y_contribution_a"] * (2 * b - 2 * a * b),
        results["y_contribution_b"] * (3 * a - 2 * a * b),
        atol=1e-9,
    )


def test_cancelling_contributions_on_a_log_scale_use_the_tangent():
    text = "INPUT a INPUT b OUTPUT y AS log\nALWAYS y = 1\nALWAYS y += a - b"
    results = evaluate_details(text, {"a": 2, "b": 2}, "contributions")
    assert [results["y_contribution_a"], results["y_contribution_b"]] == pytest.approx(
        [2 * np.e, -2 * np.e], 1e-5
    )


@pytest.mark.parametrize("input_count", [2, 12])
def test_other_rules_get_shapley_values_from_the_midpoints(input_count):
    names = [f"x{i}" for i in range(input_count)]
    text = (
        "".join(f"INPUT {name} [0, 2]\n" for name in names)
        + f"OUTPUT y\nALWAYS y = x0 * x1 + {' + '.join(names)}"
    )
    results = evaluate_details(text, dict.fromkeys(names, 0) | {"x0": 2, "x1": 2}, "contributions")
    assert results["y_base"] == 1 + input_count
    expected = [2.5, 2.5] + [-1] * (input_count - 2)
    assert [results[f"y_contribution_{name}"] for name in names] == pytest.approx(expected)


def test_contributions_sum_where_a_mixed_row_is_uncovered():
    text = MAMDANI.replace("ramp(1, 0)", "ramp(0.3, 0)").replace("high = ramp(0, 1)", "high = ramp(0.7, 1)")
    results = evaluate_details(text, {"a": [0.1, 0.9], "b": [0.9, 0.9]}, "contributions")
    assert_allclose(sum_contributions(results), results["y"])


def test_strongest_rules_exclude_always_and_unfired_rules():
    results = evaluate_details(f"{INPUTS}OUTPUT y{SUM_RULES}", {"a": 0.8, "b": 0.5}, "rules")
    assert [results[f"y_rule_{rank}"] for rank in (1, 2, 3)] == [*SUM_RULES.splitlines()[2:], None]
    assert_allclose([results[f"y_rule_{rank}_strength"] for rank in (1, 2, 3)], [0.8, 0.4, np.nan])


@pytest.mark.filterwarnings("ignore::fuzzydsl.FuzzyDSLWarning")
@pytest.mark.parametrize("text", [MAMDANI, CLASSIFIER, f"{INPUTS}OUTPUT y{SUM_RULES}"])
def test_row_without_a_value_has_no_details(text):
    results = evaluate_details(text, {"a": None, "b": 0.5}, "label,degrees,probabilities,contributions,rules")
    assert all(map(pd.isna, results.values()))


@pytest.mark.filterwarnings("ignore::fuzzydsl.FuzzyDSLWarning")
def test_default_value_is_all_base():
    results = evaluate_details(
        f"{INPUTS}OUTPUT y DEFAULT 7{SUM_RULES}USE missing = default", {"a": None, "b": 0.5}, "contributions"
    )
    assert results == {"y": 7, "y_base": 7, "y_contribution_a": 0, "y_contribution_b": 0}


@pytest.mark.parametrize("operator", ["=", "+="])
@pytest.mark.parametrize("transform", ["", "AS change", "AS growth"])
def test_details_with_lags_are_independent_of_batches(monkeypatch, operator, transform):
    system = fuzzydsl.parse(
        f"{INPUTS}OUTPUT y {transform}\nALWAYS y {operator} lag(a, 2) * b\nIF b IS high THEN y {operator} a"
    )
    table, kinds = as_table(GRID | {"y": np.arange(1.0, 13)}), ["contributions", "rules"]
    expected = DetailEvaluator(system.evaluator, kinds).evaluate_table(table)
    assert np.isfinite(expected["y_base"][2:]).all()
    assert_allclose(sum_contributions(expected), expected["y"], atol=1e-12)
    monkeypatch.setattr(queries, "MAX_CHUNK_CELLS", 20)
    evaluator = DetailEvaluator(system.evaluator, kinds)
    batches = [
        pd.DataFrame(evaluator.evaluate_table(table.take(rows))) for rows in np.split(np.arange(12), 2)
    ]
    pd.testing.assert_frame_equal(pd.concat(batches, ignore_index=True), pd.DataFrame(expected))


@pytest.mark.parametrize("frame_type", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("row_count", [0, 12])
def test_frames_get_the_columns_of_a_mapping(frame_type, row_count):
    kinds = "rules,label,contributions,degrees"
    results = evaluate_details(MAMDANI, frame_type(GRID)[:row_count], kinds)
    assert results.shape[0] == row_count
    assert list(results.columns) == list(evaluate_details(MAMDANI, GRID, kinds))


def test_detail_never_takes_the_name_of_a_variable():
    results = evaluate_details(f"{MAMDANI}OUTPUT y_label\nALWAYS y_label = 3", {"a": 0, "b": 0}, "label")
    assert (results["y_label"], results["y_label_predicted"]) == (3, "small")


def test_inapplicable_kind_warns():
    with pytest.warns(fuzzydsl.FuzzyDSLWarning, match="no output has labels"):
        assert list(evaluate_details(MAMDANI, GRID, "probabilities")) == ["y"]


@pytest.mark.parametrize(
    ("about", "kind", "code", "phrase"),
    [
        ("", "contribution", "unknown-detail", "did you mean `contributions`"),
        ("", "interval", "no-interval", "fuzzydsl fit"),
        ("ABOUT prediction_interval = 3", "interval", "bad-interval", "-3 to +4"),
        ('ABOUT prediction_interval = "-1 to 1 at 2, -1 to 1 at 1"', "interval", "bad-interval", "ascending"),
    ],
)
def test_invalid_request_is_an_error_with_a_remedy(about, kind, code, phrase):
    with pytest.raises(fuzzydsl.FuzzyDSLError) as raised:
        evaluate_details(MAMDANI + about, GRID, kind)
    [diagnostic] = raised.value.diagnostics
    assert diagnostic.code == code
    assert phrase in diagnostic.help


@pytest.mark.parametrize(("transform", "invert"), [("", np.asarray), ("AS log", np.exp)])
def test_interval_interpolates_its_offsets_within_a_clipped_range(transform, invert):
    text = f"""ABOUT prediction_interval = "-1 to +1 at 2, -3 to +2 at 4"
    INPUT x OUTPUT y [0, 6] CLIPPED {transform} ALWAYS y = x"""
    results = evaluate_details(text, {"x": [0.5, 3, 5]}, "interval")
    assert_allclose([results["y_lower"], results["y_upper"]], invert([[0, 1, 2], [1.5, 4.5, 6]]))


def test_command_keeps_the_columns_of_the_table_and_prints_json(run_cli, tmp_path):
    (rules := tmp_path / "rules.fuzzy").write_text(MAMDANI)
    (table := tmp_path / "table.csv").write_text("a,b,y_label\n0,0,own\n")
    header, row = run_cli("eval", rules, table, "--details", "label").out.splitlines()
    assert header == "a,b,y_label,y,y_label_predicted"
    assert row.split(",")[2::2] == ["own", "small"]
    options = ["--details", "label", "--details", "rules", "--json"]
    [table_row] = json.loads(run_cli("eval", rules, table, *options).out)
    assert table_row == pytest.approx(json.loads(run_cli("eval", rules, "a=0", "b=0", *options).out))
    assert (table_row["y_rule_1"], table_row["y_rule_2"]) == ("IF a IS low THEN y IS small", None)
