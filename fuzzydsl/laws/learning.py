"""The laws of learning methods, imputers, and GMDH's splits and external criteria."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fuzzydsl.laws.assertions import call_without_mutation, is_close, require_law
from fuzzydsl.laws.harness import OPERATOR_NAME, call_with_seed, make_registry, require_no_error
from fuzzydsl.loading import parse
from fuzzydsl.plugins.configuration import configure_plugin
from fuzzydsl.plugins.facts import get_facts
lazy from fuzzydsl.config import configure
lazy from fuzzydsl.learning.fit.fit import fit
lazy from fuzzydsl.learning.impute.method import ColumnDomain, ImputationData


def check_method(method: Callable[..., Any], **settings: Any) -> None:
    """Check that `method` with `settings` learns a linear trend as valid rules, reproducibly."""
    registry, rng = make_registry("method", method), np.random.default_rng(0)
    a, b = rng.uniform(0, 10, (2, 80))
    table = {"a": a, "b": b, "y": 2 * a + 0.3 * b + rng.normal(0, 0.3, len(a))}
    overrides = {"method": {"name": OPERATOR_NAME, **settings}, "fit": {"folds": 0}, "jobs": 1}
    config = configure(overrides, registry=registry)
    with require_no_error("it must return a valid rule base"):
        first, second = (str(fit(table, "y", config).system) for _ in range(2))
        predicted = parse(first, registry=registry).evaluate({"a": a, "b": b})["y"]
    require_law("it must draw all randomness from `rng`", first == second)
    require_law("its rules must give a finite value in every training row", np.isfinite(predicted), a=a, b=b)
    squared_error = np.mean((predicted - table["y"]) ** 2)
    require_law(
        "its rules must explain half of the variance of a linear trend", squared_error < table["y"].var() / 2
    )


def check_imputer(imputer: Callable[..., Any], **settings: Any) -> None:
    """Check that `imputer` with `settings` estimates every missing value, reproducibly."""
    registry, rng = make_registry("imputer", imputer), np.random.default_rng(0)
    values = rng.uniform(0, 10, (60, 1)) * [1, 2, -1] + rng.normal(0, 0.3, (60, 3))
    values[::7, 0] = values[3::11, 1] = np.nan
    is_missing = np.isnan(values)
    domains = tuple(
        ColumnDomain.from_values(name, column) for name, column in zip("abc", values.T, strict=True)
    )
    factory = configure_plugin(registry, "imputer", {"name": OPERATOR_NAME, **settings})
    config = configure({"jobs": 1}, registry=registry)

    def estimate_missing() -> Any:
        sample, queries = ImputationData(domains, values.copy(), (0, 1)), values.copy()
        estimates = factory(sample, config).estimate(queries)
        require_law(
            "it must not change its arguments",
            all(np.array_equal(array, values, equal_nan=True) for array in (sample.values, queries)),
        )
        require_law(
            "`values` and `spreads` must be (rows, columns), like the input",
            np.shape(estimates.values) == np.shape(estimates.spreads) == values.shape,
        )
        return np.array([estimates.values[is_missing], estimates.spreads[is_missing]])

    first, second = estimate_missing(), estimate_missing()
    require_law("each missing value must get a finite estimate and spread", np.isfinite(first).all())
    require_law("a spread must not be negative", first[1] >= 0, spread=first[1])
    require_law("it must draw all randomness from `config.seed`", np.array_equal(first, second))


def check_split(split: Callable[..., Any], **settings: Any) -> None:
    """Check that `split` with `settings` returns a reproducible boolean mask with rows in both halves."""
    for target in (np.random.default_rng(0).random(41), np.arange(12.0) % 2):
        mask = np.asarray(call_with_seed(partial(split, **settings), target))
        require_law(
            "it must return one boolean for each row", mask.shape == target.shape and mask.dtype == bool
        )
        require_law("each half must have a row", mask.any() and not mask.all())


def check_external_criterion(criterion: Callable[..., Any], **settings: Any) -> None:
    """Check that `criterion` with `settings` is finite, and rises with the errors of both networks."""
    function, rng = partial(criterion, **settings), np.random.default_rng(0)
    actual, is_in_a = rng.uniform(1, 2, 30), np.arange(30) % 2 == 0
    from_a, from_b = actual + np.array([[0], [0.1], [0.3]]) * rng.uniform(-1, 1, (2, 1, 30))
    scores = np.array(
        [
            call_without_mutation(function, actual, *pair, is_in_a)
            for pair in zip(from_a, from_b, strict=True)
        ],
        dtype=float,
    )
    require_law("it must give one finite number", scores.shape == (3,) and np.isfinite(scores).all())
    require_law(
        "larger errors must not score lower", scores[0] <= scores[1] <= scores[2] and scores[0] < scores[2]
    )
    if get_facts(criterion).batched:
        batch_scores = call_without_mutation(function, actual, from_a, from_b, is_in_a)
        require_law("a batch must score as its rows do", is_close(batch_scores, scores).all())
