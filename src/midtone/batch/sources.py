"""Expands files, folders and patterns into the photos that they mean."""

import glob
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from midtone.batch.naming import stem

_SIDECARS = {".aae", ".db", ".dop", ".ini", ".json", ".lrv", ".on1", ".pp3", ".thm", ".xmp"}
_SYSTEM_FOLDERS = {"@eaDir", "__MACOSX", "$RECYCLE.BIN", "System Volume Information"}


@dataclass(frozen=True)
class Source:
    path: Path
    subfolder: Path = Path()
    """Where it lies under the folder or pattern that found it."""
    named: bool = False
    """The user named it, so it is an error if it is no picture."""
    error: str | None = None


def is_pattern(path: str) -> bool:
    """A name that exists is never a pattern, brackets or not."""
    return not os.path.lexists(path) and glob.escape(path) != path


def is_clutter(path: Path) -> bool:
    return path.name.startswith(".") or path.suffix.lower() in _SIDECARS or path.name in _SYSTEM_FOLDERS


def _walk(folder: Path, root: Path, recursive: bool, results: Path | None) -> Iterator[Source]:
    try:
        paths = sorted(folder.iterdir())
    except OSError as error:
        yield Source(folder, error=error.strerror)
        return
    for path in paths:
        if is_clutter(path):
            continue
        if not path.is_dir():
            yield Source(path, folder.relative_to(root))
        elif recursive and not path.is_symlink() and path.resolve() != results:
            yield from _walk(path, root, recursive, results)


def _matches(pattern: str, recursive: bool, results: Path | None) -> Iterator[Source]:
    # Leading parts that exist are literal, so that "Trip [2024]/*.jpg" works.
    parts = Path(pattern).parts
    depth = len(list(takewhile(lambda k: Path(*parts[: k + 1]).is_dir(), range(len(parts) - 1))))
    root = Path(*parts[:depth])
    for match in sorted(glob.glob(str(Path(*parts[depth:])), root_dir=root, recursive=True)):
        path = root / match
        if is_clutter(path) or (results and results != root.resolve() and path.resolve().is_relative_to(results)):
            continue
        yield from _walk(path, root, recursive, results) if path.is_dir() else [Source(path, Path(match).parent)]


def expand(paths: list[str], recursive: bool, results: Path | None) -> Iterator[Source]:
    """Every file that `paths` mean, without entering the folder of `results`."""
    results = results and results.resolve()
    for text in paths:
        path = Path(text)
        if is_pattern(text):
            yield from list(_matches(text, recursive, results)) or [Source(path, error="no file matches")]
        elif os.path.isdir(path):
            yield from _walk(path, path, recursive, results)
        elif len(paths) == 1 or not (os.path.exists(path) and path.suffix.lower() in _SIDECARS):
            yield Source(path, named=True)  # among several, a sidecar came from the shell's `*`


def name_key(path: Path) -> str:
    """Equal for two spellings of one name. The disks of macOS and Windows ignore letter case."""
    name = os.path.join(os.path.realpath(path.parent), path.name)
    return name.casefold() if sys.platform in ("darwin", "win32") else name


def without_results(sources: list[Source], tag: str) -> list[Source]:
    """`a-fixed.jpg` is a result if `a.*` is there too. Alone it may well be a photo of a fixed bike."""
    originals = {name_key(source.path.with_name(stem(source.path) + tag)) for source in sources if source.path.name}
    return [s for s in sources if not s.path.name or name_key(s.path.with_name(stem(s.path))) not in originals]
