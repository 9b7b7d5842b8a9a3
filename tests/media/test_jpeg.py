import numpy as np
import pytest
from phones import jpeg, samsung_trailer, tagged
from PIL import Image, ImageSequence, JpegImagePlugin
from scenes import dark, gap, noisy, save, shown

import midtone
from midtone.media.formats import jpeg_segments as segments


def insert(path, marker, payload, trailer=b""):
    path.write_bytes(segments.START + segments.pack([(marker, payload)]) + path.read_bytes()[2:] + trailer)
    return path


@pytest.mark.parametrize("quality", [40, 92, 100])
@pytest.mark.parametrize("subsampling", [0, 1, 2])
def test_a_jpeg_is_saved_no_worse_than_it_came(tmp_path, quality, subsampling):
    source = save(tmp_path / "a.jpg", quality=quality, subsampling=subsampling)
    with Image.open(source) as before, Image.open(midtone.fix_file(source).destination) as after:
        assert JpegImagePlugin.get_sampling(after) == subsampling
        for table in (0, 1):
            assert (np.array(after.quantization[table]) <= before.quantization[table]).all()
        assert quality < 90 or after.quantization == before.quantization


def test_quality_sets_the_size(tmp_path):
    source = save(tmp_path / "a.jpg", quality=95)
    small, large = (midtone.fix_file(source, tmp_path / f"{q}.jpg", quality=q).destination for q in (40, 98))
    assert 3 * small.stat().st_size < large.stat().st_size


@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
@pytest.mark.parametrize("subsampling", [0, 1, 2])
def test_strips_join_into_the_picture_that_one_pass_would_give(tmp_path, mode, subsampling):
    large = Image.fromarray(noisy(np.tile(dark(step=1), (8, 6, 1))[:3003, :3333])).convert(mode)
    large.save(source := tmp_path / "a.jpg", quality=95, subsampling=subsampling if mode == "RGB" else 0)
    result = midtone.fix_file(source, strength=0, strip=True).destination
    Image.open(source).save(expected := tmp_path / "b.jpg", quality="keep")
    assert np.array_equal(shown(result, mode), shown(expected, mode))


@pytest.mark.parametrize(("mode", "options"), [("L", {}), ("CMYK", {}), ("RGB", {"progressive": True})])
def test_each_kind_of_jpeg_stays_that_kind(tmp_path, mode, options):
    Image.fromarray(dark()).convert(mode).save(source := tmp_path / "a.jpg", quality=95, **options)
    with Image.open(midtone.fix_file(source).destination) as result:
        assert (result.mode, "progressive" in result.info) == (mode, bool(options))
        assert gap(result.convert("RGB"), midtone.fix(shown(source))).mean() < 3


def test_both_views_of_a_stereo_photo_are_fixed_alike(tmp_path):
    left, right = Image.fromarray(dark()), Image.fromarray(np.roll(dark(), 9, axis=1))
    left.save(source := tmp_path / "a.mpo", save_all=True, append_images=[right], quality=95)
    data = bytearray(source.read_bytes())
    entries = data.index(b"\0\0\3\0", data.index(b"MPF\0") + 50)
    data[entries : entries + 4] = data[entries + 16 : entries + 20] = b"\2\0\2\0"  # both are disparity views
    source.write_bytes(data)
    with Image.open(midtone.fix_file(source).destination) as result:
        means = [np.mean(view) for view in ImageSequence.Iterator(result)]
    assert len(means) == 2
    assert np.ptp(means) < 2
    assert means[0] > 1.5 * dark().mean()


def test_a_makers_own_segments_and_trailer_are_kept(tmp_path):
    result = midtone.fix_file(insert(save(tmp_path / "a.jpg"), 0xE5, b"maker's own", b"and more" * 999))
    assert result.notes == ()
    assert b"maker's own" in result.destination.read_bytes()
    assert result.destination.read_bytes().endswith(segments.END + b"and more" * 999)


JUNK = np.random.default_rng(0).integers(0, 255, 30000, np.uint8).tobytes()
TRAILER = samsung_trailer(Image_UTC_Data=b"1499179855000", Motion_Panorama=JUNK + segments.END + JUNK)
ENDINGS = {
    "no end marker": b"",
    "half an end marker": b"\xff",
    "zeros": bytes(30000),
    "a phone's trailer": TRAILER,
    "a clip": b"\0\0\0\x18ftypmp42" + JUNK,
    "zeros and an end marker": bytes(30000) + segments.END,
    "fill bytes and an end marker": b"\xff" * 500 + segments.END,
    "a pattern and an end marker": b"\x55" * 30000 + segments.END,
    "junk and an end marker": JUNK + segments.END,
    "an end marker": segments.END,
}
CODINGS = [{}, {"progressive": True}, {"restart_marker_rows": 1}]


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("coding", CODINGS, ids=str)
def test_a_jpeg_with_all_of_its_pixels_is_read_however_it_ends(tmp_path, ending, coding):
    data, expected = save(source := tmp_path / "a.jpg", **coding).read_bytes(), shown(source)
    source.write_bytes(data[:-2] + ENDINGS[ending])
    assert gap(shown(midtone.fix_file(source, format="png", strength=0).destination), expected).max() == 0


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize(("coding", "share"), [(coding, share) for coding in CODINGS for share in (0.6, 0.95)], ids=str)
def test_a_jpeg_that_lacks_rows_is_an_error_however_it_ends(tmp_path, ending, coding, share):
    data = save(source := tmp_path / "a.jpg", **coding).read_bytes()
    source.write_bytes(data[: int(share * len(data))] + ENDINGS[ending])
    with pytest.raises(midtone.MidtoneError, match="damaged or cut short"):
        midtone.fix_file(source)


def test_a_progressive_jpeg_that_lacks_its_last_scan_is_an_error(tmp_path):
    data = save(source := tmp_path / "a.jpg", progressive=True).read_bytes()
    source.write_bytes(data[: data.rindex(b"\xff\xc4")])
    with pytest.raises(midtone.MidtoneError, match="damaged or cut short"):
        midtone.fix_file(source)


def test_a_photo_without_an_end_marker_gains_one_and_keeps_its_trailer(tmp_path):
    (source := tmp_path / "a.jpg").write_bytes(save(source).read_bytes()[:-2] + TRAILER)
    assert midtone.fix_file(source).destination.read_bytes().endswith(segments.END + TRAILER)


@pytest.mark.parametrize("quirk", ["scan parameters", "bytes between segments"])
def test_the_harmless_quirks_of_cameras_are_accepted(tmp_path, quirk):
    data = save(source := tmp_path / "a.jpg").read_bytes()
    expected, scan = shown(midtone.fix_file(source).destination), data.index(b"\xff\xda")
    spoilt = {
        "scan parameters": data[: scan + 12] + b"\0" + data[scan + 13 :],
        "bytes between segments": data[:scan] + b"\0\0\0" + data[scan:],
    }
    source.write_bytes(spoilt[quirk])
    assert np.array_equal(shown(midtone.fix_file(source, overwrite=True).destination), expected)


@pytest.mark.parametrize("orientation", range(2, 9))
def test_a_sideways_jpeg_is_turned_back_strip_by_strip(tmp_path, orientation):
    pixels = np.tile(dark(step=1), (3, 3, 1))[:1003, :1333]
    (upright := tmp_path / "a.jpg").write_bytes(jpeg(pixels, exif=tagged(1)))
    (sideways := tmp_path / "b.jpg").write_bytes(jpeg(pixels, exif=tagged(orientation)))
    results = [midtone.fix_file(path, strength=0, quality=90).destination for path in (upright, sideways)]
    assert np.array_equal(*map(Image.open, results))
