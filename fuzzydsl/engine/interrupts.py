"""Handling of SIGINT during compilation."""

import signal
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

RETRY_INTERVAL_SECONDS = 0.01


@contextmanager
def defer_llvm_interrupts() -> Iterator[None]:
    """Defer SIGINT while inside LLVM, whose Python callbacks would suppress `KeyboardInterrupt`."""
    previous_handler = signal.getsignal(signal.SIGINT)
    if not callable(previous_handler) or threading.current_thread() is not threading.main_thread():
        yield
        return

    def handle_interrupt(signal_number: int, frame: FrameType | None) -> None:
        if any(_is_suppressing_exceptions(caller) for caller, _ in traceback.walk_stack(frame)):
            threading.Timer(RETRY_INTERVAL_SECONDS, signal.raise_signal, [signal_number]).start()
        else:
            previous_handler(signal_number, frame)

    signal.signal(signal.SIGINT, handle_interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous_handler)


def _is_suppressing_exceptions(frame: FrameType) -> bool:
    return frame.f_code.co_name == "__del__" or "llvmlite.binding" in frame.f_globals.get("__name__", "")
