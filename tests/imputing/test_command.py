import csv
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fuzzydsl

FAST_OPTIONS = ("--set", "method.rules=[1,3]")
PLUGIN_SOURCE = """
import numpy as np
from fuzzydsl import hookimpl
from fuzzydsl.plugin_api import Estimates, FittedImputer

class Quantile(FittedImputer):
    def __init__(self, sample, config, *, share: float = 0.5):
        self.quantiles = np.nanquantile(sample.values, share, axis=0)

    def estimate(self, values):
        return Estimates(np.where(np.isnan(values), self.quantiles, values), np.ones(values.shape))

@hookimpl
def fuzzydsl_imputers():
    return {"quantile": Quantile}
"""


@pytest.fixture
def table_path(run_cli, oil_table, mask_cells):
    frame = mask_cells(oil_table).astype({"stages": "Int64"})
    frame.insert(0, "sample_id", [f"{index:04}" if index % 9 else None for index in range(160)])
    frame = frame.assign(notes=["leaky seal", "leaky seal", *[None] * 158], sulfur=None)
    frame.to_csv("lab.csv", index=False, float_format="%.3f")
    return "lab.csv"


def read_cells(path, delimiter=","):
    return list(csv.reader(Path(path).read_text("utf-8").splitlines(), delimiter=delimiter))


def test_known_cells_are_preserved_and_fills_are_valid(run_cli, table_path):
    code, out, err = run_cli("impute", table_path, "-o", "out.csv")
    assert code == 0
    for before, after in zip(read_cells(table_path), read_cells("out.csv"), strict=True):
        assert [new if old else "" for old, new in zip(before, after, strict=True)] == before
    filled = pd.read_csv("out.csv")
    assert filled.columns[filled.isna().any()].tolist() == ["sample_id", "notes", "sulfur"]
    assert filled.stages.dtype == int
    assert filled.viscosity.min() > 0
    assert set(filled.kind) == {"heavy", "light oil"}
    for message in "`sample_id` is an identifier", "`notes` is free text", "`sulfur` has no values":
        assert message in err
    summary_lines = {line.split("  ")[0]: line for line in out.splitlines()}
    assert "good" in summary_lines["density"]
    assert "no better than a guess" in summary_lines["noise"]


def test_decimal_commas_are_preserved(run_cli):
    Path("t.csv").write_text("a;b;c\n1,5;2,50;x\n2,5;NA;x\n3,5;6,50;\n4,5;8,25;x\n;;x\n")
    code, _, err = run_cli("impute", "t.csv", "-o", "out.csv")
    rows = read_cells("out.csv", ";")
    assert code == 0
    assert 2.5 <= float(rows[2][1].replace(",", ".")) <= 8.25
    assert "." not in rows[2][1]
    assert rows[3] == ["3,5", "6,50", "x"]
    assert rows[5] == ["", "", "x"]
    assert "row 6 had no known inputs, and stayed unfilled" in err


def test_default_output_is_stdout_with_summary_on_stderr(run_cli, table_path):
    _, out, err = run_cli("impute", table_path, *FAST_OPTIONS)
    run_cli("impute", table_path, *FAST_OPTIONS, "-o", "out.csv")
    assert out == Path("out.csv").read_text("utf-8")
    assert "Filled" in err


def test_cells_file_lists_each_fill_with_interval(run_cli, table_path):
    run_cli(
        "impute", table_path, *FAST_OPTIONS, "-o", "out.csv", "--cells", "cells.csv", "--only", "kind,density"
    )
    cells, before, after = map(pd.read_csv, ("cells.csv", table_path, "out.csv"))
    assert len(cells) == before[["kind", "density"]].isna().sum().sum()
    assert after.viscosity.equals(before.viscosity)
    for row, column, value, low, high in cells.itertuples(index=False):
        fill = after.loc[row - 2, column]  # The header is row 1.
        assert pd.isna(before.loc[row - 2, column])
        assert (value == fill and pd.isna(low)) if column == "kind" else low <= float(value) == fill <= high


def test_saved_rule_file_reproduces_fill(run_cli, table_path):
    row = pd.read_csv(table_path).density.isna().idxmax()
    run_cli(
        "impute",
        table_path,
        *FAST_OPTIONS,
        "-o",
        "out.csv",
        "--explain",
        f"{row + 2}:density",
        "--save",
        "cell.fuzzy",
    )
    known = pd.read_csv(table_path).loc[row].dropna().to_dict()
    assert fuzzydsl.load("cell.fuzzy").evaluate(known)["density"] == pd.read_csv("out.csv").density[row]
    _, out, _ = run_cli("impute", table_path, *FAST_OPTIONS, "--explain", f"{row + 2}:density")
    assert out.startswith(f"`density` in row {row + 2} is ")
    assert len(out.splitlines()) <= 15


def test_json_includes_cells_without_output_file(run_cli, table_path):
    result = json.loads(run_cli("impute", table_path, *FAST_OPTIONS, "--json").out)
    assert result["filled"] == len(result["cells"]) == sum(column["filled"] for column in result["columns"])
    assert "empty-column" in {message["code"] for message in result["notices"]}


def test_simulation_prints_column_errors_and_mean_baseline(run_cli, table_path):
    _, out, _ = run_cli("impute", table_path, *FAST_OPTIONS, "--simulate", "--ignore", "noise")
    assert out.splitlines()[0].split() == ["column", "hidden", "error", "with", "mean", "ratio"]
    assert "overall" in out
    assert "noise" not in out
    result = json.loads(
        run_cli("impute", table_path, *FAST_OPTIONS, "--simulate", "--hide", "0.5", "--json").out
    )
    assert result["cells"] == pytest.approx(160 * 6 * 0.8 * 0.5, rel=0.15)


@pytest.mark.parametrize("name", ["singleton_plus", "singleton_comma"])
def test_published_configurations_run(run_cli, examples_directory, name):
    config = examples_directory / f"impute/{name}.yaml"
    settings = ("--set", "optimiser.generations=2", "--set", "method.terms={body_mass_g: 3}")
    cell_options = ("--only", "sex", "--explain", "10:sex", "--ignore", "species,island,year,bill_length_mm")
    code, out, _ = run_cli(
        "impute", examples_directory / "penguins.csv", "--config", config, *settings, *cell_options, "--json"
    )
    system = fuzzydsl.parse(json.loads(out)["rules"])
    assert code == 0
    assert {v.name: len(v.terms) for v in system.inputs} == {
        "bill_depth_mm": 6,
        "flipper_length_mm": 6,
        "body_mass_g": 3,
    }
    assert f"optimiser.survival={name.split('_')[1]}" in system.about["settings"]


def test_oversized_grid_is_reduced_with_diagnostic(run_cli, table_path):
    settings = ("--set", "optimiser.generations=1", "--set", "method.terms=20", "--only", "density")
    code, _, err = run_cli("impute", table_path, "--method", "singleton", *settings, "-o", "out.csv")
    assert code == 0
    assert "only the most informative" in err
    assert "also trained on rows with missing values" in err
    assert pd.read_csv("out.csv").density.notna().all()


def test_plugin_imputer_gets_errors_and_intervals(run_cli, table_path):
    Path("quantile.py").write_text(PLUGIN_SOURCE)
    options = (
        "--plugin",
        "quantile.py",
        "--method",
        "quantile",
        "--set",
        "method.share=1",
        "--only",
        "density",
    )
    result = json.loads(run_cli("impute", table_path, *options, "--json").out)
    assert {cell_options["value"] for cell_options in result["cells"]} == {
        pd.read_csv(table_path).density.max()
    }
    assert result["columns"][0]["verdict"] == "no better than a guess"
    assert result["cells"][0]["low"] < result["cells"][0]["value"]
    code, _, err = run_cli(
        "impute",
        table_path,
        *options,
        "--explain",
        f"{result['cells'][0]['row']}:density",
        "--save",
        "a.fuzzy",
    )
    assert (code, "has no rules to show" in err) == (1, True)


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["--only", "densty"], 1, "did you mean `density`"),
        (["--only", "density", "--ignore", "density"], 1, "both filled and ignored"),
        (["--method", "cluster"], 1, "did you mean `clusters`"),
        (["--level", "90"], 1, "`level` cannot be `90"),
        (["--explain", "999:density"], 1, "no row 999"),
        (["--explain", "2:notes", "-o", "out.csv"], 1, "was not filled"),
        (["--explain", "density"], 2, "a row and a column"),
        (["--save", "a.fuzzy"], 2, "needs --explain"),
        (["--hide", "0.1"], 2, "goes with --simulate"),
        (["--simulate", "-o", "out.csv"], 2, "cannot go with -o"),
        (["--cells", "lab.csv"], 2, "would write over the table"),
    ],
)
def test_invalid_arguments_report_error_and_write_no_file(run_cli, table_path, arguments, code, message):
    outcome = run_cli("impute", table_path, *FAST_OPTIONS, *arguments)
    assert outcome.code == code
    assert message in outcome.err
    assert [path.name for path in Path().iterdir()] == [table_path]


def test_real_incomplete_tables_are_filled_with_defaults(run_cli, reference_data_directory):
    passed_through = {"Comments", "name"}
    for path in sorted((reference_data_directory / "data/gappy").glob("*.csv")):
        assert run_cli("impute", path, "-o", "out.csv").code == 0
        filled = pd.read_csv("out.csv")
        assert set(filled.columns[filled.isna().any()]) <= passed_through


def test_heavy_tailed_column_reports_log_ratio(run_cli):
    rng = np.random.default_rng(0)
    density = rng.normal(size=200)
    viscosity = np.where(np.arange(200) < 20, np.nan, np.exp(3 * density + rng.normal(0, 0.9, 200)))
    np.savetxt("oil.csv", np.c_[density, viscosity], "%.5g", ",", header="density,viscosity", comments="")
    out = run_cli("impute", "oil.csv", *FAST_OPTIONS, "-o", "filled.csv").out
    *_, scale, ratio = next(line for line in out.splitlines() if "good on a log scale" in line).split()
    assert (scale, float(ratio)) == ("log", pytest.approx(0.9 / np.hypot(3, 0.9), abs=0.1))
