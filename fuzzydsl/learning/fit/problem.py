"""The input and the result of a fitting method.

A method is a plugin: `method(problem, rng, *, settings...) -> MethodResult`. It learns one numeric target,
or with the fact `multiclass` also all labels of a categorical one. The caller handles multiple targets,
labels, missing values, validation and the remaining declarations.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from fuzzydsl import defaults
from fuzzydsl.arrays import Array, Indices, Mask
from fuzzydsl.diagnostics import Diagnostic
from fuzzydsl.learning.fit.hint_tests import ROWS_PER_CONTROL, HintOutcome, HintVerdict, compute_verdict
from fuzzydsl.learning.progress import ProgressCallback, ignore_progress
from fuzzydsl.model.rulebase import Statement
from fuzzydsl.model.rules import Rule
from fuzzydsl.model.variables import Variable
from fuzzydsl.plugins.registry import Registry


@dataclass(frozen=True)
class Factor:
    """A column or a hint's `LET` formula that rules may read, with its `variable`, `labels` and `range`."""

    #: Its declaration, with range and default. It has terms only where hints declare or use some.
    variable: Variable
    #: The labels that occur in the rows, if it is categorical. Its values are indices into them.
    labels: tuple[str, ...] = ()
    #: Whether the hints declare its terms. Otherwise any `low`, `medium` and `high` are placed at quantiles.
    has_declared_terms: bool = False

    @property
    def name(self) -> str:
        """The name of its variable."""
        return self.variable.name

    @property
    def range(self) -> tuple[float, float]:
        """The declared range, or else that of the rows rounded outward. Values are clipped to it."""
        return self.variable.range or (0.0, len(self.labels) - 1.0)


@dataclass(frozen=True, eq=False)
class Hint:
    """An expert's `rule` about the target, with its `factors`, firing `strength` and `expected` value."""

    #: The t-norm and s-norm under which `strength` is computed.
    OPERATORS: ClassVar[dict[str, str]] = defaults.HINT_OPERATORS

    #: Its index among the rules of the hints file.
    rule_index: int
    #: The rule with only its conclusion about this target. Its condition names terms of the factors.
    rule: Rule
    #: The indices of the factors that it reads.
    factors: tuple[int, ...]
    #: The (row_count,) firing strength under `OPERATORS`, without the rule's weight.
    strength: Array
    #: The value of `TrainingData.y` that its conclusion represents, which is an index for labels.
    expected: float


@dataclass(frozen=True, eq=False)
class TrainingData:
    """The `values` of the `factors` and the target `y`. No value is missing, and no column is constant."""

    factors: tuple[Factor, ...]
    #: Shaped (row_count, factor_count), in table order. A missing value is replaced by the factor's default.
    values: Array
    #: The variable that the rules conclude, with its range, its default and any terms from the hints.
    target: Variable
    #: Shaped (row_count,), after the target's `AS`. For one label of a categorical target, it is 1 or 0.
    #: If `target` has labels, which only a `multiclass` method receives, it holds indices into them.
    y: Array
    hints: tuple[Hint, ...]
    registry: Registry
    #: The names of all variables and columns, which a private variable must not take.
    reserved_names: frozenset[str] = frozenset()
    #: Whether the rows are in time order, and so should not be shuffled.
    is_ordered: bool = False
    #: Whether `y` is a label's score, for which only the ranking among the labels matters.
    is_score: bool = False
    #: The number of threads that the method may use, or None for all cores.
    jobs: int | None = None
    #: Call it several times a second, since it also cancels the fit by raising.
    progress: ProgressCallback = ignore_progress
    #: Pass it a fast function that returns the best result so far. After Ctrl-C, the last one is called.
    keep: Callable[[Callable[[], MethodResult]], object] = ignore_progress
    #: Shaped like `values`: which of them were missing. None if no value was.
    missing_mask: Mask | None = None
    #: If `target` has labels: the problem of each label's score. Of two labels, only the second has one.
    label_problems: Mapping[str, TrainingData] = field(default_factory=dict)

    @cached_property
    def is_categorical(self) -> Mask:
        """A (factor_count,) mask of the factors that have labels."""
        return np.array([bool(factor.labels) for factor in self.factors], dtype=bool)

    def encode_factors(self, factors: Sequence[int], rows: Indices | slice = slice(None)) -> Array:
        """Return the design matrix of the factor indices `factors` in `rows`, with labels one-hot encoded."""
        blocks = [np.empty((len(self.y[rows]), 0))]
        for factor in factors:
            column, labels = self.values[rows, factor][:, None], self.factors[factor].labels
            blocks.append(column == np.arange(len(labels)) if labels else column)
        return np.hstack(blocks)

    def judge_hint(self, hint: Hint, factors: Sequence[int] = ()) -> HintVerdict:
        """Test whether the rows support `hint`, controlling for the `factors` that it does not read.

        `factors` are the indices of a model's factors, the most important first. If there are none, the
        factors of the other hints are the controls.
        """
        max_controls = len(self.y) // ROWS_PER_CONTROL
        candidates = dict.fromkeys(factors or [factor for other in self.hints for factor in other.factors])
        control_factors = [factor for factor in candidates if factor not in hint.factors]
        controls = self.encode_factors(control_factors[:max_controls])[:, :max_controls]
        if self.target.labels:
            return compute_verdict(hint.strength, 1.0, (self.y == hint.expected).astype(float), controls)
        return compute_verdict(hint.strength, hint.expected, self.y, controls)


class MethodReport(NamedTuple):
    """A method's search log: a `title`, `rows` of numbers, text or lists of them, and a `conclusion`."""

    title: str
    rows: Sequence[Mapping[str, Any]] = ()
    #: A sentence, such as why the search stopped.
    conclusion: str = ""
    #: Further tables, each of which is a section of the HTML report. Text output omits them.
    details: Sequence[MethodReport] = ()


@dataclass(frozen=True)
class MethodResult:
    """A method's `statements`, with optional `importances`, `verdicts`, `report` and `diagnostics`."""

    #: The rules in print order, `USE` without `FOR`, and the variables that are new or have new terms. The
    #: caller declares the other variables, and omits the terms that no rule uses.
    statements: Sequence[Statement]
    #: By factor name, on any scale. If None, permutation importance is computed.
    importances: Mapping[str, float] | None = None
    #: (outcome, reason) by `Hint.rule_index`. Hints without one are tested by `TrainingData.judge_hint`.
    verdicts: Mapping[int, tuple[HintOutcome, str]] = field(default_factory=dict)
    report: MethodReport | None = None
    diagnostics: Sequence[Diagnostic] = ()
    #: The expected RMSE of `TrainingData.y`, or the mean log loss of labels, on new rows.
    estimated_error: float | None = None
    #: From a `multiclass` method, in place of `statements`: a result for each of the `label_problems`.
    label_results: Mapping[str, MethodResult] = field(default_factory=dict)
