"""Conversion of results to strict JSON values."""

import math
from collections.abc import Mapping
from typing import Any


def to_json_value(value: Any) -> Any:
    """Return a copy of `value` that `json.dumps(..., allow_nan=False)` accepts.

    Arrays and tuples become lists, mappings and named tuples become dicts, and non-finite floats become None.
    """
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if hasattr(value, "tolist"):
        return to_json_value(value.tolist())
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, Mapping):
        return to_json_object(value)
    return list(map(to_json_value, value)) if isinstance(value, list | tuple) else value


def to_json_object(mapping: Mapping[Any, Any]) -> dict[str, Any]:
    """Return `mapping` with string keys, and with `to_json_value` applied to its values."""
    return {str(key): to_json_value(value) for key, value in mapping.items()}
