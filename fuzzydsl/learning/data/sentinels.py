"""Masking sentinels in a table, reporting them, and declaring them in a learned rule base."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fuzzydsl.arrays import Array, Mask
from fuzzydsl.config.settings import DataSettings
from fuzzydsl.diagnostics import Diagnostic
from fuzzydsl.learning.data.sentinel_detection import detect_sentinels
from fuzzydsl.learning.progress import ProgressCallback, ignore_progress, track_progress
from fuzzydsl.model.variables import Variable, expand_sentinels
from fuzzydsl.names import NameIndex, format_count, format_label, format_name_list
from fuzzydsl.tables import Table
lazy from fuzzydsl.system import System

MAX_ROWS_LISTED = 8

#: The sentinels of each column that has any.
type ColumnSentinels = Mapping[str, tuple[float, ...]]


class MaskedTable(NamedTuple):
    """A table in which `sentinels` are missing values, with one warning for each column of detected ones."""

    table: Table
    sentinels: ColumnSentinels
    diagnostics: list[Diagnostic]


def mask_sentinels(
    table: Table,
    names: Iterable[str],
    settings: DataSettings,
    variables: Iterable[Variable] = (),
    progress: ProgressCallback = ignore_progress,
) -> MaskedTable:
    """Detect the sentinels of the numeric columns among `names`, and replace them with missing values.

    `variables` are the declarations of a rule file. Their `MISSING` values are masked without a warning.
    Detection skips variables with labels, values within a declared range, and what `settings` lists as real.
    """
    declarations = {table.find_column(v.name): v for v in variables if not v.formula}
    quantities = set(table.require_columns(settings.quantities))
    sentinels, diagnostics = {}, []
    for name in track_progress(dict.fromkeys(table.require_columns(names)), progress):
        variable = declarations.get(name) or Variable(role="input", name=name)
        if variable.labels or table.get_kind(name) != "number":
            continue
        # Invalid cells are NaN here. The caller reports them if it reads the column as numbers.
        values = table.columns_by_name[name].parsed_numbers.values
        undeclared = values[~match_sentinels(values, variable.sentinels)] if variable.sentinels else values
        detected = [
            value
            for value in (() if name in quantities else detect_sentinels(undeclared))
            if value not in settings.real_values and not _is_in_declared_range(value, variable)
        ]
        if detected:
            diagnostics.append(_make_sentinel_warning(table, name, undeclared, values, detected))
        if column_sentinels := (*variable.sentinels, *detected):
            sentinels[name] = column_sentinels
    return MaskedTable(apply_sentinels(table, sentinels), sentinels, diagnostics)


def apply_sentinels(table: Table, sentinels: ColumnSentinels) -> Table:
    """Return `table` with missing values in place of `sentinels`. Absent columns are skipped."""
    for name, column_sentinels in sentinels.items():
        if column := table.find_column(name):
            rows = match_sentinels(table.columns_by_name[column].parsed_numbers.values, column_sentinels)
            table = table.replace_cells(column, rows, np.nan)
    return table


def match_sentinels(values: Array, sentinels: Sequence[float]) -> Mask:
    """Return a mask of the `values` that equal one of `sentinels`."""
    return np.isin(values, expand_sentinels(sentinels))


def declare_sentinels(system: System, sentinels: ColumnSentinels) -> System:
    """Return `system` with `sentinels` as the `MISSING` values of its numeric inputs and outputs."""
    names = NameIndex(sentinels)
    changes = {
        variable.name: sentinels[column]
        for variable in (*system.inputs, *system.outputs)
        if not variable.labels and (column := names.find(variable.name))
        if sentinels[column] != variable.sentinels
    }
    if not changes:
        return system
    statements = tuple(
        s.copy_with(sentinels=changes[s.name]) if isinstance(s, Variable) and s.name in changes else s
        for s in system.base.statements
    )
    return System.from_rule_base(system.base.copy_with(statements=statements), system.registry)


def _is_in_declared_range(value: float, variable: Variable) -> bool:
    # With `AS`, the range refers to the transformed value and not to the column.
    return bool(variable.range and not variable.transform and variable.range[0] <= value <= variable.range[1])


def _make_sentinel_warning(
    table: Table, name: str, undeclared: Array, values: Array, sentinels: Sequence[float]
) -> Diagnostic:
    rows = np.asarray(table.row_numbers)[match_sentinels(values, sentinels)].tolist()
    inliers = undeclared[~match_sentinels(undeclared, sentinels)]
    texts = [format_label(value) for value in sentinels]
    shown_rows = ", ".join(map(str, rows[:MAX_ROWS_LISTED])) + ", ..." * (len(rows) > MAX_ROWS_LISTED)
    message = (
        f"column `{name}` has the probable missing-value code{'s' * (len(texts) > 1)} "
        f"{format_name_list(texts)} in {format_count(len(rows), 'row')} ({shown_rows}), "
        "far outside its other values "
        f"[{np.nanmin(inliers):g}, {np.nanmax(inliers):g}]; the model excludes those cells"
    )
    help_text = (
        f"confirm it with `--set table.gaps={','.join(texts)}`, which makes the cells missing values; "
        f"for a real value use `--set data.real_values={','.join(texts)}`"
    )
    return Diagnostic(
        "missing-value-code",
        message,
        help=help_text,
        location=table.name,
        severity="warning",
        details={"columns": [name], "values": list(sentinels), "rows": rows},
    )
