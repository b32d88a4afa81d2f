"""Run `fuzzydsl serve` for a test or a benchmark."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from types import SimpleNamespace


@contextmanager
def run_server(directory, *arguments):
    """Serve `directory` with `arguments`, and yield an object with the server's `address`.

    After the server stops, the object also has its `stderr` and `exit_code`.
    """
    command = [sys.executable, "-m", "fuzzydsl", "serve", *arguments]
    # The UI library behaves differently when pytest's environment variables are set.
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(("PYTEST", "FUZZYDSL"))
    }
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=directory, env=environment, text=True, **pipes) as process:
        server = SimpleNamespace(address=process.stdout.readline().strip())
        try:
            assert server.address, process.stderr.read()
            yield server
        finally:
            process.send_signal(signal.SIGINT)
            try:
                server.stderr, server.exit_code = process.communicate(timeout=20)[1], process.returncode
                print(server.stderr, file=sys.stderr)
            finally:
                process.kill()
