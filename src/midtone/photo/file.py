"""Fixes a photo from an open file to an open file: read, correct, fit, and write or copy."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, BinaryIO

from midtone.media.catalogue import Format
from midtone.media.files import read_picture, write_picture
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

    def save(self, destination: BinaryIO, options: FileOptions) -> "Saved":
        """Write the photo, or copy its source's bytes where neither the pixels nor the options call for more."""
        requantised = options.quality is not None and "lossy" in self.target.holds
        if self.changed or self.target is not self.format or options.strip or requantised:
            picture = fit(self.picture, self.format, self.target, options.strip)
            write_picture(picture, destination, self.target, options.quality)
            return Saved(picture.notes)
        self.source.seek(0)
        shutil.copyfileobj(self.source, destination)
        return Saved(copied=True)


@dataclass(frozen=True)
class Saved:
    notes: tuple[str, ...] = ()
    """What could not be kept, or had to be assumed."""
    copied: bool = False
    """The result is its source, byte for byte."""


def correct_photo(
    source: BinaryIO,
    format: Format,
    target: Format,
    model: Callable[[], "Model"],
    adjustments: Adjustments,
    admit: Admit,
    advance: Advance = lambda share: None,
    look: "Look | None" = None,
) -> CorrectedPhoto:
    """Read and correct a photo that is to be saved as `target`, with its own look or else with `look`.

    `model` is asked for only once the picture is surveyed, so that it can load meanwhile.
    """
    picture = read_picture(source, format, admit)
    check_size(picture, target)
    rasters = [page.raster for page in picture.pages]
    together = picture.one_scene and len({raster.pixels.shape for raster in rasters}) == 1
    scenes = [rasters] if together else [[raster] for raster in rasters]
    changed = [correct(scene, model, adjustments, lambda share: advance(share / len(scenes)), look) for scene in scenes]
    return CorrectedPhoto(source, format, target, picture, any(changed))
