"""The rule files that `--method compact` writes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

import fuzzydsl


def fit_compact(table, rules=None, progress=lambda event: None, **settings):
    config = {"method": {"name": "compact", **settings}, "fit": {"folds": 0}}
    return fuzzydsl.fit(table, "y", config, rules=rules, progress=progress)


def make_table(row_count=400, names="abcd"):
    rng = np.random.default_rng(0)
    return {name: rng.random(row_count) for name in names}, rng


def make_labelled_table(row_count):
    table, rng = make_table(row_count)
    probabilities = softmax([5 * table[name] for name in "abc"], axis=0)
    codes = (rng.random(row_count) > probabilities.cumsum(axis=0)).sum(axis=0)
    return table, np.array(["ash", "birch", "cedar"])[codes], probabilities.T


def test_printed_file_recovers_label_set_and_missingness():
    table, rng = make_table(600)
    table["site"] = rng.choice(list("pqrstuvw"), 600)
    table["a"][rng.random(600) < 0.2] = np.nan
    expected = 10 + 3.0 * np.isin(table["site"], list("qtv")) - 2 * np.isnan(table["a"]) + 4 * table["b"]
    text = str(fit_compact({**table, "y": expected + rng.normal(0, 0.1, 600)}).system)
    assert "IF site IS ONE OF q, t, v THEN y += " in text
    assert "IF a IS MISSING THEN y -= " in text
    assert_allclose(fuzzydsl.parse(text).evaluate(table)["y"], expected, atol=0.2)


def test_label_named_missing_is_not_confused_with_missing_value():
    table, rng = make_table()
    site = rng.choice(np.array(["north", "north", "missing", None]), 400)
    table |= {"site": site, "y": 5.0 * np.equal(site, None) + table["a"]}
    assert "IS MISSING" not in str(fit_compact(table).system)


def test_probabilities_match_generating_distribution():
    table, labels, expected = make_labelled_table(2000)
    values = np.column_stack(list(table.values()))
    classifier = fuzzydsl.FuzzyClassifier("compact", random_state=0).fit(values, labels)
    assert np.abs(classifier.predict_proba(values) - expected).mean() < 0.04


@pytest.mark.parametrize("max_rules", [1, 3])
def test_max_rules_counts_all_labels_and_the_base(max_rules):
    table, labels, _ = make_labelled_table(400)
    result = fit_compact({**table, "y": labels}, max_rules=max_rules)
    assert len(result.system.rules) == result.targets["y"].rules == max_rules


def test_max_factors_keeps_largest_effects():
    table, _ = make_table()
    table["y"] = table["a"] + 5 * table["b"] + 3 * table["c"] + table["d"]
    assert fit_compact(table, max_factors=2).factors == ["b", "c"]


@pytest.mark.parametrize("is_categorical", [False, True])
def test_hint_condition_is_used_unchanged(is_categorical):
    table, rng = make_table(200)
    strengths = np.clip((table["a"] - 0.3) / 0.4, 0, 1) * np.clip((0.7 - table["b"]) / 0.4, 0, 1)
    y = strengths + rng.normal(0, 0.1, 200)
    hints = "INPUT a [0, 1]\n  hot = ramp(0.3, 0.7)\nINPUT b [0, 1]\n  dry = ramp(0.7, 0.3)\n"
    hints += f"IF a IS hot AND b IS dry THEN y IS {'fire' if is_categorical else 'high'}"
    result = fit_compact({**table, "y": np.where(y > 0.4, "fire", "none") if is_categorical else y}, hints)
    assert "IF a IS hot AND b IS dry THEN y " + ("IS fire POINTS" if is_categorical else "+=") in str(
        result.system
    )
    assert result.targets["y"].hints[0].verdict.outcome == "supported"


def test_wider_ramp_beside_declared_term_has_weaker_name():
    table, _ = make_table()
    table["y"] = np.clip((table["a"] - 0.4) / 0.3, 0, 1)
    text = str(fit_compact(table, "INPUT a [0, 1]\n  high = ramp(0.9, 1)\n").system)
    assert "fairly_high = ramp(0.4, 0.7)" in text


def test_interruption_returns_rules_found_so_far():
    table, labels, _ = make_labelled_table(400)

    def interrupt_fit(event):
        if event.fraction > 0:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as interruption:
        fit_compact({**table, "y": labels}, progress=interrupt_fit)
    assert len(interruption.value.result.system.rules) == 2


def test_integer_factor_has_integer_breakpoints():
    table, rng = make_table()
    table["calls"] = rng.integers(0, 9, 400)
    table["y"] = 5.0 * (table["calls"] > 3) + rng.normal(0, 0.5, 400)
    assert "low = ramp(4, 3)" in str(fit_compact(table).system)
