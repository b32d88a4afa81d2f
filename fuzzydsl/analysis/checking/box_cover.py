"""Find the points that no box in a set covers.

The problem is as hard as satisfiability, and is solved by a backtracking search. Each axis is partitioned
into cells at the box boundaries. A set of boxes is an integer bitmask, so assigning a cell is one AND.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from functools import reduce
from itertools import accumulate, groupby
from operator import and_, or_
from typing import NamedTuple

from fuzzydsl.analysis.checking.regions import Region, merge_regions
from fuzzydsl.analysis.checking.space import SWITCH_OFF, SWITCH_ON, Box

#: The budget of cell visits for all searches of one variable, which corresponds to a few seconds.
MAX_CELL_VISITS = 12_000_000
#: An axis with more cells than this is bisected instead of enumerated.
MAX_BRANCH_COUNT = 9


class SearchBudgetError(Exception):
    """Raised when a search exceeds its work budget."""


class AxisPartition(NamedTuple):
    """The cells of one axis. Cell `i` is the interval [`edges[i]`, `edges[i + 1]`)."""

    key: str | int
    edges: list[float]
    #: For each cell, the bitmask of the boxes that intersect it.
    box_masks: list[int]


class CandidateCells(NamedTuple):
    """The non-dominated cells of one axis, and the bitmask of the active boxes that intersect each."""

    key: str | int
    cells: list[int]
    box_masks: list[int]
    #: The boxes that at least one of the cells excludes.
    excludable_mask: int

    @classmethod
    def from_cells(
        cls, key: str | int, cells: Sequence[int], box_masks: Sequence[int], active_mask: int
    ) -> CandidateCells:
        """Restrict `box_masks` to `active_mask`, and drop the dominated `cells` of the axis `key`.

        A cell is dominated if its boxes are a superset of those of an adjacent cell.
        """
        kept_cells: list[int] = []
        kept_masks: list[int] = []
        for cell, mask in zip(cells, box_masks, strict=True):
            mask &= active_mask
            if kept_masks and mask & kept_masks[-1] == kept_masks[-1]:
                continue
            while kept_masks and mask & kept_masks[-1] == mask:
                del kept_cells[-1], kept_masks[-1]
            kept_cells.append(cell)
            kept_masks.append(mask)
        return cls(key, kept_cells, kept_masks, active_mask ^ reduce(and_, kept_masks))


class CoverSearchNode(NamedTuple):
    """A search node: the boxes not yet excluded, the unassigned axes, and the cell of each assigned axis."""

    active_mask: int
    open_axes: list[CandidateCells]
    assignment: dict[str | int, int]


class UncoveredBoxSearch:
    """An iterable of boxes that are disjoint from `boxes` and, together with them, cover `domains`.

    Each box is one interval on every axis, except on `unordered_axes`.
    """

    def __init__(self, boxes: Sequence[Box], domains: Mapping[str, Region], unordered_axes: Set[str]) -> None:
        self._boxes, self._domains, self._visit_count = list(boxes), domains, 0
        self._unordered_axes = unordered_axes

    def __iter__(self) -> Iterator[Box]:
        original_mask = (1 << len(self._boxes)) - 1
        while True:
            axes, full_mask = self._partition_axes(), (1 << len(self._boxes)) - 1
            assignment = self._find_uncovered_cell(axes, full_mask)
            if assignment is None:
                return
            uncovered_box = _expand_to_maximal_box(axes, assignment, original_mask, self._unordered_axes)
            self._boxes.append(uncovered_box)
            yield uncovered_box

    def _partition_axes(self) -> list[AxisPartition]:
        masks_by_region: dict[str | int, dict[Region, int]] = defaultdict(lambda: defaultdict(int))
        for box_index, box in enumerate(self._boxes):
            for key, region in box.items():
                masks_by_region[key][region] |= 1 << box_index
        full_mask = (1 << len(self._boxes)) - 1
        return [
            _partition_axis(
                key,
                self._domains[key] if isinstance(key, str) else merge_regions(SWITCH_OFF, SWITCH_ON),
                regions,
                full_mask,
            )
            for key, regions in masks_by_region.items()
        ]

    def _find_uncovered_cell(self, axes: list[AxisPartition], full_mask: int) -> dict[str | int, int] | None:
        """Return a cell index per axis such that every box is excluded, or None if there is no such cell."""
        open_axes = [
            CandidateCells.from_cells(axis.key, range(len(axis.box_masks)), axis.box_masks, full_mask)
            for axis in axes
        ]
        stack, visited = [CoverSearchNode(_filter_active_boxes(open_axes, full_mask), open_axes, {})], set()
        while stack:
            node = stack.pop()
            if not node.active_mask:
                return {axis.key: axis.cells[0] for axis in node.open_axes} | node.assignment
            signature = (
                node.active_mask,
                *((axis.key, axis.cells[0], axis.cells[-1]) for axis in node.open_axes),
            )
            if signature not in visited:
                visited.add(signature)
                stack += self._expand_node(node)[::-1]
        return None

    def _expand_node(self, node: CoverSearchNode) -> list[CoverSearchNode]:
        active_mask, open_axes, _ = node
        self._visit_count += (sum(len(axis.cells) for axis in open_axes) + 10) * (
            1 + active_mask.bit_length() // 4000
        )
        if self._visit_count > MAX_CELL_VISITS:
            raise SearchBudgetError
        at_least_one = at_least_two = at_least_three = 0
        for axis in open_axes:
            at_least_three |= at_least_two & axis.excludable_mask
            at_least_two |= at_least_one & axis.excludable_mask
            at_least_one |= axis.excludable_mask
        if active_mask & ~at_least_one:  # One box covers the whole remaining subspace.
            return []
        if any(len(axis.cells) > MAX_BRANCH_COUNT for axis in open_axes):
            return _bisect_axis(node)
        return _branch_on_axis(node, active_mask & ~at_least_two, active_mask & ~at_least_three)


def _branch_on_axis(node: CoverSearchNode, unit_mask: int, binary_mask: int) -> list[CoverSearchNode]:
    """Return a child of `node` for each feasible cell of one axis.

    A box in `unit_mask` can be excluded on only one open axis, and one in `binary_mask` on at most two.
    """
    active_mask, open_axes, assignment = node
    priority_mask = unit_mask or binary_mask or active_mask
    axis = max(open_axes, key=lambda axis: (priority_mask & axis.excludable_mask).bit_count())
    remaining_axes, unit_mask = (
        [other for other in open_axes if other is not axis],
        unit_mask & axis.excludable_mask,
    )
    candidates = CandidateCells.from_cells(axis.key, axis.cells, axis.box_masks, active_mask)
    return [
        CoverSearchNode(remaining_mask, remaining_axes, assignment | {axis.key: cell})
        for cell, remaining_mask in zip(candidates.cells, candidates.box_masks, strict=True)
        if not remaining_mask & unit_mask
    ]


def _bisect_axis(node: CoverSearchNode) -> list[CoverSearchNode]:
    """Split one axis of `node` where that best separates the boxes, as a decision tree would."""
    open_axes = [
        CandidateCells.from_cells(axis.key, axis.cells, axis.box_masks, node.active_mask)
        for axis in node.open_axes
    ]
    splits = [(*_find_best_split(axis), index) for index, axis in enumerate(open_axes) if len(axis.cells) > 1]
    active_mask = _filter_active_boxes(open_axes, node.active_mask)
    if not splits:
        return [CoverSearchNode(active_mask, open_axes, node.assignment)]
    _, split_index, index = min(splits)
    halves = []
    for cell_slice in (slice(split_index), slice(split_index, None)):
        key, cells, box_masks, _ = open_axes[index]
        half = CandidateCells.from_cells(key, cells[cell_slice], box_masks[cell_slice], active_mask)
        halves.append(
            CoverSearchNode(
                reduce(or_, half.box_masks),
                [*open_axes[:index], half, *open_axes[index + 1 :]],
                node.assignment,
            )
        )
    return halves


def _filter_active_boxes(open_axes: list[CandidateCells], active_mask: int) -> int:
    return reduce(and_, (reduce(or_, axis.box_masks) for axis in open_axes), active_mask)


def _find_best_split(axis: CandidateCells) -> tuple[int, int]:
    """Return the minimum sum of the squared box counts of both sides, and the index of that split."""
    left_counts = [mask.bit_count() for mask in accumulate(axis.box_masks, or_)]
    right_counts = [mask.bit_count() for mask in accumulate(axis.box_masks[::-1], or_)][::-1]
    return min(
        (left_counts[split_index - 1] ** 2 + right_counts[split_index] ** 2, split_index)
        for split_index in range(1, len(left_counts))
    )


def _partition_axis(
    key: str | int, domain: Region, masks_by_region: Mapping[Region, int], full_mask: int
) -> AxisPartition:
    (low, high), toggles = domain, defaultdict[float, int](int)
    for region, mask in masks_by_region.items():
        for edge in region:
            toggles[max(edge, low)] ^= mask
    edges = [low, *sorted(edge for edge in toggles if low < edge < high), high]
    box_masks, mask = [], full_mask ^ reduce(or_, masks_by_region.values())
    for edge in edges[:-1]:
        mask ^= toggles[edge]
        box_masks.append(mask)
    return AxisPartition(key, edges, box_masks)


def _expand_to_maximal_box(
    axes: list[AxisPartition], assignment: Mapping[str | int, int], full_mask: int, unordered_axes: Set[str]
) -> Box:
    """Drop the irrelevant axes of `assignment`, and widen the others while no box is intersected."""
    intersected_masks = {
        axis.key: axis.box_masks[assignment[axis.key]] for axis in axes if axis.key in assignment
    }

    def intersect_other_axes(axis: AxisPartition) -> int:
        return reduce(and_, (mask for key, mask in intersected_masks.items() if key != axis.key), full_mask)

    relevant_axes = []
    uncovered_box: Box = {}
    for axis in (axis for axis in axes if axis.key in assignment):
        if intersect_other_axes(axis) & (axis_mask := reduce(or_, axis.box_masks)):
            relevant_axes.append(axis)
        else:
            intersected_masks[axis.key] = axis_mask
    for axis in relevant_axes:
        blocking_mask = intersect_other_axes(axis)
        runs = groupby(
            range(len(axis.box_masks)), [not blocking_mask & mask for mask in axis.box_masks].__getitem__
        )
        uncovered_runs = [list(cells) for is_uncovered, cells in runs if is_uncovered]
        uncovered_runs = [
            cells for cells in uncovered_runs if axis.key in unordered_axes or assignment[axis.key] in cells
        ]
        intersected_masks[axis.key] = reduce(
            or_, (axis.box_masks[cell] for cells in uncovered_runs for cell in cells)
        )
        uncovered_box[axis.key] = tuple(
            axis.edges[cell] for cells in uncovered_runs for cell in (cells[0], cells[-1] + 1)
        )
    return uncovered_box
