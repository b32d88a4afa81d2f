"""Exceptional rows, qualitative variables, and state that is carried between rows."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fuzzydsl
from fuzzydsl.evaluation import DataEvaluator

NAN = math.nan
ONE_RULE_TEMPLATE = "INPUT x [0, 10] {x} low = triangle(0, 0, 5) OUTPUT y {y} IF x IS low THEN y = 2 * x"


def evaluate_with_flags(text, **columns):
    """Return the results of the rules `text` on `columns`, and the flagged rows by (variable, case)."""
    evaluator = DataEvaluator(fuzzydsl.parse(text).evaluator)
    results = evaluator.evaluate_mapping(columns)
    return results, {
        (flags.variable.name, flags.case): flags.row_indices.tolist() for flags in evaluator.row_flags
    }


@pytest.mark.parametrize("use", ["", "USE defuzzifier = weighted_sum"])
@pytest.mark.parametrize(("default", "expected"), [("", NAN), ("DEFAULT -1", -1)])
def test_uncovered_row_takes_default_and_is_flagged(execution_mode, use, default, expected):
    results, flagged_rows = evaluate_with_flags(
        f"{use} {ONE_RULE_TEMPLATE.format(x='', y=default)}", x=[0, 7]
    )
    assert_array_equal(results["y"], [0, expected])
    assert flagged_rows == {("y", "unfired"): [1]}


@pytest.mark.parametrize(
    ("use", "default", "expected"), [("", "", NAN), ("USE missing = default", "", -1), ("", "DEFAULT 1", 2)]
)
def test_missing_input_affects_only_dependent_outputs(use, default, expected):
    text = f"{use} {ONE_RULE_TEMPLATE.format(x=default, y='DEFAULT -1')} INPUT u OUTPUT v ALWAYS v = u"
    results, flagged_rows = evaluate_with_flags(text, x=[None, 2], u=5)
    assert_allclose(results["y"], [expected, 4])
    assert_array_equal(results["v"], [5, 5])
    assert flagged_rows == {("x", "missing"): [0]}


def test_missing_input_propagates_through_or():
    text = "INPUT a t = ramp(0, 1) INPUT b t = ramp(0, 1) OUTPUT y IF a IS t OR b IS NOT t THEN y = 1"
    assert np.isnan(evaluate_with_flags(text, a=[NAN, 1], b=[0, NAN])[0]["y"]).all()


@pytest.mark.parametrize(("outside", "expected"), [("nearest", -6), ("extend", NAN)])
def test_range_clamps_terms_but_not_formulas(outside, expected):
    results, flagged_rows = evaluate_with_flags(
        f"USE outside = {outside} {ONE_RULE_TEMPLATE.format(x='', y='')}", x=[-3, 1]
    )
    assert_allclose(results["y"], [expected, 2])
    assert flagged_rows["x", "outside"] == [0]


def test_outside_error_rejects_out_of_range_input():
    system = fuzzydsl.parse(f"USE outside = error {ONE_RULE_TEMPLATE.format(x='', y='')}")
    with pytest.raises(fuzzydsl.FuzzyDSLError, match=r"`x` is outside \[0, 10\] in row 1"):
        system.evaluate({"x": [1, 11]})
    assert system.as_function()(1) == 2
    with pytest.raises(fuzzydsl.FuzzyDSLError, match="`x` is outside"):
        system.as_function()(11)


def test_undefined_consequent_of_unfired_rule_is_ignored(execution_mode):
    text = "INPUT x p = ramp(-1, 1) OUTPUT y DEFAULT 9 ALWAYS y = 0 IF x IS p THEN y = log(x)"
    results, flagged_rows = evaluate_with_flags(text, x=[-2, -0.5, math.e])
    assert_allclose(results["y"], [0, NAN, 0.5])
    assert flagged_rows == {("y", "undefined"): [1]}


def test_single_warning_lists_every_row_case():
    system = fuzzydsl.parse(ONE_RULE_TEMPLATE.format(x="", y="DEFAULT 0"))
    with pytest.warns(fuzzydsl.FuzzyDSLWarning) as recorded_warnings:
        system.evaluate({"x": [NAN, -1, *[7] * 1000]})
    assert [str(warning.message).splitlines() for warning in recorded_warnings] == [
        [
            "`x` is missing in row 0; what depends on it could not be computed",
            "`x` is outside [0, 10] in row 1; its terms were read at the nearest end",
            "no rule fires for `y` in 1,000 rows (2, 3, 4, 5, 6, 7, 8, 9, ...); its default, 0, was used",
        ]
    ]


def test_flagged_row_indices_are_correct_across_threads():
    x = np.ones(400_003)
    x[[0, 77_777, 400_002]] = 7
    assert evaluate_with_flags(ONE_RULE_TEMPLATE.format(x="", y=""), x=x)[1] == {
        ("y", "unfired"): [0, 77_777, 400_002]
    }


FUEL_RULES = """INPUT fuel ONE OF gas, "Wood pellets", 4  OUTPUT burner ONE OF small, large
    IF fuel IS NOT 4 THEN burner IS large WITH 0.5  IF fuel IS gas THEN burner IS small WITH 0.5"""


def test_labels_are_encoded_and_decoded(execution_mode):
    results, flagged_rows = evaluate_with_flags(FUEL_RULES, fuel=["gas", " wood PELLETS", 4.0, "coal", None])
    assert results["burner"].tolist() == [
        "small",
        "large",
        None,
        None,
        None,
    ]  # A tie selects the first declared label.
    assert flagged_rows == {
        ("burner", "unfired"): [2],
        ("fuel", "unknown"): [3],
        ("fuel", "missing"): [4],
        ("burner", "tied"): [0],
    }


def test_row_function_accepts_and_returns_labels():
    assert list(map(fuzzydsl.parse(FUEL_RULES).as_function(), ["gas", "Wood pellets", "coal"])) == [
        "small",
        "large",
        None,
    ]


def test_previous_value_is_held_across_rows_and_calls(execution_mode):
    text = ONE_RULE_TEMPLATE.format(x="", y="DEFAULT PREVIOUS -1")
    assert_allclose(evaluate_with_flags(text, x=[7, 1, 7, NAN, 7, 2])[0]["y"], [-1, 2, 2, NAN, 2, 4])
    system = fuzzydsl.parse(text)
    function = system.as_function()
    assert [function(7), function(1), function(7), system.as_function()(7)] == [-1, 2, 2, -1]
    function.reset()
    assert function(7) == -1


@pytest.mark.parametrize("lag", [1, 3, 300])
def test_lags_cross_block_boundaries(execution_mode, lag):
    x = np.random.default_rng(0).uniform(1, 2, 700)
    text = f"INPUT x OUTPUT a OUTPUT b ALWAYS a = lag(x, {lag}), b = lag(growth(x), 1) + change(x)"
    results, flagged_rows = evaluate_with_flags(text, x=x)
    assert_array_equal(results["a"], [*[NAN] * lag, *x[:-lag]])
    assert_allclose(results["b"], [NAN, NAN, *(x[1:-1] / x[:-2] - 1 + np.diff(x)[1:])])
    assert flagged_rows["a", "early"] == list(range(lag))


def test_lag_state_persists_across_batches_but_not_tables():
    system = fuzzydsl.parse("INPUT x LET before = lag(x, 2) DEFAULT 0 OUTPUT y ALWAYS y = before")
    first, second = DataEvaluator(system.evaluator), DataEvaluator(system.evaluator)
    assert first.evaluate_mapping({"x": [1, 2, 3]})["y"].tolist() == [0, 0, 1]
    assert second.evaluate_mapping({"x": [9]})["y"].tolist() == [0]
    assert first.evaluate_mapping({"x": [4]})["y"].tolist() == [2]


@pytest.mark.parametrize(
    ("transform", "expected"),
    [("change", [NAN, 10.5, 20.5, 21]), ("growth", [NAN, 15, 30, 45]), ("log", [math.exp(0.5)] * 4)],
)
def test_inverse_transform_uses_observed_or_predicted_previous_value(execution_mode, transform, expected):
    assert_allclose(
        evaluate_with_flags(
            f"INPUT x OUTPUT y AS {transform} ALWAYS y = x", x=[0.5] * 4, y=[10, 20, NAN, NAN]
        )[0]["y"],
        expected,
    )


def test_output_can_lag_itself():
    text = "INPUT x LET a = lag(y, 1) DEFAULT 1 LET b = lag(a, 1) DEFAULT 0 OUTPUT y ALWAYS y = a + b + x"
    assert evaluate_with_flags(text, x=[0] * 6)[0]["y"].tolist() == [1, 2, 3, 5, 8, 13]
    function = fuzzydsl.parse(text).as_function()
    assert [function(0) for _ in range(6)] == [1, 2, 3, 5, 8, 13]
