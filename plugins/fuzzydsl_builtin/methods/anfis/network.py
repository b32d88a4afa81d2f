"""Training by variable projection (Golub and Pereyra, with Kaufman's Jacobian).

For fixed terms the optimal consequents are a ridge regression, so the error is a function of the terms alone,
which Levenberg-Marquardt minimises. Each rule's consequent is shrunk toward a shared linear model. Each term
is shrunk toward its initial value, more strongly on noisy data. Both penalties are negligible on large,
noise-free data.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fuzzydsl.plugin_api import Array, fit_ridge
from fuzzydsl_builtin.methods.anfis.layout import RuleLayout
from fuzzydsl_builtin.methods.shapes import MIN_LOG_DEGREE, MembershipFamily

#: The shared features are multiplied by this, so that the ridge penalty shrinks them far less.
SHARED_SCALE = 5.0
COEFFICIENT_SCALE = 2.0
#: At this fraction of noise in the target's variance, terms have their default prior. Less noise widens it.
REFERENCE_NOISE_FRACTION = 0.1
STEPS_PER_PENALTY = 4
#: Training stops when `STEPS_PER_PENALTY` steps lower the objective by less than this fraction.
MIN_RELATIVE_IMPROVEMENT = 0.003
COVERAGE_POINTS = np.linspace(0, 1, 65)[None]


class ForwardPass(NamedTuple):
    """The (terms, rows) log degrees, normalised (rules, rows) strengths and (features, rows) design."""

    parameters: Array
    log_degrees: Array
    strengths: Array
    design: Array


class ConsequentSolution(NamedTuple):
    """The optimal consequent `weights` for one forward pass, and the penalised `objective`."""

    forward_pass: ForwardPass
    gram: Array
    weights: Array
    residuals: Array
    objective: float


class AnfisNetwork:
    """The rules of `layout` on training data.

    `x` is (factors, rows) scaled from 0 to 1, `indicators` is (indicators, rows), and `y` is standardised.
    """

    def __init__(
        self, family: MembershipFamily, layout: RuleLayout, x: Array, indicators: Array, y: Array
    ) -> None:
        self.family, self.layout, self.y = family, layout, y
        self._x = x[layout.term_factors]
        self.centre = x.mean(axis=1)
        # Scaling by the standard deviation would leave a long-tailed factor's coefficient under-penalised.
        self._linear_features = np.vstack([np.ones(len(y)), COEFFICIENT_SCALE * (x - self.centre[:, None])])
        self._shared_features = SHARED_SCALE * np.vstack([self._linear_features, indicators])
        self._incidence = np.zeros((len(layout.rule_terms), len(layout.parameters)))
        np.put_along_axis(self._incidence, layout.rule_terms, 1, axis=1)

    def run_forward_pass(self, parameters: Array) -> ForwardPass:
        """Evaluate the network with the (terms, parameters) array `parameters`."""
        log_degrees = self.family.compute_log_degrees(self._x, parameters)
        log_strengths = self._incidence @ log_degrees
        strengths = np.exp(np.maximum(log_strengths - log_strengths.max(axis=0), MIN_LOG_DEGREE / 10))
        strengths /= strengths.sum(axis=0)
        design = np.empty(
            (len(self._shared_features) + len(strengths) * len(self._linear_features), len(self.y))
        )
        design[: len(self._shared_features)] = self._shared_features
        np.multiply(
            strengths[:, None],
            self._linear_features,
            out=design[len(self._shared_features) :].reshape(len(strengths), -1, len(self.y)),
        )
        return ForwardPass(parameters, log_degrees, strengths, design)

    def fit_consequents(self, forward_pass: ForwardPass) -> tuple[Array, float, float]:
        """Return the ridge weights, penalty and leave-one-out error for `forward_pass`."""
        return fit_ridge(forward_pass.design.T, self.y)

    def unpack_consequents(self, weights: Array) -> tuple[Array, Array]:
        """Convert `weights` to each rule's value at `centre` and coefficients, and the indicator offsets."""
        shared_weights, rule_weights = np.split(weights, [len(self._shared_features)])
        shared_coefficients, offsets = np.split(SHARED_SCALE * shared_weights, [len(self._linear_features)])
        return (shared_coefficients + rule_weights.reshape(-1, len(shared_coefficients))) * [
            1,
            *[COEFFICIENT_SCALE] * len(self.centre),
        ], offsets

    def train(self, max_steps: int) -> Iterator[ConsequentSolution]:
        """Yield the solution after each of up to `max_steps` Levenberg-Marquardt steps."""
        forward_pass, damping = self.run_forward_pass(self.layout.parameters), 1e-2
        for first_step in range(0, max_steps if len(forward_pass.strengths) > 1 else 0, STEPS_PER_PENALTY):
            _, penalty, noise_variance = self.fit_consequents(forward_pass)
            prior_stds = self.family.prior_stds * (REFERENCE_NOISE_FRACTION / max(noise_variance, 1e-12)) ** (
                1 / 3
            )
            l2_penalties = np.broadcast_to(
                max(noise_variance, 1e-12) / prior_stds**2, forward_pass.parameters.shape
            ).ravel()
            initial_state = state = self._solve_ridge(forward_pass, penalty, l2_penalties)
            for _ in range(min(STEPS_PER_PENALTY, max_steps - first_step)):
                next_state, damping = self._take_damped_step(state, penalty, l2_penalties, damping)
                if next_state is None:
                    return
                yield (state := next_state)
            if state.objective > (1 - MIN_RELATIVE_IMPROVEMENT) * initial_state.objective:
                return
            forward_pass = state.forward_pass

    def compute_jacobian(self, forward_pass: ForwardPass, weights: Array) -> Array:
        """Return the (parameters, rows) Jacobian of the predictions at `forward_pass` and `weights`."""
        # The shared linear model is the same in every rule, so it cancels.
        rule_outputs = (
            weights[len(self._shared_features) :].reshape(-1, len(self._linear_features))
            @ self._linear_features
        )
        weighted_deviations = forward_pass.strengths * (
            rule_outputs - (forward_pass.strengths * rule_outputs).sum(axis=0)
        )
        log_jacobian = self.family.compute_log_jacobian(
            self._x, forward_pass.parameters, forward_pass.log_degrees
        )
        jacobian: Array = (log_jacobian * (self._incidence.T @ weighted_deviations)[:, None]).reshape(
            -1, len(self.y)
        )
        return jacobian

    def _solve_ridge(
        self, forward_pass: ForwardPass, penalty: float, l2_penalties: Array
    ) -> ConsequentSolution:
        gram = forward_pass.design @ forward_pass.design.T
        gram.flat[:: len(gram) + 1] += penalty
        weights = np.asarray(np.linalg.solve(gram, forward_pass.design @ self.y), float)
        residuals, displacement = (
            self.y - weights @ forward_pass.design,
            (forward_pass.parameters - self.layout.parameters).ravel(),
        )
        objective = residuals @ residuals + penalty * weights @ weights + l2_penalties @ displacement**2
        return ConsequentSolution(forward_pass, gram, weights, residuals, float(objective))

    def _take_damped_step(
        self, state: ConsequentSolution, penalty: float, l2_penalties: Array, damping: float
    ) -> tuple[ConsequentSolution | None, float]:
        """Return an improved solution, or None if no damping gives one, and the next damping."""
        parameters, jacobian = (
            state.forward_pass.parameters,
            self.compute_jacobian(state.forward_pass, state.weights),
        )
        # Project out the directions that a change of the consequents can absorb.
        cross_products = state.forward_pass.design @ jacobian.T
        hessian = (
            jacobian @ jacobian.T
            - cross_products.T @ np.linalg.solve(state.gram, cross_products)
            + np.diag(l2_penalties)
        )
        negative_gradient = (
            jacobian @ state.residuals - l2_penalties * (parameters - self.layout.parameters).ravel()
        )
        metric = np.diag(l2_penalties / l2_penalties.mean()) * np.trace(hessian) / len(l2_penalties)
        for _ in range(8):
            step = (
                np.linalg.lstsq(hessian + damping * metric, negative_gradient)[0]
                if metric.any()
                else 0 * negative_gradient
            )
            candidate = self.family.sort_positions(parameters + step.reshape(parameters.shape))
            if (
                self._has_full_coverage(candidate)
                and (
                    solution := self._solve_ridge(self.run_forward_pass(candidate), penalty, l2_penalties)
                ).objective
                < state.objective
            ):
                return solution, damping / 4
            damping *= 5
        return None, damping

    def _has_full_coverage(self, parameters: Array) -> bool:
        """Return whether `parameters` leave no uncovered region."""
        if not self.family.operator.facts.support:
            return True
        is_covered = self.family.compute_log_degrees(COVERAGE_POINTS, parameters) > np.log(0.02)
        # Clusters share no terms.
        if self._incidence.sum(axis=0).max() == 1 and self.layout.rule_terms.shape[1] > 1:
            return bool(is_covered.all(axis=1)[self.layout.rule_terms].all(axis=1).any())
        return all(
            is_covered[self.layout.term_factors == factor].any(axis=0).all()
            for factor in range(len(self.centre))
        )
