"""Comparison of the engine with a brute-force evaluator, on generate_systems systems."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fuzzydsl
from reference import make_grid_system, make_random_system

pytestmark = pytest.mark.filterwarnings("ignore::fuzzydsl.FuzzyDSLWarning")

CURVED = {"shapes": ("gaussian", "bell", "triangle"), "modifiers": ("", "very", "somewhat")}
PIECEWISE_LINEAR = {"modifiers": ("", "", "NOT")}
LINEAR_NORM_PAIRS = [("minimum", "maximum"), ("product", "maximum"), ("minimum", "sum"), ("product", "sum")]
NONLINEAR_NORM_PAIRS = [
    ("minimum", "probabilistic_sum"),
    ("product", "bounded_sum"),
    ("einstein", "probabilistic_sum"),
    ("lukasiewicz", "maximum"),
    ("hamacher", "maximum"),
]


def assert_matches_reference(reference, tolerance, row_count=3, point_count=100_000):
    columns = reference.sample_inputs(np.random.default_rng(1), row_count)
    actual = fuzzydsl.parse(reference.to_text()).evaluate(columns)["y"]
    assert not np.isnan(actual).all()
    assert_allclose(
        actual,
        reference.evaluate(columns, point_count),
        rtol=0,
        atol=tolerance * np.ptp(reference.ranges["y"]),
    )


@pytest.mark.parametrize("defuzzifier", ["centroid", "bisector"])
@pytest.mark.parametrize(("implication", "aggregation"), LINEAR_NORM_PAIRS)
def test_piecewise_linear_sets_are_exact(execution_mode, implication, aggregation, defuzzifier):
    operators = {"implication": implication, "aggregation": aggregation, "defuzzifier": defuzzifier}
    assert_matches_reference(
        make_random_system(np.random.default_rng(len(str(operators))), **PIECEWISE_LINEAR, **operators), 1e-9
    )


@pytest.mark.parametrize("terms", [PIECEWISE_LINEAR, CURVED], ids=["linear", "curved"])
@pytest.mark.parametrize("defuzzifier", ["centroid", "bisector"])
@pytest.mark.parametrize(("implication", "aggregation"), LINEAR_NORM_PAIRS + NONLINEAR_NORM_PAIRS)
def test_continuous_sets_meet_relative_error_bound(implication, aggregation, defuzzifier, terms):
    operators = {"implication": implication, "aggregation": aggregation, "defuzzifier": defuzzifier}
    assert_matches_reference(
        make_random_system(np.random.default_rng(len(str(operators))), **terms, **operators),
        1e-6,
        point_count=40_000,
    )


@pytest.mark.parametrize("implication", ["minimum", "product"])
def test_curved_sets_match_reference_in_both_modes(execution_mode, implication):
    assert_matches_reference(
        make_random_system(np.random.default_rng(5), **CURVED, implication=implication), 1e-6
    )


@pytest.mark.parametrize("defuzzifier", ["mean_of_maxima", "smallest_of_maxima", "largest_of_maxima"])
@pytest.mark.parametrize("seed", range(3))
def test_maxima_match_reference_within_grid_spacing(defuzzifier, seed):
    assert_matches_reference(make_random_system(np.random.default_rng(seed), defuzzifier=defuzzifier), 1e-5)


@pytest.mark.parametrize(
    ("tnorm", "snorm"),
    [("minimum", "maximum"), ("product", "probabilistic_sum"), ("einstein", "bounded_sum")],
)
def test_sugeno_rules_with_nested_conditions_match_reference(execution_mode, tnorm, snorm):
    assert_matches_reference(
        make_random_system(
            np.random.default_rng(2), CURVED["shapes"], coefficient_count=4, tnorm=tnorm, snorm=snorm
        ),
        1e-13,
        row_count=40,
    )


@pytest.mark.parametrize("kept_fraction", [1, 0.6])
@pytest.mark.parametrize("tnorm", ["minimum", "product"])
def test_sparse_weighted_grid_with_duplicates_matches_reference(execution_mode, tnorm, kept_fraction):
    assert_matches_reference(
        make_grid_system(
            np.random.default_rng(3), 3, 6, has_constants=True, kept_fraction=kept_fraction, tnorm=tnorm
        ),
        1e-13,
        row_count=20,
    )


def test_mamdani_grid_matches_reference(execution_mode):
    assert_matches_reference(
        make_grid_system(np.random.default_rng(4), 3, 6, has_constants=False, kept_fraction=0.7), 1e-9
    )


def generate_systems():
    rng = np.random.default_rng(6)
    yield from (
        make_random_system(rng, **PIECEWISE_LINEAR),
        make_random_system(rng, **CURVED),
        make_random_system(rng, coefficient_count=3),
    )
    yield from (
        make_random_system(rng, defuzzifier="bisector", aggregation="sum"),
        make_grid_system(rng, 2, 7, has_constants=True),
    )


@pytest.mark.parametrize("reference", list(generate_systems()))
def test_result_is_independent_of_rule_order(reference):
    rows = reference.sample_inputs(np.random.default_rng(1), 30)
    original_result = fuzzydsl.parse(reference.to_text()).evaluate(rows)["y"]
    reference.rules.reverse()
    assert_allclose(
        fuzzydsl.parse(reference.to_text()).evaluate(rows)["y"], original_result, rtol=0, atol=1e-10
    )


@pytest.mark.parametrize("reference", list(generate_systems()))
def test_batch_matches_single_rows_and_row_function(reference):
    system, rows = fuzzydsl.parse(reference.to_text()), reference.sample_inputs(np.random.default_rng(1), 600)
    function, batch = system.as_function(), system.evaluate(rows)["y"]
    assert_allclose(
        [function(*row) for row in zip(*rows.values(), strict=True)], batch, rtol=1e-13, atol=1e-13
    )
    for row in (0, 255, 256, 599):
        single_result = system.evaluate({name: column[row] for name, column in rows.items()})["y"]
        assert_allclose(single_result, batch[row], rtol=1e-13, atol=1e-13)


def test_result_is_independent_of_thread_count():
    reference = make_grid_system(np.random.default_rng(7), 2, 7, has_constants=False, kept_fraction=0.5)
    system, rows = (
        fuzzydsl.parse(reference.to_text()),
        reference.sample_inputs(np.random.default_rng(1), 300_001),
    )
    assert_array_equal(system.evaluate(rows, jobs=3)["y"], system.evaluate(rows, jobs=1)["y"])
