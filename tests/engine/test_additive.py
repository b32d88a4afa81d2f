"""Additive conclusions, `CLIPPED`, `POINTS`, term lists, `IS MISSING` and curves, against closed forms."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

import fuzzydsl
from fuzzydsl.engine import LabelProbability, LabelScore, compile_queries

pytestmark = pytest.mark.usefixtures("execution_mode")

INPUTS = "USE tnorm = product\nINPUT x [0, 1] TERMS low, high\nINPUT z [0, 1] TERMS low, high\n"
X, Z = np.random.default_rng(0).random((2, 300))


def evaluate_output(text, **columns):
    with warnings.catch_warnings(action="error"):
        return fuzzydsl.parse(text).evaluate(columns or {"x": X, "z": Z})["y"]


def compute_label_query(text, query_type, x=X, z=Z):
    structure = fuzzydsl.parse(text).structure
    queries = [query_type("y", label) for label in structure.variables["y"].labels]
    return np.array([*compile_queries(structure, queries).evaluate_columns({"x": x, "z": z}).values()])


@pytest.mark.parametrize("attribute", ["", "CLIPPED", "AS log CLIPPED"])
def test_sum_matches_closed_form(attribute):
    text = f"""{INPUTS} USE defuzzifier = bisector, aggregation = maximum OUTPUT y [1, 4] {attribute}
        ALWAYS y = 2
        IF x IS high THEN y += 5
        IF x IS low AND z IS high THEN y -= 3 WITH 0.5
        IF z IS low THEN y -= 1 + 2 * x"""
    total = 2 + 5 * X - 1.5 * (1 - X) * Z - (1 - Z) * (1 + 2 * X)
    expected = np.clip(total, 1, 4) if attribute else total
    assert_allclose(evaluate_output(text), np.exp(expected) if "log" in attribute else expected, atol=1e-12)


def test_rule_grid_of_signed_amounts_is_bilinear():
    knots, terms = np.linspace(0, 1, 7), ", ".join(f"t{i}" for i in range(7))
    rules = [
        f"IF x IS t{i} AND z IS t{j} THEN y {'+=' if a >= b else '-='} {abs(a - b)}"
        for i, a in enumerate(knots)
        for j, b in enumerate(knots)
    ]
    text = f"USE tnorm = product INPUT x [0, 1] TERMS {terms} INPUT z [0, 1] TERMS {terms} OUTPUT y "
    assert_allclose(evaluate_output(text + "\n".join(rules)), X - Z, atol=1e-12)


def test_empty_sum_is_zero_unless_output_has_default():
    rule = "IF x IS high THEN y += 5"
    assert evaluate_output(f"{INPUTS} OUTPUT y {rule}", x=0) == 0
    with pytest.warns(fuzzydsl.FuzzyDSLWarning, match="no rule fires"):
        assert fuzzydsl.parse(f"{INPUTS} OUTPUT y DEFAULT 7 {rule}").evaluate({"x": 0}) == {"y": 7}


def test_sum_of_missing_input_is_missing():
    with pytest.warns(fuzzydsl.FuzzyDSLWarning, match="`x` is missing"):
        result = fuzzydsl.parse(f"{INPUTS} OUTPUT y ALWAYS y = 1 IF x IS high THEN y += 5").evaluate(
            {"x": None}
        )
    assert np.isnan(result["y"])


@pytest.mark.parametrize("scale", [1, 1000])
def test_points_give_softmax_of_scores(scale):
    text = f"""{INPUTS} OUTPUT y ONE OF a, b, c
        ALWAYS y IS a POINTS {-0.5 * scale}
        IF x IS high THEN y IS a POINTS {2 * scale}, y IS b POINTS {-scale}
        IF z IS high THEN y IS b POINTS {3 * scale} WITH 0.5"""
    scores = scale * np.array([2 * X - 0.5, 1.5 * Z - X, 0 * X])
    assert_allclose(compute_label_query(text, LabelScore), scores, atol=1e-12 * scale)
    assert_allclose(compute_label_query(text, LabelProbability), softmax(scores, axis=0), atol=1e-11)
    assert list(evaluate_output(text)) == ["abc"[index] for index in scores.argmax(axis=0)]


def test_probabilities_without_points_are_normalised_supports():
    text = f"{INPUTS} OUTPUT y ONE OF a, b, c DEFAULT c IF x IS high THEN y IS a IF z IS high THEN y IS b"
    x, z = np.array([0.2, 0, np.nan]), np.array([0.6, 0, 1])
    expected = [[0.25, 0, np.nan], [0.75, 0, np.nan], [0, 1, np.nan]]
    assert_allclose(compute_label_query(text, LabelProbability, x, z), expected)


def test_activation_of_points_is_probability():
    text = f"""{INPUTS} USE chaining = activation LET s ONE OF a, b OUTPUT y
        ALWAYS s IS b POINTS 0 IF x IS high THEN s IS a POINTS 3 IF s IS a THEN y += 1"""
    assert_allclose(evaluate_output(text), 1 / (1 + np.exp(-3 * X)))


def test_term_list_is_snorm_of_terms():
    text = f"""{INPUTS} USE snorm = probabilistic_sum OUTPUT y
        IF x IS ONE OF low, high THEN y += 1 IF z IS NOT ONE OF low, high AND x IS one of high THEN y += 2"""
    assert_allclose(evaluate_output(text), 1 - X * (1 - X) + 2 * Z * (1 - Z) * X)


@pytest.mark.parametrize(("default", "expected"), [("", 111), ("DEFAULT 0.25", 100 + 1 + 7.5 + 0.25 * 4)])
def test_missing_test_gives_result_without_warning(default, expected):
    text = f"""INPUT x [0, 1] MISSING -9 {default} TERMS low, high OUTPUT y
        ALWAYS y = 1 IF x IS MISSING THEN y += 100 IF x IS high THEN y += 4 IF x IS NOT high THEN y += 10"""
    assert_allclose(evaluate_output(text, x=[np.nan, -9, 1]), [expected, expected, 5])


def test_missing_test_covers_only_outputs_whose_rules_have_it():
    system = fuzzydsl.parse(f"""{INPUTS} OUTPUT y OUTPUT w
        IF x IS MISSING THEN y = 3 IF x IS NOT MISSING THEN y = 2 * x IF x IS high THEN w += 1""")
    with pytest.warns(fuzzydsl.FuzzyDSLWarning, match="`x` is missing"):
        result = system.evaluate({"x": [np.nan, 0.5]})
    assert_allclose([result["y"], result["w"]], [[3, 1], [np.nan, 0.5]])


def test_curve_matches_linear_interpolation():
    positions, values, x = [-1, 0.1, 0.3, 2], [4, -2, 0.7, 9], np.r_[6 * X - 3, 0.1, -1, 2, -1e300, 1e300]
    text = "INPUT x OUTPUT y ALWAYS y += curve(x, -1: 4, 0.1: -2, 0.3: 0.7, 2: 9)"
    assert_allclose(evaluate_output(text, x=x), np.interp(x, positions, values), atol=1e-14)
