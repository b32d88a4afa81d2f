"""The functions of formulas."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fuzzydsl import hookimpl, operator


def pi() -> float:
    """The number π."""
    return np.pi


@operator(folds=True)
def select_minimum(a: Any, b: Any) -> Any:
    """The least of two or more values."""
    return np.minimum(a, b)


@operator(folds=True)
def select_maximum(a: Any, b: Any) -> Any:
    """The greatest of two or more values."""
    return np.maximum(a, b)


@hookimpl
def fuzzydsl_functions() -> dict[str, Callable[..., Any]]:
    return {
        "pi": pi,
        "min": select_minimum,
        "max": select_maximum,
        "abs": np.abs,
        "sign": np.sign,
        "floor": np.floor,
        "ceil": np.ceil,
        "round": np.rint,
        "fmod": np.fmod,
        "sqrt": np.sqrt,
        "exp": np.exp,
        "log": np.log,
        "log10": np.log10,
        "log1p": np.log1p,
        "sin": np.sin,
        "cos": np.cos,
        "tan": np.tan,
        "asin": np.arcsin,
        "acos": np.arccos,
        "atan": np.arctan,
        "atan2": np.arctan2,
        "sinh": np.sinh,
        "cosh": np.cosh,
        "tanh": np.tanh,
        "asinh": np.arcsinh,
        "acosh": np.arccosh,
        "atanh": np.arctanh,
    }
