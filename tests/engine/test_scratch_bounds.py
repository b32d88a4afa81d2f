"""Interpreted kernels, with bounds checks and guard values, against the dense reference."""

from itertools import product

import numpy as np
import pytest

from dense_reference import DEFUZZIFIERS, REGISTRY, ConcludedSet, DenseReference, make_random_sets
from fuzzydsl.engine import evaluator
from fuzzydsl.engine.kernels import moments, polyline
from scratch_guards import install_guards

pytestmark = pytest.mark.filterwarnings("ignore::fuzzydsl.FuzzyDSLWarning")

ROW_COUNT = 8


@pytest.fixture(autouse=True)
def guarded_interpreter(monkeypatch):
    monkeypatch.setenv("FUZZYDSL_EXECUTION_MODE", "interpreted")
    # Registers are full only in a full block.
    monkeypatch.setattr(evaluator, "BLOCK_SIZE", ROW_COUNT)
    install_guards(monkeypatch)


@pytest.mark.parametrize("implication", REGISTRY["tnorm"])
@pytest.mark.parametrize("defuzzifier", ["bisector", "mean_of_maxima"])
def test_single_symmetric_set_gives_its_centre(implication, defuzzifier):
    reference = DenseReference([ConcludedSet("rectangle", 41, 30, 0.7)], implication)
    assert reference.evaluate_engine(defuzzifier) == pytest.approx(41, abs=1e-6)
    if implication != "drastic":
        reference = DenseReference([ConcludedSet("cosine", 41, 30, 0.7)], implication)
        assert reference.evaluate_engine(defuzzifier) == pytest.approx(41, abs=1e-4)


@pytest.mark.parametrize("set_count", [1, 2, 5])
@pytest.mark.parametrize("aggregation", ["maximum", "sum", "probabilistic_sum"])
def test_each_kernel_stays_within_its_scratch(aggregation, set_count):
    rng = np.random.default_rng(set_count)
    # `points` has two peaks, so it crosses each level as often as a built-in shape can.
    for implication, hedge in product(["minimum", "product", "lukasiewicz"], ["", "very"]):
        sets = make_random_sets(rng, set_count, shapes=["points"], hedges=[hedge], widths=[60])
        reference = DenseReference(sets, implication, aggregation, point_count=10_000)
        reference.check_engine("centroid")
        reference.check_engine(rng.choice(DEFUZZIFIERS[1:]))


@pytest.mark.parametrize("set_count", [1, 2, 5])
def test_full_block_stays_within_its_registers(set_count):
    reference = DenseReference([ConcludedSet("cosine", 41, 30 + i, 0.7) for i in range(set_count)])
    assert reference.evaluate_engine("centroid", ROW_COUNT) == pytest.approx(41, abs=1e-4)


def test_undersized_region_is_detected(monkeypatch):
    monkeypatch.setattr(polyline, "compute_max_breakpoints", lambda *_: 1)
    with pytest.raises(IndexError):
        DenseReference([ConcludedSet("triangle", 41, 30, 0.7)]).evaluate_engine("bisector")


def test_register_overrun_is_detected(monkeypatch):
    monkeypatch.setattr(moments, "SCRATCH_SIZE", 1)
    with pytest.raises(AssertionError, match="guard value"):
        DenseReference([ConcludedSet("cosine", 41, 30, 0.7)]).evaluate_engine("centroid", ROW_COUNT)
