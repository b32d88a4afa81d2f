"""Importing the FuzzyLite Language. Each case is also run in pyfuzzylite, where that is installed."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fuzzydsl

ROWS = np.array([[-0.5], [0.1], [0.25], [0.5], [0.8], [1.0], [1.5]])
X = ROWS[:, 0]
RAMP_DEGREES = np.clip(X, 0, 1)
NAN_IF_UNCOVERED = np.where(RAMP_DEGREES > 0, 1, np.nan)


def build_fll(
    *rules,
    term="Ramp 0 1",
    value="Constant 1",
    method="WeightedSum",
    input_lines="",
    output="",
    extra_lines="",
):
    """Return FLL text whose output, with the default arguments, is the degree of `term`."""
    lines = "\n".join(f"rule: {rule}" for rule in rules or ["if v is a then y is b"])
    return f"""Engine: test
        InputVariable: v\n range: 0 1\n {input_lines}\n term: a {term}
        OutputVariable: y\n range: 0 4\n defuzzifier: {method}\n {output}\n term: b {value}
        {extra_lines}
        RuleBlock:\n conjunction: Minimum\n disjunction: Maximum\n implication: Minimum\n activation: General
        {lines}"""


def build_formula_fll(text):
    return build_fll("if v is any then y is b", value=f"Function {text}")


SECOND_OUTPUT = "OutputVariable: z\n range: 0 1\n defuzzifier: WeightedSum\n term: c "
IS_IN_RANGE = (X >= 0) & (X <= 1)

#: Each file's text, and the expected values of its last output.
CASES = {
    "height": (build_fll(term="Gaussian 0.5 1 0.5"), 0.5 * np.exp(-((X - 0.5) ** 2) / 2)),
    "points with a height": (build_fll(term="Discrete 0 0 1 1 0.5"), RAMP_DEGREES / 2 * NAN_IF_UNCOVERED),
    "open side": (build_fll(term="Trapezoid 0 1 inf inf"), RAMP_DEGREES * NAN_IF_UNCOVERED),
    "binary": (build_fll(term="Binary 0.25 -inf"), np.where(X <= 0.25, 1, np.nan)),
    "cosine": (build_fll(term="Cosine 0.5 4"), (1 + np.cos(np.pi * (X - 0.5) / 2)) / 2),
    "spike": (build_fll(term="Spike 0.5 5"), np.exp(-2 * np.abs(X - 0.5))),
    "concave": (build_fll(term="Concave 0.5 1"), 0.5 / (1.5 - np.minimum(X, 1))),
    "arc": (build_fll(term="Arc 0 1"), np.sqrt(1 - (1 - RAMP_DEGREES) ** 2) * NAN_IF_UNCOVERED),
    "semi-ellipse": (build_fll(term="SemiEllipse -1 3"), np.sqrt(4 - (X - 1) ** 2) / 2),
    "two sigmoids": (
        build_fll(term="SigmoidProduct 0 2 -3 1"),
        1 / (1 + np.exp(-2 * X)) / (1 + np.exp(3 * X - 3)),
    ),
    "function as a degree": (build_fll(term="Function 1 / (1 + x^2)"), 1 / (1 + X**2)),
    "constant as a degree": (build_fll(term="Constant 0.3"), 0.3 + 0 * X),
    "linear": (
        build_fll(value="Linear 2 3", method="WeightedAverage TakagiSugeno"),
        (2 * X + 3) * NAN_IF_UNCOVERED,
    ),
    "locked input": (
        build_fll(value="Linear 2 3", method="WeightedAverage", input_lines="lock-range: true"),
        (2 * RAMP_DEGREES + 3) * NAN_IF_UNCOVERED,
    ),
    "locked output": (
        build_fll(value="Linear 2 3", method="WeightedAverage", output="lock-range: true\n default: 9"),
        np.where(X > 0, np.minimum(2 * X + 3, 4), 4),
    ),
    "held value": (
        build_fll(term="Rectangle 0.2 0.3", value="Linear 1 0", output="lock-previous: true\n default: 3"),
        [3, 3, *[0.25] * 5],
    ),
    "tsukamoto": (
        build_fll(value="Ramp 1 3", method="WeightedAverage Automatic"),
        (1 + 2 * RAMP_DEGREES) * NAN_IF_UNCOVERED,
    ),
    "tsukamoto, summed": (
        build_fll(value="Ramp 1 3"),
        (1 + 2 * RAMP_DEGREES) * RAMP_DEGREES * NAN_IF_UNCOVERED,
    ),
    "set with a height": (
        # The ramp y / 8, cut at v / 4.
        build_fll(
            term="Ramp 0 1 0.25", value="Ramp 0 4 0.5", method="Centroid 20000", output="aggregation: Maximum"
        ),
        (8 - 4 * RAMP_DEGREES**2 / 6) / (4 - RAMP_DEGREES) * NAN_IF_UNCOVERED,
    ),
    "extremely": (build_fll("if v is not extremely a then y is b", term="Constant 0.25"), 7 / 8 + 0 * X),
    "hedged conclusions": (
        build_fll(
            "if v is a then y is very b and z is very c with 0.5", extra_lines=SECOND_OUTPUT + "Constant 1"
        ),
        (RAMP_DEGREES / 2) ** 4 * NAN_IF_UNCOVERED,
    ),
    "activation": (
        build_fll(
            "if v is a then y is b with 0.5",
            "if y is not b then z is c",
            extra_lines=SECOND_OUTPUT + "Constant 1",
        ),
        1 - RAMP_DEGREES / 2,
    ),
    "formula of an output": (
        build_fll("if v is a then y is b and z is c", extra_lines=SECOND_OUTPUT + "Function y + 1"),
        RAMP_DEGREES * (RAMP_DEGREES + 1) * NAN_IF_UNCOVERED,
    ),
    "arithmetic": (
        build_formula_fll("~v^2 + 2^3^2 % 5 * pow(fabs(v), 0.5) / pi"),
        X**2 + 2 * np.sqrt(abs(X)) / math.pi,
    ),
    "comparisons": (
        build_formula_fll("ge(v, 0) * le(v, 1) * 2 + eq(v, 0.5) * 4"),
        2.0 * IS_IN_RANGE + 4 * (X == 0.5),
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_import_matches_closed_form(case, evaluate_rows):
    text, expected = CASES[case]
    system = fuzzydsl.parse(text, format="fll")
    assert_allclose(evaluate_rows(system, ROWS)[:, -1], expected, rtol=1e-9)
    assert fuzzydsl.parse(str(system)) == system


@pytest.mark.parametrize("case", CASES)
def test_pyfuzzylite_matches_closed_form(case, pyfuzzylite, tmp_path):
    text, expected = CASES[case]
    (path := tmp_path / "case.fll").write_text(text)
    assert_allclose(pyfuzzylite(path, ROWS)[:, -1], expected, rtol=1e-6)


def test_version_5_keys_are_accepted(sample_texts):
    old = sample_texts["fll"].replace("aggregation", "accumulation").replace("  activation: General\n", "")
    old = old.replace("implication: Minimum", "activation: AlgebraicProduct")
    new = sample_texts["fll"].replace("implication: Minimum", "implication: AlgebraicProduct")
    assert fuzzydsl.parse(old, format="fll") == fuzzydsl.parse(new, format="fll")


def test_disabled_block_is_omitted(sample_texts):
    assert not fuzzydsl.parse(sample_texts["fll"] + "  enabled: false", format="fll").rules


def test_inactive_hedged_conclusion_emits_no_warning():
    system = fuzzydsl.parse(build_fll("if v is a then y is very b", "if v is any then y is b"), format="fll")
    assert system.evaluate({"v": 0}) == {"y": 1}


@pytest.mark.parametrize(
    ("text", "message", "span_text"),
    [
        (
            build_fll().replace("General", "Highest 2"),
            "the activation `Highest 2` is not supported",
            "Highest 2",
        ),
        (build_fll(input_lines="rnge: 0 1"), "`InputVariable` has no key `rnge`", "rnge"),
        (build_fll(term="Ramp 0,5 1"), "`0,5` is not a number", "0,5"),
        (build_fll(term="Ramp 0 1 2"), "`a` cannot have the height 2", "2"),
        (build_fll(input_lines="term: a Ramp 1 0"), "`v` already has `a`", "a"),
        (build_fll(input_lines="enabled: false"), "`v` is disabled, but a rule tests it", "v is a"),
        (build_fll("if v is a) then y is b"), "unexpected `)`", ")"),
        (
            build_fll(input_lines="range: 0 inf\n lock-range: true"),
            "a locked range with only one finite bound is not supported",
            "0 inf",
        ),
        (build_formula_fll("2 * x"), "in an output's `Function`, `x` is not supported", "x"),
        (build_formula_fll("lag(v)"), "this format has no function `lag`", "lag(v)"),
        (build_formula_fll("y + 1"), "fuzzylite has not yet computed `y` when it needs this formula", "y"),
        (
            build_fll(
                "if y is b then z is c", "if v is a then y is b", extra_lines=SECOND_OUTPUT + "Constant 1"
            ),
            "`y` is tested before line 21 has concluded it",
            "y is b",
        ),
    ],
    ids=lambda value: value[:30],
)
def test_error_has_message_and_span(get_first_error, text, message, span_text):
    assert get_first_error(text, "fll") == (message, span_text)


def test_all_errors_are_reported_in_one_run():
    with pytest.raises(fuzzydsl.FuzzyDSLError) as caught:
        fuzzydsl.parse(build_fll("if", term="Romp 0 1", method="Middle"), format="fll")
    assert [diagnostic.span.line for diagnostic in caught.value.diagnostics] == [5, 8, 17]
