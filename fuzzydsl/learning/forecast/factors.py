"""The lagged candidate factors of a forecast, which are added to the hints as `LET` formulas."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from fuzzydsl.arrays import Array
from fuzzydsl.config import Config
from fuzzydsl.learning.fit.fit import fit
from fuzzydsl.learning.fit.results import FitResult
from fuzzydsl.learning.forecast import series_statistics
from fuzzydsl.learning.forecast.series import TimeSeries
from fuzzydsl.model.formulas import (
    ArithmeticExpression,
    Formula,
    FunctionCall,
    NumberLiteral,
    VariableReference,
)
from fuzzydsl.model.rulebase import RuleBase
from fuzzydsl.model.rules import iter_clauses
from fuzzydsl.model.variables import Variable
from fuzzydsl.names import NameIndex, make_unique_name, normalise_name

#: The windows, in periods, over which the target's recent trend is measured.
TREND_WINDOWS = (4, 12)
MAX_AVERAGED_SEASONS = 4
#: A lag is at most the row count divided by this, since the warm-up rows are lost to training.
ROWS_PER_LAG = 4


class LagOrders(NamedTuple):
    """The maximum lags of the target and of exogenous columns, and whether lagged levels are included."""

    target_order: int
    exogenous_order: int
    has_levels: bool


#: Short lags usually forecast best. Long lags are used only where their rolling-origin error is lower.
SHORT_LAGS, LONG_LAGS = LagOrders(2, 1, False), LagOrders(4, 4, True)


@dataclass(frozen=True)
class LagModelSpec:
    """The columns, hints and configuration from which a one-step model is fitted at any origin."""

    #: The columns other than the target from which factors are derived.
    exogenous_columns: Sequence[str]
    hints: RuleBase
    config: Config

    def select_season(self, series: TimeSeries) -> int:
        """Return the configured season length if `series` is long enough, or else the detected one."""
        history = _trim_leading_missing(series.history)
        configured_season = self.config.forecast.season
        return (
            configured_season
            if configured_season and len(history) > 2 * configured_season
            else series_statistics.detect_season(history, configured_season or series.season)
        )

    def fit_rules(self, series: TimeSeries, lags: LagOrders) -> FitResult:
        """Fit rules for the next value of `series`, with candidate factors up to the orders `lags`."""
        history_columns, hint_formulas = (
            series.history_columns,
            [v.name for v in self.hints.variables if v.formula],
        )
        target = self._declare_target(series)
        formulas = dict(
            _make_target_factors(
                series.target, _trim_leading_missing(series.history), target, lags, self.select_season(series)
            )
        )
        unlagged_names = [c.variable for rule in self.hints.rules for c in iter_clauses(rule.condition)]
        for name in self.exogenous_columns:
            is_assumed, values = name in series.assumed, history_columns[name]
            if values.dtype != object:
                formulas |= _make_exogenous_factors(name, values, lags, is_assumed)
            if is_assumed and (values.dtype == object or not series_statistics.is_nonstationary(values)):
                unlagged_names.append(name)
        let_variables = _declare_formulas(formulas, self.hints, [*history_columns, *hint_formulas])
        other_statements = (
            s for s in self.hints.statements if s is not _find_declaration(self.hints, series.target)
        )
        hints = self.hints.copy_with(statements=(*other_statements, *let_variables, target))
        columns = NameIndex([*hint_formulas, *self.exogenous_columns])
        candidates = [
            *hint_formulas,
            *filter(None, map(columns.find, unlagged_names)),
            *(variable.name for variable in let_variables),
        ]
        return fit(
            history_columns,
            series.target,
            self.config,
            rules=hints,
            factors=candidates,
            sort_by_time=False,
            interval=False,
        )

    def _declare_target(self, series: TimeSeries) -> Variable:
        """Return the target with `AS change` or `AS growth`, unless the hints define or conclude it."""
        names, default_target = NameIndex([series.target]), Variable(role="output", name=series.target)
        if (declared := _find_declaration(self.hints, series.target)) and (
            declared.transform or declared.range or declared.terms
        ):
            return declared
        if any(names.find(c.variable) for rule in self.hints.rules for c in rule.conclusions):
            return declared or default_target
        return (declared or default_target).copy_with(
            transform=series_statistics.select_difference_kind(series.history)
        )


def _find_declaration(hints: RuleBase, name: str) -> Variable | None:
    return next((v for v in hints.variables if NameIndex([name]).find(v.name)), None)


def _trim_leading_missing(values: Array) -> Array:
    return values[np.isfinite(values).argmax() :]


def _make_target_factors(
    name: str, values: Array, target: Variable, lags: LagOrders, season: int
) -> Iterator[tuple[str, Formula]]:
    """Yield the name and formula of each factor that is derived from the target's history."""
    y, max_lag = VariableReference(name=name), max(len(values) // ROWS_PER_LAG, 1)
    kind = (
        target.transform
        if target.transform in ("change", "growth")
        else series_statistics.select_difference_kind(values)
    )
    difference, lag_range = (
        FunctionCall(function=kind, operands=(y,)),
        range(1, min(lags.target_order, max_lag) + 1),
    )
    if season > 1:
        season_count = int(np.clip(len(values) // season // 3, 1, MAX_AVERAGED_SEASONS))
        seasonal_lags = [make_lag(difference, season * i) for i in range(1, season_count + 1)]
        seasonal_mean = (
            make_arithmetic("/", make_arithmetic("+", *seasonal_lags), NumberLiteral(value=season_count))
            if season_count > 1
            else seasonal_lags[0]
        )
        yield f"{name}_season", seasonal_mean
        yield f"{name}_{kind}_{season}", seasonal_lags[0]
        yield from (
            (f"{name}_unusual_{i}", make_lag(make_arithmetic("-", difference, seasonal_mean), i))
            for i in lag_range
        )
    yield from ((f"{name}_{kind}_{i}", make_lag(difference, i)) for i in lag_range)
    for window in [season] if season > 1 else [window for window in TREND_WINDOWS if window < max_lag]:
        ratio = make_arithmetic("-", make_arithmetic("/", y, make_lag(y, window)), NumberLiteral(value=1))
        yield (
            f"{name}_{kind}_over_{window}",
            make_lag(ratio if kind == "growth" else make_arithmetic("-", y, make_lag(y, window)), 1),
        )
    if target.transform != kind or not series_statistics.is_nonstationary(values):
        level_lags = [*(lag_range if lags.has_levels else [1]), *[season] * (season > 1)]
        yield from ((f"{name}_{i}", make_lag(y, i)) for i in level_lags)


def _make_exogenous_factors(
    name: str, values: Array, lags: LagOrders, is_assumed: bool
) -> Iterator[tuple[str, Formula]]:
    """Yield the factors of column `name`: levels if weakly autocorrelated, otherwise mainly differences."""
    x, kind = VariableReference(name=name), series_statistics.select_difference_kind(values)
    difference = FunctionCall(function=kind, operands=(x,))
    lag_range = range(1, min(lags.exogenous_order, max(len(values) // ROWS_PER_LAG, 1)) + 1)
    is_stationary = not series_statistics.is_nonstationary(values)
    is_weakly_correlated = (
        is_stationary and series_statistics.compute_lag1_autocorrelation(values - np.nanmean(values)) < 0.5
    )
    if is_assumed:
        yield f"{name}_{kind}", difference
    if lags.has_levels or not is_weakly_correlated:
        yield from ((f"{name}_{kind}_{i}", make_lag(difference, i)) for i in lag_range)
    if is_weakly_correlated or (is_stationary and lags.has_levels):
        yield from ((f"{name}_{i}", make_lag(x, i)) for i in lag_range)


def _declare_formulas(
    formulas: Mapping[str, Formula], hints: RuleBase, reserved_names: Sequence[str]
) -> list[Variable]:
    """Return `LET` variables with unique names for the `formulas` that `hints` do not already define."""
    defined_formulas, used_names, variables = (
        {v.formula for v in hints.variables},
        set(map(normalise_name, reserved_names)),
        [],
    )
    for name, formula in formulas.items():
        if formula not in defined_formulas:
            unique_name = make_unique_name(name, used_names) if normalise_name(name) in used_names else name
            variables.append(Variable(role="let", name=unique_name, formula=formula))
            defined_formulas.add(formula)
            used_names.add(normalise_name(unique_name))
    return variables


def make_lag(formula: Formula, row_count: int) -> Formula:
    """Return the formula `lag(formula, row_count)`."""
    return FunctionCall(function="lag", operands=(formula, NumberLiteral(value=row_count)))


def make_arithmetic(operator: Literal["+", "-", "*", "/"], *operands: Formula) -> Formula:
    """Return the formula that joins `operands` with `operator`."""
    return ArithmeticExpression(operators=(operator,) * (len(operands) - 1), operands=operands)
