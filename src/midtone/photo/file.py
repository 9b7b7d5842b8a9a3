"""Fixes a photo from an open file to an open file: read, correct, fit, and write or copy."""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, BinaryIO

from midtone.image.raster import Raster
from midtone.image.resizing import fitted, resized
from midtone.media import sidecars
from midtone.media.catalogue import Format
from midtone.media.files import read_picture, with_xmp, write_picture
from midtone.media.fitting import check_size, fit
from midtone.media.metadata.capture import UNKNOWN, read_capture
from midtone.media.picture import Admit, Page, Picture
from midtone.photo.correction import Advance
from midtone.photo.file_options import FileOptions
from midtone.photo.options import Adjustments
from midtone.photo.rendering import correct

if TYPE_CHECKING:
    from midtone.models.interface import Look, Model
    from midtone.swift.matching import Shot


def recodes(format: Format, target: Format, options: FileOptions) -> bool:
    """Whether a file is coded anew even if its pixels stay as they are."""
    return target is not format or options.strip or (options.quality is not None and "lossy" in target.holds)


@dataclass(frozen=True)
class CorrectedPhoto:
    """A photo that has been read and corrected, and is yet to be saved. Its `source` must stay open until then."""

    source: BinaryIO
    format: Format
    target: Format
    picture: Picture
    changed: bool
    """Whether the correction can be seen, or the size is another."""
    controls: dict[str, float] | None = None
    sidecars: Sequence[bytes] = ()

    def save(self, destination: BinaryIO, options: FileOptions) -> "Saved":
        """Write the photo. Its source's coded pixels are copied where neither they nor the options call for more."""
        picture = self.picture if options.strip else sidecars.apply(self.picture, self.sidecars)
        as_it_is = not (self.changed or recodes(self.format, self.target, options))
        if as_it_is and (saved := self._copy(picture, destination)):
            return saved
        picture = fit(picture, self.format, self.target, options.strip, corrected=True)
        write_picture(picture, destination, self.target, options.quality)
        return Saved(picture.notes)

    def _copy(self, merged: Picture, destination: BinaryIO) -> "Saved | None":
        """Copy the source with the XMP of `merged`. None, with nothing written, if the format cannot do that."""
        notes, packet = merged.notes[len(self.picture.notes) :], merged.pages[0].metadata.xmp
        self.source.seek(0)
        if packet and packet != self.picture.pages[0].metadata.xmp:
            if "xmp" in self.format.holds:
                if (data := with_xmp(self.source.read(), self.format, packet)) is None:
                    return None
                destination.write(data)
                return Saved(notes)
            notes += (f"{self.format.name} holds no XMP: its sidecar was left out",)
        shutil.copyfileobj(self.source, destination)
        return Saved(notes, copied=True)


@dataclass(frozen=True)
class Saved:
    notes: tuple[str, ...] = ()
    """What could not be kept, or had to be assumed."""
    copied: bool = False
    """The result is its source, byte for byte."""


def scenes_of(picture: Picture) -> list[list[Raster]]:
    """The rasters that are to share a look: equally sized frames or views, and otherwise each alone."""
    scenes: dict[object, list[Raster]] = {}
    for k, page in enumerate(picture.pages):
        scenes.setdefault(page.raster.pixels.shape if picture.one_scene else k, []).append(page.raster)
    return list(scenes.values())


def _reduced(page: Page, long_side: int | None) -> Page:
    return replace(page, raster=resized(page.raster, *fitted(page.full_shape, long_side)), source_shape=page.full_shape)


def correct_photo(
    source: BinaryIO,
    format: Format,
    target: Format,
    model: Callable[[], "Model"],
    adjustments: Adjustments,
    admit: Admit,
    advance: Advance = lambda share: None,
    look: "Look | None" = None,
    sidecars: Sequence[bytes] = (),
    like: "Shot | None" = None,
    resize: int | None = None,
) -> CorrectedPhoto:
    """Read and correct a photo that is to be saved as `target`: by itself, with `look`, or to match the photo `like`.

    `model` is asked for only once the picture is analysed, so that it can load meanwhile. `sidecars` are the
    contents of its `.xmp` files, the weakest first. The photo is reduced to `resize` first, which saves most work.
    """
    picture = read_picture(source, format, admit, resize)
    if resize:
        picture = replace(picture, pages=tuple(_reduced(page, resize) for page in picture.pages))
    check_size(picture, target, resize)
    scenes, capture = scenes_of(picture), read_capture(picture.pages[0].metadata.exif) if like else UNKNOWN
    applied = [
        correct(scene, model, adjustments, lambda share: advance(share / len(scenes)), look, like, capture)
        for scene in scenes
    ]
    changed = any(each.changed for each in applied) or any(page.resized for page in picture.pages)
    return CorrectedPhoto(source, format, target, picture, changed, applied[0].controls, sidecars)
