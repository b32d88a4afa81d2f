"""Importing FIS files."""

import math

import pytest
from numpy.testing import assert_allclose

import fuzzydsl

FUZZYLITE_BANNER = "#Code automatically generated with fuzzylite 6.0.\n"
OCTAVE_BANNER = "## Part of the fuzzy-logic-toolkit.\n"


def build_fis(
    rules="1, 1 (1) : 1", term="'trimf',[0 1 2]", value="'constant',[1]", method="wtsum", prefix=""
):
    """Return FIS text whose output, with the default arguments, is the degree of `term`."""
    return f"""{prefix}[System]
        AggMethod = 'max'
        DefuzzMethod='{method}'
        [Input1]
        Name='x'
        Range=[0 1]
        MF1='a':{term}
        [Output1]
        Name='y'
        Range=[0 6]
        MF1='b':{value}
        MF2='zero':{"'constant',[0]" if method.startswith("wt") else value}
        [Rules]
        {rules}"""


def evaluate_fis(x, text):
    return fuzzydsl.parse(text, format="fis").evaluate({"x": x})["y"]


def compute_logistic(z):
    return 1 / (1 + math.exp(-z))


@pytest.mark.parametrize(
    ("term", "degree"),
    [
        ("'trimf',[0 1 2 0]", 0.25),
        ("'trapmf', [-1, 0, 0.2, 0.3]", 0.5),
        ("'gaussmf',[-0.5 0.75 0 0]", math.exp(-0.5)),
        ("'gauss2mf',[0.25 0.5 9 0.7]", math.exp(-0.5)),
        ("'gbellmf',[0.25 1.5 0.75]", 1 / 9),
        ("'sigmf',[4 0]", compute_logistic(1)),
        ("'dsigmf',[4 0.5 4 0]", compute_logistic(1) - compute_logistic(-1)),
        ("'psigmf',[4 0 -4 0.75]", compute_logistic(1) * compute_logistic(2)),
        ("'smf',[0 1]", 0.125),
        ("'zmf',[0 1]", 0.875),
        ("'smf',[0.3 0.1]", 1),
        ("'pimf',[0 1 2 3]", 0.125),
        ("'linsmf',[0 1]", 0.25),
        ("'linzmf',[0 1]", 0.75),
        ("'linzmf',[0.5 0.5]", 1),
        ("'trapmf',[-Inf -Inf 0 1]", 0.75),
        ("'trimf',[0 pi/4 2*pi]", 1 / math.pi),
    ],
)
def test_shape_matches_closed_form(term, degree):
    assert evaluate_fis(0.25, build_fis(term=term)) == pytest.approx(degree)


@pytest.mark.parametrize(
    ("prefix", "index", "degree"),
    [
        ("", "-1", 0.75),
        ("", "1.05", 0.5),
        ("", "-1.20", 15 / 16),
        ("", "1.3", 1 / 64),
        ("", "1.4", 1 / 256),
        (FUZZYLITE_BANNER, "1.300", 1 / 8),
        (FUZZYLITE_BANNER, "1.010", math.sqrt(1 / 8)),
        (FUZZYLITE_BANNER, "0.990", 1),
    ],
)
@pytest.mark.filterwarnings("ignore:(?s).*engines-differ")
def test_hedge_code_modifies_the_degree(prefix, index, degree):
    assert evaluate_fis(0.25, build_fis(f"{index}, 1 (1) : 1", prefix=prefix)) == pytest.approx(degree)


def test_linear_term_lists_intercept_last():
    assert evaluate_fis(0.25, build_fis(value="'linear',[8 3 0]", method="wtaver")) == pytest.approx(5)


@pytest.mark.filterwarnings("ignore:(?s).*engines-differ")
def test_not_in_a_conclusion_complements_the_set():
    # The complement of the ramp is the triangle (0, 0, 6).
    assert evaluate_fis(
        1, build_fis("1, -1 (1) : 1", value="'trimf',[0 6 7]", method="centroid")
    ) == pytest.approx(2)


@pytest.mark.parametrize(("prefix", "expected"), [("", 2 / 3), (OCTAVE_BANNER, 1 / 2)])
@pytest.mark.filterwarnings("ignore:(?s).*engines-differ")
def test_only_octave_merges_equal_values(prefix, expected):
    rules = "1, 1 (1) : 1\n1, 1 (1) : 1\n1, 2 (1) : 1"
    assert evaluate_fis(0.5, build_fis(rules, method="wtaver", prefix=prefix)) == pytest.approx(expected)


def test_terms_are_evaluated_outside_the_range(evaluate_rows):
    assert_allclose(evaluate_rows(fuzzydsl.parse(build_fis(), format="fis"), [1.5]), [[0.5]])


def test_terms_are_indexed_by_file_order():
    text = build_fis("1, 3 (1) : 1").replace(
        "MF2='zero'", "MF1='':'constant',[7]\nMF1='b':'constant',[8]\nMF2='c d%'"
    )
    system = fuzzydsl.parse(text, format="fis")
    assert [term.name for term in system.outputs[0].terms] == ["b", "mf2", "b_2", "c d%"]
    assert system.evaluate({"x": 1}) == {"y": 8}


@pytest.mark.parametrize(
    ("old", "new", "warning"),
    [
        ("NumRules=3", "NumRules=4", "`NumRules` is 4, but the file has 3"),
        ("AndMethod", "AndMetod", "is ignored"),
        ("'draught'", "'heat'", "a second `heat` is called `heat_2`"),
        ("[3 0]", "[3 0 1]", "only the first 2"),
        ("0 1, 2", "0 1, 0", "concludes nothing"),
    ],
)
def test_inconsistent_file_loads_with_warning(sample_texts, old, new, warning):
    with pytest.warns(fuzzydsl.FuzzyDSLWarning, match=warning):
        fuzzydsl.parse(sample_texts["fis"].replace(old, new), format="fis")


@pytest.mark.parametrize(
    ("old", "new", "message", "span_text"),
    [
        ("1 -2, 2", "1 -3, 2", "`draught` has no term number 3", "-3"),
        ("1 -2, 2", "1, -2 2", "a rule needs numbers for 2 inputs and 1 output", "1, -2 2 (1) : 1"),
        ("0 1, 2", "0 0, 2", "this rule has no condition", "0 0, 2 (1) : 1"),
        ("0 1, 2", "0 1.7, 2", "there is no hedge with the code .70", "1.7"),
        ("[Input2]", "[Input1]", "there is already a section `[Input1]`, on line 15", "[Input1]"),
        ("[Input2]", "[Input3]", "there is no section `[Input2]`", "[Input3]"),
        ("gaussmf", "mymf", "there is no shape `mymf`", "mymf"),
        ("[0.1 60]", "[0,1 60]", "these numbers seem to have decimal commas", "0,1 60"),
        ("[3 0]", "[3]", "`gaussmf` takes 2 numbers, not 1", "'weak':'gaussmf',[3]"),
        ("'prod'", "'mine'", "there is no `AndMethod` `mine`", "mine"),
        (
            "centroid",
            "wtaver",
            "`wtaver` needs `constant` or `linear` terms, and `shut` is not one",
            "'shut':'trimf',[0 10 50]",
        ),
    ],
)
def test_error_has_message_and_span(sample_texts, get_first_error, old, new, message, span_text):
    assert get_first_error(sample_texts["fis"].replace(old, new), "fis") == (message, span_text)


def test_hybrid_system_with_one_defuzzifier_is_rejected(get_first_error):
    message, span_text = get_first_error(build_fis(method="centroid", prefix=FUZZYLITE_BANNER), "fis")
    assert (message, span_text) == (
        "this defuzzifier needs fuzzy sets, and `b` of `y` is a value",
        "centroid",
    )
