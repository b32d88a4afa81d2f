"""Stepwise selection of components by log evidence minus the structure penalty."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fuzzydsl_builtin.methods.self_organising.candidates import propose_candidates
from fuzzydsl_builtin.methods.self_organising.components import HintComponent, ModelComponent
from fuzzydsl_builtin.methods.self_organising.evidence import LinearPosterior
from fuzzydsl_builtin.methods.self_organising.structure_prior import StructurePrior

MAX_SWEEPS = 15

#: The number of consecutive steps with negative gain that are tried for a positive joint gain. Correlated
#: factors always offer another near-duplicate, so a long lookahead finds little there.
LOOKAHEAD_STEPS, CORRELATED_LOOKAHEAD_STEPS = 5, 2

#: The number of candidates whose gains are recomputed together after the model changes.
RESCORE_BATCH_SIZE = 6


@dataclass(frozen=True)
class StepwiseSearch:
    """A forward and backward search under `prior`, which calls `on_sweep` before each sweep.

    `hint_components` are candidates in addition to the grids. `reserved_components` will be printed with the
    result, and so count toward its limits.
    """

    prior: StructurePrior
    on_sweep: Callable[[LinearPosterior], object]
    hint_components: tuple[HintComponent, ...] = ()
    reserved_components: tuple[ModelComponent, ...] = ()

    def compute_log_posterior(self, posterior: LinearPosterior) -> float:
        """Return the log posterior of the structure of `posterior`, which is 0 for the constant model."""
        return posterior.evidence - self.prior.compute_penalty(posterior.components)

    def fit_main_effects(self, posterior: LinearPosterior) -> LinearPosterior:
        """Return a fast initial model that extends `posterior` without interactions."""
        return self.prune_components(self.run_sweep(self.run_sweep(posterior, max_order=1), max_order=1))

    def grow_model(self, posterior: LinearPosterior) -> LinearPosterior:
        """Add and remove components of `posterior` until a sweep gains almost nothing."""
        for _ in range(MAX_SWEEPS):
            extended = self.run_sweep(posterior, max_order=3)
            if extended is posterior:
                break
            extended = self.prune_components(extended.reestimate_variances())
            improvement = self.compute_log_posterior(extended) - self.compute_log_posterior(posterior)
            posterior = extended if improvement > 0 else posterior
            if improvement < 0.5:
                break
        return posterior

    def search_with_lookahead(self, posterior: LinearPosterior) -> LinearPosterior:
        """Extend `posterior` through steps of negative gain, to find factors that only matter jointly."""
        for _ in range(3):
            lookahead = posterior
            for _ in range(
                CORRELATED_LOOKAHEAD_STEPS if posterior.sample.factors.is_correlated else LOOKAHEAD_STEPS
            ):
                lookahead = self.run_sweep(lookahead, max_order=2, min_gain=-5, max_additions=1)
                pruned = self.prune_components(lookahead.reestimate_variances())
                if self.compute_log_posterior(pruned) > self.compute_log_posterior(posterior) + 0.1:
                    posterior = self.grow_model(pruned)
                    break
            else:
                break
        return posterior

    def run_sweep(
        self, posterior: LinearPosterior, max_order: int, min_gain: float = 0.0, max_additions: int = 40
    ) -> LinearPosterior:
        """Score all candidates once, then add the best to `posterior` in turn, rescoring only the top ones.

        Grids have up to `max_order` factors. Up to `max_additions` are added, each with a net gain above
        `min_gain`.
        """
        self.on_sweep(posterior)
        candidates = self._list_candidates(posterior, max_order)
        if not candidates:
            return posterior
        net_gains, variances = posterior.compute_gains(candidates)
        net_gains -= self.prior.compute_added_penalties(posterior.components, candidates)
        is_current = np.ones(len(candidates), bool)
        # Defer candidates far below the best gain, since the next sweep may propose better ones.
        min_gain = max(min_gain, 0.1 * net_gains.max()) if net_gains.max() > 0 else min_gain
        while max_additions and net_gains[best_index := int(net_gains.argmax())] > min_gain:
            if not is_current[best_index]:
                stale_indices = np.flatnonzero(~is_current & (net_gains > min_gain))
                top_indices = stale_indices[np.argsort(-net_gains[stale_indices])[:RESCORE_BATCH_SIZE]]
                top_candidates = [candidates[index] for index in top_indices]
                gains, variances[top_indices] = posterior.compute_gains(top_candidates)
                net_gains[top_indices], is_current[top_indices] = (
                    gains - self.prior.compute_added_penalties(posterior.components, top_candidates),
                    True,
                )
                continue
            net_gains[best_index] = -np.inf
            if self._is_admissible(posterior, candidates[best_index]):
                extended = posterior.with_component(
                    candidates[best_index], variances[best_index]
                ).reestimate_variances()
                if (
                    min_gain < 0
                    or len(candidates[best_index].factors) == 1
                    or _has_lower_loo_error(extended, posterior)
                ):
                    posterior, is_current[:], max_additions = extended, False, max_additions - 1
        return posterior

    def prune_components(self, posterior: LinearPosterior) -> LinearPosterior:
        """Remove the components of `posterior` whose evidence no longer exceeds their penalty."""
        while posterior.components:
            margins = self._compute_margins(posterior)
            weakest_index = int(np.argmin(margins))
            if margins[weakest_index] > 3:
                break
            # A small positive margin may vanish once the other variances are re-estimated.
            reduced = posterior.without_component(weakest_index).reestimate_variances(
                1 if margins[weakest_index] < 0 else 2
            )
            if margins[weakest_index] >= 0 and self.compute_log_posterior(
                reduced
            ) < self.compute_log_posterior(posterior):
                break
            posterior = reduced
        return posterior

    def _list_candidates(self, posterior: LinearPosterior, max_order: int) -> list[ModelComponent]:
        grids = propose_candidates(posterior, max_order, self.prior.hinted_factors)
        return [
            *(component for component in self.hint_components if component not in posterior.components),
            *grids,
        ]

    def _is_admissible(self, posterior: LinearPosterior, candidate: ModelComponent) -> bool:
        if (
            isinstance(candidate, HintComponent)
            and candidate.feature @ (posterior.residuals * posterior.sample.sqrt_weights) <= 0
        ):
            return False
        return self.prior.is_within_limits([*self.reserved_components, *posterior.components, candidate])

    def _compute_margins(self, posterior: LinearPosterior) -> list[float]:
        """Return each component's log evidence minus its penalty."""
        components, penalty = posterior.components, self.prior.compute_penalty(posterior.components)
        margins = []
        for index, (component, loss) in enumerate(
            zip(components, posterior.compute_removal_losses(), strict=True)
        ):
            if isinstance(component, HintComponent) and posterior.get_weights(index)[0] <= 0:
                margins.append(-np.inf)  # A hint is never kept with its sign reversed.
            elif not component.factors or (
                loss > 25 and len(component.factors) == 1 and not self.prior.cell_penalty
            ):
                # Dense components have no penalty, and no main effect's is this large.
                margins.append(np.inf)
            else:
                margins.append(
                    loss - penalty + self.prior.compute_penalty(components[:index] + components[index + 1 :])
                )
        return margins


def _has_lower_loo_error(extended: LinearPosterior, posterior: LinearPosterior) -> bool:
    """Test `extended` by leave-one-out error, since an interaction can gain evidence by fitting outliers."""
    sample = posterior.sample
    error_reductions = sample.weights * (
        (posterior.leave_one_out_predictions - sample.target) ** 2
        - (extended.leave_one_out_predictions - sample.target) ** 2
    )
    return bool(error_reductions.mean() * np.sqrt(sample.row_count) > 0.5 * error_reductions.std())
