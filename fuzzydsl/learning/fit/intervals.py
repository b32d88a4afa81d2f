"""Calibration of prediction intervals from residuals, and their renewal after parameters change."""

from collections.abc import Mapping

import numpy as np
lazy from scipy.special import stdtrit

from fuzzydsl.analysis.details.intervals import (
    PredictionInterval,
    convert_to_interval_scale,
    make_interval_key,
)
from fuzzydsl.arrays import Array
from fuzzydsl.diagnostics import Diagnostic
from fuzzydsl.engine import ExecutionMode, VariableValue, compile_queries
from fuzzydsl.learning.fit.dataset import FitData
from fuzzydsl.learning.fit.results import TargetResult
from fuzzydsl.model.parameters import iter_parameters
from fuzzydsl.model.rounding import round_knots, round_significant
from fuzzydsl.model.statements import AboutStatement
from fuzzydsl.model.structure import ResolvedRuleBase
from fuzzydsl.model.transform import transform_nodes
from fuzzydsl.model.variables import Variable
from fuzzydsl.names import format_name_list
from fuzzydsl.system import System

COVERAGE = 0.9
#: With fewer residuals their quantiles are too coarse, so they are assumed to be normal.
MIN_QUANTILE_ROWS = 20
#: The offsets are estimated in groups of rows with similar predictions.
MIN_GROUP_ROWS, MAX_GROUP_COUNT = 100, 4
#: Without validation, at most this many training rows are evaluated. They determine the coverage to about 1%.
MAX_TRAINING_ROWS = 1000
#: Training residuals are multiplied by 1 + this * parameter_count / row_count, up to the maximum, which
#: shrinkage imposes on models with more parameters than rows. Both are empirical.
OPTIMISM_PER_PARAMETER, MAX_OPTIMISM = 1.3, 1.85


@np.errstate(invalid="ignore")
def calibrate_interval(
    output: Variable, actual: Array, predicted: Array, optimism: float = 1.0
) -> PredictionInterval | None:
    """Return the interval of `output` that holds `COVERAGE` of `actual`, around `predicted`.

    The residuals are multiplied by `optimism`. Return None if fewer than two are finite.
    """
    predicted = convert_to_interval_scale(output, predicted)
    residuals = (convert_to_interval_scale(output, actual) - predicted) * optimism
    predicted, residuals = predicted[np.isfinite(residuals)], residuals[np.isfinite(residuals)]
    row_count = len(residuals)
    if row_count < 2:
        return None
    if row_count >= MIN_GROUP_ROWS:
        knots, lower, upper = _estimate_group_offsets(predicted, residuals)
    else:
        half_width = (
            np.quantile(np.abs(residuals), COVERAGE, method="weibull")
            if row_count >= MIN_QUANTILE_ROWS
            else stdtrit(row_count, (1 + COVERAGE) / 2) * np.hypot.reduce(residuals) / row_count**0.5
        )
        knots, lower, upper = [0.0], [-half_width], [half_width]
    # The margin keeps rounding from excluding tied residuals at a bound.
    return PredictionInterval(
        knots,
        [round_significant(1.005 * min(offset, 0)) + 0.0 for offset in lower],
        [round_significant(1.005 * max(offset, 0)) + 0.0 for offset in upper],
    )


def _estimate_group_offsets(predicted: Array, residuals: Array) -> PredictionInterval:
    """Return the quantiles of `residuals` in groups of `predicted`, scaled to the overall `COVERAGE`."""
    group_count = min(len(residuals) // MIN_GROUP_ROWS, MAX_GROUP_COUNT)
    knots = np.unique(np.quantile(predicted, (np.arange(group_count) + 0.5) / group_count, method="nearest"))
    edges = np.quantile(predicted, np.arange(1, group_count) / group_count)
    if len(knots) < group_count:  # Tied predictions belong to one group.
        edges = (knots[:-1] + knots[1:]) / 2
    # Each knot is a prediction, so clipping the edges between the knots leaves no group empty.
    group_indices = np.clip(edges, knots[:-1], np.nextafter(knots[1:], -np.inf)).searchsorted(predicted)
    tails = [(1 - COVERAGE) / 2, (1 + COVERAGE) / 2]
    lower, upper = np.transpose(
        [np.quantile(residuals[group_indices == i], tails) for i in range(len(knots))]
    )
    interval = PredictionInterval(round_knots(knots, 0.02), lower.tolist(), upper.tolist())
    row_lower, row_upper = interval.compute_offsets(predicted)
    widths = row_upper - row_lower
    scores = np.maximum(row_lower - residuals, residuals - row_upper) / np.where(widths > 0, widths, np.inf)
    # As in conformal prediction, with the level raised by one row for each fitted group.
    margins = (upper - lower) * np.quantile(scores, COVERAGE * (1 + len(knots) / len(residuals)))
    return interval._replace(lower=(lower - margins).tolist(), upper=(upper + margins).tolist())


def calibrate_target_interval(
    target: TargetResult, structure: ResolvedRuleBase, dataset: FitData, estimated_error: float | None
) -> PredictionInterval | None:
    """Return the interval of `target` of `structure`, from its validation or else from `dataset`.

    The residuals in `dataset` are scaled to at least the method's `estimated_error`, if it has one.
    """
    name, output = target.name, structure.variables[target.name]
    if output.labels:
        return None
    if target.validation:
        return calibrate_interval(output, target.validation.actual, target.validation.predicted)
    rows = np.flatnonzero(~np.isnan(dataset.targets[name]))
    if len(rows) > MAX_TRAINING_ROWS:
        rows = np.random.default_rng(0).choice(rows, MAX_TRAINING_ROWS, replace=False)
    # The interpreter is faster without rule grids.
    evaluator = compile_queries(
        structure, [VariableValue(name)], ExecutionMode.REPRODUCIBLE, row_flags=False, rule_grids=False
    )
    if dataset.is_ordered:
        predicted = evaluator.evaluate_columns(dataset.columns)[0][rows]
    else:
        columns = {source: dataset.columns[source][rows] for source in evaluator.sources}
        predicted = evaluator.evaluate_columns(columns, len(rows))[0]
    constant_count = sum(parameter.kind == "constants" for parameter in iter_parameters(structure))
    # Selecting a factor from many candidates fits the noise too.
    selection_count = len(target.factors) * np.log(max(target.candidates, 1) / max(len(target.factors), 1))
    parameter_count = max(constant_count / len(structure.outputs), target.rules) + selection_count
    optimism = min(1 + OPTIMISM_PER_PARAMETER * parameter_count / target.rows, MAX_OPTIMISM)
    actual = dataset.columns[name][rows]
    # The estimate is of the target after any `AS` in the hints.
    if estimated_error and not dataset.variables[name].transform:
        training_error = float(np.hypot.reduce(actual - predicted)) / len(rows) ** 0.5
        optimism = max(optimism, min(estimated_error / (training_error or np.inf), MAX_OPTIMISM))
    return calibrate_interval(output, actual, predicted, optimism)


def replace_intervals(
    system: System, intervals: Mapping[str, PredictionInterval | None]
) -> tuple[System, list[Diagnostic]]:
    """Return `system` with each interval in its `ABOUT` replaced from `intervals`, by output, or removed.

    The diagnostics name the outputs that lost theirs.
    """
    keys = {make_interval_key(output.name, len(system.outputs)): output.name for output in system.outputs}
    if keys.keys().isdisjoint(system.about):
        return system, []
    texts = {key: interval.format_text() for key, name in keys.items() if (interval := intervals.get(name))}

    def update_entries(about: AboutStatement) -> AboutStatement | None:
        entries = tuple(
            entry.copy_with(value=texts[entry.name]) if entry.name in texts else entry
            for entry in about.entries
            if entry.name in texts or entry.name not in keys
        )
        return about.copy_with(entries=entries) if entries else None

    base = transform_nodes(system.base, AboutStatement, update_entries)
    assert base is not None
    diagnostics = []
    if names := [name for key, name in keys.items() if key in system.about and key not in texts]:
        message = f"the prediction interval of {format_name_list(names)} was removed, since the rules changed"
        help_text = "`fuzzydsl fit` calibrates a new one"
        diagnostics.append(Diagnostic("interval-removed", message, help=help_text, severity="note"))
    return System(ResolvedRuleBase(base, system.registry)), diagnostics
