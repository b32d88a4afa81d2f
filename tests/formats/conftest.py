"""Sample files, and runners of the reference engines: `run(path, rows)` returns (row_count, output_count)."""

import shutil
import subprocess
import warnings
from pathlib import Path

import numpy as np
import pytest

import fuzzydsl


def _run(*command):
    process = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, timeout=120, check=False
    )
    assert process.stdout.strip(), process.stderr
    return process.stdout


def _parse_output_table(text):
    try:
        return np.array([[float(token) for token in line.split()] for line in text.strip().splitlines()])
    except ValueError:
        pytest.fail(text)


def run_fuzzylite(path, rows):
    np.savetxt(data_path := path.with_suffix(".fld"), rows, fmt="%.17g")
    options = ["-dheader", "false", "-dinputs", "false", "-decimals", 12]
    return _parse_output_table(_run("fuzzylite", "-i", path, "-of", "fld", "-d", data_path, *options))


def run_pyfuzzylite(path, rows):
    import fuzzylite

    engine = fuzzylite.FllImporter().from_file(path)
    outputs = []
    for row in rows:  # Its `min` and `max` do not take arrays.
        for variable, value in zip(engine.input_variables, row, strict=True):
            variable.value = value
        with warnings.catch_warnings(action="ignore"):
            engine.process()
        outputs.append([np.ravel(output.value)[0] for output in engine.output_variables])
    return np.array(outputs)


def run_octave(path, rows):
    np.savetxt(data_path := path.with_suffix(".txt"), rows, fmt="%.17g")
    script = (
        "warning('off', 'all'); pkg load fuzzy-logic-toolkit;"
        f"dlmwrite(stdout, evalfis(load('{data_path}'), readfis('{path}'), 2001), ' ')"
    )
    return _parse_output_table(_run("octave-cli", "--quiet", "--norc", "--no-history", "--eval", script))


@pytest.fixture(scope="session")
def fuzzylite():
    if not shutil.which("fuzzylite"):
        pytest.skip("the program fuzzylite is not installed")
    return run_fuzzylite


@pytest.fixture(scope="session")
def pyfuzzylite():
    pytest.importorskip("fuzzylite", reason="pyfuzzylite is not installed")
    return run_pyfuzzylite


@pytest.fixture(scope="session")
def octave():
    if not shutil.which("octave-cli") or "fuzzy-logic-toolkit" not in _run(
        "octave-cli", "--eval", "pkg list"
    ):
        pytest.skip("Octave's fuzzy-logic-toolkit is not installed")
    return run_octave


@pytest.fixture(scope="session")
def sample_texts():
    """Return the text of the system `kiln`, keyed by format."""
    return {
        path.suffix[1:]: path.read_text("utf-8") for path in (Path(__file__).parent / "samples").iterdir()
    }


@pytest.fixture(scope="session")
def evaluate_rows():
    """Return `evaluate(system, rows)`, which gives (row_count, output_count) and ignores warnings."""

    def evaluate(system, rows):
        columns = np.array(rows, dtype=float).reshape(len(rows), -1).T
        with warnings.catch_warnings(action="ignore", category=fuzzydsl.FuzzyDSLWarning):
            outputs = system.evaluate(
                {v.name: column for v, column in zip(system.inputs, columns, strict=True)}
            )
        return np.column_stack([outputs[output.name] for output in system.outputs])

    return evaluate


@pytest.fixture(scope="session")
def get_first_error():
    """Return `get_error(text, format)`, which gives the message and span text of the first error."""

    def get_error(text, format):
        with pytest.raises(fuzzydsl.FuzzyDSLError) as caught:
            fuzzydsl.parse(text, format=format)
        diagnostic = caught.value.diagnostics[0]
        assert diagnostic.help
        return diagnostic.message, diagnostic.span.text

    return get_error
