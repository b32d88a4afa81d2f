"""The parameters of engine operators keep their annotated types."""

from typing import Literal

import numpy as np
import pytest

import fuzzydsl
from fuzzydsl.config import configure


def edge(x, degree, *, side: Literal["left", "right"] = "left"):
    return x[degree > 0].min() if side == "left" else x[degree > 0].max()


def cut(x, degree, *, level: float | None = None, offset: float = 0.0):
    weights = degree if level is None else degree * (degree >= level)
    return (x * weights).sum() / weights.sum() + offset


def ranked(x, degree, *, rank: int = 1, descending: bool = False):
    return np.sort(x)[-rank if descending else rank - 1]


@fuzzydsl.operator(
    corners=lambda start, power, end, falls: (start, end), roles=("position", "exponent", "position")
)
def polynomial(x, start, power: int, end, *, falls: bool = False):
    position = np.minimum(1.0, np.maximum(0.0, (x - start) / (end - start)))
    degree = position
    for _ in range(power - 1):
        degree = degree * position
    return 1 - degree if falls else degree


def repeated(degree, *, count: int = 3):
    return degree ** len(range(count))


def limit(x, low, high):
    return np.minimum(high, np.maximum(low, x))


class TypedPlugin:
    @fuzzydsl.hookimpl
    def fuzzydsl_defuzzifiers(self):
        return {"edge": edge, "cut": cut, "ranked": ranked}

    @fuzzydsl.hookimpl
    def fuzzydsl_memberships(self):
        return {"polynomial": polynomial}

    @fuzzydsl.hookimpl
    def fuzzydsl_hedges(self):
        return {"repeated": repeated}

    @fuzzydsl.hookimpl
    def fuzzydsl_functions(self):
        return {"limit": limit}


REGISTRY = fuzzydsl.Registry([TypedPlugin()])
VALUES = "OUTPUT y  ALWAYS y = 1 WITH 0.25  ALWAYS y = 4 WITH 0.5  ALWAYS y = 7 WITH 0.5\n"
CASES = [
    ("edge", "edge", 1),
    ("edge(side = right)", {"name": "edge", "side": "right"}, 7),
    ("cut(level = null)", {"name": "cut", "level": None}, 4.6),
    ("cut(0.3, 10)", {"name": "cut", "level": 0.3, "offset": 10}, 15.5),
    ("ranked(2)", {"name": "ranked", "rank": 2}, 4),
    ("ranked(descending = true)", {"name": "ranked", "descending": True}, 7),
]


@pytest.mark.parametrize(("text", "setting", "expected"), CASES)
def test_rule_file_and_configuration_pass_typed_values(text, setting, expected, execution_mode):
    parsed_system = fuzzydsl.parse(f"{VALUES} USE defuzzifier = {text}", registry=REGISTRY)
    config = configure({"operators": {"defuzzifier": setting}}, REGISTRY)
    for system in (parsed_system, config.apply(fuzzydsl.parse(VALUES, registry=REGISTRY))):
        assert system.evaluate({})["y"] == pytest.approx(expected)
        assert fuzzydsl.parse(str(system), registry=REGISTRY) == system


def test_shape_and_hedge_keep_static_parameters(execution_mode):
    system = fuzzydsl.parse(
        """INPUT x [0, 10] low = polynomial(2, 3, 6, falls = true)
        OUTPUT y USE defuzzifier = weighted_sum IF x IS repeated low THEN y = 1""",
        registry=REGISTRY,
    )
    assert system.evaluate({"x": 4})["y"] == pytest.approx((1 - 0.5**3) ** 3)
    assert fuzzydsl.parse(str(system), registry=REGISTRY) == system


@pytest.mark.parametrize(
    ("statement", "expected_code", "expected_text"),
    [
        ("USE defuzzifier = edge(side = up)", "bad-setting", "`side`"),
        ("USE defuzzifier = ranked(1.5)", "bad-setting", "`rank`"),
        ("USE defuzzifier = ranked(1, rank = 2)", "bad-parameters", "twice"),
        ("USE defuzzifier = ranked(1, 1, 1)", "bad-parameters", "parameters"),
        ("USE tnorm = hamacher(gamma = high)", "bad-setting", "`gamma`"),
        ("ALWAYS y = limit(5, 0, 1)", "bad-parameters", "3 arguments"),
    ],
)
def test_invalid_parameters_are_located_errors(statement, expected_code, expected_text):
    with pytest.raises(fuzzydsl.FuzzyDSLError) as error_info:
        fuzzydsl.parse(VALUES + statement, registry=REGISTRY)
    [diagnostic] = error_info.value.diagnostics
    assert (diagnostic.code, diagnostic.span.line) == (expected_code, 2)
    assert expected_text in diagnostic.message
