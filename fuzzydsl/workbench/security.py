"""Validate each request before it reaches the workbench.

The token is the first segment of every path. A cookie would also be sent to every other port of the host.
"""

from secrets import compare_digest

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from fuzzydsl.files import format_size

MAX_UPLOAD_BYTES = 50_000_000
#: The allowance for the multipart encoding around an uploaded file.
MULTIPART_OVERHEAD_BYTES = 10_000
LOOPBACK_ADDRESS = "127.0.0.1"

SECURITY_HEADERS = {
    # The UI library compiles its templates in the browser, which requires `unsafe-eval`.
    "Content-Security-Policy": "default-src 'self' 'unsafe-inline' 'unsafe-eval'; "
    "img-src 'self' data:; frame-ancestors 'none'; form-action 'none'; base-uri 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class SecurityMiddleware:
    """ASGI middleware for `app` that checks the host and `port`, origin, `token` and upload size."""

    def __init__(self, app: ASGIApp, port: int, token: str) -> None:
        self.app, self._token = app, token.encode()
        self._allowed_hosts = {
            f"{name}:{port}".removesuffix(":80") for name in (LOOPBACK_ADDRESS, "localhost")
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(SECURITY_HEADERS)
            await send(message)

        if scope["type"] == "lifespan" or not (error_response := self._check_request(scope)):
            await self.app(scope, receive, send_with_headers)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            await error_response(scope, receive, send_with_headers)

    def _check_request(self, scope: Scope) -> PlainTextResponse | None:
        """Return the error response for the request `scope`, or None if it is allowed."""
        headers = Headers(scope=scope)
        host, token = headers.get("host", "").lower(), scope["path"].removeprefix("/").partition("/")[0]
        if host not in self._allowed_hosts:
            return PlainTextResponse("The workbench answers only to 127.0.0.1 and localhost.", 403)
        if headers.get("origin", f"http://{host}") != f"http://{host}":
            return PlainTextResponse("The workbench takes no requests from other pages.", 403)
        if not compare_digest(token.encode(errors="replace"), self._token):
            return PlainTextResponse("Open the whole address that `fuzzydsl serve` printed.", 403)
        if "transfer-encoding" in headers:
            return PlainTextResponse("An upload must state its length.", 411)
        if int(headers.get("content-length", 0)) > MAX_UPLOAD_BYTES + MULTIPART_OVERHEAD_BYTES:
            return PlainTextResponse(f"An upload can have up to {format_size(MAX_UPLOAD_BYTES)}.", 413)
        return None
