"""The disk cache of machine code. Each test starts new processes."""

import os
import subprocess
import sys

PLUGIN = """
import helper
from fuzzydsl import hookimpl

@hookimpl
def fuzzydsl_functions():
    return {"boost": lambda x: helper.boosted(x)}
"""
SCRIPT = """
import fuzzydsl
system = fuzzydsl.parse("INPUT x OUTPUT y ALWAYS y = boost(x)", registry=fuzzydsl.Registry(["plugin.py"]))
print(system.as_function()(1.0))
"""


def start_process(script, directory, **variables):
    environment = os.environ | {
        "PYTHONDONTWRITEBYTECODE": "1",
        "FUZZYDSL_EXECUTION_MODE": "adaptive",
        **variables,
    }
    return subprocess.Popen(
        [sys.executable, "-c", script], cwd=directory, env=environment, stdout=subprocess.PIPE, text=True
    )


def read_stdout(process):
    stdout, _ = process.communicate()
    assert process.returncode == 0
    return stdout.strip()


def write_plugin(directory, factor):
    (directory / "plugin.py").write_text(PLUGIN)
    (directory / "helper.py").write_text(f"FACTOR = {factor}\ndef boosted(x):\n    return FACTOR * x\n")


def test_processes_share_cold_cache_and_plugin_edit_invalidates_it(tmp_path):
    cache_directory = str(tmp_path / "cache")
    write_plugin(tmp_path, 2)
    assert list(
        map(read_stdout, [start_process(SCRIPT, tmp_path, NUMBA_CACHE_DIR=cache_directory) for _ in range(2)])
    ) == [
        "2.0",
        "2.0",
    ]
    assert list((tmp_path / "cache").rglob("*.nbc"))
    write_plugin(tmp_path, 3)  # Only a constant in an imported module changes.
    assert read_stdout(start_process(SCRIPT, tmp_path, NUMBA_CACHE_DIR=cache_directory)) == "3.0"


def test_read_only_installation_runs(tmp_path):
    # Root ignores file permissions, so an audit hook denies each write.
    audit_hook = """
import os, sys
def deny_writes(event, arguments):
    if event == "os.mkdir" or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)):
        raise PermissionError("read-only")
sys.addaudithook(deny_writes)
"""
    write_plugin(tmp_path, 5)
    assert read_stdout(start_process(audit_hook + SCRIPT, tmp_path)) == "5.0"


def test_single_row_cli_skips_slow_imports(examples_directory):
    script = """
import sys
from fuzzydsl.cli.main import run_cli
run_cli(["eval", "tipper.fuzzy", "service=5", "food=5"])
print(sorted({"numba", "scipy", "sklearn", "polars", "matplotlib", "rich", "yaml"} & sys.modules.keys()))
"""
    assert read_stdout(start_process(script, examples_directory)) == "tip = 15\n[]"
