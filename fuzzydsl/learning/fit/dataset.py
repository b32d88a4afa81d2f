"""Encoding of a table and its hints as arrays. No step depends on the relation of factors to targets."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fuzzydsl.arrays import Array, Indices
from fuzzydsl.config import Config
from fuzzydsl.diagnostics import Diagnostic, FuzzyDSLError
from fuzzydsl.learning.data.dataset import Dataset, mark_categorical
from fuzzydsl.learning.data.roles import ColumnRole
from fuzzydsl.learning.data.sentinels import ColumnSentinels
from fuzzydsl.learning.fit import columns as column_checks
from fuzzydsl.learning.fit.formulas import (
    evaluate_formulas,
    get_max_lag,
    list_variable_formulas,
    make_transform_formula,
)
from fuzzydsl.learning.fit.hints import BoundHints
from fuzzydsl.model.formulas import iter_references
from fuzzydsl.model.rulebase import RuleBase
from fuzzydsl.model.rules import Assignment, Clause, Rule, iter_clauses
from fuzzydsl.model.variables import Variable
from fuzzydsl.plugins.registry import Registry
from fuzzydsl.tables import Table
lazy from fuzzydsl.tables.time import find_row_order


@dataclass(frozen=True, eq=False)
class FitData:
    """The encoded columns, candidate factors, targets and hint rules of one fit."""

    #: The columns and formulas, with only their labels and the declarations from the hints.
    variables: Mapping[str, Variable]
    #: A (row_count,) array for each variable. A missing value is NaN, and a label is its index.
    columns: Mapping[str, Array]
    factors: tuple[str, ...]
    #: A (row_count,) array for each target, after its `AS`. NaN marks a row that is excluded from training.
    targets: Mapping[str, Array]
    #: The hint rules that conclude a target, by their index in the hints file.
    rules: Mapping[int, Rule]
    #: Every name in use, including those of excluded columns.
    reserved_names: frozenset[str]
    #: Whether some formula reads earlier rows.
    is_ordered: bool
    registry: Registry
    #: The missing-value codes of each column. They are NaN in `columns`.
    sentinels: ColumnSentinels
    #: The table's index of each row, if the rows were sorted by time because the hints read earlier rows.
    table_rows: Indices | None
    #: The columns that gave the time order, and whether the hints named them with `ABOUT time`.
    time_columns: tuple[str, ...]
    is_time_stated: bool

    @property
    def rows(self) -> Indices:
        """The indices of the rows in which at least one target is known."""
        return np.flatnonzero(~np.isnan(list(self.targets.values())).all(axis=0))


def read_fit_data(
    table: Table,
    targets: Sequence[str],
    hints: RuleBase,
    config: Config,
    factors: Sequence[str] | None,
    *,
    sort_by_time: bool = True,
) -> tuple[FitData, list[Diagnostic]]:
    """Return the data for learning `targets` of `table` under `hints` and `config`, and its diagnostics.

    `factors` names the candidate columns and formulas, or is None for all. With `sort_by_time`, the rows are
    sorted by time if the hints have lags.
    """
    targets = list(dict.fromkeys(table.require_columns(targets)))
    bound_hints = BoundHints(hints, table, targets)
    diagnostics, registry, classify = bound_hints.diagnostics, config.registry, config.fit.classify
    candidates = _list_candidate_factors(table, bound_hints, targets, factors, config.fit.ignore)
    hinted_names = {*bound_hints.columns, *(variable.name for variable in bound_hints.declarations)}
    explicit_names = hinted_names if factors is None else {*candidates}
    inspected = inspect_fit_columns(table, bound_hints, candidates, targets, config, classify=classify)
    diagnostics += inspected.diagnostics
    implicit_names = [name for name in candidates if name not in explicit_names]
    usable_names = explicit_names.union(
        column_checks.select_factor_columns(inspected, implicit_names, diagnostics)
    )
    required_columns = (usable_names & {*candidates} | {*bound_hints.columns, *targets}) - {
        *bound_hints.formulas
    }
    variables, columns = _read_columns(
        inspected, bound_hints, [n for n in table.columns if n in required_columns], targets, classify
    )
    resolved_hints = bound_hints.resolve_names(variables, registry)
    variables |= resolved_hints.variables
    table_rows, time_columns, stated_time = None, tuple[str, ...](), hints.about.get("time")
    if sort_by_time and _has_lags(variables, resolved_hints.rules.values()):
        table_rows, order_diagnostics, time_columns = find_row_order(
            table, stated_time, {*explicit_names, *hinted_names, *targets}
        )
        diagnostics += order_diagnostics
    table = inspected.table
    if table_rows is not None:
        table, columns = (
            table.take(table_rows),
            {name: column[table_rows] for name, column in columns.items()},
        )
    columns |= evaluate_formulas({n: v.formula for n, v in variables.items() if v.formula}, columns, registry)
    candidates = [
        name for name in candidates if name in usable_names and name not in resolved_hints.target_dependents
    ]
    selected_factors = column_checks.select_distinct_columns(candidates, columns, hinted_names, diagnostics)
    diagnostics += column_checks.detect_target_leakage(selected_factors, targets, columns)
    diagnostics += column_checks.detect_out_of_range_values(
        table, [variables[name] for name in selected_factors], columns
    )
    first_row = _count_warm_up_rows([variables[name] for name in [*selected_factors, *targets]], variables)
    training_targets = {
        t: column_checks.compute_training_target(
            table, variables[t], columns[t], first_row, registry, diagnostics
        )
        for t in targets
    }
    reserved_names = frozenset([*table.columns, *bound_hints.formulas])
    dataset = FitData(
        variables,
        columns,
        tuple(selected_factors),
        training_targets,
        resolved_hints.rules,
        reserved_names,
        first_row > 0,
        registry,
        inspected.sentinels,
        table_rows,
        time_columns,
        stated_time is not None,
    )
    return dataset, diagnostics


def list_rule_inputs(rule: Rule) -> list[str]:
    """Return the distinct variables that `rule` reads in its antecedent or its consequent formulas."""
    antecedent_names = [clause.variable for clause in iter_clauses(rule.condition)]
    formulas = [c.formula for c in rule.conclusions if isinstance(c, Assignment)]
    return list(
        dict.fromkeys(
            antecedent_names + [reference.name for f in formulas for reference, _ in iter_references(f)]
        )
    )


def _list_candidate_factors(
    table: Table,
    bound_hints: BoundHints,
    targets: list[str],
    factors: Sequence[str] | None,
    ignore: Sequence[str],
) -> list[str]:
    """Return the columns and formulas that may become factors. A formula shadows a column of its name."""

    def resolve_names(names: Sequence[str]) -> set[str]:
        column_names = table.require_columns(name for name in names if not bound_hints.find_formula(name))
        return {*column_names, *filter(None, map(bound_hints.find_formula, names))}

    all_names = list(dict.fromkeys([*table.columns, *bound_hints.formulas]))
    allowed = (
        (set(all_names) if factors is None else resolve_names(factors)) - resolve_names(ignore) - set(targets)
    )
    return [name for name in all_names if name in allowed]


def inspect_fit_columns(
    table: Table,
    bound_hints: BoundHints,
    candidates: Sequence[str],
    targets: Sequence[str],
    config: Config,
    *,
    classify: bool = False,
) -> Dataset:
    """Infer the roles of `candidates`, `targets` and the columns of `table` that `bound_hints` name.

    The hints override the inferred roles. `config` supplies the data settings. With `classify`, the targets
    are categorical.
    """
    categorical_names = {v.name for v in bound_hints.declarations if v.labels}.union(
        targets if classify else ()
    )
    parts = [
        part
        for rule in bound_hints.rules.values()
        for part in (*iter_clauses(rule.condition), *rule.conclusions)
    ]
    # `store IS 101` tests a category, whereas `store IS high` and formulas need a quantity.
    tested_as_codes = {
        table.find_column(p.variable) for p in parts if isinstance(p, Clause) and p.term.isdecimal()
    }
    quantities = {
        *bound_hints.columns,
        *(table.find_column(part.variable) or "" for part in parts),
    } - tested_as_codes
    quantities |= {
        v.name for v in bound_hints.declarations if v.range or v.terms or v.transform or v.sentinels
    }
    used_columns = {*candidates, *bound_hints.columns, *targets} - {*bound_hints.formulas}
    inspected = Dataset.from_table(
        mark_categorical(table, [name for name in categorical_names if table.get_kind(name) == "number"]),
        config,
        [name for name in table.columns if name in used_columns],
        variables=bound_hints.declarations,
        targets=targets,
        quantities=quantities,
    )
    column_checks.reject_target_roles(inspected, targets, [ColumnRole.DATE])
    return inspected


def _read_columns(
    dataset: Dataset, bound_hints: BoundHints, names: Sequence[str], targets: Sequence[str], classify: bool
) -> tuple[dict[str, Variable], dict[str, Array]]:
    declarations = {variable.name: variable for variable in bound_hints.declarations}
    variables, columns, diagnostics = {}, {}, list[Diagnostic]()
    for name in names:
        is_target = name in targets
        variable = declarations.get(name) or Variable(role="output" if is_target else "input", name=name)
        try:
            if is_target:
                column_checks.check_target(dataset.table, variable, classify=classify)
            variables[name], columns[name] = dataset.read_column(variable, as_labels=classify and is_target)
        except FuzzyDSLError as error:
            diagnostics += error.diagnostics
    if diagnostics:
        raise FuzzyDSLError(*diagnostics)
    return variables | {
        name: variable for name, variable in declarations.items() if variable.formula
    }, columns


def _has_lags(variables: Mapping[str, Variable], rules: Iterable[Rule]) -> bool:
    """Return whether a formula or transform of `variables`, or a conclusion of `rules`, has a lag."""
    formulas = [make_transform_formula(variable) for variable in variables.values() if variable.transform]
    formulas += [formula for variable in variables.values() for formula in list_variable_formulas(variable)]
    formulas += [c.formula for rule in rules for c in rule.conclusions if isinstance(c, Assignment)]
    return any(get_max_lag(formula, variables) for formula in formulas)


def _count_warm_up_rows(used_variables: Sequence[Variable], variables: Mapping[str, Variable]) -> int:
    """Return how many leading rows lack a lagged value for a formula or an `AS` of `used_variables`."""
    return max(
        (
            get_max_lag(make_transform_formula(v), variables)
            for v in used_variables
            if v.formula or v.transform
        ),
        default=0,
    )
