import os
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings

lazy from fuzzydsl.cli import main

# Test processes already fill the cores.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("NUMBA_NUM_THREADS", "1")
# Interpreted and compiled kernels may differ in the last bit, so timing must not select between them.
os.environ["FUZZYDSL_EXECUTION_MODE"] = "compiled"

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=50)
settings.load_profile("seeded")

ROOT = Path(__file__).parent.parent


class CommandResult(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture(scope="session")
def reference_data_directory():
    """Return the directory of reference data beside the checkout, or skip the test if it is absent."""
    directory = ROOT.parent / "shared"
    if not directory.is_dir():
        pytest.skip("the reference data is not beside this checkout")
    return directory


@pytest.fixture(scope="session")
def examples_directory():
    return ROOT / "examples"


@pytest.fixture
def run_cli(capfd, tmp_path, monkeypatch):
    """Run a command in this process, in an empty directory: `code, out, err = run_cli("eval", ...)`."""
    monkeypatch.chdir(tmp_path)

    def run_command(*arguments):
        code = main.run_cli([str(argument) for argument in arguments])
        return CommandResult(code, *capfd.readouterr())

    return run_command


@pytest.fixture(params=["interpreted", "compiled"])
def execution_mode(request, monkeypatch):
    """Run a test once in each of two execution modes, which applies to the systems that the test creates."""
    monkeypatch.setenv("FUZZYDSL_EXECUTION_MODE", request.param)
