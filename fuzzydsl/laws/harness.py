"""Run the callable under test as the core would."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

import numpy as np

from fuzzydsl.diagnostics import FuzzyDSLError
from fuzzydsl.laws.assertions import BrokenLaw, call_without_mutation, require_law
from fuzzydsl.plugins.kinds import KINDS, hookimpl
from fuzzydsl.plugins.registry import Registry

OPERATOR_NAME = "under_test"


def make_registry(kind: str, function: Callable[..., Any]) -> Registry:
    """Return the installed plugins, and `function` as the operator `OPERATOR_NAME` of `kind`."""
    return Registry([SimpleNamespace(**{KINDS[kind].hook: hookimpl(lambda: {OPERATOR_NAME: function})})])


def call_with_seed(function: Callable[..., Any], *arguments: Any) -> Any:
    """Return `function(*arguments, rng)`, after checking that equal seeds give equal results."""
    first, second = (call_without_mutation(function, *arguments, np.random.default_rng(1)) for _ in range(2))
    require_law("it must draw all randomness from `rng`", np.array_equal(first, second, equal_nan=True))
    return first


@contextmanager
def require_no_error(law: str) -> Iterator[None]:
    """Report a `FuzzyDSLError` in the block as a violation of `law`."""
    try:
        yield
    except FuzzyDSLError as error:
        raise BrokenLaw(f"{law}, but:\n{error}") from error
