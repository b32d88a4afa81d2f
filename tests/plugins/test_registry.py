"""Plugin discovery, and evaluation with plugin operators."""

import json
import pickle
import tomllib
import traceback

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import fuzzydsl
from fuzzydsl.plugins import discovery, registry
from fuzzydsl.plugins.kinds import KINDS
from fuzzydsl.plugins.plugin_files import PluginFile

PLUGIN_SOURCE = """
import numpy as np
from fuzzydsl import hookimpl

def clipped_sum(a, b):
    return np.clip(a + b - 1.0, 0, 1)

def tent(x, centre, width):
    return np.where(np.abs(x - centre) < width, 1.0 - np.abs(x - centre) / width, 0.0)

def shifted_centroid(x, degree, *, shift=0.0):
    return np.sum(x * degree) / np.sum(degree) + shift

@hookimpl
def fuzzydsl_tnorms():
    return {"clipped_sum": clipped_sum}

@hookimpl
def fuzzydsl_memberships():
    return {"tent": tent}

@hookimpl
def fuzzydsl_defuzzifiers():
    return {"shifted_centroid": shifted_centroid}
"""
RULES = """USE tnorm = {tnorm}, defuzzifier = {defuzzifier}
INPUT x [0, 2] a = {0} b = {1}
OUTPUT y [-2, 4] a = {0} b = {1}
IF x IS a AND x IS a THEN y IS a
IF x IS b THEN y IS b"""
TENTS = ("tent(0.3, 1.9)", "tent(2, 1.5)")
BUILT_IN_RULES = RULES.format(
    "triangle(-1.6, 0.3, 2.2)", "triangle(0.5, 2, 3.5)", tnorm="lukasiewicz", defuzzifier="centroid"
)
ROWS = {"x": np.linspace(0, 2, 21)}


def make_plugin(**hooks):
    """Return a plugin object with `hooks`, such as tnorms={"name": function}."""
    methods = {
        f"fuzzydsl_{kind}": fuzzydsl.hookimpl(lambda self, *, parts=parts: parts)
        for kind, parts in hooks.items()
    }
    return type("CustomPlugin", (), methods)()


@pytest.fixture(scope="module")
def plugin_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("plugin") / "mine.py"
    path.write_text(PLUGIN_SOURCE)
    return path


@pytest.mark.parametrize(
    ("defuzzifier", "shift", "tolerance"), [("centroid", 0, 1e-10), ("shifted_centroid(shift = 1)", 1, 1e-5)]
)
def test_plugins_without_facts_match_built_in_results(
    execution_mode, plugin_path, caplog, defuzzifier, shift, tolerance
):
    system = fuzzydsl.parse(
        RULES.format(*TENTS, tnorm="clipped_sum", defuzzifier=defuzzifier),
        registry=fuzzydsl.Registry([plugin_path]),
    )
    assert_allclose(
        system.evaluate(ROWS)["y"] - shift, fuzzydsl.parse(BUILT_IN_RULES).evaluate(ROWS)["y"], atol=tolerance
    )
    assert "cannot be compiled" not in caplog.text


def test_pickled_system_includes_plugin_source(tmp_path):
    (tmp_path / "gone.py").write_text(PLUGIN_SOURCE + "# Another file.")
    system = fuzzydsl.parse(
        RULES.format(*TENTS, tnorm="clipped_sum", defuzzifier="centroid"),
        registry=fuzzydsl.Registry([tmp_path / "gone.py"]),
    )
    (tmp_path / "gone.py").unlink()
    assert pickle.loads(pickle.dumps(system)).evaluate({"x": 1}) == system.evaluate({"x": 1})


def test_terms_without_facts_are_tuned_without_losing_coverage(plugin_path):
    system = fuzzydsl.parse(
        RULES.format(*TENTS, tnorm="minimum", defuzzifier="centroid"),
        registry=fuzzydsl.Registry([plugin_path]),
    )
    result = fuzzydsl.tune(
        system, ROWS | {"y": 3 * ROWS["x"] - 2}, {"optimiser": {"generations": 12, "offspring": 12}}
    )
    assert result.after["y"].training < 0.8 * result.before["y"].training
    assert np.isfinite(result.system.evaluate({"x": np.linspace(0, 2, 500)})["y"]).all()


def test_uncompilable_operator_falls_back_to_numpy(caplog):
    custom_registry = fuzzydsl.Registry(
        [make_plugin(memberships={"ogive": lambda x, centre: stats.norm.cdf(x - centre)})]
    )
    system = fuzzydsl.parse(
        "USE defuzzifier = weighted_sum INPUT x a = ogive(1) OUTPUT y IF x IS a THEN y = 1",
        registry=custom_registry,
    )
    x = np.linspace(-3, 3, 200_000)
    assert_allclose(system.evaluate({"x": x})["y"], stats.norm.cdf(x - 1))
    assert system.as_function()(1) == 0.5
    assert caplog.text.count("cannot be compiled, so it runs through NumPy") == 1


def test_operator_exception_is_propagated(execution_mode):
    def require_non_negative(x):
        if np.any(x < 0):
            raise ValueError("no negatives")
        return x

    system = fuzzydsl.parse(
        "INPUT x OUTPUT y ALWAYS y = require_non_negative(x)",
        registry=fuzzydsl.Registry([make_plugin(functions={"require_non_negative": require_non_negative})]),
    )
    with pytest.raises(
        fuzzydsl.FuzzyDSLError, match="`require_non_negative` failed: ValueError: no negatives"
    ):
        system.evaluate({"x": [1, -1]})


def test_duplicate_operator_error_names_both_plugins():
    with pytest.raises(
        fuzzydsl.FuzzyDSLError, match="both `fuzzydsl` and `CustomPlugin` supply the tnorm `product`"
    ):
        fuzzydsl.Registry([make_plugin(tnorms={"product": np.multiply})])


def test_misspelt_hook_is_reported():
    with pytest.raises(fuzzydsl.FuzzyDSLError, match="did you mean `fuzzydsl_tnorms`"):
        fuzzydsl.Registry([make_plugin(tnorm={})])


def test_plugin_import_error_is_located(run_cli, tmp_path):
    (tmp_path / "bad.py").write_text("import numpy\nimport no_such_module\n")
    code, out, err = run_cli("plugins", "--plugin", "bad.py")
    assert (code, out) == (1, "")
    assert "No module named 'no_such_module'\n --> bad.py:2:1" in err


def test_plugin_traceback_shows_source_without_the_file(tmp_path):
    # A worker has only the text. The unique path keeps `linecache` from returning a cached source.
    file = PluginFile(str(tmp_path / "absent.py"), "def fail():\n    raise KeyError(17)\n")
    module = file.load().hooks
    assert module.__spec__.loader is module.__loader__
    assert module.__file__ == file.path
    with pytest.raises(KeyError) as error_info:
        module.fail()
    assert traceback.extract_tb(error_info.tb)[-1].line == "raise KeyError(17)"


def write_distribution(directory, name, entry, module):
    metadata_directory = directory / f"{name.replace('-', '_')}-1.dist-info"
    metadata_directory.mkdir()
    (metadata_directory / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n")
    (metadata_directory / "entry_points.txt").write_text(f"[fuzzydsl]\n{entry} = {module}\n")


def test_entry_points_are_discovered_and_import_failure_is_reported(
    tmp_path, monkeypatch, examples_directory
):
    example = examples_directory.parent / "plugins/fuzzydsl-example"
    project = tomllib.loads((example / "pyproject.toml").read_text())["project"]
    [(entry, module)] = project["entry-points"]["fuzzydsl"].items()
    write_distribution(tmp_path, project["name"], entry, module)
    write_distribution(tmp_path, "duplicate", entry, "duplicate_hooks")
    (tmp_path / "duplicate_hooks.py").write_text(PLUGIN_SOURCE)
    monkeypatch.syspath_prepend(example)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(registry, "_get_installed_plugins", discovery.load_installed_plugins)
    tnorms = fuzzydsl.Registry()["tnorm"]
    assert (tnorms["sugeno_weber"].origin, tnorms["clipped_sum"].origin) == ("fuzzydsl-example", "duplicate")
    write_distribution(tmp_path, "broken", "broken", "no_such_module")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(
        fuzzydsl.FuzzyDSLError, match="plugin `broken` of the package `broken` could not be imported"
    ):
        fuzzydsl.Registry()


def test_plugins_command_lists_parameters_and_origins(run_cli, plugin_path):
    operators_by_key = {
        (entry_data["kind"], entry_data["name"]): entry_data
        for entry_data in json.loads(run_cli("plugins", "--json", "--plugin", plugin_path).out)
    }
    assert (
        operators_by_key["membership", "tent"]["parameters"],
        operators_by_key["membership", "tent"]["origin"],
    ) == (
        ["centre", "width"],
        str(plugin_path),
    )
    assert ["tnorm", "hamacher", "fuzzydsl", "gamma", "=", "0.0"] in map(
        str.split, run_cli("plugins", "tnorms").out.splitlines()
    )


def test_kinds_are_derived_from_specifications():
    assert KINDS["external_criterion"] == (
        "fuzzydsl_external_criteria",
        ("actual", "from_a", "from_b", "in_a"),
    )
    assert KINDS["tnorm"] == ("fuzzydsl_tnorms", ("a", "b"))
    assert KINDS["function"].operands == KINDS["format"].operands == ()


def test_hook_with_arguments_is_rejected():
    class Plugin:
        @fuzzydsl.hookimpl
        def fuzzydsl_tnorms(self, config):
            return {}

    with pytest.raises(
        fuzzydsl.FuzzyDSLError, match=r"does not match its specification.*config"
    ) as error_info:
        fuzzydsl.Registry([Plugin()])
    assert error_info.value.diagnostics[0].location == "Plugin"


def test_optional_unknown_hook_is_ignored():
    class Plugin:
        @fuzzydsl.hookimpl(optionalhook=True)
        def fuzzydsl_future_kind(self):
            return {}

    assert fuzzydsl.Registry([Plugin()])["tnorm"].keys() == fuzzydsl.Registry()["tnorm"].keys()
