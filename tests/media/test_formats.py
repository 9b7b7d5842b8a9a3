import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageSequence
from samples import EXTENSIONS, read, write, write_dng
from scenes import dark, deep, gap, good, noisy, save, shown, with_alpha

import midtone
from midtone import extras
from midtone.media.catalogue import BY_EXTENSION
from midtone.media.files import format_of


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_each_format_comes_back_as_itself_and_converts_from_png(tmp_path, extension):
    same = midtone.fix_file(source := write(tmp_path / f"a.{extension}", dark()))
    converted = midtone.fix_file(save(tmp_path / "b.png"), format=extension)
    for result, original in ((same, read(source)), (converted, dark())):
        assert format_of(result.destination) is BY_EXTENSION[f".{extension}"]
        assert gap(read(result.destination), midtone.fix(original)).mean() < 3


@given(
    st.integers(1, 90),
    st.integers(1, 90),
    st.integers(1, 4),
    st.sampled_from(
        [("png", "u1"), ("png", "u2"), ("tif", "u1"), ("tif", "u2"), ("tif", "f4"), ("webp", "u1"), ("jxl", "u1")]
    ),
    st.booleans(),
)
def test_strength_0_returns_every_pixel_of_a_lossless_file(tmp_path, height, width, channels, kind, rewritten):
    (extension, dtype), random = kind, np.random.default_rng(height)
    channels = max(channels, 3) if extension == "webp" else channels
    shape = (height, width, channels)[: 2 + (channels > 1)]
    pixels = random.uniform(-0.1, 2, shape) if dtype == "f4" else random.integers(0, np.iinfo(dtype).max + 1, shape)
    options = {"lossless": True, "exact": True} if extension == "webp" else {}
    source = write(tmp_path / f"a.{extension}", pixels.astype(dtype), **options)
    result = midtone.fix_file(source, strength=0, strip=rewritten, overwrite=True)
    assert np.array_equal(read(result.destination), read(source))
    assert read(result.destination).dtype == dtype


@pytest.mark.parametrize("extension", ["png", "tif"])
def test_sixteen_bits_and_alpha_are_kept(tmp_path, extension):
    pixels = with_alpha(deep(dark()))
    assert np.array_equal(
        read(midtone.fix_file(write(tmp_path / f"a.{extension}", pixels)).destination), midtone.fix(pixels)
    )


@pytest.mark.parametrize("extension", ["png", "tif", "webp", "avif", "heic", "bmp", "jxl"])
def test_alpha_is_kept_exactly(tmp_path, extension):
    pixels = with_alpha(dark())
    pixels[..., 3] = noisy(pixels[..., 3], 20)
    result = midtone.fix_file(save(tmp_path / "a.png", pixels), format=extension)
    assert np.array_equal(read(result.destination)[..., 3], pixels[..., 3])


@pytest.mark.parametrize("extension", EXTENSIONS)
@pytest.mark.parametrize("channels", [1, 2])
@pytest.mark.parametrize("sixteen", [False, True])
def test_grey_converts_to_every_format(tmp_path, extension, channels, sixteen):
    grey = deep(dark()[..., 1]) if sixteen else dark()[..., 1]
    source = write(tmp_path / "a.png", with_alpha(grey) if channels == 2 else grey)
    result = midtone.fix_file(source, format=extension)
    pixels = np.atleast_3d(read(midtone.fix_file(result.destination, strength=0, format="bmp").destination))
    assert abs(pixels[:, 280:, 0].mean() - midtone.fix(dark()[..., 1])[:, 280:].mean()) < 12


@pytest.mark.parametrize("bits", [10, 12])
@pytest.mark.parametrize("extension", ["avif", "heic"])
def test_ten_and_twelve_bits_are_kept(tmp_path, extension, bits):
    source, pixels = tmp_path / f"a.{extension}", deep(dark())
    if extension == "avif":
        source.write_bytes(imagecodecs.avif_encode(pixels >> 16 - bits, 95, bitspersample=bits, speed=10))
    else:
        pillow_heif.encode("RGB;16", (300, 200), pixels.tobytes(), source, quality=90, bit_depth=bits)
    result = midtone.fix_file(source).destination
    assert pillow_heif.open_heif(result).info["bit_depth"] == bits
    assert gap(read(result) / (2**bits - 1), midtone.fix(pixels) / 65535).mean() < 4 / 255


def test_going_down_to_eight_bits_does_not_band(tmp_path):
    ramp = np.broadcast_to(np.linspace(100 * 257, 104 * 257, 512).astype(np.uint16), (256, 512)).copy()
    result = midtone.fix_file(write(tmp_path / "a.png", ramp), format="bmp", strength=0)
    assert gap(read(result.destination).mean(0), ramp[0] / 257).max() < 0.1
    assert "8 bits" in result.notes[0]


def test_palette_transparency_is_kept(tmp_path):
    Image.fromarray(with_alpha(dark())).quantize(200).save(source := tmp_path / "a.png")
    assert np.array_equal(read(midtone.fix_file(source).destination)[..., 3], shown(source, "RGBA")[..., 3])


def test_a_transparent_colour_key_is_kept(tmp_path):
    pixels = dark()
    pixels[50:90, 50:90] = (255, 0, 255)
    source = save(tmp_path / "a.png", pixels, transparency=(255, 0, 255))
    assert np.array_equal(read(midtone.fix_file(source).destination)[..., 3], shown(source, "RGBA")[..., 3])


def test_premultiplied_alpha_gives_the_same_colours_as_straight(tmp_path):
    straight = with_alpha(deep(dark()))
    opacity = straight[..., 3:] / 65535
    stored = np.dstack([np.rint(straight[..., :3] * opacity).astype(np.uint16), straight[..., 3]])
    tifffile.imwrite(source := tmp_path / "a.tif", stored, photometric="rgb", extrasamples=["assocalpha"])
    with tifffile.TiffFile(midtone.fix_file(source).destination) as result:
        assert result.pages[0].extrasamples == (1,)
        assert gap(result.asarray()[..., :3], midtone.fix(straight)[..., :3] * opacity).mean() < 100


def test_alpha_in_jpeg_is_flattened_on_white_and_said_so(tmp_path):
    result = midtone.fix_file(save(tmp_path / "a.png", with_alpha(dark())), format="jpg")
    assert "transparency" in result.notes[0]
    assert shown(result.destination)[:, 0].min() > 240


@pytest.mark.parametrize(
    "options",
    [
        {"compression": "lzw", "predictor": True},
        {"tile": (32, 32), "planarconfig": "separate", "compression": "lzw"},
        {"byteorder": ">"},
        {"bigtiff": True, "compression": "zstd"},
    ],
)
def test_the_layout_of_a_tiff_makes_no_difference(tmp_path, options):
    pixels = deep(dark())
    stored = pixels.transpose(2, 0, 1) if "planarconfig" in options else pixels
    tifffile.imwrite(source := tmp_path / "a.tif", stored, photometric="rgb", **options)
    assert np.array_equal(read(midtone.fix_file(source).destination), midtone.fix(pixels))


@pytest.mark.parametrize(("mode", "compression"), [("P", None), ("1", "group4"), ("YCbCr", "jpeg"), ("LAB", None)])
def test_other_kinds_of_tiff_are_read_as_they_look(tmp_path, mode, compression):
    Image.fromarray(good()).convert(mode).save(source := tmp_path / "a.tif", compression=compression)
    result = midtone.fix_file(source, strength=0, format="png")
    assert gap(shown(result.destination), shown(source)).mean() < (2 if mode == "LAB" else 0.5)  # Lab's white differs


def test_a_tiff_in_which_zero_is_white_is_not_read_as_a_negative(tmp_path):
    tifffile.imwrite(source := tmp_path / "a.tif", 255 - dark()[..., 1], photometric="miniswhite")
    assert np.array_equal(shown(midtone.fix_file(source).destination, "L"), midtone.fix(dark()[..., 1]))


def test_every_page_of_a_tiff_is_fixed_on_its_own(tmp_path):
    pages = [dark(), deep(dark("astronaut")), dark()[..., 0]]
    with tifffile.TiffWriter(source := tmp_path / "a.tif") as tiff:
        for page in pages:
            tiff.write(page, metadata=None)
    with tifffile.TiffFile(midtone.fix_file(source).destination) as result:
        for page, original in zip(result.pages, pages, strict=True):
            assert np.array_equal(page.asarray(), midtone.fix(original))
    assert "only the first of 3" in " ".join(midtone.fix_file(source, format="jpg").notes)


def frames_of(path):
    with Image.open(path) as image:
        frames = [(np.array(frame.convert("RGB")), frame.info["duration"]) for frame in ImageSequence.Iterator(image)]
        return *zip(*frames, strict=True), image.info.get("loop")


@pytest.mark.parametrize("extension", ["gif", "webp", "png", "avif"])
def test_an_animation_keeps_every_frame_and_its_timing_and_does_not_flicker(tmp_path, extension):
    frames = [dark() for _ in range(4)]
    for k, frame in enumerate(frames):
        frame[20:60, 10 + 40 * k : 50 + 60 * k] = 230
    first, *rest = map(Image.fromarray, frames)
    source = tmp_path / f"a.{extension}"
    first.save(source, save_all=True, append_images=rest, duration=[40, 80, 120, 500], loop=3, lossless=True)
    fixed, durations, loop = frames_of(midtone.fix_file(source).destination)
    assert (durations, loop) == ((40, 80, 120, 500), frames_of(source)[2])
    means = [frame[130:].mean() for frame in fixed]
    assert min(means) > 1.2 * dark()[130:].mean()
    assert np.ptp(means) < 1


def test_raw_named_as_tiff_is_still_raw(tmp_path):
    assert read(midtone.fix_file(write_dng(tmp_path / "a.tif", dark())).destination).shape == (400, 600, 3)


def test_jpeg_xl_without_its_extra_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    for source, format in ((write(tmp_path / "a.jxl", dark()), None), (save(tmp_path / "b.png"), "jxl")):
        with pytest.raises(midtone.MidtoneError, match=r'pip install "\.\[jxl\]"'):
            midtone.fix_file(source, format=format)


def test_a_picture_too_wide_for_the_format_is_refused(tmp_path):
    with pytest.raises(midtone.MidtoneError, match="16383 pixels a side"):
        midtone.fix_file(save(tmp_path / "a.png", np.full((2, 17000), 30, np.uint8)), format="webp")


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_the_size_limit_holds_for_every_format(tmp_path, extension):
    with pytest.raises(midtone.MidtoneError, match=r"0\.06 megapixels"):
        midtone.fix_file(write(tmp_path / f"a.{extension}", dark()), max_megapixels=0.05)
