"""Editing on the page, in Chromium."""

import io
import re
import zipfile

import av
import numpy as np
import pytest
from brackets import bracket
from browsing import button, download, drop, halves, nudge, pick, screen, slider, states
from clips import save_clip
from playwright.sync_api import expect
from scenes import dark, gap, good, noisy, save, shown, with_alpha

import midtone


def test_a_photo_is_compared_adjusted_and_downloaded_as_the_command_writes_it(page, tmp_path):
    drop(page, source := save(tmp_path / "café.jpg"))
    before, after = halves(page)
    start = slider(page, "Exposure").input_value()
    assert float(start) == pytest.approx(midtone.fix_file(source).controls["exposure"], abs=0.03)
    expect(thumbnail := page.locator("#strip img")).to_have_attribute("src", re.compile("blob"))
    first = thumbnail.get_attribute("src")
    page.keyboard.down("Space")
    assert halves(page)[1] < 0.7 * after
    page.keyboard.up("Space")
    page.get_by_role("slider", name="Divider").press("Home")
    assert halves(page)[0] > 1.4 * before
    nudge(page, "Exposure", 2)
    assert halves(page)[1] > after + 30
    expect(thumbnail).not_to_have_attribute("src", first)
    nudge(page, "Shadows", -0.3)
    button(page, "Reset exposure").click()
    expect(slider(page, "Exposure")).to_have_value(start)
    button(page, "Auto white balance").click()
    page.get_by_role("button", name="Download options").click()
    page.get_by_label("Format").select_option("WebP")
    page.get_by_label("Quality").fill("70")
    page.get_by_label("Long side").fill("200")
    page.get_by_label("Remove the place").check()
    button(page, "Done").click()
    options = {"format": "webp", "quality": 70, "strip": True, "resize": 200}
    wanted = midtone.fix_file(source, shadows=-0.3, white_balance="auto", **options).destination
    assert download(page) == (wanted.name, wanted.read_bytes())


def test_the_keys_do_what_the_help_says_wherever_the_focus_is(page, tmp_path):
    photo = noisy(np.tile(dark(step=1), (3, 3, 1)))
    pick(page, save(tmp_path / "a.png", photo), save(tmp_path / "b.png", good(step=4)))
    page.get_by_role("slider", name="Divider").press("Home")
    for key in ("ArrowUp", "z", "Shift+ArrowRight"):
        slider(page, "Warmth").press(key)
    height, width, _ = (pixels := screen(page)).shape
    top, left = (1200 - height + 1) // 2, (1800 - width) // 2 + 120
    wanted = midtone.fix(photo, warmth=0.01)
    assert min(gap(pixels, wanted[row : row + height, left : left + width]).mean() for row in (top - 1, top)) < 2.5
    button(page, "Reset").press("Space")
    expect(states(page).first).to_have_text("Adjusted")
    place = slider(page, "Warmth").bounding_box()
    slider(page, "Warmth").press("ArrowRight")
    expect(page.locator("#name")).to_have_text("b.png")
    expect(slider(page, "Warmth")).to_be_focused()
    assert slider(page, "Warmth").bounding_box() == place
    for key in "z-":
        page.keyboard.press(key)
    expect(page.locator("#zoom")).to_have_text("100 %")
    page.locator("#strip .open").last.press("Delete")
    expect(page.locator("#strip .open")).to_be_focused()


def test_applying_to_all_and_removing_can_be_undone_and_redone(page, tmp_path):
    pick(page, *(save(tmp_path / f"{name}.png", good(step=4)) for name in "abc"))
    expect(page.locator("#facts")).to_contain_text("100")
    slider(page, "Strength").fill("0.5")
    expect(page.locator("#facts")).to_have_text(re.compile("100$"))
    page.keyboard.press("ArrowRight")
    button(page, "Apply to all").click()
    expect(states(page).first).not_to_have_text("Adjusted")
    page.locator("#toast").get_by_role("button", name="Undo").click()
    expect(states(page).first).to_have_text("Adjusted")
    page.keyboard.press("ArrowLeft")
    for _ in range(5):
        page.keyboard.down("Delete")
    page.keyboard.up("Delete")
    expect(states(page)).to_have_count(2)
    for key in ["Delete"] * 2 + ["Control+z"] * 3:
        page.keyboard.press(key)
    expect(page.locator("#strip .name")).to_have_text(["a.png", "b.png", "c.png"])
    expect(slider(page, "Strength")).to_have_value("0.5")
    assert screen(page).max() > 200
    page.keyboard.press("Control+Shift+z")
    expect(page.locator("#strip .name")).to_have_text(["b.png", "c.png"])


def test_the_others_are_matched_to_a_photo_even_after_it_is_removed(page, tmp_path):
    paths = save(tmp_path / "a.png", dark(stops=-1)), save(tmp_path / "b.png")
    pick(page, *paths)
    slider(page, "Strength").fill("0")
    nudge(page, "Warmth", 0.3)
    wanted = halves(page)[1]
    button(page, "Match others").click()
    page.keyboard.press("Delete")
    expect(states(page)).to_have_text("Matched")
    assert halves(page)[1] == pytest.approx(wanted, abs=3)
    assert float(slider(page, "Exposure").input_value()) == pytest.approx(2.5, abs=0.5)
    assert (
        download(page)[1] == midtone.fix_file(paths[1], like=paths[0], strength=0, warmth=0.3).destination.read_bytes()
    )


def test_download_all_sums_up_its_notes_and_a_bad_file_stops_nothing(page, tmp_path):
    (tmp_path / "text").write_text("no photo")
    paths = tmp_path / "text", save(tmp_path / "a.png", with_alpha(dark())), save(tmp_path / "b.png")
    drop(page, *paths, names=["<img src=x onerror=alert(1)>.jpg", "a.png", "b.png"])
    expect(page.locator("#strip .name").first).to_have_text("<img src=x onerror=alert(1)>.jpg")
    expect(states(page).first).to_have_text("it is not a picture or a clip in a format that midtone reads")
    page.get_by_label("Model").select_option("swift-bold")
    button(page, "Apply to all").click()
    page.get_by_role("button", name="Download options").click()
    page.get_by_label("Format", exact=True).select_option("JPEG")
    button(page, "Done").click()
    archive = zipfile.ZipFile(io.BytesIO(download(page, "Download all")[1]))
    assert archive.namelist() == ["a-fixed.jpg", "b-fixed.jpg"]
    wanted = midtone.fix_file(paths[2], model="swift-bold", format="jpg").destination
    assert archive.read("b-fixed.jpg") == wanted.read_bytes()
    expect(page.locator("#job-title")).to_have_text("2 files saved, 1 failed")
    expect(page.locator("#job-lines")).to_contain_text("a.png: JPEG holds no transparency")


def test_a_folders_frames_are_fused_and_a_failed_fusion_keeps_the_ticks(page, tmp_path):
    paths = [save(tmp_path / f"in/{k}.jpg", frame) for k, frame in enumerate(bracket(step=2))]
    for other in ("9.jpg", ".thumbnails/0.jpg"):
        save(tmp_path / "in" / other, good("astronaut", 4))
    (tmp_path / "in/notes").mkdir()
    (tmp_path / "in/notes/a.txt").write_text("no photo")
    page.locator("#folder").set_input_files(tmp_path / "in/notes")
    expect(page.locator("#status")).to_have_text("No photos or clips to add; 1 other file passed over")
    page.locator("#folder").set_input_files(tmp_path / "in")
    expect(page.locator("#status")).to_have_text("4 ready, 2 other files passed over")
    for key in ["s", "ArrowRight"] * 4 + ["f"]:
        page.keyboard.press(key)
    expect(page.locator("#notice")).to_contain_text("the frames of a bracket have one size")
    expect(page.locator(".tick:checked")).to_have_count(4)
    for key in ("Delete", "s", "f"):
        page.keyboard.press(key)
    expect(page.locator("#name")).to_have_text("1-fused.jpg")
    expect(page.locator(".tick:checked")).to_have_count(0)
    page.get_by_label("Reference").select_option("2.jpg")
    assert download(page) == ("2-fused.jpg", midtone.fuse_files(paths, reference=paths[2]).destination.read_bytes())
    after = halves(page)[1]
    nudge(page, "Exposure", -2)
    assert halves(page)[1] < after - 20


def test_a_clip_is_scrubbed_and_played_and_one_that_is_cut_short_is_refused(page, tmp_path):
    frames = [0 * dark(step=4)] * 8 + [dark(step=4)] * 4
    clip, cut = save_clip(tmp_path / "a.webm", frames, "libvpx", options={"deadline": "realtime"}), tmp_path / "b.mp4"
    with av.open(save_clip(tmp_path / "b.mkv")) as whole, av.open(cut, "w", options={"movflags": "faststart"}) as copy:
        copy.add_stream_from_template(whole.streams.video[0])
        copy.mux([packet for packet in whole.demux() if packet.size])
    cut.write_bytes(cut.read_bytes()[:-200])
    drop(page, clip, cut, kind="paste")
    expect(states(page)).to_have_text(["Clip", re.compile("cut short")])
    assert halves(page)[1] > 30
    slider(page, "Time in the clip").fill("0.08")
    assert halves(page)[1] < 3
    button(page, "Play the result").click()
    expect(page.locator("#player")).to_have_js_property("videoWidth", 150)
    nudge(page, "Warmth", 0.2)
    expect(page.locator("#player")).to_be_hidden()


def test_small_windows_keep_the_photo_and_download_in_view_and_every_control_has_a_name(page, tmp_path):
    pick(page, save(tmp_path / "a.jpg"))
    for width, height in ((1366, 625), (390, 660)):
        page.set_viewport_size({"width": width, "height": height})
        slider(page, "Denoise").scroll_into_view_if_needed()
        for part in (
            page.locator("#canvas"),
            slider(page, "Denoise"),
            button(page, "Download"),
            page.locator("#theme"),
        ):
            expect(part).to_be_in_viewport(ratio=0.99)
    assert slider(page, "Denoise").bounding_box()["height"] >= 44
    colours = []
    for _ in range(2):
        colours.append(shown(io.BytesIO(page.screenshot()))[2, 2].mean())
        page.get_by_role("button", name="theme").click()
    assert colours[0] > 200 > 50 > colours[1]
    lines, roles = (
        page.locator("body").aria_snapshot().splitlines(),
        ("button", "slider", "checkbox", "combobox", "img"),
    )
    controls = [line for line in lines if any(f"- {role}" in line for role in roles)]
    assert len(controls) > 30
    assert [line for line in controls if '"' not in line] == []


def test_the_docs_of_the_api_load_with_nothing_from_outside(page, server):
    page.goto(server.link + "docs")
    expect(page.get_by_text("/api/fuse")).to_be_visible()
