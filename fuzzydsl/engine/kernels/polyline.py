"""The aggregated set of one row as a polyline, for any implication, aggregation and defuzzifier.

The sets are tabulated on shared knots (see `engine.tabulation`). Each row adds the few breakpoints that its
levels cause between two knots.
"""

from fuzzydsl.engine.kernels.pointers import (
    CodePointer,
    FloatPointer,
    KernelHandle,
    advance,
    call_operator,
    copy,
    fill,
    get_region,
)

#: Search flags: a set crosses its own level, a lower level, 1 - its level, or another scaled set.
OWN_LEVEL, ANY_LEVEL, COMPLEMENT_LEVEL, SET_CROSSINGS = 1, 2, 4, 8
#: With this flag, a level crossing exactly at a knot also gives a breakpoint.
INCLUDE_KNOTS = 16
#: An activation is (level register, set index, implication, offset of the implication's parameters).
ACTIVATION_SIZE = 4
#: A firing is (level, set index, activation index).
FIRING_SIZE = 3
#: A breakpoint is (cell, left fraction, right fraction). Both fractions are stored, since one may be tiny.
BREAKPOINT_SIZE = 3
#: Each set's entry in the index is (first knot, last knot, first turning point, last turning point).
INDEX_ENTRY_SIZE = 4
#: The scratch regions, in the order of `compute_layout`.
FIRINGS, BREAKPOINTS, BREAKPOINT_SAMPLES, BREAKPOINT_DEGREES, KNOT_DEGREES, IMPLIED, LINE_X, LINE_DEGREES = (
    range(8)
)


def compute_layout(knot_count: int, activation_count: int, max_breakpoints: int) -> tuple[int, ...]:
    """Return the offset of each scratch region, then the total size, for a table with these dimensions.

    It has `knot_count` knots, and a row has `activation_count` activations and at most `max_breakpoints`.
    """
    point_count = knot_count + max_breakpoints
    breakpoints = FIRING_SIZE * activation_count
    breakpoint_samples = breakpoints + BREAKPOINT_SIZE * max_breakpoints
    breakpoint_degrees = breakpoint_samples + max_breakpoints
    knot_degrees = breakpoint_degrees + max_breakpoints
    implied = knot_degrees + knot_count
    line_x = implied + point_count
    line_degrees = line_x + point_count
    size = line_degrees + point_count
    return (
        0,
        breakpoints,
        breakpoint_samples,
        breakpoint_degrees,
        knot_degrees,
        implied,
        line_x,
        line_degrees,
        size,
    )


def defuzzify_sets(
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
    is_moments_only: int,
    search_flags: int,
    table: FloatPointer,
) -> None:
    """Write each row's defuzzified value to `out`, and its number of nonzero points to `support`.

    With `is_moments_only`, write the moment and the area instead. `table` is a `tabulate_polyline` header.
    """
    x, knot_count, scratch = advance(memory, int(table[0])), int(table[4]), advance(memory, int(table[3]))
    layout = compute_layout(knot_count, activation_count, int(table[5]))
    breakpoints, breakpoint_degrees = (
        get_region(scratch, layout, BREAKPOINTS),
        get_region(scratch, layout, BREAKPOINT_DEGREES),
    )
    line_x, line_degrees = get_region(scratch, layout, LINE_X), get_region(scratch, layout, LINE_DEGREES)
    knot_degrees = get_region(scratch, layout, KNOT_DEGREES)
    for i in range(row_count):
        _, breakpoint_count = aggregate_row(
            i, memory, activation_count, activations, aggregation, aggregation_parameters, search_flags, table
        )
        if is_moments_only:
            support[i], out[i] = _integrate_polyline(
                x, knot_degrees, knot_count, breakpoints, breakpoint_degrees, breakpoint_count
            )
            continue
        support[i] = merge_polyline(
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
            call_operator(
                defuzzifier,
                advance(out, i),
                line_x,
                line_degrees,
                defuzzifier_parameters,
                knot_count + breakpoint_count,
            )


def aggregate_row(
    row: int,
    memory: FloatPointer,
    activation_count: int,
    activations: CodePointer,
    aggregation: KernelHandle,
    aggregation_parameters: FloatPointer,
    search_flags: int,
    table: FloatPointer,
) -> tuple[int, int]:
    """Write the firings, breakpoints and aggregated degrees of `row` to the scratch of `table`.

    Return the numbers of firings and of breakpoints.
    """
    knot_count, scratch = int(table[4]), advance(memory, int(table[3]))
    degrees, index = advance(memory, int(table[0]) + 3 * knot_count), advance(memory, int(table[1]))
    layout = compute_layout(knot_count, activation_count, int(table[5]))
    firings, breakpoints = get_region(scratch, layout, FIRINGS), get_region(scratch, layout, BREAKPOINTS)
    breakpoint_samples, implied = (
        get_region(scratch, layout, BREAKPOINT_SAMPLES),
        get_region(scratch, layout, IMPLIED),
    )
    breakpoint_degrees = get_region(scratch, layout, BREAKPOINT_DEGREES)
    knot_degrees = get_region(scratch, layout, KNOT_DEGREES)
    levels = get_region(scratch, layout, LINE_X)  # Unused until the polyline is merged.
    firing_count = gather_firings(firings, memory, activations, activation_count, row)
    turning_points = advance(memory, int(table[2]))
    breakpoint_count = find_breakpoints(
        breakpoints, firings, firing_count, degrees, knot_count, index, turning_points, search_flags
    )
    fill(knot_degrees, 0.0, knot_count)
    fill(breakpoint_degrees, 0.0, breakpoint_count)
    for f in range(firing_count):
        level, samples = (
            firings[FIRING_SIZE * f],
            advance(degrees, int(firings[FIRING_SIZE * f + 1]) * knot_count),
        )
        entry = advance(index, INDEX_ENTRY_SIZE * int(firings[FIRING_SIZE * f + 1]))
        activation = advance(activations, ACTIVATION_SIZE * int(firings[FIRING_SIZE * f + 2]))
        for b in range(breakpoint_count):
            cell = int(breakpoints[BREAKPOINT_SIZE * b])
            breakpoint_samples[b] = (
                breakpoints[BREAKPOINT_SIZE * b + 2] * samples[cell]
                + breakpoints[BREAKPOINT_SIZE * b + 1] * samples[cell + 1]
            )
        for is_breakpoint_pass in range(2):
            first = 0 if is_breakpoint_pass else int(entry[0])
            size = breakpoint_count if is_breakpoint_pass else int(entry[1]) + 1 - first
            degree = breakpoint_samples if is_breakpoint_pass else advance(samples, first)
            aggregate = breakpoint_degrees if is_breakpoint_pass else advance(knot_degrees, first)
            fill(levels, level, size)
            call_operator(activation[2], implied, levels, degree, advance(memory, activation[3]), size)
            call_operator(aggregation, aggregate, aggregate, implied, aggregation_parameters, size)
    return firing_count, breakpoint_count


def sample_set(
    out: FloatPointer,
    points: FloatPointer,
    size: int,
    memory: FloatPointer,
    pipelines: CodePointer,
    set_index: int,
) -> None:
    """Write the exact degrees of set `set_index` at `size` `points` to `out`.

    Set k is defined by the (operator, parameters) pairs from `pipelines[k]` to `pipelines[k + 1]`.
    """
    for offset in range(pipelines[set_index], pipelines[set_index + 1], 2):
        operand = points if offset == pipelines[set_index] else out
        call_operator(pipelines[offset], out, operand, out, advance(memory, pipelines[offset + 1]), size)


def gather_firings(
    firings: FloatPointer, memory: FloatPointer, activations: CodePointer, activation_count: int, row: int
) -> int:
    """Write to `firings` the `activations` whose level is positive in `row`. Return their count."""
    firing_count = 0
    for activation_index in range(activation_count):
        firing = advance(firings, FIRING_SIZE * firing_count)
        firing[0], firing[1], firing[2] = (
            memory[activations[ACTIVATION_SIZE * activation_index] + row],
            activations[ACTIVATION_SIZE * activation_index + 1],
            activation_index,
        )
        firing_count += 1 if firing[0] > 0 else 0
    return firing_count


def compute_max_breakpoints(activation_count: int, run_count: int, cell_count: int, search_flags: int) -> int:
    """Return an upper bound on the result of `find_breakpoints`, with one term for each of `search_flags`.

    No set has more than `run_count` monotone runs, or a support of more than `cell_count` cells.
    """
    pair_count = activation_count * (activation_count - 1) // 2
    return (
        bool(search_flags & OWN_LEVEL) * activation_count * run_count
        + bool(search_flags & COMPLEMENT_LEVEL) * activation_count * run_count
        + bool(search_flags & ANY_LEVEL) * pair_count * run_count
        + bool(search_flags & SET_CROSSINGS) * pair_count * cell_count
    )


def find_breakpoints(
    breakpoints: FloatPointer,
    firings: FloatPointer,
    firing_count: int,
    degrees: FloatPointer,
    knot_count: int,
    index: FloatPointer,
    turning_points: FloatPointer,
    search_flags: int,
) -> int:
    """Write the sorted `breakpoints` of `firings` that `search_flags` selects. Return their count."""
    breakpoint_count = 0
    for f in range(firing_count):
        level, set_degrees = (
            firings[FIRING_SIZE * f],
            advance(degrees, int(firings[FIRING_SIZE * f + 1]) * knot_count),
        )
        entry = advance(index, INDEX_ENTRY_SIZE * int(firings[FIRING_SIZE * f + 1]))
        if search_flags & COMPLEMENT_LEVEL:
            breakpoint_count = _add_level_crossings(
                breakpoints, breakpoint_count, set_degrees, entry, turning_points, 1 - level, search_flags
            )
        for g in range(firing_count):
            other_level = firings[FIRING_SIZE * g]
            if (search_flags & OWN_LEVEL and g == f) or (search_flags & ANY_LEVEL and other_level < level):
                breakpoint_count = _add_level_crossings(
                    breakpoints,
                    breakpoint_count,
                    set_degrees,
                    entry,
                    turning_points,
                    other_level,
                    search_flags,
                )
            if search_flags & SET_CROSSINGS and g < f:
                other_degrees = advance(degrees, int(firings[FIRING_SIZE * g + 1]) * knot_count)
                for cell in range(int(entry[0]), int(entry[1])):
                    left_difference = level * set_degrees[cell] - other_level * other_degrees[cell]
                    right_difference = level * set_degrees[cell + 1] - other_level * other_degrees[cell + 1]
                    if left_difference < 0 < right_difference or right_difference < 0 < left_difference:
                        breakpoint_count = _insert_breakpoint(
                            breakpoints, breakpoint_count, cell, left_difference, right_difference
                        )
    return breakpoint_count


def _add_level_crossings(
    breakpoints: FloatPointer,
    breakpoint_count: int,
    set_degrees: FloatPointer,
    entry: FloatPointer,
    turning_points: FloatPointer,
    level: float,
    search_flags: int,
) -> int:
    """Add a breakpoint wherever `set_degrees` crosses `level`. It is monotone between `turning_points`."""
    for run_index in range(int(entry[2]), int(entry[3])):
        low, high = int(turning_points[run_index]), int(turning_points[run_index + 1])
        is_below = set_degrees[low] < level
        if is_below != (set_degrees[high] < level):
            while high - low > 1:
                middle = (low + high) >> 1
                low, high = (middle, high) if (set_degrees[middle] < level) == is_below else (low, middle)
            if search_flags & INCLUDE_KNOTS or max(set_degrees[low], set_degrees[high]) > level:
                breakpoint_count = _insert_breakpoint(
                    breakpoints, breakpoint_count, low, set_degrees[low] - level, set_degrees[high] - level
                )
    return breakpoint_count


def _insert_breakpoint(
    breakpoints: FloatPointer, breakpoint_count: int, cell: int, left: float, right: float
) -> int:
    """Insert, in order, the point of `cell` at which the line from `left` to `right` is zero."""
    left_fraction, right_fraction, offset = (
        left / (left - right),
        right / (right - left),
        BREAKPOINT_SIZE * breakpoint_count,
    )
    while offset and (
        breakpoints[offset - 3] > cell
        or (
            breakpoints[offset - 3] == cell
            and breakpoints[offset - 2] * right_fraction > left_fraction * breakpoints[offset - 1]
        )
    ):
        breakpoints[offset], breakpoints[offset + 1], breakpoints[offset + 2] = (
            breakpoints[offset - 3],
            breakpoints[offset - 2],
            breakpoints[offset - 1],
        )
        offset -= BREAKPOINT_SIZE
    breakpoints[offset], breakpoints[offset + 1], breakpoints[offset + 2] = (
        cell,
        left_fraction,
        right_fraction,
    )
    return breakpoint_count + 1


def locate_breakpoint(x: FloatPointer, breakpoints: FloatPointer, index: int) -> float:
    """Return the position of entry `index` of `breakpoints` between the knots `x`."""
    cell = int(breakpoints[BREAKPOINT_SIZE * index])
    position: float = min(
        x[cell] + breakpoints[BREAKPOINT_SIZE * index + 1] * (x[cell + 1] - x[cell]), x[cell + 1]
    )
    return position


def _integrate_polyline(
    x: FloatPointer,
    knot_degrees: FloatPointer,
    knot_count: int,
    breakpoints: FloatPointer,
    breakpoint_degrees: FloatPointer,
    breakpoint_count: int,
) -> tuple[float, float]:
    """Return the area and moment. The knot weights follow `x`; each breakpoint adds a triangle to a chord."""
    area, moment = (
        _compute_dot_product(knot_degrees, advance(x, knot_count), knot_count),
        _compute_dot_product(knot_degrees, advance(x, 2 * knot_count), knot_count),
    )
    for b in range(breakpoint_count):
        cell, right_fraction = int(breakpoints[BREAKPOINT_SIZE * b]), breakpoints[BREAKPOINT_SIZE * b + 2]
        is_same_cell = b > 0 and breakpoints[BREAKPOINT_SIZE * (b - 1)] == cell
        start, remaining_fraction = (
            (breakpoint_degrees[b - 1], breakpoints[BREAKPOINT_SIZE * b - 1])
            if is_same_cell
            else (knot_degrees[cell], 1.0)
        )
        dx = x[cell + 1] - x[cell]
        chord_degree = (
            knot_degrees[cell + 1] + (start - knot_degrees[cell + 1]) * (right_fraction / remaining_fraction)
            if remaining_fraction > 0
            else start
        )
        triangle = (
            (breakpoint_degrees[b] - chord_degree)
            * remaining_fraction
            * (dx / (x[knot_count - 1] - x[0]))
            / 2
        )
        area, moment = (
            area + triangle,
            moment + triangle * (x[cell + 1] - dx * (remaining_fraction + right_fraction) / 3),
        )
    return area, moment


def _compute_dot_product(a: FloatPointer, b: FloatPointer, count: int) -> float:
    total = 0.0
    for i in range(count):
        total += a[i] * b[i]
    return total


_compute_dot_product.allows_reassociation = True  # type: ignore[attr-defined]


def merge_polyline(
    line_x: FloatPointer,
    line_degrees: FloatPointer,
    x: FloatPointer,
    knot_degrees: FloatPointer,
    knot_count: int,
    breakpoints: FloatPointer,
    breakpoint_degrees: FloatPointer,
    breakpoint_count: int,
) -> int:
    """Merge knots and breakpoints into `line_x` and `line_degrees`. Return the number of nonzero points."""
    first = 0
    for b in range(breakpoint_count + 1):
        last = int(breakpoints[BREAKPOINT_SIZE * b]) + 1 if b < breakpoint_count else knot_count
        copy(advance(line_x, first + b), advance(x, first), last - first)
        copy(advance(line_degrees, first + b), advance(knot_degrees, first), last - first)
        if b < breakpoint_count:
            line_x[last + b] = locate_breakpoint(x, breakpoints, b)
            line_degrees[last + b] = breakpoint_degrees[b]
        first = last
    nonzero_count = 0
    for j in range(knot_count + breakpoint_count):
        nonzero_count += line_degrees[j] > 0
    return nonzero_count
