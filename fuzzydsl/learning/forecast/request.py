"""Validation of the arguments of `forecast` against its table."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from fuzzydsl.config import Config
from fuzzydsl.diagnostics import Diagnostic, make_error
from fuzzydsl.learning.data.dataset import Dataset, mark_categorical
from fuzzydsl.learning.data.roles import ColumnRole
from fuzzydsl.learning.data.sentinels import ColumnSentinels, apply_sentinels
from fuzzydsl.learning.fit.columns import reject_target_roles, select_factor_columns
from fuzzydsl.learning.fit.dataset import inspect_fit_columns
from fuzzydsl.learning.fit.hints import BoundHints, HintSource, read_hints
from fuzzydsl.learning.forecast.series import TimeSeries, read_series
from fuzzydsl.learning.forecast.time_metadata import check_history
from fuzzydsl.model.rulebase import RuleBase
from fuzzydsl.names import NameIndex, format_name_list
from fuzzydsl.system import System
from fuzzydsl.tables import Table, as_table
from fuzzydsl.tables.time import TimeIndex, add_index_columns, find_stated_columns, sort_by_time


@dataclass(frozen=True, eq=False)
class ForecastRequest:
    """The validated series, hints and optional model of one forecast."""

    series: TimeSeries
    time_index: TimeIndex
    #: The columns other than the target from which factors may be derived.
    exogenous_columns: Sequence[str]
    hints: RuleBase
    model: System | None
    #: The missing-value codes of each column. They are NaN in `series`.
    sentinels: ColumnSentinels
    diagnostics: Sequence[Diagnostic]


def read_request(
    data: Any,
    target: str | None,
    config: Config,
    horizon: int | None,
    time: str | Sequence[str],
    rules: HintSource,
    scenario: Any,
    model: System | None,
) -> ForecastRequest:
    """Read and validate the arguments of `forecast`, which describes them."""
    table, hints, diagnostics = as_table(data, config.table), read_hints(rules), list[Diagnostic]()
    if model and rules is not None:
        raise make_error(
            "bad-call", "hints cannot change a model that is given", help="omit either `rules` or `model`"
        )
    [target] = table.require_columns([_resolve_target(target, model)])
    if isinstance(time, str):
        time = [time] if table.find_column(time) else [name.strip() for name in time.split(",")]
    stated_names = model.about.get("time") if model else None
    table = add_index_columns(table, time or str(stated_names).split(","))
    time = time or find_stated_columns(table, stated_names)
    model_inputs = [table.find_column(variable.name) for variable in model.inputs] if model else []
    excluded = {target, *table.require_columns(config.fit.ignore), *filter(None, model_inputs)}
    table, time_index = sort_by_time(table, time, diagnostics, excluded)
    time_columns = time_index.columns or time_index.unparsed_columns
    if target in time_columns:
        message = f"`{target}` is the time, so it cannot be forecast"
        raise make_error("bad-target", message, help="choose another target or `--time`", location=table.name)
    if model:
        exogenous_columns, used_columns = [], _list_model_columns(model, table)
        dataset = Dataset.for_system(table, config, model)
        categorical = [v.name for v in model.inputs if v.labels and table.find_column(v.name)]
        dataset = dataset.with_table(mark_categorical(dataset.table, categorical))
        diagnostics += dataset.diagnostics
    else:
        non_candidates = {target, *time_columns, *table.require_columns(config.fit.ignore)}
        candidates, bound_hints = (
            [n for n in table.columns if n not in non_candidates],
            BoundHints(hints, table, [target]),
        )
        dataset = inspect_fit_columns(table, bound_hints, candidates, [target], config)
        reject_target_roles(dataset, [target], [ColumnRole.CODE])
        diagnostics += dataset.diagnostics
        exogenous_columns, used_columns = (
            select_factor_columns(dataset, candidates, diagnostics),
            bound_hints.columns,
        )
    if used_time_columns := [name for name in used_columns if name in time_columns]:
        message = f"the rules read {format_name_list(used_time_columns)}, but the time is never a factor"
        help_text = (
            "trends and seasons are detected automatically; to read the time, copy it to another column"
        )
        raise make_error("bad-hint", message, help=help_text, location=table.name)
    scenario_table = (
        None if scenario is None else add_index_columns(as_table(scenario, config.table), time_columns)
    )
    scenario_table = None if scenario_table is None else apply_sentinels(scenario_table, dataset.sentinels)
    required_columns = {
        *exogenous_columns,
        *used_columns,
        *map(table.find_column, scenario_table.columns if scenario_table else ()),
    } - {
        target,
        *time_columns,
    }
    other_columns = [name for name in table.columns if name in required_columns]
    series = read_series(dataset, time_index, target, other_columns, scenario_table, horizon)
    if model:
        check_history(model, series.row_count, table.name)
    return ForecastRequest(
        series, time_index, exogenous_columns, hints, model, dataset.sentinels, diagnostics
    )


def _resolve_target(target: str | None, model: System | None) -> str:
    if model is None:
        if target is None:
            raise make_error("no-target", "there is no target", help="name the column to forecast")
        return target
    names = NameIndex(output.name for output in model.outputs if not output.labels)
    requested_name = target or (model.outputs[0].name if len(model.outputs) == 1 else "")
    if names.find(requested_name) is None:
        message = (
            f"the model has no numeric output `{requested_name}`"
            if requested_name
            else "the model has several outputs"
        )
        raise make_error(
            "bad-target", message, help=names.suggest(requested_name) or "use a model with a numeric output"
        )
    return requested_name


def _list_model_columns(model: System, table: Table) -> list[str]:
    """Return the columns of `table` for the required inputs of `model`, and for any of its outputs."""
    inputs = table.require_columns(v.name for v in model.inputs if v.name in model.structure.referenced_names)
    return [*inputs, *filter(None, (table.find_column(output.name) for output in model.outputs))]
