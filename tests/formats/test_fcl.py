"""Importing the Fuzzy Control Language."""

import math

import pytest
from numpy.testing import assert_allclose

import fuzzydsl

FUZZYLITE_BANNER = "//Code automatically generated with fuzzylite 6.0.\n"


def build_fcl(
    rules,
    operators="ACCU : MAX;",
    term="(0, 0) (1, 1)",
    output="TERM one := 1; TERM nil := 0; METHOD : COGS;",
):
    return f"""FUNCTION_BLOCK f VAR_INPUT x : REAL; END_VAR VAR_OUTPUT y, z : REAL; END_VAR
        FUZZIFY x TERM a := {term}; TERM half := (0, 0.5) (1, 0.5); TERM full := (0, 1); END_FUZZIFY
        DEFUZZIFY y {output} END_DEFUZZIFY DEFUZZIFY z {output} END_DEFUZZIFY
        RULEBLOCK {operators} {rules} END_RULEBLOCK END_FUNCTION_BLOCK"""


def compute_strength(condition, prefix="", **parts):
    """Return the degree of `condition` at x = 0.25, from its weight relative to a rule of strength 1."""
    text = build_fcl(
        f"RULE 1: IF {condition} THEN y IS one; RULE 2: IF x IS full THEN y IS nil, z IS nil;", **parts
    )
    fraction = fuzzydsl.parse(prefix + text, format="fcl").evaluate({"x": 0.25})["y"]
    return fraction / (1 - fraction)


@pytest.mark.parametrize(
    ("term", "degree"),
    [
        ("(0.5, 0.3) (1, 1)", 0.3),
        ("trian 0 1 2", 0.25),
        ("TRAPE -1 0 0.2 0.3", 0.5),
        ("GAUSS 0.75 0.5", math.exp(-0.5)),
        ("GAUSS2 0.5 0.25 0.7 9", math.exp(-0.5)),
        ("GBELL 0.25 1.5 0.75", 1 / 9),
        ("SIGM 4 0", 1 / (1 + math.exp(-1))),
        ("DSIGM 4 0.5 4 0", 0),
        ("COSINE 0.5 0.5", 0.5),
        ("Cosine 0.5 1", 0.5),
        ("Ramp 0 1 0.5", 0.125),
        ("0.25", 1),
    ],
)
def test_shape_matches_closed_form(term, degree):
    assert compute_strength("x IS a", term=term) == pytest.approx(degree)


@pytest.mark.parametrize(
    ("operators", "expected_and", "expected_or"),
    [
        ("", 0.25, 0.5),
        ("AND : PROD;", 0.125, 0.625),
        ("OR : BSUM;", 0, 0.75),
        ("AND : PROD; OR : ASUM;", 0.125, 0.625),
    ],
)
def test_declared_norm_implies_its_pair(operators, expected_and, expected_or):
    assert compute_strength("x IS a AND x IS half", operators=operators) == pytest.approx(expected_and)
    assert compute_strength("x IS a OR x IS half", operators=operators) == pytest.approx(expected_or)


@pytest.mark.parametrize("condition", ["NOT x IS a", "x is not a", "NOT (x IS a AND (X IS full))"])
def test_not_complements_the_degree(condition):
    assert compute_strength(condition) == pytest.approx(0.75)


def test_and_precedes_or_and_warns_only_if_ambiguous():
    with pytest.warns(fuzzydsl.FuzzyDSLWarning, match="left to right"):
        assert compute_strength("x IS half OR (x IS full) AND x IS a") == pytest.approx(0.5)
    assert compute_strength("x IS half OR (x IS full AND x IS a)") == pytest.approx(0.5)
    assert compute_strength("x IS full AND x IS a OR x IS half") == pytest.approx(0.5)


REPEATED_RULES = (
    "RULE 1: if x is a then y is one RULE 2: if x is a then y is one RULE 3: if x is a then y is nil"
)


@pytest.mark.filterwarnings("ignore:(?s).*engines-differ")
def test_singletons_are_weighted_after_accumulation_except_in_fuzzylite(evaluate_rows):
    assert evaluate_rows(fuzzydsl.parse(build_fcl(REPEATED_RULES), format="fcl"), [0.5])[
        0, 0
    ] == pytest.approx(1 / 2)
    in_defuzzify = build_fcl(
        REPEATED_RULES, "", output="TERM one := 1; TERM nil := 0; METHOD : COGS; ACCU : MAX;"
    )
    assert evaluate_rows(fuzzydsl.parse(in_defuzzify, format="fcl"), [0.5])[0, 0] == pytest.approx(1 / 2)
    assert evaluate_rows(fuzzydsl.parse(FUZZYLITE_BANNER + in_defuzzify, format="fcl"), [0.5])[
        0, 0
    ] == pytest.approx(2 / 3)


@pytest.mark.filterwarnings("ignore:(?s).*engines-differ")
def test_unreferenced_set_does_not_affect_output(evaluate_rows):
    text = build_fcl(
        REPEATED_RULES, output="TERM one := 1; TERM nil := 0; TERM spare := (0, 0) (1, 1); METHOD : COGS;"
    )
    assert evaluate_rows(fuzzydsl.parse(text, format="fcl"), [0.5])[0, 0] == pytest.approx(1 / 2)


def test_missing_accu_defaults_to_sum(evaluate_rows):
    with pytest.warns(fuzzydsl.FuzzyDSLWarning, match="no `ACCU` for `y`"):
        system = fuzzydsl.parse(build_fcl(REPEATED_RULES, operators=""), format="fcl")
    assert evaluate_rows(system, [0.5])[0, 0] == pytest.approx(2 / 3)


@pytest.mark.parametrize(
    ("conclusions", "weights"),
    [("y IS one, z IS one WITH 0.5", [0.5]), ("y IS one WITH 0.2, (z IS one)", [0.2, 1])],
)
def test_weight_applies_to_rule_or_to_single_conclusion(conclusions, weights):
    system = fuzzydsl.parse(build_fcl(f"RULE 1: IF x IS a THEN {conclusions};"), format="fcl")
    assert [rule.weight for rule in system.rules] == weights


@pytest.mark.parametrize(("default", "first", "last"), [("7", 7, 7), ("NC", math.nan, 1), ("7 | NC", 7, 1)])
def test_default_and_nc_apply_to_uncovered_rows(evaluate_rows, default, first, last):
    text = build_fcl("RULE 1: IF x IS a THEN y IS one;", output=f"TERM one := 1; DEFAULT := {default};")
    assert_allclose(evaluate_rows(fuzzydsl.parse(text, format="fcl"), [0, 1, 0])[:, 0], [first, 1, last])


def test_missing_range_is_inferred_from_terms():
    text = build_fcl("", output="TERM a := GAUSS 0 0.5; TERM b := (1, 0) (5, 1);")
    assert fuzzydsl.parse(text, format="fcl").outputs[0].range == (-2, 5)


def test_function_names_follow_jfuzzylogic(evaluate_rows):
    text = build_fcl(
        "RULE 1: IF x IS a THEN y IS f;", output="TERM f := FUNCTION (LOG(x) /* tens */ + LN(x)) * -2;"
    )
    assert evaluate_rows(fuzzydsl.parse(text, format="fcl"), [100])[0, 0] == pytest.approx(
        -2 * (2 + math.log(100))
    )


def test_keywords_may_be_names(evaluate_rows):
    text = build_fcl(
        "RULE r1: IF x IS a THEN y IS rule;", output="TERM rule := 4; TERM term := 1; TERM default := 2;"
    )
    system = fuzzydsl.parse(text.replace(" x ", " range "), format="fcl")
    assert (system.rules[0].label, evaluate_rows(system, [1])[0, 0]) == ("r1", 4)


def test_function_blocks_merge_unless_variables_conflict(sample_texts, get_first_error):
    second = sample_texts["fcl"].replace("damper", "fan")
    assert [v.name for v in fuzzydsl.parse(sample_texts["fcl"] + second, format="fcl").outputs] == [
        "damper",
        "fan",
    ]
    message, _ = get_first_error(sample_texts["fcl"] + second.replace("GAUSS 0 3", "GAUSS 1 3"), "fcl")
    assert message == "`draught` also belongs to another function block, on line 6"


@pytest.mark.parametrize(
    ("old", "new", "message", "span_text"),
    [
        ("WITH 0.5", "WITH heat", "a weight that is a variable, here `heat`, is not supported", "heat"),
        ("(20, 1)", "(edge, 1)", "a parameter that is a variable, here `edge`, is not supported", "edge"),
        ("(Draught is weak)", "draught", "`draught` is used as a degree, which is not supported", "draught"),
        ("IS shut", "IS shot", "`damper` has no term `shot`", "shot"),
        ("FUZZIFY heat", "FUZZIFY hat", "there is no input `hat`", "hat"),
        ("COG", "COGX", "there is no `METHOD` `COGX`", "COGX"),
        ("*)", "", "this comment is never closed", "(*"),
        ("(30, 0)", "(30 0)", "unexpected `0`", "0"),
        ("END_FUNCTION_BLOCK", "", "unexpected end of input", "K"),
    ],
)
def test_error_has_message_and_span(sample_texts, get_first_error, old, new, message, span_text):
    assert get_first_error(sample_texts["fcl"].replace(old, new), "fcl") == (message, span_text)
