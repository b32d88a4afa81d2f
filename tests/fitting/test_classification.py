import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import confusion_matrix, log_loss, roc_auc_score

import fuzzydsl
from fuzzydsl.learning.fit.classification import compute_auc, compute_log_losses
from fuzzydsl.reporting.pages.fitting import describe_fit


def make_rare_label_table(slope):
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, 600)
    is_rare = rng.random(len(x)) < 0.3 / (1 + np.exp(1 - slope * (x - 0.7)))
    return pd.DataFrame({"x": x, "y": np.where(is_rare, "rare", "common")})


@pytest.mark.parametrize("label_count", [2, 4])
def test_metrics_match_scikit_learn_with_tied_probabilities(label_count):
    rng = np.random.default_rng(0)
    actual = rng.integers(label_count, size=200)
    counts = rng.integers(1, 4, (200, label_count)) + np.eye(label_count)[actual]
    probabilities = counts / counts.sum(axis=1, keepdims=True)
    expected_auc = roc_auc_score(np.eye(label_count)[actual], probabilities)
    assert compute_auc(actual, probabilities) == pytest.approx(expected_auc)
    assert compute_log_losses(actual, probabilities).mean() == pytest.approx(log_loss(actual, probabilities))


def test_rare_label_is_found_although_it_is_never_the_most_probable():
    result = fuzzydsl.fit(make_rare_label_table(slope=5), "y", {"jobs": 1})
    [summary], validation = result.as_json()["targets"], result.targets["y"].validation
    assert not summary["found_nothing"]
    assert summary["error"] >= 0.95 * summary["mean_error"]
    assert summary["auc"] > 0.8
    frequencies = np.bincount(validation.actual.astype(int)) / len(validation.actual)
    assert summary["mean_log_loss"] == pytest.approx(-frequencies @ np.log(frequencies), rel=0.01)
    assert summary["confusion_matrix"] == confusion_matrix(validation.actual, validation.predicted).tolist()
    text = describe_fit(result).render_text()
    assert all(phrase in text for phrase in ("log loss", f"{summary['auc']:.3f}", "Confusion matrix"))


def test_label_that_is_independent_of_the_factors_is_not_found():
    assert fuzzydsl.fit(make_rare_label_table(slope=0), "y", {"jobs": 1}).targets["y"].found_nothing


@pytest.mark.parametrize(
    ("high", "classify", "is_suggested"), [(1, False, True), (2, False, False), (1, True, False)]
)
def test_summary_suggests_classify_only_for_a_numeric_binary_target(high, classify, is_suggested):
    x = np.linspace(0, 1, 40)
    result = fuzzydsl.fit({"x": x, "y": high * (x > 0.5)}, "y", {"fit": {"folds": 0, "classify": classify}})
    assert ("--classify" in describe_fit(result).render_text()) == is_suggested
