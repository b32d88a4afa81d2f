"""The derivative rule of each operator with respect to each of its operands and parameters."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from fuzzydsl.diagnostics import FuzzyDSLError
from fuzzydsl.engine.autodiff import reverse_pass
from fuzzydsl.engine.kernel_types import OperatorKernel
from fuzzydsl.engine.kernels import elementwise


class PartialDerivative(NamedTuple):
    """A derivative rule: an edge `kind` of `reverse_pass`, and the argument that it reads."""

    kind: int
    #: The argument that the kind reads, counting operands and then parameters.
    argument_index: int = 0


#: One for each operand and then each parameter. None where the derivative is zero.
PartialDerivatives = tuple[PartialDerivative | None, ...]

_IDENTITY, _SELECTED = PartialDerivative(reverse_pass.IDENTITY), PartialDerivative(reverse_pass.SELECTED)
_PRODUCT = (
    PartialDerivative(reverse_pass.TIMES_OPERAND, 1),
    PartialDerivative(reverse_pass.TIMES_OPERAND, 0),
)
_SELECTION = (_SELECTED, PartialDerivative(reverse_pass.OTHER_NOT_SELECTED, 0))

#: Finite differences would also work, but these operators are most of the IR, and sums suffer cancellation.
_CORE_DERIVATIVES: dict[Callable[..., Any], PartialDerivatives] = {
    elementwise.load_constant: (PartialDerivative(reverse_pass.PARAMETER_IDENTITY),),
    elementwise.add: (_IDENTITY, _IDENTITY),
    elementwise.multiply_if_fired: _PRODUCT,
    elementwise.scale: (
        PartialDerivative(reverse_pass.TIMES_PARAMETER, 1),
        PartialDerivative(reverse_pass.PARAMETER_TIMES_OPERAND, 0),
    ),
    elementwise.add_scaled: (
        _IDENTITY,
        PartialDerivative(reverse_pass.TIMES_PARAMETER, 2),
        PartialDerivative(reverse_pass.PARAMETER_TIMES_OPERAND, 1),
    ),
    elementwise.clamp: (_SELECTED, None, None),
    elementwise.select_if_known: (_SELECTED, None, None),
    elementwise.select_if_fired: (_SELECTED, None, None),
    elementwise.fill_missing: _SELECTION,
    elementwise.is_label: (None, None),
}

#: An operator that equals one of these reference functions has its derivatives.
_REFERENCE_DERIVATIVES: dict[Callable[..., Any], PartialDerivatives] = {
    np.multiply: _PRODUCT,
    np.minimum: _SELECTION,
    np.maximum: _SELECTION,
    lambda area, moment: moment / area: (
        PartialDerivative(reverse_pass.DENOMINATOR),
        PartialDerivative(reverse_pass.NUMERATOR, 0),
    ),
    lambda area, moment: moment: (None, _IDENTITY),
}

_PROBES = np.array([-7e4, -3.3, -0.4, 1e-9, *(np.arange(1, 30) * 0.618034 % 1), 1, 2.9, 5e5])


@cache
def find_partials(kernel: OperatorKernel) -> PartialDerivatives:
    """Return the derivative rules of `kernel`: analytic if they are known, or else finite differences."""
    derivatives = _CORE_DERIVATIVES.get(kernel.function) or _match_reference(kernel)
    return (
        derivatives
        or (PartialDerivative(reverse_pass.OPERAND_DIFFERENCE),) * kernel.operand_count
        + (PartialDerivative(reverse_pass.PARAMETER_DIFFERENCE),) * kernel.parameter_count
    )


def _match_reference(kernel: OperatorKernel) -> PartialDerivatives | None:
    if kernel.operand_count != 2 or kernel.parameter_count:
        return None
    a, b = (grid.ravel() for grid in np.meshgrid(_PROBES, _PROBES))
    try:
        with np.errstate(all="ignore"):
            results = kernel.evaluate(a.copy(), b.copy())
    except FuzzyDSLError:  # The operator rejects operands outside [0, 1].
        return None
    return next(
        (
            derivatives
            for reference, derivatives in _REFERENCE_DERIVATIVES.items()
            if np.array_equal(results, reference(a, b))
        ),
        None,
    )
