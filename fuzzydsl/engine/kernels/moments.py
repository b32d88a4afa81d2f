"""Area and moment of clipped or scaled sets, in closed form.

The range is partitioned into intervals in which each set is monotone and no two cross. With the sets B_k of
an interval in descending order, and M_k the running maximum of the first k levels,

    max_k min(level_k, B_k) = Σ_k min(M_k, B_k) - min(M_{k-1}, B_k),

because between M_{k-1} and M_k, set k is the highest set whose level reaches that degree. This holds for
any overlap.

A table (see `engine.tabulation`) lists monotone runs, each as nodes from its low end. A run is one set on
one interval, or on consecutive intervals with the same sets above it, since M_{k-1} ignores their order.
"""

from fuzzydsl.engine.kernels.pointers import CodePointer, FloatPointer, advance, copy, fill

#: A run is (set index, number of sets above it, first node, segment count).
RUN_SIZE = 4
#: A node is (degree, x, cumulative area, cumulative moment). Areas are in units of the range's width.
NODE_SIZE = 4
#: The scratch floats that `add_clipped_sets` needs for each row.
SCRATCH_SIZE = 3


def add_clipped_sets(
    row_count: int,
    area: FloatPointer,
    moment: FloatPointer,
    memory: FloatPointer,
    levels: CodePointer,
    table: FloatPointer,
    running_maxima: FloatPointer,
    scratch: FloatPointer,
) -> None:
    """Add to `area` and `moment` the maximum of sets clipped at `levels`. `running_maxima` holds each M_k."""
    nodes, inverse_width = advance(memory, int(table[2])), table[3]
    for offset in range(int(table[0]), int(table[1]), RUN_SIZE):
        level, run_nodes = (
            advance(memory, levels[int(memory[offset])]),
            advance(nodes, NODE_SIZE * int(memory[offset + 2])),
        )
        running_max = advance(running_maxima, row_count * int(memory[offset + 1]))
        if memory[offset + 1]:
            copy(running_max, advance(running_maxima, row_count * int(memory[offset + 1] - 1)), row_count)
        else:
            fill(running_max, 0.0, row_count)
        if memory[offset + 3] == 1:
            _add_linear_run(row_count, area, moment, level, running_max, run_nodes, inverse_width)
        else:
            _add_curved_run(
                row_count,
                area,
                moment,
                level,
                running_max,
                run_nodes,
                int(memory[offset + 3]),
                inverse_width,
                scratch,
            )


def add_scaled_set(
    row_count: int,
    area: FloatPointer,
    moment: FloatPointer,
    memory: FloatPointer,
    level: FloatPointer,
    table: FloatPointer,
) -> None:
    """Add to `area` and `moment` the one set in `table`, scaled by `level`."""
    set_area = set_moment = 0.0
    for offset in range(int(table[0]), int(table[1]), RUN_SIZE):
        last = advance(memory, int(table[2] + NODE_SIZE * (memory[offset + 2] + memory[offset + 3])))
        set_area, set_moment = set_area + last[2], set_moment + last[3]
    for i in range(row_count):
        area[i] += level[i] * set_area
        moment[i] += level[i] * set_moment


def invert_monotone_set(
    row_count: int, out: FloatPointer, level: FloatPointer, memory: FloatPointer, table: FloatPointer
) -> None:
    """Write to `out` the first point at which the monotone run in `table` reaches each row's `level`."""
    nodes, segment_count = advance(memory, int(table[0])), int(table[1] - table[0]) // NODE_SIZE - 1
    _find_segments(row_count, out, level, nodes, segment_count)
    for i in range(row_count):
        node = advance(nodes, NODE_SIZE * int(out[i]))
        fraction = min(max((level[i] - node[0]) * _compute_inverse_rise(node), 0.0), 1.0)
        out[i] = node[1] + fraction * (node[NODE_SIZE + 1] - node[1])


def _add_linear_run(
    row_count: int,
    area: FloatPointer,
    moment: FloatPointer,
    level: FloatPointer,
    running_max: FloatPointer,
    node: FloatPointer,
    inverse_width: float,
) -> None:
    low, high, start, dx = node[0], node[NODE_SIZE], node[1], node[NODE_SIZE + 1] - node[1]
    width, inverse_rise = abs(dx) * inverse_width, _compute_inverse_rise(node)
    for i in range(row_count):
        new_max = level[i] if level[i] > running_max[i] else running_max[i]
        upper_area, upper_moment = _integrate_clipped_line(new_max, low, high, inverse_rise)
        lower_area, lower_moment = _integrate_clipped_line(running_max[i], low, high, inverse_rise)
        area[i] += width * (upper_area - lower_area)
        moment[i] += width * (start * (upper_area - lower_area) + dx * (upper_moment - lower_moment))
        running_max[i] = new_max


def _add_curved_run(
    row_count: int,
    area: FloatPointer,
    moment: FloatPointer,
    level: FloatPointer,
    running_max: FloatPointer,
    nodes: FloatPointer,
    segment_count: int,
    inverse_width: float,
    scratch: FloatPointer,
) -> None:
    rows, clip_levels, segment_indices, active_count = (
        scratch,
        advance(scratch, row_count),
        advance(scratch, 2 * row_count),
        0,
    )
    max_degree = nodes[NODE_SIZE * segment_count]
    for i in range(row_count):
        rows[active_count] = i
        active_count += 1 if min(level[i], max_degree) > running_max[i] else 0
    for side in range(2):
        sign, side_levels, search_count = 1.0 - 2 * side, running_max if side else level, 0
        for k in range(active_count):
            row = rows[k]
            rows[search_count], clip_levels[search_count] = row, side_levels[int(row)]
            search_count += 1 if clip_levels[search_count] > 0 else 0  # A level of 0 contributes nothing.
        _find_segments(search_count, segment_indices, clip_levels, nodes, segment_count)
        for k in range(search_count):
            partial_area, partial_moment = _integrate_clipped_run(
                clip_levels[k], int(segment_indices[k]), nodes, segment_count, inverse_width
            )
            area[int(rows[k])] += sign * partial_area
            moment[int(rows[k])] += sign * partial_moment
    for i in range(row_count):
        running_max[i] = level[i] if level[i] > running_max[i] else running_max[i]


def _compute_inverse_rise(node: FloatPointer) -> float:
    rise: float = node[NODE_SIZE] - node[0]
    return 1 / rise if rise > 1e-308 else 0.0


def _integrate_clipped_line(
    level: float, low: float, high: float, inverse_rise: float
) -> tuple[float, float]:
    """Return ∫f dt and ∫tf dt on [0, 1], where f is the line from `low` to `high`, clipped at `level`."""
    level = level if level < high else high
    clipped_rise = level - low if level > low else 0.0
    fraction = clipped_rise * inverse_rise
    return level - 0.5 * fraction * clipped_rise, 0.5 * level - fraction * fraction * clipped_rise * (1 / 6)


def _integrate_clipped_run(
    level: float, segment: int, nodes: FloatPointer, segment_count: int, inverse_width: float
) -> tuple[float, float]:
    last = advance(nodes, NODE_SIZE * segment_count)
    if level >= last[0]:
        return last[2], last[3]
    node = advance(nodes, NODE_SIZE * segment)
    start, dx, end = node[1], node[NODE_SIZE + 1] - node[1], node[NODE_SIZE + 1]
    partial_area, partial_moment = _integrate_clipped_line(
        level, node[0], node[NODE_SIZE], _compute_inverse_rise(node)
    )
    width, plateau_area = abs(dx) * inverse_width, level * abs(last[1] - end) * inverse_width
    moment = width * (start * partial_area + dx * partial_moment) + plateau_area * (
        end + 0.5 * (last[1] - end)
    )
    return node[2] + width * partial_area + plateau_area, node[3] + moment


def _find_segments(
    row_count: int,
    segment_indices: FloatPointer,
    levels: FloatPointer,
    nodes: FloatPointer,
    segment_count: int,
) -> None:
    """Write to `segment_indices` the last segment that starts below each of `levels`, or else 0.

    The binary searches advance in lockstep, so that consecutive loads are independent.
    """
    fill(segment_indices, 0.0, row_count)
    while segment_count > 1:
        half = segment_count >> 1
        probe_nodes = advance(nodes, NODE_SIZE * half)
        for i in range(row_count):
            segment_indices[i] += half * (probe_nodes[NODE_SIZE * int(segment_indices[i])] < levels[i])
        segment_count -= half
