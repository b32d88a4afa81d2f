"""Shapley values as a linear function of the values of subsets."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from fuzzydsl.arrays import Array, Mask

#: The approximate number of subsets that are evaluated. The values are exact if that covers all subsets.
MAX_SUBSETS = 512


class ShapleyDesign(NamedTuple):
    """The `subsets` to evaluate, of which the first is empty, and their `weights`.

    Both are (subset_count, player_count). `subset_values @ weights` are the Shapley values, which sum to the
    value of all players minus that of none.
    """

    subsets: Mask
    weights: Array


def make_shapley_design(player_count: int, rng: np.random.Generator) -> ShapleyDesign:
    """Return the design for `player_count` players.

    Beyond `MAX_SUBSETS` it averages over permutations from `rng` and their reverses.
    """
    if 2**player_count <= MAX_SUBSETS:
        subsets = np.array(list(itertools.product([False, True], repeat=player_count)), bool)
        # A subset of size s follows one of its members with weight w[s - 1], and precedes others with w[s].
        weights = np.array(
            [1 / (player_count * math.comb(player_count - 1, s)) for s in range(player_count)] + [0]
        )
        sizes = subsets.sum(axis=1, keepdims=True)
        return ShapleyDesign(subsets, np.where(subsets, weights[sizes - 1], -weights[sizes]))
    pair_count = max(1, MAX_SUBSETS // (2 * player_count))
    ranks = rng.permuted(np.tile(np.arange(player_count), (pair_count, 1)), axis=1)
    ranks = np.vstack([ranks, player_count - 1 - ranks])[:, None, :]
    sizes = np.arange(player_count + 1)[:, None]
    # A player's increment is the value of the prefix that ends with it, minus that of the preceding prefix.
    weights = ((ranks + 1 == sizes).astype(float) - (ranks == sizes)) / len(ranks)
    return ShapleyDesign((ranks < sizes).reshape(-1, player_count), weights.reshape(-1, player_count))
