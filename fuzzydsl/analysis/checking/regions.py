"""Unions of intervals of floats, with exact boundaries."""

import math
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache

import numpy as np

from fuzzydsl.arrays import Array, Mask

#: Ascending boundaries (start, stop, start, stop, ...) of half-open intervals [start, stop).
type Region = tuple[float, ...]

REAL_LINE: Region = (-math.inf, math.inf)

#: Each refinement of a boundary gains eight bits of precision.
GRID_POINT_COUNT, MAX_REFINEMENTS = 257, 14


def make_closed_region(low: float, high: float) -> Region:
    """Return the region of the closed interval [`low`, `high`]."""
    return low, math.nextafter(high, math.inf)


def iter_intervals(region: Region) -> Iterator[tuple[float, float]]:
    """Yield the first and the last float of each interval of `region`."""
    for start, stop in zip(region[::2], region[1::2], strict=True):
        yield start, stop if stop == math.inf else math.nextafter(stop, -math.inf)


def contains_point(region: Region, x: float) -> bool:
    """Return whether `x` lies in `region`."""
    return bisect_right(region, x) % 2 == 1


@lru_cache(maxsize=4096)
def intersect_regions(a: Region, b: Region) -> Region:
    """Return the intersection of `a` and `b`."""
    return _combine_regions(a, b, all)


def merge_regions(a: Region, b: Region) -> Region:
    """Return the union of `a` and `b`."""
    return _combine_regions(a, b, any)


def compute_complement(regions: Iterable[Region]) -> Region:
    """Return the complement of the union of `regions`."""
    boundaries, covered_end = [], -math.inf
    for start, stop in sorted(
        pair for region in regions for pair in zip(region[::2], region[1::2], strict=True)
    ):
        boundaries += [covered_end, start] if start > covered_end else []
        covered_end = max(covered_end, stop)
    return (*boundaries, covered_end, math.inf) if covered_end < math.inf else tuple(boundaries)


def find_region(predicate: Callable[[Array], Mask], x: Array, is_inside: Mask) -> Region:
    """Return the region where `predicate` is true.

    `is_inside` holds its values at the points `x`, between which it changes at most once.
    """
    change_indices = np.flatnonzero(is_inside[1:] != is_inside[:-1])
    boundaries = [
        _find_boundary(predicate, float(x[i]), float(x[i + 1]), bool(is_inside[i])) for i in change_indices
    ]
    return (*[-math.inf] * bool(is_inside[0]), *boundaries, *[math.inf] * bool(is_inside[-1]))


def find_shortest_decimal(low: float, high: float) -> float:
    """Return the number in [`low`, `high`] with the fewest significant digits."""
    if low <= 0 <= high:
        return 0.0
    midpoint = low + (high - low) / 2
    return next(
        rounded for digits in range(17) if low <= (rounded := float(f"{midpoint:.{digits}e}")) <= high
    )


def _find_boundary(predicate: Callable[[Array], Mask], low: float, high: float, value_at_low: bool) -> float:
    """Return the first float up to `high` at which `predicate` differs from `value_at_low`."""
    for _ in range(MAX_REFINEMENTS):
        if high <= math.nextafter(low, math.inf):
            return high
        x = np.linspace(low, high, GRID_POINT_COUNT)
        change_index = max(1, int(np.argmax(predicate(x) != value_at_low)))
        low, high = float(x[change_index - 1]), float(x[change_index])
    # A boundary within 1e-300 of 0 is rounded to 0, since the difference is due to underflow.
    boundary = find_shortest_decimal(low - 1e-300, high + 1e-300)
    return (
        math.nextafter(boundary, math.inf) if predicate(np.array([boundary]))[0] == value_at_low else boundary
    )


def _combine_regions(a: Region, b: Region, combine: Callable[[tuple[bool, bool]], bool]) -> Region:
    boundaries: list[float] = []
    for x in sorted({*a, *b}):
        if combine((contains_point(a, x), contains_point(b, x))) != len(boundaries) % 2:
            boundaries.append(x)
    return tuple(boundaries)
