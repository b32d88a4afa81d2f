"""Measure the workbench's response latency on a file of 625 rules, in Chromium.

It needs the extras `ui` and `browser`. It measures wall time, so run it on an idle machine.
"""

import statistics
import sys
import tempfile
from pathlib import Path

from systems import make_grid
from timing import ROOT, print_row

sys.path += [str(ROOT / "tests/workbench"), str(ROOT / "tests/browser")]

from driver import BrowserDriver, launch_chromium
from server_process import run_server

REPEAT_COUNT = 15
#: Measures the time from the next keydown event to the first frame in which the element has changed.
LATENCY_SCRIPT = """(selector) => {
    window.latency = new Promise((resolve) => {
        addEventListener("keydown", ({ timeStamp }) => {
            const observer = new MutationObserver(() => {
                observer.disconnect();
                requestAnimationFrame(() => resolve(performance.now() - timeStamp));
            });
            const changes = { childList: true, characterData: true, subtree: true };
            observer.observe(document.querySelector(selector), changes);
        }, { once: true, capture: true });
    });
}"""


def measure_latencies(driver, selector, keys, pause_milliseconds):
    """Yield the milliseconds from `driver` pressing each of `keys` until the element `selector` changes.

    It waits `pause_milliseconds` after each key.
    """
    for key in keys:
        driver.page.evaluate(LATENCY_SCRIPT, selector)
        driver.page.keyboard.press(key)
        yield driver.page.evaluate("window.latency")
        driver.page.wait_for_timeout(pause_milliseconds)


def print_latencies(label, latencies):
    print_row(label, statistics.median(latencies), max(latencies), label_width=44)


def measure_workbench(driver):
    driver.open_page()
    driver[".picture img"].wait_for(timeout=120_000)
    driver[".q-slider [tabindex='0']"].first.focus()
    slider_keys = ["ArrowRight"] * REPEAT_COUNT
    print_latencies(
        "slider to answer, rules and charts", list(measure_latencies(driver, ".answers", slider_keys, 60))
    )
    driver.page.wait_for_timeout(1500)
    print_latencies(
        "the same, while the map is being drawn",
        list(measure_latencies(driver, ".answers", slider_keys, 260)),
    )
    driver.page.wait_for_timeout(1500)
    print_latencies("slider to map", list(measure_latencies(driver, ".picture", slider_keys, 100)))
    driver[".cm-content"].focus()
    driver.page.keyboard.press("ControlOrMeta+End")
    latencies = list(measure_latencies(driver, ".summary", ["x", "Backspace"] * REPEAT_COUNT, 800))
    print_latencies("keystroke to a mistake's message", latencies[::2])
    print_latencies("keystroke to the whole of check's findings", latencies[1::2])


if __name__ == "__main__":
    print_row("milliseconds", "median", "worst", label_width=44)
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "grid.fuzzy").write_text(make_grid(4, 5))
        with run_server(directory, "grid.fuzzy") as server, launch_chromium() as browser:
            measure_workbench(BrowserDriver(browser.new_page(), server.address))
