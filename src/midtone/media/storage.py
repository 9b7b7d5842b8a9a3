"""Opens sources and commits destinations, so that a result appears whole or not at all and replaces nothing."""

import os
import re
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from midtone.errors import DestinationError, DestinationExistsError, SourceError


@contextmanager
def open_source(path: Path) -> Iterator[BinaryIO]:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):  # opening a pipe would wait for ever
            raise SourceError("it is a folder" if stat.S_ISDIR(status.st_mode) else "it is not an ordinary file")
        if not status.st_size:
            raise SourceError("the file is empty")
        file = path.open("rb")
    except OSError as error:
        raise SourceError(error.strerror) from error
    with file:
        yield file


def is_remote(location: str) -> bool:
    return bool(re.match(r"[a-z][a-z0-9+.-]+://", location))


def same_file(first: Path, second: Path) -> bool:
    """Also through links, and in another letter case where the disk ignores it."""
    return os.path.exists(first) and os.path.exists(second) and first.samefile(second)


def check_free(destination: Path, overwrite: bool) -> None:
    if not overwrite and os.path.lexists(destination):
        raise DestinationExistsError(f"{destination} exists already; --overwrite replaces it")


@contextmanager
def _draft_in(folder: Path, destination: Path) -> Iterator[Path]:
    """A hidden name in `folder`, which is removed again unless it was renamed."""
    draft = folder / f".midtone-{os.urandom(6).hex()}.part"
    try:
        if folder.is_file():
            raise DestinationError(f"cannot write {destination}: {folder} is a file, not a folder")
        folder.mkdir(parents=True, exist_ok=True)
        yield draft
    except OSError as error:
        raise DestinationError(f"cannot write {destination}: {error.strerror or error}") from error
    finally:
        with suppress(OSError):
            shutil.rmtree(draft) if draft.is_dir() else draft.unlink()


def _publish(draft: Path, destination: Path, overwrite: bool) -> None:
    if not overwrite:
        # A link fails if the name was taken meanwhile, which a rename does not. Memory cards have no links.
        with suppress(OSError):
            return os.link(draft, destination)
        check_free(destination, overwrite)
    os.replace(draft, destination)


@contextmanager
def commit(destination: Path, overwrite: bool = False, like: os.stat_result | None = None) -> Iterator[BinaryIO]:
    """Yield a file that becomes `destination` if the block succeeds, with the time and privacy of `like`."""
    check_free(destination, overwrite)
    mode = like.st_mode & 0o066 | 0o600 if like else 0o666
    with _draft_in(destination.parent, destination) as draft:
        with open(draft, "xb", opener=lambda path, flags: os.open(path, flags, mode)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if like:
            with suppress(PermissionError):  # some network shares refuse to set times
                os.utime(draft, ns=(like.st_atime_ns, like.st_mtime_ns))
        _publish(draft, destination, overwrite)


@contextmanager
def commit_folder(destination: Path, overwrite: bool = False) -> Iterator[Path]:
    """Yield an empty folder whose files move into `destination` if the block succeeds. Other files there stay."""
    with _draft_in(destination if destination.exists() else destination.parent, destination) as draft:
        draft.mkdir()
        yield draft
        if not destination.exists():
            draft.rename(destination)
            return
        names = os.listdir(draft)
        for name in names:
            check_free(destination / name, overwrite)
        for name in names:
            _publish(draft / name, destination / name, overwrite)
