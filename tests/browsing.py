"""Drives the page in a browser, as a user would."""

import base64
import io
from pathlib import Path

from playwright.sync_api import expect
from scenes import shown

_SEND = """([kind, files]) => {
    const data = new DataTransfer();
    const bytes = (text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
    for (const [name, text] of files) data.items.add(new File([bytes(text)], name));
    const Kind = kind === "drop" ? DragEvent : ClipboardEvent;
    document.dispatchEvent(new Kind(kind, { dataTransfer: data, clipboardData: data }));
}"""


def drop(page, *paths, kind="drop", names=()):
    names = names or [path.name for path in paths]
    files = [[name, base64.b64encode(path.read_bytes()).decode()] for name, path in zip(names, paths, strict=True)]
    page.evaluate(_SEND, [kind, files])
    expect(page.locator("#status")).to_contain_text("ready")


def pick(page, *paths):
    page.locator("#files").set_input_files(paths)
    expect(page.locator("#status")).to_contain_text("ready")


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def slider(page, name):
    return page.get_by_role("slider", name=name, exact=True)


def nudge(page, name, by):
    """Move a slider from wherever it stands."""
    slider(page, name).fill(f"{round(float(slider(page, name).input_value()) + by, 2):g}")


def states(page):
    return page.locator("#strip .state")


def screen(page):
    """The canvas, once every preview has arrived."""
    expect(page.locator("#stage:not(.blank)")).to_have_attribute("aria-busy", "false")
    return shown(io.BytesIO(base64.b64decode(page.evaluate("canvas.toDataURL()").partition(",")[2])))


def halves(page):
    """The mean levels to the left and to the right of the divider."""
    pixels = screen(page)[150:300]
    middle = pixels.shape[1] // 2
    return pixels[:, middle - 150 : middle].mean(), pixels[:, middle : middle + 150].mean()


def saved(page, action):
    """The name and the bytes of the file that `action` makes the browser save."""
    with page.expect_download() as waiting:
        action()
    return waiting.value.suggested_filename, Path(waiting.value.path()).read_bytes()


def download(page, name="Download"):
    return saved(page, button(page, name).click)


def hold(page, pattern):
    """Keep back the matching requests. The returned function waits for one, calls `meanwhile`, and lets all go."""
    held, released = [], []
    page.route(pattern, lambda route: route.continue_() if released else held.append(route))

    def release(meanwhile=lambda: None):
        for _ in range(600):
            if held:
                break
            page.wait_for_timeout(50)
        assert held
        meanwhile()
        released.append(True)
        for route in held:
            route.continue_()

    return release
