"""The published method: for each column, a tuned grid of singleton rules on the other columns.

The paper trains on complete rows and allows one missing value per row. Here a missing input is replaced by a
surrogate, and rows with surrogates are also used for training if complete rows are scarce.
"""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
lazy import polars as pl

from fuzzydsl import FuzzyDSLWarning, System, fit
from fuzzydsl.plugin_api import (
    Array,
    Clause,
    ColumnDomain,
    Config,
    Diagnostic,
    Estimates,
    FittedImputer,
    ImputationData,
    Mask,
    NumberLiteral,
    Rule,
    RuleBase,
    RuleBaseBuilder,
    Statement,
    Variable,
    format_name_list,
    make_linear_formula,
    split_progress,
)

#: Only complete rows are used if they are at least this fraction of the rows that have the target.
MIN_COMPLETE_FRACTION = 0.5
#: The number of most correlated columns that may predict the surrogate of a missing input.
MAX_PREDICTORS = 6
MIN_PAIR_COUNT = 5


class SimpleRegression(NamedTuple):
    """The linear regression of one column on the column `predictor`."""

    predictor: int
    intercept: float
    coefficient: float


class SingletonImputer(FittedImputer):
    """An imputer that fits the `singleton` method to each target of `data`, under `config`."""

    def __init__(self, data: ImputationData, config: Config) -> None:
        self._domains, self._jobs, self._progress = data.domains, config.jobs, data.progress
        self._regressions = [_fit_regressions(data, column) for column in range(len(data.domains))]
        self._systems: dict[int, System] = {}
        config, diagnostics, incomplete_targets = (
            config.copy_with({"fit": {"folds": 0}}),
            list[Diagnostic](),
            [],
        )
        for target, progress in zip(
            data.targets, split_progress(data.progress, len(data.targets)), strict=True
        ):
            rows = data.values[~np.isnan(data.values[:, target])]
            if (is_complete := ~np.isnan(rows).any(axis=1)).mean() >= MIN_COMPLETE_FRACTION:
                rows = rows[is_complete]
            else:
                incomplete_targets.append(self._domains[target].name)
            factors = [domain.name for index, domain in enumerate(self._domains) if index != target]
            result = fit(
                self._make_frame(rows, target),
                self._domains[target].name,
                config,
                factors=factors,
                progress=progress,
                interval=False,
            )
            self._systems[target] = result.system
            diagnostics += result.notices
        if incomplete_targets:
            names = format_name_list(incomplete_targets)
            message = f"too few rows are complete, so {names} also trained on rows with missing values"
            diagnostics.append(Diagnostic("few-complete-rows", message, severity="note"))
        self.diagnostics = list(dict.fromkeys(diagnostics))

    def estimate(self, values: Array) -> Estimates:
        """Estimate the missing target cells of (rows, columns) `values`, with equal spreads."""
        estimates = values.copy()
        stages = split_progress(self._progress, len(self._systems))
        for (target, system), _ in zip(self._systems.items(), stages, strict=True):
            domain = self._domains[target]
            if (missing_mask := np.isnan(values[:, target])).any():
                inputs = self._complete_columns(values[missing_mask], target)
                # An input outside its training range is expected here, and is not the user's concern.
                with warnings.catch_warnings(action="ignore", category=FuzzyDSLWarning):
                    fills = system.evaluate(inputs, jobs=self._jobs)[domain.name]
                estimates[missing_mask, target] = (
                    np.vectorize(domain.labels.index)(fills) if domain.labels else fills
                )
        return Estimates(estimates, np.ones(values.shape))

    def rules(self, target: int, known: Mask) -> RuleBase:
        """Return the rule base of `target`, with a surrogate for each input that is not `known`."""
        base = self._systems[target].base
        column_indices = {domain.name: index for index, domain in enumerate(self._domains)}
        declared_names = {variable.name for variable in base.variables}
        statements: list[Statement] = []
        for statement in base.statements:
            if (
                not isinstance(statement, Variable)
                or statement.role != "input"
                or known[column_indices[statement.name]]
            ):
                statements.append(statement)
                continue
            column = column_indices[statement.name]
            regression = next(
                (regression for regression in self._regressions[column] if known[regression.predictor]), None
            )
            predictor = regression and self._domains[regression.predictor]
            if predictor and predictor.name not in declared_names:
                declared_names.add(predictor.name)
                statements.append(predictor.make_variable("input").copy_with(range=None))
            statements += _declare_surrogate(statement, self._domains[column], regression, self._domains)
        return base.copy_with(statements=tuple(statements))

    def _complete_columns(self, rows: Array, target: int) -> dict[str, Any]:
        """Return `rows` by column name, completed with surrogates that do not use `target`."""
        columns = {}
        for index, domain in enumerate(self._domains):
            values = rows[:, index]
            for predictor, intercept, coefficient in (
                regression for regression in self._regressions[index] if regression.predictor != target
            ):
                surrogates = np.clip(intercept + coefficient * rows[:, predictor], domain.low, domain.high)
                values = np.where(np.isnan(values), surrogates, values)
            values = np.where(np.isnan(values), domain.default_fill, values)
            columns[domain.name] = domain.decode_fills(values) if domain.labels else values
        return columns

    def _make_frame(self, rows: Array, target: int) -> Any:
        """Return the completed `rows` as a frame. Labels are categorical, since they may look numeric."""
        columns = self._complete_columns(rows, target)
        return pl.DataFrame(
            [
                pl.Series(
                    domain.name,
                    columns[domain.name].tolist(),
                    pl.Categorical if domain.labels else pl.Float64,
                )
                for domain in self._domains
            ]
        )


def _fit_regressions(data: ImputationData, column: int) -> list[SimpleRegression]:
    """Return the regressions of a numeric `column` on its most correlated numeric columns, best first."""
    if data.domains[column].labels:
        return []
    pair_mask = ~np.isnan(data.values) & ~np.isnan(data.values[:, [column]])
    counts = np.maximum(pair_mask.sum(axis=0), 1)
    x, y = np.where(pair_mask, data.values, 0.0), np.where(pair_mask, data.values[:, [column]], 0.0)
    x_means, y_means = x.sum(axis=0) / counts, y.sum(axis=0) / counts
    x, y = (x - x_means) * pair_mask, (y - y_means) * pair_mask
    xx, xy, yy = (x * x).sum(axis=0), (x * y).sum(axis=0), (y * y).sum(axis=0)
    coefficients = xy / np.where(xx, xx, 1.0)
    predictors = [
        index
        for index in np.argsort(-coefficients * xy / np.where(yy, yy, 1.0)).tolist()
        if index != column and counts[index] >= MIN_PAIR_COUNT and not data.domains[index].labels
    ]
    return [
        SimpleRegression(index, y_means[index] - coefficients[index] * x_means[index], coefficients[index])
        for index in predictors[:MAX_PREDICTORS]
    ]


def _declare_surrogate(
    variable: Variable,
    domain: ColumnDomain,
    regression: SimpleRegression | None,
    domains: Sequence[ColumnDomain],
) -> list[Statement]:
    """Return the statements that replace the missing input `variable` by a private variable."""
    private = variable.copy_with(
        role="let", default=None, comments=("# It is missing, and this stands in for it.",)
    )
    if domain.labels:
        default_clause = Clause(
            variable=domain.name,
            term=str(variable.get_effective_value(domain.labels[int(domain.default_fill)])),
        )
        return [private, Rule(conclusions=(default_clause,))]
    if regression is None:
        return [private.copy_with(formula=NumberLiteral(value=domain.default_fill))]
    formula = make_linear_formula(
        regression.intercept, {domains[regression.predictor].name: regression.coefficient}
    )
    return [private.copy_with(formula=RuleBaseBuilder.clip_formula(formula, domain.low, domain.high))]
