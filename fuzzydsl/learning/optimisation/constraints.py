"""Constraints that preserve the linguistic meaning of a variable's terms during optimisation.

The initial terms satisfy every constraint, so the original rule base is always feasible:

- the positions within a term keep their order;
- adjacent terms keep the order of their peaks and of their support ends, so that neither contains the other;
- a term does not overlap its third neighbour, so that few rules fire at once;
- overlapping terms still overlap, and the ends of the range stay covered.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import cycle, pairwise
from typing import NamedTuple

import numpy as np

from fuzzydsl.model.parameters import ParameterAddress
from fuzzydsl.model.shapes import TermShape
from fuzzydsl.plugins.facts import ParameterRole

#: As fractions of the range: the minimum distance between positions, and their maximum distance outside it.
MIN_SEPARATION = 0.01
MAX_RANGE_EXCESS = 0.5
#: The fraction of their initial overlap that two terms keep, so that no input has only negligible degrees.
MIN_OVERLAP_FRACTION = 0.2


class ParameterInterval(NamedTuple):
    """The scaling and bounds of a parameter: `lower <= origin + scale * scaled_value <= upper`."""

    origin: float
    scale: float
    lower: float
    upper: float


class OrderConstraint(NamedTuple):
    """The constraint `first + min_distance <= second` between two parameters."""

    first: ParameterAddress
    second: ParameterAddress
    min_distance: float


class PositionParameter(NamedTuple):
    """A shape parameter that is a coordinate on the variable's axis."""

    value: float
    address: ParameterAddress


class TermLayout:
    """The roles of the parameters of `shape`, and its positions in ascending order.

    `shape` defines `term` of `variable`, whose range is `low` to `high`. Only the first `parameter_count`
    parameters, which the rule file states, have addresses.
    """

    def __init__(
        self, variable: str, term: str, shape: TermShape, parameter_count: int, low: float, high: float
    ) -> None:
        self.shape, self.low, self.high = shape, low, high
        self.addresses: list[ParameterAddress] = [
            ("shape", variable, term, index) for index in range(parameter_count)
        ]
        self.roles = [
            role
            for role, _ in zip(cycle(infer_parameter_roles(shape, low, high)), self.addresses, strict=False)
        ]
        annotated_parameters = zip(shape.parameters, self.addresses, self.roles, strict=False)
        self.positions = sorted(
            PositionParameter(value, address)
            for value, address, role in annotated_parameters
            if role == "position"
        )
        degrees = shape(np.array([position.value for position in self.positions]))
        self.peak = [
            p for p, degree in zip(self.positions, degrees, strict=True) if degree >= degrees.max() - 1e-9
        ]
        #: Whether the support ends at the first and at the last position.
        ends = [self.positions[0].value, self.positions[-1].value] if self.positions else [low, high]
        self.is_bounded = shape(np.array(ends) + np.array([-1e-9, 1e-9]) * (high - low)) == 0

    @property
    def centre(self) -> float:
        """The midpoint of the peak, clipped to the range."""
        return (max(self.peak[0].value, self.low) + min(self.peak[-1].value, self.high)) / 2

    def compute_intervals(self, leave_range: bool) -> Iterator[tuple[ParameterAddress, ParameterInterval]]:
        """Yield the interval of each parameter. With `leave_range`, positions may lie outside the range."""
        for address, role, value in zip(self.addresses, self.roles, self.shape.parameters, strict=False):
            if role == "position":
                yield (
                    address,
                    ParameterInterval(
                        self.low,
                        self.high - self.low,
                        *self._compute_position_bounds(address, value, leave_range),
                    ),
                )
            elif role == "degree":
                yield address, ParameterInterval(0, 1, *((0, 1) if 0 < value < 1 else (value, value)))
            else:
                factor = 2 if role == "exponent" else 5
                yield address, ParameterInterval(0, 2 * abs(value), *sorted([value / factor, value * factor]))

    def _compute_position_bounds(
        self, address: ParameterAddress, value: float, leave_range: bool
    ) -> tuple[float, float]:
        low, high, width = self.low, self.high, self.high - self.low
        if not low < value < high and sum(position.value == value for position in self.positions) > 1:
            return (
                (value, value) if leave_range else (min(max(value, low), high),) * 2
            )  # The coincident positions of a shoulder are fixed.
        lower, upper = (
            (min(value, low - MAX_RANGE_EXCESS * width), max(value, high + MAX_RANGE_EXCESS * width))
            if leave_range
            else (low, high)
        )
        if len(self.positions) == 1 and leave_range:
            return min(value, low - 0.1 * width), max(value, high + 0.1 * width)
        # Part of every term must stay within the range.
        if address == self.positions[0].address and len(self.positions) > 1:
            upper = min(upper, max(value, high - MIN_SEPARATION * width))
        if address == self.positions[-1].address and len(self.positions) > 1:
            lower = max(lower, min(value, low + MIN_SEPARATION * width))
        return lower, upper


def infer_parameter_roles(shape: TermShape, low: float, high: float) -> tuple[ParameterRole, ...]:
    """Return the parameter roles that `shape` declares, or else infer them on the range `low` to `high`.

    The positions are the largest subset of parameters whose common offset translates the shape.
    """
    if shape.operator.facts.roles:
        return shape.operator.facts.roles
    x, degrees = shape.sample_degrees(low, high)
    parameter_count, shift = len(shape.parameters), 0.137 * (high - low)
    for subset in (
        sorted(range(1, 2 ** min(parameter_count, 8)), key=int.bit_count, reverse=True)
        if np.ptp(degrees)
        else ()
    ):
        is_shifted = [bool(subset >> index & 1) for index in range(parameter_count)]
        shifted_shape = replace(
            shape, parameters=tuple(np.add(shape.parameters, np.multiply(is_shifted, shift)))
        )
        if (
            np.mean(np.abs(shifted_shape(x + shift) - degrees) > 1e-9) < 0.03
        ):  # Rounding may move a vertical edge.
            return tuple("position" if is_position else "width" for is_position in is_shifted)
    return ("width",)


def make_order_constraints(terms: list[TermLayout]) -> Iterator[OrderConstraint]:
    """Yield the order constraints within and between `terms`, which belong to one variable."""
    terms = [term for term in terms if term.positions]
    margin = MIN_SEPARATION * (terms[0].high - terms[0].low) if terms else 0.0

    def preserve_order(first: PositionParameter, second: PositionParameter) -> Iterator[OrderConstraint]:
        if first.value <= second.value:
            yield OrderConstraint(first.address, second.address, min(second.value - first.value, margin))

    for term in terms:
        for pair in pairwise(term.positions):
            yield from preserve_order(*pair)
    terms.sort(key=lambda term: term.centre)
    for left, right in zip(terms, terms[3:], strict=False):
        if left.is_bounded[-1] and right.is_bounded[0]:
            yield from preserve_order(left.positions[-1], right.positions[0])
    for left, right in pairwise(terms):
        yield from preserve_order(left.peak[-1], right.peak[0])
        yield from preserve_order(left.peak[0], right.peak[0])
        yield from preserve_order(left.peak[-1], right.peak[-1])
        yield from preserve_order(left.positions[0], right.positions[0])
        yield from preserve_order(left.positions[-1], right.positions[-1])
    yield from _make_overlap_constraints(terms, margin)


def compute_end_bounds(terms: list[TermLayout]) -> Iterator[tuple[ParameterAddress, float, float]]:
    """Yield (address, lower, upper) for the positions of `terms` that keep the ends of the range covered."""
    for side, sign in ((0, 1), (-1, -1)):
        positioned_terms = [term for term in terms if term.positions]
        end, width = (terms[0].low, terms[0].high)[side], terms[0].high - terms[0].low
        term = max(positioned_terms, key=lambda term: float(term.shape(np.array([end]))[0]), default=None)
        if term is None or not term.is_bounded[side] or sign * term.positions[side].value > sign * end:
            continue
        support_end = term.positions[side]
        limit = sign * max(sign * support_end.value, sign * end - MIN_SEPARATION * width)
        yield (support_end.address, -np.inf, limit) if sign > 0 else (support_end.address, limit, np.inf)


def _make_overlap_constraints(terms: list[TermLayout], margin: float) -> Iterator[OrderConstraint]:
    """Yield constraints that each term starts before the maximum end of the terms that start earlier.

    An existing uncovered interval may only shrink.
    """
    max_end: PositionParameter | None = None
    for term in sorted(terms, key=lambda term: term.positions[0].value if term.is_bounded[0] else -np.inf):
        start, end = term.positions[0], term.positions[-1]
        if max_end and term.is_bounded[0]:
            overlap = max_end.value - start.value
            yield OrderConstraint(
                start.address, max_end.address, min(overlap, max(margin, MIN_OVERLAP_FRACTION * overlap))
            )
        if not term.is_bounded[-1]:
            return
        max_end = max(max_end or end, end)
