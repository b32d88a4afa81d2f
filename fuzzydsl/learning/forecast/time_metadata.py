"""A model's maximum lag, and the entries `time` and `until` of its `ABOUT`."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np

from fuzzydsl.diagnostics import Diagnostic, make_error
from fuzzydsl.evaluation import find_time_order
from fuzzydsl.learning.fit.formulas import get_max_lag, make_transform_formula
from fuzzydsl.model.rulebase import RuleBase
from fuzzydsl.model.statements import AboutStatement, NamedValue
from fuzzydsl.names import format_count
from fuzzydsl.system import System
from fuzzydsl.tables import Table
from fuzzydsl.tables.time import TimeIndex, add_index_columns, find_stated_columns, sort_by_time


def make_time_entries(time_index: TimeIndex, row_count: int) -> dict[str, str]:
    """Return the `ABOUT` entries of a model trained on the first `row_count` periods of `time_index`."""
    [last_period] = time_index.get_names(range(row_count - 1, row_count))
    return (
        {"time": ",".join(time_index.columns), "until": last_period}
        if time_index.columns and time_index.is_regular
        else {}
    )


def get_system_max_lag(system: System) -> int:
    """Return the largest lag, in rows, of any formula or transform of `system`."""
    structure = system.structure
    formulas = [formula for name in structure.variables for formula in structure.iter_formulas(name)]
    formulas += [
        make_transform_formula(variable) for variable in structure.variables.values() if variable.transform
    ]
    return max((get_max_lag(formula, structure.variables) for formula in formulas), default=0)


def check_history(system: System, row_count: int, location: str) -> None:
    """Raise `too-few-rows` at `location` if `system` has a lag of more than `row_count` rows.

    Such a lag would otherwise take its default without a warning.
    """
    if row_count < (max_lag := get_system_max_lag(system)):
        message = (
            f"the model reads {format_count(max_lag, 'period')} back, and the table does not go back so far"
        )
        raise make_error(
            "too-few-rows", message, help="add the earlier periods to the table", location=location
        )


def count_seen_rows(system: System, time_index: TimeIndex, row_count: int) -> int | None:
    """Return how many of the first `row_count` periods of `time_index` were used to train `system`.

    Return None if its `until` is not among them.
    """
    names = time_index.get_names(range(row_count)) if time_index.columns else ()
    until = str(system.about.get("until"))
    until = until if until in names else _migrate_period_name(until, names)
    return names.index(until) + 1 if until in names else None


def _migrate_period_name(name: str, names: Sequence[str]) -> str:
    """Return the one of `names` that release 0.1.0 stored as `name`, or else `name`.

    That release named a week `2023:20`, and a day in a time zone by the UTC time of its row.
    """
    if re.fullmatch(r"\d{4}:\d\d", name):
        return name.replace(":", "-W")
    if len(names) > 1 and re.fullmatch(r"[\d-]{10} \d\d:\d\d", name):
        with suppress(ValueError):
            hours = (np.array(names, "datetime64[m]") - np.datetime64(name)) / np.timedelta64(1, "h")
            if np.diff(hours).min() >= 24 and np.abs(hours).min() <= 12:
                return names[np.abs(hours).argmin()]
    return name


def find_new_rows(
    system: System, table: Table, last: int | None, diagnostics: list[Diagnostic]
) -> tuple[Table, int, dict[str, str]]:
    """Return `table` in time order, the index of its first row new to `system`, and updated `ABOUT` entries.

    `last`, if given, is the number of new rows. Notes about the row order are appended to `diagnostics`.
    """
    seen_count, entries = 0, {}
    stated_names = system.about.get("time")
    table = add_index_columns(table, str(stated_names).split(","))
    if time_columns := find_stated_columns(table, stated_names):
        table, time_index = sort_by_time(table, time_columns, [])
        target_values = table.get_numbers(system.outputs[0].name)
        row_count = max((row + 1 for row, value in enumerate(target_values) if value == value), default=0)
        seen_count, entries = (
            count_seen_rows(system, time_index, len(table)) or 0,
            make_time_entries(time_index, row_count),
        )
        if seen_count >= row_count and not last:
            message = f"the model has seen every period up to {system.about.get('until')}, and none is later"
            help_text = "add the new rows, or say how many are new with `--last`"
            raise make_error("no-rows", message, help=help_text, location=table.name)
    elif last or system.evaluator.is_stateful:
        order = find_time_order(system.structure, table)
        table = order.apply(table)
        diagnostics += order.diagnostics
    check_history(system, max(len(table) - 1, 0), table.name)
    return table, max(len(table) - last if last else seen_count, get_system_max_lag(system)), entries


def update_about(base: RuleBase, values: Mapping[str, float | str]) -> RuleBase:
    """Return `base` with `values` as `ABOUT` entries, replacing existing entries of the same names."""
    statements, new_entries = (
        list(base.statements),
        {n: NamedValue(name=n, value=value) for n, value in values.items()},
    )
    about_statements = [
        (index, statement)
        for index, statement in enumerate(statements)
        if isinstance(statement, AboutStatement)
    ]
    added_entries = tuple(entry for name, entry in new_entries.items() if name not in base.about)
    for index, about in about_statements:
        entries = tuple(new_entries.get(entry.name, entry) for entry in about.entries)
        statements[index] = about.copy_with(
            entries=entries + added_entries * (index == about_statements[-1][0])
        )
    if added_entries and not about_statements:
        statements.append(AboutStatement(entries=added_entries, blank_line_before=True))
    return base.copy_with(statements=tuple(statements))
