import os
import signal
import threading
import time

import psutil
import pytest

import fuzzydsl
from fuzzydsl.learning.parallel import Executor, TaskBatch, run_tasks
from fuzzydsl.learning.tune import objective


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_short_tasks_run_in_calling_process():
    assert run_tasks(lambda _: os.getpid(), range(20), 4) == [os.getpid()] * 20


def test_threads_run_concurrently_and_preserve_order():
    barrier, initial_thread_count = threading.Barrier(3, timeout=60), threading.active_count()

    def compute_square(number):
        barrier.wait()
        return number**2

    assert run_tasks(compute_square, range(6), 3, threads=True) == [0, 1, 4, 9, 16, 25]
    assert threading.active_count() <= initial_thread_count


def test_exception_in_thread_propagates_to_caller():
    with pytest.raises(ZeroDivisionError):
        run_tasks(lambda number: 1 / number, [2, 1, 0, 3], 3, threads=True)


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs SIGKILL")
def test_task_of_killed_worker_is_rerun(tmp_path):
    parent = os.getpid()

    def compute_square(number):
        if os.getpid() != parent and number == 1:
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return number**2, os.getpid() == parent

    with Executor(2, spawn_delay=0) as executor:
        batch = executor.submit(compute_square, range(3))
        wait_until((tmp_path / "killed").exists)
        assert batch.collect() == [(0, False), (1, True), (4, True)]


def test_exit_terminates_busy_worker(tmp_path):
    def block_worker(_):
        (tmp_path / str(os.getpid())).touch()
        time.sleep(600)

    with Executor(2, spawn_delay=0) as executor:
        executor.submit(block_worker, range(2))
        wait_until(lambda: any(tmp_path.iterdir()))
    assert not psutil.pid_exists(int(next(tmp_path.iterdir()).name))


def test_unpicklable_task_runs_locally():
    lock = threading.Lock()
    with Executor(2, spawn_delay=0) as executor:
        assert executor.map(lambda _: time.sleep(0.05) or lock.locked(), range(3)) == [False] * 3


def test_worker_process_serves_successive_batches():
    worker_ids = set()
    with Executor(2, spawn_delay=0) as executor:
        for _ in range(2):
            batch = executor.submit(lambda _: os.getpid(), range(2))
            wait_until(lambda outcomes=batch.outcomes: outcomes.qsize() == 2)
            worker_ids.update(batch.collect())
    assert len(worker_ids) == 1
    assert os.getpid() not in worker_ids


def test_finished_results_are_reported_after_interrupt():
    worker_finished, reported = threading.Event(), []

    def run_task(number):
        if threading.current_thread() is threading.main_thread():
            main_started.set()
            worker_finished.wait(60)
            time.sleep(0.1)
            raise KeyboardInterrupt
        main_started.wait(60)
        finished.append(number)
        if len(finished) == 3:
            worker_finished.set()

    main_started, finished = threading.Event(), []
    with pytest.raises(KeyboardInterrupt):
        run_tasks(run_task, range(4), 2, lambda index, _: reported.append(index), threads=True)
    assert reported == finished


def test_folds_in_worker_process_match_serial_result(table, monkeypatch):
    serial = fuzzydsl.fit(table, "y", {"jobs": 1})
    original_collect = TaskBatch.collect

    def collect_after_worker(self, *arguments, **options):
        wait_until(lambda: self.outcomes.qsize() >= 3)
        return original_collect(self, *arguments, **options)

    monkeypatch.setattr(TaskBatch, "collect", collect_after_worker)
    parallel = fuzzydsl.fit(table, "y", {"jobs": 2})
    assert (str(parallel.system), parallel.as_json()) == (str(serial.system), serial.as_json())


def test_chunked_scoring_matches_unchunked_scoring(table, monkeypatch):
    system = fuzzydsl.parse("INPUT b [0, 1] OUTPUT y [-2, 3] ALWAYS y = 0 + 2 * b")
    unchunked = fuzzydsl.tune(system, table, {"jobs": 1, "optimiser": {"generations": 5}})
    monkeypatch.setattr(objective, "PREDICTIONS_PER_CHUNK", 300)
    chunked = fuzzydsl.tune(system, table, {"jobs": 3, "optimiser": {"generations": 5}})
    assert chunked.history == unchunked.history


def test_fold_predictions_are_independent_of_execution_mode(table, monkeypatch):
    def compute_predictions(mode):
        monkeypatch.setenv("FUZZYDSL_EXECUTION_MODE", mode)
        return fuzzydsl.fit(table, "y", {"method": "anfis"}).targets["y"].validation.predicted.tolist()

    assert compute_predictions("interpreted") == compute_predictions("compiled")
