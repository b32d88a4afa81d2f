"""Background jobs, which run on a thread, report progress, can be cancelled and survive a page reload."""

import logging
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Literal, NamedTuple

from fuzzydsl.diagnostics import FuzzyDSLError, make_error
from fuzzydsl.learning.progress import ProgressCallback, ProgressEvent
from fuzzydsl.model.nodes import OperatorCall
from fuzzydsl.reporting.document import Document

TERM_UPDATE_INTERVAL_SECONDS = 0.2


class JobResult[T](NamedTuple):
    """The `value` that a job computed, with its report `document` and `config_yaml`."""

    value: T
    document: Document
    #: The YAML that reproduces the job.
    config_yaml: str


type JobFunction[T] = Callable[[ProgressCallback], JobResult[T]]


class _JobCancelled(BaseException):
    """The cancellation signal. It is not an `Exception`, which a plugin might catch."""


class BackgroundJob[T]:
    """A daemon thread that starts immediately, and calls `function` with a progress callback."""

    def __init__(self, function: JobFunction[T]) -> None:
        self.last_event = ProgressEvent("Starting", 0.0)
        #: The losses and the terms of the model in training, or of the last one that had any.
        self.losses: list[float] = []
        self.terms: Mapping[str, Sequence[OperatorCall]] = {}
        self.result: JobResult[T] | None = None
        self.error: FuzzyDSLError | None = None
        self._is_cancelled, self._model_name, self._next_term_update_time = False, "", 0.0
        self.thread = threading.Thread(target=self._run, args=[function], daemon=True)
        self.thread.start()

    @property
    def state(self) -> Literal["running", "done", "failed", "cancelled"]:
        """The current status. Cancellation takes precedence over a result or an error."""
        return (
            "cancelled"
            if self._is_cancelled
            else "done"
            if self.result
            else "failed"
            if self.error
            else "running"
        )

    def cancel(self) -> None:
        """Stop a running job at its next progress event, and discard its result."""
        self._is_cancelled = self.state in ("running", "cancelled")

    def _run(self, function: JobFunction[T]) -> None:
        try:
            self.result = function(self._on_progress)
        except _JobCancelled:
            pass
        except FuzzyDSLError as error:
            self.error = error
        except Exception as error:
            self.error = make_internal_error(error)

    def _on_progress(self, event: ProgressEvent) -> None:
        if self._is_cancelled:
            raise _JobCancelled
        self.last_event, model_name = event, event.stage.rpartition(": ")[0]
        if event.loss is not None:
            if model_name != self._model_name:
                self.losses, self._model_name = [], model_name
            self.losses.append(event.loss)
        if event.compute_terms and (event.loss is None or time.monotonic() >= self._next_term_update_time):
            self.terms = event.compute_terms() or self.terms
            self._next_term_update_time = time.monotonic() + TERM_UPDATE_INTERVAL_SECONDS


def make_internal_error(error: Exception) -> FuzzyDSLError:
    """Log the unexpected `error`, and return it as a `FuzzyDSLError` that a page can display."""
    logging.getLogger("fuzzydsl").error("internal error in the workbench", exc_info=error)
    help_text = "this is a bug in fuzzydsl or a plugin; the terminal shows the traceback"
    return make_error("internal", f"{type(error).__name__}: {error}", help=help_text)
