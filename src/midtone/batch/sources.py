"""Expands files, folders and patterns, local or remote, into the files that they mean."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path
from typing import NamedTuple

from midtone.batch.naming import extension_of
from midtone.errors import SourceError
from midtone.media import storage
from midtone.media.storage import Parts

LIBRARY, LINK, RESULTS = "other program's folder", "linked folder", "output folder"

_SIDECARS = {".aae", ".db", ".dop", ".ini", ".json", ".lrv", ".on1", ".pp3", ".thm", ".xmp"}
_LIBRARY_ENDINGS = (
    *(".photoslibrary", ".photolibrary", ".migratedphotolibrary", ".aplibrary", ".migratedaplibrary"),  # Apple's
    *(".imovielibrary", ".fcpbundle", ".fcpcache", ".theater", ".tvlibrary", ".musiclibrary", ".rcproject"),
    *(".lrdata", ".lrcat-data", ".lrlibrary", ".lrplugin", ".cocatalog", ".luminar", ".luminarneo", ".prv"),
    *(".app", ".appex", ".bundle", ".framework", ".plugin", ".xcassets", ".sparsebundle", ".backupdb"),
    *(".pages", ".numbers", ".key", ".rtfd", ".pxd"),  # documents that are folders on a Mac
)
_LIBRARY_NAMES = {
    *("@eadir", "@__thumb", "@recycle", "@recently-snapshot", "#recycle", "#snapshot"),  # network drives
    *("__macosx", "$recycle.bin", "recycler", "system volume information", "lost+found"),
    *("captureone", "iphoto library", "photo booth library", "ipod photo cache", "cacheclip", "node_modules"),
    *("thmbnl", "nksc_param"),  # cameras' previews and settings
}
_WILDCARD = re.compile(r"[*?\[]")


class Source(NamedTuple):
    """A file that a batch was given or has found."""

    location: str
    subfolder: Parts = ()
    """Where it lies under the folder or pattern that found it."""
    named: bool = False
    """The user named it, so it is an error if it is no picture."""
    version: str = ""
    error: str | None = None
    sidecar: bool = False
    """It is an XMP file, which may belong to a photo beside it."""


def _is_library(name: str) -> bool:
    return name.casefold() in _LIBRARY_NAMES or name.casefold().endswith(_LIBRARY_ENDINGS)


def is_passed_over(parts: Parts) -> bool:
    """Whether a file at this place under a folder is hidden, a sidecar, or in another program's folder.

    >>> is_passed_over(("2024", ".thumbnails", "a.jpg")), is_passed_over(("2024", "a.jpg"))
    (True, False)
    """
    hidden = any(part.startswith(".") for part in parts)
    return hidden or any(map(_is_library, parts[:-1])) or extension_of(parts[-1]).lower() in _SIDECARS


def _exists(location: str) -> bool:
    with suppress(SourceError):  # the listing will say why a store refuses
        return storage.info(location) is not None
    return False


def _is_pattern(location: str) -> bool:
    """A name that exists is never a pattern, brackets or not."""
    return bool(_WILDCARD.search(location)) and not _exists(location)


def is_one_file(paths: list[str]) -> bool:
    """Whether the paths name one file, which need not exist."""
    if len(paths) != 1 or _is_pattern(location := storage.normal(paths[0])):
        return False
    with suppress(SourceError):
        return not ((found := storage.info(location)) and found.is_folder)
    return True


def _root_and_pattern(location: str) -> tuple[str, Parts]:
    """Leading parts that exist are literal, so that `Trip [2024]/*.jpg` works."""
    if storage.is_remote(location):
        protocol, _, path = location.partition("://")
        bucket, *parts = path.split("/")
        root = f"{protocol}://{bucket}"
    else:
        root, parts = Path(location).anchor or os.curdir, list(Path(location).parts[bool(Path(location).anchor) :])
    while len(parts) > 1 and not _is_pattern(storage.join(root, parts[0]) if _WILDCARD.search(parts[0]) else ""):
        root = storage.join(root, parts.pop(0))
    return root, tuple(parts)


def _positions(pattern: Parts, parts: Parts) -> set[int]:
    """How many of the pattern's parts a path can have used up. `**` stands for any number of folders."""

    def onward(positions: set[int]) -> set[int]:
        for at, wanted in enumerate(pattern):
            positions |= {at + 1} if at in positions and wanted == "**" else set()
        return positions

    positions = onward({0})
    for name in parts:
        live = (at for at in positions if at < len(pattern) and (name == pattern[at] or fnmatch(name, pattern[at])))
        positions = onward({at + (pattern[at] != "**") for at in live})
    return positions


def _folder_key(location: str) -> str:
    return location if storage.is_remote(location) else storage.name_key(os.path.realpath(location))


def _walk(root: str, pattern: Parts, recursive: bool, results: str | None, passed: Counter[str]) -> Iterator[Source]:
    """The files that the pattern matches, and those of the folders that it matches. No pattern matches the root."""
    results = results and _folder_key(results)

    def matches(parts: Parts) -> bool:
        return not parts if not pattern else len(pattern) in _positions(pattern, parts)

    def lists(folder: Parts) -> bool:
        return any(matches(folder[:depth]) for depth in range(0 if recursive else len(folder), len(folder) + 1))

    def enter(folder: Parts, is_link: bool) -> bool:
        ahead = _positions(pattern, folder) - {len(pattern)}
        if folder[-1].startswith(".") or not (ahead or lists(folder)):
            return False
        if _is_library(folder[-1]) and folder[-1] not in pattern:
            passed[LIBRARY] += 1
        elif results and _folder_key(storage.join(root, *folder)) == results:
            passed[RESULTS] += 1
        elif is_link and ("**" in pattern or len(folder) > len(pattern)):  # it might lead in a circle
            passed[LINK] += 1
        else:
            return True
        return False

    for parts, version, error in storage.listing(root, enter, deep=recursive or bool(pattern)):
        location = storage.join(root, *parts)
        if error:
            yield Source(location, error=error)
        elif (extension := extension_of(parts[-1]).lower()) == ".xmp":
            yield Source(location, version=version, sidecar=True)
        elif not parts[-1].startswith(".") and extension not in _SIDECARS and (lists(parts[:-1]) or matches(parts)):
            yield Source(location, parts[:-1], version=version)


def _one(
    text: str, among_several: bool, recursive: bool, results: str | None, passed: Counter[str]
) -> Iterator[Source]:
    location = storage.normal(text)
    if _is_pattern(location):
        matched = False
        for source in _walk(*_root_and_pattern(location), recursive, results, passed):
            matched |= not source.sidecar
            yield source
        yield from [Source(location, error="no file matches")] * (not matched)
        return
    remote = storage.is_remote(location)
    try:
        found = storage.info(location)
    except SourceError as error:
        yield Source(location, error=str(error))
        return
    # Among several, a sidecar or a library came from the shell's `*`.
    if found is None:
        yield Source(location, error="there is no such file or bucket") if remote else Source(location, named=True)
    elif found.is_folder and among_several and _is_library(storage.split(location)[1]):
        passed[LIBRARY] += 1
    elif found.is_folder:
        yield from _walk(location, (), recursive, results, passed)
    elif not (among_several and extension_of(location).lower() in _SIDECARS):
        yield Source(location, named=True, version=found.version)


def expand(
    paths: list[str], recursive: bool, results: str | None, passed: Counter[str]
) -> Iterator[tuple[int, Source]]:
    """Every file that `paths` mean, with the number of its path, without entering the folder of `results`.

    Folders that are passed over are counted in `passed`, by their kind.
    """
    for number, text in enumerate(paths):
        yield from ((number, source) for source in _one(text, len(paths) > 1, recursive, results, passed))
