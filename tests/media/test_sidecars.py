from io import BytesIO

import numpy as np
import phones
import pytest
from samples import read, write
from scenes import dark, good, needs_exiftool, tags, with_alpha

from midtone.media.files import format_of
from midtone.media.metadata import xmp
from midtone.media.sidecars import merged
from midtone.models.catalogue import DEFAULT, load_model
from midtone.photo.file import correct_photo
from midtone.photo.file_options import FileOptions
from midtone.photo.options import Adjustments

DC = phones.NAMESPACES["dc"]


def keywords(*words):
    return f"<dc:subject><rdf:Bag>{''.join(f'<rdf:li>{word}</rdf:li>' for word in words)}</rdf:Bag></dc:subject>"


SIDECAR = phones.packet(
    'xmp:Rating="4" xmp:Label="Red" crs:Exposure2012="+2.00" tiff:Orientation="8" dc:format="image/x-raw"',
    keywords("Zoë", "cats &amp; dogs"),
)


def fix(source, sidecars=(SIDECAR,), exposure=0, **options):
    format = format_of(source)
    with open(source, "rb") as file:
        adjustments = Adjustments(strength=0, exposure=exposure)
        photo = correct_photo(
            file, format, format, lambda: load_model(DEFAULT, "cpu"), adjustments, int, sidecars=sidecars
        )
        saved = photo.save(written := BytesIO(), FileOptions(**options))
    (result := source.with_stem("result")).write_bytes(written.getvalue())
    return result, saved


@needs_exiftool
@pytest.mark.parametrize("extension", ["jpg", "png", "tif", "webp", "avif", "heic", "jxl"])
@pytest.mark.parametrize("exposure", [0, 1])
def test_stars_labels_and_keywords_reach_the_result_and_an_editors_settings_do_not(tmp_path, extension, exposure):
    source = write(tmp_path / f"a.{extension}", good(step=4))
    result, saved = fix(source, exposure=exposure)
    found = {tag: value for tag, value in tags(result).items() if tag.startswith(("XMP", "ExifTool:Warning"))}
    assert found == {"XMP-xmp:Rating": 4, "XMP-xmp:Label": "Red", "XMP-dc:Subject": ["Zoë", "cats & dogs"]}
    assert (saved.copied, saved.notes) == (False, ())
    assert np.array_equal(read(result), read(source)) == (exposure == 0)


@pytest.mark.parametrize("lossless", [False, True])
def test_a_webp_keeps_its_transparency(tmp_path, lossless):
    source = write(tmp_path / "a.webp", with_alpha(good(step=4)), lossless=lossless)
    assert np.array_equal(read(fix(source)[0]), read(source))


@needs_exiftool
@pytest.mark.parametrize("padding", [0, 70000])
def test_a_photo_that_needs_no_fixing_keeps_its_companions(tmp_path, padding):
    clip = phones.clip(tmp_path)
    (source := tmp_path / "a.jpg").write_bytes(phones.gain_map_jpeg("ultra", clip=clip))
    result, _ = fix(source, [SIDECAR, phones.packet(f'dc:source="{"x" * padding}"')])
    data, found = result.read_bytes(), tags(result)
    assert (found["XMP-xmp:Rating"], len(found["XMP-dc:Source"])) == (4, padding)
    assert found["MPImage1:MPImageLength"] == found["MPImage2:MPImageStart"] == data.rindex(b"\xff\xd8\xff\xe0")
    assert np.array_equal(phones.renditions(result), phones.renditions(source))
    assert data.endswith(clip)
    assert b'GCamera:MotionPhoto="1"' in data[: data.index(b"</x:xmpmeta>")]


def test_strip_takes_nothing_from_a_sidecar(tmp_path):
    assert b"Rating" not in fix(write(tmp_path / "a.jpg", dark()), strip=True)[0].read_bytes()


@pytest.mark.parametrize(
    ("name", "sidecar", "note"),
    [
        ("a.jpg", SIDECAR[:-30], "damaged"),
        ("a.jpg", b'<!DOCTYPE x [<!ENTITY a "b">]>' + SIDECAR, "damaged"),
        ("a.jpg", phones.packet(elements="<dc:a>" * 5000 + "</dc:a>" * 5000), "damaged"),
        ("a.jpg", phones.packet('crs:Exposure2012="1"'), ""),
        ("a.jpg", b"", ""),
        ("a.bmp", SIDECAR, "holds no XMP"),
    ],
    ids=["cut short", "entities", "deep", "settings alone", "empty", "format without XMP"],
)
def test_a_sidecar_that_adds_nothing_leaves_a_plain_copy(tmp_path, name, sidecar, note):
    result, saved = fix(source := write(tmp_path / name, good(step=4)), [sidecar])
    assert (result.read_bytes(), saved.copied) == (source.read_bytes(), True)
    assert [note in each for each in saved.notes] == [True] * bool(note)


def test_the_last_sidecar_wins_and_keywords_add_up():
    own = phones.packet(elements="<xmp:Rating>1</xmp:Rating>" + keywords("Zoë", "old") + phones.SIGNED)
    packet = xmp.Packet(merged(own, [SIDECAR, phones.packet('xmp:Rating="5"', keywords("new"))])[0])
    assert [packet.values(xmp.BASIC, name) for name in ("Rating", "Label")] == [["5"], ["Red"]]
    assert sorted(packet.values(DC, "subject")) == ["Zoë", "cats & dogs", "new", "old"]
    assert packet.values(DC, "creator") == [phones.NAME]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le"])
def test_a_sidecar_may_have_any_prefixes_and_encoding(encoding):
    sidecar = phones.packet('xmp:Label="a&#xA;b"').decode().replace("xmlns:xmp", "xmlns:dc").replace("xmp:", "dc:")
    packet = xmp.Packet(merged(phones.packet(elements=keywords("kept")), [sidecar.encode(encoding)])[0])
    assert (packet.values(xmp.BASIC, "Label"), packet.values(DC, "subject")) == (["a\nb"], ["kept"])
