"""Checks, explanations, reports and exports of rule bases with additive conclusions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

import fuzzydsl
from fuzzydsl.reporting.pages.matrix import tabulate_rule_matrices

INPUTS = "USE tnorm = product\nINPUT x [0, 1] TERMS low, high\nINPUT z [0, 1] TERMS low, high\n"
MODEL = f"""{INPUTS}
INPUT island ONE OF north, south, east
OUTPUT y [0, 10] CLIPPED
OUTPUT species ONE OF a, b, c
ALWAYS y = 3, species IS a POINTS 0.5
ALWAYS y += curve(z, 0: 0, 0.5: 4, 1: 5)
IF x IS high THEN y += 6, species IS b POINTS 2.3
IF x IS MISSING THEN y -= 1, species IS a POINTS -1
IF island IS ONE OF north, east AND z IS low THEN y -= 3
"""


def list_codes(text):
    return [diagnostic.code for diagnostic in fuzzydsl.check(fuzzydsl.parse(text))]


@pytest.mark.parametrize(
    ("text", "expected_codes"),
    [
        (MODEL, []),
        (MODEL.replace("CLIPPED", ""), ["range-exceeded"]),
        (MODEL + "IF x IS high THEN y -= 6, species IS b POINTS 1", []),
        (MODEL + "IF x IS high THEN y += 6", ["duplicate-rule"]),
        (MODEL + "IF x IS MISSING AND x IS high THEN y += 1", ["never-fires"]),
        (MODEL + "IF island IS MISSING AND x IS MISSING THEN y += 1", []),
        (f"{INPUTS} OUTPUT y IF x IS high AND z IS high THEN y += 1", []),
        (f"{INPUTS} OUTPUT y DEFAULT 2 IF x IS high AND z IS high THEN y += 1", ["uncovered"]),
        (f"{INPUTS} OUTPUT y IF x IS MISSING OR z IS high THEN y = 1", ["uncovered", "unused-term"]),
        (f"{INPUTS} OUTPUT y IF x IS NOT MISSING THEN y = x + z", ["unused-term", "unused-term"]),
        (f"{INPUTS} OUTPUT s ONE OF a, b IF x IS high OR z IS high THEN s IS b POINTS 1", ["uncovered"]),
    ],
)
def test_check_reports_exactly_the_expected_codes(text, expected_codes):
    assert list_codes(text) == expected_codes


def test_score_tie_has_confirmed_example():
    system = fuzzydsl.parse("""INPUT k ONE OF p, q OUTPUT s ONE OF a, b, c
        ALWAYS s IS b POINTS 1 ALWAYS s IS a POINTS -1 IF k IS q THEN s IS c POINTS 1""")
    [tie] = fuzzydsl.check(system)
    assert (tie.code, tie.details["labels"], tie.details["example"]) == ("label-tie", ["b", "c"], {"k": "q"})


def test_curve_and_clipping_bound_chained_value():
    text = """INPUT x [0, 1] LET t [0, 10] = curve(x, 0: 1, 1: 4)
          large = ramp(5, 6)
        OUTPUT y IF t IS large THEN y += 1"""
    assert "never-fires" in list_codes(text)


def test_explanation_has_contributions_scores_and_probabilities(execution_mode):
    explanation = fuzzydsl.parse(MODEL).explain({"x": 0.9, "z": 0.75, "island": "east"})
    y, species = explanation["y"], explanation["species"]
    assert [rule.contribution for rule in y.rules] == pytest.approx([5.4, 4.5, 3, -0.75])
    assert (y.value, y.unclipped_sum) == pytest.approx((10, 12.15))
    assert [(rule.scored_label, rule.contribution) for rule in species.rules] == [
        ("b", pytest.approx(2.07)),
        ("a", 0.5),
    ]
    result = explanation.as_json()["outputs"]["species"]
    assert_allclose(list(result["scores"].values()), [0.5, 2.07, 0])
    assert_allclose(list(result["probabilities"].values()), softmax([0.5, 2.07, 0]))


def test_explanation_of_tested_missing_value_lists_its_rules():
    explanation = fuzzydsl.parse(MODEL).explain({"x": None, "z": 0, "island": "south"})
    assert ([rule.contribution for rule in explanation["y"].rules], explanation.notes) == ([3, -1, 0], ())


def test_answer_plot_is_waterfall_of_contributions():
    [ax] = fuzzydsl.parse(MODEL).plot("answer", "y", at={"x": 0.9, "z": 0.75, "island": "east"}).axes
    assert_allclose(
        [(bar.get_x(), bar.get_width()) for bar in ax.patches],
        [(0, 5.4), (5.4, 4.5), (9.9, 3), (12.9, -0.75)],
    )


def test_rule_matrix_keeps_signs_and_states_base():
    system = fuzzydsl.parse(f"""{INPUTS} OUTPUT y ALWAYS y = 9
        IF x IS low AND z IS low THEN y += 1 IF x IS low AND z IS high THEN y -= 2
        IF x IS high AND z IS low THEN y -= 3 IF x IS high AND z IS high THEN y += 4""")
    caption, matrix = map(repr, tabulate_rule_matrices(system.structure))
    assert "ALWAYS y = 9" in caption
    assert all(f"'{cell}'" in matrix for cell in ["+= 1", "-= 2", "-= 3", "+= 4"])


@pytest.mark.parametrize(("suffix", "attribute"), [("fll", ""), ("fll", "CLIPPED"), ("fis", "")])
def test_exported_sum_matches_closed_form(run_cli, tmp_path, suffix, attribute):
    (tmp_path / "sum.fuzzy").write_text(f"""{INPUTS} OUTPUT y [-1, 2] {attribute}
        IF x IS high THEN y += 5 IF z IS high THEN y -= 1 + 2 * x""")
    assert run_cli("convert", "sum.fuzzy", f"sum.{suffix}").code == 0
    x, z = np.array([0, 0.3, 1, 0.1]), np.array([0, 0.4, 0.2, 1])
    total = 5 * x - z * (1 + 2 * x)
    actual = fuzzydsl.load(tmp_path / f"sum.{suffix}").evaluate({"x": x, "z": z})["y"]
    assert_allclose(actual, np.clip(total, -1, 2) if attribute else total)


@pytest.mark.parametrize("suffix", ["fis", "fcl"])
def test_export_refuses_features_by_name(run_cli, tmp_path, suffix):
    (tmp_path / "model.fuzzy").write_text(MODEL)
    result = run_cli("convert", "model.fuzzy", f"model.{suffix}")
    assert all(f"express `{name}`" in result.err for name in ["CLIPPED", "POINTS", "IS MISSING", "curve"])
    assert not (tmp_path / f"model.{suffix}").exists()
