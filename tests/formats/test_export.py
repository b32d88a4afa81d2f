"""An exported file gives the same outputs when it is imported, and when the reference engine runs it."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fuzzydsl

ROWS = np.array([[0, 0], [1, 7], [2.5, 3], [4, 10], [6, 5.5], [9, 1], [10, 9]], dtype=float)
INPUTS = """
INPUT "flow rate" [0, 10]
  low = trapezoid(0, 0, 2, 9)
  "не так" = rectangle(2.5, 7)
  high = ramp(1, 8)
INPUT x [0, 10]
  near = gaussian(1, 4)
  far = bell(9, 5, 2)
"""
SETS = "OUTPUT y [0, 20] small = triangle(0, 0, 12) large = points(6, 0, 15, 1)\n"
RULES = """
IF "flow rate" IS low AND x IS NOT far THEN y IS small WITH 0.7
IF "flow rate" IS high OR x IS far THEN y IS large
IF "flow rate" IS "не так" AND x IS near THEN y IS small
"""
ALL_FORMATS = "fis octave fcl iec fll"
#: Each system, and the formats that can express it.
SYSTEMS = {
    "mamdani": (SETS + RULES, ALL_FORMATS),
    "larsen": (
        SETS
        + RULES
        + "USE tnorm = product, snorm = probabilistic_sum, implication = product, aggregation = sum",
        ALL_FORMATS,
    ),
    "nested": (
        SETS
        + 'IF NOT (x IS far AND "flow rate" IS low) THEN y IS small'
        + '\nIF x IS far AND ("flow rate" IS low OR "flow rate" IS high) THEN y IS large',
        ALL_FORMATS,
    ),
    "sugeno": (
        'OUTPUT y IF x IS near THEN y = 2 - (x - "flow rate") / 4 '
        "IF x IS far THEN y = -1e-5 ALWAYS y = 3 WITH 0.1",
        ALL_FORMATS,
    ),
    "formula": (
        "OUTPUT y IF x IS near THEN y = -x^2 * 1e-5 + log(1 + x) IF x IS far THEN y = pi()",
        "fcl iec fll",
    ),
    "functions": (
        "OUTPUT y IF x IS near THEN y = max(x, 2, -x) + atan2(x, 3) + asinh(x) + log1p(x)",
        "fcl fll",
    ),
    "merged": (
        "USE aggregation = maximum OUTPUT y small = singleton(1) large = singleton(9)"
        + RULES.replace("WITH 0.7", ""),
        "octave fcl iec fll",
    ),
    "hedges": (
        SETS + "IF x IS very near THEN y IS small IF x IS NOT somewhat near THEN y IS large",
        "octave fcl fll",
    ),
    "tsukamoto": (
        "USE defuzzifier = tsukamoto OUTPUT y [0, 9] small = ramp(5, 0) large = ramp(3, 9)" + RULES,
        "fcl fll",
    ),
    "chained": (
        "USE chaining = activation OUTPUT z IF y IS small THEN z = y IF y IS large THEN z = 1\n"
        + SETS
        + RULES,
        "fcl fll",
    ),
    "blocks": (
        SETS + RULES + 'USE tnorm = product FOR b BLOCK b IF x IS far AND "flow rate" IS low THEN y IS large',
        "fcl iec fll",
    ),
    "held": (
        SETS.replace("20]", "20] DEFAULT PREVIOUS 3") + 'IF "flow rate" IS "не так" THEN y IS small',
        "fcl iec fll",
    ),
    "heights": (SETS.replace("1)", "1) HEIGHT 0.5").replace("12)", "12) HEIGHT 0.8") + RULES, "fcl iec fll"),
}
EXPORTS = [(name, format) for name, (_, formats) in SYSTEMS.items() for format in formats.split()]
ENGINES_BY_FORMAT = {
    "fll": ["pyfuzzylite", "fuzzylite"],
    "fcl": ["fuzzylite"],
    "fis": ["fuzzylite"],
    "octave": ["octave"],
}


def export_system(name, format, directory):
    system = fuzzydsl.parse(INPUTS + SYSTEMS[name][0])
    path = directory / f"{name}.{ {'octave': 'fis', 'iec': 'fcl'}.get(format, format) }"
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*vertical edge")
        system.save(path, format=format)
    return system, path


def sort_output_columns(system, table):
    """Return the columns of `table`, sorted by the names of the outputs of `system`."""
    return table[:, np.argsort([output.name for output in system.outputs])]


@pytest.mark.parametrize(("name", "format"), EXPORTS)
def test_export_round_trip_preserves_outputs(name, format, evaluate_rows, tmp_path):
    system, path = export_system(name, format, tmp_path)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*merges the rules")
        restored = fuzzydsl.load(path)
    assert_allclose(
        sort_output_columns(restored, evaluate_rows(restored, ROWS)),
        sort_output_columns(system, evaluate_rows(system, ROWS)),
        rtol=1e-8,
    )


@pytest.mark.parametrize(
    ("name", "format", "engine"),
    [(name, format, engine) for name, format in EXPORTS for engine in ENGINES_BY_FORMAT.get(format, [])],
)
def test_reference_engine_matches_exported_system(name, format, engine, evaluate_rows, request, tmp_path):
    system, path = export_system(name, format, tmp_path)
    actual = request.getfixturevalue(engine)(path, ROWS)
    with warnings.catch_warnings(action="ignore", category=fuzzydsl.FuzzyDSLWarning):
        imported = fuzzydsl.load(path)
    assert_allclose(
        sort_output_columns(imported, actual),
        sort_output_columns(system, evaluate_rows(system, ROWS)),
        rtol=2e-3,
    )


@pytest.mark.parametrize("name", ["mamdani", "nested", "sugeno"])
def test_octave_evaluates_matlab_export(name, octave, evaluate_rows, tmp_path):
    # Octave reads vertical edges only if they can be moved outside the range.
    inputs = INPUTS.replace("rectangle(2.5, 7)", "trapezoid(2, 2.5, 7, 8)")
    system = fuzzydsl.parse(inputs + SYSTEMS[name][0])
    system.save(path := tmp_path / "system.fis")
    assert_allclose(octave(path, ROWS), evaluate_rows(system, ROWS), rtol=2e-3)


@pytest.mark.parametrize(
    ("name", "format"),
    [
        (name, f)
        for name, (_, formats) in SYSTEMS.items()
        for f in ALL_FORMATS.split()
        if f not in formats.split() and (name, f) != ("hedges", "fis")
    ],
)
def test_unsupported_format_rejects_export(name, format, tmp_path):
    with pytest.raises(fuzzydsl.FuzzyDSLError, match="cannot express") as caught:
        export_system(name, format, tmp_path)
    assert all(diagnostic.span and diagnostic.help for diagnostic in caught.value.diagnostics)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("format", ALL_FORMATS.split())
@pytest.mark.parametrize(
    ("text", "message_pattern"),
    [
        ("INPUT fuel ONE OF gas, oil", "`ONE OF`"),
        ("LET ratio = x / 2", "`LET ratio`"),
        ("OUTPUT z AS log", "`AS log`"),
        ("OUTPUT z ALWAYS z = lag(x, 1)", "`lag`|not linear|beside"),
        ("IF x IS far RELAXED 0.2 THEN y IS small", "`RELAXED`"),
        ("USE tnorm = yager(p = 3)", r"`yager\(p = 3\)`"),
        ("USE tnorm = hamacher(gamma = 2)", r"`hamacher\(gamma = 2\)`"),
        ("OUTPUT z IF y IS small THEN z = 1", "the value of `y`"),
        (
            'USE tnorm = product IF NOT (x IS far AND "flow rate" IS low) THEN y IS small',
            "NOT before|with `OR",
        ),
    ],
)
def test_feature_unsupported_by_all_formats_is_named(format, text, message_pattern, tmp_path):
    with pytest.raises(fuzzydsl.FuzzyDSLError, match=message_pattern):
        fuzzydsl.parse(INPUTS + SETS + RULES + text).save(tmp_path / "out", format=format)


@pytest.mark.parametrize(
    ("old", "new", "format", "warning"),
    [
        ("x [0, 10]", "x [0, 10] DEFAULT 5", "fll", "no defaults for missing inputs"),
        ("y [0, 20]", "y [0, 20] DEFAULT 5", "fis", "FIS has no `DEFAULT`"),
        ("NOT far", "very far", "fis", "MATLAB does not read"),
    ],
)
def test_omitted_feature_emits_warning(old, new, format, warning, tmp_path):
    with pytest.warns(fuzzydsl.FuzzyDSLWarning, match=warning):
        fuzzydsl.parse((INPUTS + SETS + RULES).replace(old, new)).save(tmp_path / f"out.{format}")


@pytest.mark.parametrize("format", ALL_FORMATS.split())
def test_special_characters_in_names_are_sanitised(format, evaluate_rows, tmp_path):
    special_name = r'''"a'\n[Rules] *) # rule: if"'''
    text = (
        f"SYSTEM {special_name} {special_name} INPUT {special_name} [0, "
        f'1] TERMS {special_name}, IF_, "if" OUTPUT y'
    )
    system = fuzzydsl.parse(
        f"{text} IF {special_name} IS {special_name} THEN y = 2 IF {special_name} IS IF_ THEN y = 4"
    )
    system.save(tmp_path / "out", format=format)
    assert_allclose(evaluate_rows(fuzzydsl.load(tmp_path / "out", format=format), [0.25]), [[3]])


def test_fll_export_preserves_input_clamping(pyfuzzylite, evaluate_rows, tmp_path):
    system, path = export_system("mamdani", "fll", tmp_path)
    outside = np.array([[-3.0, 14.0], [12.0, -2.0]])
    assert_allclose(pyfuzzylite(path, outside), evaluate_rows(system, outside), rtol=1e-4)


def test_fuzzylite_reserved_words_are_renamed(fuzzylite, tmp_path):
    text = (
        "INPUT log [0, 1] TERMS min, very OUTPUT any IF log IS min THEN any = 2 IF log IS very THEN any = 6"
    )
    fuzzydsl.parse(text).save(path := tmp_path / "words.fll")
    assert_allclose(fuzzylite(path, np.array([[0.25]])), [[3]])


@pytest.mark.parametrize("format", ALL_FORMATS.split())
def test_system_without_rules_exports_its_terms(format, tmp_path):
    fuzzydsl.parse("INPUT x [0, 1] TERMS low, high\n" + SETS).save(tmp_path / "out", format=format)
    assert [term.name for term in fuzzydsl.load(tmp_path / "out", format=format).outputs[0].terms] == [
        "small",
        "large",
    ]
