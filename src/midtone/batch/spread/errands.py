"""Lists a batch file by file, and does one file. Each errand stands alone, so any worker can do it, or do it again."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import Path, PurePosixPath

from midtone.batch import fix_file
from midtone.batch.budget import PixelBudget
from midtone.batch.naming import SUFFIX, Output, stem
from midtone.batch.sources import is_clutter
from midtone.errors import DestinationError, DestinationExistsError, ModelError, UsageError, cause
from midtone.media import places
from midtone.media.catalogue import ANY_BY_EXTENSION, Format
from midtone.media.files import format_of
from midtone.media.storage import is_remote
from midtone.models.interface import Model
from midtone.photo.file_options import FileOptions
from midtone.photo.options import Adjustments
from midtone.photo.results import Job, Outcome, Status

_budget = PixelBudget()


@dataclass(frozen=True)
class Errand:
    folder: str
    name: str
    results: str | None
    """The result's folder; None for beside its source."""
    called: str | None = None
    """The result's name, if the user gave one."""

    @property
    def source(self) -> str:
        return places.join(self.folder, self.name)


def _absolute(location: str) -> str:
    """A worker has another working folder."""
    return location.rstrip("/") if is_remote(location) else os.path.abspath(location)


def _split(location: str) -> tuple[str, str]:
    folder, _, name = location.rpartition("/") if is_remote(location) else location.rpartition(os.sep)
    return folder or os.sep, name


def _names(location: str, recursive: bool) -> tuple[str, Iterator[str]]:
    """A folder or a pattern, as the folder and the files' paths from it."""
    if not re.search(r"[*?\[]", location) or (not is_remote(location) and os.path.isdir(location)):
        return location, places.listing(location, recursive)
    parts = location.replace(os.sep, "/").split("/")
    depth = len(list(takewhile(lambda part: not re.search(r"[*?\[]", part), parts)))
    root, pattern = "/".join(parts[:depth]), "/".join(parts[depth:])
    deep, wanted = "**" in pattern, pattern.replace("**/", "*")
    found = places.listing(root, deep or "/" in pattern)
    return root, (
        name for name in found if fnmatchcase(name, wanted) and (deep or name.count("/") == pattern.count("/"))
    )


def errands(paths: list[str], output: str | None, recursive: bool, pass_over: Callable[[], None]) -> Iterator[Errand]:
    """In a folder, only files with a picture's or a clip's extension are taken."""
    named = (
        output and len(paths) == 1 and PurePosixPath(output).suffix.lower() in ANY_BY_EXTENSION and output[-1] != "/"
    )
    results = output and _absolute(output)
    for location in map(_absolute, paths):
        if places.is_file(location):
            yield Errand(*_split(location), *(_split(results) if named and results else (results,)))
            continue
        if named:
            raise UsageError(f"{output} names one file, but {location} does not: name a folder")
        root, names = _names(location, recursive)
        for name in names:
            path = PurePosixPath(name)
            inner = "" if len(path.parts) == 1 else str(path.parent)
            folder = places.join(root, inner) if inner else root
            within = (
                results
                and results != root
                and f"{folder}/".replace(os.sep, "/").startswith(f"{results}/".replace(os.sep, "/"))
            )
            if any(is_clutter(Path(part)) for part in path.parts) or (within and results and results.startswith(root)):
                continue
            if path.suffix.lower() in ANY_BY_EXTENSION:
                yield Errand(folder, path.name, results and (places.join(results, inner) if inner else results))
            else:
                pass_over()


def _namesakes(folder: str, wanted: str) -> list[str]:
    """The pictures and clips of one stem, found without listing the folder."""
    if is_remote(folder):
        names = places.listing(folder, False, wanted + ".")
        return sorted(name for name in names if stem(Path(name)) == wanted)
    spellings = (wanted + spelt for extension in ANY_BY_EXTENSION for spelt in (extension.upper(), extension))
    found = {os.stat(path).st_ino: name for name in spellings if os.path.isfile(path := os.path.join(folder, name))}
    return sorted(found.values())


def _destination(errand: Errand, name: str, format: Format, options: FileOptions) -> tuple[str, Format]:
    output = Output.parse(errand.called, options.format, one_source=True)
    path, target = replace(output, folder=Path() if errand.results and not output.file else None).destination(
        Path(name), format
    )
    return places.join(errand.results or errand.folder, path.name), target


def _check_owner(errand: Errand, destination: str, options: FileOptions) -> None:
    """Of `a.png` and `a.jpg`, only one may become `a.jpg`. Every worker comes to the same one."""
    if errand.called or PurePosixPath(destination).suffix == PurePosixPath(errand.name).suffix:
        return
    for name in _namesakes(errand.folder, stem(Path(errand.name))):
        theirs, _ = _destination(errand, name, ANY_BY_EXTENSION[PurePosixPath(name).suffix.lower()], options)
        if theirs == destination and (name < errand.name or PurePosixPath(name).suffix == PurePosixPath(theirs).suffix):
            raise DestinationError(f"{destination} is already the result of {places.join(errand.folder, name)}")


def _fix(errand: Errand, model: Model, adjustments: Adjustments, options: FileOptions) -> Outcome[str]:
    def settled(format: Format) -> tuple[str, Format, bool]:
        destination, target = _destination(errand, errand.name, format, options)
        if destination == errand.source:
            raise DestinationError(fix_file.OWN_SOURCE)
        _check_owner(errand, destination, options)
        return destination, target, not options.overwrite and places.is_file(destination)

    # The name nearly always tells the result's, so a second run fetches nothing.
    if (named := ANY_BY_EXTENSION.get(PurePosixPath(errand.name).suffix.lower())) and (plan := settled(named))[2]:
        return Outcome(errand.source, plan[0], Status.SKIPPED)
    with places.fetched(errand.source) as source:
        format = format_of(source, clips=True)
        destination, target, done = plan if format is named else settled(format)
        try:
            if done:
                raise DestinationExistsError(destination)
            with places.delivered(destination, options.overwrite) as draft, _budget.share() as reserve:
                result = fix_file.run(
                    Job(source, format, draft, target), model.card, lambda: model, adjustments, options, reserve
                )
        except DestinationExistsError:
            return Outcome(errand.source, destination, Status.SKIPPED)
    return Outcome(errand.source, destination, result.status, result.notes)


def do(errand: Errand, model: Model, adjustments: Adjustments, options: FileOptions) -> Outcome[str] | None:
    """None for the result of an earlier run."""
    try:
        if (own := stem(Path(errand.name))).endswith(SUFFIX) and _namesakes(errand.folder, own.removesuffix(SUFFIX)):
            return None
        return _fix(errand, model, adjustments, options)
    except ModelError:
        raise
    except Exception as error:
        return Outcome(errand.source, None, Status.FAILED, error=cause(error))
