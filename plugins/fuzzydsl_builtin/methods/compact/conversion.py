"""Convert a solution of the search to a model with oriented terms and rounded numbers in the data's units."""

import math
from dataclasses import replace

import numpy as np

from fuzzydsl.plugin_api import Array, rounded
from fuzzydsl_builtin.methods.compact.losses import SquaredLoss
from fuzzydsl_builtin.methods.compact.model import AdditiveRule, CompactModel, Condition, Ramp
from fuzzydsl_builtin.methods.compact.network import ORIENTATION_MARGIN, Solution
from fuzzydsl_builtin.methods.compact.refinement import solve_coefficients
from fuzzydsl_builtin.methods.compact.structure import FreeRamp, SearchTerm

#: The fractions of a ramp's width by which rounding may move a breakpoint, tried in this order.
BREAKPOINT_TOLERANCES = (0.06, 0.02, 0.006, 0.001)
#: By how much rounding the breakpoints may raise the objective, in total and for each row.
MAX_ROUNDING_LOSS = 1.0
MAX_ROUNDING_LOSS_PER_ROW = 0.005
#: By how much rounding may change a constant: a fraction of the residual deviation, or a number of points.
CONSTANT_TOLERANCE = 0.05


def convert_solution(solution: Solution) -> CompactModel:
    """Return `solution` as a model, with its rules in descending order of the variance that they add."""
    solution, breakpoints = _round_breakpoints(solution)
    network, loss = solution.network, solution.network.loss
    conditions = _orient_terms(solution, breakpoints)
    offset, scale, tolerance = 0.0, 1.0, CONSTANT_TOLERANCE
    if isinstance(loss, SquaredLoss):
        offset, scale = loss.offset, loss.scale
        tolerance *= scale / math.sqrt(solution.loss_value.weights.max())
    base = offset + scale * solution.coefficients[: network.output_count]
    constants = scale * solution.coefficients[network.output_count :]
    strengths = solution.strengths[network.output_count :]
    rules = []
    for index in np.argsort(-np.abs(constants) * strengths.std(axis=1), kind="stable"):
        (literals, output), constant = network.rules[index], float(constants[index])
        antecedent = [
            Condition(conditions[t].term, conditions[t].negated != negated) for t, negated in literals
        ]
        support = float(strengths[index].sum())
        if len(antecedent) == 1 and antecedent[0].negated:
            # c * (1 - degree) = c - c * degree
            base[output] += constant
            antecedent, constant = [Condition(antecedent[0].term)], -constant
            support = network.factors.row_count - support
        rounded_constant = rounded(constant, min(tolerance, abs(constant) / 4))
        base[output] += (constant - rounded_constant) * support / network.factors.row_count
        rule = AdditiveRule(tuple(antecedent), rounded_constant, output, support)
        if network.output_count == 2 and constant < 0:
            rule = replace(rule, constant=-rounded_constant, output=0)
        rules.append(rule)
    if isinstance(loss, SquaredLoss):
        limits = float(loss.target.min()), float(loss.target.max())
        return CompactModel((rounded(base[0], tolerance),), tuple(rules), limits)
    return CompactModel(tuple(rounded(score, tolerance) for score in base - base.min()), tuple(rules))


def _round_breakpoints(solution: Solution) -> tuple[Solution, Array]:
    """Return `solution` refitted to rounded breakpoints, and those breakpoints in the data's units.

    All ramps get the coarsest rounding if that is harmless. Otherwise each gets the coarsest that is.
    """
    network, factors = solution.network, solution.network.factors
    indices = [ramp.factor for ramp in network.ramps]
    minima, spans = factors.minima[indices], factors.spans[indices]
    current = minima + spans * solution.breakpoints
    max_objective = solution.objective + MAX_ROUNDING_LOSS + MAX_ROUNDING_LOSS_PER_ROW * factors.row_count
    roundings = [
        _list_roundings(start, end, factors.inputs.values[:, factor])
        for (start, end), factor in zip(current.T, indices, strict=True)
    ]

    def try_breakpoints(breakpoints: Array) -> Solution | None:
        trial = solve_coefficients(network.evaluate(solution.coefficients, (breakpoints - minima) / spans), 3)
        return trial if trial.objective <= max_objective and not trial.is_inadmissible.any() else None

    coarsest = np.array([pairs[0] for pairs in roundings]).reshape(-1, 2).T
    if trial := try_breakpoints(coarsest):
        return trial, coarsest
    for index, pairs in enumerate(roundings):
        for pair in pairs:
            candidate = current.copy()
            candidate[:, index] = pair
            if trial := try_breakpoints(candidate):
                solution, current = trial, candidate
                break
        else:
            current[:, index] = pairs[-1]
    return solution, current


def _list_roundings(start: float, end: float, column: Array) -> list[tuple[float, float]]:
    """Return roundings of the ramp from `start` to `end`, the coarsest first.

    If all of `column` are integers, the first is to integers or coarser.
    """
    tolerances = [fraction * (end - start) for fraction in BREAKPOINT_TOLERANCES]
    if tolerances[0] < 0.5 and (column == column.round()).all():
        tolerances.insert(0, 0.5)
    pairs = dict.fromkeys((rounded(start, tolerance), rounded(end, tolerance)) for tolerance in tolerances)
    return [pair for pair in pairs if pair[0] < pair[1]]


def _orient_terms(solution: Solution, breakpoints: Array) -> dict[SearchTerm, Condition]:
    """Return the condition that equals each term of `solution`, whose ramps have `breakpoints`.

    A ramp points to the side that covers fewer rows or, near a tie, that needs fewer negations.
    """
    network = solution.network
    conditions: dict[SearchTerm, Condition] = {
        term: Condition(term) for term in network.terms if not isinstance(term, FreeRamp)
    }
    # A rule with one condition never needs a negation, so only longer rules have a preference.
    literals = [literal for rule in network.rules if len(rule.literals) > 1 for literal in rule.literals]
    coverages = solution.degrees[: len(network.ramps)].mean(axis=1)
    for ramp, coverage, (start, end) in zip(network.ramps, coverages, breakpoints.T.tolist(), strict=True):
        is_rising = coverage < 0.5
        if abs(coverage - 0.5) < ORIENTATION_MARGIN:
            is_rising = literals.count((ramp, False)) >= literals.count((ramp, True))
        term = Ramp(ramp.factor, start, end) if is_rising else Ramp(ramp.factor, end, start)
        conditions[ramp] = Condition(term, negated=not is_rising)
    return conditions
