"""The structure prior, as a penalty on the log evidence: the negative log prior probability."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations
from math import comb, log, prod

import numpy as np

from fuzzydsl.plugin_api import Array
from fuzzydsl_builtin.methods.self_organising.components import GridComponent, HintComponent, ModelComponent

FACTOR_PENALTY = 1.0
HINTED_FACTOR_PENALTY = 0.25
HINT_PENALTY = 2.5
NONLINEARITY_PENALTY = 0.5
INTERACTION_PENALTY = 1.0
RULE_PENALTY = 0.05


@dataclass(frozen=True)
class StructurePrior:
    """The penalties and size limits of a model structure.

    Selecting k of N factors has the penalty log C(N, k), so more columns require more evidence.
    `hinted_factors` form a separate, small pool, and so have a low penalty. An interaction is penalised for
    its selection among the factors in use, unless it is in `hinted_pairs`. A grid has the `cell_penalty` for
    each cell beyond the two of a linear term.
    """

    factor_count: int
    max_factors: int | None
    max_rules: int
    hinted_factors: frozenset[int] = frozenset()
    hinted_pairs: frozenset[tuple[int, ...]] = frozenset()
    has_trend: bool = False
    cell_penalty: float = 0.0

    def compute_penalty(self, components: Sequence[ModelComponent]) -> float:
        """Return the negative log prior of the model with `components`."""
        used_factors = collect_factors(components)
        return self._compute_factor_penalty(used_factors) + sum(
            self._compute_component_penalty(component, len(used_factors)) for component in components
        )

    def compute_added_penalties(
        self, components: Sequence[ModelComponent], candidates: Sequence[ModelComponent]
    ) -> Array:
        """Return the penalty of adding each of `candidates` to `components`."""
        used_factors, current_penalty = collect_factors(components), self.compute_penalty(components)
        increases_by_count: dict[int, float] = {}
        penalties = []
        for candidate in candidates:
            extended_factors = used_factors.union(candidate.factors)
            if (factor_count := len(extended_factors)) not in increases_by_count:
                increases_by_count[factor_count] = (
                    sum(self._compute_component_penalty(component, factor_count) for component in components)
                    - current_penalty
                )
            penalties.append(
                increases_by_count[factor_count]
                + self._compute_factor_penalty(extended_factors)
                + self._compute_component_penalty(candidate, factor_count)
            )
        return np.array(penalties)

    def is_within_limits(self, components: Sequence[ModelComponent]) -> bool:
        """Return whether `components` satisfy `max_factors` and `max_rules`."""
        is_within_factor_limit = (
            self.max_factors is None or len(collect_factors(components)) <= self.max_factors
        )
        return is_within_factor_limit and count_rules(components, self.has_trend) <= self.max_rules

    def _compute_factor_penalty(self, used_factors: frozenset[int]) -> float:
        hinted_count = len(used_factors & self.hinted_factors)
        unhinted_count, pool_size = (
            len(used_factors) - hinted_count,
            self.factor_count - len(self.hinted_factors),
        )
        selection_penalty = _compute_log_binomial(
            pool_size, min(unhinted_count, pool_size // 2)
        ) + _compute_log_binomial(len(self.hinted_factors), hinted_count)
        return selection_penalty + FACTOR_PENALTY * unhinted_count + HINTED_FACTOR_PENALTY * hinted_count

    def _compute_component_penalty(self, component: ModelComponent, used_count: int) -> float:
        if not isinstance(component, GridComponent):
            return HINT_PENALTY if isinstance(component, HintComponent) else 0.0
        size_penalty = RULE_PENALTY * component.rule_count + self.cell_penalty * (
            prod(axis.size for axis in component.axes) - 2
        )
        if component.factors in self.hinted_pairs:
            return size_penalty
        if len(component.axes) == 1:
            return size_penalty + NONLINEARITY_PENALTY * (component.rule_count > 1)
        return size_penalty + INTERACTION_PENALTY + _compute_log_binomial(used_count, len(component.axes))


def collect_factors(components: Iterable[ModelComponent]) -> frozenset[int]:
    """Return the indices of the factors that `components` use."""
    return frozenset(factor for component in components for factor in component.factors)


def count_rules(components: Iterable[ModelComponent], has_trend: bool = False) -> int:
    """Return an upper bound on the rule count of `components`. Grids on the same factors are merged.

    All linear terms take one rule, which `has_trend` counts even if `components` have none.
    """
    linear_factors: set[tuple[int, ...]] = set()
    grids: dict[tuple[int, ...], tuple[int, ...]] = {}
    hint_indices: set[int] = set()
    for component in components:
        if isinstance(component, HintComponent):
            hint_indices.update(component.consequents)
        elif isinstance(component, GridComponent) and component.is_linear:
            linear_factors.add(component.factors)
        elif isinstance(component, GridComponent):
            for factors, sizes in _list_marginal_grids(component):
                grids[factors] = tuple(map(max, sizes, grids.get(factors, sizes), strict=False))
    linear_rule_count = has_trend or bool(linear_factors - grids.keys())
    return 1 + linear_rule_count + len(hint_indices) + sum(map(prod, grids.values()))


@lru_cache(maxsize=4096)
def _list_marginal_grids(component: GridComponent) -> list[tuple[tuple[int, ...], tuple[int, ...]]]:
    """Return the factors and sizes of `component` and its lower-order grids, without their baselines."""
    subsets = (
        axes for order in range(len(component.axes)) for axes in combinations(component.axes, order + 1)
    )
    return [(tuple(axis.factor for axis in axes), tuple(axis.size - 1 for axis in axes)) for axes in subsets]


@lru_cache(maxsize=4096)
def _compute_log_binomial(pool_size: int, selected_count: int) -> float:
    return log(max(comb(pool_size, selected_count), 1))
