"""`Dataset`, the one path from a table to the arrays that learning uses."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from fuzzydsl.arrays import Array, Mask
from fuzzydsl.config import Config
from fuzzydsl.diagnostics import Diagnostic, make_error
from fuzzydsl.engine import encode_labels
from fuzzydsl.learning.data.roles import ColumnRole, infer_column_roles
from fuzzydsl.learning.data.scaling import check_magnitude
from fuzzydsl.learning.data.sentinels import ColumnSentinels, mask_sentinels, match_sentinels
from fuzzydsl.learning.progress import ProgressCallback, ignore_progress, split_progress, track_progress
from fuzzydsl.model.variables import Variable
from fuzzydsl.names import format_name_list
from fuzzydsl.tables import Table, as_table
lazy from fuzzydsl.system import System


class EncodedColumn(NamedTuple):
    """A column as (row_count,) floats. A label is its index, and a missing value is NaN."""

    values: Array
    #: The cells that are NaN in `values` but not empty: sentinels and unknown labels.
    is_excluded: Mask


@dataclass(frozen=True, eq=False)
class Dataset:
    """A table with typed columns. They are encoded on request, so an unused one cannot cause an error."""

    #: Categorical columns have the kind "label". Rows keep the numbers that they have in the source.
    table: Table
    #: The inferred role of each column. It is empty where a rule base declares the types.
    roles: Mapping[str, ColumnRole] = field(default_factory=dict)
    sentinels: ColumnSentinels = field(default_factory=dict)
    diagnostics: tuple[Diagnostic, ...] = ()

    @classmethod
    def from_table(
        cls,
        data: Any,
        config: Config,
        names: Collection[str] | None = None,
        *,
        variables: Collection[Variable] = (),
        targets: Collection[str] = (),
        quantities: Collection[str] = (),
        progress: ProgressCallback = ignore_progress,
    ) -> Self:
        """Infer the roles and mask the sentinels of the columns `names` of `data`, by default all.

        `data` is anything that `as_table` accepts, and `config` supplies the sections `table` and `data`.
        `variables` are the declarations of a rule file. `targets` are codes only by their name or leading
        zeros. The numeric columns among `quantities` have that role, but may contain sentinels.
        `progress` receives events for each column.
        """
        table = as_table(data, config.table)
        names = table.columns if names is None else table.require_columns(names)
        parts = split_progress(progress, 2)
        masked = mask_sentinels(table, names, config.data, variables, next(parts))
        roles = infer_column_roles(
            masked.table, track_progress(names, next(parts)), config.data, numeric_priors=targets
        )
        roles |= {
            name: ColumnRole.QUANTITY
            for name in roles
            if name in quantities and table.get_kind(name) == "number"
        }
        # The distance between codes has no meaning: 94110 is a valid postal code beside 10001 to 10020.
        if distant_codes := {
            name
            for name, sentinels in masked.sentinels.items()
            if roles[name] is not ColumnRole.QUANTITY and min(sentinels) >= 0
        }:
            masked = mask_sentinels(
                table, [n for n in names if n not in distant_codes], config.data, variables
            )
        categories = [name for name, role in roles.items() if role in (ColumnRole.CODE, ColumnRole.CATEGORY)]
        diagnostics = masked.diagnostics
        if codes := [name for name in categories if roles[name] is ColumnRole.CODE]:
            diagnostics.append(_make_code_note(codes))
        return cls(mark_categorical(masked.table, categories), roles, masked.sentinels, tuple(diagnostics))

    @classmethod
    def for_system(cls, data: Any, config: Config, system: System) -> Self:
        """Mask the sentinels in the columns of `data` that `system` reads or predicts.

        `system` declares the column types, so no roles are inferred. See `from_table` for `data` and
        `config`.
        """
        table = as_table(data, config.table)
        variables = [
            *(v for v in system.inputs if v.name in system.structure.referenced_names),
            *system.outputs,
        ]
        names = filter(None, (table.find_column(variable.name) for variable in variables))
        masked = mask_sentinels(table, names, config.data, variables)
        return cls(masked.table, sentinels=masked.sentinels, diagnostics=tuple(masked.diagnostics))

    def with_table(self, table: Table) -> Self:
        """Return a dataset with the same roles and sentinels for `table`, such as a subset of the rows."""
        return replace(self, table=table)

    def encode_column(self, variable: Variable, *, validate: bool = True) -> EncodedColumn:
        """Return the column of `variable`, as indices of its labels if it has any.

        With `validate`, a magnitude that is unsuitable for learning is an error.
        """
        [name] = self.table.require_columns([variable.name])
        if variable.labels:
            return EncodedColumn(*encode_labels(variable, self.table.get_labels(name, variable.labels)))
        values = self.table.get_numbers(name)
        is_sentinel = np.zeros(len(values), bool)
        if sentinels := (*variable.sentinels, *self.sentinels.get(name, ())):
            is_sentinel = match_sentinels(values, sentinels)
            values = np.where(is_sentinel, np.nan, values)
        return EncodedColumn(check_magnitude(values, self.table, name) if validate else values, is_sentinel)

    def read_numbers(self, name: str) -> Array:
        """Return column `name` as validated numbers, whatever its kind."""
        return self.encode_column(Variable(role="input", name=name)).values

    def read_column(self, variable: Variable, *, as_labels: bool = False) -> tuple[Variable, Array]:
        """Return `variable` and its validated column, in which an undeclared label is an error.

        The variable gains the column's sorted labels if `as_labels` is set, or if the column is categorical
        and the variable declares no range, terms or transform.
        """
        name = variable.name
        is_numeric = variable.range or variable.terms or variable.transform
        if not variable.labels and (
            as_labels or not (is_numeric or self.table.get_kind(name) in ("number", "empty"))
        ):
            cells = self.table.get_labels(name)
            labels = sorted(set(cells.tolist()) - {None}, key=_compute_sort_key)
            variable = variable.copy_with(labels=tuple(labels))
            return variable, encode_labels(variable, cells)[0]
        values, is_excluded = self.encode_column(variable)
        if variable.labels and is_excluded.any():
            row = int(is_excluded.argmax())
            label = self.table.get_labels(name, variable.labels)[row]
            message = f"`{label}` is not among the labels that the hints declare for `{name}`"
            location = self.table.format_location(row, name)
            raise make_error("unknown-label", message, help="add it after `ONE OF`", location=location)
        return variable, values


def mark_categorical(table: Table, names: Iterable[str]) -> Table:
    """Return `table` with the columns `names` read as labels. Their missing numbers stay missing values."""
    for name in table.require_columns(names):
        if table.get_kind(name) == "label":
            continue
        if table.get_kind(name) == "number" and not table.columns_by_name[name].has_numeric_type:
            # A marker such as NA is always missing among numbers, but could be a category among labels.
            parsed_numbers = table.columns_by_name[name].parsed_numbers
            missing_rows = np.setdiff1d(
                np.flatnonzero(np.isnan(parsed_numbers.values)), parsed_numbers.invalid_indices
            )
            table = table.replace_cells(name, missing_rows, np.nan)
        table = replace(
            table,
            columns_by_name={
                **table.columns_by_name,
                name: replace(table.columns_by_name[name], is_categorical=True),
            },
        )
    return table


def _make_code_note(names: list[str]) -> Diagnostic:
    return Diagnostic(
        "categorical-codes",
        f"the numbers in {format_name_list(names)} are codes, and were read as categories",
        help="list a column in the setting `data.quantities` to read it as a quantity",
        severity="note",
        details={"columns": names},
    )


def _compute_sort_key(label: str) -> tuple[int, float, str]:
    """Return a key for `label` that sorts numbers by value, before all other text."""
    try:
        return 0, float(np.nan_to_num(float(label))), label
    except ValueError:
        return 1, 0, label
