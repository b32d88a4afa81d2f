"""The forward step: score every product of a parent and one more condition by the score test."""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from fuzzydsl.plugin_api import Array, Indices
from fuzzydsl_builtin.methods.compact import structure
from fuzzydsl_builtin.methods.compact.dictionary import FixedTermDictionary, RampDictionary
from fuzzydsl_builtin.methods.compact.factors import TrainingFactors
from fuzzydsl_builtin.methods.compact.losses import Loss
from fuzzydsl_builtin.methods.compact.model import HintAntecedent, IsMissing
from fuzzydsl_builtin.methods.compact.network import Solution, multiply_degrees
from fuzzydsl_builtin.methods.compact.structure import FreeRamp, Literal, SearchRule, SearchTerm

#: Candidates are scored on a random sample of at most this many rows.
MAX_SCAN_ROWS = 10_000
#: With more numeric factors than this, new interactions are tried only for those with the best main effects.
MAX_SCAN_FACTORS = 24

type Parent = tuple[Literal, ...]


class Candidate(NamedTuple):
    """A `rule` to add, its estimated `gain` in the criterion, and the breakpoints of its new ramp, if any."""

    gain: float
    rule: SearchRule
    new_ramps: dict[FreeRamp, Sequence[float]]


class _ScoreTest:
    """The score statistics for adding a parent times a term to one `output` of `solution`, in `rows`.

    With `savings`, the cost that removing each rule saves, a candidate must replace one of the rules.
    """

    def __init__(
        self, solution: Solution, output: int, parents: Array, rows: Indices | slice, savings: Array | None
    ) -> None:
        network, loss_value = solution.network, solution.loss_value
        weights, residuals = loss_value.weights[output, rows], loss_value.residuals[output, rows]
        if loss_value.probabilities is not None:
            weights = weights * (1 - weights)
        in_output = network.outputs == output
        basis, ridges = solution.strengths[in_output][:, rows], network.ridges[in_output]
        gradient = basis @ residuals - (solution.penalty_weights * solution.coefficients)[in_output]
        weighted_basis = basis * weights
        whitening = np.linalg.inv(np.linalg.cholesky(weighted_basis @ basis.T + np.diag(ridges)))
        projection = whitening @ weighted_basis
        residuals = residuals - (whitening @ gradient) @ projection
        multipliers = np.vstack([np.ones_like(residuals), residuals, projection], dtype=np.float32)
        self._shape = len(multipliers), len(parents)
        parents = parents.astype(np.float32)
        #: Inner products with these give a candidate's support, its score, and its projection on the basis.
        self.vectors = (multipliers[:, None, :] * parents).reshape(-1, len(residuals))
        self.squared_parents = parents**2 * weights.astype(np.float32)
        self._totals = self.vectors.sum(axis=1).reshape(*self._shape, 1)
        self._ridge, self._min_support = network.loss.ridge, network.factors.min_support
        self._lasso = network.loss.lasso
        self._savings = None if savings is None else savings[in_output[network.output_count :]]
        #: The columns of the whitening matrix that belong to rules; the first belongs to the base.
        self._whitening = whitening[:, 1:].astype(np.float32)
        self._constants = solution.coefficients[in_output][1:].astype(np.float32)

    def compute_gains(
        self, products: Array, first_moments: Array, second_moments: Array
    ) -> tuple[Array, Array]:
        """Return the decreases in deviance and the new constants, as (2, parent_count, term_count).

        The first axis has the plain terms, then the negated ones. `products` are the terms' inner products
        with `vectors`. `first_moments` and `second_moments` are those of the terms and of their squares
        with `squared_parents`. A candidate with too little support has a gain of minus infinity.
        """
        plain = products.reshape(*self._shape, products.shape[1])
        sums = np.stack([plain, self._totals - plain], axis=1)
        complement_moments = self.squared_parents.sum(axis=1)[:, None] - 2 * first_moments + second_moments
        norms = np.abs([second_moments, complement_moments])
        supports, scores, projections = sums[0], sums[1], sums[2:]
        variances = np.maximum(norms - np.einsum("k...,k...->...", projections, projections), 0)
        # The relative term absorbs single-precision error where a candidate is collinear with the basis.
        variances += 1e-4 * norms + self._ridge
        scores = scores - scores.clip(-self._lasso, self._lasso)
        constants = scores / variances
        gains = scores * constants
        if self._savings is not None:
            gains -= self._compute_removal_losses(self._savings, projections, constants, variances)
        # A condition that excludes only a few of its parent's rows would fit those rows alone.
        gains[:, supports.min(axis=0) < self._min_support * 1.0001] = -np.inf
        return gains, constants

    def _compute_removal_losses(
        self, savings: Array, projections: Array, constants: Array, variances: Array
    ) -> Array:
        """Return the least Wald statistic less saving among the rules, once each candidate is added."""
        loadings = self._whitening.T @ projections.reshape(len(projections), -1)
        statistics = (self._constants[:, None] - loadings * constants.ravel()) ** 2
        statistics /= (self._whitening**2).sum(axis=0)[:, None] + loadings**2 / variances.ravel()
        statistics -= savings[:, None]
        return statistics.min(axis=0, initial=np.inf).reshape(constants.shape)


class CandidateScanner:
    """Finds the best rules to add to solutions on `factors` under `loss`, within `max_factors`.

    `rng` samples a long table.
    """

    def __init__(
        self, factors: TrainingFactors, loss: Loss, rng: np.random.Generator, max_factors: int | None = None
    ) -> None:
        self._factors = factors
        self._max_factors = max_factors or len(factors.qualitative)
        self._rows: Indices | slice = slice(None)
        if factors.row_count > MAX_SCAN_ROWS:
            self._rows = np.sort(rng.choice(factors.row_count, MAX_SCAN_ROWS, replace=False))
        self._ramps = RampDictionary(factors, self._rows, loss.steepness_penalty)
        self._fixed_terms = FixedTermDictionary(factors)

    def find_candidates(self, solution: Solution, count: int, *, replacing: bool = False) -> list[Candidate]:
        """Return up to `count` rules to add to `solution`, the best first.

        If `replacing`, a gain is net of removing the rule that the candidate makes least useful.
        """
        network = solution.network
        parents = _list_parents(network.rules)
        strengths = multiply_degrees(solution.degrees[:, self._rows], network.index_literals(parents))
        factor_costs = np.full(len(self._factors.qualitative), structure.compute_factor_cost(self._factors))
        factor_costs[list(structure.collect_factors(network.terms) | self._factors.hinted_factors)] = 0
        if len(used_factors := self._collect_used_factors(network.terms)) >= self._max_factors:
            factor_costs[np.isin(np.arange(len(factor_costs)), list(used_factors), invert=True)] = np.inf
        parent_costs = structure.RULE_COST + structure.CONDITION_COST * np.array([*map(len, parents)])
        costs = parent_costs[:, None] + self._compute_conflicts(parents)
        candidates = []
        for output in network.loss.outputs:
            test = _ScoreTest(
                solution, output, strengths, self._rows, solution.removal_savings if replacing else None
            )
            candidates += self._scan_terms(solution, output, test, parents, costs, factor_costs)
            candidates += self._scan_new_ramps(solution, output, test, parents, costs, factor_costs, count)
        return sorted(candidates, key=lambda candidate: -candidate.gain)[:count]

    def _collect_used_factors(self, terms: Sequence[SearchTerm]) -> set[int]:
        """Return the factors that `terms` read, including those inside hints."""
        hints = (self._factors.hints[term.index] for term in terms if isinstance(term, HintAntecedent))
        return structure.collect_factors(terms).union(*(hint.factors for hint in hints))

    def _compute_conflicts(self, parents: Sequence[Parent]) -> Array:
        """Return (2, parent_count, factor_count): infinity where a plain or negated term cannot be added.

        A rule reads a factor twice only as a rising and a falling ramp, which together form a peak.
        """
        conflicts = np.zeros((2, len(parents), len(self._factors.qualitative)))
        for index, parent in enumerate(parents):
            for term, negated in parent:
                if isinstance(term, FreeRamp):
                    conflicts[int(negated), index, term.factor] = np.inf
                elif not isinstance(term, HintAntecedent) and not (negated and isinstance(term, IsMissing)):
                    conflicts[:, index, term.factor] = np.inf
        return conflicts

    def _scan_terms(
        self,
        solution: Solution,
        output: int,
        test: _ScoreTest,
        parents: Sequence[Parent],
        costs: Array,
        factor_costs: Array,
    ) -> list[Candidate]:
        """Return the best candidate that adds a term of `solution` or a fixed term, if there is one."""
        network, loss_value, inputs = solution.network, solution.loss_value, self._factors.inputs
        label_sets = self._fixed_terms.propose_label_sets(
            loss_value.residuals[output], loss_value.weights[output]
        )
        new_terms = [
            t for t in dict.fromkeys([*self._fixed_terms.terms, *label_sets]) if t not in network.terms
        ]
        terms: list[SearchTerm] = [*network.terms, *new_terms]
        if not terms:
            return []
        degrees = np.vstack(
            [solution.degrees[: len(network.terms), self._rows]]
            + [term.compute_degrees(inputs)[self._rows] for term in new_terms],
            dtype=np.float32,
        ).T
        deviances, constants = test.compute_gains(
            test.vectors @ degrees, test.squared_parents @ degrees, test.squared_parents @ degrees**2
        )
        term_factors = [0 if isinstance(term, HintAntecedent) else term.factor for term in terms]
        term_costs = [0.0] * len(network.terms) + [*map(structure.compute_fixed_term_cost, new_terms)]
        gains = deviances - costs[:, :, term_factors] - factor_costs[term_factors] - term_costs
        for index, term in enumerate(terms):
            if isinstance(term, HintAntecedent):
                hint = self._factors.hints[term.index]
                gains[:, :, index] = -np.inf
                is_allowed = len(self._collect_used_factors([*network.terms, term])) <= self._max_factors
                if is_allowed and hint.output == output and hint.sign * constants[0, 0, index] > 0:
                    gains[0, 0, index] = deviances[0, 0, index] - structure.RULE_COST
        for index, parent in enumerate(parents):
            gains[:, index, [network.terms.index(term) for term, _ in parent]] = -np.inf
        # Every order of an existing rule's conditions is excluded, since the ridge rewards a duplicate.
        parent_indices = {frozenset(parent): index for index, parent in enumerate(parents)}
        for literals in (rule.literals for rule in network.rules if rule.output == output):
            for term, is_negated in literals:
                index = parent_indices[frozenset(literals) - {(term, is_negated)}]
                # Beside the base, a single condition and its negation are the same rule.
                polarities = slice(None) if len(literals) == 1 else int(is_negated)
                gains[polarities, index, terms.index(term)] = -np.inf
        negated, parent_index, index = map(int, np.unravel_index(gains.argmax(), gains.shape))
        rule = SearchRule((*parents[parent_index], (terms[index], bool(negated))), output)
        return [Candidate(float(gains.max()), rule, {})] if gains.max() > -np.inf else []

    def _scan_new_ramps(
        self,
        solution: Solution,
        output: int,
        test: _ScoreTest,
        parents: Sequence[Parent],
        costs: Array,
        factor_costs: Array,
        count: int,
    ) -> list[Candidate]:
        """Return the best candidate that adds a new ramp, for each of the best `count` factors."""
        ramps = self._ramps
        if not len(ramps.factor_indices):
            return []
        factor_costs = factor_costs.copy()
        term_counts = Counter(ramp.factor for ramp in solution.network.ramps)
        factor_costs[[f for f, n in term_counts.items() if n >= structure.MAX_TERMS_PER_FACTOR]] = np.inf
        subset = self._screen_factors(solution, output, factor_costs[ramps.factor_indices] == 0)
        factors = ramps.factor_indices[subset]
        gains = self._test_ramps(test, subset) - (costs + factor_costs)[:, :, factors, None]
        key = 1 + max((ramp.key for ramp in solution.network.ramps), default=0)
        candidates = []
        for index in np.argsort(-gains.max(axis=(0, 1, 3)), kind="stable")[:count]:
            factor_gains = gains[:, :, index]
            if (gain := float(factor_gains.max())) > -np.inf:
                negated, parent_index, pair = map(
                    int, np.unravel_index(factor_gains.argmax(), factor_gains.shape)
                )
                ramp = FreeRamp(int(factors[index]), key)
                rule = SearchRule((*parents[parent_index], (ramp, bool(negated))), output)
                breakpoints = ramps.starts[subset][index, pair], ramps.ends[subset][index, pair]
                candidates.append(Candidate(gain, rule, {ramp: breakpoints}))
        return candidates

    def _screen_factors(self, solution: Solution, output: int, is_used: Array) -> Indices | slice:
        """Return the numeric factors to scan: those that `is_used`, and those with the best main effects."""
        if len(is_used) <= MAX_SCAN_FACTORS:
            return slice(None)
        root = solution.degrees[-1:, self._rows]
        gains = self._test_ramps(_ScoreTest(solution, output, root, self._rows, None), slice(None))
        ranking = np.argsort(-np.where(is_used, np.inf, gains.max(axis=(0, 1, 3))), kind="stable")
        return ranking[: MAX_SCAN_FACTORS + is_used.sum()]

    def _test_ramps(self, test: _ScoreTest, subset: Indices | slice) -> Array:
        """Return statistics less ramp costs, shaped (2, parent_count, factor_count, pair_count)."""
        ramps = self._ramps
        gains, _ = test.compute_gains(
            ramps.multiply_ramps(test.vectors, subset),
            ramps.multiply_ramps(test.squared_parents, subset),
            ramps.multiply_squared_ramps(test.squared_parents, subset),
        )
        costs = ramps.costs[subset]
        return gains.reshape(2, -1, *costs.shape) - costs.astype(np.float32)


def _list_parents(rules: Sequence[SearchRule]) -> list[Parent]:
    """Return the empty product, then each part of `rules` that has room for another condition."""
    parents: dict[frozenset[Literal], Parent] = {frozenset(): ()}
    for rule in rules:
        if not isinstance(rule.literals[0][0], HintAntecedent):
            for size in range(1, structure.MAX_CONDITIONS):
                for literals in combinations(rule.literals, size):
                    parents.setdefault(frozenset(literals), literals)
    return list(parents.values())
