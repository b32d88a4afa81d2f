"""A floating forward and backward search for the best solution of each size."""

from collections.abc import Iterator

import numpy as np

from fuzzydsl.plugin_api import Array
from fuzzydsl_builtin.methods.compact.candidates import Candidate, CandidateScanner
from fuzzydsl_builtin.methods.compact.factors import TrainingFactors
from fuzzydsl_builtin.methods.compact.losses import Loss
from fuzzydsl_builtin.methods.compact.network import Network, Solution
from fuzzydsl_builtin.methods.compact.refinement import refine_solution, solve_coefficients

#: Levenberg-Marquardt iterations after each change of structure. More would fit the noise.
STEP_ITERATIONS = 3
#: Growth stops once the search has this many rules more than the selected solution.
MAX_EXCESS_RULES = 2
#: A bound on the forward steps, as a multiple of the rule limit, since backward steps undo some.
STEPS_PER_RULE = 2
#: How many of the best candidates are fitted in search of one whose rules are all admissible.
GROWTH_TRIAL_COUNT = 5
MAX_SWAPS = 5
#: How many of the best replacements are fitted before the solution counts as a local optimum.
SWAP_TRIAL_COUNT = 1
#: The least decrease of the criterion that counts as an improvement.
MIN_IMPROVEMENT = 1.5
#: By how much rules for one output must beat the base alone, since the best of many fits some noise.
SIGNIFICANCE_MARGIN = 4.0


class RuleSearch:
    """The search for rules on `factors` under `loss`. `solutions[k]` is the best found with k rules.

    Each rule of the selected solution must remove the fraction `min_rule_gain` of the error.
    """

    def __init__(
        self, factors: TrainingFactors, loss: Loss, scanner: CandidateScanner, min_rule_gain: float
    ) -> None:
        self._loss, self._scanner, self._min_rule_gain = loss, scanner, min_rule_gain
        empty = Network([], factors, loss).evaluate(loss.initial_base, np.empty((2, 0)))
        self.solutions = [solve_coefficients(empty, STEP_ITERATIONS)]

    def select_size(self, max_size: int | None = None) -> int:
        """Return the size up to `max_size` with the lowest criterion, after each rule's `min_rule_gain`."""
        charge = self._min_rule_gain * self._loss.compute_error_scale(self.solutions[-1].loss_value)
        criteria = [solution.criterion + charge * size for size, solution in enumerate(self.solutions)]
        criteria[0] -= SIGNIFICANCE_MARGIN * (1 + np.log(len(self._loss.outputs)))
        return int(np.argmin(criteria if max_size is None else criteria[: max_size + 1]))

    def grow_rules(self, max_rules: int) -> Iterator[None]:
        """Add rules up to `max_rules`, removing those that become redundant, and yield after each step."""
        current = self.solutions[-1]
        for _ in range(STEPS_PER_RULE * max_rules):
            if len(current.network.rules) >= min(max_rules, self.select_size() + MAX_EXCESS_RULES):
                return
            for candidate in self._scanner.find_candidates(current, GROWTH_TRIAL_COUNT):
                larger = refine_solution(_add_rule(current, candidate), STEP_ITERATIONS)
                if not larger.is_inadmissible.any():
                    break
            else:
                return
            self._record_solution(larger)
            current = self._remove_redundant_rules(self.solutions[len(larger.network.rules)])
            yield

    def swap_rules(self, max_size: int | None) -> Iterator[None]:
        """Replace single rules of the solution selected up to `max_size`, and yield after each gain."""
        for _ in range(MAX_SWAPS):
            current = self.solutions[self.select_size(max_size)]
            for candidate in self._scanner.find_candidates(current, SWAP_TRIAL_COUNT, replacing=True):
                larger = _add_rule(current, candidate)
                index = int(_estimate_removal_criteria(larger)[:-1].argmin())
                swapped = refine_solution(_remove_rule(larger, index), STEP_ITERATIONS)
                if self._record_solution(swapped):
                    self._remove_redundant_rules(swapped)
                    break
            else:
                return
            yield

    def _remove_redundant_rules(self, solution: Solution) -> Solution:
        """Return `solution` less each rule whose removal gives the best solution of the smaller size."""
        while (size := len(solution.network.rules)) > 1:
            # The last rule was just added, so removing it would only undo that step.
            criteria = _estimate_removal_criteria(solution)[:-1]
            if criteria.min() > self.solutions[size - 1].criterion - MIN_IMPROVEMENT:
                break
            smaller = refine_solution(_remove_rule(solution, int(criteria.argmin())), STEP_ITERATIONS)
            if not self._record_solution(smaller):
                break
            solution = smaller
        return solution

    def _record_solution(self, solution: Solution) -> bool:
        """Keep `solution` if it is admissible and the best of its size, and return whether it is."""
        if solution.is_inadmissible.any():
            return False
        size = len(solution.network.rules)
        if size == len(self.solutions):
            self.solutions.append(solution)
        elif solution.criterion < self.solutions[size].criterion - MIN_IMPROVEMENT:
            self.solutions[size] = solution
        return self.solutions[size] is solution


def _add_rule(solution: Solution, candidate: Candidate) -> Solution:
    previous = solution.network
    network = Network([*previous.rules, candidate.rule], previous.factors, previous.loss)
    breakpoints = network.gather_breakpoints(solution.breakpoints_by_ramp | candidate.new_ramps)
    return solve_coefficients(network.evaluate(np.append(solution.coefficients, 0), breakpoints), 2)


def _remove_rule(solution: Solution, index: int) -> Solution:
    previous = solution.network
    network = Network(previous.rules[:index] + previous.rules[index + 1 :], previous.factors, previous.loss)
    coefficients = np.delete(solution.coefficients, previous.output_count + index)
    breakpoints = network.gather_breakpoints(solution.breakpoints_by_ramp)
    return solve_coefficients(network.evaluate(coefficients, breakpoints), 3)


def _estimate_removal_criteria(solution: Solution) -> Array:
    """Return the criterion without each rule of `solution`, estimated by its Wald statistic."""
    network = solution.network
    # The lasso is linear in a constant, so its weights are no part of the curvature.
    hessian = network.build_linear_system(solution)[0] + np.diag(network.ridges - solution.penalty_weights)
    variances = np.linalg.inv(hessian).diagonal()
    statistics = (solution.coefficients**2 / variances)[network.output_count :]
    return solution.criterion + statistics - solution.removal_savings
