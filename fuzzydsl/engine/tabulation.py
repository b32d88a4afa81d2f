"""The tables of fuzzy sets that the kernels read.

Each `tabulate_*` function takes the output's `sets`, and most a `tolerance_factor`, which multiplies the
allowed error.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fuzzydsl.arrays import Array, Indices, Mask
from fuzzydsl.engine.ir import TableData
from fuzzydsl.engine.kernels import gauss, maxima, moments, polyline
from fuzzydsl.engine.kernels.envelope import SPAN_CELLS
from fuzzydsl.engine.knots import CellSamples, OutputSets, refine_knots, select_knots
from fuzzydsl.engine.quadrature import compute_gauss_points, select_gauss_cells

#: The error allowed in one cell that is treated as linear. Complete cells are integrated by Simpson's rule.
CELL_TOLERANCE = 1e-7
#: A set that is narrower than this fraction of the range gets a proportionally smaller tolerance.
BROAD_EXTENT = 0.2
#: Sets narrower than this can be the full range apart, where errors in their areas move the centroid most.
NARROW_EXTENT = 0.02
#: The number of points for a defuzzifier that needs uniform spacing.
UNIFORM_POINT_COUNT = 4001
#: The number of points on which curved sets are sampled while an optimiser changes their parameters.
COARSE_POINT_COUNT = 256
#: A monotone term is tabulated up to 2**MAX_EXTRAPOLATION_EXPONENT range widths outside its range.
MAX_EXTRAPOLATION_EXPONENT = 20


class PolylineOptions(NamedTuple):
    """The properties of an output's operators that determine its polyline table."""

    activation_count: int
    search_flags: int
    #: Whether implication and aggregation map line segments to curves, and whether they do so near degree
    #: 0.
    is_nonlinear: bool
    is_nonlinear_near_zero: bool
    is_moments_only: bool
    is_uniform: bool
    #: Whether only moments are needed and levels add no breakpoints, so that a few Gauss points suffice.
    is_smooth: bool
    #: Whether the polyline only brackets maxima, which are then located on the exact sets.
    has_maxima_refinement: bool = False


def tabulate_each_candidate(sets: OutputSets, build: Callable[[OutputSets], TableData]) -> TableData:
    """Apply `build` to each candidate of `sets`, and concatenate the tables."""
    tables, offset = list(map(build, sets.iter_candidates())), 0
    for table in tables:
        table.headers[:, : table.offset_count] += offset
        offset += len(table.data)
    return TableData(
        np.concatenate([candidate_table.data for candidate_table in tables]),
        np.vstack([candidate_table.headers for candidate_table in tables]),
        tables[0].offset_count,
    )


def allocate_scratch(layout: tuple[int, ...]) -> Array:
    """Return the memory for a kernel's `layout`, which `get_region` divides."""
    return np.zeros(layout[-1])


def tabulate_monotone_runs(sets: OutputSets, tolerance_factor: float) -> TableData:
    """Return the table of the monotone runs of `sets`, for `kernels.moments`.

    The header is (runs offset, runs end, nodes offset, 1 / range width). Errors are below 1e-6 of the
    range, times `tolerance_factor`. Piecewise-linear sets are exact.
    """
    if not sets.is_batchable:
        return tabulate_each_candidate(
            sets, lambda candidate_sets: tabulate_monotone_runs(candidate_sets, tolerance_factor)
        )
    x = select_knots(
        sets,
        None
        if sets.is_piecewise_linear
        else partial(_exceeds_area_error, tolerance=CELL_TOLERANCE * tolerance_factor),
        has_crossings=True,
    )
    degrees, midpoint_degrees = sets(x), sets(x[:, :-1] + np.diff(x) / 2)
    midpoint_degrees[:, np.diff(x) < 1.5 * sets.edge_width] = 0
    order = np.argsort(-midpoint_degrees, axis=0, kind="stable")
    ranked = np.where(np.take_along_axis(midpoint_degrees, order, 0) > 0, order, -1)
    table, nodes, counts = (_build_linear_runs if sets.is_piecewise_linear else _build_curved_runs)(
        x, degrees, midpoint_degrees, ranked, sets.width
    )
    ends = moments.RUN_SIZE * np.cumsum(counts)
    headers = np.column_stack(
        np.broadcast_arrays(ends - moments.RUN_SIZE * counts, ends, table.size, 1 / sets.width)
    )
    return TableData(np.concatenate([table.ravel(), nodes.ravel()]), headers, 3)


def _build_linear_runs(
    x: Array, degrees: Array, midpoint_degrees: Array, ranked: Indices, width: float
) -> tuple[Array, Array, Indices]:
    candidate, cell, rank = np.nonzero(ranked.transpose(1, 2, 0) >= 0)
    set_indices = ranked[rank, candidate, cell]
    is_falling = degrees[set_indices, candidate, cell] > degrees[set_indices, candidate, cell + 1]
    ends = (candidate[:, None], np.column_stack([cell + is_falling, cell + ~is_falling]))
    nodes = _compute_nodes(
        x[ends],
        degrees[set_indices[:, None], *ends],
        midpoint_degrees[set_indices, candidate, cell][:, None],
        width,
    )
    table = np.column_stack(np.broadcast_arrays(set_indices, rank, 2.0 * np.arange(len(set_indices)), 1))
    return table, nodes, np.bincount(candidate, minlength=len(x))


def _build_curved_runs(
    x: Array, degrees: Array, midpoint_degrees: Array, ranked: Indices, width: float
) -> tuple[Array, Array, Indices]:
    x, degrees, midpoint_degrees, ranked = x[0], degrees[:, 0], midpoint_degrees[:, 0], ranked[:, 0]
    slope_signs = np.sign(np.diff(degrees))
    table, nodes, node_count = [], [np.empty((0, moments.NODE_SIZE))], 0
    for first, rank, last in sorted(_iter_runs(ranked, slope_signs)):
        set_index = ranked[rank, first]
        direction = -1 if slope_signs[set_index, first] < 0 else 1
        knots, cells = slice(first, last + 1), slice(first, last)
        nodes.append(
            _compute_nodes(
                x[knots][::direction],
                degrees[set_index, knots][::direction],
                midpoint_degrees[set_index, cells][::direction],
                width,
            )
        )
        table.append((set_index, rank, node_count, last - first))
        node_count += len(nodes[-1])
    return np.array(table, dtype=float), np.concatenate(nodes), np.array([len(table)])


def _iter_runs(ranked: Indices, slope_signs: Array) -> Iterator[tuple[int, int, int]]:
    """Yield (first knot, rank, last knot) of each run of cells with equal set, direction and sets above."""
    cells = np.arange(ranked.shape[1])
    is_above = np.zeros(slope_signs.shape, dtype=bool)
    for rank, set_indices in enumerate(ranked[(ranked >= 0).any(axis=1)]):
        changes = (
            (np.diff(set_indices) != 0)
            | (np.diff(slope_signs[set_indices, cells]) != 0)
            | np.diff(is_above).any(axis=0)
        )
        for first, last in pairwise([0, *np.flatnonzero(changes) + 1, len(cells)]):
            if set_indices[first] >= 0:
                yield first, rank, last
        is_above[set_indices, cells] |= set_indices >= 0


def _compute_nodes(x: Array, degrees: Array, midpoint_degrees: Array, width: float) -> Array:
    """Return the nodes of a run by Simpson's rule: (..., knot_count) -> (..., knot_count, `NODE_SIZE`)."""
    left, right, dx = degrees[..., :-1], degrees[..., 1:], x[..., 1:] - x[..., :-1]
    weight = np.abs(dx) / width / 6
    area = weight * (left + 4 * midpoint_degrees + right)
    nodes = np.zeros((*x.shape, moments.NODE_SIZE))
    nodes[..., 0], nodes[..., 1] = degrees, x
    nodes[..., 1:, 2] = np.cumsum(area, axis=-1)
    nodes[..., 1:, 3] = np.cumsum(area * x[..., :-1] + weight * dx * (2 * midpoint_degrees + right), axis=-1)
    return nodes


def tabulate_envelope(sets: OutputSets, tolerance_factor: float) -> TableData:
    """Return the table of `sets` for `integrate_envelope`. The header is (table offset, knot count)."""
    if len(sets) > 1:
        return tabulate_each_candidate(
            sets, lambda candidate_sets: tabulate_envelope(candidate_sets, tolerance_factor)
        )
    x = select_knots(
        sets, partial(_exceeds_area_error, tolerance=CELL_TOLERANCE * tolerance_factor), has_crossings=False
    )
    degrees, midpoint_degrees = sets(x)[:, 0], sets(x[:, :-1] + np.diff(x) / 2)[:, 0]
    nodes = _compute_nodes(np.broadcast_to(x, degrees.shape), degrees, midpoint_degrees, sets.width).T
    data = np.concatenate([x[0], nodes[[0, 2, 3]].ravel(), _compute_span_bounds(x[0], degrees).ravel()])
    return TableData(data, np.array([[0.0, x.size]]), 1)


def _compute_span_bounds(x: Array, degrees: Array) -> Array:
    """Return the bounds of `degrees` in each span of `x`, shaped (spans, sets, `envelope.BOUNDS_SIZE`)."""
    starts = np.arange(0, len(x) - 1, SPAN_CELLS)
    indices = np.minimum(starts + np.arange(SPAN_CELLS + 1)[:, None], len(x) - 1)
    points, samples = x[indices], degrees[:, indices]
    fractions = (points - points[0]) / (points[-1] - points[0])
    chords = samples[:, :1] + fractions * (samples[:, -1:] - samples[:, :1])
    return np.array([np.abs(samples - chords).max(axis=1), samples.min(axis=1), samples.max(axis=1)]).T


def tabulate_polyline(sets: OutputSets, options: PolylineOptions, tolerance_factor: float) -> TableData:
    """Return the table of `sets` for `kernels.polyline`, with the knots that `options` require.

    The header has the offsets of the knots (followed by their weights and the degrees), index, turning
    points and scratch; then the knot count and the maximum breakpoint count.
    """
    if len(sets) > 1:
        return tabulate_each_candidate(
            sets, lambda candidate_sets: tabulate_polyline(candidate_sets, options, tolerance_factor)
        )
    if options.is_smooth:
        cells = select_gauss_cells(
            sets, options.activation_count, 4, CELL_TOLERANCE * tolerance_factor / 10, is_clipped=False
        )
        x, weight = map(np.ravel, compute_gauss_points(sets, cells, 4))
        return _build_polyline_table(
            sets, x, (weight, weight * x), options.activation_count, options.search_flags
        )
    x = (
        np.linspace(sets.low, sets.high, UNIFORM_POINT_COUNT)
        if options.is_uniform
        else _select_polyline_knots(sets, options, tolerance_factor)
    )
    return _build_polyline_table(
        sets, x, _compute_knot_weights(x), options.activation_count, options.search_flags
    )


def tabulate_maxima(sets: OutputSets, options: PolylineOptions, tolerance_factor: float) -> TableData:
    """Return the `tabulate_polyline` table of `sets`. Its header starts with the maxima scratch offset."""
    if len(sets) > 1:
        return tabulate_each_candidate(
            sets, lambda candidate_sets: tabulate_maxima(candidate_sets, options, tolerance_factor)
        )
    data, [header], offset_count = tabulate_polyline(sets, options, tolerance_factor)
    scratch = allocate_scratch(maxima.compute_layout(int(header[offset_count:].sum())))
    return TableData(np.concatenate([data, scratch]), np.array([[len(data), *header]]), offset_count + 1)


def tabulate_coarse_polyline(sets: OutputSets, activation_count: int) -> TableData:
    """Return a `tabulate_polyline` table of `sets` for `activation_count` activations, on few uniform knots.

    All candidates share the knots, so they are sampled together.
    """
    x, candidate_count = np.linspace(sets.low, sets.high, COARSE_POINT_COUNT), len(sets)
    degrees = sets(np.tile(x, (candidate_count, 1))).transpose(1, 0, 2).reshape(candidate_count, -1)
    samples = np.hstack(
        [np.tile(np.concatenate([x, *_compute_knot_weights(x)]), (candidate_count, 1)), degrees]
    )
    index = np.tile([0, len(x) - 1, 0, 0], len(sets.shapes))
    offsets = (
        samples.shape[1] * np.arange(candidate_count),
        samples.size,
        samples.size,
        samples.size + len(index),
    )
    data = np.concatenate(
        [samples.ravel(), index, allocate_scratch(polyline.compute_layout(len(x), activation_count, 0))]
    )
    return TableData(data, np.column_stack(np.broadcast_arrays(*offsets, len(x), 0.0)), len(offsets))


def tabulate_quadrature_cells(sets: OutputSets, activation_count: int, tolerance_factor: float) -> TableData:
    """Return the table of `sets` for `integrate_clipped_sets` with `activation_count` activations.

    The header has a polyline's offsets, the offsets of the cell edges and of more scratch, the polyline's
    two sizes, and the edge count.
    """
    if len(sets) > 1:
        return tabulate_each_candidate(
            sets,
            lambda candidate_sets: tabulate_quadrature_cells(
                candidate_sets, activation_count, tolerance_factor
            ),
        )
    # An error d in a breakpoint changes the area by about d², so these knots can be coarse.
    x = select_knots(
        sets,
        None if sets.is_piecewise_linear else partial(_exceeds_area_error, tolerance=30 * CELL_TOLERANCE),
        has_crossings=False,
    )[0]
    data, [header], offset_count = _build_polyline_table(
        sets, x, _compute_knot_weights(x), activation_count, gauss.SEARCH_FLAGS
    )
    cells = select_gauss_cells(
        sets, activation_count, gauss.ORDER, 10 * CELL_TOLERANCE * tolerance_factor, is_clipped=True
    )
    scratch = allocate_scratch(gauss.compute_layout(len(sets.shapes), int(header[-1]) + len(cells)))
    header = [*header[:offset_count], len(data), len(data) + len(cells), *header[offset_count:], len(cells)]
    return TableData(np.concatenate([data, cells, scratch]), np.array([header]), offset_count + 2)


def _build_polyline_table(
    sets: OutputSets, x: Array, weights: tuple[Array, Array], activation_count: int, search_flags: int
) -> TableData:
    degrees = sets(x[None])[:, 0]
    turning_points = [list(_iter_turning_points(row)) for row in degrees]
    ends = np.cumsum(list(map(len, turning_points)))
    index = [
        (row[0], row[-1], end - len(row), end - 1) for row, end in zip(turning_points, ends, strict=True)
    ]
    cell_count = max(row[-1] - row[0] for row in turning_points)
    max_breakpoints = polyline.compute_max_breakpoints(
        activation_count, max(map(len, turning_points)) - 1, cell_count, search_flags
    )
    parts = [
        np.concatenate([x, *weights, degrees.ravel()]),
        np.ravel(index),
        np.concatenate(turning_points),
        allocate_scratch(polyline.compute_layout(len(x), activation_count, max_breakpoints)),
    ]
    starts = np.cumsum([0, *map(len, parts[:-1])])
    return TableData(
        np.concatenate(parts), np.array([[*starts, len(x), max_breakpoints]], dtype=float), len(parts)
    )


def _select_polyline_knots(sets: OutputSets, options: PolylineOptions, tolerance_factor: float) -> Array:
    has_crossings = bool(options.search_flags & polyline.ANY_LEVEL)
    if sets.is_piecewise_linear and not options.is_nonlinear:
        return select_knots(sets, None, has_crossings=has_crossings)[0]
    # Errors of opposite sign cancel in a moment, but not in a position. Maxima are refined for each row.
    tolerance_factor *= 1 if options.is_moments_only or options.has_maxima_refinement else 0.1

    def should_split(cells: CellSamples) -> Mask:
        tolerance = np.where(cells.extent < NARROW_EXTENT, 5e-7, 2e-6) * tolerance_factor
        is_curved = cells.deviation > tolerance * np.maximum(cells.peak, cells.height)
        is_steep = options.is_nonlinear & (cells.rise > 2.5e-3 * np.sqrt(tolerance_factor))
        low_degree_scale = np.maximum(cells.height, 1e-12) * np.minimum(cells.extent / BROAD_EXTENT, 1)
        is_steep_near_zero = options.is_nonlinear_near_zero & (
            cells.rise * cells.width > 5e-6 * tolerance_factor * low_degree_scale
        )
        return is_curved | is_steep | is_steep_near_zero | _exceeds_area_error(cells, 3e-8 * tolerance_factor)

    return select_knots(sets, should_split, has_crossings=has_crossings)[0]


def _compute_knot_weights(x: Array) -> tuple[Array, Array]:
    """Return the weight of the degree at each knot `x` in the area and in the moment of a polyline."""
    dx = np.diff(x)
    half_widths = dx / (x[-1] - x[0]) / 2
    area = np.append(half_widths, 0) + np.append(0, half_widths)
    return area, area * x + np.append(half_widths * dx / 3, 0) - np.append(0, half_widths * dx / 3)


def _iter_turning_points(degrees: Array) -> Iterator[int]:
    """Yield the knot indices at which the set `degrees` starts, changes direction and ends."""
    nonzero_knots = np.flatnonzero(degrees > 0)
    first, last = (
        (max(nonzero_knots[0] - 1, 0), min(nonzero_knots[-1] + 1, len(degrees) - 1))
        if len(nonzero_knots)
        else (0, 0)
    )
    sloped_cells = np.flatnonzero(np.diff(degrees))
    yield from (first, *sloped_cells[1:][np.diff(np.sign(np.diff(degrees)[sloped_cells])) != 0], last)


def tabulate_inverse(sets: OutputSets, tolerance_factor: float) -> TableData:
    """Return the nodes of the one monotone set in `sets`, extended past its range while it is monotone.

    The header has the start and end offsets of the nodes.
    """
    if len(sets) > 1:
        return tabulate_each_candidate(
            sets, lambda candidate_sets: tabulate_inverse(candidate_sets, tolerance_factor)
        )

    def should_split(cells: CellSamples) -> Mask:
        tolerance = 1e-7 * tolerance_factor * cells.rise * np.maximum(cells.width * 1e3, 1)
        return cells.deviation * np.minimum(cells.width, 1) > tolerance + 1e-16 * cells.height + 1e-300

    distances = sets.width * 2.0 ** np.arange(-4, MAX_EXTRAPOLATION_EXPONENT, 0.25)
    outer_knots = np.concatenate([sets.low - distances, sets.high + distances, sets.compute_corners()[0]])
    x = refine_knots(
        sets, np.union1d(select_knots(sets, None, has_crossings=False), outer_knots)[None], should_split
    )[0]
    degrees, inside = sets(x[None])[0, 0], np.flatnonzero((x >= sets.low) & (x <= sets.high))
    if degrees[inside[0]] > degrees[inside[-1]]:
        x, degrees, inside = x[::-1], degrees[::-1], len(x) - 1 - inside[::-1]
    falling_cells = np.flatnonzero(np.diff(degrees) < -1e-12)
    first, last = (
        falling_cells[falling_cells < inside[0]].max(initial=-1) + 1,
        falling_cells[falling_cells >= inside[-1]].min(initial=len(x)),
    )
    x, degrees = x[first : last + 1], np.maximum.accumulate(degrees[first : last + 1])
    rising_cells = np.flatnonzero(np.diff(degrees) > 0)
    monotone_part = slice(rising_cells[0], rising_cells[-1] + 2) if len(rising_cells) else slice(2)
    nodes = _compute_nodes(x[monotone_part], degrees[monotone_part], degrees[monotone_part][1:], sets.width)
    return TableData(nodes.ravel(), np.array([[0.0, nodes.size]]), 2)


def _exceeds_area_error(cells: CellSamples, tolerance: float) -> Mask:
    """Return whether each chord misses more area than `tolerance`, relative to the set clipped at that cell.

    A weak rule clips its set low, and a narrow set may be all that fires, so the error must be relative.
    """
    scale = np.maximum(cells.height, 1e-290) * np.minimum(cells.extent / BROAD_EXTENT, 1)
    return cells.deviation * cells.width > tolerance * scale
