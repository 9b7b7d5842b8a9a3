"""From a sensor's values to the scene's light."""

import dngs
import numpy as np
import pytest
import rawpy
import tifffile

import midtone
from midtone.image.colour import mix
from midtone.image.orientation import upright_view
from midtone.media.raw import scene

LIGHT = dngs.landscape()
SENSORS = {
    "RGGB": dngs.RGGB,
    "BGGR": ((2, 1), (1, 0)),
    "GRBG": ((1, 0), (2, 1)),
    "GBRG": ((1, 2), (0, 1)),
    "X-Trans": dngs.X_TRANS,
    "linear": None,
}


def recorded(path):
    """The scene's light as linear sRGB, on the scale of what `dngs.write` was given."""
    linear = dngs.development(path).scene.linear().transpose(2, 0, 1)
    return mix(scene.TO_SRGB, linear).transpose(1, 2, 0) / dngs.TO_CAMERA.sum(1).max()


@pytest.mark.parametrize("sensor", SENSORS)
def test_every_kind_of_sensor_gives_back_the_scenes_light(tmp_path, sensor):
    light = dngs.landscape(516, 516)  # LibRaw takes no smaller X-Trans
    found = recorded(dngs.write(tmp_path / "a.dng", light, SENSORS[sensor], black=512))
    assert np.abs(found / light - 1)[6:-6, 6:-6].mean() < 0.01


def test_colours_beyond_srgb_and_light_above_white_are_kept(tmp_path):
    light = LIGHT.copy()
    light[20:50, 20:50], light[60:90, 20:50] = (-0.03, 0.3, 0.2), (1.8, 0.3, 0.1)
    found = recorded(dngs.write(tmp_path / "a.dng", light))
    assert np.allclose(found[[35, 75], 35], light[[35, 75], 35], atol=0.01)


def test_fine_grey_detail_gets_less_false_colour_than_from_libraws_default(tmp_path):
    rows, columns = np.indices((128, 128))
    rings = 0.25 + 0.2 * np.cos(((rows - 64) ** 2 + (columns - 64) ** 2) / 70)
    path = dngs.write(tmp_path / "a.dng", np.dstack([rings] * 3))
    with rawpy.imread(str(path)) as raw:
        theirs = raw.postprocess(use_camera_wb=True, no_auto_bright=True, gamma=(1, 1), output_bps=16) / 65535
    ours, theirs = (np.ptp(each, axis=2)[8:-8, 8:-8].mean() / each.mean() for each in (recorded(path), theirs))
    assert ours < 0.8 * theirs


@pytest.mark.parametrize("sensor", ["RGGB", "linear"])
def test_a_glint_does_not_change_the_brightness_of_the_rest(tmp_path, sensor):
    frames = []
    for glint in (0.7, 0.8, 3):
        light = LIGHT.copy()
        light[:10, :10] = glint
        frames.append(dngs.developed(dngs.write(tmp_path / "a.dng", light, SENSORS[sensor]))[30:])
    assert np.ptp(frames, axis=0).max() < 0.5


@pytest.mark.parametrize("orientation", range(2, 9))
def test_a_turned_photo_comes_out_upright(tmp_path, orientation):
    turned = dngs.write(tmp_path / "b.dng", LIGHT, tags={274: ("H", 1, orientation)})
    level = dngs.write(tmp_path / "a.dng", LIGHT)
    assert np.array_equal(dngs.developed(turned), upright_view(dngs.developed(level), orientation))
    assert np.array_equal(recorded(turned), upright_view(recorded(level), orientation))


def test_tiles_leave_no_seams_even_at_an_odd_size(tmp_path, monkeypatch):
    light = 4 * dngs.landscape(121, 183) * np.random.default_rng(0).uniform(0.7, 1, (121, 183, 1))
    path = dngs.write(tmp_path / "a.dng", light)
    whole = dngs.developed(path, -2)
    monkeypatch.setattr(scene, "_TILE_PIXELS", 2000)
    assert whole.shape == light.shape
    assert np.abs(dngs.developed(path, -2) - whole).max() < 0.5


def test_dead_pixels_are_mended(tmp_path):
    path = dngs.write(tmp_path / "a.dng", LIGHT, black=512)
    clean = dngs.developed(path)
    with tifffile.TiffFile(path) as tiff:
        values = np.memmap(path, np.uint16, "r+", tiff.pages[0].dataoffsets[0], tiff.pages[0].shape)
    values[45, 165] = values[76, 166] = 0
    values.flush()
    assert np.abs(dngs.developed(path) - clean).max() < 4


def test_a_monochrome_sensor_gives_one_channel(tmp_path):
    values = np.rint(65535 * LIGHT[..., 1]).astype(np.uint16)
    tags = [(271, "s", 0, "Maker"), (272, "s", 0, "Camera"), (50706, "B", 4, (1, 4, 0, 0))]
    tifffile.imwrite(tmp_path / "a.dng", values, extratags=tags, metadata=None)
    with tifffile.TiffFile(tmp_path / "a.dng", mode="r+") as tiff:
        tiff.pages[0].tags[262].overwrite(34892)
    grey = dngs.write(tmp_path / "b.dng", LIGHT[..., [1, 1, 1]], None, to_camera=np.eye(3))
    found = dngs.developed(tmp_path / "a.dng")
    assert found.shape == (120, 180, 1)
    assert np.abs(found - dngs.developed(grey)).max() < 1


def test_a_file_that_libraw_knows_only_by_its_size_is_developed(tmp_path):
    luma_and_chroma = np.full((2247168 // 4, 4), (100, 128, 100, 128), np.uint8)  # a Kodak C330's grey frame
    luma_and_chroma.tofile(tmp_path / "a.RAW")
    assert tifffile.imread(midtone.fix_file(tmp_path / "a.RAW", strength=0).destination).shape == (912, 1216, 3)
