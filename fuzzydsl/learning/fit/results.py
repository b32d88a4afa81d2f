"""The result of `fit`, as data for commands, reports and the workbench."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from fuzzydsl.analysis.details.intervals import PredictionInterval
from fuzzydsl.arrays import Array, Indices
from fuzzydsl.diagnostics import Diagnostic
from fuzzydsl.language.printer import print_rule
from fuzzydsl.learning.fit.classification import ClassificationMetrics
from fuzzydsl.learning.fit.hint_tests import HintVerdict
from fuzzydsl.learning.fit.problem import MethodReport
from fuzzydsl.model.rules import Rule
from fuzzydsl.serialisation import to_json_object
from fuzzydsl.system import System


@dataclass(frozen=True, eq=False)
class ValidationResult:
    """Cross-validated errors: the RMSE in the target's unit, or the misclassification rate for labels."""

    error: float
    #: The error of predicting the mean, or the most frequent label.
    mean_error: float
    linear_error: float
    folds: int
    #: Whether the model's loss is significantly below that of the mean. For labels it is the log loss.
    beats_mean: bool
    #: For each factor that any fold selected, the fraction of folds that selected it.
    stability: Mapping[str, float]
    #: The table indices of the validated rows, and their values. A label is its index among the labels.
    rows: Indices = field(repr=False)
    actual: Array = field(repr=False)
    predicted: Array = field(repr=False)
    #: The metrics of the probabilities, if the target is categorical.
    classification: ClassificationMetrics | None = None


class HintResult(NamedTuple):
    """An expert's `rule`, and the `verdict` of testing it against the data."""

    rule: Rule
    verdict: HintVerdict

    def as_json(self) -> dict[str, Any]:
        """Return the rule's text and line, with the outcome and its reason."""
        line = self.rule.span.line if self.rule.span else None
        return {
            "rule": print_rule(self.rule),
            "line": line,
            "verdict": self.verdict.outcome,
            "reason": self.verdict.reason,
        }


@dataclass(frozen=True, eq=False)
class TargetResult:
    """The selected factors, hint verdicts and validation of one target."""

    name: str
    #: Its labels, if it is categorical.
    labels: tuple[str, ...]
    #: The numbers of training rows, candidate factors and rules.
    rows: int
    candidates: int
    rules: int
    #: The importance of each selected factor, in descending order, with a sum of 1.
    factors: Mapping[str, float]
    hints: tuple[HintResult, ...]
    #: The method's search log, or one for each label's score.
    reports: tuple[MethodReport, ...]
    validation: ValidationResult | None
    #: Whether it is numeric, and its values are 0 and 1.
    is_binary: bool = False
    #: The 90% prediction interval of a numeric target.
    interval: PredictionInterval | None = None

    @property
    def found_nothing(self) -> bool:
        """Whether no factor was selected, or the model is no better than the mean on held-out rows."""
        return not self.factors or (self.validation is not None and not self.validation.beats_mean)

    def as_json(self) -> dict[str, Any]:
        """Return this target's entry in the JSON object of the fit."""
        validation = self.validation
        factors = [
            {
                "name": name,
                "importance": importance,
                "stability": validation and validation.stability.get(name, 0.0),
            }
            for name, importance in self.factors.items()
        ]
        errors = {
            key: validation and getattr(validation, key)
            for key in ("error", "mean_error", "linear_error", "folds")
        }
        if self.labels:
            metrics = validation and validation.classification
            errors |= {key: metrics and getattr(metrics, key) for key in ClassificationMetrics._fields}
        return {
            "target": self.name,
            "rows": self.rows,
            "rules": self.rules,
            "found_nothing": self.found_nothing,
            "factors": factors,
            "measure": "share_wrong" if self.labels else "rmse",
            **errors,
            "labels": self.labels,
            "hints": [hint.as_json() for hint in self.hints],
            "reports": [report._asdict() for report in self.reports],
        }


@dataclass(frozen=True, eq=False)
class FitResult:
    """The learned `system`, with the result for each of its `targets`."""

    system: System
    #: The configuration that reproduces the method, with every setting explicit.
    method: Mapping[str, Any]
    seed: int
    targets: Mapping[str, TargetResult]
    notices: tuple[Diagnostic, ...]

    @property
    def factors(self) -> list[str]:
        """The names of all inputs of the system, in descending order of importance."""
        importances = dict.fromkeys((variable.name for variable in self.system.inputs), 0.0)
        for target in self.targets.values():
            for name in importances.keys() & target.factors.keys():
                importances[name] += target.factors[name]
        return sorted(importances, key=importances.__getitem__, reverse=True)

    def as_json(self) -> dict[str, Any]:
        """Return the strict JSON object that `--json` prints."""
        summary = {
            "method": self.method,
            "seed": self.seed,
            "rules": len(self.system.rules),
            "targets": [target.as_json() for target in self.targets.values()],
            "notices": [diagnostic.as_json() for diagnostic in self.notices],
        }
        return to_json_object(summary)


class FitInterrupted(KeyboardInterrupt):
    """A `KeyboardInterrupt` with the best `result` so far. It stops any enclosing study or grid search."""

    def __init__(self, result: FitResult) -> None:
        super().__init__()
        self.result = result


def compute_losses(actual: Array, predicted: Array, is_label: bool) -> Array:
    """Return the squared error of `predicted` against `actual` in each row, or the 0-1 loss if `is_label`."""
    return (actual != predicted).astype(float) if is_label else np.square(actual - predicted)
