"""Fits a picture to what a format can hold, and says what that cost."""

from dataclasses import replace

import numpy as np

from midtone.errors import DestinationError
from midtone.image import transfer
from midtone.image.colour import SRGB, CmykSpace, RgbSpace, Space, rgb_space
from midtone.image.conversion import convert
from midtone.image.raster import Alpha, Raster
from midtone.image.resizing import fitted
from midtone.media.carrying import carry
from midtone.media.catalogue import BMP, GIF, JPEG, RAW, TIFF, Format
from midtone.media.metadata import exif, item_directory, regions, xmp
from midtone.media.picture import Metadata, Page, Picture
from midtone.media.profiles import ColourTags, is_grey_profile, profile_for

_JPEG_SEGMENT = 65533 - len(exif.SIGNATURE)


def _depth(picture: Picture, raster: Raster, target: Format, notes: list[str]) -> np.dtype:
    dtype = raster.pixels.dtype
    if dtype == np.uint8 or (dtype.kind == "f" and "float" in target.holds):
        return dtype
    most = 16 if "16" in target.holds else 12 if "12" in target.holds else 8
    most = 8 if picture.animated and most == 12 else most  # AVIF's sequences are written with 8 bits
    if dtype.kind == "f" or (picture.bits or 16) > most:
        notes.append(f"{target.name} holds {most} bits: the depth was reduced")
    return np.dtype(np.uint8 if most == 8 else np.uint16)


def _space(page: Page, dtype: np.dtype, target: Format, notes: list[str]) -> Space:
    raster, space = page.raster, page.raster.space
    if isinstance(space, CmykSpace):
        if "cmyk" in target.holds:
            return space
        notes.append(f"{target.name} holds no CMYK: converted to sRGB")
    elif raster.hdr:
        described = "cicp" in target.holds if page.colour.cicp else "icc" in target.holds
        if described and dtype.itemsize >= raster.pixels.itemsize:
            return space
        notes.append(f"HDR was tone-mapped to sRGB, because midtone cannot write it as {target.name}")
    elif raster.pixels.dtype.kind == "f" and dtype.kind != "f":
        notes.append("float values were tone-mapped to sRGB")
    elif "icc" in target.holds:
        # Eight bits of linear light are too coarse in the shadows.
        banded = dtype.itemsize < raster.pixels.itemsize and space.transfer.decode(np.full(1, 0.5, np.float32)) > 0.35
        return rgb_space(transfer.SRGB, space.matrix) if banded else space
    elif space.matrix is not None:
        notes.append(f"midtone writes {target.name} without a profile: converted to sRGB")
    return SRGB


def _colour_tags(page: Page, raster: Raster, target: Format) -> ColourTags:
    """The tags that the target can hold of the page's own, or else a new profile that says the same."""
    old, grey = page.colour, raster.colours == 1
    if raster.space is page.raster.space:
        suits = old.icc and "icc" in target.holds and is_grey_profile(old.icc) <= grey
        kept = ColourTags(icc=old.icc if suits else None, cicp=old.cicp if "cicp" in target.holds else None)
        if "gamma" in target.holds:
            kept = replace(kept, gamma=old.gamma, chromaticities=old.chromaticities)
        if kept.icc or kept == old or raster.hdr:
            return kept
    if raster.space is SRGB or not isinstance(raster.space, RgbSpace):
        return ColourTags()
    return ColourTags(icc=profile_for(raster.space, grey))


def _refreshed(picture: Picture, page: Page, orientation: int, target: Format) -> Metadata:
    """The metadata of the page as it will be stored: with this orientation, with no thumbnail, and at its new size."""
    metadata, turn = page.metadata, 1 if orientation == page.orientation else page.orientation
    size = (page.raster.height, page.raster.width) if orientation >= 5 else (page.raster.width, page.raster.height)
    block = exif.with_orientation(metadata.exif, orientation) if target is JPEG else metadata.exif
    packet, extension = metadata.xmp, metadata.extended_xmp
    if target is not JPEG or not picture.verbatim:
        packet, extension = xmp.joined(packet, extension), None
    packet = packet and xmp.refresh(packet, orientation)
    if packet and not (picture.verbatim and picture.companions):
        packet = item_directory.cleared(packet)
    if packet and (turn != 1 or page.resized):
        packet = regions.moved(packet, turn, size)
    return replace(
        metadata,
        exif=block and exif.refresh(block, orientation, size, turn),
        xmp=packet,
        extended_xmp=extension,
        dpi=metadata.dpi and (metadata.dpi[::-1] if turn >= 5 else metadata.dpi),
    )


def _metadata(metadata: Metadata, target: Format, notes: list[str]) -> Metadata:
    if target is JPEG and metadata.exif and len(metadata.exif) > _JPEG_SEGMENT:
        notes.append("the maker note was dropped: JPEG holds 64 kB of EXIF")
        smaller = exif.without_maker_note(metadata.exif)
        if smaller and len(smaller) > _JPEG_SEGMENT:
            notes.append("the other EXIF tags were too large as well, but for the captions and shooting data")
            smaller = exif.build(exif.parse(smaller), exif.CAPTIONS)
        metadata = replace(metadata, exif=smaller)
    text = tuple(
        (key, value)
        for key, value in metadata.text
        if "text" in target.holds or (key == "Comment" and "comment" in target.holds)
    )
    lost = [kind.upper() for kind in ("exif", "xmp", "iptc") if getattr(metadata, kind) and kind not in target.holds]
    if metadata.dpi and "dpi" not in target.holds and not exif.dpi(exif.parse(metadata.exif)):
        lost.append("DPI")
    if lost := lost + ["text"] * (text != metadata.text):
        notes.append(f"{target.name} holds no {', '.join(lost)}: dropped")
    return replace(metadata, text=text)


def _page(picture: Picture, page: Page, target: Format, as_stored: bool, notes: list[str]) -> Page:
    raster = page.raster
    dtype = _depth(picture, raster, target, notes)
    space = _space(page, dtype, target, notes)
    grey = raster.colours == 1 and "grey" in target.holds and (target is not BMP or raster.alpha is Alpha.NONE)
    colours = 4 if isinstance(space, CmykSpace) else 1 if grey else 3
    alpha_fits = raster.alpha is Alpha.NONE or (
        "alpha" in target.holds and (raster.alpha is Alpha.STRAIGHT or "premultiplied" in target.holds)
    )
    if raster.opacity is not None and "alpha" not in target.holds:
        notes.append(f"{target.name} holds no transparency: flattened on white")
    spare = raster.pixels.shape[2] > raster.colours + (raster.alpha is not Alpha.NONE) and "spare" not in target.holds
    if spare:
        notes.append(f"{target.name} holds no extra channels: dropped")
    if (dtype, space, colours) != (raster.pixels.dtype, raster.space, raster.colours) or spare or not alpha_fits:
        raster = convert(raster, space, dtype, colours, "alpha" in target.holds)
    orientation = page.orientation if as_stored else 1
    metadata = _refreshed(picture, page, orientation, target)
    colour = _colour_tags(page, raster, target)
    return Page(raster, colour, _metadata(metadata, target, notes), page.duration, orientation)


def check_size(picture: Picture, target: Format, long_side: int | None = None) -> None:
    """Raise if a page has a side that is too long for the format, even if it is reduced to `long_side`."""
    if any(max(fitted(page.full_shape, long_side)) > target.max_side for page in picture.pages):
        raise DestinationError(f"{target.name} holds at most {target.max_side} pixels a side: choose another --format")


def fit(picture: Picture, source: Format, target: Format, strip: bool = False, corrected: bool = False) -> Picture:
    """The picture as `target` can hold it, with a note for each loss. `strip` keeps only what the colours need.

    `corrected` vouches that each pixel still shows what it did in the source, unlike in a fusion. The companions are
    then kept, and between the formats of phones the pixels are stored as they were, so that both stay aligned.
    """
    if corrected:
        picture = carry(picture, source, target, strip)
    else:
        picture = replace(picture, dropped=(*picture.dropped, *(each.name for each in picture.companions)))
    as_stored = corrected and "orientation" in source.holds & target.holds and not picture.animated
    as_stored = as_stored and not (strip and target is JPEG)  # its tag is in the EXIF block
    notes, pages = list(picture.notes), picture.pages
    if picture.dropped:
        notes.append(f"dropped, as made for the old exposure: {', '.join(dict.fromkeys(picture.dropped))}")
    if target is not source:
        # A RAW file's reader chooses how its TIFF is compressed.
        picture = replace(picture, encoding=picture.encoding if (source, target) == (RAW, TIFF) else None)
        pages = tuple(replace(page, metadata=replace(page.metadata, native=())) for page in pages)
        if len(pages) > 1 and ("animation" if picture.animated else "pages") not in target.holds:
            if "pages" in target.holds:
                notes.append(f"{target.name} holds no timing: the frames became pages")
            else:
                notes.append(f"only the first of {len(pages)} pictures was saved: {target.name} holds no more")
                pages = pages[:1]
        if target is GIF:
            notes.append("GIF holds 256 colours and no partial transparency")
    if strip:
        pages = tuple(replace(page, metadata=Metadata()) for page in pages)
    picture = replace(picture, pages=pages)
    pages = tuple(_page(picture, page, target, as_stored, notes) for page in pages)
    return replace(picture, pages=pages, notes=tuple(dict.fromkeys(notes)))
