"""The GPU's code, held to the plain install's results. It runs on the CPU too, and on a GPU where there is one."""

import numpy as np
import pytest
import torch
from brackets import bracket
from clips import frame, save_clip, watched
from scenes import dark, gap, noisy, with_alpha

import midtone
from midtone import limits
from midtone.errors import TooLargeError, UsageError
from midtone.fusion.methods import WholeFuser
from midtone.models import devices
from midtone.models.card import read_card
from midtone.models.catalogue import BUNDLED
from midtone.models.engine import Engine
from midtone.models.grid import GridModel
from midtone.networks.tiled import centres
from midtone.swift.model import SwiftModel

pytestmark = pytest.mark.parametrize("device", ["cpu", *["cuda:0"] * torch.cuda.is_available()])

USUAL = [1, 1] + [0] * 10  # the settings of `Engine.fix`
PHOTO = noisy(dark("chelsea"), 1)


def lamplit():
    photo = noisy(dark("chelsea", 1, -5), 1)
    photo[20:60, 20:60] = 240
    return photo


def in_pytorch(device, name="swift"):
    return (SwiftModel if name == "swift" else GridModel)(read_card(BUNDLED / name), BUNDLED / name, device)


def tensor(pixels, device):
    return torch.tensor(pixels, device=device).permute(2, 0, 1)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"strength": 0.6, "exposure": 1, "denoise": 0.5},
        {"exposure": -1, "denoise": 0},
        {"shadows": 0.4, "warmth": -0.3, "saturation": 0.5, "white_balance": "auto", "denoise": 2},
        {"model": "swift-bold", "strength": 0.7},
    ],
)
def test_a_tensor_is_fixed_like_an_array_and_stays_where_it_is(device, options):
    source = tensor(PHOTO, device)
    result = midtone.fix(source, **options)
    assert (result.device, result.dtype, result.shape) == (source.device, source.dtype, source.shape)
    assert gap(result.permute(1, 2, 0).cpu(), midtone.fix(PHOTO, **options)).mean() < 0.5


def test_each_picture_of_a_batch_gets_its_own_look_in_any_layout(device):
    batch = torch.stack([tensor(PHOTO, device), tensor(PHOTO * 2, device)]) / 255
    results = midtone.fix(batch)
    assert all(
        torch.allclose(midtone.fix(each), result, atol=2e-3) for each, result in zip(batch, results, strict=True)
    )
    assert torch.allclose(midtone.fix(batch.permute(0, 2, 3, 1)), results.permute(0, 2, 3, 1), atol=2e-3)
    assert (midtone.fix(batch[:, :1].half()).shape, midtone.fix(batch.half()).dtype) == (batch[:, :1].shape, torch.half)
    assert midtone.fix(batch[0], model="fourllie").mean() > 1.5 * batch[0].mean()
    with pytest.raises(UsageError, match="tensor must be"):
        midtone.fix(batch[0, 0])


@pytest.mark.parametrize("model", ["swift", "swift-bold"])
def test_a_tensor_never_makes_a_trip_to_the_host(device, model):
    called, image = set(), tensor(PHOTO, device)

    class Spy(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, arguments=(), options=None):
            called.add(function.__name__)
            return function(*arguments, **options or {})

    midtone.fix(image, exposure=0.5, model=model)
    with Spy():
        midtone.fix(image, exposure=0.5, model=model)
    assert "conv2d" in called
    assert not called & {"item", "numpy", "tolist", "cpu", "nonzero", "tensor", "__bool__", "__float__", "__int__"}


def test_both_steps_compile_into_one_graph_each(device):
    engine, image = Engine(midtone.load_module(), torch.device(device)), tensor(PHOTO, device)[None]
    places, whole = [centres(side, side, image) for side in image.shape[2:]], {"backend": "eager", "fullgraph": True}
    with torch.no_grad():
        settings = torch.tensor(USUAL, dtype=torch.float32, device=device)
        wanted = engine.decide(image, settings)
        parameters = torch.compile(engine.decide, **whole)(image, settings)
        assert all(torch.allclose(*pair, atol=1e-4) for pair in zip(parameters, wanted, strict=True))
        compiled = torch.compile(engine.tile, **whole)(image, *places, parameters, True)
    assert gap(compiled.cpu(), midtone.fix(image).cpu()).max() <= 1


@pytest.mark.parametrize("photo", [lamplit(), with_alpha(PHOTO), PHOTO.astype(np.uint16) * 257], ids=range(3))
@pytest.mark.parametrize("name", ["swift", "swift-bold"])
def test_an_array_rendered_in_pytorch_is_the_plain_installs(device, photo, name):
    ours, theirs = (
        midtone.fix(photo, model=in_pytorch(device, name)),
        midtone.fix(photo, model=name, device="cpu"),
    )
    assert gap(ours, theirs).max() <= np.iinfo(photo.dtype).max / 255


@pytest.mark.parametrize("model", ["swift", "swift-bold"])
def test_a_callers_autocast_changes_nothing(device, model):
    image = tensor(PHOTO, device)
    with torch.autocast(image.device.type, torch.bfloat16):
        inside = midtone.fix(image, model=model)
    assert torch.equal(inside, midtone.fix(image, model=model))


def test_a_tensor_with_a_face_in_shadow_is_fixed_like_an_array(device):
    photo = dark("astronaut", stops=-3)
    assert gap(midtone.fix(tensor(photo, device)).permute(1, 2, 0).cpu(), midtone.fix(photo)).max() <= 1


def test_clips_and_brackets_take_the_same_way(device, tmp_path):
    source = save_clip(tmp_path / "a.mkv", [frame(size=(400, 200))] * 3, "ffv1")
    models = in_pytorch(device), midtone.load_model(device="cpu")
    assert (
        gap(*(watched(midtone.fix_file(source, model=each, overwrite=True).destination) for each in models)).mean()
        < 0.2
    )
    frames = bracket(step=2)
    fused = midtone.fuse(frames, method=WholeFuser(BUNDLED / "swift-fusion", device))
    assert gap(fused, midtone.fuse(frames, device="cpu")).max() <= 1


def test_when_memory_runs_out_the_tiles_get_smaller(device, monkeypatch):
    engine, image, room = Engine(midtone.load_module(), torch.device(device)), tensor(lamplit(), device)[None], 80_000
    wanted = engine.fix(image, USUAL)

    def cramped(tile, *arguments):
        if tile[0, 0].numel() > room:
            raise torch.OutOfMemoryError
        return engine.tile(tile, *arguments)

    monkeypatch.setattr(engine, "_tile", cramped)
    assert gap(engine.fix(image, USUAL).cpu(), wanted.cpu()).max() <= 1
    assert engine.room < limits.GPU_TILE_PIXELS
    room = 10
    with pytest.raises(TooLargeError, match="no room"):
        engine.fix(image, USUAL)


def test_auto_means_the_cpu_even_beside_a_gpu_and_a_missing_gpu_is_an_error(device, monkeypatch, command):
    monkeypatch.setattr(devices, "_gpus", lambda: 2)
    chosen = [devices.choose_device(asked) for asked in ("auto", "cuda", "cuda:1", "cpu")]
    assert chosen == ["cpu", "cuda:0", "cuda:1", "cpu"]
    monkeypatch.setattr(devices, "_gpus", lambda: 0)
    assert command("fix", "a.jpg", "--device", "cuda")[::2] == (
        2,
        "midtone: there is no device cuda: PyTorch finds no CUDA GPU\n",
    )
