"""Results with a closed form."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fuzzydsl


def defuzzify_terms(terms, levels, output_range, use=""):
    """Return the output when each of `terms` is activated at the corresponding entry of `levels`."""
    lines = [use and f"USE {use}", f"OUTPUT y [{output_range[0]}, {output_range[1]}]"]
    lines += [f"t{i} = {term}" for i, term in enumerate(terms)]
    lines += [f"ALWAYS y IS t{i} WITH {level}" for i, level in enumerate(levels)]
    return fuzzydsl.parse("\n".join(lines)).evaluate({})["y"]


@pytest.mark.parametrize("shift", [0, -100, 1e6])
@pytest.mark.parametrize(
    ("defuzzifier", "level", "expected"),
    [
        ("centroid", 1, 4),  # (0 + 6 + 6) / 3
        ("centroid", 0.5, 11 / 3),  # A triangle of area 3/4 at 2, and a rectangle of area 3/2 at 4.5.
        ("bisector", 1, 6 / math.sqrt(2)),
        ("bisector", 0.5, 3.75),
        ("smallest_of_maxima", 0.5, 3),
        ("largest_of_maxima", 0.5, 6),
        ("mean_of_maxima", 0.5, 4.5),
        ("mean_of_maxima", 1, 6),
    ],
)
def test_right_triangle_matches_closed_form_at_any_offset(
    execution_mode, defuzzifier, level, expected, shift
):
    term = f"triangle({shift}, {shift + 6}, {shift + 6})"
    actual = defuzzify_terms([term], [level], (shift - 1, shift + 9), f"defuzzifier = {defuzzifier}")
    assert actual - shift == pytest.approx(expected, abs=1e-9)


def test_set_is_truncated_at_range():
    assert defuzzify_terms(["triangle(-6, 0, 6)"], [1], (0, 10)) == pytest.approx(2)


def test_bisector_between_disjoint_sets_is_midpoint():
    terms = ["triangle(-9, -8, -7)", "triangle(1, 2, 3)"]
    assert defuzzify_terms(terms, [0.3, 0.3], (-10, 10), "defuzzifier = bisector") == pytest.approx(-3)


def test_mean_of_maxima_weights_plateaus_by_length_and_ignores_peaks():
    terms = ["rectangle(0, 1)", "rectangle(5, 8)", "triangle(9, 9.5, 10)"]
    assert defuzzify_terms(terms, [1, 1, 1], (0, 10), "defuzzifier = mean_of_maxima") == pytest.approx(
        (0.5 + 3 * 6.5) / 4
    )


def test_mean_of_maxima_averages_peaks():
    terms = ["triangle(0, 1, 2)", "triangle(2, 7, 10)"]
    assert defuzzify_terms(terms, [1, 1], (0, 10), "defuzzifier = mean_of_maxima") == pytest.approx(4)


@pytest.mark.parametrize("defuzzifier", ["centroid", "bisector", "mean_of_maxima"])
def test_tiny_level_gives_midpoint_of_support(defuzzifier):
    assert defuzzify_terms(
        ["triangle(1, 2, 9)"], [1e-200], (0, 10), f"defuzzifier = {defuzzifier}"
    ) == pytest.approx(5)


@pytest.mark.parametrize("level", [1, 0.3, 1e-8, 1e-40, 1e-150])
def test_clipped_half_gaussian_matches_closed_form(level):
    clip_position = math.sqrt(-2 * math.log(level))
    area = level * clip_position + math.sqrt(math.pi / 2) * math.erfc(clip_position / math.sqrt(2))
    assert defuzzify_terms(["gaussian(0, 1)"], [level], (0, 40)) == pytest.approx(
        level * (clip_position**2 / 2 + 1) / area, abs=4e-5
    )


@pytest.mark.parametrize("size", [1e-300, 1e300])
def test_centroid_scales_with_extreme_range(size):
    assert defuzzify_terms([f"triangle(0, {size}, {size})"], [1], (0, size)) == pytest.approx(
        2 * size / 3, rel=1e-9, abs=0
    )


@pytest.mark.parametrize(
    ("use", "expected"),
    [("", (0.5 * 10 + 0.25 * 10 + 0.25 * 40) / 1), ("aggregation = maximum", (0.5 * 10 + 0.25 * 40) / 0.75)],
)
def test_rules_with_same_singleton_are_summed_unless_aggregated(use, expected):
    text = f"{use and 'USE ' + use} OUTPUT y a = singleton(10) b = singleton(40)"
    rules = "ALWAYS y IS a WITH 0.5 ALWAYS y IS a WITH 0.25 ALWAYS y IS b WITH 0.25"
    assert fuzzydsl.parse(f"{text} {rules}").evaluate({})["y"] == pytest.approx(expected)


def test_rules_with_same_set_accumulate_under_sum():
    text = "USE aggregation = sum OUTPUT y [0, 10] a = rectangle(0, 2) b = rectangle(8, 10)"
    assert fuzzydsl.parse(f"{text} ALWAYS y IS a ALWAYS y IS a ALWAYS y IS b").evaluate({})[
        "y"
    ] == pytest.approx(11 / 3)


@pytest.mark.parametrize(
    ("defuzzifier", "expected"),
    [("weighted_sum", 4.9), ("centroid", 4.9 / 1.3), ("mean_of_maxima", 4), ("bisector", 2)],
)
def test_singletons_match_closed_form_for_each_defuzzifier(execution_mode, defuzzifier, expected):
    terms = ["singleton(1)", "singleton(7)", "singleton(2)", "singleton(5)"]
    assert defuzzify_terms(
        terms, [0.5, 0.5, 0.2, 0.1], (0, 10), f"defuzzifier = {defuzzifier}"
    ) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("term", "point"),
    [
        ("ramp(0, 20)", 5),  # It extends past the range.
        ("ramp(10, 0)", 7.5),
        ("points(0, 0, 80, 1)", 20),  # It declares no inverse.
        ("triangle(2, 10, 10)", 4),
        ("sigmoid(5, 2)", 5 - math.log(3) / 2),
        ("z_shape(0, 8)", 8 - 8 / math.sqrt(8)),
        ("gaussian(10, 2)", 10 - 2 * math.sqrt(2 * math.log(4))),
    ],
)
def test_tsukamoto_inverts_each_term(execution_mode, term, point):
    actual = defuzzify_terms([term, "ramp(0, 10)"], [0.25, 0.5], (0, 10), "defuzzifier = tsukamoto")
    assert actual == pytest.approx((0.25 * point + 0.5 * 5) / 0.75, abs=1e-6)


def test_consequent_hedge_modifies_set():
    system = fuzzydsl.parse(
        "OUTPUT y [0, 1] a = ramp(0, 1) OUTPUT z [0, 1] a = ramp(0, 1) ALWAYS y IS very a, z IS NOT a"
    )
    assert system.evaluate({}) == pytest.approx({"y": 3 / 4, "z": 1 / 3})


@pytest.mark.parametrize(
    ("condition", "strength"),
    [
        ("a IS NOT very t", 1 - 0.3**2),
        ("a IS very NOT t", 0.7**2),
        ("a IS t OR b IS t AND a IS NOT t", 1 - 0.7 * (1 - 0.6 * 0.7)),
        ("a IS t AND (a IS t OR b IS t)", 0.3 * (1 - 0.7 * 0.4)),
        ("NOT a IS t AND b IS t", 0.7 * 0.6),
        ("a IS t RELAXED 0.5 AND b IS t RELAXED 1", 1 - 0.5 * 0.7),
    ],
)
def test_condition_strength_follows_operator_precedence(condition, strength):
    text = "USE tnorm = product, snorm = probabilistic_sum, defuzzifier = weighted_sum"
    system = fuzzydsl.parse(
        f"{text} INPUT a t = ramp(0, 1) INPUT b t = ramp(0, 1) OUTPUT y IF {condition} THEN y = 1"
    )
    assert system.evaluate({"a": 0.3, "b": 0.6})["y"] == pytest.approx(strength)


@pytest.mark.parametrize(
    ("formula", "value"),
    [
        ("-x^2", -9),
        ("2^x^2", 512),
        ("12 / x / 2", 2),
        ("1 - x - 2 * x", -8),
        ("2^-x", 1 / 8),
        ("max(1, x, 2) * cos(pi())", -3),
    ],
)
def test_formula_follows_operator_precedence(formula, value):
    assert fuzzydsl.parse(f"INPUT x OUTPUT y ALWAYS y = {formula}").evaluate({"x": 3})["y"] == pytest.approx(
        value
    )


def test_compiled_exp_matches_math_exp_from_underflow_to_overflow():
    function, x = (
        fuzzydsl.parse("INPUT x OUTPUT y ALWAYS y = exp(x)").as_function(),
        np.linspace(-708, 709, 5001),
    )
    assert_allclose(list(map(function, x)), list(map(math.exp, x)), rtol=5e-16)
    assert [function(x) for x in (-math.inf, -800, -745, 0, 710)] == [0, 0, 5e-324, 1, math.inf]


def test_underflowing_product_is_computed_in_log_space(execution_mode):
    inputs = "".join(f"INPUT x{i} a = ramp(0, 1) " for i in range(100))
    condition = " AND ".join(f"x{i} IS a" for i in range(100))
    system = fuzzydsl.parse(
        f"USE tnorm = product {inputs} OUTPUT y IF {condition} THEN y = 1 IF {condition} THEN y = 5 WITH 0.25"
    )
    assert_allclose(system.evaluate({f"x{i}": np.array([1e-5, 0.5]) for i in range(100)})["y"], 1.8)


def test_underflowing_gaussians_keep_relative_weights(execution_mode):
    system = fuzzydsl.parse(
        "INPUT x a = gaussian(0, 1) b = gaussian(0.01, 1) OUTPUT y IF x IS a THEN y = 0 IF x IS b THEN y = 1"
    )
    assert system.evaluate({"x": 100})["y"] == pytest.approx(1 / (1 + math.exp(-(100**2 - 99.99**2) / 2)))


def test_operators_are_scoped_by_block_and_output():
    system = fuzzydsl.parse("""
        USE defuzzifier = weighted_sum  USE tnorm = product FOR soft  USE defuzzifier = weighted_average FOR z
        INPUT a t = ramp(0, 1)  OUTPUT x  OUTPUT y  OUTPUT z
        IF a IS t AND a IS t THEN x = 1
        BLOCK soft
        IF a IS t AND a IS t THEN y = 1, z = 1""")
    assert system.evaluate({"a": 0.5}) == {"x": 0.5, "y": 0.25, "z": 1}


@pytest.mark.parametrize(("chaining", "expected"), [("value", 1 - 3.5 / 4), ("activation", 0.3)])
def test_chained_output_follows_chaining_setting(chaining, expected):
    system = fuzzydsl.parse(f"""
        USE chaining = {chaining}, defuzzifier = weighted_sum  USE defuzzifier = mean_of_maxima FOR y
        IF y IS small THEN z = 1
        IF x IS t THEN y IS small
        ALWAYS y IS big
        OUTPUT z  LET y [0, 4] small = ramp(4, 0) big = rectangle(3, 4)  INPUT x t = ramp(0, 1)""")
    assert system.evaluate({"x": 0.3}) == pytest.approx({"z": expected})


@pytest.mark.parametrize("level", [1e-9, 1e-40])
def test_tiny_levels_match_closed_form_under_smooth_aggregation(execution_mode, level):
    clip_position = math.sqrt(-2 * math.log(level))
    area = clip_position + math.sqrt(math.pi / 2) * math.erfc(clip_position / math.sqrt(2)) / level
    actual = defuzzify_terms(["gaussian(0, 1)"] * 2, [level] * 2, (0, 20), "aggregation = probabilistic_sum")
    assert actual == pytest.approx((clip_position**2 / 2 + 1) / area, abs=2e-5)
