"""The built-in splits and external criteria."""

import numpy as np
import pytest

from fuzzydsl.plugins.configuration import configure_plugin
from fuzzydsl.plugins.registry import get_default_registry


def get_builtin(kind, choice):
    return configure_plugin(get_default_registry(), kind, choice)


@pytest.mark.parametrize(
    ("choice", "expected"),
    [
        ("bias", (1 + 1 + 4 + 9) / 20),
        ("regularity", (1 + 1 + 4 + 4) / 20),
        ("combined", 0.2 * 0.75 + 0.8 * 0.5),
        ({"name": "combined", "bias_weight": 0.5}, 0.625),
    ],
)
def test_external_criteria_match_closed_form(choice, expected):
    actual, in_a = np.array([0.0, 2, 4, 6]), np.array([True, True, False, False])  # Σ(y - ȳ)² = 20
    from_a, from_b = np.array([0.0, 2, 2, 4]), np.array([1.0, 3, 4, 7])
    criterion = get_builtin("external_criterion", choice)
    assert criterion(actual, from_a, from_b, in_a) == pytest.approx(expected)
    batch = criterion(actual, np.array([from_a, actual]), np.array([from_b, actual]), in_a)
    assert batch == pytest.approx([expected, 0])


@pytest.mark.parametrize("name", get_default_registry()["split"])
@pytest.mark.parametrize("row_count", [4, 7])
def test_split_sizes_differ_by_at_most_one(name, row_count):
    rng = np.random.default_rng(0)
    assert get_builtin("split", name)(rng.random(row_count), rng).sum() == (row_count + 1) // 2


@pytest.mark.parametrize(("name", "expected"), [("alternating", [10, 30, 50]), ("time_order", [20, 40, 50])])
def test_split_assigns_expected_rows_to_half_a(name, expected):
    target = np.array([40.0, 20, 50, 10, 60, 30])
    assert sorted(target[get_builtin("split", name)(target, np.random.default_rng(0))]) == expected
