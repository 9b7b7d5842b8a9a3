import shutil

import cv2
import pytest
from playwright.sync_api import expect, sync_playwright
from scenes import dark, save

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def playwright():
    with sync_playwright() as running:
        yield running


@pytest.fixture(scope="module")
def browser(playwright):
    if not (path := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with playwright.chromium.launch(executable_path=path) as chromium:
        yield chromium


@pytest.fixture
def page(browser, server):
    """The page. The test fails if it raises, breaks its security policy or asks for anything from elsewhere."""
    faults, own = [], ("http://127.0.0.1:", "blob:", "data:")
    with browser.new_context(viewport={"width": 1100, "height": 625}) as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        page.on("request", lambda request: request.url.startswith(own) or faults.append(request))
        page.goto(server.link)
        yield page
    assert faults == []


@pytest.fixture(scope="session")
def camera_photos(tmp_path_factory):
    """Three dark 12 MP JPEGs."""
    folder, names = tmp_path_factory.mktemp("camera"), {"a": "coffee", "b": "astronaut", "c": "chelsea"}
    return [save(folder / f"{name}.jpg", cv2.resize(dark(scene), (4000, 3000))) for name, scene in names.items()]
