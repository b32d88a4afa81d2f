"""The metrics of a classifier's held-out probabilities."""

from typing import NamedTuple

import numpy as np

from fuzzydsl.arrays import Array, Indices

#: The log loss counts a lower probability as this one, so that no row has an infinite loss.
MIN_PROBABILITY = 1e-6


class ClassificationMetrics(NamedTuple):
    """A classifier's metrics on held-out rows. A log loss is the mean of -ln(probability of the label)."""

    log_loss: float
    #: The log loss of predicting the label frequencies of the training rows.
    mean_log_loss: float
    linear_log_loss: float
    #: The area under the ROC curve of each label against the rest, averaged. NaN if only one label occurs.
    auc: float
    #: The row counts, indexed by actual label and then by predicted label.
    confusion_matrix: list[list[int]]


def compute_log_losses(actual: Indices, probabilities: Array) -> Array:
    """Return the log loss of the labels `actual`, given (..., row_count, label_count) `probabilities`."""
    return -np.log(np.fmax(probabilities[..., np.arange(len(actual)), actual], MIN_PROBABILITY))


def estimate_label_frequencies(codes: Array, label_count: int) -> Array:
    """Return the frequency of each of `label_count` labels in `codes`, where NaN is a missing value.

    Half a row is added to each count (the Jeffreys prior), so that an unseen label has a positive frequency.
    """
    counts = np.bincount(codes[~np.isnan(codes)].astype(np.intp), minlength=label_count) + 0.5
    frequencies: Array = counts / counts.sum()
    return frequencies


def compute_auc(actual: Indices, probabilities: Array) -> float:
    """Return the mean one-against-rest AUC of the (row_count, label_count) `probabilities` for `actual`."""
    labels = np.unique(actual)
    if len(labels) < 2:
        return np.nan
    areas = []
    for label in labels:
        scores = probabilities[:, label]
        positives, negatives = scores[actual == label], np.sort(scores[actual != label])
        # The Mann-Whitney statistic, in which a tie counts as half.
        ranks = (negatives.searchsorted(positives, "left") + negatives.searchsorted(positives, "right")) / 2
        areas.append(ranks.mean() / len(negatives))
    return float(np.mean(areas))


def compute_confusion_matrix(actual: Array, predicted: Array, label_count: int) -> Indices:
    """Return the row count of each (actual, predicted) pair of label indices. A NaN excludes its row."""
    is_known = np.isfinite(actual) & np.isfinite(predicted)
    counts = np.zeros((label_count, label_count), np.intp)
    np.add.at(counts, (actual[is_known].astype(np.intp), predicted[is_known].astype(np.intp)), 1)
    return counts
