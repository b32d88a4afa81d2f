"""The printed form of interactions, chosen so that each factor's own rules state its average effect."""

from dataclasses import replace

import numpy as np

from fuzzydsl.plugin_api import Array, round_knots, rounded
from fuzzydsl_builtin.methods.self_organising.additive_model import (
    AdditiveModel,
    RuleGrid,
    compute_triangle_degrees,
)
from fuzzydsl_builtin.methods.self_organising.factors import FactorMatrix

#: An axis with more knots prints as a curve.
MAX_TERM_KNOTS = 3

#: A main effect in baseline form must have this correlation with the average effect, and at most this
#: multiple of its standard deviation.
MIN_EFFECT_CORRELATION, MAX_EFFECT_RATIO = 0.9, 2.0

#: The largest consequent in baseline form, as a multiple of the span of its grid's values in the rows.
MAX_CONSEQUENT_RATIO = 1.5


def rewrite_interactions(
    model: AdditiveModel, factors: FactorMatrix, tolerance: float, trend_factors: set[int]
) -> None:
    """Give each interaction of `model` its form, curve axis and partitions.

    The baseline form has no rules at the most frequent term of each factor, so it is the shortest. It moves
    part of the interaction to the main effects, however, and can reverse them. Such an interaction is centred
    instead, so that it averages 0. So is any on `trend_factors`, whose main effects are slopes. Effects below
    `tolerance` on the rows of `factors` are negligible.
    """
    centred_keys = set()
    for key in sorted([key for key in model.grids if len(key) > 1], key=len, reverse=True):
        _centre_interaction(model, key, factors)
    average_effects = {factor: _get_main_effect(model, factor) for key in model.grids for factor in key}
    for order in (3, 2):
        for key in [key for key in model.grids if len(key) == order]:
            candidate = replace(model, grids=dict(model.grids))
            _move_to_baseline(candidate, key, factors)
            grid = _select_curve_axis(candidate.grids[key], factors, MAX_TERM_KNOTS)
            # The pairs that a triple leaves behind are judged in their turn.
            for pair in [pair for pair in candidate.grids if len(pair) == 2 < order]:
                _centre_interaction(candidate, pair, factors)
            if (
                trend_factors.isdisjoint(key)
                and not _count_unsupported_rules(grid, factors, tolerance)
                and np.abs(grid.values).max() <= MAX_CONSEQUENT_RATIO * np.ptp(grid.evaluate(factors.columns))
                and all(
                    _agrees_with_average(
                        _get_main_effect(candidate, f), average_effects[f], factors, tolerance
                    )
                    for f in key
                )
            ):
                model.grids, model.constant = candidate.grids | {key: grid}, candidate.constant
            else:
                model.grids[key] = _select_curve_axis(model.grids[key], factors, 1)
                centred_keys.add(key)
    _share_partitions(model, centred_keys, factors, tolerance)


def collect_partitions(model: AdditiveModel) -> dict[int, Array]:
    """Return, by factor, the union of the knots whose terms the interactions of `model` test."""
    partitions: dict[int, Array] = {}
    for grid in model.grids.values():
        for axis in grid.term_axes if len(grid.factors) > 1 else ():
            factor = grid.factors[axis]
            partitions[factor] = np.union1d(partitions.get(factor, []), grid.knots[axis])
    return partitions


def split_at_baseline(grid: RuleGrid, axis: int, factors: FactorMatrix) -> tuple[RuleGrid, RuleGrid]:
    """Return `grid` less its values at the most frequent term of `axis` in `factors`, and those values."""
    factor, knots = grid.factors[axis], grid.knots[axis]
    if not factors.is_continuous(factor):
        baseline_index = int(compute_triangle_degrees(factors.columns[factor], knots).sum(axis=1).argmax())
    elif len(knots) == 2 or (len(grid.factors) == 1 and grid.values[0] == grid.values[-1] == 0):
        baseline_index = 0
    else:
        baseline_index = int(np.abs(knots - factors.sorted_columns[factor, factors.row_count // 2]).argmin())
    return _split_off(grid, axis, np.asarray(grid.values.take(baseline_index, axis)))


def _split_off(grid: RuleGrid, axis: int, values: Array) -> tuple[RuleGrid, RuleGrid]:
    """Return `grid` less `values`, which are constant along `axis`, and the grid of `values`."""
    other_axes = grid.factors[:axis] + grid.factors[axis + 1 :], grid.knots[:axis] + grid.knots[axis + 1 :]
    return replace(grid, values=grid.values - np.expand_dims(values, axis)), RuleGrid(*other_axes, values)


def _move_to_baseline(model: AdditiveModel, key: tuple[int, ...], factors: FactorMatrix) -> None:
    for axis in range(len(key)):
        model.grids[key], baseline = split_at_baseline(model.grids[key], axis, factors)
        model.add_grid(baseline)


def _centre_interaction(model: AdditiveModel, key: tuple[int, ...], factors: FactorMatrix) -> None:
    """Move each factor's partial dependence in the grid on `key` to that factor's main effect."""
    for axis, factor in enumerate(key):
        grid = model.grids[key]
        other_axes = tuple(other for other in range(len(key)) if other != axis)
        weights = grid.compute_strengths(factors.columns, other_axes).mean(axis=1)
        means = np.moveaxis(grid.values, axis, 0).reshape(len(grid.knots[axis]), -1) @ weights
        model.grids[key] = replace(grid, values=grid.values - np.expand_dims(means, other_axes))
        model.add_grid(RuleGrid((factor,), (grid.knots[axis],), means))


def _get_main_effect(model: AdditiveModel, factor: int) -> tuple[RuleGrid, float]:
    """Return the grid and the slope of `factor` in `model`."""
    return model.grids[factor,], model.coefficients.get(factor, 0.0)


def _agrees_with_average(
    effect: tuple[RuleGrid, float], average: tuple[RuleGrid, float], factors: FactorMatrix, tolerance: float
) -> bool:
    """Return whether the main `effect` is negligible, or has the shape and about the size of `average`."""
    [factor] = effect[0].factors
    column = factors.columns[factor]
    stated, actual = (
        grid.evaluate(factors.columns) + slope * (column - column.mean()) for grid, slope in (effect, average)
    )
    if stated.std() <= 2 * tolerance:
        return True
    if stated.std() > MAX_EFFECT_RATIO * actual.std():
        return False
    if factors.qualitative[factor]:
        stated, actual = (split_at_baseline(grid, 0, factors)[0].values for grid, _ in (effect, average))
        return bool((stated * actual >= 0).all())
    return bool(np.corrcoef(stated, actual)[0, 1] >= MIN_EFFECT_CORRELATION)


def _count_unsupported_rules(grid: RuleGrid, factors: FactorMatrix, tolerance: float) -> int:
    """Count the rules of `grid` with an effect well above `tolerance` that too few rows fire."""
    strengths = grid.compute_strengths(factors.columns, grid.term_axes)
    effects = np.abs(grid.rule_values).max(axis=1) * np.sqrt((strengths**2).mean(axis=1))
    return int(((effects > 2 * tolerance) & (strengths.sum(axis=1) < factors.min_support)).sum())


def _select_curve_axis(grid: RuleGrid, factors: FactorMatrix, max_term_knots: int) -> RuleGrid:
    """Make the finest continuous axis of `grid` a curve if it has more than `max_term_knots` knots."""
    sizes = [len(knots) * factors.is_continuous(f) for f, knots in zip(grid.factors, grid.knots, strict=True)]
    has_curve = not factors.is_coarse and max(sizes) > max_term_knots
    return replace(grid, curve_axis=int(np.argmax(sizes)) if has_curve else None)


def _share_partitions(
    model: AdditiveModel, centred_keys: set[tuple[int, ...]], factors: FactorMatrix, tolerance: float
) -> None:
    """Refine the term axes of the interactions of `model` to one partition for each factor.

    A grid keeps its own wider terms if too few rows would support its refined rules.
    """
    partitions = collect_partitions(model)
    for key, grid in model.grids.items():
        if (
            len(key) > 1 and not factors.is_coarse
        ):  # A curve needs no refinement, so it takes the finest axis.
            sizes = [
                max(len(knots), len(partitions.get(factor, ()))) * factors.is_continuous(factor)
                for factor, knots in zip(key, grid.knots, strict=True)
            ]
            if max(sizes) > (MAX_TERM_KNOTS if grid.curve_axis is None else sizes[grid.curve_axis]):
                model.grids[key] = replace(grid, curve_axis=int(np.argmax(sizes)))
    partitions = collect_partitions(model)
    for factor in {key[axis] for key in centred_keys for axis in model.grids[key].term_axes}:
        if len(knots := partitions[factor]) == 2 and factors.is_continuous(factor):
            # A centred line is 0 at the mean. Without a knot there, its two rules would cancel.
            mean = factors.columns[factor].mean()
            partitions[factor] = np.unique([*knots, round_knots([knots[0], mean, knots[1]], 0.01)[1]])
    partitions = {factor: _widen_end_terms(factor, knots, factors) for factor, knots in partitions.items()}
    for key, grid in [(key, grid) for key, grid in model.grids.items() if len(key) > 1]:
        knots_by_axis = [
            partitions[f] if axis in grid.term_axes else grid.knots[axis] for axis, f in enumerate(key)
        ]
        model.grids[key] = min(
            [grid.refine(tuple(knots_by_axis)), grid],
            key=lambda option: _count_unsupported_rules(option, factors, tolerance),
        )


def _widen_end_terms(factor: int, knots: Array, factors: FactorMatrix) -> Array:
    """Return `knots` with the foot of each outer term moved inward until enough rows support that term."""
    if len(knots) < 3 or factors.qualitative[factor]:
        return knots
    knots, column = knots.copy(), factors.columns[factor]
    for end, foot, neighbour in [(0, 1, 2), (-1, -2, -3)]:
        for position in np.linspace(knots[foot], knots[neighbour], 5)[1:-1]:
            if compute_triangle_degrees(column, knots)[end].sum() >= factors.min_support:
                break
            knots[foot] = rounded(position, abs(position - knots[neighbour]) / 20)
    return knots
