"""The default method's classifiers: their size, test accuracy and terms shared between classes."""

import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine

import fuzzydsl
from fuzzydsl.learning.fit.fit import fit
from fuzzydsl_builtin.methods.self_organising import learner, refitting


def make_uniform_table(row_count, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).uniform(-1, 1, (row_count, 4)), columns=list("abcd"))


def fit_and_reparse(table, labels):
    return fuzzydsl.parse(
        str(fit(table.assign(y=labels), "y", {"fit": {"folds": 0}, "method": "self_organising"}).system)
    )


def compute_accuracy(system, table, labels):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fuzzydsl.FuzzyDSLWarning)  # New rows lie outside the ranges.
        return np.mean(np.asarray(system.evaluate(table)["y"]) == labels)


def label_half_planes(data):
    return np.where(data.a + 2 * data.b > 0.3, "above", "below")


def label_xor(data):
    return np.where(data.a * data.b > 0, "same", "opposite")


def label_rings(data):
    return np.array(["core", "ring", "rim"])[np.digitize(np.hypot(data.a, data.b), [0.55, 0.9])]


def label_bands(data):
    return np.array(list("pqrstuvw"))[np.digitize(data.a, np.linspace(-1, 1, 9)[1:-1])]


@pytest.mark.parametrize(
    ("label_rows", "max_rules", "min_accuracy", "factors"),
    [
        (label_half_planes, 10, 0.97, "ab"),
        (label_xor, 35, 0.95, "ab"),
        (label_rings, 80, 0.92, "ab"),
        (label_bands, 160, 0.96, "a"),
    ],
)
def test_known_decision_regions_use_few_rules_and_shared_terms(label_rows, max_rules, min_accuracy, factors):
    table, test_table = make_uniform_table(500), make_uniform_table(2000, seed=1)
    system = fit_and_reparse(table, label_rows(table))
    assert len(system.rules) <= max_rules
    assert compute_accuracy(system, test_table, label_rows(test_table)) >= min_accuracy
    assert [variable.name for variable in system.inputs] == list(factors)
    for variable in system.inputs:
        assert len({term.shape for term in variable.terms}) == len(variable.terms)
        assert not any("_for_" in term.name for term in variable.terms)


def test_wine_classifier_is_small_and_accurate():
    table, codes = load_wine(return_X_y=True, as_frame=True)
    table, labels = table.rename(columns=lambda name: name.replace("/", "_")), np.array(list("pqr"))[codes]
    system = fit_and_reparse(table[::2], labels[::2])
    assert len(system.rules) <= 30
    assert compute_accuracy(system, table[1::2], labels[1::2]) >= 0.92


def test_random_labels_select_no_factors():
    assert not fit_and_reparse(
        make_uniform_table(300), np.random.default_rng(5).choice(list("pqr"), 300)
    ).inputs


def test_refit_on_all_rows_preserves_classification_accuracy(monkeypatch):
    for module in (learner, refitting):
        monkeypatch.setattr(module, "MAX_SEARCH_ROWS", 400)
    table, test_table = make_uniform_table(3000), make_uniform_table(2000, seed=1)
    assert (
        compute_accuracy(fit_and_reparse(table, label_xor(table)), test_table, label_xor(test_table)) >= 0.95
    )
