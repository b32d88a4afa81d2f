"""Every hook kind has a law check, which accepts the built-ins and rejects a broken implementation."""

from itertools import count

import numpy as np
import pytest

import fuzzydsl
from fuzzydsl import laws
from fuzzydsl.plugin_api import Estimates, FittedImputer, MethodResult, RuleBaseBuilder
from fuzzydsl.plugins.kinds import KINDS

REGISTRY = fuzzydsl.Registry()
# `test_laws.py` runs the built-ins of the other kinds, with their parameters.
BUILT_INS = [
    pytest.param(kind, operator.function, id=f"{kind}-{name}")
    for kind in ("negation", "function", "method", "split", "external_criterion", "imputer", "format")
    for name, operator in REGISTRY[kind].items()
]


@fuzzydsl.operator(partition=lambda left, peak, right: (left,))
def misplaced_tent(x, centre):
    return np.maximum(0, 1 - np.abs(x - centre))


def learn_constant(problem, rng):
    builder = RuleBaseBuilder(problem)
    builder.rule([], float(problem.y.mean()))
    return MethodResult(builder.statements)


class IdentityImputer(FittedImputer):
    def __init__(self, sample, config):
        pass

    def estimate(self, values):
        return Estimates(values, np.ones(values.shape))


class StationaryOptimiser:
    generations = 3

    def __init__(self, search, rng):
        self.start = search.start

    def ask(self):
        return self.start[None]

    def tell(self, candidates, scores):
        pass


class LossyFormat:
    def read(self, source, report):
        return fuzzydsl.parse(source.text).base

    def write(self, structure, report):
        return str(fuzzydsl.System(structure)).replace("power(1.5)", "")


class FragileFormat:
    def read(self, source, report):
        return fuzzydsl.parse(source.text.split("|")[1]).base


class UnstableFormat:
    counter = count()

    def write(self, structure, report):
        return str(next(self.counter))


BROKEN_CASES = [
    ("membership", [lambda x: x], "degree from 0 to 1"),
    ("membership", [misplaced_tent, 0], "degree 1 at `peak`"),
    ("tnorm", [np.maximum], r"norm\(a, 1\) must be a"),
    ("snorm", [np.minimum], r"norm\(a, 0\) must be a"),
    ("negation", [lambda degree: degree], "map 0 to 1"),
    ("negation", [lambda degree: np.cos(1.5 * np.pi * degree) ** 2], "must not increase"),
    ("hedge", [lambda degree: 2 * degree], "degree from 0 to 1"),
    ("defuzzifier", [lambda x, degree: x.mean()], "within the set"),
    ("function", [lambda a: a - np.mean(a)], "scalar results must agree"),
    ("function", [lambda a, b, c: a], "at most 2"),
    ("criterion", [lambda actual, predicted: 1.0], "must not score lower"),
    ("selection", [lambda scores, count, rng: np.full(count, -1)], "index into `scores`"),
    ("crossover", [lambda a, b, rng: a + b], "equal parents"),
    ("mutation", [lambda genes, rng: genes], "change at least one gene"),
    ("optimiser", [StationaryOptimiser], "lower the error"),
    ("method", [learn_constant], "half of the variance"),
    ("split", [lambda target, rng: target > -1], "each half"),
    ("external_criterion", [lambda actual, from_a, from_b, in_a: -np.var(from_a - from_b)], "score lower"),
    ("imputer", [IdentityImputer], "finite estimate"),
    ("format", [LossyFormat], "a hedge parameter must survive"),
    ("format", [FragileFormat, "header|OUTPUT y ALWAYS y = 1"], "truncated input"),
    ("format", [UnstableFormat], "same content"),
]


def test_every_kind_has_a_check_and_a_broken_example():
    assert {f"check_{kind}" for kind in KINDS} == set(laws.__all__) - {"BrokenLaw"}
    assert {kind for kind, _, _ in BROKEN_CASES} == set(KINDS)


@pytest.mark.parametrize(("kind", "function"), BUILT_INS)
def test_built_in_satisfies_its_laws(kind, function):
    getattr(laws, f"check_{kind}")(function)


@pytest.mark.parametrize(("kind", "arguments", "message"), BROKEN_CASES)
def test_broken_implementation_is_rejected(kind, arguments, message):
    with pytest.raises(laws.BrokenLaw, match=message):
        getattr(laws, f"check_{kind}")(*arguments)
