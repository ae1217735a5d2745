"""From a key press on an explorer's slider to the next frame, in JupyterLab in Chromium."""

import importlib.util
import secrets
import shutil
import statistics
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.timing import Row
from tensorlab.core.devices.opencl.device import OpenCLDevice

PRESSES = 12
OURS = """
from tensorlab.views import LayoutExplorer
LayoutExplorer()
"""
SMALLEST = """
from tensorlab.views.widgets.controls import Slider
from tensorlab.views.widgets.view import View
View("A number", lambda scene, C: scene.write(str(C)), {"C": Slider("C", 3, 1, 16)})
"""
PEER = """
import ipywidgets
hidden, output = LayoutExplorer(), ipywidgets.Output()
hidden.canvas.close()  # so that it sends nothing but the figure
slider = ipywidgets.IntSlider(3, 1, 16)

def redraw(change):
    hidden.controls["C"].value = change.new
    with output:
        output.clear_output(wait=True)
        display(hidden.figure())

slider.observe(redraw, "value")
ipywidgets.VBox([slider, output]).add_class("peer")
"""
# Starts a clock at the next key press, and stops it in the frame after the picture has changed.
START_CLOCK = """(view, picture) => {
    window.elapsed = new Promise(resolve => {
        let pressed;
        addEventListener("keydown", () => pressed = performance.now(), {once: true, capture: true});
        const isPicture = node => node.closest?.(picture) || node.querySelector?.(picture);
        const observer = new MutationObserver(changes => {
            if (!changes.some(change => [...change.addedNodes].some(isPicture))) return;
            observer.disconnect();
            requestAnimationFrame(() => resolve((performance.now() - pressed) / 1000));
        });
        observer.observe(view, {childList: true, subtree: true});
        setTimeout(() => resolve(null), 30000);
    });
}"""


def press(notebook: Any, view: Any, slider: Any, picture: str, key: str) -> float:
    slider.focus()
    notebook.page.wait_for_timeout(900)  # for the scroll, and the last view's still
    view.evaluate(START_CLOCK, picture)
    slider.press(key)
    seconds = notebook.page.evaluate("window.elapsed")
    assert seconds is not None, "the picture did not change"
    return seconds


def median_latencies(notebook: Any) -> list[float]:
    peer = notebook.page.locator(".peer")
    views = [(view, notebook.slider(view, "C"), "svg") for view in notebook.views.all()]
    views.append((peer, peer.get_by_role("slider"), "img"))
    rounds = [
        [press(notebook, *view, key) for view in views]
        for key in ["ArrowRight", "ArrowLeft"] * (1 + PRESSES // 2)
    ]
    assert not notebook.errors()
    return [statistics.median(times) for times in zip(*rounds[2:], strict=True)]


def latency(_: OpenCLDevice) -> Iterator[Row]:
    chromium = shutil.which("chromium")
    if not (chromium and all(map(importlib.util.find_spec, ("playwright", "jupyterlab")))):
        print("Left out explorer: it needs Chromium, Playwright and JupyterLab.", file=sys.stderr)
        return
    from playwright.sync_api import sync_playwright

    from tests.browser.conftest import Lab, start_server, wait_for_url

    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        home, token = Path(folder), secrets.token_hex(16)
        server = start_server(home, token)
        try:
            browser = playwright.chromium.launch(executable_path=chromium)
            lab = Lab(home / "notebooks", wait_for_url(server, home), token, browser)
            ours, smallest, peer = median_latencies(lab.run(OURS, SMALLEST, PEER))
        finally:
            server.terminate()
            server.wait()
    work = "`LayoutExplorer` slider to next frame"
    yield Row(work, "its figure in an `Output`", 0.33, ours, peer)
    yield Row(work, "a view of one number", None, ours, smallest)
