"""A word sequence that spells a declared term is that term, and a hedge stays a hedge in every format."""

import numpy as np
import pytest

import fuzzydsl
from fuzzydsl.analysis.formatting import format_text
from fuzzydsl.learning.fit.hints import read_hints

pytestmark = pytest.mark.filterwarnings("ignore::fuzzydsl.FuzzyDSLWarning")


def make_rule_text(declared_name, words):
    """Return a rule file whose output is the degree of `x IS words`: at 0.8, 0.8 for `high`, else 0.6."""
    return f"""
    IF X IS {words} THEN y = 1
    ALWAYS y = 0
    USE defuzzifier = weighted_sum
    INPUT x [0, 1]
      high = ramp(0, 1)
      {declared_name} = ramp(0.5, 1)
    OUTPUT y
    """


@pytest.mark.parametrize(
    ("declared_name", "words", "expected_degree"),
    [
        ('"very high"', "very high", 0.6),
        ("very_high", "very high", 0.6),
        ("Very_High", "VERY high", 0.6),
        ("very_high", "NOT very high", 1 - 0.6),
        ("very_high", "very very high", 0.6**2),
        ("very_high", "NOT somewhat very high", 1 - 0.6**0.5),
        ("very_high", "very NOT high", 0.2**2),
        ("very_high", "very high RELAXED 0.7", 0.7),
        ("very_high", 'very "high"', 0.8**2),
        ("very_very_high", "very high", 0.8**2),
        ("very_very_high", "very very high", 0.6),
        ('"rather too high"', "rather too_high", 0.6),
        ("level_2", "level 2", 0.6),
        ("not_high", "NOT high", 1 - 0.8),
        ('"not at all"', "not at all", 0.6),
        ('"not at all"', "NOT not at all", 1 - 0.6),
    ],
)
def test_declared_term_takes_precedence_and_survives_printing(declared_name, words, expected_degree):
    text = make_rule_text(declared_name, words)
    system = fuzzydsl.parse(text)
    assert system.evaluate({"x": 0.8})["y"] == pytest.approx(expected_degree)
    assert fuzzydsl.parse(str(system)) == system
    assert fuzzydsl.parse(format_text(text)) == system


def test_conclusions_labels_and_nested_conditions_use_declared_terms():
    template = """
    INPUT fuel ONE OF gas, "wood pellets"
    OUTPUT fan [0, 4] TERMS slow, fast, very_fast
    IF NOT (fuel IS gas OR (fuel IS NOT {})) THEN fan IS {}
    """
    system = fuzzydsl.parse(template.format("wood pellets", "very fast"))
    assert system.evaluate({"fuel": "wood pellets"})["fan"] == pytest.approx(4 - 2 / 3)
    assert "THEN fan IS very_fast" in format_text(template.format("wood pellets", "very fast"))


def test_ambiguous_spelling_is_rejected():
    with pytest.raises(fuzzydsl.FuzzyDSLError) as caught:
        fuzzydsl.parse(make_rule_text("Very_High = ramp(0, 2) VERY_HIGH", "very high"))
    assert [diagnostic.code for diagnostic in caught.value.diagnostics] == ["unknown-term"]


def test_excessive_nesting_is_reported():
    text = make_rule_text("very_high", "high").replace("IF X", "IF " + "NOT " * 5000 + "X")
    with pytest.raises(fuzzydsl.FuzzyDSLError) as caught:
        fuzzydsl.parse(text)
    assert caught.value.diagnostics[0].code == "too-deep"


def test_hints_use_declared_terms():
    hints = read_hints("INPUT x [0, 1] TERMS low, high, very_high\nIF x IS very high THEN y IS high")
    assert (hints.rules[0].condition.modifiers, hints.rules[0].condition.term) == ((), "very_high")


def test_formatting_without_declarations_preserves_quotes():
    text = 'IF x IS very "high" AND z IS very high THEN y IS low\n'
    assert format_text(text) == text


@pytest.mark.parametrize("suffix", ["fll", "fis"])
def test_hedge_and_declared_term_stay_distinct_through_other_formats(tmp_path, suffix):
    system = fuzzydsl.parse("""
    INPUT x [0, 1]
      high = triangle(0, 1, 2)
      "very high" = triangle(0.5, 1, 2)
    OUTPUT y [0, 1]
    IF x IS very "high" THEN y = 1
    IF x IS very high THEN y = 0
    """)
    system.save(tmp_path / f"exported.{suffix}")
    imported = fuzzydsl.load(tmp_path / f"exported.{suffix}")
    for converted in (system, imported, fuzzydsl.parse(str(imported))):
        np.testing.assert_allclose(converted.evaluate({"x": 0.8})["y"], 0.64 / (0.64 + 0.6))
