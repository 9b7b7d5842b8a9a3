"""Highlights in which the sensor clipped, seen at a lower exposure."""

import dngs
import numpy as np
import pytest
import tifffile

import midtone

RAMP = np.geomspace(0.3, 6, 240)[None, :, None] * np.ones((64, 1, 1))
"""From well below the sensor's white to well above it."""


def pulled_back(tmp_path, light, **how):
    """A row of the clipped picture at -2.5 stops, and of one that was exposed that much less."""
    clipped, safe = (dngs.write(tmp_path / f"{k}.dng", light / 8**k, **how) for k in (0, 1))
    return dngs.developed(clipped, -2.5)[32], dngs.developed(safe, 0.5)[32]


@pytest.mark.parametrize("sensor", [dngs.RGGB, None])
@pytest.mark.parametrize("colour", [(1, 1, 1), (0.55, 0.8, 1.1), (1.1, 0.8, 0.65)], ids=["grey", "sky", "skin"])
def test_a_stop_of_clipped_green_comes_back_in_its_own_colour(tmp_path, colour, sensor):
    found, wanted = pulled_back(tmp_path, RAMP * colour, pattern=sensor)
    seen = (RAMP[0] * colour) @ dngs.TO_CAMERA.T
    held = (seen[:, 1] > 1) & (seen.min(1) < 0.7)
    assert held.sum() > 15
    assert np.abs(found - wanted)[held].max() < 8


@pytest.mark.parametrize("to_camera", [dngs.TO_CAMERA, np.eye(3)], ids=["camera", "balanced"])
@pytest.mark.parametrize("colour", [(1, 1, 1), (0.55, 0.8, 1.1)], ids=["grey", "sky"])
def test_a_clipped_gradient_runs_to_white_without_magenta_or_cyan(tmp_path, colour, to_camera):
    found, wanted = pulled_back(tmp_path, RAMP * colour, to_camera=to_camera)
    red, green, blue = found.T
    assert (np.minimum(red, blue) - green).max() < 3
    assert (green - red <= (wanted[:, 1] - wanted[:, 0]).max() + 3).all()
    assert np.diff(found.mean(1)).min() > -1
    assert np.ptp(found[-5]) < 1


def test_a_bright_even_backdrop_is_not_taken_for_a_clipped_one(tmp_path):
    pink = (1.3, 0.65, 1.0) * np.random.default_rng(0).normal(1, 0.005, (64, 96, 1))
    found, wanted = pulled_back(tmp_path, pink)
    assert np.abs(found - wanted).max() < 1.5


def test_a_sensor_that_clips_below_its_stated_white_has_no_pink_highlights(tmp_path):
    path = dngs.write(tmp_path / "a.dng", RAMP * (1, 1, 1), sensor_tags={50717: ("I", 1, 20000)})
    assert np.ptp(dngs.developed(path, -1.5)[32], axis=1).max() < 4


@pytest.mark.parametrize("strength", [0, 1])
def test_lower_exposure_brings_back_detail_that_looked_white(tmp_path, strength):
    light = dngs.landscape()
    light[:40] = np.where(np.arange(180) // 10 % 2, 1.3, 1.6)[:, None]  # clouds, in which only red has not clipped
    source = dngs.write(tmp_path / "a.dng", light)
    usual, darker = (
        tifffile.imread(midtone.fix_file(source, tmp_path / f"{k}.tif", strength=strength, exposure=k).destination)
        / 257
        for k in (0, -1.5)
    )
    steps = [(each[20, 5::20] - each[20, 15::20]).mean() for each in (usual, darker)]
    assert steps[0] < 2 < 8 < steps[1]
    assert np.ptp(darker[5:35], axis=2).max() < 6
    assert darker[60:].mean() < 0.7 * usual[60:].mean()
