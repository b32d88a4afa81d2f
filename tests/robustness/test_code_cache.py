import errno
import os
import signal
import time

import numba
import pytest
from llvmlite.binding import ExecutionEngine
from numba.core.codegen import JITCPUCodegen

from fuzzydsl.engine import compiler


def double(x):
    return 2 * x


@pytest.fixture
def load_kernel(tmp_path, monkeypatch):
    """Return a function that loads `double` as a new process would, from a temporary cache directory."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    yield lambda: compiler.compile_kernel.__wrapped__(double)
    monkeypatch.undo()
    numba.config.reload_config()


@pytest.mark.parametrize(
    ("suffix", "corrupt"),
    [
        ("nbi", lambda data: data[:20]),
        ("nbc", lambda _: b""),
        ("nbc", lambda d: d[:200] + b"\7" * 99 + d[299:]),
    ],
    ids=["truncated index", "empty code", "overwritten code"],
)
def test_corrupt_cache_file_is_replaced(load_kernel, tmp_path, suffix, corrupt):
    assert load_kernel()(2.0) == 4
    [path] = tmp_path.rglob(f"*.{suffix}")
    path.write_bytes(corrupt(path.read_bytes()))
    for hits in (0, 1):
        assert (function := load_kernel())(2.0) == 4
        assert function.stats.cache_hits.total() == hits


def test_failed_cache_write_does_not_prevent_execution(load_kernel, monkeypatch):
    def raise_disk_full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("os.replace", raise_disk_full)
    assert load_kernel()(2.0) == 4


def fail_data_file_writes(monkeypatch):
    """Simulate a disk that fills up after the index is written."""

    def replace_index_only(source, destination, replace=os.replace):
        if str(destination).endswith(".nbc"):
            raise OSError(errno.ENOSPC, "No space left on device")
        replace(source, destination)

    monkeypatch.setattr(os, "replace", replace_index_only)


@pytest.mark.parametrize("difference", ["cpu", "numba_version", "signature"])
def test_failed_write_does_not_expose_entry_of_another_key(load_kernel, tmp_path, monkeypatch, difference):
    with monkeypatch.context() as patch:
        if difference == "cpu":
            patch.setattr(JITCPUCodegen, "magic_tuple", lambda _: ("x86_64", "other-cpu", "+avx512f"))
        elif difference == "numba_version":
            patch.setattr(numba, "__version__", "0.1.0")
        assert load_kernel()(2 if difference == "signature" else 2.0) == 4
    if difference != "numba_version":  # Numba itself discards the index of another version.
        [index_path] = tmp_path.rglob("*.nbi")
        index_path.unlink()
    with monkeypatch.context() as patch:
        fail_data_file_writes(patch)
        assert load_kernel()(1.25) == 2.5
    for expected_hits in (0, 1):
        function = load_kernel()
        assert function(1.25) == 2.5
        assert function.stats.cache_hits.total() == expected_hits


def test_sigint_inside_llvm_raises_keyboard_interrupt(load_kernel, monkeypatch):
    pending_signals = [signal.SIGINT]

    def find_module(engine, pointer, original=ExecutionEngine._find_module_ptr):  # LLVM calls back to this.
        if pending_signals:
            signal.raise_signal(pending_signals.pop())
        return original(engine, pointer)

    def compile_and_wait():
        load_kernel()(2.0)
        for _ in range(500):
            time.sleep(0.01)

    monkeypatch.setattr(ExecutionEngine, "_find_module_ptr", find_module)
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        compile_and_wait()
    signal.signal(signal.SIGINT, previous_handler)
