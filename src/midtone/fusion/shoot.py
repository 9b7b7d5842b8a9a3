"""Plans and fuses all the brackets that some files, patterns or folders mean."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

from midtone.batch.naming import FUSED, SUFFIX, Output
from midtone.batch.sources import Source, expand, without_results
from midtone.errors import DestinationExistsError, ModelError, SourceError, about, cause
from midtone.fusion import files
from midtone.fusion.grouping import Photo, group, in_order
from midtone.image.threads import cores
from midtone.media.catalogue import BY_EXTENSION
from midtone.photo.file_options import FileOptions
from midtone.photo.results import FuseResult, Result, Status


@dataclass
class Shoot:
    brackets: list[FuseResult] = field(default_factory=list)
    """As planned."""
    singles: list[Path] = field(default_factory=list)
    failed: list[Result] = field(default_factory=list)
    earlier_results: int = 0
    other_files: int = 0


def named_frames(paths: list[str]) -> list[Path]:
    """The frames of one bracket. `*.jpg` also matches the result of an earlier run."""
    sources = without_results(list(expand(paths, False, None)), FUSED)
    if bad := [source for source in sources if source.error]:
        raise SourceError(f"{bad[0].path}: {bad[0].error}")
    return [source.path for source in sources]


def _planned(photos: Sequence[Photo], output: Output, subfolder: Path) -> FuseResult:
    ordered, middle = in_order(photos)
    destination, _ = output.destination(middle.path, middle.format, subfolder, FUSED)
    return FuseResult(middle.path, destination, Status.PLANNED, frames=tuple(each.path for each in ordered))


def plan_bracket(frames: Sequence[Path], output: Output, options: FileOptions) -> FuseResult:
    def read(path: Path) -> Photo:
        with about(path):
            return Photo.read(path, options.admit)

    files.check_frames(frames)
    return _planned(list(map(read, frames)), output, Path())


def plan_shoot(
    paths: list[str], output: Output, recursive: bool, options: FileOptions, advance: Callable[[float], None]
) -> Shoot:
    found = list({os.path.realpath(each.path): each for each in expand(paths, recursive, output.folder)}.values())
    sources = without_results(without_results(found, SUFFIX), FUSED)
    shoot = Shoot(earlier_results=len(found) - len(sources))

    def read(source: Source) -> Photo | str:
        try:
            return source.error or Photo.read(source.path, options.admit)
        except Exception as error:
            return cause(error)

    photos = []
    with ThreadPoolExecutor(cores(), "midtone-files") as pool:
        for source, photo in zip(sources, pool.map(read, sources), strict=True):
            if isinstance(photo, Photo):
                photos.append(photo)
            elif source.named or source.error or source.path.suffix.lower() in BY_EXTENSION:
                shoot.failed.append(Result(source.path, None, Status.FAILED, error=photo))
            else:
                shoot.other_files += 1
            advance(1 / len(sources))
    brackets, singles = group(photos)
    subfolders, owners = {source.path: source.subfolder for source in sources}, dict[Path | None, Path]()
    for bracket in brackets:
        plan = _planned(bracket, output, subfolders[bracket[0].path])
        if (owner := owners.setdefault(plan.destination, plan.source)) != plan.source:
            error = f"{plan.destination} is already the result of {owner}"
            shoot.failed.append(replace(plan, status=Status.FAILED, error=error))
        else:
            shoot.brackets.append(plan)
    shoot.singles = [photo.path for photo in singles]
    return shoot


def fuse_planned(plan: FuseResult, how: files.FuseOptions, options: FileOptions) -> FuseResult:
    """One bad bracket never stops the rest."""
    destination = plan.destination
    assert destination
    if os.path.lexists(destination) and not options.overwrite:
        return replace(plan, status=Status.SKIPPED)
    try:
        return files.run(plan.frames, Output.parse(destination, None, one_source=True), how, options)
    except DestinationExistsError:
        return replace(plan, status=Status.SKIPPED)
    except ModelError:
        raise
    except Exception as error:
        return replace(plan, status=Status.FAILED, error=cause(error))
