"""Area and moment of clipped sets under a smooth aggregation, such as the probabilistic sum.

The aggregate has a breakpoint only where a set crosses its level. Each row splits the cells there, and
applies Gauss-Legendre quadrature.
"""

from fuzzydsl.engine.kernels import polyline
from fuzzydsl.engine.kernels.pointers import (
    CodePointer,
    FloatPointer,
    KernelHandle,
    advance,
    call_operator,
    fill,
    get_region,
)
from fuzzydsl.engine.kernels.polyline import (
    FIRING_SIZE,
    find_breakpoints,
    gather_firings,
    locate_breakpoint,
    sample_set,
)

#: The number of quadrature points in each cell.
ORDER = 6
#: The knots are not cell edges, so a level crossing at a knot also needs a breakpoint.
SEARCH_FLAGS = polyline.OWN_LEVEL | polyline.INCLUDE_KNOTS
#: The scratch regions, in the order of `compute_layout`.
IS_SAMPLED, EDGES, POINTS, WEIGHTS, AGGREGATE, CLIPPED, DEGREES = range(7)


def compute_layout(set_count: int, max_edges: int) -> tuple[int, ...]:
    """Return the offset of each scratch region, then the total size, for `set_count` sets and `max_edges`."""
    max_points = ORDER * max_edges
    points = set_count + max_edges
    weights = points + max_points
    aggregate = weights + max_points
    clipped = aggregate + max_points
    degrees = clipped + max_points
    return 0, set_count, points, weights, aggregate, clipped, degrees, degrees + set_count * max_points


def integrate_clipped_sets(
    row_count: int,
    area: FloatPointer,
    moment: FloatPointer,
    memory: FloatPointer,
    activation_count: int,
    activations: CodePointer,
    aggregation: KernelHandle,
    parameters: FloatPointer,
    set_count: int,
    pipelines: CodePointer,
    gauss_rule: FloatPointer,
    table: FloatPointer,
) -> None:
    """Write the `area` and `moment` of each row's aggregated set.

    `table` is a header from `tabulate_quadrature_cells`. See `polyline.sample_set` for `pipelines`.
    `gauss_rule` has the points on [0, 1], followed by their weights.
    """
    x, index, turning_points = (
        advance(memory, int(table[0])),
        advance(memory, int(table[1])),
        advance(memory, int(table[2])),
    )
    cell_edges, knot_count, edge_count = advance(memory, int(table[4])), int(table[6]), int(table[8])
    scratch, layout = advance(memory, int(table[5])), compute_layout(set_count, int(table[7]) + edge_count)
    polyline_layout = polyline.compute_layout(knot_count, activation_count, int(table[7]))
    firings = get_region(advance(memory, int(table[3])), polyline_layout, polyline.FIRINGS)
    breakpoints = get_region(advance(memory, int(table[3])), polyline_layout, polyline.BREAKPOINTS)
    is_sampled, edges = get_region(scratch, layout, IS_SAMPLED), get_region(scratch, layout, EDGES)
    points, weights = get_region(scratch, layout, POINTS), get_region(scratch, layout, WEIGHTS)
    aggregate, clipped = get_region(scratch, layout, AGGREGATE), get_region(scratch, layout, CLIPPED)
    degrees = get_region(scratch, layout, DEGREES)
    for i in range(row_count):
        firing_count = gather_firings(firings, memory, activations, activation_count, i)
        breakpoint_count = find_breakpoints(
            breakpoints,
            firings,
            firing_count,
            advance(x, 3 * knot_count),
            knot_count,
            index,
            turning_points,
            SEARCH_FLAGS,
        )
        point_count = _compute_quadrature_points(
            points,
            weights,
            edges,
            _merge_edges(edges, cell_edges, edge_count, breakpoints, breakpoint_count, x),
            gauss_rule,
        )
        fill(is_sampled, 0.0, set_count)
        fill(aggregate, 0.0, point_count)
        for f in range(firing_count):
            level, set_index = firings[FIRING_SIZE * f], int(firings[FIRING_SIZE * f + 1])
            set_degrees = advance(degrees, set_index * point_count)
            if not is_sampled[set_index]:
                is_sampled[set_index] = 1
                sample_set(set_degrees, points, point_count, memory, pipelines, set_index)
            for j in range(point_count):
                clipped[j] = set_degrees[j] if set_degrees[j] < level else level
            call_operator(aggregation, aggregate, aggregate, clipped, parameters, point_count)
        area[i], moment[i] = _sum_moments(
            aggregate, points, weights, point_count, 1 / (x[knot_count - 1] - x[0])
        )


def _merge_edges(
    edges: FloatPointer,
    cell_edges: FloatPointer,
    edge_count: int,
    breakpoints: FloatPointer,
    breakpoint_count: int,
    x: FloatPointer,
) -> int:
    merged_count = breakpoint_index = 0
    for edge in range(edge_count):
        while breakpoint_index < breakpoint_count:
            edges[merged_count] = locate_breakpoint(x, breakpoints, breakpoint_index)
            if edges[merged_count] >= cell_edges[edge]:
                break
            merged_count, breakpoint_index = merged_count + 1, breakpoint_index + 1
        edges[merged_count] = cell_edges[edge]
        merged_count += 1
    return merged_count


def _compute_quadrature_points(
    points: FloatPointer,
    weights: FloatPointer,
    edges: FloatPointer,
    edge_count: int,
    gauss_rule: FloatPointer,
) -> int:
    for k in range(ORDER):
        node_points, node_weights, right_edges = (
            advance(points, k * (edge_count - 1)),
            advance(weights, k * (edge_count - 1)),
            advance(edges, 1),
        )
        fraction, unit_weight = gauss_rule[k], gauss_rule[ORDER + k]
        for cell in range(edge_count - 1):
            node_points[cell] = edges[cell] + fraction * (right_edges[cell] - edges[cell])
            node_weights[cell] = unit_weight * (right_edges[cell] - edges[cell])
    return ORDER * (edge_count - 1)


def _sum_moments(
    aggregate: FloatPointer,
    points: FloatPointer,
    weights: FloatPointer,
    point_count: int,
    inverse_width: float,
) -> tuple[float, float]:
    area = moment = 0.0
    for j in range(point_count):
        weighted_degree = aggregate[j] * (weights[j] * inverse_width)
        area, moment = area + weighted_degree, moment + weighted_degree * points[j]
    return area, moment


_sum_moments.allows_reassociation = True  # type: ignore[attr-defined]
