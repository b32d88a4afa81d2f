"""The errors of additive conclusions, and the precedence of declared names over their keywords."""

import pytest

import fuzzydsl

DECLARATIONS = "INPUT x [0, 1] TERMS low, high\nOUTPUT y [0, 1] TERMS a, b\nOUTPUT s ONE OF u, v\n"


@pytest.mark.parametrize(
    ("statements", "code", "location"),
    [
        ("ALWAYS y += 1 IF x IS low THEN y = 2", "mixed-conclusions", "y = 2"),
        ("IF x IS low THEN y IS a ALWAYS y -= 1", "mixed-conclusions", "y IS a"),
        ("ALWAYS y = 1 ALWAYS y = 2 ALWAYS y += 3", "mixed-conclusions", "y = 2"),
        ("ALWAYS s IS u POINTS 1 IF x IS low THEN s IS v", "mixed-conclusions", "s IS v"),
        ("ALWAYS y IS a POINTS 1", "bad-conclusion", "POINTS"),
        ("ALWAYS s += 1", "bad-conclusion", "s += 1"),
        ("ALWAYS s IS NOT u POINTS 1", "bad-conclusion", "s IS NOT u POINTS 1"),
        ("USE defuzzifier = centroid FOR y ALWAYS y += 1", "bad-setting", "defuzzifier = centroid"),
        ("OUTPUT w CLIPPED", "bad-declaration", "CLIPPED"),
        ("INPUT w [0, 1] CLIPPED", "bad-declaration", "CLIPPED"),
        ("IF y IS MISSING THEN s IS u", "bad-condition", "MISSING"),
        ("ALWAYS y IS MISSING", "unknown-term", "MISSING"),
        ("IF x IS ONE OF low, hihg THEN s IS u", "unknown-term", "hihg"),
        ("IF x IS low, high THEN s IS u", "syntax", "x IS low, high"),
        ("IF x IS ONE OF very low, high THEN s IS u", "syntax", "x IS ONE OF very low, high"),
        ("ALWAYS y += curve(x, 0: 1)", "bad-parameters", "curve(x, 0: 1)"),
        ("ALWAYS y += curve(x, 2: 1, 1.5: 3)", "bad-parameters", "1.5"),
        ("ALWAYS y += curve(x, 0: x, 1: 3)", "bad-parameters", "x"),
        ("ALWAYS y += max(x, 0: 1)", "syntax", "max(x, 0: 1)"),
    ],
)
def test_invalid_statement_has_one_located_error(statements, code, location):
    with pytest.raises(fuzzydsl.FuzzyDSLError) as error:
        fuzzydsl.parse(DECLARATIONS + statements)
    assert [(d.code, d.span.text) for d in error.value.diagnostics] == [(code, location)]


@pytest.mark.parametrize(
    ("label", "words"),
    [
        ("missing", "MISSING"),
        ('"one of a kind"', "one of a kind"),
        ("clipped", "clipped"),
        ("one", "ONE OF one, of"),
    ],
)
def test_declared_label_takes_precedence_in_condition(label, words):
    system = fuzzydsl.parse(f"INPUT x ONE OF {label}, kind, of OUTPUT y IF x IS {words} THEN y += 1")
    assert system.evaluate({"x": [label.strip('"'), "kind"]})["y"].tolist() == [1, 0]
    assert fuzzydsl.parse(str(system)) == system


def test_declared_label_takes_precedence_over_points_and_clipped():
    system = fuzzydsl.parse("""
        OUTPUT y ONE OF team, "team points 3", clipped DEFAULT PREVIOUS clipped
        ALWAYS y IS team points 3""")
    assert (system.outputs[0].default, system.rules[0].conclusions[0].term) == ("clipped", "team points 3")
