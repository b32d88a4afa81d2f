"""Adaptive cells for Gauss-Legendre quadrature of smooth aggregates of one candidate's sets."""

import numpy as np

from fuzzydsl.arrays import Array
from fuzzydsl.engine.knots import INITIAL_CELL_COUNT, MAX_KNOTS, OutputSets, select_knots

#: The fraction at which the reference rule divides a cell. It is off centre, since symmetric rules agree on
#: any S-curve.
REFERENCE_SPLIT = 0.45


def make_gauss_rule(order: int) -> tuple[Array, Array]:
    """Return the points and weights of the Gauss-Legendre rule of `order` on [0, 1]."""
    fractions, weights = np.polynomial.legendre.leggauss(order)
    return (fractions + 1) / 2, weights / 2


def compute_gauss_points(sets: OutputSets, knots: Array, order: int) -> tuple[Array, Array]:
    """Return the quadrature points between `knots` and their weights, each (cell_count, `order`).

    The weights are fractions of the range of `sets`.
    """
    (fractions, weights), widths = make_gauss_rule(order), np.diff(knots)[:, None]
    return knots[:-1, None] + widths * fractions, widths * weights / sets.width


def _make_reference_rule(order: int) -> tuple[Array, Array]:
    """Return the points and weights on [0, 1] of two Lobatto rules that meet at `REFERENCE_SPLIT`.

    They include the ends of the cell, so they detect a narrow tail that lies outside all the Gauss points.
    """
    polynomial = np.polynomial.Legendre.basis(order)
    roots = np.concatenate([[-1], polynomial.deriv().roots().real, [1]])
    points, weights = (roots + 1) / 2, 1 / (order * (order + 1) * polynomial(roots) ** 2)
    left, right = REFERENCE_SPLIT, 1 - REFERENCE_SPLIT
    return np.append(left * points, left + right * points), np.append(left * weights, right * weights)


def select_gauss_cells(
    sets: OutputSets, rule_count: int, order: int, tolerance: float, *, is_clipped: bool
) -> Array:
    """Return the edges of cells on which the Gauss rule of `order` has a relative error below `tolerance`.

    The test covers each of `sets`, and the aggregate of `rule_count` rules that conclude it. With
    `is_clipped`, a set may be clipped so low that a cell in its tail is as high as any other.
    """
    (points, weights), (reference_points, reference_weights) = (
        make_gauss_rule(order),
        _make_reference_rule(order),
    )
    fractions = np.append(points, reference_points)
    cell_count = 4 if all(shape.operator.facts.corners for shape in sets.shapes) else INITIAL_CELL_COUNT
    even_knots = np.linspace(sets.low, sets.high, cell_count + 1)
    knots = np.union1d(select_knots(sets, None, has_crossings=False), even_knots)
    left, right, accepted_area = knots[:-1], knots[1:], 0.0
    while len(left) and len(knots) < MAX_KNOTS:
        width = right - left
        x = np.clip(left[:, None] + width[:, None] * fractions, left[:, None], right[:, None])
        degrees = sets(x.reshape(1, -1)).reshape(-1, *x.shape)
        integrands = np.concatenate([degrees, np.tanh(max(rule_count, 3) * degrees)])
        areas = integrands[..., :order] @ weights * (width / sets.width)
        reference_areas = integrands[..., order:] @ reference_weights * (width / sets.width)
        scale = accepted_area + areas.sum(axis=1, keepdims=True)
        if is_clipped:
            scale = scale * np.maximum(integrands.max(axis=2), 1e-290)
        should_split = (np.abs(areas - reference_areas) > tolerance * scale).any(axis=0) & (
            width > 1e3 * sets.edge_width
        )
        accepted_area += areas[:, ~should_split].sum(axis=1, keepdims=True)
        middles = (left + width / 2)[should_split]
        knots, left, right = (
            np.append(knots, middles),
            np.append(left[should_split], middles),
            np.append(middles, right[should_split]),
        )
    return np.sort(knots)
