"""Launch a browser and simulate user input. The benchmark uses this module too."""

import os
import shutil
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

ROOT = Path(__file__).parents[2]
VIEWPORT_SIZE = {"width": 1366, "height": 768}
OFFLINE_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


@contextmanager
def launch_chromium():
    path = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
    assert path, "install Chromium, or name it in the variable CHROMIUM"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=OFFLINE_FLAGS)
        yield browser.new_context(viewport=VIEWPORT_SIZE, reduced_motion="reduce")
        browser.close()


class BrowserDriver:
    def __init__(self, page, address, screenshot_directory=None):
        self.page, self._address, self._screenshot_directory = page, address, screenshot_directory

    def open_page(self, path=""):
        self.page.goto(self._address + path)
        self.wait_for_handshake()

    def reload(self):
        self.page.reload()
        self.wait_for_handshake()

    def wait_for_handshake(self):
        self.page.wait_for_function("window.did_handshake")

    def __getitem__(self, selector):
        return self.page.locator(selector)

    def expect_text(self, text):
        expect(self.page.get_by_text(text).first).to_be_visible()

    def click(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def click_dialog_button(self, name):
        """Click the dialog button `name`, and wait until the dialog closes."""
        button = self.page.get_by_role("dialog").get_by_role("button", name=name, exact=True).element_handle()
        button.click()
        button.wait_for_element_state("hidden")

    def select_tab(self, name):
        self.page.get_by_role("tab", name=name).click()

    def get_field(self, label):
        return self.page.get_by_label(label, exact=True).and_(self["input, textarea"])

    def select_option(self, label, option):
        self[".q-select"].filter(has=self.page.get_by_label(label, exact=True)).click()
        self.page.get_by_role("option", name=option, exact=True).click()
        self.page.keyboard.press("Escape")
        expect(self[".q-menu"]).to_have_count(0)

    def open_table(self, name):
        self.page.get_by_role("button", name="Open a table").or_(
            self.page.get_by_role("button", name="Open", exact=True)
        ).click()
        self.click_dialog_button(name)
        expect(self[".file"]).to_have_text(name)

    def upload(self, name, content):
        self["input[type=file]"].set_input_files({"name": name, "mimeType": "text/plain", "buffer": content})

    def download(self, button, directory):
        with self.page.expect_download() as download_info:
            self.click(button)
        download_info.value.save_as(path := directory / download_info.value.suggested_filename)
        return path

    def insert_text(self, text, *, replace=False):
        """Append `text` in the editor, or substitute it for the whole text if `replace`."""
        expect(self.page.get_by_role("dialog")).to_have_count(0)  # A dialog would take the focus.
        self[".cm-content"].focus()
        self.page.keyboard.press("ControlOrMeta+a" if replace else "ControlOrMeta+End")
        self.page.keyboard.insert_text(text)

    def save_screenshot(self, name):
        if self._screenshot_directory:
            self.page.wait_for_timeout(700)
            self.page.screenshot(path=Path(self._screenshot_directory, f"{name}.png"))
