"""Conversion between users' values and the engine's floats: a label is its index, a missing value NaN."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fuzzydsl.arrays import Array, Mask, unmask_array
from fuzzydsl.diagnostics import make_error
from fuzzydsl.model.variables import Variable
from fuzzydsl.names import NameIndex, format_label


def encode_scalar(variable: Variable, value: Any) -> float:
    """Return the float that encodes one `value` of `variable`."""
    if isinstance(value, np.ndarray) and _is_missing(value := unmask_array(value)[()]):
        return np.nan
    if variable.labels:
        return float(encode_labels(variable, np.array([value], dtype=object))[0][0])
    return float(encode_numbers(variable, np.asarray(value)))


def encode_numbers(variable: Variable, values: NDArray[Any]) -> NDArray[Any]:
    """Return the `values` of `variable` as a numeric array.

    An array of any numeric dtype is returned unchanged. Other values must parse as numbers or be missing.
    """
    if values.dtype.kind in "fiub":
        return values
    numbers = np.empty(values.shape)
    for row, value in enumerate(values.flat):
        try:
            numbers.flat[row] = np.nan if _is_missing(value) else float(value)
        except TypeError, ValueError:
            location = f"column `{variable.name}`, row {row}" if values.ndim else None
            message = f"`{variable.name}` must be a number, not `{value}`"
            raise make_error(
                "not-a-number", message, help="use a number or a missing value", location=location
            ) from None
    return numbers


def encode_labels(variable: Variable, values: NDArray[Any]) -> tuple[Array, Mask]:
    """Return the index of each of `values` in the labels of `variable`, and the mask of unknown labels.

    Missing values and unknown labels get NaN.
    """
    name_index, code_by_label = (
        NameIndex(variable.labels),
        {label: float(i) for i, label in enumerate(variable.labels)},
    )
    code_by_number = {
        number: i for label, i in code_by_label.items() if (number := _parse_number(label)) is not None
    }

    def encode_label(value: Any) -> float:
        if _is_missing(value):
            return np.nan
        text = format_label(value)
        label_match = name_index.find(text)
        return (
            code_by_number.get(_parse_number(text), -1.0)  # type: ignore[arg-type]
            if label_match is None
            else code_by_label[label_match]
        )

    flat_values = values.ravel().tolist()
    codes = {value: encode_label(value) for value in set(flat_values)}
    encoded = np.fromiter(map(codes.__getitem__, flat_values), float, len(flat_values)).reshape(values.shape)
    return np.where(encoded < 0, np.nan, encoded), encoded < 0


def decode_labels(variable: Variable, values: Any) -> Any:
    """Return the labels of `variable` at the indices `values`, with None for NaN.

    The values of a numeric variable are returned unchanged.
    """
    if not variable.labels:
        return values
    return np.array([*variable.labels, None], dtype=object)[np.nan_to_num(values, nan=-1).astype(int)]


def _parse_number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None


def _is_missing(value: Any) -> bool:
    if isinstance(value, str):
        return not value.strip()
    # Comparing pandas' NA with itself gives NA, which is not a bool.
    return value is None or not isinstance(is_equal := value == value, bool | np.bool_) or not is_equal
