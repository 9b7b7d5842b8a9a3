import io
import json
import signal
import socket
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import unquote

import pytest
from brackets import bracket
from clips import save_clip
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scenes import dark, save, with_alpha

import midtone
from midtone import limits
from midtone.models.catalogue import BUNDLED
from midtone.web.workspace import Workspace, plain_name


@pytest.fixture
def photo(tmp_path):
    return save(tmp_path / "a.jpg")


def post(server, path, name=None, **options):
    return server.client.post("/api/fix", files={"file": (name or path.name, path.read_bytes())}, **options)


@pytest.mark.parametrize(
    "options", [{}, {"strength": 0.5, "exposure": 1, "denoise": 0}, {"format": "png", "strip": True}]
)
@pytest.mark.parametrize("way", ["data", "params"])
def test_fix_answers_with_the_commands_file(server, photo, options, way):
    answer, wanted = post(server, photo, **{way: options}), midtone.fix_file(photo, **options).destination
    assert (answer.status_code, answer.headers["x-midtone-status"]) == (200, "fixed")
    assert answer.content == wanted.read_bytes()
    assert answer.headers["content-disposition"] == f'attachment; filename="{wanted.name}"'


def test_a_clip_is_fixed_and_notes_travel_in_a_header(server, tmp_path):
    assert post(server, save_clip(tmp_path / "a.mp4")).headers["content-type"] == "video/mp4"
    answer = post(server, save(tmp_path / "a.png", with_alpha(dark())), data={"format": "jpg"})
    assert json.loads(unquote(answer.headers["x-midtone-notes"])) == ["JPEG holds no transparency: flattened on white"]


@pytest.mark.parametrize("field", ["files", "file"])
def test_fuse_answers_with_the_commands_file(server, tmp_path, field):
    paths = [save(tmp_path / f"{k}/IMG.png", frame) for k, frame in enumerate(bracket(step=2))]
    answer = server.client.post("/api/fuse", files=[(field, (path.name, path.read_bytes())) for path in paths])
    assert answer.content == midtone.fuse_files(paths).destination.read_bytes()
    answer = server.client.post("/api/fuse", files={field: ("one.png", paths[0].read_bytes())})
    assert (answer.status_code, answer.json()["detail"][:25]) == (400, "one.png is only one frame")


def test_the_models_the_health_and_the_docs_are_served_from_here(server):
    assert [card["name"] for card in server.client.get("/api/models").json()] == [c.name for c in midtone.list_models()]
    assert server.client.get("/api/health").json()["status"] == "ok"
    paths = server.client.get("/openapi.json").json()["paths"]
    assert set(paths) == {"/api/fix", "/api/fuse", "/api/models", "/api/health"}
    assert list(paths["/api/fix"]["post"]["requestBody"]["content"]) == ["multipart/form-data"]
    assert "http" not in server.client.get("/docs").text


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ({"strength": 9}, 400, "strength must be from 0 to 1.5"),
        ({"strength": "nan"}, 400, "strength must be"),
        ({"strenght": 1}, 400, "strenght"),
        ({"model": str(BUNDLED / "swift")}, 400, "model"),
        ({"format": "../../x"}, 400, "cannot write"),
        ({"max_megapixels": 0.01}, 413, "the limit is 0.01 MP"),
        ({"max_megapixels": 1e9}, 400, "max_megapixels"),
    ],
)
def test_a_wrong_option_gets_one_line(server, photo, options, status, message):
    for way in ("data", "params"):
        answer = post(server, photo, **{way: options})
        assert (answer.status_code, message in answer.json()["detail"]) == (status, True)


def test_a_bad_file_gets_its_cause_and_no_path_and_nothing_stays(serve, photo):
    with serve() as server:
        assert post(server, photo).status_code == 200
        photo.write_bytes(photo.read_bytes()[:2000])
        answer = server.client.post("/api/fuse", files=[("files", (name, photo.read_bytes())) for name in "ab"])
        assert (answer.status_code, answer.json()["detail"][:28]) == (422, "a: this JPEG file is damaged")
        assert server.files() == []


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "example.test"},
        {"Host": "127.0.0.1.example.test"},
        {"Origin": "http://example.test"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site"},
    ],
)
def test_another_site_cannot_use_it(server, photo, headers):
    assert {post(server, photo, headers=headers).status_code, server.client.get("/", headers=headers).status_code} == {
        403
    }


def test_any_other_host_needs_the_token(serve):
    with serve("--host", "127.0.0.2") as server:
        get, token = server.client.get, server.link.partition("token=")[2]
        assert {get(path).status_code for path in ("/", "/docs", "/api/health", "/?token=x", "/?token=é")} == {401}
        assert get("/api/health", headers={"Authorization": f"Bearer {token}"}).status_code == 200
        assert (
            get("/api/health", headers={"Authorization": f"Bearer {token}", "Host": "example.test"}).status_code == 403
        )
        assert "midtone" in get(server.link, follow_redirects=True).text


def test_a_large_upload_gets_413_and_a_full_queue_503(serve, photo):
    with serve("--max-upload", "0.1", "--queue", "1") as server:
        assert server.client.post("/api/fix", files={"file": ("a.jpg", bytes(200_000))}).status_code == 413
        assert server.client.post("/page/items?name=a", content=(bytes(50_000) for _ in range(4))).status_code == 413
        with socket.create_connection(("127.0.0.1", server.client.base_url.port)) as slow:
            slow.sendall(b"POST /api/fix HTTP/1.1\r\nHost: localhost\r\nContent-Length: 999\r\n")
            slow.sendall(b"Content-Type: multipart/form-data; boundary=x\r\n\r\n")
            while not server.client.get("/api/health").json()["queued"]:
                time.sleep(0.01)
            answer = post(server, photo)
            assert (answer.status_code, answer.headers["retry-after"]) == (503, "2")
        while server.client.get("/api/health").json()["queued"]:
            time.sleep(0.01)
        assert post(server, photo).status_code == 200


def test_every_one_of_many_clients_gets_its_own_result_or_a_503(server, tmp_path):
    paths = [save(tmp_path / f"{k}.png", dark()[:, k:]) for k in range(20)]
    with ThreadPoolExecutor(20) as pool:
        answers = list(pool.map(lambda path: post(server, path), paths))
    done = {k: Image.open(io.BytesIO(each.content)).width for k, each in enumerate(answers) if each.status_code != 503}
    assert len(done) >= limits.QUEUE
    assert done == {k: 300 - k for k in done}


def test_names_stay_text_in_headers_and_in_the_zip(server, photo):
    names, keys = ['../../<b>"é;\r\n.jpg', "C:\\a\\IMG.jpg", "img.jpg"], []
    for name in names:
        keys.append(server.client.post("/page/items", params={"name": name}, content=photo.read_bytes()).json()["key"])
        server.client.post(f"/page/items/{keys[-1]}/result", json={})
    header = server.client.get(f"/page/items/{keys[0]}/result").headers["content-disposition"]
    assert header == "attachment; filename*=utf-8''%3Cb%3E%22%C3%A9%3B__-fixed.jpg"
    archive = server.client.get(f"/page/archives/{server.client.post('/page/archives', json=keys).json()['key']}")
    wanted = ['<b>"é;__-fixed.jpg', "IMG-fixed.jpg", "img-fixed (2).jpg"]
    assert zipfile.ZipFile(io.BytesIO(archive.content)).namelist() == wanted


@given(st.text(max_size=400))
def test_any_name_becomes_that_of_one_file(name):
    plain = plain_name(name)
    assert plain.strip(". ")
    assert not {*"/\\\0\n"} & {*plain}
    assert len(plain.encode()) < 240


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_its_files_go_when_it_stops(serve, photo, how):
    with serve() as server:
        server.client.post("/page/items?name=a.jpg", content=photo.read_bytes())
        assert server.files()
        server.process.send_signal(how)
        assert (server.process.wait(), server.process.stderr.read()) == (0, "")
        assert not list(server.scratch.glob("midtone-*"))


def test_files_expire_unless_they_are_in_use(monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    workspace, later = Workspace(), time.monotonic() + limits.KEPT_SECONDS + 9
    idle, renewed, busy = (workspace.new() for _ in range(3))
    monkeypatch.setattr(time, "monotonic", lambda: later)
    workspace.touch(renewed)
    with workspace.using(busy):
        workspace.sweep()
    assert [folder.exists() for folder in (idle, renewed, busy)] == [False, True, True]


def test_a_port_that_is_taken_gets_a_clear_error(server, command):
    status, _, log = command("serve", "--no-browser", "--port", server.client.base_url.port)
    assert (status, "--port names another" in log) == (1, True)
