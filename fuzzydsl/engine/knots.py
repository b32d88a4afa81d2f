"""Selection of the knots at which linear interpolation of an output's sets meets the error tolerance."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fuzzydsl.arrays import Array, Mask
from fuzzydsl.diagnostics import make_error
from fuzzydsl.model.shapes import TermShape

INITIAL_CELL_COUNT = 64
#: Sets narrower than this fraction of the range get no tighter tolerance.
MIN_EXTENT = 1e-6
MAX_KNOTS = 200_000
#: The limit on set_count * knot_count for one output.
MAX_TABLE_DEGREES = 20_000_000


class CellSamples(NamedTuple):
    """The inputs of a refinement criterion. The arrays broadcast to (set_count, cell_count)."""

    #: The largest sampled degree, and the absolute difference between the degrees at the ends.
    height: Array
    rise: Array
    #: An estimate of the largest distance from the chord.
    deviation: Array
    #: The cell's width, as a fraction of the range.
    width: Array
    #: An estimate from below of area / `height`, as a fraction of the range, for the set clipped at `height`.
    extent: Array
    #: The set's largest degree.
    peak: Array


#: Returns whether to split each cell.
type SplitCriterion = Callable[[CellSamples], Mask]


@dataclass(frozen=True)
class OutputSets:
    """The fuzzy sets `shapes` on [`low`, `high`], for several candidates.

    `parameters` has one (candidate_count, parameter_count) array for each shape.
    """

    shapes: Sequence[TermShape]
    parameters: Sequence[Array]
    low: float
    high: float

    def __len__(self) -> int:
        return len(self.parameters[0])

    def __call__(self, x: Array) -> Array:
        """Return the degrees at `x`: (candidates, points) -> (sets, candidates, points)."""
        self.check_table_size(x.shape[1])
        if len(self) == 1:
            return np.array([shape(x) for shape in self._first_shapes])
        try:
            shape_parameters = zip(self.shapes, self.parameters, strict=True)
            return np.array(
                [
                    replace(shape, parameters=tuple(values.T[..., None]))(x)
                    for shape, values in shape_parameters
                ]
            )
        except TypeError, ValueError:  # A shape may branch on its parameters.
            return np.hstack([sets(row[None]) for sets, row in zip(self.iter_candidates(), x, strict=True)])

    def check_table_size(self, knot_count: int) -> None:
        """Raise an error if a table with `knot_count` knots would exceed `MAX_TABLE_DEGREES`."""
        if len(self.shapes) * knot_count > MAX_TABLE_DEGREES:
            message = (
                f"the {len(self.shapes):,} sets of an output overlap so much that integrating them "
                f"would pass the limit of {MAX_TABLE_DEGREES:,} points"
            )
            raise make_error("too-many-sets", message, help="use fewer or narrower sets, or conclude values")

    def iter_candidates(self) -> Iterator[OutputSets]:
        """Return an iterator over the sets of each single candidate."""
        return (
            replace(self, parameters=[values[index : index + 1] for values in self.parameters])
            for index in range(len(self))
        )

    @property
    def width(self) -> float:
        return self.high - self.low

    @property
    def edge_width(self) -> float:
        """The width that represents a vertical edge."""
        return float(max(1e-13 * self.width, 2 * np.spacing(max(abs(self.low), abs(self.high)))))

    @property
    def is_piecewise_linear(self) -> bool:
        return all(corners is not None for corners in self._linear_corners)

    @property
    def is_batchable(self) -> bool:
        """Whether all candidates can be tabulated together."""
        return len(self) == 1 or (
            all(shape.operator.facts.corners for shape in self.shapes) and self.is_piecewise_linear
        )

    def compute_corners(self) -> Array:
        """Return the unsorted corners of all sets, shaped (candidate_count, corner_count)."""
        if len(self) == 1:
            shape_corners = zip(self._first_shapes, self._linear_corners, strict=True)
            return np.concatenate(
                [
                    shape.get_corners() if linear_corners is None else linear_corners
                    for shape, linear_corners in shape_corners
                ]
            )[None]
        facts = [shape.operator.facts.corners for shape in self.shapes]
        columns = [
            corner
            for fact, values in zip(facts, self.parameters, strict=True)
            if fact
            for corner in fact(*values.T)
        ]
        return np.column_stack(np.broadcast_arrays(*columns))

    @cached_property
    def _first_shapes(self) -> list[TermShape]:
        return [
            replace(shape, parameters=tuple(values[0]))
            for shape, values in zip(self.shapes, self.parameters, strict=True)
        ]

    @cached_property
    def _linear_corners(self) -> list[Array | None]:
        return [shape.find_linear_breakpoints(self.low, self.high) for shape in self._first_shapes]


def select_knots(sets: OutputSets, should_split: SplitCriterion | None, *, has_crossings: bool) -> Array:
    """Return ascending knots for `sets`, shaped (candidate_count, knot_count), possibly with duplicates.

    Cells are refined by `should_split`, if given. `has_crossings` adds the points at which two sets cross.
    """
    endpoints = np.broadcast_to([sets.low, sets.high], (len(sets), 2))
    x = _merge_knots(sets, endpoints, sets.compute_corners())
    neighbours = np.hstack([x - sets.edge_width, x + sets.edge_width])
    degrees, neighbour_degrees = np.split(sets(np.hstack([x, neighbours])), [x.shape[1]], axis=2)
    x = _merge_knots(
        sets, x, neighbours[:, (np.abs(neighbour_degrees - np.tile(degrees, 2)) > 1e-7).any(axis=(0, 1))]
    )
    if should_split:
        x = refine_knots(sets, x, should_split)
    return _merge_knots(sets, x, _find_crossings(sets, x)) if has_crossings else x


def refine_knots(sets: OutputSets, x: Array, should_split: SplitCriterion) -> Array:
    """Halve the cells between the knots `x` of one candidate until `should_split` accepts them all.

    An S-curve meets its chord at the midpoint, so a cell's deviation is at least a quarter of its parent's,
    as for a parabola. The initial cells have no parent, and are always halved.
    """
    knots = [_subdivide_cells(sets, x[0])]
    left, right = knots[0][:-1], knots[0][1:]
    degrees = sets(knots[0][None])[:, 0]
    at_left, at_right, peak = degrees[:, :-1], degrees[:, 1:], degrees.max(axis=1, keepdims=True)
    mean_degree = (at_left + at_right) @ ((right - left) / sets.width / 2)[:, None]
    min_extent, min_width = (
        np.maximum(mean_degree / np.maximum(peak, 1e-300), MIN_EXTENT),
        1e3 * sets.edge_width,
    )
    first_peak, last_peak = _find_outer_peaks(knots[0], degrees)
    inherited_deviation = np.full_like(at_left, np.inf)
    while len(left) and sum(map(len, knots)) < MAX_KNOTS:
        width = right - left
        middle = left + width / 2
        at_middle, rise = sets(middle[None])[:, 0], at_right - at_left
        deviation = np.abs(at_middle - at_left - rise / 2)
        # Beyond its outer peaks a set is monotone, so it is above the cell all the way to the peak.
        tail_length = np.maximum(np.maximum(first_peak - right, left - last_peak), 0)
        cells = CellSamples(
            height=np.maximum(np.maximum(at_left, at_right), at_middle),
            rise=np.abs(rise),
            deviation=np.maximum(deviation, inherited_deviation),
            width=width / sets.width,
            extent=min_extent + tail_length / sets.width,
            peak=peak,
        )
        is_divisible = width > np.maximum(min_width, 1e-10 * np.abs(middle - sets.low))
        split = np.flatnonzero(should_split(cells).any(axis=0) & is_divisible)
        middle, at_middle = middle[split], at_middle.take(split, axis=1)
        knots.append(middle)
        left, right = np.concatenate([left[split], middle]), np.concatenate([middle, right[split]])
        at_left = np.concatenate([at_left.take(split, axis=1), at_middle], axis=1)
        at_right = np.concatenate([at_middle, at_right.take(split, axis=1)], axis=1)
        inherited_deviation = np.concatenate([deviation.take(split, axis=1) / 4] * 2, axis=1)
    return np.sort(np.concatenate(knots))[None]


def _subdivide_cells(sets: OutputSets, x: Array) -> Array:
    """Divide each cell of `x` evenly, into parts of at most 2 / `FIRST_CELLS` of the range that it covers.

    Unlike one grid over the range, this gives congruent sets congruent knots, so that equal areas stay equal.
    """
    covered = np.diff(np.clip(x, sets.low, sets.high)) / sets.width
    part_counts = np.maximum(np.ceil(covered * (INITIAL_CELL_COUNT / 2) - 1e-6), 1)
    indices = np.append(0, np.cumsum(part_counts))
    return np.asarray(np.interp(np.arange(indices[-1] + 1), indices, x))


def _find_outer_peaks(x: Array, degrees: Array) -> tuple[Array, Array]:
    """Return where each row of `degrees` first falls and where it last rises, as (sets, 1) values of `x`."""
    steps = np.diff(np.pad(degrees, [(0, 0), (1, 1)], constant_values=-1.0))
    return x[(steps[:, 1:] < 0).argmax(axis=1), None], x[::-1][(steps[:, -2::-1] > 0).argmax(axis=1), None]


def _merge_knots(sets: OutputSets, *knot_arrays: Array) -> Array:
    x = np.sort(np.clip(np.hstack(knot_arrays), sets.low, sets.high))
    return x[:, np.append(True, (x[:, 1:] > x[:, :-1]).any(axis=0))]


def _find_crossings(sets: OutputSets, x: Array) -> Array:
    degrees = sets(x)
    is_nonzero = degrees.max(axis=1) > 0
    first, last = is_nonzero.argmax(axis=1), x.shape[1] - is_nonzero[:, ::-1].argmax(axis=1)
    crossings, crossing_count = [np.empty((len(x), 0))], 0
    for k in range(1, len(degrees)):
        cells = slice(max(first[k] - 1, 0), last[k] + 1)
        overlapping_sets = np.flatnonzero((first[:k] <= last[k]) & (last[:k] >= first[k]))
        difference, cell_knots = degrees[k, :, cells] - degrees[overlapping_sets, :, cells], x[:, cells]
        is_crossed = np.sign(difference[..., :-1]) * np.sign(difference[..., 1:]) < 0
        other_set, cell = np.nonzero(is_crossed.any(axis=1))
        left_difference, right_difference, is_crossed = (
            difference[other_set, :, cell].T,
            difference[other_set, :, cell + 1].T,
            is_crossed[other_set, :, cell].T,
        )
        fraction = left_difference / np.where(is_crossed, left_difference - right_difference, 1.0)
        crossings.append(
            np.where(
                is_crossed,
                cell_knots[:, cell] + fraction * (cell_knots[:, cell + 1] - cell_knots[:, cell]),
                sets.high,
            )
        )
        sets.check_table_size(crossing_count := crossing_count + len(cell))
    return np.hstack(crossings)
