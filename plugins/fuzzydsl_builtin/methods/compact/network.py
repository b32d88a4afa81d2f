"""A fixed list of rules as a differentiable function of its constants and breakpoints."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fuzzydsl.plugin_api import Array, Indices, Mask
from fuzzydsl_builtin.methods.compact import structure
from fuzzydsl_builtin.methods.compact.factors import TrainingFactors
from fuzzydsl_builtin.methods.compact.losses import Loss, LossValue
from fuzzydsl_builtin.methods.compact.structure import MAX_CONDITIONS, FreeRamp, Literal, SearchRule

#: A ridge penalty on the base that only removes the softmax's invariance to a common shift.
BASE_RIDGE = 1e-6
#: The size of constant below which the lasso penalty is quadratic, which makes it differentiable.
LASSO_SMOOTHING = 0.3
#: Two rules cancel if both constants exceed this, in standard deviations of a numeric target or in points,
#: and the norm of their summed contributions is below `MIN_NET_EFFECT` of the smaller contribution's.
LARGE_CONSTANT = 0.5
MIN_NET_EFFECT = 0.4
#: Two such rules are kept if their sum has this variance, since the target is then a true difference.
MIN_DIFFERENCE_VARIANCE = 0.8
#: A ramp whose mean degree is this close to one half may be written in either direction.
ORIENTATION_MARGIN = 0.05


class Network:
    """The index arrays that evaluate `rules` on `factors` under `loss`.

    Its coefficients are the base of each output, then the constant of each rule. Its breakpoints are
    (2, ramp_count): the starts and ends of `ramps`. Its parameters are the coefficients, starts and ends.
    """

    def __init__(self, rules: Sequence[SearchRule], factors: TrainingFactors, loss: Loss) -> None:
        self.rules, self.factors, self.loss = tuple(rules), factors, loss
        terms = structure.list_terms(rules)
        self.ramps = [term for term in terms if isinstance(term, FreeRamp)]
        fixed_terms = [term for term in terms if not isinstance(term, FreeRamp)]
        self.terms = [*self.ramps, *fixed_terms]
        self._fixed_degrees = np.array([factors.get_degrees(term) for term in fixed_terms])
        self._term_indices = {term: index for index, term in enumerate(self.terms)}
        ramp_factors = [ramp.factor for ramp in self.ramps]
        self._columns = factors.columns[ramp_factors]
        self.reference_widths = factors.reference_widths[ramp_factors]
        self.output_count = len(loss.initial_base)
        #: The base is a rule without conditions, so that it needs no case of its own.
        self.literal_indices = self.index_literals([()] * self.output_count + [r.literals for r in rules])
        self.outputs: Indices = np.array([*range(self.output_count), *(rule.output for rule in rules)])
        self._output_indicators = self.outputs == np.arange(self.output_count)[:, None]
        self.ridges = np.repeat([BASE_RIDGE, loss.ridge], [self.output_count, len(rules)])
        self.lassos = np.repeat([0, loss.lasso], [self.output_count, len(rules)])

    def index_literals(self, products: Sequence[Sequence[Literal]]) -> Indices:
        """Return the rows of `Solution.degrees` in each product, shaped (MAX_CONDITIONS, product_count)."""
        term_count = len(self.terms)
        indices = np.full((MAX_CONDITIONS, len(products)), 2 * term_count)
        for column, literals in enumerate(products):
            for slot, (term, negated) in enumerate(literals):
                indices[slot, column] = self._term_indices[term] + term_count * negated
        return indices

    def evaluate(self, coefficients: Array, breakpoints: Array) -> Solution:
        """Return the solution with `coefficients` and `breakpoints`."""
        ramp_count, term_count = len(self.ramps), len(self.terms)
        degrees = np.empty((2 * term_count + 1, self.factors.row_count))
        ramp_degrees = np.subtract(self._columns, breakpoints[0, :, None], out=degrees[:ramp_count])
        ramp_degrees *= 1 / (breakpoints[1] - breakpoints[0])[:, None]
        ramp_degrees.clip(0, 1, out=ramp_degrees)
        if term_count > ramp_count:
            degrees[ramp_count:term_count] = self._fixed_degrees
        np.subtract(1, degrees[:term_count], out=degrees[term_count:-1])
        degrees[-1] = 1
        strengths = multiply_degrees(degrees, self.literal_indices)
        return self.apply_coefficients(coefficients, breakpoints, degrees, strengths)

    def apply_coefficients(
        self, coefficients: Array, breakpoints: Array, degrees: Array, strengths: Array
    ) -> Solution:
        """Return the solution with `coefficients`, given the `degrees` and `strengths` of `breakpoints`."""
        scores = (self._output_indicators * coefficients) @ strengths
        loss_value = self.loss.evaluate(scores)
        steepness = structure.compute_steepness(breakpoints[1] - breakpoints[0], self.reference_widths)
        penalty = self.ridges @ coefficients**2 + self.loss.steepness_penalty * (steepness @ steepness)
        penalty += 2 * self.lassos @ (np.hypot(coefficients, LASSO_SMOOTHING) - LASSO_SMOOTHING)
        objective = loss_value.deviance + float(penalty)
        return Solution(self, coefficients, breakpoints, degrees, strengths, scores, loss_value, objective)

    def gather_breakpoints(self, by_ramp: Mapping[FreeRamp, Sequence[float]]) -> Array:
        """Return the (start, end) pairs `by_ramp` as this network's breakpoints."""
        return np.array([by_ramp[ramp] for ramp in self.ramps]).reshape(-1, 2).T

    @cached_property
    def _ramp_uses(self) -> tuple[Indices, Indices, Array, Indices, Indices]:
        """Index the occurrences of ramps in rules, and group them by (ramp, output).

        Returns each occurrence's coefficient index and other two literals, the signs of the occurrences
        as (group_count, occurrence_count), and each group's ramp and output.
        """
        negated, terms = np.divmod(self.literal_indices, len(self.terms))
        slots, products = np.nonzero((negated < 2) & (terms < len(self.ramps)))
        others = self.literal_indices[
            (slots + np.arange(1, MAX_CONDITIONS)[:, None]) % MAX_CONDITIONS, products
        ]
        keys = terms[slots, products] * self.output_count + self.outputs[products]
        groups = np.unique(keys)
        signs = (keys == groups[:, None]) * (1.0 - 2 * negated[slots, products])
        return products, others, signs, groups // self.output_count, groups % self.output_count

    def build_linear_system(self, solution: Solution) -> tuple[Array, Array]:
        """Return the Fisher matrix and negative gradient of half the objective in the coefficients."""
        matrix, gradient = _accumulate_rows(solution.strengths, self.outputs, solution.loss_value)
        weights = solution.penalty_weights
        return matrix + np.diag(weights), gradient - weights * solution.coefficients

    def _compute_jacobian(self, solution: Solution) -> tuple[Array, Indices]:
        """Return the derivatives of the scores by the parameters in each row, and the output of each."""
        products, others, signs, ramps, outputs = self._ramp_uses
        widths = solution.breakpoints[1] - solution.breakpoints[0]
        degrees = solution.degrees[ramps]
        slopes = signs * solution.coefficients[products] / widths[ramps, None]
        sensitivities = slopes @ multiply_degrees(solution.degrees, others)
        sensitivities *= (degrees > 0) & (degrees < 1)
        by_end = -sensitivities * degrees
        jacobian = np.concatenate([solution.strengths, -sensitivities - by_end, by_end])
        jacobian_outputs = np.concatenate([self.outputs, outputs, outputs])
        return jacobian, jacobian_outputs

    def build_joint_system(self, solution: Solution) -> tuple[Array, Array]:
        """Return the Gauss-Newton matrix and negative gradient of half the objective in all parameters."""
        ramps = self._ramp_uses[3]
        linear_count, ramp_count = len(self.outputs), len(self.ramps)
        widths = solution.breakpoints[1] - solution.breakpoints[0]
        jacobian, jacobian_outputs = self._compute_jacobian(solution)
        matrix, gradient = _accumulate_rows(jacobian, jacobian_outputs, solution.loss_value)
        starts = linear_count + np.arange(ramp_count)
        ends = starts + ramp_count
        if len(ramps) > ramp_count:
            # A ramp that serves several outputs has one Jacobian row for each.
            parameters = np.concatenate([np.arange(linear_count), starts[ramps], ends[ramps]])
            summation = (parameters == np.arange(linear_count + 2 * ramp_count)[:, None]).astype(float)
            matrix, gradient = summation @ matrix @ summation.T, summation @ gradient
        matrix[:linear_count, :linear_count] += np.diag(solution.penalty_weights)
        gradient[:linear_count] -= solution.penalty_weights * solution.coefficients
        steepness = structure.compute_steepness(widths, self.reference_widths)
        penalty_jacobian = np.zeros((ramp_count, len(gradient)))
        derivatives = np.diag((steepness > 0) / widths)
        penalty_jacobian[:, starts], penalty_jacobian[:, ends] = derivatives, -derivatives
        weighted = self.loss.steepness_penalty * penalty_jacobian
        return matrix + weighted.T @ penalty_jacobian, gradient - steepness @ weighted


@dataclass(frozen=True, eq=False)
class Solution:
    """A `network` evaluated on the training rows at given `coefficients` and `breakpoints`."""

    network: Network
    coefficients: Array
    breakpoints: Array
    #: (2 * term_count + 1, row_count): the terms, their complements, and a row of ones.
    degrees: Array
    #: (coefficient_count, row_count)
    strengths: Array
    #: (output_count, row_count)
    scores: Array
    loss_value: LossValue
    #: The deviance plus the elastic-net and steepness penalties.
    objective: float

    @cached_property
    def penalty_weights(self) -> Array:
        """The ridge that has the same gradient at `coefficients` as the elastic net."""
        return self.network.ridges + self.network.lassos / np.hypot(self.coefficients, LASSO_SMOOTHING)

    @cached_property
    def breakpoints_by_ramp(self) -> dict[FreeRamp, Sequence[float]]:
        return dict(zip(self.network.ramps, self.breakpoints.T.tolist(), strict=True))

    @cached_property
    def ramp_costs(self) -> dict[FreeRamp, float]:
        costs = structure.compute_ramp_costs(*self.breakpoints)
        return dict(zip(self.network.ramps, costs.tolist(), strict=True))

    @cached_property
    def cost(self) -> float:
        return structure.compute_structure_cost(self.network.rules, self.ramp_costs, self.network.factors)

    @cached_property
    def removal_savings(self) -> Array:
        """(rule_count,): by how much `cost` falls without each rule."""
        rules, factors = self.network.rules, self.network.factors
        subsets = (rules[:index] + rules[index + 1 :] for index in range(len(rules)))
        return self.cost - np.array(
            [structure.compute_structure_cost(s, self.ramp_costs, factors) for s in subsets]
        )

    @cached_property
    def is_inadmissible(self) -> Mask:
        """(rule_count,): which rules fire in too few rows or in all but too few, or cancel another rule."""
        network, row_count = self.network, self.network.factors.row_count
        rules = slice(network.output_count, None)
        strengths, constants, outputs = (
            self.strengths[rules],
            self.coefficients[rules],
            network.outputs[rules],
        )
        supports = strengths.sum(axis=1)
        inadmissible = np.minimum(supports, row_count - supports) < network.factors.min_support
        large = np.flatnonzero(np.abs(constants) > LARGE_CONSTANT)
        if len(large) < 2:
            return inadmissible
        constants, strengths = constants[large], strengths[large]
        coverages = supports[large] / row_count
        covariances = strengths @ strengths.T / row_count - coverages[:, None] * coverages
        # Contributions cancel about their means or about 0. A rule with one condition is printed for the side
        # with fewer rows, which shifts its mean, and near a tie for either side.
        is_single = network.literal_indices[1, rules][large] == 2 * len(network.terms)
        is_flipped = is_single & (coverages > 0.5 + ORIENTATION_MARGIN * np.array([[np.inf], [1], [-1]]))
        means = (coverages - is_flipped) * np.array([[0], [1], [1]])
        grams = (covariances + means[:, None] * means[:, :, None]) * (constants[:, None] * constants)
        squares = grams.diagonal(axis1=1, axis2=2)
        net_squares = squares[:, None] + squares[:, :, None] + 2 * grams
        cancels = net_squares < MIN_NET_EFFECT**2 * np.minimum(squares[:, None], squares[:, :, None])
        if not cancels.any():
            return inadmissible
        cancels = cancels.any(axis=0)
        cancels &= outputs[large] == outputs[large, None]
        if self.loss_value.probabilities is None:
            cancels &= net_squares[0] < MIN_DIFFERENCE_VARIANCE
        inadmissible[large] |= cancels.any(axis=1)
        return inadmissible

    @property
    def degrees_of_freedom(self) -> float:
        return len(self.coefficients) + structure.DEGREES_OF_FREEDOM_PER_COST * self.cost

    @cached_property
    def estimated_error(self) -> float:
        """The expected error on new rows: the training error, corrected for the degrees of freedom."""
        factors = self.network.factors
        wideness = min(structure.WIDE_ROWS_PER_FACTOR * len(factors.qualitative) / factors.row_count, 1)
        extra = wideness * structure.WIDE_DEGREES_OF_FREEDOM_PER_COST * self.cost
        return self.network.loss.estimate_error(self.scores, self.degrees_of_freedom + extra)

    @cached_property
    def criterion(self) -> float:
        """The information criterion by which solutions are compared. Lower is better."""
        return self.objective + self.cost + self.network.loss.compute_size_correction(self.degrees_of_freedom)


def multiply_degrees(degrees: Array, indices: Indices) -> Array:
    """Return the product of the rows of `degrees` that each column of `indices` lists."""
    product = degrees[indices[0]]
    for slot in indices[1:]:
        product *= degrees[slot]
    return product


def _accumulate_rows(jacobian: Array, outputs: Indices, loss_value: LossValue) -> tuple[Array, Array]:
    """Return the Fisher matrix and negative gradient. `jacobian[i]` differentiates score `outputs[i]`."""
    if loss_value.probabilities is None:
        # Squared error weights all rows equally.
        return (jacobian @ jacobian.T) * loss_value.weights[0, 0], jacobian @ loss_value.residuals[0]
    weighted = jacobian * loss_value.probabilities[outputs]
    matrix = (weighted @ jacobian.T) * (outputs == outputs[:, None]) - weighted @ weighted.T
    return matrix, np.einsum("ij,ij->i", jacobian, loss_value.residuals[outputs])
