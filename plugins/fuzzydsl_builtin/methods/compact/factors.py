"""The training factors, and the statistics of them that the search reuses."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fuzzydsl.plugin_api import Array, Mask
from fuzzydsl_builtin.methods.compact.model import FixedTerm, Inputs

#: The least sum of firing strengths of a rule, unless that exceeds a quarter of the rows.
MIN_SUPPORT = 5.0


class HintPrior(NamedTuple):
    """What a hint asserts: the `factors` that it reads, and the `sign` of its effect on score `output`."""

    factors: tuple[int, ...]
    sign: float
    output: int = 0


@dataclass(frozen=True, eq=False)
class TrainingFactors:
    """The training `inputs`, which factors are `qualitative`, and one of `hints` for each hint column."""

    inputs: Inputs
    qualitative: Mask
    hints: Sequence[HintPrior] = ()

    @property
    def row_count(self) -> int:
        return len(self.inputs.values)

    @property
    def min_support(self) -> float:
        return min(MIN_SUPPORT, self.row_count / 4)

    @cached_property
    def minima(self) -> Array:
        return self.inputs.values.min(axis=0)

    @cached_property
    def spans(self) -> Array:
        """(factor_count,): each maximum less the minimum, or 1 for a constant factor."""
        spans = np.ptp(self.inputs.values, axis=0)
        return np.where(spans > 0, spans, 1.0)

    @cached_property
    def columns(self) -> Array:
        """(factor_count, row_count): the values scaled to [0, 1], where the search places breakpoints."""
        return np.ascontiguousarray(((self.inputs.values - self.minima) / self.spans).T)

    @cached_property
    def reference_widths(self) -> Array:
        """(factor_count,): the scaled width below which a ramp is penalised as steep."""
        return np.clip(3 * self.columns.std(axis=1), 1e-9, 1)

    @cached_property
    def hinted_factors(self) -> frozenset[int]:
        return frozenset(factor for hint in self.hints for factor in hint.factors)

    @cached_property
    def _degree_cache(self) -> dict[FixedTerm, Array]:
        return {}

    def get_degrees(self, term: FixedTerm) -> Array:
        """Return the degrees of `term` in the training rows, computed once."""
        if term not in self._degree_cache:
            self._degree_cache[term] = term.compute_degrees(self.inputs)
        return self._degree_cache[term]
