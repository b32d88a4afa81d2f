"""A failure in a command's environment must lose no file and print no traceback."""

import gc
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from fuzzydsl.tables import delimited

pytestmark = pytest.mark.usefixtures("write_tips_table")

COMMANDS = [
    "eval tipper.fuzzy tips.csv",
    "tune tipper.fuzzy tips.csv",
    "adapt tipper.fuzzy tips.csv",
    "fit tips.csv --target tip",
    "impute tips.csv",
    "forecast tips.csv --target tip",
    "study study.yaml",
]


def read_directory(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def run_in_subprocess(setup_code, command, directory, **options):
    script = f"{setup_code}\nfrom fuzzydsl.cli.main import main\nmain()"
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "cwd": directory} | options
    options["env"] = options.get("env", os.environ) | {"FUZZYDSL_EXECUTION_MODE": "adaptive"}
    return subprocess.run([sys.executable, "-B", "-c", script, *command.split()], **options)


@pytest.fixture(autouse=True)
def write_yaml_inputs(tmp_path):
    (tmp_path / "study.yaml").write_text("{command: tune, rules: tipper.fuzzy, table: tips.csv}")
    (tmp_path / "settings.yaml").write_text("seed: 1")


@pytest.mark.parametrize(
    "command",
    [
        "eval tipper.fuzzy service=1 food=1 -o tipper.fuzzy",
        "tune tipper.fuzzy tips.csv -o ./tips.csv",
        "adapt tipper.fuzzy tips.csv -o tips.csv",
        "fit tips.csv --target tip -o tips.csv",
        "fit tips.csv --target tip --rules tipper.fuzzy -o tipper.fuzzy",
        "forecast tips.csv --target tip -o tips.csv",
        "impute tips.csv -o new.csv --cells new.csv",
        "study study.yaml -o tips.csv",
        "study study.yaml -o study.yaml",
        "convert tipper.fuzzy tipper.fuzzy --to fll",
        *(f"{command} --config settings.yaml -o settings.yaml" for command in COMMANDS),
    ],
)
def test_output_cannot_overwrite_input_of_another_kind(run_cli, tmp_path, command):
    before = read_directory(tmp_path)
    code, _, err = run_cli(*command.split())
    assert (code, read_directory(tmp_path)) == (2, before)
    assert "would write over" in err


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize(
    ("out", "reason"), [("absent/out", "no directory `absent`"), (".", "is a directory")]
)
def test_unwritable_output_is_reported_before_table_is_read(run_cli, command, out, reason):
    os.remove("tips.csv")
    code, _, err = run_cli(*command.split(), "-o", out)
    assert code == 1
    assert reason in err


def test_unsupported_output_format_is_reported_before_work_starts(run_cli):
    Path("lagged.fuzzy").write_text("INPUT food OUTPUT tip ALWAYS tip = 2 * lag(food, 1)")
    code, _, err = run_cli("tune", "lagged.fuzzy", "tips.csv", "-o", "out.fis")
    assert code == 1
    assert "generation" not in err
    assert "not written as .xls" in run_cli("impute", "absent.csv", "-o", "out.xls").err


@pytest.mark.filterwarnings("ignore::ResourceWarning")  # XlsxWriter leaves a temporary file open.
@pytest.mark.parametrize("out", ["tips.csv", "old.xlsx", "old.parquet"])
def test_full_disk_preserves_existing_file(run_cli, tmp_path, out):
    resource = pytest.importorskip("resource")
    assert run_cli("eval", "tipper.fuzzy", "tips.csv", "-o", out).code == 0
    before, limits = read_directory(tmp_path), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        code, _, err = run_cli("eval", "tipper.fuzzy", "tips.csv", "-o", out)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        gc.collect()
    assert (code, read_directory(tmp_path)) == (1, before)
    assert "cannot write the file" in err


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="it needs a device that is always full")
def test_full_stdout_device_is_error(tmp_path):
    with open("/dev/full", "w") as full_device:
        process = run_in_subprocess("", "eval tipper.fuzzy service=1 food=1", tmp_path, stdout=full_device)
    assert process.returncode == 1
    assert process.stderr.startswith(b"error[unwritable-file]")


def test_sigterm_during_write_preserves_existing_file(tmp_path):
    before = read_directory(tmp_path)
    kill_on_fsync = f"import os; os.fsync = lambda _: os.kill(os.getpid(), {signal.SIGTERM:d})"
    assert (
        run_in_subprocess(kill_on_fsync, "convert tipper.fuzzy tips.csv --to fll", tmp_path).returncode != 0
    )
    assert before.items() < read_directory(tmp_path).items()


def test_json_output_is_valid_on_ascii_console(tmp_path):
    (tmp_path / "a.fuzzy").write_text("INPUT x OUTPUT вес ALWAYS вес = x", encoding="utf-8")
    process = run_in_subprocess(
        "", "eval a.fuzzy x=2 --json", tmp_path, env=os.environ | {"PYTHONIOENCODING": "ascii"}
    )
    assert json.loads(process.stdout) == {"вес": 2}


def test_memory_error_is_reported(run_cli, monkeypatch):
    monkeypatch.setattr("fuzzydsl.evaluation.DataEvaluator.evaluate_table", lambda *_: np.empty(2**58))
    code, _, err = run_cli("eval", "tipper.fuzzy", "tips.csv")
    assert code == 1
    assert "not enough memory" in err


def test_json_output_is_streamed(run_cli, monkeypatch):
    all_rows = json.loads(run_cli("eval", "tipper.fuzzy", "tips.csv", "--json").out)
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 400)
    assert json.loads(run_cli("eval", "tipper.fuzzy", "tips.csv", "--json").out) == all_rows
    assert (len(all_rows), all_rows[7]) == (30, {"tip": None})
    with open("tips.csv", "a") as file:
        file.write("1,lost,1\n")
    code, out, _ = run_cli("eval", "tipper.fuzzy", "tips.csv", "--json")
    assert code == 1
    # The reader buffers the last blocks to detect a footer.
    printed_rows = json.loads(out + "]")
    assert printed_rows
    assert printed_rows == all_rows[: len(printed_rows)]
