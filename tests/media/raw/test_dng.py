"""What a DNG asks of its reader."""

import struct

import dngs
import numpy as np
import pytest

import midtone
from midtone.errors import SourceError, TooLargeError

LIGHT = dngs.landscape()
SHAPE = LIGHT.shape[:2]
JPEG_XL = {"compression": 52546, "compressionargs": {"lossless": True}}


@pytest.fixture
def plain(tmp_path):
    return dngs.developed(dngs.write(tmp_path / "plain.dng", LIGHT))


def shaded(height, width):
    """Gains (height, width, 3) that grow towards the corners, each colour in its own way."""
    down, across = np.meshgrid(np.linspace(-1, 1, height), np.linspace(-1.2, 0.8, width), indexing="ij")
    return 1 + (down**2 + across**2)[..., None] * (1.2, 0.7, 0.4)


def through(gains):
    """The light that gives the sensor's values divided by these gains."""
    return (LIGHT @ dngs.TO_CAMERA.T / gains) @ np.linalg.inv(dngs.TO_CAMERA).T


@pytest.mark.parametrize("pattern", [dngs.RGGB, ((1, 2), (0, 1))])
def test_a_phones_gain_maps_undo_the_shading_of_each_colour(tmp_path, plain, pattern):
    maps = [dngs.gain_map(shaded(13, 17)[..., pattern[y][x]], SHAPE, (y, x), 2) for y in (0, 1) for x in (0, 1)]
    path = dngs.write(tmp_path / "a.dng", through(shaded(*SHAPE)), pattern, sensor_tags={51009: dngs.opcodes(*maps)})
    assert np.abs(dngs.developed(path) - plain).mean() < 1


def test_each_green_gets_its_own_gain(tmp_path, plain):
    def uneven(values):
        values[1::2, ::2] //= 2
        return values

    steps = {51009: dngs.opcodes(dngs.gain_map(np.full((2, 2), 2), SHAPE, (1, 0), 2))}
    found = dngs.developed(dngs.write(tmp_path / "a.dng", LIGHT, sensor_tags=steps, store=uneven))
    assert np.abs(found - plain).max() < 1


def test_shading_does_not_tint_a_clipped_sky(tmp_path):
    maps = [dngs.gain_map(shaded(13, 17)[..., y + x], SHAPE, (y, x), 2) for y in (0, 1) for x in (0, 1)]
    path = dngs.write(tmp_path / "a.dng", np.full((*SHAPE, 3), 9), sensor_tags={51009: dngs.opcodes(*maps)})
    assert np.ptp(dngs.developed(path, -3), axis=2).max() < 3


def test_a_gain_map_of_three_planes_is_applied_after_demosaicing(tmp_path, plain):
    steps = {51022: dngs.opcodes(dngs.gain_map(shaded(13, 17), SHAPE))}
    found = dngs.developed(dngs.write(tmp_path / "a.dng", through(shaded(*SHAPE)), sensor_tags=steps))
    assert np.abs(found - plain).mean() < 1


def test_radial_vignetting_is_undone(tmp_path, plain):
    rows, columns = np.indices(SHAPE) + 0.5
    squared = ((rows - 60) ** 2 + (columns - 45) ** 2) / (60**2 + 135**2)
    steps = {51022: dngs.opcodes((3, struct.pack(">7d", 0.8, 0.5, 0, 0, 0, 0.25, 0.5)))}
    light = LIGHT / (1 + 0.8 * squared + 0.5 * squared**2)[..., None]
    assert np.abs(dngs.developed(dngs.write(tmp_path / "a.dng", light, sensor_tags=steps)) - plain).mean() < 0.5


def test_a_cut_gain_map_is_an_error(tmp_path):
    code, parameters = dngs.gain_map(shaded(13, 17), SHAPE)
    path = dngs.write(tmp_path / "a.dng", LIGHT, sensor_tags={51022: dngs.opcodes((code, parameters[:200]))})
    with pytest.raises(SourceError, match="damaged"):
        midtone.fix_file(path)


@pytest.mark.parametrize("pattern", [dngs.RGGB, None])
@pytest.mark.parametrize("margin", [0, 4])
def test_the_default_crop_is_counted_from_the_active_area(tmp_path, pattern, margin):
    whole = dngs.developed(dngs.write(tmp_path / "b.dng", LIGHT, pattern))
    crop = {50719: dngs.fractions((11, 8), "2I"), 50720: ("I", 2, (150, 99)), 50829: ("I", 4, (margin, margin, *SHAPE))}
    found = dngs.developed(dngs.write(tmp_path / "a.dng", LIGHT, pattern, sensor_tags=crop))
    assert found.shape == (99, 150, 3)
    assert np.abs(found - whole[8 + margin :, 11 + margin :][:99, :150]).mean() < 0.05


@pytest.mark.parametrize("with_preview", [False, True])
def test_baseline_exposure_sets_the_brightness(tmp_path, plain, with_preview):
    preview = dngs.developed(tmp_path / "plain.dng", -0.7).astype(np.uint8) if with_preview else None
    path = dngs.write(tmp_path / "a.dng", LIGHT / 4, tags={50730: dngs.fractions([2])}, preview=preview)
    assert np.abs(dngs.developed(path) - plain).mean() < (6 if with_preview else 0.3)


@pytest.mark.parametrize(("barrel", "named"), [(0.1, True), (0.001, False)])
def test_a_lens_correction_that_is_left_out_is_named_if_it_would_show(tmp_path, barrel, named):
    warp = dngs.opcodes((1, struct.pack(">I8d", 1, 1, barrel, 0, 0, 0, 0, 0.5, 0.5)))
    result = midtone.fix_file(dngs.write(tmp_path / "a.dng", LIGHT, sensor_tags={51022: warp}), strength=0)
    assert any("distortion" in note for note in result.notes) == named


@pytest.mark.parametrize("pattern", [dngs.RGGB, None])
@pytest.mark.parametrize("layout", [{"tile": (64, 64)}, {"rowsperstrip": 50}])
@pytest.mark.parametrize("with_preview", [False, True])
def test_jpeg_xl_gives_the_same_photo_as_plain_values(tmp_path, plain, pattern, layout, with_preview):
    same = {"pattern": pattern, "black": 256, "preview": (0.9 * plain).astype(np.uint8) if with_preview else None}
    found = dngs.developed(dngs.write(tmp_path / "a.dng", LIGHT, **same, **layout, **JPEG_XL))
    assert np.array_equal(found, dngs.developed(dngs.write(tmp_path / "b.dng", LIGHT, **same)))


def test_jpeg_xl_whose_colours_are_stored_apart_is_put_together(tmp_path, plain):
    def apart(values):
        return np.block([[values[y::2, x::2] for x in (0, 1)] for y in (0, 1)])

    fields = {50975: ("H", 1, 2), 52547: ("H", 1, 2)}
    path = dngs.write(tmp_path / "a.dng", LIGHT, sensor_tags=fields, store=apart, **JPEG_XL)
    assert np.array_equal(dngs.developed(path), plain)


def test_the_curve_of_a_lossy_jpeg_xl_is_undone(tmp_path):
    def rooted(values):
        return np.rint(np.sqrt(values / dngs.WHITE) * dngs.WHITE).astype(np.uint16)

    square = [(8, struct.pack(">9I3d", 0, 0, *SHAPE, plane, 1, 1, 1, 2, 0, 0, 1)) for plane in range(3)]
    path = dngs.write(
        tmp_path / "a.dng", LIGHT, None, sensor_tags={51009: dngs.opcodes(*square)}, store=rooted, **JPEG_XL
    )
    assert np.abs(dngs.developed(path) - dngs.developed(dngs.write(tmp_path / "b.dng", LIGHT, None))).max() < 1


def test_floating_point_jpeg_xl_is_read(tmp_path):
    def floating(values):
        return (values / dngs.WHITE).astype(np.float16)

    path = dngs.write(
        tmp_path / "a.dng", LIGHT, None, sensor_tags={50717: ("I", 3, [1] * 3)}, store=floating, **JPEG_XL
    )
    assert np.abs(dngs.developed(path) - dngs.developed(dngs.write(tmp_path / "b.dng", LIGHT, None))).max() < 1


def test_jpeg_xl_past_the_limit_is_refused_before_it_is_decoded(tmp_path):
    path = dngs.write(tmp_path / "a.dng", LIGHT, **JPEG_XL)
    path.write_bytes(path.read_bytes()[:-2000])
    with pytest.raises(TooLargeError):
        midtone.fix_file(path, max_megapixels=0.01)
    with pytest.raises(SourceError, match="damaged"):
        midtone.fix_file(path)
