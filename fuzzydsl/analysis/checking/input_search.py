"""Random search for inputs at which variables take given positions."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from fuzzydsl.analysis.checking.regions import find_shortest_decimal, iter_intervals
from fuzzydsl.analysis.checking.space import ConditionSpace
from fuzzydsl.arrays import Array
from fuzzydsl.engine import ExecutionMode, VariablePosition, compile_queries
from fuzzydsl.model.formulas import uses_history
from fuzzydsl.model.rules import Rule
from fuzzydsl.model.structure import ResolvedRuleBase
from fuzzydsl.model.transform import transform_nodes
from fuzzydsl.model.variables import Variable

INITIAL_SAMPLE_COUNT, LOCAL_SAMPLE_COUNT, MAX_ITERATIONS, MAX_STALLED_ITERATIONS = 192, 48, 40, 4


class InputSampler:
    """A sampler of the variables `names` within their domains. Rows are shaped (row_count, len(names))."""

    def __init__(self, space: ConditionSpace, names: Sequence[str]) -> None:
        self.names, axes = list(names), [space.axes[name] for name in names]
        limits = np.array([axis.make_finite(*next(iter_intervals(axis.domain))) for axis in axes]).reshape(
            -1, 2
        )
        self.low, self.high = limits[:, 0], limits[:, 1]
        self._categorical_mask = np.array([bool(axis.variable.labels) for axis in axes], dtype=bool)
        self._rng = np.random.default_rng(0)

    def make_central_row(self) -> Array:
        """Return one row of short decimals near the centre of each domain."""
        return self.clip_rows(
            np.array([[find_central_value(*limits) for limits in zip(self.low, self.high, strict=True)]])
        )

    def sample_rows(self, row_count: int) -> Array:
        """Return `row_count` random rows, in which half of the values are at an endpoint."""
        fractions = self._rng.uniform(-0.5, 1.5, (row_count, len(self.names)))
        return self.clip_rows(self.low + fractions * (self.high - self.low))

    def sample_neighbours(self, row: Array, row_count: int, min_scale: float) -> Array:
        """Return `row_count` perturbations of `row`.

        Their scales are log-uniform between `min_scale` and 1, relative to the widths of the domains.
        """
        shape = (row_count, len(self.names))
        steps = (
            self._rng.normal(size=shape)
            * min_scale ** self._rng.random((row_count, 1))
            * (self.high - self.low)
        )
        is_perturbed = self._rng.random(shape) < np.maximum(
            self._rng.random((row_count, 1)), 1 / max(shape[1], 1)
        )
        return self.clip_rows(row + steps * is_perturbed)

    def make_rounded_rows(self, row: Array) -> Array:
        """Return `row` rounded to 1, 2, ..., 17 significant digits."""
        return self.clip_rows(np.array([[float(f"{x:.{digits}e}") for x in row] for digits in range(17)]))

    def clip_rows(self, rows: Array) -> Array:
        """Clip `rows` to the domains, and round label positions down to integers."""
        rows = np.clip(rows, self.low, self.high)
        return np.where(self._categorical_mask, np.floor(rows), rows)


class UpstreamModel:
    """The part of the rule base of `space` that computes the variables `names` from the inputs.

    A formula that reads earlier rows is treated as an input, since a single row does not determine it.
    """

    def __init__(self, space: ConditionSpace, names: Sequence[str]) -> None:
        structure = _extract_upstream_rules(space.structure, names)
        queries = [VariablePosition(name) for name in names]
        self._evaluator = compile_queries(
            structure, queries, ExecutionMode.INTERPRETED, row_flags=False, rule_grids=False
        )
        self.sampler = InputSampler(space, [variable.name for variable in structure.inputs])

    def compute_positions(self, rows: Array) -> Array:
        """Map `rows`, shaped (row_count, input_count), to positions shaped (row_count, len(names))."""
        columns = dict(zip(self.sampler.names, rows.T, strict=True))
        values = self._evaluator.evaluate_columns(columns, len(rows))
        return np.array([*values.values()]).reshape(-1, len(rows)).T

    def minimise_distance(
        self, distance: Callable[[Array], Array], initial_values: Mapping[str, float]
    ) -> Array:
        """Return the input row that minimises `distance` of its positions, rounded to each precision.

        Half of the initial sample takes its values from `initial_values`.
        """
        rows = self.sampler.sample_rows(INITIAL_SAMPLE_COUNT)
        for column, name in enumerate(self.sampler.names):
            rows[::2, column] = initial_values.get(name, rows[::2, column])
        rows = self.sampler.clip_rows(rows)
        best_row, min_distance, stalled_count = rows[0], np.inf, 0
        for _ in range(MAX_ITERATIONS):
            distances = np.nan_to_num(distance(self.compute_positions(rows)), nan=np.inf)
            stalled_count = 0 if distances.min() < min_distance * 0.99 else stalled_count + 1
            if distances.min() < min_distance:
                best_row, min_distance = rows[distances.argmin()], distances.min()
            if min_distance == 0 or stalled_count > MAX_STALLED_ITERATIONS:
                break
            neighbours = self.sampler.sample_neighbours(
                best_row, LOCAL_SAMPLE_COUNT, min(min_distance, 1.0) / 100
            )
            rows = np.vstack([self.sampler.make_rounded_rows(best_row), neighbours])
        return self.sampler.make_rounded_rows(best_row)


def find_central_value(low: float, high: float) -> float:
    """Return the shortest decimal in the middle third of [`low`, `high`]."""
    return find_shortest_decimal(low + (high - low) / 3, high - (high - low) / 3)


def _extract_upstream_rules(structure: ResolvedRuleBase, names: Sequence[str]) -> ResolvedRuleBase:
    required_names = list(names)
    for name in required_names:  # A worklist: the loop appends to it.
        if not uses_history(structure.variables[name].formula):
            required_names += [
                dependency
                for dependency in {*structure.dependencies[name], *structure.lagged_dependencies[name]}
                if dependency not in required_names
            ]

    def select_node(node: Variable | Rule) -> Variable | Rule | None:
        if isinstance(node, Rule):
            conclusions = tuple(
                conclusion for conclusion in node.conclusions if conclusion.variable in required_names
            )
            return node.copy_with(conclusions=conclusions) if conclusions else None
        if node.name not in required_names:
            return None
        return node.to_input() if uses_history(node.formula) else node

    base = transform_nodes(structure.base, Variable | Rule, select_node)
    assert base is not None
    return ResolvedRuleBase(base, structure.registry)
