"""Each error gets one diagnostic, with its location and help text."""

import contextlib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fuzzydsl

DECLARATIONS = "INPUT x [0, 1] TERMS low, high\nINPUT kind ONE OF gas, oil\nOUTPUT y [0, 1] TERMS low, high\n"


def collect_errors(text):
    with pytest.raises(fuzzydsl.FuzzyDSLError) as exception_info:
        fuzzydsl.parse(text, name="boiler.fuzzy")
    return exception_info.value.diagnostics


def test_diagnostic_text_has_location_excerpt_and_help():
    [diagnostic] = collect_errors(DECLARATIONS + "IF x IS hihg THEN y IS low")
    assert str(diagnostic) == (
        "error[unknown-term]: `x` has no term `hihg`\n"
        " --> boiler.fuzzy:4:9\n"
        "  |\n"
        "4 | IF x IS hihg THEN y IS low\n"
        "  |         ^^^^\n"
        "  = help: did you mean `high`?"
    )


# Each case has the source line, the code, the span's text, the message and the help text.
CASES = Path(__file__).with_name("diagnostics.txt").read_text(encoding="utf-8")


@pytest.mark.parametrize("case", CASES.strip().splitlines(), ids=lambda case: case.split(" | ")[0])
def test_invalid_statement_gives_expected_diagnostic(case):
    line, *expected = case.split(" | ")
    [diagnostic] = collect_errors(DECLARATIONS + line)
    assert [diagnostic.code, diagnostic.span.text, diagnostic.message, diagnostic.help] == expected
    assert diagnostic.span.line == 4


def test_all_errors_are_reported_without_cascading():
    diagnostics = collect_errors("""\
INPTU a [0, 1] TERMS p, q
INPUT b [0, 1]
  low triangle(0, 0, 1)
  high = triangle(0, 1, 2
  mid = triangel(0, 1, 2)
INPUT c [0 1] TERMS p, q
INPUT d [0, 1] TERMS p, q
OUTPUT y [0, 1] TERMS p, q
IF d IS p y IS q
FI d IS p THEN y IS q
IF a IS p AND b IS low AND c IS q AND d IS pp THEN yy IS q
IF d IS p AND""")
    assert [(diagnostic.span.line, diagnostic.span.text) for diagnostic in diagnostics] == [
        *[(1, "INPTU"), (3, "low"), (4, "2"), (5, "triangel"), (6, "1")],
        *[(9, "IS"), (10, "FI"), (11, "pp"), (11, "yy"), (12, "AND")],
    ]


@pytest.mark.parametrize(
    "line",
    [
        "IF " + "NOT " * 5000 + "x IS low THEN y IS low",
        "ALWAYS y = " + "abs(" * 5000 + "x" + ")" * 5000,
        "ALWAYS y = " + "2^" * 5000 + "x",
    ],
    ids=["conditions", "calls", "powers"],
)
def test_deep_nesting_is_rejected(line):
    assert {diagnostic.code for diagnostic in collect_errors(DECLARATIONS + line)} == {"too-deep"}


def test_empty_file_reports_no_output():
    assert [diagnostic.code for diagnostic in collect_errors("# Nothing yet.")] == ["no-output"]


KEYWORDS = ["IF", "THEN", "IS", "NOT", "AND", "OR", "INPUT", "OUTPUT", "LET", "USE", "RULE", "TERMS", "WITH"]
TOKENS = [*KEYWORDS, "kind", "low", "gas", "", *'xy=()[],:"#1-^;\x00\n']


@settings(max_examples=300)
@given(
    st.lists(st.tuples(st.integers(0, 10**6), st.sampled_from(TOKENS), st.booleans()), min_size=1, max_size=5)
)
def test_mutated_file_gives_system_or_located_errors(examples_directory, edits):
    tokens = (
        DECLARATIONS
        + (examples_directory / "tipper.fuzzy").read_text()
        + "LET z = lag(x, 1) + 2\nRULE a:\nALWAYS y = z"
    ).split(" ")
    for index, token, is_replacement in edits:
        tokens[index % len(tokens) : index % len(tokens) + is_replacement] = [token]
    with contextlib.suppress(fuzzydsl.FuzzyDSLError):
        fuzzydsl.parse(" ".join(tokens))
        return
    assert all(diagnostic.span and "^" in str(diagnostic) for diagnostic in collect_errors(" ".join(tokens)))
