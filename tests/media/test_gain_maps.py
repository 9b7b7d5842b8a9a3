from dataclasses import replace
from io import BytesIO

import imagecodecs
import numpy as np
import phones
import pillow_heif
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenes import dark, gap, good

import midtone
from midtone.image.orientation import upright
from midtone.media.catalogue import BY_EXTENSION
from midtone.media.files import read_picture, write_picture
from midtone.media.fitting import fit
from midtone.media.gain_maps import Channel, Parameters
from midtone.media.profiles import ColourTags

KINDS = ["ultra", "adobe", "iso", "apple", "old apple"]


def saved(path, data):
    path.write_bytes(data)
    return path


def assert_boost(path, expected, kind="ultra"):
    """Within 8-bit rounding; for Apple's curve, within what the standard's can follow."""
    error = np.abs(phones.boost(path) - expected)
    assert np.isfinite(error).mean() > 0.5
    assert np.nanmean(error) < (0.08 if "apple" in kind else 0.04)


@pytest.mark.parametrize("options", [{}, {"exposure": 3, "strength": 0}, {"exposure": -1, "strength": 0}])
def test_the_hdr_rendition_changes_by_as_many_stops_as_the_ordinary_one(tmp_path, options):
    scene = phones.linear(good() if options.get("exposure") == -1 else dark())
    scene[20:60, 20:100] = 6  # a window
    coded = imagecodecs.ultrahdr_encode(np.dstack([scene, np.ones(scene.shape[:2])]).astype(np.float16), 95)
    result = midtone.fix_file(source := saved(tmp_path / "a.jpg", coded), **options)
    (sdr, hdr), (new_sdr, new_hdr) = (
        [each.mean(2) for each in phones.renditions(path)] for path in (source, result.destination)
    )
    lit = np.minimum(sdr, new_sdr) > 0.004
    change, hdr_change = np.log2(new_sdr[lit] / sdr[lit]), np.log2(new_hdr[lit] / hdr[lit])
    assert result.notes == ()
    assert np.abs(change).mean() > 0.5
    assert np.abs(hdr_change - change).mean() < 0.05
    assert 2 < np.median(new_hdr[25:55, 25:95]) < 1.05 * (hdr / np.maximum(sdr, 0.01)).max()


@pytest.mark.parametrize("kind", KINDS)
def test_a_jpeg_keeps_its_gain_map_byte_for_byte(tmp_path, kind):
    data = phones.gain_map_jpeg(kind, orientation=6)
    result = midtone.fix_file(source := saved(tmp_path / "a.jpg", data))
    (photo, *maps), (fixed, *kept) = phones.pictures_of(source), phones.pictures_of(result.destination)
    assert result.notes == ()
    assert result.destination.read_bytes().endswith(data[data.index(b"\xff\xd9\xff\xd8") :])
    assert fixed.shape == photo.shape
    assert fixed.mean() > 1.5 * photo.mean()
    assert all(np.array_equal(*pair) for pair in zip(maps, kept, strict=True))
    if "apple" not in kind:
        assert_boost(result.destination, phones.expected_boost(kind))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("orientation", [1, 6])
def test_strip_keeps_the_gain_map_but_no_name_in_it(tmp_path, kind, orientation):
    source = saved(tmp_path / "a.jpg", phones.gain_map_jpeg(kind, orientation))
    result = midtone.fix_file(source, strip=True).destination
    assert phones.NAME.encode() not in result.read_bytes()
    assert b"Exif" not in result.read_bytes()
    assert_boost(result, np.rot90(phones.expected_boost(kind), -(orientation == 6)), kind)


@pytest.mark.parametrize("kind", ["ultra", "old apple"])
@pytest.mark.parametrize("extension", ["heic", "avif"])
def test_a_gain_map_survives_conversion_there_and_back(tmp_path, kind, extension):
    source = saved(tmp_path / "a.jpg", phones.gain_map_jpeg(kind, orientation=6))
    converted = midtone.fix_file(source, format=extension)
    again = midtone.fix_file(converted.destination, exposure=0.3, strength=0)
    back = midtone.fix_file(again.destination, format="jpg", strength=0)
    assert converted.notes == again.notes == back.notes == ()
    assert b"tmap" in again.destination.read_bytes()[:64]
    assert_boost(back.destination, phones.expected_boost(kind), kind)


@pytest.mark.parametrize("orientation", [1, 6])
def test_an_iphones_heic_becomes_an_ultra_hdr_jpeg(tmp_path, orientation):
    result = midtone.fix_file(saved(tmp_path / "a.heic", phones.iphone_heic(orientation)), format="jpg")
    assert result.notes == ()
    assert_boost(result.destination, phones.expected_boost("apple"), "apple")
    assert b"HDRGainMapHeadroom>8.0" in result.destination.read_bytes()


def test_a_stripped_heic_keeps_its_gain_map_and_the_headroom_of_its_maker_note(tmp_path):
    result = midtone.fix_file(saved(tmp_path / "a.heic", phones.iphone_heic(6)), strip=True)
    [image] = pillow_heif.open_heif(result.destination)
    [[number]] = image.info["aux"].values()
    assert gap(image.get_aux_image(number), upright(phones.gains()[..., None], 6)[..., 0]).mean() < 1
    assert b"HDRGainMapHeadroom>8.0" in result.destination.read_bytes()
    assert phones.NAME.encode() not in result.destination.read_bytes()
    assert result.notes == ("stripped with the metadata: depth map, portrait matte",)


@pytest.mark.parametrize("extension", [".jpg", ".heic"])
def test_a_gain_map_is_reduced_with_its_picture(tmp_path, extension):
    clip, format = phones.clip(tmp_path), BY_EXTENSION[extension]
    data = phones.gain_map_jpeg("ultra", clip=clip) if extension == ".jpg" else phones.iphone_heic()
    picture = read_picture(BytesIO(data), format)
    [page] = picture.pages
    small = replace(page, raster=replace(page.raster, pixels=np.full((64, 96, 3), 120, np.uint8)))
    with open(result := tmp_path / f"a{extension}", "wb") as file:
        write_picture(fit(replace(picture, pages=(small,)), format, format, corrected=True), file, format)
    result = midtone.fix_file(result, format="jpg", strength=0).destination
    _, gain_map, *others = phones.pictures_of(result)
    kind = "ultra" if extension == ".jpg" else "apple"
    assert gain_map.shape == (64, 96)
    assert result.read_bytes().endswith(clip) if extension == ".jpg" else len(others) == 2
    assert_boost(result, phones.expected_boost(kind, (96, 64)), kind)


def test_a_format_without_gain_maps_says_so_and_announces_none(tmp_path):
    result = midtone.fix_file(saved(tmp_path / "a.jpg", phones.gain_map_jpeg("ultra")), format="png")
    assert "gain map" in result.notes[0]
    assert b"hdr-gain-map" not in result.destination.read_bytes()


def test_a_fusion_does_not_take_the_gain_map_of_one_frame(tmp_path):
    frames = [saved(tmp_path / "a.jpg", phones.gain_map_jpeg("ultra"))]
    frames += [saved(tmp_path / f"{k}.jpg", phones.jpeg(dark(stops=k))) for k in (-6, 0)]
    result = midtone.fuse_files(frames)
    assert "gain map" in result.notes[0]
    assert len(phones.pictures_of(result.destination)) == 1
    assert b"hdrgm" not in result.destination.read_bytes()


@pytest.mark.parametrize("damage", ["cut short", "removed", "parameters"])
def test_a_damaged_gain_map_does_not_cost_the_photo(tmp_path, damage):
    data = phones.gain_map_jpeg("ultra")
    spoilt = {
        "cut short": data[:-300],
        "removed": data[: data.index(b"\xff\xd9") + 2],
        "parameters": data.replace(b'Gamma="1"', b'Gamma="0"'),
    }
    result = midtone.fix_file(saved(tmp_path / "a.jpg", spoilt[damage]), strip=damage == "parameters")
    assert ("gain map" in " ".join(result.notes)) == (damage != "removed")
    assert len(phones.pictures_of(result.destination)) == 1
    assert b"hdrgm" not in result.destination.read_bytes()


def thousandths(low, high):
    return st.integers(1000 * low, 1000 * high).map(lambda number: number / 1000)


CHANNELS = st.builds(
    Channel, thousandths(-4, 0), thousandths(1, 9), thousandths(1, 3), thousandths(0, 1), thousandths(0, 1)
)


@given(
    st.tuples(CHANNELS) | st.tuples(CHANNELS, CHANNELS, CHANNELS).filter(lambda c: len(set(c)) > 1), thousandths(1, 9)
)
def test_parameters_survive_both_of_their_forms(channels, headroom):
    parameters = Parameters(channels, 0, headroom)
    assert Parameters.from_iso(parameters.to_iso(), ColourTags()) == parameters
    assert Parameters.from_xmp(parameters.to_xmp(), None) == parameters
