"""Assertions that report a violated law with a counterexample."""

from collections.abc import Callable
from typing import Any

import numpy as np

TOLERANCE = 1e-9


class BrokenLaw(AssertionError):
    """A violation of a law that operators of one kind must satisfy."""


def require_law(law: str, condition: Any, **inputs: Any) -> None:
    """Raise `BrokenLaw` for `law` unless all of `condition` is true.

    `inputs` are broadcast against `condition`, and the message shows them at the first failure.
    """
    failed_indices = np.flatnonzero(~np.asarray(condition, dtype=bool))
    if len(failed_indices):
        assignments = (
            f"{name} = {np.broadcast_to(values, np.shape(condition)).flat[failed_indices[0]]:.17g}"
            for name, values in inputs.items()
        )
        raise BrokenLaw(f"{law}, but it fails at {', '.join(assignments)}" if inputs else law)


def is_close(a: Any, b: Any, tolerance: float = TOLERANCE) -> Any:
    """Compare `a` and `b` elementwise, with `tolerance` as the relative and absolute tolerance."""
    return np.isclose(a, b, rtol=tolerance, atol=tolerance)


def call_without_mutation(function: Callable[..., Any], *arguments: Any) -> Any:
    """Return `function(*arguments)`, after checking that it does not modify its array arguments."""
    copies = [argument.copy() if isinstance(argument, np.ndarray) else argument for argument in arguments]
    with np.errstate(all="ignore"):
        result = function(*copies)
    is_unchanged = (
        np.array_equal(a, b) for a, b in zip(arguments, copies, strict=True) if isinstance(a, np.ndarray)
    )
    require_law("it must not change its arguments", all(is_unchanged))
    return result
