"""Finds the files that would stop a run halfway, before it starts."""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

from PIL import ExifTags, Image

from midtone.errors import SourceError
from midtone.research.datasets.contents import DataSet
from midtone.research.datasets.listing import abbreviated
from midtone.research.datasets.reading import read_rgb

Size = tuple[int, int]


def _decoded_size(path: Path) -> Size:
    height, width, _ = read_rgb(path).shape
    return width, height


def _header_size(path: Path) -> Size:
    """Upright, from the header alone where Pillow knows the format."""
    try:
        with Image.open(path) as image:
            # The base class's method, because PNG's own decodes the picture. TIFF's size is upright already.
            turned = image.format != "TIFF" and Image.Image.getexif(image).get(ExifTags.Base.Orientation) in range(5, 9)
            return image.size[::-1] if turned else image.size
    except Exception:  # midtone's own readers take files that Pillow does not
        return _decoded_size(path)


def _mismatch(files: Sequence[Path], size: Callable[[Path], Size]) -> str | None:
    first = size(files[0])
    odd = next((path for path in files if size(path) != first), None)
    return "{} is {}x{} but {} is {}x{}".format(files[0], *first, odd, *size(odd)) if odd else None


def check(dataset: DataSet) -> None:
    """Raise one error that names the unreadable files, and the pairs and brackets whose pictures differ in size."""
    together = [
        *((pair.source, *pair.references.values()) for pair in dataset.pairs),
        *((*each.frames, *filter(None, [each.reference])) for each in dataset.brackets if not dataset.pairs),
        *((photo,) for photo in dataset.photos),
    ]
    header_size, faults = cache(_header_size), []
    for files in together:
        try:
            # A RAW file's header may describe its preview, so a mismatch is confirmed by decoding.
            if _mismatch(files, header_size) and (fault := _mismatch(files, cache(_decoded_size))):
                faults.append(fault)
        except SourceError as error:
            faults.append(str(error))
    if faults:
        raise SourceError(f"the data cannot be used: {abbreviated(list(dict.fromkeys(faults)))}")
