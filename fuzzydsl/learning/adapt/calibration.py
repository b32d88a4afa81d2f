"""A test of whether observed labels contradict the probabilities that a model gives them."""

import numpy as np

from fuzzydsl.arrays import Array

#: The standard deviations by which a total must differ from its expectation to show a shift.
SHIFT_THRESHOLD = 3.0


def is_miscalibrated(losses: Array, observed: Array) -> bool:
    """Return whether the total log loss, or the count of a label, is far from what the model expects.

    `losses` is the (label_count, row_count) negative log probability of each label, and `observed` holds the
    (row_count,) label indices. Rows in which a loss is NaN are ignored.
    """
    is_known = np.isfinite(losses).all(axis=0)
    losses, is_observed = losses[:, is_known], observed[is_known] == np.arange(len(losses))[:, None]
    probabilities = np.exp(-losses)
    entropies = (probabilities * losses).sum(axis=0)
    excesses = [
        losses[is_observed].sum() - entropies.sum(),
        *(is_observed - probabilities).sum(axis=1),
    ]
    variances = [
        (probabilities * (losses - entropies) ** 2).sum(),
        *(probabilities * (1 - probabilities)).sum(axis=1),
    ]
    # Adding 1 keeps a single improbable row from counting as a shift where the normal approximation fails.
    return bool((np.abs(excesses) > SHIFT_THRESHOLD * np.sqrt(np.array(variances) + 1)).any())
