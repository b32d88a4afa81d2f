"""Training of many subsets' networks. Those that differ only in their columns share one autodiff tape."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from fuzzydsl.plugin_api import Array, DescentSchedule, GradientDescent, Indices, run_tasks
from fuzzydsl_builtin.methods.gmdh.networks import NetworkFactory
from fuzzydsl_builtin.methods.gmdh.parameters import list_trainable_parameters
from fuzzydsl_builtin.methods.gmdh.settings import GmdhSettings

#: The learning rate of the consequents by descent type, and Adam's batch size.
DEFAULT_LEARNING_RATES, BATCH_SIZE = {"adam": 3.0, "row_by_row": 0.15}, 64
#: Multiplies the relative rates of weights and terms by descent type, since row by row the base rate is low.
ANTECEDENT_RATE_FACTORS = {"adam": 1, "row_by_row": 10}
#: By default a network trains for this many epochs, or until it has processed this many rows.
MAX_DEFAULT_EPOCHS, DEFAULT_ROW_BUDGET = 30, 30_000
#: Retraining covers only the kept networks, so its epoch limit is higher by this factor.
RETRAINING_EPOCH_FACTOR = 8
#: The target rows × factors × epochs of one task, which takes about 0.1 s.
TASK_COST = 2**23

#: Maps (subsets, partitions, rows) predictions to a score for each subset.
PredictionScorer = Callable[[Array], Array]


class TrainedNetworks(NamedTuple):
    """The networks of several subsets, each trained on every partition."""

    #: (subsets, partitions, rows): the predictions of each network for all rows.
    predictions: Array
    #: (subsets, partitions, parameters), in the order that `descent.make_rule_base` takes.
    parameters: Array
    descent: GradientDescent


class SubsetTrainer:
    """A picklable trainer of each subset's network on each of the row `partitions`."""

    def __init__(
        self, factory: NetworkFactory, settings: GmdhSettings, partitions: Sequence[Indices]
    ) -> None:
        self.factory, self._learning_rate = (
            factory,
            settings.rate or DEFAULT_LEARNING_RATES[settings.descent],
        )
        self._antecedent_rate_factor = ANTECEDENT_RATE_FACTORS[settings.descent]
        self._shrinkage = settings.shrinkage
        self._schedule = _make_schedule(
            settings, max(map(len, partitions)), is_retraining=len(partitions) == 1
        )
        self._partitions = partitions

    def score_subsets(
        self,
        subsets: Indices,
        scorer: PredictionScorer,
        jobs: int | None,
        on_progress: Callable[[float, Array], object],
    ) -> Array:
        """Train `subsets` and return their scores from `scorer`, which do not depend on `jobs`.

        `on_progress` receives the completed fraction and the scores, which are infinite until computed.
        """
        subsets = self.sort_factors(subsets)
        cost = subsets.shape[1] * (sum(map(len, self._partitions)) + 32) * self._schedule.epochs
        tasks = list(self._group_into_tasks(subsets, max(1, TASK_COST // cost)))
        scores, finished_counts = np.full(len(subsets), np.inf), list[int]()

        def on_result(task_index: int, task_scores: Array) -> None:
            scores[tasks[task_index]] = task_scores
            finished_counts.append(len(task_scores))
            on_progress(sum(finished_counts) / len(subsets), scores)

        jobs = jobs if len(subsets) * cost > TASK_COST else 1
        run_tasks(
            partial(self._train_and_score, scorer),
            [subsets[task] for task in tasks],
            jobs,
            on_result,
            threads=True,
        )
        return scores

    def sort_factors(self, subsets: Indices) -> Indices:
        """Sort the factors within each of `subsets` by equivalence class."""
        order = np.argsort(self.factory.equivalence_classes[subsets], axis=1, kind="stable")
        return np.take_along_axis(subsets, order, axis=1)

    def train(self, subsets: Indices) -> TrainedNetworks:
        """Train `subsets`, whose factors must have the same equivalence classes in the same order."""
        network, table = self.factory.build_network(subsets[0].tolist()), self.factory.scaling.table
        trainable = list_trainable_parameters(network, self.factory)
        start, lower, upper, rate_scales, scales = np.array(
            [parameter[1:] for parameter in trainable]
        ).T.copy()
        descent = GradientDescent(
            network.structure,
            [parameter.address for parameter in trainable],
            [self.factory.target.name],
            origin=start,
            scale=scales,
            lower=(lower - start) / scales,
            upper=(upper - start) / scales,
            learning_rates=self._learning_rate * np.minimum(1, self._antecedent_rate_factor * rate_scales),
            l2_penalties=self._shrinkage / rate_scales,
        )
        parameters, predictions = descent.train_replicas(self._schedule, table, subsets, self._partitions)
        return TrainedNetworks(predictions, parameters, descent)

    def _train_and_score(self, scorer: PredictionScorer, subsets: Indices) -> Array:
        scaling = self.factory.scaling
        return scorer(scaling.offsets[-1] + scaling.scales[-1] * self.train(subsets).predictions)

    def _group_into_tasks(self, subsets: Indices, task_size: int) -> Iterator[Indices]:
        classes = self.factory.equivalence_classes[subsets]
        order = np.lexsort(classes.T)
        for group in np.split(order, np.flatnonzero(np.diff(classes[order], axis=0).any(axis=1)) + 1):
            yield from np.array_split(group, -(-len(group) // task_size))


def _make_schedule(settings: GmdhSettings, row_count: int, *, is_retraining: bool) -> DescentSchedule:
    max_epochs = MAX_DEFAULT_EPOCHS * (RETRAINING_EPOCH_FACTOR if is_retraining else 1)
    epochs = settings.epochs or min(max_epochs, -(-DEFAULT_ROW_BUDGET // row_count))
    if settings.descent == "row_by_row":
        return DescentSchedule(epochs, 1, False, float(settings.tolerance))
    # At a constant rate Adam oscillates around the minimum, which adds noise to the external criterion.
    return DescentSchedule(epochs, BATCH_SIZE, True, float(settings.tolerance), final_rate=0.0)
