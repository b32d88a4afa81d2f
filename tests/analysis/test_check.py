import itertools
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import fuzzydsl
from fuzzydsl.analysis.checking.checker import check_rule_base
from fuzzydsl.analysis.checking.ordinal_scales import iter_scale_ranks
from fuzzydsl.model.rulebase import RuleBase

SNAPSHOT_DIRECTORY = Path(__file__).parent / "findings"
DECLARATIONS = """
INPUT x [0, 10] TERMS low, medium, high
INPUT z [0, 10] TERMS low, medium, high
OUTPUT y [0, 100] TERMS shut, half, open
"""


def find_diagnostics(text, *codes, table=None):
    return [
        diagnostic for diagnostic in fuzzydsl.check(fuzzydsl.parse(text), table) if diagnostic.code in codes
    ]


def find_conflict_codes(rules):
    return [
        diagnostic.code
        for diagnostic in find_diagnostics(
            DECLARATIONS + rules, "contradiction", "duplicate-rule", "subsumed-rule"
        )
    ]


@pytest.mark.parametrize("path", sorted(SNAPSHOT_DIRECTORY.glob("*.fuzzy")), ids=lambda path: path.stem)
def test_diagnostic_text_matches_snapshot(run_cli, path):
    files = [shutil.copy(file, file.name) for file in (path, path.with_suffix(".csv")) if file.exists()]
    expected = path.with_suffix(".txt").read_text()
    assert f"[{path.stem.removesuffix('-with-default')}]" in expected
    assert run_cli("check", *files) == (int("error[" in expected), expected, "")


@pytest.mark.parametrize("name", ["tipper", "penguins"])
def test_valid_examples_have_no_diagnostics(run_cli, examples_directory, name):
    assert run_cli("check", examples_directory / f"{name}.fuzzy", "--json") == (0, "[]\n", "")


def test_json_includes_counterexample_and_region(run_cli):
    exit_code, stdout, _ = run_cli("check", SNAPSHOT_DIRECTORY / "uncovered.fuzzy", "--json")
    [diagnostic] = json.loads(stdout)
    assert (exit_code, diagnostic["code"], diagnostic["line"]) == (1, "uncovered", 3)
    assert diagnostic["example"] == {"x": 10, "z": 10}
    assert diagnostic["region"] == {"x": [10, 10], "z": [10, 10]}


def test_json_lists_load_errors(run_cli):
    Path("a.fuzzy").write_text(DECLARATIONS + "IF x IS hihg THEN y IS open")
    exit_code, stdout, _ = run_cli("check", "a.fuzzy", "--json")
    assert (exit_code, [(diagnostic["code"], diagnostic["line"]) for diagnostic in json.loads(stdout)]) == (
        1,
        [("unknown-term", 5)],
    )


def test_diagnostics_are_truncated_per_code(run_cli):
    Path("a.fuzzy").write_text("OUTPUT y\n" + "ALWAYS y = 1\n" * 14)
    assert "... and 3 more of `duplicate-rule`" in run_cli("check", "a.fuzzy").out
    assert run_cli("check", "a.fuzzy", "--all").out.count("warning[duplicate-rule]") == 13


def test_check_and_fmt_do_not_import_numba(examples_directory):
    files = [str(examples_directory / "penguins.fuzzy"), str(SNAPSHOT_DIRECTORY / "failed-expectation.fuzzy")]
    script = f"""
import sys
from fuzzydsl.cli.main import run_cli
codes = [run_cli([*command, file]) for command in (["check"], ["fmt", "--check"]) for file in {files!r}]
sys.exit(f"{{codes}} {{'numba' in sys.modules}}")
"""
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert process.stderr == "[0, 1, 0, 1] False\n"


def test_rules_without_spans_are_located_by_index():
    base = fuzzydsl.parse("OUTPUT y ALWAYS y = 1 ALWAYS y = 1").base
    spanless_base = RuleBase(
        statements=tuple(statement.copy_with(span=None) for statement in base.statements)
    )
    [diagnostic] = fuzzydsl.check(fuzzydsl.System.from_rule_base(spanless_base))
    assert (diagnostic.message, diagnostic.location) == ("this rule repeats rule 1", "rule 2")


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ("IF x IS low THEN y IS shut  IF NOT (x IS NOT low) THEN y IS half", []),
        ("IF x IS NOT low THEN y IS shut  IF NOT (x IS low) THEN y IS half", ["contradiction"]),
        ("IF x IS low THEN y IS shut WITH 0.7  IF x IS low THEN y IS half WITH 0.3", []),
        ("IF x IS low THEN y IS shut  IF x IS low THEN y IS half WITH 0", []),
        ("IF x IS low THEN y IS shut  IF x IS low RELAXED 0.5 THEN y IS half", []),
        ("IF x IS low THEN y = 1  IF x IS low THEN y = 2", ["contradiction"]),
        ("USE defuzzifier = weighted_sum  IF x IS low THEN y = 1  IF x IS low THEN y = 2", []),
        ("USE defuzzifier = weighted_sum  ALWAYS y = 1  IF x IS low THEN y = 1", []),
        (
            "IF x IS low OR z IS low THEN y IS shut  IF z IS low OR x IS low THEN y IS shut",
            ["duplicate-rule"],
        ),
        (
            "IF x IS low OR z IS low THEN y IS shut  IF z IS low AND x IS high THEN y IS shut",
            ["subsumed-rule"],
        ),
        ("IF x IS low THEN y IS shut WITH 0.5  IF x IS low AND z IS low THEN y IS shut", []),
        ("IF x IS low THEN y IS shut  IF x IS somewhat low AND z IS low THEN y IS shut", []),
        ("IF x IS low THEN y IS shut  IF x IS low RELAXED 0.2 AND z IS low THEN y IS shut", []),
        ("IF x IS low THEN y IS shut  IF x IS low AND z IS low THEN y IS half", []),
        # Each rule subsumes the other, so only one is reported.
        ("IF x IS low THEN y IS shut  IF x IS low AND x IS low THEN y IS shut", ["subsumed-rule"]),
    ],
)
def test_rule_conflict_codes(rules, expected):
    assert find_conflict_codes(rules) == expected


def test_repeated_clause_is_subsumed_under_product():
    rules = "USE tnorm = product\nIF x IS low AND x IS low THEN y IS shut\nIF x IS low THEN y IS shut"
    assert [
        diagnostic.details["rule"] for diagnostic in find_diagnostics(DECLARATIONS + rules, "subsumed-rule")
    ] == [0]


@pytest.mark.parametrize(
    ("use", "condition", "can_fire"),
    [
        ("tnorm = minimum", "x IS low AND x IS medium", True),
        ("tnorm = lukasiewicz", "x IS low AND x IS medium", False),  # Their degrees add up to 1.
        ("tnorm = lukasiewicz", "x IS somewhat low AND x IS medium", True),
        ("tnorm = minimum", "x IS low AND x IS NOT low", True),
        ("tnorm = minimum", "x IS low AND x IS high RELAXED 0.1", True),
        ("tnorm = minimum", "kind IS a AND kind IS NOT a", False),
        ("outside = nearest", "far IS beyond", False),
        ("outside = extend", "far IS beyond", True),
        ("chaining = value", "stage IS high", False),
        ("chaining = activation", "stage IS medium", False),
        ("chaining = activation", "stage IS NOT medium", True),
    ],
)
def test_dead_rule_detection(use, condition, can_fire):
    text = f"""{DECLARATIONS} USE {use}  INPUT kind ONE OF a, b  INPUT far [0, 1] beyond = triangle(2, 3, 4)
    LET stage [0, 1] TERMS low, medium, high  ALWAYS stage IS low
    IF {condition} THEN y IS open"""
    assert len(find_diagnostics(text, "never-fires")) == (not can_fire)


@pytest.mark.parametrize(
    ("lower", "upper"),
    [("low", "High"), ("very_low", "low"), ("medium", "VeryHigh"), ("cold", "warm"), ("низкая", "высокая")],
)
def test_ordinal_term_names_are_ranked(lower, upper):
    lower_ranks, upper_ranks = dict(iter_scale_ranks(lower)), dict(iter_scale_ranks(upper))
    assert [lower_ranks[scale] < upper_ranks[scale] for scale in lower_ranks.keys() & upper_ranks.keys()] == [
        True
    ]


@pytest.mark.parametrize(
    ("first_name", "second_name"), [("low_2", "high"), ("low", "hot"), ("lowland", "highland")]
)
def test_names_on_different_scales_are_not_comparable(first_name, second_name):
    assert not dict(iter_scale_ranks(first_name)).keys() & dict(iter_scale_ranks(second_name)).keys()


def test_output_range_of_centroid_matches_closed_form():
    # The centroid of triangle(0, 0, 50) is 50 / 3.
    [output_range] = check_rule_base(
        fuzzydsl.load(SNAPSHOT_DIRECTORY / "unused-variable.fuzzy").structure
    ).output_ranges
    assert (output_range.low, output_range.high, output_range.range_fraction) == pytest.approx(
        (50 / 3, 250 / 3, 2 / 3)
    )
    assert (output_range.low_inputs["x"], output_range.high_inputs["x"]) == (0, 10)


def test_truncated_search_reports_no_narrow_range(monkeypatch):
    monkeypatch.setattr("fuzzydsl.analysis.checking.output_ranges.WORK_BUDGET", -1)
    assert (
        check_rule_base(fuzzydsl.parse("INPUT x [0, 1] OUTPUT y [0, 1] ALWAYS y = x").structure).output_ranges
        == []
    )


def test_output_range_of_formula_matches_closed_form():
    text = "INPUT a [0, 1] INPUT b [0, 1] OUTPUT y ALWAYS y = (a - 0.3)^2 + (b - 0.6)^2"
    [output_range] = check_rule_base(fuzzydsl.parse(text).structure).output_ranges
    assert (output_range.low, output_range.high) == pytest.approx((0, 0.7**2 + 0.6**2), abs=1e-3)


@pytest.mark.parametrize(
    ("line", "failure"),
    [
        ("x = 2 GIVES y = 3, y = 3.4 +- 0.4, y <= 3, y IS near, level IS small, twice = 4", None),
        ("x = 2 GIVES y < 3", "expected `y < 3`, but it is 3"),
        ("x = 2 GIVES y IS far", "expected `y IS far`, but it is 3, which fits `near` better"),
        ("x = 2 GIVES level IS large", "expected `level IS large`, but it is `small`"),
        ("x = 10 GIVES level IS small", "expected `level IS small`, but no rule fires for `level`"),
        ("other = 1 GIVES y > 0", "expected `y > 0`, but `y` has no value without `x`"),
    ],
)
def test_expectation_failure_messages(line, failure):
    text = f"""INPUT x [0, 10] TERMS low, high  INPUT other  LET twice = 2 * x
    OUTPUT y near = singleton(4) far = singleton(9)  OUTPUT level ONE OF small, large
    ALWAYS y = x + 1  IF x IS low THEN level IS small  EXPECT {line}"""
    assert [diagnostic.message for diagnostic in find_diagnostics(text, "failed-expectation")] == [
        failure
    ] * bool(failure)


def test_expectations_are_evaluated_without_history():
    text = """INPUT x [0, 10] TERMS low, high  OUTPUT y DEFAULT PREVIOUS 7  IF x IS low THEN y = 1
    EXPECT x = 0 GIVES y = 1  EXPECT x = 10 GIVES y = 7"""
    assert find_diagnostics(text, "failed-expectation") == []


def test_table_is_checked_in_batches(monkeypatch):
    monkeypatch.setattr("fuzzydsl.analysis.checking.table_checks.MAX_BATCH_CELLS", 6)
    text = DECLARATIONS + "IF x IS low THEN y IS shut  IF x IS high THEN y IS open"
    [diagnostic] = find_diagnostics(text, "uncovered-rows", "idle-rule", table={"x": [5, 1, 1, 5, 9]})
    assert (diagnostic.code, diagnostic.details["count"], diagnostic.details["rows"]) == (
        "uncovered-rows",
        2,
        [1, 4],
    )


def test_missing_column_does_not_suppress_other_diagnostics():
    diagnostics = fuzzydsl.check(fuzzydsl.load(SNAPSHOT_DIRECTORY / "uncovered.fuzzy"), {"x": [1, 2]})
    assert sorted(diagnostic.code for diagnostic in diagnostics) == ["missing-column", "uncovered"]


@pytest.mark.parametrize(
    ("target", "method"),
    [("body_mass_g", "self_organising"), ("sex", "self_organising"), ("body_mass_g", "gmdh")],
)
def test_learned_files_have_no_diagnostics(run_cli, examples_directory, target, method):
    assert (
        run_cli(
            "fit",
            examples_directory / "penguins.csv",
            "--target",
            target,
            "--method",
            method,
            "-o",
            "a.fuzzy",
        ).code
        == 0
    )
    assert run_cli("check", "a.fuzzy", "--json") == (0, "[]\n", "")
    assert run_cli("fmt", "--check", "a.fuzzy") == (0, "", "")


def test_output_range_is_independent_of_clock(monkeypatch):
    structure = fuzzydsl.load(SNAPSHOT_DIRECTORY / "narrow-reach.fuzzy").structure
    expected = check_rule_base(structure).output_ranges
    for clock_name in ("thread_time", "process_time", "perf_counter", "monotonic"):
        monkeypatch.setattr(f"time.{clock_name}", itertools.count(step=60).__next__)
    assert check_rule_base(structure).output_ranges == expected != []
