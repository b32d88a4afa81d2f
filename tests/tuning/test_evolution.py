"""Worked cases for the selections, the evolution strategy and the stopping rules."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fuzzydsl
from fuzzydsl.plugins.configuration import configure_plugin

SYSTEM = fuzzydsl.parse(
    "INPUT x [0, 1] TERMS low, high OUTPUT y [0, 10] IF x IS low THEN y = 5 IF x IS high THEN y = 5"
)
SCORES = np.array([3.0, 1.0, 4.0, 2.0])
X = np.linspace(0, 1, 50)


def make_strategy(seed=0, **settings):
    """Return a (2 + 3) strategy whose first population has the genes and scores 1 and 4."""
    choice = {"name": "evolution_strategy", "parents": 2, "offspring": 3, **settings}
    strategy = configure_plugin(SYSTEM.registry, "optimiser", choice)(
        SimpleNamespace(start=np.array([1.0])), np.random.default_rng(seed)
    )
    population = strategy.ask()
    assert (population.shape, population[0, 0]) == ((2, 1), 1)
    strategy.tell(np.array([[1.0], [4.0]]), np.array([1.0, 4.0]))
    return strategy


def select_survivors(strategy):
    assert strategy.ask().shape == (3, 1)
    strategy.tell(np.array([[5.0], [2.0], [3.0]]), np.array([5.0, 2.0, 3.0]))
    population, scores = strategy.get_population()
    assert population[:, 0].tolist() == scores.tolist()
    return sorted(scores)


@pytest.mark.parametrize(
    ("choice", "expected"),
    [
        ("random", [1 / 4] * 4),
        ("roulette", [1 / 6, 3 / 6, 0, 2 / 6]),
        # Rank r of n wins a tournament of 2 with probability (2 * (n - r) + 1) / n^2.
        ({"name": "tournament", "size": 2}, [3 / 16, 7 / 16, 1 / 16, 5 / 16]),
        ({"name": "elitist", "share": 0.5}, [0, 1 / 2, 0, 1 / 2]),
    ],
)
def test_selection_frequencies_match_closed_form(choice, expected):
    indices = configure_plugin(SYSTEM.registry, "selection", choice)(SCORES, 40_000, np.random.default_rng(0))
    assert_allclose(np.bincount(indices, minlength=4) / 40_000, expected, atol=0.01)


@pytest.mark.parametrize(("survival", "expected"), [("plus", [1, 2]), ("comma", [2, 3])])
def test_elitist_selection_keeps_best_of_pool(survival, expected):
    assert select_survivors(make_strategy(survival=survival)) == expected


@pytest.mark.parametrize(
    ("selection", "survival", "expected"),
    [
        ("random", "plus", {1, 2, 3, 4, 5}),
        ("random", "comma", {2, 3, 5}),
        ("roulette", "plus", {1, 2, 3, 4}),
        ({"name": "tournament", "size": 200}, "plus", {1}),
    ],
)
def test_selection_determines_possible_survivors(selection, survival, expected):
    strategies = (make_strategy(seed, selection=selection, survival=survival) for seed in range(30))
    assert {score for strategy in strategies for score in select_survivors(strategy)} == expected


@pytest.mark.parametrize(("settings", "expected"), [({}, {1}), ({"mating": "random"}, {1, 4})])
def test_mating_determines_parents_of_offspring(settings, expected):
    assert set(make_strategy(offspring=50, mutation={"probability": 0}, **settings).ask()[:, 0]) == expected


@pytest.mark.parametrize(
    ("optimiser", "patience", "expected"),
    [
        ({"generations": 7}, 0, ("generations", 7)),
        ({"generations": 7}, 3, ("no_improvement", 3)),
        ({"generations": 7}, 7, ("generations", 7)),
        ({"name": "backpropagation", "tolerance": 0.1}, 3, ("converged", 1)),
    ],
)
def test_stopping_rules_on_optimal_start(optimiser, patience, expected):
    config = {"optimiser": optimiser, "tune": {"only": "constants", "holdout": 0, "patience": patience}}
    result = fuzzydsl.tune(SYSTEM, {"x": X, "y": np.full(50, 5.0)}, config)
    assert (result.stopped, len(result.history) - 1) == expected


@pytest.mark.parametrize(
    ("min_z_score", "holdout", "is_tuned"), [(2, 0.4, True), (99, 0.4, False), (2, 0, False)]
)
def test_result_is_kept_only_above_min_z_score(min_z_score, holdout, is_tuned):
    settings = {"only": "constants", "holdout": holdout, "min_z_score": min_z_score}
    result = fuzzydsl.tune(
        SYSTEM, {"x": X, "y": 10 * X}, {"optimiser": {"generations": 20}, "tune": settings}
    )
    assert (result.system.base != SYSTEM.base, result.generation > 0) == (is_tuned, is_tuned)


def test_tuning_report_has_population():
    result = fuzzydsl.tune(SYSTEM, {"x": X, "y": 10 * X}, {"optimiser": {"generations": 3, "parents": 4}})
    [table] = dict(fuzzydsl.report(result).sections)["Population"]
    assert (len(table.rows), table.rows[0][1]) == (4, result.history[-1].training)
