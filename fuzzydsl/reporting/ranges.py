"""Look up a variable, and choose the interval and sample points for plotting it."""

import numpy as np

from fuzzydsl.arrays import Array
from fuzzydsl.diagnostics import make_error
from fuzzydsl.model.shapes import TermShape
from fuzzydsl.model.structure import ResolvedRuleBase
from fuzzydsl.model.variables import Variable
from fuzzydsl.names import NameIndex

#: A change of degree below this is not visible in a plot.
MIN_VISIBLE_DEGREE = 0.01


def look_up_variable(structure: ResolvedRuleBase, name: str) -> Variable:
    """Return the variable of `structure` that matches `name`, or raise an `unknown-variable` error."""
    names = NameIndex(structure.variables)
    declared_name = names.find(name)
    if declared_name is None:
        raise make_error("unknown-variable", f"there is no variable `{name}`", help=names.suggest(name))
    return structure.variables[declared_name]


def get_term_shapes(structure: ResolvedRuleBase, name: str) -> dict[str, TermShape]:
    """Return the shapes of the terms of the variable `name` of `structure`, by term name."""
    return {
        term.name: structure.get_shape(name, term.name)
        for term in structure.variables[name].terms
        if term.shape
    }


def compute_plot_range(structure: ResolvedRuleBase, name: str) -> tuple[float, float] | None:
    """Return the range of `name` in `structure`, else the interval where its terms vary, else None."""
    if limits := structure.variables[name].range:
        return limits
    endpoints = [
        endpoint
        for shape in get_term_shapes(structure, name).values()
        for endpoint in _find_transition_range(shape)
    ]
    if not endpoints:
        return None
    margin = (max(endpoints) - min(endpoints)) * 0.05 or abs(endpoints[0]) * 0.5 or 1.0
    return min(endpoints) - margin, max(endpoints) + margin


def make_sample_points(structure: ResolvedRuleBase, name: str, low: float, high: float, count: int) -> Array:
    """Return `count` uniform points on [`low`, `high`] for the variable `name` of `structure`.

    Points at, beside and between its breakpoints are added, so that no discontinuity or narrow interval is
    missed.
    """
    breakpoints = np.unique(
        [point for shape in get_term_shapes(structure, name).values() for point in shape.get_corners()]
    )
    breakpoints = breakpoints[(breakpoints >= low) & (breakpoints <= high)]
    adjacent_points = breakpoints[:, None] + 1e-9 * (high - low) * np.array([-1, 0, 1])
    extra_points = (
        [adjacent_points.ravel(), (breakpoints[1:] + breakpoints[:-1]) / 2]
        if len(breakpoints) <= count
        else []
    )
    return np.unique(np.clip(np.concatenate([np.linspace(low, high, count), *extra_points]), low, high))


def _find_transition_range(shape: TermShape) -> tuple[float, ...]:
    """Return the endpoints of the interval outside which `shape` is visibly constant."""
    if shape.operator.facts.constant:
        return shape.parameters[:1]
    if np.isfinite(support := shape.get_support()).all():
        return support
    breakpoints = np.array(shape.get_corners() or [0.0])
    offsets = np.geomspace(1e-9, 1e12, 400)
    left, right = breakpoints.min() - offsets, breakpoints.max() + offsets
    return _find_tail_start(left, shape(left)), _find_tail_start(right, shape(right))


def _find_tail_start(x: Array, degree: Array) -> float:
    varying_indices = np.flatnonzero(np.abs(degree - degree[-1]) > MIN_VISIBLE_DEGREE)
    return float(x[varying_indices[-1] if len(varying_indices) else 0])
