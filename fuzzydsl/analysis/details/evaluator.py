"""Evaluation that adds detail columns to the outputs."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from fuzzydsl.analysis.details.contributions import compile_contributions
from fuzzydsl.analysis.details.intervals import compile_interval
from fuzzydsl.analysis.details.queries import DetailFunction
from fuzzydsl.analysis.details.terms import (
    compile_degrees,
    compile_label,
    compile_probabilities,
    compile_rules,
)
from fuzzydsl.arrays import Array
from fuzzydsl.diagnostics import Diagnostic, make_error
from fuzzydsl.engine import Evaluator
from fuzzydsl.evaluation import DataEvaluator, EncodedColumns
from fuzzydsl.model.variables import Variable
from fuzzydsl.names import NameIndex

#: For each kind, in column order, a compiler that returns None for an output that has no such detail.
DETAIL_COMPILERS: dict[str, Callable[[Evaluator, Variable], DetailFunction | None]] = {
    "label": compile_label,
    "degrees": compile_degrees,
    "probabilities": compile_probabilities,
    "contributions": compile_contributions,
    "rules": compile_rules,
    "interval": compile_interval,
}


class DetailEvaluator(DataEvaluator):
    """A `DataEvaluator` whose results also have the columns of the detail `kinds`, after the outputs.

    `kinds` is a string or an iterable of strings, each with one or more kinds separated by commas.
    """

    def __init__(self, evaluator: Evaluator, kinds: str | Iterable[str], jobs: int | None = None) -> None:
        super().__init__(evaluator, jobs)
        self._functions: dict[str, list[DetailFunction]] = {v.name: [] for v in self.structure.outputs}
        self._kind_diagnostics: list[Diagnostic] = []
        for kind in _parse_kinds(kinds):
            functions = {
                output.name: function
                for output in self.structure.outputs
                if (function := DETAIL_COMPILERS[kind](evaluator, output))
            }
            for name, function in functions.items():
                self._functions[name].append(function)
            if not functions:
                self._report_unavailable_kind(kind)

    @property
    def diagnostics(self) -> list[Diagnostic]:
        """The diagnostics of the rows, after those of the kinds that apply to no output."""
        return [*self._kind_diagnostics, *super().diagnostics]

    def _report_unavailable_kind(self, kind: str) -> None:
        if kind != "interval":
            requirement = "labels" if kind == "probabilities" else "terms or labels"
            message = f"the detail `{kind}` adds no column, because no output has {requirement}"
            self._kind_diagnostics.append(Diagnostic("no-details", message, severity="warning"))
            return
        is_classifier = all(output.labels for output in self.structure.outputs)
        raise make_error(
            "no-interval",
            "the rule file has no prediction interval in `ABOUT`",
            help="an output with labels has the detail `probabilities` instead"
            if is_classifier
            else "learn the rules with `fuzzydsl fit`, which calibrates one for each numeric target",
        )

    def _decode_results(self, columns: EncodedColumns, values: Mapping[Any, Array]) -> dict[Any, Any]:
        results, row_count = super()._decode_results(columns, values), math.prod(columns.shape)
        sources = {
            name: np.broadcast_to(column, row_count)
            for name, column in zip(self.sources, columns.values, strict=True)
        }
        for name, functions in self._functions.items():
            for function in functions:
                for suffix, column in function(sources, values[name]).items():
                    key = f"{name}_{suffix}"
                    while key in results or key in self.structure.variables:
                        key += "_predicted"
                    results[key] = column
        return results


def _parse_kinds(kinds: str | Iterable[str]) -> list[str]:
    """Return the distinct `kinds` in column order. An unknown kind raises an error with a suggestion."""
    index, selected_kinds = NameIndex(DETAIL_COMPILERS), set()
    for text in kinds if isinstance(kinds, Iterable) and not isinstance(kinds, str) else [kinds]:
        for name in filter(None, map(str.strip, str(text).split(","))):
            if (kind := index.find(name)) is None:
                raise make_error("unknown-detail", f"there is no detail `{name}`", help=index.suggest(name))
            selected_kinds.add(kind)
    return [kind for kind in DETAIL_COMPILERS if kind in selected_kinds]
