"""Branch-and-bound search for an uncovered point, for t-norms with zero divisors.

Such a t-norm can be 0 when no operand is, so the box decomposition does not decide coverage.
"""

import numpy as np

from fuzzydsl.analysis.checking.box_cover import SearchBudgetError
from fuzzydsl.analysis.checking.regions import iter_intervals
from fuzzydsl.analysis.checking.space import ConditionSpace
from fuzzydsl.analysis.checking.strength_expressions import NormNode, collect_leaves
from fuzzydsl.arrays import Array

BOX_BATCH_SIZE = 256
#: The budget of a search: its iteration count times its rule count.
MAX_RULE_EVALUATIONS = 40_000
MIN_ITERATIONS, MAX_ITERATIONS = 12, 400
#: The relative positions that are sampled along each axis of a box.
SAMPLE_FRACTIONS = np.linspace(0, 1, 9)


class MaxStrengthFunction:
    """The maximum rule strength `expression`. Points and box corners are shaped (count, len(names))."""

    def __init__(self, space: ConditionSpace, expression: NormNode) -> None:
        self._space, self._expression, self._leaves = space, expression, collect_leaves(expression)
        tested_names = {leaf.variable for leaf in self._leaves}
        self.names = [name for name in space.axes if name in tested_names]
        self._axes = [space.axes[name] for name in self.names]

    def evaluate_points(self, points: Array) -> Array:
        """Return the maximum strength at each of `points`."""
        columns = dict(zip(self.names, points.T, strict=True))
        return self._space.make_bound_evaluator(self._leaves, columns, columns).compute_bound(
            self._expression, upper=True
        )

    def compute_bound(self, low: Array, high: Array, *, upper: bool) -> Array:
        """Return the `upper` or else the lower bound on each box with the corners `low` and `high`."""
        lows, highs = (dict(zip(self.names, corners.T, strict=True)) for corners in (low, high))
        return self._space.make_bound_evaluator(self._leaves, lows, highs).compute_bound(
            self._expression, upper
        )

    def find_zero(self) -> Array | None:
        """Return a point at which the strength is 0, or None if it is proven that there is none.

        Boxes are bisected, the lowest sampled strength first, until each has a positive lower bound. Raises
        `SearchBudgetError` at the iteration limit.
        """
        limits = np.array([axis.make_finite(*next(iter_intervals(axis.domain))) for axis in self._axes])
        low, high, min_strengths = limits[None, :, 0], limits[None, :, 1], np.zeros(1)
        rng = np.random.default_rng(0)
        for _ in range(
            min(MAX_ITERATIONS, max(MIN_ITERATIONS, MAX_RULE_EVALUATIONS // len(self._expression.operands)))
        ):
            batch, pending = np.split(np.argsort(min_strengths, kind="stable"), [BOX_BATCH_SIZE])
            batch = batch[~(self.compute_bound(low[batch], high[batch], upper=False) > 0)]
            if not len(batch) + len(pending):
                return None
            points = self._sample_candidates(low[batch], high[batch], rng)
            strengths = self.evaluate_points(np.vstack(points)).reshape(len(points), -1)
            if (strengths == 0).any():
                zero_point: Array = np.stack(points)[strengths == 0][0]
                return zero_point
            lower_half_high, upper_half_low = self._split_boxes(low[batch], high[batch])
            low = np.vstack([low[batch], upper_half_low, low[pending]])
            high = np.vstack([lower_half_high, high[batch], high[pending]])
            min_strengths = np.concatenate([*[strengths.min(axis=0)] * 2, min_strengths[pending]])
        raise SearchBudgetError

    def _sample_candidates(self, low: Array, high: Array, rng: np.random.Generator) -> list[Array]:
        """Return three points per box: the per-axis minimum of the top degree, a corner and a random one."""
        weakest_points = np.empty_like(low)
        for axis_index, axis in enumerate(self._axes):
            x = np.minimum(
                low[:, axis_index, None] + (high - low)[:, axis_index, None] * SAMPLE_FRACTIONS,
                high[:, axis_index, None],
            )
            leaf_degrees = [
                axis.compute_degrees(leaf, x) for leaf in self._leaves if leaf.variable == axis.variable.name
            ]
            weakest_points[:, axis_index] = x[np.arange(len(x)), np.max(leaf_degrees, axis=0).argmin(axis=1)]
        return [weakest_points, np.where(rng.random(low.shape) < 0.5, low, high), rng.uniform(low, high)]

    def _split_boxes(self, low: Array, high: Array) -> tuple[Array, Array]:
        """Split each box at a breakpoint if it contains one, and otherwise across its widest axis.

        Return the upper corners of the lower halves and the lower corners of the upper halves.
        """
        split_points, priorities = (low + high) / 2, np.empty_like(low)
        for axis_index, axis in enumerate(self._axes):
            breakpoints = np.concatenate([axis.breakpoints, np.nextafter(axis.breakpoints, np.inf)])
            is_inside = (breakpoints > low[:, axis_index, None]) & (breakpoints <= high[:, axis_index, None])
            nearest_index = np.where(
                is_inside, np.abs(breakpoints - split_points[:, axis_index, None]), np.inf
            ).argmin(axis=1)
            split_points[:, axis_index] = np.where(
                is_inside.any(axis=1), breakpoints[nearest_index], split_points[:, axis_index]
            )
            width = (high[:, axis_index] - low[:, axis_index]) / (axis.finite_range[1] - axis.finite_range[0])
            priorities[:, axis_index] = np.where(
                is_inside.any(axis=1), 1 + width, 0 if axis.variable.labels else width
            )
        split_points = np.minimum(np.maximum(split_points, np.nextafter(low, np.inf)), high)
        is_split_axis = np.arange(low.shape[1]) == priorities.argmax(axis=1)[:, None]
        return np.where(is_split_axis, np.maximum(np.nextafter(split_points, -np.inf), low), high), np.where(
            is_split_axis, split_points, low
        )
