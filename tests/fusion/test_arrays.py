import cv2
import numpy as np
import pytest
import torch
from brackets import bracket, exposed, light, shake, shaken
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scenes import DATA, gap, good, needs_data, noisy, with_alpha

import midtone
from midtone.errors import ModelError, SourceError, TooLargeError, UsageError
from midtone.fusion.alignment import IDENTITY, transform_points
from midtone.fusion.registration import WorkingFrame, find_warps
from midtone.image.ranges import from_planes, to_planes
from midtone.research.datasets.reading import read_rgb
from midtone.research.metrics.fusion import mef_ssim

METHODS = ["swift", "mertens", "hdfformer"]


def plain(frames, **options):
    return midtone.fuse(frames, align=False, deghost=False, **options)


@pytest.mark.parametrize("method", METHODS)
def test_a_fusion_keeps_more_structure_than_any_frame_and_is_well_exposed(method):
    frames = bracket(step=2)
    fused = midtone.fuse(frames, method=method)
    assert (fused.shape, fused.dtype) == (frames[0].shape, np.uint8)
    assert mef_ssim(fused, frames) > max(mef_ssim(frame, frames) for frame in frames)
    assert 85 < fused.mean() < 150


@pytest.mark.parametrize("name", ["coffee", "astronaut"])
def test_the_default_beats_mertens_and_clips_nothing(name):
    frames = bracket(name, (-3, 0, 3))
    ours, theirs = plain(frames), plain(frames, method="mertens")
    assert mef_ssim(ours, frames) > mef_ssim(theirs, frames)
    assert ((ours >= 254) & (frames[0] < 240)).any(2).mean() < 0.005


@settings(max_examples=6)
@given(st.lists(st.integers(-8, 8), min_size=2, max_size=16, unique=True).flatmap(st.permutations))
def test_the_order_of_the_frames_does_not_matter(halves):
    frames = bracket(stops=np.array(halves) / 2, step=4)
    assert np.array_equal(midtone.fuse(frames), midtone.fuse(sorted(frames, key=np.mean)))


@pytest.mark.parametrize("shape", [(1, 1), (3, 700), (47, 50), (257, 513), (1030, 300)])
def test_the_plain_install_blends_as_the_network_does_at_any_size(shape):
    frames = [cv2.resize(frame, shape[::-1], interpolation=cv2.INTER_AREA) for frame in bracket()]
    with torch.no_grad():
        wanted = midtone.load_module("swift-fusion")(torch.tensor(np.stack([to_planes(f) for f in frames]))[None])[0]
    assert gap(plain(frames), from_planes(wanted.contiguous().numpy(), np.uint8)).max() <= 1


def test_a_bright_sky_beside_a_dark_wall_has_no_rim_and_only_a_faint_glow():
    scene = np.full((600, 1600, 3), (0.9, 1.3, 2.0))
    scene[:, 800:] = 0.03 * cv2.resize(good() / 255 + 0.3, (800, 600))
    sky = plain([exposed(scene, stops) for stops in (-2, 0, 3)])[300, :796, 1].astype(int)
    assert np.ptp(sky[-60:]) <= 16  # docs/fusing.md lists this glow
    assert np.abs(np.diff(sky)).max() <= 1


def test_a_colour_that_burns_out_in_the_bright_frame_keeps_its_hue():
    scene = light()
    scene[100:250, 200:400] = (2.4, 0.9, 0.15)
    frames = [exposed(scene, stops) for stops in (-2, 0, 2)]
    wanted, found = (cv2.cvtColor(each, cv2.COLOR_RGB2HSV)[175, 300] for each in (frames[0], plain(frames)))
    assert gap(found[0], wanted[0]) <= 6  # of 180
    assert found[1] > 0.5 * wanted[1]


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(("name", "scale"), [("coffee", 1), ("astronaut", 3)])
def test_known_shakes_are_undone_across_large_gaps_in_exposure(name, scale, seed):
    frames = [noisy(cv2.resize(frame, None, fx=scale, fy=scale), 1.5) for frame in bracket(name, (-4, 0, 3))]
    warps = [shake(frames[0].shape, seed), IDENTITY, shake(frames[0].shape, seed + 100)]
    found = find_warps([WorkingFrame("", shaken(*pair), None, True) for pair in zip(frames, warps, strict=True)], 1)
    grid = np.indices((5, 5)).reshape(2, -1).T / 4 * frames[0].shape[1::-1]
    left = [
        np.linalg.norm(transform_points(grid, a) - transform_points(grid, b), axis=1).mean()
        for a, b in zip(found, warps, strict=True)
    ]
    assert max(left) < 0.5


@pytest.mark.parametrize("name", ["coffee", "astronaut", "chelsea", "rocket"])
def test_a_still_bracket_is_neither_moved_nor_repainted(name):
    frames = [noisy(frame, 2) for frame in bracket(name, (-3, 0, 3))]
    assert np.array_equal(midtone.fuse(frames), plain(frames))


def test_a_shaken_bracket_fuses_like_a_still_one_up_to_its_borders():
    frames = bracket()
    held = [shaken(frames[0], shake(frames[0].shape, 1)), frames[1], shaken(frames[2], shake(frames[0].shape, 2))]
    before = [frame.copy() for frame in held]
    error = gap(midtone.fuse(held), plain(frames))
    assert error.mean() < 0.3 * gap(plain(held), plain(frames)).mean()
    error[frames[1].max(2) > 240] = 0  # no frame knows what lies there
    assert max(edge.mean() for edge in (error[:8], error[-8:], error[:, :8], error[:, -8:])) < 6
    assert all(map(np.array_equal, held, before))


def test_moving_clouds_do_not_drag_the_ground_along():
    scenes = [light("astronaut") for _ in range(3)]
    for k, scene in enumerate(scenes):
        scene[:270] = np.roll(scene[:270], 5 * k, axis=1)
    layers = [WorkingFrame("", exposed(scene, 2 * k - 2), None, True) for k, scene in enumerate(scenes)]
    assert all(warp is IDENTITY for warp in find_warps(layers, 1))


@pytest.mark.parametrize("method", ["swift", "mertens"])
def test_what_moved_appears_once(method):
    def scene(place):
        result = light()
        result[150:230, place : place + 60] = (good("astronaut")[30:110, 80:140] / 255) ** 2.2 + 0.01
        return result

    moving = [exposed(scene(place), stops) for place, stops in ((120, -2), (260, 0), (400, 2))]
    wanted = plain([exposed(scene(260), stops) for stops in (-2, 0, 2)], method=method)
    ours, ghostly = (
        gap(fuse(moving, method=method), wanted)[150:230, 120:460].mean() for fuse in (midtone.fuse, plain)
    )
    assert ours < 0.25 * ghostly


FORMS = {
    "16 bits": lambda frame: frame.astype(np.uint16) * 257,
    "big-endian": lambda frame: (frame.astype(np.uint16) * 257).astype(">u2"),
    "float": lambda frame: frame / 255,
    "alpha": lambda frame: np.dstack([frame, np.full(frame.shape[:2], 255, np.uint8)]),
    "strided": lambda frame: np.asfortranarray(frame),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_array_gives_the_same_picture_in_that_form(form):
    frames = bracket(step=2)
    fused, wanted = midtone.fuse(list(map(FORMS[form], frames))), FORMS[form](midtone.fuse(frames))
    assert (fused.shape, fused.dtype) == (wanted.shape, wanted.dtype)
    assert gap(fused, wanted).max() <= 0.005 * wanted.max()


def test_mixed_depths_give_the_deepest_and_grey_stays_grey():
    dark, middle, bright = bracket(step=2)
    assert (
        gap(midtone.fuse([FORMS["16 bits"](dark), middle, bright]) / 257, midtone.fuse([dark, middle, bright])).max()
        < 3
    )
    assert midtone.fuse(np.stack([dark, middle, bright])[..., 1]).shape == middle.shape[:2]
    image = midtone.fuse(Image.fromarray(frame) for frame in (dark, middle, bright))
    assert np.array_equal(image, midtone.fuse([dark, middle, bright]))


def test_the_middle_frames_transparency_is_kept_and_hidden_pixels_of_others_do_not_show():
    dark, middle, bright = bracket(step=2)
    holed = np.dstack([bright, np.full(bright.shape[:2], 255, np.uint8)])
    holed[50:100, 30:90] = (255, 0, 255, 0)
    assert gap(plain([dark, middle, holed]), plain([dark, middle, bright]))[50:100, 30:90].mean() < 4
    assert np.array_equal(plain([dark, with_alpha(middle), bright])[..., 3], with_alpha(middle)[..., 3])


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_frame_that_lies_another_way_up_is_turned(turns):
    dark, middle, bright = bracket(step=2)
    assert np.array_equal(midtone.fuse([np.rot90(dark, turns), middle, bright]), midtone.fuse([dark, middle, bright]))


def test_blank_outer_frames_do_no_harm():
    frames = bracket(step=2)
    assert mef_ssim(midtone.fuse([0 * frames[0], *frames, 0 * frames[0] + 255]), frames) > 0.95


def scrambled(frame):
    """Each part has moved its own way, as in the wind."""
    flow = cv2.resize(np.random.default_rng(0).normal(0, 12, (14, 20, 2)), frame.shape[1::-1])
    return cv2.remap(frame, (np.indices(frame.shape[:2])[::-1].transpose(1, 2, 0) + flow).astype("f4"), None, 1)


@pytest.mark.parametrize(
    ("spoil", "error", "message"),
    [
        (lambda frames: frames[:1], UsageError, r"frames\[0\] is only one frame"),
        (lambda frames: frames[0], UsageError, "only one frame"),
        (lambda frames: frames * 6, UsageError, "up to 16 frames, not 18"),
        (lambda frames: ["a.jpg", "b.jpg"], UsageError, "fuse_files takes paths"),
        (
            lambda frames: [frames[0][1:], *frames[1:]],
            SourceError,
            r"frames\[0\] is 600x399, but frames\[1\] is 600x400",
        ),
        (
            lambda frames: [frames[0], cv2.resize(good("chelsea"), (600, 400)), frames[2]],
            SourceError,
            r"frames\[1\] shows another scene",
        ),
        (lambda frames: [*frames[:2], scrambled(frames[2])], SourceError, r"frames\[2\] cannot be aligned.*--no-align"),
    ],
)
def test_bad_input_is_named_with_its_cause(spoil, error, message):
    with pytest.raises(error, match=message):
        midtone.fuse(spoil(bracket()))


def test_methods_and_models_are_not_mistaken_for_each_other():
    with pytest.raises(ModelError, match="the methods are swift, hdfformer, mertens"):
        midtone.fuse(bracket(step=4), method="enfuse")
    with pytest.raises(ModelError, match="--method of fuse"):
        midtone.fix(good(), model="swift-fusion")


def test_a_bracket_too_large_for_its_method_is_refused_before_any_work():
    frames = [np.broadcast_to(np.uint8(k), (10_000, 10_000, 3)) for k in range(3)]
    with pytest.raises(TooLargeError, match="mertens takes up to"):
        midtone.fuse(frames, method="mertens")


@needs_data
def test_the_real_tripod_bracket_is_not_moved():
    frames = sorted(map(read_rgb, (DATA / "brackets/moving-arch").iterdir()), key=np.mean)
    assert all(warp is IDENTITY for warp in find_warps([WorkingFrame("", frame, None, True) for frame in frames], 2))


def test_a_tripod_bracket_in_which_something_moves_is_not_warped():
    frames = [frame.copy() for frame in bracket()]
    for k, frame in enumerate(frames):
        frame[60:160, 40 + 30 * k : 100 + 30 * k] = frame[:100, -60:]
    assert all(warp is IDENTITY for warp in find_warps([WorkingFrame("", frame, None, True) for frame in frames], 1))
