"""The learned model: terms, rules and their evaluation on arrays."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from fuzzydsl.plugin_api import Array, Mask


@dataclass(frozen=True, eq=False)
class Inputs:
    """The rows that a model reads."""

    #: (row_count, factor_count), all finite. A label is its index, and a missing value holds a default.
    values: Array
    #: (row_count, factor_count): which values are missing. None if no value is.
    missing: Mask | None = None
    #: (row_count, hint_count): the firing strengths of the expert's rules. None if there are no hints.
    hint_strengths: Array | None = None


@dataclass(frozen=True)
class Ramp:
    """A term of a numeric `factor` that is linear from 0 at `zero_at` to 1 at `one_at`, and flat beyond."""

    factor: int
    zero_at: float
    one_at: float

    def compute_degrees(self, inputs: Inputs) -> Array:
        return np.clip((inputs.values[:, self.factor] - self.zero_at) / (self.one_at - self.zero_at), 0, 1)


@dataclass(frozen=True)
class LabelSet:
    """A crisp term that holds where the qualitative `factor` has one of the indices `labels`."""

    factor: int
    labels: tuple[int, ...]

    def compute_degrees(self, inputs: Inputs) -> Array:
        return np.isin(inputs.values[:, self.factor], self.labels).astype(float)


@dataclass(frozen=True)
class IsMissing:
    """A crisp term that holds where the value of `factor` is missing."""

    factor: int

    def compute_degrees(self, inputs: Inputs) -> Array:
        if inputs.missing is None:
            return np.zeros(len(inputs.values))
        return inputs.missing[:, self.factor].astype(float)


@dataclass(frozen=True)
class HintAntecedent:
    """The whole antecedent of the hint at `index`. It is never negated or joined to another condition."""

    index: int

    def compute_degrees(self, inputs: Inputs) -> Array:
        if inputs.hint_strengths is None:
            raise ValueError(f"the model reads hint {self.index}, but `hint_strengths` is None")
        return inputs.hint_strengths[:, self.index]


type FixedTerm = LabelSet | IsMissing | HintAntecedent
type Term = Ramp | FixedTerm


class Condition(NamedTuple):
    """A `term`, or its complement if `negated`."""

    term: Term
    negated: bool = False

    def compute_degrees(self, inputs: Inputs) -> Array:
        degrees = self.term.compute_degrees(inputs)
        return 1 - degrees if self.negated else degrees


@dataclass(frozen=True)
class AdditiveRule:
    """A rule that adds `constant` times the product of its `conditions` to the score at index `output`."""

    conditions: tuple[Condition, ...]
    constant: float
    #: The class index, or 0 for a numeric target.
    output: int = 0
    #: The sum of the firing strengths over the training rows.
    support: float = 0.0

    def compute_strengths(self, inputs: Inputs) -> Array:
        return np.prod([condition.compute_degrees(inputs) for condition in self.conditions], axis=0)


@dataclass(frozen=True)
class CompactModel:
    """A sum of `rules` over a `base`, which has one score for each class or one for a numeric target."""

    base: tuple[float, ...]
    rules: tuple[AdditiveRule, ...]
    #: The range that a numeric prediction is clipped to, in the target's units. None for a classifier.
    limits: tuple[float, float] | None = None

    @property
    def terms(self) -> tuple[Term, ...]:
        """The distinct terms, in order of first use."""
        return tuple(dict.fromkeys(condition.term for rule in self.rules for condition in rule.conditions))

    def compute_scores(self, inputs: Inputs) -> Array:
        """Return the base plus the rules' contributions, shaped (row_count, output_count)."""
        scores = np.tile(np.array(self.base, dtype=float), (len(inputs.values), 1))
        for rule in self.rules:
            scores[:, rule.output] += rule.constant * rule.compute_strengths(inputs)
        return scores

    def predict(self, inputs: Inputs) -> Array:
        """Return a numeric target as (row_count,), or class probabilities as (row_count, class_count)."""
        scores = self.compute_scores(inputs)
        if self.limits is None:
            return softmax(scores, axis=1)
        return np.clip(scores[:, 0], *self.limits)
