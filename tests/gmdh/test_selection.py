"""The selection and stopping rules, on tabulated criteria."""

import numpy as np
import pytest

from fuzzydsl_builtin.methods.gmdh.selection import SubsetSearch

SINGLE_FACTOR_CRITERIA = {"a": 0.5, "b": 0.7, "c": 0.9, "d": 0.8}


def run_search(criteria, freedom=2, max_subsets=100, factor_count=4, **options):
    """Run the search. A subset's key in `criteria` has a letter per factor, and the default score is 9."""

    def score_subsets(subsets):
        return np.array([criteria.get(key, 9.0) for key in format_subsets(subsets)])

    return SubsetSearch(factor_count, freedom, max_subsets, **options).run(score_subsets)


def format_subsets(subsets):
    return ["".join("abcdefgh"[factor] for factor in subset) for subset in subsets]


def test_first_level_keeps_freedom_subsets():
    first = run_search(SINGLE_FACTOR_CRITERIA, freedom=3).levels[0]
    assert (first.evaluated_count, format_subsets(first.kept_subsets)) == (4, ["a", "b", "d"])
    assert first.mean_criterion == pytest.approx((0.5 + 0.7 + 0.8) / 3)


def test_later_levels_keep_subsets_below_previous_worst_criterion():
    # The threshold is b's 0.7. `cd` is below it though neither c nor d was kept, and `ad` equals it.
    second = run_search(SINGLE_FACTOR_CRITERIA | {"ab": 0.3, "ac": 0.69, "ad": 0.7, "cd": 0.2}).levels[1]
    assert (second.evaluated_count, format_subsets(second.kept_subsets)) == (6, ["cd", "ab", "ac"])


def test_search_stops_when_no_subset_is_kept():
    result = run_search(SINGLE_FACTOR_CRITERIA | {"ab": 0.3, "ac": 0.4, "abc": 0.4})
    assert (result.stop_reason, result.best_level.subset_size, len(result.levels)) == ("none_kept", 2, 3)


@pytest.mark.parametrize("pair", [0.5, 0.625])
def test_search_stops_when_mean_criterion_does_not_decrease(pair):
    result = run_search({"a": 0.25, "b": 0.75, "ab": pair, "abc": 0.0})
    assert (result.stop_reason, format_subsets(result.best_level.kept_subsets)) == ("no_better", ["a", "b"])


def test_stopping_rule_uses_mean_instead_of_minimum():
    near_threshold = dict.fromkeys(["ac", "ad", "bc", "bd"], 0.69)
    # (0.3 + 4 * 0.69) / 5 > 0.6
    assert run_search(SINGLE_FACTOR_CRITERIA | near_threshold | {"ab": 0.3}).best_level.subset_size == 1


@pytest.mark.parametrize(
    ("stopping", "min_improvement", "expected_size", "expected_reason"),
    [("mean", 0, 4, "all_factors"), ("best", 0.01, 2, "no_better"), ("best", 0, 3, "no_better")],
)
def test_best_criterion_stops_where_mean_keeps_falling(
    stopping, min_improvement, expected_size, expected_reason
):
    # Only a and b matter. The best criteria are 0.5, 0.2, 0.199 (0.5% lower) and 0.2, whereas the means of
    # the kept subsets are 0.6, 0.4, 0.3 and 0.2.
    pairs, triples = {"ab": 0.2, "ac": 0.5, "ad": 0.5}, {"abc": 0.199, "abd": 0.211, "acd": 0.49}
    result = run_search(
        SINGLE_FACTOR_CRITERIA | pairs | triples | {"abcd": 0.2},
        stopping=stopping,
        min_improvement=min_improvement,
    )
    assert (result.best_level.subset_size, result.stop_reason) == (expected_size, expected_reason)


def test_search_stops_at_factor_count_or_max_factors():
    decreasing = SINGLE_FACTOR_CRITERIA | {"ab": 0.4, "abc": 0.3, "abcd": 0.2}
    assert (run_search(decreasing).stop_reason, run_search(decreasing).best_level.subset_size) == (
        "all_factors",
        4,
    )
    limited = run_search(decreasing, max_factors=2)
    assert (limited.stop_reason, len(limited.levels)) == ("max_factors", 2)


def test_limit_kept_applies_freedom_to_every_level():
    result = run_search(SINGLE_FACTOR_CRITERIA | {"ab": 0.3, "ac": 0.69, "cd": 0.2}, limit_kept=True)
    assert format_subsets(result.levels[1].kept_subsets) == ["cd", "ab"]


def test_only_kept_subsets_are_extended_above_max_subsets():
    first, second, *_ = run_search(SINGLE_FACTOR_CRITERIA | {"ab": 0.3, "cd": 0.2}, max_subsets=3).levels
    assert (first.evaluated_count, first.is_exhaustive) == (4, True)
    assert (second.evaluated_count, second.is_exhaustive, format_subsets(second.kept_subsets)) == (
        5,
        False,
        ["ab"],
    )


def test_max_subsets_limits_extension_count():
    pairs = {"ab": 0.1, "cd": 0.2, "ef": 0.3, "gh": 0.4, "ac": 0.45}
    third = run_search(SINGLE_FACTOR_CRITERIA | pairs, freedom=1, max_subsets=28, factor_count=8).levels[2]
    assert third.evaluated_count == 24  # Six for each of the best four; a fifth could exceed 28.
