"""The structure of the code, as docs/architecture.md describes it."""

import ast
from collections import defaultdict
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path

import fuzzydsl
import fuzzydsl_builtin
from fuzzydsl import plugin_api
from fuzzydsl.plugins.registry import get_default_registry

#: A module may import from its own package and from earlier lines, but not from the rest of its own line.
LAYERS = """
    serialisation
    arrays defaults display garbage_collection serialisation
    diagnostics
    files names
    plugins tables
    model
    engine language
    evaluation formats
    analysis
    system
    loading
    config
    learning
    laws library
    reporting
    workbench
    cli
    __init__ __main__ plugin_api
"""
LAYER_INDICES = {name: index for index, line in enumerate(LAYERS.splitlines()) for name in line.split()}


@cache
def parse_modules(package):
    """Return the syntax tree of each module of `package`, by its dotted name."""
    directory = Path(package.__file__).parent
    return {
        ".".join(path.relative_to(directory.parent).with_suffix("").parts): ast.parse(path.read_text("utf-8"))
        for path in sorted(directory.rglob("*.py"))
    }


def iter_imported_names(tree):
    """Yield the dotted name of everything that `tree` imports, lazily or not."""
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def list_imports(package):
    """Return (importing module, imported name) for each import in `package`."""
    return [
        (module, name)
        for module, tree in parse_modules(package).items()
        for name in iter_imported_names(tree)
    ]


def test_imports_point_down_the_layers():
    violations = []
    for module, name in list_imports(fuzzydsl):
        own_layer, (package, layer, *_) = module.split(".")[1], f"{name}.".split(".")
        is_upward = layer != own_layer and LAYER_INDICES.get(layer, 99) >= LAYER_INDICES[own_layer]
        if package == "fuzzydsl_builtin" or (package == "fuzzydsl" and is_upward):
            violations.append((module, name))
    assert violations == []


def test_modules_have_no_import_cycle():
    modules = parse_modules(fuzzydsl) | parse_modules(fuzzydsl_builtin)
    dependencies = defaultdict(set)
    for module, name in list_imports(fuzzydsl) + list_imports(fuzzydsl_builtin):
        parent = name.rpartition(".")[0]
        candidates = (name, f"{name}.__init__", parent, f"{parent}.__init__")
        dependencies[module].update([candidate for candidate in candidates if candidate in modules][:1])
    assert set(TopologicalSorter(dependencies).static_order()) <= set(modules)


def test_only_the_engine_imports_its_submodules():
    submodules = {
        module.split(".")[2] for module in parse_modules(fuzzydsl) if module.startswith("fuzzydsl.engine.")
    }
    assert [
        (module, name)
        for module, name in list_imports(fuzzydsl)
        if name.startswith("fuzzydsl.engine.")
        and name.split(".")[2] in submodules
        and not module.startswith("fuzzydsl.engine.")
    ] == []


def test_built_in_plugins_import_only_the_public_api():
    public_names = {
        "fuzzydsl",
        "fuzzydsl.plugin_api",
        *(f"fuzzydsl.{name}" for name in fuzzydsl.__all__),
        *(f"fuzzydsl.plugin_api.{name}" for name in plugin_api.__all__),
    }
    assert [
        (module, name)
        for module, name in list_imports(fuzzydsl_builtin)
        if name.split(".")[0] == "fuzzydsl" and name not in public_names
    ] == []


def test_imports_are_at_module_level():
    assert [
        (module, node.lineno)
        for module, tree in (parse_modules(fuzzydsl) | parse_modules(fuzzydsl_builtin)).items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Import | ast.ImportFrom) and node not in tree.body
    ] == []


def test_core_names_no_built_in_operator():
    kinds = (
        "membership",
        "tnorm",
        "snorm",
        "hedge",
        "defuzzifier",
        "criterion",
        "optimiser",
        "method",
        "imputer",
    )
    # These are also ordinary words: a result's key, a variable's name, adverbs in the names of terms.
    ordinary_words = {"rmse", "sum", "very", "somewhat", "extremely"}
    operator_names = {name for kind in kinds for name in get_default_registry()[kind]} - ordinary_words
    assert [
        (module, node.value)
        for module, tree in parse_modules(fuzzydsl).items()
        if module != "fuzzydsl.defaults"
        for node in ast.walk(tree)
        if isinstance(node, ast.Constant) and node.value in operator_names
    ] == []
