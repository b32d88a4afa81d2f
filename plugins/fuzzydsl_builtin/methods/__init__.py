"""The methods of `fit`: `method(problem, rng, *, settings) -> MethodResult`.

Each function declares its settings, and imports its implementation only when it is called.
"""

from collections.abc import Callable
from typing import Any

from fuzzydsl import hookimpl
from fuzzydsl_builtin.methods.anfis import plugin as anfis_plugin
from fuzzydsl_builtin.methods.auto import plugin as auto_plugin
from fuzzydsl_builtin.methods.compact import plugin as compact_plugin
from fuzzydsl_builtin.methods.gmdh import plugin as gmdh_plugin
from fuzzydsl_builtin.methods.self_organising import plugin as self_organising_plugin
from fuzzydsl_builtin.methods.singleton import plugin as singleton_plugin


@hookimpl
def fuzzydsl_methods() -> dict[str, Callable[..., Any]]:
    # Qualified names, since importing a subpackage would rebind a function of the same name here.
    return {
        "auto": auto_plugin.auto,
        "compact": compact_plugin.compact,
        "self_organising": self_organising_plugin.self_organising,
        "gmdh": gmdh_plugin.gmdh,
        "anfis": anfis_plugin.anfis,
        "singleton": singleton_plugin.singleton,
    }
