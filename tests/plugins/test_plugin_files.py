"""Plugin files that import sibling modules."""

import pickle
import shutil
import subprocess
import sys

import pytest

import fuzzydsl

RULES = "INPUT x OUTPUT y ALWAYS y = scale(x)"
HOOK = """
from fuzzydsl import hookimpl

@hookimpl
def fuzzydsl_functions():
    return {"scale": scale}
"""


def write_plugin(directory, source, **siblings):
    for name, text in {"main": source + HOOK, **siblings}.items():
        path = directory / f"{name}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return directory / "main.py"


def load_system(path):
    return fuzzydsl.parse(RULES, registry=fuzzydsl.Registry([path]))


@pytest.mark.parametrize(
    "source",
    [
        "from sibling import scale",
        "import sibling\nscale = sibling.scale",
        "from .sibling import scale",
        "from . import sibling\nscale = sibling.scale",
        "lazy import sibling\nscale = sibling.scale",
        "def scale(x):\n    import sibling\n    return sibling.scale(x)",
        "import nested.inner\nscale = nested.inner.scale",
        "from nested.inner import scale",
    ],
)
def test_import_forms_resolve_siblings(tmp_path, source):
    siblings = {
        "sibling": "from factors import FACTOR\ndef scale(x): return FACTOR * x",
        "factors": "FACTOR = 3",
        "nested/inner": "from sibling import scale",
    }
    assert load_system(write_plugin(tmp_path, source, **siblings)).evaluate({"x": 2}) == {"y": 6}
    assert "sibling" not in sys.modules


def test_siblings_with_one_name_are_isolated(tmp_path):
    source = "from factors import FACTOR\ndef scale(x): return FACTOR * x"
    for factor in (2, 5):
        path = write_plugin(tmp_path / str(factor), source, factors=f"FACTOR = {factor}")
        assert load_system(path).as_function()(1) == factor


def test_sibling_does_not_shadow_installed_module(tmp_path):
    path = write_plugin(tmp_path, "from numpy import negative as scale", numpy="raise RuntimeError")
    assert load_system(path).evaluate({"x": 2}) == {"y": -2}


def test_siblings_reach_a_process_without_the_files(tmp_path):
    path = write_plugin(
        tmp_path / "plugin", "from sibling import scale", sibling="def scale(x): return 4 * x"
    )
    payload = pickle.dumps(load_system(path))
    shutil.rmtree(path.parent)
    program = "import pickle, sys; print(pickle.load(sys.stdin.buffer).evaluate({'x': 2})['y'])"
    process = subprocess.run([sys.executable, "-c", program], input=payload, capture_output=True, check=True)
    assert float(process.stdout) == 8


@pytest.mark.parametrize("text", ["\n1 / 0", "\ndef broken(:"])
def test_error_in_sibling_is_located(tmp_path, text):
    with pytest.raises(fuzzydsl.FuzzyDSLError) as error_info:
        load_system(write_plugin(tmp_path, "from sibling import scale", sibling=text))
    span = error_info.value.diagnostics[0].span
    assert (span.source.name, span.line) == (str(tmp_path / "sibling.py"), 2)
