"""`TERMS ... AS shape`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fuzzydsl

RULES = """INPUT x [10, 50] TERMS a, b, c AS {} OUTPUT y
IF x IS a THEN y = 0 IF x IS b THEN y = 1 IF x IS c THEN y = 4"""
SHAPES = ["triangle", "trapezoid", "gaussian", "gaussian2", "bell", "pi_shape", "cosine", "spike"]


class Plugin:
    @fuzzydsl.hookimpl
    def fuzzydsl_memberships(self):
        return {
            "cauchy": lambda x, centre, width: 1 / (1 + ((x - centre) / width) ** 2),
            "log": fuzzydsl.operator(partition=lambda left, peak, right: (right - peak, peak))(
                lambda x, width, centre: np.maximum(0, 1 - np.abs(x - centre) / width)
            ),
        }


@pytest.mark.parametrize("shape", [*SHAPES, "GAUSSIAN", "cauchy", '"log"'])
def test_adjacent_terms_cross_at_one_half(shape):
    registry = fuzzydsl.Registry([Plugin()])
    system = fuzzydsl.parse(RULES.format(shape), registry=registry)
    for term, peak in zip("abc", (10, 30, 50), strict=True):
        assert_allclose(system.structure.get_shape("x", term)(peak + np.array([-10.0, 0, 10])), [0.5, 1, 0.5])
    assert f"TERMS a, b, c AS {shape.lower()}\n" in str(system)
    assert fuzzydsl.parse(str(system), registry=registry) == system


def test_transform_after_terms_keeps_its_meaning():
    text = "OUTPUT y [0, 2] TERMS a, b AS log {} ALWAYS y IS a"
    for suffix, shape in (("", "triangle"), ("AS bell", "bell")):
        system = fuzzydsl.parse(text.format(suffix))
        assert (system.outputs[0].transform, system.outputs[0].terms[0].shape.name) == ("log", shape)
        assert fuzzydsl.parse(str(system)) == system


@pytest.mark.parametrize("shape", ["gausian", "sigmoid", "ramp", "singleton", "points"])
def test_unsuitable_shape_is_located(shape):
    with pytest.raises(fuzzydsl.FuzzyDSLError) as caught:
        fuzzydsl.parse(RULES.format(shape))
    assert [(d.code, d.span.text) for d in caught.value.diagnostics] == [("bad-declaration", shape)]


@pytest.mark.parametrize("only", ["constants", "terms"])
def test_tuning_keeps_the_shape(only):
    x = np.linspace(10, 50, 40)
    config = {"optimiser": {"generations": 10, "offspring": 12}, "tune": {"only": only, "holdout": 0}}
    tuned = fuzzydsl.tune(fuzzydsl.parse(RULES.format("gaussian")), {"x": x, "y": x / 20}, config).system
    assert ("AS gaussian" in str(tuned)) == (only == "constants")
    assert {term.shape.name for term in tuned.inputs[0].terms} == {"gaussian"}
    assert fuzzydsl.parse(str(tuned)) == tuned
