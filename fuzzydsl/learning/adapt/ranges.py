"""Widening of ranges to include new rows, preserving the effective membership functions of their terms."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from fuzzydsl import defaults
from fuzzydsl.arrays import Array
from fuzzydsl.learning.optimisation.constraints import TermLayout
from fuzzydsl.model.nodes import OperatorCall
from fuzzydsl.model.rounding import round_range_outward
from fuzzydsl.model.shapes import TermShape
from fuzzydsl.model.structure import ResolvedRuleBase
from fuzzydsl.model.variables import Term, Variable

#: The margin beyond an output's values, as a fraction of its range. Sets need more, because a centroid cannot
#: reach the end of the range.
OUTPUT_MARGINS = {"values": 0.1, "sets": 0.25}
DEGREE_TOLERANCE = 1e-9

RangeLimits = tuple[float, float]


def widen_ranges(structure: ResolvedRuleBase, values: Mapping[str, Array]) -> ResolvedRuleBase:
    """Return `structure` with ranges that include the `values` of its variables.

    A variable with `USE outside = error` keeps its range.
    """
    widened_variables = {}
    for name, column in values.items():
        variable, finite_values = structure.variables[name], column[np.isfinite(column)]
        if (
            not variable.range
            or not len(finite_values)
            or structure.get_keyword_setting("outside", name) == "error"
        ):
            continue
        low, high = variable.range
        margin = (
            OUTPUT_MARGINS[structure.get_consequent_kind(name)] * (high - low)
            if variable.is_concluded and not variable.is_clipped
            else 0.0
        )
        start, end = round_range_outward(
            min(finite_values.min() - margin, low), max(finite_values.max() + margin, high)
        )
        limits = (start if finite_values.min() < low else low, end if finite_values.max() > high else high)
        if limits != variable.range:
            terms = tuple(_make_equivalent_term(structure, variable, term, limits) for term in variable.terms)
            widened_variables[name] = variable.copy_with(range=limits, terms=terms, even_term_count=0)
    statements = (
        widened_variables.get(s.name, s) if isinstance(s, Variable) else s for s in structure.base.statements
    )
    return (
        ResolvedRuleBase(structure.base.copy_with(statements=tuple(statements)), structure.registry)
        if widened_variables
        else structure
    )


def _make_equivalent_term(
    structure: ResolvedRuleBase, variable: Variable, term: Term, limits: RangeLimits
) -> Term:
    """Return `term` with the simplest shape that is equivalent over `limits`, or unchanged if none is."""
    if structure.is_value_term(term) or not (
        effective_membership := _get_effective_membership(structure, variable, term)
    ):
        return term
    assert term.shape
    assert variable.range
    shape = TermShape.from_call(term.shape, structure.registry)
    layout = TermLayout(variable.name, term.name, shape, len(term.shape.parameters), *variable.range)
    x = np.concatenate([np.linspace(*interval, 258)[1:-1] for interval in (variable.range, limits)])
    for call in _iterate_candidate_shapes(term.shape, layout, limits):
        candidate = TermShape.from_call(call, structure.registry)
        is_valid = not (check := candidate.operator.facts.check) or not check(*candidate.parameters)
        if is_valid and np.abs(candidate(x) - effective_membership(shape, x)).max() < DEGREE_TOLERANCE:
            return term.copy_with(shape=call)
    return term


def _get_effective_membership(
    structure: ResolvedRuleBase, variable: Variable, term: Term
) -> Callable[[TermShape, Array], Array] | None:
    """Return the membership function as clipped by the old range, or None if the range has no effect."""
    assert variable.range
    name, (low, high) = variable.name, variable.range
    if variable.is_concluded and structure.get_consequent_kind(name) == "sets":
        if structure.get_operator("defuzzifier", name).operator.facts.inverts:
            return None
        return lambda shape, x: shape(x) * ((low <= x) & (x <= high))
    if structure.get_keyword_setting("outside", name) == "nearest":
        return lambda shape, x: shape(np.clip(x, low, high))
    return None


def _iterate_candidate_shapes(
    call: OperatorCall, layout: TermLayout, limits: RangeLimits
) -> Iterator[OperatorCall]:
    """Yield `call`, then it extended to `limits`, clipped to the old range, as a ramp, and as a polyline."""
    yield call
    parameters, is_position = np.array(call.parameters), np.array(layout.roles) == "position"
    extended = np.select([parameters <= layout.low, parameters >= layout.high], limits, parameters)
    for positions in (extended, np.clip(parameters, layout.low, layout.high)):
        yield call.copy_with(parameters=tuple(np.where(is_position, positions, parameters).tolist()))
    if (corners := layout.shape.find_linear_breakpoints(layout.low, layout.high)) is not None:
        x = np.unique(corners)
        degrees = layout.shape(x)
        sloped_segments = np.flatnonzero(np.diff(degrees))
        if len(sloped_segments) == 1:
            ends = x[sloped_segments[0] : sloped_segments[0] + 2].tolist()
            yield OperatorCall(
                name=defaults.SHOULDER_SHAPE, parameters=tuple(ends[:: 1 if degrees[0] == 0 else -1])
            )
        points = np.column_stack([x, degrees.round(10)]).ravel()
        yield OperatorCall(name=defaults.POLYLINE_SHAPE, parameters=tuple(points.tolist()))
