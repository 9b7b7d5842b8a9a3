"""What a developed photo says about how it was taken."""

import re
import struct
from io import BytesIO

import dngs
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image, TiffImagePlugin

import midtone
from midtone.media.metadata import exif
from midtone.media.raw import ciff, metadata

Tag = ExifTags.Base


def as_pillow_reads(data):
    """The main tags and the EXIF directory's, of the block that is built for a RAW file's bytes."""
    tags = Image.Exif()
    tags.load(exif.build(metadata.main_directory(data), exif.CAPTIONS))
    return dict(tags) | tags.get_ifd(ExifTags.IFD.Exif)


def heap(records):
    """CIFF's container: the values, a table of them, and the table's offset."""
    starts = np.cumsum([0, *map(len, records.values())])
    table = b"".join(struct.pack("<HII", tag, len(records[tag]), at) for tag, at in zip(records, starts, strict=False))
    return b"".join(records.values()) + struct.pack("<H", len(records)) + table + struct.pack("<I", starts[-1])


def crw():
    shot = [0] * 27
    shot[6], shot[21], shot[22] = -20, 160, 224  # two thirds of a stop down, f/5.7, 1/128 s
    camera = heap({0x080A: b"Canon\0Canon PowerShot G2\0\0\0", 0x0810: b"Owner\0\0\0"})
    properties = {0x2807: camera, 0x180E: struct.pack("<3I", 1196022474, 0, 0), 0x102A: struct.pack("<27h", *shot)}
    return ciff.SIGNATURE.ljust(26, b"\0") + heap({0x2005: bytes(1 << 17), 0x300A: heap(properties)})


def test_a_crw_gives_its_camera_date_and_settings():
    tags = as_pillow_reads(crw())
    assert (tags[Tag.Make], tags[Tag.Model]) == ("Canon", "Canon PowerShot G2")
    assert tags[Tag.DateTimeOriginal] == "2007:11:25 20:27:54"
    settings = [float(tags[tag]) for tag in (Tag.ExposureBiasValue, Tag.FNumber, Tag.ExposureTime)]
    assert settings == pytest.approx([-2 / 3, 5.7, 1 / 128])
    assert b"Owner" in tags[Tag.MakerNote]


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.dictionaries(st.integers(1, 200), st.integers(0, 255), max_size=8))
def test_damaged_crw_records_never_stop_a_photo(changes):
    data = bytearray(crw())
    for place, value in changes.items():
        data[-place] = value
    assert exif.parse(exif.build(metadata.main_directory(bytes(data)))).children


def test_an_rw2_gives_the_sensitivity_and_maker_note_of_its_preview():
    tags, jpeg = Image.Exif(), BytesIO()
    tags[Tag.Model] = "DMC"
    tags.get_ifd(ExifTags.IFD.Exif).update({Tag.ISOSpeedRatings: 80, Tag.MakerNote: b"Panasonic\0\0\0\0\0"})
    tags.endian = "<"
    Image.new("RGB", (8, 8)).save(jpeg, "JPEG", exif=tags)
    main = TiffImagePlugin.ImageFileDirectory_v2()
    main.tagtype[0x2E] = 7
    main[Tag.Make], main[0x2E] = "Panasonic", jpeg.getvalue()
    found = as_pillow_reads(b"IIU\0\x08\0\0\0" + main.tobytes(8))
    assert [found[tag] for tag in (Tag.Make, Tag.Model, Tag.ISOSpeedRatings)] == ["Panasonic", "DMC", 80]
    assert found[Tag.MakerNote].startswith(b"Panasonic")


def test_shooting_data_outside_the_exif_directory_reaches_the_result(tmp_path):
    shot = {33434: ("2I", 1, (1, 250)), 33437: ("2I", 1, (28, 10)), 34855: ("H", 1, 400)}
    result = midtone.fix_file(dngs.write(tmp_path / "a.dng", dngs.landscape(), tags=shot), strength=0).destination
    found = Image.open(result).getexif().get_ifd(ExifTags.IFD.Exif)
    assert [float(found[tag]) for tag in shot] == [1 / 250, 2.8, 400]


def fixed_xmp(tmp_path, description, orientation=1):
    rdf = 'xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"'
    packet = f'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF {rdf}>{description}</rdf:RDF></x:xmpmeta>'.encode()
    source = dngs.write(
        tmp_path / "a.dng", dngs.landscape(), tags={274: ("H", 1, orientation), 700: (1, len(packet), packet)}
    )
    with Image.open(midtone.fix_file(source, strength=0).destination) as result:
        return result.info["xmp"].decode(), result.size


def test_another_developers_settings_are_dropped_and_the_stars_kept(tmp_path):
    packet, _ = fixed_xmp(
        tmp_path,
        '<rdf:Description xmlns:crs="http://ns.adobe.com/camera-raw-settings/1.0/" crs:Exposure2012="+1.00"'
        ' xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmp:Rating="4" dc:format="image/dng"'
        ' xmlns:dc="http://purl.org/dc/elements/1.1/"><crs:Look>Vivid</crs:Look></rdf:Description>',
    )
    assert "crs" not in packet
    assert "image/dng" not in packet
    assert 'xmp:Rating="4"' in packet


def test_a_face_region_turns_with_the_photo(tmp_path):
    packet, size = fixed_xmp(
        tmp_path,
        '<rdf:Description xmlns:mwg-rs="http://www.metadataworkinggroup.com/schemas/regions/"'
        ' xmlns:stArea="http://ns.adobe.com/xmp/sType/Area#"><mwg-rs:Regions rdf:parseType="Resource">'
        '<mwg-rs:RegionList><rdf:Bag><rdf:li rdf:parseType="Resource">'
        '<mwg-rs:Area stArea:x="0.25" stArea:y="0.125" stArea:w="0.1" stArea:h="0.2" stArea:unit="normalized"/>'
        "</rdf:li></rdf:Bag></mwg-rs:RegionList></mwg-rs:Regions></rdf:Description>",
        orientation=6,
    )
    assert size == (120, 180)
    assert [float(re.search(rf'stArea:{axis}="(.*?)"', packet)[1]) for axis in "xy"] == [0.875, 0.25]
