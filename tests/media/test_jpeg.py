import numpy as np
import pytest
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


def test_a_gain_map_is_dropped_and_said_so(tmp_path):
    packet = (
        b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        b'<rdf:Description xmlns:hdrgm="http://ns.adobe.com/hdr-gain-map/1.0/" hdrgm:Version="1.0" '
        b'xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmp:Rating="4"/></rdf:RDF></x:xmpmeta>'
    )
    main, gains = Image.fromarray(dark()), Image.new("L", (75, 50), 90)
    main.save(source := tmp_path / "a.jpg", "MPO", save_all=True, append_images=[gains], xmp=packet)
    result = midtone.fix_file(source)
    data = result.destination.read_bytes()
    assert "gain map" in result.notes[0]
    assert (data.count(b"\xff\xd8\xff"), b"hdrgm" in data, b"MPF\0" in data) == (1, False, False)
    assert b'xmp:Rating="4"' in data


def test_a_motion_photo_loses_its_clip_and_says_so(tmp_path):
    source = insert(save(tmp_path / "a.jpg"), 0xE5, b"maker's own", b"\0\0\0\x18ftypmp42" + b"clip" * 999)
    result = midtone.fix_file(source)
    assert "motion photo" in result.notes[0]
    assert b"ftyp" not in result.destination.read_bytes()
    assert b"maker's own" in result.destination.read_bytes()


@pytest.mark.parametrize("quirk", ["scan parameters", "bytes between segments", "padding at the end"])
def test_the_harmless_quirks_of_cameras_are_accepted(tmp_path, quirk):
    data = save(source := tmp_path / "a.jpg").read_bytes()
    expected, scan = shown(midtone.fix_file(source).destination), data.index(b"\xff\xda")
    spoilt = {
        "scan parameters": data[: scan + 12] + b"\0" + data[scan + 13 :],
        "bytes between segments": data[:scan] + b"\0\0\0" + data[scan:],
        "padding at the end": data[:-2] + bytes(500) + data[-2:],
    }
    source.write_bytes(spoilt[quirk])
    assert np.array_equal(shown(midtone.fix_file(source, overwrite=True).destination), expected)
