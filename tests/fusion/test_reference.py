import pytest
from brackets import bracket, exposed, light
from scenes import gap, good, save, shown

import midtone
from midtone.errors import UsageError


def scene(place):
    result = light(step=2)
    result[75:115, place : place + 30] = (good("astronaut", 4)[15:55, 40:70] / 255) ** 2.2 + 0.01
    return result


def test_what_moved_stands_where_the_reference_has_it(command, tmp_path):
    frames = [exposed(scene(place), stops) for place, stops in ((200, 1), (60, -1), (130, 0))]
    paths = [save(tmp_path / f"{k}.png", frame) for k, frame in enumerate(frames)]
    assert "1-fused.png" in command("fuse", *paths, "--reference", "1.png", "--dry-run")[1]
    assert command("fuse", *paths, "--reference", "1.png")[0] == 0
    ours, wanted = shown(tmp_path / "1-fused.png"), midtone.fuse([exposed(scene(60), stops) for stops in (-1, 0, 1)])
    errors = [gap(fused, wanted)[75:115, 60:230].mean() for fused in (ours, midtone.fuse(frames))]
    assert errors[0] < 0.25 * errors[1]
    assert (midtone.fuse(frames, reference=1) == ours).all()
    assert (shown(midtone.fuse_files(paths, tmp_path / "b.png", reference=paths[1]).destination) == ours).all()


def test_a_reference_that_is_no_frame_is_refused(command, tmp_path):
    paths = [save(tmp_path / f"{k}.png", frame) for k, frame in enumerate(bracket(step=4))]
    for other in (paths[2], tmp_path / "missing.png"):
        with pytest.raises(UsageError, match="is not one of the frames"):
            midtone.fuse_files(paths[:2], reference=other)
    with pytest.raises(UsageError, match="from 0 to 2, and not 3"):
        midtone.fuse(bracket(step=4), reference=3)
    assert "not a folder" in command("fuse", tmp_path, "--reference", paths[0])[2]
