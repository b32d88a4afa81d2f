"""Array type aliases, and the conversion of masked arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]


def unmask_array(values: Any) -> Any:
    """Return a masked array as a plain one with NaN at its masked elements, and other `values` unchanged."""
    if not isinstance(values, np.ndarray) or not hasattr(values, "mask"):
        return values
    if not np.ma.is_masked(values):
        return np.ma.getdata(values)
    elements = np.ma.getdata(values).astype(float if values.dtype.kind in "fiu" else object)
    elements[np.ma.getmaskarray(values)] = np.nan
    return elements
