import base64
import io
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from brackets import bracket
from clips import save_clip
from playwright.sync_api import expect, sync_playwright
from scenes import dark, gap, good, noisy, save, shown

import midtone

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
expect.set_options(timeout=30_000)

SEND = """([kind, files]) => {
    const data = new DataTransfer();
    const bytes = (text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
    for (const [name, text] of files) data.items.add(new File([bytes(text)], name));
    const Kind = kind === "drop" ? DragEvent : ClipboardEvent;
    document.dispatchEvent(new Kind(kind, { dataTransfer: data, clipboardData: data }));
}"""


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser, server):
    faults = []
    with browser.new_context(viewport={"width": 1100, "height": 720}) as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        page.on(
            "request", lambda request: request.url.startswith((server.link, "blob:", "data:")) or faults.append(request)
        )
        page.goto(server.link)
        yield page
    assert faults == []


def drop(page, *paths, kind="drop", names=()):
    names = names or [path.name for path in paths]
    files = [[name, base64.b64encode(path.read_bytes()).decode()] for name, path in zip(names, paths, strict=True)]
    page.evaluate(SEND, [kind, files])
    expect(page.get_by_role("status").last).to_contain_text("ready")


def screen(page):
    """The canvas, once every preview has arrived."""
    expect(page.locator("#stage")).to_have_attribute("aria-busy", "false")
    return shown(io.BytesIO(base64.b64decode(page.evaluate("canvas.toDataURL()").partition(",")[2])))


def halves(page):
    pixels = screen(page)[200:300]
    return pixels[:, 200:380].mean(), pixels[:, 430:610].mean()


def download(page, button):
    with page.expect_download() as waiting:
        page.get_by_role("button", name=button, exact=True).click()
    return waiting.value.suggested_filename, Path(waiting.value.path()).read_bytes()


def test_a_dropped_photo_is_compared_adjusted_and_downloaded_as_the_command_writes_it(page, tmp_path):
    drop(page, source := save(tmp_path / "café.jpg"))
    before, after = halves(page)
    page.keyboard.down("Space")
    assert halves(page)[1] < 0.6 * after
    page.keyboard.up("Space")
    page.get_by_role("slider", name="Divider").press("Home")
    assert halves(page)[0] > 1.7 * before
    page.get_by_label("Exposure", exact=True).fill("3")
    assert halves(page)[1] > after + 40
    page.get_by_label("Exposure", exact=True).fill("-1")
    assert halves(page)[1] < after - 10
    wanted = midtone.fix_file(source, exposure=-1).destination
    assert download(page, "Download") == (wanted.name, wanted.read_bytes())
    page.reload()
    expect(page.get_by_label("Exposure", exact=True)).to_have_value("-1")


def test_at_100_percent_the_screen_shows_the_results_own_pixels_and_pans(page, tmp_path):
    photo = noisy(np.tile(dark(step=1), (3, 3, 1)))
    drop(page, save(tmp_path / "a.png", photo))
    page.get_by_role("slider", name="Divider").press("Home")
    page.keyboard.press("z")
    page.locator("#canvas").press("Shift+ArrowRight")
    height, width, _ = (pixels := screen(page)).shape
    top, left = (1200 - height) // 2, (1800 - width) // 2 + 120
    assert gap(pixels, midtone.fix(photo)[top : top + height, left : left + width]).mean() < 2.5


def test_a_bad_file_shows_its_cause_and_the_rest_go_on(page, tmp_path):
    (tmp_path / "text").write_text("no photo")
    paths = (
        tmp_path / "text",
        save(tmp_path / "a.heic.png"),
        save(tmp_path / "b.png", good()),
        save(tmp_path / "c.png", dark(stops=-1.5)),
    )
    drop(page, *paths, names=["<img src=x onerror=alert(1)>.jpg", "a.png", "b.png", "c.png"])
    expect(page.locator("#strip .name").first).to_have_text("<img src=x onerror=alert(1)>.jpg")
    states = ["it is not a picture or a clip in a format that midtone reads", "Changed most", "Unchanged", "Fixed"]
    expect(page.locator("#strip .state")).to_have_text(states)
    page.get_by_label("Strength").fill("0.5")
    page.get_by_role("button", name="Apply to all").click()
    archive = zipfile.ZipFile(io.BytesIO(download(page, "Download all")[1]))
    assert archive.namelist() == ["a-fixed.png", "b-fixed.png", "c-fixed.png"]
    assert archive.read("c-fixed.png") == midtone.fix_file(paths[3], strength=0.5).destination.read_bytes()


def test_the_frames_of_a_picked_folder_are_fused_from_the_keyboard(page, tmp_path):
    paths = [save(tmp_path / f"in/{k}.jpg", frame) for k, frame in enumerate(bracket(step=2))]
    (tmp_path / "in/.DS_Store").write_text("clutter")
    page.locator("#folder").set_input_files(tmp_path / "in")
    expect(page.locator("#status")).to_have_text("3 ready")
    for key in ("s", "ArrowRight", "s", "ArrowRight", "s"):
        page.keyboard.press(key)
    expect(page.locator("#clipping")).to_contain_text("% highlights")
    page.keyboard.press("f")
    expect(page.locator("#name")).to_have_text("1-fused.jpg")
    assert download(page, "Download")[1] == midtone.fuse_files(paths).destination.read_bytes()


def test_a_pasted_clip_is_previewed_and_played(page, tmp_path):
    drop(page, save_clip(tmp_path / "a.webm", codec="libvpx-vp9"), kind="paste")
    assert screen(page)[200:300, 410:500].mean() > 50
    page.get_by_role("button", name="Play the result").click()
    expect(page.locator("#player")).to_have_js_property("videoWidth", 160)


def test_it_fits_a_narrow_window_has_two_themes_and_names_every_control(page, tmp_path):
    page.set_viewport_size({"width": 360, "height": 700})
    drop(page, save(tmp_path / "a.jpg"))
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    colours = []
    for _ in range(2):
        colours.append(shown(io.BytesIO(page.screenshot()))[2, 2].mean())
        page.get_by_role("button", name="theme").click()
    assert colours[0] > 200 > 50 > colours[1]
    lines = page.locator("body").aria_snapshot().splitlines()
    controls = [line for line in lines if any(f"- {role}" in line for role in ("button", "slider", "checkbox", "img"))]
    assert len(controls) > 15
    assert [line for line in controls if '"' not in line] == []


def test_the_docs_of_the_api_load_with_nothing_from_outside(page, server):
    page.goto(server.link + "docs")
    expect(page.get_by_text("/api/fuse")).to_be_visible()
