"""Real Chromium, and what must hold on every page of the console."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

FLAGS = (
    "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
    "--disable-component-update", "--disable-sync",
)  # fmt: skip
PHONE = {"width": 375, "height": 740}
DESKTOP = {"width": 1280, "height": 800}


@pytest.fixture(scope="module")
def browser():
    found = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    if (path := next(found, None)) is None:
        (pytest.fail if os.environ.get("REQUIRE_BROWSER") else pytest.skip)("no Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=FLAGS)


@pytest.fixture
def page(browser):
    """On a phone. No script may fail, break the policy, raise a dialog or leave the machine."""
    page, wrongs = browser.new_page(viewport=PHONE), []
    page.on("pageerror", lambda error: wrongs.append(error))
    page.on("dialog", lambda dialog: (wrongs.append(dialog.message), dialog.dismiss()))
    page.on("console", lambda said: "status of 4" in said.text or wrongs.append(said.text))
    page.on("request", lambda r: r.url.startswith("http://127.0.0.1:") or wrongs.append(r.url))
    yield page
    page.close()
    assert not wrongs


def sound(page):
    """Opens every fold, checks what must hold on any page, and returns its text."""
    page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
    expect(page.locator(".chart:not(:has(.main-svg .trace))")).to_have_count(0)
    width = page.viewport_size["width"]
    assert page.evaluate("document.documentElement.scrollWidth") == width, page.url
    assert page.locator("h1").count() == 1
    assert not page.locator("main img, main script, a[href*=planted], a[href^=java]").count()
    return page.locator("main").inner_text()


def follow(page, name):
    page.get_by_role("link", name=name).first.click()
    page.wait_for_load_state()
    return sound(page)
