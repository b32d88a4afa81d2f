"""Continuous optimisation of a solution's constants and breakpoints."""

import numpy as np
from scipy.linalg import lapack

from fuzzydsl.plugin_api import Array, Mask
from fuzzydsl_builtin.methods.compact.network import Solution

#: The decrease of the objective, in units of deviance, below which an iteration counts as converged.
COEFFICIENT_TOLERANCE, BREAKPOINT_TOLERANCE = 1.0, 6.0
INITIAL_DAMPING = 0.01
MAX_STEP_ATTEMPTS = 4
#: The least fraction of its width that a ramp keeps in one step, so that its breakpoints never cross.
MIN_WIDTH_RATIO = 0.3


def solve_coefficients(solution: Solution, max_iterations: int) -> Solution:
    """Return `solution` after up to `max_iterations` damped Newton steps on its coefficients alone."""
    network = solution.network
    for _ in range(max_iterations):
        step = _solve_system(*network.build_linear_system(solution))
        for length in (1, 0.4, 0.1, 0.01):
            trial = network.apply_coefficients(
                solution.coefficients + length * step,
                solution.breakpoints,
                solution.degrees,
                solution.strengths,
            )
            if trial.objective <= solution.objective:
                break
        else:
            break
        decrease, solution = solution.objective - trial.objective, trial
        if decrease < COEFFICIENT_TOLERANCE:
            break
    return solution


def refine_solution(solution: Solution, max_iterations: int) -> Solution:
    """Return `solution` after up to `max_iterations` Levenberg-Marquardt steps on all its parameters.

    Breakpoints stay within their factor's range, and no step ends on an inadmissible rule.
    """
    network = solution.network
    if not network.ramps:
        return solve_coefficients(solution, max_iterations)
    linear_count, ramp_count = len(solution.coefficients), len(network.ramps)
    damping = INITIAL_DAMPING
    pinned = np.zeros(ramp_count, dtype=bool)
    for _ in range(max_iterations):
        matrix, gradient = network.build_joint_system(solution)
        breakpoints, directions = solution.breakpoints, gradient[linear_count:].reshape(2, -1)
        at_bound = np.where(directions < 0, breakpoints <= 0, breakpoints >= 1)
        for _ in range(MAX_STEP_ATTEMPTS):
            trial = _take_step(solution, matrix, gradient, damping, at_bound | pinned)
            if not trial.objective < solution.objective:
                damping *= 8
            elif (inadmissible := trial.is_inadmissible).any():
                literals = network.literal_indices[:, network.output_count :][:, inadmissible]
                terms = literals[literals < 2 * len(network.terms)] % len(network.terms)
                pinned[terms[terms < ramp_count]] = True
            else:
                break
        else:
            break
        decrease, solution = solution.objective - trial.objective, trial
        damping /= 4
        if decrease < BREAKPOINT_TOLERANCE:
            break
    return solution


def _take_step(solution: Solution, matrix: Array, gradient: Array, damping: float, frozen: Mask) -> Solution:
    """Return the solution after one step with `damping` that leaves the `frozen` breakpoints unchanged."""
    linear_count = len(solution.coefficients)
    widths = solution.breakpoints[1] - solution.breakpoints[0]
    free = np.concatenate([np.ones(linear_count, dtype=bool), ~frozen.ravel()])
    damped = matrix * (free & free[:, None])
    diagonal = np.einsum("ii->i", damped)[linear_count:]
    # The second term bounds the step of a breakpoint that few rows depend on.
    diagonal += damping * (diagonal + 10 / np.concatenate([widths, widths]) ** 2)
    step = _solve_system(damped, gradient * free)
    moves = step[linear_count:].reshape(2, -1)
    moves = (solution.breakpoints + moves).clip(0, 1) - solution.breakpoints
    max_shrinkage = (1 - MIN_WIDTH_RATIO) * widths
    moves *= max_shrinkage / np.maximum(moves[0] - moves[1], max_shrinkage)
    breakpoints = (solution.breakpoints + moves).clip(0, 1)
    return solution.network.evaluate(solution.coefficients + step[:linear_count], breakpoints)


def _solve_system(matrix: Array, gradient: Array) -> Array:
    """Return the step for `matrix` and `gradient`, or zeros if `matrix` is not positive definite."""
    _, step, status = lapack.dposv(matrix, gradient)
    return np.zeros(len(gradient)) if status else step
