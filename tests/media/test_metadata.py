import cv2
import numpy as np
import phones
import pytest
from PIL import Image, ImageOps, PngImagePlugin
from samples import write
from scenes import dark, exiftool, gap, needs_exiftool, save, shown, tags

import midtone

EXTENSIONS = ["jpg", "png", "tif", "webp", "avif", "heic"]
MAKER_NOTE = b"Secret maker\0" + bytes(range(200))
WRITTEN = {
    "IFD0:Make": "Maker",
    "ExifIFD:DateTimeOriginal": "2020:01:02 03:04:05",
    "ExifIFD:ISO": 800,
    "GPS:GPSLatitude": 48.5,
    "XMP-dc:Title": "Café",
}


def tagged(path):
    block = Image.Exif()
    block[0x8769] = {0x927C: MAKER_NOTE}
    save(jpeg := path.with_name("tagged.jpg"), exif=block, dpi=(300, 300))
    exiftool(
        "-m", "-overwrite_original", *(f"-{tag}={value}" for tag, value in WRITTEN.items()), "-IPTC:City=Oslo", jpeg
    )
    if path.suffix != ".jpg":
        write(path, dark(), dpi=(300, 300))
        exiftool("-m", "-overwrite_original", "-tagsfromfile", jpeg, "-all:all", "-iptc:all", "-makernotes", path)
    return jpeg if path.suffix == ".jpg" else path


@needs_exiftool
@pytest.mark.parametrize(
    ("before", "after"),
    [(e, e) for e in EXTENSIONS] + [("jpg", e) for e in [*EXTENSIONS[1:], "jxl"]] + [("tif", "jpg")],
)
def test_metadata_is_kept(tmp_path, before, after):
    source = tagged(tmp_path / f"a.{before}")
    result = midtone.fix_file(source, format=after)
    found = tags(result.destination)
    assert {tag: found.get(tag) for tag in WRITTEN} == WRITTEN
    assert (MAKER_NOTE in result.destination.read_bytes()) == (MAKER_NOTE in source.read_bytes())
    assert found.get("ExifTool:Warning") == tags(source).get("ExifTool:Warning") or "maker" in found["ExifTool:Warning"]
    if after in ("jpg", "png", "tif"):
        assert found["IPTC:City"] == "Oslo"
        assert Image.open(result.destination).info["dpi"] == pytest.approx((300, 300), abs=0.1)
    elif before == "jpg":
        assert "IPTC" in " ".join(result.notes)


@needs_exiftool
@pytest.mark.parametrize("extension", EXTENSIONS)
@pytest.mark.parametrize("strength", [0, 1])
def test_strip_leaves_nothing_personal(tmp_path, extension, strength):
    result = midtone.fix_file(tagged(tmp_path / f"a.{extension}"), strip=True, strength=strength).destination
    found = tags(result)
    assert not [tag for tag in found if tag in WRITTEN or tag.startswith(("GPS", "XMP", "IPTC", "ExifIFD"))]
    assert MAKER_NOTE not in result.read_bytes()


@needs_exiftool
def test_the_old_thumbnail_is_gone(tmp_path):
    thumbnail = save(tmp_path / "small.jpg", dark(step=8))
    exiftool("-m", "-overwrite_original", f"-ThumbnailImage<={thumbnail}", source := tagged(tmp_path / "a.jpg"))
    result = midtone.fix_file(source).destination
    assert "IFD1:ThumbnailImage" in tags(source)
    assert "IFD1:ThumbnailImage" not in tags(result)
    assert thumbnail.read_bytes()[-200:] not in result.read_bytes()


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("extension", EXTENSIONS)
def test_a_sideways_file_is_shown_upright_with_the_same_look(tmp_path, extension, orientation):
    stored = Image.fromarray(dark())
    stored.getexif()[274] = {6: 8, 8: 6}.get(orientation, orientation)
    block = Image.Exif()
    block[274] = orientation
    source = tmp_path / f"a.{extension}"
    options = {"png": {}, "tif": {}, "webp": {"lossless": True}}.get(extension, {"quality": 95})
    save(source, np.asarray(ImageOps.exif_transpose(stored)), exif=block.tobytes(), **options)
    result = midtone.fix_file(source).destination
    if extension in ("jpg", "avif"):  # stored as it was, like HEIC, whose reader always turns it
        assert Image.open(result).getexif().get(274, 1) == orientation
    else:
        assert Image.open(result).getexif().get(274, 1) == 1
    upright = shown(source) if extension == "avif" else dark()  # its halved chroma moves the meter a little
    assert gap(shown(result), midtone.fix(upright)).mean() < (5 if "quality" in options else 1e-9)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_heic_is_turned_as_libheif_turns_it(tmp_path, orientation):
    source = save(tmp_path / "a.heic", dark(step=6), exif=phones.tagged(orientation))
    assert gap(shown(midtone.fix_file(source, format="png", strength=0).destination), shown(source)).mean() < 1


def test_a_heic_that_only_its_container_turns_gives_a_jpeg_with_a_tag(tmp_path):
    save(jpeg := tmp_path / "a.jpg", dark(step=4), exif=phones.tagged(6))
    bare = midtone.fix_file(jpeg, format="heic", strip=True, strength=0).destination
    assert gap(shown(midtone.fix_file(bare, format="jpg", strength=0).destination), shown(jpeg)).mean() < 2


@pytest.mark.parametrize(("extension", "expected"), [("jpg", b"6"), ("webp", b"1")])
def test_xmp_agrees_with_exif_on_which_way_is_up(tmp_path, extension, expected):
    source = save(tmp_path / "a.jpg", exif=phones.tagged(6), xmp=b'<rdf:Description tiff:Orientation="6"/>')
    result = midtone.fix_file(source, format=extension).destination
    assert Image.open(result).info["xmp"] == b'<rdf:Description tiff:Orientation="%b"/>' % expected


@needs_exiftool
@pytest.mark.parametrize(("extension", "orientation"), [("jpg", 6), *(("png", k) for k in range(2, 9))])
def test_face_regions_still_point_at_the_face(tmp_path, extension, orientation):
    pixels, block = np.zeros((100, 200), np.uint8), Image.Exif()
    pixels[10:30, 20:80] = 200
    block[274], block[0x8769] = orientation, {0x9214: (50, 20, 60, 20), 0xA002: 200, 0xA003: 100}
    regions = (
        '<mwg-rs:Regions rdf:parseType="Resource"><mwg-rs:AppliedToDimensions stDim:w="200" stDim:h="100"/>'
        '<mwg-rs:RegionList><rdf:Bag><rdf:li><rdf:Description mwg-rs:Type="Face"><mwg-rs:Area stArea:x="0.25" '
        'stArea:y="0.2" stArea:w="0.3" stArea:h="0.2"/></rdf:Description></rdf:li></rdf:Bag></mwg-rs:RegionList>'
        "</mwg-rs:Regions>"
    )
    source = save(tmp_path / "a.jpg", pixels, exif=block, xmp=phones.packet(elements=regions))
    result = midtone.fix_file(source, format=extension, strength=0, quality=95).destination
    found, stored = tags(result), np.asarray(Image.open(result))
    left, top, width, height = cv2.boundingRect((stored > 100).astype(np.uint8))
    face = [left + width / 2, top + height / 2, width, height]
    size = [found[f"XMP-mwg-rs:RegionAppliedToDimensions{side}"] for side in "WH"]
    assert size == list(stored.shape[::-1])
    assert np.multiply([found[f"XMP-mwg-rs:RegionArea{each}"] for each in "XYWH"], size * 2) == pytest.approx(face)
    assert list(map(int, found["ExifIFD:SubjectArea"].split())) == face


def test_png_text_and_jpeg_comments_are_kept(tmp_path):
    text = PngImagePlugin.PngInfo()
    (
        text.add_text("Author", "Zoë"),
        text.add_text("Comment", "夜景", zip=True),
        text.add_text("Title", "x" * 999, zip=True),
    )
    source = save(tmp_path / "a.png", pnginfo=text)
    assert Image.open(midtone.fix_file(source).destination).text == Image.open(source).text
    converted = midtone.fix_file(source, format="jpg")
    assert "text" in converted.notes[0]
    assert (
        Image.open(midtone.fix_file(converted.destination, exposure=1).destination).info["comment"] == "夜景".encode()
    )


@needs_exiftool
def test_xmp_too_long_for_one_jpeg_segment_is_kept(tmp_path):
    (tmp_path / "long.txt").write_text("story " * 20000)
    exiftool("-overwrite_original", f"-XMP:Description<={tmp_path / 'long.txt'}", source := save(tmp_path / "a.png"))
    once = midtone.fix_file(source, format="jpg").destination
    assert tags(midtone.fix_file(once, exposure=1).destination)["XMP-dc:Description"].count("story") == 20000


@pytest.mark.parametrize("block", [b"II*\0\xff\xff\xff\x7f", b"MM\0*\0\0\0\x08\xff\xff", b"II*\0"])
def test_damaged_exif_does_not_stop_the_photo(tmp_path, block):
    result = midtone.fix_file(save(tmp_path / "a.jpg", exif=b"Exif\0\0" + block))
    assert result.status == "fixed"
    assert block in result.destination.read_bytes()
