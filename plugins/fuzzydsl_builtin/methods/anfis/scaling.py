"""The training data in the network's units."""

from collections.abc import Mapping, Sequence

import numpy as np

from fuzzydsl.plugin_api import Array, Indices, TrainingData, compute_permutation_effects
from fuzzydsl_builtin.methods.anfis import layout
from fuzzydsl_builtin.methods.anfis.network import AnfisNetwork
from fuzzydsl_builtin.methods.shapes import MembershipFamily


class ScaledTrainingData:
    """The `selected` factors of `problem`, scaled from 0 to 1. A qualitative one adds an offset per label."""

    def __init__(self, problem: TrainingData, selected: Sequence[int], family: MembershipFamily) -> None:
        self.problem, self.family = problem, family
        self.numeric_factors = [factor for factor in selected if not problem.is_categorical[factor]]
        self.qualitative_factors = [factor for factor in selected if problem.is_categorical[factor]]
        self.low, self.high = (
            np.array([problem.factors[factor].range for factor in self.numeric_factors]).reshape(-1, 2).T
        )
        self.x = ((problem.values[:, self.numeric_factors] - self.low) / (self.high - self.low)).T
        self.y = (problem.y - problem.y.mean()) / problem.y.std()

    def make_network(self, initial_layout: layout.RuleLayout, rows: Indices) -> AnfisNetwork:
        """Return the network of `initial_layout` on the data in `rows`."""
        indicators = self.problem.encode_factors(self.qualitative_factors, rows).T
        return AnfisNetwork(self.family, initial_layout, self.x[:, rows], indicators, self.y[rows])

    def compute_importances(
        self, trained_layout: layout.RuleLayout, weights: Array, rows: Indices
    ) -> dict[str, float]:
        """Return each factor's permutation importance under `trained_layout` and `weights`.

        `rows` must be in random order.
        """
        columns = {factor: self.x[index, rows][None] for index, factor in enumerate(self.numeric_factors)}
        columns |= {
            factor: self.problem.encode_factors([factor], rows).T for factor in self.qualitative_factors
        }

        def predict(blocks: Mapping[int, Array]) -> Array:
            x, indicators = np.split(np.vstack(list(blocks.values())), [len(self.numeric_factors)])
            return (
                weights
                @ AnfisNetwork(self.family, trained_layout, x, indicators, self.y[rows])
                .run_forward_pass(trained_layout.parameters)
                .design
            )

        effects = compute_permutation_effects(predict, columns, np.roll(np.arange(len(rows)), 1))
        return {self.problem.factors[factor].name: float(effect.std()) for factor, effect in effects.items()}
