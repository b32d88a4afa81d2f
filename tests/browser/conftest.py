"""One workbench on a directory of examples, and Chromium to drive it.

Set SCREENSHOTS to a directory to save screenshots of the tests.
"""

import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect

from browser.driver import ROOT, BrowserDriver, launch_chromium
from workbench.server_process import run_server

expect.set_options(timeout=20_000)


@pytest.fixture(scope="session")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("outside") / "plant"
    directory.mkdir()
    for name in (
        "tipper.fuzzy",
        "penguins.fuzzy",
        "penguins.csv",
        "macro/us_macro.csv",
        "macro/recession.csv",
    ):
        shutil.copy(ROOT / "examples" / name, directory)
    return directory


@pytest.fixture(scope="session")
def address(directory):
    with run_server(directory, "--plugin", Path(__file__).parent / "slow_plugin.py", "--jobs", "1") as server:
        yield server.address
    assert "Traceback" not in server.stderr


@pytest.fixture(scope="session")
def browser():
    with launch_chromium() as context:
        yield context


@pytest.fixture
def driver(browser, address, request):
    """Yield a `BrowserDriver`. A script error, or a request outside the workbench, fails the test."""
    page, errors = browser.new_page(), []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on(
        "request",
        lambda page_request: (
            page_request.url.startswith((address, "data:", "blob:")) or errors.append(page_request.url)
        ),
    )
    browser_driver = BrowserDriver(page, address, os.environ.get("SCREENSHOTS"))
    yield browser_driver
    browser_driver.save_screenshot(request.node.name)
    page.close()
    assert errors == []
