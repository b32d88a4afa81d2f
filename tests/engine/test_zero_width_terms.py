"""An output term whose support is a single point acts as a singleton."""

import numpy as np
import pytest

import fuzzydsl

pytestmark = pytest.mark.filterwarnings("ignore::fuzzydsl.FuzzyDSLWarning")

SHAPES = [
    "triangle({0}, {0}, {0})",
    "trapezoid({0}, {0}, {0}, {0})",
    "rectangle({0}, {0})",
    "pi_shape({0}, {0}, {0}, {0})",
    "points(-1, 0, {0}, 0, {0}, 1, {0}, 0, 20, 0)",
]
#: For the values 2 and 10 at the strengths 0.75 and 0.25.
EXPECTED_BY_DEFUZZIFIER = {
    "centroid": 4,
    "weighted_average": 4,
    "weighted_sum": 4,
    "tsukamoto": 4,
    "tsukamoto_sum": 4,
    "bisector": 2,
    "mean_of_maxima": 2,
    "smallest_of_maxima": 2,
    "largest_of_maxima": 2,
}


def parse_system(off_shape, on_shape, extra_statements=""):
    return fuzzydsl.parse(f"""
    INPUT x [0, 1] TERMS low, high
    OUTPUT y [0, 10]
      off = {off_shape}
      on = {on_shape}
    IF x IS low THEN y IS off
    IF x IS high THEN y IS on
    {extra_statements}
    """)


@pytest.mark.parametrize(("defuzzifier", "expected"), EXPECTED_BY_DEFUZZIFIER.items())
@pytest.mark.parametrize("shape", SHAPES)
def test_zero_width_terms_are_values(shape, defuzzifier, expected):
    system = parse_system(shape.format(2), shape.format(10), f"USE defuzzifier = {defuzzifier}")
    assert system.evaluate({"x": 0.25})["y"] == pytest.approx(expected)


@pytest.mark.parametrize("other_shape", ["singleton(10)", "formula(40 * x)"])
def test_zero_width_term_mixes_with_values(other_shape):
    system = parse_system("triangle(2, 2, 2)", other_shape)
    assert system.explain({"x": 0.25})["y"].value == pytest.approx(4)
    assert fuzzydsl.check(system) == []


@pytest.mark.parametrize(
    ("defuzzifier", "expected"),
    [("centroid", [2, 7, 7]), ("bisector", [2, 7, 7]), ("mean_of_maxima", [2, 2, 7])],
)
@pytest.mark.parametrize("off_shape", ["triangle(2, 2, 2)", "rectangle(2, 2) HEIGHT 0.9"])
def test_zero_width_term_beside_a_set_is_the_limit_of_a_narrow_set(off_shape, defuzzifier, expected):
    system = parse_system(off_shape, "triangle(5, 7, 9)", f"USE defuzzifier = {defuzzifier}")
    np.testing.assert_allclose(system.evaluate({"x": [0, 0.25, 1]})["y"], expected)
    assert system.explain({"x": 0})["y"].value == 2
    assert "IF x IS low" in str(system.explain({"x": 0}))
    assert [diagnostic.code for diagnostic in fuzzydsl.check(system)] == ["empty-term"]


@pytest.mark.parametrize(
    "shape",
    ["triangle(2, 2, 2.000000001)", "gaussian(2, 1e-9)", "s_shape(2, 2)", "z_shape(2, 2)", "points(2, 1)"],
)
def test_narrow_or_one_sided_term_remains_a_set(shape):
    assert parse_system(shape, "triangle(5, 8, 10)").structure.get_consequent_kind("y") == "sets"


def test_plugin_shape_without_facts_is_detected():
    class ImpulsePlugin:
        @fuzzydsl.hookimpl
        def fuzzydsl_memberships(self):
            return {"impulse": lambda x, at: fuzzydsl.where(x == at, 1.0, 0.0)}

    text = "OUTPUT y [0, 10] on = impulse(3.3) ALWAYS y IS on"
    assert fuzzydsl.parse(text, registry=fuzzydsl.Registry([ImpulsePlugin()])).evaluate({})["y"] == 3.3


def test_imported_terms_keep_the_aggregation_of_their_file():
    text = """
    Engine: switch
    InputVariable: x
      range: 0 1
      term: low Ramp 1 0
      term: high Ramp 0 1
    OutputVariable: y
      range: 0 10
      aggregation: Maximum
      defuzzifier: Centroid 100
      term: off Triangle 2 2 2
      term: idle Rectangle 2 2
      term: on Triangle 10 10 10
    RuleBlock: rules
      implication: Minimum
      rule: if x is low then y is off
      rule: if x is low then y is idle with 0.5
      rule: if x is high then y is on
      rule: if x is high then y is on with 0.5
    """
    imported = fuzzydsl.parse(text, format="fll")
    for system in (imported, fuzzydsl.parse(str(imported))):
        np.testing.assert_allclose(system.evaluate({"x": [0.25, 0.5]})["y"], [4, 6])
