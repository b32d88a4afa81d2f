"""`USE negation`, and hedges with parameters."""

from typing import Literal

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fuzzydsl

X = np.linspace(0, 1, 21)
NEGATIONS = {
    "standard": lambda a: 1 - a,
    "sugeno(lam = 2)": lambda a: (1 - a) / (1 + 2 * a),
    "sugeno(-0.5)": lambda a: (1 - a) / (1 - 0.5 * a),
    "yager": lambda a: np.sqrt(1 - a * a),
}
MAMDANI = """USE negation = {}
INPUT x [0, 1] TERMS low, high
OUTPUT y [0, 1] TERMS small, large
IF x IS {} THEN y IS large
IF x IS low THEN y IS small"""


def parse_condition(condition, negation="standard", **options):
    """Return a system whose output is the degree of `condition`, where `x IS high` has the degree x."""
    return fuzzydsl.parse(
        f"""USE negation = {negation}, defuzzifier = weighted_sum
        INPUT x [0, 1] high = ramp(0, 1) very_low = ramp(0.5, 0)
        OUTPUT y DEFAULT 0
        IF {condition} THEN y = 1
        ALWAYS y = 0""",
        **options,
    )


def get_error(function, *arguments):
    with pytest.raises(fuzzydsl.FuzzyDSLError) as caught:
        function(*arguments)
    [diagnostic] = caught.value.diagnostics
    return diagnostic


@pytest.mark.parametrize("negation", NEGATIONS)
def test_negation_applies_to_clauses_and_parentheses(execution_mode, negation):
    for condition in ("x IS NOT high", "NOT (x IS high AND x IS high)"):
        system = parse_condition(condition, negation)
        assert_allclose(system.evaluate({"x": X})["y"], NEGATIONS[negation](X), atol=1e-14)
        assert fuzzydsl.parse(str(system)) == system


@pytest.mark.parametrize("negation", NEGATIONS)
def test_modified_consequent_matches_dense_integration(negation):
    system = fuzzydsl.parse(
        f"""USE negation = {negation} INPUT x [0, 1] high = ramp(0, 1) OUTPUT y [0, 1] large = ramp(0, 1)
        IF x IS high THEN y IS NOT power(1.5) large"""
    )
    y = np.linspace(0, 1, 400_001)
    degrees = np.minimum(0.6, NEGATIONS[negation](y**1.5))
    expected = np.trapezoid(y * degrees) / np.trapezoid(degrees)
    assert system.evaluate({"x": 0.6})["y"] == pytest.approx(expected, abs=1e-6)
    assert "power(1.5)" in str(system.explain({"x": 0.6}))


def test_check_uses_the_negation():
    class Plugin:
        @fuzzydsl.hookimpl
        def fuzzydsl_negations(self):
            return {"goedel": lambda degree: np.where(degree > 0, 0.0, 1.0)}

    text = "USE negation = {} INPUT x [0, 1] high = ramp(-1, 2) OUTPUT y IF {} THEN y = 1"
    for condition in ("x IS NOT high", "NOT (x IS high OR x IS very high)"):
        standard, goedel = (
            fuzzydsl.check(
                fuzzydsl.parse(text.format(name, condition), registry=fuzzydsl.Registry([Plugin()]))
            )
            for name in ("standard", "goedel")
        )
        assert "uncovered" not in [finding.code for finding in standard]
        assert "uncovered" in [finding.code for finding in goedel]


def test_negation_has_no_scope():
    text = "USE negation = yager FOR a INPUT x [0, 1] TERMS p, q OUTPUT y BLOCK a IF x IS p THEN y = 1"
    assert get_error(fuzzydsl.parse, text).code == "unknown-scope"


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("x IS power(1.5) high", X**1.5),
        ("x IS POWER (exponent = 0.3) high", X**0.3),
        ("x IS NOT very power(1.5) high", 1 - X**3),
        ("x IS power(1.5) high AND x IS power(2.5) high", X**2.5),
        ("x IS power(3) very low", np.maximum(0, 1 - 2 * X) ** 3),
    ],
)
def test_hedge_parameters_are_applied_and_printed(execution_mode, condition, expected):
    system = parse_condition(condition)
    assert_allclose(system.evaluate({"x": X})["y"], expected, atol=1e-14)
    assert fuzzydsl.parse(str(system)) == system


def test_plugin_hedge_takes_static_parameters():
    def shift(degree, amount=0.25, *, side: Literal["up", "down"] = "up"):
        return np.clip(degree + (amount if side == "up" else -amount), 0, 1)

    class Plugin:
        @fuzzydsl.hookimpl
        def fuzzydsl_hedges(self):
            return {"shift": shift}

    registry = fuzzydsl.Registry([Plugin()])
    for hedge, expected in (("shift", 0.75), ("shift(0.1, side = down)", 0.4)):
        system = parse_condition(f"x IS {hedge} high", registry=registry)
        assert system.evaluate({"x": 0.5})["y"] == pytest.approx(expected)
        assert fuzzydsl.parse(str(system), registry=registry) == system


@pytest.mark.parametrize(
    ("hedge", "code"),
    [
        ("power", "bad-parameters"),
        ("power(1, 2)", "bad-parameters"),
        ("very(2)", "bad-parameters"),
        ("power(-1)", "bad-setting"),
        ("powr(2)", "unknown-hedge"),
    ],
)
def test_invalid_hedge_is_located(hedge, code):
    diagnostic = get_error(parse_condition, f"x IS {hedge} high")
    assert (diagnostic.code, diagnostic.span.line) == (code, 4)


def test_rule_grid_mixes_hedges_with_and_without_parameters():
    terms = [f"{hedge} t{index}" for index in range(12) for hedge in ("very", "power(2)")]
    names = ", ".join(f"t{index}" for index in range(12))
    rules = [
        f"IF a IS {a} AND b IS {b} THEN y = {i * j}" for i, a in enumerate(terms) for j, b in enumerate(terms)
    ]
    text = f"INPUT a [0, 1] TERMS {names} INPUT b [0, 1] TERMS {names} OUTPUT y " + "\n".join(rules)
    actual, expected = (
        fuzzydsl.parse(variant).evaluate({"a": X, "b": X**2})["y"]
        for variant in (text, text.replace("power(2)", "very"))
    )
    assert_allclose(actual, expected)


def test_tuning_keeps_modifiers():
    system = fuzzydsl.parse(MAMDANI.format("sugeno(2)", "NOT power(1.5) low"))
    result = fuzzydsl.tune(system, {"x": X, "y": X}, {"optimiser": {"generations": 3, "offspring": 8}})
    assert "USE negation = sugeno(2)" in str(result.system)
    assert "x IS NOT power(1.5) low" in str(result.system)


@pytest.mark.filterwarnings("ignore::fuzzydsl.FuzzyDSLWarning")
@pytest.mark.parametrize("format", ["octave", "fll", "fcl"])
@pytest.mark.parametrize(
    ("negation", "term"), [("yager(1)", "NOT power(2) low"), ("sugeno", "power(0.5) high")]
)
def test_exact_equivalents_are_exported(tmp_path, format, negation, term):
    system = fuzzydsl.parse(MAMDANI.format(negation, term))
    system.save(tmp_path / "out", format=format)
    restored = fuzzydsl.load(tmp_path / "out", format=format)
    assert_allclose(restored.evaluate({"x": X})["y"], system.evaluate({"x": X})["y"])


@pytest.mark.parametrize("format", ["fis", "octave", "fll", "fcl", "iec"])
@pytest.mark.parametrize(
    ("negation", "term", "name"),
    [("sugeno(2)", "NOT low", "sugeno(2)"), ("standard", "power(1.5) high", "power(1.5)")],
)
def test_unsupported_modifiers_are_rejected_by_name(tmp_path, format, negation, term, name):
    system = fuzzydsl.parse(MAMDANI.format(negation, term))
    diagnostic = get_error(lambda: system.save(tmp_path / "out", format=format))
    assert (diagnostic.code, diagnostic.span.text) == ("cannot-export", name)
    assert f"`{name}`" in diagnostic.message
