"""A real Dask cluster of two worker processes, on loopback."""

import logging
import os
import signal
import socket
import sys
import time
from contextlib import contextmanager

import numpy as np
import pytest

import fuzzydsl
from fuzzydsl.config import configure
from fuzzydsl.learning import workers
from fuzzydsl.learning.parallel import run_tasks

distributed = pytest.importorskip("distributed")

#: A criterion that records its caller's process ID, and kills the first caller while the file `kill` exists.
PLUGIN = """
import os, signal
from contextlib import suppress
from pathlib import Path
import numpy as np
from fuzzydsl import hookimpl

def quartic(actual, predicted):
    Path({directory!r}, f"{{os.getpid()}}.pid").touch()
    with suppress(FileNotFoundError):
        Path({directory!r}, "kill").unlink()
        os.kill(os.getpid(), signal.SIGKILL)
    return float(np.mean((actual - predicted) ** 4))

@hookimpl
def fuzzydsl_criteria():
    return {{"quartic": quartic}}
"""


@contextmanager
def open_local_cluster(worker_count):
    with distributed.LocalCluster(
        n_workers=worker_count,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        silence_logs=logging.CRITICAL,
    ) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def address():
    with open_local_cluster(2) as cluster:
        yield cluster.scheduler_address


@pytest.fixture
def registry(tmp_path):
    """Return a registry whose plugin file has been deleted, as it is absent on a remote worker."""
    path = tmp_path / "quartic.py"
    path.write_text(PLUGIN.format(directory=str(tmp_path)))
    registry = fuzzydsl.Registry([path])
    path.unlink()
    return registry


def read_worker_pids(directory):
    return {int(path.stem) for path in directory.glob("*.pid")} - {os.getpid()}


def test_both_workers_run_tasks_and_nested_tasks_stay_local(address, monkeypatch):
    def run_nested_tasks(_):
        time.sleep(0.1)
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("FUZZYDSL_CLUSTER", address)
            assert run_tasks(lambda _: os.getpid(), [0, 1], 1) == [os.getpid()] * 2
        return os.getpid()

    monkeypatch.setenv("FUZZYDSL_CLUSTER", address)
    assert len(set(run_tasks(run_nested_tasks, range(6), 1)) - {os.getpid()}) == 2


def test_gmdh_with_plugin_matches_local_result(address, table, registry, tmp_path):
    method = {"name": "gmdh", "second_criterion": "quartic", "max_factors": 2}
    config = configure({"method": method, "jobs": 1, "fit": {"folds": 2}}, registry)
    hints = "IF a IS high THEN y IS low"
    local_result = fuzzydsl.fit(table, "y", config, rules=hints)
    with fuzzydsl.cluster(address):
        cluster_result = fuzzydsl.fit(table, "y", config, rules=hints)
    assert read_worker_pids(tmp_path)
    assert str(cluster_result.system) == str(local_result.system)
    assert cluster_result.as_json() == local_result.as_json()


def test_backtest_matches_local_result(address, run_cli, table_file):
    command = ("forecast", table_file, "--target", "y", "--ignore", "b,c,d", "--backtest", 3, "--json")
    local_result, cluster_result = run_cli(*command, "--jobs", 1), run_cli(*command, "--cluster", address)
    assert (cluster_result.code, cluster_result.out) == (0, local_result.out)


def test_remote_error_matches_local_error(address):
    with fuzzydsl.cluster(address), pytest.raises(fuzzydsl.FuzzyDSLError) as remote:
        run_tasks(fuzzydsl.parse, ["IF x IS", "IF x IS"], 1)
    with pytest.raises(fuzzydsl.FuzzyDSLError) as local:
        fuzzydsl.parse("IF x IS")
    assert str(remote.value) == str(local.value)


def test_import_error_on_worker_names_package(address):
    with fuzzydsl.cluster(address), pytest.raises(fuzzydsl.FuzzyDSLError, match="cannot import `absent`"):
        run_tasks(__import__, ["absent"] * 2, 1)


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs SIGKILL")
def test_study_matches_local_result_after_worker_is_killed(address, table, registry, tmp_path):
    (rules := tmp_path / "line.fuzzy").write_text("INPUT b [0, 1] OUTPUT y [-2, 3] ALWAYS y = 0 + 2 * b")
    config = {"jobs": 1, "criterion": "quartic", "optimiser": {"generations": 3, "offspring": 20}}
    plan = {"command": "tune", "rules": str(rules), "repeats": 6, "config": config}
    [local_result] = fuzzydsl.study(plan, table, registry=registry).trials

    def request_worker_kill(event):
        if event.stage.startswith("run 1/"):
            (tmp_path / "kill").touch()

    with fuzzydsl.cluster(address):
        [cluster_result] = fuzzydsl.study(plan, table, registry=registry, progress=request_worker_kill).trials
    assert not (tmp_path / "kill").exists()
    assert np.array_equal(np.array(cluster_result)[:, :2], np.array(local_result)[:, :2])


def test_unresponsive_scheduler_is_reported(run_cli, table_file, monkeypatch):
    monkeypatch.setattr(workers, "CONNECT_TIMEOUT_SECONDS", 0.2)
    with socket.socket() as unresponsive_socket:
        unresponsive_socket.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unresponsive_socket.getsockname()[1]}"
        code, _, err = run_cli("fit", table_file, "--target", "y", "--cluster", address)
    assert code == 1
    assert f"the Dask scheduler at `{address}` does not respond" in err


def test_scheduler_without_workers_is_reported(monkeypatch):
    monkeypatch.setattr(workers, "CONNECT_TIMEOUT_SECONDS", 1.0)
    with (
        open_local_cluster(0) as empty,
        fuzzydsl.cluster(empty.scheduler_address),
        pytest.raises(fuzzydsl.FuzzyDSLError, match="has no workers"),
    ):
        run_tasks(abs, [1, 2], 1)


def test_missing_dask_error_names_extra(address, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with fuzzydsl.cluster(address), pytest.raises(fuzzydsl.FuzzyDSLError, match=r"fuzzydsl\[dask\]"):
        run_tasks(abs, [1, 2], 1)


def test_configuration_cannot_set_cluster_address(address, run_cli, table_file, tmp_path):
    (tmp_path / "sent.yaml").write_text(f"cluster: {address}")
    code, _, err = run_cli("fit", table_file, "--target", "y", "--config", "sent.yaml")
    assert code == 1
    assert "no setting `cluster`" in err
