"""The renderers of a `System`, which belong to a higher layer. `fuzzydsl/__init__.py` registers them."""

from collections.abc import Callable
from typing import Any, Literal

#: "plot" takes a system and the arguments of `System.plot`. "html" takes a system and returns its HTML.
SYSTEM_RENDERERS: dict[Literal["plot", "html"], Callable[..., Any]] = {}
