"""Declaration of the terms that a model's grids use."""

from collections.abc import Iterator
from itertools import product

from fuzzydsl.plugin_api import Array, Clause, RuleBaseBuilder, TrainingData, row_of_triangles
from fuzzydsl_builtin.methods.self_organising.additive_model import AdditiveModel, RuleGrid


class GridTerms:
    """The terms of `model`. The `hinted_factors`, which retained hints use, keep the hints' terms too."""

    def __init__(
        self, builder: RuleBaseBuilder, problem: TrainingData, model: AdditiveModel, hinted_factors: set[int]
    ) -> None:
        self._builder, self._factors, self._declared_factors = builder, problem.factors, set(hinted_factors)
        self._partitions: dict[tuple[int, bytes], list[Clause]] = {}
        for grid in model.grids.values():
            for factor, knots in ((grid.factors[axis], grid.knots[axis]) for axis in grid.term_axes):
                if (factor, knots.tobytes()) not in self._partitions:
                    self._partitions[factor, knots.tobytes()] = self._declare_partition(factor, knots)

    def iter_conditions(self, grid: RuleGrid) -> Iterator[tuple[Clause, ...]]:
        """Yield the antecedent clauses of each rule of `grid`, in the order of `grid.rule_values`."""
        return product(
            *(self._partitions[grid.factors[axis], grid.knots[axis].tobytes()] for axis in grid.term_axes)
        )

    def _declare_partition(self, factor_index: int, knots: Array) -> list[Clause]:
        factor = self._factors[factor_index]
        if factor.labels:
            labels = self._builder.labels(factor.name)
            return [labels[int(code)] for code in knots]
        if factor_index not in self._declared_factors:
            self._declared_factors.add(factor_index)
            self._builder.update_variable(factor.name, terms=(), even_term_count=0)
        return self._builder.terms(factor.name, row_of_triangles(knots.tolist()))
