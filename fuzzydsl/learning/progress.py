"""Progress events, cancellation and checkpoints, shared by every long operation.

An operation calls its `progress` callback several times a second. The callback cancels the operation by
raising an exception.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from fuzzydsl.model.nodes import OperatorCall


class ProgressEvent(NamedTuple):
    """The state of a running operation."""

    #: What the operation is doing. Nested stages are joined by ": ".
    stage: str
    #: The completed part of the operation, from 0 to 1.
    fraction: float
    #: The current model's error on the training rows, where there is a model.
    loss: float | None = None
    #: Computes the current shapes of each variable. It is valid only until the callback returns.
    compute_terms: Callable[[], Mapping[str, Sequence[OperatorCall]]] | None = None
    #: The current model's error on the validation rows, where some are held out.
    validation_loss: float | None = None


type ProgressCallback = Callable[[ProgressEvent], object]


def ignore_progress(event: object) -> None:
    """Discard `event`. This is the default callback for progress and for checkpoints."""


def scale_progress(progress: ProgressCallback, stage: str, start: float, length: float) -> ProgressCallback:
    """Return a callback for `stage`, which covers the fractions `start` to `start + length` of `progress`."""

    def report_progress(event: ProgressEvent) -> object:
        nested_stage = ": ".join(filter(None, [stage, event.stage]))
        return progress(event._replace(stage=nested_stage, fraction=start + length * event.fraction))

    return report_progress


def split_progress(progress: ProgressCallback, part_count: int) -> Iterator[ProgressCallback]:
    """Yield a callback for each of `part_count` equal parts of `progress`, and report the start of each."""
    for index in range(part_count):
        progress(ProgressEvent("", index / part_count))
        yield scale_progress(progress, "", index / part_count, 1 / part_count)


def track_progress[T](items: Collection[T], progress: ProgressCallback) -> Iterator[T]:
    """Yield `items`, and before each report the finished fraction to `progress`."""
    for index, item in enumerate(items):
        progress(ProgressEvent("", index / len(items)))
        yield item
