"""Reads a file of any format into a picture, and writes a picture in any format."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from midtone import limits
from midtone.errors import DestinationError, MidtoneError, SourceError, TooLargeError, is_out_of_memory
from midtone.media.catalogue import JPEG, RAW, Format, identify
from midtone.media.picture import Admit, Page, Picture
from midtone.media.storage import open_source


def format_of(path: Path, clips: bool = False) -> Format:
    """A file's format, by its content. Anything but a picture, or with `clips` a clip, raises `SourceError`."""
    with open_source(path) as file:
        try:
            found = identify(file, path.suffix)
        except OSError as error:
            raise SourceError(error.strerror) from error
    if found is None:
        raise SourceError(f"it is not a picture{' or a clip' * clips} in a format that midtone reads")
    if found.is_clip and not clips:
        raise SourceError("it is a clip, and not a photo")
    return found


def _cause(error: Exception) -> str:
    detail = error.args[0].decode() if error.args and isinstance(error.args[0], bytes) else str(error)
    return " ".join(detail.split())[:160] or type(error).__name__


def check_megapixels(pixels: int, limit: float = limits.MAX_MEGAPIXELS, hint: str = "") -> None:
    """Raise `TooLargeError`, ending in `hint`, for more pixels than `limit` megapixels."""
    if pixels > limit * 1e6:
        raise TooLargeError(f"it has {pixels / 1e6:,.4g} megapixels, and the limit is {limit:g} MP{hint}")


@contextmanager
def _decoding(format: Format) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # each decoder has its own ways of failing on bad data
        if isinstance(error, MidtoneError) or is_out_of_memory(error):
            raise
        raise SourceError(f"this {format.name} file is damaged or cut short ({_cause(error)})") from error


def read_picture(
    file: BinaryIO, format: Format, admit: Admit = lambda pixels: None, long_side: int | None = None
) -> Picture:
    """Decode a file, with its pages upright. Damaged data raises `SourceError`.

    If no more than `long_side` pixels are needed, a JPEG or a RAW file comes reduced towards that, which is quicker.
    """
    with _decoding(format):
        if format in (JPEG, RAW):
            return format.codec.read(file, admit, long_side)
        return format.codec.read(file, admit)


def glance(file: BinaryIO, format: Format, admit: Admit, least: int) -> tuple[Page, int]:
    """The first page, reduced towards `least` pixels a side if that is quicker, and its true number of pixels."""
    with _decoding(format):
        if format in (JPEG, RAW):
            return format.codec.glance(file, admit, least)
        page = format.codec.read(file, admit).pages[0]
        return page, page.raster.height * page.raster.width


def with_xmp(data: bytes, format: Format, packet: bytes) -> bytes | None:
    """A file of a format that holds XMP, with this packet and its pixels untouched. None where that cannot be done."""
    with _decoding(format):
        return format.codec.with_xmp(data, lambda old: packet)


def write_picture(picture: Picture, file: BinaryIO, format: Format, quality: int | None = None) -> None:
    """The picture must fit the format: see `fitting.fit`."""
    try:
        format.codec.write(picture, file, quality)
    except (RuntimeError, ValueError) as error:
        raise DestinationError(f"it cannot be saved as {format.name} ({_cause(error)})") from error
