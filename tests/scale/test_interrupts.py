import json
import os
import signal
import subprocess
import sys
import time
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest

import fuzzydsl
from fuzzydsl.cli import fit as command
from fuzzydsl.learning.fit.results import FitInterrupted
from fuzzydsl.plugins.registry import get_default_registry

#: For each method, a progress stage and the number of its events after which a checkpoint exists.
STAGES = {
    "auto": ("adding rules", 1),
    "compact": ("adding rules", 3),
    "self_organising": ("growing rules", 3),
    "anfis": ("step", 2),
    "gmdh": ("models of 3", 1),
    "singleton": ("generation", 10),
}


def make_interrupting_callback(stage, event_count=1):
    events = []

    def progress(event):
        events.extend([event] * (stage in event.stage))
        assert len(events) <= event_count, "the fit continued after the interrupt"
        if len(events) == event_count:
            raise KeyboardInterrupt

    return progress


def test_stages_cover_every_method():
    assert set(STAGES) == set(get_default_registry()["method"])


@pytest.mark.parametrize("method", STAGES)
def test_interrupted_method_returns_predictive_model(method, table):
    with pytest.raises(FitInterrupted) as raised:
        fuzzydsl.fit(table, "y", {"method": method}, progress=make_interrupting_callback(*STAGES[method]))
    text = str(raised.value.result.system)
    assert "best rules so far" in text
    predicted = fuzzydsl.parse(text).evaluate(table)["y"]
    assert np.std(predicted - table["y"]) < 0.7 * np.std(table["y"])


def test_interrupted_validation_returns_finished_model(table):
    with pytest.raises(FitInterrupted) as raised:
        fuzzydsl.fit(table, "y", progress=make_interrupting_callback("fold 2"))
    result = raised.value.result
    assert result.system.rules == fuzzydsl.fit(table, "y", {"fit": {"folds": 0}}).system.rules
    assert result.targets["y"].validation is None
    assert "the rules are finished" in result.notices[-1].message


def test_labels_after_interrupt_still_get_rules(table):
    table["y"] = np.array(["low", "mid", "top"])[(3 * table["b"]).astype(int)]
    with pytest.raises(FitInterrupted) as raised:
        fuzzydsl.fit(table, "y", progress=make_interrupting_callback("label `mid`"))
    assert np.mean(raised.value.result.system.evaluate(table)["y"] == table["y"]) > 0.6


@pytest.mark.parametrize(("stage", "is_saved"), [("Learning", False), ("Validating", True)])
def test_command_saves_model_only_if_checkpoint_exists(stage, is_saved, run_cli, table_file, monkeypatch):
    def interrupt_at_stage(event):
        if stage in event.stage:
            raise KeyboardInterrupt

    monkeypatch.setattr(command, "display_progress", lambda title: nullcontext(interrupt_at_stage))
    (out := Path("model.fuzzy")).write_text("an earlier model")
    code, _, err = run_cli("fit", table_file, "--target", "y", "-o", out)
    assert code == 130
    assert "[interrupted]" in err
    assert ("OUTPUT y" in out.read_text(), out.read_text() == "an earlier model") == (is_saved, not is_saved)


#: While the file `hold` exists, the first run blocks the main process, and the fourth blocks the worker.
PLUGIN = """
import time
from pathlib import Path
import numpy as np
from fuzzydsl import hookimpl

def slow(actual, predicted, *, run: int = 0):
    if run in (0, 3) and Path("hold").exists():
        Path(f"reached{run}").touch()
        time.sleep(120)
    return float(np.mean(abs(actual - predicted) ** (1 + run)))

@hookimpl
def fuzzydsl_criteria():
    return {"slow": slow}
"""
STUDY = """
{command: tune, rules: line.fuzzy, table: table.csv, repeats: 1, vary: {criterion.run: [0, 1, 2, 3, 4]},
 config: {criterion: {name: slow}, optimiser: {generations: 2, offspring: 20}}}
"""


@pytest.mark.skipif(not hasattr(os, "killpg"), reason="needs process groups")
def test_parallel_study_resumes_after_sigint(run_cli, table_file):
    rules = "INPUT b [0, 1] OUTPUT y [-2, 3] ALWAYS y = 0 + 2 * b"
    for name, text in {"slow.py": PLUGIN, "study.yaml": STUDY, "line.fuzzy": rules, "hold": ""}.items():
        Path(name).write_text(text)
    arguments = ["study", "study.yaml", "--plugin", "slow.py", "--json"]
    command_line = [sys.executable, "-m", "fuzzydsl", *arguments, "--jobs", "2"]
    with subprocess.Popen(command_line, stderr=subprocess.PIPE, text=True, start_new_session=True) as process:
        deadline = time.monotonic() + 60
        while (
            process.poll() is None and time.monotonic() < deadline and len(list(Path().glob("reached*"))) < 2
        ):
            time.sleep(0.02)
        os.killpg(process.pid, signal.SIGINT)
        _, err = process.communicate(timeout=30)  # Returns only after all workers exit.
    assert process.returncode == 130
    assert "the finished runs are kept" in err
    assert "Traceback" not in err
    Path("hold").unlink()
    resumed, restarted = run_cli(*arguments), run_cli(*arguments)
    assert "2 runs came from" in resumed.err
    assert [row["error"] for row in json.loads(resumed.out)] == [
        row["error"] for row in json.loads(restarted.out)
    ]


def test_changed_hints_invalidate_journal(table, tmp_path):
    hints, journal = tmp_path / "hints.fuzzy", tmp_path / "journal"
    plan = {
        "command": "fit",
        "target": "y",
        "rules": str(hints),
        "repeats": 1,
        "config": {"fit": {"folds": 2}},
    }

    def count_resumed_runs(term):
        hints.write_text(f"IF b IS {term} THEN y IS high")
        return fuzzydsl.study(plan, table, journal=journal).resumed

    assert [count_resumed_runs("high"), count_resumed_runs("high"), count_resumed_runs("low")] == [0, 1, 0]
