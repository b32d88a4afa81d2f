"""`System`, the public facade over a resolved rule base."""

import os
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

lazy import narwhals as nw

from fuzzydsl.diagnostics import Diagnostic, FuzzyDSLWarning
from fuzzydsl.display import SYSTEM_RENDERERS
from fuzzydsl.engine import Evaluator, compile_queries
from fuzzydsl.evaluation import DataEvaluator
from fuzzydsl.files import write_bytes
from fuzzydsl.formats import infer_format
from fuzzydsl.formats.report import emit_warnings
from fuzzydsl.model.resolution import resolve
from fuzzydsl.model.rulebase import RuleBase
from fuzzydsl.model.rules import Rule
from fuzzydsl.model.structure import ResolvedRuleBase
from fuzzydsl.model.variables import Variable
from fuzzydsl.names import format_count
from fuzzydsl.plugins.registry import Registry, get_default_registry
lazy from fuzzydsl.analysis.checking.checker import check_rule_base
lazy from fuzzydsl.analysis.details.evaluator import DetailEvaluator
lazy from fuzzydsl.analysis.explaining.explainer import RowExplainer
lazy from fuzzydsl.analysis.explaining.explanation import Explanation
lazy from fuzzydsl.engine import RowFunction, compile_row_function
lazy from fuzzydsl.formats.exporting import export_rule_base
lazy from fuzzydsl.language.printer import print_rule_base
lazy from fuzzydsl.tables import as_table


@dataclass(frozen=True, eq=False, repr=False)
class System:
    """A validated rule base: immutable, picklable and thread-safe. `str(system)` is its rule file."""

    structure: ResolvedRuleBase
    #: The warnings and notes from importing another tool's format.
    notices: tuple[Diagnostic, ...] = ()
    #: The name of the `ExecutionMode` of `evaluate` and `explain`, or None for the default mode.
    mode: str | None = None

    @classmethod
    def from_rule_base(
        cls, base: RuleBase, registry: Registry | None = None, *, mode: str | None = None
    ) -> Self:
        """Check `base` against the operators of `registry`, and return a system with the execution `mode`."""
        return cls(resolve(base, registry or get_default_registry()), mode=mode)

    @property
    def base(self) -> RuleBase:
        return self.structure.base

    @property
    def registry(self) -> Registry:
        return self.structure.registry

    @property
    def name(self) -> str | None:
        header = self.base.header
        return header.name if header else None

    @property
    def inputs(self) -> tuple[Variable, ...]:
        return self.structure.inputs

    @property
    def outputs(self) -> tuple[Variable, ...]:
        return self.structure.outputs

    @property
    def rules(self) -> tuple[Rule, ...]:
        return self.structure.rules

    @property
    def about(self) -> dict[str, float | str]:
        return self.base.about

    @cached_property
    def evaluator(self) -> Evaluator:
        return compile_queries(self.structure, mode=self.mode)

    def evaluate(
        self, data: Any, *, details: str | Iterable[str] | None = None, jobs: int | None = None
    ) -> Any:
        """Return the outputs for `data`: a dict for a mapping, and a frame for a pandas or Polars frame.

        `details` adds columns of the kinds "label", "degrees", "probabilities", "contributions", "rules" and
        "interval". Missing, out-of-range and uncovered rows are reported in one `FuzzyDSLWarning`. A large
        batch uses `jobs` threads, by default one for each core.
        """
        evaluation = make_data_evaluator(self, details, jobs)
        if isinstance(data, Mapping) or (hasattr(data, "keys") and not hasattr(data, "columns")):
            results = evaluation.evaluate_mapping(data if isinstance(data, Mapping) else dict(data))
        else:
            results = _convert_to_input_type(data, evaluation.evaluate_table(as_table(data)))
        if messages := [
            diagnostic.message for diagnostic in evaluation.diagnostics if diagnostic.severity == "warning"
        ]:
            warnings.warn("\n".join(messages), FuzzyDSLWarning, stacklevel=2)
        return results

    def as_function(self) -> RowFunction:
        """Return a compiled function of one row, such as `f(3.0, 8.0)`, with inputs in declaration order.

        It never warns. It keeps held values and lags from call to call, until its `reset()`.
        """
        return compile_row_function(self.evaluator)

    def explain(self, data: Any, *, row: int | None = None) -> Explanation:
        """Return the explanation for `data`: a mapping of values, or a table with a zero-based `row`."""
        return self._explainer(data, row)

    @cached_property
    def _explainer(self) -> RowExplainer:
        return RowExplainer(self.structure, self.mode)

    def plot(self, kind: str = "terms", *names: str, at: Any = None, ax: Any = None) -> Any:
        """Return a figure of the `kind` "terms", "response", "surface", "answer" or "coverage".

        `names` choose the variables. `at` is a mapping of inputs' values, or an explanation. It draws on the
        Matplotlib axes `ax` if they are given, and otherwise on a new figure that has `save(path)`.
        """
        return SYSTEM_RENDERERS["plot"](self, kind, names, at, ax)

    def save(self, path: str | os.PathLike[str], *, format: str | None = None) -> None:
        """Write the system to `path`. The default `format` is its suffix, or else the rule language.

        A `FuzzyDSLError` names what the format cannot express, and a `FuzzyDSLWarning` what it omits.
        """
        content, diagnostics = export_rule_base(self.structure, format or infer_format(path, self.registry))
        write_bytes(path, content)
        emit_warnings(diagnostics)

    def __str__(self) -> str:
        return print_rule_base(self.base)

    def __repr__(self) -> str:
        sizes = [
            format_count(len(self.inputs), "input"),
            format_count(len(self.outputs), "output"),
            format_count(len(self.rules), "rule"),
        ]
        return f"<System{f' {self.name}' if self.name else ''}: {', '.join(sizes)}>"

    def _repr_html_(self) -> str:
        html: str = SYSTEM_RENDERERS["html"](self)
        return html

    def __eq__(self, other: object) -> bool:
        return isinstance(other, System) and self.base == other.base

    def __hash__(self) -> int:
        return hash(self.base)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle_system, (self.base, self.registry, self.mode)


def make_data_evaluator(
    system: System, details: str | Iterable[str] | None, jobs: int | None = None
) -> DataEvaluator:
    """Return an evaluator of the outputs of `system` and of any kinds of `details`, in `jobs` threads."""
    if details is None:
        return DataEvaluator(system.evaluator, jobs)
    return DetailEvaluator(system.evaluator, details, jobs)


def check(system: System, table: Any = None) -> list[Diagnostic]:
    """Return the findings for `system`, errors first, and for the table or frame `table` if it is given."""
    return check_rule_base(system.structure, table).diagnostics


def _unpickle_system(base: RuleBase, registry: Registry, mode: str | None) -> System:
    return System(ResolvedRuleBase(base, registry), mode=mode)


def _convert_to_input_type(data: Any, columns: dict[str, Any]) -> Any:
    """Return `columns` as the same type of frame as `data`, with its index if it has one."""
    frame = nw.from_native(data, eager_only=True, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        return columns
    native_columns = {
        name: values.tolist() if values.dtype == object else values for name, values in columns.items()
    }
    result = nw.from_dict(native_columns, backend=frame.implementation).to_native()
    if (index := nw.maybe_get_index(frame)) is not None:
        result.index = index
    return result
