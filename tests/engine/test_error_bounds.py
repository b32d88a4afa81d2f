"""The error bounds in docs/language.md, against closed forms and the dense reference."""

import math

import numpy as np
import pytest

import fuzzydsl
from dense_reference import (
    DEFUZZIFIERS,
    HEDGES,
    HIGH,
    LOW,
    MAXIMA,
    REGISTRY,
    SHAPE_PARAMETERS,
    ConcludedSet,
    DenseReference,
    make_random_sets,
)

pytestmark = pytest.mark.filterwarnings("ignore::fuzzydsl.FuzzyDSLWarning")

TOLERANCE = 1e-6 * (HIGH - LOW)
NARROW_WIDTH = 1e-3 * (HIGH - LOW)
#: An (implication, aggregation) pair for each kernel that integrates a centroid.
KERNEL_NORMS = [
    ("minimum", "maximum"),
    ("product", "maximum"),
    ("minimum", "sum"),
    ("minimum", "probabilistic_sum"),
    ("product", "probabilistic_sum"),
    ("product", "bounded_sum"),
]


def test_reference_covers_every_shape():
    assert set(SHAPE_PARAMETERS) == set(REGISTRY["membership"]) - {"singleton"}


@pytest.mark.parametrize("shape", SHAPE_PARAMETERS)
def test_shape_meets_bound_under_every_hedge(shape):
    rng = np.random.default_rng(list(shape.encode()))
    for hedge, norms in zip(HEDGES, rng.permutation([KERNEL_NORMS[0], *KERNEL_NORMS]), strict=False):
        sets = make_random_sets(rng, 2, [shape], [hedge], widths=[rng.choice([NARROW_WIDTH, 30])])
        reference = DenseReference(sets, *map(str, norms), point_count=10_000)
        reference.check_engine("centroid")
        reference.check_engine(rng.choice(DEFUZZIFIERS[1:]))


@pytest.mark.parametrize("aggregation", REGISTRY["snorm"])
def test_aggregation_meets_bound(aggregation):
    sets = [ConcludedSet("trapezoid", 20, 50, 0.8), ConcludedSet("cosine", 38, 40, 0.6)]
    for implication in ("minimum", "product"):
        reference = DenseReference(sets, implication, aggregation, point_count=10_000)
        for defuzzifier in DEFUZZIFIERS:
            reference.check_engine(defuzzifier)


@pytest.mark.parametrize("implication", REGISTRY["tnorm"])
def test_implication_meets_bound(implication):
    sets = [ConcludedSet("trapezoid", 20, 50, 0.7), ConcludedSet("pi_shape", 38, 40, 0.9)]
    reference = DenseReference(sets, implication, point_count=10_000)
    for defuzzifier in DEFUZZIFIERS:
        reference.check_engine(defuzzifier)


@pytest.mark.parametrize(("implication", "aggregation"), KERNEL_NORMS)
@pytest.mark.parametrize("width", [NARROW_WIDTH, 1.3, 3.125, 30])
def test_centroid_of_symmetric_s_shaped_set_is_centre(implication, aggregation, width):
    reference = DenseReference([ConcludedSet("cosine", 41, width, 0.3)], implication, aggregation)
    assert reference.evaluate_engine("centroid") == pytest.approx(41, abs=TOLERANCE * width / 30)


@pytest.mark.parametrize(("implication", "aggregation"), KERNEL_NORMS)
def test_narrow_sets_at_opposite_ends_meet_bound(implication, aggregation):
    sets = [
        ConcludedSet("spike", LOW + 1, NARROW_WIDTH, 0.62, "extremely"),
        ConcludedSet("gaussian2", HIGH - 1, NARROW_WIDTH / 5, 0.996, "extremely"),
    ]
    DenseReference(sets, implication, aggregation).check_engine("centroid")


@pytest.mark.parametrize(("implication", "aggregation"), KERNEL_NORMS)
@pytest.mark.parametrize("level", [0.125, 0.5, 0.8, 0.875])
def test_level_equal_to_knot_degree_meets_bound(implication, aggregation, level):
    sets = [ConcludedSet("trapezoid", 20, 50, level), ConcludedSet("s_shape", 55, 25, level)]
    DenseReference(sets, implication, aggregation, point_count=10_000).check_engine("centroid")


@pytest.mark.parametrize("defuzzifier", MAXIMA)
@pytest.mark.parametrize("aggregation", ["maximum", "sum", "probabilistic_sum"])
@pytest.mark.parametrize("margin", [1e-4, 1e-7, 1e-10])
def test_higher_of_two_nearly_tied_peaks_is_selected(defuzzifier, aggregation, margin):
    for levels, expected in [((0.7, 0.7 - margin), 1.3), ((0.7 - margin, 0.7), 52.9)]:
        sets = [ConcludedSet("cosine", 1.3, 31, levels[0]), ConcludedSet("cosine", 52.9, 17, levels[1])]
        actual = DenseReference(sets, "product", aggregation).evaluate_engine(defuzzifier)
        assert actual == pytest.approx(expected, abs=TOLERANCE)


@pytest.mark.parametrize("defuzzifier", MAXIMA)
def test_peak_of_summed_sets_lies_between_knots(defuzzifier):
    # With equal widths w, the sum of raised cosines is a constant plus one sinusoid of period w.
    sets = [ConcludedSet("cosine", 20, 40, 0.5), ConcludedSet("cosine", 27, 40, 0.3)]
    phase = np.angle(0.5 + 0.3 * np.exp(2j * math.pi * 7 / 40))
    actual = DenseReference(sets, "product", "sum").evaluate_engine(defuzzifier)
    assert actual == pytest.approx(20 + phase * 40 / (2 * math.pi), abs=TOLERANCE)


@pytest.mark.parametrize(
    ("defuzzifier", "expected"),
    [("smallest_of_maxima", 3.125), ("largest_of_maxima", 7.5), ("mean_of_maxima", 5.3125)],
)
def test_bounded_sum_plateau_has_exact_edges(execution_mode, defuzzifier, expected):
    # The sum is 1.6 times the triangle, so it reaches 1 where the triangle is 5/8.
    system = fuzzydsl.parse(f"""
        USE implication = product, aggregation = bounded_sum, defuzzifier = {defuzzifier}
        OUTPUT y [0, 20]  a = triangle(0, 5, {35 / 3})  b = triangle(0, 5, {35 / 3})
        ALWAYS y IS a WITH 0.9  ALWAYS y IS b WITH 0.7
    """)
    assert system.evaluate({})["y"] == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("implication", ["minimum", "product"])
def test_bisector_between_congruent_curved_sets_is_the_midpoint(implication):
    sets = [ConcludedSet("cosine", 3, 20, 0.6), ConcludedSet("cosine", 47, 20, 0.6)]
    assert DenseReference(sets, implication).evaluate_engine("bisector") == pytest.approx(25, abs=TOLERANCE)
