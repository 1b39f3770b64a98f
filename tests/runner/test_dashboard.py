"""A sweep's TensorBoard in a real browser, at the size of a small laptop's screen."""

import io
import json
import os
import re
import shutil
import subprocess
import sys
from functools import partial
from urllib.request import urlopen

import numpy as np
import pytest
from helpers import SMALL, TRADEOFF_ID, as_frame
from PIL import Image

from mocrb.runner import compare
from mocrb.runner.report import leaderboard
from mocrb.runner.report.report import Report
from mocrb.runner.sweep.overview import Overview

WIDTH, HEIGHT = 1280, 800
FLAGS = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
FLAGS += " --disable-component-update --disable-sync"
AGENTS = {"ours (a+b) [1]": "mou-ucb", "LinUCB": "linucb"}
COLOURS = [(0x42, 0x50, 0x66), (0x12, 0xB5, 0xCB)]  # TensorBoard's first two
CHART = "tf-custom-scalar-margin-chart-card"
# The elements that match a selector, also inside shadow roots.
FIND = """
const find = (root, selector) => [
    ...root.querySelectorAll(selector),
    ...[root, ...root.querySelectorAll("*")].flatMap(each => each.shadowRoot ? find(each.shadowRoot, selector) : []),
];
"""


@pytest.fixture
def browser():
    """With MOCRB_CHROMIUM set, as in CI, whatever is missing is a failure."""
    program, driver = os.environ.get("MOCRB_CHROMIUM") or shutil.which("chromium"), shutil.which("chromedriver")
    if not os.environ.get("MOCRB_CHROMIUM") and not (program and driver):
        pytest.skip("needs chromium and chromedriver on the PATH: apt-get install chromium chromium-driver")
    assert driver, "chromedriver is not on the PATH"  # without one, selenium would download it
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = program
    for flag in FLAGS.split() + ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0):
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        screen = {"width": WIDTH, "height": HEIGHT, "deviceScaleFactor": 1, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        yield browser


@pytest.fixture
def address(tmp_path):
    """Of a TensorBoard that starts before the sweep."""
    flags = ["--logdir", tmp_path / "out/tensorboard", "--host", "127.0.0.1", "--port", "0", "--reload_interval", "1"]
    with subprocess.Popen(
        [sys.executable, "-m", "tensorboard.main", *flags], stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            yield next(found[0] for line in server.stderr if (found := re.search(r"http://127\S+", line)))
        finally:
            server.terminate()


def until(browser, condition):
    from selenium.common import StaleElementReferenceException
    from selenium.webdriver.support.wait import WebDriverWait

    return WebDriverWait(browser, 40, 0.3, [StaleElementReferenceException]).until(lambda _: condition())


def on_screen(browser, selector, value="each.textContent.trim()"):
    """A value of each matching element whose content starts on the first screen."""
    visible = f"box.width && box.left + 80 < {WIDTH} && box.top < {HEIGHT}"
    script = f"""return find(document, arguments[0])
        .filter(each => {{ const box = each.getBoundingClientRect(); return {visible}; }}).map(each => {value})"""
    return browser.execute_script(FIND + script, selector)


def pixels(browser, selector, colour):
    """How many of the first such element's pixels have this colour."""
    boxes = on_screen(browser, selector, "each.getBoundingClientRect().toJSON()")
    screen = Image.open(io.BytesIO(browser.get_screenshot_as_png())).convert("RGB")
    shown = [screen.crop([box[side] for side in ("left", "top", "right", "bottom")]) for box in boxes[:1]]
    return sum((abs(np.asarray(each, int) - colour).max(axis=2) < 25).sum() for each in shown)


def open_tab(browser, name):
    browser.find_element("css selector", f".plugin-name[data-plugin-id={name}]").click()


def served(address, path):
    with urlopen(f"{address}data/{path}") as answer:
        return json.load(answer)


def test_the_first_screen_names_the_leaders_and_curves_and_bands_are_drawn(browser, address, tmp_path, monkeypatch):
    show_settings = Overview.show_settings

    def open_at_once(overview, chosen):
        until(browser, lambda: served(address, "plugins_listing")["custom_scalars"]["enabled"])
        browser.get(address)
        assert until(browser, lambda: browser.current_url.partition("#")[2]) == "timeseries"
        show_settings(overview, chosen)

    monkeypatch.setattr(Overview, "show_settings", open_at_once)
    monkeypatch.setattr(Report, "write", lambda _: None)
    # Simulated data and modelled users, and a table whose name is not a plain word.
    as_frame(SMALL).to_csv(table := tmp_path / "a (b)+[c.csv", index=False)
    options = {"data": [SMALL, str(table)], "delay": [0, 1], "embeddings": False, "n_users": 8, "trials": 60}
    compare(AGENTS, env=TRADEOFF_ID, seeds=2, jobs=1, out=tmp_path / "out", progress=False, **options)

    def last_step():
        images = served(address, "plugin/images/images?run=leaderboard&sample=0&tag=Modelled/+leaderboard")
        return images[-1]["step"]

    until(browser, lambda: last_step() == 16)
    browser.find_element("css selector", "app-header-reload button").click()
    until(browser, lambda: on_screen(browser, "image-card .step") == ["Step 16"])
    size = "[each.naturalWidth, each.naturalHeight, each.width, each.height]"
    until(browser, lambda: on_screen(browser, "image-card img", size) == [[leaderboard.WIDTH, leaderboard.HEIGHT] * 2])
    until(browser, lambda: all(pixels(browser, "line-chart .series-view", each) > 50 for each in COLOURS))
    tags = served(address, "plugin/scalars/tags")
    assert tags.keys() == AGENTS.keys() and all(e["description"] for run in tags.values() for e in run.values())

    open_tab(browser, "custom_scalars")
    for shape, paint in (("line", "stroke"), ("area", "fill")):
        drawn = f"""new Set(find(each, "path.{shape}").filter(path => path.getBBox().height > 1)
            .map(path => path.getAttribute("{paint}")).filter(colour => /^#/.test(colour))).size"""
        until(browser, partial(lambda drawn: on_screen(browser, CHART, drawn) == [len(AGENTS)] * 4, drawn))

    open_tab(browser, "hparams")
    until(browser, lambda: {*AGENTS, "alpha", "gamma"} <= set(on_screen(browser, ".table-cell")))
    assert "simulated, delay=0: CTR (simulated)" in on_screen(browser, ".table-header")
