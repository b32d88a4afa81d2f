"""The components of a model. Each is a group of features whose weights share one prior variance."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce
from typing import NamedTuple, Protocol

import numpy as np

from fuzzydsl.plugin_api import Array
from fuzzydsl_builtin.methods.self_organising.additive_model import (
    AdditiveModel,
    RuleGrid,
    apply_along_axis,
    multiply_pairwise,
)
from fuzzydsl_builtin.methods.self_organising.factors import FactorMatrix, GridAxis, PriorSmoothness


class ModelComponent(Protocol):
    """The interface of a group of features that the search adds or removes together."""

    @property
    def factors(self) -> tuple[int, ...]:
        """The indices of the factors that the structure prior penalises for this component."""

    def compute_features(self, factors: FactorMatrix) -> Array:
        """Return (features, rows) values from `factors`, whose variances sum to about 1."""

    def add_to_model(self, weights: Array, factors: FactorMatrix, model: AdditiveModel) -> None:
        """Add the features of `factors`, multiplied by `weights`, to `model`, up to a constant."""


class GridComponent(NamedTuple):
    """A linear term, a triangular partition of one factor, or an interaction of two or three factors."""

    axes: tuple[GridAxis, ...]
    factors: tuple[int, ...]
    rule_count: int

    @classmethod
    @lru_cache(maxsize=4096)
    def from_axes(cls, *axes: GridAxis) -> GridComponent:
        """Return the tensor product of `axes`, sorted by factor."""
        sorted_axes, rule_count = tuple(sorted(axes)), 1
        for axis in axes:
            rule_count *= axis.size - 1
        return cls(sorted_axes, tuple(axis.factor for axis in sorted_axes), rule_count)

    @property
    def is_linear(self) -> bool:
        """Whether it is a linear term of the trend. A two-valued factor gets a rule instead."""
        return self.rule_count == len(self.axes) == 1 and self.axes[0].smoothness != PriorSmoothness.UNORDERED

    def compute_features(self, factors: FactorMatrix) -> Array:
        """Return the (features, rows) tensor-product basis on `factors`."""
        return reduce(multiply_pairwise, (factors.get_basis(axis).at_rows for axis in self.axes))

    def add_to_model(self, weights: Array, factors: FactorMatrix, model: AdditiveModel) -> None:
        """Add the linear term or grid on `factors` with the basis `weights` to `model`."""
        bases = [factors.get_basis(axis) for axis in self.axes]
        values = weights.reshape([len(basis.at_knots) for basis in bases])
        for axis_index, basis in enumerate(bases):
            values = apply_along_axis(basis.at_knots, values, axis_index)
        if self.is_linear:
            model.add_coefficient(self.factors[0], (values[1] - values[0]) / np.ptp(bases[0].knots))
        else:
            model.add_grid(RuleGrid(self.factors, tuple(basis.knots for basis in bases), values))


class HintFeature(NamedTuple):
    """An expert rule's factors, its firing strength in each row, and its expected effect on the target."""

    factors: tuple[int, ...]
    strength: Array
    effect: float


@dataclass(frozen=True, eq=False)
class HintComponent:
    """A group of expert rules whose consequents keep their hinted proportions and share one weight."""

    factors: tuple[int, ...]
    consequents: dict[int, float]
    feature: Array

    @classmethod
    def from_hints(cls, hint_features: Sequence[HintFeature], indices: Iterable[int]) -> HintComponent | None:
        """Combine the `hint_features` at `indices`, or return None if their sum is constant."""
        effects = {hint_index: hint_features[hint_index].effect for hint_index in indices}
        total = np.sum(
            [effect * hint_features[hint_index].strength for hint_index, effect in effects.items()], axis=0
        )
        if (scale := float(np.std(total))) <= 1e-6 * max(map(abs, effects.values())):
            return None
        factors = sorted({factor for hint_index in effects for factor in hint_features[hint_index].factors})
        return cls(
            tuple(factors),
            {hint_index: effect / scale for hint_index, effect in effects.items()},
            total / scale,
        )

    def compute_features(self, factors: FactorMatrix) -> Array:
        """Return the single (1, rows) feature. `factors` is unused."""
        return self.feature[None]

    def add_to_model(self, weights: Array, factors: FactorMatrix, model: AdditiveModel) -> None:
        """Add the hints' consequents, multiplied by `weights[0]`, to `model`."""
        for hint_index, consequent in self.consequents.items():
            model.hint_consequents[hint_index] = (
                model.hint_consequents.get(hint_index, 0.0) + float(weights[0]) * consequent
            )
