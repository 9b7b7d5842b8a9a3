"""The API's options for a shoot."""

import json
from io import BytesIO

import pytest
from scenes import dark, gap, save, shown

import midtone


def test_like_and_resize_give_the_librarys_result_and_the_controls_come_back(server, tmp_path):
    source, like = save(tmp_path / "a.png"), save(tmp_path / "b.png", dark(stops=-1.5))
    files = {"file": ("a.png", source.read_bytes()), "like": ("a.png", like.read_bytes())}
    answer = server.client.post("/api/fix", files=files, data={"resize": 120, "strength": 0})
    wanted = midtone.fix_file(source, like=like, resize=120, strength=0)
    assert gap(shown(BytesIO(answer.content)), shown(wanted.destination)).max() <= 1
    assert json.loads(answer.headers["X-Midtone-Controls"]) == pytest.approx(wanted.controls, abs=0.01)


def test_the_photo_to_match_is_an_upload_and_never_a_path(server, tmp_path):
    files = {"file": ("a.png", (source := save(tmp_path / "a.png")).read_bytes())}
    assert server.client.post("/api/fix", files=files, params={"like": str(source)}).status_code == 400
    answer = server.client.post("/api/fix", files=files | {"like": ("b.jpg", b"no")})
    assert (answer.status_code, str(server.scratch) in answer.text, "b.jpg" in answer.text) == (422, False, True)


def test_a_result_is_corrected_again_only_when_that_is_asked_for(server, tmp_path):
    files = {"file": ("a.png", midtone.fix_file(save(tmp_path / "a.png"), strength=0.2).destination.read_bytes())}
    answers = [server.client.post("/api/fix", files=files, data={"again": again}) for again in (False, True)]
    assert [answer.headers["X-Midtone-Status"] for answer in answers] == ["unchanged", "fixed"]
