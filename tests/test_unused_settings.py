"""A setting takes effect, or a diagnostic names it."""

import os
import threading
from pathlib import Path

import joblib
import numpy as np
import pytest

import fuzzydsl
from fuzzydsl.engine.executor import resolve_worker_count
from fuzzydsl.learning.parallel import run_tasks

RULES = """
INPUT x [0, 10] TERMS low, high
OUTPUT y [0, 10] TERMS small, large
IF x IS low THEN y IS small
IF x IS high THEN y IS large
"""
TABLE = {"x": np.linspace(0, 10, 12), "y": np.linspace(3, 7, 12)}


@pytest.fixture
def workspace(run_cli):
    Path("a.fuzzy").write_text(RULES)
    Path("a.csv").write_text("x,y\n" + "".join(f"{x},{y}\n" for x, y in zip(*TABLE.values(), strict=True)))


@pytest.mark.usefixtures("workspace")
@pytest.mark.parametrize(
    ("command", "assignment"),
    [
        ("eval a.fuzzy x=1", "criterion=mae"),
        ("check a.fuzzy", "tune.holdout=0.5"),
        ("explain a.fuzzy x=1", "fit.folds=3"),
        ("fmt a.fuzzy", "operators.tnorm=product"),
        ("convert a.fuzzy a.fis", "method=anfis"),
        ("models list", "adapt.last=3"),
        ("tune a.fuzzy a.csv -o b.fuzzy", "method=anfis"),
        ("adapt a.fuzzy a.csv -o b.fuzzy", "tune.holdout=0.5"),
        ("fit a.csv --target y", "optimiser=cma_es"),
        ("fit a.csv --target y", "operators.defuzzifier=bisector"),
        ("fit a.csv --target y --method singleton --set method.criterion=rmse", "criterion=mae"),
        ("forecast a.csv --target y", "fit.folds=3"),
        ("forecast a.csv --target y --model a.fuzzy", "forecast.lags=2"),
        ("impute a.csv -o b.csv", "optimiser=cma_es"),
        ("impute a.csv -o b.csv", "impute.hide=0.3"),
    ],
)
def test_option_without_effect_is_refused(run_cli, command, assignment):
    code, _, err = run_cli(*command.split(), "--set", assignment)
    assert code == 1
    assert f"error[unused-setting]: `{assignment.partition('=')[0]}`" in err


@pytest.mark.usefixtures("workspace")
def test_file_shared_between_commands_gets_a_warning(run_cli):
    Path("a.yaml").write_text("seed: 1\ntune: {holdout: 0.5}\n")
    code, _, err = run_cli("eval", "a.fuzzy", "x=1", "--config", "a.yaml")
    assert code == 0
    assert "warning[unused-setting]: `tune.holdout`" in err


@pytest.mark.parametrize(("other_output", "expected_code"), [("", 1), ("OUTPUT z ALWAYS z = 1", 0)])
def test_operator_overridden_by_for_is_named(run_cli, other_output, expected_code):
    Path("a.fuzzy").write_text(f"{RULES}USE defuzzifier = centroid FOR y\n{other_output}")
    code, _, err = run_cli("eval", "a.fuzzy", "x=3", "--set", "operators.defuzzifier=largest_of_maxima")
    assert code == expected_code
    assert "[unused-setting]: `operators.defuzzifier` has no effect on `y`" in err


@pytest.mark.parametrize("varied", [{"optimiser.parents": [5, 9]}, {"table.decimal": [".", ","]}])
def test_study_refuses_to_vary_a_setting_that_no_variant_reads(varied):
    with pytest.raises(fuzzydsl.FuzzyDSLError, match="has no effect on any variant"):
        fuzzydsl.study({"command": "fit", "target": "y", "vary": varied}, TABLE)


def test_tune_reads_the_table_settings():
    table = {"x": [*TABLE["x"], 5.0], "y": [*TABLE["y"], -1.0]}
    config = {"table": {"gaps": ["-1"]}, "tune": {"holdout": 0}, "optimiser": {"generations": 1}}
    table = {name: [f"{value:g}" for value in values] for name, values in table.items()}
    assert fuzzydsl.tune(fuzzydsl.parse(RULES), table, config).training_rows == 12


@pytest.mark.parametrize(("jobs", "expected"), [(None, 8), (-1, 8), (-2, 7), (-20, 1), (3, 3)])
def test_negative_jobs_are_relative_to_core_count(monkeypatch, jobs, expected):
    monkeypatch.setattr(os, "process_cpu_count", lambda: 8)
    monkeypatch.delenv("NUMBA_NUM_THREADS", raising=False)
    assert resolve_worker_count(jobs) == expected


def test_estimator_without_n_jobs_uses_one_core_or_the_joblib_configuration():
    job_counts = []

    def record_jobs(problem, rng):
        job_counts.append(problem.jobs)
        raise InterruptedError

    class Plugin:
        @fuzzydsl.hookimpl
        def fuzzydsl_methods(self):
            return {"recorder": record_jobs}

    estimator = fuzzydsl.FuzzyRegressor(method="recorder", folds=0, registry=fuzzydsl.Registry([Plugin()]))
    for context in ({}, {"n_jobs": 3}):
        with joblib.parallel_config(**context), pytest.raises(InterruptedError):
            estimator.fit(TABLE["x"][:, None], TABLE["y"])
    assert job_counts == [1, 3]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_tasks_run_on_the_configured_joblib_backend(backend):
    def get_worker(item):
        return item, (os.getpid(), threading.get_ident())

    with joblib.parallel_config(backend=backend, n_jobs=2):
        items, workers = zip(*run_tasks(get_worker, range(4), None), strict=True)
    assert items == (0, 1, 2, 3)
    assert get_worker(0)[1] not in workers
