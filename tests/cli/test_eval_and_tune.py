import json
from pathlib import Path

import pytest

import fuzzydsl

RULES = "INPUT x [0, 10] low = triangle(0, 0, 5)\nOUTPUT y\nIF x IS low THEN y = 2 * x\n"


@pytest.fixture(autouse=True)
def rule_file(run_cli):
    Path("a.fuzzy").write_text(RULES)


def test_eval_prints_single_row_outputs(run_cli):
    assert run_cli("eval", "a.fuzzy", "X=2.5") == (0, "y = 5\n", "")
    assert json.loads(run_cli("eval", "a.fuzzy", "x=2.5", "--json").out) == {"y": 5}


def test_uncovered_row_is_null_with_warning(run_cli):
    code, out, err = run_cli("eval", "a.fuzzy", "x=7", "--json")
    assert (code, json.loads(out)) == (0, {"y": None})
    assert err == "warning[unfired]: no rule fires for `y`; it has no value there\n"


def test_eval_preserves_cells_and_appends_outputs(run_cli):
    Path("t.csv").write_text("id,x,y\n007,2.50,a\n008,7,b\n")
    code, out, err = run_cli("eval", "a.fuzzy", "t.csv")
    assert (code, out) == (0, "id,x,y,y_predicted\n007,2.50,a,5\n008,7,b,\n")
    assert "no rule fires for `y` in row 3" in err
    assert run_cli("eval", "a.fuzzy", "t.csv", "-o", "t.csv").out == ""
    assert Path("t.csv").read_text() == out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("a.fuzzy words.csv", "words.csv, row 3, column `x`"),
        ("a.fuzzy other.csv", "did you mean `xx`"),
        ("a.fuzzy absent.csv", "there is no such file"),
        ("broken.fuzzy words.csv", " --> broken.fuzzy:3:9"),
        ("a.fuzzy xx=1", "there is no input `xx`"),
        ("a.fuzzy x=one", "`x` must be a number, not `one`"),
        ("a.fuzzy x=1 --set operators.tnorm=prodcut", "--> --set operators.tnorm=prodcut"),
    ],
)
def test_bad_input_exits_1_and_writes_nothing(run_cli, arguments, message):
    Path("words.csv").write_text("x\n1\nabout 3\n2\n4\n")
    Path("other.csv").write_text("xx,z\n1,2\n")
    Path("broken.fuzzy").write_text(RULES.replace("IS low", "IS lwo"))
    Path("out.csv").write_text("earlier")
    initial_paths = set(Path().iterdir())
    code, out, err = run_cli("eval", *arguments.split(), "-o", "out.csv")
    assert (code, out, Path("out.csv").read_text(), set(Path().iterdir())) == (
        1,
        "",
        "earlier",
        initial_paths,
    )
    assert message in err


@pytest.mark.parametrize(
    "arguments",
    ["eval a.fuzzy", "evaluate", "eval a.fuzzy x=1 2", "eval a.fuzzy x=1 --set seed", "tune a.fuzzy t.csv"],
)
def test_usage_error_exits_2(run_cli, arguments):
    assert run_cli(*arguments.split()).code == 2


def test_tune_reduces_holdout_error_with_overrides(run_cli, examples_directory):
    arguments = [
        "tune",
        examples_directory / "penguins.fuzzy",
        examples_directory / "penguins.csv",
        "--config",
        examples_directory / "evolution.yaml",
    ]
    code, out, err = run_cli(
        *arguments,
        "--set",
        "optimiser.generations=30",
        "--set",
        "operators.tnorm=product",
        "-o",
        "t.fuzzy",
        "--json",
    )
    summary = json.loads(out)
    assert (code, summary["generations"]) == (0, 30)
    assert summary["after"]["body_mass_g"]["held_out"] < 0.85 * summary["before"]["body_mass_g"]["held_out"]
    assert "generation 1/30" in err
    assert "USE tnorm = product" in str(fuzzydsl.load("t.fuzzy"))


@pytest.mark.parametrize(
    ("values", "help_text"),
    [("service=3,food=8", "separate them with spaces"), ("service = 3 food = 8", "no spaces around `=`")],
)
def test_malformed_assignments_report_help_text(run_cli, examples_directory, values, help_text):
    code, _, err = run_cli("eval", examples_directory / "tipper.fuzzy", *values.split())
    assert code == 2
    assert help_text in err
