"""The laws of criteria, evolutionary operators and optimisers."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fuzzydsl.laws.assertions import call_without_mutation, is_close, require_law
from fuzzydsl.laws.harness import OPERATOR_NAME, call_with_seed, make_registry
from fuzzydsl.loading import parse
from fuzzydsl.plugins.facts import get_facts
lazy from fuzzydsl.learning.tune.tune import tune

OperatorFunction = Callable[..., Any]


def check_criterion(criterion: OperatorFunction, **settings: Any) -> None:
    """Check that `criterion` with `settings` is lowest for exact predictions, and rises with the error."""
    function, rng = partial(criterion, **settings), np.random.default_rng(0)
    actual = rng.uniform(1, 2, 30)
    predicted = actual + np.array([[0], [0.1], [0.3]]) * rng.uniform(-1, 1, 30)
    scores = np.array([call_without_mutation(function, actual, row) for row in predicted], dtype=float)
    require_law("it must give one finite number", scores.shape == (3,) and np.isfinite(scores).all())
    require_law(
        "a larger error must not score lower",
        scores[0] <= scores[1] <= scores[2] and scores[0] < scores[2],
    )
    if get_facts(criterion).batched:
        require_law(
            "a batch must score as its rows do",
            is_close(call_without_mutation(function, actual, predicted), scores).all(),
        )


def check_selection(selection: OperatorFunction, **settings: Any) -> None:
    """Check that `selection` with `settings` returns valid indices, and does not favour higher scores.

    The samples include ties and infinite scores.
    """
    for scores in (np.arange(20.0)[::-1], np.ones(5), np.array([np.inf, 2.0, 1.0]), np.ones(1)):
        indices = np.asarray(call_with_seed(partial(selection, **settings), scores, 2000))
        require_law("it must give `count` integers", indices.shape == (2000,) and indices.dtype.kind in "iu")
        require_law("each must be an index into `scores`", ((indices >= 0) & (indices < len(scores))).all())
        ranks = (scores[:, None] > scores).mean(axis=1)
        require_law("it must not favour higher scores", ranks[indices].mean() <= ranks.mean() + 0.05)


def check_crossover(crossover: OperatorFunction, **settings: Any) -> None:
    """Check that `crossover` with `settings` returns one child per pair, and reproduces equal parents."""
    for gene_count in (1, 2, 9):
        a, b = np.random.default_rng(0).random((2, 12, gene_count))
        children = call_with_seed(partial(crossover, **settings), a, b)
        require_law("it must return (children, genes), like its input", np.shape(children) == a.shape)
        require_law("each gene must be finite", np.isfinite(children).all())
        require_law(
            "equal parents must have an equal child",
            is_close(call_with_seed(partial(crossover, **settings), a, a), a).all(),
        )


def check_mutation(mutation: OperatorFunction, **settings: Any) -> None:
    """Check that `mutation` with `settings` preserves the shape, and changes at least one gene."""
    genes = np.random.default_rng(0).random((200, 9))
    mutated = call_with_seed(partial(mutation, **settings), genes)
    require_law("it must return (children, genes), like its input", np.shape(mutated) == genes.shape)
    require_law("each gene must be finite", np.isfinite(mutated).all())
    require_law("it must change at least one gene", (mutated != genes).any())


def check_optimiser(optimiser: OperatorFunction, **settings: Any) -> None:
    """Check that `optimiser` with `settings` halves the error of two constants, reproducibly."""
    text = "INPUT x [0, 1] TERMS low, high OUTPUT y [0, 1] IF x IS low THEN y = 0.5 IF x IS high THEN y = 0.5"
    system, x = parse(text, registry=make_registry("optimiser", optimiser)), np.linspace(0, 1, 20)
    config = {
        "optimiser": {"name": OPERATOR_NAME, **settings},
        "tune": {"only": "constants", "holdout": 0, "patience": 20},
    }
    first, second = (tune(system, {"x": x, "y": 0.2 + 0.6 * x}, config) for _ in range(2))
    require_law("it must lower the error", first.after["y"].training < first.before["y"].training / 2)
    require_law("it must draw all randomness from `rng`", first.history == second.history)
