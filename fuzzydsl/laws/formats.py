"""The laws of rule file formats."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fuzzydsl.diagnostics import FuzzyDSLError
from fuzzydsl.formats.exporting import export_rule_base
from fuzzydsl.laws.assertions import BrokenLaw, is_close, require_law
from fuzzydsl.laws.harness import OPERATOR_NAME, make_registry, require_no_error
from fuzzydsl.loading import parse, parse_without_warnings
from fuzzydsl.plugins.registry import Registry
from fuzzydsl.system import System

_RULES = """
INPUT a [0, 10] TERMS low, high
INPUT b [0, 10] TERMS low, high
OUTPUT y [0, 100] TERMS small, medium, large
IF a IS low THEN y IS small
IF a IS high AND b IS low THEN y IS medium
IF a IS high AND b IS high THEN y IS large
"""
#: Constructs that a writer can drop unnoticed. Each must survive a round trip, or be reported.
_VARIANTS = {
    "a rule weight": _RULES + "IF b IS low THEN y IS large WITH 0.5",
    "a t-norm": _RULES + "USE tnorm = product",
    "a hedge parameter": _RULES + "IF b IS power(1.5) low THEN y IS large",
    "a negation": _RULES + "USE negation = sugeno(2) IF b IS NOT high THEN y IS large",
}


def check_format(format_class: Callable[[], Any], *samples: str | bytes) -> None:
    """Check the `read` and `write` of `format_class`, whichever it has. `samples` are valid file contents.

    Writing is deterministic. A written rule base reads back with the same outputs, unless `write` refused or
    warned. Each sample loads, and truncated input raises nothing but a `FuzzyDSLError`.
    """
    registry = make_registry("format", format_class)
    can_read, can_write = hasattr(format_class, "read"), hasattr(format_class, "write")
    require_law("it must have `read` or `write`", can_read or can_write)
    require_law("a format without `write` needs a sample to read", can_write or bool(samples))
    contents = list(samples)
    if can_write:
        system = parse(_RULES, registry=registry)
        with require_no_error("it must write a plain Mamdani rule base"):
            first, second = (export_rule_base(system.structure, OPERATOR_NAME)[0] for _ in range(2))
        require_law("`write` must give the same content each time", first == second)
        contents.append(first)
    if can_read and can_write:
        for construct, text in {"a plain Mamdani rule base": _RULES, **_VARIANTS}.items():
            _check_round_trip(parse(text, registry=registry), construct)
    for content in contents if can_read else ():
        with require_no_error("it must read valid content"):
            parse_without_warnings(content, registry, "<sample>", OPERATOR_NAME)
        for eighths in range(8):
            _check_truncated(content[: len(content) * eighths // 8], registry)


def _check_round_trip(system: System, construct: str) -> None:
    try:
        content, diagnostics = export_rule_base(system.structure, OPERATOR_NAME)
    except FuzzyDSLError:
        return
    if any(diagnostic.severity == "warning" for diagnostic in diagnostics):
        return
    a, b = np.random.default_rng(0).uniform(0, 10, (2, 20))
    with require_no_error("it must read what it writes"):
        restored_system = parse_without_warnings(content, system.registry, "<written>", OPERATOR_NAME)
        actual = restored_system.evaluate({"a": a, "b": b})["y"]
    expected = system.evaluate({"a": a, "b": b})["y"]
    require_law(
        f"{construct} must survive a round trip, or be reported", is_close(actual, expected, 1e-6), a=a, b=b
    )


def _check_truncated(content: str | bytes, registry: Registry) -> None:
    try:
        parse_without_warnings(content, registry, "<truncated>", OPERATOR_NAME)
    except FuzzyDSLError:
        pass
    except Exception as error:
        message = f"`read` must refuse truncated input through `report`, but it raised {error!r}"
        raise BrokenLaw(message) from error
