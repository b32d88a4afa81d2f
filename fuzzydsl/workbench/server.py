"""Start the workbench server."""

import os
import secrets
import signal
import socket
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import uvicorn
from fastapi import FastAPI
from nicegui import app, ui
from starlette.formparsers import MultiPartParser

from fuzzydsl.diagnostics import make_error
from fuzzydsl.workbench.pages.impute import ImputePage
from fuzzydsl.workbench.pages.learn import LearnPage
from fuzzydsl.workbench.pages.library import LibraryPage
from fuzzydsl.workbench.pages.rules import RulesPage
from fuzzydsl.workbench.security import (
    LOOPBACK_ADDRESS,
    MAX_UPLOAD_BYTES,
    MULTIPART_OVERHEAD_BYTES,
    SecurityMiddleware,
)
from fuzzydsl.workbench.state.session import WorkbenchSession
from fuzzydsl.workbench.widgets.layout import add_pages

STATIC_DIRECTORY = Path(__file__).parent / "static"
PAGES = {"Rules": RulesPage, "Learn": LearnPage, "Gaps": ImputePage, "Library": LibraryPage}
#: A long computation can delay the server's responses to the browser.
RECONNECT_TIMEOUT_SECONDS = 30


def serve_workbench(session: WorkbenchSession, port: int, on_ready: Callable[[str], object]) -> None:
    """Serve `session` on `port` (0 for any free port) until Ctrl-C. `on_ready` receives the URL."""
    with _open_listener(port) as listener:
        port, token = listener.getsockname()[1], secrets.token_hex(16)
        secured_app = SecurityMiddleware(_build_application(session, token), port, token)
        app.on_startup(lambda: on_ready(f"http://{LOOPBACK_ADDRESS}:{port}/{token}/"))
        config = uvicorn.Config(
            secured_app, log_level="error", proxy_headers=False, timeout_graceful_shutdown=1
        )
        server = uvicorn.Server(config)
        # Treat a closed terminal like Ctrl-C, so that the caller can still write a recovery file.
        for name in signal.Signals.__members__.keys() & {"SIGTERM", "SIGHUP"}:
            if signal.getsignal(signal.Signals[name]) != signal.SIG_IGN:
                signal.signal(signal.Signals[name], lambda *_: setattr(server, "should_exit", True))
        with suppress(KeyboardInterrupt):
            server.run([listener])


def _open_listener(port: int) -> socket.socket:
    try:
        listener = socket.create_server((LOOPBACK_ADDRESS, port))
    except OSError as error:
        message = f"cannot listen on port {port}: {os.strerror(error.errno or 0).lower()}"
        raise make_error("bad-port", message, help="leave out `--port`, and a free one is chosen") from None
    # Nagle's algorithm would delay a small message, such as the response to a slider, by 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _build_application(session: WorkbenchSession, token: str) -> FastAPI:
    MultiPartParser.spool_max_size = MAX_UPLOAD_BYTES + MULTIPART_OVERHEAD_BYTES  # Keep uploads in memory.
    app.add_static_files("/static", STATIC_DIRECTORY)
    add_pages(session, PAGES, f"/{token}")
    application = FastAPI(openapi_url=None)
    ui.run_with(
        application,
        mount_path=f"/{token}",
        favicon=STATIC_DIRECTORY / "icon.svg",
        language="en-US",
        reconnect_timeout=RECONNECT_TIMEOUT_SECONDS,
        binding_refresh_interval=None,
        gzip_middleware_factory=None,
        tailwind=False,
        show_welcome_message=False,
    )
    return application
