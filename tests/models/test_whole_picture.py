"""The papers' models, which see the whole picture at once."""

import json
import shutil
import threading
import time

import numpy as np
import pytest
from PIL import Image
from scenes import dark, save

import midtone
from midtone import extras, limits
from midtone.errors import TooLargeError
from midtone.models.card import WHOLE_PICTURE_MEGAPIXELS
from midtone.models.catalogue import BUNDLED


@pytest.fixture
def folder(tmp_path):
    """A model of one's own, so that changing it leaves the bundled one alone."""
    return shutil.copytree(BUNDLED / "fourllie", tmp_path / "mine")


def test_a_file_past_the_limit_is_refused_from_its_header_and_the_batch_goes_on(command, tmp_path):
    large = save(tmp_path / "in/large.jpg", np.zeros((5000, 6000), np.uint8))
    large.write_bytes(large.read_bytes()[:2000] + b"\xff\xd9")  # decoding it would fail with another message
    save(tmp_path / "in/small.png", dark(step=6))
    status, _, error = command("fix", "in", "-o", "out", "--model", "hdfformer")
    assert status == 1
    assert "30 megapixels" in error
    assert "swift" in error
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["small.png"]
    with pytest.raises(TooLargeError, match="swift"):
        midtone.fix_file(large, model="fourllie")


def test_an_array_or_image_past_the_limit_is_refused_before_it_is_copied():
    for image in (np.broadcast_to(np.uint8(9), (10**6, 10**6, 3)), Image.new("1", (6000, 5000))):
        with pytest.raises(TooLargeError, match="swift"):
            midtone.fix(image, model="fourllie")


def test_a_card_that_states_no_limit_gets_its_networks(folder):
    card = json.loads((folder / "card.json").read_text())
    (folder / "card.json").write_text(json.dumps(card | {"max_megapixels": None}))
    assert midtone.load_model(folder).card.max_megapixels == WHOLE_PICTURE_MEGAPIXELS["fourllie"]


def test_denoise_0_does_not_cut_the_picture_into_tiles(monkeypatch):
    monkeypatch.setattr(limits, "TILE_PIXELS", 1)
    monkeypatch.setattr(limits, "MIN_TILE_PIXELS", 2000)
    pixels = dark(step=4)
    assert np.array_equal(midtone.fix(pixels, model="fourllie", denoise=0), midtone.fix(pixels, model="fourllie"))


def test_a_batch_has_one_picture_in_the_network_at_a_time(command, folder, tmp_path):
    inside, entered = threading.Lock(), []

    def watch(module, inputs):
        entered.append(inside.acquire(blocking=False))
        time.sleep(0.05)
        if entered[-1]:
            inside.release()

    midtone.load_model(folder).module.register_forward_pre_hook(watch)
    for number in range(4):
        save(tmp_path / f"in/{number}.png", dark(step=10))
    assert command("fix", "in", "--model", folder)[0] == 0
    assert entered == [True] * 4


def test_without_pytorch_one_line_names_the_extra(command, folder, tmp_path, monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda package: None)
    for number in range(3):
        save(tmp_path / f"in/{number}.png", dark(step=10))
    status, _, error = command("fix", "in", "--model", folder)
    assert status == 1
    assert error.count(".[torch]") == len(error.splitlines()) == 1
