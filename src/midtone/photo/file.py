"""Fixes a photo from an open file to an open file: read, correct, fit, and write or copy."""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, BinaryIO

from midtone.image.raster import Raster
from midtone.media import sidecars
from midtone.media.catalogue import Format
from midtone.media.files import read_picture, with_xmp, write_picture
from midtone.media.fitting import check_size, fit
from midtone.media.picture import Admit, Picture
from midtone.photo.correction import Advance
from midtone.photo.file_options import FileOptions
from midtone.photo.options import Adjustments
from midtone.photo.rendering import correct

if TYPE_CHECKING:
    from midtone.models.interface import Look, Model


@dataclass(frozen=True)
class CorrectedPhoto:
    """A photo that has been read and corrected, and is yet to be saved. Its `source` must stay open until then."""

    source: BinaryIO
    format: Format
    target: Format
    picture: Picture
    changed: bool
    """Whether the correction can be seen."""
    controls: dict[str, float] | None = None
    sidecars: Sequence[bytes] = ()

    def save(self, destination: BinaryIO, options: FileOptions) -> "Saved":
        """Write the photo. Its source's coded pixels are copied where neither they nor the options call for more."""
        picture = self.picture if options.strip else sidecars.apply(self.picture, self.sidecars)
        requantised = options.quality is not None and "lossy" in self.target.holds
        as_it_is = not (self.changed or self.target is not self.format or options.strip or requantised)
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


def _scenes(picture: Picture) -> list[list[Raster]]:
    """The rasters that are to share a look: equally sized frames or views, and otherwise each alone."""
    scenes: dict[object, list[Raster]] = {}
    for k, page in enumerate(picture.pages):
        scenes.setdefault(page.raster.pixels.shape if picture.one_scene else k, []).append(page.raster)
    return list(scenes.values())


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
) -> CorrectedPhoto:
    """Read and correct a photo that is to be saved as `target`, with its own look or else with `look`.

    `model` is asked for only once the picture is surveyed, so that it can load meanwhile. `sidecars` are the
    contents of its `.xmp` files, the weakest first.
    """
    picture = read_picture(source, format, admit)
    check_size(picture, target)
    scenes = _scenes(picture)
    applied = [correct(scene, model, adjustments, lambda share: advance(share / len(scenes)), look) for scene in scenes]
    return CorrectedPhoto(
        source, format, target, picture, any(each.changed for each in applied), applied[0].controls, sidecars
    )
