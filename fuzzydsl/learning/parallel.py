"""Run independent tasks in threads, in worker processes or on a Dask cluster.

The calling thread takes tasks from the same queue as the workers, so a short job never waits for one to
start. On a cluster or an explicit joblib backend, the workers take every task.
"""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from queue import Empty, SimpleQueue
from typing import Any, Self

from fuzzydsl.engine import resolve_worker_count
from fuzzydsl.learning import workers

#: How long tasks must have been queued before a worker process starts, which takes about a second.
WORKER_SPAWN_DELAY_SECONDS = 0.5

type ResultCallback[R] = Callable[[int, R], object]


class TaskBatch[T, R]:
    """The calls `function(item)` for each of `items`, some of which workers may already be running."""

    def __init__(self, function: Callable[[T], R], items: Sequence[T], *, is_remote: bool) -> None:
        self.function, self.items, self._is_remote = function, items, is_remote
        self.pending_indices = deque(range(len(items)))
        #: An (index, result) pair, or the exception of a remote worker.
        self.outcomes = SimpleQueue[tuple[int, R] | BaseException]()

    def collect(
        self, on_result: ResultCallback[R] | None = None, local_function: Callable[[T], R] | None = None
    ) -> list[R]:
        """Run pending tasks until all have finished, and return the results in the order of the items.

        `on_result(index, result)` is called in this thread, and cancels the remaining tasks by raising.
        `local_function` replaces the batch's function in this thread, where it can report progress.
        """
        results: dict[int, R] = {}

        def record_result(index: int, result: R) -> None:
            results[index] = result
            if on_result:
                on_result(index, result)

        while len(results) < len(self.items):
            try:
                outcome = self._wait_for_outcome(local_function or self.function)
            except KeyboardInterrupt:  # Keep the results that workers have finished meanwhile.
                while not self.outcomes.empty():
                    if isinstance(finished := self.outcomes.get(), tuple):
                        record_result(*finished)
                raise
            if isinstance(outcome, BaseException):
                raise outcome
            if outcome:
                record_result(*outcome)
        return [results[index] for index in range(len(results))]

    def pop_index(self) -> int | None:
        """Remove and return the index of the next pending task, or return None if there is none."""
        with suppress(IndexError):
            return self.pending_indices.popleft()
        return None

    def _wait_for_outcome(self, function: Callable[[T], R]) -> tuple[int, R] | BaseException | None:
        if self.outcomes.empty() and not self._is_remote and (index := self.pop_index()) is not None:
            return index, workers.run_task(function, self.items[index])
        with suppress(Empty):
            return self.outcomes.get(timeout=workers.POLL_SECONDS)
        return None


class _JoblibBatch[T, R](TaskBatch[T, R]):
    """A batch that the user's joblib `backend` schedules on `jobs` workers."""

    def __init__(
        self, function: Callable[[T], R], items: Sequence[T], backend: Any, jobs: int | None
    ) -> None:
        super().__init__(function, items, is_remote=True)
        self._results = enumerate(workers.map_on_backend(function, items, backend, jobs))

    def _wait_for_outcome(self, function: Callable[[T], R]) -> tuple[int, R]:
        return next(self._results)


class Executor:
    """A context manager whose workers start on demand, serve every batch, and end on exit.

    A task must depend only on its arguments, since it may run anywhere and more than once. `jobs` is the
    number of cores. Set `threads` if the tasks release the GIL. `spawn_delay` is in seconds.
    """

    def __init__(
        self, jobs: int | None, *, threads: bool = False, spawn_delay: float = WORKER_SPAWN_DELAY_SECONDS
    ) -> None:
        self._backend, configured_jobs = workers.get_joblib_config()
        self._jobs = configured_jobs if jobs is None else jobs
        self._uses_threads, self._spawn_delay = threads, spawn_delay
        self._stack, self._stop, self._wakeup = ExitStack(), threading.Event(), threading.Condition()
        self._batch: TaskBatch[Any, Any] | None = None
        self._is_started = self._is_remote = False

    def __enter__(self) -> Self:
        if not self._uses_threads:
            self._stack.enter_context(workers.limit_blas_threads())
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._publish_batch(None)
        self._stack.close()

    def submit[T, R](self, function: Callable[[T], R], items: Sequence[T]) -> TaskBatch[T, R]:
        """Queue `function(item)` for each of `items`. Collect the batch before submitting another."""
        if len(items) > 1 and self._backend and self._jobs != 1 and not workers.get_cluster_address():
            return _JoblibBatch(function, items, self._backend, self._jobs)
        if len(items) > 1 and not self._is_started:
            self._start_workers(len(items))
        batch = TaskBatch(function, items, is_remote=self._is_remote)
        self._publish_batch(batch)
        return batch

    def map[T, R](
        self, function: Callable[[T], R], items: Sequence[T], on_result: ResultCallback[R] | None = None
    ) -> list[R]:
        """Return `function(item)` for each of `items`. See `TaskBatch.collect` for `on_result`."""
        return self.submit(function, items).collect(on_result)

    def _start_workers(self, task_count: int) -> None:
        delay, extra_core_count, self._is_started = 0.0, resolve_worker_count(self._jobs) - 1, True
        if address := workers.get_cluster_address():
            pool, self._is_remote = self._stack.enter_context(workers.open_cluster(address, self._stop)), True
        elif self._uses_threads:
            pool = [workers.open_thread() for _ in range(min(extra_core_count, task_count))]
        else:
            pool, delay = (
                [workers.open_process(self._stop) for _ in range(extra_core_count)],
                self._spawn_delay,
            )
        for worker in pool:
            thread = threading.Thread(target=self._feed_worker, args=[worker, delay], daemon=True)
            thread.start()
            self._stack.callback(thread.join)

    def _publish_batch(self, batch: TaskBatch[Any, Any] | None) -> None:
        with self._wakeup:
            self._batch = batch
            self._wakeup.notify_all()

    def _wait_for_batch(self, not_before: float = 0.0) -> TaskBatch[Any, Any] | None:
        """Return a batch with pending tasks, not before the monotonic time `not_before`. None on exit."""
        self._stop.wait(max(0.0, not_before - time.monotonic()))
        with self._wakeup:
            self._wakeup.wait_for(
                lambda: self._stop.is_set() or (self._batch and self._batch.pending_indices)
            )
            return None if self._stop.is_set() else self._batch

    def _feed_worker(self, worker: workers.Worker, delay: float) -> None:
        """Send tasks to `worker` after `delay` seconds. If it fails locally, the caller reruns its task."""
        batch, index = self._wait_for_batch(time.monotonic() + delay), None
        if batch is None:
            return
        try:
            with worker as load_function:
                while batch:
                    function = load_function(batch.function)
                    while not self._stop.is_set() and (index := batch.pop_index()) is not None:
                        batch.outcomes.put((index, function(batch.items[index])))
                        index = None
                    batch = self._wait_for_batch()
        except BaseException as exception:
            logging.getLogger("fuzzydsl").debug("a worker has stopped", exc_info=exception)
            if batch and self._is_remote:
                batch.outcomes.put(exception)
            elif batch and index is not None:
                batch.pending_indices.appendleft(index)


def run_tasks[T, R](
    function: Callable[[T], R],
    items: Sequence[T],
    jobs: int | None,
    on_result: ResultCallback[R] | None = None,
    *,
    threads: bool = False,
) -> list[R]:
    """Return `function(item)` for each of `items`, computed by a temporary `Executor`.

    See `Executor` for `jobs` and `threads`, and `TaskBatch.collect` for `on_result`.
    """
    with Executor(jobs, threads=threads) as executor:
        return executor.map(function, items, on_result)
