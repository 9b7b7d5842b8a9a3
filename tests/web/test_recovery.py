"""The page loses no work to a reload, a restart of the server or a failed request. The photos are camera-sized."""

import io
import re
import zipfile

import pytest
from brackets import bracket
from browsing import button, download, halves, hold, nudge, pick, saved, slider, states
from playwright.sync_api import expect
from scenes import save

import midtone


def expected(source, **options):
    return midtone.fix_file(source, overwrite=True, **options).destination.read_bytes()


def test_photos_and_settings_outlive_a_reload_and_then_a_restart(page, serve, camera_photos):
    with serve() as first:
        page.goto(first.link)
        pick(page, camera_photos[0])
        nudge(page, "Exposure", -1)
        value, levels = slider(page, "Exposure").input_value(), halves(page)
        page.reload()
        assert halves(page) == pytest.approx(levels)
        page.wait_for_function("performance.getEntriesByType('resource').some(({name}) => name.endsWith('/source'))")
    expect(page.get_by_role("alert")).to_contain_text("midtone is not running")
    expect(states(page)).to_have_text("Offline")
    nudge(page, "Exposure", -1)
    expect(page.get_by_text("Not up to date")).to_be_visible()
    with serve("--port", str(first.client.base_url.port)):
        expect(states(page)).to_have_text("Adjusted")
        expect(page.get_by_role("alert")).to_be_hidden()
        assert halves(page)[1] < levels[1] - 10
        nudge(page, "Exposure", 1)
        expect(slider(page, "Exposure")).to_have_value(value)
        assert halves(page) == pytest.approx(levels)


def test_leaving_while_photos_are_read_asks_first_and_loses_no_settings(page, camera_photos):
    prompts = []
    page.on("dialog", lambda dialog: (prompts.append(dialog.type), dialog.accept()))
    page.route("**/page/items?*", lambda route: None)
    page.locator("#files").set_input_files(camera_photos)
    button(page, "Auto white balance").click()
    page.reload()
    page.unroute("**/page/items?*")
    assert prompts == ["beforeunload"]
    expect(states(page)).to_have_text([re.compile("Add it again")] * 3)
    pick(page, camera_photos[0])
    expect(states(page)).to_have_text(["Adjusted", *[re.compile("Add it again")] * 2])


def test_a_fusion_and_a_download_go_on_after_a_reload(page, tmp_path):
    paths = [save(tmp_path / f"{k}.jpg", frame) for k, frame in enumerate(bracket(stops=(-1, 1), step=2))]
    pick(page, *paths)
    page.route("**/fusions", lambda route: None, times=1)
    with page.expect_request("**/fusions"):
        for key in ("s", "ArrowRight", "s", "f", "d"):
            page.keyboard.press(key)
    assert saved(page, page.reload)[1] == midtone.fuse_files(paths).destination.read_bytes()


def test_a_failed_request_during_a_download_is_named_and_can_be_retried(page, camera_photos):
    pick(page, *camera_photos[:2])
    nudge(page, "Contrast", 0.2)
    page.route("**/result", lambda route: route.abort(), times=1)
    assert zipfile.ZipFile(io.BytesIO(download(page, "Download all")[1])).namelist() == ["b-fixed.jpg"]
    expect(page.locator("#job")).to_contain_text("a.jpg: midtone did not answer")
    expect(states(page).first).to_have_text("Adjusted")
    archive = zipfile.ZipFile(io.BytesIO(download(page, "Retry")[1]))
    assert archive.read("a-fixed.jpg") == expected(camera_photos[0], contrast=0.2)


def test_a_slow_server_is_shown_to_be_behind_and_the_file_follows_the_sliders(page, tmp_path):
    pick(page, source := save(tmp_path / "a.jpg"))
    halves(page)
    release = hold(page, "**/view?thumbnail=false")
    nudge(page, "Exposure", 1)
    release(expect(page.get_by_text("Updating…")).to_be_visible)
    expect(page.get_by_text("Updating…")).to_be_hidden()
    release = hold(page, "**/result")
    button(page, "Download").click()
    expect(page.get_by_role("progressbar", name="Progress of the download")).to_be_visible()
    _, data = saved(page, lambda: release(lambda: nudge(page, "Exposure", -2)))
    assert data == expected(source, exposure=-1)
