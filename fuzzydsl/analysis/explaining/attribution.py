"""Attribute the value of a variable to the rules that fired."""

from collections.abc import Hashable, Iterable
from functools import cache, reduce
from typing import NamedTuple

import numpy as np

from fuzzydsl.analysis.explaining.explanation import AggregatedSet
from fuzzydsl.analysis.operators import has_crisp_consequents, is_additive
from fuzzydsl.arrays import Array, Indices
from fuzzydsl.engine import is_equivalent, make_norm_function
from fuzzydsl.model.rules import Clause
from fuzzydsl.model.structure import ResolvedRuleBase
from fuzzydsl.plugins.operators import BoundOperator

GRID_POINT_COUNT = 1001


class RuleAttribution(NamedTuple):
    """The attribution of one value. `shares` and `contributions` are shaped (fired_count,)."""

    shares: Array
    contributions: Array | None = None
    aggregated: AggregatedSet | None = None
    #: The support of each label.
    supports: dict[str, float] | None = None


class RuleAttributor:
    """An attributor of the values of the variable `name` to its rules."""

    def __init__(self, structure: ResolvedRuleBase, name: str) -> None:
        self._structure, self._variable = structure, structure.variables[name]
        self._aggregation = structure.get_operator("aggregation", name)
        self._defuzzifier = structure.get_operator("defuzzifier", name)
        self._consequent_kind, consequents = structure.get_consequent_kind(name), structure.consequents[name]
        self._is_max_aggregation = is_equivalent(self._aggregation, np.maximum)
        #: Whether each rule has a crisp consequent value.
        self.has_proposals = has_crisp_consequents(structure, name)
        # The consequents of one group are aggregated before defuzzification.
        is_grouped = self._consequent_kind == "labels" or not (
            is_equivalent(self._aggregation, np.add)
            or (self.has_proposals and self._consequent_kind == "sets")
        )
        self._clauses = [c for consequent in consequents if isinstance(c := consequent.conclusion, Clause)]
        #: The `POINTS` of each consequent, or None if the variable has none.
        self.points = np.array([c.points for c in self._clauses]) if structure.uses_points(name) else None
        self._group_ids = _assign_ids(
            consequent.conclusion.term
            if is_grouped and isinstance(consequent.conclusion, Clause)
            else id(consequent)
            for consequent in consequents
        )
        if self._consequent_kind == "sets" and not self.has_proposals:
            self._tabulate_sets()

    def compute_attribution(
        self, fired_indices: Indices, strengths: Array, proposals: Array | None
    ) -> RuleAttribution:
        """Return the attribution to the rules at `fired_indices` in the consequents of the variable.

        `strengths` and `proposals` are shaped (fired_count,). `proposals` is values, `points` or None.
        """
        if proposals is not None and self.points is not None:
            return _attribute_sum(strengths, proposals)
        if self._consequent_kind == "labels":
            return self._attribute_labels(fired_indices, strengths)
        return (
            self._attribute_sets(fired_indices, strengths)
            if proposals is None
            else self._attribute_values(fired_indices, strengths, proposals)
        )

    def get_terms(self, indices: Iterable[int]) -> list[str]:
        """Return the term or label of the consequent at each of `indices`."""
        return [self._clauses[index].term for index in indices]

    def _attribute_labels(self, fired_indices: Indices, strengths: Array) -> RuleAttribution:
        weights, supports = (
            self._split_group_strengths(self._group_ids[fired_indices], strengths),
            dict.fromkeys(self._variable.labels, 0.0),
        )
        for index, weight in zip(fired_indices.tolist(), weights.tolist(), strict=True):
            supports[self._clauses[index].term] += weight
        return RuleAttribution(_normalise_sum(weights), supports=supports)

    def _attribute_values(
        self, fired_indices: Indices, strengths: Array, proposals: Array
    ) -> RuleAttribution:
        weights = self._split_group_strengths(self._group_ids[fired_indices], strengths)
        if is_additive(self._structure, self._variable.name):
            return _attribute_sum(weights, proposals)
        if len(fired_indices) and _is_maxima_defuzzifier(self._defuzzifier):
            value_ids = np.unique(proposals, return_inverse=True)[1]
            weights = weights * _mark_maxima(np.bincount(value_ids, weights)[value_ids].astype(float))
        return RuleAttribution(_normalise_sum(weights))

    def _attribute_sets(self, fired_indices: Indices, strengths: Array) -> RuleAttribution:
        """Attribute each point of the aggregated set to the rules that determine its degree."""
        weights = (
            self._split_group_strengths(self._set_ids[fired_indices], strengths)
            if self._is_max_aggregation
            else strengths
        )
        active_indices = np.flatnonzero(weights)
        active_indices = active_indices[np.argsort(-strengths[active_indices], kind="stable")]
        if not len(active_indices):
            return RuleAttribution(weights, aggregated=AggregatedSet(self._x, np.zeros_like(self._x)))
        # Rules with the same set and strength have the same implied set, which is computed once.
        pairs = list(
            zip(
                self._set_ids[fired_indices[active_indices]].tolist(),
                strengths[active_indices].tolist(),
                strict=True,
            )
        )
        implied_ids = _assign_ids(pairs)
        implied = np.array([self._compute_implied_set(*pair) for pair in dict.fromkeys(pairs)])
        if self._is_max_aggregation:
            degree = implied.max(axis=0)
            attributed_degrees = (np.arange(len(implied))[:, None] == implied.argmax(axis=0)) * degree
        else:
            degree = reduce(
                make_norm_function(self._aggregation), (implied[implied_id] for implied_id in implied_ids)
            )
            attributed_degrees = implied * np.bincount(implied_ids)[:, None]
            attributed_degrees *= degree / np.maximum(attributed_degrees.sum(axis=0), 1e-300)
        magnitudes = attributed_degrees @ (
            _mark_maxima(degree) if _is_maxima_defuzzifier(self._defuzzifier) else self._quadrature_weights
        )
        shares = np.zeros(len(fired_indices))
        shares[active_indices] = (magnitudes / np.bincount(implied_ids))[implied_ids]
        return RuleAttribution(_normalise_sum(shares), aggregated=AggregatedSet(self._x, degree))

    def _split_group_strengths(self, group_ids: Indices, strengths: Array) -> Array:
        """Split each group's aggregated strength among its rules. Under maximum, the strongest gets all."""
        totals = np.zeros(group_ids.max(initial=0) + 1)
        if self._is_max_aggregation:
            np.maximum.at(totals, group_ids, strengths)
            strengths = strengths * (strengths == totals[group_ids])
        elif np.bincount(group_ids).max(initial=0) > 1:
            for group in set(group_ids.tolist()):
                totals[group] = reduce(
                    make_norm_function(self._aggregation), strengths[group_ids == group, None]
                )[0]
        else:
            return strengths
        weights: Array = totals[group_ids] * (strengths / np.bincount(group_ids, strengths)[group_ids])
        return weights

    def _compute_implied_set(self, set_id: int, strength: float) -> Array:
        degree, implication = self._consequent_sets[set_id]
        return make_norm_function(implication)(np.full_like(degree, strength), degree)

    def _tabulate_sets(self) -> None:
        structure, name, limits = self._structure, self._variable.name, self._variable.range
        assert limits
        set_keys = [
            ((clause.term, clause.modifiers), structure.get_operator("implication", consequent.block))
            for clause, consequent in zip(self._clauses, structure.consequents[name], strict=True)
        ]
        shapes = {term_key: structure.get_shape(name, *term_key) for term_key, _ in dict.fromkeys(set_keys)}
        breakpoints = np.array([point for shape in shapes.values() for point in shape.get_corners()])
        # A sample on each side of a breakpoint preserves discontinuities.
        adjacent_points = breakpoints[:, None] + 1e-9 * (limits[1] - limits[0]) * np.array([-1, 0, 1])
        self._x = np.sort(
            np.concatenate(
                [np.linspace(*limits, GRID_POINT_COUNT), np.clip(adjacent_points, *limits).ravel()]
            )
        )
        self._x.flags.writeable = False
        self._quadrature_weights = np.convolve(np.diff(self._x), [0.5, 0.5])
        self._set_ids = _assign_ids(set_keys)
        self._consequent_sets = [
            (shapes[term_key](self._x), implication) for term_key, implication in dict.fromkeys(set_keys)
        ]


def _attribute_sum(weights: Array, amounts: Array) -> RuleAttribution:
    magnitudes = np.abs(weights * amounts)
    shares = _normalise_sum(magnitudes if 0 < magnitudes.sum() < np.inf else weights)
    return RuleAttribution(shares, weights * amounts)


@cache
def _is_maxima_defuzzifier(defuzzifier: BoundOperator) -> bool:
    """Return whether `defuzzifier` depends only on the points at which a set is maximal."""
    operator, parameters = defuzzifier
    x = np.linspace(0, 1, 101)
    peak_set = np.maximum(0, 1 - np.abs(x - 0.2) * 10)
    sets = [peak_set, np.maximum(peak_set, 0.9 * (x > 0.5))]
    return bool(np.isclose(*(operator.call(x, degree, *parameters) for degree in sets)))


def _mark_maxima(degrees: Array) -> Array:
    return np.where(degrees >= degrees.max() * (1 - 1e-12), 1.0, 0.0)


def _assign_ids(keys: Iterable[Hashable]) -> Indices:
    """Return an integer id for each of `keys`, equal for equal keys, in order of first appearance."""
    ids: dict[Hashable, int] = {}
    return np.array([ids.setdefault(key, len(ids)) for key in keys], dtype=np.intp)


def _normalise_sum(weights: Array) -> Array:
    total = weights.sum()
    return weights / total if total > 0 else weights
