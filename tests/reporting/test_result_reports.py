"""The report that `--report` writes matches the JSON output of its command."""

import csv
import json

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import fuzzydsl
from fuzzydsl.learning.study.study import StudyResult, VariantSummary
from fuzzydsl.learning.study.trials import TrialResult
from fuzzydsl.reporting.partial_dependence import compute_partial_dependences
from fuzzydsl.reporting.plots.learning import plot_predictions
from fuzzydsl.tables import as_table

TARGET_NAME = "<script>$y$"


@pytest.fixture
def run_with_report(run_cli, tmp_path, parse_report):
    """Return a function that runs a command on a table with a target near 3 x, giving (JSON, report)."""
    rng = np.random.default_rng(0)
    rows = [
        [1981 + i, x, round(3 * x + rng.normal(0, 0.3), 2)] for i, x in enumerate(rng.integers(1, 20, 30))
    ]

    def run_command(*arguments, missing_rows=()):
        with open(tmp_path / "rows.csv", "w", newline="") as file:
            cells = ([*row[:2], "" if i in missing_rows else row[2]] for i, row in enumerate(rows))
            csv.writer(file).writerows([["year", "x", TARGET_NAME], *cells])
        exit_code, stdout, stderr = run_cli(*arguments, "--json", "--jobs", 1, "--report", "page.html")
        assert exit_code == 0, stderr
        page = parse_report((tmp_path / "page.html").read_text(encoding="utf-8"))
        assert "script" not in page.tags
        return json.loads(stdout), page

    return run_command


def test_tune_report_shows_errors_convergence_and_changed_terms(run_with_report, tmp_path):
    (tmp_path / "start.fuzzy").write_text(f"""
        INPUT x [0, 20] TERMS low, high
        OUTPUT "{TARGET_NAME}" small = singleton(10) large = singleton(40)
        IF x IS low THEN "{TARGET_NAME}" IS small
        IF x IS high THEN "{TARGET_NAME}" IS large
    """)
    payload, page = run_with_report(
        "tune", "start.fuzzy", "rows.csv", "-o", "t.fuzzy", "--set", "optimiser.generations=8"
    )
    reported_values = [float(cell) for cell in page.find_row(TARGET_NAME)[3:5]]
    assert reported_values == pytest.approx(
        [payload[stage][TARGET_NAME]["training"] for stage in ("before", "after")], rel=1e-3
    )
    convergence, predictions, *_ = page.image_texts.values()
    assert {"training", "held out", f"kept: generation {payload['generation']}"} <= set(convergence)
    assert {"before", "after", f"actual {TARGET_NAME}"} <= set(predictions)
    assert [TARGET_NAME, "large", "singleton(40)"] in [row[:3] for row in page.rows]


def test_fit_report_shows_accuracy_partial_dependence_and_criterion(run_with_report):
    payload, page = run_with_report(
        "fit", "rows.csv", "--target", TARGET_NAME, "--method", "gmdh", "--folds", 2
    )
    [target] = payload["targets"]
    assert float(page.find_row("rules")[1]) == pytest.approx(target["error"], rel=1e-3)
    assert {"x", TARGET_NAME} <= set(page.image_texts["The effect of x"])
    assert "mean criterion by factors" in page.image_texts


def test_impute_report_shows_interval_of_each_imputed_value(run_with_report):
    payload, page = run_with_report("impute", "rows.csv", missing_rows=(4, 9))
    assert [cell["row"] for cell in payload["cells"]] == [6, 11]
    for cell in payload["cells"]:
        assert page.find_row(str(cell["row"]))[3] == "{value:g} | {low:g} to {high:g}".format(**cell)
    assert {"28 known", "2 filled"} <= set(page.image_texts[f"Known and filled values of {TARGET_NAME}"])


def test_impute_report_omits_ignored_columns(run_with_report):
    _, page = run_with_report("impute", "rows.csv", "--ignore", "year", missing_rows=(4,))
    assert page.find_row("row") == ["row", "x", TARGET_NAME]


def test_simulation_report_shows_error_per_column(run_with_report):
    payload, page = run_with_report("impute", "rows.csv", "--simulate", "--only", TARGET_NAME)
    assert float(page.find_row(TARGET_NAME)[2]) == pytest.approx(payload["columns"][0]["error"], rel=1e-3)


def test_forecast_report_shows_values_intervals_and_backtest(run_with_report):
    payload, page = run_with_report(
        "forecast", "rows.csv", "--target", TARGET_NAME, "--time", "year", "--backtest", 1
    )
    [step] = payload["forecast"]
    reported_values = [float(cell) for cell in page.find_row("2011")[1:]]
    assert reported_values == pytest.approx([step["value"], step["lower"], step["upper"]], abs=1e-2)
    assert {"2011", TARGET_NAME, "90% interval"} <= set(page.image_texts["The history and the forecast"])
    assert float(page.find_row("1")[2]) == pytest.approx(payload["rmse"], rel=1e-3)


def test_study_report_ranks_variants(run_with_report, tmp_path):
    plan = {"command": "impute", "table": "rows.csv", "repeats": 1, "vary": {"impute.hide": [0.1, 0.5]}}
    (tmp_path / "study.yaml").write_text(json.dumps(plan))
    payload, page = run_with_report("study", "study.yaml")
    ranked = [summary["variant"] for summary in sorted(payload, key=lambda summary: summary["error"])]
    assert [row[0] for row in page.rows[1:]] == ranked


@pytest.mark.parametrize(
    ("second_errors", "comparison"), [([1.1, 5.2, 9.15], "more than"), ([3, 3, 10], "within")]
)
def test_study_significance_uses_paired_differences(parse_report, second_errors, comparison):
    runs = {"a": [1, 5, 9], "b": second_errors}
    summaries = [
        VariantSummary(name, np.mean(errors), np.std(errors), 10.0, 1.0, 3) for name, errors in runs.items()
    ]
    trials = [[TrialResult(error, 10.0, 1.0) for error in errors] for errors in runs.values()]
    assert (
        f"next is {comparison} what"
        in parse_report(fuzzydsl.report(StudyResult("fit", "rmse", summaries, trials, 0))).text
    )


@pytest.mark.parametrize("command", ["tune", "adapt", "fit", "impute", "study", "forecast"])
@pytest.mark.parametrize(
    ("report_path", "message"), [("rows.csv", "must end in .html"), ("no/a.html", "no directory")]
)
def test_invalid_report_path_is_rejected_before_running(run_cli, command, report_path, message):
    exit_code, _, stderr = run_cli(command, "--report", report_path)
    assert exit_code == 2
    assert message in stderr


def test_partial_dependence_averages_over_other_columns():
    system = fuzzydsl.parse("INPUT a INPUT b LET before = lag(a, 1) OUTPUT y ALWAYS y = before * b^2")
    table = as_table({"a": [1.0, 2.0, 4.0, 100.0], "b": [1.0, 2.0, 3.0, 4.0]})
    lag_dependence, b_dependence = compute_partial_dependences(system.structure, table, "y", ["before", "b"])
    assert lag_dependence.x[[0, -1]].tolist() == [1, 4]
    assert_allclose(lag_dependence.means[0], lag_dependence.x * (1 + 4 + 9 + 16) / 4)
    assert_allclose(b_dependence.means[0], b_dependence.x**2 * (1 + 2 + 4) / 3)


def test_confusion_matrix_counts_actual_and_predicted_labels():
    [output] = fuzzydsl.parse("OUTPUT y ONE OF no, yes").outputs
    ax = plot_predictions(
        Figure().add_subplot(), output, np.array([0, 0, 0, 1.0]), np.array([0, 1, 1, np.nan])
    )
    assert {text.get_position(): text.get_text() for text in ax.texts} == {(0, 0): "1", (0, 1): "2"}
