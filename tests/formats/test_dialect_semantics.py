"""Constructs whose meaning depends on the tool, and the warnings that name them."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fuzzydsl

ROWS = np.array([[2, 7], [6, 3], [9.5, 0.5]])
SETS = ("Triangle 0 2 6", "Triangle 4 8 10")


def build_fcl(formula="a", operators="ACCU : MAX;", condition="a IS up", conclusion="zero"):
    return f"""FUNCTION_BLOCK f VAR_INPUT a, b : REAL; END_VAR VAR_OUTPUT y : REAL; END_VAR
        FUZZIFY a TERM up := (0, 0) (10, 1); TERM never := (0, 0) (10, 0); END_FUZZIFY
        FUZZIFY b TERM up := (0, 0) (10, 1); END_FUZZIFY
        DEFUZZIFY y TERM f := FUNCTION {formula}; TERM zero := 0; METHOD : COGS; END_DEFUZZIFY
        RULEBLOCK r {operators} RULE 1 : IF {condition} THEN y IS f;
        RULE 2 : IF a IS never THEN y IS {conclusion}; END_RULEBLOCK END_FUNCTION_BLOCK"""


def build_fll(
    condition="a is up",
    weight=1,
    terms=("Constant 1", "Constant 10"),
    defuzzifier="WeightedAverage",
    implication="Minimum",
    input_term="Ramp 0 10",
):
    return f"""Engine: e
        InputVariable: a\nrange: 0 10\nterm: up {input_term}
        InputVariable: b\nrange: 0 10\nterm: up Ramp 0 10
        OutputVariable: y\nrange: 0 10\naggregation: Maximum\ndefuzzifier: {defuzzifier}
        term: low {terms[0]}\nterm: high {terms[1]}
        RuleBlock: r\nconjunction: Minimum\ndisjunction: Maximum\nimplication: {implication}
        activation: General
        rule: if {condition} then y is low with {weight}\nrule: if b is up then y is high"""


def build_fis(rules, aggregation="sum", method="wtaver"):
    outputs = "".join(
        f"[Output{index}]\nRange=[0 9]\nMF1='p':'constant',[1]\nMF2='q':'constant',[2]\n" for index in (1, 2)
    )
    return (
        f"[System]\nAggMethod='{aggregation}'\nDefuzzMethod='{method}'\n"
        f"[Input1]\nRange=[0 1]\nMF1='up':'trimf',[0 1 2]\n{outputs}[Rules]\n{rules}"
    )


def parse_with_warnings(text, format):
    """Return the system, and the messages of its warnings as one string."""
    with warnings.catch_warnings(action="ignore"):
        system = fuzzydsl.parse(text, format=format)
    return system, "\n".join(
        diagnostic.message for diagnostic in system.notices if diagnostic.severity == "warning"
    )


@pytest.mark.parametrize(
    ("formula", "expected", "is_ambiguous"),
    [
        ("a ^ 3 ^ 2", 64, True),
        ("a * b % 4", 6, True),
        ("b / b % 4", 7 / 3, True),
        ("b % 4 ^ 2", 9, True),
        ("-2 ^ 2 + a", 6, True),
        ("b * -2 ^ 2", 28, True),
        ("a ^ 3 % 5", 3, False),
        ("b - 2 ^ 2", 3, False),
        ("b -2 ^ 2", 3, False),
        ("-a ^ 2", -4, False),
        ("a ^ -1 * LOG(100)", 1, False),
        ("a ^ (3 ^ 2)", 512, False),
        ("(a * b) % 4", 2, False),
    ],
)
def test_jfuzzylogic_precedence(formula, expected, is_ambiguous, evaluate_rows, tmp_path):
    system, messages = parse_with_warnings(build_fcl(formula), "fcl")
    assert ("precedence" in messages) == is_ambiguous
    copies = [fuzzydsl.parse(str(system))]
    for format in ("iec", "fcl", "fll"):
        system.save(tmp_path / format, format=format)
        copies.append(fuzzydsl.load(tmp_path / format, format=format))
    for copy in [system, *copies]:
        assert evaluate_rows(copy, [[2, 7]])[0, 0] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("operators", "tnorm", "snorm", "is_standard"),
    [
        ("AND : PROD; OR : MAX;", "minimum", "maximum", False),
        ("OR : MAX; AND : PROD;", "product", "probabilistic_sum", False),
        ("and : min; or : bsum;", "lukasiewicz", "bounded_sum", False),
        ("OR : ASUM; AND : PROD;", "product", "probabilistic_sum", True),
    ],
)
def test_last_norm_statement_sets_both(operators, tnorm, snorm, is_standard):
    system, messages = parse_with_warnings(build_fcl(operators=operators), "fcl")
    assert [system.structure.get_setting(kind, None).name for kind in ("tnorm", "snorm")] == [tnorm, snorm]
    assert ("not a standard pair" not in messages) == is_standard


def test_fuzzylite_dialect_keeps_both_norms():
    text = "// generated with fuzzylite\n" + build_fcl(operators="AND : PROD; OR : MAX;")
    structure = fuzzydsl.parse(text, format="fcl").structure
    assert [structure.get_setting(kind, None).name for kind in ("tnorm", "snorm")] == ["product", "maximum"]


@pytest.mark.parametrize(
    "options",
    [
        {"condition": "a is not any"},
        {"condition": "a is not very not any"},
        {"condition": "a is not any or a is up"},
        {"condition": "(a is not any and b is up) or (a is any and a is up)"},
        {"weight": 2.5},
        {"weight": 2.5, "defuzzifier": "WeightedSum", "terms": ("Linear 1 2 3", "Constant 4")},
        {"weight": 2.5, "defuzzifier": "Centroid 20000", "terms": SETS},
        {"weight": 2.5, "defuzzifier": "Centroid 20000", "terms": SETS, "implication": "AlgebraicProduct"},
    ],
)
def test_any_and_large_weights_match_fuzzylite(options, fuzzylite, evaluate_rows, tmp_path):
    (path := tmp_path / "system.fll").write_text(build_fll(**options))
    system = fuzzydsl.load(path)
    assert_allclose(evaluate_rows(system, ROWS), fuzzylite(path, ROWS), rtol=1e-6)
    assert fuzzydsl.parse(str(system)) == system


def test_large_weight_without_an_equivalent_is_rejected(get_first_error):
    text = build_fll(weight=2, defuzzifier="Centroid", terms=SETS, implication="EinsteinProduct")
    assert "weight 2 is above 1" in get_first_error(text, "fll")[0]


def build_formula_fll(formula):
    return build_fll(terms=(f"Function {formula}", "Constant 1"))


@pytest.mark.parametrize(
    ("format", "construct", "text", "control_text"),
    [
        ("fll", "`round`", build_formula_fll("round(a)"), build_formula_fll("floor(a)")),
        ("fll", "`and`", build_formula_fll("a and gt(b, 1)"), build_formula_fll("le(a, 1) and gt(b, 1)")),
        ("fll", "`or`", build_formula_fll("a or b"), build_formula_fll("(eq(a, 1) or 0) or neq(b, 1)")),
        ("fll", "`!`", build_formula_fll("!a"), build_formula_fll("!gt(a, 1)")),
        (
            "fll",
            "`MeanOfMaximum`",
            build_fll(defuzzifier="MeanOfMaximum", terms=SETS),
            build_fll(defuzzifier="MeanOfMaximum", terms=("Trapezoid 0 1 5 6", "Trapezoid 3 4 8 9")),
        ),
        (
            "fll",
            "`Bisector`",
            build_fll(defuzzifier="Bisector", terms=("Triangle 0 1 2", "Triangle 8 9 10")),
            build_fll(defuzzifier="Bisector", terms=("Triangle 0 1 5", "Triangle 5 9 10")),
        ),
        (
            "fll",
            "Tsukamoto",
            build_fll(terms=("SShape 0 5", "Ramp 0 9")),
            build_fll(terms=("Ramp 5 0", "Ramp 0 9")),
        ),
        ("fll", "1e-6", build_fll(input_term="Gaussian 0 1"), build_fll(input_term="Gaussian 0 4")),
        ("fll", "1e-6", build_fll(weight=1e-7), build_fll(weight=1e-3)),
        ("fcl", "`COGS`", build_fcl(conclusion="f"), build_fcl(conclusion="f", operators="ACCU : SUM;")),
        ("fis", "has 0 for", build_fis("1, 1 0 (1) : 1\n1, 2 1 (1) : 1"), build_fis("1, 1 2 (1) : 1")),
        (
            "fis",
            "has 0 for",
            build_fis("1, 1 0 (1) : 1\n1, 0 1 (1) : 1"),
            build_fis("1, 1 0 (1) : 1\n1, 0 1 (1) : 1", method="wtsum"),
        ),
        ("fis", "`.3`", build_fis("1.3, 1 1 (1) : 1"), build_fis("1.2, 1 1 (1) : 1")),
        (
            "fis",
            "consequent",
            "# generated with fuzzylite\n" + build_fis("1, -1 1 (1) : 1"),
            "# generated with fuzzylite\n" + build_fis("-1, 1 1 (1) : 1"),
        ),
        (
            "fis",
            "`AggMethod`",
            build_fis("1, 1 1 (1) : 1\n-1, 1 2 (1) : 1", "max"),
            build_fis("1, 1 1 (1) : 1\n-1, 2 2 (1) : 1", "max"),
        ),
    ],
    ids=lambda value: value if len(value) < 20 else "",
)
def test_engine_difference_is_reported_only_where_present(format, construct, text, control_text):
    assert construct in parse_with_warnings(text, format)[1]
    assert parse_with_warnings(control_text, format)[1] == ""


@pytest.mark.parametrize("suffix", ["t2fis", "fis", "fll", "fcl", "fuzzy", "txt"])
@pytest.mark.parametrize("line", ["MF1U='a':'trimf',[0 1 2 1]", "TypeReductionMethod='karnikmendel'"])
def test_type_2_file_is_named(suffix, line, tmp_path):
    (path := tmp_path / f"system.{suffix}").write_text(f"% A comment\n[System]\nName='s'\n{line}\n")
    with pytest.raises(fuzzydsl.FuzzyDSLError, match="type-2 FIS") as caught:
        fuzzydsl.load(path)
    assert [diagnostic.span.text for diagnostic in caught.value.diagnostics] == [line]


@pytest.mark.parametrize(("suffix", "message"), [("txt", "this is a FIS file"), ("T2FIS", "type-2 FIS")])
def test_fis_text_under_another_suffix_is_named(suffix, message, sample_texts, tmp_path):
    (path := tmp_path / f"system.{suffix}").write_text(sample_texts["fis"], "utf-8")
    with pytest.raises(fuzzydsl.FuzzyDSLError, match=message):
        fuzzydsl.load(path)


@pytest.mark.parametrize(
    ("statements", "format", "message"),
    [
        ("OUTPUT y ALWAYS y = round(x)", "fll", "`round`"),
        ("OUTPUT y OUTPUT z IF x IS low THEN y = 1 IF x IS high THEN z = 2", "fis", "does not conclude `z`"),
    ],
)
def test_export_reports_engine_difference(statements, format, message, tmp_path):
    system = fuzzydsl.parse(f"INPUT x [0, 1] TERMS low, high {statements}")
    with pytest.warns(fuzzydsl.FuzzyDSLWarning, match=message):
        system.save(tmp_path / f"system.{format}")
