import csv
from pathlib import Path

import numpy as np
import pytest

import fuzzydsl
from fuzzydsl.config import LayeredSettings
from fuzzydsl.config.settings import validate_settings
from fuzzydsl.learning.study.plan import StudyPlan, expand_variants

STUDY = """
command: tune
rules: line.fuzzy
table: line.csv
repeats: 2
config: {jobs: 1, optimiser: {offspring: 20}}
vary:
  optimiser.generations: [1, 30]
  criterion: [rmse, mae]
"""


@pytest.fixture
def plan(tmp_path):
    directory = tmp_path / "work"
    directory.mkdir()
    (directory / "line.fuzzy").write_text("INPUT x [0, 1] OUTPUT y [0, 4] ALWAYS y = 0 + 1 * x")
    (directory / "line.csv").write_text("x,y\n" + "".join(f"{x},{2 + x}\n" for x in np.linspace(0, 1, 50)))
    (directory / "study.yaml").write_text(STUDY)
    return directory / "study.yaml"


def test_command_writes_error_deviation_and_time(run_cli, plan):
    assert run_cli("study", plan, "-o", "out.csv").code == 0
    rows = list(csv.DictReader(Path("out.csv").read_text().splitlines()))
    assert [row["variant"] for row in rows] == [
        f"optimiser.generations = {generations}, criterion = {name}"
        for generations in (1, 30)
        for name in ("rmse", "mae")
    ]
    assert [float(row["baseline"]) for row in rows] == pytest.approx([2] * 4)  # Every row is 2 too low.
    assert float(rows[2]["error"]) < float(rows[0]["error"]) / 3
    assert min(float(row[column]) for row in rows for column in ("spread", "seconds")) > 0
    assert not list(Path().glob("*.unfinished"))


def test_errors_are_independent_of_jobs(plan):
    serial, parallel = (
        fuzzydsl.study(plan, adjust=lambda layers, jobs=jobs: layers.with_value("jobs", jobs))
        for jobs in (1, 2)
    )
    assert [summary[:4] for summary in parallel.summaries] == [summary[:4] for summary in serial.summaries]


def test_interrupted_study_resumes_unless_table_changed(plan, tmp_path):
    def interrupt(event):
        if event.stage == "run 3/8":
            raise KeyboardInterrupt

    journal, stages = tmp_path / "journal", []
    with pytest.raises(KeyboardInterrupt):
        fuzzydsl.study(plan, journal=journal, progress=interrupt)
    journal.write_text(journal.read_text() + '\n["cut sho')
    resumed = fuzzydsl.study(plan, journal=journal, progress=lambda event: stages.append(event.stage))
    assert (resumed.resumed, stages) == (3, [f"run {number}/8" for number in range(4, 9)])
    assert [s.error for s in resumed.summaries] == [s.error for s in fuzzydsl.study(plan).summaries]
    table = plan.with_name("line.csv")
    table.write_text(table.read_text() + "0.5,9\n")
    assert fuzzydsl.study(plan, journal=journal).resumed == 0


@pytest.mark.parametrize(("command", "extra"), [("impute", {}), ("fit", {"target": "y"})])
def test_fit_and_impute_use_mean_as_baseline(command, extra):
    x = np.random.default_rng(0).normal(size=(3, 90))
    table = {"x": x[0], "y": x[0] + 0.1 * x[1], "z": x[0] - 0.1 * x[2]}
    [summary] = fuzzydsl.study(
        {"command": command, "repeats": 1, "config": {"jobs": 1}, **extra}, table
    ).summaries
    assert summary.error < 0.3 < 0.8 < summary.baseline


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (("rmse, mae", "rmse, mea"), r"(?s)study.yaml:9:21.*did you mean `mae`"),
        (("optimiser.generations", "optimiser.generation"), "did you mean `generations`"),
        (("repeats: 2", "repeats: 99999"), "the limit is 100,000"),
        (("rules: line.fuzzy", ""), "this study needs `rules`"),
    ],
)
def test_invalid_plan_is_rejected_before_first_run(plan, change, message):
    plan.write_text(STUDY.replace(*change))
    with pytest.raises(fuzzydsl.FuzzyDSLError, match=message):
        fuzzydsl.study(plan, progress=lambda *_: pytest.fail("it ran"))


def test_example_studies_are_valid(examples_directory):
    for path in sorted(examples_directory.glob("studies/*.yaml")):
        file = LayeredSettings.read(path)
        assert (
            len(
                expand_variants(
                    validate_settings(StudyPlan, file, "a study"), file, file.get_section("config"), None
                )
            )
            > 1
        )
