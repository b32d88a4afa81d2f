"""Search for the sparse model, first without the hints and then with them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from fuzzydsl_builtin.methods.self_organising.components import GridComponent, HintComponent, HintFeature
from fuzzydsl_builtin.methods.self_organising.evidence import LinearPosterior
from fuzzydsl_builtin.methods.self_organising.search import StepwiseSearch
from fuzzydsl_builtin.methods.self_organising.structure_prior import collect_factors

#: The search uses lookahead on fewer rows than this.
LOOKAHEAD_ROW_THRESHOLD = 200

#: The margin that a model needs over the constant model, so that pure noise seldom yields a factor.
MIN_LOG_POSTERIOR = 1.5


class SparseSearchResult(NamedTuple):
    """A posterior, and the search under whose prior it was selected."""

    posterior: LinearPosterior
    search: StepwiseSearch

    @property
    def log_posterior(self) -> float:
        """The log posterior probability of the structure, relative to the constant model."""
        return self.search.compute_log_posterior(self.posterior)


def find_sparse_model(
    initial: LinearPosterior, search: StepwiseSearch, hint_features: Sequence[HintFeature]
) -> SparseSearchResult:
    """Continue `search` from `initial`, and use `hint_features` if they give a clearly better model."""
    unhinted = _complete_search(initial, search)
    if not hint_features:
        return unhinted
    hinted_search = _make_hinted_search(search, hint_features)
    starts = (
        unhinted.posterior,
        _initialise_from_hints(LinearPosterior.make_empty(initial.sample), hinted_search),
    )
    best = max(
        (_complete_search(start, hinted_search) for start in starts), key=lambda result: result.log_posterior
    )
    used_hinted_factors = collect_factors(best.posterior.components) & hinted_search.prior.hinted_factors
    # On few rows the search overstates the evidence, so wrong hints would often win narrowly.
    min_margin = 1 + 50 / initial.sample.row_count
    return (
        best if used_hinted_factors and best.log_posterior > unhinted.log_posterior + min_margin else unhinted
    )


def _complete_search(start: LinearPosterior, search: StepwiseSearch) -> SparseSearchResult:
    posterior = search.grow_model(start)
    if posterior.sample.row_count < LOOKAHEAD_ROW_THRESHOLD:
        posterior = search.search_with_lookahead(posterior)
    posterior = posterior.reestimate_variances(2)
    return SparseSearchResult(
        posterior
        if search.compute_log_posterior(posterior) > MIN_LOG_POSTERIOR
        else LinearPosterior.make_empty(posterior.sample),
        search,
    )


def _make_hinted_search(search: StepwiseSearch, hint_features: Sequence[HintFeature]) -> StepwiseSearch:
    """Lower the penalty of hinted factors and pairs, and add the hints as candidates, jointly and singly."""
    all_indices = range(len(hint_features))
    components = (
        HintComponent.from_hints(hint_features, indices)
        for indices in dict.fromkeys([tuple(all_indices), *zip(all_indices)])
    )
    prior = replace(
        search.prior,
        hinted_factors=frozenset(factor for hint in hint_features for factor in hint.factors),
        hinted_pairs=frozenset(
            tuple(sorted(hint.factors)) for hint in hint_features if len(hint.factors) == 2
        ),
    )
    return replace(
        search, prior=prior, hint_components=tuple(component for component in components if component)
    )


def _initialise_from_hints(posterior: LinearPosterior, search: StepwiseSearch) -> LinearPosterior:
    """Add linear effects of all hinted factors and pairs, then prune.

    On few rows, none of them may be significant without the others.
    """
    factors = posterior.sample.factors
    for group in [*zip(sorted(search.prior.hinted_factors)), *sorted(search.prior.hinted_pairs)]:
        component = GridComponent.from_axes(*(factors.make_axis(factor, 2) for factor in group))
        if search.prior.is_within_limits([*posterior.components, component]):
            posterior = posterior.with_component(component, variance=0.5)
    return search.prune_components(posterior.reestimate_variances(4))
