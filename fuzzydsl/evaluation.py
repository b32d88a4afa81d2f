"""Evaluation of a rule base on users' data: mappings of values, and tables."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from fuzzydsl.arrays import Array, Indices, Mask, unmask_array
from fuzzydsl.diagnostics import Diagnostic, FuzzyDSLError, make_error
from fuzzydsl.engine import (
    EvaluationSession,
    Evaluator,
    ExecutionMode,
    RowDiagnosticCollector,
    RowFlags,
    decode_labels,
    encode_labels,
    encode_numbers,
)
from fuzzydsl.model.structure import ResolvedRuleBase
from fuzzydsl.names import NameIndex
lazy from fuzzydsl.tables import Table, as_table
lazy from fuzzydsl.tables.time import RowOrder, find_row_order


class EncodedColumns(NamedTuple):
    """The engine's columns for some data, the `shape` of its rows, and the masks of unknown labels."""

    values: list[Any]
    shape: tuple[int, ...]
    unknown_label_masks: dict[str, Mask]

    def select_rows(self, rows: Indices) -> EncodedColumns:
        """Return the `rows` of one-dimensional data."""
        values = [column[rows] if np.ndim(column) else column for column in self.values]
        return EncodedColumns(
            values, rows.shape, {name: mask[rows] for name, mask in self.unknown_label_masks.items()}
        )


def encode_mapping(
    rule_base: ResolvedRuleBase, sources: Iterable[str], data: Mapping[Any, Any]
) -> EncodedColumns:
    """Encode the `sources` of `rule_base` from `data`, whose scalars, labels and arrays must broadcast."""
    encoded, unknown_label_masks = {}, {}
    for name, key in _resolve_keys(rule_base, sources, data).items():
        variable, raw_values = rule_base.variables[name], np.nan if key is None else unmask_array(data[key])
        if variable.labels:
            encoded[name], unknown_label_masks[name] = encode_labels(
                variable, np.asarray(raw_values, dtype=object)
            )
        else:
            encoded[name] = encode_numbers(variable, np.asarray(raw_values))
    if not encoded:  # Without inputs, the other columns determine the row count.
        return EncodedColumns([], max(map(np.shape, data.values()), key=math.prod, default=()), {})
    try:
        shape = (
            np.broadcast_shapes(*(values.shape for values in encoded.values()))
            if any(array.ndim for array in encoded.values())
            else ()
        )
    except ValueError:
        sizes = ", ".join(f"`{name}` has {values.size:,}" for name, values in encoded.items() if values.ndim)
        raise make_error(
            "uneven-columns",
            f"the columns differ in length: {sizes}",
            help="pass scalars or arrays of equal length",
        ) from None
    flat_columns = [
        np.broadcast_to(values, shape).reshape(-1) if values.ndim else values for values in encoded.values()
    ]
    return EncodedColumns(
        flat_columns,
        shape,
        {name: np.broadcast_to(mask, shape).ravel() for name, mask in unknown_label_masks.items()},
    )


def encode_table(rule_base: ResolvedRuleBase, sources: Iterable[str], table: Table) -> EncodedColumns:
    """Encode the `sources` of `rule_base` from `table`. One error reports the invalid cells of all."""
    table.require_columns([name for name in sources if _is_required(rule_base, name)])
    values, unknown_label_masks, diagnostics = list[Any](), {}, list[Diagnostic]()
    for name in sources:
        variable, column = rule_base.variables[name], table.find_column(name)
        if column is None:
            values.append(np.nan)
        elif variable.labels:
            codes, unknown_label_masks[name] = encode_labels(
                variable, table.get_labels(column, variable.labels)
            )
            values.append(codes)
        else:
            try:
                values.append(table.get_numbers(column))
            except FuzzyDSLError as error:
                diagnostics += error.diagnostics
    if diagnostics:
        raise FuzzyDSLError(*diagnostics)
    return EncodedColumns(values, (len(table),), unknown_label_masks)


def find_time_order(rule_base: ResolvedRuleBase, table: Table) -> RowOrder:
    """Return the chronological order of `table`, by `ABOUT time` of `rule_base` or a detected time column."""

    variable_columns = [*filter(None, map(table.find_column, rule_base.variables))]
    return find_row_order(table, rule_base.base.about.get("time"), variable_columns)


class DataEvaluator:
    """One pass of `evaluator` over a table, in batches, which collects diagnostics for exceptional rows.

    It uses `jobs` threads, and `mode` overrides the evaluator's mode. Rules that read earlier rows run in
    time order, and their results are returned in the table's order.
    """

    def __init__(
        self, evaluator: Evaluator, jobs: int | None = None, *, mode: ExecutionMode | None = None
    ) -> None:
        self.structure, self.sources = evaluator.rule_base, evaluator.sources
        self.collector = RowDiagnosticCollector(self.structure)
        #: The complete row flags of the latest batch.
        self.row_flags: list[RowFlags] = []
        self._session, self._jobs = EvaluationSession(evaluator, mode), jobs
        self._is_stateful = evaluator.is_stateful
        self._order: RowOrder | None = None
        self._has_evaluated = False

    @property
    def diagnostics(self) -> list[Diagnostic]:
        """The diagnostics about the row order and the exceptional rows."""
        return [*(self._order.diagnostics if self._order else ()), *self.collector.make_diagnostics()]

    def needs_sorting(self, table: Table) -> bool:
        """Return whether the rules read earlier rows and `table` is not in time order."""
        return self._is_stateful and find_time_order(self.structure, table).indices is not None

    def _find_order(self, table: Table) -> Indices | None:
        """Return the rows of `table` in evaluation order, or None for its own. The first batch decides."""
        if self._is_stateful and self._order is None:
            self._order = find_time_order(self.structure, table)
        indices = self._order.indices if self._order else None
        if indices is not None and self._has_evaluated:
            message = "the rules read earlier rows, but the rows are not in time order and arrive in batches"
            help_text = "sort the rows oldest first, or pass the table as a file"
            raise make_error("unsorted-time", message, help=help_text, location=table.name)
        return indices

    def evaluate_mapping(self, data: Mapping[Any, Any]) -> dict[Any, Any]:
        """Return the results for `data`: scalars for scalars, or else arrays of the broadcast shape."""
        columns = encode_mapping(self.structure, self.sources, data)
        order = None
        if (
            self._is_stateful
            and len(columns.shape) == 1
            and not data.keys() <= self.structure.variables.keys()
        ):
            order = self._find_order(
                as_table(
                    {name: column for name, column in data.items() if _is_column(column, *columns.shape)}
                )
            )
        results = self._evaluate_in_order(columns, int if columns.shape else None, order)
        return {
            key: values.reshape(columns.shape) if columns.shape else values.item()
            for key, values in results.items()
        }

    def evaluate_table(self, table: Table) -> dict[Any, Any]:
        """Return the result columns for `table`, which is the next batch."""
        columns = encode_table(self.structure, self.sources, table)
        return self._evaluate_in_order(columns, table.row_numbers.__getitem__, self._find_order(table))

    def _evaluate_in_order(
        self, columns: EncodedColumns, format_row: Callable[[int], object] | None, order: Indices | None
    ) -> dict[Any, Any]:
        """Evaluate the rows in `order`, and return the results in the order of `columns`."""
        self._has_evaluated = True
        if order is None:
            return self._evaluate(columns, format_row)
        results = self._evaluate(
            columns.select_rows(order), format_row and (lambda row: format_row(int(order[row])))
        )
        inverse = np.argsort(order)
        return {key: values[inverse] for key, values in results.items()}

    def _evaluate(
        self, columns: EncodedColumns, format_row: Callable[[int], object] | None
    ) -> dict[Any, Any]:
        values, row_flags = self._session(columns.values, math.prod(columns.shape), self._jobs)
        self.row_flags = [
            split
            for flags in row_flags
            for split in _split_unknown_labels(flags, columns.unknown_label_masks)
        ]
        if self.row_flags:
            self.collector.add(self.row_flags, format_row)
            if errors := [
                diagnostic
                for diagnostic in self.collector.make_diagnostics()
                if diagnostic.severity == "error"
            ]:
                raise FuzzyDSLError(*errors)
        return self._decode_results(columns, values)

    def _decode_results(self, columns: EncodedColumns, values: Mapping[Any, Array]) -> dict[Any, Any]:
        """Return the result columns, given the engine's `values` for the next rows, `columns`."""
        variables = self.structure.variables
        return {
            key: decode_labels(variables[key], column) if key in variables else column
            for key, column in values.items()
        }


def _is_column(values: Any, row_count: int) -> bool:
    is_vector = isinstance(values, list | tuple | range) or len(getattr(values, "shape", ())) == 1
    return is_vector and len(values) == row_count


def _is_required(rule_base: ResolvedRuleBase, name: str) -> bool:
    return rule_base.variables[name].role == "input" and name in rule_base.referenced_names


def _resolve_keys(
    rule_base: ResolvedRuleBase, sources: Iterable[str], data: Mapping[Any, Any]
) -> dict[str, Any]:
    """Return the key in `data` of each of `sources`, or None for an optional source that is absent."""
    if all(name in data for name in sources):
        return {name: name for name in sources}
    keys = {str(key): key for key in data}
    names = NameIndex(key for key in keys if key not in rule_base.variables)
    matches = {name: name if name in keys else names.find(name) for name in sources}
    missing_names = [name for name, key in matches.items() if key is None and _is_required(rule_base, name)]
    if missing_names:
        raise FuzzyDSLError(
            *(_make_missing_input_diagnostic(rule_base, name, names) for name in missing_names)
        )
    return {name: None if key is None else keys[key] for name, key in matches.items()}


def _make_missing_input_diagnostic(
    rule_base: ResolvedRuleBase, name: str, other_keys: NameIndex
) -> Diagnostic:
    suggestion = other_keys.suggest(name) or ""
    help_text = (
        f"pass a value for `{name}`" if not suggestion or suggestion.startswith("choose") else suggestion
    )
    return Diagnostic(
        "missing-input",
        f"no value is given for `{name}`",
        rule_base.variables[name].find_token_span(name),
        help_text,
    )


def _split_unknown_labels(flags: RowFlags, unknown_label_masks: Mapping[str, Mask]) -> list[RowFlags]:
    """Split `flags` into missing values and unknown labels, which the engine encodes alike as NaN."""
    if flags.case != "missing" or flags.variable.name not in unknown_label_masks:
        return [flags]
    unknown_bits = np.packbits(unknown_label_masks[flags.variable.name], bitorder="little")
    split = [
        RowFlags(flags.variable, "missing", flags.bits & ~unknown_bits),
        RowFlags(flags.variable, "unknown", unknown_bits),
    ]
    return [part for part in split if part.row_count]
