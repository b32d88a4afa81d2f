"""Find input values for which the variables that rules test lie in a given box."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

import numpy as np

from fuzzydsl.analysis.checking.input_search import InputSampler, UpstreamModel
from fuzzydsl.analysis.checking.regions import REAL_LINE, Region, iter_intervals
from fuzzydsl.analysis.checking.space import ConditionSpace
from fuzzydsl.analysis.linguistic_approximation import DecodedValue, decode_value
from fuzzydsl.arrays import Array, Mask


class ExampleFinder:
    """Search the inputs of `space` for given positions of the variables `names`, which may be computed."""

    def __init__(self, space: ConditionSpace, names: Sequence[str]) -> None:
        self._space, self._names = space, names

    def find_example(
        self,
        box: Mapping[str, Region],
        point: dict[str, float],
        predicate: Callable[[Array], Mask],
        *,
        is_exact: bool = True,
    ) -> dict[str, DecodedValue] | None:
        """Return a value for every input that leads into `box`, or None if the search finds none.

        `predicate` confirms positions shaped (row_count, len(names)), and holds at `point`. Unless
        `is_exact`, `box` only guides the search, and any position that `predicate` confirms is accepted.
        """
        structure = self._space.structure
        is_direct = all(structure.variables[name].role == "input" for name in point)
        positions = point if is_direct else self._search_inputs(box, point, predicate, is_exact)
        if positions is None:
            return None
        sampler = InputSampler(self._space, [variable.name for variable in structure.inputs])
        values = dict(zip(sampler.names, sampler.make_central_row()[0].tolist(), strict=True)) | positions
        return {name: decode_value(structure.variables[name], value) for name, value in values.items()}

    @cached_property
    def _upstream_model(self) -> UpstreamModel:
        return UpstreamModel(self._space, self._names)

    def _search_inputs(
        self,
        box: Mapping[str, Region],
        point: dict[str, float],
        predicate: Callable[[Array], Mask],
        is_exact: bool,
    ) -> dict[str, float] | None:
        axes = [self._space.axes[name] for name in self._names]
        low, high = np.array([next(iter_intervals(box.get(name, REAL_LINE))) for name in self._names]).T
        low = np.where([bool(axis.variable.labels) for axis in axes], np.floor(low), low)
        widths = np.array([axis.finite_range[1] - axis.finite_range[0] for axis in axes])

        def compute_distance(positions: Array) -> Array:
            with np.errstate(invalid="ignore"):
                excess: Array = np.maximum(0, np.maximum(low - positions, positions - high)) / widths
            return excess.sum(axis=1) * (1 if is_exact else ~predicate(positions))

        rows = self._upstream_model.minimise_distance(compute_distance, point)
        positions = self._upstream_model.compute_positions(rows)
        rows = rows[predicate(positions) & (compute_distance(positions) == 0)]
        return (
            dict(zip(self._upstream_model.sampler.names, rows[0].tolist(), strict=True))
            if len(rows)
            else None
        )
