import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fuzzydsl


@pytest.fixture
def run_fit(run_cli, plane):
    plane.assign(id=range(60)).to_csv("table.csv", index=False)
    return lambda *arguments: run_cli("fit", "table.csv", *arguments)


def test_command_prints_summary_and_saves_model(run_fit):
    Path("hints.fuzzy").write_text("IF b IS high THEN y IS high")
    code, out, err = run_fit("--target", "y", "--rules", "hints.fuzzy", "-o", "model.fuzzy")
    assert code == 0
    assert re.search(r"\na +\d+% +5 of 5 folds\nb +\d+% +5 of 5 folds\n", out)
    assert re.search(r"\nrules +0\.0\d+\nlinear +0\.0\d+\nmean +[01]\.\d+\n", out)
    assert re.search(r"\ncontradicted +IF b IS high THEN y IS high", out)
    assert "`id` was excluded: it contains identifiers" in err
    assert fuzzydsl.load("model.fuzzy").about["rows"] == 60


def test_json_output_and_seed_reproducibility(run_fit):
    options = [
        "--target",
        "y,c",
        "--ignore",
        "b",
        "--method",
        "anfis",
        "--set",
        "method.terms=3",
        "--folds",
        2,
    ]
    report = json.loads(run_fit(*options, "--json", "-o", "one.fuzzy").out)
    assert [(target["target"], target["rules"]) for target in report["targets"]] == [("y", 3), ("c", 3)]
    assert report["targets"][0]["factors"] == [{"name": "a", "importance": 1, "stability": 1}]
    assert "Training the terms" in run_fit(*options, "-o", "two.fuzzy").out
    assert Path("one.fuzzy").read_text() == Path("two.fuzzy").read_text()


def test_noise_table_reports_no_factors(run_cli):
    pd.DataFrame(np.random.default_rng(0).normal(size=(50, 30))).add_prefix("x").to_csv(
        "noise.csv", index=False
    )
    code, out, _ = run_cli("fit", "noise.csv", "--target", "x0")
    assert (code, out.splitlines()[0]) == (0, "Found nothing among 29 factors that predicts `x0` in 50 rows.")


def test_classify_option_reads_numbers_as_labels(run_cli, plane):
    plane.assign(y=(plane.a > 0.5) * 1).to_csv("table.csv", index=False)
    assert (
        "commonest label"
        in run_cli("fit", "table.csv", "--target", "y", "--classify", "-o", "model.fuzzy").out
    )
    assert fuzzydsl.load("model.fuzzy").evaluate({"a": 0.9, "b": 0.5, "c": 0.5}) == {"y": "1"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--target", "yy"], "did you mean `y`"),
        (["--target", ","], "there is no target"),
        (["--target", "y", "--method", "anfs"], "did you mean `anfis`"),
        (["--target", "y", "--method", "anfis", "--set", "method.terms=1"], "`terms` cannot be `1`"),
        (["--target", "y", "--folds", "1"], "`folds` cannot be `1`"),
        (["--target", "y", "--rules", "absent.fuzzy"], "absent.fuzzy"),
        (["--target", "y", "-o", "absent/model.fuzzy"], "no directory `absent`"),
    ],
)
def test_invalid_arguments_print_specific_error(run_fit, arguments, message):
    code, out, err = run_fit(*arguments)
    assert (code, out) == (1, "")
    assert message in err


def test_example_method_plugin_fits_line_with_unsuffixed_terms(run_fit, examples_directory, plane):
    Path("hints.fuzzy").write_text("IF a IS high THEN y IS high")
    plugin = ["--plugin", examples_directory / "fit/two_ramps.py", "--method", "two_ramps"]
    assert run_fit("--target", "y", *plugin, "--rules", "hints.fuzzy", "-o", "model.fuzzy").code == 0
    system = fuzzydsl.load("model.fuzzy")
    assert [term.name for term in system.inputs[0].terms] == ["low", "high"]
    line = np.polyval(np.polyfit(plane.a, plane.y, 1), plane.a)
    np.testing.assert_allclose(system.evaluate(plane).y, line, atol=0.01)
