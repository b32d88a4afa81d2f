"""Area and moment of the maximum of curved sets that are scaled by their levels.

Between two changes of the dominant set the integrals come from a table, so only the changes are searched.
"""

from fuzzydsl.engine.kernels.pointers import CodePointer, FloatPointer, advance, limit_view

#: A span of this many cells is skipped if the sets' error bounds prove that the dominant set does not change.
SPAN_CELLS = 32
#: A set's bounds in a span are (largest deviation from its chord, lowest degree, highest degree).
BOUNDS_SIZE = 3


def integrate_envelope(
    row_count: int,
    area: FloatPointer,
    moment: FloatPointer,
    memory: FloatPointer,
    set_count: int,
    levels: CodePointer,
    table: FloatPointer,
    scratch: FloatPointer,
) -> None:
    """Write the `area` and `moment` of each row's upper envelope. `scratch` holds `set_count` floats.

    `levels` has the register offset of each set's level. The table has the knots; the degrees, cumulative
    areas and cumulative moments, each (knot_count, set_count); and the bounds, (span_count, set_count,
    `BOUNDS_SIZE`).
    """
    x, knot_count, row_levels = advance(memory, int(table[0])), int(table[1]), limit_view(scratch, set_count)
    degrees, size = advance(x, knot_count), knot_count * set_count
    areas, moments, bounds = advance(degrees, size), advance(degrees, 2 * size), advance(degrees, 3 * size)
    for i in range(row_count):
        for k in range(set_count):
            row_levels[k] = memory[levels[k] + i]
        area[i] = moment[i] = 0.0
        start, dominant = 0, _find_dominant(row_levels, degrees, set_count, 0)
        while start < knot_count - 1:
            end = _find_last_dominated_knot(
                row_levels, degrees, bounds, set_count, knot_count, start, dominant
            )
            first, last = start * set_count + dominant, end * set_count + dominant
            area[i] += row_levels[dominant] * (areas[last] - areas[first])
            moment[i] += row_levels[dominant] * (moments[last] - moments[first])
            if end < knot_count - 1:
                mean, first_moment, dominant = _integrate_cell(
                    row_levels, advance(degrees, end * set_count), set_count, dominant
                )
                width = x[end + 1] - x[end]
                weight = width / (x[knot_count - 1] - x[0])
                area[i] += weight * mean
                moment[i] += weight * (mean * x[end] + first_moment * width)
            start = end + 1


def _find_dominant(levels: FloatPointer, degrees: FloatPointer, set_count: int, dominant: int) -> int:
    """Return the index of the highest scaled set at one knot. `dominant` wins a tie."""
    max_degree = levels[dominant] * degrees[dominant]
    for k in range(set_count):
        if levels[k] * degrees[k] > max_degree:
            max_degree, dominant = levels[k] * degrees[k], k
    return dominant


def _find_last_dominated_knot(
    levels: FloatPointer,
    degrees: FloatPointer,
    bounds: FloatPointer,
    set_count: int,
    knot_count: int,
    start: int,
    dominant: int,
) -> int:
    """Return the last knot up to which set `dominant` stays the highest, from knot `start`."""
    while start < knot_count - 1:
        if start % SPAN_CELLS == 0:
            end = min(start + SPAN_CELLS, knot_count - 1)
            left, right = advance(degrees, start * set_count), advance(degrees, end * set_count)
            span_bounds = advance(bounds, start // SPAN_CELLS * set_count * BOUNDS_SIZE)
            if _dominates_span(levels, left, right, span_bounds, set_count, dominant):
                start = end
                continue
        if _find_dominant(levels, advance(degrees, (start + 1) * set_count), set_count, dominant) != dominant:
            break
        start += 1
    return start


def _dominates_span(
    levels: FloatPointer,
    left: FloatPointer,
    right: FloatPointer,
    bounds: FloatPointer,
    set_count: int,
    dominant: int,
) -> bool:
    """Return whether a lower bound of set `dominant` is above an upper bound of every other set.

    Constant bounds separate tails of different magnitude, and bounds around the chords separate the rest.
    """
    level, dominant_bounds = levels[dominant], advance(bounds, BOUNDS_SIZE * dominant)
    left_bound, right_bound = (
        level * (left[dominant] - dominant_bounds[0]),
        level * (right[dominant] - dominant_bounds[0]),
    )
    for k in range(set_count):
        other_bounds = advance(bounds, BOUNDS_SIZE * k)
        if k == dominant or levels[k] * other_bounds[2] <= level * dominant_bounds[1]:
            continue
        if (
            levels[k] * (left[k] + other_bounds[0]) > left_bound
            or levels[k] * (right[k] + other_bounds[0]) > right_bound
        ):
            return False
    return True


def _integrate_cell(
    levels: FloatPointer, left: FloatPointer, set_count: int, dominant: int
) -> tuple[float, float, int]:
    """Return ∫f dt and ∫tf dt from 0 to 1 for the envelope f of one cell's chords, and the set on top at 1.

    `left` has the degrees at the cell's left knot, followed by those at its right knot.
    """
    right, start, area, moment = advance(left, set_count), 0.0, 0.0, 0.0
    while True:
        at_left, at_right = levels[dominant] * left[dominant], levels[dominant] * right[dominant]
        end, successor = 1.0, dominant
        for k in range(set_count):
            excess = levels[k] * right[k] - at_right
            if excess > 0:
                deficit = max(at_left - levels[k] * left[k], 0.0)
                crossing = max(deficit / (deficit + excess), start)
                if crossing <= end:
                    end, successor = crossing, k
        low, high = at_left * (1 - start) + at_right * start, at_left * (1 - end) + at_right * end
        area += (end - start) * (low + high) / 2
        moment += (end - start) * (start * (2 * low + high) + end * (low + 2 * high)) / 6
        if successor == dominant:
            return area, moment, dominant
        start, dominant = end, successor
