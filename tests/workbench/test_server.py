"""Request validation, on a server that these tests start. Other host names appear only as header values."""

import socket
import sys
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from workbench.server_process import run_server

WEBSOCKET_HEADERS = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
    "Sec-WebSocket-Version": "13",
}
SOCKET_PATH = "_nicegui_ws/socket.io/?EIO=4&transport=websocket"


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    pytest.importorskip("nicegui")
    directory = tmp_path_factory.mktemp("served")
    (directory / "mine.fuzzy").write_text("# A trade secret")
    with run_server(directory, "mine.fuzzy") as server:
        yield urlsplit(server.address)
    assert server.exit_code == 0
    assert "Traceback" not in server.stderr
    assert [path.name for path in directory.iterdir()] == ["mine.fuzzy"]


def send_request(address, path, headers=None, method="GET"):
    connection = HTTPConnection(address.hostname, address.port, timeout=30)
    try:
        connection.request(method, path, headers=headers or {})
        response = connection.getresponse()
        return response.status, b"" if response.status == 101 else response.read(), response.headers
    finally:
        connection.close()


def test_printed_address_serves_rule_file(address):
    status, body, headers = send_request(address, address.path)
    assert (address.hostname, status) == ("127.0.0.1", 200)
    assert len(address.path.strip("/")) >= 32
    assert b"A trade secret" in body
    assert "frame-ancestors 'none'" in headers["Content-Security-Policy"]
    assert "Set-Cookie" not in headers


@pytest.mark.parametrize("page", ["learn", "gaps", "library", "static/workbench.css"])
def test_every_page_requires_token(address, page):
    assert send_request(address, address.path + page)[0] == 200
    assert send_request(address, f"/{page}")[0] == 403


def test_invalid_token_is_rejected_without_leaking_token(address):
    token = address.path.strip("/")
    for path in ("/", f"/{token[:-1]}/", f"/{token}0/", f"//{token}/", "/%D1%8F/", f"/?token={token}"):
        status, body, _ = send_request(address, path)
        assert status == 403
        assert token.encode() not in body


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "example.invalid:{port}"},
        {"Host": "127.0.0.1.example.invalid:{port}"},
        {"Host": "example.invalid:{port}", "Origin": "http://example.invalid:{port}"},
        {"Origin": "http://example.invalid"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ],
)
def test_foreign_host_or_origin_is_rejected_with_valid_token(address, headers):
    headers = {name: value.format(port=address.port) for name, value in headers.items()}
    assert send_request(address, address.path, headers)[0] == 403
    assert send_request(address, address.path + SOCKET_PATH, WEBSOCKET_HEADERS | headers)[0] == 403


@pytest.mark.parametrize("name", ["127.0.0.1", "localhost"])
def test_same_origin_websocket_requires_token(address, name):
    same_origin_headers = WEBSOCKET_HEADERS | {
        "Host": f"{name}:{address.port}",
        "Origin": f"http://{name}:{address.port}",
    }
    assert send_request(address, address.path + SOCKET_PATH, same_origin_headers)[0] == 101
    assert send_request(address, "/" + SOCKET_PATH, same_origin_headers)[0] == 403


def test_oversized_upload_is_rejected_from_headers(address):
    status, body, _ = send_request(address, address.path, {"Content-Length": "60000000"}, "POST")
    assert (status, body) == (413, b"An upload can have up to 50 MB.")
    assert send_request(address, address.path, {"Transfer-Encoding": "chunked"}, "POST")[0] == 411


def test_directory_is_not_served_as_static_files(address):
    assert send_request(address, address.path + "mine.fuzzy")[0] == 404


def test_port_in_use_reports_bad_port(address, run_cli):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        code, _, err = run_cli("serve", "--port", listener.getsockname()[1])
    assert code == 1
    assert "error[bad-port]" in err


def test_missing_ui_extra_reports_install_command(run_cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "nicegui", None)
    code, _, err = run_cli("serve")
    assert code == 1
    assert "pip install 'fuzzydsl[ui]'" in err


@pytest.mark.parametrize("name", ["../away.fuzzy", "{outside}/away.fuzzy"])
def test_serve_rejects_file_outside_directory(address, run_cli, tmp_path, name):
    code, _, err = run_cli("serve", name.format(outside=tmp_path.parent))
    assert code == 1
    assert "error[outside-folder]" in err
