"""Clips and sequences, which are measured whole before they are corrected."""

import json
import os

import av
import numpy as np
import pytest
from clips import frame, levels, save_clip, watched
from scenes import gap, save, shown

import midtone

SIZE = (96, 72)


def still(name="coffee", stops=-4.0, seed=0):
    return frame(name, stops, SIZE, grain=0.5, seed=seed)


def scaled(pixels, share):
    return np.rint(pixels * float(share)).clip(0, 255).astype(np.uint8)


def at_level(pixels, level):
    return scaled(pixels, level / levels([pixels])[0])


@pytest.fixture
def fix(tmp_path):
    def fixed(frames, **options):
        source = save_clip(tmp_path / "a.mkv", frames, "ffv1")
        return watched(midtone.fix_file(source, overwrite=True, **{"denoise": 0} | options).destination)

    return fixed


@pytest.fixture
def corrected_level(tmp_path):
    """Of a frame that is fixed as a photo, once a clip has halved its chroma."""

    def level(pixels):
        [stored] = watched(save_clip(tmp_path / "still.mkv", [pixels], "ffv1"))
        return levels([midtone.fix(stored, denoise=0)])

    return level


@pytest.mark.parametrize(("length", "start"), [(8, 0), (25, 0), (25, 0.04), (75, 0)])
@pytest.mark.parametrize("direction", [1, -1])
def test_a_dark_clip_that_fades_is_one_ramp_to_the_corrected_level(fix, corrected_level, length, start, direction):
    shares = [*np.linspace(start, 1, length), *[1] * 20]
    found = levels(fix([scaled(still(seed=k), share) for k, share in enumerate(shares)][::direction]))[::direction]
    assert np.diff(found).min() > -1
    assert gap(found[length - 1 :], corrected_level(still())).max() < 4
    assert gap(found / found[-1], shares).max() < 0.25


@pytest.mark.parametrize(("first", "lit", "period"), [(0, 1, 6), (3, 1, 6), (10, 5, 100), (0, 3, 6)])
def test_flashes_stay_and_do_not_move_the_frames_between(fix, corrected_level, first, lit, period):
    flash = np.array([k >= first and (k - first) % period < lit for k in range(36)])
    found = levels(fix([at_level(still(seed=k), 108 if each else 21) for k, each in enumerate(flash)]))
    assert found[flash].min() > 1.5 * found[~flash].max()
    assert gap(found[~flash], corrected_level(at_level(still(), 21))).max() < 4


@pytest.mark.parametrize("model", ["swift", "swift-bold"])
@pytest.mark.parametrize("direction", [1, -1])
def test_the_result_rises_with_its_source_as_a_bright_subject_comes_in(fix, model, direction):
    frames = [at_level(still(seed=k), 12) for k in range(100)]
    for k, each in enumerate(frames):
        each[20:50, : 6 + k // 4] = 60
    assert np.allclose(levels(frames)[[0, -1]], (13, 18), atol=1)
    found = levels(fix(frames[::direction], model=model))[::direction]
    assert (np.maximum.accumulate(found) - found).max() < 1
    assert found[-1] > found[0] + 2


def test_a_room_that_is_dimmed_gets_darker_at_once_and_then_stays(fix):
    found = levels(fix([still(stops=-2 if k < 30 else -5, seed=k) for k in range(60)]))
    assert max(np.ptp(found[:30]), np.ptp(found[30:])) < 3
    assert 1.5 * levels([still(stops=-5)])[0] < found[30] < 0.85 * found[29]


@pytest.mark.parametrize("black", [0, 3])
def test_each_shot_is_right_from_its_first_frame(fix, black):
    shots = [still("coffee", -4), still("astronaut", -1.5), still("chelsea", -5)]
    found = levels(fix([each for shot in shots for each in [shot] * 15 + [0 * shot] * black]))
    alone = [levels(fix([shot]))[0] for shot in shots]
    assert gap(found.reshape(3, -1)[:, :15], np.c_[alone]).max() < 1


def test_flicker_is_not_magnified(fix):
    frames = [still(stops=-4 + each, seed=k) for k, each in enumerate(np.random.default_rng(0).normal(0, 0.04, 40))]
    assert np.abs(np.diff(levels(fix(frames)))).mean() < np.abs(np.diff(levels(frames))).mean()


@pytest.mark.parametrize("size", [(160, 120), (960, 540)])
def test_lifted_shadows_move_with_their_subject(fix, size):
    def scene(left):
        pixels = frame("chelsea", 0, size)
        pixels[size[1] // 4 :, left : left + size[0] // 3] //= 6
        return pixels

    places = [size[0] * k // 8 for k in range(5)]
    controls = {"strength": 0, "shadows": 1}
    moving = fix([scene(left) for left in places], **controls)
    alone = midtone.fix(scene(places[-1]), strength=0, shadows=1, denoise=0)
    assert gap(alone, scene(places[-1])).mean() > 10
    bands = [
        levels(np.split(each, 40, axis=1)) for each in (moving[-1], fix([scene(places[-1])], **controls)[0], alone)
    ]
    assert gap(bands[0], bands[1]).max() < 0.5
    assert gap(bands[0], bands[2]).max() < 5


@pytest.mark.parametrize("size", [(320, 240), (960, 540)])
def test_the_first_frame_of_a_shot_is_about_as_clean_as_the_rest(fix, size):
    frames = [np.random.default_rng(k).normal(25, 2.5, (*size[::-1], 3)).astype(np.uint8) for k in range(10)]
    noisy, clean = (fix(frames[:count], strength=0, exposure=3, denoise=k)[..., 1] for k, count in ((0, 1), (1, 10)))
    assert clean[0].std() < min(1.3 * clean[-1].std(), 0.5 * noisy[0].std())


def test_automatic_white_balance_is_smoothed_and_the_median_controls_are_reported(command, tmp_path):
    warm = [np.rint(still("astronaut", -2, k) * (1.1, 1, 0.8)).astype(np.uint8) for k in range(75)]
    for each in warm[35:48]:
        each[:30, :40] = (120, 130, 160)
    save_clip(tmp_path / "a.mkv", warm, "ffv1")
    [result] = json.loads(command("fix", "a.mkv", "--white-balance", "auto", "--denoise", 0, "--json")[1])["results"]
    colours = watched(result["destination"])[:, 45:].mean((1, 2))
    assert np.ptp(colours[:, 0] / colours[:, 2]) < 0.03
    assert (colours[:, 0] / colours[:, 2]).max() < 0.95 * warm[0][45:, :, 0].mean() / warm[0][45:, :, 2].mean()
    assert result["controls"]["warmth"] < -0.1


def fixed_sequence(command, tmp_path, frames, *options):
    for k, each in enumerate(frames):
        save(tmp_path / f"in/{k}.png", each)
    assert command("fix", "--sequence", "in", "-o", "out", "--denoise", 0, *options)[0] == 0
    return [shown(f"out/{k}.png") for k in range(len(frames))]


@pytest.mark.parametrize("step", [0, 0.5])
def test_a_sunset_falls_all_the_way_and_loses_its_steps_of_exposure(command, tmp_path, step):
    camera = 2 ** (step / 2.2 * (np.arange(48) // 12))  # which opens up at every twelfth photo
    light = np.geomspace(113, 30 / camera[-1], 48)
    found = levels(fixed_sequence(command, tmp_path, [at_level(still("chelsea", 0), each) for each in light * camera]))
    assert np.diff(found).max() < 0.5
    assert np.diff(found).min() > -4
    assert 35 < found[-1] < 0.65 * found[0]


def test_a_sequence_has_one_automatic_white_balance(command, tmp_path):
    warm = [np.rint(still("astronaut", -2, k) * (1.1, 1, 0.8)).astype(np.uint8) for k in range(7)]
    warm[3][:20, :30] = (120, 130, 160)
    colours = np.mean(fixed_sequence(command, tmp_path, warm, "--white-balance", "auto"), 2)[:, 45:].mean(1)
    assert np.ptp(colours[:, 0] / colours[:, 2]) < 0.02


def test_a_sequence_becomes_a_film_that_is_known_again(command, tmp_path):
    photos = fixed_sequence(command, tmp_path, [frame(stops=-3 - k / 20, size=(161, 121)) for k in range(10)])
    arguments = ["fix", "--sequence", "in", "-o", "in/film.mp4", "--denoise", 0, "--fps", 12]
    assert command(*arguments)[0] == 0
    with av.open("in/film.mp4") as film:
        assert (film.streams.video[0].average_rate, film.streams.video[0].codec_context.pix_fmt) == (12, "yuv420p")
    assert (frames := watched("in/film.mp4")).shape == (10, 120, 160, 3)
    assert gap(frames.mean((1, 2)), np.mean(photos, (1, 2))).max() < 3
    assert "1 skipped" in command(*arguments)[2]
    save(tmp_path / "in/10.png", frame(size=(60, 120)))
    (tmp_path / "in/4.png").write_bytes((tmp_path / "in/4.png").read_bytes()[:300])
    assert "film.mp4" in command(*arguments)[2]
    assert np.array_equal(watched("in/film.mp4"), frames)
    status, _, log = command(*arguments, "--overwrite", "--resize", 80)
    assert (status, "4.png" in log, (frames := watched("in/film.mp4")).shape) == (1, True, (10, 60, 80, 3))
    assert frames[-1, :, :20].max() < 10 < frames[-1, :, 30:50].mean()


def test_a_film_does_not_replace_another_clip(command, tmp_path):
    save(tmp_path / "in/1.png", still())
    before = save_clip(tmp_path / "holiday.mp4", [frame("astronaut")] * 2).read_bytes()
    assert command("fix", "--sequence", "in", "-o", "holiday.mp4")[0]
    assert command("fix", "--sequence", "in", "-o", "film.mp4", "--fps", 0)[0]
    assert ((tmp_path / "holiday.mp4").read_bytes(), os.path.exists("film.mp4")) == (before, False)
