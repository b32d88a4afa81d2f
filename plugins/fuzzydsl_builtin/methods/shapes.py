"""Initialisation, differentiation and unscaling of terms, for any unimodal membership function.

Terms are stored as (terms, parameters) arrays, on a factor scaled to the interval 0 to 1. Widths and
exponents are stored as logarithms, which keeps them positive.
"""

from functools import lru_cache
from itertools import cycle, islice, product

import numpy as np

from fuzzydsl.plugin_api import Array, Operator, OperatorCall, make_error, round_significant, rounded

#: The value that replaces the logarithm of a degree of zero.
MIN_LOG_DEGREE = -700.0
#: The prior standard deviations of a position, and of the logarithm of a width or exponent.
POSITION_PRIOR_STD, LOG_SIZE_PRIOR_STD = 0.1, 0.3
FINITE_DIFFERENCE_STEP = 1e-6
SUPPORTED_ROLES: tuple[str, ...] = ("position", "width", "exponent")
#: Roles are inferred only for operators with at most this many parameters.
MAX_INFERRED_PARAMETERS = 6


@lru_cache
def infer_parameter_roles(operator: Operator) -> tuple[str, ...]:
    """Return the declared roles of `operator`, or else any that make it invariant to a change of units."""
    parameter_count = len(operator.parameters)
    if operator.facts.roles or operator.is_variadic or parameter_count > MAX_INFERRED_PARAMETERS:
        return operator.facts.roles or ()
    x, values, offset, scale = np.linspace(-3, 7, 98), 0.6 + 0.7 * np.arange(parameter_count), 0.37, 1.7
    converted = {"position": offset + scale * values, "width": scale * values, "exponent": values}
    with np.errstate(all="ignore"):
        degrees = operator.call(x, *values)
        for roles in product(SUPPORTED_ROLES, repeat=parameter_count):
            rescaled_degrees = operator.call(
                offset + scale * x, *(converted[role][index] for index, role in enumerate(roles))
            )
            if np.allclose(rescaled_degrees, degrees):
                return roles
    return ()


class MembershipFamily:
    """The terms of one unimodal membership function `operator`."""

    def __init__(self, operator: Operator) -> None:
        self.operator = operator
        roles = np.array(
            [*islice(cycle(infer_parameter_roles(operator) or ["unknown"]), len(operator.parameters))]
        )
        self._position_mask, self._width_mask = roles == "position", roles == "width"
        self.prior_stds: Array = np.where(self._position_mask, POSITION_PRIOR_STD, LOG_SIZE_PRIOR_STD)
        is_supported = not operator.is_variadic and set(roles) <= set(SUPPORTED_ROLES)
        self._unit_parameters = self._find_unit_term() if is_supported and self._position_mask.any() else None
        if self._unit_parameters is None:
            message = f"`anfis` needs a unimodal shape, and `{operator.name}` is not known to be one"
            help_text = "use one such as `bell`, `gaussian` or `triangle`; a plugin's shape may need `roles`"
            raise make_error("bad-setting", message, help=help_text, location="setting `method.shape`")

    def initialise_terms(self, centres: Array, spacings: Array) -> Array:
        """Return terms at `centres` whose degree is 0.5 at half of `spacings` from the centre."""
        assert self._unit_parameters is not None
        positions = centres[:, None] + spacings[:, None] * self._unit_parameters
        return np.where(
            self._position_mask,
            positions,
            self._unit_parameters + self._width_mask * np.log(spacings)[:, None],
        )

    def compute_centres(self, parameters: Array) -> Array:
        """Return the mean position of each term in `parameters`."""
        centres: Array = parameters[:, self._position_mask].mean(axis=1)
        return centres

    def sort_positions(self, parameters: Array) -> Array:
        """Return a copy of `parameters` with each term's positions in ascending order."""
        parameters = parameters.copy()
        parameters[:, self._position_mask] = np.sort(parameters[:, self._position_mask], axis=1)
        return parameters

    def compute_log_degrees(self, x: Array, parameters: Array) -> Array:
        """Return the (terms, rows) log degrees under `parameters`. `x` is (terms, rows) or (1, rows)."""
        arguments = np.where(self._position_mask, parameters, np.exp(np.minimum(parameters, 50))).T[
            :, :, None
        ]
        with np.errstate(all="ignore"):
            if self.operator.facts.logarithm:
                return np.asarray(self.operator.facts.logarithm(x, *arguments))
            return np.fmax(np.log(self.operator.call(x, *arguments)), MIN_LOG_DEGREE)

    def compute_log_jacobian(self, x: Array, parameters: Array, log_degrees: Array) -> Array:
        """Return the (terms, parameters, rows) derivatives of `log_degrees` at `x` by `parameters`."""
        perturbed = [
            self.compute_log_degrees(x, parameters + step)
            for step in FINITE_DIFFERENCE_STEP * np.eye(parameters.shape[1])
        ]
        jacobian = (np.stack(perturbed, axis=1) - log_degrees[:, None]) / FINITE_DIFFERENCE_STEP
        return np.where(log_degrees[:, None] == MIN_LOG_DEGREE, 0.0, jacobian)

    def round_term(self, parameters: Array, low: float, high: float) -> tuple[OperatorCall, Array]:
        """Return one term rounded on the range `low` to `high`, and the scaled `parameters` that equal it."""
        span = high - low
        width = np.exp(parameters[self._width_mask]).min() if self._width_mask.any() else np.ptp(parameters)
        values = [
            rounded(low + span * parameter, span * width / 500)
            if is_position
            else round_significant(np.exp(parameter) * (span if is_width else 1))
            for parameter, is_position, is_width in zip(
                parameters, self._position_mask, self._width_mask, strict=True
            )
        ]
        scaled = (np.array(values) - low * self._position_mask) / np.where(
            self._position_mask | self._width_mask, span, 1
        )
        return OperatorCall(name=self.operator.name, parameters=tuple(values)), np.log(
            scaled, out=scaled, where=~self._position_mask
        )

    def _find_unit_term(self) -> Array | None:
        """Return the term at 0 whose degree at ±0.5 is nearest 0.5, or None if the shape is not unimodal."""
        sizes = np.geomspace(1 / 8, 2, 65)[:, None]
        offsets = np.zeros(len(self._position_mask))
        if not self._width_mask.any():
            offsets[self._position_mask] = np.linspace(-1, 1, self._position_mask.sum())
        parameters = np.where(
            self._position_mask, sizes * offsets, np.log(np.where(self._width_mask, sizes, 2))
        )
        left, peak, right = np.exp(self.compute_log_degrees(np.array([[-0.5, 0, 0.5]]), parameters)).T
        best_index = int(np.abs(left - 0.5).argmin())
        is_unimodal = (
            peak[best_index] > 0.9 and max(abs(left[best_index] - 0.5), abs(right[best_index] - 0.5)) < 0.2
        )
        return parameters[best_index] if is_unimodal else None
