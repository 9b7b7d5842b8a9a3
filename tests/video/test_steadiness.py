import os
from itertools import count, islice

import numpy as np
import pytest
from clips import frame, levels, save_clip, watched
from PIL import Image
from scenes import gap, save, shown

import midtone
from midtone.errors import UsageError


def fixed(frames, **options):
    return np.stack(list(midtone.fix_frames(frames, **{"denoise": 0} | options)))


def lit(stops, name="coffee"):
    return [frame(name, each, grain=0.7, seed=k) for k, each in enumerate(stops)]


def alone(pixels):
    return levels([midtone.fix(pixels, denoise=0)])[0]


@pytest.mark.parametrize("second", [("astronaut", -1.5), ("chelsea", -5), ("coffee", -1), ("rocket", 0)])
@pytest.mark.parametrize("black", [0, 3])
def test_a_cut_settles_within_two_frames(second, black):
    after = lit([second[1]] * 20, second[0])
    found = levels(fixed([*lit([-4] * 10), *[0 * frame()] * black, *after]))[10 + black :]
    assert gap(found[1:], alone(after[0])).max() < 3


@pytest.mark.parametrize(("start", "stop"), [(-5, -3), (-3, -5), (0, -3), (-3, 0)])
def test_a_change_of_light_is_followed_within_about_a_second(start, stop):
    frames = lit([start] * 10 + list(np.linspace(start, stop, 12)) + [stop] * 45)
    found = levels(fixed(frames))
    assert gap(found[22 + 36 :], alone(frames[-1])).max() < 5


def test_a_lamp_that_crosses_the_frame_does_not_pump_the_rest():
    frames = lit([-4.5] * 80)
    for k, each in enumerate(frames[10:70]):
        each[5:35, max(3 * k - 30, 0) : 3 * k] = 255
    assert np.ptp(levels(fixed(frames)[:, 50:])) < 2
    assert np.ptp([levels([midtone.fix(each, denoise=0)[50:]]) for each in frames[::20]]) > 5


@pytest.mark.parametrize(("length", "stops"), [(10, 0), (30, -3), (120, -3), (90, 0)])
def test_a_fade_to_black_stays_a_fade_and_so_does_the_way_back(length, stops):
    shares = [1] * 8 + list(np.linspace(1, 0, length)) + [0] * 10 + list(np.linspace(0, 1, length))
    found = levels(fixed([np.rint(share * frame(stops=stops)).astype(np.uint8) for share in shares]))
    assert np.diff(found[: 18 + length]).max() < 1
    assert gap(found / found[0], shares).max() < 0.25
    assert found[10 + length] == 0


def test_flicker_in_the_source_is_not_magnified():
    frames = lit(-4 + np.random.default_rng(0).normal(0, 0.04, 40))
    assert np.abs(np.diff(levels(fixed(frames)))).mean() < np.abs(np.diff(levels(frames))).mean()


@pytest.mark.parametrize("size", [(320, 240), (960, 540)])
def test_noise_does_not_shimmer_and_what_moves_leaves_no_trail(tmp_path, size):
    frames = [frame(size=size, grain=2.5, seed=k) for k in range(14)]
    for k, each in enumerate(frames):
        each[20:60, 16 * k : 16 * k + 24] += 6
    source = save_clip(tmp_path / "a.mkv", frames, "ffv1")
    raw, calm = (watched(midtone.fix_file(source, tmp_path / str(k), denoise=k).destination) for k in (0, 1))
    shimmer = [np.diff(each[-5:, 100:, :, 1].astype(float), axis=0).std() for each in (raw, calm)]
    assert shimmer[1] < 0.35 * shimmer[0]
    left, reached = (np.s_[-1, 24:56, start : start + 12] for start in (194, 218))
    assert max(gap(calm[place].mean(), raw[place].mean()) for place in (left, reached)) < 3
    assert raw[reached].mean() > raw[0][reached[1:]].mean() + 10


def test_an_endless_stream_is_answered_frame_by_frame_in_its_own_form():
    taken = []

    def camera():
        for k in count():
            taken.append(k)
            yield [frame(), Image.fromarray(frame()), frame(size=(90, 70))[..., 0] / 255][k % 3]

    array, image, grey = islice(midtone.fix_frames(camera()), 3)
    assert (taken, image.mode, grey.shape, grey.dtype) == ([0, 1, 2], "RGB", (70, 90), np.float64)
    assert max(gap(array, midtone.fix(frame())).mean(), gap(image, array).mean()) < 1


def test_wrong_arguments_are_refused_before_the_first_frame():
    for frames, options in (("clip.mp4", {}), ([], {"fps": 0}), ([], {"strength": 9})):
        with pytest.raises(UsageError):
            midtone.fix_frames(frames, **options)


@pytest.mark.parametrize("stops", [-0.2, -3])
def test_a_timelapse_loses_its_flicker_and_goes_on_where_it_stopped(command, tmp_path, stops):
    frames = lit(stops + np.random.default_rng(1).normal(0, 0.12, 12))
    for k, each in enumerate(frames):
        save(tmp_path / f"in/{k}.png", each)
    (tmp_path / "in/5b.png").write_bytes((tmp_path / "in/5.png").read_bytes()[:300])
    assert command("fix", "--sequence", "in", "-o", "out")[0] == 1
    first = [shown(f"out/{k}.png") for k in range(12)]
    relative = [np.abs(np.diff(np.log(levels(each)))).mean() for each in (frames, first)]
    assert relative[1] < 0.35 * relative[0]
    os.remove("out/9.png")
    assert "11 skipped" in command("fix", "--sequence", "in", "-o", "out")[2]
    assert np.array_equal(shown("out/9.png"), first[9])


def test_a_stream_keeps_a_flash_of_one_frame():
    found = levels(fixed(lit([-1 if k % 6 == 3 else -5 for k in range(18)])))
    assert found[3::6].min() > 1.5 * np.delete(found, np.s_[3::6]).max()
