import re
import struct
from contextlib import suppress
from hashlib import md5

import av
import cv2
import numpy as np
import phones
import pillow_heif
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scenes import dark, exiftool, gap, needs_exiftool, save, shown, tags, with_alpha

import midtone


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return phones.clip(tmp_path_factory.mktemp("clip"))


@pytest.fixture(scope="module")
def motion_photos(clip):
    offset = phones.packet(f'GCamera:MicroVideo="1" GCamera:MicroVideoOffset="{len(clip)}"')
    return {
        "pixel.jpg": phones.gain_map_jpeg("ultra", 6, clip),
        "old pixel.jpg": phones.jpeg(dark(), xmp=offset) + clip,
        "samsung.jpg": phones.jpeg(dark()) + phones.samsung_trailer(MotionPhoto_Data=clip, MCC_Data=b"310"),
        "samsung.heic": phones.samsung_heic(clip),
    }


MOTION_PHOTOS = ["pixel.jpg", "old pixel.jpg", "samsung.jpg", "samsung.heic"]


def fix(tmp_path, name, data, **options):
    (source := tmp_path / name).write_bytes(data)
    return midtone.fix_file(source, **options)


@pytest.mark.parametrize("name", MOTION_PHOTOS)
def test_a_motion_photo_keeps_its_clip_as_far_from_the_end_as_it_was(tmp_path, motion_photos, clip, name):
    result = fix(tmp_path, name, before := motion_photos[name])
    after = result.destination.read_bytes()
    assert (result.status, result.notes) == ("fixed", ())
    assert len(after) - after.index(clip) == len(before) - before.index(clip)
    for announcement in re.findall(rb'GCamera:\w+="\d+"|"MotionPhoto" Item:Length="\d+"', before):
        assert announcement in after
    if name.endswith(".heic"):
        assert struct.unpack_from(">II", after, after.rindex(b"mpv2") + 4) == (after.index(clip), len(clip))
        assert b'"Primary" Item:Length="0"' in after


@needs_exiftool
def test_exiftool_finds_the_clip_in_samsungs_trailer(tmp_path, motion_photos, clip):
    assert (
        exiftool("-b", "-EmbeddedVideoFile", fix(tmp_path, "a.jpg", motion_photos["samsung.jpg"]).destination) == clip
    )


@pytest.mark.parametrize("name", MOTION_PHOTOS)
def test_a_converted_motion_photo_ends_in_its_clip_and_announces_it(tmp_path, motion_photos, clip, name):
    result = fix(tmp_path, name, motion_photos[name], format="jpg" if name.endswith(".heic") else "heic")
    data = result.destination.read_bytes()
    length = int(re.search(rb'"MotionPhoto" Item:Length="(\d+)"', data)[1])
    (extracted := tmp_path / "extracted.mp4").write_bytes(data[-length:])
    assert data[-length:] == clip
    assert b'GCamera:MotionPhoto="1"' in data
    assert (b'TimestampUs="7"' in data) == (name == "pixel.jpg")
    with av.open(extracted) as container:
        assert len(list(container.decode(video=0))) == 3


@pytest.mark.parametrize("name", MOTION_PHOTOS)
@pytest.mark.parametrize("strength", [0, 1])
def test_strip_leaves_no_clip_with_its_place(tmp_path, motion_photos, name, strength):
    result = fix(tmp_path, name, motion_photos[name], strip=True, strength=strength)
    assert not re.search(rb"\+48\.8577|Secret|MotionPhoto|MicroVideo|MCC_Data|moov", result.destination.read_bytes())
    assert "motion photo" in result.notes[0]


@pytest.mark.parametrize("orientation", [1, 6])
def test_a_heic_keeps_its_gain_map_depth_and_matte_but_not_its_thumbnail(tmp_path, orientation):
    result = fix(tmp_path, "a.heic", phones.iphone_heic(orientation))
    [before], [after] = (pillow_heif.open_heif(path) for path in (result.source, result.destination))
    assert result.notes == ()
    assert after.size == before.size
    assert np.mean(after) > 1.5 * np.mean(before)
    assert list(after.info["aux"]) == [phones.APPLE_GAIN_MAP, phones.SKY_MATTE]
    for [old], [new] in zip(before.info["aux"].values(), after.info["aux"].values(), strict=True):
        assert np.array_equal(after.get_aux_image(new), before.get_aux_image(old))
    assert np.array_equal(after.info["depth_images"][0], before.info["depth_images"][0])
    assert (before.info["thumbnails"], after.info["thumbnails"]) == ([64], [])
    assert phones.apple_packet("disparity") in result.destination.read_bytes()


def test_depth_and_mattes_go_between_heic_and_jpeg_aligned(tmp_path):
    jpeg = fix(tmp_path, "a.heic", phones.iphone_heic(6), format="jpg").destination
    photo, _, depth, matte = phones.pictures_of(jpeg)
    assert (photo.shape, Image.open(jpeg).getexif()[274]) == (dark().shape, 6)
    assert gap(depth, phones.depths()).mean() < 1
    assert gap(matte, 255 - phones.depths()).mean() < 1
    back = pillow_heif.open_heif(midtone.fix_file(jpeg, format="heic", strength=0).destination)
    assert list(back.info["aux"]) == [phones.APPLE_GAIN_MAP, phones.SKY_MATTE]
    assert gap(back.info["depth_images"][0], np.rot90(phones.depths(), -1)).mean() < 1


@pytest.mark.parametrize("strip", [False, True])
def test_a_spatial_photo_stays_a_stereo_pair_with_one_look(tmp_path, strip):
    result = fix(tmp_path, "a.heic", phones.spatial_heic(), strip=strip, exposure=1)
    before, after = (pillow_heif.open_heif(path) for path in (result.source, result.destination))
    left, right = (np.asarray(view)[:, :100].mean() for view in after)
    assert [(group["type"], group["images"]) for group in after.info["entity_groups"]] == [("ster", [0, 1])]
    assert after[1].info["heif"] == before[1].info["heif"]
    assert abs(left - right) < 2
    assert left > 1.2 * dark()[:, :100].mean()
    assert (phones.NAME.encode() in result.destination.read_bytes()) != strip


@needs_exiftool
@pytest.mark.parametrize("extension", ["jpg", "png"])
def test_a_depth_map_in_extended_xmp_stays_in_a_jpeg_and_is_named_where_it_cannot(tmp_path, extension):
    more = phones.packet(f'GDepth:Data="{"QUJD" * 30000}" xmp:Label="Red"')
    name = md5(more).hexdigest().upper()
    start = b"http://ns.adobe.com/xmp/extension/\0" + name.encode() + len(more).to_bytes(4)
    pieces = [phones.segment(0xE1, start + at.to_bytes(4) + more[at : at + 60000]) for at in range(0, len(more), 60000)]
    data = phones.jpeg(dark(), *pieces, xmp=phones.packet(f'GDepth:Near="1" xmpNote:HasExtendedXMP="{name}"'))
    result = fix(tmp_path, "a.jpg", data, format=extension)
    assert tags(result.destination)["XMP-xmp:Label"] == "Red"
    assert exiftool("-b", "-DepthImage", result.destination) == b"ABC" * 30000 * (extension == "jpg")
    assert ("depth map" in " ".join(result.notes)) == (extension == "png")


@pytest.mark.parametrize("indexed", [False, True])
def test_a_cameras_preview_of_the_old_exposure_is_dropped(tmp_path, indexed):
    photo, preview = phones.jpeg(dark()), phones.jpeg(dark(step=4))
    data = phones.multi_picture(photo, preview, kinds=[0x40010001]) if indexed else photo + bytes(99) + preview
    result = fix(tmp_path, "a.jpg", data)
    assert "preview" in result.notes[0]
    assert result.destination.read_bytes().count(b"\xff\xd8\xff") == 1


@pytest.fixture(scope="module")
def whole(motion_photos):
    return motion_photos | {"iphone.heic": phones.iphone_heic(), "iphone.jpg": phones.gain_map_jpeg("old apple")}


@settings(max_examples=60)
@given(st.sampled_from(["pixel.jpg", "iphone.jpg", "iphone.heic"]), st.integers(0, 10_000), st.booleans())
def test_a_corrupted_index_gives_a_whole_result_or_a_clear_error(tmp_path_factory, whole, name, seed, strip):
    random, data = np.random.default_rng(seed), np.frombuffer(whole[name], np.uint8).copy()
    data[random.integers(0, 1500, 3)] = random.integers(0, 256, 3)
    with suppress(midtone.MidtoneError):
        result = fix(tmp_path_factory.mktemp("spoilt"), name, data.tobytes(), strength=0, exposure=1, strip=strip)
        assert result.destination.stat().st_size


@pytest.mark.parametrize("extension", ["heic", "avif"])
def test_transparency_is_turned_with_a_sideways_picture(tmp_path, extension):
    source = save(tmp_path / f"a.{extension}", with_alpha(dark(step=4)), exif=phones.tagged(6), quality=95)
    result = midtone.fix_file(source, strength=0, exposure=1).destination
    assert gap(*(shown(path, "RGBA")[..., 3] for path in (source, result))).mean() < 1


def test_a_large_heic_is_written_in_tiles_that_join_up(tmp_path):
    pixels = cv2.resize(dark(), (2101, 2051), interpolation=cv2.INTER_CUBIC)
    result = fix(tmp_path, "a.jpg", phones.jpeg(pixels, exif=phones.tagged(6)), format="heic", strength=0)
    image = pillow_heif.open_heif(result.destination)
    assert "tiling" in image.info
    assert gap(image, np.rot90(pixels, -1)).mean() < 1.5
