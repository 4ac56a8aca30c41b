"""A headless browser for the tests of the report's page."""

import os
import shutil
from contextlib import contextmanager

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import Select


@contextmanager
def chromium():
    program = next(filter(None, map(shutil.which, ["chromium", "google-chrome"])), None)
    if not (program and shutil.which("chromedriver")):
        (pytest.fail if os.environ.get("ADVERBS_BROWSER") else pytest.skip)("No chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    flags = ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-sync"]
    flags += ["disable-background-networking", "disable-component-update"]
    if os.geteuid() == 0:
        flags.append("no-sandbox")
    for flag in flags:
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


def open_page(browser, path, width=1280):
    sizes = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", sizes)
    browser.get("about:blank")  # Or the browser would keep the earlier scroll position.
    browser.get(path.as_uri())


def find(within, selector):
    return within.find_element(By.CSS_SELECTOR, selector)


def find_all(within, selector):
    return within.find_elements(By.CSS_SELECTOR, selector)


def choose(browser, **values):
    """Sets the gallery's menus."""
    for name, value in values.items():
        Select(browser.find_element(By.NAME, name)).select_by_value(value)


def all_cards(browser):
    """The visible facts of every card that matches the gallery's filters."""
    return browser.execute_script("""
        const more = document.getElementById("show-more");
        while (!more.hidden) more.click();
        return [...document.querySelectorAll(".card")].map((card) => ({
            clip_id: card.querySelector(".note").innerText,
            action: card.querySelector(".action").innerText,
            verdict: card.querySelector(".verdict").innerText,
            ...Object.fromEntries(
                [...card.querySelectorAll("dt")].map((t) => [t.innerText, t.nextSibling.innerText])
            ),
        }));
    """)
