"""The page's own endpoints, and the previews behind them."""

import base64
import io
import json
import mimetypes
import os
import stat
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor

import dngs
import numpy as np
import pytest
from brackets import bracket, light
from fastapi.testclient import TestClient
from PIL import Image
from scenes import dark, gap, good, noisy, save, shown

import midtone
from midtone.image.raster import Raster
from midtone.photo.options import Adjustments
from midtone.photo.preview import Preview, View
from midtone.web.app import create_app
from midtone.web.guard import Access
from midtone.web.workspace import Workspace


def upload(server, path):
    return server.client.post("/page/items", params={"name": path.name}, content=path.read_bytes()).json()


def view(server, item, step=1, **edit):
    viewport = {"step": step, "box": [0, 0, 9999, 9999], "edit": edit}
    return server.client.post(f"/page/items/{item['key']}/view", json=viewport)


def result(server, item, **download):
    server.client.post(f"/page/items/{item['key']}/result", json=download).raise_for_status()
    return server.client.get(f"/page/items/{item['key']}/result")


def pixels(answer):
    return shown(io.BytesIO(answer.raise_for_status().content))


@pytest.mark.parametrize(
    "adjustments", [Adjustments(), Adjustments(0.6, -0.5, 0.4, warmth=0.3, white_balance="auto"), Adjustments(0)]
)
@pytest.mark.parametrize("region", [np.s_[0:90, 0:70], np.s_[131:333, 205:470], np.s_[400:480, 500:680]])
def test_a_preview_at_full_size_is_that_part_of_the_result(adjustments, region):
    framed = np.pad(noisy(dark(step=1)), ((40, 40), (40, 40), (0, 0)), constant_values=255)
    preview = Preview(View(Raster(framed)), midtone.load_model())
    assert gap(preview.after(region, 1, adjustments), midtone.fix(framed, **vars(adjustments))[region]).max() <= 1


def test_a_reduced_preview_looks_like_the_result_and_tells_the_automatic_controls(server, tmp_path):
    item, wanted = upload(server, source := save(tmp_path / "a.png", dark(step=1))), midtone.fix_file(source)
    assert item["change"] > 10 > upload(server, save(tmp_path / "b.png", good()))["change"]
    assert gap(pixels(view(server, item, 4)), Image.open(wanted.destination).reduce(4)).mean() < 4
    assert item["automatic"] == pytest.approx(wanted.controls)
    halved = view(server, item, 4, adjustments={"strength": 0.5, "exposure": 1}).headers["x-midtone-controls"]
    assert json.loads(halved)["exposure"] == pytest.approx(wanted.controls["exposure"] / 2)


@pytest.mark.parametrize("model", ["swift-bold", "fourllie"])
def test_another_model_is_previewed_as_it_is_saved(server, tmp_path, model):
    item = upload(server, save(tmp_path / "a.png", dark(step=4)))
    edit = {"model": model, "adjustments": {"strength": 0.8, "warmth": 0.5, "exposure": -0.5}}
    saved = pixels(result(server, item, edit=edit))
    assert gap(pixels(view(server, item, **edit)), saved).mean() < 2 < gap(pixels(view(server, item)), saved).mean()


def test_a_photo_that_was_corrected_before_is_previewed_without_a_second_correction(server, tmp_path):
    marked = midtone.fix_file(save(tmp_path / "a.png"), strength=0.2).destination
    item = upload(server, marked)
    assert (item["corrected"], item["change"], any(item["automatic"].values())) == (True, 0, False)
    for edit in ({}, {"adjustments": {"exposure": 1}}):
        assert gap(pixels(view(server, item, **edit)), pixels(result(server, item, edit=edit))).mean() < 2


def test_a_raw_photos_preview_follows_the_exposure_as_its_file_does(server, tmp_path):
    item = upload(server, dngs.write(tmp_path / "a.dng", (light(step=2) * 0.7).astype(np.float32)))
    edit = {"adjustments": {"exposure": -2}}
    saved = Image.fromarray(pixels(result(server, item, edit=edit, format="png")))
    developed = midtone.fix(pixels(view(server, item)), strength=0, exposure=-2)
    assert gap(pixels(view(server, item, **edit)), saved).mean() < 2 < gap(developed, saved).mean()
    assert gap(pixels(view(server, item, 2, **edit)), saved.reduce(2)).mean() < 3


def test_a_fusion_outlives_its_frames_and_takes_a_reference_and_controls(server, tmp_path):
    paths = [save(tmp_path / f"{k}.png", frame) for k, frame in enumerate(bracket())]
    keys = [upload(server, path)["key"] for path in paths]
    with ThreadPoolExecutor() as pool:
        fusing = pool.submit(server.client.post, "/page/fusions", json={"frames": keys, "reference": 0})
        while not (server.client.get("/api/health").json()["queued"] or fusing.done()):
            pass
        assert [server.client.delete(f"/page/items/{key}").status_code for key in keys] == [204] * 3
    item, wanted = fusing.result().json(), midtone.fuse_files(paths, reference=paths[0]).destination
    assert (item["name"], item["reference"]) == ("0-fused.png", 0)
    assert not [path for path in server.files() if path.parent.name in keys]
    assert result(server, item, edit={"adjustments": {"strength": 0}}).content == wanted.read_bytes()
    edit = {"adjustments": {"strength": 0, "exposure": -1, "warmth": 0.4}}
    saved = pixels(result(server, item, edit=edit))
    assert gap(saved, midtone.fix(shown(wanted), **edit["adjustments"])).max() <= 1
    assert gap(saved, pixels(view(server, item, **edit))).mean() < 2
    assert pixels(result(server, item, edit=edit, resize=150)).shape == (100, 150, 3)


def test_a_folder_is_sifted_as_the_command_sifts_it(server):
    wanted = {"a.JPG": True, "2024/IMG.2024": True, ".thumbnails/a.jpg": False, "x/@eaDir/a.jpg": False, "a.xmp": False}
    files = [[path, base64.b64encode(b"\xff\xd8\xff\xe0").decode()] for path in wanted]
    files += [["notes.txt", ""], ["damaged.jpg", ""], ["picked.txt", None]]
    assert server.client.post("/page/sources", json=files).json() == [*wanted.values(), False, True, True]


def test_no_validation_text_reaches_the_page(server, tmp_path):
    item = upload(server, save(tmp_path / "a.jpg"))
    for answer in (view(server, item, 0), view(server, item, model="../swift")):
        assert (answer.status_code, answer.json()["detail"][-9:]) == (400, "reload it")


def test_scripts_are_served_as_scripts_whatever_the_system_calls_them():
    mimetypes.add_type("text/plain", ".js")
    client = TestClient(create_app(Access(), 1, 1, "cpu"), "http://localhost")
    assert client.get("/main.js").headers["content-type"].startswith("text/javascript")


@pytest.mark.skipif(os.name != "posix", reason="it reads POSIX permissions")
def test_uploads_are_closed_to_other_accounts_and_cannot_be_listed_or_guessed(server, tmp_path):
    keys = [upload(server, save(tmp_path / "a.jpg"))["key"] for _ in range(2)]
    [root] = server.scratch.glob("midtone-serve-*")
    assert {stat.S_IMODE(folder.stat().st_mode) for folder in (root, root / keys[0])} == {0o700}
    assert (len(bytes.fromhex(keys[0])), keys[0] != keys[1]) == (16, True)
    assert server.client.post("/page/heartbeat", json=["", "*", keys[0][:-1]]).json() == {}
    assert {server.client.get(f"/page/{path}").status_code for path in ("items", "items/0/source", "archives")} == {404}


@pytest.mark.skipif(os.name != "posix" or os.getuid() != 0, reason="only root can act as another account")
def test_another_account_can_neither_list_nor_read_the_workspace(monkeypatch):
    def allowed(*command):
        return subprocess.run(command, user=65534, group=65534, extra_groups=[], capture_output=True).returncode == 0

    with tempfile.TemporaryDirectory(dir="/tmp") as shared:
        os.chmod(shared, 0o1777)
        monkeypatch.setattr(tempfile, "tempdir", shared)
        workspace = Workspace()
        photo = save(workspace.new() / "a.jpg")
        assert [allowed("ls", shared), allowed("ls", workspace.root), allowed("cat", photo)] == [True, False, False]
