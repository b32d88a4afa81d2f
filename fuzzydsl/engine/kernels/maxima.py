"""Maxima of a curved aggregated set, refined on the exact membership functions.

A polyline with error e in degree locates a rounded peak only to √e, and cannot rank peaks closer than e.
Here it only brackets the peaks and plateau edges, which a multisection search then locates.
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
from fuzzydsl.engine.kernels.polyline import ACTIVATION_SIZE, FIRING_SIZE

#: A local maximum of the polyline is refined if it is within this fraction of the highest.
CANDIDATE_MARGIN = 1e-2
#: Peaks within this relative difference are equally high, as in the built-in defuzzifiers.
TIE_TOLERANCE = 1e-12
#: The relative rounding error of an aggregated degree.
ROUNDING_ERROR = 4e-15
#: The relative drop beyond an edge that distinguishes a plateau from a peak that is flat to rounding.
MIN_EDGE_DROP = 1e-10
#: A search step samples this many cells on each side of the centre of its bracket.
HALF_CELLS = 8
SAMPLE_COUNT = 2 * HALF_CELLS + 1
#: Enough steps to reduce any bracket to adjacent floats, and to locate an edge to 1e-9 of its cell.
MAX_PEAK_STEPS, EDGE_STEPS = 18, 8
#: The scratch regions, in the order of `compute_layout`.
POINTS, DEGREES, LEVELS, SAMPLES, IMPLIED, RESULT_X, RESULT_DEGREES = range(7)

#: The arguments of `_sample_aggregate`: memory, scratch, firings, their count, activations, pipelines,
#: the aggregation and its parameters.
type RowSet = tuple[
    FloatPointer, FloatPointer, FloatPointer, int, CodePointer, CodePointer, KernelHandle, FloatPointer
]


def compute_layout(max_points: int) -> tuple[int, ...]:
    """Return the offset of each scratch region, then the total size, for a polyline of `max_points`."""
    # At most every second point starts an interval of maxima. Each takes 4 points, and the range's ends 2.
    size, result_size = SAMPLE_COUNT, 4 * ((max_points + 1) // 2) + 2
    return 0, size, 2 * size, 3 * size, 4 * size, 5 * size, 5 * size + result_size, 5 * size + 2 * result_size


def defuzzify_maxima(
    row_count: int,
    out: FloatPointer,
    support: FloatPointer,
    memory: FloatPointer,
    activation_count: int,
    activations: CodePointer,
    aggregation: KernelHandle,
    aggregation_parameters: FloatPointer,
    defuzzifier: KernelHandle,
    defuzzifier_parameters: FloatPointer,
    pipelines: CodePointer,
    search_flags: int,
    table: FloatPointer,
) -> None:
    """Apply `defuzzifier`, which depends only on where a set is highest, to each row's intervals of maxima.

    `table` is the offset of this kernel's scratch, followed by a polyline's header.
    """
    scratch, header = advance(memory, int(table[0])), advance(table, 1)
    x, knot_count, polyline_scratch = (
        advance(memory, int(header[0])),
        int(header[4]),
        advance(memory, int(header[3])),
    )
    layout = polyline.compute_layout(knot_count, activation_count, int(header[5]))
    firings, breakpoints = (
        get_region(polyline_scratch, layout, polyline.FIRINGS),
        get_region(polyline_scratch, layout, polyline.BREAKPOINTS),
    )
    knot_degrees = get_region(polyline_scratch, layout, polyline.KNOT_DEGREES)
    breakpoint_degrees = get_region(polyline_scratch, layout, polyline.BREAKPOINT_DEGREES)
    line_x, line_degrees = (
        get_region(polyline_scratch, layout, polyline.LINE_X),
        get_region(polyline_scratch, layout, polyline.LINE_DEGREES),
    )
    result_x = get_region(scratch, compute_layout(knot_count + int(header[5])), RESULT_X)
    result_degrees = get_region(scratch, compute_layout(knot_count + int(header[5])), RESULT_DEGREES)
    for i in range(row_count):
        firing_count, breakpoint_count = polyline.aggregate_row(
            i,
            memory,
            activation_count,
            activations,
            aggregation,
            aggregation_parameters,
            search_flags,
            header,
        )
        row = (
            memory,
            scratch,
            firings,
            firing_count,
            activations,
            pipelines,
            aggregation,
            aggregation_parameters,
        )
        _resample_breakpoints(row, x, breakpoints, breakpoint_degrees, breakpoint_count)
        support[i] = polyline.merge_polyline(
            line_x,
            line_degrees,
            x,
            knot_degrees,
            knot_count,
            breakpoints,
            breakpoint_degrees,
            breakpoint_count,
        )
        if support[i]:
            max_degree = _refine_peaks(row, line_x, line_degrees, knot_count + breakpoint_count)
            size = _write_intervals(
                row, result_x, result_degrees, line_x, line_degrees, knot_count + breakpoint_count, max_degree
            )
            call_operator(
                defuzzifier, advance(out, i), result_x, result_degrees, defuzzifier_parameters, size
            )


def _get_buffer(row: RowSet, index: int) -> FloatPointer:
    return get_region(row[1], compute_layout(0), index)


def _sample_aggregate(row: RowSet, size: int) -> None:
    """Write the exact aggregated degrees at the first `size` `POINTS` to `DEGREES`."""
    memory, _, firings, firing_count, activations, pipelines, aggregation, parameters = row
    points, degrees, levels = _get_buffer(row, POINTS), _get_buffer(row, DEGREES), _get_buffer(row, LEVELS)
    samples, implied = _get_buffer(row, SAMPLES), _get_buffer(row, IMPLIED)
    fill(degrees, 0.0, size)
    for f in range(firing_count):
        activation = advance(activations, ACTIVATION_SIZE * int(firings[FIRING_SIZE * f + 2]))
        polyline.sample_set(samples, points, size, memory, pipelines, activation[1])
        fill(levels, firings[FIRING_SIZE * f], size)
        call_operator(activation[2], implied, levels, samples, advance(memory, activation[3]), size)
        call_operator(aggregation, degrees, degrees, implied, parameters, size)


def _resample_breakpoints(
    row: RowSet,
    x: FloatPointer,
    breakpoints: FloatPointer,
    breakpoint_degrees: FloatPointer,
    breakpoint_count: int,
) -> None:
    """Replace the interpolated `breakpoint_degrees`, which may exceed the maximum, with exact ones."""
    points, degrees = _get_buffer(row, POINTS), _get_buffer(row, DEGREES)
    for first in range(0, breakpoint_count, SAMPLE_COUNT):
        size = min(SAMPLE_COUNT, breakpoint_count - first)
        for j in range(size):
            points[j] = polyline.locate_breakpoint(x, breakpoints, first + j)
        _sample_aggregate(row, size)
        for j in range(size):
            breakpoint_degrees[first + j] = degrees[j]


def _refine_peaks(row: RowSet, x: FloatPointer, degrees: FloatPointer, size: int) -> float:
    """Move each high local maximum of the polyline to the exact peak nearby. Return the highest degree."""
    max_degree = 0.0
    for j in range(size):
        max_degree = max(max_degree, degrees[j])
    threshold = max_degree * (1 - CANDIDATE_MARGIN)
    for j in range(size):
        if degrees[j] < threshold:
            continue
        left, right, error = max(j - 1, 0), min(j + 1, size - 1), degrees[j] * ROUNDING_ERROR
        higher, lower = max(degrees[left], degrees[right]), min(degrees[left], degrees[right])
        if higher - error <= degrees[j] and lower + error < degrees[j]:
            position, degree = _search_peak(row, x[left], x[j], x[right])
            if degree > degrees[j] + error:
                x[j], degrees[j], max_degree = position, degree, max(max_degree, degree)
    return max_degree


def _search_peak(row: RowSet, left: float, centre: float, right: float) -> tuple[float, float]:
    """Return the position and degree of the maximum from `left` to `right`, given a high point `centre`."""
    points, degrees = _get_buffer(row, POINTS), _get_buffer(row, DEGREES)
    best = HALF_CELLS
    for _ in range(MAX_PEAK_STEPS):
        for j in range(HALF_CELLS + 1):
            points[HALF_CELLS - j] = centre + (left - centre) * (j / HALF_CELLS)
            points[HALF_CELLS + j] = centre + (right - centre) * (j / HALF_CELLS)
        _sample_aggregate(row, SAMPLE_COUNT)
        best = HALF_CELLS
        for j in range(SAMPLE_COUNT):
            best = j if degrees[j] > degrees[best] else best
        first = last = best
        for j in range(SAMPLE_COUNT):
            if degrees[j] >= degrees[best] * (1 - ROUNDING_ERROR):
                first, last = min(first, j), max(last, j)
        if points[last] - points[first] >= (right - left) / 5:  # Flat to rounding.
            break
        left, centre, right = points[max(best - 1, 0)], points[best], points[min(best + 1, SAMPLE_COUNT - 1)]
    return points[best], degrees[best]


def _write_intervals(
    row: RowSet,
    out_x: FloatPointer,
    out_degrees: FloatPointer,
    x: FloatPointer,
    degrees: FloatPointer,
    size: int,
    max_degree: float,
) -> int:
    """Write a polyline that is `max_degree` on the maxima and 0 elsewhere. Return its point count."""
    out_x[0], out_degrees[0] = x[0], 0.0
    threshold, out_size, first = max_degree * (1 - TIE_TOLERANCE), 1, 0
    for j in range(size):
        if degrees[j] < threshold:
            first = j + 1
        elif j + 1 == size or degrees[j + 1] < threshold:
            start = _search_edge(row, x[first], x[max(first - 1, 0)], degrees[first])
            end = _search_edge(row, x[j], x[min(j + 1, size - 1)], degrees[j])
            for k in range(4):
                out_x[out_size + k] = start if k < 2 else end
                out_degrees[out_size + k] = max_degree if 0 < k < 3 else 0.0
            out_size += 4
    out_x[out_size], out_degrees[out_size] = x[size - 1], 0.0
    return out_size + 1


def _search_edge(row: RowSet, inside: float, outside: float, degree: float) -> float:
    """Return where the plateau at `degree` ends from `inside` to `outside`, or `inside` if it is a peak."""
    points, degrees = _get_buffer(row, POINTS), _get_buffer(row, DEGREES)
    edge, outer_bound = inside, outside
    for _ in range(EDGE_STEPS):
        for j in range(SAMPLE_COUNT):
            points[j] = edge + (outer_bound - edge) * (j / (SAMPLE_COUNT - 1))
        _sample_aggregate(row, SAMPLE_COUNT)
        last = SAMPLE_COUNT - 2
        while last and degrees[last] < degree * (1 - ROUNDING_ERROR):
            last -= 1
        edge, outer_bound = points[last], points[last + 1]
    points[0] = outer_bound + (edge - inside) if 2 * abs(edge - inside) < abs(outside - inside) else outside
    reaches_outside = points[0] == outside
    _sample_aggregate(row, 1)
    return edge if reaches_outside or degrees[0] < degree * (1 - MIN_EDGE_DROP) else inside
