"""Find uncovered regions, confirm them with the rules' operators, and find inputs that reach them."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice, product
from typing import NamedTuple

import numpy as np

from fuzzydsl.analysis.checking.bisection import MaxStrengthFunction
from fuzzydsl.analysis.checking.box_cover import UncoveredBoxSearch
from fuzzydsl.analysis.checking.examples import ExampleFinder
from fuzzydsl.analysis.checking.input_search import InputSampler, find_central_value
from fuzzydsl.analysis.checking.regions import Region, iter_intervals, make_closed_region
from fuzzydsl.analysis.checking.space import Box, ConditionSpace
from fuzzydsl.analysis.checking.strength_expressions import NormNode, StrengthExpression
from fuzzydsl.analysis.linguistic_approximation import DecodedValue
from fuzzydsl.arrays import Array, Mask

#: The maximum degree on the boundary of an uncovered region.
BOUNDARY_TOLERANCE = 1e-290
#: The number of label combinations that are confirmed for a region over several categorical variables.
MAX_LABEL_COMBINATIONS = 64


class UncoveredRegion(NamedTuple):
    """A region in which no rule fires."""

    #: The region of each variable that constrains it.
    box: dict[str, Region]
    #: A position of each tested variable at which no rule fires.
    point: dict[str, float]
    #: Whether `box` is the uncovered region. Otherwise it is only `point`, in a region of another shape.
    is_exact: bool


class CounterexampleFinder:
    """A search of `space` for the regions in which all the strength `expressions` are 0."""

    def __init__(self, space: ConditionSpace, expressions: Sequence[StrengthExpression]) -> None:
        self._space, self._expressions = space, tuple(expressions)

    def find_uncovered_regions(self) -> Iterator[UncoveredRegion]:
        """Yield uncovered regions. Tested variables count as independent, so some may be unreachable."""
        decomposer, axes = self._space.box_decomposer, self._space.axes
        boxes = [
            box for expression in self._expressions for box in decomposer.decompose_level_set(expression)
        ]
        if {} in boxes:
            return
        categorical_names = {name for name, axis in axes.items() if axis.variable.labels}
        domains = {name: axis.domain for name, axis in axes.items()}
        for box in UncoveredBoxSearch(decomposer.add_switch_definitions(boxes), domains, categorical_names):
            region = self._confirm_region(box) or self._find_by_bisection()
            yield from [region] if region else []
            if region is None or not region.is_exact:
                return

    def find_example(self, region: UncoveredRegion) -> dict[str, DecodedValue] | None:
        """Return a value for every input that reaches `region`, or None if the search finds none."""
        return self._example_finder.find_example(
            region.box, region.point, self._is_uncovered, is_exact=region.is_exact
        )

    @cached_property
    def _max_strength(self) -> MaxStrengthFunction:
        return MaxStrengthFunction(self._space, NormNode(np.maximum, self._expressions, False))

    @cached_property
    def _example_finder(self) -> ExampleFinder:
        return ExampleFinder(self._space, self._max_strength.names)

    def _confirm_region(self, box: Box) -> UncoveredRegion | None:
        """Return the uncovered region for the candidate `box`, or None if a rule fires at its centre."""
        axes = {name: self._space.axes[name] for name in self._max_strength.names}
        axis_intervals = [
            [axis.make_finite(*interval) for interval in iter_intervals(box.get(name, axis.domain))]
            for name, axis in axes.items()
        ]
        centre = [find_central_value(*intervals[0]) for intervals in axis_intervals]
        test_boxes = [[(x, x) for x in centre], *islice(product(*axis_intervals), MAX_LABEL_COMBINATIONS)]
        limits = np.array(test_boxes).reshape(len(test_boxes), len(axes), 2)
        upper_bounds = self._max_strength.compute_bound(limits[..., 0], limits[..., 1], upper=True)
        if upper_bounds[0] > 0:
            return None
        if upper_bounds.max() > BOUNDARY_TOLERANCE:
            return self._make_point_region(centre)
        return UncoveredRegion(
            {name: box[name] for name in axes if name in box}, dict(zip(axes, centre, strict=True)), True
        )

    def _find_by_bisection(self) -> UncoveredRegion | None:
        if (point := self._max_strength.find_zero()) is None:
            return None
        rounded_points = InputSampler(self._space, self._max_strength.names).make_rounded_rows(point)
        return self._make_point_region(
            [*rounded_points[self._max_strength.evaluate_points(rounded_points) == 0], point][0].tolist()
        )

    def _make_point_region(self, positions: list[float]) -> UncoveredRegion:
        point = dict(zip(self._max_strength.names, positions, strict=True))
        return UncoveredRegion({name: make_closed_region(x, x) for name, x in point.items()}, point, False)

    def _is_uncovered(self, positions: Array) -> Mask:
        uncovered_mask: Mask = (self._max_strength.evaluate_points(positions) == 0) & np.isfinite(
            positions
        ).all(axis=1)
        return uncovered_mask
