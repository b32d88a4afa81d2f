"""The initial rules and terms: a grid partition, or one rule per cluster of rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
lazy from scipy.cluster.vq import kmeans, vq

from fuzzydsl.plugin_api import Array, Indices
from fuzzydsl_builtin.methods.shapes import MembershipFamily

#: The minimum spacing of a cluster's terms as a fraction of the range, and its default in standard
#: deviations.
MIN_SPACING, SPACING_PER_STD = 0.3, 4.0


class RuleLayout(NamedTuple):
    """The terms of a network, and the rules that use them."""

    #: (terms, parameters)
    parameters: Array
    #: (terms,): the factor of each term.
    term_factors: Indices
    #: (rules, factors): the index of each rule's term on each factor.
    rule_terms: Indices


def make_grid_layout(family: MembershipFamily, term_counts: Sequence[int]) -> RuleLayout:
    """Return `term_counts` evenly spaced terms of `family` per factor, and a rule for each combination."""
    centres = np.concatenate([[], *(np.linspace(0, 1, term_count) for term_count in term_counts)])
    term_factors = np.repeat(np.arange(len(term_counts)), term_counts)
    cells = (
        np.indices(term_counts).reshape(len(term_counts), -1).T if term_counts else np.zeros((1, 0), np.intp)
    )
    term_offsets = np.searchsorted(term_factors, np.arange(len(term_counts)))
    return RuleLayout(
        family.initialise_terms(centres, 1 / (np.array(term_counts)[term_factors] - 1)),
        term_factors,
        cells + term_offsets,
    )


def make_cluster_layout(
    family: MembershipFamily, x: Array, y: Array, cluster_count: int, rng: np.random.Generator
) -> RuleLayout:
    """Return a rule with its own terms of `family` for each of up to `cluster_count` k-means clusters.

    The clusters are computed on (factors, rows) `x` and the target `y`, and initialised from `rng`.
    """
    points = np.column_stack([x.T / np.maximum(x.std(axis=1), 1e-9), y * np.sqrt(len(x) / 2)])
    distinct_points = np.unique(points, axis=0)
    initial_centres = rng.choice(distinct_points, min(cluster_count, len(distinct_points)), replace=False)
    assignments = vq(points, kmeans(points, initial_centres, thresh=1e-3)[0])[0]
    members = [x[:, assignments == cluster] for cluster in np.unique(assignments)]
    centres = np.concatenate([rows.mean(axis=1) for rows in members])
    spacings = np.concatenate(
        [np.maximum(SPACING_PER_STD * rows.std(axis=1), MIN_SPACING) for rows in members]
    )
    # With bounded support, each rule must span the domain to avoid uncovered regions.
    if family.operator.facts.support:
        spacings = np.maximum(spacings, 1.1 * np.maximum(centres, 1 - centres))
    term_indices = np.arange(len(centres))
    return RuleLayout(
        family.initialise_terms(centres, spacings), term_indices % len(x), term_indices.reshape(-1, len(x))
    )
