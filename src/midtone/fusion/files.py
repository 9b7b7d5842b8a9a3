"""Fuses the files of one bracket."""

import os
import threading
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from midtone import limits
from midtone.batch.fix_file import OWN_SOURCE
from midtone.batch.naming import FUSED, Output
from midtone.errors import DestinationError, UsageError, about
from midtone.fusion.bracket import Frame, arrange, check_count
from midtone.fusion.methods import Method, load_fuser
from midtone.fusion.pipeline import admit_bracket, fuse_bracket
from midtone.image.threads import cores
from midtone.media import storage
from midtone.media.files import format_of, read_picture, write_picture
from midtone.media.fitting import check_size, fit
from midtone.media.picture import Admit, Picture
from midtone.models.catalogue import DEFAULT
from midtone.photo.file_options import FileOptions
from midtone.photo.results import FuseResult, Status


@dataclass(frozen=True)
class FuseOptions:
    method: Method = DEFAULT
    align: bool = True
    deghost: bool = True
    device: str = "cpu"


def check_frames(sources: Sequence[Path]) -> None:
    check_count(list(map(str, sources)))
    for k, source in enumerate(sources):
        if any(storage.same_file(source, other) for other in sources[:k]):
            raise UsageError(f"{source} is named twice")


def _read(source: Path, admit: Admit) -> tuple[Picture, Frame]:
    with about(source), storage.open_source(source) as file:
        picture = read_picture(file, format_of(source), admit)
        first, *others = picture.pages
        notes = (*picture.notes, *[f"only the first of its {len(picture.pages)} pictures was fused"] * bool(others))
        picture = replace(picture, pages=(replace(first, duration=None),), notes=notes)
        return picture, Frame.of(str(source), first.raster)


def run(
    sources: Sequence[Path],
    output: Output,
    how: FuseOptions,
    options: FileOptions,
    reserve: Admit = lambda pixels: None,
) -> FuseResult:
    """`reserve` is told the pixels of all the frames, once."""
    check_frames(sources)
    first, reserved = threading.Lock(), threading.Event()

    def admit(pixels: int) -> None:
        options.admit(pixels)
        admit_bracket(pixels, len(sources), loading.result())
        with first:
            if not reserved.is_set():
                reserve(pixels * len(sources))
                reserved.set()

    with ThreadPoolExecutor(cores() + 1, "midtone-files") as pool:
        loading = pool.submit(load_fuser, how.method, how.device)
        pictures, shots = map(list, zip(*pool.map(lambda source: _read(source, admit), sources), strict=True))
    shots, middle = arrange(shots)
    frames = tuple(Path(shot.name) for shot in shots)
    source, picture = frames[middle], pictures[sources.index(frames[middle])]
    deep = [each.bits or 16 for each in pictures if each.pages[0].raster.pixels.itemsize == 2]
    del pictures
    destination, target = output.destination(source, format := format_of(source), tag=FUSED)
    if any(storage.same_file(frame, destination) for frame in frames):
        raise DestinationError(OWN_SOURCE)
    if os.path.lexists(destination) and not options.overwrite:
        return FuseResult(source, destination, Status.SKIPPED, frames=frames)
    check_size(picture, target)
    fused = fuse_bracket(shots, middle, loading.result(), how.align, how.deghost, borrowed=False)
    bits = max(deep) if deep and max(deep) < 16 and fused.raster.pixels.dtype.kind == "u" else None
    picture = replace(picture, pages=(replace(picture.pages[0], raster=fused.raster),), bits=bits)
    picture = fit(picture, format, target, options.strip)
    with storage.commit(destination, options.overwrite, like=source.stat()) as file:
        write_picture(picture, file, target, options.quality)
    aligned, deghosted = (tuple(map(Path, names)) for names in (fused.aligned, fused.deghosted))
    return FuseResult(source, destination, Status.FUSED, picture.notes, None, None, frames, aligned, deghosted)


def fuse_files(
    sources: Iterable[str | os.PathLike[str]],
    destination: str | os.PathLike[str] | None = None,
    *,
    method: Method = DEFAULT,
    align: bool = True,
    deghost: bool = True,
    device: str = "auto",
    format: str | None = None,
    quality: int | None = None,
    strip: bool = False,
    overwrite: bool = False,
    max_megapixels: float = limits.MAX_MEGAPIXELS,
) -> FuseResult:
    """Fuse a bracket into `destination`, a file or a folder, or else as `NAME-fused.EXT` beside its middle exposure.

    The options are those of `fuse` and of the command. Any failure raises a `MidtoneError` and leaves no file behind.
    """
    paths = [Path(sources)] if isinstance(sources, str | os.PathLike) else list(map(Path, sources))
    output = Output.parse(destination, format, True)
    options = FileOptions(format, quality, strip, overwrite, max_megapixels)
    how = FuseOptions(method, align, deghost, device)
    if (result := run(paths, output, how, options)).status is Status.SKIPPED and result.destination:
        storage.check_free(result.destination, overwrite)
    return result
