import json
import math
import pickle
from pathlib import Path

import numpy as np
import pytest

import fuzzydsl

INPUT_DECLARATION = "INPUT x [0, 10] TERMS low, high\n"
OUTPUT_DECLARATION = "OUTPUT y [0, 10] left = rectangle(0, 2) right = rectangle(6, 10)\n"
MAMDANI_RULES = (
    INPUT_DECLARATION + OUTPUT_DECLARATION + "IF x IS low THEN y IS left\nIF x IS high THEN y IS right\n"
)


def explain_variable(text, name="y", **row):
    return fuzzydsl.parse(text).explain(row)[name]


def get_rule_shares(inference):
    return {rule.rule_index: rule.share for rule in inference.rules}


def test_explanation_text_matches_snapshot(run_cli):
    # The areas are 0.75 * 2 at 1 and 0.25 * 4 at 8, so the centroid is 3.8.
    Path("a.fuzzy").write_text(MAMDANI_RULES.replace("IF x IS high", "RULE other: IF x IS high"))
    expected = """\
x = 2.5   low 0.75, high 0.25

y = 3.8: nearest to left   (left 0, right 0)
  share  strength  line  rule
    60%      0.75     3  IF x IS low THEN y IS left
    40%      0.25     4  other: IF x IS high THEN y IS right
"""
    assert run_cli("explain", "a.fuzzy", "x=2.5") == (0, expected, "")


def test_json_includes_degrees_and_rule_shares(run_cli, examples_directory):
    payload = json.loads(
        run_cli("explain", examples_directory / "tipper.fuzzy", "service=5", "food=0", "--json").out
    )
    assert payload["inputs"]["service"]["degrees"] == {"poor": 0, "good": 1, "excellent": 0}
    tip = payload["outputs"]["tip"]
    assert (tip["value"], tip["unit"]) == (pytest.approx(10), "%")
    assert [(rule["line"], rule["strength"], round(rule["share"], 6)) for rule in tip["rules"]] == [
        (9, 1, 0.5),
        (10, 1, 0.5),
    ]


def test_centroid_of_aggregated_set_equals_output(examples_directory):
    tip = fuzzydsl.load(examples_directory / "tipper.fuzzy").explain({"service": 3, "food": 8})["tip"]
    x, degree = tip.aggregated
    assert np.interp([5, 15, 25], x, degree) == pytest.approx([0.4, 0.6, 0.8])
    assert np.trapezoid(x * degree, x) / np.trapezoid(degree, x) == pytest.approx(tip.value, abs=1e-3)


@pytest.mark.parametrize(
    ("use", "expected"),
    [
        ("aggregation = maximum", [1.5 / 2.5, 1 / 2.5, 0]),
        ("aggregation = sum", [1.5 / 3.25, 1 / 3.25, 0.75 / 3.25]),
        ("defuzzifier = mean_of_maxima", [1, 0, 0]),
    ],
)
def test_rule_shares_of_aggregated_set(use, expected):
    inference = explain_variable(f"{MAMDANI_RULES} IF x IS low THEN y IS left WITH 0.5  USE {use}", x=2.5)
    assert get_rule_shares(inference) == pytest.approx(dict(enumerate(expected)), abs=1e-6)


@pytest.mark.usefixtures("execution_mode")
def test_rule_shares_of_weighted_average():
    inference = explain_variable(
        INPUT_DECLARATION + "OUTPUT y IF x IS low THEN y = 2 * x  IF x IS high THEN y = 1", x=2.5
    )
    assert [(rule.strength, rule.share, rule.proposal) for rule in inference.rules] == [
        (0.75, 0.75, 5),
        (0.25, 0.25, 1),
    ]
    assert (inference.value, inference.aggregated) == (4, None)


def test_weighted_sum_reports_rule_contributions():
    inference = explain_variable(
        INPUT_DECLARATION + "OUTPUT y USE defuzzifier = weighted_sum ALWAYS y = 1  IF x IS low THEN y = -4",
        x=2.5,
    )
    assert [(rule.contribution, rule.share) for rule in inference.rules] == [(-3, 0.75), (1, 0.25)]
    assert inference.value == -2


def test_rules_with_same_singleton_are_merged_under_maximum():
    text = INPUT_DECLARATION + "OUTPUT y a = singleton(0) b = singleton(8) USE aggregation = maximum "
    inference = explain_variable(
        text + "IF x IS low THEN y IS a IF x IS high THEN y IS a IF x IS high THEN y IS b", x=2.5
    )
    assert (inference.value, inference.words, get_rule_shares(inference)) == (
        2,
        "nearest to a",
        {0: 0.75, 1: 0, 2: 0.25},
    )


def test_tsukamoto_proposal_inverts_consequent():
    text = (
        INPUT_DECLARATION
        + "OUTPUT y [0, 8] up = ramp(0, 8) USE defuzzifier = tsukamoto IF x IS low THEN y IS up"
    )
    assert [rule.proposal for rule in explain_variable(text, x=2.5).rules] == [6]


def test_label_degrees_are_supports():
    inference = explain_variable(
        INPUT_DECLARATION + "OUTPUT y ONE OF a, b, c IF x IS low THEN y IS b IF x IS high THEN y IS a", x=2.5
    )
    assert (inference.value, inference.words, inference.degrees) == ("b", "b", {"a": 0.25, "b": 0.75, "c": 0})


def test_shares_are_exact_when_strengths_underflow():
    # Both strengths are near exp(-1250), and their logarithms differ by 1.
    text = """INPUT x [0, 100] a = gaussian(0, 1) b = gaussian(100, 1)
    OUTPUT y IF x IS a THEN y = 0 IF x IS b THEN y = 1"""
    inference, share = explain_variable(text, x=50.01), 1 / (1 + math.exp(-1))
    assert [rule.strength for rule in inference.rules] == [0, 0]
    assert (inference.value, inference.rules[0].share) == pytest.approx((share, share))


@pytest.mark.parametrize(
    ("declaration", "value", "words"),
    [
        ("[0, 10] TERMS low, medium, high", 0.5, "low"),
        ("[0, 10] TERMS low, medium, high", 3, "mostly medium, partly low"),
        ("[0, 10] TERMS low, medium, high", 7.5, "between medium and high"),
        ("[0, 10] far = triangle(5, 10, 10)", 6, "barely far"),
        ("[0, 10]", 7, "high on a scale from 0 to 10"),
        ("[0, 10] AS log", 1, "its log is very low on a scale from 0 to 10"),
        ("", 1, None),
    ],
)
def test_linguistic_approximation(declaration, value, words):
    assert explain_variable(f"OUTPUT y {declaration} ALWAYS y = {value}").words == words


def test_steps_are_in_dependency_order():
    text = f"""{INPUT_DECLARATION} OUTPUT y  LET half = mid / 2  OUTPUT mid [0, 8] TERMS small, big
    IF mid IS big THEN y = half  IF x IS low THEN mid = 8  IF x IS high THEN mid = 0"""
    explanation = fuzzydsl.parse(text).explain({"x": 2.5})
    assert {name: step.value for name, step in explanation.steps.items()} == {"mid": 6, "half": 3, "y": 3}
    assert list(explanation.steps) == ["mid", "half", "y"]
    assert explanation["mid"].degrees["big"] == explanation["y"].rules[0].strength == 0.75


def test_activation_chaining_reports_activations():
    text = MAMDANI_RULES + "USE chaining = activation OUTPUT z IF y IS right THEN z = 1"
    assert explain_variable(text, x=2.5).degrees == {"left": 0.75, "right": 0.25}


@pytest.mark.parametrize(
    ("row", "note"),
    [
        ({"x": 10, "kind": "a"}, "no rule fires for `y`; its default, 7, was used"),
        ({"x": -1, "kind": "a"}, "`x` is outside [0, 10]; its terms were read at the nearest end"),
        ({"x": None, "kind": "a"}, "`x` is missing; what depends on it could not be computed"),
        ({"x": 1, "kind": "z"}, "`kind` is none of its labels; its default, a, was used"),
    ],
)
def test_row_diagnostics_are_included(row, note):
    text = (
        INPUT_DECLARATION
        + "INPUT kind ONE OF a, b DEFAULT a OUTPUT y DEFAULT 7 IF x IS low AND kind IS a THEN y = 1"
    )
    explanation = fuzzydsl.parse(text).explain(row)
    assert [diagnostic.message for diagnostic in explanation.notes] == [note]
    assert str(explanation).endswith(f"note: {note}")


def test_out_of_range_input_raises_as_in_evaluate():
    with pytest.raises(fuzzydsl.FuzzyDSLError, match="outside"):
        explain_variable(MAMDANI_RULES + "USE outside = error", x=11)


def test_table_row_is_explained_with_its_history(run_cli):
    Path("a.fuzzy").write_text("INPUT x OUTPUT y ALWAYS y = x - lag(x, 2)")
    Path("a.csv").write_text("x\n1\n10\n100\n1000\n")
    assert "y = 99\n" in run_cli("explain", "a.fuzzy", "a.csv", "--row", 4).out
    assert run_cli("explain", "a.fuzzy", "a.csv").code == 2
    assert "choose one from 2 to 5" in run_cli("explain", "a.fuzzy", "a.csv", "--row", 9).err
    system = fuzzydsl.load("a.fuzzy")
    assert [system.explain({"x": [1, 10, 100, 1000]}, row=row)["y"].value for row in (-1, 0, 2)] == [
        990,
        None,
        99,
    ]
    with pytest.raises(fuzzydsl.FuzzyDSLError, match="there are 2 rows"):
        system.explain({"x": [1, 2]})


def test_long_rule_list_is_truncated(run_cli):
    Path("a.fuzzy").write_text("INPUT x OUTPUT y " + "".join(f"ALWAYS y = {i} * x " for i in range(20)))
    assert "... and 8 more rules, with 40% of the result" in run_cli("explain", "a.fuzzy", "x=1").out
    assert run_cli("explain", "a.fuzzy", "x=1", "--all").out.count("ALWAYS") == 20


def test_system_is_picklable_after_explain():
    system = fuzzydsl.parse(MAMDANI_RULES)
    expected = str(system.explain({"x": 1}))
    assert str(pickle.loads(pickle.dumps(system)).explain({"x": 1})) == expected
