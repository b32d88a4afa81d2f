"""Filling the missing values of a table, and the result of that operation."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fuzzydsl.arrays import Array, Mask
from fuzzydsl.config import Config
from fuzzydsl.diagnostics import Diagnostic, make_error
from fuzzydsl.learning.impute.accuracy import ColumnError
from fuzzydsl.learning.impute.attribution import FillExplanation, explain_fill
from fuzzydsl.learning.impute.columns import ImputationColumns
from fuzzydsl.learning.impute.method import Estimates
from fuzzydsl.learning.impute.model import ImputationModel, list_impute_keys
from fuzzydsl.learning.impute.rule_bases import add_metadata_and_expectation
from fuzzydsl.learning.progress import ProgressCallback, ignore_progress, scale_progress
from fuzzydsl.names import format_count
from fuzzydsl.serialisation import to_json_object
from fuzzydsl.system import System
from fuzzydsl.tables import Table

MAX_LISTED_ROWS = 8


class TableImputer:
    """An imputer that is fitted to `table` under `config`, and fills any table with the same columns.

    Unless `is_reusable` is set, it learns only the columns that have missing values.
    """

    def __init__(
        self,
        table: Table,
        config: Config,
        *,
        is_reusable: bool = False,
        progress: ProgressCallback = ignore_progress,
    ) -> None:
        config = config.check_usage("`impute` with this method", list_impute_keys(config))
        self.columns, self.config = (
            ImputationColumns.from_table(table, config, scale_progress(progress, "", 0.0, 0.04)),
            config,
        )
        values, missing_mask = self.columns.read_values(table, scale_progress(progress, "", 0.04, 0.01))
        targets = [
            column_index
            for column_index in self.columns.targets
            if is_reusable or missing_mask[:, column_index].any()
        ]
        self.model = ImputationModel(
            self.columns.domains, values, targets, config, scale_progress(progress, "", 0.05, 0.95)
        )
        self.diagnostics = (*self.columns.diagnostics, *self.model.diagnostics)

    def fill(
        self, table: Table, *, fill_blank_rows: bool = False, progress: ProgressCallback = ignore_progress
    ) -> Imputation:
        """Fill the missing values of `table`, reporting to `progress`.

        Rows with no known input are unchanged, unless `fill_blank_rows` requests default fills.
        """
        values, missing_mask = self.columns.read_values(table, scale_progress(progress, "", 0.0, 0.05))
        missing_mask &= np.isin(np.arange(missing_mask.shape[1]), self.model.targets)
        input_columns = self.model.varying_columns or list(range(missing_mask.shape[1]))
        blank_mask = _find_rows_without_inputs(values, input_columns, missing_mask)
        outcome = "got default fills" if fill_blank_rows else "stayed unfilled"
        diagnostics = [
            *_make_row_diagnostics(table, blank_mask, "blank-row", f"had no known inputs, and {outcome}")
        ]
        if numeric_columns := [
            column_index for column_index in input_columns if not self.columns.domains[column_index].labels
        ]:
            description = "had no numeric inputs, so the fills depend only on labels"
            diagnostics += _make_row_diagnostics(
                table,
                _find_rows_without_inputs(values, numeric_columns, missing_mask) & ~blank_mask,
                "unmeasured-row",
                description,
            )
        for column_index, rows in self.model.find_extrapolated_rows(values).items():
            name = self.columns.domains[column_index].name
            description = f"lay outside the range in which `{name}` is known, so its fills are extrapolated"
            diagnostics += _make_row_diagnostics(
                table, rows & missing_mask[:, column_index], "beyond-reach", description
            )
        filled_mask = missing_mask if fill_blank_rows else missing_mask & ~blank_mask[:, None]
        estimates = self.model.estimate(values, scale_progress(progress, "", 0.05, 0.95))
        return Imputation(self, table, values, estimates, filled_mask, tuple(diagnostics))


@dataclass(frozen=True, eq=False)
class Imputation:
    """The result of filling the table `source`. The arrays are (rows, the imputer's columns)."""

    imputer: TableImputer
    source: Table
    values: Array
    estimates: Estimates
    filled_mask: Mask
    #: The diagnostics about rows of `source`, without those from training.
    row_diagnostics: tuple[Diagnostic, ...]
    #: Whether the caller passed a `Table`, and not a path or a native container.
    is_table_input: bool = False

    @property
    def notices(self) -> tuple[Diagnostic, ...]:
        """The diagnostics from training and from filling."""
        return (*self.imputer.diagnostics, *self.row_diagnostics)

    @cached_property
    def data(self) -> Any:
        """The filled table in the input's container type. For a path it is a Polars frame."""
        return self.table if self.is_table_input else self.table.to_native()

    @cached_property
    def table(self) -> Table:
        """The source table with the fills inserted and no other change."""
        table = self.source
        for column_index, domain in enumerate(self.imputer.columns.domains):
            rows = np.flatnonzero(self.filled_mask[:, column_index])
            cells = domain.decode_fills(self.estimates.values[rows, column_index])
            column = table.columns_by_name[table.require_columns([domain.name])[0]]
            if domain.name in self.imputer.columns.code_columns and column.has_numeric_type:
                cells = cells.astype(float)  # As labels, they would change a numeric dtype to object.
            table = table.replace_cells(domain.name, rows, cells)
        return table

    def count_fills(self) -> dict[str, int]:
        """Return the number of filled cells in each column that has any."""
        totals = zip(self.imputer.columns.domains, self.filled_mask.sum(axis=0).tolist(), strict=True)
        return {domain.name: total for domain, total in totals if total}

    def errors(self) -> dict[str, ColumnError]:
        """Return the estimated error of each column's fills. A constant column has no entry."""
        model, columns = self.imputer.model, np.flatnonzero(self.filled_mask.any(axis=0)).tolist()
        errors = (
            model.estimate_error(
                column_index, self.estimates.spreads[self.filled_mask[:, column_index], column_index]
            )
            for column_index in columns
        )
        return {error.column: error for error in errors if error}

    def compute_intervals(self) -> tuple[Array, Array]:
        """Return the lower and upper bounds, which are NaN except at filled numeric cells."""
        level = self.imputer.config.impute.level
        model, bounds = self.imputer.model, np.full((2, *self.filled_mask.shape), np.nan)
        for column_index, rows in enumerate(self.filled_mask.T):
            if rows.any() and not model.domains[column_index].labels:
                estimates, spreads = (
                    self.estimates.values[rows, column_index],
                    self.estimates.spreads[rows, column_index],
                )
                bounds[:, rows, column_index] = model.intervals(column_index, estimates, spreads, level)
        return bounds[0], bounds[1]

    def cells(self) -> dict[str, Any]:
        """Return the columns of a table with one row per filled cell. Rows are numbered as in diagnostics."""
        rows, columns = np.nonzero(self.filled_mask)
        domains, fills = self.imputer.columns.domains, np.empty(len(rows), object)
        for column_index, domain in enumerate(domains):
            fills[columns == column_index] = domain.decode_fills(
                self.estimates.values[self.filled_mask[:, column_index], column_index]
            )
        lower_bounds, upper_bounds = self.compute_intervals()
        return {
            "row": np.asarray(self.source.row_numbers)[rows],
            "column": np.array([domain.name for domain in domains], object)[columns],
            "value": fills,
            "low": lower_bounds[self.filled_mask],
            "high": upper_bounds[self.filled_mask],
        }

    def as_json(self, *, include_cells: bool = True) -> dict[str, Any]:
        """Return the counts, errors and diagnostics, and each filled cell if `include_cells` is set."""
        errors, counts = self.errors(), self.count_fills()
        columns = [
            {"column": name, "filled": count} | (errors[name].as_json() if name in errors else {})
            for name, count in counts.items()
        ]
        diagnostics = [diagnostic.as_json() for diagnostic in self.notices]
        summary = {"filled": sum(counts.values()), "columns": columns, "notices": diagnostics}
        if include_cells:
            cells = self.cells()
            rows = zip(*(column.tolist() for column in cells.values()), strict=True)
            summary["cells"] = [dict(zip(cells, row, strict=True)) for row in rows]
        return to_json_object(summary)

    def get_known_values(self, row: int) -> dict[str, Any]:
        """Return the non-missing numbers and labels of the source row with index `row`."""
        pairs = zip(self.imputer.columns.domains, self.values[row].tolist(), strict=True)
        return {
            domain.name: domain.labels[int(value)] if domain.labels else value
            for domain, value in pairs
            if value == value
        }

    def explain(self, row: int, column: str) -> FillExplanation:
        """Return how much each known cell of the zero-based `row` moved the fill of `column`."""
        target, rng = self._find_filled_column(row, column), np.random.default_rng(self.imputer.config.seed)
        return explain_fill(
            self.imputer.model, self.values, (row, target), int(self.source.row_numbers[row]), rng
        )

    def system(self, row: int, column: str) -> System:
        """Return the rule base that fills `column` in the zero-based `row`, with that row as its `EXPECT`."""
        column_index, domains = self._find_filled_column(row, column), self.imputer.columns.domains
        model, known_mask = self.imputer.model, ~np.isnan(self.values[row])
        [fill] = domains[column_index].decode_fills(self.estimates.values[[row], column_index]).tolist()
        base = add_metadata_and_expectation(
            model.build_rule_base(column_index, known_mask),
            domains[column_index],
            self.get_known_values(row),
            fill,
            model.method.name,
        )
        return System.from_rule_base(base, self.imputer.config.registry)

    def _find_filled_column(self, row: int, column: str) -> int:
        """Return the imputer's index of `column`, or raise `not-filled` if its cell in `row` has no fill."""
        [name] = self.source.require_columns([column])
        for index, domain in enumerate(self.imputer.columns.domains):
            if self.filled_mask[row, index] and self.source.find_column(domain.name) == name:
                return index
        raise make_error(
            "not-filled",
            "this cell was not filled",
            help="choose a cell that was empty and has been filled",
            location=self.source.format_location(row, name),
        )


def _find_rows_without_inputs(values: Array, columns: list[int], missing_mask: Mask) -> Mask:
    """Return a mask of the rows that have a cell in `missing_mask` and no value in any of `columns`."""
    return np.asarray(missing_mask.any(axis=1) & np.isnan(values[:, columns]).all(axis=1))


def _make_row_diagnostics(table: Table, row_mask: Mask, code: str, description: str) -> Iterator[Diagnostic]:
    if row_numbers := np.asarray(table.row_numbers)[row_mask].tolist():
        row_list = ", ".join(map(str, row_numbers[:MAX_LISTED_ROWS])) + (
            ", ..." if len(row_numbers) > MAX_LISTED_ROWS else ""
        )
        subject = (
            f"row {row_list}"
            if len(row_numbers) == 1
            else f"{format_count(len(row_numbers), 'row')} ({row_list})"
        )
        yield Diagnostic(
            code,
            f"{subject} {description}",
            location=table.name,
            severity="warning",
            details={"rows": row_numbers},
        )
