"""Build explanations from the degrees, strengths and proposals that the engine computes."""

import math
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from fuzzydsl.analysis.explaining.attribution import RuleAttributor
from fuzzydsl.analysis.explaining.explanation import (
    Explanation,
    FiredRule,
    InferenceExplanation,
    VariableExplanation,
)
from fuzzydsl.analysis.linguistic_approximation import LinguisticApproximator, TermMatch, decode_value
from fuzzydsl.analysis.operators import has_log_space_fallback
from fuzzydsl.arrays import Array, Indices
from fuzzydsl.diagnostics import Diagnostic, FuzzyDSLError, make_error
from fuzzydsl.engine import (
    UNDERFLOW_THRESHOLD,
    Evaluator,
    LabelProbability,
    LabelScore,
    MissingMarker,
    Query,
    RowCase,
    RowDiagnosticCollector,
    RowFlags,
    RuleLogStrength,
    RuleProposal,
    RuleStrength,
    TermDegree,
    VariablePosition,
    VariableValue,
    compile_queries,
)
from fuzzydsl.evaluation import EncodedColumns, encode_mapping, encode_table, find_time_order
from fuzzydsl.garbage_collection import pause_gc
from fuzzydsl.model.rules import Clause
from fuzzydsl.model.structure import ResolvedRuleBase
from fuzzydsl.model.variables import Variable
from fuzzydsl.names import format_count
lazy from fuzzydsl.tables import as_table

SINGLE_ROW_MASK = np.ones(1, np.uint8)


class RowExplainer:
    """A thread-safe explainer for `structure`, which compiles its queries once in the execution `mode`."""

    @pause_gc()
    def __init__(self, structure: ResolvedRuleBase, mode: str | None = None) -> None:
        self._structure = structure
        self._queries: list[Query] = []
        #: The indices of the queries for each variable and kind of quantity.
        self._slices: dict[tuple[str, str], slice] = {}
        self._attributors = {name: RuleAttributor(structure, name) for name in structure.consequents}
        self._approximators: dict[str, LinguisticApproximator] = {}
        #: For each concluded variable, the terms whose activations later rules read.
        self._activated_terms: dict[str, list[str]] = {}
        for variable in structure.variables.values():
            self._add_variable_queries(variable)
        self._evaluator = compile_queries(structure, self._queries, mode)

    def __call__(self, data: Any, row: int | None = None) -> Explanation:
        """Explain the row with index `row` in `data`. The index may be omitted if there is only one row."""
        columns = self._select_rows(*self._read_columns(data), row)
        values, flags = self._evaluator.evaluate_last_row(columns.values, *columns.shape)
        diagnostics = self._make_diagnostics(flags, columns)
        if errors := [diagnostic for diagnostic in diagnostics if diagnostic.severity == "error"]:
            raise FuzzyDSLError(*errors)
        variables = self._structure.variables
        inputs = {
            variable.name: self._explain_variable(variable, values) for variable in self._structure.inputs
        }
        steps = {
            name: self._explain_inference(
                variables[name], values, columns, is_unfired=(name, "unfired") in flags
            )
            if variables[name].is_concluded
            else self._explain_variable(variables[name], values)
            for name in self._structure.evaluation_order
            if name not in inputs
        }
        return Explanation(inputs, steps, tuple(diagnostics))

    def _add_queries(self, name: str, quantity_kind: str, queries: Iterable[Query]) -> None:
        start = len(self._queries)
        self._queries += queries
        self._slices[name, quantity_kind] = slice(start, len(self._queries))

    def _add_variable_queries(self, variable: Variable) -> None:
        name = variable.name
        self._add_queries(
            name, "quantity", [VariableValue(name), VariablePosition(name), MissingMarker(name)]
        )
        if not variable.is_concluded:
            self._add_queries(
                name, "degrees", (TermDegree(name, term_name) for term_name in _get_term_names(variable))
            )
            return
        consequents = self._structure.consequents[name]
        self._add_queries(
            name, "strengths", (RuleStrength(consequent.rule_index) for consequent in consequents)
        )
        if self._attributors[name].has_proposals:
            self._add_queries(name, "proposals", map(RuleProposal, consequents))
        if self._structure.uses_points(name):
            self._add_queries(name, "scores", (LabelScore(name, label) for label in variable.labels))
            self._add_queries(name, "degrees", (LabelProbability(name, label) for label in variable.labels))
        if not variable.labels:
            self._approximators[name] = LinguisticApproximator(self._structure, name)
            self._add_queries(name, "formulas", self._approximators[name].formula_queries.values())
        is_activated = self._structure.get_keyword_setting("chaining", name) == "activation"
        conclusions = [consequent.conclusion for consequent in consequents] if is_activated else []
        terms = [*dict.fromkeys(c.term for c in conclusions if isinstance(c, Clause) and not c.modifiers)]
        self._activated_terms[name] = terms
        self._add_queries(name, "activations", (TermDegree(name, term) for term in terms))

    def _read_columns(self, data: Any) -> tuple[EncodedColumns, Indices | None]:
        """Return the columns of `data`, and its time order if the rules need the rows reordered."""
        sources = self._evaluator.sources
        if isinstance(data, Mapping) or (hasattr(data, "keys") and not hasattr(data, "columns")):
            return encode_mapping(self._structure, sources, dict(data)), None

        table = as_table(data)
        order = find_time_order(self._structure, table).indices if self._evaluator.is_stateful else None
        return encode_table(self._structure, sources, table), order

    def _select_rows(self, columns: EncodedColumns, order: Indices | None, row: int | None) -> EncodedColumns:
        """Return the row with index `row`, preceded by the earlier rows in `order` if rules read them."""
        row_count = math.prod(columns.shape)
        if row is None and row_count > 1:
            raise make_error(
                "which-row", f"there are {row_count:,} rows", help="select the row to explain, as in `row=0`"
            )
        if not -row_count <= (row or 0) < row_count:
            message = f"there is no row {row or 0} among {format_count(row_count, 'row')}"
            raise make_error("no-such-row", message, help="row indices start at 0")
        row_index = (row or 0) % row_count
        if order is not None:
            columns, row_index = columns.select_rows(order), int(np.flatnonzero(order == row_index)[0])
        row_slice = slice(0 if self._evaluator.is_stateful else row_index, row_index + 1)
        return EncodedColumns(
            [column[row_slice] if np.ndim(column) else column for column in columns.values],
            (row_slice.stop - row_slice.start,),
            {name: mask[row_slice] for name, mask in columns.unknown_label_masks.items()},
        )

    def _make_diagnostics(
        self, flags: Iterable[tuple[str, RowCase]], columns: EncodedColumns
    ) -> list[Diagnostic]:
        tally = RowDiagnosticCollector(self._structure)
        for name, case in flags:
            is_unknown = (
                case == "missing"
                and name in columns.unknown_label_masks
                and columns.unknown_label_masks[name][-1]
            )
            tally.add(
                [
                    RowFlags(
                        self._structure.variables[name], "unknown" if is_unknown else case, SINGLE_ROW_MASK
                    )
                ],
                None,
            )
        return tally.make_diagnostics()

    def _explain_variable(self, variable: Variable, values: Array) -> VariableExplanation:
        value, position, _ = values[self._slices[variable.name, "quantity"]].tolist()
        degrees = dict(
            zip(
                _get_term_names(variable),
                values[self._slices[variable.name, "degrees"]].tolist(),
                strict=True,
            )
        )
        has_value = not math.isnan(value)
        return VariableExplanation(
            variable,
            decode_value(variable, value),
            _decode_position(variable, position),
            degrees if has_value else {},
        )

    def _explain_inference(
        self, variable: Variable, values: Array, columns: EncodedColumns, *, is_unfired: bool
    ) -> InferenceExplanation:
        name, attributor = variable.name, self._attributors[variable.name]
        encoded_value, position, _ = values[self._slices[name, "quantity"]].tolist()
        strengths = values[self._slices[name, "strengths"]]
        weights = self._compute_weights(name, strengths, values, columns)
        fired_indices = np.flatnonzero(weights > 0)
        proposals = (
            values[self._slices[name, "proposals"]][fired_indices] if attributor.has_proposals else None
        )
        if attributor.points is not None:
            proposals = attributor.points[fired_indices]
        with np.errstate(all="ignore"):
            attribution = attributor.compute_attribution(fired_indices, weights[fired_indices], proposals)
        # Rules whose sets have no area can fire without producing a result, so their shares are 0.
        shares = attribution.shares * (not is_unfired)
        rule_columns = [strengths[fired_indices], shares, proposals, attribution.contributions]
        rules = self._make_fired_rules(
            name, fired_indices.tolist(), [column.tolist() for column in rule_columns if column is not None]
        )
        value = decode_value(variable, encoded_value)
        scores = None
        if variable.labels:
            supports = attribution.supports or {}
            if attributor.points is not None:
                has_scores = self._is_computable(name, values) and not is_unfired
                scores = self._read_label_values(variable, "scores", values) if has_scores else {}
                supports = {} if value is None else self._read_label_values(variable, "degrees", values)
            term_match = TermMatch(supports, [], None if value is None else str(value))
        else:
            term_match = self._approximators[name].match_terms(
                position, values[self._slices[name, "formulas"]].tolist()
            )
        activated_terms = self._activated_terms[name]
        activation_degrees = dict(
            zip(activated_terms, values[self._slices[name, "activations"]].tolist(), strict=True)
        )
        is_read = (
            name in self._structure.referenced_names
            and activation_degrees
            and scores is None
            and self._is_computable(name, values)
        )
        degrees = activation_degrees if is_read else term_match.degrees
        return InferenceExplanation(
            variable,
            value,
            _decode_position(variable, position),
            degrees,
            term_match.description,
            rules,
            attribution.aggregated,
            scores,
        )

    def _read_label_values(self, variable: Variable, quantity_kind: str, values: Array) -> dict[str, float]:
        label_values = values[self._slices[variable.name, quantity_kind]].tolist()
        return dict(zip(variable.labels, label_values, strict=True))

    def _make_fired_rules(
        self, name: str, fired_indices: list[int], rule_columns: list[list[float]]
    ) -> tuple[FiredRule, ...]:
        consequents = self._structure.consequents[name]
        rules = [
            FiredRule(consequents[index].rule_index, consequents[index].rule, *rule_values)
            for index, *rule_values in zip(fired_indices, *rule_columns, strict=True)
        ]
        if self._structure.uses_points(name):
            labels = self._attributors[name].get_terms(fired_indices)
            rules = [rule._replace(scored_label=label) for rule, label in zip(rules, labels, strict=True)]
        return tuple(sorted(rules, key=lambda rule: (-round(rule.share, 12), -rule.strength)))

    def _is_computable(self, name: str, values: Array) -> bool:
        """Return whether every variable that the rules for `name` require has a value."""
        markers = (
            values[self._slices[source, "quantity"]][-1]
            for source in self._structure.get_required_names(name)
        )
        return not any(map(math.isnan, markers))

    def _compute_weights(self, name: str, strengths: Array, values: Array, columns: EncodedColumns) -> Array:
        """Return `strengths`, or their ratios to the maximum if all of them have underflowed."""
        if not self._is_computable(name, values):
            return np.zeros_like(strengths)
        if (
            not len(strengths)
            or not strengths.sum() < UNDERFLOW_THRESHOLD
            or not has_log_space_fallback(self._structure, name)
        ):
            return strengths
        evaluator, slices = self._log_strength_evaluator
        logarithms = evaluator.evaluate_last_row(columns.values, *columns.shape)[0][slices[name]]
        return (
            np.exp(logarithms - max_logarithm)
            if np.isfinite(max_logarithm := logarithms.max())
            else strengths
        )

    @cached_property
    def _log_strength_evaluator(self) -> tuple[Evaluator, dict[str, slice]]:
        queries, slices = list[Query](), {}
        for name, consequents in self._structure.consequents.items():
            slices[name] = slice(len(queries), len(queries) + len(consequents))
            queries += map(RuleLogStrength, consequents)
        return compile_queries(self._structure, queries, self._evaluator.mode, row_flags=False), slices


def _get_term_names(variable: Variable) -> Iterable[str]:
    return variable.labels or [term.name for term in variable.terms if term.shape]


def _decode_position(variable: Variable, position: float) -> float | None:
    return None if variable.labels or math.isnan(position) else position
