"""The workers of an `Executor`: a thread, a local process, a joblib backend or a Dask cluster.

The operator of a cluster receives the user's table, and can run code here through the results. The
scheduler address is therefore never part of the configuration, which users share.
"""

import logging
import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache, partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any
lazy from multiprocessing import resource_tracker

lazy import cloudpickle
lazy import dask.config
lazy from distributed import Client, KilledWorker
lazy from distributed.utils import silence_logging_cmgr
lazy from joblib import Parallel, delayed
lazy from joblib.externals.loky import ProcessPoolExecutor
lazy from joblib.parallel import get_active_backend
lazy from threadpoolctl import ThreadpoolController

from fuzzydsl.diagnostics import FuzzyDSLError, make_error

type TaskFunction = Callable[[Any], Any]
#: Takes a task function, and returns an equivalent one that runs on the worker.
type FunctionLoader = Callable[[TaskFunction], TaskFunction]
#: Entering it starts the worker, which then runs one task at a time.
type Worker = AbstractContextManager[FunctionLoader]

POLL_SECONDS = 0.05
CONNECT_TIMEOUT_SECONDS = 10.0
#: An orphaned worker process exits after this long.
IDLE_TIMEOUT_SECONDS = 10.0

_cluster_address = ContextVar[str | None]("cluster")


@contextmanager
def cluster(address: str | None) -> Iterator[None]:
    """Send tasks to the Dask scheduler at `address`, `tcp://host:port`. None keeps them on this machine."""
    with _cluster_address.set(address):
        yield


def get_cluster_address() -> str | None:
    """Return the address that `cluster` set, else `$FUZZYDSL_CLUSTER`, else None."""
    return _cluster_address.get(os.environ.get("FUZZYDSL_CLUSTER"))


def get_joblib_config() -> tuple[Any, int | None]:
    """Return the `backend` and `n_jobs` of the enclosing `joblib.parallel_config` or task; None if unset."""
    if "joblib" not in sys.modules:
        return None, None
    backend, job_count = get_active_backend()
    # joblib follows a preference only where no backend has been chosen.
    is_chosen = get_active_backend(prefer="threads")[0] is backend
    return backend if is_chosen else None, job_count


def run_task[T, R](function: Callable[[T], R], item: T) -> R:
    """Return `function(item)`. Nested tasks stay off the cluster, where waiting for them could deadlock."""
    with cluster(None):
        return function(item)


def limit_blas_threads() -> AbstractContextManager[object]:
    """Limit BLAS to one thread, since the rounding of a parallel sum depends on the thread count."""
    return _get_threadpool_controller().limit(limits=1, user_api="blas")


def open_thread() -> Worker:
    """Return a worker that runs tasks in the thread that enters it."""
    return nullcontext(lambda function: partial(run_task, function))


@contextmanager
def open_process(stop: threading.Event) -> Iterator[FunctionLoader]:
    """Start a worker process, which is killed on exit. Setting `stop` cancels any wait for it."""
    pool = ProcessPoolExecutor(
        1, timeout=IDLE_TIMEOUT_SECONDS, initializer=signal.signal, initargs=(signal.SIGINT, signal.SIG_IGN)
    )

    def load_function(function: TaskFunction) -> TaskFunction:
        payload = cloudpickle.dumps(function)
        _wait_for_result(pool.submit(_import_dependencies, payload), stop)
        return partial(_call_remotely, pool.submit, stop, payload)

    try:
        # Ctrl-C reaches every process of a terminal. The mask is inherited, and covers the worker's start.
        if hasattr(signal, "pthread_sigmask"):
            resource_tracker.ensure_running()  # Starting it would lift the mask.
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        yield load_function
    finally:
        pool.shutdown(kill_workers=True)


@contextmanager
def open_cluster(address: str, stop: threading.Event) -> Iterator[list[Worker]]:
    """Yield one worker for each thread of the cluster at `address`. Setting `stop` cancels any wait.

    joblib's Dask backend is not used, because it is never notified of a task that the scheduler abandons.
    """
    with _connect_client(address) as client:
        submit, lock = partial(client.submit, pure=False), threading.Lock()
        uploaded: dict[TaskFunction, Any] = {}

        def load_function(function: TaskFunction) -> TaskFunction:
            # Unlike scattered data, the result of a task is recomputed when its worker is lost.
            with lock, dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
                if function not in uploaded:
                    uploaded[function] = submit(bytes, cloudpickle.dumps(function))
            return partial(call_on_cluster, uploaded[function])

        def call_on_cluster(payload: Any, item: object) -> Any:
            with _translate_cluster_errors(client, address):
                return _call_remotely(submit, stop, payload, item)

        yield [nullcontext(load_function)] * max(1, sum(client.nthreads().values()))


def map_on_backend[T, R](
    function: Callable[[T], R], items: Sequence[T], backend: Any, jobs: int | None
) -> Iterator[R]:
    """Yield `function(item)` for each of `items`, computed by `jobs` workers of the joblib `backend`."""
    parallel = Parallel(jobs or -1, return_as="generator" if backend.supports_return_generator else "list")
    if getattr(backend, "supports_sharedmem", False):
        yield from parallel(delayed(run_task)(function, item) for item in items)
        return
    # joblib's Dask backend would scatter arguments, which are then lost with a worker.
    run = partial(_run_serialised_task, cloudpickle.dumps(function))
    yield from map(pickle.loads, parallel(delayed(partial(run, cloudpickle.dumps(item)))() for item in items))


@contextmanager
def _connect_client(address: str) -> Iterator[Any]:
    if find_spec("distributed") is None:
        help_text = "run `pip install 'fuzzydsl[dask]'`"
        raise make_error("missing-extra", "a cluster needs Dask, which is not installed", help=help_text)
    try:
        client = Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as exception:
        help_text = "give the address that `dask scheduler` prints, as in `tcp://host:8786`"
        raise _make_cluster_error(address, "does not respond", help_text) from exception
    try:
        try:
            client.wait_for_workers(1, timeout=CONNECT_TIMEOUT_SECONDS)
        except TimeoutError:
            raise _make_cluster_error(
                address, "has no workers", f"start some with `dask worker {address}`"
            ) from None
        yield client
    finally:
        with silence_logging_cmgr(logging.CRITICAL):  # It would log a traceback if the scheduler is gone.
            client.close()


@contextmanager
def _translate_cluster_errors(client: Any, address: str) -> Iterator[None]:
    try:
        yield
    except KilledWorker as exception:
        problem = "lost every worker that ran one of the tasks"
        raise _make_cluster_error(address, problem, "increase the memory limit of the workers") from exception
    except ImportError as exception:
        problem = f"has a worker that cannot import `{exception.name}`"
        help_text = "install the same packages and plugins on every worker"
        raise _make_cluster_error(address, problem, help_text) from exception
    except (CancelledError, Exception) as exception:
        if isinstance(exception, CancelledError) or client.status != "running":
            help_text = "restart the scheduler, and repeat the command"
            raise _make_cluster_error(address, "has stopped responding", help_text) from exception
        raise


def _make_cluster_error(address: str, problem: str, help_text: str) -> FuzzyDSLError:
    return make_error("no-cluster", f"the Dask scheduler at `{address}` {problem}", help=help_text)


def _call_remotely(submit: Callable[..., Any], stop: threading.Event, payload: Any, item: object) -> Any:
    """Return the result for `item` of the function serialised in `payload`, run through `submit`."""
    return pickle.loads(
        _wait_for_result(submit(_run_serialised_task, payload, cloudpickle.dumps(item)), stop)
    )


def _wait_for_result(future: Any, stop: threading.Event) -> Any:
    """Return the result of `future`, or raise `CancelledError` once `stop` is set."""
    finished = threading.Event()
    future.add_done_callback(lambda _: finished.set())
    while not finished.wait(POLL_SECONDS) and not future.done():
        if stop.is_set():
            raise CancelledError
    return future.result()


def _import_dependencies(payload: bytes) -> None:
    pickle.loads(payload)
    _get_threadpool_controller()


def _run_serialised_task(payload: bytes, item: bytes) -> bytes:
    """Run a task. `payload` is loaded before `item`, since its registry imports the plugins of `item`."""
    with limit_blas_threads():
        return cloudpickle.dumps(run_task(pickle.loads(payload), pickle.loads(item)))


@cache
def _get_threadpool_controller() -> Any:
    import_module("scipy.linalg")  # SciPy has its own BLAS, which is found only once it is loaded.
    return ThreadpoolController()
