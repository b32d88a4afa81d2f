"""Simplification of an additive model to the rules that matter and that enough rows support."""

from dataclasses import replace

import numpy as np

from fuzzydsl.plugin_api import Array
from fuzzydsl_builtin.methods.self_organising.additive_model import (
    AdditiveModel,
    RuleGrid,
    compute_triangle_degrees,
)
from fuzzydsl_builtin.methods.self_organising.factors import FactorMatrix
from fuzzydsl_builtin.methods.self_organising.interactions import (
    MAX_TERM_KNOTS,
    collect_partitions,
    rewrite_interactions,
    split_at_baseline,
)
from fuzzydsl_builtin.methods.self_organising.refitting import refit_coefficients
from fuzzydsl_builtin.methods.self_organising.structure_prior import StructurePrior

#: The change in fitted values allowed for removing a rule, as a fraction of the noise. A grid gets twice
#: this.
PRUNING_TOLERANCE = 0.03

#: An interaction's consequents are limited to this multiple of its largest value in any row, or to this
#: fraction of the span of the fitted values if that is more.
MAX_EXTRAPOLATION_RATIO, MIN_LIMIT_FRACTION = 1.5, 0.5


def prune_model(
    model: AdditiveModel, factors: FactorMatrix, noise_std: float, prior: StructurePrior, movable: set[int]
) -> None:
    """Reduce `model` to the rules that it prints, within the rule limit of `prior`.

    Rules and knots are removed if their effect on `factors` is small relative to `noise_std`, or if too few
    rows support them. The slopes of the `movable` factors are merged into their grids, if they have one.
    """
    tolerance = PRUNING_TOLERANCE * noise_std
    if factors.is_coarse:
        for factor in list(model.coefficients):
            move_trend_to_grid(model, factor, factors)
    movable = movable & model.coefficients.keys()
    expected = _compute_unhinted_sum(model, factors)
    rewrite_interactions(model, factors, tolerance, model.coefficients.keys() - movable)
    for key in [key for key in model.grids if len(key) > 1]:
        _store_grid(model, model.grids.pop(key), factors, tolerance)
    partitions = collect_partitions(model)
    hinted_factors = prior.hinted_factors if model.hint_consequents else frozenset()
    for factor in [key[0] for key in model.grids if len(key) == 1]:
        bend = model.grids[factor,].evaluate(factors.columns)
        if (factor in movable and bend.std() > 2 * tolerance) or _reverses_slope(
            bend, model.coefficients.get(factor, 0.0), factors.columns[factor]
        ):
            move_trend_to_grid(model, factor, factors)
        grid = model.grids.pop((factor,))
        if factors.is_continuous(factor):
            grid = _choose_main_form(
                grid, partitions.get(factor), factors, tolerance, factor in hinted_factors
            )
        grid, baseline = split_at_baseline(grid, 0, factors)
        model.add_grid(baseline)
        _store_grid(model, grid, factors, tolerance)
    _remove_weakest_rules(model, factors, prior.max_rules)
    _limit_interactions(model, factors, expected)
    if (expected - _compute_unhinted_sum(model, factors)).std() > 4 * tolerance:
        _restore_fit(model, factors, expected)
        _limit_interactions(model, factors, expected)


def _reverses_slope(bend: Array, slope: float, column: Array) -> bool:
    """Return whether `bend` plus `slope` times `column` runs against `slope`, which would then mislead."""
    line = slope * (column - column.mean())
    return bool((bend + line) @ line < 0)


def _compute_unhinted_sum(model: AdditiveModel, factors: FactorMatrix) -> Array:
    return replace(model, hint_consequents={}).compute_sum(factors.columns, np.empty(0))


def _restore_fit(model: AdditiveModel, factors: FactorMatrix, expected: Array) -> None:
    """Refit the remaining rules and slopes of `model` to `expected`, its sum before rules were removed."""
    hint_consequents, model.hint_consequents = model.hint_consequents, {}
    residuals = expected - _compute_unhinted_sum(model, factors)
    no_hints, weights = np.empty((0, factors.row_count)), np.ones(factors.row_count)
    refit_coefficients(model, factors.columns, no_hints, residuals - residuals.mean(), weights)
    model.hint_consequents = hint_consequents


def _limit_interactions(model: AdditiveModel, factors: FactorMatrix, fitted: Array) -> None:
    """Limit the consequents in the corners of the interactions of `model` that no row comes near."""
    for key, grid in model.grids.items():
        if len(key) > 1:
            span = float(np.ptp(fitted))
            largest = float(np.abs(grid.evaluate(factors.columns)).max())
            limit = max(min(MAX_EXTRAPOLATION_RATIO * largest, span), MIN_LIMIT_FRACTION * span, largest)
            model.grids[key] = replace(grid, values=np.clip(grid.values, -limit, limit))


def _choose_main_form(
    grid: RuleGrid, partition: Array | None, factors: FactorMatrix, tolerance: float, is_hinted: bool
) -> RuleGrid:
    """Return the main effect `grid` on a few terms, or as a curve.

    It is a curve if it is fine, or if other rules give its factor other terms: `partition`, or `is_hinted`.
    """
    column = factors.columns[grid.factors[0]]
    if factors.is_coarse:
        if partition is not None and np.isin(grid.knots[0], partition).all():
            grid = grid.refine((partition,))
        while len(knots := grid.knots[0]) > 2:
            supports = compute_triangle_degrees(column, knots).sum(axis=1)
            if supports.min() >= factors.min_support:
                break
            grid = grid.refine((np.delete(knots, supports.argmin()),))
        return grid
    grid = _prune_knots(grid, column, tolerance)
    [knots] = grid.knots
    has_terms = (
        not is_hinted
        and (len(knots) <= MAX_TERM_KNOTS if partition is None else np.array_equal(knots, partition))
        and compute_triangle_degrees(column, knots).sum(axis=1).min() >= factors.min_support
    )
    return grid if has_terms else replace(grid, curve_axis=0)


def _store_grid(model: AdditiveModel, grid: RuleGrid, factors: FactorMatrix, tolerance: float) -> None:
    """Put the supported rules of `grid` whose effect exceeds `tolerance` into `model`."""
    supports = grid.compute_strengths(factors.columns, grid.term_axes).sum(axis=1)
    grid = grid.select_rules(
        (supports >= factors.min_support) & (_measure_rules(grid, factors) > tolerance / 2)
    )
    if grid.values.any() and grid.evaluate(factors.columns).std() > 2 * tolerance:
        model.grids[grid.factors] = grid


def _measure_rules(grid: RuleGrid, factors: FactorMatrix) -> Array:
    """Return the (rules,) root mean square contributions of `grid` to the rows of `factors`."""
    # A cell with few training rows still applies to new rows, so its strength has a lower bound.
    mean_squares = (grid.compute_strengths(factors.columns) ** 2).mean(axis=1) + 0.003
    cell_squares = grid.values**2 * mean_squares.reshape(grid.values.shape)
    result: Array = np.sqrt(replace(grid, values=cell_squares).rule_values.sum(axis=1))
    return result


def _remove_weakest_rules(model: AdditiveModel, factors: FactorMatrix, max_rules: int) -> None:
    """Keep `model` within `max_rules`, which centred interactions and a score's slopes can exceed."""
    budget = max(max_rules - 1 - bool(model.coefficients) - len(model.hint_consequents), 0)
    if sum(grid.rule_values.any(axis=1).sum() for grid in model.grids.values()) <= budget:
        return
    sizes = {key: _measure_rules(grid, factors) for key, grid in model.grids.items()}
    threshold = np.sort(np.concatenate(list(sizes.values())))[-budget - 1]
    grids = (grid.select_rules(sizes[key] > threshold) for key, grid in model.grids.items())
    model.grids = {grid.factors: grid for grid in grids if grid.values.any()}


def can_move_trend_to_grid(
    model: AdditiveModel, factor: int, factors: FactorMatrix, noise_std: float
) -> bool:
    """Return whether clipping `factor` to its range in `factors` changes `model` far less than `noise_std`.

    About 2 in n new rows lie outside the range, by about the spacing of the outermost values.
    """
    sorted_values = factors.sorted_columns[factor]
    extrapolation_errors = model.coefficients[factor] * np.array(
        [sorted_values[2] - sorted_values[0], sorted_values[-1] - sorted_values[-3]]
    )
    return bool(extrapolation_errors @ extrapolation_errors / factors.row_count < 0.01 * noise_std**2)


def move_trend_to_grid(model: AdditiveModel, factor: int, factors: FactorMatrix) -> None:
    """Move the linear term of `factor` in `model` to its grid, which is constant outside `factors`' range."""
    endpoints = factors.get_coarse_knots(factor)[[0, -1]]
    model.add_grid(RuleGrid((factor,), (endpoints,), model.coefficients.pop(factor) * endpoints))


def _prune_knots(grid: RuleGrid, column: Array, tolerance: float) -> RuleGrid:
    """Greedily remove the knots at which `grid` is most nearly linear, within `tolerance` on `column`."""
    [knots], values = grid.knots, grid.values
    if len(knots) <= 2:
        return grid
    degrees = compute_triangle_degrees(column, knots)
    metric = degrees @ degrees.T / len(column) + 0.01 * np.eye(len(knots))
    kept_indices = list(range(len(knots)))
    while removable := kept_indices[1:-1]:
        options = [[index for index in kept_indices if index != removed] for removed in removable]
        errors = np.array([np.interp(knots, knots[option], values[option]) for option in options]) - values
        losses = ((errors @ metric) * errors).sum(axis=1)
        if losses.min() > 4 * tolerance**2:
            break
        kept_indices = options[losses.argmin()]
    return RuleGrid(grid.factors, (knots[kept_indices],), values[kept_indices])
