"""Calls to the split and criterion plugins, with validation of their results."""

from dataclasses import dataclass

import numpy as np

from fuzzydsl.plugin_api import Array, ConfiguredPlugin, Mask, make_error


@dataclass(frozen=True)
class SubsetCriterion:
    """A scorer that calls `plugin(actual, *predictions, *extra_arguments)` for each subset."""

    plugin: ConfiguredPlugin
    actual: Array
    extra_arguments: tuple[Mask, ...] = ()

    def __call__(self, predictions: Array) -> Array:
        """Return the (subsets,) scores of (subsets, partitions, rows) `predictions`."""
        with self.plugin.translate_errors("criterion", "it must return one number for a model"):
            if self.plugin.operator.facts.batched:
                results = self.plugin(self.actual, *predictions.swapaxes(0, 1), *self.extra_arguments)
            else:
                results = [
                    self.plugin(self.actual, *subset_predictions, *self.extra_arguments)
                    for subset_predictions in predictions
                ]
            scores = np.asarray(results, dtype=float).reshape(len(predictions))
        if not np.isfinite(scores).all():
            message = f"the criterion `{self.plugin.name}` is undefined for these values of the target"
            raise make_error("bad-setting", message, help="choose another one")
        return scores


def split_rows(split: ConfiguredPlugin, y: Array, rng: np.random.Generator) -> Mask:
    """Return the mask of half A that the plugin `split` gives for the target `y` and `rng`."""
    with split.translate_errors("split", "correct the plugin's code"):
        in_a = np.asarray(split(y.copy(), rng))
    if in_a.dtype != bool or in_a.shape != y.shape or in_a.all() or not in_a.any():
        help_text = "return True for each row of one half, and False for each row of the other"
        raise make_error(
            "broken-plugin", f"the split `{split.name}` does not give two halves", help=help_text
        )
    return in_a
