"""Camera RAW and DNG, developed to look like the camera's own JPEG. `media.raw` holds the steps."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from io import BytesIO
from typing import BinaryIO

import rawpy

from midtone.errors import SourceError
from midtone.image.colour import SRGB
from midtone.image.ranges import Planes
from midtone.image.raster import Raster
from midtone.image.resizing import fitted
from midtone.image.threads import in_background
from midtone.media.picture import Admit, Metadata, Page, Picture
from midtone.media.profiles import ColourTags, profile_for
from midtone.media.raw import jpeg_xl
from midtone.media.raw.development import BINNED_FROM, Development
from midtone.media.raw.dng import Dng
from midtone.media.raw.matching import match, read_preview
from midtone.media.raw.metadata import read_metadata
from midtone.media.raw.scene import Scene
from midtone.media.raw.tone import Profile

_UNCOMPRESSED = 1  # TIFF's code. Deflate would take as long as developing does, and sensor noise hardly shrinks
_PHASE_ONE = (b"IIII", b"MMMM")


@contextmanager
def _opened(data: bytes) -> Iterator[rawpy.RawPy]:
    try:
        with rawpy.RawPy() as raw:
            raw.open_buffer(BytesIO(data))
            yield raw
    except rawpy.LibRawFileUnsupportedError as error:
        raise SourceError("this RAW file is damaged, or from a camera that LibRaw does not know") from error


def _preview(data: bytes) -> Planes | None:
    with _opened(data) as raw:
        return read_preview(raw)


def read_scene(file: BinaryIO, admit: Admit) -> tuple[Development, Metadata, tuple[str, ...]]:
    """The scene's light with the profile that renders it, the metadata, and notes for the user. Nothing is rendered."""
    original = data = file.read()
    dng = Dng.of(data)
    compressed = dng is not None and jpeg_xl.is_compressed(dng)
    if dng and compressed:
        data = jpeg_xl.uncompressed(data, dng, admit)
    with _opened(data) as raw:
        if not compressed:
            admit(raw.sizes.width * raw.sizes.height)
        preview = in_background(_preview, data)
        scene = Scene.of(raw, dng, calibrated=not any(mark in data[:32] for mark in _PHASE_ONE))
        metadata = read_metadata(original, raw)
    profile = Profile(exposure=dng.baseline_exposure if dng else 0.0)
    if (planes := preview()) is not None:
        profile = match(scene.sample, planes, profile, keep_exposure=profile.exposure != 0)
    notes = ("the DNG's correction of lens distortion was not applied",) if dng and dng.warps else ()
    return Development(scene, profile), metadata, notes


def _page(development: Development, metadata: Metadata, height: int, width: int) -> Page:
    pixels = development.pixels(0, height, width)
    colour = ColourTags(icc=profile_for(SRGB, grey=pixels.shape[2] == 1))
    page = Page.of(Raster(pixels, develop=development.pixels), colour, metadata, orientation=1)
    return replace(page, orientation=development.scene.orientation)


def read(file: BinaryIO, admit: Admit, long_side: int | None = None) -> Picture:
    """One upright page of 16-bit sRGB, whose raster can be developed again at another exposure."""
    development, metadata, notes = read_scene(file, admit)
    page = _page(development, metadata, *fitted(development.shape, long_side))
    return Picture((replace(page, source_shape=development.shape),), encoding=_UNCOMPRESSED, notes=notes)


def glance(file: BinaryIO, admit: Admit, least: int) -> tuple[Page, int]:
    """The page, reduced towards `least` pixels a side if that is quicker, and its true number of pixels."""
    development, metadata, _ = read_scene(file, admit)
    height, width = development.shape
    step = min(height, width) // least if min(height, width) >= BINNED_FROM * least else 1
    return _page(development, metadata, height // step, width // step), height * width
