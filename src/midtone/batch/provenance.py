"""Finds out what the file at a result's destination is, and with that whether it is done or may be replaced."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import BinaryIO

from midtone.batch import resemblance
from midtone.batch.naming import Output
from midtone.errors import DestinationExistsError, SourceError
from midtone.media import mark, storage
from midtone.media.files import format_of
from midtone.media.mark import Mark

UNMARKED_NOTE = "its result bears no mark, so the options that it was made with are unknown"
_BESIDE, _NAMED = b"\0\0", b"\0\1"  # the routes of results that are in no output folder
_COARSEST_CLOCK = 2_000_000_000  # nanoseconds, on FAT


class Finding(Enum):
    """What lies at a destination. Each value completes a sentence that starts with its name."""

    DONE = "is this result already"
    COPY = "is a plain copy, and these options would change it"
    UNMARKED = "is an earlier result that bears no mark"
    UNSTRIPPED = "is an earlier result that still has its metadata"
    OTHER_OPTIONS = "was made with other options or another sidecar"
    OUTDATED = "was made from an earlier version of this source"
    NO_PICTURE = "exists already"
    EDITED = "has been edited since it was made"
    OTHER_SOURCE = "is the result of another source"
    FOREIGN = "exists already, and is not known to be a result of this source"


@dataclass(frozen=True)
class Earlier:
    """The file at a destination."""

    finding: Finding
    replaceable: bool
    """Nothing is lost with it that this source cannot give again."""


@dataclass(frozen=True)
class Label:
    """What is kept beside a result, where its store allows that.

    It shows a result to be done without either file being read, and it speaks for a plain copy, which has no mark.
    """

    recipe: bytes
    route: bytes
    versions: bytes
    """A digest of the location and version of the source and of its sidecars; empty if the store has no versions."""

    def __str__(self) -> str:
        return f"{self.recipe.hex()}-{self.route.hex()}-{self.versions.hex()}"

    @classmethod
    def of(cls, found: storage.Info | None) -> "Label | None":
        """The label of a file, if it has one."""
        with suppress(TypeError, ValueError):
            return cls(*map(bytes.fromhex, found.label.split("-"))) if found and found.label else None
        return None


@dataclass(frozen=True)
class Request:
    """A result that is asked for. Its paths can be opened here."""

    sources: Sequence[Path]
    """The first gives the result its time."""
    recipe: bytes
    route: bytes = _BESIDE
    strip: bool = False
    timed: bool = True
    """Sources and result are on disks, where a result takes its source's modification time."""

    def mark(self, corrected: bool) -> Mark:
        """What its result is to bear."""
        with _opened(self.sources) as files:
            return Mark(mark.sample_digest(files), mark.checksum(files), self.recipe, self.route, corrected)


def route(source: str, output: Output, destination: str) -> bytes:
    """Tells a source that was edited from another of the same name, which only an output folder can bring together."""
    if not output.folder or output.temporary:
        return _NAMED if output.file else _BESIDE
    way = storage.name_key(source)
    if not (storage.is_remote(source) or storage.is_remote(destination)):
        with suppress(ValueError):  # on another drive
            way = os.path.relpath(way, storage.name_key(destination))
    return max(mark.digest(os.fsencode(way))[:2], b"\0\2")


@contextmanager
def _opened(paths: Sequence[Path]) -> Iterator[list[BinaryIO]]:
    with ExitStack() as stack:
        yield [stack.enter_context(storage.open_source(path)) for path in paths]


def is_corrected(path: Path) -> bool:
    """Whether this is a result of `fix` whose picture nobody has changed since."""
    format = format_of(path, clips=True)
    with storage.open_source(path) as file:
        return mark.is_corrected(file, format)


def has_time_of(source: Path, result: Path) -> bool:
    """Whether both were modified at one time, as far as a disk with a coarser clock can tell."""
    times = source.stat().st_mtime_ns, result.stat().st_mtime_ns
    tick = next((t for t in (_COARSEST_CLOCK, 10**9, 10**7, 10**3, 100) if any(each % t == 0 for each in times)), 1)
    return abs(times[0] - times[1]) < tick


def _untouched(request: Request, result: Path) -> bool:
    """No source has been written to since the result was, so that samples tell enough."""
    written = result.stat().st_ctime_ns
    return (
        request.timed
        and has_time_of(request.sources[0], result)
        and all(source.stat().st_ctime_ns < written for source in request.sources)
    )


def _is_copy(request: Request, result: Path) -> bool:
    if len(request.sources) > 1 or request.sources[0].stat().st_size != result.stat().st_size:
        return False
    with _opened([*request.sources, result]) as (source, other):
        alike = mark.samples(source) == mark.samples(other)
        return alike and (_untouched(request, result) or mark.checksum([source]) == mark.checksum([other]))


def _same_picture(source: Path, result: Path, same_time: bool) -> bool:
    shared = resemblance.share_a_time(source, result)
    if shared is False or (shared and same_time):
        return bool(shared)
    alike = resemblance.look_alike(source, result)
    return same_time if alike is None else alike


def _of_marked(request: Request, result: Path, found: Mark, intact: bool) -> Earlier:
    with _opened(request.sources) as files:
        same = mark.sample_digest(files) == found.sample
        same = same and (_untouched(request, result) or mark.checksum(files) == found.checksum)
    source = request.sources[0]
    if same and found.recipe == request.recipe:
        return Earlier(Finding.DONE, intact)
    # Every card is mounted at one path, so a photo from a camera must also be the same shot.
    if not same and (
        found.route != request.route or (resemblance.capture_times(source) and not _same_picture(source, result, True))
    ):
        return Earlier(Finding.OTHER_SOURCE, False)
    return Earlier(Finding.EDITED if not intact else Finding.OTHER_OPTIONS if same else Finding.OUTDATED, intact)


def _of_unmarked(request: Request, result: Path) -> Earlier:
    """Version 0.1.0 marked nothing, but gave a result its source's time. The user's own edit has a later one."""
    source, in_folder = request.sources[0], request.route > _NAMED
    same_time = request.timed and has_time_of(source, result)
    if not _same_picture(source, result, same_time):
        return Earlier(Finding.FOREIGN, False)
    if request.timed and not same_time and result.stat().st_mtime < source.stat().st_mtime:
        return Earlier(Finding.OUTDATED if in_folder else Finding.FOREIGN, in_folder)
    leaks = request.strip and resemblance.has_metadata(result)
    return Earlier(Finding.UNSTRIPPED if leaks else Finding.UNMARKED, same_time or (in_folder and not request.timed))


def examine(request: Request, result: Path, label: Label | None, to_replace: bool) -> Earlier:
    """Judge an existing file. Only `to_replace` is it read whole, which `replaceable` depends on."""
    try:
        format = format_of(result, clips=True)
    except SourceError:
        readable = os.path.isfile(result) and os.access(result, os.R_OK)
        return Earlier(Finding.NO_PICTURE, readable or not os.path.exists(result))  # or a link to nothing
    if _is_copy(request, result):
        return Earlier(Finding.COPY, True)
    with storage.open_source(result) as file:
        found = mark.read(file, format)
        done = found and found.recipe == request.recipe and not to_replace
        intact = bool(found and (done or mark.is_intact(file, format)))
    if label and not found:  # a plain copy of something else
        found, intact = Mark(b"", 0, label.recipe, label.route, False), True
    return _of_marked(request, result, found, intact) if found else _of_unmarked(request, result)


def is_marked(path: Path) -> bool:
    """Whether a file bears a mark at all."""
    with suppress(SourceError), storage.open_source(path) as file:
        return mark.read(file, format_of(path, clips=True)) is not None
    return False


def is_version_of(path: Path, source: Path, certain: bool, timed: bool) -> bool:
    """Whether a file without a mark shows the picture of `source`. To be `certain`, it must have its time too."""
    with suppress(SourceError, OSError):
        same_time = timed and has_time_of(source, path)
        if same_time or not certain:
            return _is_copy(Request([source], b"", timed=timed), path) or _same_picture(source, path, same_time)
    return False


def refusal(destination: str, earlier: Earlier, overwrite: bool = False) -> DestinationExistsError:
    """Why a result is not written, and what the user can do."""
    finding = Finding.EDITED if overwrite and earlier.finding is Finding.DONE else earlier.finding
    advice = "--overwrite replaces it" if earlier.replaceable else "move it, or name another output"
    return DestinationExistsError(f"{destination} {finding.value}; {advice}")
