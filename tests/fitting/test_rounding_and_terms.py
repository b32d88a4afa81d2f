"""Rounding, term naming and the builder, which produce every learned rule file."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fuzzydsl
from fuzzydsl.config import configure
from fuzzydsl.model.builder import RuleBaseBuilder
from fuzzydsl.model.rounding import round_knots, round_range_outward, rounded
from fuzzydsl.model.shapes import TermShape
from fuzzydsl.model.terms import make_quantile_terms, make_term_names, row_of_triangles
from fuzzydsl.plugin_api import MethodResult
from fuzzydsl.plugins.registry import get_default_registry
from fuzzydsl_builtin.methods.rounding import round_coefficients

FINITE_FLOATS = st.floats(-1e9, 1e9, allow_subnormal=False)


@pytest.mark.parametrize(
    ("value", "tolerance", "expected"),
    [(3.14159, 0.005, 3.14), (12345.6, 60, 12300), (-0.0004, 0.01, 0), (0.1, 0, 0.1)],
)
def test_rounding_keeps_digits_above_tolerance(value, tolerance, expected):
    assert repr(rounded(value, tolerance)) == repr(float(expected))


@given(FINITE_FLOATS, FINITE_FLOATS)
def test_enclosing_range_contains_values(a, b):
    low, high = round_range_outward(min(a, b), max(a, b))
    assert low <= min(a, b) <= max(a, b) <= high
    assert low < high


def test_enclosing_range_has_rounded_ends():
    assert round_range_outward(0.123456, 9.87654) == (0.12, 9.88)


def test_close_knots_stay_distinct_after_rounding():
    assert round_knots([1.000123, 1.000456, 987.654]) == [1.000123, 1.000456, 988]


def test_line_far_from_origin_rounds_to_few_digits():
    years = np.linspace(2000, 2020, 21)[:, None]
    constant, [slope] = round_coefficients(-2460.0, np.array([1.234567]), years, 0.1)
    assert slope == 1.23
    assert np.abs(constant + slope * years - (-2460 + 1.234567 * years)).max() < 0.1


def test_terms_are_named_in_order():
    assert make_term_names(2) == ["low", "high"]
    assert make_term_names(5) == ["very_low", "low", "medium", "high", "very_high"]
    assert all(len(set(make_term_names(count))) == count for count in range(1, 20))


def test_triangular_partition_sums_to_one():
    x = np.linspace(-5, 15, 81)
    degrees = [
        TermShape.from_call(shape, get_default_registry())(x) for shape in row_of_triangles([0, 1, 7, 10])
    ]
    np.testing.assert_allclose(np.sum(degrees, axis=0), 1)


@pytest.mark.parametrize("values", [np.geomspace(1, 1e6, 101), np.r_[np.zeros(99), 1, 5]])
def test_quantile_terms_separate_skewed_values(values):
    degrees = [
        TermShape.from_call(term.shape, get_default_registry())(values)
        for term in make_quantile_terms(values)
    ]
    assert set(np.argmax(degrees, axis=0)) == {0, 1, 2}


def test_second_partition_is_numbered_and_equal_one_is_reused(spy, plane):
    spy.fit(plane)
    builder = RuleBaseBuilder(spy.problems[0])
    partitions = [builder.terms("a", row_of_triangles(knots)) for knots in ([0, 1], [0, 0.5], [0, 1])]
    assert [[clause.term for clause in partition] for partition in partitions] == [
        ["low", "high"],
        ["low_2", "high_2"],
        ["low", "high"],
    ]


def test_term_name_ending_in_number_is_preserved(plane):
    def conclude_from_stage_2(problem, rng):
        builder = RuleBaseBuilder(problem, defuzzifier="weighted_sum")
        _, stage_2 = builder.terms("a", row_of_triangles([0, 1]), ["stage", "stage_2"])
        builder.rule([stage_2], 1.0)
        return MethodResult(builder.statements)

    class StagePlugin:
        @fuzzydsl.hookimpl
        def fuzzydsl_methods(self):
            return {"stages": conclude_from_stage_2}

    result = fuzzydsl.fit(plane, "y", configure({"method": "stages"}, fuzzydsl.Registry([StagePlugin()])))
    assert result.system.base.rules[0].condition.term == "stage_2"
