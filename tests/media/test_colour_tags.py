import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image, PngImagePlugin
from samples import P3, PROPHOTO, profile, read, recolour, write
from scenes import dark, gap, good, save, shown

import midtone
from midtone.image import transfer

ADOBE = (0.64, 0.33, 0.21, 0.71, 0.15, 0.06)


def write_in(path, icc):
    """The dark photo in another profile, with 16 bits."""
    return write(path, np.rint(65535 * recolour(dark() / 255, target=icc).clip(0, 1)).astype(np.uint16), iccprofile=icc)


def as_srgb(path):
    pixels = read(path)
    return 255 * recolour(pixels / np.iinfo(pixels.dtype).max, source=Image.open(path).info.get("icc_profile"))


@pytest.mark.parametrize(("primaries", "gamma"), [(P3, 2.2), (ADOBE, 2.2), (PROPHOTO, 1.8), (PROPHOTO, 1.0)])
def test_another_profile_gives_the_same_picture_and_is_kept(tmp_path, primaries, gamma):
    result = midtone.fix_file(write_in(tmp_path / "a.tif", icc := profile(primaries, gamma))).destination
    assert Image.open(result).info["icc_profile"] == icc
    assert gap(as_srgb(result), midtone.fix(dark())).mean() < 0.6


def test_a_profile_with_a_curve_of_its_own_gives_the_same_picture(tmp_path):
    lightness = np.linspace(0, 100, 1024)
    curve = np.where(lightness > 8, ((lightness + 16) / 116) ** 3, lightness / 903.3)
    xyy = np.column_stack([np.reshape(P3, (3, 2)), np.ones(3)]).ravel().tolist()
    table = np.rint(65535 * curve).astype(np.uint16)
    icc = imagecodecs.cms_profile("rgb", whitepoint=(0.3127, 0.329, 1), primaries=xyy, transferfunction=table)
    assert (
        gap(as_srgb(midtone.fix_file(write_in(tmp_path / "a.tif", icc)).destination), midtone.fix(dark())).mean() < 0.6
    )


def test_colours_beyond_srgb_stay_beyond_it(tmp_path):
    pixels = dark()
    pixels[60:140, 100:200] = (0, 60, 0)
    result = midtone.fix_file(save(tmp_path / "a.png", pixels, icc_profile=profile(P3, 2.2))).destination
    patch = read(result)[100:101, 150:151] / 255
    assert recolour(patch, profile(P3, 2.2), profile((0.64, 0.33, 0.3, 0.6, 0.15, 0.06), 1))[0, 0, 0] < -0.01


@pytest.mark.parametrize("extension", ["jpg", "png", "webp", "avif", "heic"])
def test_strip_and_conversion_keep_the_profile(tmp_path, extension):
    source = save(tmp_path / "a.tif", icc_profile=(icc := profile(P3, 2.2)))
    assert Image.open(midtone.fix_file(source, format=extension, strip=True).destination).info["icc_profile"] == icc


def test_a_format_without_profiles_gets_srgb(tmp_path):
    result = midtone.fix_file(write_in(tmp_path / "a.tif", profile(PROPHOTO, 1.8)), format="gif")
    assert "converted to sRGB" in " ".join(result.notes)
    assert gap(shown(result.destination), midtone.fix(dark())).mean() < 3


def test_linear_light_is_not_squeezed_into_eight_linear_bits(tmp_path):
    result = midtone.fix_file(write_in(tmp_path / "a.tif", profile(P3, 1.0)), format="webp", strength=0).destination
    assert gap(as_srgb(result), dark()).max() < 2.5


def test_png_gamma_is_honoured_kept_and_carried_into_jpeg(tmp_path):
    chunks = PngImagePlugin.PngInfo()
    chunks.add(b"gAMA", (55556).to_bytes(4))
    stored = np.rint(255 * transfer.SRGB.decode(good() / np.float32(255)) ** (1 / 1.8)).astype(np.uint8)
    source = save(tmp_path / "a.png", stored, pnginfo=chunks)
    assert Image.open(midtone.fix_file(source, exposure=0.5).destination).info["gamma"] == 0.55556
    assert gap(as_srgb(midtone.fix_file(source, format="jpg", strength=0).destination), good()).mean() < 3


def test_a_cameras_adobe_rgb_mark_survives_strip_as_a_profile(tmp_path):
    tags = Image.Exif()
    tags[0x8769] = {0xA001: 0xFFFF, 0xA005: {1: "R03"}}
    stored = np.rint(255 * recolour(good() / 255, target=profile(ADOBE, 2.2)).clip(0, 1)).astype(np.uint8)
    source = save(tmp_path / "a.jpg", stored, exif=tags, quality=100, subsampling=0)
    assert gap(as_srgb(midtone.fix_file(source, strength=0, strip=True).destination), good()).mean() < 1.5


@pytest.mark.parametrize(("code", "curve"), [(16, transfer.PQ), (18, transfer.HLG)])
@pytest.mark.parametrize("extension", ["avif", "heic"])
def test_hdr_stays_hdr_or_is_tone_mapped_with_a_note(tmp_path, extension, code, curve):
    signal = curve.encode(transfer.SRGB.decode(dark() / np.float32(255)))
    source = tmp_path / f"a.{extension}"
    if extension == "avif":
        stored = np.rint(1023 * signal).astype(np.uint16)
        source.write_bytes(imagecodecs.avif_encode(stored, 99, bitspersample=10, primaries=1, transfer=code, speed=10))
    else:
        codes = {"color_primaries": 1, "transfer_characteristics": code, "matrix_coefficients": 6, "full_range_flag": 1}
        stored = np.rint(65535 * signal).astype(np.uint16)
        pillow_heif.encode("RGB;16", (300, 200), stored.tobytes(), source, quality=95, chroma=444, nclx_profile=codes)
    kept = midtone.fix_file(source).destination
    assert pillow_heif.open_heif(kept).info["nclx_profile"]["transfer_characteristics"] == code
    assert gap(255 * transfer.SRGB.encode(curve.decode(read(kept) / np.float32(1023))), midtone.fix(dark())).mean() < 4
    mapped = midtone.fix_file(source, format="jpg")
    assert "tone-mapped" in " ".join(mapped.notes)
    assert gap(shown(mapped.destination), midtone.fix(dark())).mean() < 4
    assert b"cICP\1" + bytes([code]) in midtone.fix_file(source, format="png").destination.read_bytes()


def test_linear_float_keeps_its_highlights_and_tone_maps_to_eight_bits(tmp_path):
    light = transfer.SRGB.decode(dark() / np.float32(255))
    light[20:60, 20:120] = np.linspace(1, 4, 100)[:, None]
    tifffile.imwrite(source := tmp_path / "a.tif", light, photometric="rgb")
    result = midtone.fix_file(source)
    assert "linear light" in result.notes[0]
    assert read(result.destination)[40, 110, 1] > 3
    ramp = shown(midtone.fix_file(source, format="jpg", strength=0).destination)[40, 25:100:20, 1].astype(int)
    assert (np.diff(ramp) > 0).all()


def test_a_damaged_profile_is_named(tmp_path):
    with pytest.raises(midtone.MidtoneError, match="profile is damaged"):
        midtone.fix_file(save(tmp_path / "a.jpg", icc_profile=profile(P3, 2.2)[:150]))
